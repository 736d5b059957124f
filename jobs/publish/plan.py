"""Working out what `publish` would do. Nothing here writes, and nothing is sent."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hindlog.answers.filters import Filters
from hindlog.answers.sessions import SessionIndex
from hindlog.answers.why.repositories import repo_at
from hindlog.base.errors import HindlogError
from hindlog.base.paths import typed_path
from hindlog.base.progress import Progress, silent
from hindlog.importers.published.format import NOTES_REF, REFS, is_session_id, session_ref
from hindlog.ingest.admission.rules import barred_names
from hindlog.jobs.publish.destination import Destination, find_destination, plain_push_caution
from hindlog.jobs.publish.linked import linked_sessions
from hindlog.jobs.publish.memo import Memo
from hindlog.jobs.publish.preparing import (
    CHANGED,
    NEW,
    UNCHANGED,
    WITHHELD,
    Prepared,
    Preparer,
    SessionReport,
)
from hindlog.linking.git.objects import PendingCommits, object_format, refs_of
from hindlog.linking.git.read import Git
from hindlog.linking.git.remote import Transport
from hindlog.store.archive import Archive
from hindlog.store.notes.publications import places_of
from hindlog.store.raw.catalog import Catalog
from hindlog.store.tables.query import ONE_THREAD, Tables


@dataclass
class PublishReport:
    repo: str
    clone: str
    remote: str | None
    sessions: list[SessionReport] = field(default_factory=list)
    withdrawn: list[str] = field(default_factory=list)
    """Published before, and now forgotten, excluded or left with no turn that may go out."""
    notes: int = 0
    """How many commits these sessions have a note on."""
    cautions: list[str] = field(default_factory=list)
    """Why it needs a confirmation."""


@dataclass
class PublishPlan:
    report: PublishReport
    git: Git
    transport: Transport
    destination: Destination | None
    memo: Memo
    refs: dict[str, str]
    """The clone's, as they were."""
    tips: dict[str, str] = field(default_factory=dict)
    """By session, the commit that its ref is to have."""
    commits: PendingCommits = field(default_factory=PendingCommits)
    """Those that the clone lacks."""
    paragraphs: dict[str, list[bytes]] = field(default_factory=lambda: defaultdict(list))
    """By commit, what its note is to say."""


def plan_publish(
    archive: Archive,
    repo_dir: Path,
    sessions: Sequence[str] = (),
    *,
    filters: Filters | None = None,
    remote: str | None = None,
    allowed: Sequence[Path] = (),
    story: bool = False,
    progress: Progress = silent,
) -> PublishPlan:
    """With no `sessions` and no `filters`, every session that is linked to the repository.

    With `story`, the messages that its story quotes from unlinked turns go out too.
    """
    git = Git.at(repo_dir)
    transport, top = Transport(git.location), git.location.top
    with Tables(archive, ONE_THREAD) as tables, Catalog.for_reading(archive) as catalog:
        if not (repo := repo_at(tables, git.location)):
            raise HindlogError(f"No session is linked to {top}. Run `hindlog link` first.")
        destination = None if remote is None else find_destination(transport, top, remote)
        clone = os.path.realpath(git.location.main)
        report = PublishReport(repo, clone, destination.name if destination else None)
        refs = refs_of(git, REFS, NOTES_REF)
        plan = PublishPlan(report, git, transport, destination, Memo(archive, clone), refs)
        # A session that has just been forgotten may still be in the tables.
        barred = barred_names(catalog)
        linked = [s for s in linked_sessions(tables, repo) if s not in barred and is_session_id(s)]
        chosen = _chosen(tables, repo, linked, sessions, filters)
        if chosen:
            preparer = Preparer(
                tables, catalog, plan.memo, plan.commits, repo, _spellings(allowed), story=story
            )
            preparer.learn(linked, progress)
            for each in preparer.prepare(chosen, set(refs.values()), object_format(git), progress):
                _add(plan, archive.host, each)
    withheld = {each.session_id for each in report.sessions if each.status == WITHHELD}
    report.withdrawn = _still_published(archive, plan, barred | withheld)
    report.notes = len(plan.paragraphs)
    if plan.tips:
        cautions = (destination and destination.caution, plain_push_caution(transport))
        report.cautions = list(filter(None, cautions))
    return plan


def _spellings(folders: Sequence[Path]) -> set[str]:
    """A transcript may name a folder through a symbolic link, or by where that leads."""
    expanded = [typed_path(folder) for folder in folders]
    return {*map(os.path.abspath, expanded), *map(os.path.realpath, expanded)}


def _still_published(archive: Archive, plan: PublishPlan, session_ids: set[str]) -> list[str]:
    """Those of which something may remain in the clone or at the remote."""
    refs = set(plan.refs)
    if plan.destination:
        refs.update(plan.destination.refs)
    # After an interrupted withdrawal the ref may be gone and the notes not.
    recorded = places_of(archive, session_ids)
    return [
        session_id
        for session_id in sorted(session_ids)
        if session_ref(archive.host, session_id) in refs
        or {plan.report.clone, plan.report.remote}.intersection(recorded.get(session_id, ()))
    ]


def _chosen(
    tables: Tables, repo: str, linked: list[str], names: Sequence[str], filters: Filters | None
) -> list[str]:
    wanted = set(linked_sessions(tables, repo, filters.condition()) if filters else linked)
    if names:
        index = SessionIndex(tables)
        named = {index.root_of(index.resolve(name)) for name in names}
        if unlinked := sorted(named.difference(linked)):
            raise HindlogError(
                f"{unlinked[0]} is linked to no commit or PR of {repo}, or is only a redacted "
                "copy, so it has nothing to publish. `hindlog export` shares any session."
            )
        wanted &= named
    return [session_id for session_id in linked if session_id in wanted]


def _add(plan: PublishPlan, host: str, prepared: Prepared) -> None:
    report = prepared.report
    plan.report.sessions.append(report)
    if not prepared.tip:
        return
    report.ref = session_ref(host, report.session_id)
    refs = plan.destination.refs if plan.destination else plan.refs
    if not refs.get(report.ref):
        report.status = NEW
    elif refs[report.ref] == prepared.tip:
        report.status = UNCHANGED
    else:
        report.status = CHANGED
    plan.tips[report.session_id] = prepared.tip
    for paragraph in prepared.paragraphs:
        plan.paragraphs[paragraph.sha].append(paragraph.text.encode())
