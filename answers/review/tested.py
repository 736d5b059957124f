"""The gate `tested`: whether the last test run passed, and on the very code of the change."""

import re
from collections.abc import Callable, Sequence

from hindlog.answers.file_kinds import is_code
from hindlog.answers.review.activity import Activity, Commit, without_squash
from hindlog.answers.review.model import NO_SESSION, FileDiff, Gate, State, TestRun
from hindlog.base.text import counted

ChangedByHand = Callable[[str], Sequence[str] | None]
"""The files of a commit that are not as sessions left them, or None if no clone has it."""
# What does not choose tests: a pipe, a redirection, a flag without a value, and Go's "everything".
_NO_CHOICE = re.compile(r"(?<!\|)\|[^|;&]+|\d?>&?\s*\S+|(?<!\S)(?:-[\w-]+|\./\.\.\.)(?!\S)")
_PICKS_TESTS = re.compile(
    r"\s(?:-run|-k|--grep|--testNamePattern|--test-name-pattern|--tests|-Dtest)[ =]|\.py::\w"
)
_TEST_DATA = re.compile(r"(?:fixtures|testdata|golden|snapshots)_*/", re.IGNORECASE)


def changed_after(activity: Activity, run: TestRun) -> list[str]:
    """An edit in the run's own call, as in `sed -i ... && pytest`, is taken to come first."""
    return list(dict.fromkeys(e.path for e in activity.edits if e.ts > run.ts and is_code(e.path)))


def tested(
    activity: Activity,
    commits: Sequence[Commit],
    files: Sequence[FileDiff] | None = None,
    by_hand: ChangedByHand | None = None,
) -> Gate:
    """`files` is the whole change's diff, if it was read."""
    has_failed = bool(activity.runs) and activity.runs[-1].result is State.FAIL
    if files and all(map(_is_prose, files)) and not has_failed:
        return Gate(State.PASS, "It changes no code, so there is nothing to test.")
    if not activity.parts:
        return NO_SESSION
    if not activity.runs:
        if not any(part.edits for part in activity.parts.values()):
            return Gate(State.UNKNOWN, "Its sessions hold neither its edits nor a test run.")
        if files is None and not any(is_code(edit.path) for edit in activity.edits):
            return Gate(State.UNKNOWN, "Its sessions only edited prose, and the diff was not read.")
        return Gate(State.FAIL, "No session ran tests.")
    last = activity.runs[-1]
    if changed := changed_after(activity, last):
        return Gate(State.FAIL, f"{_named(changed)} changed after the last test run.")
    if last.result is State.FAIL:
        return Gate(State.FAIL, "The last test run failed.")
    current = [run for run in activity.runs if not changed_after(activity, run)]
    if last.result is State.UNKNOWN:
        known = [run.result for run in current if run.result is not State.UNKNOWN]
        if known[-1:] == [State.FAIL]:
            return Gate(State.FAIL, "The last test run whose result is known failed.")
        before = " An earlier one on the same code passed." if known else ""
        return Gate(State.UNKNOWN, f"The result of the last test run is not known.{before}")
    if doubt := _other_failure(current) or _unseen_change(activity, commits, by_hand):
        return Gate(State.UNKNOWN, f"The last test run passed, but {doubt}.")
    reason = "The last test run passed, and no code changed after it."
    if all(_PICKS_TESTS.search(run.command) for run in current if run.result is State.PASS):
        reason += " Only tests picked by name ran on this code."
    return Gate(State.PASS, reason)


def _is_prose(file: FileDiff) -> bool:
    paths = filter(None, (file.path, file.old_path))
    return not any(is_code(path) or _TEST_DATA.search(path) for path in paths)


def _other_failure(current: Sequence[TestRun]) -> str | None:
    for position, run in enumerate(current):
        passes = [later for later in current[position:] if later.result is State.PASS]
        if run.result is State.FAIL and not any(covers(x.command, run.command) for x in passes):
            return "another failed on the same code"
    return None


def covers(later: str, failed: str) -> bool:
    """Whether a command surely runs again the tests that another ran.

    `pytest -k tax` is covered by `pytest`, which asks for less, and by `uv run pytest -k tax`,
    which only starts it otherwise. It is not by `pytest -k cart`, nor by `npm test`.
    """
    again, before = (_NO_CHOICE.sub(" ", command).split() for command in (later, failed))
    return set(again) <= set(before) or again[-len(before) :] == before


def _unseen_change(
    activity: Activity, commits: Sequence[Commit], by_hand: ChangedByHand | None
) -> str | None:
    """What may have changed code after the last run without leaving an edit in a transcript.

    An edit by hand has no time, except that it came before its commit. So it is in doubt if that
    commit came after the run's turn. Within the turn, nobody but the agent was at work.
    """
    run = activity.runs[-1]
    if any(part.rewrote_after(run.ts) for part in activity.parts.values()):
        return "a later command or script may have changed code"
    runner = activity.parts.get(run.at.session_id)
    turn_end = runner.turn_ends.get(run.at.turn, run.ts) if runner else run.ts
    for commit in reversed(without_squash(commits)):
        if commit.committed_at and commit.committed_at <= turn_end:
            continue
        later = f"the later commit {commit.sha[:8]}"
        paths = by_hand(commit.sha) if by_hand else None
        if paths is None:
            lines = activity.lines_of(commit)
            if not lines or lines[0] < lines[1]:
                return f"sessions may not have written all of {later}, whose diff was not read"
        elif paths:
            return f"{later} has changes to {_named(paths)} that no session made"
    return None


def _named(paths: Sequence[str]) -> str:
    return paths[0] if len(paths) == 1 else counted(len(paths), "file")
