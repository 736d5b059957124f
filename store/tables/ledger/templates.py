"""Which sentences are templates, as `base.request` has it, without parsing every ask each time.

A session's asks are parsed once. Its row in `wordings` has the hashes of their sentences' shapes:
those that are `counted` towards templates, and the `others`, which can only be found to be one.
Sessions that were asked the very same have the same `digest`, and count once.
"""

import hashlib
import sqlite3
from array import array
from collections.abc import Iterable

import pyarrow as pa

from hindlog.base.request import SHARED_BY_ASKS, candidate_shapes, shapes_in
from hindlog.store.tables.ledger.layout import unpack_texts
from hindlog.store.tables.ledger.shared_keys import at_least, batches, unpack


class Templates:
    """Their shapes, for `title_for`. Making one brings `wordings` and `templates` up to date."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._add_wordings()
        counted = dict(db.execute("SELECT digest, counted FROM wordings WHERE digest NOT NULL"))
        self._hashes = set(at_least(SHARED_BY_ASKS, unpack(b"".join(counted.values()))).to_pylist())
        before = {shape for (shape,) in db.execute("SELECT shape FROM templates")}
        db.executemany("DELETE FROM templates WHERE shape = ?", zip(before - self._hashes))
        db.executemany("INSERT INTO templates VALUES (?)", zip(self._hashes - before))
        self._changed = before ^ self._hashes

    def __contains__(self, shape: object) -> bool:
        return _hash(str(shape)) in self._hashes

    def affected_sessions(self) -> set[int]:
        """Those with a sentence that has just become a template, or ceased to be one."""
        if not self._changed:
            return set()
        changed = pa.array(self._changed, pa.int64())
        rows = self._db.execute("SELECT session, counted, others FROM wordings")
        packs = batches((session, counted + others) for session, counted, others in rows)
        return {name for batch in packs for name in batch.holding(changed)["name"].to_pylist()}

    def _add_wordings(self) -> None:
        new = "SELECT id FROM sessions WHERE id NOT IN (SELECT session FROM wordings)"
        for (number,) in self._db.execute(new).fetchall():
            ask = "SELECT openings, parent_session_id FROM sessions WHERE id = ?"
            [(packed, parent_id)] = self._db.execute(ask, (number,))
            asks = unpack_texts(packed)
            together = "\n".join(asks)
            counted = set() if parent_id else candidate_shapes(together)
            others = set().union(*map(shapes_in, asks)) - counted
            row = (number, None if parent_id else _hash(together), _pack(counted), _pack(others))
            self._db.execute("INSERT INTO wordings VALUES (?, ?, ?, ?)", row)


def _hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)


def _pack(shapes: Iterable[str]) -> bytes:
    return array("q", sorted(map(_hash, shapes))).tobytes()
