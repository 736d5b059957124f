"""Memos: each is the outcome of some work, kept with the topics that the work looked up.

Whatever changes a digest, a finding or a fact tells `outdate` its topics. A memo that looked one of
them up is then dropped, and the work is done again. So a run redoes only what a change bears on.

Some lookups go only up to a time, as for the sessions that had worked in a folder by Monday. A
change that is dated later leaves their memo alone. For a session's digest, turns stand for times.
"""

import hashlib
import json
import sqlite3
import zlib
from array import array
from collections.abc import Iterable, Mapping
from typing import Any

from hindlog.linking.cache import index
from hindlog.linking.cache.topics import Topic
from hindlog.linking.times import NEVER

Name = tuple[str, int]
"""The kind of work, and the number of the period or slice."""


def outdate(db: sqlite3.Connection, topics: Iterable[Topic]) -> None:
    outdate_dated(db, ((topic, -NEVER) for topic in topics))


def outdate_dated(db: sqlite3.Connection, changes: Iterable[tuple[Topic, float]]) -> None:
    """The cache only lists them, since going through all memos at each change would be slow."""
    if db.execute("SELECT 1 FROM memos").fetchone():
        note = """INSERT INTO changed VALUES (?, ?)
            ON CONFLICT (topic) DO UPDATE SET at = min(at, excluded.at)"""
        db.executemany(note, changes)


def outdate_all(db: sqlite3.Connection) -> None:
    for table in ("memos", "trees"):
        db.execute(f"DELETE FROM {table}")


def replace_last_seen(db: sqlite3.Connection, name: str, values: Mapping[str, object]) -> set[str]:
    """For what each run works out anew. Returns the keys that came, went or changed."""
    row = db.execute("SELECT checksums FROM last_seen WHERE name = ?", (name,)).fetchone()
    before = json.loads(index.unpack(row[0])) if row else {}
    now = {key: zlib.crc32(ascii(value).encode()) for key, value in values.items()}
    if now != before:
        packed = index.pack(json.dumps(now, sort_keys=True).encode())
        db.execute("REPLACE INTO last_seen VALUES (?, ?)", (name, packed))
    return {key for key, _ in before.items() ^ now.items()}


def recall(db: sqlite3.Connection, name: Name, inputs: object) -> Any:
    """None if there is no such memo. `inputs` are all that the work needs besides its lookups."""
    _drop_outdated(db)
    ask = "SELECT outcome FROM memos WHERE (kind, number, inputs) = (?, ?, ?)"
    row = db.execute(ask, (name[0], str(name[1]), digest_of(inputs))).fetchone()
    return json.loads(index.unpack(row[0])) if row else None


def keep(
    db: sqlite3.Connection,
    name: Name,
    inputs: object,
    looked_up: Mapping[Topic, float],
    outcome: object,
) -> None:
    """`looked_up` tells up to what time. What the work itself has changed does not outdate it."""
    _drop_outdated(db)
    topics = sorted(looked_up, key=looked_up.__getitem__)
    columns = (array("i", topics), array("d", sorted(looked_up.values())))
    packed = [index.pack(column.tobytes()) for column in columns]
    packed.append(index.pack(json.dumps(outcome).encode()))
    row = (name[0], str(name[1]), digest_of(inputs), *packed)
    db.execute("REPLACE INTO memos VALUES (?, ?, ?, ?, ?, ?)", row)


def digest_of(inputs: object) -> str:
    return hashlib.blake2b(ascii(inputs).encode(), digest_size=16).hexdigest()


def _drop_outdated(db: sqlite3.Connection) -> None:
    changed: dict[Topic, float] = dict(db.execute("SELECT topic, at FROM changed"))
    if not changed:
        return
    outdated = []
    for rowid, packed, untils in db.execute("SELECT rowid, topics, untils FROM memos"):
        topics = array("i", index.unpack(packed))
        if not changed.keys().isdisjoint(topics):
            looked_up = zip(topics, array("d", index.unpack(untils)), strict=True)
            if any(topic in changed and changed[topic] <= until for topic, until in looked_up):
                outdated.append((rowid,))
    db.executemany("DELETE FROM memos WHERE rowid = ?", outdated)
    db.execute("DELETE FROM changed")
