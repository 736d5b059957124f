"""The archive as the pages read it: warm connections, and slow answers that are kept.

Everything is dropped when the manifest changes, so a reload shows what a run has added or forgotten.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from hindlog.answers.browse.listing import Choices, filter_choices
from hindlog.answers.browse.pulls import Effort, efforts_of_pulls
from hindlog.answers.redacted import redact, redact_lines
from hindlog.answers.review.forge import Pull
from hindlog.answers.review.gates import gates_of_pulls
from hindlog.answers.review.model import Gates
from hindlog.answers.sessions import EMPTY_ARCHIVE, SessionIndex
from hindlog.base.errors import NoArchive
from hindlog.store.archive import Archive
from hindlog.store.tables.manifest import read_manifest
from hindlog.store.tables.query import Tables

if TYPE_CHECKING:
    from hindlog.answers.redaction import Redactor

T = TypeVar("T")

# Each thread holds a decompressed page of each column that it reads, so memory grows with them.
DUCKDB_SETTINGS = {"memory_limit": "192MB", "threads": "2", "enable_external_file_cache": "false"}
_ANSWERS_KEPT = 64


class _Kept(NamedTuple):
    answer: Future[Any]
    asked_at: float


class Connection:
    """Tables that stay open, for one thread at a time."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._lock = threading.RLock()
        self._tables: Tables | None = None

    @contextmanager
    def held(self) -> Iterator[Tables]:
        with self._lock:
            self._tables = self._tables or Tables(self._archive, DUCKDB_SETTINGS, long_lived=True)
            yield self._tables


class Snapshot:
    """The tables as one manifest lists them, and all that was worked out from those."""

    def __init__(self, archive: Archive, redactor: "Redactor | None") -> None:
        self.archive = archive
        self.manifest = read_manifest(archive)
        self.quick, self.slow = Connection(archive), Connection(archive)
        self._redactor = redactor
        self._lock, self._redacting = threading.Lock(), threading.Lock()
        self._kept: dict[Hashable, _Kept] = {}
        self._gates: dict[int, dict[Pull, Gates]] = defaultdict(dict)

    @cached_property
    def index(self) -> SessionIndex:
        with self.quick.held() as tables:
            return SessionIndex(tables)

    @cached_property
    def choices(self) -> Choices:
        with self.quick.held() as tables:
            return filter_choices(tables)

    @cached_property
    def efforts(self) -> dict[Pull, Effort]:
        """Slow, so only for the questions of `Visit.slowly`."""
        with self.slow.held() as tables:
            return efforts_of_pulls(tables)

    def gates(self, pulls: Collection[Pull], explained_percent: int) -> dict[Pull, Gates]:
        """Slow too. Each PR is judged once for a setting, whichever lists it is on."""
        with self.slow.held() as tables:
            known = self._gates[explained_percent]
            if missing := [pull for pull in pulls if pull not in known]:
                known |= gates_of_pulls(tables, missing)
            return {pull: known[pull] for pull in pulls}

    def clean(self, value: T) -> T:
        """Redact, if that was asked for, what does not come from the tables: git's or the disk's."""
        with self._redacting:
            return redact(value, self._redactor)

    def clean_lines(self, lines: Sequence[str]) -> Sequence[str]:
        with self._redacting:
            return redact_lines(lines, self._redactor) if self._redactor else lines

    def answer(
        self, key: Hashable, work: Callable[[], T], worker: ThreadPoolExecutor, most_seconds: float
    ) -> Future[T]:
        """An answer that is under way, or was asked for that recently. Else start the work."""
        with self._lock:
            kept, now = self._kept.pop(key, None), time.time()  # it counts a laptop's sleep too
            if not kept or (
                kept.answer.done()
                and (abs(now - kept.asked_at) >= most_seconds or kept.answer.exception())
            ):
                kept = _Kept(worker.submit(work), now)
            self._kept[key] = kept  # the most recently used last
            for oldest in list(self._kept)[:-_ANSWERS_KEPT]:
                del self._kept[oldest]
            return kept.answer


class Library:
    """With `redacted`, the tables are those of the redacted copy, so no query can reach a secret."""

    def __init__(self, archive: Archive, *, redacted: bool) -> None:
        self.redacted = redacted
        self._archive = archive
        self._lock = threading.Lock()
        self._snapshot: Snapshot | None = None
        self.table_worker, self.machine_worker = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        if redacted:
            from hindlog.servers.readiness import FreshCopy  # it imports Arrow

            self._copy = FreshCopy(archive)

    def snapshot(self) -> Snapshot:
        """As of now. A request that is under way keeps the one that it began with."""
        archive = self._archive.require()
        if self.redacted and read_manifest(archive).files:
            archive = self._copy.archive()
        elif self.redacted:
            raise NoArchive(EMPTY_ARCHIVE)
        with self._lock:
            if not self._snapshot or self._snapshot.manifest != read_manifest(archive):
                self._snapshot = Snapshot(archive, self._copy.redactor() if self.redacted else None)
            return self._snapshot

    def close(self) -> None:
        for worker in (self.table_worker, self.machine_worker):
            worker.shutdown(cancel_futures=True)
