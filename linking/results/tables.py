"""The link tables: a function of the facts and the transcript tables, made without git."""

import sqlite3
from collections.abc import Iterator, Mapping, Set
from typing import Any

from hindlog.linking.facts.log import Facts
from hindlog.linking.history.recorded import RecordedCommits
from hindlog.linking.match.verdicts import PROVEN
from hindlog.linking.results.commit_slices import commit_rows, write_slices
from hindlog.linking.results.costs.kept import ALLOCATION_TABLES, allocate_changed, allocation_rows
from hindlog.linking.results.forge_rows import ForgeRows
from hindlog.linking.results.issue_links import link_issues
from hindlog.linking.results.joined import (
    AUTHOR,
    MERGED,
    JoinedFacts,
    KnownPull,
    Link,
    RepoFacts,
)
from hindlog.linking.results.pull_links import link_authors
from hindlog.linking.results.reviews import link_reviewers
from hindlog.linking.results.support import pin_support
from hindlog.linking.results.work.finder import WorkFinder
from hindlog.linking.results.work.launchers import launchers
from hindlog.linking.results.work.timelines import Timelines
from hindlog.linking.results.work.works import Works
from hindlog.linking.sessions.activity import SessionDigest
from hindlog.linking.sessions.digests import mark_news
from hindlog.linking.state import Coverage
from hindlog.linking.times import NEVER, as_ms
from hindlog.store.archive import Archive
from hindlog.store.tables import link_schema as schema
from hindlog.store.tables import manifest, parquet
from hindlog.store.tables.published import published_rows
from hindlog.store.tables.schema import Table

Row = tuple[Any, ...]

_IDENTIFYING = ("session_id", "repo", "sha", "number", "turn", "issue", "url")


