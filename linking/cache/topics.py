"""Topics: the numbers under which the cache lists things, and by which it tells what has changed.

Most are hashes. If two happen to be equal, a run only loads or redoes a little more.
"""

import zlib
from collections.abc import Iterable
from typing import NamedTuple

from hindlog.linking.times import HOUR_SECONDS, WEEK_SECONDS

Topic = int

SHORT_HASH_CHARS = 7
"""The fewest characters in which git prints a hash."""


class Kind(NamedTuple):
    name: str

    def of(self, value: object) -> Topic:
        return zlib.crc32(f"{self.name} {value!a}".encode()) - (1 << 31)

    def of_each(self, values: Iterable[object]) -> set[Topic]:
        return set(map(self.of, values))

    def of_hashes(self, shas: Iterable[str]) -> set[Topic]:
        """The same for a whole hash and for its start."""
        return self.of_each(sha[:SHORT_HASH_CHARS] for sha in shas)

    def of_hours(self, from_at: float, until: float) -> set[Topic]:
        """One for each hour of a span. Of a very long one, only for its first week and its end."""
        last = min(until, from_at + WEEK_SECONDS)
        hours = range(int(from_at // HOUR_SECONDS), int(last // HOUR_SECONDS) + 1)
        return self.of_each((*hours, int(until // HOUR_SECONDS)))


SESSION = Kind("session")
"""A session's digest, by its id. A change is dated by its turn."""
FINDINGS = Kind("findings")
"""The commits that a session has to do with, by its id."""
COMMIT = Kind("commit")
"""A commit, by its hash."""
SECOND = Kind("second")
"""The commits that were authored in one second, as a commit and its copies are."""
COMMITTING = Kind("committing")
"""The commits of an hour, and the sessions with a call that may have made one then."""
SUBJECT = Kind("subject")
"""The sessions that made a commit with some subject."""
BRANCH = Kind("branch")
"""The sessions that may have built something on a branch."""
KNOWN_BRANCH = Kind("known branch")
"""The repositories that have a branch of some name."""
REMOTE = Kind("remote")
"""The repository that goes by some name."""
FOLDER = Kind("folder")
"""Those that may have built something in a folder, or below it."""
TREE = Kind("tree")
"""The repositories that sessions found in a directory of some machine."""
SIGHTING = Kind("sighting")
"""The sessions that saw a hash at the tip of a branch."""
OPENING = Kind("opening")
"""The sessions that may have opened a PR, by its number."""
OPENER = Kind("opener")
"""The PRs that a session may have opened, by its id."""
PLAN = Kind("plan")
"""The sessions that may have been handed a plan, by its mark."""
STARTING = Kind("starting")
"""The sessions that began in an hour."""
LAUNCHING = Kind("launching")
"""The sessions that started another agent in an hour."""
SAMPLES = Kind("samples").of(None)
"""Which edits wrote the lines sampled from diffs."""


def of_commit(sha: str, authored_at: int, committed_at: int) -> set[Topic]:
    found = COMMIT.of_hashes([sha]) | {SECOND.of(authored_at)}
    return found.union(*(COMMITTING.of_hours(at, at) for at in (authored_at, committed_at)))


def of_clones(repo: str) -> Topic:
    """Whether a repository has a clone, and its default branch. `owner/name` has the same topic."""
    return Kind("clones").of(repo.rpartition("/")[2])
