"""Sessions as people name them: resolving a name, shortening an id, titles, roots and filters.

A name is any unique start or end of an id. A session's root is its top-level session.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

from hindlog.answers.filters import Filters
from hindlog.base.errors import NoArchive, UnknownSession, UsageError
from hindlog.base.request import title_for
from hindlog.store.archive import Archive
from hindlog.store.tables.manifest import read_manifest
from hindlog.store.tables.sql import literal, one_of

if TYPE_CHECKING:
    from hindlog.store.tables.query import Tables

EMPTY_ARCHIVE = "The archive holds no session yet. Run `hindlog sync` first."
IS_ASK = "coalesce(is_ask, kind IN ('prompt', 'delegation'))"
"""SQL for the messages that start a turn. The column is NULL until old tables are redone."""
LISTED = """(parent_session_id IS NULL OR
    (parent_session_id NOT IN (SELECT session_id FROM sessions) AND coalesce(turns, 1) > 0))"""
"""SQL for the top-level sessions, and the subagents that were given work by one that is gone."""

_SHORT_ID_CHARS = 8
_LONGEST_ID_SHOWN_WHOLE = 16
_MOST_IDS_LISTED = 10


class SessionIndex:
    """The ids of all sessions and subagents in the tables."""

    def __init__(self, tables: Tables) -> None:
        self.roots: dict[str, str] = dict(
            tables.rows("SELECT session_id, root_session_id FROM sessions")
        )
        self.ids = set(self.roots)

    def require_any(self) -> None:
        if not self.ids:
            raise NoArchive(EMPTY_ARCHIVE)

    def resolve(self, name: str) -> str:
        return resolve_session(name, self.ids)

    def root_of(self, session_id: str) -> str:
        """An id that is not in the tables is its own root, as a subagent's lost parent is."""
        return self.roots.get(session_id, session_id)

    def shorten(self, session_ids: Collection[str]) -> dict[str, str]:
        """A short name for each, also for those that are not in the tables."""
        return short_ids(self.ids.union(session_ids), session_ids)


class Session(NamedTuple):
    """What an answer says to name a session."""

    session_id: str
    short_id: str
    agent: str | None
    title: str | None


def read_sessions(tables: Tables, session_ids: Collection[str]) -> dict[str, Session]:
    """Those that the archive holds: a forgotten session is left out.

    If only a session's subagents are archived, the first of them lends it its name and title.
    """
    if not session_ids:
        return {}
    # `why` must stay quick, and only ids that start or end alike decide how short a name can be.
    chars = _SHORT_ID_CHARS
    ends = [end for session_id in session_ids for end in (session_id[:chars], session_id[-chars:])]
    rows = tables.dicts(
        f"""SELECT session_id, root_session_id, agent, title, first_prompt FROM sessions
        WHERE {one_of(f"left(session_id, {chars})", ends)}
            OR {one_of(f"right(session_id, {chars})", ends)}
            OR {one_of("root_session_id", session_ids)}
        ORDER BY started_at DESC, session_id DESC"""
    )
    by_id = {row["root_session_id"]: row for row in rows} | {row["session_id"]: row for row in rows}
    found = {name: by_id[name] for name in session_ids if name in by_id}
    short = short_ids(
        (row["session_id"] for row in rows), (row["session_id"] for row in found.values())
    )
    return {
        name: Session(name, short[row["session_id"]], row["agent"], title_of(row) or None)
        for name, row in found.items()
    }


# Resolving a name


def resolve_session(name: str, session_ids: Collection[str]) -> str:
    """The one id that `name` stands for. A session's subagents do not make its prefix ambiguous."""
    if name in session_ids:
        return name
    if not session_ids:
        raise UnknownSession(EMPTY_ARCHIVE)
    found = {s for s in session_ids if name and (s.startswith(name) or s.endswith(name))}
    # A subagent's id may be `<parent id>/<own id>`.
    matches = sorted(s for s in found if s.rpartition("/")[0] not in found)
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise UnknownSession(f"{name!r} names {len(matches)} sessions:{_listing(matches)}")
    similar = _similar_ids(name, session_ids)
    hint = f" Did you mean:{_listing(similar)}" if similar else " `hindlog ls` lists them."
    raise UnknownSession(f"No session's id starts or ends with {name!r}.{hint}")


