"""The tables of what only a forge tells: PRs' texts, reviews and checks, and issues.

That is much text, and only the latest PRs change. So the tables are in slices by number.
"""

from collections.abc import Iterator

from hindlog.linking.facts.index import SLICE
from hindlog.linking.facts.log import oldest_first
from hindlog.linking.lookups import Lookups
from hindlog.linking.results.pull_rows import Numbered
from hindlog.linking.times import as_ms
from hindlog.store.segments import Record
from hindlog.store.tables.parquet import Row

FORGE_KINDS = ("pull_details", "checks", "issue")
_DETAILS = ("head_sha", "base_ref", "body", "is_draft", "is_from_fork", "review_decision")


class ForgeRows:
    """For the PRs and issues of one slice of numbers, in every repository."""

    def __init__(self, lookups: Lookups, slice_number: int) -> None:
        details, checks, issues = (
            oldest_first(lookups.facts(kind, SLICE, [slice_number])) for kind in FORGE_KINDS
        )
        self._details, self._issues = _latest(details), _latest(issues)
        self._checks = {(r["repo"], r["number"], r["sha"]): r for r in checks}

    def rows(self) -> Iterator[tuple[str, Row]]:
        """Each with its table's name."""
        for pull, details in sorted(self._details.items()):
            # Checks of an earlier head say nothing of the PR as it is now.
            yield from _pull_rows(pull, details, self._checks.get((*pull, details["head_sha"]), {}))
        for key, issue in sorted(self._issues.items()):
            yield "issues", _issue_row(key, issue)

    def summary(self) -> list[Numbered]:
        """The issues."""
        return list(self._issues)


def unread_issue_row(issue: Numbered) -> Row:
    return _issue_row(issue, {})


def _latest(records: list[Record]) -> dict[Numbered, Record]:
    """Of several machines' records of one thing, the one that the forge updated last counts."""
    in_order = sorted(records, key=lambda record: record["updated_at"])
    return {(record["repo"], record["number"]): record for record in in_order}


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
