"""How a test run ended. A wrong `pass` is the worst mistake, so it needs the runner's own word."""

import re
from typing import NamedTuple

from hindlog.importers.testing.command_lines import TestLine
from hindlog.importers.testing.outputs import Said, read_output

PASS, FAIL, UNKNOWN = "pass", "fail", "unknown"
_STOPPED_CODES = (124, 130, 137, 143)
_NOT_STARTED_CODES = (126, 127)
_SEARCHES = ("grep", "egrep", "rg")
_DEFAULT_LINES = 10
_FAILURE_WORD = re.compile(r"fail[a-z]*", re.IGNORECASE)


class Verdict(NamedTuple):
    result: str
    evidence: str


ON_OTHER_CODE = Verdict(UNKNOWN, "it ran while the changes were put aside")


class _Shown(NamedTuple):
    """What is left of an output after its filters."""

    every_failure: bool
    the_end: bool


def judge(line: TestLine, output: str, exit_code: int | None) -> Verdict | None:
    """None if no tests were run after all. Without `exit_code`, the run may not have ended.

    For `go test ./... | tail -5`, exit status 0 says nothing. `FAIL` in the output is a failure.
    `ok` lines alone are a pass, since Go would end with `FAIL`. After `| head -5` they are not.
    """
    said = read_output(output)
    if not (line.is_sure or said.failed or said.successes):
        return None
    if line.on_other_code:
        return ON_OTHER_CODE
    if said.failed:
        return Verdict(FAIL, _printed(max(said.failed[:20], key=_names_a_test), "a failure"))
    status = _own_status(line, output, exit_code)
    if exit_code in _STOPPED_CODES or (said.stopped and status != 0 and not said.passed):
        return Verdict(UNKNOWN, "it was cut short")
    if not said.successes:
        if exit_code in _NOT_STARTED_CODES or (said.not_started and status != 0):
            return Verdict(UNKNOWN, "it could not start")
        if said.nothing_ran and not (status and said.task_failed):
            # Cargo ends with the examples in comments, of which there are often none.
            who = "the part that is shown" if line.filters else "it"
            return Verdict(UNKNOWN, f"{who} found no tests to run")
    if status:
        return Verdict(FAIL, f"it exited with {status}")
    if said.task_failed and status is None:
        if line.is_sure and (line.is_alone or any("test" in each for each in said.task_failed)):
            return Verdict(FAIL, _printed(said.task_failed[0], "a failure"))
        return Verdict(UNKNOWN, "another step of the command failed")
    if status == 0:
        return Verdict(
            PASS, _printed(said.passed[-1], "a pass") if said.passed else "it exited with 0"
        )
    return _by_output(line, said, output, exit_code)


def _own_status(line: TestLine, output: str, exit_code: int | None) -> int | None:
    """The runner's own exit status, if that can be known."""
    if line.status_echo and len(echoed := line.status_echo.findall(output)) == 1:
        return int(echoed[0])
    if line.success_echo and line.success_echo in output.splitlines():
        return 0
    is_own = line.failure_is_own and line.is_sure if exit_code else line.success_is_own
    return exit_code if is_own else None


def _by_output(line: TestLine, said: Said, output: str, exit_code: int | None) -> Verdict:
    shown = _shown(line, output, said)
    may_hide_a_suite = line.is_task and line.filters and not (shown.every_failure or shown.the_end)
    if len(said.passed) >= line.runners and not may_hide_a_suite:
        return Verdict(PASS, _printed(said.passed[-1], "a pass"))
    if exit_code is None or line.is_detached:
        return Verdict(UNKNOWN, "its end is not in the transcript")
    if exit_code and not line.filters:
        return Verdict(UNKNOWN, f"the command exited with {exit_code}, maybe for another step")
    parts = (
        said.passed + said.part_passed + said.built + said.last_part_passed * shown.every_failure
    )
    if len(parts) >= line.runners and (shown.every_failure or shown.the_end):
        return Verdict(PASS, _printed(parts[-1], "a pass") + ", and no failure")
    return Verdict(UNKNOWN, "its exit status is hidden, and the output does not show how it ended")


def _shown(line: TestLine, output: str, said: Said) -> _Shown:
    # A log is read back in some way of which nothing is known.
    every_failure = the_end = not line.logs or any("tee" in words[:1] for words in line.filters)
    printed = len(output.strip("\n").split("\n"))
    for position, (program, *arguments) in enumerate(filter(None, line.filters), 1):
        if program in ("head", "tail"):
            count = re.search(r"\d+", " ".join(arguments))
            is_last = position == len(line.filters) or line.runners > 1
            # Blank lines at the ends of an output are not kept, hence the margin.
            fits = is_last and printed + 1 < (int(count[0]) if count else _DEFAULT_LINES)
            if not fits or "-c" in arguments or "+" in "".join(arguments):
                every_failure, the_end = False, the_end and program == "tail"
        elif program in _SEARCHES:
            if not _lets_failures_through(arguments, _words_for_failure(said)):
                every_failure = the_end = False
        elif program not in ("cat", "tee"):
            every_failure = the_end = False
    return _Shown(every_failure, the_end)


def _words_for_failure(said: Said) -> list[str]:
    """What this runner would have printed, going by how it tells of a success."""
    success = said.successes[-1] if said.successes else ""
    if "passing" in success:
        return ["failing"]
    if "passed" in success:
        return ["failed", "FAILED"]
    return ["FAIL", *_FAILURE_WORD.findall(success)]


def _lets_failures_through(arguments: list[str], words: list[str]) -> bool:
    """For Go, `grep -E 'ok|FAIL'` and `grep -v RUN` do. `grep ok` and `grep -i failed` do not."""
    options = "".join(word[1:] for word in arguments if re.fullmatch(r"-[A-Za-z]+", word))
    pattern = " ".join(word for word in arguments if not re.fullmatch(r"-[A-Za-z]+", word))
    if "v" in options:
        return "fail" not in pattern.lower()
    if "i" in options:
        pattern, words = pattern.lower(), [word.lower() for word in words]
    sought = tuple(_FAILURE_WORD.findall(pattern))
    return "m" not in options and any(word.startswith(sought) for word in words)


def _names_a_test(line: str) -> bool:
    return bool(re.search(r"\d+ (?:failed|fail)|--- FAIL|::", line))


def _printed(line: str, instead: str) -> str:
    return f'it printed "{line}"' if line else f"it printed {instead}"
