"""Giving each copy in a grown corpus commits and PRs of its own, so that all of them link."""

import io
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from grow import SHIFT_DAYS

_NUMBERS_PER_COPY = 10_000
_DATE = re.compile(rb"(?<=> )\d+(?= [+-]\d{4}$)")
_PULL_NUMBER = re.compile(rb"(?:(?<=#)|(?<=refs/pull/))\d+")
_IDENTITY = ("-c", "user.name=Dev", "-c", "user.email=dev@example.invalid")


def grow_history(clone: Path, out: Path, copies: int) -> None:
    """Copy a clone, and add its history again for each copy after the first, at that copy's dates.

    One last commit merges them all into the current branch.
    """
    shutil.copytree(clone, out, symlinks=True)

    def git(*args: str, given: bytes = b"") -> bytes:
        command = ["git", "-C", str(out), *_IDENTITY, *args]
        return subprocess.run(command, input=given, check=True, stdout=subprocess.PIPE).stdout

    stream = git("fast-export", "--no-data", "--branches", "--glob=refs/pull/*")
    branch = git("branch", "--show-current").decode().strip()
    parents = ["-p", branch]
    for copy in range(1, copies):
        git("fast-import", "--quiet", given=b"".join(_shifted(stream, copy)))
        parents += ["-p", f"copy-{copy}/{branch}"]
    merge = git("commit-tree", "-m", "Join the copies", *parents, "HEAD^{tree}").decode().strip()
    for ref in ("HEAD", f"refs/remotes/origin/{branch}"):
        git("update-ref", ref, merge)
    git("pack-refs", "--all")


def _shifted(stream: bytes, copy: int) -> Iterator[bytes]:
    """A stream of `git fast-export`, with one copy's dates, branches and PR numbers."""

    def renumbered(text: bytes) -> bytes:
        return _PULL_NUMBER.sub(lambda n: b"%d" % (int(n[0]) + copy * _NUMBERS_PER_COPY), text)

    lines = io.BytesIO(stream)
    for line in lines:
        if line.startswith(b"data "):
            message = renumbered(lines.read(int(line.removeprefix(b"data "))))
            yield b"data %d\n%s" % (len(message), message)
        elif line.startswith((b"author ", b"committer ")):
            yield _DATE.sub(lambda at: b"%d" % (int(at[0]) - copy * SHIFT_DAYS * 86_400), line)
        elif line.startswith((b"commit ", b"reset ")):
            yield renumbered(line).replace(b"refs/heads/", b"refs/heads/copy-%d/" % copy)
        else:
            yield line
