"""`hindlog why`."""

from enum import StrEnum
from typing import Annotated

import typer

from hindlog.answers.render.why import line_reason, page, story_and_evidence, subjects
from hindlog.answers.story.model import STORY_CHARS
from hindlog.answers.why.explain import Explainer
from hindlog.answers.why.links import Detail
from hindlog.answers.why.model import Why
from hindlog.answers.why.turns import PROMPT_CHARS
from hindlog.base.errors import UsageError
from hindlog.cli.options import AsJson, archive_of
from hindlog.cli.redacting import Redact, redactor_if
from hindlog.cli.terminal.documents import print_blocks
from hindlog.cli.terminal.output import print_json, say
from hindlog.store.tables.query import Tables


class Format(StrEnum):
    TEXT = "text"
    MARKDOWN = "markdown"
    HTML = "html"


def command(
    ctx: typer.Context,
    target: Annotated[
        str, typer.Argument(help="A commit, a PR or an issue (12 or a URL), A..B or FILE[:LINES].")
    ],
    repo: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="The clone, or owner/name. Default: the one around here."),
    ] = None,
    style: Annotated[
        Format, typer.Option("--format", help="markdown and html make a page for a reviewer.")
    ] = Format.TEXT,
    redact: Redact = None,
    full: Annotated[bool, typer.Option("--full", help="The whole story, and every turn.")] = False,
    as_json: AsJson = False,
) -> None:
    """Tell the story of a change, in quotations, and then the evidence for its sessions.

    Example: `hindlog why HEAD`

    A PR is `12`, `shop#12`, `acme/shop#12` or its URL; up to six digits mean a PR, or if none has
    that number, an issue. `issue:12` means only the issue. A commit is a
    hash or its URL. A revision such as `HEAD~2`, a range such as `main..tax`, a file, and lines such
    as `tax.py:13`, `tax.py:10-20` or `tax.py#L13` need the clone. Outside any known repository all
    are searched, and an unknown or ambiguous target exits 1.

    `--json` has `kind`, `repo`, `story`, `line_reason`, `chapters` (each with a `story`, if several
    changes are behind the target), `share`, `sessions` (with `role`, `confidence`, `evidence` and
    `turns`), `near_misses`, `commits`, `squash_sha`, `pull_request`, `issue`, `name`, `path`,
    `line`, and the `reason` why no author is known.

    A story has `asked`, `decided`, `changed_course`, `dropped` and `review`. Each is a list of
    points, with `quotes` and a `note`. A quote has `speaker` (user, choice, agent, plan,
    reviewer or source), `text`, `session_id`, `short_id`, `turn`, `ts` and the `command` that opens it.

    A turn has `session_id`, `turn`, `ts`, `prompt` (cut at 2,000 characters), `earlier_prompt` (for
    one of under 30), `feedback`, `reply` (in pages only), `lines_matched`, `is_cut` and `command`.
    """
    is_page = style is not Format.TEXT
    if as_json and is_page:
        raise UsageError(f"Choose either --json or --format {style}.")
    redactor = redactor_if(is_page if redact is None else redact)
    detail = Detail(full or as_json, replies=is_page, prompt_chars=None if full else PROMPT_CHARS)
    with Tables(archive_of(ctx)) as tables:
        answer = Explainer(tables, redactor, detail, None if full else STORY_CHARS).target(
            target, repo
        )
    if as_json:
        print_json(answer)
    elif style is Format.HTML:
        from hindlog.answers.render import html

        print(html.write(page(answer, redacted=bool(redactor), full=full)), end="")
    elif style is Format.MARKDOWN:
        from hindlog.answers.render import markdown

        print(markdown.write(page(answer, redacted=bool(redactor), full=full)), end="")
    else:
        _print(answer, full)


def _print(answer: Why, full: bool) -> None:
    if answer.line:
        say(f"{answer.path}:{answer.line.line}\n  {answer.line.text.strip()}")
        if reason := line_reason(answer):
            say()
            print_blocks(reason)
            say()
        if not answer.commits:
            say("Not committed yet")
    for subject in subjects(answer):
        print_blocks([subject])
    if blocks := list(story_and_evidence(answer, full=full)):
        say()
        print_blocks(blocks, exact_quotations=full)
