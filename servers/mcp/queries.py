"""An agent's SQL, within limits of time, memory and size."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from hindlog.base.errors import HindlogError, QueryError, UsageError
from hindlog.servers.mcp.replies import as_json, listing, shortened
from hindlog.store.archive import Archive
from hindlog.store.tables.query import Cursor, Tables

MAX_SECONDS = 20
MAX_CELL_CHARS = 2000
_SETTINGS = {"memory_limit": "256MB", "threads": "2", "max_temp_directory_size": "2GB"}


def answer(archive: Archive, query: str, limit: int) -> str:
    """Each query has a connection of its own, so nothing that one defines reaches the next."""
    if not query.strip(" \t\r\n;"):
        raise UsageError("There is no query. Try: FROM sessions LIMIT 5")

    def fetch(cursor: Cursor) -> tuple[list[str], list[tuple[Any, ...]]]:
        names = [name for name, *_ in cursor.description or ()]
        return names, cursor.fetchmany(limit + 1) if names else []

    with Tables(archive, _SETTINGS) as tables, _time_limit(tables):
        tables.check(query)
        columns, rows = tables.run(query, (), fetch)
    cells = ([_cell(value) for value in row] for row in rows[:limit])
    return listing("rows", cells, more=len(rows) > limit, columns=columns)


def _cell(value: Any) -> Any:
    text = value if isinstance(value, str) else as_json(value)
    return shortened(text, MAX_CELL_CHARS) if len(text) > MAX_CELL_CHARS else value


@contextmanager
def _time_limit(tables: Tables) -> Iterator[None]:
    done, late = threading.Event(), threading.Event()

    def watch() -> None:
        seconds: float = MAX_SECONDS
        # An interrupt that falls between two statements is lost, so it is repeated.
        while not done.wait(seconds):
            late.set()
            tables.connection.interrupt()
            seconds = 0.05

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    except HindlogError:
        if late.is_set():
            raise QueryError(f"The query was stopped after {MAX_SECONDS} s. Narrow it.") from None
        raise
    finally:
        done.set()
        watcher.join()
