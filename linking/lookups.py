"""What a piece of work loads from the cache. It is noted, since a change to it ends the work's memo."""

import json
import sqlite3
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, cast

from hindlog.linking.cache import memos, topics
from hindlog.linking.cache.index import EACH, listed
from hindlog.linking.cache.topics import Topic
from hindlog.linking.digests.outline import OUTLINE, WHOLE
from hindlog.linking.digests.session_cache import SessionCache
from hindlog.linking.facts.index import FactIndex, topics_of, topics_of_keys
from hindlog.linking.facts.log import Facts
from hindlog.linking.history.recorded import ByRepo, RecordedCommits
from hindlog.linking.sessions.activity import SessionDigest
from hindlog.linking.times import NEVER, REACH_SECONDS
from hindlog.store.segments import Record

Outcome = TypeVar("Outcome")
Span = tuple[float, float]

EVER = (-NEVER, NEVER)
NEAREST_SESSIONS = 10
"""Thousands of sessions may share a folder or a branch, so only this many count on each side."""
_LISTED = "SELECT session_id FROM listings CROSS JOIN sessions ON id = session"
_BEFORE = f"{_LISTED} WHERE topic = ? AND at BETWEEN ? AND ? ORDER BY at DESC, session_id LIMIT ?"
_AFTER = f"{_LISTED} WHERE topic = ? AND at > ? AND at <= ? ORDER BY at, session_id LIMIT ?"


class Known:
    """All that a run may look up."""

    def __init__(self, db: sqlite3.Connection, sessions: SessionCache, facts: Facts) -> None:
        self.db, self.sessions, self.facts = db, sessions, facts
        self.roster = sessions.roster
        self.index = FactIndex(db, facts)
        self.commits = RecordedCommits(db, self.index)

    def remembered(
        self,
        name: memos.Name,
        inputs: object,
        work: Callable[["Lookups"], Outcome],
        is_usable: Callable[[Outcome], bool] = lambda _: True,
    ) -> Outcome:
        """What `work` gave last time, if it would give the same now. Else it is done.

        It must read nothing but its `inputs` and what it looks up, and give a dict that JSON can hold.
        """
        outcome = memos.recall(self.db, name, inputs)
        if outcome is None or not is_usable(outcome):
            lookups = Lookups(self)
            outcome = json.loads(json.dumps(work(lookups)))
            memos.keep(self.db, name, inputs, lookups.noted, outcome)
            self.db.commit()
        return cast(Outcome, outcome)


class Lookups:
    """For one piece of work. It holds the digests that it has loaded."""

    def __init__(self, known: Known) -> None:
        self.known, self.db = known, known.db
        self.noted: dict[Topic, float] = {}
        """For each topic, up to what time it was looked up."""
        self._sessions: dict[str, SessionDigest | None] = {}

    def note(self, looked_up: Iterable[Topic], until: float = NEVER) -> None:
        for topic in looked_up:
            self.noted[topic] = max(until, self.noted.get(topic, until))

    def sessions(self, session_ids: Iterable[str]) -> dict[str, SessionDigest]:
        """Those that are archived here, in order of their ids."""
        return self._load(session_ids, WHOLE)

    def outlines(self, session_ids: Iterable[str]) -> dict[str, SessionDigest]:
        """As `sessions`, for work that their growth should not outdate.

        Whoever reads more than an outline must `note` it: a call by its turn, as
        `Timelines.event_of` does, or an opening or a sighting by its listing.
        """
        return self._load(session_ids, OUTLINE)

    def _load(self, session_ids: Iterable[str], turn: int) -> dict[str, SessionDigest]:
        wanted = sorted(session_ids)
        self.note(topics.SESSION.of_each(wanted), turn)
        for session_id in wanted:
            if session_id not in self._sessions:
                self._sessions[session_id] = self.known.sessions.load(session_id)
        return {each: found for each in wanted if (found := self._sessions[each])}

    def listed_under(self, wanted: Iterable[Topic], span: Span = EVER) -> set[str]:
        """The ids of the sessions that have any of these topics, from within a span of time."""
        self.note(wanted := set(wanted), span[1])
        ask = f"{_LISTED} WHERE topic IN {EACH} AND at BETWEEN ? AND ?"
        rows = self.db.execute(ask, (listed(wanted), *span))
        return {session_id for (session_id,) in rows}

    def listed_near(self, topic: Topic, at: float, ahead_seconds: float = 0) -> set[str]:
        """Of those with a topic, the last within reach before a time, and the first soon after it."""
        self.note([topic], until := at + ahead_seconds)
        before = self.db.execute(_BEFORE, (topic, at - REACH_SECONDS, at, NEAREST_SESSIONS))
        after = self.db.execute(_AFTER, (topic, at, until, NEAREST_SESSIONS))
        return {session_id for (session_id,) in (*before, *after)}

    def facts(self, kind: str, field: str, values: Iterable[Any]) -> list[Record]:
        """As `FactIndex.about`, with the retractions."""
        self.note(topics_of(kind, field, values := set(values)))
        found = self.known.index.about(kind, field, values)
        self.note(topics_of_keys(kind, field, found))
        return found

    def commits(self, prefixes: Iterable[str]) -> ByRepo:
        """From the facts: those whose hashes begin so, and all that may be copies of them."""
        self.note(topics.COMMIT.of_hashes(prefixes := set(prefixes)))
        found = self.known.commits.with_copies(prefixes)
        for commits in found.values():
            self.note(topics.COMMIT.of_hashes(commits))
            self.note(topics.SECOND.of_each(each.authored_at for each in commits.values()))
        return found
