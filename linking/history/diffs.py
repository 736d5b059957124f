"""Reading into the cache which files commits change, and then, where needed, which lines."""

import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from hashlib import blake2b
from typing import NamedTuple

from hindlog.linking.cache.packed_lines import pack_lines
from hindlog.linking.git.read import DIFF_OPTIONS, GitError
from hindlog.linking.history.clones import Clone
from hindlog.linking.history.commits import Commit
from hindlog.linking.lines import normalise_bytes

_DIFF_TREE = ("diff-tree", "--stdin", "--always", "--root", "-r", *DIFF_OPTIONS)
# In `--raw -z` output, either `:MODE MODE OLD_BLOB NEW_BLOB STATUS [OLD_PATH] PATH` or a commit's hash.
_RAW = re.compile(
    rb":\d+ \d+ (\w+) (\w+) (?:[RC]\d*\0([^\0]*)|\w+)\0([^\0]*)\0|([0-9a-f]{40,64})\0"
)
_BLOBS = re.compile(rb"^index (\w+)\.\.(\w+)", re.MULTILINE)
_ADDED, _REMOVED = re.compile(rb"\n\+(.{3,})"), re.compile(rb"\n-(.{3,})")
_COMMIT_LINE = re.compile(rb"\n([0-9a-f]{40,64})(?=\n)")
_NEXT_FILE = b"\ndiff --git "
_MAX_LINES = 20_000
"""For one file in one commit. A longer change is generated, and its start tells enough."""
_MAX_FILES = 5000
_MAX_FAILURES = 50
_BATCH = 1000
_ADD_PATH = "INSERT OR IGNORE INTO paths (path) VALUES (?)"
_ADD_CHANGE = "REPLACE INTO changes SELECT id, ?, ?, ? FROM paths WHERE path = ?"


class FileChange(NamedTuple):
    """One file of a commit."""

    path: str
    old_path: str | None
    """Its path before a rename; empty for a new file."""
    patch_id: int

    @property
    def is_new(self) -> bool:
        return self.old_path == ""

    @property
    def names(self) -> tuple[str, ...]:
        """The paths under which a session may have edited it."""
        return (self.path, self.old_path) if self.old_path else (self.path,)


def _patch_id(old_blob: bytes, new_blob: bytes) -> int:
    """The same for each copy of a commit, so that the lines are read and kept once."""
    return int.from_bytes(blake2b(old_blob + new_blob, digest_size=8).digest(), signed=True)


