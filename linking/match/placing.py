"""Deciding which repositories the sessions of one period worked in, from the surest evidence down."""

import zlib
from collections.abc import Mapping, Sequence, Set
from itertools import filterfalse
from typing import NamedTuple

from hindlog.linking.cache import topics
from hindlog.linking.digests.listing import branches_of
from hindlog.linking.digests.roster import Period
from hindlog.linking.lookups import Lookups
from hindlog.linking.match.candidates import Nearby, topics_of_sessions
from hindlog.linking.match.habits import Lessons, learn
from hindlog.linking.match.incremental import IncrementalMatcher
from hindlog.linking.match.placements import DIRECTORY, NEIGHBOUR, Placements
from hindlog.linking.match.placer import Placer, RepoEvidence
from hindlog.linking.match.trees import KnownTrees
from hindlog.linking.sessions.activity import SessionDigest


class Visit(NamedTuple):
    """A session ran or edited in working trees that are on this machine now."""

    session_id: str
    repo: str
    tops: list[str]


class OnDisk(NamedTuple):
    """What this machine's folders tell of one period's sessions."""

    visits: list[Visit]
    parents: dict[str, dict[str, str]]
    """By repository, for directories that are gone, the working tree that they lay in."""

    def marks(self, *, with_parents_to_be: bool = False) -> set[int]:
        """Checksums of it all. Perhaps also of the `parents` that will be once those trees are gone."""
        gone = [(repo, folder) for repo, folders in self.parents.items() for folder in folders]
        if with_parents_to_be:
            gone += ((visit.repo, top) for visit in self.visits for top in visit.tops)
        visits = ((s, repo, top) for s, repo, tops in self.visits for top in tops)
        return {zlib.crc32(ascii(each).encode()) for each in (*gone, *visits)}


class PeriodPlacer:
    """It saves the placements as facts. `branches` are by repository.

    Some commits before `unread_until` have not been read, unless it is 0. They might overrule a weak
    placement, and a placement lasts. So a session that began by then gets only sure ones.
    """

    def __init__(
        self,
        period: Period,
        on_disk: OnDisk,
        matchers: Sequence[IncrementalMatcher],
        branches: Mapping[str, Set[str]],
        lookups: Lookups,
        unread_until: int,
    ) -> None:
        self._on_disk, self._matchers, self._branches = on_disk, matchers, branches
        self._lookups = lookups
        self._sessions = sessions = lookups.sessions(period.session_ids)
        self._placements = Placements(lookups, sessions)
        self._trees = KnownTrees(lookups)
        self._waiting = {s for s, each in sessions.items() if (each.started_at or 0) < unread_until}
        self._placer = Placer(self._placements, sessions, self._trees, self._waiting)
        self._repositories = {each.repository.name: each.repository for each in matchers}
        for session in sessions.values():
            lookups.note(topics.KNOWN_BRANCH.of_each(branches_of(session)))
            lookups.note(topics.REMOTE.of_each(_remotes_named(session)))
        # Even with no repository, so that the first one to come outdates what it bears on.
        lookups.note(topics_of_sessions(sessions))
        self._nearby = {
            name: Nearby(lookups, each, sessions) for name, each in self._repositories.items()
        }

    def place_surely(self) -> None:
        """Only by the evidence that needs no other session."""
        self._by_sure_evidence()
        self._placer.by_plain_lines(self._evidence())
        self._save()

    def place(self) -> dict[str, Lessons]:
        """Returns the lessons for each repository that has one of the sessions."""
        self._by_all_evidence()
        while self._save():  # each placement is evidence for others
            self._by_all_evidence()
        repos = {repo for session_id in self._sessions for repo in self._placements.of(session_id)}
        return {
            name: learn(nearby, name, self._sessions, self._placements)
            for name, nearby in self._nearby.items()
            if name in repos
        }

    def _by_all_evidence(self) -> None:
        placer = self._placer
        for nearby in self._nearby.values():
            nearby.rematched = {}  # who is an outsider may have changed
        self._by_sure_evidence()
        placer.by_lines(self._evidence())
        rematched = [
            each.match_without_outsiders(self._nearby[each.repository.name], self._placements)
            for each in self._matchers
        ]
        if any(rematched):
            placer.by_lines(self._evidence())
        self._by_paths_of_other_machines()
        placer.by_circumstances(self._evidence())

    def _by_sure_evidence(self) -> None:
        for session_id, repo, tops in filter(self._is_of_this_machine, self._on_disk.visits):
            self._placements.add(session_id, repo, DIRECTORY, tops)
        for name, repository in self._repositories.items():
            self._placer.by_what_was_seen(repository, self._nearby[name])

    def _by_paths_of_other_machines(self) -> None:
        """On its own machine, the path of a clone here may have held something else."""
        placements = self._placements
        for session_id, repo, tops in filterfalse(self._is_of_this_machine, self._on_disk.visits):
            if session_id in self._waiting:
                continue
            names = self._repositories[repo].names if repo in self._repositories else {repo}
            for top in tops:
                is_taken = placements.is_taken(session_id, repo, top)
                if not is_taken and not placements.is_elsewhere(session_id, repo, top, names):
                    placements.add(session_id, repo, NEIGHBOUR, [top])

    def _is_of_this_machine(self, visit: Visit) -> bool:
        return self._sessions[visit.session_id].host in (None, self._lookups.known.facts.host)

    def _evidence(self) -> list[RepoEvidence]:
        parents = self._on_disk.parents
        return [
            RepoEvidence(
                name,
                each.names,
                self._nearby[name].found(),
                self._branches[name],
                parents.get(name, {}),
            )
            for name, each in self._repositories.items()
        ]

    def _save(self) -> bool:
        """False if there was no new placement."""
        has_grown = self._placements.save()
        self._trees.add(self._placer.own_trees())
        return has_grown


def _remotes_named(session: SessionDigest) -> set[str | None]:
    named = {session.remote, *(name for name, _ in session.activity.remotes)}
    return named.union(target.repo for _, target in session.activity.mentions)
