"""Running the matcher on the commits that are new, or that something new bears on.

The cache keeps each commit's findings. Whatever may change them, such as a new edit or an earlier
commit that arrives late, sets them to NULL, and the next run matches that commit again.
"""

import sqlite3
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence

from hindlog.linking.cache.index import EACH, listed
from hindlog.linking.history.commits import Ancestry, Commit
from hindlog.linking.history.diffs import Diffs, FileChange
from hindlog.linking.history.graph import History, Originals
from hindlog.linking.match.commit_calls import MakingCall
from hindlog.linking.match.findings import (
    CommitFindings,
    pack_findings,
    unpack_findings,
)
from hindlog.linking.match.matcher import Matcher, command_reach
from hindlog.linking.match.timelines import IsOutside, Timelines, edit_times
from hindlog.linking.sessions.activity import ADD
from hindlog.linking.sessions.unnamed import ANY_FILE
from hindlog.linking.times import (
    DAY_SECONDS,
    REACH_SECONDS,
    SLACK_SECONDS,
)

_BATCH = 2000

_Changes = Mapping[Commit, list[FileChange]]


class IncrementalMatcher:
    """Matches one repository's commits from the time `floor` on. `diffs` reads each of its clones."""

    def __init__(
        self, db: sqlite3.Connection, history: History, diffs: Mapping[str, Diffs], floor: int
    ) -> None:
        self._db = db
        self._history = history
        self._diffs = diffs
        self._floor = floor

    def run(
        self, made: Mapping[str, list[MakingCall]], progress: Callable[[str, int, int], None]
    ) -> int:
        """Returns how many commits were matched."""
        self._read_files()
        due = sorted((c for c in self._unmatched() if c.files is not None), key=_by_time)
        matched = 0
        for start in range(0, len(due), _BATCH):
            progress("Matching commits", start, len(due))
            matched += self._match(due[start : start + _BATCH], made)
            self._db.commit()
        return matched

    def again(
        self, shas: Sequence[str], made: Mapping[str, list[MakingCall]], is_outside: IsOutside
    ) -> None:
        """Match these commits anew, without the edits that were made in other repositories."""
        known = [self._history.commits[sha] for sha in shas]
        due = sorted((commit for commit in known if commit.last_at >= self._floor), key=_by_time)
        for start in range(0, len(due), _BATCH):
            self._match(due[start : start + _BATCH], made, is_outside)

    def findings(self, commits: Iterable[Commit]) -> dict[str, CommitFindings | None]:
        """For those of the commits that have been matched; None if no session came near one."""
        ask = f"SELECT sha, findings FROM commits WHERE id IN {EACH} AND findings NOT NULL"
        rows = self._db.execute(ask, (listed(commit.id for commit in commits),))
        return {sha: unpack_findings(data) for sha, data in rows}

    def _unmatched(self) -> list[Commit]:
        """A merge has no diff of its own, and is never matched."""
        unmatched = """findings IS NULL AND max(authored_at, committed_at) >= ?
            AND (files NOT NULL OR parents NOT LIKE '% %')"""
        return self._history.commits.where(unmatched, self._floor)

    def _read(
        self, commits: Sequence[Commit], read: Callable[[Diffs, list[Commit]], None]
    ) -> set[str]:
        """Ask each clone in turn for what the ones before it lack. Returns what none has."""
        left = list(commits)
        for diffs in self._diffs.values():
            read(diffs, left)
            left = [commit for commit in left if commit.sha in diffs.unreadable]
        return {commit.sha for commit in left}

    def _read_files(self) -> None:
        new = [commit for commit in self._unmatched() if commit.files is None]
        self._read(new, Diffs.read_files)
        ask = "SELECT 1 FROM commits WHERE repo = ? AND findings NOT NULL"
        if not (new and self._db.execute(ask, (self._history.repo,)).fetchone()):
            return
        # A commit that arrives late may have spent lines that later ones were credited with.
        first_changed_at: dict[str, int] = {}
        for commit in sorted(new, key=_by_time):
            for change in self._changes(commit):
                first_changed_at.setdefault(change.path, commit.authored_at)
        self._db.executemany(
            """UPDATE commits SET findings = NULL WHERE repo = ? AND +authored_at >= ?
            AND findings NOT NULL AND id IN (SELECT commit_id FROM changes WHERE path = ?)""",
            [(self._history.repo, time, path) for path, time in first_changed_at.items()],
        )

    def _read_lines(self, commits: list[Commit], changes: _Changes) -> set[str]:
        """Get the commits' patches into the cache. Returns the hashes of those that no clone has."""
        ask = """SELECT 1 FROM changes WHERE commit_id = ?
            AND NOT EXISTS (SELECT 1 FROM patches WHERE id = patch)"""

        def unread(commits: list[Commit]) -> list[Commit]:
            return [commit for commit in commits if self._db.execute(ask, (commit.id,)).fetchone()]

        commits = unread(commits)
        # Copies mostly have the same patches, so that reading one serves for all.
        distinct = {tuple(change.patch_id for change in changes[c]): c for c in commits}
        self._read(list(distinct.values()), Diffs.read_lines)
        return self._read(unread(commits), Diffs.read_lines)

    def _changes(self, commit: Commit) -> list[FileChange]:
        ask = "SELECT path, old_path, patch FROM changes WHERE commit_id = ? ORDER BY path"
        return list(map(FileChange._make, self._db.execute(ask, (commit.id,))))

    def _match(
        self,
        commits: list[Commit],
        made: Mapping[str, list[MakingCall]],
        is_outside: IsOutside | None = None,
    ) -> int:
        start = commits[0].authored_at - REACH_SECONDS
        end = max(commit.last_at for commit in commits) + SLACK_SECONDS
        changes = {commit: self._changes(commit) for commit in commits}
        edited = self._edited(changes, start, end)
        unreadable = self._read_lines(edited, changes)
        timelines = Timelines(self._db, self._history, self._floor, start, end, is_outside)
        original = Originals(self._history.commits, self._floor)
        names = {name for commit in edited for change in changes[commit] for name in change.names}
        # A commit from before the first edit holds none, so the history is not walked back to it.
        times = (edit_times(self._db, name, start, end) for name in (ANY_FILE, *names))
        since = min((each[0] for each in times if each), default=end) - SLACK_SECONDS
        rivals = (each.commit for name in names for each in timelines.commits(name))
        ancestry = Ancestry(self._history.commits, (c for c in rivals if c.last_at >= since))
        results: dict[Commit, CommitFindings | None] = dict.fromkeys(commits)
        for commit in edited:
            if commit.sha in unreadable:
                del results[commit]  # it stays unmatched, so the next run tries again
                continue
            committers = {each.session_id for each in made.get(original[commit.sha], ())}
            matcher = Matcher(commit, ancestry, original, timelines, committers)
            results[commit] = matcher.find(changes[commit])
        self._db.executemany(
            "UPDATE commits SET findings = ? WHERE id = ?",
            [(pack_findings(findings), commit.id) for commit, findings in results.items()],
        )
        return len(results)

    def _edited(self, changes: _Changes, start: int, end: int) -> list[Commit]:
        """The commits with a file that a session may have edited. Only their lines are read."""
        names = {name for files in changes.values() for change in files for name in change.names}
        times = {name: edit_times(self._db, name, start, end) for name in names}
        ask = f"SELECT at FROM edits WHERE kind = '{ADD}' AND at BETWEEN ? AND ? ORDER BY at"
        new_file_times = [at for (at,) in self._db.execute(ask, (start, end))]

        def was_edited(commit: Commit, change: FileChange) -> bool:
            if any(_any_before(commit, times[name], REACH_SECONDS) for name in change.names):
                return True
            # It may have been written under another name.
            return change.is_new and _any_before(commit, new_file_times, DAY_SECONDS)

        commands = edit_times(self._db, ANY_FILE, start, end)
        return [
            commit
            for commit, files in changes.items()
            if _any_before(commit, commands, command_reach(commit))
            or any(was_edited(commit, file) for file in files)
        ]


def _any_before(commit: Commit, times: list[float], reach_seconds: int) -> bool:
    """Whether one of some sorted times is within reach before the commit or its last amendment."""
    position = bisect_left(times, commit.authored_at - reach_seconds)
    return position < len(times) and times[position] <= commit.last_at + SLACK_SECONDS


def _by_time(commit: Commit) -> tuple[int, str]:
    return commit.authored_at, commit.sha
