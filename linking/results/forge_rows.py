"""The tables of what only a forge tells: PRs' texts, reviews and checks, and issues.

That is much text, and only the latest PRs change. So the tables are in slices by number, and a
slice's facts are parsed only when its fingerprint, which is made from their bytes, is new.
"""

import hashlib
import json
import sqlite3
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

from hindlog.linking.cache.index import EACH, listed
from hindlog.linking.facts.log import Facts, oldest_first
from hindlog.linking.results.issue_links import Closing, IssueLink
from hindlog.linking.state import MATCHER_VERSION
from hindlog.linking.times import as_ms
from hindlog.store.archive import Archive
from hindlog.store.segments import Record
from hindlog.store.tables.link_schema import ISSUES, PR_CHECKS, PR_COMMENTS, PR_DETAILS, PR_REVIEWS
from hindlog.store.tables.parquet import write_slice, write_whole

Row = tuple[Any, ...]
Numbered = tuple[str, int]
"""A repository, and the number of a PR or an issue."""

SLICE_NUMBERS = 1000
_KINDS = ("pull_details", "checks", "issue")
_TABLES = (PR_DETAILS, PR_REVIEWS, PR_COMMENTS, PR_CHECKS, ISSUES)
_DETAILS = ("head_sha", "base_ref", "body", "is_draft", "is_from_fork", "review_decision")


class _Summary(NamedTuple):
    """What every link needs to know of a slice. The cache keeps it under the fingerprint."""

    closings: list[Closing]
    issues: list[Numbered]


class ForgeRows:
    def __init__(self, db: sqlite3.Connection, facts: Facts) -> None:
        numbers: dict[int, set[int]] = defaultdict(set)
        for kind in _KINDS:
            for number in facts.lines_by_number(kind):
                numbers[number // SLICE_NUMBERS].add(number)
        self._slices = [_Slice(facts, numbers[place]) for place in sorted(numbers)]
        summaries = [each.summary(db) for each in self._slices]
        in_use = listed(each.fingerprint for each in self._slices)
        db.execute(f"DELETE FROM forge_slices WHERE fingerprint NOT IN {EACH}", (in_use,))
        self.closings = [closing for summary in summaries for closing in summary.closings]
        self._issues = {issue for summary in summaries for issue in summary.issues}

    def has_issue(self, repo: str, number: int) -> bool:
        return (repo, number) in self._issues

    def write(self, archive: Archive, issue_links: Sequence[IssueLink]) -> dict[str, list[str]]:
        """Write the files that are new. Returns the names of all, by table."""
        files = {}
        for table in _TABLES:
            names = [
                write_slice(archive, table, each.fingerprint, partial(each.rows_of, table.name))
                for each in self._slices
            ]
            unread = self._unread_issues(issue_links) if table is ISSUES else []
            if unread or not names:
                names.append(write_whole(archive, table, unread))
            files[table.name] = names
        return files

    def rows(self, issue_links: Sequence[IssueLink]) -> dict[str, list[Row]]:
        """All that `write` puts in the files, by table."""
        rows = {
            table.name: [row for each in self._slices for row in each.rows_of(table.name)]
            for table in _TABLES
        }
        rows[ISSUES.name] += self._unread_issues(issue_links)
        return rows

    def _unread_issues(self, issue_links: Sequence[IssueLink]) -> list[Row]:
        linked = {(link.issue_repo, link.issue) for link in issue_links}
        return [_issue_row(key, {}) for key in sorted(linked - self._issues)]


class _Slice:
    """The PRs and issues of some numbers, in every repository."""

    def __init__(self, facts: Facts, numbers: set[int]) -> None:
        self._facts, self._numbers = facts, numbers
        checksums = sorted(
            zlib.crc32(line)
            for kind in _KINDS
            for number in numbers
            for line in facts.lines_by_number(kind).get(number, ())
        )
        inputs = (MATCHER_VERSION, facts.viewpoint, checksums)
        self.fingerprint = hashlib.sha256(ascii(inputs).encode()).hexdigest()

    def summary(self, db: sqlite3.Connection) -> _Summary:
        ask = "SELECT summary FROM forge_slices WHERE fingerprint = ?"
        if row := db.execute(ask, (self.fingerprint,)).fetchone():
            closings, issues = json.loads(row[0])
            return _Summary(list(map(Closing._make, closings)), list(map(tuple, issues)))
        closings = [each for record in self._records["pull_details"] for each in Closing.of(record)]
        summary = _Summary(closings, list(self._latest("issue")))
        db.execute(
            "INSERT INTO forge_slices VALUES (?, ?)", (self.fingerprint, json.dumps(summary))
        )
        return summary

    def rows_of(self, table: str) -> list[Row]:
        return self._rows[table]

    @cached_property
    def _records(self) -> dict[str, list[Record]]:
        return {kind: oldest_first(self._facts.numbered(kind, self._numbers)) for kind in _KINDS}

    def _latest(self, kind: str) -> dict[Numbered, Record]:
        """Of several machines' records of one thing, the one that the forge updated last counts."""
        records = sorted(self._records[kind], key=lambda record: record["updated_at"])
        return {(record["repo"], record["number"]): record for record in records}

    @cached_property
    def _rows(self) -> dict[str, list[Row]]:
        rows = defaultdict(list)
        checks = {(r["repo"], r["number"], r["sha"]): r for r in self._records["checks"]}
        for pull, details in sorted(self._latest("pull_details").items()):
            # Checks of an earlier head say nothing of the PR as it is now.
            of_head = checks.get((*pull, details["head_sha"]), {})
            for table, row in _pull_rows(pull, details, of_head):
                rows[table].append(row)
        rows[ISSUES.name] = [_issue_row(*each) for each in sorted(self._latest("issue").items())]
        return rows


def _pull_rows(pull: Numbered, details: Record, checks: Record) -> Iterator[tuple[str, Row]]:
    told = (*(details[name] for name in _DETAILS), checks.get("result"))
    yield "pr_details", (*pull, *told, as_ms(details["opened_at"]))
    for r in details["reviews"]:
        said = (r["author"], as_ms(r["at"]), r["state"], r["sha"], r["body"], r["url"])
        yield "pr_reviews", (*pull, *said)
    for c in details["comments"]:
        where = (c["thread"], c["path"], c["line"], c["is_resolved"], c["is_outdated"])
        yield "pr_comments", (*pull, c["author"], as_ms(c["at"]), *where, c["body"], c["url"])
    for c in checks.get("checks", ()):
        outcome = (c["result"], c["conclusion"], as_ms(c["finished_at"]), c["url"])
        yield "pr_checks", (*pull, checks["sha"], c["workflow"], c["name"], *outcome)


def _issue_row(key: Numbered, issue: Record) -> Row:
    texts = map(issue.get, ("title", "url", "state", "author"))
    times = (as_ms(issue.get("opened_at")), as_ms(issue.get("closed_at")))
    return (*key, *texts, *times, issue.get("body"))
