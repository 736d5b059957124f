"""The views over the link tables: costs, unlinked PRs, unmerged work and test runs."""

from collections.abc import Callable

from hindlog.base.paths import fold_sql
from hindlog.store.tables.link_schema import (
    CALLER,
    ITEM,
    MERGED_AT,
    NUMBER,
    OUTCOME,
    REPO,
    SESSION,
    TITLE,
    TURN,
    URL,
)
from hindlog.store.tables.schema import BOOL, INT, REAL, TEXT, TIME, View, columns

_COST = ("cost_usd", REAL, "A list-price estimate, of the responses whose price is known")
_TOKENS = ("tokens", INT, "Input, cache and output tokens, subagents included")
_UNPRICED = ("unpriced_tokens", INT, "The part of tokens that has no price, and adds no cost")
_UNPRICED_SUM = "CAST(sum(CASE WHEN cost_usd IS NULL THEN tokens ELSE 0 END) AS BIGINT)"


def _turn_repos(starts_with: str, fold: Callable[[str], str]) -> str:
    return f"""SELECT DISTINCT c.session_id, p.root_turn AS turn, c.repo
FROM session_checkouts c JOIN (
    SELECT root_session_id, root_turn, path FROM edits
    UNION SELECT root_session_id, root_turn, cwd FROM tool_calls
) p ON p.root_session_id = c.session_id
    AND {starts_with}({fold("p.path")} || '/', {fold("c.directory")} || '/')"""


def _fold_in_spark(column: str) -> str:
    """As `fold_sql`, but for the spelling of accents, which Spark has no function to even out."""
    return f"lower(replace({column}, chr(92), '/'))"


TURN_REPOS = View(
    "turn_repos",
    "One row per turn and known repository in which it ran a tool or edited a file",
    columns(SESSION, TURN, REPO),
    _turn_repos("starts_with", fold_sql),
    spark_sql=_turn_repos("startswith", _fold_in_spark),
)


def divided_responses(responses: str, also: tuple[str, ...] = ()) -> str:
    """`response_costs` from a table like `usage`, with some more of its columns.

    Running totals are rounded, not single responses, so that a turn is divided as if it were one.
    """
    kept = "".join(f", {column}" for column in also)
    return f"""SELECT session_id, turn, call_session_id, seq, ts, model,
    repo, number, role, outcome, share,
    CAST(floor(so_far * (share_before + share)) - floor(so_far * share_before)
        - floor((so_far - tokens) * (share_before + share))
        + floor((so_far - tokens) * share_before) AS BIGINT) AS tokens,
    cost_usd * share AS cost_usd, input_tokens * share AS input_tokens,
    cache_read_tokens * share AS cache_read_tokens,
    cache_write_tokens * share AS cache_write_tokens, output_tokens * share AS output_tokens,
    output_is_lower_bound{kept}
FROM (SELECT *, sum(tokens) OVER (
    PARTITION BY session_id, turn, stretch, share_before, share
    ORDER BY call_session_id, seq, model, tokens ROWS UNBOUNDED PRECEDING
) AS so_far FROM (
    SELECT u.root_session_id AS session_id, u.root_turn AS turn, u.session_id AS call_session_id,
        u.seq, u.ts, u.model, u.cost_usd, concat(s.call_session_id, ' ', s.from_seq) AS stretch,
        u.input_tokens, u.cache_read_tokens, u.cache_write_tokens, u.output_tokens,
        u.output_is_lower_bound{kept},
        coalesce(u.input_tokens, 0) + coalesce(u.cache_read_tokens, 0)
            + coalesce(u.cache_write_tokens, 0) + coalesce(u.output_tokens, 0) AS tokens,
        coalesce(s.repo, t.repo) AS repo, coalesce(s.number, t.number) AS number,
        coalesce(s.role, t.role) AS role, coalesce(s.outcome, t.outcome, 'none') AS outcome,
        coalesce(s.share, t.share, 1) AS share,
        coalesce(s.share_before, t.share_before, 0) AS share_before
    FROM {responses} u
    LEFT JOIN stretch_allocations s ON s.call_session_id = u.session_id AND s.turn = u.root_turn
        AND u.seq >= s.from_seq AND u.seq < coalesce(s.until_seq, 9223372036854775807)
    LEFT JOIN turn_allocations t ON t.session_id = u.root_session_id
        AND t.turn = CASE WHEN s.outcome IS NULL THEN u.root_turn END
) r) w"""


RESPONSE_COSTS = View(
    "response_costs",
    "Every token in usage, once: one row per response and thing that it went into",
    columns(
        SESSION,
        TURN,
        CALLER,
        ("seq", INT, "As in usage"),
        ("ts", TIME, "As in usage"),
        ("model", TEXT, "As in usage"),
        *ITEM,
        ("share", REAL, "This row's part of the response"),
        ("tokens", INT, "That part of its input, cache and output tokens"),
        _COST,
        ("input_tokens", REAL, "That part of usage.input_tokens, not rounded"),
        ("cache_read_tokens", REAL, "Likewise"),
        ("cache_write_tokens", REAL, "Likewise"),
        ("output_tokens", REAL, "Likewise"),
        ("output_is_lower_bound", BOOL, "As in usage"),
    ),
    divided_responses("usage"),
)

TURN_COSTS = View(
    "turn_costs",
    "Every token in usage, once: one row per turn and thing that it went into",
    columns(SESSION, TURN, *ITEM, _TOKENS, _COST, _UNPRICED),
    f"""SELECT session_id, turn, repo, number, role, outcome,
    CAST(sum(tokens) AS BIGINT) AS tokens, sum(cost_usd) AS cost_usd,
    {_UNPRICED_SUM} AS unpriced_tokens
FROM response_costs GROUP BY session_id, turn, repo, number, role, outcome""",
)


