"""The tables in a bucket: one snapshot of every machine's sessions there.

While one archive alone feeds the bucket, they are that archive's own tables. From then on they are
made as any archive's are, in a working copy that has the bucket's journal, facts and tables but
only the objects of the families that changed. Their ledger travels with them, so that each push
rewrites only the parts that it touches, whoever made them.
"""

import hashlib
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from hindlog.base import disk
from hindlog.base.errors import Damaged, HindlogError
from hindlog.base.progress import Progress
from hindlog.ingest.tables.inputs import archived_families, rules_version
from hindlog.ingest.tables.refresh import update_tables
from hindlog.jobs.link import relink_tables
from hindlog.jobs.transfer.addresses import writer_name
from hindlog.jobs.transfer.merging import update_all_tables
from hindlog.store.archive import Archive
from hindlog.store.indexes import discard_indexes
from hindlog.store.raw.catalog import Catalog
from hindlog.store.raw.catalog_layout import holder_of
from hindlog.store.raw.objects import object_name
from hindlog.store.raw.versions import Version
from hindlog.store.tables import manifest, parquet, views
from hindlog.store.tables.ledger import Ledger
from hindlog.store.transfer import bucket_tables
from hindlog.store.transfer.bucket_tables import LEDGER, PublishedTables
from hindlog.store.transfer.checks import object_fault
from hindlog.store.transfer.listing import save_segments
from hindlog.store.transfer.merge import Merge
from hindlog.store.transfer.places import Folder, content_chunks
from hindlog.store.transfer.plan import MergePlan, sized_objects


