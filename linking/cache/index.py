"""The linker's cache: sessions and history digested, so that a run redoes only what changed.

- `parts` names the files of the transcript tables that have been read.
- `sessions` has each top-level session's `Activity`, and `edits` its edits of the paths in `files`.
- `listings` has each one's topics: see `topics`.
- `courses` has each one's `Course`, and `allocations` its `Involvement` and the rows made from both.
- `followed` tells until when a session's growth may change more than those rows.
- `samples` has the edits that wrote the lines sampled from each diff that a session looked at.
- `trees` has the repositories that sessions were placed in, by directory.
- `clones` has the tips up to which each clone has been read, and `default_tips` the default branch's.
- `commits` has each commit with its `CommitFindings`, and `changes` its changes to the `paths`.
- `involved` has the sessions that each commit has to do with, by their topics.
- `patches` has the lines of each change, once for all copies of a commit.
- `dictionary` is for the lines of edits and patches: see `packed_lines`.
- `commit_facts` tells where in the `fact_segments` each commit's facts are, and `fact_topics` the rest.
- `commit_slices` names the files of the table `commits`.
- `memos` has what was worked out for each period and slice, and `changed` the topics that outdate some.
- `last_seen` tells how the last run found the repositories and their branches.

In a query, a `+` before a column keeps SQLite from choosing its index.
"""

import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import TypeVar

import zstandard

from hindlog.base.workers import rare_collection
from hindlog.linking.cache.packed_lines import shrink
from hindlog.linking.state import MATCHER_VERSION
from hindlog.store import cache
from hindlog.store.archive import Archive

T = TypeVar("T")

_FILE = "links.sqlite"
_SMALL_BYTES = 1 << 20
_PAGE_BYTES = 8192
"""Rows are long, and fill such pages better than smaller ones."""
_CONTAINERS = 1_000_000
"""A run makes few cycles, so a collection finds little."""
_SCHEMA = f"""
-- matcher {MATCHER_VERSION}
-- A new mark whenever all links are worked out, or a digest changes in a way that may bear on one.
CREATE TABLE news (id INTEGER PRIMARY KEY, mark);
CREATE TABLE parts (name TEXT PRIMARY KEY, with_edits) WITHOUT ROWID;
CREATE TABLE sessions (
    id INTEGER PRIMARY KEY, session_id TEXT UNIQUE, part, is_listed, roster_mark, activity
);
CREATE TABLE listings (topic INT, at INT, session INT, PRIMARY KEY (topic, at, session)) WITHOUT ROWID;
CREATE TABLE courses (session_id TEXT PRIMARY KEY, last_at, stays, spendings);
CREATE TABLE allocations (session_id TEXT PRIMARY KEY, involvement, rows);
CREATE TABLE followed (session_id TEXT PRIMARY KEY, until) WITHOUT ROWID;
CREATE TABLE files (id INTEGER PRIMARY KEY, backwards TEXT, path TEXT);
CREATE INDEX files_by_ending ON files (backwards);
-- Without a declared type, a column's index cannot serve a join.
CREATE TABLE edits (file INT, at REAL, session INT, mark, turn, seq, subagent, call_id, kind, lines);
CREATE INDEX edits_by_file ON edits (file, at);
CREATE INDEX edits_by_session ON edits (session);
CREATE INDEX new_files ON edits (at) WHERE kind = 'add';
CREATE TABLE samples (at REAL, mark, writers, PRIMARY KEY (at, mark)) WITHOUT ROWID;
CREATE TABLE trees (topic INT, placement, PRIMARY KEY (topic, placement)) WITHOUT ROWID;
CREATE TABLE clones (repo, path, stamp, floor, tips, PRIMARY KEY (repo, path)) WITHOUT ROWID;
CREATE TABLE commits (
    id INTEGER PRIMARY KEY, repo TEXT, sha TEXT, parents, author, email,
    authored_at INT, committed_at INT, subject, listed, pull, files, on_default, findings, recorded,
    UNIQUE (sha, repo)
);
CREATE INDEX commits_by_authoring ON commits (authored_at);
CREATE INDEX commits_by_committing ON commits (committed_at);
-- In a long history each of these kinds is rare.
CREATE INDEX unmatched ON commits (id) WHERE findings IS NULL;
CREATE INDEX unrecorded ON commits (id) WHERE NOT recorded;
CREATE INDEX landings ON commits (id) WHERE pull NOT NULL;
CREATE TABLE default_tips (repo PRIMARY KEY, tips) WITHOUT ROWID;
CREATE TABLE involved (topic INT, commit_id INT, PRIMARY KEY (topic, commit_id)) WITHOUT ROWID;
CREATE TABLE fact_segments (id INTEGER PRIMARY KEY, name, summary, marks);
CREATE TABLE fact_topics (
    topic INT, segment INT, line INT, PRIMARY KEY (topic, segment, line)
) WITHOUT ROWID;
CREATE TABLE commit_facts (
    sha TEXT, repo TEXT, segment INT, line INT, authored_at INT, in_history,
    PRIMARY KEY (sha, segment, line)
) WITHOUT ROWID;
CREATE INDEX commit_facts_by_time ON commit_facts (authored_at);
CREATE INDEX outside_history ON commit_facts (repo) WHERE NOT in_history;
CREATE TABLE commit_slices (from_at INTEGER PRIMARY KEY, file);
CREATE TABLE memos (kind, number, inputs, topics, untils, outcome, PRIMARY KEY (kind, number));
CREATE TABLE last_seen (name PRIMARY KEY, checksums) WITHOUT ROWID;
CREATE TABLE changed (topic INTEGER PRIMARY KEY, at);
CREATE TABLE paths (id INTEGER PRIMARY KEY, path TEXT UNIQUE);
CREATE TABLE changes (
    path_id INT, commit_id INT, old_path, patch INT, PRIMARY KEY (path_id, commit_id)
) WITHOUT ROWID;
CREATE INDEX changes_by_commit ON changes (commit_id);
CREATE TABLE dictionary (data);
CREATE TABLE patches (id INTEGER PRIMARY KEY, lines)
"""
# Parts of queries. The `?` of each takes a list from `listed`.
EACH = "(SELECT value FROM json_each(?))"
STARTS_WITH_EACH = "json_each(?) CROSS JOIN {table} ON sha >= value AND sha < value || '~'"
_COMPRESSOR, _DECOMPRESSOR = zstandard.ZstdCompressor(level=6), zstandard.ZstdDecompressor()


