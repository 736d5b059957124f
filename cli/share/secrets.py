"""`hindlog secrets`."""

from typing import Annotated

import typer

from hindlog.answers.filters import Filters
from hindlog.base.text import counted
from hindlog.cli.filters import with_filters
from hindlog.cli.options import AsJson, archive_of
from hindlog.cli.redacting import explain_first_wait
from hindlog.cli.terminal.columns import print_columns
from hindlog.cli.terminal.output import print_json, progress_bar, warn


@with_filters
def command(
    ctx: typer.Context,
    filters: Filters,
    sessions: Annotated[
        list[str] | None, typer.Argument(metavar="[SESSION]...", help="Default: all.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the keys and passwords that sessions hold, masked. Best effort; none is tried online.

    Example: `hindlog secrets --since 30d`

    A row is one secret in one session, and `#` is the same for the same secret. Keys show their
    first four characters, long ones also their last four, and passwords none. It reads titles,
    messages, tool calls and edits, but not side files that give no rows, such as file backups.
    """
    from hindlog.answers.secrets import find_secrets
    from hindlog.answers.sessions import EMPTY_ARCHIVE

    explain_first_wait()
    with progress_bar() as progress:
        report = find_secrets(archive_of(ctx), sessions or (), filters, progress)
    if as_json:
        print_json(report)
    elif not report.sessions_scanned:
        warn("No session fits." if filters else EMPTY_ARCHIVE)
    elif not report.found:
        warn(f"Found no secret in {counted(report.sessions_scanned, 'session')}.")
    else:
        rows = [
            [
                *(each.short_id, str(each.first_turn or ""), str(each.number)),
                *(each.kind, each.masked, ", ".join(each.places)),
            ]
            for each in report.found
        ]
        print_columns([["SESSION", "TURN", "#", "KIND", "SECRET", "IN"], *rows], right={1, 2})
        secrets = counted(len({each.number for each in report.found}), "secret")
        holders = len({each.session_id for each in report.found})
        warn(
            f"\n{secrets} in {holders:,} of {counted(report.sessions_scanned, 'session')}. "
            "Rotate those that are real.\n"
            "`hindlog show SESSION --turn TURN --full` shows one, unmasked.\n"
            "`hindlog forget SESSION` erases a session from the archive."
        )
