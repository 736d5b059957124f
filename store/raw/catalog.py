"""The catalog: the journal's index. It tells which versions there are, and opens their bytes."""

from __future__ import annotations

import sqlite3
import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple, Self

from hindlog.base.errors import Damaged
from hindlog.store import cache
from hindlog.store.archive import Archive
from hindlog.store.notes.returned import returned_contents
from hindlog.store.raw import catalog_layout as layout
from hindlog.store.raw.catalog_update import Update, forgotten_sessions, read_tombstones
from hindlog.store.raw.versions import Archived, Tombstone, TroubleRecord, Version, parse_record
from hindlog.store.segments import Record

if TYPE_CHECKING:
    from hindlog.store.raw.objects import Objects

_FILE = "catalog.sqlite"


class Holding(NamedTuple):
    """What is archived of one session, or of one file that has none."""

    holder: str
    agent: str
    session_id: str | None
    parent_id: str | None
    fingerprint: int
    """Changes when its versions do."""
    size_bytes: int
    mtime_ns: int


def top_level_of(name: str, parents: Mapping[str, str]) -> str:
    """Follow a session's parents to the top. If they go round in a circle, its least id heads it."""
    path = [name]
    while parent := parents.get(path[-1]):
        if parent in path:
            return min(path[path.index(parent) :])
        path.append(parent)
    return path[-1]


