"""For one file of a repository, the edits that sessions made to it and the commits that changed it.

Git knows a file as `src/tax.py`, and a transcript as `/any/worktree/src/tax.py`. So edits are looked
up by the ending of their path.
"""

import sqlite3
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from typing import NamedTuple

from hindlog.base import paths
from hindlog.linking.cache.packed_lines import LineReader
from hindlog.linking.history.commits import Commit
from hindlog.linking.history.graph import History
from hindlog.linking.lines import Lines, net_lines
from hindlog.linking.sessions.activity import ADD, REPORT, SCRIPT
from hindlog.linking.sessions.unnamed import BULK, PACKAGES

IsOutside = Callable[[str, str], bool]
"""Whether a session's working tree, given by its top, is another repository's."""

MAX_COMMITS = 100
"""How many commits to a file are looked back through: a changelog may be in every one."""

_SELECT_EDITS = """SELECT e.rowid, e.at, s.session_id, f.path, e.turn, e.seq,
    coalesce(e.subagent, s.session_id), e.call_id, e.kind, e.lines"""
# CROSS JOIN makes SQLite start from the table on its left, whose index narrows the search most.
_EDITS_OF_FILE = f"""{_SELECT_EDITS}
    FROM files f CROSS JOIN edits e ON e.file = f.id JOIN sessions s ON s.id = e.session
    WHERE e.at BETWEEN ? AND ? AND f.backwards >= ? AND f.backwards < ?"""
_EDITS_OF_NEW_FILES = f"""{_SELECT_EDITS}
    FROM edits e CROSS JOIN files f ON e.file = f.id JOIN sessions s ON s.id = e.session
    WHERE e.at BETWEEN ? AND ? AND e.kind = '{ADD}'"""
_TIMES_OF_FILE = """SELECT e.at FROM files f CROSS JOIN edits e ON e.file = f.id
    WHERE e.at BETWEEN ? AND ? AND f.backwards >= ? AND f.backwards < ? ORDER BY 1"""
_COMMITS_OF_FILE = """SELECT sha, patch
    FROM paths CROSS JOIN changes ON path_id = paths.id CROSS JOIN commits c ON c.id = commit_id
    WHERE path = ? AND repo = ? AND max(authored_at, committed_at) >= ? AND authored_at <= ?"""


class TimelineEdit(NamedTuple):
    """An edit from the cache, with its lines unpacked."""

    id: int
    at: float
    session_id: str
    path: str
    turn: int
    seq: int
    caller: str
    call_id: str
    kind: str
    lines: Lines
    """Empty for a script, a report or a command, whose lines are not the file's."""
    text: bytes
    """What it added, as one line."""

    @property
    def order(self) -> tuple[float, str, int]:
        return self.at, self.caller, self.seq


class Patch(NamedTuple):
    """What a commit did to one file."""

    lines: Lines
    text: bytes
    """What it added, as one line."""


class FileCommit(NamedTuple):
    """A commit that changed a file."""

    commit: Commit
    patch_id: int


_WITHOUT_LINES = (SCRIPT, REPORT, BULK, PACKAGES)
_NO_PATCH = Patch(frozenset(), b"")


def range_of_ending(path: str) -> tuple[str, str]:
    """The bounds of `files.backwards` for the paths that end in `/path`."""
    ending = paths.backwards(path)
    return f"{ending}/", f"{ending}0"  # "0" is the character after "/"


def edit_times(db: sqlite3.Connection, path: str, start: float, end: float) -> list[float]:
    """When any file whose path ends in this one was edited."""
    return [at for (at,) in db.execute(_TIMES_OF_FILE, (start, end, *range_of_ending(path)))]


class Timelines:
    """For a stretch of time. It holds what it has read, so each batch of commits gets a new one."""

    def __init__(
        self,
        db: sqlite3.Connection,
        history: History,
        floor: int,
        start: float,
        end: float,
        is_outside: IsOutside | None,
    ) -> None:
        self._is_outside = is_outside
        self._db = db
        self._lines = LineReader(db)
        self._history, self._floor = history, floor
        self._start, self._end = start, end
        self._edits: dict[str, tuple[list[float], list[TimelineEdit]]] = {}
        self._edits_by_id: dict[int, TimelineEdit] = {}
        self._commits: dict[str, list[FileCommit]] = {}
        self._patches: dict[int, Patch] = {}

    def edits(self, path: str, start: float, end: float) -> list[TimelineEdit]:
        """The edits of any file whose path ends in this one, oldest first."""
        if path not in self._edits:
            edits = self._read(_EDITS_OF_FILE, self._start, self._end, *range_of_ending(path))
            if outside := self._is_outside:
                edits = [e for e in edits if not outside(e.session_id, paths.top_of(e.path, path))]
            self._edits[path] = [edit.at for edit in edits], edits
        times, edits = self._edits[path]
        return edits[bisect_left(times, start) : bisect_right(times, end)]

    def new_files(self, start: float, end: float) -> list[TimelineEdit]:
        """The edits that wrote a whole file, at any path."""
        return self._read(_EDITS_OF_NEW_FILES, start, end)

    def commits(self, path: str) -> list[FileCommit]:
        """The commits that changed a file, by the author's time."""
        if path not in self._commits:
            values = (path, self._history.repo, max(self._start, self._floor), self._end)
            rows = self._db.execute(_COMMITS_OF_FILE, values).fetchall()
            found = [FileCommit(self._history.commits[sha], patch_id) for sha, patch_id in rows]
            found.sort(key=lambda each: (each.commit.authored_at, each.commit.sha))
            self._commits[path] = found
        return self._commits[path]

    def latest_commits(self, path: str, start: float, end: float) -> list[FileCommit]:
        """The last of them that were authored by `end`, and made or amended after `start`."""
        commits = self.commits(path)
        stop = bisect_right(commits, end, key=lambda each: each.commit.authored_at)
        latest = commits[max(0, stop - MAX_COMMITS) : stop]
        return [each for each in latest if each.commit.last_at >= start]

    def patch(self, patch_id: int) -> Patch:
        if patch_id not in self._patches:
            ask = "SELECT lines FROM patches WHERE id = ?"
            [packed] = self._db.execute(ask, (patch_id,)).fetchone() or [None]
            patch = _NO_PATCH
            if packed:
                added, removed = self._lines.unpack(packed)
                patch = Patch(net_lines(added, removed), added.replace(b"\n", b""))
            self._patches[patch_id] = patch
        return self._patches[patch_id]

    def _read(self, query: str, *values: object) -> list[TimelineEdit]:
        edits = []
        for edit_id, *columns, kind, packed in self._db.execute(query, values):
            if edit_id not in self._edits_by_id:
                added, removed = self._lines.unpack(packed)
                lines = frozenset() if kind in _WITHOUT_LINES else net_lines(added, removed)
                fields = (edit_id, *columns, kind, lines, added.replace(b"\n", b""))
                self._edits_by_id[edit_id] = TimelineEdit._make(fields)
            edits.append(self._edits_by_id[edit_id])
        return sorted(edits, key=lambda edit: (edit.order, edit.path))
