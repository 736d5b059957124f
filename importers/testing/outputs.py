"""What test runners print when they fail, pass, or find nothing to run."""

import re
from functools import cache
from typing import NamedTuple

_SOME = r"[1-9]\d*"
_COUNT = r"\d+ (?:subtests )?\w+"
_PLAYWRIGHT_PASSED = rf"{_SOME} passed \([\d.]+m?[sm]\)$"
_FAILED = (
    r"--- FAIL: |FAIL(?:$|\s+\S)|panic: test timed out",  # go, jest, vitest
    rf"DONE \d+ tests?.*, {_SOME} (?:failures?|errors?)",  # gotestsum
    r"FAIL! -- ",  # ginkgo
    rf"=* ?(?:{_COUNT}, )*{_SOME} (?:failed|errors?)(?:, {_COUNT})* in [\d.]+ ?s",  # pytest
    r"(?:FAILED|ERROR) \S+\.py(?:::| - |$)",
    r"\S+\.py::.* (?:FAILED|ERROR)\b|=+ (?:FAILURES|ERRORS) =+$",
    r"(?:\S+\.py )?[.sxX]*[FE][.sxXFE]* +\[ *\d+%\]$|ImportError while loading conftest",
    r"FAILED \(\w[\w ]*=\d",  # unittest
    r"test result: FAILED|test \S+ \.\.\. FAILED|error: (?:test (?:run )?failed|could not compile)",
    rf"error: {_SOME} targets? failed",  # cargo with --no-fail-fast
    rf"Summary \[.*\] \d+.* tests? run: .*\b{_SOME} (?:failed|timed out)",  # nextest
    rf"(?:Tests|Test Suites|Test Files|Errors):? .*\b{_SOME} (?:failed|errors?)\b",  # jest, pest
    rf"{_SOME} (?:failing|fail|failed|tests? failed)$|[#\u2139] fail {_SOME}$",  # mocha, bun, node
    r"\u2716 failing tests:$|rspec \S+ # |Errors while running CTest$",  # near the end
    r"not ok \d+(?!.*# (?:TODO|SKIP))|Result: FAIL",  # TAP
    # rspec, minitest, mix, bats and jasmine
    rf"(?:\d+ \w+, )*\d+ (?:examples?|runs?|tests?|specs?), .*\b{_SOME} (?:failures?|errors?)\b",
    r"FAILURES!$|ERRORS!$",  # phpunit
    r"Failed! +- Failed:|Test Run Failed\.|Test summary: .*failed: [1-9]",  # dotnet
    rf"Executed \d+ tests?, with .*\b{_SOME} failures?|\*\* TEST FAILED \*\*",  # XCTest
    r"\S* ?Test run with \d+ tests?.* failed|Test (?:Suite|Case) '.*' failed",  # swift
    rf"\d+ tests? completed, {_SOME} failed|> Task \S*[tT]est\S* FAILED",  # gradle
    rf"Tests run: \d+, Failures: (?:{_SOME}|0, Errors: {_SOME})",  # maven
    rf"\d+% tests passed, {_SOME} tests? failed|\[  FAILED  \]",  # ctest, googletest
    r"FAILED \| \d+ passed|.{0,40}Some tests failed\.|\*\*\* \d+ TESTS? FAILED",  # deno, dart, sbt
    r"Executed \d+ out of \d+ tests?: .*\bfails?\b",  # bazel
)
_TASK_FAILED = (
    r"g?make(?:\[\d+\])?: \*\*\* |npm (?:ERR!|error) |ELIFECYCLE|ERR_PNPM_|error Command failed",
    r"(?:mise )?ERROR +(?:task failed|run failed)|error: [Rr]ecipe .* failed|task: Failed to run",
    r"BUILD FAIL(?:ED|URE)|rake aborted!|error: script .* exited|evaluation failed|Failed tasks:",
    r"(?:ERROR:|FAIL) (?:Required test )?[Cc]overage|Jest: .* coverage threshold",
)
# Each of these ends a whole run, and would name any failure.
_PASSED = (
    rf"=* ?{_SOME} passed(?:, {_COUNT})* in [\d.]+ ?s",  # pytest
    rf"Ran (?P<ran>{_SOME}) tests? in [\d.]+s\s+OK\b(?! \(skipped=(?P=ran)\))",  # unittest
    rf"DONE {_SOME} tests?(?:, \d+ skipped)? in ",  # gotestsum
    rf"Summary \[.*\] {_SOME} tests? run: \d+ passed",  # nextest
    rf"Test (?:Suites:|Files) .*\n(?!.*failed).*Tests:? .*\b{_SOME} passed",  # jest, vitest
    rf"Tests: .*\b{_SOME} passed \(\d+ assertions?\)|{_SOME} tests? passed$",  # pest, ava
    rf"\n *(?:\d+ skipped\n *)?{_PLAYWRIGHT_PASSED}",  # the blank line shows that it is whole
    rf"{_SOME} pass\n(?:.*\n){{0,2}} *0 fail$|[#\u2139] pass {_SOME}\n[#\u2139] fail 0$",  # bun, node
    rf"(?:\d+ \w+, )*{_SOME} (?:examples?|runs?|tests?|specs?), (?:\d+ assertions, )?0 failures",
    rf"OK \({_SOME} tests?, |OK, but |Result: PASS",  # phpunit, prove
    rf"Test summary: total: {_SOME}, failed: 0",  # dotnet
    r"\*\* TEST SUCCEEDED \*\*|100% tests passed",  # xcodebuild, ctest
    rf"ok \| {_SOME} passed \| 0 failed|.{{0,40}}All tests passed[!.]",  # deno, dart, sbt
    rf"Executed \d+ out of \d+ tests?: {_SOME} tests? pass(?:es)?\.",  # bazel
)
# Each of these speaks of a part, or is followed by the failures. The run's end would show those.
_PART_PASSED = (
    r"ok\s+\S+\s+(?:[\d.]+s|\(cached\))(?!.*\[no tests to run\])|--- PASS: ",  # go
    rf"test result: ok\. {_SOME} passed",  # cargo
    rf"{_SOME} passing \(",  # mocha
    rf"Executed {_SOME} tests?, with (?:\d+ tests? skipped and )?0 failures",  # XCTest
    rf"\S* ?Test run with {_SOME} tests?.* passed|\[  PASSED  \] {_SOME}",  # swift, googletest
    rf"Tests run: {_SOME}, Failures: 0, Errors: 0|> Task \S*:test$",  # maven, gradle
)
# Each of these comes after the failures and does not name them, so `tail` may have cut them off.
_LAST_PART_PASSED = (
    r"Passed! +- Failed: +0",  # dotnet, which does not sum up its projects
    rf"Tests:? .*\b{_SOME} passed",  # jest and vitest count a file that cannot load one line above
    _PLAYWRIGHT_PASSED,
)
_BUILT = (r"BUILD SUCCESS(?:FUL)?\b",)
_NOTHING_RAN = (
    r"=* ?(?:no tests ran|(?:\d+ (?:skipped|deselected|warnings?),? )+)\s*in [\d.]+ ?s|Ran 0 tests",
    r"Ran \d+ tests? in [\d.]+s\s+OK \(skipped|[#\u2139] pass 0\n[#\u2139] fail 0$",
    r"ok\s.*\[no tests to run\]|\?\s.*\[no test files\]|testing: warning: no tests to run",
    r"running 0 tests|test result: ok\. 0 passed|0 (?:passing|examples|runs|tests)\b|DONE 0 tests",
    r"No tests? (?:files? )?(?:were )?(?:found|executed|to run|is available|matches)",
    r"Tests:? +\d+ skipped(?:, \d+ total| \(\d+\))$|> Task \S*:test (?:NO-SOURCE|SKIPPED)",
    r"[#\u2139] tests 0$|Tests are skipped|Executed 0 tests|g?make: .*(?:Nothing to be done|up to date)",
)
_NOT_STARTED = (
    r"g?make: \*\*\* No rule to make|.{0,80}no task \S+ found|error: Justfile does not contain",
    r"\S*(?: line \d+:|\d+:)? ?cd:.*[Nn]o such file|ERROR: (?:usage|file or directory not found)",
)
_MISSING = re.compile(r"command not found|: not found\n|No module named pytest|Missing script:")
_STOPPED = (
    r"Command timed out|.{0,40}(?:command|tool) (?:timed out|terminated|was aborted)|Killed$",
    r"\[Request interrupted|!+ KeyboardInterrupt|signal: (?:killed|interrupt)|Terminated\b",
)
# What task runners, containers, `grep -n` and file viewers put before each line.
_PREFIX = r"^[ \t]*+(?:\[[\w:./ -]{1,40}\] +|\S{1,60}[: ]test\S{0,30}: +"
_PREFIX += r"|[\w.-]{1,40} +\| +|\d+[:\u2192\t-] *)?"
_COLOUR = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")
_END_CHARS = 100_000
_LINE_CHARS = 200


