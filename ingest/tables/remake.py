"""Deciding which families to read and which parts to rewrite, and putting the files in place."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from hindlog.base import disk, workers
from hindlog.base.progress import Progress
from hindlog.ingest.tables import packing
from hindlog.ingest.tables.inputs import archived_families
from hindlog.ingest.tables.parts import FamilyOrder, KeysBySession, PartOrder, make_part
from hindlog.store.notes.scrub import ScrubNote
from hindlog.store.raw.catalog import Catalog
from hindlog.store.tables import parquet, seals, whole_tables
from hindlog.store.tables.ledger import FamilyState, Ledger, ProblemRow
from hindlog.store.tables.schema import EVENT_TABLES


class MadeTables(NamedTuple):
    files: dict[str, list[str]]
    """Each table's file names. Queries see them once the manifest lists them."""
    complete: bool
    """False if an object was missing or damaged."""
    families_read: int
    new_problems: dict[str, int]
    damage: list[str]


def remake_tables(catalog: Catalog, progress: Progress) -> MadeTables:
    """Write the files that are out of date, beside the old ones. Needs the lock."""
    with Ledger(catalog.archive) as ledger:
        known = {problem.key() for problem in ledger.problems()}
        events = _EventTables(catalog, ledger, progress)
        events.update()
        files = events.put_in_place() | whole_tables.write_all(catalog, ledger)
        ledger.commit()
        problems = ledger.problems()
    new = Counter(problem.kind for problem in problems if problem.key() not in known)
    return MadeTables(
        files,
        events.complete,
        families_read=len(events.families_read),
        new_problems=dict(sorted(new.items())),
        damage=list(_damage(catalog, problems)),
    )


def _damage(catalog: Catalog, problems: list[ProblemRow]) -> Iterator[str]:
    """Without the losses that the user has accepted. They stay in the `problems` table."""
    note = ScrubNote.read(catalog.archive)
    for problem in problems:
        if problem.kind == "damaged_object" and problem.source_sha256:
            versions = catalog.with_content(problem.source_sha256)
            if not any(note.has_given_up((catalog.readable(v) or v).objects) for v in versions):
                yield problem.detail


