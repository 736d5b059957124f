"""The tables of allocations. The cache keeps each session's rows, with the involvement they are from.

A session's rows are made again if its involvement is another, or if it has grown: `digests` then
sets them to NULL. Prices play no part: the rows hold shares of turns.
"""

import json
import sqlite3
from typing import Any

from hindlog.linking.cache import index
from hindlog.linking.results.costs.allocation import allocate
from hindlog.linking.results.costs.involvement import Involvement
from hindlog.linking.results.work.finder import WorkFinder
from hindlog.linking.sessions.timeline import Timeline
from hindlog.store.tables.link_schema import STRETCH_ALLOCATIONS, TURN_ALLOCATIONS

Row = tuple[Any, ...]

ALLOCATION_TABLES = (TURN_ALLOCATIONS, STRETCH_ALLOCATIONS)


def allocate_changed(db: sqlite3.Connection, finder: WorkFinder) -> None:
    """Bring the rows of all sessions up to date."""
    pinned = sorted(session_id for session_id, pins in finder.works.pins.items() if pins)
    unpinned = f"DELETE FROM allocations WHERE session_id NOT IN {index.EACH}"
    db.execute(unpinned, (index.listed(pinned),))
    for session_id in pinned:
        timeline, before = finder.timelines.of(session_id), _involvement_in_rows(db, session_id)
        sites = before.built_at if before else timeline.sites()
        involvement = Involvement.of(finder, finder.joined.sessions[session_id], sites)
        if involvement != before:
            _store(db, timeline, involvement)


def allocate_grown(db: sqlite3.Connection) -> bool:
    """Bring the rows up to date after a run in which sessions only grew.

    False if one of them went to a new site: only `allocate_changed` can tell what was built there.
    """
    ask = "SELECT session_id, involvement FROM allocations WHERE rows IS NULL"
    for session_id, packed in db.execute(ask).fetchall():
        timeline = Timeline(db, session_id)
        involvement = Involvement.from_json(index.unpack(packed))
        if not timeline.sites() <= involvement.built_at.keys():
            return False
        _store(db, timeline, involvement)
    return True


def allocation_rows(db: sqlite3.Connection) -> dict[str, list[Row]]:
    """Those of all sessions, by their table's name."""
    rows: dict[str, list[Row]] = {table.name: [] for table in ALLOCATION_TABLES}
    for session_id, packed in db.execute("SELECT session_id, rows FROM allocations ORDER BY 1"):
        for table, row in json.loads(index.unpack(packed)):
            rows[table].append((session_id, *row))
    return rows


def _involvement_in_rows(db: sqlite3.Connection, session_id: str) -> Involvement | None:
    """What a session's rows were made from. None if it has none, or has grown since."""
    ask = "SELECT involvement FROM allocations WHERE session_id = ? AND rows NOT NULL"
    row = db.execute(ask, (session_id,)).fetchone()
    return Involvement.from_json(index.unpack(row[0])) if row else None


def _store(db: sqlite3.Connection, timeline: Timeline, involvement: Involvement) -> None:
    rows = json.dumps(list(allocate(timeline, involvement))).encode()
    packed = (index.pack(involvement.to_json()), index.pack(rows))
    db.execute("REPLACE INTO allocations VALUES (?, ?, ?)", (timeline.session_id, *packed))
