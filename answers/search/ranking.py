"""The SQL that finds and ranks hits. Reading the text costs the most, so it is read only once."""

from collections.abc import Collection
from typing import Any

from hindlog.answers.search.patterns import Patterns
from hindlog.store.tables.query import Tables
from hindlog.store.tables.schema import MESSAGES, TOOL_CALLS, Table
from hindlog.store.tables.sql import literal

# Where text can be, and how much a hit there counts. The last two are of tool calls.
KINDS = {
    "prompt": 3.0,
    "feedback": 3.0,
    "command": 2.0,
    "reply": 2.0,
    "plan": 2.0,
    "delegation": 1.0,
    "summary": 1.0,
    "reasoning": 0.5,
    "error": 1.0,
    "context": 0.0,
    "interrupt": 0.0,
    "pr_link": 0.0,
    "stub": 0.0,
    "input": 0.5,
    "output": 0.0,
}

_ARGUMENTS = """CASE WHEN starts_with(input, '{') AND json_valid(input)
    THEN array_to_string(json_extract_string(input, '$.*'), chr(10)) ELSE input END"""
_ROW_COLUMNS = "session_id, root_session_id, seq, ts, root_turn, undone"
_LATEST = "ts DESC NULLS LAST, session_id, seq"
_BREVITY = "-0.25 * ln(greatest(strlen({}), 200) / 200)"
# An error is better found where it happened than in the source that spells it.
_HAPPENED = "coalesce(failed, false)::INT + (tool_calls.kind = 'shell')::INT"
_MOST_FOR_HAPPENING = 2
_SHORTLIST = 1000
"""Of a very common word's hits, only so many are scored in full."""


def matches_sql(column: str, patterns: Patterns) -> str:
    return " AND ".join(f"regexp_matches({column}, {literal(p)})" for p in patterns.required)


def score_sql(patterns: Patterns) -> str:
    """Over the columns `text` and `weight`."""
    return _score(*_bonuses(patterns))


def _bonuses(patterns: Patterns) -> list[str]:
    """SQL for what the column `text` earns of each, the largest first."""
    bonuses = sorted(patterns.bonuses, key=lambda bonus: -bonus.worth)
    return [f"{b.worth} * regexp_matches(text, {literal(b.pattern)})::INT" for b in bonuses]


def _score(*bonuses: str) -> str:
    return f"round({' + '.join(['weight', *bonuses, _BREVITY.format('text')])}, 2)::DOUBLE"


def best_rows(
    tables: Tables,
    patterns: Patterns,
    kinds: Collection[str],
    where: str,
    limit: int,
    roots: Collection[str] | None = None,
) -> list[dict[str, Any]]:
    """Messages go first. Tool text, which is ten times as large, is passed over if it cannot win.

    If all hits are known to lie in some top-level sessions, only the parts of these `roots` are read.
    """
    rows: list[dict[str, Any]] = []

    def add(
        table: Table, column: str, *, weight: str, fields: str, text: str = "", test: str = "true"
    ) -> None:
        """Search one column, and keep the best rows so far. `text` is SQL that makes it readable."""
        text = text or column
        # DuckDB may reorder an AND but not a CASE, so with CASE the cheap tests come first.
        exact = matches_sql(text, patterns)
        if patterns.hint:
            exact = f"CASE WHEN regexp_matches({column}, {literal(patterns.hint)}) THEN {exact} END"
        if len(rows) == limit and text == column:
            best = f"{weight} + {most_bonus} + {_BREVITY.format(column)}"
            exact = f"CASE WHEN {best} > {rows[-1]['score']} THEN {exact} END"
        hits = f"""SELECT {_ROW_COLUMNS}, {text} AS text, {weight} AS weight, {fields}
            FROM {table.name} WHERE {where} AND {test} AND {exact}"""
        # The largest bonus alone makes the shortlist. It is a column, as it is slow to compile.
        sql = f"""SELECT *, {_score("bonus", *other_bonuses)} AS score FROM (
            FROM (SELECT *, {largest_bonus} AS bonus FROM ({hits}))
            ORDER BY {_score("bonus")} DESC, {_LATEST} LIMIT {max(limit, _SHORTLIST):d}
        ) ORDER BY score DESC, {_LATEST} LIMIT {limit:d}"""
        rows.extend(tables.dicts(sql) if roots is None else tables.family_dicts(table, roots, sql))
        rows.sort(key=lambda row: -row["score"])
        del rows[limit:]

    def can_win(weight: float) -> bool:
        return len(rows) < limit or round(weight + most_bonus, 2) > rows[-1]["score"]

    largest_bonus, *other_bonuses = _bonuses(patterns) or ["0"]
    most_bonus = sum(bonus.worth for bonus in patterns.bonuses)
    if said := [kind for kind in kinds if kind not in ("input", "output")]:
        weight = f"CASE kind {' '.join(f'WHEN {literal(k)} THEN {KINDS[k]}' for k in said)} END"
        fields = "kind, NULL AS tool, NULL AS call_id, NULL AS input"
        # DuckDB tests this while it reads, but IN only once it has decoded every row's text.
        add(MESSAGES, "text", weight=weight, fields=fields, test=f"{weight} IS NOT NULL")
    if "output" in kinds and can_win(KINDS["output"] + _MOST_FOR_HAPPENING):
        fields = "'output' AS kind, tool, call_id, NULL AS input"
        add(TOOL_CALLS, "output", weight=f"{KINDS['output']} + {_HAPPENED}", fields=fields)
    if "input" in kinds and can_win(KINDS["input"]):
        fields = "'input' AS kind, tool, call_id, input"
        add(TOOL_CALLS, "input", weight=str(KINDS["input"]), fields=fields, text=_ARGUMENTS)
    return rows
