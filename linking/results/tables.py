"""The link tables: a function of the facts and the transcript tables, made without git.

Most are in slices: those about sessions by period, and those about PRs by number. A memo names each
slice's files, so that only the slices that something new bears on are made again.
"""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Set
from functools import partial
from typing import Any, Protocol, TypeVar

from hindlog.base.batches import batched
from hindlog.base.progress import Progress
from hindlog.linking.cache import memos, topics
from hindlog.linking.digests import roster
from hindlog.linking.digests.roster import Period, Roster
from hindlog.linking.digests.storing import mark_news
from hindlog.linking.facts.index import SLICE_NUMBERS
from hindlog.linking.lookups import Known, Lookups
from hindlog.linking.results.commit_slices import write_slices
from hindlog.linking.results.costs.kept import allocate_grown, write_allocations
from hindlog.linking.results.forge_rows import FORGE_KINDS, ForgeRows, unread_issue_row
from hindlog.linking.results.last_copy import rows_without_facts
from hindlog.linking.results.period_rows import PeriodRows, PeriodSummary
from hindlog.linking.results.pull_rows import FromSessions, Numbered, PullRows, SliceSummary
from hindlog.linking.state import Coverage
from hindlog.store.archive import Archive
from hindlog.store.segments import Record
from hindlog.store.tables import manifest
from hindlog.store.tables.link_schema import LINK_TABLES
from hindlog.store.tables.parquet import Row, write_whole
from hindlog.store.tables.seals import is_sound

Summary = TypeVar("Summary", covariant=True)

_TABLES = {table.name: table for table in LINK_TABLES}


class _Slice(Protocol[Summary]):
    def rows(self) -> Iterable[tuple[str, Row]]:
        """Each with its table's name."""

    def summary(self) -> Summary:
        """What every run needs to know of it, in a form that JSON can hold."""


