"""A link that has work to do: find the clones, read what is new, place, judge, write the tables."""

import hashlib
import os
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from hindlog.base import workers
from hindlog.base.config import ExcludedProjects
from hindlog.base.progress import Progress
from hindlog.linking.cache import index
from hindlog.linking.facts.log import Facts
from hindlog.linking.facts.shapes import COMMIT
from hindlog.linking.git.read import Git, GitError, Location, location_at
from hindlog.linking.history.clones import LOCAL, Clone
from hindlog.linking.history.finding import CloneFinder, WorkingTree
from hindlog.linking.history.identity import identify
from hindlog.linking.history.recorded import RecordedCommits
from hindlog.linking.match.placements import DIRECTORY, NEIGHBOUR, Placements
from hindlog.linking.match.placer import Placer, RepoEvidence
from hindlog.linking.repository import RepositoryLinker
from hindlog.linking.results.costs.kept import allocate_grown
from hindlog.linking.results.tables import LinkTables, publish_allocations
from hindlog.linking.sessions.activity import SessionDigest
from hindlog.linking.sessions.digests import SessionCache
from hindlog.linking.sessions.reading import Digests, TablePart
from hindlog.linking.state import MAKER, LinkReport, LinkState, clone_stamp, tables_token
from hindlog.linking.times import DAY_SECONDS
from hindlog.store.archive import Archive
from hindlog.store.indexes import with_catalog
from hindlog.store.raw.catalog import Catalog

_PARTS_PER_PROCESS = 5
_NO_SESSION_YET = 1 << 40
"""A start that is later than every commit."""


class _Visit(NamedTuple):
    """A session ran or edited in working trees that are on this machine now."""

    session_id: str
    clone_path: str
    tops: set[str]


_Parents = dict[str, WorkingTree]
"""For directories that are gone, the working tree that held them."""


