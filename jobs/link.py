"""Linking sessions to commits and PRs. Light to import: most runs have no work."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from hindlog.base.config import Config
from hindlog.base.paths import typed_path
from hindlog.base.progress import Progress, silent
from hindlog.ingest.tables.refresh import update_tables
from hindlog.jobs import no_access
from hindlog.linking.fetch import ask_forges, fetch_all
from hindlog.linking.git.read import Git, GitError
from hindlog.linking.state import MAKER, LinkReport, LinkState
from hindlog.store.archive import Archive
from hindlog.store.indexes import with_catalog
from hindlog.store.search.index import update_index
from hindlog.store.tables import manifest

__all__ = ["LinkReport", "add_given_links", "erase_links", "link", "relink_tables", "repo_at"]


def link(
    archive: Archive,
    *,
    repos: Sequence[Path] = (),
    since: datetime | None = None,
    offline: bool = False,
    fetch: bool = False,
    progress: Progress = silent,
) -> LinkReport:
    """Link what is new, in the repositories that sessions worked in, that are known, or given.

    `since` leaves earlier commits for another run. With `offline`, nothing is fetched and no forge
    is asked. A given folder that is no repository is an error if it is the only one.
    """
    report = LinkReport()
    given = _locate(repos, report)
    with archive.require().writing():
        _update_transcript_tables(archive, progress)
        state = LinkState.read(archive)
        if not offline and (fetch or Config().flag("fetch")):
            if not state.clones:  # they must be found before they can be fetched
                state = _run(archive, given, since, report, progress)
            fetch_all(sorted({*state.clones, *given}), report)
        asked: set[str] = set()
        without_token: set[str] = set()
        # A forge is asked about known repositories first, so that one pass does for most runs.
        has_news = not offline and ask_forges(archive, state.forges, asked, without_token, report)
        # A run may find new repositories. Their forges are asked then, and a second run uses that.
        for _ in range(2):
            if has_news or not state.is_current(archive, given, since):
                state = _run(archive, given, since, report, progress)
            if offline or not (
                has_news := ask_forges(archive, state.forges, asked, without_token, report)
            ):
                break
        lacks = no_access.closed_folders([*state.clones, *state.watched])
        lacks += no_access.missing_tokens(without_token)
        report.notes += lacks
        if not offline:
            state.save_forge_progress(archive)
            no_access.write_note(archive, lacks)
        update_index(archive)
    state.fill_report(report)
    return report


def _run(
    archive: Archive,
    given: list[str],
    since: datetime | None,
    report: LinkReport,
    progress: Progress,
) -> LinkState:
    from hindlog.linking.run import run

    return run(archive, given, since, report, progress)


def _locate(repos: Sequence[Path], report: LinkReport) -> list[str]:
    found = []
    for path in repos:
        try:
            found.append(str(Git.at(Path(typed_path(path))).location.main))
        except GitError as error:
            report.failures.append(str(error))
    if repos and not found:
        raise GitError("\n".join(report.failures))
    return found


def _update_transcript_tables(archive: Archive, progress: Progress = silent) -> None:
    with_catalog(archive, lambda catalog: update_tables(catalog, progress))


def relink_tables(archive: Archive, progress: Progress = silent) -> None:
    """Remake the link tables from the facts and the transcript tables, which must be current.

    It uses neither git, the network nor any object. An archive that was never linked is left alone.
    """
    with archive.require().writing():
        if archive.facts.segments() or MAKER in manifest.read_manifest(archive).tokens:
            from hindlog.linking.run import remake_tables

            remake_tables(archive, progress)


def erase_links(archive: Archive, session_ids: Iterable[str]) -> None:
    """Remove all about these top-level sessions from the facts, link tables and link caches."""
    from hindlog.linking.cache import index
    from hindlog.linking.facts.log import erase_sessions

    with archive.require().writing():
        erase_sessions(archive, set(session_ids))
        LinkState.discard(archive)
        index.discard(archive)
        _update_transcript_tables(archive)
        relink_tables(archive)


def add_given_links(archive: Archive, repo_dir: Path, links: Iterable[Mapping[str, Any]]) -> int:
    """Keep links that come from outside as lasting `given` facts. Returns how many were new.

    Each has `session_id`, and either `sha` (in full) or `number`. It may have `role` (by default
    author), `confidence` (likely), `method` (given), `evidence`, `lines_matched`, `lines_total`,
    `first_turn`, `last_turn`, and `calls`: a list of (call_session_id, call_id, lines_matched).
    Malformed ones and those of forgotten sessions are passed over. For its session and target, a
    given link yields only to one as sure that the matcher finds in a lossless transcript.
    The repository is then linked, as by `link`.
    """
    from hindlog.linking.given import record_given

    with archive.require().writing():
        added = record_given(archive, Git.at(repo_dir), links)
        link(archive, repos=[repo_dir], offline=True)
    return added


def repo_at(archive: Archive, directory: Path) -> str | None:
    """What the tables call the repository that holds a directory. It only reads.

    None if it has no remote and no commit. Raises GitError if there is no repository.
    """
    from hindlog.linking.facts.log import Facts
    from hindlog.linking.history.clones import Clone
    from hindlog.linking.history.identity import name_of

    clone = Clone.read(Git.at(directory))
    roots = clone.roots(*LinkState.read(archive).roots.get(clone.path, ()))
    return name_of(clone, roots, Facts(archive))
