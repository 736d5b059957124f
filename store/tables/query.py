"""SQL over the tables. It can reach no other file, and it never waits for a writer."""

import json
import re
import sqlite3
import time
import weakref
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, Self, TypeVar

import duckdb

from hindlog.base.errors import HindlogError, QueryError
from hindlog.base.workers import cores
from hindlog.store import cache
from hindlog.store.archive import Archive
from hindlog.store.tables import spill, views
from hindlog.store.tables.manifest import read_manifest
from hindlog.store.tables.schema import EVENT_TABLES, Table
from hindlog.store.tables.seals import damaged_tables, is_sound
from hindlog.store.tables.sql import literal
from hindlog.store.tables.sql_guard import check_read_only

Values = Sequence[Any] | Mapping[str, Any]
Cursor = duckdb.DuckDBPyConnection
T = TypeVar("T")

ONE_THREAD = {"threads": "1"}
"""For tables whose rows Python reads one by one. More threads only run ahead, and fill memory."""
_MOST_THREADS = 4  # each holds a decompressed page of each column: about 50 MB in `tool_calls`
_MANY_FILES = 32  # then their seals are checked on several threads
_TRUST_SECONDS = 60  # a server would otherwise read the same files whole for every request
_SMALL_BYTES = 1 << 20  # on disk. In memory a table takes up to 16 times as much
_LISTS_TABLES = re.compile(r"\b(show|describe|pragma|information_schema|duckdb_\w+|query_table)\b")
_SUGGESTED_TABLE = re.compile(r"(Table with name (\w+) does not exist!)\nDid you mean .*")


def _suggest_table(found: re.Match[str]) -> str:
    """DuckDB knows only the views made so far, so it would suggest one of its own."""
    from difflib import get_close_matches

    names = get_close_matches(found[2].lower(), [table.name for table in views.described()], n=1)
    return found[1] + "".join(f'\nDid you mean "{name}"?' for name in names)


def _check_seals(paths: list[Path]) -> None:
    if len(paths) < _MANY_FILES:
        for path in paths:
            _check_seal(path)
        return
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(min(cores(), _MOST_THREADS)) as pool:
        list(pool.map(_check_seal, paths))


def _check_seal(path: Path) -> None:
    """A missing file is left for DuckDB to find, as a run may just have replaced the tables."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return
    stamp = (status.st_ino, status.st_size, status.st_ctime_ns, time.monotonic() // _TRUST_SECONDS)
    if not _was_sound(path, stamp) and path.exists():
        raise damaged_tables(f"{path} does not match its checksum")


@lru_cache(maxsize=1 << 15)  # an archive of 47 GB has 4,400 files
def _was_sound(path: Path, stamp: object) -> bool:
    return is_sound(path)


def _families_by_part(archive: Archive, roots: Collection[str]) -> dict[str, list[str]] | None:
    """By the part's file name. None unless the ledger can be read and knows every session."""
    query = "SELECT part, family FROM families WHERE family IN (SELECT value FROM json_each(?))"
    try:
        with closing(cache.read_only(archive.cache / "ledger.sqlite")) as db:
            rows = db.execute(query, (json.dumps(list(roots)),)).fetchall()
    except sqlite3.Error:
        return None
    families = defaultdict(list)
    for part, root in rows:
        families[f"part-{part}.parquet"].append(root)
    return families if len(rows) == len(set(roots)) else None


def _words_of(sql: str) -> set[str]:
    """In lower case, with those of the views that it names: among them is all that it reads."""
    words = set(re.findall(r"\w+", sql.lower()))
    for view in reversed(views.VIEWS):
        if view.name in words:
            words.update(re.findall(r"\w+", view.sql))
    return words


def _fetch_dicts(cursor: Cursor) -> list[dict[str, Any]]:
    names = [column[0] for column in cursor.description]
    return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]


