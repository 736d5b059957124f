"""Reading rows back from the tables as they stand, when they are the last good copy of something."""

from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from hindlog.store.archive import Archive
from hindlog.store.tables.manifest import read_manifest
from hindlog.store.tables.schema import Table
from hindlog.store.tables.seals import is_sound

NamedRow = dict[str, Any]


def published_rows(archive: Archive, table: Table, root_id: str | None = None) -> list[NamedRow]:
    """The rows in a table's sound files; with `root_id`, only those of that top-level session.

    They have today's columns in today's order, and times as milliseconds, ready to be written again.
    """
    return rows_in_files(archive, table, read_manifest(archive).files.get(table.name, ()), root_id)


def rows_in_files(
    archive: Archive, table: Table, names: Iterable[str], root_id: str | None = None
) -> list[NamedRow]:
    """As `published_rows`, of some files in the table's folder."""
    return [
        {column.name: row.get(column.name) for column in table.columns}
        for rows in _row_groups(archive, table, names, root_id)
        for row in _with_plain_times(rows).to_pylist()
    ]


def _row_groups(
    archive: Archive, table: Table, names: Iterable[str], root_id: str | None
) -> Iterator[pa.Table]:
    for name in names:
        if not is_sound(path := archive.tables / table.name / name):
            continue
        with pq.ParquetFile(path) as file:
            for group in range(file.num_row_groups):
                if root_id is None:
                    yield file.read_row_group(group, use_threads=False)
                    continue
                roots = file.read_row_group(group, ["root_session_id"], use_threads=False)[0]
                if pc.any(wanted := pc.equal(roots, root_id)).as_py():
                    yield file.read_row_group(group, use_threads=False).filter(wanted)


def _with_plain_times(rows: pa.Table) -> pa.Table:
    fields = [f.with_type(pa.int64()) if pa.types.is_timestamp(f.type) else f for f in rows.schema]
    return rows.cast(pa.schema(fields))
