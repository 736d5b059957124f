"""The small tables, which are written from the indexes rather than a family at a time."""

from collections.abc import Iterator
from functools import partial
from typing import Protocol

from hindlog.base.workers import meanwhile
from hindlog.store.archive import Archive
from hindlog.store.raw.catalog import Catalog
from hindlog.store.raw.catalog_layout import mark
from hindlog.store.tables.ledger import Ledger, ProblemRow
from hindlog.store.tables.parquet import Row, write_slice, write_whole
from hindlog.store.tables.prices import list_stamp
from hindlog.store.tables.prices.listed import list_prices
from hindlog.store.tables.prices.model import Offer
from hindlog.store.tables.prices.own import OwnPrices
from hindlog.store.tables.schema import FILES, PRICES, PROBLEMS, SESSIONS, Table

_SLICE_ROWS = (1000, 125)
"""`sessions` and `files` have a file for so many rows, so that a run leaves the others alone.

The latest rows are those that change, so what does not fill a large slice goes in small ones.
"""


def write_all(catalog: Catalog, ledger: Ledger) -> dict[str, list[str]]:
    """Write `sessions`, `files`, `problems` and `prices`. Returns each one's file names."""
    archive = catalog.archive
    troubles = [ProblemRow(each.path, None, each.kind, each.detail) for each in catalog.troubles()]
    problems = [tuple(problem) for problem in ledger.problems() + troubles]
    stamp, offers = list_stamp(), ledger.offers()
    prices = ledger.prices(stamp) | _own_prices(offers)
    # The list is slow to load, so a worker does that if there is one, and the ledger keeps the rows.
    with meanwhile(_listed_prices, [offer for offer in offers if offer not in prices]) as listed:
        files = {
            SESSIONS.name: _write_slices(archive, SESSIONS, ledger.session_rows()),
            PROBLEMS.name: [write_whole(archive, PROBLEMS, problems)],
            FILES.name: _write_slices(archive, FILES, _FileRows(catalog)),
        }
        for offer, rows in listed().items():
            ledger.set_prices(stamp, offer, rows)
            prices[offer] = rows
    price_rows = [row for offer in offers for row in prices[offer]]
    return files | {PRICES.name: [write_whole(archive, PRICES, price_rows)]}


def _own_prices(offers: list[Offer]) -> dict[Offer, list[Row]]:
    own = OwnPrices()
    return {offer: [price.row(offer)] for offer in offers if (price := own.of(offer))}


def _listed_prices(offers: list[Offer]) -> dict[Offer, list[Row]]:
    return {offer: [price.row(offer) for price in list_prices(offer)] for offer in offers}


class _NumberedRows(Protocol):
    """A table's rows, each of which keeps its number from run to run."""

    def last_number(self) -> int: ...

    def fingerprint(self, first: int, last: int) -> int | None:
        """Changes when one of the rows with these numbers does. None if there is no such row."""

    def rows(self, first: int, last: int) -> list[Row]: ...


def _write_slices(archive: Archive, table: Table, source: _NumberedRows) -> list[str]:
    names = []
    for first, last in _slices(source.last_number()):
        if (fingerprint := source.fingerprint(first, last)) is not None:
            rows = partial(source.rows, first, last)
            names.append(write_slice(archive, table, str(fingerprint), rows))
    # Other engines need a file to learn a table's columns.
    return names or [write_whole(archive, table, [])]


def _slices(last_number: int) -> Iterator[tuple[int, int]]:
    """The first and last number of each."""
    large, small = _SLICE_ROWS
    done = 0
    while done < last_number:
        size = large if done + large <= last_number - small else small
        yield done + 1, done + size
        done += size


class _FileRows:
    """The catalog's versions, numbered by their rows there."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def last_number(self) -> int:
        return int(self._catalog.query("SELECT coalesce(max(rowid), 0) FROM versions")[0][0])

    def fingerprint(self, first: int, last: int) -> int | None:
        """A version's mark stays the same if it is compacted, or its slot gets another holder."""
        [(count, *summary)] = self._catalog.query(
            """SELECT count(*), sum(mark), sum(revision), sum(stored_bytes), group_concat(holder)
            FROM versions WHERE rowid BETWEEN ? AND ? AND NOT hidden""",
            first,
            last,
        )
        return mark(*summary) if count else None

    def rows(self, first: int, last: int) -> list[Row]:
        return [
            (
                *(v.host, v.agent, v.session_id, v.path, v.size_bytes, v.stored_bytes, v.sha256),
                *(v.mtime_ns // 10**6, v.archived_ns // 10**6, v.role, v.name, v.slot),
            )
            for v in self._catalog.versions("rowid BETWEEN ? AND ?", first, last)
        ]
