"""Re-reading a slice of the archive, and mending what is damaged. Light to import."""

from __future__ import annotations

import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING

from hindlog.base import disk
from hindlog.base.progress import Progress, silent
from hindlog.jobs.heal import faults
from hindlog.jobs.heal.faults import Fault
from hindlog.jobs.heal.slices import next_slice
from hindlog.store.archive import MARKER, Archive
from hindlog.store.indexes import with_catalog
from hindlog.store.notes.scrub import ScrubNote
from hindlog.store.raw.catalog import Catalog
from hindlog.store.raw.objects import MISSING, Objects, object_name
from hindlog.store.sparing import keep_spares
from hindlog.store.tables import manifest

if TYPE_CHECKING:
    from hindlog.jobs.heal.copies import SecondCopies

_HERE = ""
_REDACTED = "cache/redacted"


@dataclass
class HealReport:
    read_bytes: int = 0
    """The slice of objects and tables, as stored."""
    repaired: list[Fault] = field(default_factory=list)
    repaired_in_second_copy: list[str] = field(default_factory=list)
    recovered_sessions: list[str] = field(default_factory=list)
    """Their records were lost, and their transcripts were found among the objects."""
    faults: list[Fault] = field(default_factory=list)
    """What could not be mended."""
    accepted: list[Fault] = field(default_factory=list)
    """What could not be mended, and the user has given up."""
    failures: list[str] = field(default_factory=list)
    """Why healing itself stopped, as when the disk is full."""


