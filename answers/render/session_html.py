"""A session as one self-contained page, from `templates/session.html`."""

from collections.abc import Iterator

from hindlog.answers.conversation import steps
from hindlog.answers.conversation.model import (
    Conversation,
    Step,
    Subagent,
    flatten,
)
from hindlog.answers.conversation.outline import opening_of
from hindlog.answers.render import html, session_layout
from hindlog.answers.render.blocks import Fields
from hindlog.answers.render.session_layout import Detail
from hindlog.answers.sessions import title_of
from hindlog.base.text import zoned_time


def html_pieces(conversation: Conversation, detail: Detail | None = None) -> Iterator[str]:
    """In pieces, as a page may be huge. Redact when reading the conversation, not afterwards."""
    session = conversation.session
    return (
        html.environment()
        .get_template("session.html")
        .generate(
            **turn_values(conversation, detail or Detail()),
            title=title_of(session) or session["session_id"],
            facts=Fields(session_layout.session_facts(session, zoned_time(session["started_at"]))),
            opening_of=opening_of,
        )
    )


def turn_values(
    conversation: Conversation,
    detail: Detail,
    longest_block: tuple[int, int] = session_layout.LONG_BLOCK,
) -> dict[str, object]:
    """What `turns.html` needs. `longest_block` is in lines and characters."""
    return {
        "conversation": conversation,
        "detail": detail,
        "longest_block": longest_block,
        "layout": session_layout,
        "steps": steps,
        "count_steps": _count_steps,
    }


def _count_steps(subagent: Subagent) -> int:
    return sum(isinstance(event, Step) for event in flatten(subagent.events))
