"""What `push` and `pull` share around a merge: its rules, and the tables that follow it."""

from collections.abc import Set
from pathlib import Path

from hindlog.base.errors import Damaged
from hindlog.base.progress import Progress
from hindlog.ingest.tables.refresh import MAKER, TablesReport, update_tables
from hindlog.jobs.link import relink_tables
from hindlog.linking import state
from hindlog.linking.facts.log import belongs_to, current
from hindlog.store.archive import Archive
from hindlog.store.indexes import with_catalog
from hindlog.store.raw import erase
from hindlog.store.raw.catalog import Catalog
from hindlog.store.raw.catalog_layout import holder_of
from hindlog.store.raw.objects import object_name
from hindlog.store.raw.tombstones import in_force
from hindlog.store.raw.versions import Tombstone
from hindlog.store.tables import manifest
from hindlog.store.transfer.listing import Listing
from hindlog.store.transfer.places import Place
from hindlog.store.transfer.plan import FactRules, MergePlan, sized_objects

FACT_RULES = FactRules(current, belongs_to)


def work_folder(archive: Archive) -> Path:
    """Outlives a run, so that the next can go on from it. Deleting it loses nothing."""
    return archive.cache / "transfer"


def confirmed_tombstones(archive: Archive) -> set[Tombstone]:
    """Those in force that the user agreed to on this machine. Needs the lock."""
    return {each for found in with_catalog(archive, erase.confirmed).values() for each in found}


def erase_conflict_copies(folder: Archive, agreed: Set[Tombstone]) -> None:
    """In a folder that is pushed to. Needs the hold on it."""
    if agreed:
        with_catalog(folder, lambda c: erase.erase_conflict_copies(c, in_force(c, among=agreed)))


def changed_files(place: Place, there: Listing) -> list[str]:
    """The damage seen in an encrypted copy, even what this archive could make up for.

    A changed encrypted file may be someone's doing, so it is passed over only when that is asked.
    """
    if not place.key_file:
        return []
    faults = there.damage | {object_name(name): why for name, why in there.bad_objects.items()}
    return [
        f"{there.label}/{name} is damaged: {why}" for name, why in faults.items()
    ] + place.faults()


def refusal(archive: Archive, damage: list[str]) -> Damaged:
    """The error for a merge that found damage. Its advice depends on which side is damaged."""
    if damage[0].startswith(f"{archive.path}/"):
        advice = "`hindlog verify` tells more."
    else:
        advice = "`hindlog push --verify` mends it from a machine that has it."
    more = f", and {len(damage) - 1} more" if len(damage) > 1 else ""
    return Damaged(
        f"{damage[0]}{more}. Nothing was changed. {advice} Or add --skip-damaged to copy the rest."
    )


def expect_objects(archive: Archive, held: Listing, plan: MergePlan) -> None:
    """Before a merge into a folder: mark its catalog and tables as out of date, if need be.

    They notice only new journal records. But when a `forget` was undone, a merge can bring erased
    objects back for records that are there already.
    """
    listed = {sha256 for tombstone in held.tombstones() for sha256 in tombstone.contents}
    once_hidden = {
        version.sha256
        for version in held.versions()
        if version.sha256 in listed or holder_of(version) in plan.once_forgotten
    }
    returning = sized_objects(v for v in plan.versions if v.sha256 in once_hidden)
    if not plan.objects.keys().isdisjoint(returning):
        manifest.publish(archive, MAKER, "", {})
        Catalog.discard(archive)


def update_all_tables(archive: Archive, progress: Progress) -> TablesReport:
    """The transcript tables and the link tables of an archive on a disk. Needs the lock."""
    report = with_catalog(archive, lambda catalog: update_tables(catalog, progress))
    if not manifest.is_current(archive, state.MAKER, state.tables_token(archive)):
        relink_tables(archive, progress)
    return report


def scrub_indexes(archive: Archive) -> None:
    """Call after an erasure, because an index keeps deleted text in its free space."""
    from hindlog.store.tables.ledger import Ledger

    with Ledger(archive) as ledger:
        ledger.vacuum()
    erase.clear_cache(archive, keep=("catalog.sqlite", "ledger.sqlite"))
