"""A session as Markdown."""

from collections.abc import Iterator

from hindlog.answers.conversation.model import (
    Conversation,
    Event,
    Link,
    Message,
    Step,
    Subagent,
)
from hindlog.answers.conversation.steps import edit_heading, head
from hindlog.answers.render import markdown as md
from hindlog.answers.render import session_layout
from hindlog.answers.render.blocks import Fields, Hyperlink
from hindlog.answers.render.session_layout import Detail
from hindlog.answers.sessions import title_of
from hindlog.base.text import zoned_time


def markdown_pieces(conversation: Conversation, detail: Detail | None = None) -> Iterator[str]:
    """In pieces, as a page may be huge. Redact when reading the conversation, not afterwards."""
    return md.in_pieces(_blocks(conversation, detail or Detail()))


def _blocks(conversation: Conversation, detail: Detail) -> Iterator[str]:
    session = conversation.session
    yield md.heading(title_of(session) or session["session_id"], 1)
    facts = session_layout.session_facts(session, zoned_time(session["started_at"]))
    yield md.fields(Fields(facts))
    yield from map(md.text, conversation.notes)
    for turn in conversation.turns:
        heading = " · ".join(filter(None, (session_layout.turn_heading(turn), zoned_time(turn.ts))))
        yield md.heading(heading, 2)
        yield from _events(turn.events, detail, session["cwd"])
        yield from map(link_line, turn.links)


def link_line(link: Link) -> str:
    notes = f"({md.text(link.notes)})" if link.notes else ""
    name = md.text(Hyperlink(link.name, link.url))
    return " ".join(filter(None, (f"**{name}**", md.text(link.title), notes)))


def _events(events: list[Event], detail: Detail, cwd: str | None) -> Iterator[str]:
    for are_steps, run in session_layout.runs(session_layout.folded(events, detail)):
        blocks = (_event(event, detail, cwd) for event in run)
        yield ("\n" if are_steps else "\n\n").join(blocks)


def _event(event: Event | list[Step], detail: Detail, cwd: str | None) -> str:
    if isinstance(event, list):
        numbers, about = session_layout.describe_run(event)
        return md.bullet(md.text(f"Steps {numbers}: {about}"))
    if isinstance(event, Step):
        return md.bullet("\n\n".join(_step(event, detail, cwd)))
    if isinstance(event, Subagent):
        heading = f"**Subagent** {md.code(event.short_id)} {md.text(event.title)}".rstrip()
        return md.quoted("\n\n".join([heading, *_events(event.events, detail, cwd)]))
    return _message(event, detail)


def _message(message: Message, detail: Detail) -> str:
    label = md.text(session_layout.label_of(message))
    if message.kind in session_layout.NOTICES:
        return f"*{label}:* {md.text(message.text)}"
    if message.kind in session_layout.ASIDES and not detail.asides:
        return f"*{label} (left out)*"
    if message.kind == "reply":
        reply = md.prose(message.text)
        return f"*(undone)*\n\n{reply}" if message.undone else reply
    return f"**{label}**\n\n{md.quote(message.text)}"


def _step(step: Step, detail: Detail, cwd: str | None) -> Iterator[str]:
    outcome = session_layout.outcome_of(step)
    parts = (step.summary and md.code(step.summary), outcome and f"({md.text(outcome)})")
    yield " ".join(filter(None, (f"Step {step.number}: {md.text(step.tool)}", *parts)))
    if detail.tools:
        short, long = session_layout.split_arguments(step)
        if short:
            yield "\n".join(f"- {md.text(name)}: {md.code(value)}" for name, value in short)
        for name, value in long:
            yield f"{md.text(name)}:\n\n{md.code_block(value)}"
    for edit in step.edits:
        if detail.tools or len(step.edits) > 1 or step.command:
            yield md.text(edit_heading(edit, cwd))
        text, rest = (edit.diff, "") if detail.tools else head(edit.diff, *session_layout.PREVIEW)
        if text:
            yield md.code_block(f"{text}\n{rest}", "diff")
    if detail.tools and step.output:
        yield f"Result:\n\n{md.code_block(step.output)}"
