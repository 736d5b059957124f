"""Which edits wrote the lines that were sampled from a diff that a session looked at."""

from collections import defaultdict
from collections.abc import Iterator
from hashlib import blake2b
from typing import NamedTuple

import orjson

from hindlog.linking.cache import index, topics
from hindlog.linking.cache.packed_lines import LineReader
from hindlog.linking.lookups import Lookups
from hindlog.linking.match.timelines import range_of_ending
from hindlog.linking.sessions.activity import Anchor, Mention
from hindlog.linking.times import REACH_SECONDS

_LATEST_EDITS = """SELECT s.session_id, coalesce(e.subagent, s.session_id) AS caller, e.call_id, e.lines
    FROM files f CROSS JOIN edits e ON e.file = f.id JOIN sessions s ON s.id = e.session
    WHERE e.at BETWEEN ? AND ? AND f.backwards >= ? AND f.backwards < ?
    ORDER BY e.at DESC, caller, e.call_id LIMIT 50"""


class Writer(NamedTuple):
    """One of the last edits of a file before the diff was shown."""

    session_id: str
    anchor: Anchor
    lines: set[tuple[str, bytes]]
    """Those of the sample that it added, each with its path."""


def sampled_lines(mention: Mention) -> set[tuple[str, bytes]]:
    """Each with its path."""
    entries = (each.rpartition("\t") for each in mention.target.sample.split("\n") if each)
    return {(path, line.encode()) for path, _, line in entries}


class Samples:
    def __init__(self, lookups: Lookups) -> None:
        self._lookups, self._db = lookups, lookups.db
        self._lines = LineReader(lookups.db)

    def writers(self, mention: Mention) -> Iterator[Writer]:
        by_path = defaultdict(list)
        for path, line in sorted(sampled_lines(mention)):
            by_path[path].append(line)
        for path, lines in by_path.items():
            for session_id, caller, call_id, positions in self._kept(path, lines, mention.call.at):
                written = {(path, lines[position]) for position in positions}
                yield Writer(session_id, (caller, call_id), written)

    def _kept(
        self, path: str, lines: list[bytes], at: float
    ) -> list[tuple[str, str, str, list[int]]]:
        """The cache keeps what `_find` gives, until an earlier edit comes or goes."""
        self._lookups.note([topics.SAMPLES], at)
        mark = blake2b(ascii((path, lines)).encode(), digest_size=8).digest()
        ask = "SELECT writers FROM samples WHERE (at, mark) = (?, ?)"
        if not (row := self._db.execute(ask, (at, mark)).fetchone()):
            row = (index.pack(orjson.dumps(list(self._find(path, lines, at)))),)
            self._db.execute("INSERT INTO samples VALUES (?, ?, ?)", (at, mark, *row))
        return list(orjson.loads(index.unpack(row[0])))

    def _find(
        self, path: str, lines: list[bytes], at: float
    ) -> Iterator[tuple[str, str, str, list[int]]]:
        """Each edit's session, caller and call, and the positions in `lines` of those that it added."""
        values = (at - REACH_SECONDS, at, *range_of_ending(path))
        for session_id, caller, call_id, packed in self._db.execute(
            _LATEST_EDITS, values
        ).fetchall():
            added = set(self._lines.unpack(packed)[0].split())
            if positions := [position for position, line in enumerate(lines) if line in added]:
                yield session_id, caller, call_id, positions
