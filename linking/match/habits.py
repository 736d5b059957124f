"""What all the commits of a repository tell of its sessions, for judging any one of them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypedDict

from hindlog.base import paths
from hindlog.linking.cache.memos import digest_of
from hindlog.linking.history.commits import Commit
from hindlog.linking.match.candidates import Nearby
from hindlog.linking.match.commit_calls import HASH, SUBJECT
from hindlog.linking.match.placements import Placements
from hindlog.linking.sessions.activity import SessionDigest
from hindlog.linking.times import DAY_SECONDS

ENOUGH_WEIGHT = 2
"""Two full lines."""


class Person(NamedTuple):
    """Whoever ran a session, as far as a transcript tells."""

    host: str | None
    home_folder: str | None
    in_squashes: bool
    """A forge signs squashes with the account's name, which may differ from the one in git."""

    @classmethod
    def of(cls, session: SessionDigest, commit: Commit) -> "Person":
        return cls(session.host, paths.home_of(session.cwd or ""), commit.is_squash)


class Lessons(TypedDict):
    """Those of one period in one repository."""

    names: list[tuple[Person, str]]
    builders: list[str]


def learn(
    nearby: Nearby, repo: str, sessions: Mapping[str, SessionDigest], placements: Placements
) -> Lessons:
    """Learn the names under which each person commits, and which of these sessions built anything.

    The commit's author is taken to have run a session if the session made the commit, or wrote
    most of it in the 12 hours before. A squash may come any time later.
    """
    sure = [
        (each.session_id, nearby.commits[sha])
        for sha, made in nearby.made.items()
        for each in made
        if each.how in (HASH, SUBJECT)
    ]
    builders = set()
    for commit, findings in nearby.found():
        for finding in findings.sessions:
            if finding.fitting >= ENOUGH_WEIGHT:
                builders.add(finding.session_id)
            wrote_most = finding.fitting - finding.copied > findings.weight / 2
            is_soon = commit.authored_at - finding.last_at <= DAY_SECONDS / 2
            if wrote_most and (is_soon or commit.is_squash):
                sure.append((finding.session_id, commit))
    names = {
        (Person.of(sessions[session_id], commit), name)
        for session_id, commit in sure
        if session_id in sessions and repo in placements.of(session_id)
        for name in commit.author_names
    }
    return Lessons(names=list(names), builders=sorted(builders.intersection(sessions)))


class Habits:
    """The lessons of all periods in one repository."""

    def __init__(self, lessons: Iterable[Lessons]) -> None:
        self.names: dict[Person, set[str]] = defaultdict(set)
        """Those under which each person commits."""
        self.builders: set[str] = set()
        """The sessions that wrote a real part of some commit."""
        for each in lessons:
            self.builders.update(each["builders"])
            for person, name in each["names"]:
                self.names[Person(*person)].add(name)
        described = (ascii((*person, sorted(names))) for person, names in self.names.items())
        self.digest_of_names = digest_of(sorted(described))
