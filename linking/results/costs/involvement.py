"""All that the division of a session's tokens needs to know of git and of other sessions.

It is plain data, so that the cache can keep it for the next turn, and can tell when it has changed.
"""

import json
from collections.abc import Iterable
from typing import NamedTuple, Self

from hindlog.linking.digests.timeline import Site
from hindlog.linking.results.work.finder import WorkFinder
from hindlog.linking.results.work.works import Work, is_open
from hindlog.linking.sessions.activity import SessionDigest


class OwnWork(NamedTuple):
    """A `Work`, as it bears on one session."""

    position: int
    """In `Involvement.works`. It tells apart two works that are alike."""
    repo: str
    number: int | None
    outcome: str
    began_at: float
    ended_at: float
    is_reviewer: bool
    review_turns: tuple[int, ...]
    """Those in which the session, as an author, reviewed what others wrote."""

    @classmethod
    def of(cls, position: int, work: Work, session_id: str) -> Self:
        turns = sorted(turn for author, turn in work.review_turns if author == session_id)
        about = (work.repo.name, work.number, work.outcome, work.began_at, work.ended_at)
        return cls(position, *about, session_id in work.reviewers, tuple(turns))

    def is_open(self, at: float) -> bool:
        return is_open(self.began_at, self.ended_at, at)


class OwnPin(NamedTuple):
    """A `Pin`, to an `OwnWork`."""

    work: OwnWork
    caller: str
    seq: int
    turn: int
    at: float
    is_goal: bool
    weight: int


class Involvement(NamedTuple):
    """One top-level session's part in works."""

    works: list[OwnWork]
    """Those to which the session has a pin."""
    pins: list[OwnPin]
    tasks: list[tuple[str, str]]
    """As in `Activity`."""
    built_at: dict[Site, list[OwnWork]]
    """For each of the session's sites, which of its works were ever built there."""

    @classmethod
    def of(cls, finder: WorkFinder, session: SessionDigest, sites: Iterable[Site]) -> Self:
        pins = finder.works.pins[session.session_id]
        own = {
            work: OwnWork.of(position, work, session.session_id)
            for position, work in enumerate(dict.fromkeys(pin.work for pin in pins))
        }
        built_at = {}
        for site in sites:
            there = finder.works.at(finder.timelines.spot_at(session, site))
            built_at[site] = [own[work] for work in own if work in there]
        return cls(
            list(own.values()),
            [OwnPin(own[p.work], p.caller, p.seq, p.turn, p.at, p.is_goal, p.weight) for p in pins],
            session.activity.tasks,
            built_at,
        )

    def to_json(self) -> bytes:
        pins = [(work.position, *rest) for work, *rest in self.pins]
        built_at = [(site, [w.position for w in works]) for site, works in self.built_at.items()]
        return json.dumps((self.works, pins, self.tasks, built_at)).encode()

    @classmethod
    def from_json(cls, text: bytes) -> Self:
        fields, pins, tasks, built_at = json.loads(text)
        works = [OwnWork._make((*about, tuple(turns))) for *about, turns in fields]
        return cls(
            works,
            [OwnPin(works[position], *rest) for position, *rest in pins],
            tasks,
            {Site(*site): [works[each] for each in positions] for site, positions in built_at},
        )
