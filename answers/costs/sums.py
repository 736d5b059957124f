"""`response_costs` summed up: a table a tenth as long, from which every question of cost is answered.

A row stands for the responses of one model in one turn and one quarter of an hour. Every time zone
has its midnight on a quarter of an hour, so a row lies in one local day.
"""

from dataclasses import replace

from hindlog.answers.filters import Filters
from hindlog.store.tables.link_views import divided_responses
from hindlog.store.tables.query import Tables

TOKEN_KINDS = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")
ALL_SUMS = "cost_sums"
"""The table for all sessions. A server soon has it, and then need not read `usage` again."""
_QUARTER_HOUR_MS = 15 * 60 * 1000
_DIVIDED_TURNS = """SELECT session_id, turn FROM turn_allocations WHERE share < 1
    UNION SELECT session_id, turn FROM stretch_allocations"""


def cost_sums(tables: Tables, filters: Filters | None = None) -> str:
    """What to select from for the chosen sessions, whole. The filters' PR is not looked at.

    It has the columns of `response_costs`, and no row lies on both sides of the filters' dates.
    Besides, `responses` says how many a row stands for, and `cause` may say why they have no price.
    """
    filters = replace(filters or Filters(), pr=None)
    dates = filter(None, (filters.since, filters.until))
    cuts_rows = any(date.timestamp() * 1000 % _QUARTER_HOUR_MS for date in dates)
    if filters and tables.has_made(ALL_SUMS) and not cuts_rows:
        return f"(FROM {ALL_SUMS} WHERE {filters.condition('session_id')})"
    sums = ", ".join(f"sum({kind})::BIGINT AS {kind}" for kind in TOKEN_KINDS)
    # In a turn that went into several things, the responses stay apart. Tokens are whole numbers,
    # and this way they are rounded just as in `response_costs`.
    summed = f"""(SELECT root_session_id, root_turn, model, output_is_lower_bound,
            CASE WHEN d.turn IS NOT NULL THEN u.session_id END AS session_id,
            CASE WHEN d.turn IS NOT NULL THEN u.seq END AS seq,
            CASE WHEN u.input_tokens IS NULL THEN 'no input count' ELSE tier END AS cause,
            epoch_ms(u.ts) // {_QUARTER_HOUR_MS}, {filters.period("u.ts")}, u.cost_usd IS NULL,
            min(u.ts) AS ts, count(*) AS responses, {sums}, sum(u.cost_usd) AS cost_usd
        FROM usage u LEFT JOIN ({_DIVIDED_TURNS}) d
            ON d.session_id = root_session_id AND d.turn = root_turn
        WHERE {filters.condition()} GROUP BY ALL)"""
    sql = divided_responses(summed, also=("responses", "cause"))
    return tables.hold("chosen_cost_sums" if filters else ALL_SUMS, sql)
