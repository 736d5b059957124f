"""The commits of one repository that some sessions may have to do with, and the calls that made them."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import NamedTuple

from hindlog.linking.cache import memos, topics
from hindlog.linking.cache.index import EACH, listed
from hindlog.linking.cache.topics import Topic
from hindlog.linking.history.commits import Commit, by_time
from hindlog.linking.history.graph import History
from hindlog.linking.lookups import Lookups
from hindlog.linking.match.commit_calls import (
    MakingCall,
    call_spans,
    making_calls,
    possible_makers,
)
from hindlog.linking.match.findings import CommitFindings, unpack_findings
from hindlog.linking.sessions.activity import SessionDigest

_INVOLVING = f"id IN (SELECT commit_id FROM involved WHERE topic IN {EACH})"


class Repository(NamedTuple):
    """What matching needs to know of one, besides its commits in the cache."""

    name: str
    names: Set[str]
    """Its name, its former names and those of its remotes."""
    floor: int
    """A day before the first session. The history before it is not linked."""
    outside: Mapping[Topic, list[Commit]]
    """From `by_topic`, the commits that the facts have and the clones do not."""


def by_topic(commits: Iterable[Commit]) -> dict[Topic, list[Commit]]:
    found = defaultdict(list)
    for commit in commits:
        for topic in topics.of_commit(commit.sha, commit.authored_at, commit.committed_at):
            found[topic].append(commit)
    return dict(found)


def hashes_listed(sessions: Mapping[str, SessionDigest]) -> set[str]:
    """The starts of those that git listed for the sessions, or that they began from."""
    texts = {text for session in sessions.values() for text, _ in session.activity.hashes}
    return texts.union(filter(None, (session.commit for session in sessions.values())))


def topics_of_sessions(sessions: Mapping[str, SessionDigest]) -> set[Topic]:
    """Those by which a commit of any repository may come to bear on these sessions."""
    by_hash = topics.COMMIT.of_hashes(hashes_listed(sessions))
    return by_hash | topics.FINDINGS.of_each(sessions) | _hours_of_calls(sessions)


def all_topics(db: sqlite3.Connection, repository: Repository) -> Iterator[Topic]:
    """Those by which a repository, or any commit of it, may bear on a session."""
    yield from topics.REMOTE.of_each(repository.names)
    yield from repository.outside
    ask = "SELECT sha, authored_at, committed_at FROM commits WHERE repo = ?"
    for row in db.execute(ask, (repository.name,)):
        yield from topics.of_commit(*row)
    ask = "SELECT DISTINCT topic FROM involved JOIN commits ON id = commit_id WHERE repo = ?"
    yield from (topic for (topic,) in db.execute(ask, (repository.name,)))


def _hours_of_calls(sessions: Mapping[str, SessionDigest]) -> set[Topic]:
    return {topic for span in call_spans(sessions) for topic in topics.COMMITTING.of_hours(*span)}


def note_involved(
    db: sqlite3.Connection,
    commits: Iterable[Commit],
    findings: Mapping[Commit, CommitFindings | None],
    made: Mapping[str, list[MakingCall]],
) -> None:
    """List commits under the sessions in their new `findings`, and under those that `made` them."""
    ids = {commit.id: commit for commit in commits}
    old = set(db.execute(f"SELECT * FROM involved WHERE commit_id IN {EACH}", (listed(ids),)))
    new: set[tuple[Topic, int]] = set()
    for commit in ids.values():
        parts = found.sessions if (found := findings.get(commit)) else []
        session_ids = {each.session_id for each in parts}
        session_ids.update(each.session_id for each in made.get(commit.sha, ()))
        new.update((topic, commit.id) for topic in topics.FINDINGS.of_each(session_ids))
    db.executemany("DELETE FROM involved WHERE (topic, commit_id) = (?, ?)", old - new)
    db.executemany("INSERT INTO involved VALUES (?, ?)", sorted(new - old))
    matched = {(topic, commit_id) for topic, commit_id in new if ids[commit_id] in findings}
    memos.outdate(db, (topic for topic, _ in matched | (old ^ new)))
    memos.outdate(db, topics.COMMIT.of_hashes(commit.sha for commit in findings))


def add_involved(db: sqlite3.Connection, findings: Mapping[Commit, CommitFindings | None]) -> None:
    """List commits under the sessions in these findings too, so that their periods come upon them."""
    for commit, found in findings.items():
        for finding in found.sessions if found else ():
            row = (topics.FINDINGS.of(finding.session_id), commit.id)
            if db.execute("INSERT OR IGNORE INTO involved VALUES (?, ?)", row).rowcount:
                memos.outdate(db, row[:1])


class Candidates:
    """Finds commits in a repository's history and outside it, and notes what it looked for."""

    def __init__(self, lookups: Lookups, repository: Repository) -> None:
        self.history = History(lookups.db, repository.name)
        self._lookups, self._repository = lookups, repository

    def during_calls(self, sessions: Mapping[str, SessionDigest]) -> list[Commit]:
        """Those from about the time of any call that may have made one."""
        found = self.history.commits.stamped_within(call_spans(sessions))
        return self._found(found, _hours_of_calls(sessions))

    def involving(self, session_ids: Iterable[str]) -> list[Commit]:
        """Those in which matching found a part for one of these sessions."""
        wanted = topics.FINDINGS.of_each(session_ids)
        return self._found(self.history.commits.where(_INVOLVING, listed(wanted)), wanted)

    def with_hashes(self, prefixes: Set[str]) -> list[Commit]:
        known = self.history.commits
        found = known.where(f"sha IN {EACH}", listed(known.hashes_starting(prefixes)))
        return self._found(found, topics.COMMIT.of_hashes(prefixes), with_old=True)

    def with_copies(self, commits: Iterable[Commit]) -> list[Commit]:
        """Their copies were authored in the same second."""
        times = {commit.authored_at for commit in commits}
        return self._found(self.history.commits.authored_at(times), topics.SECOND.of_each(times))

    def made(self, commits: list[Commit]) -> dict[str, list[MakingCall]]:
        """By hash, the calls that made these commits. A call takes the one that fits it best of all."""
        sessions = possible_makers(self._lookups, commits)
        rivals = {commit.sha: commit for commit in (*self.during_calls(sessions), *commits)}
        made = making_calls(rivals.values(), sessions)
        return {commit.sha: made[commit.sha] for commit in commits if commit.sha in made}

    def _found(
        self, in_history: list[Commit], looked_for: Set[Topic], *, with_old: bool = False
    ) -> list[Commit]:
        _, _, floor, outside = self._repository
        found = {each.sha: each for topic in looked_for for each in outside.get(topic, ())}
        found |= {each.sha: each for each in in_history if with_old or each.last_at >= floor}
        self._lookups.note(looked_for)
        self._lookups.note(topics.COMMIT.of_hashes(found))
        return sorted(found.values(), key=by_time)


