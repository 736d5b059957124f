"""`hindlog sql`."""

import codecs
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from hindlog.answers.sql import SqlSession
from hindlog.base.errors import HindlogError, UsageError
from hindlog.base.text import valid_utf8
from hindlog.cli.options import AsJson, archive_of
from hindlog.cli.printing.query_results import PRINTERS, Format
from hindlog.cli.terminal.output import warn


def command(
    ctx: typer.Context,
    query: Annotated[
        str | None,
        typer.Argument(
            help="DuckDB SQL, a .sql file, or - for stdin. Default: stdin, or a prompt."
        ),
    ] = None,
    file: Annotated[
        Path | None, typer.Option("--file", "-f", help="Read the query from this file.")
    ] = None,
    form: Annotated[
        Format,
        typer.Option(
            "--format",
            case_sensitive=False,
            help="`spreadsheet` is CSV in which no text can run as a formula.",
        ),
    ] = Format.TABLE,
    as_json: AsJson = False,
) -> None:
    """Query the tables. Times are UTC, and nothing can be changed.

    Example: `hindlog sql "SELECT model, sum(cost_usd) FROM usage GROUP BY 1"`

    On a terminal long values are cut, and a wide result is shown a field to a line. Piped output is
    never cut. To make a large join or grouping spill to the archive's `cache/`, begin with
    `SET memory_limit = '400MB';`. A sort of long texts may then fail.

    The archive keeps every byte, but the tables have limits, which `problems` reports:

    - A value is cut at 4,000,000 characters and marked in place. A cut `input` stays valid JSON.
    - A line over 16 MiB is read with its values cut at 4 MB (`long_line`).
    - A line still over 64 MiB, or an OpenCode row that long, gives a `stub` message
      (`line_too_long`).
    - So does nesting past 1,024 levels, or 250 in a damaged line (`too_deep`).
    - After 1,000 problems in a file, one row stands for the rest (`more_problems`).
    """
    form = Format.JSON if as_json else form
    if query and file:
        raise UsageError("Give a query or --file, not both.")
    if form is Format.PARQUET and sys.stdout.isatty():
        raise UsageError("Parquet is binary. Redirect the output to a file.")
    if query and query.lower().endswith(".sql") and (" " not in query or Path(query).is_file()):
        file = Path(query)
    with SqlSession(archive_of(ctx)) as session:
        if file:
            _answer(session, _decode(file.read_bytes()), form)
        elif query is None and sys.stdin.isatty():
            _prompt(session, form)
        elif query is None or query == "-":
            _answer(session, _decode(sys.stdin.buffer.read()), form)
        else:
            _answer(session, valid_utf8(query), form)


def _decode(data: bytes) -> str:
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return data.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise HindlogError(f"The query is not UTF-8 (byte {error.start}). Save it so.") from None


def _answer(session: SqlSession, sql: str, form: Format) -> None:
    if form is Format.PARQUET:
        session.write_parquet(sql, sys.stdout.buffer)
    elif (answer := session.ask(sql)).columns or form is Format.JSON:
        PRINTERS[form](answer)


def _prompt(session: SqlSession, form: Format) -> None:
    with suppress(ImportError):
        import readline  # noqa: F401  (gives `input` line editing and history)

    warn("End a query with ; and leave with Ctrl-D. SHOW TABLES; lists the tables.")
    lines: list[str] = []
    while True:
        try:
            line = input("    ...> " if lines else "hindlog> ")
            if not lines and line.strip(" ;.\\").lower() in ("quit", "exit", "q"):
                return
            if lines or line.strip():
                lines.append(line)
            text = "\n".join(lines)
            if text.rstrip().endswith(";") and text.count("'") % 2 == 0:
                lines = []
                _answer(session, text, form)
        except HindlogError as error:
            warn(str(error))
        except KeyboardInterrupt:
            lines = []
            warn("")
        except EOFError:
            return
