"""Keeping the cache's digests of sessions in step with the transcript tables."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable
from hashlib import blake2b
from pathlib import Path

from hindlog.base import paths
from hindlog.base.batches import batched
from hindlog.linking.cache import memos, topics
from hindlog.linking.digests.listing import list_again
from hindlog.linking.digests.outline import first_changed_turn
from hindlog.linking.digests.roster import Period, Roster
from hindlog.linking.sessions import course
from hindlog.linking.sessions.activity import Activity, DigestedEdit, SessionDigest
from hindlog.linking.sessions.reading import Digests, TablePart, read_part
from hindlog.linking.times import NEVER, REACH_SECONDS
from hindlog.store.archive import Archive
from hindlog.store.tables.manifest import read_manifest

_COMMIT_SLACK_SECONDS = 300
"""A commit this long before a changed call is matched again too: clocks and stamps are rough."""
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
                _store(db, session_id, part.name, activity, edits if with_edits else [])
                _store_course(db, session_id, its_course)
            db.execute("REPLACE INTO parts VALUES (?, ?)", (part.name, with_edits))
        for name in known.keys() - parts.keys():
            _drop_part(db, name)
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
            if session_id in roster:
                mark = roster.mark_of(session_id)
                due += [(mark, row_id, session_id)] if mark != last_mark or not is_listed else []
                with_new_rows += [session_id] if mark != last_mark else []
        memos.outdate(db, topics.SESSION.of_each(with_new_rows))
        for batch in batched(due, _LISTED_AT_ONCE):
            list_again(db, {row_id: self.load(session_id) for _, row_id, session_id in batch})
            done = "UPDATE sessions SET is_listed = 1, roster_mark = ? WHERE id = ?"
            db.executemany(done, (each[:2] for each in batch))


def mark_news(db: sqlite3.Connection) -> None:
    """Change the fingerprint. A run that knows only an earlier one goes through all its steps."""
    db.execute("REPLACE INTO news VALUES (1, randomblob(16))")


def _mark_news_of(db: sqlite3.Connection, session_id: str, turn: float) -> None:
    """`turn` is the first that has changed."""
    mark_news(db)
    memos.outdate_dated(db, [(topics.SESSION.of(session_id), turn)])


def _drop_part(db: sqlite3.Connection, part: str) -> None:
    """With the sessions that no other part has now."""
    gone = dict(db.execute("SELECT id, session_id FROM sessions WHERE part = ?", (part,)))
    for session_id in gone.values():
        _store(db, session_id, "", Activity(), [])
        for table in ("sessions", "courses", "allocations", "followed"):
            db.execute(f"DELETE FROM {table} WHERE session_id = ?", (session_id,))
    if gone:
        list_again(db, dict.fromkeys(gone))
        db.execute("DELETE FROM files WHERE NOT EXISTS (SELECT 1 FROM edits WHERE file = files.id)")
    db.execute("DELETE FROM parts WHERE name = ?", (part,))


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
    changed_turns = [first_changed_turn(old, activity)]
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
            changed_turns.append(turn)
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
        if untraced.rowcount:
            memos.outdate_dated(db, [(topics.SAMPLES, min(changed_at))])
        is_news |= untraced.rowcount + unmatched.rowcount > 0
    if not part:  # the session is being dropped
        _mark_news_of(db, session_id, 0)
    elif is_news:
        changed_turns += (edit.turn for edit in new_edits.values())
        _mark_news_of(db, session_id, min(changed_turns))
    if packed != old_packed:
        db.execute("UPDATE sessions SET is_listed = 0 WHERE id = ?", (row_id,))
    db.execute("UPDATE sessions SET part = ?, activity = ? WHERE id = ?", (part, packed, row_id))


def _store_course(db: sqlite3.Connection, session_id: str, new: course.Course) -> None:
    """Growth changes only the session's own allocation, unless it is still `followed`."""
    ask = "SELECT last_at, stays, spendings FROM courses WHERE session_id = ?"
    last_at, stays, spendings = db.execute(ask, (session_id,)).fetchone() or (0, None, None)
    packed = new.packed()
    if packed == (stays, spendings):
        return
    ask = "SELECT 1 FROM followed WHERE session_id = ? AND until >= ?"
    is_followed = db.execute(ask, (session_id, last_at)).fetchone()
    has_only_grown = not set(course.unpack_stays(stays)).difference(new.stays)
    if is_followed or not has_only_grown:
        _mark_news_of(db, session_id, NEVER if has_only_grown else 0)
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
