"""Finding the facts about some sessions, commits or PRs, so that a run need not parse the others.

The cache tells in which line of which segment each one is. Whatever was made from a fact is marked
as out of date when the fact comes or goes.
"""

import json
import sqlite3
import zlib
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any

from hindlog.base.text import valid_utf8
from hindlog.linking.cache import memos, topics
from hindlog.linking.cache.index import EACH, STARTS_WITH_EACH, listed
from hindlog.linking.cache.topics import SHORT_HASH_CHARS, Kind, Topic
from hindlog.linking.facts.log import Facts, key_of, read_line
from hindlog.linking.facts.names import RELEASE, RENAME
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

_OUTDATE_SLICES = f"""UPDATE commit_slices SET file = NULL WHERE from_at IN (
    SELECT (SELECT max(from_at) FROM commit_slices WHERE from_at <= authored_at)
    FROM commit_facts WHERE sha IN {EACH})"""
_OUTDATE_COMMITS = f"""UPDATE commits SET recorded = 0 WHERE id IN (
    SELECT commits.id FROM {STARTS_WITH_EACH.format(table="commits")} WHERE recorded)"""

_Mark = tuple[int, int]
"""Checksums of what a record is about, and of all that it says from the present viewpoint."""


def topics_of(kind: str, field: str, values: Iterable[Any]) -> set[Topic]:
    """Those of the facts of a type in which a field has one of these values."""
    return Kind(f"{kind} {field}").of_each(_as_compared(field, values))


def topics_of_keys(kind: str, field: str, found: Iterable[Record]) -> set[Topic]:
    """Besides those looked for, the topics that a later record about the same things is sure to have."""
    key = _FIELDS[kind][0]
    return set() if _is_key(kind, field) else topics_of(kind, key, (each[key] for each in found))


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
        gone = [numbers[name] for name in numbers.keys() - present.keys()]
        marks_gone = {mark for segment in gone for mark in self._marks_of(segment)}
        lost = {about for about, _ in marks_gone}
        for name in sorted(present.keys() - numbers.keys()):
            numbers[name] = self._add(name, present[name], marks_gone)
            lost.difference_update(about for about, _ in self._marks_of(numbers[name]))
        if gone:
            self._drop(gone)
        if lost:  # a merge loses none, and it is too late to read what these were about
            memos.outdate_all(db)
            db.execute("UPDATE commit_slices SET file = NULL")
            db.execute("UPDATE commits SET recorded = 0")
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

    def _marks_of(self, segment: int) -> Iterator[_Mark]:
        ask = "SELECT marks FROM fact_segments WHERE id = ?"
        checksums = array("I", self._db.execute(ask, (segment,)).fetchone()[0])
        return zip(checksums[::2], checksums[1::2], strict=True)

    def _drop(self, segments: list[int]) -> None:
        self._db.execute(f"DELETE FROM fact_segments WHERE id IN {EACH}", (listed(segments),))
        for table in ("commit_facts", "fact_topics"):
            self._db.execute(f"DELETE FROM {table} WHERE segment IN {EACH}", (listed(segments),))

    def _add(self, name: str, segment: str, marks_gone: Set[_Mark]) -> int:
        """Returns its number. A record that has only moved here, as by a merge, outdates nothing."""
        records, checksums, new = {}, array("I"), []
        viewpoint = zlib.crc32(self._facts.viewpoint.encode())
        for position, line in enumerate(self._facts.lines_in(segment)):
            if (record := read_line(line)) and _can_be_listed(record):
                records[position] = record
                mark = zlib.crc32(ascii(key_of(record)).encode()), zlib.crc32(line, viewpoint)
                checksums.extend(mark)
                if mark not in marks_gone:
                    new.append(record)
        row = (name, _summary(records.values()), checksums.tobytes())
        added = self._db.execute("INSERT INTO fact_segments VALUES (NULL, ?, ?, ?)", row)
        number = added.lastrowid or 0
        self._list(number, records)
        self._outdate(new)
        return number

    def _list(self, segment: int, by_line: Mapping[int, Record]) -> None:
        commit_rows = []
        topic_rows: list[tuple[Topic, int, int]] = []
        for line, record in by_line.items():
            if record["type"] == COMMIT:
                commit = (record["sha"][:LISTED_HASH_CHARS], self._facts.repo_of(record))
                commit_rows.append((*commit, segment, line, record.get("authored_at")))
            else:
                topic_rows += ((topic, segment, line) for topic in _topics(record))
        self._db.executemany("INSERT INTO commit_facts VALUES (?, ?, ?, ?, ?, 0)", commit_rows)
        self._db.executemany("INSERT INTO fact_topics VALUES (?, ?, ?)", sorted(topic_rows))

    def _outdate(self, records: list[Record]) -> None:
        if any(map(_moves_sessions, records)):
            memos.outdate_all(self._db)
        memos.outdate(self._db, (topic for record in records for topic in _topics(record)))
        shas = listed(r["sha"][:LISTED_HASH_CHARS] for r in records if r["type"] == COMMIT)
        for statement in (_OUTDATE_SLICES, _OUTDATE_COMMITS):
            self._db.execute(statement, (shas,))


def _moves_sessions(record: Record) -> bool:
    """Whether it gives a placement to another repository, or takes one back."""
    is_taken_back = record["type"] == "place" and bool(record.get("gone"))
    return is_taken_back or record["type"] in (RENAME, RELEASE)


def _summary(records: Iterable[Record]) -> str:
    """By type, the values that some records have in their `_SUMMED_UP` field."""
    found = defaultdict(set)
    for record in records:
        if field := _SUMMED_UP.get(record["type"]):
            found[record["type"]].update(_values(record, field))
    return json.dumps(found, default=sorted)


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
    if kind == COMMIT:
        return topics.of_commit(record["sha"], record["authored_at"], record["committed_at"])
    fields = _FIELDS.get(kind, ())
    return {topic for field in fields for topic in topics_of(kind, field, _values(record, field))}


def _can_be_listed(record: Record) -> bool:
    """Git gives no other kind of name or time, but a fact from another machine may hold anything."""
    if record["type"] != COMMIT:
        session_id = record["session_id"] if record["type"] == "given" else ""
        return valid_utf8(session_id) == session_id
    times = (record.get(field, 0) for field in ("authored_at", "committed_at"))
    names = record["repo"] + record["sha"]
    return all(type(at) is int and abs(at) < NEVER for at in times) and valid_utf8(names) == names
