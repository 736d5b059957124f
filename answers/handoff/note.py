"""What the next agent needs to know, picked out of the transcripts. It quotes and never infers."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from hindlog.answers.conversation.model import Conversation, Link, Step, Turn, flatten
from hindlog.answers.conversation.show import ConversationReader
from hindlog.answers.conversation.steps import relative
from hindlog.answers.filters import Filters
from hindlog.answers.handoff.tasks import Task, open_tasks
from hindlog.answers.sessions import (
    SessionIndex,
    no_match,
    resolve_session,
    sessions_behind,
    title_of,
)
from hindlog.answers.story.model import Story
from hindlog.answers.story.moves import Act, Move
from hindlog.answers.story.scope import Scope, Work
from hindlog.answers.story.teller import Teller
from hindlog.base.errors import UnknownSession, UsageError
from hindlog.store.archive import Archive
from hindlog.store.tables.query import Tables
from hindlog.store.tables.sql import one_of

if TYPE_CHECKING:
    from hindlog.answers.redaction import Redactor

_LOOKS_LIKE_PR = re.compile(r"\d{1,6}|.*[#!]\d+|https?://.+")
_RECENT_REQUESTS = 3
_SAID = ("prompt", "command", "plan", "summary", "reply")


@dataclass
class Excerpt:
    session: str
    """Its short id."""
    turn: int
    kind: str
    text: str


class _Said(NamedTuple):
    session_id: str
    excerpt: Excerpt


@dataclass
class Call:
    """A tool call."""

    session: str
    turn: int
    step: int
    tool: str
    summary: str
    failed: bool | None
    exit_code: int | None
    output: str | None
    test_result: str | None = None


@dataclass
class ChangedFile:
    path: str
    op: str
    lines_added: int | None = None
    lines_removed: int | None = None


@dataclass
class Handoff:
    title: str
    sessions: list[dict[str, Any]]
    """Oldest first, as `Conversation.session`."""
    notes: list[str]
    goal: Excerpt | None = None
    corrections: list[Excerpt] = field(default_factory=list)
    recent_requests: list[Excerpt] = field(default_factory=list)
    plan: Excerpt | None = None
    """The latest plan or summary, unless that is the goal."""
    last_reply: Excerpt | None = None
    files: list[ChangedFile] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    failures: list[Call] = field(default_factory=list)
    """Failed commands and edits that no later one of the same command or file made good."""
    open_tasks: list[Task] = field(default_factory=list)
    last_test: Call | None = None
    changed_since_test: list[str] = field(default_factory=list)
    story: Story | None = None
    """As `why` tells it."""


def handoff(
    archive: Archive,
    target: str | None = None,
    *,
    filters: Filters | None = None,
    limit: int = 10,
    redactor: "Redactor | None" = None,
) -> Handoff:
    """For a session, branch or PR, or for the `limit` latest sessions that the filters choose."""
    filters = filters or Filters()
    if target is None and not filters:
        raise UsageError("Name a session, a branch or a PR. `hindlog ls` lists the sessions.")
    with Tables(archive) as tables:
        index = SessionIndex(tables)
        index.require_any()
        filters, chosen = _choose(tables, index.ids, target, filters)
        # The conversations are let go before the story is read: each takes much memory.
        note, said, scope = _from_conversations(tables, chosen[-limit:], filters, redactor)
        teller = Teller(tables, redactor)
        note.story = teller.story(scope)
        _gather_words(note, said, teller.moves(scope))
    if len(chosen) > limit:
        note.notes.append(f"Only the latest {limit} of {len(chosen)} sessions are covered.")
    return note


def _from_conversations(
    tables: Tables, chosen: list[str], filters: Filters, redactor: "Redactor | None"
) -> tuple[Handoff, list[_Said], Scope]:
    """The note with the work that was done, all that was said, and the scope of its story."""
    wanted: dict[str, set[int]] = defaultdict(set)
    if query := filters.turns():
        for name, turn in tables.rows(f"FROM ({query}) WHERE {one_of('session_id', chosen)}"):
            wanted[name].add(turn)
    reader = ConversationReader(tables, redactor)
    reader.load(chosen)
    found = [reader.read(session_id) for session_id in chosen]
    subject = filters.branch and f"branch {filters.branch}"
    if filters.pr:
        subject = f"PR #{filters.pull().number}"
    note = Handoff(
        subject or title_of(found[-1].session),
        [each.session for each in found],
        [text for each in found for text in each.notes],
    )
    ordered = _covered_turns(found, wanted)
    _gather_work(note, ordered)
    turns = [turn for turn, _ in ordered]
    said = [_Said(turn.session_id, excerpt) for turn in turns for excerpt in _excerpts(turn)]
    return note, said, _scope(turns)


def _covered_turns(
    found: list[Conversation], wanted: Mapping[str, set[int]]
) -> list[tuple[Turn, str | None]]:
    """Oldest first, each with its session's folder. If no turn of a session is wanted, all are."""
    turns: dict[tuple[str, int], tuple[Turn, str | None]] = {}
    for each in found:
        numbers = wanted[each.session["session_id"]]
        for turn in each.turns:
            within = not numbers or (
                not turn.inherited and min(numbers) <= turn.number <= max(numbers)
            )
            if within:
                turns.setdefault((turn.session_id, turn.number), (turn, each.session["cwd"]))
    ordered = list(turns.values())
    if len(found) > 1 and all(turn.ts for turn, _ in ordered):
        ordered.sort(key=lambda pair: pair[0].ts.timestamp() if pair[0].ts else 0)
    return ordered


