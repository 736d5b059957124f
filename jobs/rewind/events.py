"""What one call did to files, saw of them, or may have done."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hindlog.base import paths
from hindlog.importers.edits.changes import Change, absolute
from hindlog.importers.edits.git_diffs import FileDiff
from hindlog.importers.edits.operations import Operation, usual_operations
from hindlog.importers.edits.sed import Sed, read_sed
from hindlog.importers.edits.shell_edits import changes_of
from hindlog.importers.edits.shell_runs import Run, has_flag, operands_of, with_git_verb
from hindlog.importers.edits.sightings import Excerpt, Whole, usual_sighting
from hindlog.jobs.rewind.calls import Call
from hindlog.jobs.rewind.suspects import ANYWHERE, Effect, Suspicion, suspicions

_CAT = re.compile(r"cat +([\w./-]+)")
_UNUSUAL_TRANSFER = r"-\w*[ntTu]|--(?:target|no-|update|parents|dry-run)"
_WRITING_TOOL = re.compile(
    r"(?i)(?:edit|write|replace|insert|rename|move|format|delete)\w*(?:file|symbol)"
)


class Doubt(NamedTuple):
    """Why a file may differ from its replay."""

    reason: str
    command: str | None = None
    effect: Effect = Effect.UNKNOWN


class Committed(NamedTuple):
    """One of the session's commits has this content."""

    text: str | None
    sha: str


class Copied(NamedTuple):
    """It starts anew from the commit's version of another file. That file's events follow."""

    source: str
    """Absolute."""


Happening = Operation | Sed | Copied | Whole | Excerpt | FileDiff | Committed | Doubt


class Event(NamedTuple):
    ms: int
    is_past: bool
    """It lies before the end of the turn."""
    what: Happening


class Transfer(NamedTuple):
    """One source of `mv` or `cp`, which may prove to be a folder. Paths are absolute."""

    source: str
    target: str
    is_copy: bool
    goes_inside: bool | None
    """Whether it goes into the target, and not in its place. None: only if that exists."""


def steps(call: Call, runs: Sequence[Run]) -> Iterator[tuple[Change, list[Happening]]]:
    """Each of a call's changes, with the steps that make it again."""
    makers: dict[str, list[Run]] = defaultdict(list)
    for run in runs:
        for change in changes_of(run):
            makers[change.path].append(run)
    for change in call.changes:
        maker = makers[change.path].pop(0) if makers[change.path] else None
        step = _program_step(maker, change) if maker else None
        yield change, [step] if step else [*_recorded_steps(call, change)]


def _program_step(run: Run, change: Change) -> Sed | Copied | None:
    if run.name in ("sed", "gsed") and change.op == "update" and not run.writes:
        return read_sed(run.arguments)
    if run.name != "cp":
        return None
    sources = [transfer.source for transfer in transfers([run])]
    if len(sources) > 1:
        name = posixpath.basename(paths.portable(change.path))
        sources = [source for source in sources if posixpath.basename(source) == name]
    return Copied(sources[-1]) if sources else None


def transfers(runs: Sequence[Run]) -> Iterator[Transfer]:
    """`cp a b lib` is two, and both go inside `lib`."""
    for run in map(with_git_verb, runs):
        words = operands_of(run.arguments)
        if run.name not in ("mv", "git mv", "cp") or len(words) < 2 or not run.cwd:
            continue
        if has_flag(run.arguments, _UNUSUAL_TRANSFER) or not all(word.literal for word in words):
            continue
        *sources, target = [word.text for word in words]
        for source in sources:
            goes_inside = None
            if source.endswith("/."):
                goes_inside = False
            elif len(sources) > 1 or (target.endswith("/") and not source.endswith("/")):
                goes_inside = True
            old, new = (paths.portable(absolute(each, run.cwd)) for each in (source, target))
            yield Transfer(old, new, is_copy=run.name == "cp", goes_inside=goes_inside)


def _recorded_steps(call: Call, change: Change) -> Iterator[Operation | Doubt]:
    operations = usual_operations(change, call.arguments, call.command, call.cwd)
    if operations is None:
        what = "this command" if call.command else call.tool
        yield Doubt(f"{what} changed it in a way that was not recorded", call.command, Effect.EDITS)
        return
    yield from operations
    # Only a here-document without variables says exactly what is written.
    lines = change.added or ()
    is_literal = "<<" in (call.command or "") and not any("$" in x or "`" in x for x in lines)
    if call.command and lines and not is_literal and "*** Begin Patch" not in call.command:
        yield Doubt("its text was read from a command line", call.command, Effect.EDITS)


def sightings(call: Call, cwd: str) -> Iterator[tuple[str, Whole | Excerpt]]:
    command = call.command or ""
    if call.kind == "read" and call.summary:
        if sighting := usual_sighting(call.arguments, call.output):
            yield paths.join(cwd, call.summary), sighting
    elif (shown := _CAT.fullmatch(command)) and call.output and "truncated" not in call.output:
        yield paths.join(cwd, shown[1]), Whole(call.output.rstrip("\n") + "\n", is_exact=False)


def suspected(call: Call, cwd: str) -> Iterator[tuple[Doubt, Suspicion]]:
    if call.lost_subagent:
        yield Doubt("a subagent whose work is not archived may have changed it"), ANYWHERE
    elif call.kind == "mcp" and _WRITING_TOOL.search(call.tool):
        yield Doubt("this tool may have changed it", call.tool), ANYWHERE
    elif call.command:
        for found in suspicions(call.command, cwd, call.output):
            # What failed may have stopped anywhere, so nothing is taken to be gone or put back.
            discards = found.effect in (Effect.REMOVES, Effect.RESTORES, Effect.STASHES)
            is_sure = call.failed is False or not discards
            effect = found.effect if is_sure else Effect.UNKNOWN
            yield Doubt("this command may have changed it", call.command, effect), found
