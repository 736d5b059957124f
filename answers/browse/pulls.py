"""Lists of open and of merged PRs, each with its cost."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import NamedTuple

from hindlog.answers.costs.sums import cost_sums
from hindlog.answers.filters import Filters
from hindlog.answers.review.forge import Pull
from hindlog.store.tables.query import Tables

_MOST_OPEN = 30


class Effort(NamedTuple):
    sessions: int = 0
    cost_usd: float | None = None


class ListedPull(NamedTuple):
    repo: str
    number: int
    title: str | None
    at: datetime | None
    """When it was merged, or else opened."""
    effort: Effort


ORDERS: dict[str, Callable[[ListedPull], float]] = {
    "merged": lambda pull: 0,  # they come in this order
    "cost": lambda pull: -(pull.effort.cost_usd or 0),
    "sessions": lambda pull: -pull.effort.sessions,
}
"""Keys to sort merged PRs by."""


def efforts_of_pulls(tables: Tables) -> dict[Pull, Effort]:
    """Of every PR that has a session."""
    rows = tables.rows(
        f"""SELECT repo, number, count(DISTINCT session_id), sum(cost_usd) FROM (
            SELECT repo, number, session_id, cost_usd FROM {cost_sums(tables)}
            UNION ALL SELECT repo, number, session_id, NULL FROM pr_links
        ) WHERE number IS NOT NULL GROUP BY ALL"""
    )
    return {(repo, number): Effort(sessions, cost) for repo, number, sessions, cost in rows}


def list_open(tables: Tables, filters: Filters, efforts: Mapping[Pull, Effort]) -> list[ListedPull]:
    """The user's own, the latest first."""
    rows = tables.rows(
        f"""SELECT repo, number, title, opened_at FROM (
            FROM pull_requests WHERE state = 'open' AND is_mine AND {filters.pull_condition()}
        ) LEFT JOIN pr_details USING (repo, number) WHERE {filters.period("opened_at")}
        ORDER BY opened_at DESC NULLS LAST, number DESC LIMIT {_MOST_OPEN}"""
    )
    return [
        ListedPull(repo, number, title, at, efforts.get((repo, number), Effort()))
        for repo, number, title, at in rows
    ]


def list_merged(
    tables: Tables, filters: Filters, efforts: Mapping[Pull, Effort]
) -> list[ListedPull]:
    """Those that `merged_pulls` gives, in its order."""
    rows = tables.rows(
        f"""SELECT repo, number, title, merged_at, is_mine FROM pull_requests
        WHERE state = 'merged' AND {filters.pull_condition()} AND {filters.period("merged_at")}
        ORDER BY merged_at DESC NULLS LAST, repo, number"""
    )
    return [
        ListedPull(repo, number, title, at, efforts.get((repo, number), Effort()))
        for repo, number, title, at, is_mine in rows
        if is_mine or filters.pr or (repo, number) in efforts
    ]
