"""Replacing one session's digest in the cache, and outdating what the difference bears on."""

import sqlite3
from hashlib import blake2b

from hindlog.base import paths
from hindlog.linking.cache import memos, topics
from hindlog.linking.digests.listing import list_again
from hindlog.linking.digests.outline import OUTLINE, WHOLE, first_changed_turn
from hindlog.linking.sessions import course
from hindlog.linking.sessions.activity import Activity, DigestedEdit
from hindlog.linking.times import REACH_SECONDS

_COMMIT_SLACK_SECONDS = 300
"""A commit this long before a changed call is matched again too: clocks and stamps are rough."""


def mark_news(db: sqlite3.Connection) -> None:
    """Change the fingerprint. A run that knows only an earlier one goes through all its steps."""
    db.execute("REPLACE INTO news VALUES (1, randomblob(16))")


def _mark_news_of(db: sqlite3.Connection, session_id: str, turn: float) -> None:
    """`turn` is the first that has changed."""
    mark_news(db)
    memos.outdate_dated(db, [(topics.SESSION.of(session_id), turn)])


def drop_part(db: sqlite3.Connection, part: str) -> None:
    """With the sessions that no other part has now."""
    gone = dict(db.execute("SELECT id, session_id FROM sessions WHERE part = ?", (part,)))
    for session_id in gone.values():
        store_digest(db, session_id, "", Activity(), [])
        for table in ("sessions", "courses", "allocations", "followed"):
            db.execute(f"DELETE FROM {table} WHERE session_id = ?", (session_id,))
    if gone:
        list_again(db, dict.fromkeys(gone))
        db.execute("DELETE FROM files WHERE NOT EXISTS (SELECT 1 FROM edits WHERE file = files.id)")
    db.execute("DELETE FROM parts WHERE name = ?", (part,))


def store_digest(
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
    _insert_edits(db, row_id, session_id, new_edits)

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
        _mark_news_of(db, session_id, OUTLINE)
    elif is_news:
        changed_turns += (edit.turn for edit in new_edits.values())
        _mark_news_of(db, session_id, min(changed_turns))
    if packed != old_packed:
        db.execute("UPDATE sessions SET is_listed = 0 WHERE id = ?", (row_id,))
    db.execute("UPDATE sessions SET part = ?, activity = ? WHERE id = ?", (part, packed, row_id))


def store_course(db: sqlite3.Connection, session_id: str, new: course.Course) -> None:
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
        _mark_news_of(db, session_id, WHOLE if has_only_grown else OUTLINE)
    _outdate_allocation(db, session_id)
    row = (session_id, max((each.at for each in new.responses), default=0), *packed)
    db.execute("REPLACE INTO courses VALUES (?, ?, ?, ?)", row)


def _outdate_allocation(db: sqlite3.Connection, session_id: str) -> None:
    db.execute("UPDATE allocations SET rows = NULL WHERE session_id = ?", (session_id,))


def _insert_edits(
    db: sqlite3.Connection, row_id: int, session_id: str, by_mark: dict[int, DigestedEdit]
) -> None:
    files = {path: _file_number(db, path) for path in {edit.path for edit in by_mark.values()}}
    rows = []
    for mark, e in by_mark.items():
        call = (e.turn, e.seq, None if e.caller == session_id else e.caller, e.call_id)
        rows.append((files[e.path], e.at, row_id, mark, *call, e.kind, e.lines))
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
