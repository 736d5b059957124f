"""What a change cost."""

from hindlog.answers.costs.sums import ALL_SUMS
from hindlog.answers.review.activity import Activity, Key
from hindlog.answers.review.model import Cost
from hindlog.store.tables.query import Tables
from hindlog.store.tables.schema import USAGE
from hindlog.store.tables.sql import literal, one_of


def cost_of(tables: Tables, key: Key, activity: Activity) -> Cost | None:
    """A PR's is as in `pr_costs`. Other commits have the turns that led to them in their sessions."""
    here = one_of("repo", [key.repo])
    if key.number:
        chosen = f"{here} AND number = {key.number:d}"
        rows = tables.rows(f"SELECT DISTINCT session_id FROM turn_allocations WHERE {chosen}")
        sessions = {session_id for (session_id,) in rows}
    else:
        spans = _spans(tables, key, activity)
        each = [
            f"session_id = {literal(s)} AND turn BETWEEN {a:d} AND {b:d}"
            for s, (a, b) in spans.items()
        ]
        chosen, sessions = f"{here} AND ({' OR '.join(each)})", set(spans)
    if not sessions:
        return None
    is_summed = tables.has_made(ALL_SUMS)
    sql = f"""SELECT sum(tokens), sum(cost_usd), sum(cost_usd) FILTER (role = 'author'),
            sum(cost_usd) FILTER (role = 'reviewer'), coalesce(sum(tokens) FILTER (cost_usd IS NULL), 0)
        FROM {ALL_SUMS if is_summed else "response_costs"}
        WHERE {one_of("session_id", sessions)} AND {chosen}"""
    [(tokens, *rest)] = tables.rows(sql) if is_summed else tables.family_rows(USAGE, sessions, sql)
    return Cost(tokens, *rest) if tokens else None


def _spans(tables: Tables, key: Key, activity: Activity) -> dict[str, tuple[int, int]]:
    """For each session, the turns between those that went into other commits.

    A session whose turns 2, 5 and 9 made three commits has turns 3 to 5 for the second. The last
    commit also gets all that follows it.
    """
    own: dict[str, list[int]] = {}
    for link in activity.links:
        own.setdefault(link["session_id"], []).extend(
            filter(None, (link["first_turn"], link["last_turn"]))
        )
    others = tables.rows(
        f"""SELECT DISTINCT session_id, turn FROM link_calls WHERE {one_of("session_id", own)}
            AND sha IS NOT NULL AND turn IS NOT NULL AND NOT {one_of("sha", key.shas)}"""
    )
    spans = {}
    for name, turns in own.items():
        if turns:
            theirs = [turn for session_id, turn in others if session_id == name]
            first = max((turn + 1 for turn in theirs if turn < min(turns)), default=1)
            goes_on = any(turn > max(turns) for turn in theirs)
            spans[name] = first, max(turns) if goes_on else 1 << 31
    return spans
