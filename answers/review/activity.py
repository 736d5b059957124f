"""What the sessions behind some changes did for each: edits and test runs. It needs no git.

A session may go on to other work. So its part in a change runs from the turn of its first linked
call up to its first edit of code after the last linked one, which is mostly the commit.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

from hindlog.answers.file_kinds import is_code
from hindlog.answers.review.model import State, TestRun, Turn
from hindlog.answers.review.rewrites import HINT, may_change_code
from hindlog.answers.sessions import Session, read_sessions, roots_active
from hindlog.base.paths import fold, is_within
from hindlog.store.tables.query import Tables
from hindlog.store.tables.schema import EDITS, TOOL_CALLS
from hindlog.store.tables.sql import literal, of_sessions, one_of

NEVER = datetime.max.replace(tzinfo=UTC)
Row = dict[str, Any]
HELD_COMMITS = """SELECT repo, number, sha FROM pr_commits WHERE is_first
    UNION SELECT holder.repo, holder.number, merged.sha FROM pr_commits holder
    JOIN pull_requests p ON p.repo = holder.repo AND p.merge_sha = holder.sha
    JOIN pr_commits merged ON merged.repo = p.repo AND merged.number = p.number AND merged.is_first"""
"""What each PR's diff is made of: its own commits, and those of PRs merged into its branch."""
_CHANGES_DIRECTORY = re.compile(r"""[\s(]*cd +("[^"]*"|'[^']*'|[^\s;&|]+)""")


class Key(NamedTuple):
    """A change as the link tables know it."""

    repo: str
    number: int | None
    shas: frozenset[str] = frozenset()
    """With their copies. For a PR, those that it may not hold yet."""


class Edit(NamedTuple):
    session_id: str
    turn: int
    ts: datetime
    call: tuple[str, str]
    top: str
    path: str
    """From the top of the working tree."""


class Run(NamedTuple):
    run: TestRun
    cwd: str | None
    branch: str | None


class Command(NamedTuple):
    """One that looks as if it might change code without an edit. Reading it to be sure is slow."""

    turn: int
    ts: datetime
    line: str


class Visitor(NamedTuple):
    """A session that ran tests on a change's branch."""

    session_id: str
    repo: str
    first_branch: str | None
    first_run_at: datetime


class Commit(NamedTuple):
    """One of a change's own."""

    sha: str
    copies: frozenset[str]
    """A link may name any of them."""
    authored_at: datetime | None
    committed_at: datetime | None
    """Later than that after an amend. None if `link` has not seen it."""
    is_squash: bool = False
    """It repeats the other commits of its PR."""


@dataclass
class Part:
    """One author's."""

    session: Session
    turns: set[int] = field(default_factory=set)
    """Those of its linked calls."""
    calls: set[tuple[str, str]] = field(default_factory=set)
    edits: list[Edit] = field(default_factory=list)
    later_edits: list[Edit] = field(default_factory=list)
    """Of code, in the same working trees, after its last linked call."""
    commands: list[Command] = field(default_factory=list)
    began_at: datetime = NEVER
    branches: set[str] = field(default_factory=set)
    turn_ends: dict[int, datetime] = field(default_factory=dict)
    """When each turn's last call ended."""

    @property
    def ended_at(self) -> datetime:
        return self.later_edits[0].ts if self.later_edits else NEVER

    def rewrote_after(self, moment: datetime) -> bool:
        """Whether a later command may have changed code without an edit."""
        return any(each.ts > moment and may_change_code(each.line) for each in self.commands)

    def at(self, turn: int) -> Turn:
        return Turn(self.session.session_id, self.session.short_id, turn)


@dataclass
class Activity:
    links: list[Row] = field(default_factory=list)
    """Rows of `commit_links` and of `pr_links`, whose `sha` is None."""
    parts: dict[str, Part] = field(default_factory=dict)
    runs: list[TestRun] = field(default_factory=list)
    """Oldest first."""

    @property
    def edits(self) -> list[Edit]:
        """Oldest first."""
        return sorted((e for part in self.parts.values() for e in part.edits), key=lambda e: e.ts)

    def links_to(self, commit: Commit, role: str) -> list[Row]:
        return [x for x in self.links if x["role"] == role and x["sha"] in commit.copies]

    def lines_of(self, commit: Commit) -> tuple[int, int] | None:
        """How many of its added lines sessions wrote, and of how many. None if no link tells."""
        links = [x for x in self.links_to(commit, "author") if x["lines_total"] is not None]
        if not links:
            return None
        total = max(link["lines_total"] for link in links)
        return min(total, sum(self.lines_by(commit).values())), total

    def lines_by(self, commit: Commit) -> dict[str, int]:
        """How many of its added lines each author wrote."""
        written: dict[str, int] = defaultdict(int)
        for link in self.links_to(commit, "author"):  # a session has one for each copy
            name = link["session_id"]
            written[name] = max(written[name], link["lines_matched"] or 0)
        return written

    def reviews(self) -> dict[str, Row]:
        """For each session that reviewed what others wrote, the link that tells most of that."""
        links = [x for x in self.links if x["role"] == "reviewer" or x["review_turn"]]
        links.sort(key=lambda x: (x["role"] == "reviewer", not x["sha"], x["last_turn"] or 0))
        return {link["session_id"]: link for link in links}


