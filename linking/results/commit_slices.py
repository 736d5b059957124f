"""The table `commits`, in slices by the author's time, so that a new commit rewrites only one."""

import sqlite3
from collections.abc import Iterator
from itertools import pairwise

from hindlog.linking.history.commits import originals
from hindlog.linking.history.recorded import RecordedCommits
from hindlog.linking.times import NEVER, as_ms
from hindlog.store.archive import Archive
from hindlog.store.tables.link_schema import COMMITS
from hindlog.store.tables.parquet import Row, write_whole
from hindlog.store.tables.seals import is_sound

SLICE_COMMITS = 2000
"""A slice is divided when it has twice as many."""


def write_slices(archive: Archive, db: sqlite3.Connection, recorded: RecordedCommits) -> list[str]:
    """Write the slices that are out of date. Returns the names of all the table's files."""
    db.execute("INSERT OR IGNORE INTO commit_slices VALUES (?, NULL)", (-NEVER,))
    files = dict(db.execute("SELECT from_at, file FROM commit_slices"))
    for from_at, until in pairwise([*sorted(files), NEVER]):
        if not (files[from_at] and is_sound(archive.tables / COMMITS.name / files[from_at])):
            for start, end in pairwise([from_at, *_cuts(db, from_at, until), until]):
                files[start] = write_whole(
                    archive, COMMITS, list(commit_rows(recorded, start, end))
                )
                db.execute("REPLACE INTO commit_slices VALUES (?, ?)", (start, files[start]))
    return sorted(set(files.values()))


def _cuts(db: sqlite3.Connection, from_at: int, until: int) -> list[int]:
    """The times at which to divide a slice: 4,500 commits become 2,000 and 2,500."""
    ask = """SELECT authored_at FROM commit_facts WHERE authored_at > ? AND authored_at < ?
        GROUP BY authored_at, sha ORDER BY authored_at"""
    times = [at for (at,) in db.execute(ask, (from_at, until))]
    return sorted(set(times[SLICE_COMMITS : 1 - SLICE_COMMITS : SLICE_COMMITS]))


def commit_rows(recorded: RecordedCommits, from_at: int, until: int) -> Iterator[Row]:
    """A commit's copies were authored in the same second, so they are in the same slice."""
    for repo, commits in sorted(recorded.between(from_at, until).items()):
        original = originals(commits.values())
        for c in sorted(commits.values(), key=lambda commit: (commit.authored_at, commit.sha)):
            made = (c.author, as_ms(c.authored_at), c.subject, c.email, as_ms(c.committed_at))
            yield repo, c.sha, *made, original[c.sha], c.is_merge, c.on_default
