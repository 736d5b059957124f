"""All sessions' edits and calls, and the working trees in which they took place."""

import sqlite3
from collections.abc import Iterator
from hashlib import blake2b
from typing import NamedTuple

import orjson

from hindlog.base import paths
from hindlog.linking.cache import index
from hindlog.linking.cache.packed_lines import LineReader
from hindlog.linking.match.timelines import range_of_ending
from hindlog.linking.results.joined import JoinedFacts
from hindlog.linking.sessions.activity import Anchor, CallSite, SessionDigest
from hindlog.linking.sessions.course import Stay
from hindlog.linking.sessions.timeline import Edit, Site, Timeline
from hindlog.linking.times import NEVER, REACH_SECONDS

_LATEST_EDITS = """SELECT e.caller, e.call_id, e.lines
    FROM files f CROSS JOIN edits e ON e.file = f.id
    WHERE e.at BETWEEN ? AND ? AND f.backwards >= ? AND f.backwards < ?
    ORDER BY e.at DESC, e.caller, e.call_id LIMIT 50"""


class Spot(NamedTuple):
    """A working tree on some machine, and its branch if that is known."""

    host: str | None
    tree: str
    branch: str | None


class Timelines:
    def __init__(self, db: sqlite3.Connection, joined: JoinedFacts) -> None:
        self._db = db
        self._lines = LineReader(db)
        self._sessions = joined.sessions
        self.followed_until: dict[str, float] = {}
        """For a few sessions, until when their growth may change more than their allocation."""
        self._timelines: dict[str, Timeline] = {}
        self._calls: dict[str, dict[Anchor, CallSite]] = {}
        self._spots: dict[tuple[str, str | None, str | None], Spot] = {}
        self._trees: dict[tuple[str | None, str], str] = {}
        tops = {
            (joined.sessions[session_id].host, top)
            for repo in joined.repos.values()
            for session_id, placement in repo.placements.items()
            if session_id in joined.sessions
            for top in placement.directories
        }
        self._tops = {(host, paths.fold(top)) for host, top in tops}

    def of(self, session_id: str) -> Timeline:
        if session_id not in self._timelines:
            self._timelines[session_id] = Timeline(self._db, session_id)
        return self._timelines[session_id]

    def event_of(self, session_id: str, anchor: Anchor) -> Edit | CallSite | None:
        """A call that one of a session's links rests on."""
        if session_id not in self._calls:
            session = self._sessions.get(session_id)
            calls = session.activity.calls() if session else ()
            self._calls[session_id] = {call.anchor: call for call in calls}
        event = self._calls[session_id].get(anchor) or self.of(session_id).edits.get(anchor)
        if not event:  # another machine's facts may be ahead of the transcript
            self.followed_until[session_id] = NEVER
        return event

    def turn_of(self, session_id: str, anchor: Anchor) -> int | None:
        event = self.event_of(session_id, anchor)
        return event.turn if event else None

    def save_followed(self) -> None:
        self._db.execute("DELETE FROM followed")
        self._db.executemany("INSERT INTO followed VALUES (?, ?)", self.followed_until.items())

    def writers(self, path: str, lines: set[bytes], at: float) -> list[tuple[Anchor, set[bytes]]]:
        """The last edits of a repository's file before a time, each with those of the lines it added.

        The cache keeps the answer until an earlier edit comes or goes.
        """
        asked = sorted(lines)
        mark = blake2b(ascii((path, asked)).encode(), digest_size=8).digest()
        ask = "SELECT writers FROM samples WHERE (at, mark) = (?, ?)"
        if not (row := self._db.execute(ask, (at, mark)).fetchone()):
            row = (index.pack(orjson.dumps(list(self._find_writers(path, asked, at)))),)
            self._db.execute("INSERT INTO samples VALUES (?, ?, ?)", (at, mark, *row))
        return [
            ((caller, call_id), {asked[position] for position in positions})
            for caller, call_id, positions in orjson.loads(index.unpack(row[0]))
        ]

    def _find_writers(
        self, path: str, lines: list[bytes], at: float
    ) -> Iterator[tuple[str, str, list[int]]]:
        """Each edit's caller and call, and the positions in `lines` of those that it added."""
        values = (at - REACH_SECONDS, at, *range_of_ending(path))
        for caller, call_id, packed in self._db.execute(_LATEST_EDITS, values).fetchall():
            added = set(self._lines.unpack(packed)[0].split())
            if positions := [position for position, line in enumerate(lines) if line in added]:
                yield caller, call_id, positions

    def spot_of(self, session: SessionDigest, event: Edit | CallSite | Stay) -> Spot:
        if isinstance(event, Edit):
            return self.spot_at(session, self.of(session.session_id).site_of(event))
        return self.spot(session, event.cwd, event.branch)

    def spot_at(self, session: SessionDigest, site: Site) -> Spot:
        """A file may lie in another working tree than the one that the session was in."""
        spot = self.spot(session, site.cwd, site.branch)
        tree = spot.tree if site.folder is None else self._tree_of(session.host, site.folder)
        return spot if tree == spot.tree else Spot(session.host, tree, None)

    def spot(self, session: SessionDigest, cwd: str | None, branch: str | None) -> Spot:
        """Where a call ran, given what was recorded with it.

        A session starts in `shop` on `main`, and runs `cd ../tax && git diff`. The agent still
        records `main`, but two working trees cannot be on one branch. So the branch is unknown.
        """
        if spot := self._spots.get(key := (session.session_id, cwd, branch)):
            return spot
        home = self._tree_of(session.host, session.cwd or "")
        tree = self._tree_of(session.host, cwd) if cwd else home
        if tree == home:
            branch = branch or session.branch
        elif branch == session.branch:
            branch = None
        spot = self._spots[key] = Spot(session.host, tree, None if branch == "HEAD" else branch)
        return spot

    def _tree_of(self, host: str | None, folder: str) -> str:
        """The innermost known working tree around a folder, or else the folder. It is folded."""
        if (host, folder) not in self._trees:
            top = paths.fold(folder)
            while top and (host, top) not in self._tops:
                top = top.rpartition("/")[0]
            self._trees[host, folder] = top or paths.fold(folder)
        return self._trees[host, folder]