def costs_of_pulls(costs: str) -> str:
    """`pr_costs` from a table like `response_costs`."""
    return f"""SELECT p.repo, p.number, p.title, p.merged_at,
    coalesce(l.build_sessions, 0) AS build_sessions, c.build_tokens, c.build_cost_usd,
    coalesce(l.review_sessions, 0) AS review_sessions, c.review_tokens, c.review_cost_usd,
    c.tokens, c.cost_usd, c.unpriced_tokens
FROM pull_requests p LEFT JOIN (
    SELECT repo, number, count(CASE WHEN role = 'author' THEN 1 END) AS build_sessions,
        count(CASE WHEN role = 'reviewer' THEN 1 ELSE review_turn END) AS review_sessions
    FROM pr_links GROUP BY repo, number
) l ON l.repo = p.repo AND l.number = p.number LEFT JOIN (
    SELECT repo, number, CAST(sum(tokens) AS BIGINT) AS tokens, sum(cost_usd) AS cost_usd,
        {_UNPRICED_SUM} AS unpriced_tokens,
        CAST(sum(CASE WHEN role = 'author' THEN tokens ELSE 0 END) AS BIGINT) AS build_tokens,
        sum(CASE WHEN role = 'author' THEN cost_usd END) AS build_cost_usd,
        CAST(sum(CASE WHEN role = 'reviewer' THEN tokens ELSE 0 END) AS BIGINT) AS review_tokens,
        sum(CASE WHEN role = 'reviewer' THEN cost_usd END) AS review_cost_usd
    FROM {costs} GROUP BY repo, number
) c ON c.repo = p.repo AND c.number = p.number
WHERE p.state = 'merged' AND coalesce(l.number, c.number) IS NOT NULL"""


PR_COSTS = View(
    "pr_costs",
    "One row per merged PR that has a session. With unmerged_work, it adds up to all of usage",
    columns(
        REPO,
        NUMBER,
        TITLE,
        MERGED_AT,
        ("build_sessions", INT, "How many sessions are its authors"),
        ("build_tokens", INT, "The tokens that planned it, built it and saw it through"),
        ("build_cost_usd", REAL, "What those cost"),
        (
            "review_sessions",
            INT,
            "How many sessions reviewed it. One whose fix was kept is in both",
        ),
        ("review_tokens", INT, "The tokens that reviewed it"),
        ("review_cost_usd", REAL, "What those cost"),
        _TOKENS,
        _COST,
        _UNPRICED,
    ),
    costs_of_pulls("response_costs"),
)

UNLINKED_PRS = View(
    "unlinked_prs",
    "One row per merged PR that no session is known to have built",
    columns(
        REPO,
        NUMBER,
        TITLE,
        URL,
        MERGED_AT,
        ("author", TEXT, "As in pull_requests"),
        ("is_mine", BOOL, "Its author is one of your git identities"),
        ("predates_archive", BOOL, "It was merged before the oldest transcript began"),
    ),
    """SELECT p.repo, p.number, p.title, p.url, p.merged_at, p.author, p.is_mine,
    p.merged_at < (SELECT min(started_at) FROM sessions) AS predates_archive
FROM pull_requests p
WHERE p.state = 'merged' AND NOT EXISTS (
    SELECT 1 FROM pr_links l WHERE l.repo = p.repo AND l.number = p.number AND l.role = 'author'
)""",
)

UNMERGED_WORK = View(
    "unmerged_work",
    "The tokens that went into no merged PR: one row per session and outcome",
    columns(
        SESSION,
        ("agent", TEXT, "As in sessions"),
        ("title", TEXT, "As in sessions"),
        ("ended_at", TIME, "As in sessions"),
        OUTCOME,
        ("turns", INT, "How many turns"),
        _TOKENS,
        _COST,
        _UNPRICED,
    ),
    """SELECT c.session_id, s.agent, s.title, s.ended_at, c.outcome, c.turns, c.tokens, c.cost_usd,
    c.unpriced_tokens
FROM (
    SELECT session_id, outcome, count(DISTINCT turn) AS turns,
        CAST(sum(tokens) AS BIGINT) AS tokens, sum(cost_usd) AS cost_usd,
        CAST(sum(unpriced_tokens) AS BIGINT) AS unpriced_tokens
    FROM turn_costs WHERE outcome <> 'merged_pr' GROUP BY session_id, outcome
) c LEFT JOIN sessions s ON s.session_id = c.session_id""",
)

TEST_RUNS = View(
    "test_runs",
    "One row per call that ran tests. Join turn_allocations on session_id and turn for a PR's",
    columns(
        SESSION,
        TURN,
        ("ts", TIME, "When it began"),
        ("command", TEXT, "The whole command line"),
        ("result", TEXT, "pass, fail or unknown, by the output and the runner's own exit status"),
        ("evidence", TEXT, "What the result rests on, in plain words"),
        ("call_session_id", TEXT, "The session or subagent that made the call"),
        ("call_id", TEXT, "As in tool_calls"),
    ),
    """SELECT root_session_id AS session_id, root_turn AS turn, ts, command, test_result AS result,
    test_evidence AS evidence, session_id AS call_session_id, call_id
FROM tool_calls WHERE test_result IS NOT NULL""",
)

LINK_VIEWS: tuple[View, ...] = (
    TURN_REPOS,
    RESPONSE_COSTS,
    TURN_COSTS,
    PR_COSTS,
    UNLINKED_PRS,
    UNMERGED_WORK,
    TEST_RUNS,
)
