"""`rewind`: finding the session's working tree and clone, and reporting on each file."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from hindlog.answers.why.repositories import chosen_repo
from hindlog.base import paths
from hindlog.base.errors import HindlogError
from hindlog.base.shell import command_line
from hindlog.base.text import counted
from hindlog.importers.interface import Importer
from hindlog.importers.registry import importer_for
from hindlog.jobs.past_turn import PastTurn, find_turn
from hindlog.jobs.rewind.base import named_commits
from hindlog.jobs.rewind.calls import Activity, Call, read_activity
from hindlog.jobs.rewind.events import Doubt
from hindlog.jobs.rewind.files import PastFiles, folders_of, past_files
from hindlog.jobs.rewind.folder import is_safe, require_outside, require_unused, write_folder
from hindlog.jobs.rewind.history import History, as_bytes
from hindlog.jobs.rewind.replay import State
from hindlog.jobs.rewind.suspects import Effect
from hindlog.jobs.rewind.timeline import Timeline
from hindlog.linking.git.read import Git, Location, locate, location_at
from hindlog.linking.history.clones import Clone
from hindlog.store.archive import Archive
from hindlog.store.raw.catalog import Catalog
from hindlog.store.tables.query import Tables
from hindlog.store.tables.sql import literal, one_of

VERIFIED, UNVERIFIED, UNKNOWN = "verified", "unverified", "unknown"
STATUSES = (VERIFIED, UNVERIFIED, UNKNOWN)
_REDACTED = Doubt("only a redacted copy of the session is archived")


@dataclass
class RewoundFile:
    path: str
    status: str
    deleted: bool
    reason: str | None
    command: str | None


@dataclass
class LeftOut:
    path: str
    reason: str


@dataclass
class Rewound:
    session_id: str
    turn: int
    directory: str
    commit: str | None
    commit_is_guess: bool
    files: list[RewoundFile]
    left_out: list[LeftOut]
    other_commands: list[str]
    """Those that may have changed files that the session never named."""
    fork: str | None
    """The command that goes on with the session in the new folder."""
    notes: list[str]


class Checkout(NamedTuple):
    top: str
    """The working tree as the session spelled it."""
    repo: str | None
    other_tops: list[str]


def rewind(
    archive: Archive,
    session: str,
    turn: str,
    folder: Path,
    *,
    repo: str | None = None,
    program: Sequence[str] = ("hindlog",),
) -> Rewound:
    """`program` is how the printed command starts."""
    folder = Path(os.path.abspath(folder))
    require_unused(folder)
    with Tables(archive) as tables, Catalog.for_reading(archive) as catalog:
        past = find_turn(tables, session, turn)
        activity = read_activity(tables, catalog, past.session_id)
        checkout = find_checkout(tables, activity, past.number, past.cwd)
        location = _find_clone(tables, checkout, repo)
        if location:
            require_outside(folder, location)
        history = read_history(tables, activity, Clone.read(Git(location))) if location else None
    timeline = Timeline(activity, past.number, checkout.top, checkout.other_tops)
    found = past_files(activity, timeline, history)
    # Of a file that cannot be rebuilt at all, the commit's version stays.
    contents = {
        path: None if (text := state.content()) is None else as_bytes(text)
        for path, state in found.states.items()
        if not (state.is_lost and state.text is None)
    }
    git = history.clone.git if history else None
    left_out = write_folder(folder, git, found.tree, contents, found.executable)
    importer = importer_for(past.agent)
    elsewhere = (p for p in timeline.edited_elsewhere if not importer.is_scratch(paths.portable(p)))
    left_out |= dict.fromkeys(elsewhere, f"it lies outside the working tree {checkout.top}")
    return Rewound(
        session_id=past.session_id,
        turn=past.number,
        directory=str(folder),
        commit=found.base and found.base.sha,
        commit_is_guess=bool(found.base and not found.base.is_named),
        files=[
            described(path, state, redacted=past.redacted)
            for path, state in found.states.items()
            if is_safe(path) and path not in left_out
        ],
        left_out=[LeftOut(path, reason) for path, reason in sorted(left_out.items())],
        other_commands=_other_commands(timeline, found, history),
        fork=_fork_command(program, past, folder, timeline),
        notes=_notes(activity, past, found, location),
    )


def described(path: str, state: State, *, redacted: bool = False) -> RewoundFile:
    doubt = state.doubt or (_REDACTED if redacted else None)
    status = UNKNOWN if state.is_lost else UNVERIFIED if doubt else VERIFIED
    deleted = state.text is None and not state.is_lost
    return RewoundFile(path, status, deleted, doubt and doubt.reason, doubt and doubt.command)


def find_checkout(tables: Tables, activity: Activity, turn: int, cwd: str | None) -> Checkout:
    """The working tree in which the session last edited up to the turn, or else last worked.

    A subagent's own worktree counts only if nothing was edited where the session itself worked.
    """
    repos = dict(
        tables.rows(
            f"""SELECT directory, repo FROM session_checkouts
            WHERE {one_of("session_id", activity.session_ids)} ORDER BY ALL"""
        )
    )

    def tops_of(places: Iterable[str | None]) -> Iterator[str]:
        for place in map(paths.portable, filter(None, places)):
            if tops := [top for top in repos if paths.is_within(place, top)]:
                yield max(tops, key=len)

    def edited(calls: list[Call]) -> list[str]:
        return [change.path for call in calls for change in call.changes]

    calls = [call for call in reversed(activity.calls) if call.turn <= turn]
    own_calls = [call for call in calls if not call.in_subagent]
    own_tops = set(tops_of({cwd, *(call.cwd for call in own_calls), *edited(own_calls)}))
    directories = [paths.portable(each) for each in (*(c.cwd for c in calls), cwd) if each]
    edited_tops = list(tops_of(edited(calls)))
    in_own = [top for top in edited_tops if top in own_tops]
    if top := next(chain(in_own, edited_tops, tops_of(directories)), None):
        return Checkout(top, repos[top], list(repos))
    if not directories:
        raise HindlogError("The session recorded no directory, so its files cannot be placed.")
    start = directories[-1]
    location = locate(Path(start)) if os.path.isdir(start) else None
    return Checkout(location.top.as_posix() if location else start, None, list(repos))


def read_history(tables: Tables, activity: Activity, clone: Clone) -> History:
    linked = tables.rows(
        f"""SELECT sha FROM commit_links
        WHERE role = 'author' AND {one_of("session_id", activity.session_ids)}"""
    )
    ended_ms = max((span.ended_ms for span in activity.turns.values()), default=0)
    shas = {sha for (sha,) in linked}
    return History.read(clone, activity.began_ms, ended_ms, shas, named_commits(activity))


def _find_clone(tables: Tables, checkout: Checkout, given: str | None) -> Location | None:
    repo, location = chosen_repo(tables, given) if given else (checkout.repo, None)
    if not given and os.path.isabs(checkout.top):
        location = location_at(Path(checkout.top))
    known = tables.rows(
        f"SELECT path FROM repositories WHERE repo = {literal(repo or '')} ORDER BY 1"
    )
    clones = (location_at(Path(path)) for (path,) in known if path)
    location = location or next(filter(None, clones), None)
    if given and not location:
        raise HindlogError(f"No clone of {given} is on this machine. Give its folder to --repo.")
    return location


def _other_commands(timeline: Timeline, found: PastFiles, history: History | None) -> list[str]:
    """Those that reach a whole folder. What came before the commit is in it."""
    since_ms = history.commits[found.base.sha].committed_ms if history and found.base else 0
    folders = folders_of(found.tree)
    commands = [
        suspect.doubt.command
        for suspect in timeline.suspects
        if suspect.event.is_past
        and suspect.event.ms > since_ms + 1000
        and suspect.doubt.effect not in (Effect.REMOVES, Effect.CREATES)
        and folders.intersection(suspect.reach) - suspect.explained
        and not (suspect.doubt.effect is Effect.EDITS and suspect.reach == [""])
    ]
    return list(dict.fromkeys(filter(None, commands)))


def _fork_command(
    program: Sequence[str], past: PastTurn, folder: Path, timeline: Timeline
) -> str | None:
    if past.redacted or type(importer_for(past.agent)).plan_fork is Importer.plan_fork:
        return None
    began_in = timeline.relative(past.cwd or "")
    if began_in and is_safe(began_in) and os.path.isdir(folder / began_in):
        folder /= began_in
    arguments = [past.short_id, "--turn", str(past.number), "--cwd", str(folder)]
    return command_line([*program, "fork", *arguments])


def _notes(
    activity: Activity, past: PastTurn, found: PastFiles, location: Location | None
) -> list[str]:
    notes = []
    if not location:
        notes.append(
            "No clone of its repository is known here, so the folder has only what the transcript "
            "holds. Name one with --repo."
        )
    elif not found.base:
        notes.append(f"{location.main} has no commit that is old enough to start from.")
    if lost := sum(call.lost_subagent and call.turn <= past.number for call in activity.calls):
        notes.append(f"The work of {counted(lost, 'subagent')} is not archived.")
    return notes