class _EventTables:
    """`messages`, `tool_calls`, `edits` and `usage`, which are large and so are kept in parts."""

    def __init__(self, catalog: Catalog, ledger: Ledger, progress: Progress) -> None:
        self._catalog = catalog
        self._ledger = ledger
        self._progress = progress
        self._archived = archived_families(catalog)
        self._parts = ledger.parts()
        """The tables in which each part has a file."""
        self._unplaced: dict[str, dict[str, Path]] = {}
        """By part and table, the new files. They are in `tmp` until `put_in_place`."""
        self.families_read: set[str] = set()
        self.complete = True

    def update(self) -> None:
        """Read the stale families, in at most two rounds.

        Forks share records, and each record must be in the tables once. Round 1 learns who owns
        each; round 2 rewrites the families whose share has changed. Say that B is a new fork of
        A. Round 1 reads B whole, and the ledger finds that A owns the start of it. Round 2 reads
        B again, without those records. A family reports all its keys in either round, so the
        owners stay the same and no third round is needed.
        """
        stale = self._stale_families()
        while stale:
            self._redo(stale)
            workers.make_room()  # to compare all the new keys
            disturbed = self._ledger.take_disturbed()
            owned_elsewhere = self._ledger.keys_owned_elsewhere(disturbed)
            stale = {
                family
                for family, state in self._ledger.states_of(disturbed).items()
                if state.left_out_digest != _digest(owned_elsewhere.get(family))
            }

    def put_in_place(self) -> dict[str, list[str]]:
        """Move the new parts into the tables' folders. Returns each table's file names."""
        archive = self._catalog.archive
        names: dict[str, list[str]] = {table.name: [] for table in EVENT_TABLES}
        for part, tables in self._ledger.parts().items():
            for table, path in self._unplaced.get(part, {}).items():
                disk.make_folder(archive.tables / table)
                disk.rename(path, archive.tables / table / _file_name(part))
            for table in tables:
                names[table].append(_file_name(part))
        for each in EVENT_TABLES:
            if not names[each.name]:  # other engines need a file to learn a table's columns
                names[each.name] = [parquet.write_whole(archive, each, [])]
        return names

    def _files(self, part: str) -> dict[str, Path]:
        """By table."""
        if part in self._unplaced:
            return self._unplaced[part]
        folder = self._catalog.archive.tables
        return {table: folder / table / _file_name(part) for table in self._parts[part]}

    def _stale_families(self) -> set[str]:
        """Those that are new, gone or changed, that looked up a changed file, or lost their part."""
        known = self._ledger.fingerprints()
        stale = known.keys() - self._archived.keys()
        stale.update(
            family
            for family, archived in self._archived.items()
            if known.get(family) != archived.fingerprint
        )
        stale.update(
            family
            for family, lookup in self._ledger.lookups()
            if self._catalog.slot_fingerprint(lookup.agent, lookup.slot) != lookup.fingerprint
        )
        folder = self._catalog.archive.tables
        present = {table.name: set(disk.list_folder(folder / table.name)) for table in EVENT_TABLES}
        missing = {
            part
            for part, tables in self._parts.items()
            for table in tables
            if _file_name(part) not in present[table]
        }
        stale.update(self._ledger.families_in(missing))
        return stale

    def _redo(self, stale: set[str]) -> None:
        """Drop the stale families' rows, and read again those that are still archived."""
        bins, remaining = self._choose_parts(stale)
        owned_elsewhere = self._ledger.keys_owned_elsewhere(stale)
        earlier = self._ledger.claims_of(stale)
        if not stale <= self._archived.keys():  # a title may be that of a session just forgotten
            earlier = {family: claims._replace(titles=[]) for family, claims in earlier.items()}
        self._ledger.remove_families(stale)
        for part in self._ledger.parts().keys() - remaining.keys():
            self._ledger.remove_part(part)
        families = [family for each in bins for family in each.families]
        orders = [self._order(each, stale, owned_elsewhere) for each in bins]
        replaced = {order.name: each.parts for order, each in zip(orders, bins, strict=True)}
        total_bytes = sum(self._archived[family].weight for family in families)
        done_bytes = 0
        self._progress("Reading", done_bytes, total_bytes)
        carried_weight = sum(remaining[part] for each in bins for part in each.parts)
        processes = self._processes(stale, carried_weight)
        for order, made in workers.run_all(make_part, orders, processes):
            self._unplaced[order.name] = made.files
            self._ledger.add_part(order.name, list(made.files), replaces=replaced[order.name])
            for reading in made.readings:
                archived = self._archived[reading.family]
                state = FamilyState(
                    fingerprint=archived.fingerprint if reading.complete else "",
                    left_out_digest=_digest(owned_elsewhere.get(reading.family)),
                    part=order.name,
                    weight=archived.weight,
                )
                self._ledger.add_family(reading, state)
                if not reading.complete:
                    self.complete = False
                    if reading.family in earlier:
                        self._ledger.claim_again(reading.family, earlier[reading.family])
                done_bytes += archived.weight
            self._progress("Reading", done_bytes, total_bytes)
        self.families_read.update(families)

    def _processes(self, stale: set[str], carried_weight: int = 0) -> int:
        weights = [self._archived[family].weight for family in stale & self._archived.keys()]
        return packing.processes_for(weights, carried_weight)

    def _choose_parts(self, stale: set[str]) -> tuple[list[packing.Bin], Mapping[str, int]]:
        """The parts to write, and the weights of the old parts that still hold a family.

        Rows cannot be carried over from a damaged part, so its families are added to `stale`.
        """
        archived = self._archived
        while True:
            remaining = self._ledger.weights_without(stale)
            left = {state.part for state in self._ledger.states_of(stale).values()}
            shrunk = left & remaining.keys()
            to_read = sorted(stale & archived.keys(), key=lambda f: (archived[f].mtime_ns, f))
            weighed = [(family, archived[family].weight) for family in to_read]
            bins = packing.pack(remaining, shrunk, weighed, self._processes(stale))
            damaged = {
                part
                for each in bins
                for part in each.parts
                if not all(map(seals.is_sound, self._files(part).values()))
            }
            if not damaged:
                return bins, remaining
            stale.update(self._ledger.families_in(damaged))

    def _order(
        self, contents: packing.Bin, stale: set[str], owned_elsewhere: Mapping[str, KeysBySession]
    ) -> PartOrder:
        families = [
            FamilyOrder(
                family,
                holders=self._archived[family].holders,
                size_bytes=self._archived[family].weight,
                keys_owned_elsewhere=owned_elsewhere.get(family, {}),
            )
            for family in contents.families
        ]
        return PartOrder(
            archive=self._catalog.archive.path,
            name=os.urandom(8).hex(),
            carried=[self._files(part) for part in contents.parts],
            without=stale if contents.parts else set(),
            families=families,
        )


def _file_name(part: str) -> str:
    return f"part-{part}.parquet"


def _digest(keys: KeysBySession | None) -> str:
    if not keys:
        return ""
    ordered = [(session_id, sorted(keys[session_id])) for session_id in sorted(keys)]
    return hashlib.sha256(repr(ordered).encode()).hexdigest()[:16]
