"""Finding `commit` facts by hash or by time, so that a run need not read a whole history of them."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable

from hindlog.linking.cache.index import EACH, STARTS_WITH_EACH, listed
from hindlog.linking.facts.index import LISTED_HASH_CHARS, FactIndex
from hindlog.linking.facts.log import oldest_first
from hindlog.linking.history.commits import Commit
from hindlog.store.segments import Record

ByRepo = dict[str, dict[str, Commit]]
"""Commits by their repository, then by their hash."""

_FIND_IN_HISTORY = """UPDATE commit_facts AS f INDEXED BY outside_history SET in_history = 1
    WHERE NOT in_history AND EXISTS (
    SELECT 1 FROM commits c WHERE c.sha >= f.sha AND c.sha < f.sha || '~' AND c.repo = f.repo)"""


class RecordedCommits:
    """Of all machines."""

    def __init__(self, db: sqlite3.Connection, index: FactIndex) -> None:
        self._db, self._index = db, index

    def by_host(self, host: str, repo: str, shas: Iterable[str]) -> dict[str, Record]:
        """One machine's last record of each of these commits, which may be a retraction."""
        records = self._records(f"sha IN {EACH} AND repo = ?", _as_listed(shas), repo)
        return {record["sha"]: record for record in records if record["host"] == host}

    def known(self, repo: str, shas: Iterable[str]) -> set[str]:
        """Those of these commits of which some machine has a fact."""
        records = self._records(f"sha IN {EACH} AND repo = ?", _as_listed(shas), repo)
        return {record["sha"] for record in records if not record.get("gone")}

    def outside_history(self, repo: str) -> dict[str, Commit]:
        """The commits that are gone from the clones, or that only a forge or another machine has."""
        self.find_in_history()
        return _joined(self._records("repo = ? AND NOT in_history", repo))[repo]

    def find_in_history(self) -> None:
        """Note which of the facts are about commits that the cache has from a clone."""
        self._db.execute(_FIND_IN_HISTORY)

    def with_copies(self, prefixes: Iterable[str]) -> ByRepo:
        """The commits whose hashes begin so, and all that may be copies of them.

        A copy was authored in the same second.
        """
        ask = f"SELECT DISTINCT authored_at FROM {STARTS_WITH_EACH.format(table='commit_facts')}"
        times = {at for (at,) in self._db.execute(ask, (_as_listed(prefixes),)) if at is not None}
        found = self._authored(f"authored_at IN {EACH}", listed(times))
        return _joined(found, lambda commit: commit.authored_at in times)

    def between(self, from_at: int, until: int) -> ByRepo:
        """The commits that were authored from one time up to, but not at, another."""
        found = self._authored("authored_at >= ? AND authored_at < ?", from_at, until)
        return _joined(found, lambda commit: from_at <= commit.authored_at < until)

    def _authored(self, condition: str, *values: object) -> list[Record]:
        """All facts about those commits: a retraction has no time, and a forge may tell another."""
        return self._records(f"sha IN (SELECT sha FROM commit_facts WHERE {condition})", *values)

    def _records(self, condition: str, *values: object) -> list[Record]:
        ask = f"SELECT segment, line FROM commit_facts WHERE {condition}"
        return self._index.at_lines(self._db.execute(ask, values))


def _as_listed(shas: Iterable[str]) -> str:
    return listed(sha[:LISTED_HASH_CHARS] for sha in shas)


def _joined(records: list[Record], is_wanted: Callable[[Commit], bool] = lambda _: True) -> ByRepo:
    """One commit from several machines' facts. What git said wins over a forge."""
    commits: dict[tuple[str, str], Commit] = {}
    for record in oldest_first(records):
        before = commits.get(key := (record["repo"], record["sha"]))
        commit = Commit.from_record(record)
        commit.is_from_git = record["email"] is not None  # a forge tells no address
        if not before or commit.is_from_git:
            commit.on_default = record["on_default_branch"] or bool(before and before.on_default)
            commits[key] = commit
    by_repo: ByRepo = defaultdict(dict)
    for (repo, sha), commit in commits.items():
        if is_wanted(commit):
            by_repo[repo][sha] = commit
    return by_repo