@contextmanager
def opened(archive: Archive) -> Iterator[sqlite3.Connection]:
    """For the run that holds the lock. Nothing is kept until it commits."""
    with closing(cache.for_writing(archive.cache / _FILE, _SCHEMA)) as db:
        db.execute("PRAGMA secure_delete = ON")  # it holds lines that `forget` must erase
        size_bytes = _size_bytes(db)
        yield db
        # Rows that come in no order leave pages a third empty. This is rare enough to cost little.
        if _size_bytes(db) > max(2 * size_bytes, _SMALL_BYTES) and not db.in_transaction:
            with suppress(sqlite3.OperationalError):  # such as no room for the copy
                with db:
                    shrink(db)
                db.execute(f"PRAGMA page_size = {_PAGE_BYTES}")
                db.execute("VACUUM")


def with_index(archive: Archive, work: Callable[[sqlite3.Connection], T]) -> T:
    """If the cache proves corrupt, do the work again with a new one."""

    def attempt() -> T:
        with opened(archive) as db, rare_collection(_CONTAINERS):
            return work(db)

    return cache.retry_if_corrupt(attempt, lambda: discard(archive))


def _size_bytes(db: sqlite3.Connection) -> int:
    ask = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    return int(db.execute(ask).fetchall()[0][0])


def discard(archive: Archive) -> None:
    cache.remove(archive.cache / _FILE)


def listed(values: Iterable[object]) -> str:
    """Any number of values as one parameter of a query."""
    return json.dumps(list(values))


def pack(data: bytes) -> bytes:
    return _COMPRESSOR.compress(data)


def unpack(data: bytes) -> bytes:
    try:
        return _DECOMPRESSOR.decompress(data)
    except zstandard.ZstdError as error:
        raise sqlite3.DatabaseError(str(error)) from None
