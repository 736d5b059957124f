"""A session's own lines in a file that sessions share, such as the history of typed input."""

import hashlib
import sqlite3
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial

from hindlog.base.text import valid_utf8
from hindlog.importers.parsing import jsonl
from hindlog.importers.parsing.values import as_dict, as_text
from hindlog.store.raw.versions import Archived

_KIB_IN_MEMORY = 50_000


def lines_of(files: Sequence[Archived], id_field: str, session_ids: Iterable[str]) -> list[bytes]:
    """Each line once, from all these versions: an agent drops the lines of what it deletes."""
    found = _LinesBySession(tuple(files), id_field)
    return [line for session_id in sorted(session_ids) for line in found.of(session_id)]


def raw_lines(file: Archived) -> Iterator[bytes]:
    with file.open() as stream:
        yield from iter(partial(stream.readline, jsonl.MAX_LINE_BYTES), b"")


def record_in(line: bytes) -> jsonl.Json:
    with suppress(ValueError):
        return as_dict(jsonl.parse(line))
    return {}


@lru_cache(maxsize=3)  # every session of a restore asks about the same few files
class _LinesBySession:
    """In a nameless database, which moves to the disk if the history is huge."""

    def __init__(self, files: tuple[Archived, ...], id_field: str) -> None:
        self._db = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._db.close)
        self._db.execute(f"PRAGMA cache_size = -{_KIB_IN_MEMORY}")
        self._db.execute("CREATE TABLE lines (session, digest, line, UNIQUE (session, digest))")
        lines = (line.removesuffix(b"\n") + b"\n" for file in files for line in raw_lines(file))
        rows = (
            (valid_utf8(session_id), hashlib.sha256(line).digest(), line)
            for line in lines
            if (session_id := as_text(record_in(line).get(id_field)))
        )
        self._db.executemany("INSERT OR IGNORE INTO lines VALUES (?, ?, ?)", rows)

    def of(self, session_id: str) -> list[bytes]:
        query = "SELECT line FROM lines WHERE session = ? ORDER BY rowid"
        return [line for (line,) in self._db.execute(query, (valid_utf8(session_id),))]
