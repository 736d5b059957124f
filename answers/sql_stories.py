"""`FROM story('#12')` in a user's SQL.

A story is chosen in Python, and DuckDB takes no table function from there. So each call is answered
first, by the code behind `why`, and its rows take its place in the query's text.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import duckdb

from hindlog.answers.sessions import SessionIndex
from hindlog.answers.story.model import Point
from hindlog.answers.why.model import Why
from hindlog.base.errors import QueryError
from hindlog.store.tables.query import Tables
from hindlog.store.tables.schema import INT, TEXT, TIME
from hindlog.store.tables.sql import literal

_COLUMNS = {
    "position": INT,
    "part": TEXT,
    "speaker": TEXT,
    "text": TEXT,
    "note": TEXT,
    "session_id": TEXT,
    "turn": INT,
    "ts": TIME,
    "number": INT,
}
_BEFORE = re.compile(rb"(?i)(from|join)\b|,")
_START = re.compile(rb"(?i)story\s*\(")
_USAGE = (
    "story() takes values that are written out, or subqueries: story('#12'), story('cart.py:12'), "
    "or a session and a turn, story('a1c0ffee', 2)."
)


class _Section(NamedTuple):
    part: str
    points: Sequence[Point]
    number: int | None
    """The PR that it tells of."""


def with_stories(
    tables: Tables, sql: str, explain: Callable[[Tables, str], Why] | None = None
) -> str:
    """The query, with a subquery in place of each call. One in a string or a comment is no call."""
    text = sql.encode()  # the tokens' places count bytes
    starts = [start for start, _ in duckdb.tokenize(sql)]
    for before, start in reversed(list(pairwise(starts))):
        call = _START.match(text, start)
        if not call or not _BEFORE.match(text, before):
            continue
        end = _closing_bracket(text, call.end())
        sections: Iterable[_Section]
        match _arguments(tables, text[call.end() : end].decode()):
            case [(str() | int() as target,)]:
                sections = _of_change((explain or _why)(tables, str(target)))
            case [(str() as name, int() as turn)]:
                sections = _of_turn(tables, name, turn)
            case [(None,) | (None, _) | (_, None)]:  # a subquery found nothing
                sections = ()
            case _:
                raise QueryError(_USAGE)
        text = text[:start] + _subquery(sections).encode() + text[end + 1 :]
    return text.decode()


def _closing_bracket(text: bytes, start: int) -> int:
    """Where the bracket closes that is open at `start`."""
    depth = 1
    for offset, _ in duckdb.tokenize(text[start:].decode()):
        sign = text[start + offset : start + offset + 1]
        depth += (sign == b"(") - (sign == b")")
        if not depth:
            return start + offset
    raise QueryError(_USAGE)


def _arguments(tables: Tables, written: str) -> list[tuple[object, ...]]:
    """Their values, as the one row of a result. The whole query is known to only read."""
    try:
        return tables.rows(f"SELECT {written}")
    except QueryError as error:
        raise QueryError(f"{_USAGE}\n{error}") from None


def _why(tables: Tables, target: str) -> Why:
    from hindlog.answers.why.explain import Explainer

    return Explainer(tables).target(target)


def _of_change(why: Why) -> Iterator[_Section]:
    number = why.pull_request.number if why.pull_request else None
    yield _Section("line", why.line_reason, number)
    stories = [(chapter.story, chapter.number) for chapter in why.chapters]
    for story, its_number in stories or [(why.story, number)]:
        for part, points in story.parts() if story else ():
            yield _Section(part.value, points, its_number)


def _of_turn(tables: Tables, name: str, turn: int) -> Iterator[_Section]:
    from hindlog.answers.story.teller import Teller

    session_id = SessionIndex(tables).resolve(name)
    [(turns,)] = tables.rows(
        f"SELECT coalesce(max(turn), 0) FROM messages WHERE session_id = {literal(session_id)}"
    )
    if not 1 <= turn <= turns:
        raise QueryError(f"Session {name} has no turn {turn}. Its last is {turns}.")
    yield _Section("turn", Teller(tables).reason(session_id, turn), None)


def _subquery(sections: Iterable[_Section]) -> str:
    """The first row has only NULLs and is left out again: VALUES cannot be empty."""
    rows: list[Sequence[str | int | None]] = [[None] * len(_COLUMNS)]
    for part, points, number in sections:
        for point in points:
            for quote in point.quotes:
                said = (quote.speaker.value, quote.text, point.note)
                where = (quote.session_id, quote.turn, quote.ts.isoformat() if quote.ts else None)
                rows.append((len(rows), part, *said, *where, number))
    values = ", ".join(
        f"({', '.join('NULL' if cell is None else literal(cell) for cell in row)})" for row in rows
    )
    typed = ", ".join(
        f'col{n}::{kind} AS "{name}"' for n, (name, kind) in enumerate(_COLUMNS.items())
    )
    return f"(SELECT {typed} FROM (VALUES {values}) WHERE col0 IS NOT NULL)"
