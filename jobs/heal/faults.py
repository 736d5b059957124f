"""Finding out which files are damaged or missing, and whose they are. It only reads."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from hindlog.base.errors import Damaged
from hindlog.store.archive import Archive, is_damaged_marker
from hindlog.store.notes.scrub import ScrubNote
from hindlog.store.raw.catalog import Catalog
from hindlog.store.raw.objects import MISSING, object_name
from hindlog.store.raw.versions import Tombstone, Version
from hindlog.store.segments import segment_text
from hindlog.store.spares import PutBack

_NAMES_SHOWN = 5
_KIND_BY_FOLDER = {
    "format.json": "marker",
    "objects": "object",
    "journal": "segment",
    "facts": "segment",
    "tables": "table",
    "local": "note",
}


class Fault(NamedTuple):
    kind: str
    """`missing_` or `damaged_`, then object, segment, note or marker. Or else damaged_table, or
    damaged_version for a recipe that is wrong."""
    path: str
    """Under the archive."""
    detail: str
    sessions: list[str]
    files: list[str]

    def object_hash(self) -> str | None:
        return Path(self.path).stem if self.kind.endswith("_object") else None

    def describe(self) -> str:
        text = f"{self.kind.replace('_', ' ').capitalize()}: {self.path}: {self.detail}."
        if names := self.sessions or self.files:
            more = len(names) - _NAMES_SHOWN
            others = f" and {more:,} more" if more > 0 else ""
            text += f" It affects {', '.join(names[:_NAMES_SHOWN])}{others}."
        return text


def fault_in(path: str, detail: str, versions: Iterable[Version] = ()) -> Fault:
    """The fault of the file at `path` under the archive, which these versions need."""
    state = "missing" if detail == MISSING else "damaged"
    kind = _KIND_BY_FOLDER.get(path.partition("/")[0], "file")
    versions = list(versions)
    sessions = sorted({version.session_id for version in versions if version.session_id})
    return Fault(f"{state}_{kind}", path, detail, sessions, sorted({v.path for v in versions}))


def put_back_fault(put_back: PutBack) -> Fault:
    return fault_in(put_back.name, MISSING if put_back.was_missing else "its bytes had changed")


def table_fault(archive: Archive, path: Path) -> Fault:
    return fault_in(path.relative_to(archive.path).as_posix(), "`hindlog rebuild` remakes it")


def known_faults(catalog: Catalog, note: ScrubNote) -> list[Fault]:
    """What is damaged now, as far as can be told without reading the whole archive."""
    missing = catalog.needed_objects() - set(catalog.objects.names())
    faults = segment_faults(catalog.archive, catalog.archive.segment_files())
    faults += malformed_records(catalog, faults)
    if suspects := sorted(missing.union(note.damaged)):
        # A run beside this one may have compacted or erased them since `catalog` was opened.
        with Catalog.for_reading(catalog.archive) as newer:
            faults += object_faults(newer, suspects)
    return faults


def malformed_records(catalog: Catalog, known: list[Fault]) -> list[Fault]:
    """What else the catalog could not read of the journal: records in segments that are whole."""
    names = [Path(fault.path).name for fault in known]
    others = (text for text in catalog.damage if not any(name in text for name in names))
    return [fault_in("journal", text.rstrip(".")) for text in others]


def marker_faults(archive: Archive) -> list[Fault]:
    marker = archive.read_marker()
    if not is_damaged_marker(marker or b""):
        return []
    return [put_back_fault(PutBack("format.json", was_missing=marker is None))]


def object_faults(catalog: Catalog, names: Iterable[str]) -> list[Fault]:
    """Read these objects. One that no version needs, as after a `forget`, has no fault."""
    broken = {name: detail for name in names if (detail := catalog.objects.fault(name))}
    if not broken:
        return []
    users = defaultdict(list)
    for version in catalog.versions():
        if not broken.keys().isdisjoint(version.objects):
            for name in (catalog.readable(version) or version).objects:
                users[name].append(version)
    return [
        fault_in(object_name(name), detail, users[name])
        for name, detail in broken.items()
        if users[name]
    ]


def segment_faults(archive: Archive, paths: Iterable[Path]) -> list[Fault]:
    """Read these segments, and also look for any that is missing."""
    found = dict(_unreadable(paths))
    found |= dict.fromkeys(_missing_segments(archive), MISSING)
    return [fault_in(path.relative_to(archive.path).as_posix(), found[path]) for path in found]


def _unreadable(segments: Iterable[Path]) -> Iterator[tuple[Path, str]]:
    for path in segments:
        try:
            segment_text(path.name, path.read_bytes())
        except FileNotFoundError:
            continue  # a writer has merged it away
        except OSError as error:
            yield path, error.strerror or str(error)
        except Damaged as error:
            yield path, str(error).rpartition("is damaged: ")[2].rstrip(".")


def _missing_segments(archive: Archive) -> list[Path]:
    """Those that a spare or the catalog remembers. A writer drops both before it merges one away."""
    logs = (archive.journal.folder, archive.facts.folder)
    spared = {path for path in archive.spares.files() if path.parent.parent in logs}
    missing = {path for path in spared if not path.exists() and archive.spares.read(path)}
    indexed = set(Catalog.cached_segments(archive)).difference(archive.journal.segments())
    if indexed and lost_records(archive):  # else other segments have taken their place
        missing.update(archive.journal.folder / name for name in indexed)
    return sorted(missing)


def lost_records(archive: Archive) -> list[Version | Tombstone]:
    """What the catalog has from an earlier run, and the journal no longer gives."""
    if not (cached := Catalog.as_cached(archive)):
        return []
    with cached, Catalog.from_journal(archive) as journal:
        revisions = {version.key(): version.revision for version in journal.versions(hidden=True)}
        versions = cached.versions(hidden=True)
        tombstones = set(journal.tombstones())
        return [
            *(v for v in versions if revisions.get(v.key(), -1) < v.revision),
            *(each for each in cached.tombstones() if each not in tombstones),
        ]
