"""The facts: what linking has learned from git and forges, kept because it may not be there later.

A fact is a record such as `{"type": "link", "repo": ..., "sha": ..., "session_id": ..., ...}`. Each
machine appends its own. A machine's later record about the same thing replaces its earlier one, and
one with `gone` retracts it. Unlike the cache, the facts cannot be made again from the transcripts.
"""

import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from typing import Any

from hindlog.base.errors import Damaged
from hindlog.linking.facts.names import RELEASE, RENAME, Names
from hindlog.linking.facts.shapes import KEYS, is_well_formed
from hindlog.store.archive import Archive
from hindlog.store.segments import Record, load_record, segment_text

Key = tuple[Any, ...]

_NAMING = (RENAME, RELEASE)
_TYPE_FIRST = re.compile(rb'\{"type":"(\w+)",')
_NUMBER_EARLY = re.compile(rb'\{(?:"\w+":"[^"\\]*",)*"number":(\d{1,18}),')


def _key(record: Record) -> Key:
    return (record["host"], *[record[name] for name in KEYS[record["type"]]])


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
        elif (key := (record["type"], *_key(record))) not in kept or _is_later(record, kept[key]):
            kept[key] = record
    yield from kept.values()


def read_line(line: bytes, kind: str) -> Record | None:
    """None unless the line is a well-formed record of that type."""
    record = _parsed(line)
    return record if record.get("type") == kind and is_well_formed(record) else None


def _parsed(line: bytes) -> Record:
    try:
        record = load_record(line)
    except (ValueError, RecursionError):
        return {}
    return record if isinstance(record, dict) else {}


def _number_of(line: bytes) -> int | None:
    """hindlog writes it before any list or long text, so that its own lines need no parsing here."""
    if found := _NUMBER_EARLY.match(line):
        return int(found[1])
    number = _parsed(line).get("number")
    return number if type(number) is int else None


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


class Facts:
    """Every host's facts, with each repository under its present name. Writing needs the lock.

    The facts of a type are parsed when they are first asked for.
    """

    def __init__(self, archive: Archive) -> None:
        self.host = archive.host
        self.damage: list[str] = []
        self._log = archive.facts
        self._segments: dict[str, dict[str, list[bytes]]] = {}
        """For each segment, its lines by their type. Repositories have the names that they had."""
        self._by_number: dict[str, dict[int, list[bytes]]] = {}
        self._unsaved: list[Record] = []
        self._known: dict[str, dict[Key, Record]] = {}
        """For each type that was asked for, the latest record of each thing."""
        self._read_segments()
        self._learn_names()

    @property
    def viewpoint(self) -> str:
        """Changes when the same records read differently: on another machine, or after a rename."""
        return f"{self.host} {self._names.changed_ns} {self._names.changes}"

    def lines(self, kind: str) -> list[tuple[str, list[bytes]]]:
        """The saved facts of a type, unparsed, each list with the name of its segment."""
        return [(name, lines[kind]) for name, lines in self._segments.items() if kind in lines]

    def lines_by_number(self, kind: str) -> dict[int, list[bytes]]:
        """The saved facts of a type that is about PRs or issues, unparsed."""
        if kind not in self._by_number:
            found = self._by_number[kind] = {}
            for _, lines in self.lines(kind):
                for line in lines:
                    if (number := _number_of(line)) is not None:
                        found.setdefault(number, []).append(line)
        return self._by_number[kind]

    def numbered(self, kind: str, numbers: Iterable[int]) -> list[Record]:
        """Each machine's last saved record of the things with these numbers, or its retraction."""
        lines = [line for number in numbers for line in self.lines_by_number(kind).get(number, ())]
        return list(self.latest(filter(None, (read_line(line, kind) for line in lines))).values())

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
        """Record a fact, unless this machine already has just that one. True if it is new."""
        before = self._of(kind).get(_key({"type": kind, "host": self.host, **fields}))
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
        if record["type"] in self._known:
            self._known[record["type"]][_key(record)] = record

    def _put_name(self, kind: str, former: str, name: str) -> None:
        last_ns = max((r["at_ns"] for each in KEYS for r in self._records(each)), default=0)
        self._put({"type": kind, "former": former, "name": name, "host": self.host}, last_ns)
        self._learn_names()

    def retract(self, record: Record) -> None:
        self.put(record["type"], **{name: record[name] for name in KEYS[record["type"]]}, gone=True)

    def has_unsaved(self, kind: str) -> bool:
        return any(record["type"] == kind for record in self._unsaved)

    def save(self) -> bool:
        """False if there was nothing to save."""
        if not self._log.append(self.host, self._unsaved):
            return False
        self._unsaved = []
        if not self.damage:
            self._log.merge(self.host, current)
        self._read_segments()
        return True

    def _read_segments(self) -> None:
        """Those that are new. A damaged one counts as absent."""
        before, self._segments, self.damage = self._segments, {}, []
        self._by_number = {}
        for segment in self._log.segments():
            path = self._log.folder / segment
            try:
                lines = before.get(segment) or _by_type(segment_text(str(path), path.read_bytes()))
                self._segments[segment] = lines
            except Damaged as error:
                self.damage.append(str(error))

    def _records(self, kind: str) -> Iterator[Record]:
        """Saved or not, each under the name that its repository had."""
        for _, lines in self.lines(kind):
            yield from filter(None, (read_line(line, kind) for line in lines))
        yield from (record for record in self._unsaved if record["type"] == kind)

    def _of(self, kind: str) -> dict[Key, Record]:
        if kind not in self._known:
            self._known[kind] = self.latest(self._records(kind))
        return self._known[kind]

    def latest(self, records: Iterable[Record]) -> dict[Key, Record]:
        """The latest record of each thing, under its repository's present name."""
        known: dict[Key, Record] = {}
        for record in map(self._renamed, records):
            if (key := _key(record)) not in known or _is_later(record, known[key]):
                known[key] = record
        return known

    def _renamed(self, record: Record) -> Record:
        repo = record.get("repo")
        is_renamed = isinstance(repo, str) and repo in self._names.formers
        return record | {"repo": self.repo_of(record)} if is_renamed else record

    def _learn_names(self) -> None:
        self._names = Names([record for kind in _NAMING for record in self._records(kind)])
        self._known = {}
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
                if record["repo"] != stored["repo"] and known[_key(record)] == record:
                    known[_key(record)] = copy = record | {"at_ns": record["at_ns"] + 1}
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
