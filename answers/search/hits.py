"""Hits: the texts that hold all of a query, found by a scan."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple

from hindlog.answers.conversation.steps import numbered_steps, parse_input
from hindlog.answers.redacted import learn_sessions, redact_rows
from hindlog.answers.search.patterns import Patterns
from hindlog.answers.search.ranking import best_rows, matches_sql, score_sql
from hindlog.answers.search.snippets import END, START, snippet_of, unmarked
from hindlog.answers.sessions import SessionIndex, title_of
from hindlog.base.errors import QueryError, UsageError
from hindlog.store.tables.query import Tables
from hindlog.store.tables.schema import TOOL_CALLS
from hindlog.store.tables.sql import literal, one_of

if TYPE_CHECKING:
    from hindlog.answers.redaction import Redactor

CONVERSATION = ("prompt", "feedback", "command", "reply", "plan")

_HITS_PER_SESSION = 3
_CANDIDATES_PER_HIT = 5

Row = dict[str, Any]


@dataclass
class Hit:
    session_id: str
    """The session or subagent that holds the text."""
    root_session_id: str
    short_id: str
    """Of the top-level session, as are `agent`, `title` and `turn`."""
    agent: str | None
    title: str
    turn: int
    step: int | None
    kind: str
    tool: str | None
    ts: datetime | None
    undone: bool
    score: float
    snippet: str
    highlights: list[tuple[int, int]]
    """Where the matches start and end in `snippet`, in code points."""
    open: list[str]
    """The arguments of the hindlog command that shows it."""


class Hits(NamedTuple):
    hits: list[Hit]
    more: bool


def find_hits(
    tables: Tables,
    index: SessionIndex,
    patterns: Patterns,
    kinds: Collection[str],
    where: str,
    limit: int,
    redactor: "Redactor | None",
    roots: Collection[str] | None = None,
) -> Hits:
    """The best hits. With a redactor, text that matches only inside a secret is no hit.

    `roots` are the top-level sessions that can have hits, if that is known.
    """
    wanted = min(limit, 1 << 31) * _CANDIDATES_PER_HIT
    rows = _without_echoes(best_rows(tables, patterns, kinds, where, wanted, roots))
    if redactor:
        rows = list(_still_matching(tables, rows, patterns, redactor))
    return Hits(_hits(tables, _varied(rows, limit), patterns, index, redactor), len(rows) > limit)


def check_patterns(tables: Tables, text: str, patterns: Patterns) -> None:
    try:
        tables.rows(f"SELECT {matches_sql(literal(''), patterns)}")
        [(empty,)] = tables.rows(f"SELECT regexp_matches('', {literal(patterns.any)})")
    except QueryError as error:
        why = re.sub(r"^[\w ]+ Error: |\(\?i?m\)", "", str(error).split("\n")[0])
        raise UsageError(
            f"{text!r} is not a regular expression: {why}. The syntax is RE2's, "
            "which has no lookaround and no backreferences."
        ) from None
    if empty:
        raise UsageError(f"{text!r} matches empty text. Ask for at least one character.")


def _without_echoes(rows: list[Row]) -> list[Row]:
    """What the user says about a call also stands in its output, and is one hit."""
    said = [row for row in rows if row["kind"] == "feedback"]

    def echoes(row: Row) -> bool:
        return row["kind"] == "output" and any(
            (row["session_id"], row["root_turn"]) == (each["session_id"], each["root_turn"])
            and row["seq"] < each["seq"]
            and each["text"] in row["text"]
            for each in said
        )

    return [row for row in rows if not echoes(row)]


def _still_matching(
    tables: Tables, rows: list[Row], patterns: Patterns, redactor: "Redactor"
) -> Iterator[Row]:
    """The rows that match once they are redacted too.

    If the others were shown, one could spell a secret out by asking for it a letter at a time.
    """
    learn_sessions(redactor, tables, (row["root_session_id"] for row in rows))
    redact_rows(tables, [], rows, redactor)
    for row in rows:
        if row["input"] is not None:
            row["text"] = "\n".join(_strings(parse_input(row["input"])))
    checks = tables.rows(
        f"""SELECT {matches_sql("text", patterns)}, {score_sql(patterns)}
        FROM (SELECT unnest(?::VARCHAR[]) AS text, unnest(?::DOUBLE[]) AS weight)""",
        [[row["text"] for row in rows], [float(row["weight"]) for row in rows]],
    )
    kept = [row | {"score": score} for row, (ok, score) in zip(rows, checks, strict=True) if ok]
    yield from sorted(kept, key=lambda row: -row["score"])


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
    else:
        yield str(value)


def _varied(rows: list[Row], limit: int) -> list[Row]:
    """The best rows, in order. A session's fourth and later hits only fill room that is left."""
    seen: Counter[str] = Counter()
    preferred, spare = [], []
    for rank, row in enumerate(rows):
        seen[row["root_session_id"]] += 1
        if seen[row["root_session_id"]] <= _HITS_PER_SESSION:
            preferred.append(rank)
        else:
            spare.append(rank)
    return [rows[rank] for rank in sorted((preferred + spare)[:limit])]


def _hits(
    tables: Tables,
    rows: list[Row],
    patterns: Patterns,
    index: SessionIndex,
    redactor: "Redactor | None",
) -> list[Hit]:
    if not rows:
        return []
    roots = {row["root_session_id"] for row in rows}
    short = index.shorten(roots)
    described = tables.dicts(f"FROM sessions WHERE {one_of('session_id', roots)}")
    if redactor:
        redact_rows(tables, described, [], redactor)
    sessions = {row["session_id"]: row for row in described}
    steps = _step_numbers(tables, [row for row in rows if row["call_id"]])
    marked = tables.rows(
        f"""SELECT regexp_replace(text, {literal(patterns.any)}, '{START}\\0{END}', 'g')
        FROM (SELECT unnest(?::VARCHAR[]) AS text)""",
        [[unmarked(row["text"]) for row in rows]],
    )
    hits = []
    for row, (text,) in zip(rows, marked, strict=True):
        root = row["root_session_id"]
        step = steps.get((row["session_id"], row["seq"], row["call_id"]))
        session = sessions.get(root)
        snippet, highlights = snippet_of(text)
        hit = Hit(
            **{k: row[k] for k in ("session_id", "root_session_id", "kind", "ts", "score")},
            short_id=short[root],
            agent=session["agent"] if session else None,
            title=title_of(session) if session else "",
            turn=row["root_turn"],
            step=step,
            tool=row["tool"],
            undone=bool(row["undone"]),
            snippet=snippet,
            highlights=highlights,
            open=show_arguments(short[root] if session else row["session_id"], row, step),
        )
        hits.append(hit)
    return hits


def _step_numbers(tables: Tables, calls: list[Row]) -> dict[tuple[str, int, str], int]:
    """By `session_id`, `seq` and `call_id`."""
    if not calls:
        return {}
    roots = {call["root_session_id"] for call in calls}
    steps = numbered_steps(one_of("root_session_id", roots))
    wanted = one_of("call_id", (call["call_id"] for call in calls))
    rows = tables.family_rows(TOOL_CALLS, roots, f"FROM ({steps}) WHERE {wanted}")
    return {(session_id, seq, call_id): number for session_id, seq, number, call_id in rows}


def show_arguments(name: str, row: Row, step: int | None) -> list[str]:
    if step:
        return ["show", name, "--step", str(step)]
    arguments = ["show", name, "--turn", str(row["root_turn"])]
    if row["kind"] not in CONVERSATION or row["session_id"] != row["root_session_id"]:
        arguments.append("--full")  # `show` leaves these out unless asked
    return arguments
