"""Which files a command line may have changed, judged from its text. It is never run.

A program is suspected unless it is known only to read, or its words say that it tests or builds.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

from hindlog.base import paths
from hindlog.base.shell import Command, Word, commands
from hindlog.importers.edits.shell_runs import operands_of

_READ_ONLY = """[ [[ : ack ag awk base64 basename bat cat cd cmp column comm curl cut date df diff
    dirname done du echo esac exit export false fd fi file find for gh glab grep head hexdump jq kill
    less ls lsof md5 md5sum mkdir mktemp mypy nl od open pgrep pkill popd printenv printf ps pushd
    pwd pyright pytest read readlink realpath rg rmdir sed set sha256sum shasum shellcheck sleep sort
    stat strings tail test tr tree true type uname uniq unset wait wc which whoami xxd
    code hostname id rev seq tac yes"""
_READ_ONLY_GIT = """add blame branch cat-file check-ignore commit config count-objects describe diff
    diff-tree fetch for-each-ref grep log ls-files ls-remote ls-tree merge-base name-rev push range-diff
    reflog remote rev-list rev-parse shortlog show show-ref status symbolic-ref tag version worktree"""
_PREFIXES = {"sudo", "env", "command", "time", "nohup", "exec", "xargs", "timeout", "!", "{", "}"}
_PREFIXES |= {"if", "then", "elif", "else", "while", "until", "do"}
# A variable that is set, or what a prefix takes: `timeout -k 5 60s`.
_BEFORE_PROGRAM = re.compile(r"[A-Za-z_]\w*=|-|\d")
_UNLESS_FLAG = {
    "awk": r"inplace",
    "curl": r"-[A-Za-z]*[oO]|--output|--remote-name",
    "fd": r"-[xX]|--exec(?:-batch)?",
    "find": r"-delete|-exec|-execdir",
    "sed": r"--in-place.*|-[Enrsuz]*i.{0,4}",
    "sort": r"-[a-z]*o|--output.*",
}
_INSPECTS = re.compile(
    r"(?:tests?|check|typecheck|build|vet|doc|list|env|--?version|--help)(?::\S+)?"
)
_REWRITES = re.compile(r"fix|fmt|format|write|update|generate|snapshot|^-[uwi]$")
_FORMATS = re.compile(r"fmt|format|prettier|black|isort|goimports|biome|rubocop")
_HOOK_CHANGED_FILES = re.compile(r"files were modified by this hook|lint-staged")
# Git keeps only the owner's bit.
_SETS_EXECUTABLE = re.compile(r"(?:a|ug?o?)?\+[rw]*x|0?[1357][0-7]{2}")
_CLEARS_EXECUTABLE = re.compile(r"(?:a|ug?o?)?-[rw]*x|0?[0246][0-7]{2}")
_STASH_OPTIONS = ("-q", "--quiet", "-u", "--include-untracked", "-m", "--message", "--index")
_UNDERSTOOD = ("mv", "tee", "apply_patch", "applypatch")
_ONLY_ITS_OPERANDS = ("rm", "mv", "cp", "tee", "sed", "gsed", "perl", "find")


class Effect(Enum):
    UNKNOWN = auto()
    FORMATS = auto()
    MOVES_HEAD = auto()
    """A checkout, rebase or the like: files without changes follow the new commit."""
    RESTORES = auto()
    """It puts back the commit's version."""
    STASHES = auto()
    UNSTASHES = auto()
    REMOVES = auto()
    EDITS = auto()
    """The `edits` table may tell exactly what it did."""
    CREATES = auto()
    """It makes an empty file where there is none."""
    SETS_EXECUTABLE = auto()
    CLEARS_EXECUTABLE = auto()


class Suspicion(NamedTuple):
    effect: Effect
    reach: Sequence[str]
    """Absolute files or folders. Empty if it may be anywhere."""
    is_whole_tree: bool = False
    """It reaches all of the working tree that holds the folder, as most of git's commands do."""


ANYWHERE = Suspicion(Effect.UNKNOWN, ())


def suspicions(line: str, cwd: str, output: str = "") -> list[Suspicion]:
    """For `go test && gofmt -w a.go` in /shop, it is one: that it formats /shop/a.go."""
    try:
        found = list(_of_line(line, cwd))
    except (ValueError, RecursionError):
        return [ANYWHERE]
    if _HOOK_CHANGED_FILES.search(output):
        found.append(Suspicion(Effect.FORMATS, ()))
    return found


def _of_line(line: str, cwd: str) -> Iterator[Suspicion]:
    """After `cd "$TMP"` the directory is unknown, and `rm a` may have removed any file, or none."""
    outer = []
    for command in _unrolled(line):
        if command.after == "(":
            outer.append(cwd)
        elif command.after == ")" and outer:
            cwd = outer.pop()
        for target, _ in command.writes:
            if not target.text.startswith(("/dev/", "/tmp/$")):
                yield Suspicion(Effect.EDITS, _reach([target], cwd)) if cwd else ANYWHERE
        words = command.words
        while words and (words[0].text in _PREFIXES or _BEFORE_PROGRAM.match(words[0].text)):
            words = words[1:]
        if not words:
            continue
        name, arguments = posixpath.basename(words[0].text), words[1:]
        if any(word.text == "xargs" for word in command.words[: -len(words)]):
            arguments = [*arguments, Word("$", literal=False)]  # it may add any file
        if name in ("cd", "pushd", "popd"):
            cwd = _entered(operands_of(arguments), cwd)
        elif (
            found := _of_git(arguments, cwd) if name == "git" else _of_program(name, arguments, cwd)
        ):
            yield found if cwd else ANYWHERE


def _unrolled(line: str) -> Iterator[Command]:
    """In `for f in a b; do rm "$f"; done`, the body comes as `rm a` and `rm b`."""
    values: list[Word] = []
    uses: set[Word] = set()
    for command in commands(line):
        texts = [word.text for word in command.words]
        if texts[:1] == ["for"] and len(texts) > 3:
            values = command.words[3:]
            uses = {Word(use, literal=False) for use in (f"${texts[1]}", f"${{{texts[1]}}}")}
        elif {"done", "cd", "pushd"} & {*texts}:
            uses = set()
        if uses.isdisjoint(command.words):
            yield command
            continue
        for value in values:
            yield replace(command, words=[value if w in uses else w for w in command.words])


def _entered(operands: Sequence[Word], cwd: str) -> str:
    """Where `cd` leads. An unknown directory is the empty text."""
    if len(operands) != 1 or not operands[0].literal or operands[0].text == "-":
        return ""
    target = operands[0].text
    return paths.join(cwd, target) if cwd or paths.is_absolute(target) else ""


def _of_program(name: str, arguments: Sequence[Word], cwd: str) -> Suspicion | None:
    texts = [word.text for word in arguments]
    operands = [word for word in arguments if word.text and not word.text.startswith("-")]
    if name == "gh" and texts[:2] in (["pr", "checkout"], ["pr", "merge"]):
        return Suspicion(Effect.MOVES_HEAD, ())
    if name in ("touch", "chmod"):
        return _of_touch_or_chmod(name, arguments, cwd)
    if name in _READ_ONLY.split():
        if name not in _UNLESS_FLAG or not any(re.fullmatch(_UNLESS_FLAG[name], x) for x in texts):
            return None
    elif name not in _ONLY_ITS_OPERANDS and _only_inspects(name, texts):
        return None
    if name == "rm":
        is_plain = operands and all(word.literal for word in operands)
        return Suspicion(Effect.REMOVES if is_plain else Effect.UNKNOWN, _reach(operands, cwd))
    if name in _UNDERSTOOD:
        return Suspicion(Effect.EDITS, _reach(operands, cwd) if "patch" not in name else ())
    if name in _ONLY_ITS_OPERANDS:
        return Suspicion(Effect.UNKNOWN, _reach(operands[-1:] if name == "cp" else operands, cwd))
    if not _FORMATS.search(" ".join([name, *texts[:3]])):
        return ANYWHERE
    files = [word for word in operands if re.search(r"[\w*]\.\w+$", word.text)]
    return Suspicion(Effect.FORMATS, _reach(files, cwd) if files == operands[-len(files) :] else ())


def _of_touch_or_chmod(name: str, arguments: Sequence[Word], cwd: str) -> Suspicion | None:
    """Neither changes a content, so only the plain forms matter: `touch a`, `chmod u+x a`."""
    first = arguments[0].text if arguments else ""
    if name == "touch" and not any(word.text.startswith("-") for word in arguments):
        effect, files = Effect.CREATES, arguments
    elif name == "chmod" and _SETS_EXECUTABLE.fullmatch(first):
        effect, files = Effect.SETS_EXECUTABLE, arguments[1:]
    elif name == "chmod" and _CLEARS_EXECUTABLE.fullmatch(first):
        effect, files = Effect.CLEARS_EXECUTABLE, arguments[1:]
    else:
        return None
    reach = _reach([word for word in files if word.literal], cwd)
    return Suspicion(effect, reach) if reach else None


def _only_inspects(name: str, texts: Sequence[str]) -> bool:
    """As in `go test`, `npm run build` or `python -m pytest`, but not `ruff check --fix`."""
    if "--check" in texts or (name == "gofmt" and "-w" not in texts):
        return True
    inspects = any(
        _INSPECTS.fullmatch(text) or text in ("pytest", "unittest") for text in texts[:3]
    )
    options = [text for text in texts if text.startswith("-")]
    return inspects and not any(map(_REWRITES.search, [name, *texts[:2], *options]))


def _of_git(arguments: Sequence[Word], cwd: str) -> Suspicion | None:
    while arguments and arguments[0].text.startswith("-"):
        if arguments[0].text == "-C":
            cwd = _entered(arguments[1:2], cwd)
        elif arguments[0].text.startswith(("--git-dir=", "--work-tree=")):
            cwd = ""
        arguments = arguments[2 if arguments[0].text in ("-C", "-c") else 1 :]
    found = _of_git_verb(arguments, cwd)
    return found if cwd or not found else ANYWHERE


def _of_git_verb(arguments: Sequence[Word], cwd: str) -> Suspicion | None:
    verb, *texts = [word.text for word in arguments] or ["status"]
    operands = [word for word in arguments[1:] if not word.text.startswith("-")]
    only_index = {"--staged", "--cached"} & {*texts} and "--worktree" not in texts
    only_branches = {"-b", "-B", "-c", "-C"} & {*texts} and len(operands) == 1
    if (
        verb in _READ_ONLY_GIT.split()
        or only_index
        or (verb == "stash" and {"list", "show"} & {*texts})
    ):
        return None
    if verb in ("checkout", "switch") and only_branches:
        return None
    if verb == "reset":
        return Suspicion(Effect.RESTORES, [cwd], is_whole_tree=True) if "--hard" in texts else None
    if verb in ("rm", "mv"):
        return _of_program(verb, arguments[1:], cwd)
    files = [word for word in operands if word.text != "HEAD"]
    are_files = all(re.search(r"^\.$|\w\.[A-Za-z]\w*$", word.text) for word in files)
    if verb == "restore" or (verb == "checkout" and files and (are_files or "--" in texts)):
        is_plain = all(word.literal for word in files) and {*texts} <= {
            *("--", "HEAD", "--staged", "--worktree"),
            *(word.text for word in files),
        }
        names_a_commit = "--" in texts and texts[: texts.index("--")] not in ([], ["HEAD"])
        effect = Effect.RESTORES if is_plain and not names_a_commit else Effect.UNKNOWN
        return Suspicion(effect, _reach(files, cwd))
    if verb == "stash":
        return _of_stash(texts, cwd)
    effect = Effect.UNKNOWN if verb in ("apply", "clean") else Effect.MOVES_HEAD
    return Suspicion(effect, [cwd], is_whole_tree=True)


def _of_stash(texts: list[str], cwd: str) -> Suspicion | None:
    """Only the forms that put away all changes, or bring back the last, are followed."""
    words = [
        text
        for before, text in zip(["", *texts], texts, strict=False)
        if text not in _STASH_OPTIONS and before not in ("-m", "--message", "save")
    ]
    if words[:1] in (["drop"], ["clear"]):
        return None
    effect = Effect.UNKNOWN
    if words in ([], ["push"], ["save"]):
        effect = Effect.STASHES
    elif words in (["pop"], ["apply"]):
        effect = Effect.UNSTASHES
    return Suspicion(effect, [cwd], is_whole_tree=True)


def _reach(words: Sequence[Word], cwd: str) -> list[str]:
    """The paths that the words name. A pattern reaches its whole folder, and a variable anything."""
    reach = []
    for word in words:
        text = word.text if word.literal else re.split(r"[^/]*[$`*?\[{~]", word.text)[0]
        if not text and not word.literal:
            return []
        reach.append(posixpath.normpath(paths.join(cwd, text)))
    return reach
