"""A visitor's SQL, within limits of time, memory and rows.

Each query has a process of its own. DuckDB can neither interrupt a single slow function nor count
what one allocates, but a process can be watched and ended.
"""

import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import Any, NamedTuple

import orjson
import psutil

from hindlog.base.errors import QueryError
from hindlog.store.archive import Archive
from hindlog.store.tables import spill

MOST_SECONDS = 20
MOST_MEMORY_BYTES = 300_000_000
_WATCH_SECONDS = 0.02
_NO_LIMITS = "Narrow it, or run it with `hindlog sql`, which has no limits."


class Cell(NamedTuple):
    text: str
    css_class: str


class Result(NamedTuple):
    columns: list[str]
    rows: list[list[Cell]]
    has_more: bool


class _Worker:
    """A process that waits for one query. See `query_worker`."""

    def __init__(self) -> None:
        self.process = subprocess.Popen(
            # -P: never import from the folder that the viewer was started in.
            [sys.executable, "-P", "-m", "hindlog.servers.web.query_worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )

    def ask(self, request: dict[str, Any]) -> bytes:
        given: bytes | None = orjson.dumps(request)
        deadline = time.monotonic() + MOST_SECONDS
        while time.monotonic() < deadline:
            with suppress(subprocess.TimeoutExpired):
                return self.process.communicate(given, _WATCH_SECONDS)[0]
            given = None
            with suppress(psutil.Error):
                if psutil.Process(self.process.pid).memory_info().rss > MOST_MEMORY_BYTES:
                    raise QueryError(f"The query needs too much memory. {_NO_LIMITS}")
        raise QueryError(f"The query was stopped after {MOST_SECONDS} s. {_NO_LIMITS}")

    def end(self) -> None:
        with self.process:
            self.process.kill()


class QueryRunner:
    """Runs one query at a time."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._next: _Worker | None = None

    def get_ready(self) -> None:
        """Start the next query's process now, so that the query need not wait for its imports."""
        if self._lock.acquire(blocking=False):
            try:
                self._next = self._next or _Worker()
            finally:
                self._lock.release()

    def table(self, archive: Archive, sql: str) -> Result:
        columns, rows, has_more = orjson.loads(self._run(archive, sql, "table"))
        return Result(columns, [list(map(Cell._make, row)) for row in rows], has_more)

    def csv(self, archive: Archive, sql: str) -> bytes:
        return self._run(archive, sql, "csv")

    def close(self) -> None:
        if self._next:
            self._next.end()

    def _run(self, archive: Archive, sql: str, form: str) -> bytes:
        request = {"archive": os.fspath(archive.path), "sql": sql, "form": form}
        with self._lock:
            worker = self._next = self._next or _Worker()
            folder = spill.new_folder(archive)
            try:
                output = worker.ask(request | {"spill": folder})
            finally:
                worker.end()
                spill.remove(folder)  # a process that is killed cannot
                self._next = _Worker()
        if worker.process.returncode:
            raise QueryError(output.decode() or "The query ended without an answer. Try again.")
        return output
