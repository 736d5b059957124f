"""The programs that a shell command line is sure to have run, judged from its text alone."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hindlog.base.shell import Word, commands, unescape
from hindlog.importers.edits.changes import absolute

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_PREFIXES = {"sudo", "env", "command", "time", "nohup", "exec", "!", "then", "else", "do"}
_OPENS = {"if": True, "while": True, "until": True, "case": True, "for": False, "{": False}
_CLOSES = {"fi", "done", "esac", "}"}
_SHELLS = {"sh", "bash", "zsh", "dash"}


class Run(NamedTuple):
    name: str
    arguments: Sequence[Word]
    cwd: str | None
    stdin: str | None
    printed: str | None
    """Its standard output, where its text tells."""
    writes: Sequence[tuple[Word, bool]]
    """Where that goes, and whether it is appended."""


def sure_runs(line: str, cwd: str | None) -> list[Run]:
    """Those that ran if the line succeeded; none if it cannot be read.

    For `cd src && rm a || rm b` they are `cd`, and `rm a` in `src`.
    """
    try:
        return list(_runs(line, cwd))
    except (ValueError, RecursionError):
        return []


def _runs(line: str, cwd: str | None) -> Iterator[Run]:
    outer: list[tuple[str | None, bool]] = []
    blocks: list[bool] = []  # for each open block, whether it may have been skipped
    piped: str | None = None
    fallback = defining = False
    for command in commands(line):
        if command.after == "(":
            outer.append((cwd, fallback))
            continue
        if command.after == ")":
            cwd = outer.pop()[0] if outer else cwd
            defining = line.find("()") >= 0
            continue
        in_pipe = command.after in ("|", "|&")
        fallback = command.after == "||" or (in_pipe and fallback)
        words = command.words
        while words:
            first = words[0].text
            if first in _OPENS:
                blocks.append(_OPENS[first] or fallback or defining)
            elif first in _CLOSES:
                del blocks[-1:]
            elif first not in _PREFIXES and not _ASSIGNMENT.match(first):
                break
            words = words[1:]
        defining = False
        doubtful = fallback or any(blocks) or any(skipped for _, skipped in outer)
        name = posixpath.basename(words[0].text) if words else ""
        arguments = words[1:]
        if name in ("cd", "pushd", "popd"):
            cwd = None if doubtful else _directory(operands_of(arguments), cwd)
        stdin = piped if in_pipe and command.stdin is None else command.stdin
        piped = _printed(name, arguments, stdin)
        if doubtful:
            continue
        yield Run(name, arguments, cwd, stdin, piped, command.writes)
        if name in _SHELLS and len(arguments) > 1 and re.fullmatch(r"-\w*c", arguments[0].text):
            yield from _runs(arguments[1].text, cwd)


def with_git_verb(run: Run) -> Run:
    """`git -C src mv a b` becomes the program `git mv`, run in `src`. Any other stays as it is."""
    if run.name != "git":
        return run
    arguments, cwd = run.arguments, run.cwd
    while len(arguments) > 1 and arguments[0].text in ("-C", "-c"):
        if arguments[0].text == "-C":
            cwd = _directory(arguments[1:2], cwd)
        arguments = arguments[2:]
    name = f"git {arguments[0].text}" if arguments else ""
    return run._replace(name=name, arguments=arguments[1:], cwd=cwd)


def _directory(operands: Sequence[Word], cwd: str | None) -> str | None:
    known = len(operands) == 1 and operands[0].literal and operands[0].text != "-"
    return absolute(operands[0].text, cwd) if known else None


def operands_of(arguments: Sequence[Word], with_value: Sequence[str] = ()) -> list[Word]:
    """The arguments that are neither options nor the values of the given options."""
    operands: list[Word] = []
    remaining = iter(arguments)
    for word in remaining:
        if word.text == "--":
            operands += remaining
        elif word.text in with_value:
            next(remaining, None)
        elif word.text == "-" or not word.text.startswith("-"):
            operands.append(word)
    return operands


def has_flag(arguments: Sequence[Word], pattern: str) -> bool:
    return any(re.match(pattern, word.text) for word in arguments)


def _printed(name: str, arguments: Sequence[Word], stdin: str | None) -> str | None:
    """What a command writes to its standard output, where its text tells."""
    texts = [word.text for word in arguments]
    if name == "tee" or (name == "cat" and texts in ([], ["-"])):
        return stdin
    if not all(word.literal for word in arguments):
        return None
    if name == "echo":
        flags = ""
        while texts and re.fullmatch(r"-[neE]+", texts[0]):
            flags += texts.pop(0)
        return (unescape(" ".join(texts)) if "e" in flags else " ".join(texts)) + "\n"
    if name == "printf":
        return _printf(texts[1:] if texts[:1] == ["--"] else texts)
    return "" if name in (":", "true") else None


def _printf(texts: list[str]) -> str | None:
    pieces = re.split(r"(%.?)", unescape(texts[0])) if texts else []
    if not pieces or not set(pieces[1::2]) <= {"%s", "%d", "%%"}:
        return None
    slots = pieces.count("%s") + pieces.count("%d")
    rounds = max(1, -(-(len(texts) - 1) // slots)) if slots else 1
    if rounds * len(texts[0]) > 1 << 22:
        return None
    values = iter(texts[1:])
    return "".join(
        "%" if piece == "%%" else next(values, "") if piece in ("%s", "%d") else piece
        for piece in pieces * rounds
    )
