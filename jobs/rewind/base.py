"""Choosing the commit that was checked out at the end of a turn.

Few agents record it, and the user may switch branches unseen. A commit that git itself named is
taken, unless it disagrees with most of the files that the session saw. Otherwise it is the one that
agrees with the most; among equals, one on the session's branch, and then the newest.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from hindlog.base import paths
from hindlog.jobs.rewind.calls import Activity, Call
from hindlog.jobs.rewind.history import History
from hindlog.jobs.rewind.replay import contents_seen
from hindlog.jobs.rewind.timeline import Timeline
from hindlog.linking.git.trees import Commit, blobs_at
from hindlog.linking.sessions.command_patterns import GIT
from hindlog.linking.sessions.signals import last_git_directory, makes_commit, printed_commits

_MOVES_HEAD = re.compile(
    rf"{GIT}\s+(?:pull|merge|rebase|cherry-pick|revert|am|reset(?! +HEAD(?![~^@]))"
    r"|(?:checkout|switch)(?! +-[bc] \S+ *(?:$|&)))(?![\w-])|gh pr (?:checkout|merge)"
)
_SHOWS_HEAD = re.compile(
    r"git (?:log(?: +(?:--oneline|--stat|--decorate|-n ?\d+|-\d+|HEAD))*|rev-parse(?: --short)? HEAD)"
    r" *(?:$|\| *head|&&|;|2>)"
)
_FIRST_HASH = re.compile(r"(?m)^(?:commit )?([0-9a-f]{7,64})(?= |$)")
_RESET_TO = re.compile(r"(?m)^HEAD is now at ([0-9a-f]{7,64})")
_MOST_CANDIDATES = 150
_MOST_PATHS = 60


class Base(NamedTuple):
    sha: str
    is_named: bool
    """Git or the agent named it, and nothing is known to have moved HEAD between then and the turn."""


class _Mark(NamedTuple):
    """From this moment on HEAD was at a commit, or with no `sha` at an unknown one."""

    ms: int
    sha: str | None
    is_lost_commit: bool = False
    """It is a new one that the clone lacks. The mark before it is then the nearest that it has."""


def named_commits(activity: Activity) -> set[str]:
    """The hashes, perhaps shortened, that the session gave as its HEAD."""
    shown = (_head_shown(call) for call in activity.calls)
    return set(filter(None, (activity.first_commit, *shown)))


def own_commits(activity: Activity, history: History) -> list[Commit]:
    """The commits that were made from the session's files. Copies by a rebase have other files."""
    found = {c.sha: c for c in history.linked if abs(c.committed_ms - c.authored_ms) < 60_000}
    for call in activity.calls:
        printed = printed_commits(call.command, call.output) if call.command else []
        for commit in filter(None, (history.find(start) for start, _ in printed)):
            found[commit.sha] = commit
    return sorted(found.values(), key=lambda commit: commit.committed_ms)


def choose_base(activity: Activity, timeline: Timeline, history: History) -> Base | None:
    marks = sorted(_marks(activity, timeline, history), key=lambda mark: mark.ms)
    named = _around(marks, timeline.end_ms)
    nearest = _around([mark for mark in marks if not mark.is_lost_commit], timeline.end_ms)
    hinted = {mark.sha for mark in marks if mark.sha and mark.ms <= timeline.end_ms}
    earlier = [c for c in history.commits.values() if c.authored_ms <= timeline.end_ms]
    earlier.sort(key=lambda commit: -commit.authored_ms)
    on_default = history.ancestors(history.clone.default_tips(), first_parent=True)
    defaults = [commit.sha for commit in earlier if commit.sha in on_default]
    candidates = {*nearest, *hinted, *(c.sha for c in earlier[:_MOST_CANDIDATES]), *defaults[:10]}
    if not candidates:
        return None
    branches = [call.git_branch for call in activity.calls if timeline.is_past(call)]
    branch = next(filter(None, reversed(branches)), None)
    tips = [
        sha for name, sha in history.clone.refs.items() if branch and name.endswith(f"/{branch}")
    ]
    on_branch = history.ancestors(tips, first_parent=True) if tips else set()
    agreement = _agreement(sorted(candidates), timeline, history)

    most = max(files for files, _ in agreement.values())

    def rank(sha: str) -> tuple[object, ...]:
        commit, (files, lateness) = history.commits[sha], agreement[sha]
        existed = commit.committed_ms <= timeline.end_ms
        # A commit that another branch got during the session is seldom what it worked from.
        is_foreign = commit.authored_ms > activity.began_ms and commit not in history.linked
        is_fallback = sha in on_default and sha not in on_branch
        where = (sha in on_branch, sha in hinted, not is_foreign, is_fallback)
        is_believed = sha in nearest and 2 * files >= most
        return is_believed, files, existed, lateness, where, commit.committed_ms, sha

    best = max(candidates, key=rank)
    return Base(best, best in named)


