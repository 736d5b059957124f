"""Tokens and cost, divided by time, model, agent, project or PR. Each division has the same total."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from hindlog.answers.costs.days import with_local_day
from hindlog.answers.costs.sums import TOKEN_KINDS, cost_sums
from hindlog.answers.filters import Filters
from hindlog.store.tables.query import Tables
from hindlog.store.tables.schema import MESSAGES
from hindlog.store.tables.sql import one_of

Row = dict[str, Any]
"""Figures by name, as `report --json` prints them."""

SEVERAL = "(several)"
"""Stands for the repository of a turn that worked in more than one."""

_SUMS = f"""count(DISTINCT session_id) AS sessions,
    coalesce(round(sum(share * responses)), 0)::BIGINT AS responses,
    {", ".join(f"round(sum({kind}))::HUGEINT AS {kind}" for kind in TOKEN_KINDS)},
    coalesce(sum(tokens), 0) AS tokens, sum(cost_usd) AS cost_usd,
    coalesce(sum(tokens) FILTER (cost_usd IS NULL), 0) AS unpriced_tokens,
    coalesce(ceil(round(sum(share * responses) FILTER (output_is_lower_bound), 6)), 0)::BIGINT
        AS lower_bound_responses"""
_DEAREST_FIRST = "cost_usd DESC NULLS LAST, tokens DESC, 1"


class By(StrEnum):
    DAY = "day"
    WEEK = "week"
    MONTH = "month"
    MODEL = "model"
    AGENT = "agent"
    PROJECT = "project"
    PR = "pr"


_PERIOD_NAMES = {
    By.DAY: "day::VARCHAR",
    By.WEEK: "date_trunc('week', day)::DATE::VARCHAR",
    By.MONTH: "strftime(day, '%Y-%m')",
}


@dataclass(frozen=True)
class Amount:
    sessions: int
    """Top-level sessions with a response. One can count in several groups."""
    responses: int
    input_tokens: int | None
    cache_read_tokens: int | None
    cache_write_tokens: int | None
    output_tokens: int | None
    tokens: int
    cost_usd: float | None
    """Of the tokens that have a price; None if none has."""
    unpriced_tokens: int
    lower_bound_responses: int
    """Those whose final token counts were never saved."""


@dataclass(frozen=True)
class Group(Amount):
    name: str | None
    """A day, a week's Monday, `2026-03`, a model, an agent, a project or `repo#12`.

    None if it is unknown, and for work that went into no PR.
    """
    repo: str | None = None
    """This and the rest are set only in a division by PR."""
    number: int | None = None
    title: str | None = None
    outcome: str | None = None


@dataclass(frozen=True)
class Cost:
    by: By
    groups: list[Group]
    """Periods in their order, and all else the dearest first."""
    total: Amount
    unpriced_models: list[str]
    """Those with unpriced tokens, the most first. A tier is in brackets: `big-model (fast)`.

    So is `no input count`, where a price would not help.
    """
    sessions_without_counts: int
    """Those in which the agent answered and saved no tokens at all. No figure includes them."""


def cost(tables: Tables, filters: Filters, by: By = By.DAY) -> Cost:
    responses = _chosen(tables, filters)
    if by in _PERIOD_NAMES:
        dated = with_local_day(tables, responses)
        rows = _sums(tables, f"{_PERIOD_NAMES[by]} AS name", dated, order="name")
    elif by is By.MODEL:
        rows = _sums(tables, "model AS name", responses)
    elif by is By.AGENT:
        rows = _sums(tables, "agent AS name", _with_agent(responses))
    elif by is By.PROJECT:
        rows = _sums(tables, "project AS name", _with_project(tables, responses))
    else:
        rows = _by_pull(tables, responses)
    total = Amount(**_total(tables, responses))
    unpriced = _unpriced_models(tables, responses) if total.unpriced_tokens else []
    return Cost(
        by, [Group(**row) for row in rows], total, unpriced, _without_counts(tables, filters)
    )


def report_figures(tables: Tables, filters: Filters) -> Row:
    """The `totals`, and lists such as `by_day` that each add up to them."""
    responses = _chosen(tables, filters)
    dated = with_local_day(tables, responses)
    return {
        "totals": _total(tables, responses),
        "by_day": _sums(tables, "day", dated, order="day"),
        "by_day_and_model": _sums(tables, "day, model", dated, order="day, model"),
        "by_model": _sums(tables, "model", responses),
        "by_repo": _sums(tables, "project AS repo", _with_project(tables, responses)),
        "by_outcome": _sums(tables, "outcome", responses),
    }


def _chosen(tables: Tables, filters: Filters) -> str:
    """The chosen sessions' responses in the period. For a PR, only their part that went into it."""
    tests = [filters.period()]
    if filters.pr:
        tests.append(Filters(pr=filters.pr, repo=filters.repo).pull_condition())
    return f"(FROM {cost_sums(tables, filters)} WHERE {' AND '.join(tests)})"


