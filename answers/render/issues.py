"""An issue as blocks."""

from collections.abc import Iterable

from hindlog.answers.render.blocks import Block, Hyperlink, Paragraph, Quotation, Section
from hindlog.answers.story.model import GAP, Quote, Speaker, Story
from hindlog.answers.why.issues import Issue
from hindlog.base.text import clipped, run_on

_BODY_CHARS = 500
_TELLING_CHARS = 60


def issue_name(issue: Issue, repo: str | None) -> str:
    """`repo` is the one that the reader has in mind."""
    name = f"Issue {'' if issue.repo == repo else issue.repo}#{issue.number}"
    return f"{name}: {issue.title}" if issue.title else name


def issue_section(issue: Issue, repo: str | None, *, full: bool = False) -> Section:
    blocks: list[Block] = [Paragraph("Its text has not been read from the forge.")]
    if issue.title:
        blocks = [Paragraph(Hyperlink((issue.state or "issue").capitalize(), issue.url))]
    if issue.body:
        blocks.append(Quotation(_body(issue, full)))
    return Section(issue_name(issue, repo), blocks)


def _body(issue: Issue, full: bool) -> str:
    body = issue.body or ""
    return body if full else excerpt(body, _BODY_CHARS)


def beside_issues(story: Story, issues: Iterable[Issue], *, full: bool = False) -> Story:
    """The story without its quotations of what the issues' own sections show."""
    shown = run_on("\n".join(f"{i.title or ''}\n{_body(i, full)}" for i in issues))

    def is_shown(quote: Quote) -> bool:
        pieces = (run_on(piece).strip("… ") for piece in quote.text.split(GAP))
        return quote.speaker is Speaker.SOURCE and all(p[:_TELLING_CHARS] in shown for p in pieces)

    points = (p._replace(quotes=[q for q in p.quotes if not is_shown(q)]) for p in story.asked)
    return story._replace(asked=[point for point in points if point.quotes])


def excerpt(text: str, chars: int) -> str:
    """The start of a text that is already redacted, on one line."""
    return clipped(run_on(text), chars)
