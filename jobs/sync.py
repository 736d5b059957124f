"""The nightly job."""

from dataclasses import dataclass

from hindlog.jobs.archive import ArchiveReport, archive_sources
from hindlog.jobs.link import LinkReport, link
from hindlog.jobs.progress import Progress, silent
from hindlog.jobs.runs import in_turn, recorded
from hindlog.store.archive import Archive
from hindlog.store.errors import HindlogError


@dataclass
class SyncReport:
    archive: ArchiveReport
    link: LinkReport

    @property
    def partial(self) -> bool:
        return self.archive.partial or self.link.partial


def sync(archive: Archive, *, offline: bool = False, progress: Progress = silent) -> SyncReport:
    """Archive every agent on this machine, then link. A failure to link leaves the archive saved."""
    with recorded(archive, "sync") as run, in_turn(archive):
        saved = archive_sources(archive, progress=progress)
        try:
            linked = link(archive, offline=offline, progress=progress)
        except HindlogError as error:
            linked = LinkReport(failures=[f"Nothing new was linked. {error}"])
        run.note(saved, shortfall=next(iter(linked.failures), None))
    return SyncReport(saved, linked)
