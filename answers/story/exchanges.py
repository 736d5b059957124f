"""A session as exchanges: each time that the user spoke, with all that the agent did about it.

A turn is one exchange, or several if the user also typed something about a tool call.
"""

import json
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from hindlog.answers.file_kinds import is_test
from hindlog.answers.story.model import Speaker
from hindlog.answers.story.text.passages import Passage, passages_of

_COMMENT = re.compile(r"\s*(?://|/\*|(?:#|--|\*/?)(?:\s|$))")


class MessageRow(NamedTuple):
    session_id: str
    turn: int
    seq: int
    ts: datetime | None
    kind: str
    undone: bool
    text: str


class CallRow(NamedTuple):
    session_id: str
    turn: int
    seq: int
    ts: datetime | None
    tool: str
    kind: str
    call_id: str
    refused: bool | None
    command: str | None
    questions: str | None
    test_result: str | None
    failed: bool | None


class EditRow(NamedTuple):
    """A subagent's too, under the top-level session and its turn."""

    root_session_id: str
    turn: int
    ts: datetime | None
    call_id: str
    path: str
    op: str
    added: str | None
    removed: str | None

    @property
    def name(self) -> str:
        return re.split(r"[/\\]", self.path)[-1]

    @property
    def is_note(self) -> bool:
        """Its file holds prose, as a plan or a design does."""
        return self.path.lower().endswith((".md", ".txt", ".rst", ".adoc"))

    @property
    def is_test(self) -> bool:
        return is_test(self.path_tail)

    @property
    def is_product(self) -> bool:
        """Its file is neither prose nor a test, and it changes more than comments."""
        if self.is_note or self.is_test:
            return False
        added, removed = (set((text or "").splitlines()) for text in (self.added, self.removed))
        changed = list(filter(str.strip, added ^ removed))
        return not changed or not all(map(_COMMENT.match, changed))

    @property
    def path_tail(self) -> str:
        """Its last folders. Those above may lie outside the repository, and be called anything."""
        return "/".join(re.split(r"[/\\]", self.path)[-3:])


@dataclass(eq=False)
class Speech:
    """One message that may be quoted."""

    speaker: Speaker
    text: str
    session_id: str
    turn: int
    seq: int
    ts: datetime | None

    @cached_property
    def passages(self) -> list[Passage]:
        passages = passages_of(self.text, typed=self.speaker is Speaker.USER)
        if self.speaker is Speaker.PLAN:  # a client may put a line of its own above the title
            shapes = [passage.shape for passage in passages[:3]]
            return passages[shapes.index("heading") :] if "heading" in shapes else passages
        return passages


class Option(NamedTuple):
    label: str
    description: str | None
    chosen: bool


class Question(NamedTuple):
    """One that the agent asked with a tool."""

    call: CallRow
    text: str
    options: list[Option]


@dataclass(eq=False)
class Exchange:
    opening: Speech
    kind: str
    """How it was opened: prompt, command, feedback or plan."""
    before: "Exchange | None"
    undone: bool
    stopped: str | None = None
    """What the user had just stopped: the kind of a refused call, or `interrupt`."""
    replies: list[Speech] = field(default_factory=list)
    plans: list[Speech] = field(default_factory=list)
    """Those that the agent proposed."""
    calls: list[CallRow] = field(default_factory=list)
    edits: list[EditRow] = field(default_factory=list)

    @property
    def session_id(self) -> str:
        return self.opening.session_id

    @property
    def turn(self) -> int:
        return self.opening.turn

    @property
    def last_reply(self) -> Speech | None:
        return self.replies[-1] if self.replies else None

    @cached_property
    def writes_product(self) -> bool:
        return any(edit.is_product for edit in self.edits)

    @property
    def answers_a_question(self) -> bool:
        reply = self.before.last_reply if self.before else None
        return bool(reply and any(each.is_question for each in reply.passages[-3:]))

    def earlier(self) -> Iterator["Exchange"]:
        """Those of its session, the nearest first."""
        exchange = self.before
        while exchange:
            yield exchange
            exchange = exchange.before

    def is_mid_work(self, reply: Speech) -> bool:
        """After an edit or a failed call, an agent that goes on mostly talks of getting it to run."""
        has_begun = bool(self.edits) and seconds(self.edits[0].ts) < seconds(reply.ts)
        last_call = next((call for call in reversed(self.calls) if call.seq < reply.seq), None)
        stumbled = bool(last_call and last_call.failed and not last_call.test_result)
        goes_on = reply is not self.last_reply or any(
            call.seq > reply.seq for call in self.calls[-1:]
        )
        return (has_begun or stumbled) and goes_on

    @property
    def commands(self) -> list[str]:
        return [call.command for call in self.calls if call.command and not call.refused]

    @property
    def questions(self) -> list[Question]:
        return [
            Question(call, asked["question"], [Option(**option) for option in asked["options"]])
            for call in self.calls
            for asked in json.loads(call.questions or "[]")
        ]


def exchanges_of(
    messages: Iterable[MessageRow], calls: Iterable[CallRow], edits: Iterable[EditRow]
) -> list[Exchange]:
    """From the rows of one top-level session."""
    exchanges: list[Exchange] = []
    stopped: str | None = None
    last: MessageRow | CallRow | None = None
    events: list[MessageRow | CallRow] = [*messages, *calls]
    for row in sorted(events, key=lambda row: row.seq):
        current = exchanges[-1] if exchanges else None
        if isinstance(row, MessageRow) and _opens_exchange(row, last):
            speaker = Speaker.PLAN if row.kind == "plan" else Speaker.USER
            exchanges.append(
                Exchange(_speech(speaker, row), row.kind, current, row.undone, stopped)
            )
            stopped = None
        elif isinstance(row, CallRow):
            stopped = row.kind if row.refused else None
            if current:
                current.calls.append(row)
        elif row.kind == "interrupt":
            stopped = stopped or "interrupt"
        elif current and row.kind == "plan":
            current.plans.append(_speech(Speaker.PLAN, row))
        elif current and row.kind == "reply":
            current.replies.append(_speech(Speaker.AGENT, row))
        last = row
    _place_edits(exchanges, edits)
    for exchange in exchanges:
        if exchange.plans and all(edit.is_note for edit in exchange.edits):
            exchange.edits.clear()  # it only drafted the plan that it proposed
    return exchanges


def _opens_exchange(row: MessageRow, last: MessageRow | CallRow | None) -> bool:
    if row.kind == "plan":
        # The agent proposes a plan in the midst of a turn. Any other was handed to it.
        return not last or last.turn != row.turn or last.kind in ("interrupt", "command")
    if row.kind == "command":
        return row.text.startswith("/")
    return row.kind in ("prompt", "feedback")


def _speech(speaker: Speaker, row: MessageRow) -> Speech:
    return Speech(speaker, row.text, row.session_id, row.turn, row.seq, row.ts)


def _place_edits(exchanges: list[Exchange], edits: Iterable[EditRow]) -> None:
    """A subagent's edit has no place in its parent's order, so its turn and its time decide."""
    starts = [(each.turn, seconds(each.opening.ts)) for each in exchanges]
    turns = [each.turn for each in exchanges]
    for edit in edits:
        place = bisect_right(starts, (edit.turn, seconds(edit.ts))) - 1
        if place < 0 or turns[place] != edit.turn:
            place = bisect_right(turns, edit.turn) - 1
        if place >= 0 and turns[place] == edit.turn:
            exchanges[place].edits.append(edit)


def seconds(moment: datetime | None) -> float:
    """For sorting: an unknown time comes first."""
    return moment.timestamp() if moment else 0
