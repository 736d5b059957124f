"""Rows as a stream of Arrow batches, so that memory does not grow with the archive.

A stream always has at least one batch, so that an empty result keeps its columns.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import duckdb
import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from hindlog.base.progress import Progress
from hindlog.store.tables.query import Tables

_BATCH_ROWS = 256
_ROW_GROUP_BYTES = 16 << 20


class BatchReader:
    """Runs queries, and reports the rows that they have given as the progress of one stage."""

    def __init__(self, tables: Tables, progress: Progress, stage: str, total_rows: int) -> None:
        self._tables, self._progress, self._stage = tables, progress, stage
        self._done_rows, self._total_rows = 0, total_rows

    def read(self, *queries: str) -> Iterator[pa.RecordBatch]:
        for query in queries:
            with self._tables.explaining():
                self._tables.define(query)
                for batch in batches_of(self._tables.connection.sql(query)):
                    yield batch
                    self._done_rows += batch.num_rows
                    self._progress(self._stage, self._done_rows, self._total_rows)


def batches_of(result: duckdb.DuckDBPyRelation) -> Iterator[pa.RecordBatch]:
    reader = result.to_arrow_reader(_BATCH_ROWS)
    yield pa.RecordBatch.from_pylist([], schema=reader.schema)
    yield from reader


def count_rows(tables: Tables, queries: Iterable[str]) -> int:
    return sum(tables.rows(f"SELECT count(*) FROM ({query})")[0][0] for query in queries)


def read_parquet(path: Path, columns: list[str] | None = None) -> Iterator[pa.RecordBatch]:
    with pq.ParquetFile(path, page_checksum_verification=True) as file:
        yield pa.RecordBatch.from_pylist([], schema=file.schema_arrow)
        for number in range(file.num_row_groups):
            group = file.read_row_group(number, columns, use_threads=False)
            yield from group.to_batches(_BATCH_ROWS)


def write_parquet(batches: Iterator[pa.RecordBatch], file: BinaryIO) -> None:
    first = next(batches)
    group, size_bytes = [first], first.nbytes
    with pq.ParquetWriter(file, first.schema, compression="zstd") as writer:
        for batch in batches:
            if size_bytes >= _ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group))
                group, size_bytes = [], 0
            group.append(batch)
            size_bytes += batch.nbytes
        writer.write_table(pa.Table.from_batches(group))


def write_jsonl(batches: Iterator[pa.RecordBatch], file: BinaryIO) -> None:
    options = orjson.OPT_APPEND_NEWLINE | orjson.OPT_UTC_Z
    for batch in batches:
        file.writelines(orjson.dumps(row, option=options) for row in batch.to_pylist())


WRITERS = {"parquet": write_parquet, "jsonl": write_jsonl}