class Diffs:
    """Reads one clone. A commit that cannot be read is passed over, and tried again another time."""

    def __init__(self, db: sqlite3.Connection, clone: Clone) -> None:
        self.unreadable: set[str] = set()
        self._db = db
        self._git = clone.git
        self._failures = 0
        # Finding an inexact rename needs contents, which a partial clone may not have.
        self._command = (*_DIFF_TREE, "-M100%" if clone.is_partial else "-M")

    def read_files(self, commits: Sequence[Commit]) -> None:
        self._each(commits, self._read_files)

    def read_lines(self, commits: Sequence[Commit]) -> None:
        self._each(commits, self._read_lines)

    def _each(
        self, commits: Sequence[Commit], read: Callable[[Sequence[Commit]], Iterator[str]]
    ) -> None:
        """Read in batches. `read` yields each hash as it finishes that commit.

        Git stops at the first missing object. After a failure the batch shrinks to one commit, to
        find the one at fault, and then grows again: 1, 8, 64, 512, 1000.
        """
        if not commits:
            return
        present = self._git.object_types(commit.sha for commit in commits)
        self.unreadable.update(commit.sha for commit in commits if commit.sha not in present)
        # Newest first: a partial clone lacks mostly the old.
        left = sorted((c for c in commits if c.sha in present), key=lambda c: -c.committed_at)
        size = _BATCH
        while left and self._failures < _MAX_FAILURES:
            batch, done = left[:size], set()
            try:
                for sha in read(batch):
                    done.add(sha)
                left, size = left[size:], min(size * 8, _BATCH)
            except GitError:
                if size == 1:
                    self._failures += 1
                    self.unreadable.add(left.pop(0).sha)
                left, size = [commit for commit in left if commit.sha not in done], 1
        self.unreadable.update(commit.sha for commit in left)

    def _read_files(self, commits: Sequence[Commit]) -> Iterator[str]:
        by_sha = {commit.sha: commit for commit in commits}
        pieces: list[bytes] = []
        failure = None
        try:
            for piece in self._git.stream(*self._command, "--raw", "-z", stdin=by_sha):
                pieces.append(piece)
        except GitError as error:
            failure = error
        listed = _files_by_commit(b"".join(pieces))
        if failure:
            del listed[-1:]  # its list may be cut short
        for name, files in listed:
            commit = by_sha[name]
            names = "\0".join(file.path for file in files).encode()
            commit.files = blake2b(names, digest_size=6).hexdigest() if files else ""
            rows = [(commit.id, file.old_path, file.patch_id, file.path) for file in files]
            self._db.executemany(_ADD_PATH, ((file.path,) for file in files))
            self._db.executemany(_ADD_CHANGE, rows)
            note = "UPDATE commits SET files = ?, recorded = 0 WHERE id = ?"
            self._db.execute(note, (commit.files, commit.id))
            yield name
        if failure:
            raise failure

    def _read_lines(self, commits: Sequence[Commit]) -> Iterator[str]:
        by_sha = {commit.sha: commit for commit in commits}
        options = ("--patch", "--unified=0", "--full-index", "--submodule=short")
        current: list[str] = []
        for section in _sections(self._git.stream(*self._command, *options, stdin=by_sha)):
            head, _, body = section.partition(b"\n@@")
            if blobs := _BLOBS.search(head):
                self._keep(_patch_id(blobs[1], blobs[2]), body)
            # Hashes can only be at a section's end, each on a line of under 70 bytes.
            for sha in _COMMIT_LINE.findall(section[-70 * len(commits) :] + b"\n"):
                yield from (self._finish(by_sha[name]) for name in current)
                current = [sha.decode()]
        yield from (self._finish(by_sha[name]) for name in current)

    def _keep(self, patch: int, body: bytes) -> None:
        if not self._db.execute("SELECT 1 FROM patches WHERE id = ?", (patch,)).fetchone():
            text = normalise_bytes(body)
            added, removed = (b"\n".join(r.findall(text)[:_MAX_LINES]) for r in (_ADDED, _REMOVED))
            lines = pack_lines(added, removed)
            self._db.execute("INSERT INTO patches VALUES (?, ?)", (patch, lines))

    def _finish(self, commit: Commit) -> str:
        """Mark the patches without lines, such as plain renames, so that they are not read again."""
        self._db.execute(
            "INSERT OR IGNORE INTO patches SELECT patch, NULL FROM changes WHERE commit_id = ?",
            (commit.id,),
        )
        return commit.sha


def _files_by_commit(raw: bytes) -> list[tuple[str, list[FileChange]]]:
    listed = []
    files: list[FileChange] = []
    for found in _RAW.finditer(raw):
        old_blob, new_blob, renamed_from, path, sha = found.groups()
        if sha:
            files = []
            listed.append((sha.decode(), files))
        elif len(files) < _MAX_FILES:
            old_path = renamed_from.decode(errors="replace") if renamed_from else None
            if not old_blob.strip(b"0"):
                old_path = ""  # a new file
            patch_id = _patch_id(old_blob, new_blob)
            files.append(FileChange(path.decode(errors="replace"), old_path, patch_id))
    return listed


def _sections(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """One file's diff at a time, each with the hashes of the commits that begin after it."""
    rest = bytearray(b"\n")
    for piece in pieces:
        rest += piece
        if rest.find(_NEXT_FILE, max(0, len(rest) - len(piece) - len(_NEXT_FILE))) >= 0:
            *whole, last = bytes(rest).split(_NEXT_FILE)
            rest = bytearray(last)
            yield from whole
    yield bytes(rest)
