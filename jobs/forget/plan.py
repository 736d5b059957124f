"""Working out all that a `forget` would erase, without erasing any of it."""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, field
from typing import NamedTuple

from hindlog.base.config import ExcludedProjects
from hindlog.base.errors import HindlogError
from hindlog.base.progress import Progress
from hindlog.importers.registry import importer_or_unknown, is_known
from hindlog.ingest.admission.rules import Admission
from hindlog.ingest.admission.shared_lines import SharedRecord
from hindlog.jobs.forget.remaining import Remaining, remaining_copies
from hindlog.jobs.forget.scope import Relatives
from hindlog.jobs.forget.shared_files import SharedFiles, Tainted, lines_by_path
from hindlog.store.raw import erase, tombstones
from hindlog.store.raw.catalog import Catalog
from hindlog.store.raw.families import distinct
from hindlog.store.raw.versions import TRANSCRIPT, Version
from hindlog.store.tables.ledger.forks import ForkIndex

EXCLUDED = "//excluded"
"""In each tombstone that `--excluded` writes, so that one undo can lift them all."""


class Request(NamedTuple):
    sessions: Sequence[str] = ()
    pending: bool = False
    """Also those that other machines have forgotten."""
    excluded: bool = False
    """Also all that was archived of the projects that are now excluded."""


class Forgotten(NamedTuple):
    session_id: str
    agent: str | None
    title: str | None
    subagents: int
    files: int
    fork_of: str | None
    """Set for a fork that was not asked for by name."""


@dataclass
class ForgetReport:
    sessions: list[Forgotten] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    """Files that name no session and go too: spilled output, plans, pastes."""
    shared_lines: dict[str, int] = field(default_factory=dict)
    """For each shared file, how many lines leave its archived versions."""
    remaining: list[Remaining] = field(default_factory=list)
    erased: bool = False
    freed_bytes: int | None = None
    conflict_copies: list[str] = field(default_factory=list)
    """Erased too: the copies of the archive's files that a file-sync service had left in it."""


