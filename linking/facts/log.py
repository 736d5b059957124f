"""The facts: what linking has learned from git and forges, kept because it may not be there later.

A fact is a record such as `{"type": "link", "repo": ..., "sha": ..., "session_id": ..., ...}`. Each
machine appends its own. A machine's later record about the same thing replaces its earlier one, and
one with `gone` retracts it. Unlike the cache, the facts cannot be made again from the transcripts.
"""

import io
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from hindlog.base.batches import batched
from hindlog.base.errors import Damaged
from hindlog.base.streams import decode_frames
from hindlog.linking.facts.names import RELEASE, RENAME, Names
from hindlog.linking.facts.shapes import KEYS, is_well_formed
from hindlog.store.archive import Archive
from hindlog.store.segments import Record, load_record, segment_text

Key = tuple[Any, ...]

_NAMING = (RENAME, RELEASE)
_FEW = (*_NAMING, "linked", "clone", "forge")
"""The types that every run needs whole. The others grow with the archive: see `FactIndex`."""
_TYPE_FIRST = re.compile(rb'\{"type":"(\w+)",')
# These keep a segment to a few megabytes of text, so that looking one fact up is cheap.
_RECORDS_PER_SEGMENT = 5000
_MOST_MERGED_BYTES = 512 << 10
_SEGMENTS_HELD = 6


def key_of(record: Record) -> Key:
    """Of the records with one key, the latest counts."""
    return (record["type"], record["host"], *[record[name] for name in KEYS[record["type"]]])


def _is_later(record: Record, other: Record) -> bool:
    if record["at_ns"] != other["at_ns"]:
        return bool(record["at_ns"] > other["at_ns"])
    return repr(record) > repr(other)  # any rule will do, if all machines apply the same


def current(records: Iterable[Record]) -> Iterator[Record]:
    """The records without those that a later one replaces."""
    kept: dict[Key, Record] = {}
    for record in records:
        if not is_well_formed(record):
            yield record
        elif (key := key_of(record)) not in kept or _is_later(record, kept[key]):
            kept[key] = record
    yield from kept.values()


def read_line(line: bytes) -> Record | None:
    """None unless the line is a well-formed record."""
    record = _parsed(line)
    return record if is_well_formed(record) else None


def _parsed(line: bytes) -> Record:
    try:
        record = load_record(line)
    except (ValueError, RecursionError):
        return {}
    return record if isinstance(record, dict) else {}


def _by_type(text: bytes) -> dict[str, list[bytes]]:
    """A segment's lines. hindlog writes the type first, so that its own need no parsing here."""
    found = defaultdict(list)
    kind, start = "", None
    for line in filter(None, text.split(b"\n")):
        if not (start and line.startswith(start)):  # long runs of lines have one type
            typed = _TYPE_FIRST.match(line)
            start = typed[0] if typed else None
            kind = typed[1].decode() if typed else str(_parsed(line).get("type"))
        found[kind].append(line)
    return found


class _Segment(NamedTuple):
    data: bytes
    """As it is stored, and known to be sound."""
    kinds: set[str]
    few: dict[str, list[bytes]]
    """Its lines of the types in `_FEW`."""


def _read_segment(path: Path) -> _Segment:
    data = path.read_bytes()
    lines = _by_type(segment_text(str(path), data))
    return _Segment(data, set(lines), {kind: lines[kind] for kind in _FEW if kind in lines})


def _text_of(data: bytes) -> bytes:
    return b"".join(decode_frames(io.BytesIO(data)))