def _around(marks: list[_Mark], ms: int) -> set[str]:
    """The commits of the last mark up to a moment, and of the first after it."""
    past = [mark.sha for mark in marks if mark.ms <= ms]
    coming = [mark.sha for mark in marks if mark.ms > ms]
    return set(filter(None, past[-1:] + coming[:1]))


def _agreement(
    candidates: list[str], timeline: Timeline, history: History
) -> dict[str, tuple[int, int]]:
    """For each commit, how many files it has in a state that was seen, and how late those are."""
    seen: dict[str, dict[str | None, int]] = {}
    for path in sorted(timeline.known_paths, key=lambda path: path not in timeline.edited):
        if len(seen) < _MOST_PATHS and (texts := contents_seen(timeline.events_of(path))):
            seen[path] = {history.oid_of(text): number for number, text in enumerate(texts)}
    places = [(sha, path) for sha in candidates for path in seen]
    agreeing: dict[str, list[int]] = {sha: [] for sha in candidates}
    for (sha, path), oid in zip(places, blobs_at(history.clone.git, places), strict=True):
        if oid in seen[path]:
            agreeing[sha].append(seen[path][oid])
    return {sha: (len(numbers), sum(numbers)) for sha, numbers in agreeing.items()}


def _marks(activity: Activity, timeline: Timeline, history: History) -> Iterator[_Mark]:
    def mark(ms: int, start: str | None) -> _Mark:
        commit = history.find(start) if start else None
        return _Mark(ms, commit and commit.sha)

    if activity.first_commit:
        yield mark(activity.began_ms - 1000, activity.first_commit)
    own = own_commits(activity, history)
    for commit in own:
        yield mark(commit.committed_ms, next(iter(commit.parents), None))
        yield mark(commit.committed_ms, commit.sha)
    for call in activity.calls:
        if not call.command:
            continue
        directory, _ = last_git_directory(call.command, paths.portable(call.cwd or timeline.top))
        if timeline.relative(directory or "") is None:
            continue
        # Git keeps whole seconds.
        made = [
            commit
            for commit in history.commits.values()
            if call.began_ms - 1000 <= commit.committed_ms <= call.ended_ms
        ]
        if _MOVES_HEAD.search(call.command):
            # A merge or a rebase ends on the commit that it made last.
            parents = {sha for commit in made for sha in commit.parents}
            tips = [commit.sha for commit in made if commit.sha not in parents]
            is_local = len(tips) == 1 and "gh pr" not in call.command
            yield _Mark(call.ended_ms, tips[0] if is_local else None)
        elif makes_commit(call.command) and not any(commit in own for commit in made):
            yield _Mark(call.ended_ms, None, is_lost_commit=True)
        if shown := _head_shown(call):
            is_lost = makes_commit(call.command) and not history.find(shown)
            yield mark(call.ended_ms, shown)._replace(is_lost_commit=is_lost)


def _head_shown(call: Call) -> str | None:
    command = call.command or ""
    if "git" not in command:
        return None
    printed = [start for start, _ in printed_commits(command, call.output)]
    if found := printed or _RESET_TO.findall(call.output):
        return found[-1]
    shows = _SHOWS_HEAD.search(command)
    if (
        not shows
        or "git log" in command[: shows.start()]
        or _MOVES_HEAD.search(command, shows.end())
    ):
        return None
    first = _FIRST_HASH.search(call.output)
    return first and first[1]
