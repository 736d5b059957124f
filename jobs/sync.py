"""The nightly job."""

from dataclasses import dataclass

from hindlog.jobs.archive import ArchiveReport, archive_sources
from hindlog.jobs.progress import Progress, silent
from hindlog.jobs.runs import recorded
from hindlog.store.archive import Archive


@dataclass
class SyncReport:
    archive: ArchiveReport

    @property
    def partial(self) -> bool:
        return self.archive.partial


def sync(archive: Archive, *, offline: bool = False, progress: Progress = silent) -> SyncReport:
    """Archive every agent on this machine."""
    with recorded(archive, "sync") as run, archive.writing():
        report = SyncReport(archive_sources(archive, progress=progress))
        run.note(report.archive)
    return report
