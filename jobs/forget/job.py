"""Erasing sessions from the archive, and keeping them out of it."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from hindlog.answers.sessions import resolve_session
from hindlog.base.errors import Damaged, HindlogError, UsageError
from hindlog.base.progress import Progress, silent
from hindlog.ingest.run import archive_sources
from hindlog.ingest.tables.refresh import update_tables
from hindlog.jobs.forget.plan import EXCLUDED, ForgetPlan, ForgetReport, Request
from hindlog.jobs.forget.shared_files import replacements
from hindlog.jobs.link import erase_links, relink_tables
from hindlog.jobs.runs import last_good_run, recent_runs
from hindlog.store.archive import Archive
from hindlog.store.indexes import with_catalog
from hindlog.store.raw import erase, tombstones
from hindlog.store.raw.catalog import Catalog
from hindlog.store.raw.catalog_layout import holder_of
from hindlog.store.raw.versions import Tombstone
from hindlog.store.sparing import keep_spares
from hindlog.store.tables.ledger.forks import ForkIndex


def plan_forget(
    archive: Archive, request: Request, *, save_first: bool = True, progress: Progress = silent
) -> ForgetPlan:
    """What `forget` would erase. The lock is let go, so that a run need not wait for an answer.

    If this machine syncs to the archive, `save_first` does that now: a fork made since the last
    run would otherwise bring the words back with the next.
    """
    if not any(request):
        raise UsageError("Name the sessions to forget, or give --pending or --excluded.")
    with archive.require().writing():
        if save_first and (last_good_run(archive) or any(r.whole for r in recent_runs(archive))):
            archive_sources(archive, progress=progress)
        return with_catalog(archive, partial(_plan, request=request, progress=progress))


def check_forks(plan: ForgetPlan, *, with_forks: bool) -> None:
    forks = [each for each in plan.report.sessions if each.fork_of]
    if forks and not with_forks:
        listing = "".join(f"\n  {each.session_id}" for each in forks)
        raise HindlogError(
            f"Nothing was done. These forks copy or depend on what you would forget:{listing}\n"
            "Add --with-forks to erase them too."
        )


def forget(
    archive: Archive, plan: ForgetPlan, *, with_forks: bool = False, progress: Progress = silent
) -> ForgetReport:
    """Carry a plan out. After an interruption, planning and running it again finishes the work."""
    check_forks(plan, with_forks=with_forks)

    def work(catalog: Catalog) -> ForgetReport:
        fresh = plan
        if catalog.segments() != plan.segments:
            fresh = _plan(catalog, plan.request, progress)
        if fresh.names.keys() != plan.names.keys():
            raise HindlogError("Nothing was done: a run has changed the plan. Run this again.")
        if fresh.names:
            _write_tombstones(catalog, fresh)
        # From here on the work follows from the tombstones, so it finishes earlier attempts too.
        if not (forgotten := erase.confirmed(catalog)):
            return fresh.report
        copies = erase.erase_conflict_copies(catalog, forgotten)
        freed_bytes = erase.erase_objects(catalog) + sum(copies.values())
        update_tables(catalog, progress)
        _erase_derived(archive, set(filter(tombstones.is_session, forgotten)))
        return replace(
            fresh.report,
            erased=True,
            freed_bytes=freed_bytes,
            conflict_copies=sorted(map(str, copies)),
        )

    with archive.require().writing():
        return with_catalog(archive, work)


def undo_forget(archive: Archive, sessions: Sequence[str], *, excluded: bool = False) -> list[str]:
    """Let sessions be archived again, and return their ids. Erased bytes do not come back."""
    if not sessions and not excluded:
        raise UsageError("Name the sessions to allow again. `hindlog forget --list` shows them.")

    def work(catalog: Catalog) -> list[str]:
        standing = tombstones.in_force(catalog)
        ids = set(filter(tombstones.is_session, standing))
        if sessions and not ids:
            raise HindlogError("No session is forgotten, so there is nothing to undo.")
        wanted = {resolve_session(name, ids) for name in sessions}
        wanted.update([EXCLUDED] if excluded else [])
        stones = {s for found in standing.values() for s in found if wanted & {*s.session_ids}}
        names = sorted({name for stone in stones for name in stone.session_ids})
        if names:
            catalog.commit([Tombstone(archive.host, _now(catalog), (*names,), undo=True).record()])
        erase.note_returned(catalog)
        update_tables(catalog)
        relink_tables(archive)
        return sorted(filter(tombstones.is_session, {stone.session_ids[0] for stone in stones}))

    with archive.require().writing():
        return with_catalog(archive, work)


def _plan(catalog: Catalog, request: Request, progress: Progress) -> ForgetPlan:
    if catalog.damage:
        raise Damaged(
            f"{catalog.damage[0]} Nothing is erased while part of the journal cannot be read. "
            "Run `hindlog verify --repair`."
        )
    update_tables(catalog, progress)
    with ForkIndex(catalog.archive) as fork_index:
        return ForgetPlan(catalog, fork_index, request, progress)


def _write_tombstones(catalog: Catalog, plan: ForgetPlan) -> None:
    """One segment has the tombstones and the shared files without the lines, or neither."""
    stones = list(_tombstones(catalog, plan))
    replaced = list(replacements(catalog, plan.tainted, plan.owner))
    # A tombstone voids every stamp, but only these sources need another look.
    stamps = catalog.stamps(catalog.archive.host)
    touched = [version for root in plan.names for version in plan.versions(root)] + replaced
    for version in touched:
        stamps.pop(version.path, None)
    erase.confirm(catalog.archive, stones)
    records = [stone.record() for stone in stones] + [version.record() for version in replaced]
    catalog.commit(records, stamps)


def _tombstones(catalog: Catalog, plan: ForgetPlan) -> Iterator[Tombstone]:
    """One for each family, so that an undo of one leaves the others in force.

    Forgetting again writes a new one, which overrules any undo that is still on its way here.
    """
    host, standing, now_ns = catalog.archive.host, tombstones.in_force(catalog), _now(catalog)
    staying = {v.sha256 for v in catalog.versions() if holder_of(v) not in plan.owner}
    staying -= {each.version.sha256 for each in plan.tainted}
    for root, names in plan.names.items():
        earlier = [stone for stone in standing.get(root, ()) if stone.session_ids[0] == root]
        whole = plan.versions(root)
        tainted = [each.version for each in plan.tainted if not names.isdisjoint(each.holders)]
        contents = {version.sha256 for version in whole + tainted}
        line_contents = {version.sha256 for version in tainted}
        for stone in earlier:
            contents.update(stone.contents)
            if stone.line_contents is None:  # an old record: all but the family's own files
                line_contents.update(set(stone.contents) - {version.sha256 for version in whole})
            else:
                line_contents.update(stone.line_contents)
        yield Tombstone(
            host=host,
            at_ns=max([now_ns, *(version.archived_ns for version in whole + tainted)]),
            session_ids=(root, *sorted(names - {root})),
            # If one of those that stay went missing, that would be damage.
            contents=tuple(sorted(contents - staying)),
            line_contents=tuple(sorted(line_contents - staying)),
        )


def _now(catalog: Catalog) -> int:
    """The latest record counts, so a new one must follow those of a clock that runs ahead."""
    return max([time.time_ns(), *(stone.at_ns + 1 for stone in catalog.tombstones())])


def _erase_derived(archive: Archive, session_ids: Iterable[str]) -> None:
    with ForkIndex(archive) as fork_index:
        fork_index.vacuum()
    erase_links(archive, session_ids)
    # Last, so that no reader fills a cache again from the old tables.
    erase.clear_cache(archive, keep=("catalog.sqlite", "ledger.sqlite"))
    keep_spares(archive)
