"""The rows about one period's sessions: where they worked, and what they built, reviewed and served."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Set
from typing import TypedDict

from hindlog.linking.facts.log import oldest_first
from hindlog.linking.lookups import Lookups
from hindlog.linking.match.verdicts import PROVEN
from hindlog.linking.results.costs.kept import allocate_changed
from hindlog.linking.results.issue_links import link_issues
from hindlog.linking.results.joined import AUTHOR, JoinedFacts, Link, RepoFacts, has_author
from hindlog.linking.results.pull_links import link_authors
from hindlog.linking.results.reviews import link_reviewers
from hindlog.linking.results.support import pin_support
from hindlog.linking.results.surroundings import around_sessions
from hindlog.linking.results.work.finder import WorkFinder
from hindlog.linking.results.work.launchers import launchers
from hindlog.linking.results.work.timelines import Timelines
from hindlog.linking.results.work.works import Works
from hindlog.store.tables.parquet import Row


class RepoSummary(TypedDict):
    """What one period's sessions add to the account of a repository."""

    sessions: int
    starts: list[float]
    """When the first and the last of them began, if any did."""
    linked_commits: int
    """Copies count once, and so does a commit that sessions of several periods wrote."""
    pulls: list[int]
    """The PRs that a session in question tells of, and no fact."""
    reviewed: list[int]


class PeriodSummary(TypedDict):
    repos: dict[str, RepoSummary]
    placed_sessions: int
    identities: list[str]
    """The names under which the user commits and opens PRs."""
    issues: list[tuple[str, int]]
    """Those that have a link."""


class PeriodRows:
    """Works out the links of PRs, the reviews and the allocations. The cache keeps the last."""

    def __init__(self, lookups: Lookups, session_ids: Collection[str], forgotten: Set[str]) -> None:
        self._own = set(session_ids)
        around = around_sessions(lookups, session_ids)
        self._joined = joined = JoinedFacts(lookups, around, forgotten)
        self._in_facts = {(record["repo"], record["number"]) for record in around.pulls}
        self._timelines = timelines = Timelines(lookups, joined)
        link_authors(joined)
        finder = WorkFinder(Works(joined, timelines))
        finder.learn_named_pulls()
        launched = launchers(finder)
        link_reviewers(finder, launched)
        pin_support(finder, launched)
        allocate_changed(lookups.db, finder, session_ids)
        issue_links = link_issues(joined, timelines)
        self._issue_links = [link for link in issue_links if link.session_id in self._own]
        self._near_misses = oldest_first(lookups.facts("near_miss", "session_id", session_ids))
        self._repos = [joined.repos[name] for name in sorted(joined.repos)]

    def rows(self) -> Iterator[tuple[str, Row]]:
        """Each with its table's name."""
        joined = self._joined
        for repo in self._repos:
            for session_id in sorted(self._own.intersection(repo.placements)):
                placement = repo.placements[session_id]
                yield "session_repos", (session_id, repo.name, placement.placed_by)
                for directory in sorted(placement.directories):
                    yield "session_checkouts", (session_id, repo.name, directory)
            for sha, links in sorted(repo.commit_links.items()):
                yield from self._link_rows("commit_links", repo.name, links, sha=sha)
            for number, links in sorted(repo.pull_links.items()):
                yield from self._link_rows("pr_links", repo.name, links, number=number)
        misses = {(r["session_id"], r["repo"], r["sha"]): r for r in self._near_misses}
        for (session_id, name, sha), record in sorted(misses.items()):
            if session_id in joined.sessions and not has_author(
                joined.repo(name).commit_links.get(sha)
            ):
                yield "near_misses", (session_id, name, sha, record["evidence"])
        yield from (("issue_links", tuple(link)) for link in self._issue_links)
        self._timelines.save_followed(self._own)  # making the rows may have added some

    def summary(self) -> PeriodSummary:
        placed = {session_id for repo in self._repos for session_id in repo.placements}
        return PeriodSummary(
            repos={repo.name: self._summary_of(repo) for repo in self._repos},
            placed_sessions=len(placed.intersection(self._own, self._joined.sessions)),
            identities=sorted({name for repo in self._repos for name in self._identities(repo)}),
            issues=sorted({(link.issue_repo, link.issue) for link in self._issue_links}),
        )

    def _summary_of(self, repo: RepoFacts) -> RepoSummary:
        placed, sessions = self._own.intersection(repo.placements), self._joined.sessions
        starts = sorted(filter(None, (sessions[s].started_at for s in placed if s in sessions)))
        authors = defaultdict(list)
        for sha, links in repo.commit_links.items():
            for session_id, link in links.items():
                if link.role == AUTHOR:
                    authors[repo.original.get(sha, sha)].append(session_id)
        return RepoSummary(
            sessions=len(placed),
            starts=starts[:1] + starts[-1:],
            linked_commits=sum(min(each) in self._own for each in authors.values()),
            pulls=sorted(n for n in repo.pulls if (repo.name, n) not in self._in_facts),
            reviewed=sorted(
                number
                for number, links in repo.pull_links.items()
                if any(link.has_reviewed and s in self._own for s, link in links.items())
            ),
        )

    def _identities(self, repo: RepoFacts) -> Iterator[str]:
        """The user is whoever commits what their sessions wrote, or owns the PRs that they opened."""
        found_here = self._own - {record["session_id"] for record in self._joined.given}
        for sha, links in repo.commit_links.items():
            if (commit := repo.commits.get(sha)) and any(
                _is_strong(link) and s in found_here for s, link in links.items()
            ):
                yield from commit.author_names
        for number, links in repo.pull_links.items():
            if any(link.method == "pr_create" and s in found_here for s, link in links.items()):
                yield from repo.pulls[number].names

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
        for session_id in sorted(self._own.intersection(links)):
            link = links[session_id]
            turns = {each: self._timelines.turn_of(session_id, each) for each in sorted(link.calls)}
            known_turns = list(filter(None, turns.values())) or list(filter(None, link.turns))
            span = (min(known_turns, default=None), max(known_turns, default=None))
            claim = (link.role, link.confidence, link.evidence)
            basis = (link.method, link.lines_matched, link.lines_total, link.review_turn)
            yield table, (session_id, repo, sha or number, *claim, *span, *basis)
            for anchor, turn in turns.items():
                call = (turn, *anchor, link.calls[anchor])
                yield "link_calls", (session_id, repo, sha, number, link.role, *call)


def _is_strong(link: Link) -> bool:
    most = (link.lines_matched or 0) > (link.lines_total or 0) / 2
    return link.role == AUTHOR and (link.confidence == PROVEN or most)
