"""Choosing the sessions whose files at the source may go.

It starts from a scan of the agents' folders, so no path that the journal or a transcript names is
ever touched.
"""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from hindlog.base.errors import Damaged
from hindlog.base.progress import Progress, silent
from hindlog.importers.interface import Identity, Importer, Source
from hindlog.importers.registry import importer_for
from hindlog.importers.sources import open_source
from hindlog.ingest.admission.rules import barred_names
from hindlog.ingest.discover import Root, Survey
from hindlog.ingest.save import open_content
from hindlog.jobs.reclaim import files as reclaim_files
from hindlog.jobs.reclaim.in_use import InUse
from hindlog.jobs.reclaim.second_copy import Sessions, without_second_copy
from hindlog.store.archive import Archive
from hindlog.store.raw.catalog import Catalog
from hindlog.store.raw.families import makes_a_session
from hindlog.store.raw.versions import TRANSCRIPT, Version

RECENT, NOT_ARCHIVED, NO_SECOND_COPY = "recent", "not_archived", "no_second_copy"
IN_USE, NEEDED_BY_FORK, LINKED, UNREADABLE = "in_use", "needed_by_fork", "linked", "unreadable"
CHANGED, DAMAGED, FAILED, KEPT_OUT = "changed", "damaged", "failed", "kept_out"


class Member(NamedTuple):
    importer: Importer
    source: Source
    identity: Identity
    root: str
    """The agent's folder that it lies in."""

    @property
    def files(self) -> list[str]:
        return list(self.importer.files_of(self.source))


@dataclass
class Candidate:
    """One top-level session as it stands at the source, with its subagents and side files."""

    session_id: str
    members: list[Member] = field(default_factory=list)
    versions: dict[str, Version] = field(default_factory=dict)
    """For each member's path, the archived version that equals it."""
    needed_by: set[str] = field(default_factory=set)
    """The forks that point into its files."""
    reason: str | None = None
    """Why it stays."""
    detail: str | None = None

    def keep(self, reason: str, detail: str | None = None) -> None:
        self.reason, self.detail = reason, detail

    def is_session(self) -> bool:
        """False for leftovers: side files or titles, with no conversation."""
        return any(
            makes_a_session(what.role, what.session_id, what.parent_id, source.size_bytes)
            for _, source, what, _ in self.members
        )

    def in_database(self) -> list[Member]:
        """Its transcripts that are rows. Rows that only index a transcript hold nothing back."""
        return [m for m in self.members if not m.files and m.identity.role == TRANSCRIPT]

    def removable(self) -> list[Member]:
        """Transcripts first, so that an interruption leaves no session that resumes by halves.

        While a database has the session it may use the side files, so only older copies of its
        rows go.
        """
        members = [member for member in self.members if member.files]
        if self.in_database():
            members = [member for member in members if member.source.extend]
        return sorted(
            members, key=lambda m: (m.identity.role != TRANSCRIPT, bool(m.identity.parent_id))
        )

    def paths(self) -> list[str]:
        return [path for member in self.removable() for path in member.files]


def choose(
    catalog: Catalog, found: Survey, before_ns: int, *, only_copy: bool, progress: Progress
) -> list[Candidate]:
    """Every session in the agents' folders, forks before what they point into."""
    candidates = _gather(catalog, found)
    for each in candidates:
        if max(member.source.mtime_ns for member in each.members) >= before_ns:
            each.keep(RECENT)
    old = [each for each in candidates if not each.reason]
    if not old:
        return candidates
    in_use, barred = InUse(found.roots), barred_names(catalog)
    for number, each in enumerate(old, 1):
        _judge(catalog, each, found)
        if each.reason in (NOT_ARCHIVED, UNREADABLE) and each.session_id in barred:
            each.keep(KEPT_OUT)
        if not each.reason and in_use.holds(each.session_id, each.paths()):
            each.keep(IN_USE)
        progress("Comparing", number, len(old))
    if not only_copy:
        spare_only_copies(catalog.archive, candidates, progress)
    _find_dependants(candidates, candidates, progress)
    _spare_for_unseen(candidates, found)
    return _forks_first(candidates)


def recheck(catalog: Catalog, now: Survey, before: Survey, candidates: list[Candidate]) -> None:
    """Spare the sessions that have changed since a scan, and those that new forks point into."""
    stamps = {path: each.source.stamp for path, each in before.sources.items()}
    moved = [
        each
        for each in _gather(catalog, now)
        if any(stamps.get(member.source.path) != member.source.stamp for member in each.members)
    ]
    moved_ids = {each.session_id for each in moved}
    for each in candidates:
        if not each.reason and each.session_id in moved_ids:
            each.keep(CHANGED)
    _find_dependants(candidates, moved, silent)
    _spare_for_unseen(candidates, now)


def spare_for_forks(candidate: Candidate, gone: set[str]) -> None:
    if not candidate.reason and (staying := sorted(candidate.needed_by - gone)):
        candidate.keep(NEEDED_BY_FORK, staying[0])


