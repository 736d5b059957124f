"""Taking journal records into the catalog. The result does not depend on their order."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from hindlog.store.raw import catalog_layout as layout
from hindlog.store.raw.versions import Tombstone, TroubleRecord, Version

PARENT_LINKS = "SELECT DISTINCT parent_id, session_id FROM versions WHERE parent_id IS NOT NULL"


class Update:
    """One batch of records. The caller commits."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._slots: set[tuple[str, str]] = set()
        self._holders: set[str] = set()
        self._decisions: set[object] | None = None

    def add(self, record: Version | TroubleRecord | Tombstone) -> None:
        if isinstance(record, Version):
            self._add_version(record)
        elif isinstance(record, Tombstone):
            self._add_tombstone(record)
        else:
            self._db.execute(
                """INSERT INTO troubles VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
                SET detail = excluded.detail, at_ns = excluded.at_ns, cleared = excluded.cleared
                WHERE excluded.at_ns > at_ns""",
                (record.host, layout.pack_path(record.path), *record[2:]),
            )

    def finish(self, is_present: Callable[[Version], bool]) -> None:
        for agent, slot in self._slots:
            self._settle_slot(agent, slot)
        if tombstones := read_tombstones(self._db):
            self._hide(tombstones, is_present)
        holders = [(holder,) for holder in self._holders]
        self._db.executemany("DELETE FROM holdings WHERE holder = ?", holders)
        self._db.executemany(
            """INSERT INTO holdings
            SELECT holder, min(agent), session_id, min(parent_id), sum(marks), sum(size), min(time)
            FROM (
                SELECT holder, agent, session_id, parent_id, sum(mark) AS marks,
                    max(size_bytes) AS size, min(mtime_ns) AS time
                FROM versions WHERE holder = ? AND NOT hidden GROUP BY slot
            ) GROUP BY holder""",
            holders,
        )

    def _add_tombstone(self, tombstone: Tombstone) -> None:
        if self._decisions is None:
            self._decisions = {each.decision() for each in read_tombstones(self._db)}
        if tombstone.decision() not in self._decisions:
            self._decisions.add(tombstone.decision())
            self._db.execute("DELETE FROM stamps")  # what was passed over may now be wanted
        self._db.execute("INSERT OR IGNORE INTO tombstones VALUES (?)", (json.dumps(tombstone),))

    def _add_version(self, version: Version) -> None:
        row = layout.pack_version(version)
        same = self._db.execute(
            f"""SELECT rowid, {layout.VERSION_COLUMNS} FROM versions
            WHERE content_mark = ? AND mark = ? AND archived_ns = ?""",
            (row[-1], row[-4], version.archived_ns),
        ).fetchone()
        if same:
            known = layout.unpack_version(same[1:])
            older, newer = sorted((known, version), key=lambda v: (v.revision, v.objects))
            if older.objects != newer.objects:
                recipe = (older.host, older.sha256, *layout.pack_recipe(older))
                self._db.execute("INSERT INTO old_recipes VALUES (?, ?, ?, ?)", recipe)
            if newer is known:
                return
        # A new revision keeps its row's number, which decides its slice of the `files` table.
        add = f"REPLACE INTO versions (rowid, {layout.PACKED_COLUMNS}) VALUES (?{', ?' * len(row)})"
        self._db.execute(add, (same[0] if same else None, *row))
        self._slots.add((version.agent, version.slot))
        self._holders.add(layout.holder_of(version))

    def _settle_slot(self, agent: str, slot: str) -> None:
        """A file's first lines may not yet tell whose it is: its largest version decides."""
        where, key = (
            "slot_mark = ? AND agent = ? AND slot = ?",
            (layout.mark(agent, slot), agent, slot),
        )
        owners = self._db.execute(
            f"""SELECT holder, session_id, parent_id FROM versions WHERE {where}
            ORDER BY size_bytes DESC, sha256, archived_ns DESC""",
            key,
        ).fetchall()
        if len(set(owners)) > 1:
            self._holders.update(owner[0] for owner in owners)
            change = f"UPDATE versions SET holder = ?, session_id = ?, parent_id = ? WHERE {where}"
            self._db.execute(change, (*owners[0], *key))

    def _hide(self, tombstones: list[Tombstone], is_present: Callable[[Version], bool]) -> None:
        """Hide what is forgotten. After an undo, go on hiding those of them whose bytes are gone.

        They were erased, or were never copied here, so that is no damage. The loss of a version
        that was archived after the undo is. So is that of one which has been here since, for which
        `is_present` stays true.
        """
        hidden: dict[int, str] = {}
        for holder in forgotten_sessions(self._db, tombstones):
            rows = "SELECT rowid, holder FROM versions WHERE holder = ?"
            hidden.update(self._db.execute(rows, (holder,)))
        in_force = {stone for stones in standing(tombstones).values() for stone in stones}
        latest_ns = {name: stone.at_ns for stone in tombstones for name in stone.session_ids}
        links = self._db.execute(PARENT_LINKS).fetchall()
        for stone in (each for each in tombstones if not each.undo):
            active = stone in in_force
            until_ns = max((latest_ns[name] for name in stone.session_ids), default=stone.at_ns)
            holders = () if active else with_descendants(stone.session_ids, links)
            for rowid, version in self._versions_of(holders, stone.contents).items():
                if rowid not in hidden and (
                    (active and stone.erases_lines_in(version))
                    or (version.archived_ns <= until_ns and not is_present(version))
                ):
                    hidden[rowid] = layout.holder_of(version)
        before = dict(self._db.execute("SELECT rowid, holder FROM versions WHERE hidden"))
        for rowid in hidden.keys() ^ before.keys():
            change = "UPDATE versions SET hidden = ? WHERE rowid = ?"
            self._db.execute(change, (rowid in hidden, rowid))
            self._holders.add(hidden.get(rowid) or before[rowid])

    def _versions_of(self, holders: Iterable[str], contents: Iterable[str]) -> dict[int, Version]:
        """By row, the versions that have one of these holders or one of these hashes."""
        select = f"SELECT rowid, {layout.VERSION_COLUMNS} FROM versions WHERE"
        rows: list[Any] = []
        for holder in holders:
            rows += self._db.execute(f"{select} holder = ?", (holder,))
        for sha256 in contents:
            key = (layout.mark(sha256), bytes.fromhex(sha256))
            rows += self._db.execute(f"{select} content_mark = ? AND sha256 = ?", key)
        return {row[0]: layout.unpack_version(row[1:]) for row in rows}


