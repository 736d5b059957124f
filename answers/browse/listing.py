"""Top-level sessions, a page at a time, each with its cost and its PRs."""

from collections import defaultdict
from datetime import datetime
from typing import NamedTuple

from hindlog.answers.filters import Filters
from hindlog.answers.sessions import LISTED, title_of
from hindlog.store.tables.query import Tables
from hindlog.store.tables.sql import literal, one_of

ORDERS = {
    "recent": "ended_at DESC NULLS LAST",
    "cost": "cost_usd DESC NULLS LAST",
    "turns": "turns DESC NULLS LAST",
}


class ListedSession(NamedTuple):
    session_id: str
    title: str
    agent: str | None
    cwd: str | None
    git_branch: str | None
    ended_at: datetime | None
    turns: int | None
    cost_usd: float | None
    """Of the chosen period and model only, so that a list adds up to the bar that led to it."""
    pulls: list[tuple[str, int]]


class Listing(NamedTuple):
    sessions: list[ListedSession]
    total: int
    cost_usd: float | None


def list_page(
    tables: Tables, filters: Filters, model: str | None, order: str, wanted: range
) -> Listing:
    """`order` is a key of `ORDERS`, and `wanted` counts from 0."""
    of_model = f"model = {literal(model)}" if model else "true"
    costs = tables.hold(
        "session_costs",
        f"""SELECT root_session_id, sum(cost_usd) AS cost_usd FROM usage
        WHERE {filters.period()} AND {of_model} GROUP BY 1""",
    )
    rows = tables.dicts(
        f"""SELECT session_id, title, first_prompt, agent, cwd, git_branch, ended_at, turns,
            cost_usd, count(*) OVER () AS total, sum(cost_usd) OVER () AS total_cost_usd
        FROM (FROM sessions WHERE {LISTED} AND {filters.condition()})
        {"JOIN" if model else "LEFT JOIN"} {costs} USING (root_session_id)
        ORDER BY {ORDERS[order]}, session_id LIMIT {len(wanted)} OFFSET {wanted.start}"""
    )
    pulls = defaultdict(list)
    for session_id, repo, number in tables.rows(
        f"""SELECT DISTINCT session_id, repo, number FROM pr_links
        WHERE {one_of("session_id", (row["session_id"] for row in rows))} ORDER BY ALL"""
    ):
        pulls[session_id].append((repo, number))
    sessions = []
    for row in rows:
        row.update(title=title_of(row), pulls=pulls[row["session_id"]])
        sessions.append(ListedSession(*(row[name] for name in ListedSession._fields)))
    if not rows:
        return Listing([], 0, None)
    return Listing(sessions, rows[0]["total"], rows[0]["total_cost_usd"])


class Choices(NamedTuple):
    """What a filter can be set to."""

    repos: list[str]
    agents: list[str]


def filter_choices(tables: Tables) -> Choices:
    repos = tables.rows("SELECT repo FROM repositories UNION SELECT repo FROM session_repos")
    agents = tables.rows("SELECT DISTINCT agent FROM sessions WHERE agent IS NOT NULL")
    return Choices(sorted(repo for (repo,) in repos), sorted(agent for (agent,) in agents))