def without_squash(commits: Sequence[Commit]) -> list[Commit]:
    """A squash counts only where the commits that it was made of are gone."""
    return [commit for commit in commits if not commit.is_squash] or list(commits)


def read_activities(tables: Tables, keys: Sequence[Key]) -> dict[Key, Activity]:
    """It takes as many queries for fifty changes as for one."""
    links, calls = _read_links(tables, keys)
    authors = {
        row["session_id"] for rows in links.values() for row in rows if row["role"] == "author"
    }
    records = _Records(tables, authors, {x["call_id"] for rows in calls.values() for x in rows})
    activities = {}
    for key in keys:
        activity = activities[key] = Activity(links[key])
        for link in links[key]:
            if link["role"] == "author" and (session := records.sessions.get(link["session_id"])):
                part = activity.parts.setdefault(session.session_id, Part(session))
                part.turns.update(filter(None, (link["first_turn"], link["last_turn"])))
        for call in calls[key]:
            if call["session_id"] in activity.parts:
                part = activity.parts[call["session_id"]]
                part.calls.add((call["call_session_id"], call["call_id"]))
                part.turns.update(filter(None, [call["turn"]]))
        for part in activity.parts.values():
            records.fill(part, key.repo)
    records.add_runs(activities)
    return activities


def _read_links(
    tables: Tables, keys: Sequence[Key]
) -> tuple[Mapping[Key, list[Row]], Mapping[Key, list[Row]]]:
    repos = one_of("repo", (key.repo for key in keys))
    numbers = one_of("number", (key.number for key in keys if key.number))
    holders: dict[tuple[str, str | int | None], set[Key]] = defaultdict(set)
    for key in keys:
        for sha in key.shas:
            holders[key.repo, sha].add(key)
        if key.number:
            holders[key.repo, key.number].add(key)
    held = tables.rows(f"FROM ({HELD_COMMITS}) WHERE {repos} AND {numbers}")
    for repo, number, sha in held:
        holders[repo, sha] |= holders[repo, number]
    shas = one_of("sha", (name for _, name in holders if isinstance(name, str)))

    def by_key(sql: str) -> Mapping[Key, list[Row]]:
        found = defaultdict(list)
        for row in tables.dicts(sql):
            for key in holders[row["repo"], row["sha"] or row["number"]]:
                found[key].append(row)
        return found

    links = by_key(
        f"""SELECT * FROM commit_links WHERE {repos} AND {shas}
        UNION ALL BY NAME SELECT * FROM pr_links WHERE {repos} AND {numbers}"""
    )
    calls = by_key(f"FROM link_calls WHERE role = 'author' AND {repos} AND ({shas} OR {numbers})")
    return links, calls


