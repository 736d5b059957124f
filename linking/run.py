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
from hindlog.linking.digests.roster import Period
from hindlog.linking.digests.session_cache import SessionCache
from hindlog.linking.facts.log import Facts
from hindlog.linking.git.read import Git, GitError, Location, location_at
from hindlog.linking.history.clones import LOCAL, Clone
from hindlog.linking.history.finding import CloneFinder, WorkingTree
from hindlog.linking.history.identity import identify
from hindlog.linking.lookups import Known
from hindlog.linking.match.incremental import IncrementalMatcher
from hindlog.linking.match.periods import PeriodLinker, ReadRepository
from hindlog.linking.match.placing import OnDisk, Visit
from hindlog.linking.repository import RepositoryReader
from hindlog.linking.results.costs.kept import allocate_grown
from hindlog.linking.results.tables import LinkTables, publish_allocations
from hindlog.linking.sessions.reading import Digests, TablePart
from hindlog.linking.state import MAKER, LinkReport, LinkState, clone_stamp, tables_token
from hindlog.linking.times import DAY_SECONDS
from hindlog.store.archive import Archive
from hindlog.store.indexes import with_catalog
from hindlog.store.raw.catalog import Catalog

_PARTS_PER_PROCESS = 5
_NO_SESSION_YET = 1 << 40
"""A start that is later than every commit."""
_PARTLY_LINKED = (
    "Earlier commits are left for a run without --since. Until they are read, a session may lack "
    "its repository, or count as a reviewer of what it built."
)


class _Found(NamedTuple):
    """Where on this machine one period's sessions were."""

    visits: list[tuple[str, str, list[str]]]
    """A session, the path of a clone, and the tops of its working trees that the session was in."""
    parents: dict[str, WorkingTree]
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
        tables = LinkTables(archive, Known(db, cache, facts), forgotten, progress)
        tables.publish(MAKER, tables_token(archive))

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
                publish_allocations(archive, db, cache.roster.periods, MAKER, last.token)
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
        self._state = LinkState(archive.host)
        self._clones: dict[str, Clone | None] = {}
        """By path. None for one that cannot be read or has no name yet."""
        self._repo_at: dict[str, str] = {}
        self._failed = False
        self._floor = int(cache.roster.first_start or _NO_SESSION_YET) - DAY_SECONDS

    def run(self, given: Sequence[str], since: datetime | None) -> LinkState:
        facts, state = self._facts, self._state
        state.since = since.timestamp() if since else 0
        self._report.failures += facts.damage
        finder = CloneFinder(ExcludedProjects().folders)
        recorded = sorted({record["path"] for record in facts.own("clone")})
        for path in dict.fromkeys((*given, *recorded)):
            state.clones[path] = ""
            if (location := location_at(Path(path))) and (path in given or finder.allows(path)):
                self._open(location)

        with_edits = bool(facts.all("clone"))
        self._cache.update(with_edits=with_edits)
        found = [self._find(finder, period) for period in self._cache.roster.periods]
        state.with_edits = bool(facts.all("clone"))
        if state.with_edits and not with_edits:  # the first clone was found just now
            self._cache.update(with_edits=True)

        if not facts.all("linked"):
            facts.put("linked")
        facts.save()

        known = Known(self._db, self._cache, facts)
        on_disk = list(map(self._with_names, found))
        linker = PeriodLinker(known, self._read(known), on_disk, int(state.since), self._progress)
        self._report.new_links += linker.link()
        if linker.has_unread:
            state.notes.append(_PARTLY_LINKED)
        tables = self._write_tables(known)
        state.watched = sorted(f for f in finder.watched if not os.path.exists(f"{f}/.git"))
        self._note_remotes(tables)
        state.write(self._archive)
        return state

    def _write_tables(self, known: Known) -> LinkTables:
        state = self._state
        forgotten = with_catalog(self._archive, Catalog.forgotten)
        tables = LinkTables(self._archive, known, forgotten, self._progress)
        token = tables_token(self._archive)
        tables.publish(MAKER, token)
        if not self._failed and not self._facts.damage:  # without a token, the next run tries again
            state.token = token
        state.basis = _basis(self._archive, self._cache)
        state.coverage = tables.coverage()
        state.unplaced_sessions = tables.unplaced_sessions()
        return tables

    def _find(self, finder: CloneFinder, period: Period) -> _Found:
        """Open the clones that sessions worked in, or that their deleted worktrees may be of."""
        visits = []
        gone: dict[str, None] = {}
        for session_id, (ran, folders) in self._cache.places(period).items():
            whereabouts = finder.whereabouts(ran, folders)
            for location, tops in whereabouts.inside.items():
                self._open(location)
                visits.append((session_id, str(location.main), sorted(tops)))
            gone.update(dict.fromkeys(whereabouts.gone))
        for directory in gone:
            for location in finder.likely_origins(directory):
                self._open(location)
        return _Found(visits, {each: tree for each in gone if (tree := finder.holder(each))})

    def _with_names(self, found: _Found) -> OnDisk:
        """Call it once all clones are open, since one of them may rename another's repository."""
        repo_at = {path: self._facts.name_of(repo) for path, repo in self._repo_at.items()}
        parents: dict[str, dict[str, str]] = {}
        for gone, tree in found.parents.items():
            if repo := repo_at.get(str(tree.location.main)):
                parents.setdefault(repo, {})[gone] = tree.top
        visits = [
            Visit(s, repo_at[path], tops) for s, path, tops in found.visits if path in repo_at
        ]
        return OnDisk(visits, parents)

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

    def _read(self, known: Known) -> list[ReadRepository]:
        """Read and match each repository's new commits, and put them and its PRs into the facts."""
        facts, since = self._facts, int(self._state.since)
        clones: dict[str, list[Clone]] = defaultdict(list)
        for path, repo in sorted(self._repo_at.items()):
            clones[facts.name_of(repo)] += filter(None, [self._clones[path]])
        matchers: dict[RepositoryReader, IncrementalMatcher] = {}
        for name in sorted(clones):
            reader = RepositoryReader(known, name, clones[name], self._floor, since)
            try:
                reader.scan(self._state.clones)
                matchers[reader] = reader.match(self._progress)
            except GitError as error:
                self._fail(f"{error}. It was passed over.")
                continue
            self._state.notes += reader.notes
            self._report.matched_commits += reader.matched
        pulls = facts.own("pull")
        read = [
            ReadRepository(matcher, reader.record(pulls), reader.old_commits())
            for reader, matcher in matchers.items()
        ]
        known.index.save()
        self._db.commit()
        return read

    def _note_remotes(self, tables: LinkTables) -> None:
        """Note in the state which forges are worth asking, and which clones may need a fetch."""
        reached = {record["repo"]: record["state"] for record in self._facts.own("forge")}
        for path, name in self._repo_at.items():
            repo, clone = self._facts.name_of(name), self._clones[path]
            starts = tables.starts_in(repo)
            if repo.count("/") == 2 and not repo.startswith(LOCAL):
                first = int(min(starts, default=self._floor)) - DAY_SECONDS
                wanted = {"since": first, "issues": tables.unread_issues(repo)}
                self._state.forges[repo] = {"state": reached.get(repo), **wanted}
            if clone and starts and (fetched_at := clone.fetched_at()):
                self._state.fetched[path] = (fetched_at, max(starts))
