"""Finding the few record keys that more than one session holds, among millions that do not.

The keys are read a batch at a time, so memory does not grow with the archive.
"""

import sqlite3
import tempfile
from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

_KEY_BYTES = 8
_KEYS_AT_ONCE = 250_000
_KEYS_COUNTED_AT_ONCE = 600_000  # counting takes about 100 bytes for each
_HELD = pa.schema({"key": pa.int64(), "name": pa.int64()})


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

    def whole(self) -> pa.RecordBatch:
        """Each `key`, with the `name` of its pack."""
        names = pa.array(self.names, pa.int64()).take(pc.list_parent_indices(self.packs))
        return pa.record_batch([self.packs.values, names], schema=_HELD)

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


def add_claims(
    db: sqlite3.Connection, first_new_row: int, new_titles: Sequence[int], scratch: Path
) -> None:
    """Give `claims` a row for each holder of a key that several packs have, or that a title names.

    It lacks only those that came with the rows of `keys` from `first_new_row` on, or with the keys
    of `new_titles`. With the packs [1, 2], [3] and [2, 4], of which the last is new, the first and
    the last get a claim on 2.
    """
    titled = pa.array([key for (key,) in db.execute("SELECT key FROM titles")], pa.int64())
    if _count(db, first_new_row) <= _KEYS_AT_ONCE:
        new_keys = (batch.packs.values for batch in _read(db, first_new_row))
        wanted = pa.concat_arrays([pa.array(new_titles, pa.int64()), *new_keys])
        _claim(db, pa.concat_tables(batch.holding(wanted) for batch in _read(db)), titled)
    else:
        for held in _in_ranges(db, scratch):
            _claim(db, held, titled)


def _claim(db: sqlite3.Connection, held: pa.Table, titled: pa.Array) -> None:
    """`held` names every pack that has one of its keys."""
    claimed = pa.concat_arrays([titled, at_least(2, held["key"])])
    for claims in held.filter(pc.is_in(held["key"], claimed)).to_batches(_KEYS_AT_ONCE):
        db.executemany(
            "INSERT OR IGNORE INTO claims SELECT ?, session, copied FROM keys WHERE rowid = ?",
            zip(claims["key"].to_pylist(), claims["name"].to_pylist(), strict=True),
        )


def _in_ranges(db: sqlite3.Connection, scratch: Path) -> Iterator[pa.Table]:
    """Every key with its pack's name, a range of values at a time.

    Keys are hashes, so equal ranges hold about as many. Each batch is sorted and written to a file
    in a piece for each range, so that the ledger is read once however many ranges there are.
    """
    ranges = 1 + _count(db) // _KEYS_COUNTED_AT_ONCE
    starts = [-(1 << 63) + (number << 64) // ranges for number in range(ranges + 1)]
    with tempfile.TemporaryFile(dir=scratch) as file:
        with pa.ipc.new_file(file, _HELD) as writer:
            for batch in _read(db):
                held = batch.whole().sort_by("key")
                cuts = [
                    bisect_left(held["key"], start, key=lambda k: k.as_py()) for start in starts
                ]
                for cut, next_cut in pairwise(cuts):
                    writer.write_batch(held[cut:next_cut])
        reader = pa.ipc.open_file(file)
        for first in range(ranges):
            pieces = range(first, reader.num_record_batches, ranges)
            yield pa.Table.from_batches(map(reader.get_batch, pieces))


def _read(db: sqlite3.Connection, first_row: int = 0) -> Iterator[Batch]:
    ask = "SELECT rowid, pack FROM keys WHERE rowid >= ? ORDER BY rowid"
    return batches(db.execute(ask, (first_row,)))


def _count(db: sqlite3.Connection, first_row: int = 0) -> int:
    ask = "SELECT total(length(pack)) FROM keys WHERE rowid >= ?"
    return int(db.execute(ask, (first_row,)).fetchone()[0]) // _KEY_BYTES
