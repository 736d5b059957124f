"""The files that a shell command line evidently changed, judged from its text alone."""

import ntpath
import posixpath
import re
from collections.abc import Iterator, Sequence

from hindlog.base.shell import Word
from hindlog.importers.edits.changes import Change, absolute, split_lines
from hindlog.importers.edits.patches import diff_changes, patch_changes
from hindlog.importers.edits.shell_runs import Run, has_flag, operands_of, sure_runs, with_git_verb

_MAY_WRITE = re.compile(
    r">(?![&>]|\s*/dev/)|\b(?:(?:tee|apply(?:_?patch)?|patch|mv|rm|cp)\s"
    r"|(?:g?sed|perl)\s(?:.{0,2000}?\s)?--?\w{0,8}i)"
)
_DRY_RUNS = {"--check", "--stat", "--numstat", "--summary", "--cached", "--dry-run"}
_NOT_FILES = ("/dev/", "/proc/")


def shell_changes(command: str, cwd: str | None) -> list[Change]:
    """What a command line changed, given that it succeeded. Never raises.

    Left out: whatever may not have run (after `||`, inside `if`), and paths that need a variable,
    a pattern or an unknown directory. A file written whole is an `add` with unknown removed lines.
    """
    if not _MAY_WRITE.search(command):
        return []
    return [change for run in sure_runs(command, cwd) for change in changes_of(run)]


def changes_of(run: Run) -> list[Change]:
    return [
        change._replace(via="shell")
        for change in (*_redirected(run), *_program_changes(with_git_verb(run)))
        if _is_absolute(change.path) and not change.path.startswith(_NOT_FILES)
    ]


def _is_absolute(path: str) -> bool:
    return path.startswith("/") or bool(ntpath.splitdrive(path)[0])


def _paths(words: Sequence[Word], cwd: str | None) -> list[str]:
    return [absolute(word.text, cwd) for word in words if word.literal and word.text.strip("-")]


def _written(paths: Sequence[str], text: str | None, append: bool) -> Iterator[Change]:
    lines = None if text is None else split_lines(text)
    for path in paths:
        yield Change(path, "update", lines, []) if append else Change(path, "add", lines, None)


def _redirected(run: Run) -> Iterator[Change]:
    if run.name not in ("[[", "["):  # there, `>` compares
        for target, append in run.writes:
            yield from _written(_paths([target], run.cwd), run.printed, append)


def _program_changes(run: Run) -> Iterator[Change]:
    name, arguments, stdin, cwd = run.name, run.arguments, run.stdin, run.cwd
    if name.startswith("git ") and has_flag(arguments, r"-n$"):
        return
    if any(word.text in _DRY_RUNS for word in arguments):
        return
    if name == "tee":
        append = has_flag(arguments, r"-\w*a|--append")
        yield from _written(_paths(operands_of(arguments), cwd), stdin, append)
    elif name in ("sed", "gsed", "perl"):
        yield from (Change(path, "update") for path in _paths(_edited(name, arguments), cwd))
    elif name in ("apply_patch", "applypatch"):
        yield from patch_changes(arguments[0].text if arguments else stdin or "", cwd)
    elif name in ("git apply", "patch"):
        yield from _diffed(name, arguments, stdin or "", cwd)
    elif name in ("rm", "git rm"):
        for path in _paths(_files(operands_of(arguments), arguments), cwd):
            yield Change(path, "delete", [], None)
    elif name in ("mv", "git mv", "cp"):
        yield from _transferred(name == "cp", arguments, cwd)


def _edited(name: str, arguments: Sequence[Word]) -> list[Word]:
    """The files that sed or perl changes in place."""
    in_place = r"-[0-9lanpw]*i" if name == "perl" else r"-[Enrsuz]*i|--in-place"
    if not has_flag(arguments, in_place):
        return []
    script_flag = r"-[0-9Elanprsuwz]*[eEf]" if name == "perl" else r"-[Enrsuz]*[ef]"
    texts = [word.text for word in arguments]
    scripts = [text for text in texts if re.fullmatch(f"{script_flag}|--expression|--file", text)]
    # BSD sed takes the backup suffix, often empty, as an argument of its own.
    words = [
        word
        for before, word in zip(["", *texts], arguments, strict=False)
        if not (before == "-i" and re.fullmatch(r"(\.\w+)?", word.text))
    ]
    operands = operands_of(words, scripts)
    return operands if scripts or has_flag(words, "--expression=|--file=") else operands[1:]


def _diffed(name: str, arguments: Sequence[Word], diff: str, cwd: str | None) -> list[Change]:
    if has_flag(arguments, r"-R$|--reverse|-d$|--directory|-o$"):
        return []
    level = re.search(r"(?:-p ?|--strip=)(\d{1,2})\b", " ".join(word.text for word in arguments))
    usual_level = 99 if name == "patch" else 1  # without -p, `patch` keeps only the base name
    changes = diff_changes(diff, cwd, int(level[1]) if level else usual_level)
    if name == "patch" and (named := operands_of(arguments, ["-p", "-i", "-F"])[:1]):
        return [change._replace(path=path) for path in _paths(named, cwd) for change in changes]
    return changes


def _files(operands: Sequence[Word], arguments: Sequence[Word]) -> list[Word]:
    """Without what is probably a directory: in a recursive command, a name with no extension."""
    recursive = has_flag(arguments, r"-[a-zA-Z]*[rRa]|--recursive")
    return [
        word
        for word in operands
        if not word.text.endswith("/") and (not recursive or posixpath.splitext(word.text)[1])
    ]


def _transferred(copy: bool, arguments: Sequence[Word], cwd: str | None) -> Iterator[Change]:
    operands = operands_of(arguments)
    if len(operands) < 2 or not operands[-1].literal or has_flag(arguments, r"-t$|--target"):
        return
    *sources, (target, _) = operands
    into_folder = (
        len(sources) > 1
        or posixpath.basename(target) in ("", ".", "..")
        or bool(posixpath.splitext(sources[0].text)[1] and "." not in posixpath.basename(target))
    )
    for source in _paths(_files(sources, arguments), cwd):
        path = absolute(f"{target}/{ntpath.basename(source)}" if into_folder else target, cwd)
        if copy:
            yield Change(path, "add")
        elif _is_absolute(source):
            yield Change(path, "move", [], [], old_path=source)