class Healer:
    """The steps of healing, for one run that holds the lock. The caller updates the tables."""

    def __init__(self, archive: Archive, *, offline: bool, progress: Progress = silent) -> None:
        self.report = HealReport()
        self._archive = archive
        self._offline = offline
        self._progress = progress
        self._note = ScrubNote.read(archive)
        self._unnamed: set[str] = set()

    @cached_property
    def _copies(self) -> SecondCopies:
        from hindlog.jobs.heal.copies import SecondCopies

        return SecondCopies(self._archive, offline=self._offline)

    @cached_property
    def _present(self) -> set[str]:
        """The objects as the run found them. Whether one is sound or missing is told by reading it."""
        return set(Objects(self._archive).names())

    def mend_journal(self) -> None:
        """Mend the segments, before anything opens the catalog, which may be needed for that.

        Taking the lock has put back what has a spare. The rest is read here, and gets one.
        """
        archive = self._archive
        self.report.repaired += map(faults.put_back_fault, archive.put_back)
        archive.put_back.clear()
        unspared = set(archive.segment_files()).difference(archive.spares.files())
        found = left = faults.segment_faults(archive, sorted(unspared))
        if found:
            from hindlog.jobs.heal import segments

            segments.from_second_copies(archive, found, self._copies)
            segments.from_catalog(archive, faults.segment_faults(archive, sorted(unspared)))
            left = faults.segment_faults(archive, sorted(unspared))
        self._tell(found, left)
        keep_spares(archive)
        self._fetch_unremembered()
        if unspared and not left:  # facts may have gone with their spares
            from hindlog.jobs.heal.segments import lost_facts

            names = lost_facts(archive, self._copies)
            self.report.repaired += (faults.fault_in(name, MISSING) for name in names)

    def scrub(self, *, everything: bool = False) -> None:
        """Read this run's slice, and what was missing or damaged before. Mend what needs it."""
        with_catalog(self._archive, partial(self._scrub, everything=everything))

    def mend(self, found: list[Fault]) -> None:
        """Mend the objects, versions and tables among the faults that `verify` found."""
        for fault in found:
            if fault.kind == "damaged_table":
                (self._archive.path / fault.path).unlink(missing_ok=True)
        with_catalog(self._archive, partial(self._mend_objects, found=found, accepted_too=True))
        self._note.write(self._archive)

    def recover_unnamed(self) -> None:
        """Call after saving: a source that still exists gives a better record than its object."""
        if not self._unnamed.difference(self._note.unnamed):
            return
        from hindlog.jobs.heal.unnamed import recover_transcripts

        def work(catalog: Catalog) -> None:
            versions = recover_transcripts(catalog, catalog.unnamed_objects())
            sessions = {version.session_id for version in versions if version.session_id}
            self.report.recovered_sessions = sorted(sessions)
            self._note.unnamed = sorted(catalog.unnamed_objects())

        with_catalog(self._archive, work)
        self._note.write(self._archive)

    def accept_loss(self, found: list[Fault]) -> None:
        """Give up what could not be mended, so that it raises no more alarms.

        A damaged segment would hold up `forget` and compaction for ever, so it moves to `cache/`.
        So does a damaged object that no version needs, among the faults that `verify` has `found`.
        """
        archive, report = self._archive, self.report
        self._note.accepted = list(self._note.damaged)
        self._note.write(archive)
        segments = [fault for fault in report.faults if fault.kind == "damaged_segment"]
        unneeded = [fault for fault in found if fault.kind == "damaged_object" and not fault.files]
        for fault in segments + unneeded:
            aside = archive.cache / "given-up" / fault.path
            disk.make_folder(aside.parent)
            with suppress(FileNotFoundError):  # a compaction has removed it meanwhile
                disk.rename(archive.path / fault.path, aside)
        report.accepted, report.faults = report.accepted + report.faults + unneeded, []

    def _fetch_unremembered(self) -> None:
        def work(catalog: Catalog) -> list[str]:
            present, named = self._present, catalog.named_objects()
            self._unnamed = present - named
            new = self._unnamed.difference(self._note.unnamed)
            # A tombstone that is lost leaves the objects that it erased as missing.
            if not new and (named <= present or catalog.needed_objects() <= present):
                return []
            from hindlog.jobs.heal.segments import unremembered

            return unremembered(catalog, new, self._copies)

        for name in with_catalog(self._archive, work):
            self.report.repaired.append(faults.fault_in(name, MISSING))

    def _scrub(self, catalog: Catalog, *, everything: bool) -> None:
        archive, note = self._archive, self._note
        needed = catalog.needed_objects()
        objects = {object_name(name): name for name in needed}
        last = None if everything else note.cursors.get(_HERE)
        due = next_slice([*objects, *self._table_names()], self._size_of, last)
        self.report.read_bytes += sum(map(self._size_of, due.names))

        tables = [archive.path / name for name in due.names if name not in objects]
        for path in manifest.drop_damaged(archive, tables):
            if path.is_relative_to(archive.tables):
                self.report.repaired.append(faults.table_fault(archive, path))

        suspects = {objects[name] for name in due.names if name in objects}
        suspects.update(note.damaged, needed - self._present)
        self._mend_objects(catalog, faults.object_faults(catalog, self._reading(suspects)))
        note.cursors[_HERE] = due.cursor
        note.write(archive)

    def _mend_objects(
        self, catalog: Catalog, found: list[Fault], *, accepted_too: bool = False
    ) -> None:
        note = self._note
        found = [f for f in found if f.object_hash() or f.kind == "damaged_version"]
        if any(accepted_too or not self._is_accepted(fault) for fault in found):
            from hindlog.jobs.heal.objects import ObjectMender

            # First, so that `status` names them even if the disk is too full to mend them.
            note.damaged = sorted({*note.damaged, *filter(None, map(Fault.object_hash, found))})
            note.write(self._archive)
            ObjectMender(catalog, found, self._copies).run(self._progress)
        left = faults.object_faults(catalog, filter(None, map(Fault.object_hash, found)))
        note.damaged = sorted(filter(None, map(Fault.object_hash, left)))
        note.accepted = sorted(set(note.accepted).intersection(note.damaged))
        self._tell(found, left)

    def _is_accepted(self, fault: Fault) -> bool:
        return fault.object_hash() in self._note.accepted

    def _tell(self, found: list[Fault], left: list[Fault]) -> None:
        """Bring the report up to date on the files of `found`."""
        report = self.report
        found_paths, left_paths = ({fault.path for fault in each} for each in (found, left))
        report.repaired += [fault for fault in found if fault.path not in left_paths]
        unmended = [f for f in report.faults + report.accepted if f.path not in found_paths] + left
        report.faults = [fault for fault in unmended if not self._is_accepted(fault)]
        report.accepted = [fault for fault in unmended if self._is_accepted(fault)]

    def _table_names(self) -> list[str]:
        """Also those of the redacted copy in `cache/`, which is laid out as an archive."""
        archive = self._archive
        names = manifest.table_names(archive)
        redacted = Archive(archive.path / _REDACTED)
        if (listed := manifest.table_names(redacted)) and redacted.read_marker() != MARKER:
            shutil.rmtree(redacted.path, ignore_errors=True)
            return names
        return names + [f"{_REDACTED}/{name}" for name in listed]

    def _size_of(self, name: str) -> int:
        with suppress(OSError):
            return (self._archive.path / name).stat().st_size
        return 0

    def _reading(self, names: set[str]) -> Iterable[str]:
        for number, name in enumerate(sorted(names), 1):
            yield name
            self._progress("Re-reading", number, len(names))
