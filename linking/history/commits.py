"""A repository's commits, as the cache has them. They stay when their branch is deleted."""

import re
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import orjson

from hindlog.linking.git.read import GitError
from hindlog.linking.history.clones import Clone
from hindlog.linking.history.merge_messages import pull_in_message
from hindlog.linking.issues import closed_by
from hindlog.linking.times import DAY_SECONDS, LAST_DATE
from hindlog.store.segments import Record

_FORMAT = "--format=%H%n%P%n%an%n%ae%n%ce%n%at%n%ct%n%s%n%b"
_MAX_OLD_COMMITS = 20_000
"""History from before the first session serves only to count the PRs that predate the archive."""
_LISTED = re.compile(r"^(?:\* |    )(\S.*?)\r?$", re.MULTILINE)
_FORGE_COMMITTER = "noreply@github.com"
_SKEW_SECONDS = DAY_SECONDS
"""Clocks differ, so a parent may seem this much younger than its child."""
_MAX_RETRIED_TIPS = 200
_MAX_PEERS = 200


class NamedPull(NamedTuple):
    """The PR that a commit's message says it merged."""

    number: int
    title: str | None
    head_ref: str | None
    by_forge: bool
    """The forge made the commit, so the number is surely a PR's and not an issue's."""
    closes: Sequence[tuple[str | None, int]] = ()
    """The issues that the message closes, each as its repository, if told, and its number."""


@dataclass(slots=True, eq=False)
class Commit:
    id: int
    """Its row in the cache; 0 for one that is not there."""
    sha: str
    parents: list[str]
    author: str | None
    email: str | None
    authored_at: int
    committed_at: int
    subject: str
    listed_subjects: str | None = None
    """For a squash, the subjects of the commits that its message lists, one a line. Else None."""
    pull_json: bytes | None = None
    files: str | None = None
    """A digest of its paths. None until they are read."""
    on_default: bool = False
    is_from_git: bool = True
    """False if it is only known at second hand, so that `files` cannot be relied on."""

    @classmethod
    def from_record(cls, record: Record) -> "Commit":
        """From a `commit` fact, which has no parents but says whether there were several."""
        return cls(
            id=0,
            sha=record["sha"],
            parents=["", ""] if record["is_merge"] else [],
            author=record["author"],
            email=record["email"],
            authored_at=record["authored_at"],
            committed_at=record["committed_at"],
            subject=record["subject"],
            files=record["files"],
            is_from_git=False,
        )

    @property
    def is_squash(self) -> bool:
        return self.listed_subjects is not None

    @property
    def named_pull(self) -> NamedPull | None:
        return NamedPull(*orjson.loads(self.pull_json)) if self.pull_json else None

    @property
    def author_names(self) -> set[str]:
        """The author's name and address, in lower case."""
        return {name.lower() for name in (self.author, self.email) if name}

    @property
    def is_merge(self) -> bool:
        return len(self.parents) > 1

    @property
    def last_at(self) -> int:
        """When it last took in edits: amending and rebasing move only the committer's time."""
        return max(self.authored_at, self.committed_at)

    def fields(self) -> dict[str, Any]:
        """The fields of its `commit` fact."""
        return {
            "sha": self.sha,
            "author": self.author,
            "email": self.email,
            "authored_at": self.authored_at,
            "committed_at": self.committed_at,
            "subject": self.subject,
            "files": self.files,
            "is_merge": self.is_merge,
            "on_default_branch": bool(self.on_default),
        }


def by_time(commit: Commit) -> tuple[int, str]:
    return commit.authored_at, commit.sha


def scan(db: sqlite3.Connection, repo: str, clone: Clone, floor: int) -> str | None:
    """Add the commits that are new since the last scan. Gives a note if some could not be read."""
    ask = "SELECT floor, tips, stamp FROM clones WHERE (repo, path) = (?, ?)"
    old_floor, old_tips, stamp = db.execute(ask, (repo, clone.path)).fetchone() or (floor, "", None)
    old = old_tips.split() if old_floor <= floor else []  # a lower floor needs a whole scan
    tips = sorted(set(clone.refs.values()))
    present = clone.git.object_types(f"{sha}^{{commit}}" for sha in (*tips, *old))
    new = [sha for sha in set(tips) - set(old) if f"{sha}^{{commit}}" in present]
    old = [sha for sha in old if f"{sha}^{{commit}}" in present]
    lost = [n for n, sha in clone.refs.items() if f"{sha}^{{commit}}" not in present]
    lost = [name for name in lost if not name.startswith("refs/tags/")]  # a tag may name a file
    note = f"{clone.path} lacks the commit of {lost[0]}; see `git fsck`." if lost else None
    if not (old and stamp):
        # This may find ancestors of known commits, and so more of the default branch.
        db.execute("DELETE FROM default_tips WHERE repo = ?", (repo,))
    if new:
        try:
            _read_log(db, repo, clone, [*sorted(new), *(f"^{sha}" for sha in old)], floor)
        except GitError as error:
            note, tips = f"{error}. Its history is linked as far as it can be read.", old
            for tip in sorted(new)[:_MAX_RETRIED_TIPS]:  # one broken branch must not hide the rest
                try:
                    _read_log(db, repo, clone, [tip, *(f"^{sha}" for sha in tips)], floor)
                    tips.append(tip)
                except GitError:
                    continue
    # A shallow clone may get older commits behind the same tips, so it is always read whole.
    kept = "" if clone.is_shallow else " ".join(tips)
    db.execute("REPLACE INTO clones VALUES (?, ?, NULL, ?, ?)", (repo, clone.path, floor, kept))
    return note


