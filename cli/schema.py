"""`hindlog schema`."""

import textwrap
from typing import Annotated

import typer

from hindlog.cli.columns import terminal_width
from hindlog.cli.options import AsJson
from hindlog.cli.output import print_json, say
from hindlog.jobs.schema import describe


def command(
    tables: Annotated[
        list[str] | None, typer.Argument(metavar="[TABLE]...", help="Only these.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Describe every table, view and column.

    Example: `hindlog schema usage`
    """
    described = describe(tables or ())
    if as_json:
        print_json(
            [
                {"name": t.name, "description": t.description, "columns": t.columns}
                for t in described
            ]
        )
        return
    for table in described:
        say(f"{table.name}: {table.description}")
        longest = max(len(column.name) for column in table.columns)
        for column in table.columns:
            start = f"  {column.name:<{longest}}  {column.type:<11}  "
            indents = {"initial_indent": start, "subsequent_indent": " " * len(start)}
            say(textwrap.fill(column.description, terminal_width() or 1000, **indents))  # type: ignore[arg-type]
        say()
