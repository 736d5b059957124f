"""The choice to redact, for commands whose output may be meant for others."""

from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from hindlog.jobs.redaction import Redactor

Redact = Annotated[
    bool | None,
    typer.Option(
        "--redact/--no-redact",
        help="Take secrets out. The default for hand-off notes, Markdown and HTML.",
        show_default=False,
    ),
]


def redactor_if(wanted: bool) -> "Redactor | None":
    if not wanted:
        return None
    from hindlog.jobs.redaction import Redactor

    return Redactor()
