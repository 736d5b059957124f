"""One session's edits, stays and spendings. Each kind is read from the cache when first asked for."""

import posixpath
import sqlite3
from bisect import bisect_right
from collections import defaultdict
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

from hindlog.linking.sessions import course
from hindlog.linking.sessions.activity import REPORT, SCRIPT, Anchor, CallSite
from hindlog.linking.sessions.course import Spending, Stay
from hindlog.linking.sessions.cues import is_note
from hindlog.linking.sessions.unnamed import BULK, PACKAGES

_EDITS = """SELECT call_id, kind, coalesce(subagent, session_id), seq, turn, at, path
    FROM sessions JOIN edits ON session = sessions.id JOIN files ON files.id = file
    WHERE session_id = ?"""
_ORDER = attrgetter("caller", "seq")


class Edit(NamedTuple):
    caller: str
    seq: int
    turn: int
    at: float
    path: str


class Site(NamedTuple):
    """What the transcript tells of where something happened."""

    cwd: str | None
    branch: str | None
    folder: str | None = None
    """That of the file, if it was an edit."""


class Timeline:
    """Of a top-level session, with its subagents."""

    def __init__(self, db: sqlite3.Connection, session_id: str) -> None:
        self.session_id = session_id
        self._db = db

    @cached_property
    def edits(self) -> dict[Anchor, Edit]:
        """One for each call that made any."""
        found: dict[Anchor, Edit] = {}
        for call_id, _, edit in self._all_edits:
            anchor = (edit.caller, call_id)
            found[anchor] = min(found.get(anchor, edit), edit)
        return found

    @cached_property
    def changes(self) -> dict[int, list[Edit]]:
        """For each turn, the edits that changed the project."""
        found = defaultdict(list)
        for _, kind, edit in self._all_edits:
            if kind not in (SCRIPT, REPORT, BULK, PACKAGES) and not is_note(edit.path):
                found[edit.turn].append(edit)
        return dict(found)

    @cached_property
    def stays(self) -> list[Stay]:
        """In order of caller and seq."""
        return course.unpack_stays(self._course("stays"))

    def spendings(self) -> list[Spending]:
        return course.unpack_spendings(self._course("spendings"))

    def site_of(self, event: Edit | CallSite | Stay) -> Site:
        """An edit has the directory and the branch of the stay in which it was made."""
        if not isinstance(event, Edit):
            return Site(event.cwd, event.branch)
        folder = posixpath.dirname(event.path)
        if position := bisect_right(self.stays, _ORDER(event), key=_ORDER):
            stay = self.stays[position - 1]
            return Site(stay.cwd, stay.branch, folder)
        return Site(None, None, folder)

    def sites(self) -> set[Site]:
        """Those of its stays and its changes."""
        edits = (edit for of_turn in self.changes.values() for edit in of_turn)
        return {*map(self.site_of, self.stays), *map(self.site_of, edits)}

    @cached_property
    def _all_edits(self) -> list[tuple[str, str, Edit]]:
        """Each with its call's id and its kind."""
        rows = self._db.execute(_EDITS, (self.session_id,))
        return [(row[0], row[1], Edit._make(row[2:])) for row in rows]

    def _course(self, column: str) -> bytes | None:
        ask = f"SELECT {column} FROM courses WHERE session_id = ?"
        return next((data for (data,) in self._db.execute(ask, (self.session_id,))), None)