class Snapshot:
    """The tables for what `merge` has left in a bucket. `work` is the working copy."""

    def __init__(
        self, merge: Merge, archive: Archive, work: Archive, plan: MergePlan, *, verify: bool
    ) -> None:
        self.damage: list[str] = []
        self._place = merge.target.place
        self._own, self._there = merge.source.listing, merge.target.listing
        self._added_objects = merge.source.added_objects
        self._archive = archive
        self._work = work
        self._plan = plan
        self._asked: set[str] = set()
        self._me = writer_name(archive)
        inputs = repr((sorted(self._there.segments), len(plan.versions), rules_version()))
        self._token = hashlib.sha256(inputs.encode()).hexdigest()
        self._present = bucket_tables.present_files(self._place)
        self._published = bucket_tables.read_published(self._place)
        self._sound = bucket_tables.sound_files(self._place, self._published, self._present, verify)

    def is_current(self) -> bool:
        whole = self._published.files.keys() == self._sound == self._present.keys()
        return whole and self._published.made_from == self._token

    def publish(self, progress: Progress) -> int:
        """Needs the hold on the bucket. Returns the bytes sent."""
        own, work = self._own, self._work
        # A file that has decayed here differs from the bucket's, and would be sent in its place.
        if manifest.drop_damaged(self._archive, manifest.table_files(self._archive)):
            update_all_tables(self._archive, progress)
        if (
            self._published.only_from in (self._me, "")
            and own.segments.keys() >= self._there.segments.keys()
            and not (own.damage or self._plan.lacking)
        ):
            self.damage = update_all_tables(self._archive, progress).damage
            return self._send(self._archive, progress)
        save_segments(self._there, Folder(work, trusted=True))
        with work.writing():
            try:
                if not self._update_shared(progress):
                    self._start_from_own()
                    self._update(progress)
            finally:
                shutil.rmtree(work.path / "objects", ignore_errors=True)
            return self._send(work, progress)

    def _send(self, made_in: Archive, progress: Progress) -> int:
        listed = manifest.read_manifest(made_in).files
        paths = [made_in.tables / table / name for table in listed for name in listed[table]]
        # Other engines need a file to learn a table's columns, also when it has no rows.
        spare = Archive(made_in.tmp / "empty")
        disk.make_folder(spare.tmp)
        for table in views.STORED.values():
            if not listed.get(table.name):
                paths.append(spare.tables / table.name / parquet.write_whole(spare, table, []))
        files = {f"tables/{path.parent.name}/{path.name}": path for path in paths}
        if shared := made_in is self._work:
            files |= bucket_tables.pack_ledger(made_in)
        after = PublishedTables(
            files={},
            made_from="" if self.damage else self._token,
            only_from=None if shared else self._me,
        )
        kept = {name: self._published.files[name] for name in self._sound}
        return bucket_tables.send(self._place, files, kept, after, progress)

    def _update_shared(self, progress: Progress) -> bool:
        """False if the bucket has no tables to go on from."""
        if not bucket_tables.fetch(self._place, self._work, self._published, self._sound, progress):
            return False
        try:
            self._update(progress)
        except (HindlogError, OSError):
            raise
        except Exception:  # another machine wrote that ledger, so it may hold anything
            return False
        return True

    def _start_from_own(self) -> None:
        shutil.rmtree(self._work.tables, ignore_errors=True)
        discard_indexes(self._work)
        with Ledger(self._archive):  # finishes what a killed run left of a transaction
            pass
        disk.write_file(self._work.path / LEDGER, content_chunks(self._archive.path / LEDGER))
        for table, names in manifest.read_manifest(self._archive).files.items():
            for name in names:
                _share(self._archive.tables / table / name, self._work.tables / table / name)

    def _update(self, progress: Progress) -> None:
        # After an undo, whether a version is hidden depends on whether its objects are there.
        listed = {sha256 for tombstone in self._there.tombstones() for sha256 in tombstone.contents}
        named = self._plan.once_forgotten
        undone = [v for v in self._plan.versions if v.sha256 in listed or holder_of(v) in named]
        self._bring(undone, progress)
        if named:
            Catalog.discard(self._work)
        with Catalog.for_writing(self._work) as catalog:
            self._bring(self._needed(catalog), progress)
            while True:
                report = update_tables(catalog, progress)
                # Reading can show that more is needed, such as the history that a fork shares.
                if not self._bring(self._needed(catalog), progress):
                    break
        self.damage = report.damage
        relink_tables(self._work, progress)

    def _needed(self, catalog: Catalog) -> list[Version]:
        """The versions of the families that the next update will read."""
        with Ledger(self._work) as ledger:
            fingerprints, lookups = ledger.fingerprints(), ledger.lookups()
        stale = {
            name: family
            for name, family in archived_families(catalog).items()
            if fingerprints.get(name) != family.fingerprint
        }
        versions = catalog.held_by(holder for family in stale.values() for holder in family.holders)
        for name, lookup in lookups:
            if name in stale:
                versions += catalog.in_slot(lookup.agent, lookup.slot)
        contents = {version.sha256 for version in versions}
        return [version for version in self._plan.versions if version.sha256 in contents]

    def _bring(self, versions: Iterable[Version], progress: Progress) -> bool:
        """Put their objects in the working copy. False if all had been asked for before."""

        sizes = sized_objects(versions)

        def bring(sha256: str) -> None:
            name = object_name(sha256)
            if sha256 in self._own.objects and sha256 not in self._added_objects:
                return _share(self._archive.path / name, self._work.path / name)
            self._work.check_space()
            try:
                limit_bytes = self._there.objects.get(sha256, 0)
                bucket_tables.download(self._place, name, self._work.path / name, limit_bytes)
            except (FileNotFoundError, Damaged):
                return None
            if object_fault(content_chunks(self._work.path / name), sha256, sizes[sha256]):
                (self._work.path / name).unlink()
            return None

        due = [sha256 for sha256 in sizes if sha256 not in self._asked]
        self._asked.update(due)
        for number, _ in enumerate(self._place.each(bring, due), 1):
            progress("Gathering", number, len(due))
        return bool(due)


def _share(source: Path, target: Path) -> None:
    """Objects and parts never change, so a hard link is as good as a copy."""
    target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    try:
        os.link(source, target)
    except FileNotFoundError:
        return  # the update notices
    except OSError:
        shutil.copyfile(source, target)
