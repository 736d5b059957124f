"""Listing sessions."""

from typing import Any

from hindlog.jobs.names import short_ids
from hindlog.store.archive import Archive
from hindlog.store.query import Tables


def list_sessions(archive: Archive, limit: int | None = None) -> list[dict[str, Any]]:
    """Top-level sessions, the most recently active first."""
    with Tables(archive) as tables:
        short = short_ids(name for (name,) in tables.rows("SELECT session_id FROM sessions"))
        rows = tables.dicts(
            f"""FROM sessions WHERE parent_session_id IS NULL
            ORDER BY ended_at DESC NULLS LAST, session_id {f"LIMIT {limit:d}" if limit else ""}"""
        )
    return [{"short_id": short.get(row["session_id"], row["session_id"]), **row} for row in rows]
