"""Working out one file's content at the end of a turn, and how sure that is.

Edits are made again in order. Each time that the session saw the whole file, that replaces the
replay and clears all doubt; each command that may have changed the file raises a doubt. The replay
then goes on past the turn, to the next sight of the file, which confirms or corrects it.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from hindlog.importers.edits.changes import split_lines
from hindlog.importers.edits.git_diffs import FileDiff
from hindlog.importers.edits.operations import Operation, Patch, Replace, Write, with_lf
from hindlog.importers.edits.sed import Sed
from hindlog.importers.edits.sightings import Excerpt, Whole
from hindlog.jobs.rewind.events import Committed, Copied, Doubt, Event
from hindlog.jobs.rewind.history import as_bytes, has_hash
from hindlog.jobs.rewind.suspects import Effect

_ASSUMED = Doubt("it was never seen whole, so its edits were made on a commit's version")
_DIFFERS = Doubt("it was later seen to differ, so something outside the session changed it")
_FROM_OUTPUT = Doubt("its text was taken from a tool's output")
_NO_FIT = Doubt("an edit does not fit what is known of it, and was left out")
_NO_START = Doubt("its content before the edits is neither in the transcript nor in a commit")


class State(NamedTuple):
    text: str | None
    """With LF line ends. None if there is no such file."""
    doubt: Doubt | None = None
    is_lost: bool = False
    """The text is known to be wrong."""
    has_crlf: bool = False
    misfits: int = 0
    """How often it has disagreed with the transcript since it was last seen whole."""
    is_seen: bool = False
    """It was seen whole after its last edit, in the turn itself or later."""

    def content(self) -> str | None:
        return self.text.replace("\n", "\r\n") if self.text and self.has_crlf else self.text


def state_of(text: str | None, doubt: Doubt | None = None) -> State:
    """A file that mixes line ends keeps them, and edits across a CRLF then fit only loosely."""
    has_crlf = bool(text and 0 < text.count("\r\n") == text.count("\n"))
    return State(with_lf(text) if text and has_crlf else text, doubt, has_crlf=has_crlf)


def contents_seen(events: Sequence[Event]) -> list[str | None]:
    """Each content that a file had up to the turn, or else the first one seen after it.

    Empty if it was edited before it was seen: a commit may then have it in any state.
    """
    state, seen = State(None, is_lost=True), list[str | None]()
    for event in events:
        if (seen and not event.is_past) or (not seen and isinstance(event.what, Operation | Sed)):
            break
        state = _advance(state, event, None)
        if (
            not state.is_lost
            and not isinstance(event.what, Doubt)
            and [state.content()] != seen[-1:]
        ):
            seen.append(state.content())
    return seen


def is_changed_unseen(events: Sequence[Event]) -> bool:
    """Whether the file ever proved to differ with no command to explain it."""
    state = State(None, _NO_START, is_lost=True)
    for event in events:
        is_sight = isinstance(event.what, Whole) and event.what.is_exact
        before, state = state, _advance(state, event, None)
        if is_sight and not before.doubt and state.text != before.text:
            return True
    return False


def replay(
    events: Sequence[Event],
    turn_began_ms: int,
    in_base: str | None,
    other_versions: Callable[[], Iterable[str]],
) -> State:
    """`in_base` is the commit's version. If the edits do not fit that, the others are tried."""

    def run(start: str | None) -> State:
        state = state_of(start, _ASSUMED)
        for event in events:
            if event.is_past:
                state = _advance(state, event, in_base)
                if event.ms < turn_began_ms:
                    state = state._replace(is_seen=False)
        return state

    events = list(_without_stale_commits(_with_stashes(events)))
    state = run(in_base)
    if state.misfits and not any(e.is_past and isinstance(e.what, Whole | Write) for e in events):
        state = min([state, *map(run, other_versions())], key=lambda each: each.misfits)
    return _in_hindsight(state, [event for event in events if not event.is_past])


def _with_stashes(events: Sequence[Event]) -> list[Event]:
    """A stash puts back the commit's version, unless it is popped before the file is edited.

    So `edit, stash, read, pop` is `edit, pop`: what was read meanwhile is another content.
    """
    kept: list[Event] = []
    stash = None  # its place in `kept`
    for event in events:
        what = event.what
        if isinstance(what, Operation | Sed | Copied):
            stash = None
        elif isinstance(what, Doubt) and what.effect is Effect.STASHES:
            stash = len(kept) if stash is None else stash
            event = event._replace(what=what._replace(effect=Effect.RESTORES))
        elif isinstance(what, Doubt) and what.effect is Effect.UNSTASHES and stash is not None:
            if kept[stash].is_past == event.is_past:
                del kept[stash:]
            stash = None
        kept.append(event)
    return kept


def _without_stale_commits(events: Iterable[Event]) -> Iterator[Event]:
    """After `edit, git add, edit, git commit`, the commit is no sight of the file as it is."""
    state = State(None, is_lost=True)
    former: set[str | None] = set()  # its contents since the last commit
    for event in events:
        if isinstance(what := event.what, Committed):
            if what.text in former - {None, state.content()}:
                doubt = Doubt(f"the commit {what.sha[:7]} has an earlier content of it")
                event = event._replace(what=doubt)
            former.clear()
        state = _advance(state, event, None)
        if not state.is_lost:
            former.add(state.content())
        yield event


