"""The sessions behind some commits or a PR, with their turns; and why there may be none."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from hindlog.answers.sessions import EMPTY_ARCHIVE, read_sessions
from hindlog.answers.why.turns import PROMPT_CHARS, TurnPrompt, read_turns, show_command
from hindlog.base.text import DAY, counted, local_time
from hindlog.store.tables.query import Tables
from hindlog.store.tables.sql import one_of

_NEAR_MISSES = 5


class SessionLink(NamedTuple):
    session_id: str
    short_id: str
    agent: str | None
    title: str | None
    role: str
    confidence: str
    evidence: str
    turns: list[TurnPrompt]
    command: str
    """Opens the session."""


class NearMiss(NamedTuple):
    session_id: str
    short_id: str
    agent: str | None
    title: str | None
    sha: str
    evidence: str
    command: str


class Detail(NamedTuple):
    """How much is told of each session, besides the evidence."""

    turns: bool = False
    """The turns that the link rests on, each with its prompt."""
    replies: bool = False
    prompt_chars: int | None = PROMPT_CHARS
    share: bool = True
    """How much of a PR or a range they explain together. That may take a diff from git."""


def read_links(
    tables: Tables, repo: str, shas: Collection[str], number: int | None, detail: Detail
) -> list[SessionLink]:
    """One for each session and role: authors first, and of those the one that wrote most.

    A link to the PR stands for the session's links to its commits; else the best of those does.
    """
    here, commits = one_of("repo", [repo]), one_of("sha", shas)
    pull = one_of("number", [number] if number else [])
    facts = "session_id, role, confidence, evidence, first_turn, last_turn, lines_matched"
    rows = tables.dicts(
        f"""SELECT {facts}, NULL AS sha FROM pr_links WHERE {here} AND {pull}
        UNION ALL SELECT {facts}, sha FROM commit_links WHERE {here} AND {commits}"""
    )
    best: dict[tuple[str, str], dict[str, Any]] = {}
    for row in sorted(rows, key=lambda r: (bool(r["sha"]), r["confidence"] != "proven", r["sha"])):
        best.setdefault((row["session_id"], row["role"]), row)
    calls: dict[tuple[str, str, str | None], dict[int, int | None]] = defaultdict(dict)
    if best and detail.turns:
        for session_id, role, sha, turn, lines in tables.rows(
            f"""SELECT session_id, role, sha, turn, CAST(sum(lines_matched) AS BIGINT)
            FROM link_calls WHERE {here} AND ({commits} OR {pull}) AND turn IS NOT NULL GROUP BY ALL"""
        ):
            calls[session_id, role, sha][turn] = lines or None
    claims = []
    for (name, role), row in best.items():
        ends = dict.fromkeys(filter(None, (row["first_turn"], row["last_turn"])))
        turns = calls[name, role, row["sha"]] or ends
        claims.append(
            _Claim(name, role, row["confidence"], row["evidence"], row["lines_matched"], turns)
        )
    return _links(tables, claims, detail)


def read_range_links(
    tables: Tables, repo: str, shas: Collection[str], detail: Detail
) -> list[SessionLink]:
    """One for each session and role, which sums up its links to these commits."""
    where = f"{one_of('repo', [repo])} AND {one_of('sha', shas)}"
    turns: dict[tuple[str, str], dict[int, int | None]] = defaultdict(dict)
    for name, role, turn, lines in tables.rows(
        f"""SELECT session_id, role, turn, CAST(sum(lines_matched) AS BIGINT) FROM link_calls
        WHERE {where} AND turn IS NOT NULL GROUP BY ALL"""
    ):
        turns[name, role][turn] = lines or None
    claims = []
    for name, role, is_proven, commits, lines in tables.rows(
        f"""SELECT session_id, role, bool_or(confidence = 'proven'), count(*),
            CAST(sum(lines_matched) AS BIGINT) FROM commit_links WHERE {where} GROUP BY ALL"""
    ):
        verb = "worked on" if role == "author" else "reviewed"
        evidence = f"{verb} {commits:,} of its {counted(len(shas), 'commit')}"
        evidence += f", and wrote {counted(lines, 'line')} there" if lines else ""
        confidence = "proven" if is_proven else "likely"
        claims.append(_Claim(name, role, confidence, evidence, lines, turns[name, role]))
    return _links(tables, claims, detail)


def writer_links(
    tables: Tables,
    written: Mapping[str, Counter[int]],
    of_commit: list[SessionLink],
    detail: Detail,
) -> list[SessionLink]:
    """For the sessions that wrote some lines of a file. `written` counts them by session and turn."""
    authors = {link.session_id: link for link in of_commit if link.role == "author"}
    is_one_line = sum(lines.total() for lines in written.values()) == 1
    claims = []
    for name, lines in written.items():
        confidence, evidence = "likely", f"its edits added {lines.total():,} of these lines"
        turns: Mapping[int, int | None] = lines
        if is_one_line:
            evidence, turns = "one of its edits added this line", dict.fromkeys(lines)
        if linked := authors.get(name):
            confidence = linked.confidence
            evidence += f". In the whole commit: {linked.evidence}"
        claims.append(_Claim(name, "author", confidence, evidence, lines.total(), turns))
    return _links(tables, claims, detail)


def issue_session_links(
    tables: Tables, turns: Mapping[str, range], detail: Detail
) -> list[SessionLink]:
    """For the sessions that were set to an issue in the first of these turns, and made no commit."""
    claims = [
        _Claim(name, "author", "likely", "was set to the issue", None, {own.start: None})
        for name, own in turns.items()
    ]
    return _links(tables, claims, detail)


class _Claim(NamedTuple):
    """A link, before its session and its turns are looked up."""

    session_id: str
    role: str
    confidence: str
    evidence: str
    lines: int | None
    turns: Mapping[int, int | None]
    """With the lines that each wrote."""


def _links(tables: Tables, claims: list[_Claim], detail: Detail) -> list[SessionLink]:
    sessions = read_sessions(tables, {claim.session_id for claim in claims})
    claims = [claim for claim in claims if claim.session_id in sessions]
    claims.sort(key=lambda claim: (claim.role != "author", -(claim.lines or 0), claim.session_id))
    if not detail.turns:
        claims = [claim._replace(turns={}) for claim in claims]
    wanted = {(sessions[claim.session_id], turn) for claim in claims for turn in claim.turns}
    said = read_turns(tables, wanted, replies=detail.replies)
    links = []
    for claim in claims:
        session = sessions[claim.session_id]
        turns = [
            said[claim.session_id, turn]._replace(lines_matched=lines)
            for turn, lines in sorted(claim.turns.items())
        ]
        facts = (claim.role, claim.confidence, claim.evidence)
        links.append(SessionLink(*session, *facts, turns, show_command(session)))
    return links


def read_near_misses(tables: Tables, repo: str, shas: Collection[str]) -> list[NearMiss]:
    rows = tables.rows(
        f"""SELECT session_id, min(sha), arg_min(evidence, sha) FROM near_misses
        WHERE {one_of("repo", [repo])} AND {one_of("sha", shas)}
        GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT {_NEAR_MISSES}"""
    )
    sessions = read_sessions(tables, {row[0] for row in rows})
    return [
        NearMiss(*sessions[name], sha, evidence, show_command(sessions[name]))
        for name, sha, evidence in rows
        if name in sessions
    ]


def why_unlinked(
    tables: Tables, repo: str | None, made_at: datetime | None, shas: Collection[str] | None
) -> str:
    """Why no session is the author of some commits. `shas` is None if `link` has not seen them."""
    here = one_of("repo", [repo] if repo else [])
    [(oldest, first_here)] = tables.rows(
        f"""SELECT min(started_at),
            min(started_at) FILTER (session_id IN (SELECT session_id FROM session_repos WHERE {here}))
        FROM sessions"""
    )
    if not oldest:
        return EMPTY_ARCHIVE
    if made_at and made_at < oldest:
        return f"It is older than the oldest transcript, which begins on {local_time(oldest, DAY)}."
    if not repo:
        return "This repository is not linked yet. Run `hindlog link --repo` on it."
    if not first_here:
        return "No archived session worked in this repository."
    if made_at and made_at < first_here:
        day = local_time(first_here, DAY)
        return f"It is older than the first session in this repository, on {day}."
    if shas is None:
        return "`link` has not seen this commit. Run `hindlog sync` and ask again."
    if not shas:
        return "Its commits are not in the clone. Fetch them and run `hindlog link`."
    authors = tables.rows(
        f"""SELECT author, count(session_id), bool_and(is_merge) FILTER ({one_of("sha", shas)})
        FROM commits LEFT JOIN commit_links USING (repo, sha) WHERE {here}
        GROUP BY author HAVING bool_or({one_of("sha", shas)}) ORDER BY author"""
    )
    if authors and all(only_merges for _, _, only_merges in authors):
        return "It only merges other commits. Ask about one of those."
    # The forge does not say who wrote a commit that no clone has.
    names = " or ".join([name for name, _, _ in authors if name][:3])
    if names and not any(links for name, links, _ in authors if name):
        return (
            f"No commit by {names} is linked to a session. It may have been written by hand, or "
            "with an agent whose transcripts are not in this archive."
        )
    return (
        "No archived session is known to have written its lines or run the commit. A person or a "
        "program may have written it, or the transcript was gone before it could be saved."
    )