class Said(NamedTuple):
    """For each kind, the lines of an output that say so."""

    failed: list[str]
    task_failed: list[str]
    passed: list[str]
    part_passed: list[str]
    last_part_passed: list[str]
    built: list[str]
    nothing_ran: list[str]
    not_started: list[str]
    stopped: list[str]

    @property
    def successes(self) -> list[str]:
        return self.passed or self.part_passed or self.last_part_passed


@cache
def _pattern() -> re.Pattern[str]:
    kinds = {
        # The first that fits a line has it. A failure must come before a success.
        "not_started": _NOT_STARTED,
        "task_failed": _TASK_FAILED,
        "failed": _FAILED,
        "passed": _PASSED,
        "part_passed": _PART_PASSED,
        "last_part_passed": _LAST_PART_PASSED,
        "built": _BUILT,
        "nothing_ran": _NOTHING_RAN,
        "stopped": _STOPPED,
    }
    groups = "|".join(f"(?P<{name}>{'|'.join(forms)})" for name, forms in kinds.items())
    return re.compile(f"{_PREFIX}(?:{groups})", re.MULTILINE)


def read_output(output: str) -> Said:
    """A line too long to quote is given as empty: cutting it could hide a secret from redaction."""
    if len(output) > 2 * _END_CHARS:
        output = f"{output[:_END_CHARS]}\n{output[-_END_CHARS:]}"
    text = _COLOUR.sub("", output).replace("\r\n", "\n").replace("\r", "\n") + "\n"
    said = Said(*([] for _ in Said._fields))
    for found in _pattern().finditer(text):
        getattr(said, found.lastgroup or "").append(_line(text, found.start(), found.end()))
    if found_missing := _MISSING.search(text):
        start = text.rfind("\n", 0, found_missing.start()) + 1
        said.not_started.append(_line(text, start, found_missing.end()))
    return said


def _line(text: str, start: int, end: int) -> str:
    line = " ".join(text[start : text.find("\n", end - 1)].split()).strip("= ")
    return line if len(line) <= _LINE_CHARS else ""
