"""What a command line lets one know of the tests that it runs.

The exit status of `pytest | tail` is that of `tail`, and `pytest | head` may not show the failure.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import takewhile

from hindlog.base.shell import Command, commands
from hindlog.importers.testing.runners import RunsTests, names_a_runner, program_of, runs_tests

# Most commands are no test runs, and this spares them the lexer.
_HINT = re.compile(
    r"\b(?:py\.?test|(?:unit|vi|c|para|run|go|nose)?test|r?spec|e2e|jest|mocha|ava|jasmine|karma|uvu"
    r"|[tn]ox|behave|behat|cucumber|phpunit|pest|bats|shellspec|ginkgo|prove|busted|cypress|nose2"
    r"|g?make|just|rake|mvn|gradle|rebar3|nextest|ci\b|check\b|verify|validate|coverage"
    r"|(?:npm|cargo) t\b)|_tests?(?:\.(?:sh|py|rb|ps1)|\b(?![./]))|[a-z]Tests?\b"
)
_MAX_CHARS = 200_000
_PIPES = ("|", "|&")
_HARMLESS = frozenset(("cd", "pushd", "export", "source", ".", "set", "unset", "echo", "mkdir"))
_CONDITIONS = frozenset(("if", "then", "else", "do", "while", "until", "!"))
_SHELLS = frozenset(("bash", "sh", "zsh", "pwsh", "powershell"))
_STATUS = re.compile(r"\$\?|\$\{PIPESTATUS\[0\]\}|\$\{?pipestatus\[1\]\}?")


@dataclass
class TestLine:
    is_sure: bool = False
    """Else it ran tests only if its output says so."""
    runners: int = 0
    is_task: bool = False
    """It may run several suites, so that one summary does not speak for all."""
    success_is_own: bool = True
    """If the line exits 0, so did every runner in it."""
    failure_is_own: bool = True
    """If it exits otherwise, a runner did."""
    is_alone: bool = True
    """Nothing else in it could print that a task has failed."""
    filters: list[list[str]] = field(default_factory=list)
    """The commands that the output is piped through."""
    logs: list[str] = field(default_factory=list)
    """The files that the output goes to."""
    is_detached: bool = False
    on_other_code: bool = False
    """It puts the changes aside first, to see how the tests did before."""
    status_echo: re.Pattern[str] | None = None
    """Finds what `echo "exit $?"` printed."""
    success_echo: str | None = None
    """What `&& echo fine` prints."""


def read_line(line: str) -> TestLine | None:
    """None if it runs no tests."""
    return _read_hinted(line) if len(line) <= _MAX_CHARS and _HINT.search(line) else None


@lru_cache(maxsize=64)
def _read_hinted(line: str) -> TestLine | None:
    """Agents run their tests by the same few lines, so callers share a result and never change it."""
    try:
        parts = _flattened(commands(line))
    except ValueError:
        return None
    kinds = [runs_tests(_texts(part)) for part in parts]
    if not (best := max(kinds, default=RunsTests.NO)):
        return None
    places = [place for place, kind in enumerate(kinds) if kind is best]
    found = TestLine(is_sure=best is RunsTests.YES, runners=len(places))
    found.is_task = not all(names_a_runner(_texts(parts[place])) for place in places)
    has_pipefail = "pipefail" in line
    stops_at_errors = any(re.match(r"set -\w*e", " ".join(_texts(part))) for part in parts)
    for place in places:
        piped = list(takewhile(lambda part: part.after in _PIPES, parts[place + 1 :]))
        later = parts[place + 1 + len(piped) :]
        joints = {part.after for part in later if part.words or part.after == "&"}
        hides_status = bool(piped) and not has_pipefail
        is_conditional = parts[place].after == "||" or _texts(parts[place])[0] in _CONDITIONS
        if hides_status or is_conditional or joints - {"&&", ";" if stops_at_errors else "&&"}:
            found.success_is_own = False
        found.is_detached |= (
            bool(later) and later[0].after == "&" and not re.search(r"\bwait\b", line)
        )
        found.filters += [_texts(part) for part in piped]
        found.logs += [word.text for part in (parts[place], *piped) for word, _ in part.writes]
        found.logs += [_texts(part)[-1] for part in piped if _texts(part)[:1] == ["tee"]]
        if later and len(places) == 1:
            _read_echo(found, later[0], hides_status)
    others = [
        part
        for place, part in enumerate(parts)
        if part.words and place not in places and part.after not in _PIPES
    ]
    found.is_alone = all(_is_harmless(_texts(part)) for part in others)
    found.failure_is_own = found.is_alone and not found.filters and found.success_is_own
    found.logs = [name for name in found.logs if len(name) > 2 and not name.startswith("/dev/")]
    found.on_other_code = _is_on_other_code(parts, places[-1])
    return found


def _texts(command: Command) -> list[str]:
    return [word.text for word in command.words]


def _is_harmless(words: list[str]) -> bool:
    return words[0] in _HARMLESS or all("=" in word for word in words)


def _flattened(parts: Sequence[Command]) -> list[Command]:
    """With the commands of `bash -c '...'` in its place, and without parentheses."""
    flat: list[Command] = []
    for part in parts:
        words = _texts(part)
        is_script = len(words) > 2 and re.fullmatch(r"-\w*c|-Command", words[-2])
        if is_script and program_of(words[-3]) in _SHELLS:
            inner = _flattened(commands(words[-1]))
            for first in inner[:1]:
                first.after = part.after
            flat += inner
        elif words or part.after == "&":
            flat.append(part)
    return flat


def _read_echo(found: TestLine, command: Command, hides_status: bool) -> None:
    words = _texts(command)
    if words[:1] != ["echo"] or command.writes:
        return
    text = " ".join(words[1:])
    status = _STATUS.search(text)
    if status and command.after == ";" and not (hides_status and status[0] == "$?"):
        before, after = re.escape(text[: status.start()]), re.escape(text[status.end() :])
        found.status_echo = re.compile(rf"^{before}(\d{{1,3}}){after}$", re.MULTILINE)
    elif command.after == "&&" and not hides_status and text.strip() and "$" not in text:
        found.success_echo = text


def _is_on_other_code(parts: Sequence[Command], place: int) -> bool:
    """As in `git stash && pytest; git stash pop`, or the same with two checkouts."""
    before, after = (
        "\n".join(" ".join(_texts(part)) for part in side)
        for side in (parts[:place], parts[place:])
    )
    stashes = re.findall(r"^git stash\b ?(\w*)", before, re.MULTILINE)
    switch = re.compile(r"^git (?:checkout|switch) (?!-[bc])", re.MULTILINE)
    is_stashed = bool(stashes) and stashes[-1] in ("", "push", "save")
    return is_stashed or bool(switch.search(before) and switch.search(after))
