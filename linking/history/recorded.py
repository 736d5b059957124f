"""Finding `commit` facts by hash or by time, so that a run need not read a whole history of them.

The cache tells in which line of which segment each one is. Whatever was made from a commit's facts
is marked as out of date when a segment that speaks of it comes or goes.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable

from hindlog.base.text import valid_utf8
from hindlog.linking.cache.index import EACH, STARTS_WITH_EACH, listed
from hindlog.linking.facts.log import Facts, oldest_first, read_line
from hindlog.linking.facts.shapes import COMMIT
from hindlog.linking.history.commits import Commit
from hindlog.linking.times import NEVER
from hindlog.store.segments import Record, load_record

ByRepo = dict[str, dict[str, Commit]]
"""Commits by their repository, then by their hash."""

_OF_SEGMENT = "SELECT sha FROM commit_facts WHERE segment = :segment"
_OUTDATE_SLICES = f"""UPDATE commit_slices SET file = NULL WHERE from_at IN (
    SELECT (SELECT max(from_at) FROM commit_slices WHERE from_at <= authored_at)
    FROM commit_facts WHERE sha IN ({_OF_SEGMENT}))"""
_OUTDATE_COMMITS = f"UPDATE commits SET recorded = 0 WHERE recorded AND sha IN ({_OF_SEGMENT})"
_FIND_IN_HISTORY = """UPDATE commit_facts INDEXED BY outside_history SET in_history = 1
    WHERE NOT in_history AND EXISTS (
    SELECT 1 FROM commits c WHERE c.sha = commit_facts.sha AND c.repo = commit_facts.repo)"""


class RecordedCommits:
    """Of all machines. It knows only the facts that were saved by its last `update`."""

    def __init__(self, db: sqlite3.Connection, facts: Facts) -> None:
        self._db, self._facts = db, facts
        self._lines: dict[int, list[bytes]] = {}
        """By the segment's number in the cache."""
        self.update()

    def update(self) -> None:
        """Take in the segments that are new, and drop those that were merged away or are damaged."""
        db, facts = self._db, self._facts
        # The rows have each repository's present name, so after a rename all segments are new.
        present = {f"{name} {facts.viewpoint}": lines for name, lines in facts.lines(COMMIT)}
        numbers = dict(db.execute("SELECT name, id FROM fact_segments"))
        for name in numbers.keys() - present.keys():
            self._outdate(numbers[name])
            db.execute("DELETE FROM commit_facts WHERE segment = ?", (numbers[name],))
            db.execute("DELETE FROM fact_segments WHERE id = ?", (numbers[name],))
        for name in sorted(present.keys() - numbers.keys()):
            numbers[name] = self._add(name, present[name])
            self._outdate(numbers[name])
        db.execute(_FIND_IN_HISTORY)
        self._lines = {numbers[name]: lines for name, lines in present.items()}

    def _add(self, name: str, lines: list[bytes]) -> int:
        added = self._db.execute("INSERT INTO fact_segments (name) VALUES (?)", (name,))
        segment = added.lastrowid or 0
        rows = (
            (record["sha"], self._facts.repo_of(record), segment, number, record.get("authored_at"))
            for number, line in enumerate(lines)
            if (record := read_line(line, COMMIT)) and _can_be_listed(record)
        )
        self._db.executemany("INSERT INTO commit_facts VALUES (?, ?, ?, ?, ?, 0)", rows)
        return segment

    def _outdate(self, segment: int) -> None:
        for statement in (_OUTDATE_SLICES, _OUTDATE_COMMITS):
            self._db.execute(statement, {"segment": segment})

    def own(self, repo: str, shas: Iterable[str]) -> dict[str, Record]:
        """This machine's last record of each of these commits, which may be a retraction."""
        records = self._records(f"sha IN {EACH} AND repo = ?", listed(shas), repo)
        return {record["sha"]: record for record in records if record["host"] == self._facts.host}

    def known(self, repo: str, shas: Iterable[str]) -> set[str]:
        """Those of these commits of which some machine has a fact."""
        records = self._records(f"sha IN {EACH} AND repo = ?", listed(shas), repo)
        return {record["sha"] for record in records if not record.get("gone")}

    def outside_history(self, repo: str) -> dict[str, Commit]:
        """The commits that are gone from the clones, or that only a forge or another machine has."""
        self._db.execute(_FIND_IN_HISTORY)
        return _joined(self._records("repo = ? AND NOT in_history", repo))[repo]

    def with_copies(self, prefixes: Iterable[str]) -> ByRepo:
        """The commits whose hashes begin so, and all that may be copies of them.

        A copy was authored in the same second.
        """
        ask = f"SELECT DISTINCT authored_at FROM {STARTS_WITH_EACH.format(table='commit_facts')}"
        times = {at for (at,) in self._db.execute(ask, (listed(prefixes),)) if at is not None}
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
        rows = self._db.execute(f"SELECT segment, line FROM commit_facts WHERE {condition}", values)
        # They were found to be well formed when they were taken in.
        records = (load_record(self._lines[segment][line]) for segment, line in rows)
        return list(self._facts.latest(records).values())


def _can_be_listed(record: Record) -> bool:
    """Git gives no other kind of name or time, but a fact from another machine may hold anything."""
    at = record.get("authored_at", 0)
    names = record["repo"] + record["sha"]
    return type(at) is int and abs(at) < NEVER and valid_utf8(names) == names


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
