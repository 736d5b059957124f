"""The top-level sessions that the tables have now, in periods.

A run works on one period at a time, and only on those that something new bears on. So its memory
does not grow with the archive, and neither does its time.
"""

import zlib
from typing import NamedTuple

import orjson

from hindlog.base import paths
from hindlog.base.batches import batched
from hindlog.linking.git.addresses import repo_of_url
from hindlog.linking.sessions.activity import Activity, SessionDigest
from hindlog.linking.sessions.reading import rows_of
from hindlog.store.archive import Archive
from hindlog.store.tables.manifest import read_manifest

PERIOD_SESSIONS = 300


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


class Period(NamedTuple):
    """Top-level sessions that began one after the other."""

    number: int
    session_ids: list[str]
    marks: list[int]
    """For each, what `Roster.mark_of` gives."""


class Roster:
    def __init__(self, archive: Archive) -> None:
        rows = [
            _SessionRow._make(row.values())
            for name in read_manifest(archive).files.get("sessions", ())
            for row in rows_of(archive.tables / "sessions" / name, list(_SessionRow._fields))
        ]
        self.starts = {row.session_id: row.started_at and row.started_at / 1000 for row in rows}
        """Of subagents too."""
        self._rows: dict[str, _SessionRow] = {}
        # A subagent stands in for a top-level session that is not archived.
        for row in sorted(rows, key=lambda r: (r.session_id != r.root_session_id, r.session_id)):
            self._rows.setdefault(row.root_session_id, row)
        starts = (self.starts[row.session_id] for row in self._rows.values())
        self.first_start = min(filter(None, starts), default=None)
        in_order = sorted(self._rows, key=lambda root: (self._rows[root].started_at or 0, root))
        self.periods = [
            Period(number, session_ids, list(map(self.mark_of, session_ids)))
            for number, session_ids in enumerate(batched(in_order, PERIOD_SESSIONS))
        ]

    def __contains__(self, session_id: object) -> bool:
        return session_id in self._rows

    def __len__(self) -> int:
        return len(self._rows)

    def mark_of(self, session_id: str) -> int:
        """A checksum of all that the roster has of a session."""
        return zlib.crc32(orjson.dumps(tuple(self._rows[session_id])))

    def digest(self, session_id: str, activity: Activity) -> SessionDigest:
        row = self._rows[session_id]
        return SessionDigest(
            session_id,
            row.host,
            row.cwd and paths.portable(row.cwd),
            row.git_branch,
            repo_of_url(row.git_remote),
            row.git_commit,
            self.starts[row.session_id],
            activity,
            bool(row.redacted),
        )