def _session_cache(archive: Archive, db: sqlite3.Connection, progress: Progress) -> SessionCache:
    def run_all(
        read: Callable[[TablePart], Digests], parts: list[TablePart]
    ) -> Iterator[tuple[TablePart, Digests]]:
        processes = min(workers.cores(), 1 + len(parts) // _PARTS_PER_PROCESS)
        for done, result in enumerate(workers.run_all(read, parts, processes), 1):
            progress("Reading sessions", done, len(parts))
            yield result

    return SessionCache(archive, db, run_all)


def remake_tables(archive: Archive, progress: Progress) -> None:
    """Write the link tables from the facts as they are, without git."""

    def work(db: sqlite3.Connection) -> None:
        facts = Facts(archive)
        cache = _session_cache(archive, db, progress)
        cache.update(with_edits=bool(facts.all("clone")))
        forgotten = with_catalog(archive, Catalog.forgotten)
        tables = LinkTables(db, facts, RecordedCommits(db, facts), cache.load(), forgotten)
        tables.publish(archive, MAKER, tables_token(archive))

    index.with_index(archive, work)


def run(
    archive: Archive,
    given: Sequence[str],
    since: datetime | None,
    report: LinkReport,
    progress: Progress,
) -> LinkState:
    """Link what is new. `given` are the paths of clones that the user named."""

    def work(db: sqlite3.Connection) -> LinkState:
        last = LinkState.read(archive)
        cache = _session_cache(archive, db, progress)
        if last.clones_unchanged(archive, given, since):
            cache.update(with_edits=last.with_edits)
            # Sessions grew, but by nothing that bears on a link: only their costs have changed.
            if last.basis == _basis(archive, cache) and allocate_grown(db):
                last.token = tables_token(archive)
                publish_allocations(archive, db, MAKER, last.token)
                last.write(archive)
                return last
        return _Run(archive, db, cache, last, report, progress).run(given, since)

    return index.with_index(archive, work)


def _basis(archive: Archive, cache: SessionCache) -> str:
    """A digest of all that may bear on a link, apart from the clones."""
    forgotten = sorted(with_catalog(archive, Catalog.forgotten))
    inputs = (cache.fingerprint(), archive.facts.segments(), forgotten)
    return hashlib.sha256(repr(inputs).encode()).hexdigest()


class _Run:
    def __init__(
        self,
        archive: Archive,
        db: sqlite3.Connection,
        cache: SessionCache,
        last: LinkState,
        report: LinkReport,
        progress: Progress,
    ) -> None:
        self._archive = archive
        self._db = db
        self._cache = cache
        self._last = last
        self._report = report
        self._progress = progress
        self._facts = Facts(archive)
        self._sessions: dict[str, SessionDigest] = {}
        self._state = LinkState(archive.host)
        self._clones: dict[str, Clone | None] = {}
        """By path. None for one that cannot be read or has no name yet."""
        self._repo_at: dict[str, str] = {}
        self._failed = False
        self._floor = 0

    def run(self, given: Sequence[str], since: datetime | None) -> LinkState:
        facts, state = self._facts, self._state
        state.since = since.timestamp() if since else 0
        self._report.failures += facts.damage
        links_before = self._own_links()
        finder = CloneFinder(ExcludedProjects().folders)
        known = sorted({record["path"] for record in facts.own("clone")})
        for path in dict.fromkeys((*given, *known)):
            state.clones[path] = ""
            if (location := location_at(Path(path))) and (path in given or finder.allows(path)):
                self._open(location)

        with_edits = bool(facts.all("clone"))
        self._cache.update(with_edits=with_edits)
        self._sessions = self._cache.load()
        starts = [s.started_at for s in self._sessions.values() if s.started_at]
        self._floor = int(min(starts, default=_NO_SESSION_YET)) - DAY_SECONDS
        visits, parents = self._find(finder)
        state.with_edits = bool(facts.all("clone"))
        if state.with_edits and not with_edits:  # the first clone was found just now
            self._cache.update(with_edits=True)

        placements = Placements(facts, self._sessions)
        if facts.has_unsaved(COMMIT):  # a clone that changed its name took its commits along
            facts.save()
        recorded = RecordedCommits(self._db, facts)
        repositories = self._match(recorded)
        self._place(placements, repositories, visits, parents)
        for repository in repositories:
            repository.record(self._sessions, placements, int(state.since))
        if not facts.all("linked"):
            facts.put("linked")
        self._db.commit()
        facts.save()
        recorded.update()
        for repository in repositories:
            repository.mark_recorded()
        self._report.new_links += len(self._own_links() - links_before)

        tables = self._write_tables(recorded)
        state.watched = sorted(f for f in finder.watched if not os.path.exists(f"{f}/.git"))
        self._note_remotes(placements, tables)
        state.write(self._archive)
        return state

    def _own_links(self) -> set[tuple[str, str]]:
        return {(record["session_id"], record["sha"]) for record in self._facts.own("link")}

    def _write_tables(self, recorded: RecordedCommits) -> LinkTables:
        state = self._state
        forgotten = with_catalog(self._archive, Catalog.forgotten)
        tables = LinkTables(self._db, self._facts, recorded, self._sessions, forgotten)
        token = tables_token(self._archive)
        tables.publish(self._archive, MAKER, token)
        if not self._failed and not self._facts.damage:  # without a token, the next run tries again
            state.token = token
        state.basis = _basis(self._archive, self._cache)
        state.coverage = tables.coverage()
        state.unplaced_sessions = len(self._sessions.keys() - tables.placed_sessions())
        return tables

    def _find(self, finder: CloneFinder) -> tuple[list[_Visit], _Parents]:
        """Open the clones that sessions worked in, or that their deleted worktrees may be of."""
        visits = []
        gone: dict[str, None] = {}
        for session in self._sessions.values():
            whereabouts = finder.whereabouts(session)
            for location, tops in whereabouts.inside.items():
                self._open(location)
                visits.append(_Visit(session.session_id, str(location.main), tops))
            gone.update(dict.fromkeys(whereabouts.gone))
        for directory in gone:
            for location in finder.likely_origins(directory):
                self._open(location)
        return visits, {directory: tree for directory in gone if (tree := finder.holder(directory))}

    def _open(self, location: Location) -> None:
        path = str(location.main)
        if path in self._clones:
            return
        self._clones[path] = None
        # The stamp is taken first, so that a change during this run is seen by the next.
        self._state.clones[path] = clone_stamp(path)
        try:
            clone = Clone.read(Git(location_at(location.main) or location))
            roots = self._state.roots[path] = clone.roots(*self._last.roots.get(path, ()))
            repo = identify(clone, roots, self._facts)
        except (GitError, OSError) as error:
            self._fail(f"{error}. It was passed over.")
            return
        if repo:
            self._clones[path], self._repo_at[path] = clone, repo
        if not clone.refs:
            self._state.notes.append(f"{path} has no commits yet.")
        elif clone.is_shallow:
            self._state.notes.append(
                f"{path} is a shallow clone, so only its latest commits can be linked. "
                "`git fetch --unshallow` gets the rest."
            )

    def _fail(self, text: str) -> None:
        self._failed = True
        self._report.failures.append(text)

    def _match(self, recorded: RecordedCommits) -> list[RepositoryLinker]:
        facts, since = self._facts, int(self._state.since)
        clones: dict[str, list[Clone]] = defaultdict(list)
        for path, repo in sorted(self._repo_at.items()):
            clones[facts.name_of(repo)] += filter(None, [self._clones[path]])
        repositories = []
        for name in sorted(clones):
            repository = RepositoryLinker(
                self._db, facts, recorded, name, clones[name], self._floor
            )
            try:
                repository.scan(self._state.clones)
                repository.match(self._sessions, since, self._progress)
            except GitError as error:
                self._fail(f"{error}. It was passed over.")
                continue
            repositories.append(repository)
            self._state.notes += repository.notes
            self._report.matched_commits += repository.matched
        return repositories

    def _place(
        self,
        placements: Placements,
        repositories: list[RepositoryLinker],
        visits: list[_Visit],
        parents: _Parents,
    ) -> None:
        """Decide which repositories each session worked in, from the surest evidence to the weakest."""
        repo_at = {path: self._facts.name_of(repo) for path, repo in self._repo_at.items()}

        def evidence() -> list[RepoEvidence]:
            held: dict[str | None, dict[str, str]] = defaultdict(dict)
            for gone, tree in parents.items():
                held[repo_at.get(str(tree.location.main))][gone] = tree.top
            return [repository.evidence(held[repository.name]) for repository in repositories]

        placer, from_other_machines = Placer(placements, self._sessions), []
        for session_id, path, tops in visits:
            if path in repo_at and self._sessions[session_id].host in (None, self._archive.host):
                placements.add(session_id, repo_at[path], DIRECTORY, tops)
            elif path in repo_at:  # on its own machine, that path may have held something else
                from_other_machines += [(session_id, repo_at[path], top) for top in sorted(tops)]
        seen = placer.hashes_seen()
        for repository in repositories:
            repository.place_by_what_was_seen(placer, seen)
        placer.by_lines(evidence())
        rematched = [each for each in repositories if each.match_without_outsiders(placements)]
        if rematched:
            placer.by_lines(evidence())
        names = {repository.name: repository.names for repository in repositories}
        for session_id, repo, top in from_other_machines:
            if not placements.is_taken(session_id, repo, top) and not placements.is_elsewhere(
                session_id, repo, top, names.get(repo, {repo})
            ):
                placements.add(session_id, repo, NEIGHBOUR, [top])
        placer.by_circumstances(evidence())
        placements.save()

    def _note_remotes(self, placements: Placements, tables: LinkTables) -> None:
        """Note in the state which forges are worth asking, and which clones may need a fetch."""
        starts: dict[str, list[float]] = defaultdict(list)
        for session in self._sessions.values():
            for repo in placements.of(session.session_id):
                starts[repo].append(session.started_at or self._floor)
        reached = {record["repo"]: record["state"] for record in self._facts.own("forge")}
        for path, name in self._repo_at.items():
            repo, clone = self._facts.name_of(name), self._clones[path]
            if repo.count("/") == 2 and not repo.startswith(LOCAL):
                first = int(min(starts[repo], default=self._floor)) - DAY_SECONDS
                wanted = {"since": first, "issues": tables.unread_issues(repo)}
                self._state.forges[repo] = {"state": reached.get(repo), **wanted}
            if clone and starts[repo] and (fetched_at := clone.fetched_at()):
                self._state.fetched[path] = (fetched_at, max(starts[repo]))