class LinkTables:
    """Writes the files that are out of date. Queries see them after `publish`."""

    def __init__(
        self, archive: Archive, known: Known, forgotten: Set[str], progress: Progress
    ) -> None:
        self._archive, self._known, self._forgotten = archive, known, forgotten
        self._files: dict[str, set[str]] = {name: set() for name in _TABLES}
        clones = known.facts.all("clone")
        _outdate_for_clones(known.db, clones)
        default_branches = sorted({ascii(record["default_branch"]) for record in clones})
        self._inputs = memos.digest_of((known.facts.viewpoint, default_branches, sorted(forgotten)))
        self._periods = list(self._write_periods(progress))
        if not allocate_grown(known.db):  # which outdates the periods that it cannot do without
            self._periods = list(self._write_periods(progress))
        self._pull_slices = list(self._write_pulls())
        self._unread_issues = self._write_forge()
        self._files["commits"].update(write_slices(archive, known.db, known.commits))
        for table, names in write_allocations(archive, known.db, known.roster.periods).items():
            self._files[table].update(names)
        columns = ("repo", "host", "path", "default_branch")
        rows = [tuple(clone[column] for column in columns) for clone in clones]
        self._write("repositories", sorted(rows, key=lambda row: row[:3]))

    def publish(self, maker: str, token: str) -> None:
        archive, db = self._archive, self._known.db
        if self._known.facts.damage:
            fresh = {name: sorted(files) for name, files in self._files.items()}
            for name, table in _TABLES.items():
                self._write(name, rows_without_facts(archive, table, fresh, self._forgotten))
        files = {
            name: sorted(self._files[name]) or [write_whole(archive, table, [])]
            for name, table in _TABLES.items()
        }
        mark_news(db)  # so that no other state of the cache passes for this one
        manifest.publish(archive, maker, token, files)
        db.commit()

    def unplaced_sessions(self) -> int:
        return len(self._known.roster) - sum(each["placed_sessions"] for each in self._periods)

    def starts_in(self, repo: str) -> list[float]:
        """When some of a repository's sessions began, the first and the last among them."""
        summaries = (each["repos"].get(repo) for each in self._periods)
        return [start for summary in summaries if summary for start in summary["starts"]]

    def unread_issues(self, repo: str) -> list[int]:
        """The issues of a repository that have a link, and of which no forge has told."""
        return [number for name, number in self._unread_issues if name == repo]

    def coverage(self) -> list[Coverage]:
        """For each repository that is or was on some machine."""
        found = []
        for repo in sorted({record["repo"] for record in self._known.facts.all("clone")}):
            counts: Counter[str] = Counter()
            for summary in filter(None, (each["repos"].get(repo) for each in self._periods)):
                counts.update(
                    sessions=summary["sessions"], linked_commits=summary["linked_commits"]
                )
            for each in self._pull_slices:
                counts.update(each["counts"].get(repo, {}))
            found.append(Coverage(repo, *(counts[name] for name in Coverage._fields[1:])))
        return found

    def _write_periods(self, progress: Progress) -> Iterator[PeriodSummary]:
        periods = _with_strangers(self._known.roster, self._known.index.sessions_with_given_links())
        for period in periods:
            progress("Linking sessions", period.number, len(periods))
            make = partial(PeriodRows, session_ids=period.session_ids, forgotten=self._forgotten)
            yield self._written(("sessions", period.number), period, make)

    def _write_pulls(self) -> Iterator[SliceSummary]:
        pulls, reviewed = defaultdict(set), defaultdict(set)
        for repo, summary in (item for each in self._periods for item in each["repos"].items()):
            for number in summary["pulls"]:
                pulls[number // SLICE_NUMBERS].add((repo, number))
            for number in summary["reviewed"]:
                reviewed[number // SLICE_NUMBERS].add((repo, number))
        identities, first_start = self._identities(), self._known.roster.first_start or 0
        for n in sorted(self._known.index.slices("pull").union(pulls)):
            told = FromSessions(sorted(pulls[n]), sorted(reviewed[n]), identities, first_start)
            make = partial(PullRows, slice_number=n, told=told, forgotten=self._forgotten)
            yield self._written(("pulls", n), told, make)

    def _write_forge(self) -> list[Numbered]:
        """Returns the issues that have a link, and of which no forge has told."""
        summaries: list[PeriodSummary | SliceSummary] = [*self._periods, *self._pull_slices]
        unread = {(repo, number) for each in summaries for repo, number in each["issues"]}
        for n in sorted(self._known.index.slices(*FORGE_KINDS)):
            issues = self._written(("forge", n), None, partial(ForgeRows, slice_number=n))
            unread.difference_update((repo, number) for repo, number in issues)
        self._write("issues", list(map(unread_issue_row, sorted(unread))))
        return sorted(unread)

    def _identities(self) -> list[str]:
        """The user is whoever their config or a forge names, and whom their sessions show."""
        facts = self._known.facts
        names = {name for each in self._periods for name in each["identities"]}
        names.update(name.lower() for record in facts.all("clone") for name in record["identities"])
        names.update((record["login"] or "").lower() for record in facts.all("forge"))
        return sorted(names - {""})

    def _written(
        self, name: memos.Name, inputs: object, make: Callable[[Lookups], _Slice[Summary]]
    ) -> Summary:
        """Write one slice of some tables, unless its files are there and still right."""

        def write(lookups: Lookups) -> dict[str, Any]:
            made, rows = make(lookups), defaultdict(list)
            for table, row in made.rows():
                rows[table].append(row)
            files = {
                table: write_whole(self._archive, _TABLES[table], rows[table]) for table in rows
            }
            return {"files": files, "summary": made.summary()}

        def has_its_files(kept: dict[str, Any]) -> bool:
            return all(is_sound(self._archive.tables.joinpath(*f)) for f in kept["files"].items())

        outcome = self._known.remembered(name, (self._inputs, inputs), write, has_its_files)
        for table, file in outcome["files"].items():
            self._files[table].add(file)
        summary: Summary = outcome["summary"]
        return summary

    def _write(self, table: str, rows: list[Row]) -> None:
        if rows:
            self._files[table].add(write_whole(self._archive, _TABLES[table], rows))


def _outdate_for_clones(db: sqlite3.Connection, clones: list[Record]) -> None:
    branches = defaultdict(set)
    for record in clones:
        branches[record["repo"]].add(ascii(record["default_branch"]))
    changed = memos.replace_last_seen(
        db, "clones", {repo: sorted(each) for repo, each in branches.items()}
    )
    memos.outdate(db, map(topics.of_clones, changed))


def _with_strangers(sessions: Roster, with_given_links: Set[str]) -> list[Period]:
    """The periods, and after them those of the sessions that have links but are not archived here."""
    strangers = sorted(each for each in with_given_links if each not in sessions)
    batches = enumerate(batched(strangers, roster.PERIOD_SESSIONS), len(sessions.periods))
    return sessions.periods + [Period(number, session_ids, []) for number, session_ids in batches]


def publish_allocations(
    archive: Archive, db: sqlite3.Connection, periods: list[Period], maker: str, token: str
) -> None:
    """As `LinkTables.publish`, for a run after which the other link tables are still right."""
    manifest.publish(archive, maker, token, write_allocations(archive, db, periods))
    db.commit()
