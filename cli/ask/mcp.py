"""`hindlog mcp`."""

from typing import Annotated

import typer

from hindlog.base.errors import HindlogError
from hindlog.cli.options import archive_of
from hindlog.cli.redacting import explain_first_wait
from hindlog.cli.terminal.output import progress_bar, say
from hindlog.jobs.agents import supported_agents


def command(
    ctx: typer.Context,
    prepare: Annotated[
        bool,
        typer.Option("--prepare", help="Only make the redacted copy that the server answers from."),
    ] = False,
) -> None:
    """Serve search, why, blame, show and sql to an agent over stdio, read-only and redacted.

    The agent starts it: `claude mcp add hindlog -- hindlog mcp`.

    Example: `hindlog mcp --prepare`

    A reply has at most 20,000 characters, and a longer one from `show`, `why` or `blame` ends with
    the `offset` of its next part. `search` gives up to 50 hits. `sql` gives up to 500 rows, cuts a
    value at 2,000 characters and stops after 20 seconds or at 256 MB of memory. If updating the
    redacted copy takes over 30 seconds, the call says to ask again and the work goes on.
    """
    archive = archive_of(ctx)
    if prepare:
        from hindlog.answers.redacted_copy import RedactedCopy

        copy = RedactedCopy(archive)
        explain_first_wait()
        with progress_bar() as progress:
            copy.refresh(progress)
        say(f"The redacted copy in {copy.archive.path} is up to date.")
        return
    try:
        from hindlog.servers.mcp.server import build_server
    except ImportError as error:
        raise HindlogError(
            f"The MCP server needs an optional package ({error}). "
            "In hindlog's clone, install it with the extra: pipx install --force '.[mcp]'"
        ) from None
    build_server(archive, supported_agents()).run("stdio")
