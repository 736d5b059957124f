"""The topics under which a session is listed, so that the sessions of other periods can find it."""

import posixpath
import sqlite3
from collections.abc import Iterable, Iterator, Mapping

from hindlog.base import paths
from hindlog.linking.cache import memos, topics
from hindlog.linking.cache.index import EACH, listed
from hindlog.linking.cache.topics import Topic
from hindlog.linking.sessions.activity import Launch, SessionDigest
from hindlog.linking.sessions.subjects import span_of, subjects_made
from hindlog.linking.times import DAY_SECONDS

STARTUP_SECONDS = 30
"""A call that runs an agent in the background ends before that agent's session begins."""


def launch_span(launch: Launch) -> tuple[float, float]:
    """When the session that a call started may have begun."""
    return launch.call.at - 1, launch.call.ended_at + STARTUP_SECONDS


def branches_of(session: SessionDigest) -> set[str]:
    """Those that it was on."""
    return set(filter(None, (session.branch, *session.activity.branches)))


def active_days(session: SessionDigest) -> list[float]:
    """Its start, and on each later day the time of the first call that bears on some work."""
    times = sorted((session.started_at or 0, *session.activity.call_times()), reverse=True)
    return sorted({at // DAY_SECONDS: at for at in times}.values())


def list_again(db: sqlite3.Connection, sessions: Mapping[int, SessionDigest | None]) -> None:
    """`sessions` are by their rows in the cache. None stands for one that is gone."""
    rows = (listed(sessions),)
    old = set(db.execute(f"SELECT topic, at, session FROM listings WHERE session IN {EACH}", rows))
    new = {
        (topic, int(at), row_id)
        for row_id, session in sessions.items()
        for its_topics, at in (_listings(session) if session else ())
        for topic in its_topics
    }
    db.executemany("DELETE FROM listings WHERE (topic, at, session) = (?, ?, ?)", old - new)
    db.executemany("INSERT INTO listings VALUES (?, ?, ?)", sorted(new - old))
    memos.outdate_dated(db, ((topic, at) for topic, at, _ in old ^ new))


def _listings(session: SessionDigest) -> Iterator[tuple[Iterable[Topic], float]]:
    """Each with its time."""
    activity, start = session.activity, session.started_at or 0
    yield topics.STARTING.of_hours(start, start), start
    yield topics.PLAN.of_each(activity.handed), start
    for call, target in activity.openings():
        yield [topics.OPENING.of(target.number), topics.OPENER.of(session.session_id)], call.at
    for call, sha, _ in activity.sightings:
        yield topics.SIGHTING.of_hashes([sha]), call.at
    for launch in activity.launches:
        yield topics.LAUNCHING.of_hours(*launch_span(launch)), start
    for each in activity.commit_calls:
        yield topics.COMMITTING.of_hours(*span_of(each.call)), start
        yield topics.SUBJECT.of_each(subjects_made(each)), each.call.at
    if activity.openings() or activity.commit_calls or activity.edited or activity.folders:
        folders = filter(None, (session.cwd, *activity.directories, *activity.folders))
        places = topics.FOLDER.of_each(_with_parents(folders))
        places |= topics.BRANCH.of_each(branches_of(session))
        yield from ((places, at) for at in active_days(session))


def _with_parents(folders: Iterable[str]) -> set[str]:
    """Folded. Any of them may be the top of the working tree."""
    found: set[str] = set()
    for folder in map(paths.fold, folders):
        while folder not in found and not paths.is_home(folder):
            found.add(folder)
            folder = posixpath.dirname(folder)
    return found