def _scope(turns: list[Turn]) -> Scope:
    numbers: dict[str, set[int]] = defaultdict(set)
    for turn in turns:
        numbers[turn.session_id].add(turn.number)
    return Scope(
        [Work(name, turns=own, other_turns={min(own) - 1}) for name, own in numbers.items()]
    )


def _choose(
    tables: Tables, ids: set[str], target: str | None, filters: Filters
) -> tuple[Filters, list[str]]:
    """A short number is a PR's and a branch's name is whole, so both beat the start of an id."""
    attempts = [filters]
    if target is not None:
        attempts = []
        if _LOOKS_LIKE_PR.fullmatch(target):
            attempts.append(replace(filters, pr=target))
        if target.strip() and target not in ids:
            attempts.append(replace(filters, branch=target))
    for attempt in attempts:
        if chosen := sessions_behind(tables, attempt):
            return attempt, chosen
    if target is None:
        raise UnknownSession(no_match(filters))
    try:
        return Filters(), [resolve_session(target, ids)]
    except UnknownSession as error:
        if any(each.startswith(target) or each.endswith(target) for each in ids):
            raise
        raise UnknownSession(f"No branch or PR {target!r} has a session. {error}") from None


def _gather_words(note: Handoff, said: list[_Said], moves: list[Move]) -> None:
    """The story says which of the user's words are the goal, and which are corrections."""
    by_words = {
        (
            move.beat.exchange.session_id,
            move.beat.exchange.turn,
            move.beat.exchange.opening.text,
        ): move
        for move in moves
    }
    requests: list[Excerpt] = []
    for session_id, excerpt in said:
        move = by_words.get((session_id, excerpt.turn, excerpt.text))
        if excerpt.kind == "reply":
            note.last_reply = excerpt
        elif move and move.act is Act.ASK and not note.goal:
            note.goal = replace(excerpt, text=move.beat.request)
        elif excerpt.kind in ("plan", "summary"):
            note.plan = excerpt
        elif _corrects(excerpt, move):
            note.corrections.append(excerpt)
        else:
            requests.append(excerpt)
    if not note.goal and requests:
        note.goal = requests.pop(0)
    note.recent_requests = requests[-_RECENT_REQUESTS:]


def _corrects(excerpt: Excerpt, move: Move | None) -> bool:
    if move:
        return move.corrects
    return excerpt.kind.startswith("refused")  # a subagent's call, which is in no story


def _excerpts(turn: Turn) -> Iterator[Excerpt]:
    """What was said in a turn, with what the user typed about calls, a subagent's too."""
    own = {id(event) for event in turn.events}
    occasion = "feedback"
    for event in flatten(turn.events):
        if isinstance(event, Step):
            occasion = f"{'refused' if event.refused else 'answered'} {event.tool}"
        elif event.undone or not event.text.strip():
            continue
        elif event.kind == "feedback":
            yield Excerpt(turn.short_id, turn.number, occasion, event.text)
        elif event.kind in _SAID and id(event) in own:
            yield Excerpt(turn.short_id, turn.number, event.kind, event.text)


def _gather_work(note: Handoff, turns: list[tuple[Turn, str | None]]) -> None:
    files: dict[str, ChangedFile] = {}
    failures: dict[str, Call] = {}
    links: dict[tuple[object, ...], Link] = {}
    own: list[Step] = []
    for turn, cwd in turns:
        for link in turn.links:
            if (key := (link.repo, link.sha, link.number)) not in links or link.role == "author":
                links[key] = link
        for step in flatten(turn.events):
            if not isinstance(step, Step) or step.undone or step.refused:
                continue
            call = Call(
                session=turn.short_id,
                turn=turn.number,
                step=step.number,
                tool=step.tool,
                summary=step.summary,
                failed=step.failed,
                exit_code=step.exit_code,
                output=step.output,
                test_result=step.test_result,
            )
            if step.session_id == turn.session_id:
                own.append(step)
            # A failing test run that is piped into `tail` exits 0.
            failed = step.failed or step.test_result == "fail"
            if step.kind in ("shell", "edit", "mcp") and (failed or step.failed is not None):
                attempt = _attempt(step)
                failures.pop(attempt, None)
                if failed:
                    failures[attempt] = call
            for edit in step.edits:
                path = relative(edit.path, cwd)
                file = files.setdefault(path, ChangedFile(path, edit.op))
                file.op = "add" if (file.op, edit.op) == ("add", "update") else edit.op
                file.lines_added = _plus(file.lines_added, edit.lines_added)
                file.lines_removed = _plus(file.lines_removed, edit.lines_removed)
                if note.last_test and path not in note.changed_since_test:
                    note.changed_since_test.append(path)
            if step.test_result:
                note.last_test, note.changed_since_test = call, []
    note.files = sorted(files.values(), key=lambda file: file.path)
    note.failures = list(failures.values())
    note.links = list(links.values())
    note.open_tasks = open_tasks(step.tasks for step in own if not step.failed)


def _attempt(step: Step) -> str:
    """The same for a retry, also if it trims the output differently."""
    if step.command:
        return re.sub(r"(?: 2>&1)?(?: *\| *(?:head|tail)\b[^|;&]*)?$", "", step.command.strip())
    return step.tool if step.kind == "mcp" else step.summary


def _plus(total: int | None, more: int | None) -> int | None:
    return total if more is None else (total or 0) + more
