"""What `review` does before it answers: save and link what is new, and ask the forge about one PR."""

from dataclasses import dataclass, field
from pathlib import Path

from hindlog.answers.review.branches import branch_tip, current_branch
from hindlog.answers.review.subject import find_subject
from hindlog.answers.why.repositories import UnknownTarget
from hindlog.base.errors import ArchiveBusy, HindlogError
from hindlog.base.paths import expand_home
from hindlog.base.progress import Progress, silent
from hindlog.ingest.run import archive_sources
from hindlog.jobs.link import link, repo_at
from hindlog.linking.facts.log import Facts
from hindlog.linking.forge.refresh import Refreshed, refresh_pull
from hindlog.linking.git.addresses import parse_pull, pull_at
from hindlog.linking.git.read import Location, locate
from hindlog.store.archive import Archive
from hindlog.store.tables.query import Tables
from hindlog.store.tables.sql import one_of

_STALE = "This is what the archive held before, and the latest work may be missing."


@dataclass
class CaughtUp:
    notes: list[str] = field(default_factory=list)
    """What could not be done."""
    forge_failed: bool = False


def clone_for(given_repo: str | None) -> Location | None:
    """The clone that --repo names, or else the one around here."""
    folder = Path(expand_home(given_repo)) if given_repo else Path.cwd()
    return locate(folder) if folder.is_dir() else None


def catch_up(
    archive: Archive,
    target: str | None,
    given_repo: str | None = None,
    *,
    offline: bool = False,
    progress: Progress = silent,
) -> CaughtUp:
    """It never waits for another run.

    Unlike `sync`, it neither checks nor pushes the archive, fetches nothing, and reads no other PR.
    """
    clone = clone_for(given_repo)
    done = CaughtUp()
    notes = done.notes
    try:
        with archive.writing():
            if archive_sources(archive, progress=progress).partial:
                notes.append("Some transcripts could not be read. `hindlog status` tells which.")
            asked = Refreshed() if offline else _ask_forge(archive, target, given_repo, clone)
            if asked.failure:
                notes.append(asked.failure)
                done.forge_failed = True
            repos = [clone.main] if clone else []
            failures = link(archive, repos=repos, offline=True, progress=progress).failures
            notes += [text for text in failures if not clone or str(clone.main) in text]
            if asked.asked and not asked.failure:
                _read_issues(archive, target, given_repo)
    except ArchiveBusy:
        notes.append(f"Another run holds the archive, so nothing new was saved. {_STALE}")
    except (HindlogError, OSError) as error:
        if not archive.exists():
            raise
        notes.append(f"Nothing new was linked. {str(error).removesuffix('.')}. {_STALE}")
    return done


def _ask_forge(
    archive: Archive, target: str | None, given_repo: str | None, clone: Location | None
) -> Refreshed:
    """A commit or a range names no PR, so nothing is asked."""
    number = branch = None
    named = None if clone else given_repo
    if clone and target in (None, "HEAD"):
        branch = current_branch(clone)
    elif clone and target and not target.isdecimal() and branch_tip(clone, target):
        branch = target
    elif target and (pull := pull_at(target) or parse_pull(target)):
        named, number = pull.repo or named, pull.number
    here = repo_at(archive, clone.top) if clone else None
    repo = here if here and not named else _known_repo(archive, named, here)
    if not repo or not (number or branch):
        return Refreshed()
    return refresh_pull(archive, repo, number, branch)


def _read_issues(archive: Archive, target: str | None, given_repo: str | None) -> None:
    """An issue that only a prompt names is not known until the session is linked."""
    with Tables(archive) as tables:
        unread = """FROM issue_links l JOIN issues i ON i.repo = l.issue_repo AND i.number = l.issue
            WHERE i.title IS NULL AND l.repo = l.issue_repo"""
        if not tables.rows(f"SELECT 1 {unread} LIMIT 1"):
            return
        try:
            subject = find_subject(tables, target, given_repo)
        except UnknownTarget:  # the review itself will say so
            return
        rows = tables.rows(
            f"""SELECT DISTINCT l.repo, l.issue {unread} AND {one_of("l.repo", [subject.repo or ""])}
            AND session_id IN (SELECT session_id FROM commit_links
                WHERE {one_of("sha", (commit.sha for commit in subject.commits))})"""
        )
    if rows:
        refresh_pull(archive, rows[0][0], issues=[number for _, number in rows])
        link(archive, offline=True)


def _known_repo(archive: Archive, name: str | None, here: str | None) -> str | None:
    """The one linked repository whose name ends like this. No other host is ever asked."""
    facts = Facts(archive)
    known = {facts.name_of(record["repo"]) for record in facts.all("clone")} | {here or ""}
    fitting = [repo for repo in known if repo and f"/{repo}".endswith(f"/{name or repo}".lower())]
    return fitting[0] if len(fitting) == 1 else None
