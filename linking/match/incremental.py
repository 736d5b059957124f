"""Running the matcher on the commits that are new, or that something new bears on.

The cache keeps each commit's findings. Whatever may change them, such as a new edit or an earlier
commit that arrives late, sets them to NULL, and the next run matches that commit again.
"""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence

from hindlog.base.progress import Progress
from hindlog.linking.cache.index import EACH, listed
from hindlog.linking.history.commits import Ancestry, Commit
from hindlog.linking.history.diffs import Diffs, FileChange
from hindlog.linking.history.graph import Commits, Originals, batches_of_commits
from hindlog.linking.lookups import Known, Lookups
from hindlog.linking.match.candidates import (
    Candidates,
    Nearby,
    Repository,
    add_involved,
    note_involved,
)
from hindlog.linking.match.claims.matcher import Matcher, command_reach
from hindlog.linking.match.findings import (
    CommitFindings,
    pack_findings,
)
from hindlog.linking.match.placements import Placements
from hindlog.linking.match.timelines import IsOutside, Timelines, edit_times
from hindlog.linking.sessions.activity import ADD
from hindlog.linking.sessions.unnamed import ANY_FILE
from hindlog.linking.times import (
    DAY_SECONDS,
    REACH_SECONDS,
    SLACK_SECONDS,
)

_BATCH = 2000
_UNMATCHED = "findings IS NULL AND (files NOT NULL OR parents NOT LIKE '% %')"
"""A merge has no diff of its own, and is never matched."""

_Changes = Mapping[Commit, list[FileChange]]


