"""What sessions and their work are called, and for which of them that may have changed."""

import sqlite3
import zlib
from collections import defaultdict
from collections.abc import Iterator, Set
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from hindlog.store.search.table_reader import TableReader

# A table of links, the table that it points into, their key, and the column with the title.
_TITLED = (
    ("commit_links", "commits", "sha", "subject"),
    ("pr_links", "pull_requests", "number", "title"),
)


def maybe_renamed(
    db: sqlite3.Connection,
    tables: TableReader,
    sessions: dict[str, pa.Table],
    changed_files: Set[str],
) -> set[str]:
    """The top-level sessions whose titles, or whose commits' and PRs', may have changed."""
    new = (rows for name, rows in sessions.items() if f"sessions/{name}" in changed_files)
    found = {root for rows in new for root in rows["root_session_id"].to_pylist()}
    if all(name.startswith(("sessions/", "messages/")) for name in changed_files):
        return found
    checksums: dict[str, int] = defaultdict(int)
    for links, table, key, _ in _TITLED:
        link_files = tables.files(links, ("session_id", key))
        for name, rows in link_files.items():
            for session_id in pc.unique(rows["session_id"]).to_pylist():
                checksums[session_id] = zlib.crc32(name.encode(), checksums[session_id])
        new_titles = tables.files(table, [key], changed_files).values()
        targets = {target for rows in new_titles for target in rows[key].to_pylist()}
        found.update(link["session_id"] for link in _rows_with(link_files, key, targets))
    return found | _replace_link_files(db, checksums)


def _replace_link_files(db: sqlite3.Connection, checksums: dict[str, int]) -> set[str]:
    """Returns the sessions whose links lay in other files last time."""
    before, now = set(db.execute("SELECT * FROM link_files")), set(checksums.items())
    db.executemany("DELETE FROM link_files WHERE (session_id, checksum) = (?, ?)", before - now)
    db.executemany("INSERT INTO link_files VALUES (?, ?)", now - before)
    return {session_id for session_id, _ in before ^ now}


def titles_of(
    tables: TableReader, sessions: dict[str, pa.Table], roots: set[str]
) -> Iterator[tuple[str, str]]:
    """What these sessions and their own work are called."""
    for row in _rows_with(sessions, "session_id", roots):
        yield row["session_id"], row["title"]
        yield row["session_id"], row["git_branch"]
    for links, table, key, column in _TITLED:
        link_files = tables.files(links, ("session_id", "repo", key, "role"))
        linked = _rows_with(link_files, "session_id", roots)
        # Only these are made rows: most commits of a long history have no link.
        targets = {link[key] for link in linked}
        rows = _rows_with(
            tables.files(table, ("repo", key, column)) if targets else {}, key, targets
        )
        titles = {(row["repo"], row[key]): row[column] for row in rows}
        for link in linked:
            if link["role"] == "author":
                yield link["session_id"], titles.get((link["repo"], link[key]), "")


def _rows_with(files: dict[str, pa.Table], key: str, values: set[Any]) -> list[dict[str, Any]]:
    if not files or not values:
        return []
    rows = pa.concat_tables(files.values())
    return list(rows.filter(pc.is_in(rows[key], pa.array(list(values)))).to_pylist())
