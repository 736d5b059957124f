"""`hindlog search`."""

from collections.abc import Iterator
from itertools import groupby
from typing import Annotated

import typer

from hindlog.answers.filters import Filters
from hindlog.answers.search.find import search
from hindlog.answers.search.hits import CONVERSATION, Hit
from hindlog.answers.search.ranking import KINDS
from hindlog.answers.search.sessions import FoundSession, Passage, PullRequest
from hindlog.base.columns import fit, wrapped
from hindlog.base.errors import UsageError
from hindlog.base.shell import command_line
from hindlog.base.text import DAY, local_time, one_line, visible
from hindlog.cli.filters import with_filters
from hindlog.cli.options import AsJson, archive_of, program_of
from hindlog.cli.redacting import Redact, redactor_if
from hindlog.cli.terminal.columns import terminal_width
from hindlog.cli.terminal.output import print_json, warn
from hindlog.cli.terminal.paging import (
    BOLD,
    CYAN,
    DIM,
    GREEN,
    RED,
    YELLOW,
    NoPager,
    paint,
    print_paged,
)

_MOST_PULLS_LISTED = 3


@with_filters
def command(
    ctx: typer.Context,
    filters: Filters,
    text: Annotated[
        list[str],
        typer.Argument(metavar="TEXT...", help='What you remember; "quotes" ask for exact words.'),
    ],
    everything: Annotated[
        bool,
        typer.Option("--all", "-a", help="Also tool input and output, reasoning and the rest."),
    ] = False,
    kinds: Annotated[
        list[str] | None,
        typer.Option(
            "--in", metavar="KINDS", help="Only in these, such as prompt or input,output."
        ),
    ] = None,
    phrase: Annotated[bool, typer.Option("--phrase", "-p", help="TEXT as one phrase.")] = False,
    regex: Annotated[
        bool, typer.Option("--regex", "-e", help="TEXT as a regular expression (RE2).")
    ] = False,
    case_sensitive: Annotated[
        bool, typer.Option("--case-sensitive", "-s", help="Mind letter case.")
    ] = False,
    session: Annotated[
        str | None, typer.Option("--session", metavar="SESSION", help="Only in this session.")
    ] = None,
    limit: Annotated[
        int, typer.Option("--limit", "-n", min=1, metavar="N", help="At most so many results.")
    ] = 20,
    redact: Redact = None,
    no_pager: NoPager = False,
    as_json: AsJson = False,
) -> None:
    """Find sessions from what you remember of them, or exact text. The best come first.

    Example: `hindlog search totals off by a cent`

    Sessions are ranked by any of the words, in their prompts, replies, plans, titles and linked
    commits and PRs. Letter case, accents and English or French endings make no difference.

    Quotes, `--phrase`, `--regex`, `-s`, `--in`, `--all` and `--session` list hits instead: the texts
    that hold all of the words, also inside longer ones. Outside `--regex`, `ß` matches `ss`, the
    Turkish forms of `i` match each other, and accents match whether composed or not. RE2 has no
    lookaround or backreferences. Date filters apply to each hit's own time. A hit ranks higher if
    the words stand together and whole, if a person typed them, if they come from a failed command,
    and if the text is short; then the newest comes first. After its third hit, a session gives way
    to others.

    `--json` has both `sessions` and `hits`. Put `--` before text that starts with a dash. Finding
    nothing exits 0.
    """
    if everything and kinds:
        raise UsageError("Give --all or --in, not both.")
    chosen = [kind.strip() for each in kinds or () for kind in each.split(",")]
    results = search(
        archive_of(ctx).require(),
        " ".join(text),
        kinds=chosen or (KINDS if everything else CONVERSATION),
        phrase=phrase,
        regex=regex,
        case_sensitive=case_sensitive,
        session=session,
        filters=filters,
        limit=limit,
        redactor=redactor_if(bool(redact)),
        one_list=not as_json,
    )
    if as_json:
        print_json(results)
        return
    program = program_of(ctx)
    if not results.hits and not results.sessions:
        if everything or kinds:
            warn("Nothing found.")
        else:
            warn("Nothing found in prompts and replies. --all also looks in tool input and output.")
        return
    if results.exact:
        entries = [_hit_lines(hit, program) for hit in results.hits]
    else:
        entries = [_session_lines(found, program) for found in results.sessions]
    print_paged([line for entry in entries for line in ("", *entry)][1:], pager=not no_pager)
    if results.more if results.exact else results.more_sessions:
        warn(f"\nThese are the best {limit:,}. --limit shows more.")


def _hit_lines(hit: Hit, program: list[str]) -> Iterator[str]:
    where = f"{hit.tool} {hit.kind}" if hit.tool else hit.kind
    if hit.session_id != hit.root_session_id:
        where += ", subagent"
    yield from _quotation(hit.short_id, hit.title, where, hit)
    yield _opening(program, hit)


def _session_lines(found: FoundSession, program: list[str]) -> Iterator[str]:
    where = found.passage.kind.replace("pull_request", "PR")
    if found.passage.by_subagent:
        where += ", subagent"
    yield from _quotation(found.short_id, found.title, where, found.passage)
    lines = [_pull_line(pull) for pull in found.pull_requests[:_MOST_PULLS_LISTED]]
    if others := found.pull_requests[_MOST_PULLS_LISTED:]:
        lines.append("and " + ", ".join(f"#{pull.number}" for pull in others))
    width = terminal_width()
    for line in lines:
        yield "  " + paint(fit(line, max(width - 2, 8)) if width else line, GREEN)
    yield _opening(program, found.passage)


def _pull_line(pull: PullRequest) -> str:
    name = f"Reviewed PR #{pull.number}" if pull.role == "reviewer" else f"PR #{pull.number}"
    return one_line(f"{name} {pull.title or ''}")


def _quotation(short_id: str, title: str, where: str, found: Hit | Passage) -> Iterator[str]:
    width = terminal_width()
    parts = (local_time(found.ts, DAY), f"{where}, undone" if found.undone else where, title)
    about = one_line(" · ".join(filter(None, parts)))
    about = fit(about, max(width - len(short_id) - 1, 8)) if width else about
    yield f"{paint(one_line(short_id), YELLOW)} {paint(about, DIM)}"
    yield from (f"  {line}" for line in _highlighted(found, width and max(width - 2, 8)))


def _opening(program: list[str], found: Hit | Passage) -> str:
    return "  " + paint(one_line(command_line([*program, *found.open])), CYAN)


def _highlighted(hit: Hit | Passage, width: int | None) -> Iterator[str]:
    """The snippet, wrapped, with its matches in colour.

    Colour codes would upset the wrapping, so they go in afterwards: each line is found again in
    the text, where `is_match` says of every character whether it belongs to a match.
    """
    matched = {place for start, end in hit.highlights for place in range(start, end)}
    text, is_match = "", []
    for place, letter in enumerate(hit.snippet):
        shown = visible(letter)  # a control character becomes several
        text += shown
        is_match += [place in matched] * len(shown)
    end = 0
    for line in wrapped(text, width):
        start = text.find(line, end)
        end = start + len(line)
        parts = []
        for matches, places in groupby(range(start, end), lambda place: is_match[place]):
            part = "".join(text[place] for place in places)
            parts.append(paint(part, BOLD, RED) if matches else part)
        yield "".join(parts)
