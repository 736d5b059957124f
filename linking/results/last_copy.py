"""While some facts are damaged, the rows that were made from them are their last copy, and are kept."""

from collections.abc import Collection, Mapping, Set
from typing import Any

from hindlog.linking.results.costs.kept import ALLOCATION_TABLES
from hindlog.store.archive import Archive
from hindlog.store.tables.link_schema import TURN_ALLOCATIONS
from hindlog.store.tables.published import published_rows, rows_in_files
from hindlog.store.tables.schema import Table

_IDENTIFYING = ("session_id", "repo", "sha", "number", "turn", "issue", "url")


def rows_without_facts(
    archive: Archive, table: Table, fresh: Mapping[str, Collection[str]], forgotten: Set[str]
) -> list[tuple[Any, ...]]:
    """A table's present rows about what the `fresh` files, which are by table, no longer tell."""
    about = [column.name for column in table.columns if column.name in _IDENTIFYING]
    telling = table
    if table in ALLOCATION_TABLES:  # a turn that was divided anew would count twice
        about, telling = ["session_id", "turn"], TURN_ALLOCATIONS
    told = {
        tuple(row[name] for name in about)
        for row in rows_in_files(archive, telling, fresh[telling.name])
    }
    return [
        tuple(row.values())
        for row in published_rows(archive, table)
        if row.get("session_id") not in forgotten and tuple(row[name] for name in about) not in told
    ]
