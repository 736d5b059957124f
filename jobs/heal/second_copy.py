"""Re-reading a slice of the second copy, before a routine push.

Every push sends again what is missing there or has another size, but it reads no more than it must.
If the slice shows decay, the push is told to read everything back, and so mends all that is damaged.
"""

from collections.abc import Callable, Mapping
from functools import partial

from hindlog.base.errors import Damaged
from hindlog.base.progress import Progress
from hindlog.jobs.heal.slices import next_slice
from hindlog.jobs.transfer.addresses import Destination, locate
from hindlog.jobs.transfer.push import PushReport, push
from hindlog.store.archive import MARKER, Archive, is_damaged_marker
from hindlog.store.indexes import with_catalog
from hindlog.store.notes.copies import destinations
from hindlog.store.notes.scrub import ScrubNote
from hindlog.store.raw.catalog import Catalog
from hindlog.store.raw.objects import object_name
from hindlog.store.segments import segment_text
from hindlog.store.tables import manifest, seals
from hindlog.store.transfer import bucket_tables
from hindlog.store.transfer.checks import object_fault
from hindlog.store.transfer.listing import segment_sizes
from hindlog.store.transfer.places import MARKER_BYTES, MARKER_NAME, Place

Check = Callable[[], bool]
"""Reads one file, and tells whether it is sound."""


def scrub_and_push(
    archive: Archive, destination: Destination, progress: Progress
) -> tuple[PushReport, list[str]]:
    """Also returns the names of the files that were found damaged there. Needs the archive's lock."""
    note = ScrubNote.read(archive)
    place = locate(archive, *destination, may_make_key=True)
    # Where this machine has not pushed yet, the push itself reads back all that is ours.
    is_known = place.label in destinations(archive)
    sizes, checks = _files_to_check(archive, place) if is_known else ({}, {})
    due = next_slice(checks, sizes.__getitem__, note.cursors.get(place.label))
    results = place.each(lambda name: _passes(checks[name]), due.names)
    damaged = [name for name, is_sound in zip(due.names, results, strict=True) if not is_sound]
    report = push(
        archive,
        place,
        key_file=destination.key_file,
        verify=bool(damaged),
        # One damaged file must not keep every later session from having a second copy.
        skip_damaged=True,
        unattended=True,
        progress=progress,
    )
    note.cursors[place.label] = due.cursor
    note.write(archive)
    return report, damaged


def _files_to_check(archive: Archive, place: Place) -> tuple[dict[str, int], dict[str, Check]]:
    """Their sizes and their checks, by name."""
    _mend_marker(place)
    if not place.is_archive():
        return {}, {}
    sizes = segment_sizes(place)
    checks: dict[str, Check] = {n: partial(_segment_is_sound, place, n, sizes[n]) for n in sizes}
    checks.update(_object_checks(archive, place))
    sizes |= place.files("objects")
    if not place.key_file:
        checks.update(_table_checks(place))
        sizes |= place.files("tables")
    return sizes, {name: check for name, check in checks.items() if name in sizes}


def _mend_marker(place: Place) -> None:
    """A push takes a place without its marker for a stranger's. An encrypted one mends its own."""
    if place.key_file:
        return
    try:
        marker = place.read(MARKER_NAME, MARKER_BYTES)
    except FileNotFoundError:
        marker = b""
    if is_damaged_marker(marker) and segment_sizes(place):
        with place.reserved(lambda: None):
            place.put(MARKER_NAME, MARKER)
            place.settle()


def _object_checks(archive: Archive, place: Place) -> Mapping[str, Check]:
    """Those that this archive has a use for. Other machines look after their own."""

    def is_sound(sha256: str, size_bytes: int) -> bool:
        return not object_fault(place.chunks(object_name(sha256)), sha256, size_bytes)

    needed = with_catalog(archive, Catalog.needed_sizes)
    return {object_name(name): partial(is_sound, name, size) for name, size in needed.items()}


def _table_checks(place: Place) -> Mapping[str, Check]:
    if local := place.local_archive():
        return {
            path.relative_to(local.path).as_posix(): partial(seals.is_sound, path)
            for path in manifest.table_files(local)
        }
    published = bucket_tables.read_published(place).files
    return {name: partial(bucket_tables.holds, place, name, published[name]) for name in published}


def _segment_is_sound(place: Place, name: str, size_bytes: int) -> bool:
    segment_text(name, place.read(name, size_bytes))
    return True


def _passes(check: Check) -> bool:
    try:
        return check()
    except FileNotFoundError:
        return True  # another machine's push has just replaced it
    except Damaged:
        return False
