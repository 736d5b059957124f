"""Working out what `publish` would do. Nothing here writes, and nothing is sent."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hindlog.importers.published_format import NOTES_REF, REFS, is_session_id, session_ref
from hindlog.jobs.admission import barred_names
from hindlog.jobs.filters import Filters
from hindlog.jobs.names import resolve_session
from hindlog.jobs.progress import Progress, silent
from hindlog.jobs.provenance.repositories import repo_at
from hindlog.jobs.publish import document
from hindlog.jobs.publish.destination import Destination, find_destination, plain_push_caution
from hindlog.jobs.publish.linked import Boundaries, linked_sessions, read_families
from hindlog.jobs.publish.record import places_of
from hindlog.jobs.publish.turns import Withheld, cut_down
from hindlog.jobs.redaction import Redactor
from hindlog.linking.git import Git
from hindlog.linking.git_objects import object_format, refs_of
from hindlog.linking.transport import Transport
from hindlog.store.archive import Archive
from hindlog.store.catalog import Catalog
from hindlog.store.errors import HindlogError
from hindlog.store.query import Tables

NEW, CHANGED, UNCHANGED, WITHHELD = "new", "changed", "unchanged", "withheld"


@dataclass
class SessionReport:
    session_id: str
    agent: str
    status: str
    """At the remote if there is one, else in the clone. `withheld` if no turn may go out."""
    withheld: list[Withheld]
    turns: list[int] = field(default_factory=list)
    commits: list[str] = field(default_factory=list)
    pull_requests: list[int] = field(default_factory=list)
    size_bytes: int = 0
    redacted: dict[str, int] = field(default_factory=dict)
    """How many places were replaced, by kind of secret."""
    ref: str | None = None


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
class Plan:
    report: PublishReport
    git: Git
    transport: Transport
    destination: Destination | None
    refs: dict[str, str]
    """The clone's, as they were."""
    tips: dict[str, str] = field(default_factory=dict)
    """By session, the commit that its ref is to have."""
    scripts: dict[str, bytes] = field(default_factory=dict)
    """By session, for the commits that the clone lacks."""
    paragraphs: dict[str, list[bytes]] = field(default_factory=lambda: defaultdict(list))


def plan_publish(
    archive: Archive,
    repo_dir: Path,
    sessions: Sequence[str] = (),
    *,
    filters: Filters | None = None,
    remote: str | None = None,
    allowed: Sequence[Path] = (),
    progress: Progress = silent,
) -> Plan:
    """With no `sessions` and no `filters`, every session that is linked to the repository."""
    git = Git.at(repo_dir)
    transport, top = Transport(git.location), git.location.top
    with Tables(archive) as tables, Catalog.for_reading(archive) as catalog:
        if not (repo := repo_at(tables, git.location)):
            raise HindlogError(f"No session is linked to {top}. Run `hindlog link` first.")
        destination = None if remote is None else find_destination(transport, top, remote)
        clone = os.path.realpath(git.location.main)
        report = PublishReport(repo, clone, destination.name if destination else None)
        plan = Plan(report, git, transport, destination, refs_of(git, REFS, NOTES_REF))
        # The tables may not have caught up with a tombstone.
        barred = barred_names(catalog)
        linked = [s for s in linked_sessions(tables, repo) if s not in barred and is_session_id(s)]
        chosen = _chosen(tables, repo, linked, sessions, filters)
        folders = {
            f(os.path.expanduser(p)) for p in allowed for f in (os.path.abspath, os.path.realpath)
        }
        if chosen:
            _add_sessions(plan, archive, tables, linked, chosen, folders, progress)
    present = plan.refs.keys() | (destination.refs if destination else {}).keys()
    unwanted = barred | {each.session_id for each in report.sessions if each.status == WITHHELD}
    # After an interrupted withdrawal the ref may be gone and the notes not.
    recorded = places_of(archive, unwanted)
    report.withdrawn = [
        session_id
        for session_id in sorted(unwanted)
        if session_ref(archive.host, session_id) in present
        or {report.clone, report.remote}.intersection(recorded.get(session_id, ()))
    ]
    report.notes = len(plan.paragraphs)
    if plan.tips:
        cautions = (destination and destination.caution, plain_push_caution(transport))
        report.cautions = list(filter(None, cautions))
    return plan


def _chosen(
    tables: Tables, repo: str, linked: list[str], names: Sequence[str], filters: Filters | None
) -> list[str]:
    wanted = set(linked_sessions(tables, repo, filters.condition()) if filters else linked)
    if names:
        roots = dict(tables.rows("SELECT session_id, root_session_id FROM sessions"))
        named = {roots[resolve_session(name, roots)] for name in names}
        if unlinked := sorted(named.difference(linked)):
            raise HindlogError(
                f"{unlinked[0]} is linked to no commit or PR of {repo}, or is only a redacted "
                "copy, so it has nothing to publish. `hindlog export` shares any session."
            )
        wanted &= named
    return [session_id for session_id in linked if session_id in wanted]


def _add_sessions(
    plan: Plan,
    archive: Archive,
    tables: Tables,
    linked: list[str],
    chosen: list[str],
    allowed: set[str],
    progress: Progress,
) -> None:
    repo, redactor = plan.report.repo, Redactor()
    # A secret that stands bare in a published turn may be recognisable only in some other turn.
    for number, family in enumerate(read_families(tables, repo, linked), 1):
        document.learn(family, redactor)
        progress("Looking for secrets", number, len(linked))
    boundaries, algorithm = Boundaries(tables, repo, allowed), object_format(plan.git)
    for number, whole in enumerate(read_families(tables, repo, chosen), 1):
        progress("Redacting", number, len(chosen))
        session_id = whole.session_id
        family, withheld = cut_down(whole, boundaries.of(session_id))
        report = SessionReport(session_id, whole.root["agent"], WITHHELD, withheld)
        plan.report.sessions.append(report)
        if family.events:
            before = Counter(redactor.counts)
            document.redact(family, redactor)
            report.redacted = dict(sorted((redactor.counts - before).items()))
            report.turns = sorted({row["root_turn"] for row in family.events})
            report.commits = sorted({link["sha"] for link in family.links} - {None})
            report.pull_requests = sorted({link["number"] for link in family.links} - {None})
            ref = report.ref = session_ref(archive.host, session_id)
            commit = document.as_commit(family, repo)
            tip = plan.tips[session_id] = commit.oid(algorithm)
            if plan.refs.get(ref) != tip:
                plan.scripts[session_id] = commit.script()
            there = (plan.destination.refs if plan.destination else plan.refs).get(ref)
            report.status = UNCHANGED if there == tip else CHANGED if there else NEW
            report.size_bytes = commit.size_bytes
            for sha, paragraph in document.paragraphs(family):
                plan.paragraphs[sha].append(paragraph)
        report.withheld = redactor.data(withheld)
