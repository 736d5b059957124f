"""The files of a working tree after a turn: a commit, and what differs from it."""

import posixpath
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import PurePosixPath
from typing import NamedTuple

from hindlog.base.paths import composed
from hindlog.importers.edits.git_diffs import FileDiff
from hindlog.importers.edits.operations import Write
from hindlog.importers.edits.sightings import Whole
from hindlog.jobs.rewind.base import Base, choose_base, own_commits
from hindlog.jobs.rewind.calls import Activity
from hindlog.jobs.rewind.events import Committed, Copied, Doubt, Event, Happening
from hindlog.jobs.rewind.history import History, has_hash
from hindlog.jobs.rewind.redactions import unredacted
from hindlog.jobs.rewind.replay import State, is_changed_unseen, replay, state_of
from hindlog.jobs.rewind.suspects import Effect
from hindlog.jobs.rewind.timeline import Timeline
from hindlog.linking.git.trees import EXECUTABLE, LINK, SUBMODULE, Entry
from hindlog.linking.sessions.signals import makes_commit

_MOST_VERSIONS_TRIED = 20
_SHARED = Doubt(
    "a person or a hook also changed files during the session, and no later sight confirms it"
)


class PastFiles(NamedTuple):
    base: Base | None
    tree: dict[str, Entry]
    states: dict[str, State]
    """The files that the session changed, or saw to differ from the commit."""
    executable: set[str]


def past_files(activity: Activity, timeline: Timeline, history: History | None) -> PastFiles:
    base, tree = None, {}
    if history:
        recorded = set(timeline.known_paths)
        _add_commits(recorded, activity, timeline, history)
        if base := choose_base(activity, timeline, history):
            tree = history.tree(base.sha)
        _spell_as_git(timeline, tree)
        _follow_links(timeline, tree, history)
    timeline.transfer_folders(tree)
    if history:
        _add_commits(set(timeline.known_paths) - recorded, activity, timeline, history)
        timeline.look_up(partial(_looked_up, timeline=timeline, tree=tree, history=history))
    changed = timeline.edited | set(_named_by_commands(timeline, tree))
    paths = sorted(changed.union(timeline.known_paths))
    starts = {
        path: tree.get(timeline.moved_from.get(path, path)) or tree.get(path) for path in paths
    }
    oids = {path: entry.oid for path, entry in starts.items() if entry and entry.mode != SUBMODULE}
    texts = history.texts(oids.values()) if history else {}
    is_shared = any(is_changed_unseen(timeline.events_of(path)) for path in paths)
    base_ms = history.commits[base.sha].committed_ms if history and base else 0
    states = {}
    for path in paths:
        events, in_base = timeline.events_of(path), texts.get(oids.get(path, ""))
        state = _state(path, events, in_base, timeline, history)
        if is_shared and not (state.doubt or state.is_seen or state.text is None):
            state = state._replace(doubt=_SHARED)
        if path in changed:
            # A file that was made and removed again is not listed.
            was_in_git = path in tree or any(
                e.is_past and isinstance(e.what, Committed) for e in events
            )
            is_worth_listing = state.text is not None or was_in_git or state.is_lost
        else:
            # If the commit has it otherwise, it was changed before the session, or beside it.
            is_worth_listing = state.content() != in_base and _is_believed(state, events, base_ms)
        if is_worth_listing:
            states[path] = state
    modes = {path: entry.mode == EXECUTABLE for path, entry in (tree | starts).items() if entry}
    modes |= timeline.is_executable
    return PastFiles(base, tree, states, {path for path in modes if modes[path]})


def _is_believed(state: State, events: list[Event], base_ms: int) -> bool:
    """For a file that was only read. In doubt the commit wins, unless a whole sight is newer."""
    sights = [event for event in events if event.is_past and not isinstance(event.what, Doubt)]
    if not state.doubt:
        return bool(sights)
    return any(isinstance(e.what, Whole) and e.what.is_exact and e.ms > base_ms for e in sights)


