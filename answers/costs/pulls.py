"""The PRs that merged, each with its sessions, its reviews and its whole cost."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from hindlog.answers.costs.sums import cost_sums
from hindlog.answers.filters import Filters
from hindlog.store.tables.link_views import costs_of_pulls
from hindlog.store.tables.query import Tables


class Sort(StrEnum):
    MERGED = "merged"
    COST = "cost"
    TOKENS = "tokens"
    SESSIONS = "sessions"
    NUMBER = "number"


@dataclass(frozen=True)
class PullSession:
    session_id: str
    agent: str | None
    role: str
    confidence: str | None
    """None for a session that planned the PR or saw it through: it has a cost, but no link."""
    tokens: int | None
    cost_usd: float | None


@dataclass(frozen=True)
class MergedPull:
    """A row of `pr_costs` and more. Without a session, its tokens and costs are None."""

    repo: str
    number: int
    title: str | None
    url: str | None
    author: str | None
    merged_at: datetime | None
    reviewed: bool
    """A session reviewed it."""
    forge_reviews: int
    """Reviews on the forge by others than its author, as far as the forge was asked."""
    build_sessions: int
    build_tokens: int | None
    build_cost_usd: float | None
    review_sessions: int
    review_tokens: int | None
    review_cost_usd: float | None
    tokens: int | None
    cost_usd: float | None
    unpriced_tokens: int | None
    sessions: list[PullSession]
    """One for each session and role."""

    def session_count(self) -> int:
        return len({session.session_id for session in self.sessions})


@dataclass(frozen=True)
class PullsTotal:
    pull_requests: int
    reviewed: int
    tokens: int
    cost_usd: float | None
    unpriced_tokens: int


_SORT_KEYS: dict[Sort, Callable[[MergedPull], float | None]] = {
    Sort.MERGED: lambda pull: pull.merged_at.timestamp() if pull.merged_at else None,
    Sort.COST: lambda pull: pull.cost_usd,
    Sort.TOKENS: lambda pull: pull.tokens,
    Sort.SESSIONS: MergedPull.session_count,
    Sort.NUMBER: lambda pull: pull.number,
}


def merged_pulls(tables: Tables, filters: Filters, *, everyones: bool = False) -> list[MergedPull]:
    """Those merged in the period that have a session or are the user's own, the latest first.

    A PR that is asked for by its number is given whoever made it.
    """
    whose = "true" if everyones or filters.pr else "(is_mine OR build_sessions IS NOT NULL)"
    rows = tables.dicts(
        f"""SELECT repo, number, p.title, url, author, p.merged_at,
            coalesce(review_sessions, 0) > 0 AS reviewed, coalesce(forge_reviews, 0) AS forge_reviews,
            coalesce(build_sessions, 0) AS build_sessions, build_tokens, build_cost_usd,
            coalesce(review_sessions, 0) AS review_sessions, review_tokens, review_cost_usd,
            tokens, cost_usd, unpriced_tokens
        FROM (FROM pull_requests WHERE state = 'merged' AND {filters.pull_condition()}) p
        LEFT JOIN ({costs_of_pulls(cost_sums(tables))}) c USING (repo, number)
        LEFT JOIN (
            SELECT repo, number, count(*) AS forge_reviews
            FROM pr_reviews r JOIN pull_requests p USING (repo, number)
            WHERE r.author IS DISTINCT FROM p.author GROUP BY ALL
        ) f USING (repo, number)
        WHERE {whose} AND {filters.period("p.merged_at")}
        ORDER BY p.merged_at DESC NULLS LAST, repo, number"""
    )
    sessions = _sessions_by_pull(tables) if rows else {}
    return [
        MergedPull(**row, sessions=sessions.get((row["repo"], row["number"]), [])) for row in rows
    ]


def sorted_pulls(pulls: list[MergedPull], sort: Sort, *, reverse: bool = False) -> list[MergedPull]:
    """The latest or largest first, or with `reverse` last. Unknown values always come last."""
    key = _SORT_KEYS[sort]
    known = [pull for pull in pulls if key(pull) is not None]
    known.sort(key=lambda pull: key(pull) or 0, reverse=not reverse)
    return known + [pull for pull in pulls if key(pull) is None]


def total_of(pulls: list[MergedPull]) -> PullsTotal:
    return PullsTotal(
        pull_requests=len(pulls),
        reviewed=sum(pull.reviewed for pull in pulls),
        tokens=sum(pull.tokens or 0 for pull in pulls),
        cost_usd=sum_of_known(pull.cost_usd for pull in pulls),
        unpriced_tokens=sum(pull.unpriced_tokens or 0 for pull in pulls),
    )


def sum_of_known(costs: Iterable[float | None]) -> float | None:
    """As SQL's `sum`: None, not 0, if nothing is known."""
    known = [cost for cost in costs if cost is not None]
    return sum(known) if known else None


def _sessions_by_pull(tables: Tables) -> dict[tuple[str, int], list[PullSession]]:
    rows = tables.dicts(
        f"""SELECT repo, number, session_id, s.agent, role, l.confidence, c.tokens, c.cost_usd
        FROM (
            SELECT repo, number, session_id, role, confidence FROM pr_links UNION ALL
            SELECT repo, number, session_id, 'reviewer', 'likely' FROM pr_links WHERE review_turn > 0
        ) l FULL JOIN (
            SELECT repo, number, session_id, role, sum(tokens) AS tokens, sum(cost_usd) AS cost_usd
            FROM {cost_sums(tables)} WHERE number IS NOT NULL GROUP BY ALL
        ) c USING (repo, number, session_id, role) LEFT JOIN sessions s USING (session_id)
        ORDER BY role, s.started_at, session_id"""
    )
    sessions = defaultdict(list)
    for row in rows:
        pull = row.pop("repo"), row.pop("number")
        sessions[pull].append(PullSession(**row))
    return sessions