class IncrementalMatcher:
    """Matches one repository's commits from the time `floor` on. `diffs` reads each of its clones."""

    def __init__(
        self, known: Known, repository: Repository, diffs: Mapping[str, Diffs], floor: int
    ) -> None:
        self.repository = repository
        self._known, self._db = known, known.db
        self._diffs = diffs
        self._floor = floor

    def run(self, progress: Progress) -> int:
        """Returns how many commits were matched."""
        for ids in self._batches(f"{_UNMATCHED} AND files IS NULL"):
            self._read_files(Commits(self._db, self.repository.name).with_ids(ids))
        batches = self._batches(_UNMATCHED)
        matched = 0
        for number, ids in enumerate(batches):
            progress("Matching commits", number * _BATCH, sum(map(len, batches)))
            matched += self._match(ids)
            self._db.commit()
        return matched

    def has_left_any(self) -> bool:
        """Whether a commit that is too early for this run still has to be matched."""
        if self._floor <= self.repository.floor:
            return False
        ask = f"""SELECT 1 FROM commits WHERE repo = ? AND {_UNMATCHED}
            AND max(authored_at, committed_at) BETWEEN ? AND ?"""
        values = (self.repository.name, self.repository.floor, self._floor - 1)
        return bool(self._db.execute(ask, values).fetchone())

    def match_without_outsiders(self, nearby: Nearby, placements: Placements) -> bool:
        """Match again the commits that were credited to work in another repository. False if none.

        Edits are found by the ending of their path. So if two projects get the same change to
        `ci.yml`, the first match may credit the other project's session. That shows only once the
        sessions are placed. Later evidence may place that session here too, so the cache keeps the
        first match, and only `nearby` gets this one.
        """

        def is_outside(session_id: str, top: str) -> bool:
            return placements.is_taken(session_id, self.repository.name, top)

        miscredited = [
            commit.sha
            for commit, findings in nearby.found()
            if any(f.weight and is_outside(f.session_id, f.top) for f in findings.sessions)
        ]
        for ids in self._batches(f"sha IN {EACH}", listed(miscredited)) if miscredited else ():
            candidates = Candidates(Lookups(self._known), self.repository)
            results = self._find(candidates.history.commits.with_ids(ids), candidates, is_outside)
            add_involved(self._db, results)
            nearby.rematched |= {commit.sha: findings for commit, findings in results.items()}
        return bool(miscredited)

    def _batches(self, condition: str, *values: object) -> list[list[int]]:
        condition += " AND max(authored_at, committed_at) >= ?"
        repo = self.repository.name
        return batches_of_commits(self._db, repo, _BATCH, condition, *values, self._floor)

    def _read(
        self, commits: Sequence[Commit], read: Callable[[Diffs, list[Commit]], None]
    ) -> set[str]:
        """Ask each clone in turn for what the ones before it lack. Returns what none has."""
        left = list(commits)
        for diffs in self._diffs.values():
            read(diffs, left)
            left = [commit for commit in left if commit.sha in diffs.unreadable]
        return {commit.sha for commit in left}

    def _read_files(self, new: list[Commit]) -> None:
        """`new` are oldest first."""
        self._read(new, Diffs.read_files)
        ask = "SELECT 1 FROM commits WHERE repo = ? AND findings NOT NULL"
        if not self._db.execute(ask, (self.repository.name,)).fetchone():
            return
        # A commit that arrives late may have spent lines that later ones were credited with.
        first_changed_at: dict[str, int] = {}
        for commit in new:
            for change in self._changes(commit):
                first_changed_at.setdefault(change.path, commit.authored_at)
        self._db.executemany(
            """UPDATE commits SET findings = NULL WHERE repo = ? AND +authored_at >= ?
            AND findings NOT NULL AND id IN (
            SELECT commit_id FROM paths JOIN changes ON path_id = paths.id WHERE path = ?)""",
            [(self.repository.name, time, path) for path, time in first_changed_at.items()],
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
        ask = """SELECT path, old_path, patch FROM changes CROSS JOIN paths ON id = path_id
            WHERE commit_id = ? ORDER BY path"""
        return list(map(FileChange._make, self._db.execute(ask, (commit.id,))))

    def _match(self, ids: list[int]) -> int:
        """A commit that cannot be read stays unmatched, so the next run tries again."""
        candidates = Candidates(Lookups(self._known), self.repository)
        commits = candidates.history.commits.with_ids(ids)
        readable = [commit for commit in commits if commit.files is not None]
        results = self._find(readable, candidates) if readable else {}
        self._db.executemany(
            "UPDATE commits SET findings = ? WHERE id = ?",
            [(pack_findings(findings), commit.id) for commit, findings in results.items()],
        )
        made = candidates.made([commit for commit in commits if commit.is_squash])
        note_involved(self._db, commits, results, made)
        return len(results)

    def _find(
        self, commits: list[Commit], candidates: Candidates, is_outside: IsOutside | None = None
    ) -> dict[Commit, CommitFindings | None]:
        history = candidates.history
        start = commits[0].authored_at - REACH_SECONDS
        end = max(commit.last_at for commit in commits) + SLACK_SECONDS
        changes = {commit: self._changes(commit) for commit in commits}
        edited = self._edited(changes, start, end)
        unreadable = self._read_lines(edited, changes)
        timelines = Timelines(self._db, history, self._floor, start, end, is_outside)
        original = Originals(history.commits, self._floor)
        names = {name for commit in edited for change in changes[commit] for name in change.names}
        # A commit from before the first edit holds none, so the history is not walked back to it.
        times = (edit_times(self._db, name, start, end) for name in (ANY_FILE, *names))
        since = min((each[0] for each in times if each), default=end) - SLACK_SECONDS
        rivals = (each.commit for name in names for each in timelines.commits(name))
        ancestry = Ancestry(history.commits, (c for c in rivals if c.last_at >= since))
        made = candidates.made(candidates.with_copies(edited))
        results: dict[Commit, CommitFindings | None] = dict.fromkeys(commits)
        for commit in edited:
            if commit.sha in unreadable:
                del results[commit]
                continue
            committers = {each.session_id for each in made.get(original[commit.sha], ())}
            matcher = Matcher(commit, ancestry, original, timelines, committers)
            results[commit] = matcher.find(changes[commit])
        return results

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
