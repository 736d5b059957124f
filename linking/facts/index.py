"""Finding the facts about some sessions, commits or PRs, so that a run need not parse the others.

The cache tells in which line of which segment each one is. Whatever was made from a fact is marked
as out of date when the fact comes or goes.
"""

import json
import sqlite3
import zlib
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from typing import Any

from hindlog.base.text import valid_utf8
from hindlog.linking.cache import memos, topics
from hindlog.linking.cache.index import EACH, listed
from hindlog.linking.cache.topics import SHORT_HASH_CHARS, Kind, Topic
from hindlog.linking.facts.log import Facts, key_of, read_line
from hindlog.linking.facts.shapes import COMMIT, KEYS
from hindlog.linking.times import NEVER
from hindlog.store.segments import Record, load_record

SLICE = "slice"
"""Not a field, but which thousand a record's number is in."""
SLICE_NUMBERS = 1000
LISTED_HASH_CHARS = 12
"""How much of a commit's hash `commit_facts` has."""

# The fields by which each type can be looked up. The first is among its `KEYS`.
_FIELDS = {
    "place": ("session_id",),
    "link": ("session_id", "sha"),
    "near_miss": ("session_id",),
    "given": ("session_id", "sha", "number"),
    "pull": ("number", SLICE, "commits", "merge_sha", "head_ref"),
    "pull_details": ("number", SLICE),
    "checks": ("number", SLICE),
    "issue": ("number", SLICE),
}
_HASH_FIELDS = ("sha", "commits", "merge_sha")
_SUMMED_UP = {"given": "session_id"} | {kind: SLICE for kind in _FIELDS if SLICE in _FIELDS[kind]}

_OF_SEGMENT = "SELECT sha FROM commit_facts WHERE segment = :segment"
_OUTDATE_SLICES = f"""UPDATE commit_slices SET file = NULL WHERE from_at IN (
    SELECT (SELECT max(from_at) FROM commit_slices WHERE from_at <= authored_at)
    FROM commit_facts WHERE sha IN ({_OF_SEGMENT}))"""
_OUTDATE_COMMITS = """UPDATE commits SET recorded = 0 WHERE id IN (
    SELECT id FROM commit_facts f CROSS JOIN commits c ON c.sha >= f.sha AND c.sha < f.sha || '~'
    WHERE segment = :segment AND recorded)"""

_Mark = tuple[int, int]
"""Checksums of what a record is about, and of its whole line."""


def topics_of(kind: str, field: str, values: Iterable[Any]) -> set[Topic]:
    """Those of the facts of a type in which a field has one of these values."""
    return Kind(f"{kind} {field}").of_each(_as_compared(field, values))


def topics_of_keys(records: Iterable[Record]) -> set[Topic]:
    """Topics that any later record about the same things has too, even a retraction."""
    keys = ((record, _FIELDS[record["type"]][0]) for record in records)
    return {t for record, key in keys for t in topics_of(record["type"], key, [record[key]])}


