"""What happened to each file of a working tree, before and after the end of a turn."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Collection
from typing import NamedTuple

from hindlog.base import paths
from hindlog.importers.edits.git_diffs import working_tree_diffs
from hindlog.importers.edits.operations import Operation, Write
from hindlog.importers.edits.shell_runs import sure_runs
from hindlog.jobs.rewind.calls import Activity, Call
from hindlog.jobs.rewind.events import (
    Committed,
    Copied,
    Doubt,
    Event,
    Happening,
    Transfer,
    sightings,
    steps,
    suspected,
    transfers,
)
from hindlog.jobs.rewind.suspects import Effect


class Suspect(NamedTuple):
    event: Event
    doubt: Doubt
    reach: list[str]
    """Files and folders of the tree; the empty text is all of it."""
    explained: set[str]
    """The files for which the call's edits say all that it did."""

    def touches(self, path: str) -> bool:
        if self.doubt.effect is Effect.CREATES:  # touching a folder leaves its files alone
            return path in self.reach
        is_reached = any(not each or f"{path}/".startswith(f"{each}/") for each in self.reach)
        return is_reached and path not in self.explained


class Timeline:
    """Paths are relative to `top`, the working tree as the session spelled it."""

    def __init__(self, activity: Activity, turn: int, top: str, other_tops: list[str]) -> None:
        self.top = top
        self.turn = turn
        self.began_ms = activity.turns[turn].began_ms
        self.edited: set[str] = set()
        """The files that the session had changed by the end of the turn."""
        self.edited_elsewhere: set[str] = set()
        self.moved_from: dict[str, str] = {}
        self.is_executable: dict[str, bool] = {}
        """For the files whose mode the session had set by the end of the turn."""
        self.suspects: list[Suspect] = []
        self._transfers: list[tuple[int, Transfer]] = []
        """Those up to the end of the turn, with their times."""
        self._events: dict[str, list[Event]] = defaultdict(list)
        self._outside: dict[str, list[Event]] = defaultdict(list)
        """By absolute path. A file may be saved outside the tree, and copied back."""
        self._nested_tops = [t for t in other_tops if paths.is_within(t, top) and len(t) > len(top)]
        later = [span.began_ms for n, span in activity.turns.items() if n > turn and span.began_ms]
        # A prompt that is typed while the turn still runs has to wait for its end.
        self._next_ms = max(min(later, default=1 << 62), activity.turns[turn].ended_ms)
        ends = [span.ended_ms for n, span in activity.turns.items() if n <= turn]
        ends += [call.ended_ms for call in activity.calls if self.is_past(call)]
        self.end_ms = min(max(ends, default=0), self._next_ms)
        undone = {n for n, span in activity.turns.items() if span.undone}
        for call in activity.calls:
            if activity.undo_reverts_files and call.turn in undone and call.turn != turn:
                leads_to_turn = call.turn < turn and undone >= {*range(call.turn, turn + 1)}
                self._add_undone(call, is_certain=not leads_to_turn)
            else:
                self._add_call(call)
        for fact in activity.snapshots:
            self.add(fact.path, Event(fact.ts or 0, (fact.ts or 0) <= self.end_ms, fact.what))
        for edit in activity.other_edits:
            if self.relative(edit.path) in self._events:
                doubt = Doubt(f"the session {edit.session_id} changed it too")
                self.add(edit.path, Event(edit.ms, edit.ms <= self.end_ms, doubt))

    @property
    def known_paths(self) -> list[str]:
        return sorted(self._events)

    def is_past(self, call: Call) -> bool:
        """A subagent in the background may work on while the next turn has begun."""
        return call.turn <= self.turn and not (call.in_subagent and call.began_ms >= self._next_ms)

    def relative(self, path: str) -> str | None:
        """A recorded path's place in the tree; None if it lies outside, or in a nested worktree."""
        path = posixpath.normpath(paths.portable(path))
        if not paths.is_within(path, self.top):
            return None
        if any(paths.is_within(path, nested) for nested in self._nested_tops):
            return None
        return "/".join(path.split("/")[len(self.top.rstrip("/").split("/")) :])

    def add(self, path: str, event: Event) -> None:
        if relative := self.relative(path):
            self._events[relative].append(event)
        else:
            self._outside[paths.portable(path)].append(event)

    def redirect(self, path: str, target: str) -> None:
        """Give a link's events to the absolute path that it leads to. Removing it removes the link."""
        events = self._events.pop(path)
        if any(event.what == Write(None) and event.is_past for event in events):
            self._events[path] = events
            return
        if path in self.edited:
            self.edited.remove(path)
            self._note_edit(target, True)
        for event in events:
            if not isinstance(event.what, Committed):  # a commit has the link, not its target
                self.add(target, event)

    def respell(self, path: str, spelling: str) -> None:
        """Take two names for one file."""
        self._events[spelling] += self._events.pop(path)
        if path in self.edited:
            self.edited.remove(path)
            self.edited.add(spelling)

    def transfer_folders(self, committed: Collection[str]) -> None:
        """Only a commit's files tell that `mv old new` was about a folder, and what went with it."""
        moved: list[str] = []
        for ms, transfer in self._transfers:
            old, new = self.relative(transfer.source), self.relative(transfer.target)
            if not old or new is None:
                continue
            known = [p for p, events in self._events.items() if any(e.ms <= ms for e in events)]
            inside = {p for p in (*committed, *known, *moved) if p.startswith(f"{old}/")}
            if not inside:
                continue
            self.edited -= {old, new}
            # A commit that has the target but no source was made after the move.
            both_exist = all(any(p.startswith(f"{x}/") for p in committed) for x in (old, new))
            if transfer.goes_inside or (transfer.goes_inside is None and (both_exist or not new)):
                new = posixpath.join(new, posixpath.basename(old))
            self.edited.discard(new)
            for path in inside:
                target = posixpath.join(new, path.removeprefix(f"{old}/"))
                if transfer.is_copy:
                    self._copy(f"{self.top}/{path}", f"{self.top}/{target}", ms, is_past=True)
                    self.edited.add(target)
                else:
                    self._move_with_folder(path, target, Event(ms, True, Write(None)))
                    moved.append(target)

    def _move_with_folder(self, old: str, new: str, removal: Event) -> None:
        for suspect in self.suspects:
            if suspect.event.ms == removal.ms and suspect.doubt.effect is Effect.EDITS:
                suspect.explained.update((old, new))
        earlier = [event for event in self.events_of(old) if event.ms <= removal.ms]
        self._events[new] = earlier + self._events[new]
        self._events[old].append(removal)
        self.edited |= {old, new}
        self._note_move(old, new)

    def _note_move(self, old: str, new: str) -> None:
        self.moved_from[new] = self.moved_from.get(old, old)
        if old in self.is_executable:
            self.is_executable.setdefault(new, self.is_executable.pop(old))

    def events_of(self, path: str) -> list[Event]:
        """In order. Within a call, what it may have done comes after what it is known to have."""
        suspected = [suspect.event for suspect in self.suspects if suspect.touches(path)]
        events = [*self._events.get(path, ()), *suspected]
        return sorted(events, key=lambda event: (not event.is_past, event.ms))

    def _add_undone(self, call: Call, *, is_certain: bool) -> None:
        """If 3 and 4 were rolled back and we go to 4, one undo may have taken both, or 3 went
        first. So the edits of 3 are made, in doubt. Those of a later turn, or of one that a kept
        turn follows, are certain not to belong."""
        doubt = Doubt(f"turn {call.turn} changed it and was rolled back")
        if not is_certain:
            self._add_call(call)
            doubt = Doubt(f"turn {call.turn} changed it, and may have been rolled back by then")
        for change in call.changes:
            self._note_edit(change.path, self.is_past(call))
            self.add(change.path, Event(call.ended_ms, self.is_past(call), doubt))

    def _add_call(self, call: Call) -> None:
        def event(what: Happening) -> Event:
            return Event(call.ended_ms, self.is_past(call), what)

        cwd = paths.portable(call.cwd or self.top)
        for fact in call.facts:
            self.add(fact.path, event(fact.what))
        exact = {fact.path for fact in call.facts if isinstance(fact.what, Operation)}
        runs = sure_runs(call.command, call.cwd) if call.command else []
        if self.is_past(call) and (call.failed is False or call.changes):
            self._transfers += [(call.ended_ms, transfer) for transfer in transfers(runs)]
        for change, its_steps in steps(call, runs):
            self._note_edit(change.path, self.is_past(call))
            if change.old_path:
                self._move(change.old_path, change.path, event(Write(None)))
            if change.path not in exact:
                for step in its_steps:
                    if isinstance(step, Copied):
                        self._copy(step.source, change.path, call.ended_ms, self.is_past(call))
                    else:
                        self.add(change.path, event(step))
        if (
            call.kind == "edit"
            and call.failed is None
            and call.summary
            and "\n" not in call.summary
        ):
            unanswered = Doubt("an edit of it has no recorded result")
            self._note_edit(paths.join(cwd, call.summary), self.is_past(call))
            self.add(paths.join(cwd, call.summary), event(unanswered))
        if not call.facts and call.failed is False:
            for path, sighting in sightings(call, cwd):
                self.add(path, event(sighting))
        for directory, path, diff in working_tree_diffs(call.command or "", runs, call.output):
            if self.relative(directory) is not None:
                self.add(f"{self.top}/{path}", event(diff))
        self._add_suspects(call, cwd)

    def _add_suspects(self, call: Call, cwd: str) -> None:
        explained = {
            self.relative(p) or "" for c in call.changes for p in (c.path, c.old_path) if p
        }
        for doubt, suspicion in suspected(call, cwd):
            reach = [self.relative(path) for path in suspicion.reach or [self.top]]
            if doubt.effect in (Effect.SETS_EXECUTABLE, Effect.CLEARS_EXECUTABLE):
                if self.is_past(call):
                    is_set = doubt.effect is Effect.SETS_EXECUTABLE
                    self.is_executable |= dict.fromkeys(filter(None, reach), is_set)
                continue
            is_explained = doubt.effect in (Effect.EDITS, Effect.REMOVES)
            if doubt.effect is Effect.EDITS and call.changes and not suspicion.reach:
                continue  # a patch, whose files are all among the changes
            inside = ["" if suspicion.is_whole_tree else p for p in reach if p is not None]
            event = Event(call.ended_ms, self.is_past(call), doubt)
            self.suspects.append(
                Suspect(event, doubt, inside, explained if is_explained else set())
            )

    def _note_edit(self, path: str, is_past: bool) -> None:
        if is_past and (relative := self.relative(path)):
            self.edited.add(relative)
        elif is_past:
            self.edited_elsewhere.add(path)

    def _move(self, source: str, target: str, removal: Event) -> None:
        """The target takes over the source's past."""
        old, new = self.relative(source), self.relative(target)
        self._note_edit(source, removal.is_past)
        if new and old and removal.is_past:
            self._events[new] = self.events_of(old)
            self._note_move(old, new)
        else:
            self._copy(source, target, removal.ms, removal.is_past)
            self.add(target, removal._replace(what=Doubt(f"{source} was moved here")))
        self.add(source, removal)

    def _copy(self, source: str, target: str, ms: int, is_past: bool) -> None:
        """All that has happened to the source happens to the target, in one moment."""
        source = paths.portable(source)
        relative = self.relative(source)
        happened: list[Happening] = [Copied(source)]
        events = self.events_of(relative) if relative else self._outside[source]
        for what in (event.what for event in events if event.ms <= ms):
            if isinstance(what, Copied):
                happened = [what]
            elif isinstance(what, Doubt) and what.effect is Effect.RESTORES:
                happened = [Copied(source)]
            elif not isinstance(what, Committed):
                happened.append(what)
        for what in happened:
            self.add(target, Event(ms, is_past, what))

    def look_up(self, find: Callable[[str, Happening], Happening]) -> None:
        """Replace each happening by what `find` makes of it and its path."""
        for path, events in self._events.items():
            events[:] = [event._replace(what=find(path, event.what)) for event in events]