class _Records:
    """The authors' rows of the event tables, without their long texts."""

    def __init__(self, tables: Tables, authors: set[str], linked_calls: set[str]) -> None:
        self._tables = tables
        self.sessions = read_sessions(tables, authors)
        own = of_sessions("root_session_id", authors)
        self._tops: dict[tuple[str, str], list[str]] = defaultdict(list)
        for session_id, repo, directory in tables.rows(
            f"""SELECT session_id, repo, directory FROM session_checkouts
            WHERE {one_of("session_id", authors)} ORDER BY length(directory) DESC"""
        ):
            self._tops[session_id, repo].append(directory)
        self._edits = defaultdict(list)
        for session_id, *row in tables.family_rows(
            EDITS,
            authors,
            f"""SELECT root_session_id, root_turn, ts, session_id, call_id, path FROM edits
            WHERE {own} AND ts IS NOT NULL ORDER BY ts, seq""",
        ):
            self._edits[session_id].append(row)
        self._turn_starts: dict[tuple[str, int], datetime] = {}
        self._turn_ends: dict[str, dict[int, datetime]] = defaultdict(dict)
        for session_id, turn, began_at, ended_at in tables.family_rows(
            TOOL_CALLS,
            authors,
            f"""SELECT root_session_id, root_turn, min(ts), arg_max(coalesce(ended_at, ts), ts)
            FROM tool_calls WHERE {own} AND ts IS NOT NULL GROUP BY ALL""",
        ):
            self._turn_starts[session_id, turn] = began_at
            self._turn_ends[session_id][turn] = ended_at
        self._linked: dict[tuple[str, str], tuple[datetime, str | None]] = {}
        self._commands: dict[str, list[Command]] = defaultdict(list)
        self._runs: dict[str, list[Run]] = defaultdict(list)
        self._read_calls(self.sessions, linked_calls)

    def _read_calls(self, sessions: Mapping[str, Session], linked: Collection[str] = ()) -> None:
        """Those that a link names, that ran tests, or that may have changed code."""
        for call in self._tables.family_dicts(
            TOOL_CALLS,
            sessions,
            f"""SELECT root_session_id, root_turn, session_id, call_id, ts, cwd, git_branch,
                command, test_result, test_evidence,
                {one_of("call_id", filter(None, linked))} AS is_linked,
                test_result IS NOT NULL AND undone IS NOT true AS is_run,
                refused IS NOT true AND regexp_matches(command, {literal(HINT)}) AS may_rewrite
            FROM tool_calls WHERE {of_sessions("root_session_id", sessions)} AND ts IS NOT NULL
                AND (is_linked OR is_run OR may_rewrite) ORDER BY ts, seq""",
        ):
            name, turn, ts = call["root_session_id"], call["root_turn"], call["ts"]
            caller, call_id, line = call["session_id"], call["call_id"], call["command"]
            if call["is_linked"]:
                self._linked[caller, call_id] = ts, call["git_branch"]
            if call["may_rewrite"]:
                self._commands[name].append(Command(turn, ts, line))
            if call["is_run"]:
                at, result = Turn(name, sessions[name].short_id, turn), State(call["test_result"])
                run = TestRun(at, ts, line, result, call["test_evidence"], caller, call_id)
                self._runs[name].append(Run(run, call["cwd"], call["git_branch"]))

    def fill(self, part: Part, repo: str) -> None:
        name = part.session.session_id
        part.turn_ends = self._turn_ends[name]
        linked = [self._linked[call] for call in part.calls if call in self._linked]
        starts = [self._turn_starts[name, n] for n in part.turns if (name, n) in self._turn_starts]
        if not linked or not starts:
            return
        part.began_at, closed_at = min(starts), max(ts for ts, _ in linked)
        part.branches = {branch for _, branch in linked if branch}
        edits = []
        for turn, ts, caller, call_id, path in self._edits[name]:
            top = next((top for top in self._tops[name, repo] if is_within(path, top)), None)
            if ts >= part.began_at and (top or (caller, call_id) in part.calls):
                relative = path.replace("\\", "/")[len(top) + 1 :] if top else path
                edits.append(Edit(name, turn, ts, (caller, call_id), top or "", relative))
        credited = [edit for edit in edits if edit.call in part.calls]
        commands = [each for each in self._commands[name] if each.ts >= part.began_at]
        if credited and credited[-1].ts == closed_at:
            # Someone else committed. Small edits that no link names may follow in the same turn.
            last = credited[-1].turn
            rewrites = [x.ts for x in commands if x.turn == last and may_change_code(x.line)]
            closed_at = max(rewrites + [edit.ts for edit in edits if edit.turn == last])
        part.commands = [each for each in commands if each.ts <= closed_at]
        tops = {edit.top for edit in credited}
        for edit in edits:
            if edit.top in tops or not tops:
                if edit.ts <= closed_at:
                    part.edits.append(edit)
                elif is_code(edit.path):
                    part.later_edits.append(edit)

    def add_runs(self, activities: Mapping[Key, Activity]) -> None:
        """The authors' runs, and those of any other session on the change's own branch."""
        defaults = set(self._tables.rows("SELECT repo, default_branch FROM repositories"))
        branches = {
            key: {b for part in activity.parts.values() for b in part.branches}
            - {"HEAD", *(name for repo, name in defaults if repo == key.repo)}
            for key, activity in activities.items()
        }
        parts = [part for each in activities.values() for part in each.parts.values()]
        visitors = self._find_visitors(set().union(*branches.values()), parts)
        editors = {name: rows[0][1] for name, rows in self._edits.items() if rows}
        if names := {each.session_id for each in visitors} - self.sessions.keys():
            editors |= self._first_edits(names)
        # Once a visitor has edited anything, it may be testing code of its own.
        visitors = [x for x in visitors if x.first_run_at < (editors.get(x.session_id) or NEVER)]
        if names := {each.session_id for each in visitors} - self.sessions.keys():
            self._read_calls(read_sessions(self._tables, names))
        for key, activity in activities.items():
            found = [
                each.run
                for name, part in activity.parts.items()
                for each in self._runs[name]
                if self._is_part_of(each, part, key.repo)
            ]
            began_at = min((part.began_at for part in activity.parts.values()), default=NEVER)
            ended_at = max((part.ended_at for part in activity.parts.values()), default=NEVER)
            for name, repo, first_branch, _ in visitors:
                if repo == key.repo and name not in activity.parts:
                    until = min(ended_at, editors.get(name) or NEVER)
                    found += [
                        each.run
                        for each in self._runs[name]
                        if began_at <= each.run.ts < until
                        and _branch_of(each, first_branch, activity) in branches[key]
                    ]
            activity.runs = sorted(found, key=lambda run: run.ts)

    def _find_visitors(self, branches: set[str], parts: Sequence[Part]) -> list[Visitor]:
        """Only runs in the time of these parts count, so only that time's sessions are read."""
        if not branches:
            return []
        since, until = min(part.began_at for part in parts), max(part.ended_at for part in parts)
        rows = self._tables.family_rows(
            TOOL_CALLS,
            roots_active(self._tables, since, None if until == NEVER else until),
            f"""SELECT r.session_id, r.repo, s.git_branch, min(ts) FROM tool_calls c
            JOIN session_repos r ON r.session_id = c.root_session_id
            JOIN sessions s ON s.session_id = c.root_session_id
            WHERE test_result IS NOT NULL AND ts >= {literal(str(since))}
                AND {one_of("coalesce(c.git_branch, s.git_branch)", branches)}
            GROUP BY ALL ORDER BY ALL""",
        )
        return [Visitor(*row) for row in rows]

    def _first_edits(self, names: set[str]) -> dict[str, datetime | None]:
        rows = self._tables.family_rows(
            EDITS,
            names,
            f"""SELECT root_session_id, min(ts) FROM edits
            WHERE {of_sessions("root_session_id", names)} GROUP BY 1""",
        )
        return dict(rows)

    def _is_part_of(self, each: Run, part: Part, repo: str) -> bool:
        if not part.began_at <= each.run.ts < part.ended_at:
            return False
        if each.branch and part.branches and each.branch not in part.branches:
            return False
        checkouts = self._tops[part.session.session_id, repo]
        tops = {edit.top for edit in part.edits if edit.top} or set(checkouts)
        directory = directory_of(each.run.command, each.cwd)
        if not directory or not tops:
            return True
        # A worktree may lie inside the main checkout, so the innermost one decides.
        top = next((top for top in checkouts if is_within(directory, top)), None)
        return top in tops if top else any(is_within(top, directory) for top in tops)


def _branch_of(each: Run, first_branch: str | None, activity: Activity) -> str | None:
    """The branch that a visitor tested. None if that is not known.

    Some agents record only the one that a session began on. That is believed for its first turn,
    and for as long as it reviews the change.
    """
    directory, at = directory_of(each.run.command, each.cwd), each.run.at
    if (
        directory
        and each.cwd
        and not (is_within(directory, each.cwd) or is_within(each.cwd, directory))
    ):
        return None
    reviewing = [x["last_turn"] or 1 for x in activity.links if x["session_id"] == at.session_id]
    return each.branch or (first_branch if at.turn <= max(reviewing, default=1) else None)


def directory_of(command: str, cwd: str | None) -> str | None:
    """Where a command works: `/src/shop/web` for `cd web && npm test` in `/src/shop`.

    None if that cannot be known, as after `cd "$TOP"`.
    """
    if not (found := _CHANGES_DIRECTORY.match(command)):
        return cwd
    given = found[1].strip("\"'")
    if re.search(r"[$`~]", given) or not (cwd or given.startswith("/")):
        return None
    is_absolute = given.startswith("/") or given[1:2] == ":"
    return posixpath.normpath(fold(given if is_absolute else f"{cwd}/{given}"))
