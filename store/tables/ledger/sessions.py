"""The rows of the `sessions` table, with the titles and ancestry that other families supply.

A session is *settled* once those are worked out. It stays so until a family that bears on it comes
or goes, or a template of its asks does. Its `mark` is a hash of its row, or NULL if it has none.
"""

import sqlite3
from typing import Any

from hindlog.base.request import title_for
from hindlog.store.raw.catalog_layout import mark
from hindlog.store.tables.ledger.layout import unpack_texts
from hindlog.store.tables.ledger.templates import Templates
from hindlog.store.tables.parquet import Row
from hindlog.store.tables.schema import SESSIONS

Session = dict[str, Any]
"""A row of the ledger's `sessions`, by column."""


class SessionRows:
    """Making one settles the sessions. Each has a number, which it keeps when it is read again."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._templates = Templates(db)
        affected = self._templates.affected_sessions()
        db.executemany("DELETE FROM settled WHERE session = ?", zip(affected))
        unsettled = """SELECT DISTINCT session_id FROM sessions
            WHERE id NOT IN (SELECT session FROM settled)"""
        for (session_id,) in db.execute(unsettled).fetchall():
            self._settle(session_id)

    def last_number(self) -> int:
        return int(self._db.execute("SELECT coalesce(max(session), 0) FROM settled").fetchone()[0])

    def fingerprint(self, first: int, last: int) -> int | None:
        """Changes when one of the rows with these numbers does. None if there is no such row."""
        ask = "SELECT sum(mark) FROM settled WHERE session BETWEEN ? AND ?"
        total: int | None = self._db.execute(ask, (first, last)).fetchone()[0]
        return total

    def rows(self, first: int, last: int) -> list[Row]:
        """Those with these numbers."""
        sessions = self._select(
            """SELECT sessions.*, settled.own_title, settled.forked_from
            FROM settled JOIN sessions ON id = session
            WHERE session BETWEEN ? AND ? AND mark NOT NULL ORDER BY +session_id""",
            first,
            last,
        )
        return list(map(_row, sessions))

    def _settle(self, session_id: str) -> None:
        """Several families may have a session of this id. Only the first gives a row."""
        sessions = self._select(
            """SELECT * FROM sessions WHERE session_id = ?
            ORDER BY session_id != root_session_id, family""",
            session_id,
        )
        listed = next((each for each in sessions if not _is_empty_copy(each)), None)
        for session in sessions:
            session["own_title"] = session["own_title"] or self._offered_title(session_id)
            session["forked_from"] = session["forked_from"] or self._source_of(session)
            self._give_title(session)
            session["mark"] = mark(*_row(session)) if session is listed else None
            self._db.execute(
                "REPLACE INTO settled VALUES (:id, :own_title, :forked_from, :mark)", session
            )

    def _give_title(self, session: Session) -> None:
        """It is also noted in the ledger's `sessions`, for `quick_titles`."""
        asks = unpack_texts(session["openings"])
        title = title_for(session["own_title"], asks, self._templates) or None
        if title != session["title"]:
            session["title"] = title
            self._db.execute("UPDATE sessions SET title = :title WHERE id = :id", session)

    def _offered_title(self, session_id: str) -> str | None:
        """The last title that names a key which this session owns."""
        offers = self._db.execute(
            """SELECT key, text
            FROM sessions CROSS JOIN claims ON session = +id CROSS JOIN titles USING (key)
            WHERE session_id = ? ORDER BY titles.family DESC, titles.rowid DESC""",
            (session_id,),
        ).fetchall()
        return next((text for key, text in offers if self._owner(key) == session_id), None)

    def _source_of(self, session: Session) -> str | None:
        """A top-level session is taken for a fork of the owner of its last shared record."""
        if session["last_lost_key"] is None or session["parent_session_id"]:
            return None
        owner = self._owner(session["last_lost_key"])
        return owner if owner != session["session_id"] else None

    def _owner(self, key: int) -> str | None:
        row = self._db.execute(
            """SELECT session_id FROM claims JOIN sessions ON id = session WHERE key = ?
            ORDER BY copied, created_at, session_id LIMIT 1""",
            (key,),
        ).fetchone()
        return row[0] if row else None

    def _select(self, query: str, *values: object) -> list[Session]:
        """Of two columns with one name, the later counts."""
        cursor = self._db.execute(query, values)
        names = [column[0] for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in cursor]


def _is_empty_copy(session: Session) -> bool:
    """Whether it is a fork's copy of a subagent, of which the original keeps every row."""
    has_lost_rows = session["parent_session_id"] and session["last_lost_key"]
    return bool(has_lost_rows and not session["started_at"])


def _row(session: Session) -> Row:
    forked_at = session["forked_at"] or session["started_at"]
    fields = session | {
        "redacted": bool(session["redacted"]),
        "forked_at": forked_at if session["forked_from"] else None,
    }
    return tuple([fields[column.name] for column in SESSIONS.columns])