class FactIndex:
    """Of all machines. It knows only the facts that were saved by its last `update`."""

    def __init__(self, db: sqlite3.Connection, facts: Facts) -> None:
        self._db, self._facts = db, facts
        self._segments: dict[int, str] = {}
        """By their numbers in the cache."""
        self.update()

    def update(self) -> None:
        """Take in the segments that are new, and drop those that were merged away or are damaged."""
        db, facts = self._db, self._facts
        # The rows have each repository's present name, so after a rename all segments are new.
        present = {f"{segment} {facts.viewpoint}": segment for segment in facts.segments()}
        numbers = dict(db.execute("SELECT name, id FROM fact_segments"))
        dropped = self._drop([numbers[name] for name in numbers.keys() - present.keys()])
        lost = {about for about, _ in dropped}
        for name in sorted(present.keys() - numbers.keys()):
            numbers[name], marks = self._add(name, present[name], dropped)
            lost.difference_update(about for about, _ in marks)
        if lost:  # a merge loses none, and it is too late to read what these were about
            memos.outdate_all(db)
        self._segments = {numbers[name]: segment for name, segment in present.items()}

    def save(self) -> None:
        """Save what was put into the facts, and take it in."""
        if self._facts.save():
            self.update()

    def about(self, kind: str, field: str, values: Iterable[Any]) -> list[Record]:
        """Each machine's last record of the things that have such a value, or its retraction."""
        wanted = _as_compared(field, values)
        ask = f"SELECT DISTINCT segment, line FROM fact_topics WHERE topic IN {EACH}"
        rows = self._db.execute(ask, (listed(topics_of(kind, field, wanted)),))
        found = [record for record in self.at_lines(rows) if record["type"] == kind]
        if found and not _is_key(kind, field):  # a later record may have another value
            key = _FIELDS[kind][0]
            found = self.about(kind, key, {record[key] for record in found})
        return [r for r in found if _as_compared(field, _values(r, field)) & wanted]

    def at_lines(self, rows: Iterable[tuple[int, int]]) -> list[Record]:
        """Of the records in these segments and lines, each machine's last about each thing."""
        numbers = defaultdict(list)
        for segment, line in rows:
            numbers[segment].append(line)
        records: list[Record] = []
        for segment in sorted(numbers):
            lines = self._facts.lines_in(self._segments[segment])
            # They were found to be well formed when they were taken in.
            records += (load_record(lines[number]) for number in numbers[segment])
        return self._facts.latest(records)

    def slices(self, *kinds: str) -> set[int]:
        """Those in which some facts of these types are."""
        return {value for kind in kinds for value in self._summed_up(kind)}

    def sessions_with_given_links(self) -> set[str]:
        return set(self._summed_up("given"))

    def _summed_up(self, kind: str) -> Iterator[Any]:
        for (summary,) in self._db.execute("SELECT summary FROM fact_segments"):
            yield from json.loads(summary).get(kind, ())

    def _drop(self, segments: list[int]) -> set[_Mark]:
        """Returns the marks of their records."""
        db, marks = self._db, array("I")
        for segment in segments:
            self._outdate_commits(segment)
            ask = "SELECT marks FROM fact_segments WHERE id = ?"
            marks.frombytes(db.execute(ask, (segment,)).fetchone()[0])
            db.execute("DELETE FROM fact_segments WHERE id = ?", (segment,))
        for table in ("commit_facts", "fact_topics") if segments else ():
            db.execute(f"DELETE FROM {table} WHERE segment IN {EACH}", (listed(segments),))
        return set(zip(marks[::2], marks[1::2], strict=True))

    def _add(self, name: str, segment: str, dropped: Set[_Mark]) -> tuple[int, list[_Mark]]:
        """Returns its number and its marks. A record that has only moved here outdates no memo."""
        db = self._db
        number = db.execute("INSERT INTO fact_segments (name) VALUES (?)", (name,)).lastrowid or 0
        marks, summary = [], defaultdict(set)
        topic_rows: list[tuple[Topic, int, int]] = []
        commit_rows, changed = [], set()
        for position, line in enumerate(self._facts.lines_in(segment)):
            if not (record := read_line(line)):
                continue
            kind, own_topics = record["type"], _topics(record)
            if kind == COMMIT and _can_be_listed(record):
                commit = (record["sha"][:LISTED_HASH_CHARS], self._facts.repo_of(record))
                commit_rows.append((*commit, number, position, record.get("authored_at")))
            elif kind in _FIELDS:
                topic_rows += ((topic, number, position) for topic in own_topics)
            if kind in _SUMMED_UP:
                summary[kind].update(_values(record, _SUMMED_UP[kind]))
            marks.append((zlib.crc32(ascii(key_of(record)).encode()), zlib.crc32(line)))
            if marks[-1] not in dropped:
                changed |= own_topics
        db.executemany("INSERT INTO fact_topics VALUES (?, ?, ?)", sorted(topic_rows))
        db.executemany("INSERT INTO commit_facts VALUES (?, ?, ?, ?, ?, 0)", commit_rows)
        packed = array("I", (checksum for mark in marks for checksum in mark)).tobytes()
        db.execute(
            "UPDATE fact_segments SET summary = ?, marks = ? WHERE id = ?",
            (json.dumps(summary, default=sorted), packed, number),
        )
        memos.outdate(db, changed)
        if commit_rows:
            self._outdate_commits(number)
        return number, marks

    def _outdate_commits(self, segment: int) -> None:
        for statement in (_OUTDATE_SLICES, _OUTDATE_COMMITS):
            self._db.execute(statement, {"segment": segment})


def _as_compared(field: str, values: Iterable[Any]) -> set[Any]:
    """A hash counts by its start."""
    return {sha[:SHORT_HASH_CHARS] for sha in values} if field in _HASH_FIELDS else set(values)


def _is_key(kind: str, field: str) -> bool:
    return field == SLICE or field in KEYS[kind]


def _values(record: Record, field: str) -> list[Any]:
    if field == SLICE:
        return [record["number"] // SLICE_NUMBERS]
    if record.get("gone") and not _is_key(record["type"], field):
        return []
    value = record[field]
    return [] if value is None else value if isinstance(value, list) else [value]


def _topics(record: Record) -> set[Topic]:
    kind = record["type"]
    if kind == COMMIT and record.get("gone"):
        return topics.COMMIT.of_hashes([record["sha"]])
    if kind == COMMIT and _can_be_listed(record):
        return topics.of_commit(record["sha"], record["authored_at"], record["committed_at"])
    fields = _FIELDS.get(kind, ())
    return {topic for field in fields for topic in topics_of(kind, field, _values(record, field))}


def _can_be_listed(record: Record) -> bool:
    """Git gives no other kind of name or time, but a fact from another machine may hold anything."""
    times = (record.get(field, 0) for field in ("authored_at", "committed_at"))
    names = record["repo"] + record["sha"]
    return all(type(at) is int and abs(at) < NEVER for at in times) and valid_utf8(names) == names
