"""Saving every new byte of the agents' files, then bringing the tables up to date."""

import os
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from hindlog.base.config import ExcludedProjects
from hindlog.base.progress import Progress, silent
from hindlog.base.text import valid_utf8
from hindlog.importers.interface import Trouble
from hindlog.ingest.admission.exclusions import noted_stamp
from hindlog.ingest.discover import Found, Root, Survey, survey
from hindlog.ingest.tables.refresh import TablesReport, update_tables
from hindlog.store.archive import Archive
from hindlog.store.indexes import with_catalog
from hindlog.store.raw.catalog import Catalog
from hindlog.store.raw.versions import TroubleRecord
from hindlog.store.search.index import update_index
from hindlog.store.segments import Record

if TYPE_CHECKING:
    from hindlog.ingest.save import SaveResult

# File times are coarse: a file this fresh may change again without its stamp moving.
_FRESH_NS = 2_000_000_000
_COMMIT_SECONDS = 5
_MAX_SURVEYS = 3
_SOURCES_AT_ONCE = 2000
_WORKER_FROM_BYTES = 64 << 20  # so much surely makes two parts of the tables
ALL_SAVED = "All bytes are safe. Making the tables"


@dataclass
class ArchiveReport:
    """What a run did. The counts are of sources: files, and OpenCode sessions."""

    archive: str
    roots: list[Root] = field(default_factory=list)
    new: int = 0
    grown: int = 0
    changed: int = 0
    """Rewritten, not appended to; the earlier version is kept."""
    unchanged: int = 0
    skipped: int = 0
    """Forgotten or excluded."""
    new_bytes: int = 0
    """What the archive did not hold yet, uncompressed."""
    stored_bytes: int = 0
    """What that came to, compressed."""
    source_bytes: int = 0
    """The size of all the sources that were found."""
    unrecognised: list[str] = field(default_factory=list)
    troubles: list[Trouble] = field(default_factory=list)
    problems: dict[str, int] = field(default_factory=dict)
    """By kind, the rows that this run added to the `problems` table."""
    damage: list[str] = field(default_factory=list)
    """What could not be read of the archive itself."""
    not_searched: list[str] = field(default_factory=list)
    """Folders and JSON files beside an agent's folder, of which nothing was saved."""

    @property
    def partial(self) -> bool:
        """Whether something could not be read, though the rest was saved."""
        return bool(self.damage) or any(each.kind == "unreadable" for each in self.troubles)


def archive_sources(
    archive: Archive, paths: Sequence[Path] = (), progress: Progress = silent
) -> ArchiveReport:
    """Archive the given homes, folders and files; with none, every agent on this machine."""
    found: Survey | None = survey(paths, archive.path)
    report = ArchiveReport(str(archive.path))
    until_done = ExitStack()  # ends the workers, if any were started

    def work(catalog: Catalog) -> TablesReport:
        nonlocal found
        for attempt in range(_MAX_SURVEYS):
            # What vanished in mid-run may only have moved, so a further attempt looks again.
            found = found or survey(list(filter(os.path.exists, paths)) or paths, archive.path)
            any_vanished = save_found(catalog, found, report, progress, recount=attempt == 0)
            found = None  # it takes a kilobyte for each source, and the tables need the memory
            if not any_vanished:
                break
        # The journal has every version by now, so whoever stops the run here loses nothing.
        is_all_saved = not any_vanished and not report.partial
        stage = ALL_SAVED if is_all_saved else "Making the tables"
        if report.new_bytes > _WORKER_FROM_BYTES:
            _start_worker(until_done)
        return update_tables(catalog, lambda _, done, total: progress(stage, done, total))

    with archive.writing(), until_done:
        tables = with_catalog(archive, work)
        update_index(archive)
    report.problems, report.damage = tables.problems, tables.damage
    return report


def _start_worker(until_done: ExitStack) -> None:
    """It loads Arrow while this process does, and later helps with the prices and the index."""
    from hindlog.base.workers import Team, cores

    team = until_done.enter_context(Team())
    team.start(min(cores(), 2), "hindlog.ingest.tables.parts")


