"""What the tables are made from: the archived families, and the code that reads them."""

from typing import NamedTuple

from hindlog.importers.registry import all_importers, all_readers
from hindlog.store.raw.catalog import Catalog, Holding

ROWS_VERSION = 8
"""Raise it when code that all importers share gives other rows or columns: all are then redone.

That includes the titles of `base.request`, as the ledger keeps those that it has settled.
"""

# What a family weighs besides its files. Its reading stays in memory until its part is made.
_FAMILY_BYTES = 16 << 10


class ArchivedFamily(NamedTuple):
    """Every run compares the fingerprint of each. The rest is asked only of those to be read."""

    fingerprint: str
    """Changes when its versions do, or the code that reads them."""
    holdings: list[Holding]

    @property
    def holders(self) -> list[str]:
        return [holding.holder for holding in self.holdings]

    @property
    def weight(self) -> int:
        """About how many bytes there are to read."""
        return sum(holding.size_bytes for holding in self.holdings) + _FAMILY_BYTES

    @property
    def mtime_ns(self) -> int:
        """Of its oldest file."""
        return min(holding.mtime_ns for holding in self.holdings)


def rules_version(agent: str | None = None) -> str:
    """Stands for the code that makes rows: for one agent's families, or for all."""
    versions = [i.version for i in all_importers() if agent in (None, i.agent)]
    versions += [reader.version for reader in all_readers()]
    return f"{ROWS_VERSION}{versions}"


def archived_families(catalog: Catalog) -> dict[str, ArchivedFamily]:
    """The families that the tables should hold now."""
    rules: dict[str, str] = {}
    families = {}
    for family, holdings in catalog.families().items():
        agent = holdings[0].agent
        if agent not in rules:
            rules[agent] = rules_version(agent)
        total = sum([holding.fingerprint for holding in holdings])
        families[family] = ArchivedFamily(f"{rules[agent]}{total:x}", holdings)
    return families
