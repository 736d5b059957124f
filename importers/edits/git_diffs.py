"""What the output of `git diff` shows of the files in a working tree."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hindlog.importers.edits.shell_edits import changes_of
from hindlog.importers.edits.shell_runs import Run, has_flag, operands_of, with_git_verb

_FILE = re.compile(
    r"(?m)^diff --git a/(?P<path>.+) b/(?P=path)\n(?:.* mode \d+\n)*"
    r"index (?P<before>[0-9a-f]{7,})\.\.(?P<after>[0-9a-f]{7,}).*"
    r"(?P<body>(?:\n(?!diff --git ).*)*)"
)
_HUNK = re.compile(r"(?m)^@@ -(\d{1,9})(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@.*\n")
_NOT_THE_WORKING_TREE = r"--cached|--staged|--no-index|--relative|-R$|.*\.\.(?!/)|.*\^[!@-]|[^:]+:"
_OTHER_DIFFS = re.compile(r"\b(?:show|format-patch)\b|\blog\b.* (?:-p|--patch)\b")
_DIFF = re.compile(r"(?<!-)\bdiff\b")
_FILE_NAME = re.compile(r"\.[A-Za-z]\w*$|^\.$|/$")


class FileDiff(NamedTuple):
    before: str
    after: str
    """How the hashes of the file's two contents start."""
    body: str

    def apply(self, text: str) -> str:
        """Check the result against `after`: output may be cut, or of another text."""
        old = re.findall(r".*\n|.+", text)
        new: list[str] = []
        taken = 0
        pieces = _HUNK.split(self.body)[1:]
        for first, old_count, new_count, hunk in zip(
            *(pieces[n::4] for n in range(4)), strict=True
        ):
            # A hunk that removes nothing gives the number of the line before it.
            start = int(first) if old_count == "0" else int(first) - 1
            new += old[taken:start]
            taken, end = start, len(new) + int(new_count or 1)
            for sign, line, no_line_end in re.findall(r"(?m)^(.?)(.*)(\n\\ No newline.*)?", hunk):
                if len(new) >= end and taken >= start + int(old_count or 1):
                    break
                if sign == "+":
                    new.append(line if no_line_end else f"{line}\n")
                    continue
                if sign != "-":
                    new += old[taken : taken + 1]
                taken += 1
        return "".join(new + old[taken:])


def working_tree_diffs(
    line: str, runs: Sequence[Run], output: str
) -> Iterator[tuple[str, str, FileDiff]]:
    """For each file in the output: where git ran, its path from the top, and its diff.

    Nothing if the line may have printed another kind of diff too, or edited after it printed.
    """
    files = list(_FILE.finditer(output))
    runs = [_with_verb(run) for run in runs]
    diffs = [run for run in runs if run.name == "git diff"]
    directories = {run.cwd for run in diffs}
    has_others = _OTHER_DIFFS.search(line) or len(_DIFF.findall(line)) > len(diffs)
    if not files or len(directories) != 1 or has_others:
        return
    if any(changes_of(run) for run in runs[runs.index(diffs[0]) :]):
        return
    paths = [file["path"] for file in files]
    if (directory := directories.pop()) and all(_is_of_working_tree(run, paths) for run in diffs):
        for file in files:
            yield directory, file["path"], FileDiff(file["before"], file["after"], file["body"])


def _with_verb(run: Run) -> Run:
    arguments = [word for word in run.arguments if word.text != "--no-pager"]
    return with_git_verb(run._replace(arguments=arguments))


def _is_of_working_tree(run: Run, paths: Sequence[str]) -> bool:
    """As `git diff main src` is, where `git diff main tax` compares two commits."""
    texts = [word.text for word in run.arguments]
    before_paths = run.arguments[: texts.index("--")] if "--" in texts else run.arguments
    commits = [
        word
        for word in operands_of(before_paths)
        if not _FILE_NAME.search(word.text)
        and not any(f"/{word.text}/" in f"/{path}/" for path in paths)
    ]
    is_one_commit = len(commits) <= 1 and all(word.literal for word in commits)
    return is_one_commit and not has_flag(run.arguments, _NOT_THE_WORKING_TREE)
