"""Finding the few record keys that more than one session holds, among millions that do not.

The keys are read a batch at a time, so memory does not grow with the archive.
"""

import sqlite3
from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

_KEY_BYTES = 8
_KEYS_AT_ONCE = 250_000
_KEYS_COUNTED_AT_ONCE = 600_000  # counting takes about 100 bytes for each


def pack(keys: Sequence[int]) -> bytes:
    """64-bit keys in this machine's byte order, without most repeats. Any that stay do no harm."""
    packed = unpack(array("q", keys).tobytes())
    starts = range(0, len(packed), _KEYS_AT_ONCE)
    pieces = (pc.unique(packed.slice(start, _KEYS_AT_ONCE)) for start in starts)
    return b"".join(piece.buffers()[1][: _KEY_BYTES * len(piece)] for piece in pieces)


def unpack(data: bytes) -> pa.Array:
    return pa.Array.from_buffers(pa.int64(), len(data) // _KEY_BYTES, [None, pa.py_buffer(data)])


def at_least(times: int, keys: pa.Array | pa.ChunkedArray) -> pa.Array:
    """The keys that come so many times, or more."""
    counts = pc.value_counts(keys)
    return counts.field("values").filter(pc.greater_equal(counts.field("counts"), times))


class Batch(NamedTuple):
    """Some packs, joined."""

    names: list[int]
    packs: pa.ListArray

    def holding(self, wanted: pa.Array) -> pa.Table:
        """Each `key` that is wanted, with the `name` of its pack."""
        positions = pc.indices_nonzero(pc.is_in(self.packs.values, wanted))
        numbers = pc.list_parent_indices(self.packs).take(positions) if positions else positions
        names = pa.array(self.names, pa.int64()).take(numbers)
        return pa.table({"key": self.packs.values.take(positions), "name": names})


def batches(named_packs: Iterable[tuple[int, bytes]]) -> Iterator[Batch]:
    """Join packs, each of which has a number for a name. The last batch may be empty."""
    waiting: dict[int, bytes] = {}
    waiting_bytes = 0
    for name, packed in named_packs:
        waiting[name] = packed
        waiting_bytes += len(packed)
        if waiting_bytes >= _KEYS_AT_ONCE * _KEY_BYTES:
            yield _joined(waiting)
            waiting, waiting_bytes = {}, 0
    yield _joined(waiting)


def _joined(packs: dict[int, bytes]) -> Batch:
    starts = [0, *accumulate(len(each) // _KEY_BYTES for each in packs.values())]
    keys = unpack(b"".join(packs.values()))
    return Batch(list(packs), pa.ListArray.from_arrays(pa.array(starts, pa.int32()), keys))


def add_claims(db: sqlite3.Connection, first_new_row: int, new_titles: Sequence[int]) -> None:
    """Give `claims` a row for each holder of a key that several packs have, or that a title names.

    It lacks only those that came with the rows of `keys` from `first_new_row` on, or with the keys
    of `new_titles`. With the packs [1, 2], [3] and [2, 4], of which the last is new, the first and
    the last get a claim on 2.
    """
    titled = pa.array([key for (key,) in db.execute("SELECT key FROM titles")], pa.int64())
    if _count(db, first_new_row) <= _KEYS_AT_ONCE:
        suspects = [pa.array(new_titles, pa.int64())]
        suspects += (batch.packs.values for batch in _read(db, first_new_row))
    else:
        suspects = [titled, *_repeated(db)]
    wanted = pa.concat_arrays(suspects)
    held = pa.concat_tables(batch.holding(wanted) for batch in _read(db))
    claimed = pa.concat_arrays([titled, at_least(2, held["key"])])
    for claims in held.filter(pc.is_in(held["key"], claimed)).to_batches(_KEYS_AT_ONCE):
        db.executemany(
            "INSERT OR IGNORE INTO claims SELECT ?, session, copied FROM keys WHERE rowid = ?",
            zip(claims["key"].to_pylist(), claims["name"].to_pylist(), strict=True),
        )


def _repeated(db: sqlite3.Connection) -> Iterator[pa.Array]:
    """All keys that come twice. They are hashes, so equal ranges of values hold about as many."""
    ranges = 1 + _count(db) // _KEYS_COUNTED_AT_ONCE
    starts = [-(1 << 63) + (number << 64) // ranges for number in range(ranges + 1)]
    for start, end in pairwise(starts):
        keys = (batch.packs.values for batch in _read(db))
        inside = [
            some.filter(pc.and_(pc.greater_equal(some, start), pc.less_equal(some, end - 1)))
            for some in keys
        ]
        yield at_least(2, pa.chunked_array(inside))


def _read(db: sqlite3.Connection, first_row: int = 0) -> Iterator[Batch]:
    ask = "SELECT rowid, pack FROM keys WHERE rowid >= ? ORDER BY rowid"
    return batches(db.execute(ask, (first_row,)))


def _count(db: sqlite3.Connection, first_row: int = 0) -> int:
    ask = "SELECT total(length(pack)) FROM keys WHERE rowid >= ?"
    return int(db.execute(ask, (first_row,)).fetchone()[0]) // _KEY_BYTES