class Catalog:
    """Open it with one of the class methods. Forgotten versions are left out unless asked for."""

    def __init__(self, archive: Archive, db: sqlite3.Connection) -> None:
        self.archive = archive
        self.damage: list[str] = []
        """What could not be read of the journal."""
        self._db = db
        self._guard = threading.RLock()

    @classmethod
    def for_writing(cls, archive: Archive) -> Self:
        """The catalog of the run that holds the lock."""
        return cls(archive, cache.for_writing(archive.cache / _FILE, layout.SCHEMA))._catch_up()

    @classmethod
    def for_reading(cls, archive: Archive) -> Self:
        """A snapshot that is up to date with the journal. It writes nothing and never waits."""
        db = cache.for_reading(archive.require().cache / _FILE, layout.SCHEMA)
        return cls(archive, db)._catch_up() if db else cls.from_journal(archive)

    @classmethod
    def from_journal(cls, archive: Archive) -> Self:
        """A snapshot that trusts no cache."""
        return cls(archive, cache.in_memory(layout.SCHEMA))._catch_up()

    @classmethod
    def for_worker(cls, archive: Archive) -> Self:
        """The writer's catalog, from a process that the writer is waiting for."""
        return cls(archive, cache.read_only(archive.cache / _FILE))

    @classmethod
    def as_cached(cls, archive: Archive) -> Self | None:
        """A snapshot of what the last writer left, whatever has become of the journal since."""
        db = cache.for_reading(archive.cache / _FILE, layout.SCHEMA)
        return cls(archive, db) if db else None

    @classmethod
    def cached_segments(cls, archive: Archive) -> list[str]:
        """A quick and unchecked look at which segments `as_cached` has read."""
        try:
            with cls.for_worker(archive) as catalog:
                return [name for name in catalog.segments() if isinstance(name, str)]
        except (sqlite3.Error, UnicodeDecodeError):
            return []

    @staticmethod
    def discard(archive: Archive) -> None:
        cache.remove(archive.cache / _FILE)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._db.close()

    @cached_property
    def objects(self) -> Objects:
        from hindlog.store.raw.objects import Objects

        return Objects(self.archive)

    def query(self, sql: str, *values: object) -> list[Any]:
        """Ask the tables of `catalog_layout` directly."""
        with self._guard:
            return self._db.execute(sql, values).fetchall()

    def segments(self) -> list[str]:
        return [name for (name,) in self.query("SELECT name FROM segments ORDER BY name")]

    def versions(self, where: str = "1", *values: object, hidden: bool = False) -> list[Version]:
        """The versions that meet an SQL condition, oldest first; with `hidden`, forgotten ones too."""
        rows = self.query(
            f"""SELECT {layout.VERSION_COLUMNS} FROM versions
            WHERE ({where}) AND hidden <= ? ORDER BY archived_ns, host, path, sha256""",
            *values,
            hidden,
        )
        return list(map(layout.unpack_version, rows))

    def in_slot(self, agent: str, slot: str) -> list[Version]:
        where = "slot_mark = ? AND agent = ? AND slot = ?"
        return self.versions(where, layout.mark(agent, slot), agent, layout.pack_path(slot))

    def slot_fingerprint(self, agent: str, slot: str) -> int:
        """Changes when the slot's versions do."""
        ask = "SELECT coalesce(sum(mark), 0) FROM versions WHERE slot_mark = ? AND NOT hidden"
        return int(self.query(ask, layout.mark(agent, slot))[0][0])

    def at_path(self, host: str, path: str) -> list[Version]:
        where = "path_mark = ? AND host = ? AND path = ?"
        return self.versions(where, layout.mark(host, path), host, layout.pack_path(path))

    def with_content(self, sha256: str, *, hidden: bool = False) -> list[Version]:
        where = "content_mark = ? AND sha256 = ?"
        return self.versions(where, layout.mark(sha256), bytes.fromhex(sha256), hidden=hidden)

    def held_by(self, holders: Iterable[str]) -> list[Version]:
        return [version for holder in holders for version in self.versions("holder = ?", holder)]

    def families(self) -> dict[str, list[Holding]]:
        """The holdings under each top-level session's id, which need not be archived itself."""
        holdings = list(map(Holding._make, self.query("SELECT * FROM holdings ORDER BY holder")))
        parents = {each.holder: each.parent_id for each in holdings if each.parent_id}
        families = defaultdict(list)
        for holding in holdings:
            families[top_level_of(holding.holder, parents)].append(holding)
        return dict(families)

    def tombstones(self) -> list[Tombstone]:
        with self._guard:
            return read_tombstones(self._db)

    def forgotten(self) -> set[str]:
        """The holders that a tombstone hides, with their subagents."""
        with self._guard:
            return forgotten_sessions(self._db, read_tombstones(self._db))

    def troubles(self) -> list[TroubleRecord]:
        """Those that still hold."""
        rows = self.query("SELECT * FROM troubles WHERE NOT cleared ORDER BY host, path, kind")
        return [
            TroubleRecord(host, layout.unpack_path(path), kind, detail, at_ns)
            for host, path, kind, detail, at_ns, _ in rows
        ]

    def stamps(self, host: str) -> dict[str, str]:
        """For each source of a host, its stamp when it was last read."""
        rows = self.query("SELECT path, stamp FROM stamps WHERE host = ?", host)
        return {layout.unpack_path(path): stamp for path, stamp in rows}

    def needed_objects(self) -> set[str]:
        """The objects of the versions that are not forgotten."""
        return self._objects_in("SELECT objects FROM versions WHERE NOT hidden")

    def needed_sizes(self) -> dict[str, int]:
        """The needed objects, with their decoded sizes."""
        needed: dict[str, int] = {}
        ask = "SELECT DISTINCT objects, object_sizes FROM versions WHERE NOT hidden"
        for recipe in self.query(ask):
            needed.update(zip(*layout.unpack_recipe(*recipe), strict=True))
        return needed

    def named_objects(self) -> set[str]:
        """Those that any record names, present or not."""
        ask = "SELECT objects FROM versions UNION ALL SELECT objects FROM old_recipes"
        return self._objects_in(ask)

    def _objects_in(self, recipes_query: str) -> set[str]:
        recipes = {objects for (objects,) in self.query(recipes_query)}
        return set(layout.unpack_objects(b"".join(recipes)))

    def unnamed_objects(self) -> set[str]:
        """Those that no record names, as a killed run or a lost segment leaves them."""
        return set(self.objects.names()) - self.named_objects()

    def readable(self, version: Version) -> Version | None:
        """The version with a recipe whose objects are all present, if there is one."""
        if self.objects.has(version.objects):
            return version
        # Hidden ones too: what is hidden depends on this answer, so it must not depend on that.
        twins = self.with_content(version.sha256, hidden=True)
        recipes = [(twin.objects, twin.object_sizes) for twin in twins]
        old = "SELECT objects, object_sizes FROM old_recipes WHERE sha256 = ?"
        recipes += [layout.unpack_recipe(*row) for row in self.query(old, version.sha256)]
        for objects, sizes in recipes:
            if self.objects.has(objects):
                return version._replace(objects=objects, object_sizes=sizes)
        return None

    def open(self, version: Version, *, check_hash: bool = True) -> BinaryIO:
        """A version's content. Opening or reading raises Damaged."""
        try:
            return self.objects.open(self.readable(version) or version, check_hash=check_hash)
        except FileNotFoundError as error:
            if self.archive.journal.segments() != self.segments():
                with self.from_journal(self.archive) as newer:  # a compaction came between
                    if moved := newer.readable(version):
                        return self.objects.open(moved, check_hash=check_hash)
            raise Damaged(
                f"The archived copy of {version.path} lacks the object {error.filename}. "
                "Run `hindlog verify --repair`."
            ) from None

    def check(self, version: Version) -> None:
        """Read a version to its end. Raises Damaged unless it matches its hash."""
        from hindlog.base.streams import skip

        with self.open(version) as stream:
            skip(stream)

    def is_sound(self, version: Version) -> bool:
        try:
            self.check(version)
        except (Damaged, OSError):
            return False
        return True

    def archived(self, version: Version, *, check_hash: bool = True) -> Archived:
        return Archived(version, partial(self.open, version, check_hash=check_hash))

    def commit(
        self, records: Sequence[Record], stamps: Mapping[str, str | None] | None = None
    ) -> None:
        """Journal the records, once the objects that they name are safe. A None stamp is dropped."""
        host = self.archive.host
        if records:
            self.objects.sync()
        segment = self.archive.journal.append(host, records) if records else None
        with self._guard, self._db:
            if segment:
                self._take([(segment, records)])
            for path, stamp in (stamps or {}).items():
                key = (host, layout.pack_path(path))
                if stamp is None:
                    self._db.execute("DELETE FROM stamps WHERE host = ? AND path = ?", key)
                else:
                    self._db.execute("REPLACE INTO stamps VALUES (?, ?, ?)", (*key, stamp))

    def suppose(self, records: Sequence[Record]) -> None:
        """For a snapshot: take in records that are in no journal."""
        with self._guard, self._db:
            self._take([("", records)])

    def note_merged(self, old: Sequence[str], new: str) -> None:
        """Record that one segment now stands for others, with nothing of value changed."""
        with self._guard, self._db:
            self._db.executemany("DELETE FROM segments WHERE name = ?", [(name,) for name in old])
            self._db.execute("REPLACE INTO segments VALUES (?)", (new,))

    def drop_old_recipes(self, host: str) -> None:
        with self._guard, self._db:
            self._db.execute("DELETE FROM old_recipes WHERE host = ?", (host,))

    def _catch_up(self) -> Self:
        """Take in the segments that are new. If one that was known has gone, start afresh."""
        while True:
            present, known = self.archive.journal.segments(), set(self.segments())
            if known == set(present):
                return self
            try:
                with self._db:
                    if not known.issubset(present):
                        known = set()
                        for (table,) in self.query(
                            "SELECT name FROM sqlite_master WHERE type = 'table'"
                        ):
                            self._db.execute(f"DELETE FROM {table}")
                    self._take(self._read(name for name in present if name not in known))
                return self
            except FileNotFoundError:  # a writer may have merged segments meanwhile: list again
                if present == self.archive.journal.segments():
                    raise

    def _read(self, segments: Iterable[str]) -> Iterable[tuple[str, Sequence[Record]]]:
        for segment in segments:
            try:
                yield segment, self.archive.journal.read(segment)
            except Damaged as error:
                self.damage.append(str(error))

    def _take(self, segments: Iterable[tuple[str, Sequence[Record]]]) -> None:
        update = Update(self._db)
        for segment, records in segments:
            for record in records:
                try:
                    if parsed := parse_record(record):
                        update.add(parsed)
                except ValueError as error:
                    self.damage.append(f"The segment {segment} is damaged: {error}.")
            self._db.execute("REPLACE INTO segments VALUES (?)", (segment,))
        returned = returned_contents(self.archive)
        update.finish(lambda version: version.sha256 in returned or bool(self.readable(version)))