class ForgetPlan:
    """Make it under the lock, with the tables up to date."""

    def __init__(
        self, catalog: Catalog, fork_index: ForkIndex, request: Request, progress: Progress
    ) -> None:
        self.request = request
        self.segments = catalog.segments()
        """The journal that it was made from. With other segments, it must be made again."""
        self._catalog = catalog
        self._relatives = relatives = Relatives(catalog, fork_index, progress)
        self._shared = SharedFiles(catalog)
        self._remaining: list[Remaining] = []
        """What will remain in the archive itself."""
        self.names: dict[str, set[str]] = {}
        """For each top-level session, what its tombstone names."""
        mentioned = (record.holder for record in self._shared.records() if record.holder)
        roots = relatives.resolve(request.sessions, mentioned) if request.sessions else []
        roots += self._pending() if request.pending else []
        roots += self._excluded() if request.excluded else []
        roots = list(dict.fromkeys(roots))
        forks = relatives.forks_of(roots)
        self._take([*roots, *forks])
        self.owner = {name: root for root, names in self.names.items() for name in names}
        self.tainted: list[Tainted] = list(self._shared.tainted(self.owner))
        self.report = self._describe(fork_index, forks)

    def versions(self, root: str) -> list[Version]:
        """The files that go with a session, whole."""
        return [v for name in self.names[root] for v in self._relatives.versions.get(name, ())]

    def _pending(self) -> list[str]:
        confirmed = erase.confirmed(self._catalog)
        waiting = [v for k, v in tombstones.in_force(self._catalog).items() if k not in confirmed]
        # A tombstone's first name is its top-level session.
        return sorted({stone.session_ids[0] for found in waiting for stone in found})

    def _excluded(self) -> list[str]:
        projects = ExcludedProjects()
        if not projects.folders:
            raise HindlogError(
                "No project is excluded. List folders under `exclude` in the config."
            )
        barred = Admission(self._catalog).excluded_in_archive()
        lines = {
            record.holder
            for record in self._shared.records()
            if record.holder and (record.holder in barred or projects.holding(record.owner.cwd))
        }
        present = self._relatives.versions.keys()
        roots = sorted(filter(tombstones.is_session, barred & present))
        rest = (barred & present | lines).difference(*map(self._relatives.sessions_of, roots))
        # A session that only visited the project left lines there, but is not erased for that.
        rest -= {name for name in present if tombstones.is_session(name)}
        self.names |= {root: {EXCLUDED} for root in roots}
        if rest:
            self.names[EXCLUDED] = rest
        return [*roots, EXCLUDED] if rest else roots

    def _take(self, roots: list[str]) -> None:
        """Fill `names` with each family's sessions, and all that an earlier tombstone of it named."""
        standing = tombstones.in_force(self._catalog)
        for root in roots:
            earlier = (s for s in standing.get(root, ()) if s.session_ids[0] == root)
            names = self.names.setdefault(root, set())
            names.update(self._relatives.sessions_of(root), *(s.session_ids for s in earlier))
        if roots:
            self._take_sessionless(roots, forgotten=standing.keys())

    def _take_sessionless(self, roots: list[str], forgotten: Set[str]) -> None:
        """Add the records and files that name no session, but belong to these families alone.

        Say session A is forgotten, and points to a plan and a paste. Session B stays, and points
        to the same paste. The plan goes with A. The paste stays, and is reported as `needed`.
        """
        root_of = {name: root for root, names in self.names.items() for name in names}
        needs = {root: self._relatives.needs_of(root) for root in roots}
        typed_in = {root: self._typed_in(root) for root in roots}
        sessionless = {name for name in self._relatives.versions if not tombstones.is_session(name)}
        needed_by_others: set[str] = set()
        for record in self._shared.records():
            whose = root_of.get(record.holder or "")
            if record.holder and not record.owner.session_id and not whose:
                sessionless.add(record.holder)
                if whose := next((root for root in roots if typed_in[root](record)), None):
                    self.names[whose].add(record.holder)
            if whose:
                needs[whose].update(record.needs)
            else:
                needed_by_others.update(record.needs)
        candidates = set().union(*needs.values()) & (sessionless - forgotten)
        if candidates - needed_by_others:  # only then is it worth reading every other transcript
            agents = self._relatives.agents_of(roots)
            for _, others in self._relatives.others_needs(agents, but=roots):
                needed_by_others |= others
        for root in roots:
            self.names[root] |= needs[root] & (candidates - needed_by_others)
        for name in sorted(candidates & needed_by_others):
            kept = self._relatives.versions.get(name, ())
            self._remaining += [Remaining("needed", version.path) for version in kept]

    def _typed_in(self, root: str) -> Callable[[SharedRecord], bool]:
        """A test of whether a record that names no session came from this one."""
        own = [v for v in self._relatives.versions.get(root, ()) if v.session_id == root]
        files = distinct(self._catalog, [v for v in own if v.role == TRANSCRIPT])
        sound = [self._catalog.archived(v).open for v in files if self._catalog.readable(v)]
        tests = {v.agent: importer_or_unknown(v.agent).typed_in(sound) for v in files}
        return lambda record: record.agent in tests and tests[record.agent](record.fields)

    def _describe(self, fork_index: ForkIndex, forks: dict[str, str]) -> ForgetReport:
        report = ForgetReport(shared_lines=lines_by_path(self.tainted))
        roots = list(filter(tombstones.is_session, self.names))
        for root in roots:
            own = self._relatives.versions.get(root, [])
            report.sessions.append(
                Forgotten(
                    root,
                    own[0].agent if own else None,
                    fork_index.description(root),
                    len(self._relatives.sessions_of(root)) - 1,
                    len({version.slot for version in own}),
                    forks.get(root),
                )
            )
        whole = [version for root in self.names for version in self.versions(root)]
        report.files = sorted({version.path for version in whole if not version.session_id})
        self._remaining += [
            Remaining("title", family)
            for session_id, family in fork_index.title_holders()
            if session_id in self.owner and family not in self.owner
        ]
        self._remaining += [
            Remaining("copied", family) for family in fork_index.sharing_with(roots)
        ]
        unknown = sorted({version.agent for version in whole if not is_known(version.agent)})
        self._remaining += [Remaining("unknown_agent", agent) for agent in unknown]
        self._remaining += [
            Remaining("unreadable", path) for path in sorted(self._shared.unreadable)
        ]
        if self.names:
            shared = [each.version for each in self.tainted]
            report.remaining = remaining_copies(self._catalog.archive, roots, whole, shared)
            report.remaining += dict.fromkeys(self._remaining)
        return report
