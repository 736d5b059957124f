"""Printing the result of a query in each format."""

import csv
import sys
from collections.abc import Callable, Iterable, Iterator
from enum import StrEnum
from itertools import chain, islice
from typing import Any

from hindlog.answers.sql import Answer
from hindlog.base.columns import fit, wrapped
from hindlog.base.text import one_line, visible
from hindlog.base.values import (
    EXCEL_UTF8_MARK,
    exact_text,
    is_number,
    readable_text,
    spreadsheet_text,
    to_json,
)
from hindlog.cli.terminal.columns import print_columns, terminal_width
from hindlog.cli.terminal.output import warn

_TERMINAL_ROWS = 1000
_TIME_CHARS = len("2026-01-01 00:00:00")
_RECORD_LINES = 3
_BLOCK_CHARS = 2_000_000


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    SPREADSHEET = "spreadsheet"
    JSON = "json"
    JSONL = "jsonl"
    MARKDOWN = "markdown"
    PARQUET = "parquet"


def _least_width(cells: list[list[str]], right: set[int]) -> int:
    """What a table needs if numbers and times are to stay whole."""
    widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    return sum(2 + (w if n in right else min(w, _TIME_CHARS)) for n, w in enumerate(widths)) - 2


def _records(cells: list[list[str]], width: int) -> None:
    """A line for each column, and a blank one between rows."""
    names = [fit(one_line(name), width // 2) for name in cells[0]]
    margin = max(map(len, names)) + 2
    room = max(width - margin, 1)
    for number, row in enumerate(cells[1:]):
        if number:
            print()
        for name, value in zip(names, row, strict=True):
            lines = wrapped(fit(one_line(value), room * _RECORD_LINES), room)
            print((name.ljust(margin) + f"\n{' ' * margin}".join(lines)).rstrip())


def _table(answer: Answer) -> None:
    width = terminal_width()
    rows = list(islice(answer.rows, _TERMINAL_ROWS))
    right = {n for row in rows[:100] for n, value in enumerate(row) if is_number(value)}
    if not width:
        for block in _in_blocks(chain([answer.columns], map(_cells, chain(rows, answer.rows)))):
            print_columns(block, right)
        return
    cells = [answer.columns, *map(_cells, rows)]
    if rows and _least_width(cells, right) > width:
        _records(cells, width)
    else:
        print_columns(cells, right)
    if next(answer.rows, None):
        warn(f"Only the first {_TERMINAL_ROWS:,} rows are shown. Pipe the output for all.")


def _cells(row: tuple[Any, ...]) -> list[str]:
    return [readable_text(value) for value in row]


def _in_blocks(rows: Iterable[list[str]]) -> Iterator[list[list[str]]]:
    """To align rows is to hold them, so a very long result is aligned a block at a time."""
    block, chars = [], 0
    for row in rows:
        block.append(row)
        chars += sum(map(len, row)) + len(row)
        if chars >= _BLOCK_CHARS:
            yield block
            block, chars = [], 0
    yield block


def _write_csv(answer: Answer, cell: Callable[[Any], str]) -> None:
    shown = (lambda value: visible(cell(value))) if sys.stdout.isatty() else cell
    writer = csv.writer(sys.stdout)
    writer.writerow(map(shown, answer.columns))
    writer.writerows(map(shown, row) for row in answer.rows)


def _spreadsheet(answer: Answer) -> None:
    """CSV in which no text can run as a formula, with the mark by which Excel knows UTF-8."""
    sys.stdout.write(EXCEL_UTF8_MARK)
    _write_csv(answer, spreadsheet_text)


def _json(answer: Answer) -> None:
    separator = "["
    for row in answer.rows:
        sys.stdout.write(separator + to_json(dict(zip(answer.columns, row, strict=True))))
        separator = ",\n "
    print("[]" if separator == "[" else "]")


def _jsonl(answer: Answer) -> None:
    for row in answer.rows:
        print(to_json(dict(zip(answer.columns, row, strict=True))))


def _markdown(answer: Answer) -> None:
    from hindlog.answers.render import markdown

    for line in markdown.data_table_lines(answer.columns, map(_cells, answer.rows)):
        print(line)


PRINTERS: dict[Format, Callable[[Answer], None]] = {
    Format.TABLE: _table,
    Format.CSV: lambda answer: _write_csv(answer, exact_text),
    Format.SPREADSHEET: _spreadsheet,
    Format.JSON: _json,
    Format.JSONL: _jsonl,
    Format.MARKDOWN: _markdown,
}
