"""Putting turns in the index. Only new parts are read, and only turns that changed are added."""

import json
import sqlite3
from collections.abc import Collection, Container, Sequence, Set
from functools import partial

import pyarrow as pa

from hindlog.base import workers
from hindlog.store.archive import Archive
from hindlog.store.search.entries import Entry, TurnKey, Turns, Words, about, entries_of, turns_of
from hindlog.store.search.layout import ABOUT, WEIGHTS
from hindlog.store.search.table_reader import Group, TableReader
from hindlog.store.search.titles import maybe_renamed, titles_of
from hindlog.store.tables.manifest import Manifest

_SESSION_COLUMNS = ("session_id", "root_session_id", "title", "git_branch")
_FEWEST_DEAD_ROWS_CLEARED = 200
_MOST_PARTS_COMPARED = 20
_TERMS_AT_ONCE = 100_000
_LISTED = "(SELECT value FROM json_each(?))"
_GROUPS_PER_PROCESS = 6  # starting one costs as much as reading two groups
_MOST_PROCESSES = 2  # each adds 30 MB to what making the tables took
_MOST_TURNS_SENT = 20_000  # a worker gets all the known turns anew with each group


def fill(
    db: sqlite3.Connection, archive: Archive, manifest: Manifest, changed_files: Set[str]
) -> None:
    """Make the index say what these tables do, within the caller's transaction.

    `changed_files` have come or gone since the last time. They are named `<table>/<file>`.
    """
    pa.default_memory_pool().release_unused()  # what making the tables left, before a worker grows
    tables = TableReader(archive, manifest)
    sessions = tables.files("sessions", _SESSION_COLUMNS)
    roots = {root for rows in sessions.values() for root in rows["root_session_id"].to_pylist()}
    parts = manifest.files.get("messages", [])
    if _must_start_again(db, roots, parts):
        db.execute("INSERT INTO words (words) VALUES ('delete-all')")
        for table in ("vocabulary", "turns", "sessions", "sqlite_sequence"):
            db.execute(f"DELETE FROM {table}")
    indexed = _indexed_parts(db)
    renamed = maybe_renamed(db, tables, sessions, changed_files) & roots
    if not indexed:
        renamed = roots
    writer = IndexWriter(db, unchanged_parts=parts, renamed=renamed)
    groups = [group for part in parts if part not in indexed for group in tables.groups_of(part)]
    processes = min(workers.cores(), _MOST_PROCESSES, 1 + len(groups) // _GROUPS_PER_PROCESS)
    known = writer.known()
    if len(known) > _MOST_TURNS_SENT:
        processes = 1
    read = partial(_entries_in_group, tables, known)
    for group, entries in workers.run_all(read, groups, processes):
        writer.add_entries(entries, group.part)
    writer.add(about(titles_of(tables, sessions, renamed)))
    writer.finish()
    if not indexed:
        db.execute("INSERT INTO words (words) VALUES ('optimize')")


def _entries_in_group(tables: TableReader, known: Container[TurnKey], group: Group) -> list[Entry]:
    """Runs in any process."""
    return entries_of(turns_of(tables.messages(group)), known)


def _indexed_parts(db: sqlite3.Connection) -> set[str | None]:
    return {part for (part,) in db.execute("SELECT DISTINCT part FROM sessions")}


def _must_start_again(db: sqlite3.Connection, roots: set[str], parts: Sequence[str]) -> bool:
    """That alone takes words out of the file: those of a session that is gone, or many dead rows.

    It also spares holding most turns in memory, and sending them with each part, after a rebuild.
    """
    replaced = _indexed_parts(db).difference(parts)
    if len(replaced) > max(len(parts) // 2, _MOST_PARTS_COMPARED):
        return True
    [(live, added)] = db.execute("SELECT count(*), coalesce(max(id), 0) FROM turns")
    indexed = (name for (name,) in db.execute("SELECT session_id FROM sessions"))
    has_many_dead = added - live > max(live // 2, _FEWEST_DEAD_ROWS_CLEARED)
    return has_many_dead or not roots.issuperset(indexed)


class IndexWriter:
    """Give it all turns but those of `unchanged_parts`, and the titles of the `renamed` sessions.

    `finish` removes those of them that were not given.
    """

    def __init__(
        self,
        db: sqlite3.Connection,
        unchanged_parts: Sequence[str] = (),
        renamed: Collection[str] = (),
    ) -> None:
        self._db = db
        self._numbers = dict(db.execute("SELECT session_id, id FROM sessions"))
        self._changed: set[int] = set()
        """The numbers of the sessions that have gained or lost a turn."""
        self._terms: set[str] = set()
        rows = db.execute(
            f"""SELECT session_id, turn, digest, turns.id
            FROM turns CROSS JOIN sessions ON sessions.id = session
            WHERE CASE turn
                WHEN {ABOUT} THEN session IN (SELECT id FROM sessions WHERE session_id IN {_LISTED})
                ELSE session IN (SELECT id FROM sessions WHERE part NOT IN {_LISTED})
            END""",
            (json.dumps(list(renamed)), json.dumps(unchanged_parts)),
        )
        self._unconfirmed = {
            (session_id, turn, digest): row_id for session_id, turn, digest, row_id in rows
        }

    def known(self) -> set[TurnKey]:
        """The turns whose words need not be counted again."""
        return set(self._unconfirmed)

    def add(self, turns: Turns) -> None:
        for key, texts in turns.items():  # one at a time, as there may be one for each session
            self.add_entries(entries_of({key: texts}, self._unconfirmed))

    def add_entries(self, entries: list[Entry], part: str | None = None) -> None:
        for session_id in dict.fromkeys(entry.session_id for entry in entries):
            if session_id not in self._numbers:
                added = self._db.execute(
                    "INSERT INTO sessions (session_id) VALUES (?)", (session_id,)
                )
                self._numbers[session_id] = added.lastrowid
            if part:
                number = self._numbers[session_id]
                self._db.execute("UPDATE sessions SET part = ? WHERE id = ?", (part, number))
        for entry in entries:
            if entry.words:
                self._insert(entry, entry.words)
            else:
                self._unconfirmed.pop((entry.session_id, entry.turn, entry.digest), None)

    def finish(self) -> None:
        self._store_terms()
        gone = [(row_id,) for row_id in self._unconfirmed.values()]
        self._db.executemany("DELETE FROM turns WHERE id = ?", gone)
        self._changed.update(self._numbers[session_id] for session_id, _, _ in self._unconfirmed)
        lengths = self._db.execute(
            f"SELECT session, sum(length) FROM turns WHERE session IN {_LISTED} GROUP BY session",
            (json.dumps(list(self._changed)),),
        )
        self._db.executemany(
            "UPDATE sessions SET length = ?2 WHERE id = ?1",
            (dict.fromkeys(self._changed) | dict(lengths)).items(),
        )

    def _insert(self, entry: Entry, words: Words) -> None:
        number = self._numbers[entry.session_id]
        self._changed.add(number)
        row = (number, entry.turn, entry.digest, words.length, words.unranked)
        row_id = self._db.execute("INSERT INTO turns VALUES (NULL, ?, ?, ?, ?, ?)", row).lastrowid
        self._db.execute(_INSERT_WORDS, (row_id, *words.columns))
        self._terms.update(" ".join(words.columns).split())
        if len(self._terms) > _TERMS_AT_ONCE:
            self._store_terms()

    def _store_terms(self) -> None:
        terms = zip(sorted(self._terms))
        self._db.executemany("INSERT OR IGNORE INTO vocabulary VALUES (?)", terms)
        self._terms.clear()


_INSERT_WORDS = f"""INSERT INTO words (rowid, {", ".join(f"w{weight}" for weight in WEIGHTS)})
VALUES (?{", ?" * len(WEIGHTS)})"""