def _total(tables: Tables, source: str) -> Row:
    return tables.dicts(f"SELECT {_SUMS} FROM {source}")[0]


def _sums(tables: Tables, keys: str, source: str, order: str = _DEAREST_FIRST) -> list[Row]:
    return tables.dicts(
        f"FROM (SELECT {keys}, {_SUMS} FROM {source} GROUP BY ALL) ORDER BY {order}"
    )


def _with_agent(source: str) -> str:
    """A subagent's parent may be missing from `sessions`, so any member of the family tells."""
    return f"""(SELECT r.*, s.agent FROM {source} r LEFT JOIN (
        SELECT root_session_id, min(agent) AS agent FROM sessions GROUP BY 1
    ) s ON s.root_session_id = r.session_id)"""


def _with_project(tables: Tables, source: str) -> str:
    """A turn goes to the repository that it worked in, else to its session's, else to its folder."""
    only = f"CASE WHEN min(repo) = max(repo) THEN min(repo) ELSE '{SEVERAL}' END"
    # Most sessions have one repository, and then their calls need not be read.
    several = tables.rows(
        """SELECT session_id FROM session_checkouts c FULL JOIN session_repos r USING (session_id)
        WHERE c.repo IS NOT NULL AND c.repo IS DISTINCT FROM r.repo GROUP BY 1"""
    )
    turns = tables.hold(
        "turn_projects",
        f"""SELECT session_id, turn, {only} AS project FROM turn_repos
        WHERE {one_of("session_id", (name for (name,) in several))} GROUP BY 1, 2""",
    )
    return f"""(SELECT r.*, coalesce(t.project, p.project, s.cwd) AS project FROM {source} r
        LEFT JOIN {turns} t
            ON t.session_id = r.session_id AND t.turn = r.turn
        LEFT JOIN (SELECT session_id, {only} AS project FROM session_repos GROUP BY 1) p
            ON p.session_id = r.session_id
        LEFT JOIN sessions s ON s.session_id = r.session_id)"""


def _by_pull(tables: Tables, source: str) -> list[Row]:
    """Each PR, merged or not, and then what went into none, by its outcome."""
    titled = f"""(SELECT r.* REPLACE (CASE WHEN r.number IS NOT NULL THEN r.repo END AS repo), p.title
        FROM {source} r
        LEFT JOIN pull_requests p ON p.repo = r.repo AND p.number = r.number)"""
    keys = "repo || '#' || number AS name, repo, number, title, outcome"
    return _sums(tables, keys, titled, order=f"number IS NULL, {_DEAREST_FIRST}, outcome")


def _without_counts(tables: Tables, filters: Filters) -> int:
    uncounted = tables.rows(
        f"""SELECT root_session_id FROM sessions WHERE {filters.condition()} EXCEPT
        SELECT session_id FROM {cost_sums(tables, filters)} WHERE output_tokens IS NOT NULL"""
    )
    roots = [root for (root,) in uncounted]
    [(count,)] = tables.family_rows(
        MESSAGES,
        roots,
        f"""SELECT count(DISTINCT root_session_id) FROM messages
        WHERE kind = 'reply' AND {one_of("root_session_id", roots)}""",
    )
    return int(count)


def _unpriced_models(tables: Tables, source: str) -> list[str]:
    rows = tables.rows(
        f"""SELECT model || coalesce(' (' || cause || ')', '')
        FROM {source} WHERE cost_usd IS NULL AND tokens > 0 AND model IS NOT NULL
        GROUP BY 1 ORDER BY sum(tokens) DESC, 1"""
    )
    return [name for (name,) in rows]
