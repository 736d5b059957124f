"""Reading the tables for the index."""

from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from hindlog.base.errors import Damaged
from hindlog.store.archive import Archive
from hindlog.store.search.layout import KINDS
from hindlog.store.tables.manifest import Manifest

_MESSAGE_COLUMNS = ("root_session_id", "session_id", "root_turn", "kind", "text")
_MESSAGES_AT_ONCE = 500


class Group(NamedTuple):
    """A row group of `messages`. Only a huge session's part has several, and may not fit in memory.

    A turn that lies in two groups has an entry for each.
    """

    part: str
    number: int


class TableReader:
    """Reads Parquet with Arrow, which a run has loaded already; DuckDB would be a second import."""

    def __init__(self, archive: Archive, manifest: Manifest) -> None:
        self._folder = archive.tables
        self._files = manifest.files

    def files(
        self, table: str, columns: Sequence[str], among: Container[str] | None = None
    ) -> dict[str, pa.Table]:
        """The rows of each file that has some, by its name. `among` has `<table>/<file>`."""
        found = {}
        for name in self._files.get(table, ()):
            if among is not None and f"{table}/{name}" not in among:
                continue
            with self._open(table, name) as file:
                if file.num_row_groups:
                    found[name] = file.read(list(columns), use_threads=False)
        return found

    def groups_of(self, part: str) -> list[Group]:
        with self._open("messages", part) as file:
            return [Group(part, number) for number in range(file.num_row_groups)]

    def messages(self, group: Group) -> Iterator[dict[str, Any]]:
        kinds = pa.array(list(KINDS))
        with self._open("messages", group.part) as file:
            for rows in file.iter_batches(
                _MESSAGES_AT_ONCE, [group.number], list(_MESSAGE_COLUMNS), use_threads=False
            ):
                yield from rows.filter(pc.is_in(rows["kind"], kinds)).to_pylist()

    @contextmanager
    def _open(self, table: str, name: str) -> Iterator[pq.ParquetFile]:
        path = self._folder / table / name
        try:
            with pq.ParquetFile(path, page_checksum_verification=True) as file:
                yield file
        except (OSError, pa.ArrowException) as error:
            raise Damaged(
                f"The tables are damaged. Run `hindlog rebuild`. ({path}: {error})"
            ) from None