class LinkTables:
    """Works out the links of PRs, the reviews and the allocations, and writes them as rows."""

    def __init__(
        self,
        db: sqlite3.Connection,
        facts: Facts,
        recorded: RecordedCommits,
        sessions: Mapping[str, SessionDigest],
        forgotten: Set[str],
    ) -> None:
        self._joined = joined = JoinedFacts(facts, recorded, sessions, forgotten)
        self._db, self._recorded = db, recorded
        self._facts_are_damaged = bool(facts.damage)
        self._forgotten = forgotten
        self._timelines = timelines = Timelines(db, joined)
        link_authors(joined)
        finder = WorkFinder(Works(joined, timelines))
        launched = launchers(finder)
        link_reviewers(finder, launched)
        pin_support(finder, launched)
        allocate_changed(db, finder)
        self._forge = ForgeRows(db, facts)
        self._issue_links = link_issues(joined, self._forge.closings, timelines.turn_of)
        self._repos = [joined.repos[name] for name in sorted(joined.repos)]
        self._identities = self._learn_identities()

    def publish(self, archive: Archive, maker: str, token: str) -> None:
        rows: dict[str, list[Row]] = {table.name: [] for table in schema.LINK_TABLES}
        for table, row in self._rows():
            rows[table].append(row)
        rows |= allocation_rows(self._db)
        files = {}
        if self._facts_are_damaged:
            rows["commits"] += commit_rows(self._recorded, -NEVER, NEVER)
            rows |= self._forge.rows(self._issue_links)
            allocated = {row[:2] for row in rows["turn_allocations"]}  # by session and turn
            for each in schema.LINK_TABLES:
                kept = self._rows_to_keep(archive, each, rows[each.name])
                if each in ALLOCATION_TABLES:
                    kept = [row for row in kept if row[:2] not in allocated]  # or it counts twice
                rows[each.name] += kept
        else:
            files["commits"] = write_slices(archive, self._db, self._recorded)
            files |= self._forge.write(archive, self._issue_links)
        for each in schema.LINK_TABLES:
            if each.name not in files:
                files[each.name] = [parquet.write_whole(archive, each, rows[each.name])]
        self._timelines.save_followed()
        mark_news(self._db)  # so that no other state of the cache passes for this one
        manifest.publish(archive, maker, token, files)
        self._db.commit()

    def _rows_to_keep(self, archive: Archive, table: Table, fresh: list[Row]) -> list[Row]:
        """The table's present rows about what the facts no longer tell: they are its last copy."""
        about = [i for i, column in enumerate(table.columns) if column.name in _IDENTIFYING]
        told = {tuple(row[i] for i in about) for row in fresh}
        present = published_rows(archive, table)
        shown = (tuple(r.values()) for r in present if r.get("session_id") not in self._forgotten)
        return [row for row in shown if tuple(row[i] for i in about) not in told]

    def placed_sessions(self) -> set[str]:
        return {session_id for repo in self._repos for session_id in repo.placements}

    def unread_issues(self, repo: str) -> list[int]:
        """The issues of a repository that have a link, and of which no forge has told."""
        linked = {link.issue for link in self._issue_links if link.issue_repo == repo}
        return sorted(number for number in linked if not self._forge.has_issue(repo, number))

    def coverage(self) -> list[Coverage]:
        """For each repository that is or was on some machine."""
        starts = [s.started_at for s in self._joined.sessions.values() if s.started_at]
        oldest = min(starts, default=0)
        found = []
        for repo in (repo for repo in self._repos if repo.default_branches):
            merged = [pull for pull in repo.pulls.values() if pull.state == MERGED]
            mine = [pull for pull in merged if self._is_mine(repo, pull)]
            rest = [pull for pull in mine if not _has(repo.pull_links.get(pull.number), AUTHOR)]
            linked = [sha for sha, links in repo.commit_links.items() if _has(links, AUTHOR)]
            found.append(
                Coverage(
                    repo=repo.name,
                    sessions=len(repo.placements),
                    linked_commits=len({repo.original.get(sha, sha) for sha in linked}),
                    merged_prs=len(merged),
                    my_merged_prs=len(mine),
                    with_session=len(mine) - len(rest),
                    reviewed=sum(_is_reviewed(repo.pull_links.get(p.number, {})) for p in mine),
                    predate_archive=sum((pull.merged_at or oldest) < oldest for pull in rest),
                )
            )
        return found

    def _learn_identities(self) -> set[str]:
        """The user is whoever their config names, and whoever commits what their sessions wrote."""
        given = {record["session_id"] for record in self._joined.given}
        names: set[str] = set()
        for repo in self._repos:
            names |= repo.identities
            for sha, links in repo.commit_links.items():
                if (commit := repo.commits.get(sha)) and any(
                    _is_strong(link) and session not in given for session, link in links.items()
                ):
                    names.update(commit.author_names)
            for number, links in repo.pull_links.items():
                if any(link.method == "pr_create" and s not in given for s, link in links.items()):
                    names |= repo.pulls[number].names
        return names - {""}

    def _is_mine(self, repo: RepoFacts, pull: KnownPull) -> bool:
        return _has(repo.pull_links.get(pull.number), AUTHOR) or bool(pull.names & self._identities)

    def _rows(self) -> Iterator[tuple[str, Row]]:
        joined, facts = self._joined, self._joined.facts
        for clone in sorted(facts.all("clone"), key=lambda r: (r["repo"], r["host"], r["path"])):
            yield (
                "repositories",
                tuple(clone[k] for k in ("repo", "host", "path", "default_branch")),
            )
        for repo in self._repos:
            yield from self._pull_rows(repo)
            for session_id, placement in sorted(repo.placements.items()):
                yield "session_repos", (session_id, repo.name, placement.placed_by)
                for directory in sorted(placement.directories):
                    yield "session_checkouts", (session_id, repo.name, directory)
            for sha, links in sorted(repo.commit_links.items()):
                yield from self._link_rows("commit_links", repo.name, links, sha=sha)
            for number, links in sorted(repo.pull_links.items()):
                yield from self._link_rows("pr_links", repo.name, links, number=number)
        misses = {(r["session_id"], r["repo"], r["sha"]): r for r in facts.all("near_miss")}
        for (session_id, name, sha), record in sorted(misses.items()):
            if session_id in joined.sessions and not _has(
                joined.repo(name).commit_links.get(sha), AUTHOR
            ):
                yield "near_misses", (session_id, name, sha, record["evidence"])
        yield from (("issue_links", tuple(link)) for link in self._issue_links)

    def _pull_rows(self, repo: RepoFacts) -> Iterator[tuple[str, Row]]:
        for number, p in sorted(repo.pulls.items()):
            merge = (p.state, as_ms(p.merged_at), p.merge_sha)
            who = (p.author, p.head_ref, self._is_mine(repo, p))
            yield "pull_requests", (repo.name, number, p.title, p.url, *merge, *who)
            for sha in sorted(p.commits):
                is_first = repo.first_pull[repo.original.get(sha, sha)] == number
                yield "pr_commits", (repo.name, number, sha, is_first)

    def _link_rows(
        self,
        table: str,
        repo: str,
        links: Mapping[str, Link],
        *,
        sha: str | None = None,
        number: int | None = None,
    ) -> Iterator[tuple[str, Row]]:
        """The rows for the links of one commit or one PR, and for the calls that they rest on."""
        for session_id, link in sorted(links.items()):
            turns = {each: self._timelines.turn_of(session_id, each) for each in sorted(link.calls)}
            known_turns = list(filter(None, turns.values())) or list(filter(None, link.turns))
            span = (min(known_turns, default=None), max(known_turns, default=None))
            claim = (link.role, link.confidence, link.evidence)
            basis = (link.method, link.lines_matched, link.lines_total, link.review_turn)
            yield table, (session_id, repo, sha or number, *claim, *span, *basis)
            for anchor, turn in turns.items():
                call = (turn, *anchor, link.calls[anchor])
                yield "link_calls", (session_id, repo, sha, number, link.role, *call)


def publish_allocations(archive: Archive, db: sqlite3.Connection, maker: str, token: str) -> None:
    """As `LinkTables.publish`, for a run after which the other link tables are still right."""
    rows = allocation_rows(db)
    files = {t.name: [parquet.write_whole(archive, t, rows[t.name])] for t in ALLOCATION_TABLES}
    manifest.publish(archive, maker, token, files)
    db.commit()


def _has(links: Mapping[str, Link] | None, role: str) -> bool:
    return any(link.role == role for link in (links or {}).values())


def _is_reviewed(links: Mapping[str, Link]) -> bool:
    return any(link.has_reviewed for link in links.values())


def _is_strong(link: Link) -> bool:
    most = (link.lines_matched or 0) > (link.lines_total or 0) / 2
    return link.role == AUTHOR and (link.confidence == PROVEN or most)
