"""What the last link was made from and found, so that a run with nothing new does no work.

Most runs end here, so this module is light to import and never starts git.
"""

import hashlib
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from hindlog.base import disk
from hindlog.linking.git.read import location_at
from hindlog.linking.times import DAY_SECONDS
from hindlog.store.archive import Archive
from hindlog.store.checksums import dump_checked, load_checked
from hindlog.store.tables import manifest

MATCHER_VERSION = 12
"""Raise it when the rules change: every commit that can still be read is then matched again."""
MAKER = "links"
"""The name under which the tables' manifest lists the link tables."""
_FILE = "links.json"
_STALE_DAYS = 7
_STAMPED_FILES = ("HEAD", "config", "packed-refs", "shallow", "FETCH_HEAD", "objects/pack")


class Coverage(NamedTuple):
    """How much of a repository's merged work has a session."""

    repo: str
    sessions: int
    linked_commits: int
    """Copies of one commit count once."""
    merged_prs: int
    my_merged_prs: int
    """The user's own merged PRs. The next three fields count among these."""
    with_session: int
    reviewed: int
    predate_archive: int
    """Those without a session that were merged before the oldest transcript began."""


@dataclass
class LinkReport:
    repositories: list[Coverage] = field(default_factory=list)
    matched_commits: int = 0
    """How many commits this run compared with the sessions."""
    new_links: int = 0
    """New links between a session and a commit."""
    unplaced_sessions: int = 0
    """Sessions that are in no known repository."""
    notes: list[str] = field(default_factory=list)
    """What was passed over, or may be out of date."""
    failures: list[str] = field(default_factory=list)
    """What could not be done. The rest was linked."""

    @property
    def partial(self) -> bool:
        return bool(self.failures)


def tables_token(archive: Archive) -> str:
    """A digest of all that the link tables are made from."""
    files = manifest.read_manifest(archive).files
    read = [files.get(table) for table in ("sessions", "messages", "tool_calls", "edits")]
    inputs = (MATCHER_VERSION, read, archive.facts.segments(), archive.journal.segments())
    return hashlib.sha256(repr(inputs).encode()).hexdigest()


@dataclass
class LinkState:
    """Kept in the cache as JSON, under these field names. Without it, a run just does more work."""

    host: str = ""
    token: str = ""
    """The `tables_token` after the last run. Empty if that run failed in part."""
    basis: str = ""
    """Like `token`, but it stays the same while sessions grow in ways that bear on no link."""
    with_edits: bool = False
    """Whether the cache holds edits, as it does once a repository is known."""
    since: float = 0
    """The last run left the commits before this time alone."""
    clones: dict[str, str] = field(default_factory=dict)
    """The stamp of each clone that was looked at."""
    roots: dict[str, tuple[list[str], list[str]]] = field(default_factory=dict)
    """For each clone, what `Clone.roots` gave."""
    watched: list[str] = field(default_factory=list)
    """Sessions' directories and the folders around them. `git init` may yet be run in one."""
    forges: dict[str, dict[str, Any]] = field(default_factory=dict)
    """For each repository with a remote, how far its forge has been read."""
    fetched: dict[str, tuple[float, float]] = field(default_factory=dict)
    """For each clone with a remote, when it was last fetched and when its last session began."""
    coverage: list[Any] = field(default_factory=list)
    unplaced_sessions: int = 0
    notes: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, archive: Archive) -> "LinkState":
        try:
            state = cls(**load_checked((archive.cache / _FILE).read_bytes()))
            state.coverage = [Coverage(*each) for each in state.coverage]
        except (OSError, ValueError, TypeError):
            return cls()
        return state if state.host == archive.host else cls()

    @staticmethod
    def discard(archive: Archive) -> None:
        (archive.cache / _FILE).unlink(missing_ok=True)

    def write(self, archive: Archive) -> None:
        disk.write_file(archive.cache / _FILE, [dump_checked(asdict(self))], archive.tmp)

    def save_forge_progress(self, archive: Archive) -> None:
        """Save how far the forges were read, which can move without any run that links."""
        if self.forges and self.forges != LinkState.read(archive).forges:
            self.write(archive)

    def is_current(self, archive: Archive, given: Sequence[str], since: datetime | None) -> bool:
        """Whether a run would have nothing to do."""
        return self.token == tables_token(archive) and self.clones_unchanged(archive, given, since)

    def clones_unchanged(
        self, archive: Archive, given: Sequence[str], since: datetime | None
    ) -> bool:
        """Whether the clones and the link tables are as a complete run left them.

        That run must have covered the same clones and dates. Sessions may have changed since.
        """
        return (
            bool(self.token)
            and manifest.is_current(archive, MAKER, self.token)
            and self.since <= (since.timestamp() if since else 0)
            and all(path in self.clones for path in given)
            and all(clone_stamp(path) == stamp for path, stamp in self.clones.items())
            and not any(os.path.exists(f"{folder}/.git") for folder in self.watched)
        )

    def fill_report(self, report: LinkReport) -> None:
        report.repositories = self.coverage
        report.unplaced_sessions = self.unplaced_sessions
        report.notes += self.notes
        for path, (fetched_at, worked_at) in self.fetched.items():
            days = int(time.time() - fetched_at) // DAY_SECONDS
            # Refs that were fetched well after the last session hold all that came of it.
            if days >= _STALE_DAYS and fetched_at < worked_at + _STALE_DAYS * DAY_SECONDS:
                report.notes.append(
                    f"{path} was last fetched {days} days ago, so its remote-tracking refs may be "
                    "stale and lack merged PRs. Run `hindlog link --fetch`."
                )


def clone_stamp(folder: str) -> str:
    """Changes when the refs, settings or packs of the clone in this folder do. Empty if gone."""
    if not (location := location_at(Path(folder))):
        return ""
    common = str(location.common_dir)
    paths = [f"{common}/{name}" for name in _STAMPED_FILES]
    for worktree in _entries(f"{common}/worktrees"):
        paths += [f"{worktree.path}/HEAD", f"{worktree.path}/reftable/tables.list"]
    paths += [*_files_under(f"{common}/refs"), *_files_under(f"{common}/reftable")]
    digest = hashlib.sha256()
    for path in paths:
        try:
            status = os.stat(path)
        except OSError:
            continue
        # Git replaces a ref by renaming, so the inode tells apart two writes in one clock tick.
        digest.update(ascii((path, status.st_mtime_ns, status.st_size, status.st_ino)).encode())
    return digest.hexdigest()[:16]


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except OSError:
        return []


def _files_under(folder: str) -> Iterator[str]:
    for entry in _entries(folder):
        if entry.is_dir(follow_symlinks=False):
            yield from _files_under(entry.path)
        else:
            yield entry.path
