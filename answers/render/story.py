"""A story as blocks."""

import re
from collections.abc import Collection, Iterator, Sequence

from hindlog.answers.render.blocks import Block, Paragraph, Quotation, Section
from hindlog.answers.story.model import Part, Point, Quote, Speaker, Story
from hindlog.base.text import run_on

HEADINGS = {
    Part.ASKED: "Asked",
    Part.DECIDED: "Decided",
    Part.CHANGED_COURSE: "Changed course",
    Part.DROPPED: "Dropped",
    Part.REVIEW: "Review",
}
SPEAKERS = {
    Speaker.USER: "User",
    Speaker.CHOICE: "User chose",
    Speaker.AGENT: "Agent",
    Speaker.PLAN: "Plan",
    Speaker.REVIEWER: "Reviewer",
    Speaker.SOURCE: "Issue or file",
}
_BOLD = re.compile(r"(`[^`]*`)|\*\*(?=\S)(.+?)(?<=\S)\*\*")


def story_sections(story: Story, session_ids: Collection[str] = ()) -> Iterator[Section]:
    """`session_ids` are the other sessions that the reader hears of."""
    is_one_session = len({*session_ids, *(quote.session_id for quote in story.quotes())}) == 1
    for part, points in story.parts():
        yield Section(HEADINGS[part], point_blocks(points, is_one_session=is_one_session))


def point_blocks(points: Sequence[Point], *, is_one_session: bool) -> list[Block]:
    """Each point is set apart."""
    return [
        Section(None, quotations([point], is_one_session=is_one_session), css_class="point")
        for point in points
    ]


def quotations(points: Sequence[Point], *, is_one_session: bool) -> list[Block]:
    """With one session, a turn is `turn 3`. Else it is `a1c0ffee:3`, as in `blame`."""
    blocks: list[Block] = []
    for point in points:
        blocks += [Quotation(plain(q), _attribution(q, is_one_session)) for q in point.quotes]
        if point.note:
            blocks.append(Paragraph(point.note))
    return blocks


def plain(quote: Quote) -> str:
    """On one line, and without Markdown's marks for bold."""
    return _BOLD.sub(lambda found: found[1] or found[2], run_on(quote.text))


def _attribution(quote: Quote, is_one_session: bool) -> str:
    where = f"turn {quote.turn}" if is_one_session else f"{quote.short_id}:{quote.turn}"
    return f"{SPEAKERS[quote.speaker]} ({where})"
