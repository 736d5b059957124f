"""Writing rows as Parquet."""

import hashlib
from collections.abc import Callable, Sequence, Set
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from hindlog.base import disk
from hindlog.base.text import valid_utf8
from hindlog.store.archive import Archive
from hindlog.store.tables import schema
from hindlog.store.tables.schema import Table
from hindlog.store.tables.seals import is_sound, seal

Row = tuple[Any, ...]

_TYPES = {
    schema.TEXT: pa.string(),
    schema.INT: pa.int64(),
    schema.BOOL: pa.bool_(),
    schema.TIME: pa.timestamp("ms", "UTC"),
    schema.REAL: pa.float64(),
}
_LONG_TEXT = {
    "text",
    "input",
    "command",
    "output",
    "added",
    "removed",
    "summary",
    "tasks",
    "questions",
}
_UNIQUE_TEXT = {"record_id", "call_id", "response_id"}
_RISING = {"ts", "seq", "source_offset", "ended_at"}
_FILE_NAME = r'[/\\](?P<name>[^/\\"]*)"'
_ROWS_PER_BATCH = 250
_ROW_GROUP_BYTES = 16 << 20
_PAGE_BYTES = 4 << 20
# On 351 MB of transcripts, a level more for text would save 0.45 MB and cost 0.25 s of CPU time. Ids
# and numbers have no long repeats, so the quickest level does as well on them.
_TEXT_LEVEL, _ID_LEVEL = 5, 1


def arrow_schema(table: Table) -> pa.Schema:
    return pa.schema([(column.name, _TYPES[column.type]) for column in table.columns])


class Writer:
    """One Parquet file, made when the first row comes."""

    def __init__(self, table: Table, path: Path) -> None:
        self._table = table
        self._schema = arrow_schema(table)
        self._path = path
        self._rows: list[Row] = []
        self._batches: list[pa.RecordBatch] = []
        self._batch_bytes = 0
        self._writer: pq.ParquetWriter | None = None

    def add(self, rows: Sequence[Row], *, large: bool = False) -> None:
        """`large` says that the rows may hold too much text to wait for more."""
        self._rows += rows
        if large or len(self._rows) >= _ROWS_PER_BATCH:
            self._convert()

    def copy(self, source: Path, without_roots: Set[str]) -> None:
        """Add the rows of another file of this table, but for some top-level sessions."""
        self._convert()
        dropped = pa.array(list(without_roots), pa.string())
        with pq.ParquetFile(source, page_checksum_verification=True) as file:
            for group in range(file.num_row_groups):
                for batch in file.read_row_group(group, use_threads=False).to_batches():
                    kept = batch.filter(pc.invert(pc.is_in(batch["root_session_id"], dropped)))
                    if kept.num_rows:
                        self._add_batch(kept)

    def close(self, *, even_if_empty: bool = False) -> bool:
        """Finish, seal and sync the file. False if it was not made."""
        self._convert()
        if self._batches or (even_if_empty and not self._writer):
            self._write_group()
        if not self._writer:
            return False
        self._writer.close()
        seal(self._path)
        return True

    def _convert(self) -> None:
        if self._rows:
            columns = zip(zip(*self._rows, strict=True), self._schema.types, strict=True)
            arrays = [_array(values, kind) for values, kind in columns]
            self._rows = []
            self._add_batch(pa.RecordBatch.from_arrays(arrays, schema=self._schema))

    def _add_batch(self, batch: pa.RecordBatch) -> None:
        self._batches.append(batch)
        self._batch_bytes += batch.nbytes
        if self._batch_bytes >= _ROW_GROUP_BYTES:
            self._write_group()
            # Otherwise the holes that large buffers leave add up over a huge session.
            pa.default_memory_pool().release_unused()

    def _write_group(self) -> None:
        if not self._writer:
            names = set(self._schema.names)
            disk.create(self._path).close()
            self._writer = pq.ParquetWriter(
                self._path,
                self._schema,
                compression="zstd",
                compression_level={field.name: _level(field) for field in self._schema},
                data_page_size=_PAGE_BYTES,
                use_dictionary=sorted(names - _LONG_TEXT - _UNIQUE_TEXT - _RISING),
                column_encoding=dict.fromkeys(names & _RISING, "DELTA_BINARY_PACKED"),
                write_statistics=sorted(names - _LONG_TEXT - _UNIQUE_TEXT),
                write_page_checksum=True,
                store_schema=False,
            )
        rows = pa.Table.from_batches(self._batches, self._schema)
        self._batches, self._batch_bytes = [], 0
        if self._table is schema.TOOL_CALLS:
            rows = rows.combine_chunks()  # sorting would too, but keep the batches meanwhile
            rows = _alike_together(rows)
        self._writer.write_table(rows)


def _level(column: pa.Field) -> int:
    if column.name in _UNIQUE_TEXT or column.type != pa.string():
        return _ID_LEVEL
    return _TEXT_LEVEL


def _alike_together(calls: pa.Table) -> pa.Table:
    """Sessions read and edit the same files again and again. Side by side, that compresses well."""
    name = pc.struct_field(pc.extract_regex(calls["input"], _FILE_NAME), "name")
    about_a_file = pc.is_in(calls["kind"], pa.array(["read", "edit"]))
    return calls.take(pc.sort_indices(pc.if_else(about_a_file, name, calls["kind"])))


def _array(values: Sequence[Any], kind: pa.DataType) -> pa.Array:
    try:
        return pa.array(values, kind)
    except (ValueError, TypeError, OverflowError):
        # One odd cell must not cost the other rows.
        return pa.array([_cell(value, kind) for value in values], kind)


def _cell(value: Any, kind: pa.DataType) -> Any:
    if kind == pa.string():
        return None if value is None else valid_utf8(str(value))
    try:
        pa.scalar(value, kind)
    except (ValueError, TypeError, OverflowError):
        return None
    return value


def write_whole(archive: Archive, table: Table, rows: Sequence[Row]) -> str:
    """Put these rows in one file of a table, unless they are there already. Returns its name."""
    return write_slice(archive, table, repr(rows), lambda: rows)


def write_slice(
    archive: Archive, table: Table, fingerprint: str, rows: Callable[[], Sequence[Row]]
) -> str:
    """Like `write_whole`, for rows that are only made if their fingerprint is new."""
    digest = hashlib.sha256(f"{table.columns}{fingerprint}".encode(errors="replace"))
    path = archive.tables / table.name / f"part-{digest.hexdigest()[:16]}.parquet"
    if not is_sound(path):
        temporary = disk.temporary_name(archive.tmp)
        writer = Writer(table, temporary)
        writer.add(rows())
        writer.close(even_if_empty=True)
        disk.make_folder(path.parent)
        disk.rename(temporary, path)
    return path.name
