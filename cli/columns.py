"""Text in aligned columns."""

import shutil
import sys
from collections.abc import Collection, Iterator, Sequence

from hindlog.cli.output import one_line

_GAP = "  "
_NARROWEST = 8


def terminal_width() -> int | None:
    """None when the output goes to a program or a file, where nothing should be cut."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def fit(text: str, width: int) -> str:
    """Cut text to so many terminal cells, and mark the cut."""
    if _width(text) <= width:
        return text
    from rich.cells import set_cell_size

    return set_cell_size(text, width - 1) + "…"


def aligned(
    rows: Sequence[Sequence[str]], right: Collection[int] = (), width: int | None = None
) -> Iterator[str]:
    """Lay rows out. The widest columns are cut to fit `width`, but never those aligned `right`."""
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    flexible = [n for n in range(len(widths)) if n not in right]
    if width and flexible:
        widths = [min(each, width) for each in widths]
        for _ in range(sum(widths) + len(_GAP) * (len(widths) - 1) - width):
            widest = max(flexible, key=widths.__getitem__)
            widths[widest] -= widths[widest] > _NARROWEST
    for row in cells:
        parts = []
        for n, cell in enumerate(row):
            cell = fit(cell, widths[n])
            padding = " " * (widths[n] - _width(cell)) if n in right or n < len(row) - 1 else ""
            parts.append(padding + cell if n in right else cell + padding)
        yield _GAP.join(parts).rstrip()


def print_columns(rows: Sequence[Sequence[str]], right: Collection[int] = ()) -> None:
    for line in aligned(rows, right, terminal_width()):
        print(line)


def wrapped(text: str, width: int | None) -> Iterator[str]:
    """The text's lines, broken between words to fit `width` if there is one."""
    for line in text.split("\n"):
        if not width or _width(line := line.expandtabs(4)) <= width:
            yield line
        elif line.isascii():
            from textwrap import wrap

            yield from wrap(line, width, break_on_hyphens=False)
        else:
            from rich.console import Console
            from rich.text import Text

            yield from (part.plain.rstrip() for part in Text(line).wrap(Console(), width))