def spare_only_copies(archive: Archive, candidates: list[Candidate], progress: Progress) -> None:
    """Keep the sessions that cannot be read from a second copy now."""
    due = {each.session_id: each for each in candidates if not each.reason}
    sessions: Sessions = {name: list(each.versions.values()) for name, each in due.items()}
    for name, cause in without_second_copy(archive, sessions, progress).items():
        due[name].keep(NO_SECOND_COPY, cause)


def _gather(catalog: Catalog, found: Survey) -> list[Candidate]:
    members = list(_members(catalog, found))
    parents = {m.identity.session_id: m.identity.parent_id for m in members if m.identity.parent_id}
    candidates: dict[str, Candidate] = {}
    for member in members:
        ancestors = [member.identity.session_id or ""]
        while (parent := parents.get(ancestors[-1])) and parent not in ancestors:
            ancestors.append(parent)
        candidates.setdefault(ancestors[-1], Candidate(ancestors[-1])).members.append(member)
    candidates.pop("", None)  # history, memory, plans and the like serve many sessions
    return [candidates[session_id] for session_id in sorted(candidates)]


def _members(catalog: Catalog, found: Survey) -> Iterator[Member]:
    for path, (importer, source) in found.sources.items():
        if not (root := _root_of(path, importer.agent, found.roots)):
            continue
        identity = None
        if known := catalog.at_path(catalog.archive.host, path):
            last = known[-1]
            identity = Identity(last.role, last.name, last.slot, last.session_id, last.parent_id)
        else:
            with suppress(Exception):  # what cannot be identified is never deleted
                identity = importer.identify(source, partial(open_content, source))
        if identity:
            yield Member(importer, source, identity, root)


def _root_of(path: str, agent: str, roots: list[Root]) -> str | None:
    own = (root.path for root in roots if root.agent == agent and root.exists)
    return next((top for top in own if path.startswith((top + os.sep, f"{top}#"))), None)


def _judge(catalog: Catalog, candidate: Candidate, found: Survey) -> None:
    for trouble in found.troubles:
        if trouble.kind == "unreadable" and candidate.session_id in trouble.path:
            return candidate.keep(UNREADABLE, f"{trouble.path}: {trouble.detail}")
    for member in candidate.members:
        agent, source = member.importer.agent, member.source
        if not all(reclaim_files.is_inside(member.root, path) for path in member.files):
            return candidate.keep(LINKED, source.path)
        try:
            version = reclaim_files.archived_as(catalog, agent, member.identity.slot, source)
        except Damaged as error:
            return candidate.keep(DAMAGED, str(error))
        except FileNotFoundError:
            return candidate.keep(CHANGED, source.path)
        except OSError as error:
            return candidate.keep(UNREADABLE, f"{source.path}: {error.strerror or error}")
        if not version:
            return candidate.keep(NOT_ARCHIVED, source.path)
        if not catalog.readable(version):
            return candidate.keep(DAMAGED, f"An object of {source.path} is missing.")
        candidate.versions[source.path] = version
    return None


def _find_dependants(
    candidates: list[Candidate], forks: list[Candidate], progress: Progress
) -> None:
    """Fill `needed_by`. The agent's own files are read, as a fork may not be archived yet."""
    owners: dict[tuple[str, str], list[Candidate]] = defaultdict(list)
    for each in candidates:
        if each.reason:
            continue
        for member in each.removable():
            if member.importer.can_be_needed(member.identity.slot):
                owners[member.importer.agent, member.identity.slot].append(each)
    agents = {agent for agent, _ in owners}
    for number, fork in enumerate(forks, 1):
        for importer, source, identity, _ in fork.members:
            if importer.agent not in agents or identity.role != TRANSCRIPT:
                continue
            try:
                slots = importer.needed_slots(identity.name, partial(open_source, source))
            except OSError:  # it may point into any of them
                slots = {slot for agent, slot in owners if agent == importer.agent}
            for slot in slots:
                for base in owners.get((importer.agent, slot), ()):
                    base.needed_by |= {fork.session_id} - {base.session_id}
        progress("Looking for forks", number, len(forks))


def _spare_for_unseen(candidates: list[Candidate], found: Survey) -> None:
    """Keep all of an agent's folder if part of it is unreadable and may hide a fork of the rest."""
    for root in found.roots:
        if not importer_for(root.agent).forks_by_reference:
            continue
        unseen = (t.path for t in found.troubles if t.kind in ("unreadable", "symlink"))
        if path := next((path for path in unseen if _root_of(path, root.agent, [root])), None):
            for each in candidates:
                if not each.reason and each.members[0].root == root.path:
                    each.keep(NEEDED_BY_FORK, f"perhaps {path}, which cannot be looked into")


def _forks_first(candidates: list[Candidate]) -> list[Candidate]:
    """Order them so that no session is deleted before a fork that points into it.

    If C is a fork of B, and B of A, the order is C, B, A. If C must stay, so do B and A.
    """
    ordered = [each for each in candidates if each.reason]
    waiting = [each for each in candidates if not each.reason]
    gone: set[str] = set()
    while ready := [each for each in waiting if each.needed_by <= gone]:
        ordered += ready
        gone.update(each.session_id for each in ready)
        waiting = [each for each in waiting if each.session_id not in gone]
    for each in waiting:
        spare_for_forks(each, gone)
    return ordered + waiting
