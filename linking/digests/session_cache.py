"""Keeping the cache's digests of sessions in step with the transcript tables."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

from hindlog.base.batches import batched
from hindlog.linking.cache import memos, topics
from hindlog.linking.digests.listing import list_again
from hindlog.linking.digests.roster import Period, Roster
from hindlog.linking.digests.storing import drop_part, store_course, store_digest
from hindlog.linking.sessions.activity import Activity, SessionDigest
from hindlog.linking.sessions.reading import Digests, TablePart, read_part
from hindlog.linking.times import NEVER
from hindlog.store.archive import Archive
from hindlog.store.tables.manifest import read_manifest

_LISTED_AT_ONCE = 1000

RunAll = Callable[
    [Callable[[TablePart], Digests], list[TablePart]], Iterable[tuple[TablePart, Digests]]
]
"""Calls a function for each part, in any order and any process."""


class SessionCache:
    """The digests of the top-level sessions that the tables have now."""

    def __init__(self, archive: Archive, db: sqlite3.Connection, run_all: RunAll) -> None:
        self._db, self._run_all = db, run_all
        files = read_manifest(archive).files
        self._parts: dict[str, dict[str, Path]] = defaultdict(dict)
        for table in ("edits", "tool_calls", "messages", "usage"):
            for name in files.get(table, ()):
                self._parts[name][table] = archive.tables / table / name
        self.roster = Roster(archive)

    def update(self, *, with_edits: bool) -> None:
        """Digest the parts that are new.

        Edits are most of the cache, and of no use until some repository is known.
        """
        db, parts = self._db, self._parts
        known = dict(db.execute("SELECT name, with_edits FROM parts"))
        new = [
            TablePart(name, parts[name], self.roster.starts)
            for name in sorted(parts)
            if known.get(name) != with_edits
        ]
        for part, digests in self._run_all(read_part, new):
            for session_id, activity, edits, its_course in digests:
                store_digest(db, session_id, part.name, activity, edits if with_edits else [])
                store_course(db, session_id, its_course)
            db.execute("REPLACE INTO parts VALUES (?, ?)", (part.name, with_edits))
        for name in known.keys() - parts.keys():
            drop_part(db, name)
        self._list_changed()
        db.commit()

    def load(self, session_id: str) -> SessionDigest | None:
        if session_id not in self.roster:
            return None
        ask = "SELECT activity FROM sessions WHERE session_id = ?"
        row = self._db.execute(ask, (session_id,)).fetchone()
        return self.roster.digest(session_id, Activity.unpack(row[0]) if row else Activity())

    def places(self, period: Period) -> dict[str, tuple[list[str], list[str]]]:
        """By session, the directories that it ran in, and the other folders that it touched.

        Every run looks at them all, so a memo spares it the digests.
        """
        name = ("places", period.number)
        if (places := memos.recall(self._db, name, period)) is None:
            places = {}
            for session in filter(None, map(self.load, period.session_ids)):
                ran = filter(None, (session.cwd, *session.activity.directories))
                places[session.session_id] = list(dict.fromkeys(ran)), session.activity.folders
            looked_up = dict.fromkeys(topics.SESSION.of_each(places), NEVER)
            memos.keep(self._db, name, period, looked_up, places)
        return dict(places)

    def fingerprint(self) -> str:
        """It stays the same while sessions only grow by turns that bear on no link."""
        marks = self._db.execute("SELECT mark FROM news").fetchall()
        return memos.digest_of((self.roster.periods, marks))

    def _list_changed(self) -> None:
        """Bring the topics of sessions up to date. They depend on the roster too."""
        db, roster = self._db, self.roster
        due, with_new_rows = [], []
        ask = "SELECT id, session_id, is_listed, roster_mark FROM sessions"
        for row_id, session_id, is_listed, last_mark in db.execute(ask):
            mark = roster.mark_of(session_id) if session_id in roster else None
            if mark != last_mark:
                with_new_rows.append(session_id)
            if mark != last_mark or not is_listed:
                due.append((mark, row_id, session_id))
        memos.outdate(db, topics.SESSION.of_each(with_new_rows))
        for batch in batched(due, _LISTED_AT_ONCE):
            list_again(db, {row_id: self.load(session_id) for _, row_id, session_id in batch})
            done = "UPDATE sessions SET is_listed = 1, roster_mark = ? WHERE id = ?"
            db.executemany(done, (each[:2] for each in batch))