def _advance(state: State, event: Event, in_base: str | None) -> State:
    match event.what:
        case Write(text):
            return state_of(text)
        case Replace() | Patch() as edit:
            return _edited(state._replace(is_seen=False), edit)
        case Sed() as sed if state.text is not None:
            text = sed.apply(state.text)
            return state._replace(text=state.text if text is None else text, is_seen=False)
        case Sed() | Copied():
            return State(None, _NO_START, is_lost=True)
        case Whole() | Committed() | FileDiff() as sighting if _confirms(sighting, state):
            return state._replace(doubt=None, is_lost=False, misfits=0, is_seen=True)
        case Whole(text, is_exact):
            # A client may show a file that has CRLF with LF only, and one that is not UTF-8 garbled.
            seen = state_of(
                text, None if is_exact and "\ufffd" not in (text or "") else _FROM_OUTPUT
            )
            return seen._replace(has_crlf=seen.has_crlf or state.has_crlf, is_seen=True)
        case Committed(text, sha):
            # With no doubt to explain the difference, only a part of the changes may be in it.
            partly = Doubt(f"the commit {sha[:7]} differs from the session's edits")
            return state_of(text, None if state.doubt else partly)._replace(is_seen=True)
        case Excerpt() as excerpt if _fits(excerpt, state.text):
            return state
        case Excerpt() | FileDiff():
            return state._replace(doubt=state.doubt or _DIFFERS, misfits=state.misfits + 1)
        case Doubt(effect=Effect.REMOVES) as doubt:
            return State(None, doubt)
        case Doubt(effect=Effect.RESTORES) as doubt if in_base is not None:
            return state_of(in_base, doubt)
        case Doubt(effect=Effect.CREATES) as doubt:
            return State("", doubt) if state.text is None and not state.is_lost else state
        case Doubt(effect=Effect.EDITS) as doubt if state.text is None:
            return State(None, doubt, is_lost=True)
        case Doubt() as doubt:
            return state._replace(doubt=_weightier(state.doubt, doubt))
    return state


def _weightier(earlier: Doubt | None, later: Doubt) -> Doubt:
    """The one to report: a program that is merely unknown does not hide sed, a formatter or git."""
    is_vague = later.effect is Effect.UNKNOWN
    return earlier if earlier and earlier.effect is not Effect.UNKNOWN and is_vague else later


def _edited(state: State, edit: Replace | Patch) -> State:
    if (text := edit.apply(state.text or "")) is not None:
        return state._replace(text=text)
    state = state._replace(misfits=state.misfits + 1)
    if state.text is None:
        return state._replace(doubt=_NO_START, is_lost=True)
    if (text := edit.apply_loosely(state.text)) is not None:
        return state._replace(text=text, doubt=state.doubt or _DIFFERS)
    return state._replace(doubt=_NO_FIT._replace(command=_command(state)), is_lost=True)


def _command(state: State) -> str | None:
    return state.doubt and state.doubt.command


def _confirms(sighting: Whole | Committed | FileDiff, state: State) -> bool:
    if isinstance(sighting, FileDiff):
        return has_hash(state.content() or "", sighting.after)
    if sighting.text is None or state.text is None:
        return sighting.text is None and state.text is None
    seen = with_lf(sighting.text)
    text = with_lf(
        as_bytes(state.text).decode(errors="replace") if "\ufffd" in seen else state.text
    )
    if isinstance(sighting, Whole) and not sighting.is_exact:
        return seen.rstrip("\n") == text.rstrip("\n")
    return seen == text


def _fits(excerpt: Excerpt, text: str | None) -> bool:
    start = excerpt.first_line - 1
    lines = [*split_lines(text or ""), ""][start : start + len(excerpt.lines)]
    return lines == list(excerpt.lines)


def _in_hindsight(state: State, later: Sequence[Event]) -> State:
    """Check a state against the next sight of the file, with the edits between taken into account.

    Say a formatter ran last in the turn, and the next turn reads the file. If it reads what the
    replay gives, the formatter changed nothing. If not, what it reads is the better content,
    unless a command after the turn can explain the difference as well.
    """
    probe = state._replace(misfits=0)
    edits: list[Replace | Patch] = []
    suspects: list[Doubt] = []
    for event in later:
        what = event.what
        if isinstance(what, Write | Sed | Copied):
            break
        if isinstance(what, Doubt):
            if what.effect in (Effect.RESTORES, Effect.REMOVES):
                break
            suspects.append(what)
        elif (
            isinstance(what, Whole | Committed | FileDiff)
            and not probe.misfits
            and _confirms(what, probe)
        ):
            return state if state.is_lost else state._replace(doubt=None, is_seen=True)
        elif isinstance(what, Whole | Committed):
            return _corrected(state, _taken_back(what.text, edits), suspects)
        else:
            edits += [what] if isinstance(what, Replace | Patch) else []
            probe = _advance(probe, event, None)
            if probe.misfits and not suspects:
                state = state._replace(doubt=state.doubt or _DIFFERS)
    return state


def _corrected(state: State, seen: str | None, suspects: Sequence[Doubt]) -> State:
    """`seen` is what the file later proved to be, without the later edits, if that is known."""
    if not state.doubt:
        return state if suspects else state._replace(doubt=_DIFFERS)
    if seen is None:
        return state
    is_reformatted = state.doubt.effect is Effect.FORMATS and all(
        suspect.effect is not Effect.MOVES_HEAD for suspect in suspects
    )
    if suspects and not (is_reformatted or state.is_lost or state.misfits):
        return state
    reason = "its text was worked back from a later sight of it"
    doubt = state.doubt if state.doubt.command and not state.is_lost else Doubt(reason)
    corrected = state_of(seen, doubt._replace(command=state.doubt.command))
    return corrected._replace(has_crlf=corrected.has_crlf or state.has_crlf)


def _taken_back(text: str | None, edits: Sequence[Replace | Patch]) -> str | None:
    for edit in reversed(edits):
        text = text and edit.reverse().apply(with_lf(text))
    return text
