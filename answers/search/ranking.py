"""The SQL that finds and ranks hits. Reading the text costs the most, so it is read only once."""

from collections.abc import Collection
from typing import Any

from hindlog.answers.search.patterns import Patterns
from hindlog.store.tables.query import Tables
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


def score_sql(patterns: Patterns, *, roughly: bool = False) -> str:
    """Over the columns `text` and `weight`. Roughly, only the largest bonus is looked for."""
    bonuses = sorted(patterns.bonuses, key=lambda bonus: -bonus.worth)
    if roughly:
        bonuses = bonuses[:1]
    terms = [f"{b.worth} * regexp_matches(text, {literal(b.pattern)})::INT" for b in bonuses]
    return f"round({' + '.join(['weight', *terms, _BREVITY.format('text')])}, 2)::DOUBLE"


def best_rows(
    tables: Tables, patterns: Patterns, kinds: Collection[str], where: str, limit: int
) -> list[dict[str, Any]]:
    """Messages go first. Tool text, which is ten times as large, is passed over if it cannot win."""
    rows: list[dict[str, Any]] = []

    def add(
        table: str, column: str, *, weight: str, fields: str, text: str = "", test: str = "true"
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
        rows.extend(
            tables.dicts(
                f"""SELECT *, {score_sql(patterns)} AS score FROM (
                    FROM (
                        SELECT {_ROW_COLUMNS}, {text} AS text, {weight} AS weight, {fields}
                        FROM {table} WHERE {where} AND {test} AND {exact}
                    ) ORDER BY {score_sql(patterns, roughly=True)} DESC, {_LATEST}
                    LIMIT {max(limit, _SHORTLIST):d}
                ) ORDER BY score DESC, {_LATEST} LIMIT {limit:d}"""
            )
        )
        rows.sort(key=lambda row: -row["score"])
        del rows[limit:]

    def can_win(weight: float) -> bool:
        return len(rows) < limit or round(weight + most_bonus, 2) > rows[-1]["score"]

    most_bonus = sum(bonus.worth for bonus in patterns.bonuses)
    if said := [kind for kind in kinds if kind not in ("input", "output")]:
        weight = f"CASE kind {' '.join(f'WHEN {literal(k)} THEN {KINDS[k]}' for k in said)} END"
        fields = "kind, NULL AS tool, NULL AS call_id, NULL AS input"
        # DuckDB tests this while it reads, but IN only once it has decoded every row's text.
        add("messages", "text", weight=weight, fields=fields, test=f"{weight} IS NOT NULL")
    if "output" in kinds and can_win(KINDS["output"] + _MOST_FOR_HAPPENING):
        fields = "'output' AS kind, tool, call_id, NULL AS input"
        add("tool_calls", "output", weight=f"{KINDS['output']} + {_HAPPENED}", fields=fields)
    if "input" in kinds and can_win(KINDS["input"]):
        fields = "'input' AS kind, tool, call_id, input"
        add("tool_calls", "input", weight=str(KINDS["input"]), fields=fields, text=_ARGUMENTS)
    return rows