class Facts:
    """Every host's facts, with each repository under its present name. Writing needs the lock."""

    def __init__(self, archive: Archive) -> None:
        self.host = archive.host
        self.damage: list[str] = []
        self._log = archive.facts
        self._segments: dict[str, _Segment] = {}
        self._unsaved: list[Record] = []
        self._few: dict[str, dict[Key, Record]] = {}
        """For each type in `_FEW` that was asked for, the latest record of each thing."""
        self._lines = lru_cache(_SEGMENTS_HELD)(lambda data: _text_of(data).split(b"\n"))
        self._read_segments()
        self._learn_names()

    @property
    def viewpoint(self) -> str:
        """Changes when the same records read differently: on another machine, or after a rename."""
        return f"{self.host} {self._names.changed_ns} {self._names.changes}"

    def segments(self) -> list[str]:
        """Without the damaged ones."""
        return list(self._segments)

    def lines_in(self, segment: str) -> list[bytes]:
        """Unparsed. Repositories have the names that they had."""
        return self._lines(self._segments[segment].data)

    def repo_of(self, record: Record) -> str:
        """The present name of a saved record's repository."""
        return self._names.now(record["repo"], record["at_ns"])

    def name_of(self, repo: str) -> str:
        """What a repository is called now."""
        return self._names.now(repo)

    def rename(self, former: str, name: str) -> None:
        """Record that a repository has another name. Its facts move with it."""
        if former == name:
            return
        if (holder := self.name_of(name)) not in (name, former):
            self.release_name(name, holder)
        self._put_name(RENAME, former, name)

    def release_name(self, former: str, name: str) -> None:
        """Record that the repository once called `former` is `name`, and `former` now another one."""
        self._put_name(RELEASE, former, name)

    def all(self, kind: str) -> list[Record]:
        """The facts of a type, oldest first. Several machines may each have one on the same thing."""
        return oldest_first(self._of(kind).values())

    def own(self, kind: str, repo: str | None = None) -> list[Record]:
        """The facts of a type that this machine recorded."""
        return [
            record
            for record in self._of(kind).values()
            if record["host"] == self.host and not record.get("gone")
            if repo is None or record["repo"] == repo
        ]

    def put(self, kind: str, **fields: Any) -> bool:
        """Record a fact, unless this machine already has just that one. True if it is new.

        It reads all facts of the type, so use `put_over` for those that are many.
        """
        before = self._of(kind).get(key_of({"type": kind, "host": self.host, **fields}))
        return self.put_over(before, kind, **fields)

    def put_over(self, before: Record | None, kind: str, **fields: Any) -> bool:
        """Like `put`, for a caller that has looked up this machine's last record of the thing."""
        record = {"type": kind, "host": self.host, **fields}
        if before and before == record | {"at_ns": before["at_ns"]}:
            return False
        self._put(record, before["at_ns"] if before else 0)
        return True

    def _put(self, record: Record, after_ns: int) -> None:
        # Later than what it follows, even if the clock has been set back.
        record["at_ns"] = max(time.time_ns(), after_ns + 1, self._names.changed_ns + 1)
        self._unsaved.append(record)
        if record["type"] in self._few:
            self._few[record["type"]][key_of(record)] = record

    def _put_name(self, kind: str, former: str, name: str) -> None:
        last_ns = max((r["at_ns"] for each in KEYS for r in self._records(each)), default=0)
        self._put({"type": kind, "former": former, "name": name, "host": self.host}, last_ns)
        self._learn_names()

    def retract(self, record: Record) -> None:
        """Take back this machine's last record of some thing."""
        about = {name: record[name] for name in KEYS[record["type"]]}
        self.put_over(record, record["type"], **about, gone=True)

    def save(self) -> bool:
        """False if there was nothing to save."""
        if not self._unsaved:
            return False
        for records in batched(self._unsaved, _RECORDS_PER_SEGMENT):
            self._log.append(self.host, records)
        self._unsaved = []
        if not self.damage:
            self._log.merge(self.host, current, _MOST_MERGED_BYTES)
        self._read_segments()
        return True

    def latest(self, records: Iterable[Record]) -> list[Record]:
        """The latest record of each thing, under its repository's present name."""
        return list(self._by_key(records).values())

    def _read_segments(self) -> None:
        """Those that are new. A damaged one counts as absent."""
        before, self._segments, self.damage = self._segments, {}, []
        for name in self._log.segments():
            try:
                self._segments[name] = before.get(name) or _read_segment(self._log.folder / name)
            except Damaged as error:
                self.damage.append(str(error))

    def _records(self, kind: str) -> Iterator[Record]:
        """Saved or not, each under the name that its repository had."""
        for data, kinds, few in self._segments.values():
            if kind in kinds:
                lines = few.get(kind) or _by_type(_text_of(data))[kind]
                yield from (r for r in map(read_line, lines) if r and r["type"] == kind)
        yield from (record for record in self._unsaved if record["type"] == kind)

    def _of(self, kind: str) -> dict[Key, Record]:
        if kind not in _FEW:
            return self._by_key(self._records(kind))
        if kind not in self._few:
            self._few[kind] = self._by_key(self._records(kind))
        return self._few[kind]

    def _by_key(self, records: Iterable[Record]) -> dict[Key, Record]:
        known: dict[Key, Record] = {}
        for record in map(self._renamed, records):
            if (key := key_of(record)) not in known or _is_later(record, known[key]):
                known[key] = record
        return known

    def _renamed(self, record: Record) -> Record:
        repo = record.get("repo")
        is_renamed = isinstance(repo, str) and repo in self._names.formers
        return record | {"repo": self.repo_of(record)} if is_renamed else record

    def _learn_names(self) -> None:
        self._names = Names([record for kind in _NAMING for record in self._records(kind)])
        self._few = {}
        for kind in KEYS if self._names.released else ():
            self._keep_from_next_holder(kind)

    def _keep_from_next_holder(self, kind: str) -> None:
        """Store this machine's records from under a released name again, under the present name.

        The next repository of that name has a PR 1 too, whose record would replace this one's when
        segments are merged.
        """
        known = self._of(kind)
        for stored in list(self._records(kind)):
            if stored["host"] == self.host and str(stored.get("repo")) in self._names.released:
                record = self._renamed(stored)
                if record["repo"] != stored["repo"] and known[key_of(record)] == record:
                    known[key_of(record)] = copy = record | {"at_ns": record["at_ns"] + 1}
                    self._unsaved.append(copy)


def oldest_first(records: Iterable[Record]) -> list[Record]:
    """Without the retractions."""
    kept = [record for record in records if not record.get("gone")]
    return sorted(kept, key=lambda record: (record["at_ns"], record["host"]))


def belongs_to(record: Record, session_ids: Set[str]) -> bool:
    """Whether a record must go when these sessions are erased."""
    return str(record.get("session_id")) in session_ids


def erase_sessions(archive: Archive, session_ids: Set[str]) -> None:
    """Rewrite every segment that speaks of these sessions, whichever host wrote it."""
    for segment in archive.facts.segments():
        records = archive.facts.read(segment)
        kept = [each for each in records if not belongs_to(each, session_ids)]
        if len(kept) < len(records):
            archive.facts.replace(segment.partition("/")[0], [segment], kept)