def _read_log(db: sqlite3.Connection, repo: str, clone: Clone, revs: list[str], floor: int) -> None:
    shallow_ends, old_commits = clone.shallow_ends(), 0
    for entry in _entries(clone.git.stream("log", "-z", _FORMAT, "--stdin", stdin=revs)):
        sha, parents, author, email, committer, *stamps, subject, body = entry.split("\n", 8)
        times = [min(int(stamp), LAST_DATE) if stamp.isdigit() else 0 for stamp in stamps]
        if max(times) < floor:
            old_commits += 1
            if old_commits > _MAX_OLD_COMMITS:
                return
        is_merge = " " in parents
        pull_json = listed = None
        if pull := pull_in_message(subject, body, is_merge):
            by_forge, closes = committer == _FORGE_COMMITTER, closed_by(f"{subject}\n{body}")
            named = NamedPull(pull.number, pull.title, pull.head_ref, by_forge, closes)
            pull_json = orjson.dumps(named, default=list)
        if not is_merge and (pull or subject.startswith("Squashed commit")):
            listed = "\n".join(_LISTED.findall(body)[:250])
        files = "" if sha in shallow_ends else None  # without its parent, it has no diff to read
        # A commit is updated only when a deeper clone shows the parents that a shallow one hid.
        db.execute(
            """INSERT INTO commits VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0, NULL, 0)
            ON CONFLICT (sha, repo) DO UPDATE
            SET parents = excluded.parents, files = NULL, findings = NULL, recorded = 0
            WHERE parents = '' AND excluded.parents <> ''""",
            (repo, sha, parents, author, email, *times, subject[:1000], listed, pull_json, files),
        )


def _entries(pieces: Iterable[bytes]) -> Iterator[str]:
    rest = b""
    for piece in pieces:
        *whole, rest = (rest + piece).split(b"\0")
        yield from (entry.decode(errors="replace") for entry in whole if entry.count(b"\n") >= 8)


class Ancestry:
    """Answers quickly whether one commit is an ancestor of another.

    Each commit in `asked` gets a bit. A commit's mask has its own bit and all those of its parents'
    masks. If A has the bit 01, B has 10, and M merges them, M's mask is 11.
    """

    def __init__(self, commits: Mapping[str, Commit], asked: Iterable[Commit]) -> None:
        self._commits = commits
        self._bits = {commit.sha: number for number, commit in enumerate(set(asked))}
        times = [self._commits[sha].committed_at for sha in self._bits]
        self._floor = min(times, default=0) - _SKEW_SECONDS
        self._masks: dict[str, int] = {}

    def holds(self, commit: Commit, other: Commit) -> bool:
        """Whether `other`, which is one of those to be asked about, is an ancestor of `commit`."""
        if commit.sha not in self._masks:
            self._walk(commit.sha)
        return bool(self._masks[commit.sha] >> self._bits[other.sha] & 1)

    def _walk(self, start: str) -> None:
        """Visit each commit twice: to put its parents on the stack, and then to join their masks."""
        masks, stack, entered = self._masks, [start], set()
        while stack:
            sha = stack[-1]
            commit = self._commits.get(sha)
            parents = commit.parents if commit and commit.committed_at >= self._floor else []
            if sha not in entered:
                entered.add(sha)
                stack += [p for p in parents if p not in masks and p not in entered]
            elif stack.pop() not in masks:
                mask = 1 << self._bits[sha] if sha in self._bits else 0
                for parent in parents:
                    if mask:
                        mask |= masks.get(parent, 0)
                    else:  # share the parent's number: a copy for each commit would fill the memory
                        mask = masks.get(parent, 0)
                masks[sha] = mask


def originals(commits: Iterable[Commit]) -> dict[str, str]:
    """For each commit's hash, that of its earliest copy, which may be itself.

    Amend, rebase and cherry-pick keep the author's time, so only commits of one second are
    compared. But a script can make several commits in a second. So a copy must also have:

    - the same subject and files (a plain rebase), or
    - the same subject and a later committer's time (amended with more files), or
    - the same author and files, and a later committer's time (reworded).
    """
    original: dict[str, str] = {}
    by_second: dict[int, list[Commit]] = {}
    for commit in sorted(commits, key=lambda c: (c.committed_at, c.sha)):
        same_second = by_second.setdefault(commit.authored_at, [])
        peers = same_second[-_MAX_PEERS:]
        older = [peer for peer in peers if peer.committed_at < commit.committed_at]
        alike = [peer for peer in peers if _may_have_same_files(peer, commit)]
        found = [peer for peer in (*alike, *older) if peer.subject == commit.subject]
        if commit.files:
            found += [c for c in older if (c.email, c.files) == (commit.email, commit.files)]
        original[commit.sha] = original[found[0].sha] if found else commit.sha
        same_second.append(commit)
    return original


def _may_have_same_files(one: Commit, other: Commit) -> bool:
    """A forge does not tell a commit's files."""
    return one.files == other.files or not one.is_from_git or not other.is_from_git