def save_found(
    catalog: Catalog,
    found: Survey,
    report: ArchiveReport,
    progress: Progress = silent,
    *,
    recount: bool = True,
) -> bool:
    """Save and journal the sources that may have changed. True if any of them had vanished.

    A stamp sums up a source's size, times and inode. A source is due, and is read, unless it has the
    stamp that the catalog kept when it was last saved. `recount` is False for a further survey in
    one run, which would count what the first has saved as unchanged.
    """
    stamps = catalog.stamps(catalog.archive.host)
    if ExcludedProjects().stamp() != noted_stamp(catalog.archive):
        # The `exclude` list has changed. Drop every stamp, so that each source is judged again.
        catalog.commit([], dict.fromkeys(stamps))
        stamps = {}
    due = [each for path, each in found.sources.items() if stamps.get(path) != source_stamp(each)]
    report.roots, report.unrecognised = found.roots, found.unrecognised
    report.not_searched = found.not_searched
    report.source_bytes = sum(each.source.size_bytes for each in found.sources.values())
    report.troubles = list(found.troubles)
    counts = _save_all(catalog, due, report, progress) if due else Counter()
    report.new += counts["new"]
    report.grown += counts["grown"]
    report.changed += counts["changed"]
    report.skipped += counts["skipped"]
    if recount:
        report.unchanged = len(found.sources) - len(due) + counts["unchanged"]
    gone = dict.fromkeys(p for p in stamps if p not in found.sources and found.covers(p))
    troubles = list(_trouble_records(catalog, found, report.troubles))
    if gone or troubles:
        catalog.commit(troubles, gone)
    if counts["new"] or counts["grown"] or counts["changed"]:
        from hindlog.store.raw.compaction import compact

        compact(catalog)
    return bool(counts["vanished"])


def source_stamp(found: Found) -> str:
    """What the catalog keeps for a source that was saved, or passed over on purpose."""
    return f"{found.importer.version}:{found.source.stamp}"


def _save_all(
    catalog: Catalog, due: list[Found], report: ArchiveReport, progress: Progress
) -> Counter[str]:
    """Save on several threads, and journal every few seconds. Returns how many had each status."""
    from concurrent.futures import ThreadPoolExecutor

    from hindlog.base.workers import cores
    from hindlog.ingest.save import VANISHED, SourceSaver

    saver = SourceSaver(catalog, due)
    counts: Counter[str] = Counter()
    records: list[Record] = []
    stamps: dict[str, str | None] = {}
    started_ns, committed = time.time_ns(), time.monotonic()
    done_bytes, due_bytes = 0, sum(each.source.size_bytes for each in due)
    # Oldest first: those are the next that an agent deletes.
    due.sort(key=lambda each: (each.source.mtime_ns, each.source.path))
    # Hashing, zstd and syncing all release the interpreter's lock; one extra thread covers waits.
    threads = ThreadPoolExecutor(cores() + 1)
    try:
        # A source takes three kilobytes while it waits and until it is journalled, so they go in groups.
        for start in range(0, len(due), _SOURCES_AT_ONCE):
            group = due[start : start + _SOURCES_AT_ONCE]
            results = threads.map(lambda each: saver.save(*each), group)
            for each, result in zip(group, results, strict=True):
                _add_result(report, result)
                counts[result.status] += 1
                records += [version.record() for version in result.versions]
                settled = abs(started_ns - each.source.changed_ns) > _FRESH_NS
                trusted = settled and not result.trouble and result.status != VANISHED
                stamps[each.source.path] = source_stamp(each) if trusted else None
                done_bytes += each.source.size_bytes
                progress("Saving", done_bytes, due_bytes)
                if each is group[-1] or time.monotonic() - committed > _COMMIT_SECONDS:
                    catalog.commit(records, stamps)
                    records, stamps, committed = [], {}, time.monotonic()
            saver.note_journalled()
    finally:
        threads.shutdown(cancel_futures=True)
        catalog.commit(records, stamps)  # also on failure: what was saved stays saved
    return counts


def _add_result(report: ArchiveReport, result: "SaveResult") -> None:
    report.new_bytes += result.new_bytes
    report.stored_bytes += sum(version.stored_bytes for version in result.versions)
    if result.trouble:
        report.troubles.append(result.trouble)


def _trouble_records(catalog: Catalog, found: Survey, troubles: list[Trouble]) -> Iterator[Record]:
    """Records for the troubles that are new, and for those that are over.

    A source that was unreadable and has since been deleted stays listed, as its bytes were lost.
    """
    host, now_ns = catalog.archive.host, time.time_ns()
    known = {(each.path, each.kind): each for each in catalog.troubles() if each.host == host}
    for path, kind, detail in troubles:
        before = known.pop((path, kind), None)
        if not before or before.detail != valid_utf8(detail):
            yield TroubleRecord(host, path, kind, valid_utf8(detail), now_ns).record()
    for each in known.values():
        present = each.path in found.sources or os.path.exists(each.path)
        if found.covers(each.path) and (present or each.kind != "unreadable"):
            yield each._replace(at_ns=max(now_ns, each.at_ns + 1), cleared=True).record()
