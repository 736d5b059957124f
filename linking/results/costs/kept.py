"""The tables of allocations. The cache keeps each session's rows, with the involvement they are from.

A session's rows are made again if its involvement is another, or if it has grown: `digests` then
sets them to NULL. Prices play no part: the rows hold shares of turns.
"""

import json
import sqlite3
import zlib
from collections.abc import Collection, Iterable
from functools import partial

from hindlog.linking.cache import index, memos, topics
from hindlog.linking.digests.roster import Period
from hindlog.linking.digests.timeline import Timeline
from hindlog.linking.results.costs.allocation import allocate
from hindlog.linking.results.costs.involvement import Involvement
from hindlog.linking.results.work.finder import WorkFinder
from hindlog.linking.times import NEVER
from hindlog.store.archive import Archive
from hindlog.store.tables.link_schema import STRETCH_ALLOCATIONS, TURN_ALLOCATIONS
from hindlog.store.tables.parquet import Row, write_slice

ALLOCATION_TABLES = (TURN_ALLOCATIONS, STRETCH_ALLOCATIONS)


def allocate_changed(
    db: sqlite3.Connection, finder: WorkFinder, session_ids: Collection[str]
) -> None:
    """Bring the rows of some sessions up to date."""
    pinned = {session_id for session_id in session_ids if finder.works.pins.get(session_id)}
    unpinned = index.listed(each for each in session_ids if each not in pinned)
    db.execute(f"DELETE FROM allocations WHERE session_id IN {index.EACH}", (unpinned,))
    for session_id in sorted(pinned):
        timeline, before = finder.timelines.of(session_id), _involvement_in_rows(db, session_id)
        sites = before.built_at if before else timeline.sites()
        involvement = Involvement.of(finder, finder.joined.sessions[session_id], sites)
        if involvement != before:
            _store(db, timeline, involvement)


def allocate_grown(db: sqlite3.Connection) -> bool:
    """Bring the rows of the sessions that have grown up to date, with the involvement that they had.

    False if one of them went to a new site: only `allocate_changed` can tell what was built there.
    """
    ask = "SELECT session_id, involvement FROM allocations WHERE rows IS NULL"
    gone_elsewhere = []
    for session_id, packed in db.execute(ask).fetchall():
        timeline = Timeline(db, session_id)
        involvement = Involvement.from_json(index.unpack(packed))
        if timeline.sites() <= involvement.built_at.keys():
            _store(db, timeline, involvement)
        else:
            gone_elsewhere.append(session_id)
    memos.outdate_dated(db, ((topic, NEVER) for topic in topics.SESSION.of_each(gone_elsewhere)))
    return not gone_elsewhere


def write_allocations(
    archive: Archive, db: sqlite3.Connection, periods: Iterable[Period]
) -> dict[str, list[str]]:
    """Write a slice for each period whose rows are new. Returns the names of all, by table."""
    ask = f"SELECT session_id, rows FROM allocations WHERE session_id IN {index.EACH} ORDER BY 1"
    files: dict[str, set[str]] = {table.name: set() for table in ALLOCATION_TABLES}
    for session_ids in [period.session_ids for period in periods] or [[]]:
        packed = db.execute(ask, (index.listed(session_ids),)).fetchall()
        fingerprint = memos.digest_of([(name, zlib.crc32(rows)) for name, rows in packed])
        for table in ALLOCATION_TABLES:
            rows = partial(_unpacked, packed, table.name)
            files[table.name].add(write_slice(archive, table, fingerprint, rows))
    return {table: sorted(names) for table, names in files.items()}


def _unpacked(packed: Iterable[tuple[str, bytes]], table: str) -> list[Row]:
    return [
        (session_id, *row)
        for session_id, rows in packed
        for its_table, row in json.loads(index.unpack(rows))
        if its_table == table
    ]


def _involvement_in_rows(db: sqlite3.Connection, session_id: str) -> Involvement | None:
    """What a session's rows were made from. None if it has none, or has grown since."""
    ask = "SELECT involvement FROM allocations WHERE session_id = ? AND rows NOT NULL"
    row = db.execute(ask, (session_id,)).fetchone()
    return Involvement.from_json(index.unpack(row[0])) if row else None


def _store(db: sqlite3.Connection, timeline: Timeline, involvement: Involvement) -> None:
    rows = json.dumps(list(allocate(timeline, involvement))).encode()
    packed = (index.pack(involvement.to_json()), index.pack(rows))
    db.execute("REPLACE INTO allocations VALUES (?, ?, ?)", (timeline.session_id, *packed))