class Nearby:
    """All that one period's sessions may have to do with in a repository."""

    def __init__(
        self,
        lookups: Lookups,
        repository: Repository,
        sessions: Mapping[str, SessionDigest],
        judged: Set[str] = frozenset(),
    ) -> None:
        """`judged` are the hashes of the commits on which earlier runs gave them a verdict."""
        self.candidates = candidates = Candidates(lookups, repository)
        commits = candidates.during_calls(sessions) + candidates.involving(sessions)
        commits += candidates.with_hashes(judged)
        self.commits = {commit.sha: commit for commit in candidates.with_copies(commits)}
        """Oldest first."""
        self.made = candidates.made(list(self.commits.values()))
        ask = f"SELECT sha, findings FROM commits WHERE id IN {EACH} AND findings NOT NULL"
        rows = lookups.db.execute(ask, (listed(commit.id for commit in self.commits.values()),))
        self.matched = {sha: unpack_findings(data) for sha, data in rows}
        """The findings of those that have been matched; None if no session came near one."""
        self.rematched: dict[str, CommitFindings | None] = {}
        """For some of them, the findings that count instead, from `match_without_outsiders`."""

    def findings_of(self, sha: str) -> CommitFindings | None:
        return self.rematched.get(sha, self.matched.get(sha))

    def found(self) -> list[tuple[Commit, CommitFindings]]:
        """The commits that some session came near, oldest first."""
        return [(c, found) for sha, c in self.commits.items() if (found := self.findings_of(sha))]