def _similar_ids(name: str, session_ids: Collection[str]) -> list[str]:
    """Those that hold the name in any letter case, else those whose start is a typo away."""
    from difflib import get_close_matches

    if containing := [s for s in sorted(session_ids) if name and name.lower() in s.lower()]:
        return containing
    by_start = {s[: len(name)]: s for s in sorted(session_ids, reverse=True)}
    return [by_start[start] for start in get_close_matches(name, by_start)]


def _listing(session_ids: list[str]) -> str:
    lines = session_ids[:_MOST_IDS_LISTED]
    if left_out := session_ids[_MOST_IDS_LISTED:]:
        lines.append(f"and {len(left_out)} more")
    return "".join(f"\n  {line}" for line in lines)


# Shortening an id


def short_ids(session_ids: Iterable[str], wanted: Iterable[str] | None = None) -> dict[str, str]:
    """For each id, or each `wanted` one, a short name that `resolve_session` takes back to it.

    It is the first 8 characters, or the last 8, or as many more as it takes for no other id to
    start or end with them. Alone, `a1c0ffee-...-0042beef` is `a1c0ffee`; beside another id that
    starts with `a1c0ffee`, it is `0042beef`.
    """
    ids = sorted(set(session_ids))
    reversed_ids = sorted(session_id[::-1] for session_id in ids)
    uses = Counter([s[:_SHORT_ID_CHARS] for s in ids] + [s[-_SHORT_ID_CHARS:] for s in ids])

    def names_only(name: str, session_id: str) -> bool:
        if len(name) == _SHORT_ID_CHARS and uses[name] == 1:  # the usual case needs no search
            return True
        starting = (s for s in _starting_with(name, ids) if not s.startswith(f"{session_id}/"))
        ending = (s[::-1] for s in _starting_with(name[::-1], reversed_ids))
        return all(other == session_id for other in chain(starting, ending))

    def shorten(session_id: str) -> str:
        for name in _possible_names(session_id):
            reads_as_option_or_path = name.startswith(("-", "/"))
            if not reads_as_option_or_path and names_only(name, session_id):
                return name
        return session_id

    return {each: shorten(each) for each in (ids if wanted is None else wanted)}


def _starting_with(start: str, ordered: list[str]) -> Iterator[str]:
    at = bisect_left(ordered, start)
    while at < len(ordered) and ordered[at].startswith(start):
        yield ordered[at]
        at += 1


def _possible_names(session_id: str) -> Iterator[str]:
    """The best first."""
    if len(session_id) <= _LONGEST_ID_SHOWN_WHOLE:
        return
    parent, _, own_id = session_id.rpartition("/")
    if parent and len(own_id) in (_SHORT_ID_CHARS - 1, _SHORT_ID_CHARS):
        yield own_id
    # Ids that begin with a parent, a fixed word or a time start like others, now or later.
    is_time_ordered_uuid = session_id[14] == "7"  # the version digit
    end_first = bool(parent) or session_id.startswith("ses_") or is_time_ordered_uuid
    for length in range(_SHORT_ID_CHARS, len(session_id)):
        start, end = session_id[:length], session_id[-length:]
        yield from (end, start) if end_first else (start, end)


# Titles


def title_of(session: Mapping[str, Any]) -> str:
    """The title in a row of `sessions`. Until old tables are redone, it is made here."""
    return session["title"] or title_for(None, [session["first_prompt"] or ""])


def whole_first_prompts(tables: Tables, session_ids: Collection[str]) -> dict[str, str]:
    """Each session's `first_prompt` before it was cut: its first ask, or what stands in for one."""
    rows = tables.rows(
        f"""SELECT session_id, arg_min(text, (NOT {IS_ASK}, kind = 'command' AND NOT {IS_ASK}, seq))
        FROM messages
        WHERE {one_of("session_id", session_ids)} AND text <> ''
            AND kind IN ('prompt', 'delegation', 'plan', 'command')
        GROUP BY session_id"""
    )
    return dict(rows)


