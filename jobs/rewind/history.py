"""The part of a repository's history that bears on a session."""

import hashlib
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property

from hindlog.linking.git.objects import read_blobs
from hindlog.linking.git.trees import Commit, Entry, logged_commits, tree_of
from hindlog.linking.history.clones import Clone

_EARLIER_COMMITS = 100
_LATER_MS = 7 * 86_400_000


class History:
    def __init__(self, clone: Clone, commits: Iterable[Commit], linked: Collection[str]) -> None:
        self.clone = clone
        self.commits = {c.sha: c for c in sorted(commits, key=lambda c: -c.committed_ms)}
        """The newest first. No other commit is looked at."""
        self.linked = [commit for commit in self.commits.values() if commit.sha in linked]
        """Those that the session wrote."""
        self._texts: dict[str, str | None] = {}

    @classmethod
    def read(
        cls,
        clone: Clone,
        began_ms: int,
        ended_ms: int,
        linked: Collection[str],
        named: Iterable[str],
    ) -> "History":
        """The commits of the session's time, the week after it and some before; those that it wrote
        or named, which no branch need hold any more; and their parents."""
        git, tips = clone.git, list(clone.refs.values())
        began, until = f"@{began_ms // 1000} +0000", f"@{(ended_ms + _LATER_MS) // 1000} +0000"
        commits = [*logged_commits(git, tips, f"--since={began}", f"--until={until}")]
        commits += logged_commits(git, tips, f"--until={began}", f"-{_EARLIER_COMMITS}")
        commits += logged_commits(
            git, clone.default_tips(), f"--until={began}", "--first-parent", "-3"
        )
        names = git.object_types([*linked, *named])
        own = [*logged_commits(git, (n for n in names if names[n] == "commit"), "--no-walk")]
        commits += logged_commits(git, {sha for c in own for sha in c.parents}, "--no-walk")
        return cls(clone, commits + own, linked)

    def find(self, start: str) -> Commit | None:
        """The commit whose hash starts so."""
        return next((commit for sha, commit in self.commits.items() if sha.startswith(start)), None)

    def tree(self, sha: str) -> dict[str, Entry]:
        return tree_of(self.clone.git, sha)

    def ancestors(self, tips: Iterable[str], *, first_parent: bool = False) -> set[str]:
        """Those of `commits` that the tips lead to."""
        oldest = min((commit.committed_ms for commit in self.commits.values()), default=0)
        options = [f"--max-age={oldest // 1000}"]
        if first_parent:
            options.append("--first-parent")
        listed = self.clone.git.lines("rev-list", *options, "--stdin", stdin=tips, check=False)
        return self.commits.keys() & listed

    def versions(self, path: str, until_ms: int) -> list[str]:
        """The blobs that commits up to a time gave a path, the newest first."""
        changes = (c.changed.get(path) for c in self.commits.values() if c.authored_ms <= until_ms)
        return list(dict.fromkeys(filter(None, changes)))

    def version_with_hash(self, path: str, start: str, tree: Mapping[str, Entry]) -> str | None:
        """The text of a path in the tree or in any of the commits, by how its hash starts."""
        oids = [commit.changed.get(path) for commit in self.commits.values()]
        oids += [tree[path].oid] if path in tree else []
        oid = next((oid for oid in oids if oid and oid.startswith(start)), None)
        return self.texts([oid])[oid] if oid else None

    def texts(self, oids: Iterable[str]) -> dict[str, str | None]:
        """Each blob, with any bytes kept; None for one that the clone lacks."""
        oids = list(oids)
        for oid, content in read_blobs(self.clone.git, set(oids) - self._texts.keys()):
            self._texts[oid] = None if content is None else content.decode(errors="surrogateescape")
        return {oid: self._texts[oid] for oid in oids}

    def oid_of(self, text: str | None) -> str | None:
        return None if text is None else blob_id(as_bytes(text), self._algorithm)

    @cached_property
    def _algorithm(self) -> str:
        return "sha256" if len(next(iter(self.commits), "")) == 64 else "sha1"


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def has_hash(text: str, start: str) -> bool:
    return any(blob_id(as_bytes(text), name).startswith(start) for name in ("sha1", "sha256"))


def blob_id(content: bytes, algorithm: str = "sha1") -> str:
    return hashlib.new(algorithm, b"blob %d\0%b" % (len(content), content)).hexdigest()
