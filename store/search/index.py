"""Keeping `cache/search.sqlite` in step with the tables, and reading it. Idle runs import this.

Runs bring it up to date, and so does a reader that finds it stale. It has SQLite's own lock, so
that reader does not wait for the archive's.
"""

import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from typing import TypeVar

from hindlog.base.errors import Damaged, HindlogError
from hindlog.store import cache
from hindlog.store.archive import Archive
from hindlog.store.search.layout import FILE, SCHEMA
from hindlog.store.tables.manifest import Manifest, read_manifest

T = TypeVar("T")

_TABLES = ("sessions", "messages", "commit_links", "commits", "pr_links", "pull_requests")


def update_index(archive: Archive) -> None:
    """Bring the file up to date if that can be done. A run must not fail for want of it."""
    path = archive.cache / FILE

    def update() -> None:
        # Opened before the tables are read: if `forget` clears the cache meanwhile, what is
        # written goes to the file that it has deleted.
        with closing(cache.for_writing(path, SCHEMA)) as db:
            _catch_up(db, archive)

    with suppress(sqlite3.Error, OSError, HindlogError):
        cache.retry_if_corrupt(update, lambda: cache.remove(path))


def with_index(archive: Archive, work: Callable[[sqlite3.Connection], T]) -> T:
    """Do some reading on a current index: the file, or if it cannot be written, one in memory."""
    if (result := if_index_is_current(archive, work)) is not None:
        return result
    update_index(archive)
    if (result := if_index_is_current(archive, work)) is not None:
        return result

    def in_memory(db: sqlite3.Connection) -> T:
        with closing(db):
            _catch_up(db, archive)
            return work(db)

    with suppress(sqlite3.DatabaseError):
        if stale_copy := cache.for_reading(archive.cache / FILE, SCHEMA):
            return in_memory(stale_copy)
    return in_memory(cache.in_memory(SCHEMA))


def if_index_is_current(archive: Archive, work: Callable[[sqlite3.Connection], T]) -> T | None:
    """As `with_index`, for what is not worth making an index for. None if the file is unfit."""
    path = archive.cache / FILE
    try:
        if db := cache.in_place(path, SCHEMA):
            with closing(db):
                if _is_current(db, read_manifest(archive)):
                    return work(db)
    except sqlite3.DatabaseError as error:
        if not isinstance(error, sqlite3.OperationalError):  # corrupt, not merely busy
            with suppress(OSError):
                cache.remove(path)
    return None


def _files_wanted(manifest: Manifest) -> set[str]:
    """What the index is made from, as `<table>/<file>`. A file never changes under its name."""
    return {f"{table}/{name}" for table in _TABLES for name in manifest.files.get(table, ())}


def _files_taken(db: sqlite3.Connection) -> set[str]:
    return {name for (name,) in db.execute("SELECT name FROM indexed_files")}


def _is_current(db: sqlite3.Connection, manifest: Manifest) -> bool:
    return _files_taken(db) == _files_wanted(manifest)


def _catch_up(db: sqlite3.Connection, archive: Archive) -> None:
    while not _is_current(db, manifest := read_manifest(archive)):
        from hindlog.store.search.filling import fill

        db.execute("PRAGMA secure_delete = ON")
        try:
            with db:
                db.execute("BEGIN IMMEDIATE")
                taken, wanted = _files_taken(db), _files_wanted(manifest)
                fill(db, archive, manifest, changed_files=taken ^ wanted)
                db.execute("DELETE FROM indexed_files")
                db.executemany("INSERT INTO indexed_files VALUES (?)", zip(wanted))
        except Damaged:
            # If a run replaced the tables meanwhile, that is the cause: start again.
            if read_manifest(archive) == manifest:
                raise
