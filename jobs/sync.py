"""The nightly job."""

from dataclasses import dataclass

from hindlog.jobs.archive import ArchiveReport, archive_sources
from hindlog.jobs.progress import Progress, silent
from hindlog.store.archive import Archive


@dataclass
class SyncReport:
    archive: ArchiveReport

    @property
    def partial(self) -> bool:
        return self.archive.partial


def sync(archive: Archive, *, offline: bool = False, progress: Progress = silent) -> SyncReport:
    """Archive every agent on this machine."""
    with archive.writing():
        return SyncReport(archive_sources(archive, progress=progress))
