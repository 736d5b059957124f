"""The user's own days, in SQL.

DuckDB would need the zone's name, which not every system tells. So Python finds the midnights, by
the rules with which it shows every other time, and a row takes the last one before it.
"""

from datetime import date, datetime, time, timedelta

from hindlog.store.tables.query import Tables

# A broken clock can give a year for which the system has no local time.
_IS_PLAUSIBLE = "ts >= '1971-01-01' AND ts < '3000-01-01'"
_DAY_MS = 24 * 3600 * 1000


def with_local_day(tables: Tables, source: str) -> str:
    """The rows of a subquery that has `ts`, with a column `day`. It is NULL if `ts` is unknown."""
    utc_days = tables.rows(
        f"SELECT DISTINCT epoch_ms(ts) // {_DAY_MS} FROM {source} WHERE {_IS_PLAUSIBLE}"
    )
    days = {date(1970, 1, 1) + timedelta(n + shift) for (n,) in utc_days for shift in (-1, 0, 1)}
    if not days:
        return f"(SELECT *, NULL::DATE AS day FROM {source})"
    midnights = ", ".join(f"({_midnight_ms(day)}, '{day}')" for day in sorted(days))
    return f"""(SELECT r.*, CASE WHEN {_IS_PLAUSIBLE} THEN m.day::DATE END AS day FROM {source} r
        ASOF LEFT JOIN (VALUES {midnights}) m(start_ms, day) ON epoch_ms(r.ts) >= m.start_ms)"""


def _midnight_ms(day: date) -> int:
    return int(datetime.combine(day, time()).timestamp()) * 1000
