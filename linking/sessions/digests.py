"""Keeping the cache's digests of sessions in step with the transcript tables."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple

import orjson

from hindlog.base import paths
from hindlog.linking.git.addresses import repo_of_url
from hindlog.linking.sessions import course
from hindlog.linking.sessions.activity import Activity, DigestedEdit, SessionDigest
from hindlog.linking.sessions.reading import Digests, TablePart, read_part, rows_of
from hindlog.linking.times import REACH_SECONDS
from hindlog.store.archive import Archive
from hindlog.store.tables.manifest import read_manifest

_COMMIT_SLACK_SECONDS = 300
"""A commit this long before a changed call is matched again too: clocks and stamps are rough."""

RunAll = Callable[
    [Callable[[TablePart], Digests], list[TablePart]], Iterable[tuple[TablePart, Digests]]
]
"""Calls a function for each part, in any order and any process."""


class _SessionRow(NamedTuple):
    """Some columns of the table `sessions`."""

    session_id: str
    root_session_id: str
    host: str | None
    cwd: str | None
    git_branch: str | None
    git_remote: str | None
    git_commit: str | None
    started_at: int | None
    redacted: bool | None


class SessionCache:
    """The digests of the top-level sessions that the tables have now."""

    def __init__(self, archive: Archive, db: sqlite3.Connection, run_all: RunAll) -> None:
        self._db, self._run_all = db, run_all
        files = read_manifest(archive).files
        self._parts: dict[str, dict[str, Path]] = defaultdict(dict)
        for table in ("edits", "tool_calls", "messages", "usage"):
            for name in files.get(table, ()):
                self._parts[name][table] = archive.tables / table / name
        rows = [
            _SessionRow._make(row.values())
            for name in files.get("sessions", ())
            for row in rows_of(archive.tables / "sessions" / name, list(_SessionRow._fields))
        ]
        self._starts = {row.session_id: row.started_at and row.started_at / 1000 for row in rows}
        self._top_rows: dict[str, _SessionRow] = {}
        # A subagent stands in for a top-level session that is not archived.
        for row in sorted(rows, key=lambda r: (r.session_id != r.root_session_id, r.session_id)):
            self._top_rows.setdefault(row.root_session_id, row)

    def update(self, *, with_edits: bool) -> None:
        """Digest the parts that are new.

        Edits are most of the cache, and of no use until some repository is known.
        """
        db, parts = self._db, self._parts
        known = dict(db.execute("SELECT name, with_edits FROM parts"))
        new = [
            TablePart(name, parts[name], self._starts)
            for name in sorted(parts)
            if known.get(name) != with_edits
        ]
        for part, digests in self._run_all(read_part, new):
            for session_id, activity, edits, its_course in digests:
                _store(db, session_id, part.name, activity, edits if with_edits else [])
                _store_course(db, session_id, its_course)
            db.execute("REPLACE INTO parts VALUES (?, ?)", (part.name, with_edits))
        for name in known.keys() - parts.keys():
            gone = db.execute("SELECT session_id FROM sessions WHERE part = ?", (name,)).fetchall()
            _drop_sessions(db, [session_id for (session_id,) in gone])
            db.execute("DELETE FROM parts WHERE name = ?", (name,))
        db.commit()

    def load(self) -> dict[str, SessionDigest]:
        stored = self._db.execute("SELECT session_id, activity FROM sessions")
        activities = {session_id: Activity.unpack(packed) for session_id, packed in stored}
        return {
            root: SessionDigest(
                root,
                row.host,
                row.cwd and paths.portable(row.cwd),
                row.git_branch,
                repo_of_url(row.git_remote),
                row.git_commit,
                self._starts[row.session_id],
                activities.get(root) or Activity(),
                bool(row.redacted),
            )
            for root, row in self._top_rows.items()
        }

    def fingerprint(self) -> str:
        """It stays the same while sessions only grow by turns that bear on no link."""
        marks = self._db.execute("SELECT mark FROM news").fetchall()
        text = orjson.dumps(self._top_rows, default=list) + ascii(marks).encode()
        return blake2b(text, digest_size=16).hexdigest()


def mark_news(db: sqlite3.Connection) -> None:
    """Change the fingerprint. A run that knows only an earlier one works all links out."""
    db.execute("REPLACE INTO news VALUES (1, randomblob(16))")


def _drop_sessions(db: sqlite3.Connection, session_ids: Iterable[str]) -> None:
    dropped = False
    for session_id in session_ids:
        _store(db, session_id, "", Activity(), [])
        db.execute("DELETE FROM sessions WHERE session_id = ?", (session_id,))
        db.execute("DELETE FROM courses WHERE session_id = ?", (session_id,))
        dropped = True
    if dropped:
        db.execute("DELETE FROM files WHERE NOT EXISTS (SELECT 1 FROM edits WHERE file = files.id)")


def _store(
    db: sqlite3.Connection,
    session_id: str,
    part: str,
    activity: Activity,
    edits: list[DigestedEdit],
) -> None:
    """Replace a session's digest, and unmatch the commits that the difference may bear on.

    A session that is still running is read again on every run. Mostly it has only gained edits in
    a new turn, which no commit follows yet. They are stored, but they are no news: the links stay.
    """
    db.execute("INSERT OR IGNORE INTO sessions (session_id) VALUES (?)", (session_id,))
    ask = "SELECT id, activity FROM sessions WHERE session_id = ?"
    row_id, old_packed = db.execute(ask, (session_id,)).fetchone()
    old = Activity.unpack(old_packed) if old_packed else Activity()
    packed = activity.pack()
    changed_at = [c.call.at for c in activity.commit_calls if c not in old.commit_calls]
    changed_at += [c.call.at for c in old.commit_calls if c not in activity.commit_calls]

    new_edits = {_mark(edit): edit for edit in edits}
    calls = (*old.calls(), *(plan.call for plan in old.plans))
    last_turn = max((call.turn for call in calls), default=0)
    ask = "SELECT rowid, mark, at, turn FROM edits WHERE session = ?"
    for rowid, mark, at, turn in db.execute(ask, (row_id,)).fetchall():
        last_turn = max(last_turn, turn)
        if mark in new_edits:
            del new_edits[mark]  # it is stored already
        else:
            db.execute("DELETE FROM edits WHERE rowid = ?", (rowid,))
            changed_at.append(at)
    in_old_turn = any(edit.turn <= last_turn for edit in new_edits.values())
    is_news = bool(changed_at) or packed != old_packed or in_old_turn
    _insert_edits(db, row_id, new_edits)

    changed_at += [edit.at for edit in new_edits.values()]
    if changed_at:
        _outdate_allocation(db, session_id)
        untraced = db.execute("DELETE FROM samples WHERE at >= ?", (min(changed_at),))
        unmatched = db.execute(
            """UPDATE commits SET findings = NULL
            WHERE findings NOT NULL AND (authored_at >= :start OR committed_at >= :start)
            AND +authored_at <= :end""",
            {
                "start": min(changed_at) - _COMMIT_SLACK_SECONDS,
                "end": max(changed_at) + REACH_SECONDS,
            },
        )
        is_news |= untraced.rowcount + unmatched.rowcount > 0
    if is_news or not part:  # without a part, the session is being dropped
        mark_news(db)
    db.execute("UPDATE sessions SET part = ?, activity = ? WHERE id = ?", (part, packed, row_id))


def _store_course(db: sqlite3.Connection, session_id: str, new: course.Course) -> None:
    """Growth changes only the session's own allocation, unless it is still `followed`."""
    ask = "SELECT last_at, stays, spendings FROM courses WHERE session_id = ?"
    last_at, stays, spendings = db.execute(ask, (session_id,)).fetchone() or (0, None, None)
    packed = (course.pack(new.stays), course.pack(new.spendings()))
    if packed == (stays, spendings):
        return
    ask = "SELECT 1 FROM followed WHERE session_id = ? AND until >= ?"
    is_followed = db.execute(ask, (session_id, last_at)).fetchone()
    has_only_grown = set(new.stays).issuperset(course.unpack_stays(stays))
    if is_followed or not has_only_grown:
        mark_news(db)
    _outdate_allocation(db, session_id)
    row = (session_id, max((each.at for each in new.responses), default=0), *packed)
    db.execute("REPLACE INTO courses VALUES (?, ?, ?, ?)", row)