class Tables:
    """A DuckDB session in UTC in which every table and view has its name."""

    def __init__(
        self,
        archive: Archive,
        settings: Mapping[str, str] | None = None,
        *,
        long_lived: bool = False,
    ) -> None:
        """`settings` are DuckDB's, such as `memory_limit`. No query can change them.

        If it is `long_lived`, small tables are read into memory, which halves a query's time.
        """
        self._archive, self._settings = archive.require(), settings or {}
        self._long_lived = long_lived
        self._held: dict[str, str] = {}
        self._spill = self._settings.get("temp_directory") or self._own_spill_folder()
        self._connect()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.connection.close()

    def rows(self, sql: str, values: Values = ()) -> list[tuple[Any, ...]]:
        return self.run(sql, values, Cursor.fetchall)

    def dicts(self, sql: str, values: Values = ()) -> list[dict[str, Any]]:
        return self.run(sql, values, _fetch_dicts)

    def family_rows(self, table: Table, roots: Collection[str], sql: str) -> list[tuple[Any, ...]]:
        """As `rows`, for a SELECT from one event table that wants only these top-level sessions.

        It opens only the parts that hold them, so its time does not grow with the archive. The
        query may name views over that table, and tables that are not event tables.
        """
        return self.family_run(table, roots, sql, Cursor.fetchall)

    def family_dicts(self, table: Table, roots: Collection[str], sql: str) -> list[dict[str, Any]]:
        return self.family_run(table, roots, sql, _fetch_dicts)

    def families_by_part(self, roots: Collection[str]) -> list[list[str]]:
        """Top-level sessions in groups that are read as quickly as one, and are small together."""
        found = _families_by_part(self._archive, roots)
        return list(found.values()) if found else [[root] for root in roots]

    def family_run(
        self, table: Table, roots: Collection[str], sql: str, fetch: Callable[[Cursor], T]
    ) -> T:
        """As `family_rows`, with a `fetch` of one's own. It may be called again, as in `run`."""
        with suppress(duckdb.Error):
            if (parts := self._parts_holding(table, roots)) is not None:
                words = _words_of(sql)
                own = [(n, self._scan(t, parts)) for n, t in views.STORED.items() if t is table]
                own += [(view.name, view.sql) for view in views.VIEWS if view.name in words]
                named = ", ".join(f"{name} AS ({body})" for name, body in own)
                self._define_stored(n for n in words if views.STORED.get(n) not in EVENT_TABLES)
                return fetch(self.connection.execute(f"WITH {named} {sql}"))
        return self.run(sql, (), fetch)

    def _parts_holding(self, table: Table, roots: Collection[str]) -> Collection[str] | None:
        """Their file names, or None if finding those would take as long as reading all."""
        listed = {name for each in EVENT_TABLES for name in self._files.get(each.name, ())}
        parts = _families_by_part(self._archive, roots)
        if parts is not None and listed.issuperset(parts):
            return parts
        # A run is under way, or there is no ledger, as in the redacted copy. So ask the files, once.
        if not self._long_lived or not (names := self._files.get(table.name)):
            return None
        if table.name not in self._roots_by_file:
            rows = self.connection.execute(
                f"""SELECT parse_filename(filename), list(DISTINCT root_session_id)
                FROM {self._files_as_table(table, names)} GROUP BY filename"""
            )
            self._roots_by_file[table.name] = dict(rows.fetchall())
        wanted, found = set(roots), self._roots_by_file[table.name]
        return {name for name, own in found.items() if not wanted.isdisjoint(own)}

    def hold(self, name: str, sql: str) -> str:
        """Make `name` a table with the result of a query, and return that name.

        The query runs when the name is first used, and again only if it has been given another
        text or a run has replaced the tables. It must not use a name that is held.
        """
        if self._held.get(name) != sql:
            self._held[name] = sql
            self._defined.discard(name)
        return name

    def has_made(self, name: str) -> bool:
        """Whether a table that is held can be read without running its query."""
        return name in self._defined

    def run(self, sql: str, values: Values, fetch: Callable[[Cursor], T]) -> T:
        """Run trusted SQL and fetch its result; again, if a run replaced the tables meanwhile.

        The new attempt has a new connection, without temporary tables made on the old one.
        """
        while True:
            try:
                self.define(sql)
                return fetch(self.connection.execute(sql, values or None))
            except duckdb.Error as error:
                if read_manifest(self._archive).files == self._files:
                    raise self._explain(error) from None
                self.connection.close()
                self._connect()

    def check(self, sql: str) -> None:
        """Raise QueryError unless a user's SQL is well formed and only reads."""
        with self.explaining():
            check_read_only(self.connection, sql)

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """For code that goes on fetching from a cursor: turns DuckDB's errors into ours."""
        try:
            yield
        except duckdb.Error as error:
            if read_manifest(self._archive).files != self._files:
                raise QueryError("A run replaced the tables in mid-query. Ask again.") from None
            raise self._explain(error) from None

    def define(self, sql: str) -> None:
        """Create the views that some SQL mentions. Each costs time, so the others wait."""
        words = _words_of(sql)
        if _LISTS_TABLES.search(sql.lower()):
            words.update(views.STORED, (view.name for view in views.VIEWS))
        self._define_stored(words)
        for view in views.VIEWS:
            if view.name in words and view.name not in self._defined:
                self._create("VIEW", view.name, view.sql)
        for name in (self._held.keys() & words) - self._defined:
            self.define(self._held[name])
            self._create("TABLE", name, self._held[name])

    def _define_stored(self, words: Iterable[str]) -> None:
        for name in sorted((views.STORED.keys() & words) - self._defined):
            table = views.STORED[name]
            in_memory = self._long_lived and table not in EVENT_TABLES and self._is_small(table)
            self._create("TABLE" if in_memory else "VIEW", name, self._scan(table))

    def _is_small(self, table: Table) -> bool:
        folder, names = self._archive.tables / table.name, self._files.get(table.name, ())
        try:
            return sum((folder / name).stat().st_size for name in names) <= _SMALL_BYTES
        except FileNotFoundError:  # left for DuckDB to find
            return False

    def _create(self, kind: str, name: str, sql: str) -> None:
        self.connection.execute(f"CREATE OR REPLACE {kind} {name} AS {sql}")
        self._defined.add(name)

    def _connect(self) -> None:
        self._files = read_manifest(self._archive).files
        if "sessions" not in self._files and self._archive.journal.segments():
            raise HindlogError(
                f"The archive {self._archive.path} has no tables yet. If no run is under way, "
                "run `hindlog rebuild`."
            )
        self._defined: set[str] = set()
        self._roots_by_file: dict[str, dict[str, list[str]]] = {}
        self.connection = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "python_enable_replacements": False,
                "temp_directory": self._spill,
                # Reading ahead of the threads that decode fills memory, and saves no time.
                "async_threads": 0,
                # It would keep every page that it has read, though the system has them cached.
                "enable_external_file_cache": False,
                "threads": min(cores(), _MOST_THREADS),
                **self._settings,
            }
        )
        allowed = ", ".join(map(literal, (self._pattern(""), f"{self._archive.tables}/")))
        changeable = "" if "memory_limit" in self._settings else "'memory_limit'"
        self.connection.execute(
            f"""SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian';
            SET enable_progress_bar = false; SET GLOBAL parquet_metadata_cache = true;
            SET allowed_directories = [{allowed}]; SET allowed_configs = [{changeable}];
            SET enable_external_access = false; SET lock_configuration = true"""
        )

    def _own_spill_folder(self) -> str:
        folder = spill.new_folder(self._archive)
        weakref.finalize(self, spill.remove, folder)
        return folder

    def _pattern(self, name: str) -> str:
        """DuckDB takes every path as a pattern."""
        return re.sub(r"[*?[]", r"[\g<0>]", str(self._archive.tables)) + f"/{name}"

    def _scan(self, table: Table, only: Collection[str] | None = None) -> str:
        """Until a run redoes the files of an earlier release, the columns added since are NULL."""
        nulls = ", ".join(f'NULL::{column.type} AS "{column.name}"' for column in table.columns)
        no_rows = f"SELECT {nulls} WHERE false"
        names = [name for name in self._files.get(table.name, ()) if only is None or name in only]
        if not names:
            return no_rows
        return f"{no_rows} UNION ALL BY NAME SELECT * FROM {self._files_as_table(table, names)}"

    def _files_as_table(self, table: Table, names: Sequence[str]) -> str:
        _check_seals([self._archive.tables / table.name / name for name in names])
        folder = self._pattern(table.name)
        paths = ", ".join(literal(f"{folder}/{name}") for name in names)
        return f"read_parquet([{paths}], hive_partitioning = false)"

    def _explain(self, error: duckdb.Error) -> HindlogError:
        message = str(error).strip()
        if isinstance(error, duckdb.PermissionException):
            return QueryError("Queries can read the archive's tables and no other file.")
        if isinstance(error, duckdb.ParserException):
            return QueryError(message)
        if str(self._archive.tables) in message or "Thrift" in message:
            return damaged_tables(message[:300])
        if isinstance(error, duckdb.CatalogException | duckdb.BinderException):
            message = _SUGGESTED_TABLE.sub(_suggest_table, message)
            message += "\n`hindlog schema` lists the tables and columns."
        return QueryError(message)
