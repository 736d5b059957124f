"""Sessions' edits and calls, and the working trees in which they took place."""

from collections.abc import Collection
from typing import NamedTuple

from hindlog.base import paths
from hindlog.linking.cache import topics
from hindlog.linking.cache.index import EACH, listed
from hindlog.linking.digests.timeline import Edit, Site, Timeline
from hindlog.linking.lookups import Lookups
from hindlog.linking.results.joined import JoinedFacts
from hindlog.linking.sessions.activity import Anchor, CallSite, SessionDigest
from hindlog.linking.sessions.course import Stay
from hindlog.linking.times import NEVER


class Spot(NamedTuple):
    """A working tree on some machine, and its branch if that is known."""

    host: str | None
    tree: str
    branch: str | None


class Timelines:
    def __init__(self, lookups: Lookups, joined: JoinedFacts) -> None:
        self._lookups, self._db = lookups, lookups.db
        self._read_up_to: dict[str, int] = {}
        """For each session, the last turn of which a call was asked for."""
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
        """A call that one of a session's links rests on. The session now counts as read that far."""
        if session_id not in self._calls:
            session = self._sessions.get(session_id)
            calls = session.activity.calls() if session else ()
            self._calls[session_id] = {call.anchor: call for call in calls}
        event = self._calls[session_id].get(anchor) or self.of(session_id).edits.get(anchor)
        if not event:  # another machine's facts may be ahead of the transcript
            self.followed_until[session_id] = NEVER
        turn = event.turn if event else NEVER
        if turn > self._read_up_to.get(session_id, 0):
            self._read_up_to[session_id] = turn
            self._lookups.note([topics.SESSION.of(session_id)], turn)
        return event

    def turn_of(self, session_id: str, anchor: Anchor) -> int | None:
        event = self.event_of(session_id, anchor)
        return event.turn if event else None

    def save_followed(self, session_ids: Collection[str]) -> None:
        self._db.execute(f"DELETE FROM followed WHERE session_id IN {EACH}", (listed(session_ids),))
        rows = (row for row in self.followed_until.items() if row[0] in session_ids)
        self._db.executemany("INSERT INTO followed VALUES (?, ?)", rows)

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