def _outdate_allocation(db: sqlite3.Connection, session_id: str) -> None:
    db.execute("UPDATE allocations SET rows = NULL WHERE session_id = ?", (session_id,))


def _insert_edits(db: sqlite3.Connection, session: int, by_mark: dict[int, DigestedEdit]) -> None:
    files = {path: _file_number(db, path) for path in {edit.path for edit in by_mark.values()}}
    rows = [
        (files[e.path], e.at, session, mark, e.turn, e.seq, e.caller, e.call_id, e.kind, e.lines)
        for mark, e in by_mark.items()
    ]
    db.executemany("INSERT INTO edits VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)


def _mark(edit: DigestedEdit) -> int:
    """A hash of the whole edit, by which a later run knows that it is stored."""
    about = (edit.path, edit.at, edit.turn, edit.seq, edit.caller, edit.call_id, edit.kind)
    digest = blake2b(ascii(about).encode() + edit.lines, digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


def _file_number(db: sqlite3.Connection, path: str) -> int:
    key = (paths.backwards(path), path)
    if row := db.execute("SELECT id FROM files WHERE (backwards, path) = (?, ?)", key).fetchone():
        return int(row[0])
    return db.execute("INSERT INTO files (backwards, path) VALUES (?, ?)", key).lastrowid or 0
