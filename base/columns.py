"""Fitting text to a width: cutting, wrapping and aligning it. Widths count terminal cells."""

import re
from collections.abc import Collection, Iterator, Sequence

from hindlog.base.text import one_line

_GAP = "  "
_NARROWEST = 8
_WIDEST_PADDED = 500  # or one long text would make every row as long
# Latin letters, dashes, quotes, the ellipsis and arrows take one cell each. Other text is measured
# by Rich, which is slow to import.
_MAY_NOT_TAKE_ONE_CELL = re.compile("[^\0-\xac\xae-\u024f\u2010-\u2027\u2190-\u21ff]")


def _one_cell_each(text: str) -> bool:
    return text.isascii() or not _MAY_NOT_TAKE_ONE_CELL.search(text)


def _cells(text: str) -> int:
    if _one_cell_each(text):
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def fit(text: str, width: int) -> str:
    """Cut text to the width, and mark the cut."""
    if _cells(text) <= width:
        return text
    if _one_cell_each(text):
        return text[: max(width - 1, 0)] + "…"
    from rich.cells import set_cell_size

    return set_cell_size(text, width - 1) + "…"


def wrapped(
    text: str,
    width: int | None,
    indent: str = "",
    hanging: str | None = None,
    *,
    whole_words: bool = False,
    at_hyphens: bool = False,
) -> Iterator[str]:
    """The text's lines, each broken between words to fit `width` if there is one.

    A line starts with `indent`, and its continuations with `hanging` (by default the same):
    `wrapped("one two three", 9, "- ", "  ")` gives `- one two` and `  three`.
    A word longer than a line is split, unless `whole_words` keeps it fit to be copied.
    """
    hanging = indent if hanging is None else hanging
    for line in text.split("\n"):
        if width:
            line = line.expandtabs(4)
        if not width or _cells(indent + line) <= width:
            yield indent + line
        elif whole_words or _one_cell_each(line):
            import textwrap

            yield from textwrap.wrap(
                line,
                width,
                initial_indent=indent,
                subsequent_indent=hanging,
                break_long_words=not whole_words,
                break_on_hyphens=at_hyphens,
            )
        else:
            from rich.console import Console
            from rich.text import Text

            room = max(width - max(len(indent), len(hanging)), 2)
            for number, part in enumerate(Text(line).wrap(Console(), room)):
                yield (hanging if number else indent) + part.plain.rstrip()


def aligned(
    rows: Sequence[Sequence[str]],
    right: Collection[int] = (),
    width: int | None = None,
    whole: Collection[int] = (),
) -> Iterator[str]:
    """Lay rows out. The widest columns are cut to fit `width`, but not those `right` or `whole`."""
    columns = list(zip(*rows, strict=True))
    # Long lists repeat most of their cells, so each distinct one is cleaned and padded only once.
    cleaned = [{cell: one_line(cell) for cell in set(column)} for column in columns]
    widths = [max(map(_cells, texts.values())) for texts in cleaned]
    if width:
        widths = _narrowed(widths, width, right, whole)
    else:
        widths = [min(each, _WIDEST_PADDED) for each in widths]

    def padded(text: str, column: int) -> str:
        if width:
            text = fit(text, widths[column])
        if column in right:
            return " " * (widths[column] - _cells(text)) + text
        is_last = column == len(columns) - 1
        return text if is_last else text + " " * (widths[column] - _cells(text))

    padded_columns = []
    for number, (column, texts) in enumerate(zip(columns, cleaned, strict=True)):
        shown = {cell: padded(text, number) for cell, text in texts.items()}
        padded_columns.append([shown[cell] for cell in column])
    for row in zip(*padded_columns, strict=True):
        yield _GAP.join(row).rstrip()


def _narrowed(
    widths: list[int], width: int, right: Collection[int], whole: Collection[int]
) -> list[int]:
    """Take one cell at a time from the widest column that may be cut, until the row fits.

    With their gaps, columns of 10, 30 and 20 need 64 cells. For 50 they become 10, 18 and 18.
    """
    may_be_cut = [n for n in range(len(widths)) if n not in right and n not in whole]
    if not may_be_cut:
        return widths
    widths = [each if n in whole else min(each, width) for n, each in enumerate(widths)]
    excess = sum(widths) + len(_GAP) * (len(widths) - 1) - width
    for _ in range(excess):
        widest = max(may_be_cut, key=lambda column: widths[column])
        if widths[widest] <= _NARROWEST:
            break
        widths[widest] -= 1
    return widths
