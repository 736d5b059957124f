"""The commit that each line of a file comes from, by `git blame`."""

import codecs
import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from hindlog.jobs.provenance.changes import Commit
from hindlog.linking.git import Git, GitError, Location, locate
from hindlog.store.errors import HindlogError

_IGNORED_REVISIONS = ".git-blame-ignore-revs"


class Origin(NamedTuple):
    text: str
    path: str
    """The file that the line was first committed in."""
    commit: Commit | None
    """None if it is not committed yet."""
    committed_at: datetime | None


class File:
    """A file in a repository, as it is in the working tree, or else in HEAD."""

    def __init__(self, name: str, repo: Path | None = None) -> None:
        """A relative `name` starts at `repo` if that is given, else at the current folder."""
        if repo is not None and not os.path.isdir(repo):
            raise GitError(f"{repo} is not a folder. Lines can only be traced in a clone.")
        self._name = name
        self.given = Path(os.path.abspath((repo or Path()) / os.path.expanduser(name)))
        self.real = Path(os.path.realpath(self.given))
        if os.path.isdir(self.real):
            raise HindlogError(f"{name} is a folder. Name a file.")
        if not (location := locate(self.real)):
            problem = "is not in a git repository" if self.real.exists() else "does not exist"
            raise GitError(f"{name} {problem}. Name a file in a clone; --repo says which clone.")
        self.git = Git(location)
        self.path = self.real.relative_to(location.top).as_posix()

    def origins(self, contents: str | None = None) -> list[Origin]:
        """One for each line. `contents` stands in for the file, as an editor's unsaved text."""
        committed = self.git.object_types([f"HEAD:{self.path}"])
        on_disk = os.path.isfile(self.real)
        if not (committed or on_disk or contents is not None):
            raise HindlogError(f"{self._name} is not in {self.git.location.top}. Check its name.")
        if on_disk and contents is None:
            with self.real.open("rb") as file:
                if b"\0" in file.read(8000):
                    raise HindlogError(f"{self._name} is binary, so it has no lines to trace.")
        try:
            return self._blame(contents, on_disk)
        except GitError:
            if committed:
                raise
        # Asked of git all the same, since it follows a rename that is staged.
        text = self.real.read_bytes().decode(errors="replace") if contents is None else contents
        return [Origin(line.removesuffix("\r"), self.path, None, None) for line in _lines(text)]

    def last_committed(self) -> datetime | None:
        """When the file's latest commit was authored."""
        at = self.git.text("log", "-1", "--format=%at", "HEAD", "--", self.path, check=False)
        return _moment(at) if at.strip() else None

    def _blame(self, contents: str | None, on_disk: bool) -> list[Origin]:
        # Indenting or moving a line is not writing it: -w, and -C for moves between files too.
        command = ["blame", "--porcelain", "--no-textconv", "-w", "-M", "-C"]
        source = ["--contents", "-"] if contents is not None else [] if on_disk else ["HEAD"]

        def run(*options: str) -> list[Origin]:
            args = [*command, *options, *source, "--", self.path]
            return list(_parse(self.git.lines(*args, stdin=_lines(contents or ""))))

        if (self.git.location.top / _IGNORED_REVISIONS).is_file():
            with suppress(GitError):
                return run("--ignore-revs-file", _IGNORED_REVISIONS)
        return run()


def read_commit(location: Location | None, sha: str) -> Commit:
    """As much as the clone knows of it."""
    told = ["log", "-1", "--format=%s%x00%an%x00%at", sha, "--"]
    facts = Git(location).text(*told, check=False).split("\0") if location else []
    return Commit(sha, facts[0], facts[1], _moment(facts[2])) if len(facts) == 3 else Commit(sha)


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _moment(seconds: str) -> datetime:
    try:
        return datetime.fromtimestamp(int(seconds), UTC)
    except (ValueError, OverflowError, OSError):
        return datetime.fromtimestamp(0, UTC)


def _parse(lines: list[str]) -> Iterator[Origin]:
    """Git tells a commit's facts once, and its file name again whenever that differs."""
    told: dict[str, dict[str, str]] = {}
    sha = ""
    for line in lines:
        if not sha:
            sha = line.partition(" ")[0]
            facts = told.setdefault(sha, {})
        elif not line.startswith("\t"):
            key, _, value = line.partition(" ")
            facts[key] = value
        else:
            text, path = line[1:].removesuffix("\r"), _unquoted(facts["filename"])
            if sha.strip("0"):
                commit = Commit(
                    sha, facts["summary"], facts["author"], _moment(facts["author-time"])
                )
                yield Origin(text, path, commit, _moment(facts["committer-time"]))
            else:
                yield Origin(text, path, None, None)
            sha = ""


def _unquoted(path: str) -> str:
    if not path.startswith('"'):
        return path
    return (
        codecs.decode(path[1:-1].encode(), "unicode_escape")
        .encode("latin-1")
        .decode(errors="replace")
    )
