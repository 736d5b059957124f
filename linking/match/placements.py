"""Which repositories each session is known to have worked in, and where their working trees were.

A placement is kept as a fact, because its evidence, such as a worktree, may be deleted.

`session_repos.placed_by` names the evidence. From the strongest to the weakest, the session:

- `directory`: ran or edited on this machine, in a working tree that was there when it was linked;
- `remote`: recorded or printed the remote, or named a PR of it;
- `hashes`: made or listed commits of the repository;
- `lines`: wrote lines that a commit has, in a file whose path ends alike. Files that every project
  has, such as `.gitignore`, count for little;
- `branch`: was on a branch that only this repository knows, other than `main` and its like;
- `parent_folder`: ran in a deleted worktree inside the repository;
- `neighbour`: worked in the same directory as a placed session, or on another machine at the path
  of a clone here;
- `given`: came with a link from outside.

A session that ran in a folder of several clones is placed in each that it worked in. If two
projects got the same change, each commit goes to the session that made it in that project's
directory.
"""

import posixpath
from collections.abc import Collection, Iterable, Mapping, Set
from dataclasses import dataclass, field
from typing import NamedTuple

from hindlog.base import paths
from hindlog.linking.facts.log import oldest_first
from hindlog.linking.history.clones import LOCAL
from hindlog.linking.lookups import Lookups
from hindlog.linking.sessions.activity import SessionDigest
from hindlog.store.segments import Record

DIRECTORY, REMOTE, HASHES, LINES = "directory", "remote", "hashes", "lines"
BRANCH, PARENT_FOLDER, NEIGHBOUR, GIVEN = "branch", "parent_folder", "neighbour", "given"
STRENGTH = (DIRECTORY, REMOTE, HASHES, LINES, BRANCH, PARENT_FOLDER, NEIGHBOUR, GIVEN)
CERTAIN = (DIRECTORY, REMOTE, HASHES)


@dataclass
class Placement:
    """That one session worked in one repository."""

    placed_by: str
    directories: set[str] = field(default_factory=set)
    """The tops of the working trees, as the session spelled them."""

    def strengthen(self, placed_by: str, directories: Iterable[str]) -> bool:
        """Add more evidence. False if it tells nothing new."""
        before = (self.placed_by, len(self.directories))
        self.placed_by = min(self.placed_by, placed_by, key=STRENGTH.index)
        self.directories.update(directories)
        return before != (self.placed_by, len(self.directories))


class _Holder(NamedTuple):
    """A working tree around some path. Of two, the greater is the inner one."""

    top_length: int
    is_this_repo: bool


class Placements:
    """Those in the facts, and those that this run adds. A session's are read when first asked for.

    Only the `sessions` of one period can be placed.
    """

    def __init__(self, lookups: Lookups, sessions: Mapping[str, SessionDigest]) -> None:
        self._lookups, self._facts = lookups, lookups.known.facts
        self._sessions = sessions
        self._known: dict[str, dict[str, Placement]] = {}
        self._recorded: dict[tuple[str, str], Record] = {}
        """This machine's last records, by session and repository."""
        self._changed: set[tuple[str, str]] = set()
        self._read(sessions)

    def of(self, session_id: str) -> Mapping[str, Placement]:
        """A session's placements, by repository."""
        if session_id not in self._known:
            self._read([session_id])
        return self._known[session_id]

    def add(self, session_id: str, repo: str, placed_by: str, directories: Iterable[str]) -> None:
        is_new = repo not in self._known[session_id]
        placement = self._known[session_id].setdefault(repo, Placement(placed_by))
        if placement.strengthen(placed_by, directories) or is_new:
            self._changed.add((session_id, repo))

    def save(self) -> bool:
        """False if nothing was added since the last time."""
        has_grown = bool(self._changed)
        for session_id, repo in sorted(self._changed):
            placement, before = (
                self._known[session_id][repo],
                self._recorded.get((session_id, repo)),
            )
            said = {"placed_by": placement.placed_by, "directories": sorted(placement.directories)}
            self._facts.put_over(before, "place", repo=repo, session_id=session_id, **said)
        self._changed.clear()
        self._lookups.known.index.save()
        return has_grown

    def _read(self, session_ids: Collection[str]) -> None:
        self._known.update((session_id, {}) for session_id in session_ids)
        archived = filter(self._lookups.known.roster.__contains__, session_ids)
        records = self._lookups.facts("place", "session_id", archived)
        for record in records:
            if record["host"] == self._facts.host:
                self._recorded[record["session_id"], record["repo"]] = record
        for record in oldest_first(records):
            if (placed_by := record["placed_by"]) in STRENGTH:
                own = self._known[record["session_id"]]
                placement = own.setdefault(record["repo"], Placement(placed_by))
                placement.strengthen(placed_by, record["directories"])

    def holds(
        self, session_id: str, repo: str, top: str, strengths: Collection[str] = STRENGTH
    ) -> bool:
        """Whether this is a working tree of the repository. An empty `top` stands for any."""
        placement = self.of(session_id).get(repo)
        if not placement or placement.placed_by not in strengths:
            return False
        return not top or paths.fold(top) in map(paths.fold, placement.directories)

    def is_elsewhere(
        self, session_id: str, repo: str, path: str, names: Set[str], *, by_remote: bool = True
    ) -> bool:
        """Whether a path is known to have been in another repository.

        `names` are all that `repo` goes by. With `by_remote`, it is enough that the session ran
        there and recorded a remote of another name.
        """
        if holder := self._holder(session_id, repo, path, CERTAIN):
            return not holder.is_this_repo
        session = self._sessions[session_id]
        if not (by_remote and session.remote and session.cwd) or repo.startswith(LOCAL):
            return False
        near = paths.is_within(path, session.cwd) or paths.is_within(session.cwd, path)
        # A fork has another owner, but mostly the same name.
        return near and posixpath.basename(session.remote) not in map(posixpath.basename, names)

    def is_taken(self, session_id: str, repo: str, path: str) -> bool:
        """Whether any evidence, however weak, has put a path in another repository."""
        holder = self._holder(session_id, repo, path, STRENGTH)
        return bool(holder and not holder.is_this_repo)

    def is_inside_another(self, session_id: str, repo: str, top: str) -> bool:
        """Whether this could be a clone within another's working tree, as a submodule is."""
        holder = self._holder(session_id, repo, top, CERTAIN)
        return bool(holder and not holder.is_this_repo and holder.top_length < len(top))

    def _holder(
        self, session_id: str, repo: str, path: str, strengths: Collection[str]
    ) -> _Holder | None:
        """The innermost working tree around a path. Another repository's must have such evidence."""
        holders = (
            _Holder(len(top), other == repo)
            for other, placement in self.of(session_id).items()
            if other == repo or placement.placed_by in strengths
            for top in placement.directories
            if paths.is_within(path, top)
        )
        return max(holders, default=None)
