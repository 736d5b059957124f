"""`hindlog ls`."""

from typing import Annotated

import typer

from hindlog.cli.columns import print_columns
from hindlog.cli.options import AsJson, archive_of
from hindlog.cli.output import print_json, warn
from hindlog.jobs.ls import list_sessions


def command(
    ctx: typer.Context,
    limit: Annotated[
        int | None, typer.Option("--limit", "-n", min=1, help="At most so many.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List sessions, the most recently active first.

    Example: `hindlog ls -n 20`
    """
    sessions = list_sessions(archive_of(ctx), limit)
    if as_json:
        print_json(sessions)
    elif not sessions:
        warn("The archive holds no session yet. Run `hindlog sync` first.")
    else:
        rows = [
            [
                each["short_id"],
                f"{each['ended_at']:%Y-%m-%d %H:%M}" if each["ended_at"] else "",
                each["agent"],
                each["title"] or each["first_prompt"] or "",
            ]
            for each in sessions
        ]
        print_columns([["SESSION", "LAST ACTIVE (UTC)", "AGENT", "TITLE"], *rows])
