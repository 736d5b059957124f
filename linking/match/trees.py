"""The repositories that the sessions of all periods have found in each directory."""

import json
from collections.abc import Collection, Iterable

from hindlog.linking.cache import memos, topics
from hindlog.linking.lookups import Lookups

Tree = tuple[str | None, str]
"""A machine, and a directory on it."""


class KnownTrees:
    """They only add up, as placements do, until `memos.outdate_all`."""

    def __init__(self, lookups: Lookups) -> None:
        self._lookups, self._db = lookups, lookups.db

    def repos_at(self, tree: Tree, strengths: Collection[str]) -> set[str]:
        """Those that are known by these kinds of evidence."""
        self._lookups.note([topic := topics.TREE.of(tree)])
        rows = self._db.execute("SELECT placement FROM trees WHERE topic = ?", (topic,))
        found = (json.loads(text) for (text,) in rows)
        return {repo for at, repo, how in found if tuple(at) == tree and how in strengths}

    def add(self, placements: Iterable[tuple[Tree, str, str]]) -> None:
        """Each is a tree, a repository, and how it was placed there."""
        for placement in set(placements):
            row = (topics.TREE.of(placement[0]), json.dumps(placement))
            if self._db.execute("INSERT OR IGNORE INTO trees VALUES (?, ?)", row).rowcount:
                memos.outdate(self._db, row[:1])