# Choosing sessions by filters


def resolve_agent(archive: Archive, typed: str, supported: Collection[str]) -> str:
    """The agent whose name starts as typed, among those in the tables and those `supported`.

    The tables may hold an agent that this version has no importer for. A supported agent that has
    no session yet is no mistake either.
    """
    start, agents = typed.lower(), set(supported)
    if start not in agents and "sessions" in read_manifest(archive).files:
        with _open_tables(archive) as tables:
            rows = tables.rows("SELECT DISTINCT agent FROM sessions WHERE agent IS NOT NULL")
        agents.update(agent for (agent,) in rows)
    if start in agents:
        return start
    found = [agent for agent in agents if start and agent.lower().startswith(start)]
    if len(found) != 1:
        raise UsageError(f"{typed!r} is not an agent. Choose from {', '.join(sorted(agents))}.")
    return found[0]


def list_sessions(
    archive: Archive, limit: int | None = None, filters: Filters | None = None
) -> list[dict[str, Any]]:
    """Top-level sessions, the most recently active first."""
    with _open_tables(archive) as tables:
        rows = tables.dicts(
            f"""FROM sessions WHERE {LISTED}
                AND {(filters or Filters()).condition()}
            ORDER BY ended_at DESC NULLS LAST, session_id
            {f"LIMIT {min(limit, 1 << 31):d}" if limit else ""}"""
        )
        short = SessionIndex(tables).shorten([row["session_id"] for row in rows])
    return [{"short_id": short[row["session_id"]], **row} for row in rows]


def chosen_roots(tables: Tables, names: Sequence[str], filters: Filters) -> list[str]:
    """The top-level sessions, oldest first, that fit the filters and one of the names, if any."""
    where = filters.condition()
    if names:
        where += f" AND {one_of('session_id', map(SessionIndex(tables).resolve, names))}"
    rows = tables.rows(
        f"""SELECT root_session_id FROM sessions WHERE {where}
        GROUP BY root_session_id ORDER BY min(started_at), root_session_id"""
    )
    return [root for (root,) in rows]


def roots_active(tables: Tables, since: datetime, until: datetime | None) -> list[str]:
    """The top-level sessions that can have an event in a period. Both of its ends count."""
    started = f"min(started_at) <= {literal(str(until))}" if until else "true"
    rows = tables.rows(
        f"""SELECT root_session_id FROM sessions GROUP BY 1
        HAVING max(ended_at) >= {literal(str(since))} AND {started}"""
    )
    return [root for (root,) in rows]


def sessions_behind(tables: Tables, filters: Filters) -> list[str]:
    """The chosen top-level sessions, the most recently active last. A PR must be just one."""
    if filters.pr:
        repos = [repo for (repo,) in tables.rows(filters.pr_repos())]
        if len(repos) > 1:
            number = filters.pull().number
            listing = "".join(f"\n  {repo}#{number}" for repo in repos)
            raise UnknownSession(f"PR {filters.pr} could be any of these. Name one:{listing}")
    rows = tables.rows(
        f"""SELECT session_id FROM sessions WHERE {LISTED}
        AND {filters.condition()} ORDER BY ended_at NULLS FIRST, session_id"""
    )
    return [session_id for (session_id,) in rows]


def find_sessions(archive: Archive, filters: Filters) -> list[str]:
    """As `sessions_behind`, for those who need at least one."""
    with _open_tables(archive) as tables:
        if found := sessions_behind(tables, filters):
            return found
    raise UnknownSession(why_none(archive, filters))


def why_none(archive: Archive, filters: Filters) -> str:
    """What to tell the user when no session was found."""
    with _open_tables(archive) as tables:
        return no_match(filters) if SessionIndex(tables).ids else EMPTY_ARCHIVE


def no_match(filters: Filters) -> str:
    message = "No session fits these filters."
    if filters.pr or filters.repo:
        message += " `hindlog link` ties sessions to PRs and repositories."
    return message


def _open_tables(archive: Archive) -> Tables:
    """DuckDB is slow to import, and `du`, `cat` and `restore` use this module without it."""
    from hindlog.store.tables.query import Tables

    return Tables(archive)