def read_tombstones(db: sqlite3.Connection) -> list[Tombstone]:
    """Oldest first."""
    found = []
    for (text,) in db.execute("SELECT record FROM tombstones"):
        fields: list[Any] = [tuple(f) if type(f) is list else f for f in json.loads(text)]
        found.append(Tombstone(*fields))
    return sorted(found, key=lambda tombstone: (tombstone.at_ns, not tombstone.undo))


def standing(tombstones: Iterable[Tombstone]) -> dict[str, list[Tombstone]]:
    """For each name, its `forget` records since its last undo. Give them oldest first."""
    found: dict[str, list[Tombstone]] = {}
    for stone in tombstones:
        for name in stone.session_ids:
            if stone.undo:
                found.pop(name, None)
            else:
                found.setdefault(name, []).append(stone)
    return found


def forgotten_sessions(db: sqlite3.Connection, tombstones: Iterable[Tombstone]) -> set[str]:
    """The holders whose latest tombstone is no undo, and their subagents."""
    names = standing(tombstones)
    return with_descendants(names, db.execute(PARENT_LINKS)) if names else set()


def with_descendants(names: Iterable[str], links: Iterable[tuple[str, str]]) -> set[str]:
    """`links` are pairs of parent and child, and may form cycles."""
    children = defaultdict(list)
    for parent, child in links:
        children[parent].append(child)
    pending, found = list(names), set()
    while pending:
        if (name := pending.pop()) and name not in found:
            found.add(name)
            pending += children[name]
    return found
