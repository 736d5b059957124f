"""`hindlog show`."""

import sys
from enum import StrEnum
from typing import Annotated

import typer

from hindlog.answers.conversation.model import Conversation, steps_of
from hindlog.answers.conversation.outline import outline_of
from hindlog.answers.conversation.show import show
from hindlog.answers.render.session_layout import Detail
from hindlog.base.errors import UsageError
from hindlog.cli.options import AsJson, archive_of
from hindlog.cli.printing import session as session_lines
from hindlog.cli.redacting import Redact, redactor_if
from hindlog.cli.terminal.output import print_json, warn
from hindlog.cli.terminal.paging import NoPager, print_paged


class Format(StrEnum):
    text = "text"
    markdown = "markdown"
    html = "html"


def command(
    ctx: typer.Context,
    session: Annotated[
        str, typer.Argument(metavar="SESSION", help="Any unique start or end of its id.")
    ],
    turn: Annotated[
        str | None,
        typer.Option("--turn", "-t", metavar="RANGE", help="Only these: 3, 3-5, 3- or last."),
    ] = None,
    outline: Annotated[
        bool, typer.Option("--outline", help="List the turns, a line each.")
    ] = False,
    steps: Annotated[bool, typer.Option("--steps", help="List the tool calls.")] = False,
    step: Annotated[
        str | None,
        typer.Option("--step", metavar="RANGE", help="Open calls, with arguments and result."),
    ] = None,
    tools: Annotated[bool, typer.Option("--tools", help="Open every call in place.")] = False,
    full: Annotated[
        bool, typer.Option("--full", help="As --tools, with reasoning, context and summaries.")
    ] = False,
    output_format: Annotated[
        Format, typer.Option("--format", help="Markdown and HTML are for others, so redacted.")
    ] = Format.text,
    redact: Redact = None,
    no_pager: NoPager = False,
    as_json: AsJson = False,
) -> None:
    """Read a session, with its subagents, commits and PRs in place.

    Example: `hindlog show a1c0ffee --turn 1`

    Steps are numbered by time, over a session and its subagents together. By default a call takes
    one line and a diff 12, and five or more reads and searches in a row share a line. A diff has
    context lines only where the call held them. A fork begins with the turns that it inherited,
    under their own numbers. In HTML a call is cut at 200 lines or 20,000 characters unless you give
    `--tools`.

    `--json` is never folded. It has `session`, `notes` and `turns`. A turn has `links` and
    `events`, and an event's `type` is `message`, `step` or `subagent`, which has `events` of its
    own. With `--steps` it is an array of steps, and with `--outline` one of turns.
    """
    is_page = output_format is not Format.text
    if is_page and (as_json or steps):
        raise UsageError(f"--format {output_format} goes with neither --json nor --steps.")
    if outline and (is_page or steps or step is not None):
        raise UsageError("--outline goes with none of --format, --steps and --step.")
    archive = archive_of(ctx).require()
    redactor = redactor_if(is_page if redact is None else redact)
    found = show(archive, session, turns=turn, steps=step, redactor=redactor)
    detail = Detail(tools=tools or full or step is not None, asides=full)
    if outline and as_json:
        print_json(outline_of(found))
    elif outline:
        print_paged(session_lines.outline_lines(found), pager=not no_pager)
    elif steps:
        _list_steps(found, as_json=as_json, pager=not no_pager)
    elif as_json:
        print_json(found)
    elif output_format is Format.html:
        from hindlog.answers.render.session_html import html_pieces

        sys.stdout.writelines(html_pieces(found, detail))
    elif output_format is Format.markdown:
        from hindlog.answers.render.session_markdown import markdown_pieces

        sys.stdout.writelines(markdown_pieces(found, detail))
    elif step is not None:
        print_paged(session_lines.opened_step_lines(found), pager=not no_pager)
    else:
        print_paged(session_lines.conversation_lines(found, detail), pager=not no_pager)


def _list_steps(found: Conversation, *, as_json: bool, pager: bool) -> None:
    found.turns = [turn for turn in found.turns if not turn.inherited]
    if as_json:
        print_json([{"turn": turn.number, **vars(step)} for turn, step in steps_of(found.turns)])
    elif not any(steps_of(found.turns)):
        warn("No tool was called.")
    else:
        print_paged(session_lines.step_list_lines(found), pager=pager)
        if sys.stdout.isatty():
            warn("Open one with --step N.")
