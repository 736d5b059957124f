"""What goes with a session: its subagents, its forks, and the files that only it points to."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from hindlog.answers.sessions import resolve_session
from hindlog.base.errors import Damaged, HindlogError
from hindlog.base.progress import Progress
from hindlog.importers.registry import importer_or_unknown
from hindlog.store.raw import tombstones
from hindlog.store.raw.catalog import Catalog
from hindlog.store.raw.catalog_layout import holder_of
from hindlog.store.raw.catalog_update import PARENT_LINKS
from hindlog.store.raw.families import distinct
from hindlog.store.raw.versions import TRANSCRIPT, Version
from hindlog.store.tables.ledger.forks import ForkIndex


class Relatives:
    """The archive's families, forgotten ones too, so that an unfinished `forget` can go on."""

    def __init__(self, catalog: Catalog, fork_index: ForkIndex, progress: Progress) -> None:
        self._catalog, self._fork_index, self._progress = catalog, fork_index, progress
        self._parents = {child: parent for parent, child in catalog.query(PARENT_LINKS)}
        self._inline = fork_index.roots()
        self.versions: dict[str, list[Version]] = defaultdict(list)
        """By top-level session, or by the name of a file that has no session."""
        for version in catalog.versions(hidden=True):
            self.versions[self.root_of(holder_of(version))].append(version)

    def root_of(self, name: str) -> str:
        """The top-level session. If parents form a cycle, its smallest id stands for it."""
        ancestors = [name]
        while (parent := self._parents.get(ancestors[-1])) and parent not in ancestors:
            ancestors.append(parent)
        root = min(ancestors[ancestors.index(parent) :]) if parent else ancestors[-1]
        return self._inline.get(root, root)

    def sessions_of(self, root: str) -> set[str]:
        inline = (name for name, family in self._inline.items() if family == root)
        return {root, *inline, *map(holder_of, self.versions.get(root, ()))}

    def resolve(self, names: Sequence[str], mentioned: Iterable[str]) -> list[str]:
        """The top-level sessions that the user named. `mentioned` are those in shared files.

        A transcript may have expired unsaved, and its words be in the history or in a fork.
        """
        archived = {holder_of(version) for found in self.versions.values() for version in found}
        known = {*archived, *self.versions, *self._inline, *tombstones.in_force(self._catalog)}
        known.update(mentioned, (source for source, _ in self._fork_index.forks()))
        ids = [resolve_session(name, set(filter(tombstones.is_session, known))) for name in names]
        for session_id in ids:
            if (root := self.root_of(session_id)) in archived and root not in ids:
                raise HindlogError(
                    f"{session_id} is a subagent of {root}, whose transcript repeats what it was "
                    f"asked and what it answered. Forget {root}, and its subagents go with it."
                )
        return list(dict.fromkeys(map(self.root_of, ids)))

    def forks_of(self, roots: Sequence[str]) -> dict[str, str]:
        """Each family that copies or depends on one of these, at any remove, with its source."""
        children = defaultdict(set)
        for session_id, fork in {*self._fork_index.forks(), *self._pointers(roots)}:
            children[self.root_of(session_id)].add(fork)
        forks: dict[str, str] = {}
        pending = list(roots)
        for source in pending:
            new = sorted(children[source].difference(pending))
            forks |= dict.fromkeys(new, source)
            pending += new
        return forks

    def needs_of(self, root: str) -> set[str]:
        """What a family's transcripts point to, named as a file without a session would be."""
        transcripts = [v for v in self.versions.get(root, ()) if v.role == TRANSCRIPT]
        names: set[str] = set()
        for version in distinct(self._catalog, transcripts):
            with suppress(Damaged):
                content = self._catalog.archived(version, check_hash=False).open
                slots = importer_or_unknown(version.agent).needed_slots(version.name, content)
                names.update(tombstones.slot_holder(version.agent, slot) for slot in slots)
        return names

    def others_needs(self, agents: set[str], but: Iterable[str]) -> Iterator[tuple[str, set[str]]]:
        """Reads every transcript of these agents that stays."""
        gone = self._catalog.forgotten().union(but)
        roots = [r for r, found in self.versions.items() if found[0].agent in agents]
        for number, root in enumerate(roots, 1):
            if root not in gone:
                yield root, self.needs_of(root)
            self._progress("Checking other sessions", number, len(roots))

    def agents_of(self, roots: Iterable[str]) -> set[str]:
        return {version.agent for root in roots for version in self.versions.get(root, ())}

    def _pointers(self, roots: Sequence[str]) -> Iterator[tuple[str, str]]:
        """Pairs of a family and a fork that holds no copy of it, only a pointer into its files."""
        agents = {a for a in self.agents_of(roots) if importer_or_unknown(a).forks_by_reference}
        owners = {
            tombstones.slot_holder(version.agent, version.slot): root
            for root, found in self.versions.items()
            for version in found
            if version.agent in agents
        }
        for fork, needs in self.others_needs(agents, but=roots):
            yield from ((owners[name], fork) for name in needs & owners.keys())
