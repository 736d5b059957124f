"""Git objects by hash: reading trees and blobs, and writing commits that no branch holds."""

import hashlib
import re
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import BinaryIO

from hindlog.base.streams import as_stream
from hindlog.linking.git.read import Git, GitError
from hindlog.linking.git.remote import RemoteError, Transport, check

_AUTHOR = "hindlog <hindlog@invalid>"
_SCRATCH_REF = "refs/hindlog-unborn"
_FILE = re.compile(r"100\d{3} blob ([0-9a-f]+)\t(.*)", re.DOTALL)


def refs_of(git: Git, *prefixes: str) -> dict[str, str]:
    lines = git.lines("for-each-ref", "--format=%(refname) %(objectname)", *prefixes)
    return dict(line.split(" ") for line in lines)


def object_format(git: Git) -> str:
    """`sha1` or `sha256`."""
    return "sha256" if "sha256" in git.text("rev-parse", "--show-object-format") else "sha1"


def files_of(git: Git, tip: str) -> dict[str, str]:
    """The hash of each plain file in a commit, by path. No blob need be present."""
    entries = git.text("ls-tree", "-r", "-z", "--full-tree", tip).split("\0")
    return {match[2]: match[1] for match in map(_FILE.fullmatch, entries) if match}


def blob_sizes(git: Git, oids: Iterable[str]) -> dict[str, int]:
    """The sizes of those blobs that are present."""
    lines = git.lines("cat-file", "--batch-check", stdin=set(oids))
    blobs = (line.split() for line in lines if " blob " in line)
    return {oid: int(size) for oid, _, size in blobs}


def read_blobs(git: Git, oids: Iterable[str]) -> Iterator[tuple[str, bytes | None]]:
    """Each blob, whole. None for one that is missing or damaged."""
    pending = sorted(set(oids), reverse=True)
    while pending:
        with as_stream(git.stream("cat-file", "--batch", stdin=pending[::-1], check=False)) as out:
            while pending:
                oid, header = pending.pop(), out.readline().split()
                size = int(header[2]) + 1 if len(header) == 3 else 0
                data = out.read(size)
                yield oid, data[:-1] if size and len(data) == size else None
                if not header or len(data) < size:
                    break  # git stops at a damaged object, so the rest needs another start


def open_blobs(git: Git, oids: Sequence[str], between: bytes = b"") -> BinaryIO:
    """Blobs joined into one stream."""
    pieces = (
        chain([between] if number else [], git.stream("cat-file", "blob", oid))
        for number, oid in enumerate(oids)
    )
    return as_stream(piece for blob in pieces for piece in blob)


class RootCommit:
    """A commit of a few files, without parents. The same content and time give the same hash."""

    def __init__(self, files: Mapping[str, bytes], message: str, seconds: int) -> None:
        """The files' names have no `/`."""
        self._files = dict(sorted(files.items()))
        self.size_bytes = sum(map(len, files.values()))
        self._message = message
        self._seconds = seconds

    def oid(self, algorithm: str) -> str:
        def digest(kind: str, data: bytes) -> bytes:
            return hashlib.new(algorithm, f"{kind} {len(data)}\0".encode() + data).digest()

        entries = (f"100644 {n}\0".encode() + digest("blob", d) for n, d in self._files.items())
        tree, stamp = digest("tree", b"".join(entries)).hex(), f"{_AUTHOR} {self._seconds} +0000"
        text = f"tree {tree}\nauthor {stamp}\ncommitter {stamp}\n\n{self._message}\n"
        return digest("commit", text.encode()).hex()

    def script(self) -> bytes:
        return commit_script(self._files, self._message, self._seconds)


def commit_script(
    files: Mapping[str, bytes | None],
    message: str,
    seconds: int,
    *,
    tree: str | None = None,
    parent: str | None = None,
) -> bytes:
    """For `write_commits`: `tree` with these files changed. None removes one."""

    def data(content: bytes) -> list[bytes]:
        return [b"data %d\n" % len(content), content, b"\n"]

    script = [f"commit {_SCRATCH_REF}\nmark :1\ncommitter {_AUTHOR} {seconds} +0000\n".encode()]
    script += data(f"{message}\n".encode())
    if parent:
        script.append(f"from {parent}\n".encode())
    if tree:
        script.append(f'M 040000 {tree} ""\n'.encode())
    for path, content in files.items():
        if content is None:
            script.append(f"D {path}\n".encode())
        else:
            script += [f"M 100644 inline {path}\n".encode(), *data(content)]
    # fast-import needs a branch to commit to. Resetting it at the end keeps it from being created.
    return b"".join([*script, f"\nget-mark :1\nreset {_SCRATCH_REF}\n\n".encode()])


def write_commits(transport: Transport, scripts: Iterable[bytes]) -> list[str]:
    """Store commits and return their hashes. No ref changes, and neither does the index."""
    return _write(transport, b"".join(scripts), "fast-import", "--quiet").split()


class PendingCommits:
    """Commits to store later. They wait in a nameless file, as together they may be huge."""

    def __init__(self) -> None:
        self._scripts = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._scripts.close)
        self._oids: list[str] = []

    def add(self, commit: RootCommit, oid: str) -> None:
        self._scripts.write(commit.script())
        self._oids.append(oid)

    def write(self, transport: Transport) -> None:
        """As `write_commits`."""
        if not self._oids:
            return
        self._scripts.seek(0)
        if _write(transport, self._scripts, "fast-import", "--quiet").split() != self._oids:
            raise GitError("git stored other commits than were planned; no ref was changed.")


def update_refs(transport: Transport, changes: Mapping[str, tuple[str, str]]) -> None:
    """Move each ref from one hash to another, all or none. Empty is no ref."""
    lines = [
        f"update {ref} {new or '0' * len(old)} {old or '0' * len(new)}\n"
        for ref, (old, new) in changes.items()
    ]
    if lines:
        _write(transport, "".join(lines).encode(), "update-ref", "--no-deref", "--stdin")


def _write(transport: Transport, stdin: bytes | BinaryIO, *args: str) -> str:
    done = transport.run(*args, stdin=stdin)
    try:
        check(done, "Cannot write to the repository")
    except RemoteError as error:
        raise GitError(f"{error} Mend that and run again.") from None
    return done.stdout.decode()