def _state(
    path: str, events: list[Event], in_base: str | None, timeline: Timeline, history: History | None
) -> State:
    oids = history.versions(path, timeline.end_ms) if history else []

    def other_versions() -> Iterator[str]:
        found = history.texts(oids[:_MOST_VERSIONS_TRIED]) if history else {}
        return filter(None, found.values())

    state = replay(events, timeline.began_ms, in_base, other_versions)
    has_moved = state.doubt and state.doubt.effect is Effect.MOVES_HEAD
    if history and has_moved and history.oid_of(state.content()) in oids:
        return state_of(in_base, state.doubt)  # it had been committed, so it followed HEAD
    return unredacted(state, in_base or "")


def _looked_up(
    path: str, what: Happening, *, timeline: Timeline, tree: dict[str, Entry], history: History
) -> Happening:
    """A copy or a diff gives a whole text, if git has the one that it starts from."""
    if isinstance(what, Copied) and (entry := tree.get(timeline.relative(what.source) or "")):
        text = history.texts([entry.oid])[entry.oid]
        return what if text is None else Write(text)
    if isinstance(what, FileDiff):
        text = history.version_with_hash(path, what.after, tree)
        if text is None:
            text = what.apply(history.version_with_hash(path, what.before, tree) or "")
        return Whole(text) if has_hash(text, what.after) else what
    return what


def folders_of(files: Iterable[str]) -> set[str]:
    """For `a/b/c.py` they are `a/b`, `a` and the top, which is the empty text."""
    return {"", *(str(folder) for path in files for folder in PurePosixPath(path).parents[:-1])}


def _named_by_commands(timeline: Timeline, tree: dict[str, Entry]) -> Iterator[str]:
    """The commit's files that a command named or removed with their folder, and new empty ones."""
    for suspect in (suspect for suspect in timeline.suspects if suspect.event.is_past):
        if suspect.doubt.effect is Effect.CREATES:
            yield from set(suspect.reach).difference(tree, folders_of([*tree, *timeline.edited]))
        else:
            yield from (path for path in suspect.reach if path in tree)
        if suspect.doubt.effect is Effect.REMOVES:
            yield from filter(suspect.touches, tree)


def _add_commits(known: set[str], activity: Activity, timeline: Timeline, history: History) -> None:
    """Each of the session's commits is a sight of those known files that it changed."""
    commits = own_commits(activity, history)
    changes = [(c, path, oid) for c in commits for path, oid in c.changed.items() if path in known]
    texts = history.texts(oid for _, _, oid in changes if oid)
    for commit, path, oid in changes:
        if oid is None or texts[oid] is not None:
            seen = Committed(texts[oid] if oid else None, commit.sha)
            is_past = commit.committed_ms <= timeline.end_ms
            ms = _moment(commit.committed_ms, activity)
            timeline.add(f"{timeline.top}/{path}", Event(ms, is_past, seen))


def _moment(committed_ms: int, activity: Activity) -> int:
    """Git keeps whole seconds. A commit comes after the rest of its call, such as a formatter."""
    for call in activity.calls:
        if call.began_ms - 1000 < committed_ms <= call.ended_ms and makes_commit(
            call.command or ""
        ):
            return call.ended_ms + 1
    return committed_ms + 999


def _spell_as_git(timeline: Timeline, tree: dict[str, Entry]) -> None:
    """On macOS a session may write an accent as two characters where git has one."""
    spellings = {composed(path): path for path in tree}
    for path in timeline.known_paths:
        if path not in tree and (spelling := spellings.get(composed(path))):
            timeline.respell(path, spelling)


def _follow_links(timeline: Timeline, tree: dict[str, Entry], history: History) -> None:
    """What the session did through one of the commit's links, it did to the link's target."""
    links = {path: entry.oid for path, entry in tree.items() if entry.mode == LINK}
    targets = history.texts(links.values())
    for path in timeline.known_paths:
        real = path
        for _ in range(len(links)):  # one link may lead to another, or to itself
            link = next((link for link in links if f"{real}/".startswith(f"{link}/")), None)
            if not link:
                break
            target = posixpath.join(posixpath.dirname(link), targets[links[link]] or link)
            real = posixpath.normpath(target + real.removeprefix(link))
        if real != path:
            timeline.redirect(path, posixpath.join(timeline.top, real))
