"""The rows about one slice of PRs: their states, commits and issues, and which are the user's."""

from collections import Counter
from collections.abc import Iterator, Set
from typing import NamedTuple, TypedDict

from hindlog.linking.facts.index import SLICE
from hindlog.linking.facts.log import oldest_first
from hindlog.linking.lookups import Lookups
from hindlog.linking.results.issue_links import link_issues
from hindlog.linking.results.joined import MERGED, JoinedFacts, KnownPull, RepoFacts, has_author
from hindlog.linking.results.pull_links import link_authors
from hindlog.linking.results.surroundings import around_pulls
from hindlog.linking.results.work.timelines import Timelines
from hindlog.linking.times import as_ms
from hindlog.store.tables.parquet import Row

Numbered = tuple[str, int]
"""A repository, and the number of a PR or an issue."""


class FromSessions(NamedTuple):
    """What the periods tell of one slice's PRs. The lists are sorted."""

    pulls: list[Numbered]
    """Those that no fact tells of."""
    reviewed: list[Numbered]
    identities: list[str]
    """The user's names, in lower case."""
    first_start: float


class SliceSummary(TypedDict):
    counts: dict[str, dict[str, int]]
    """By repository, under the names of the fields of `Coverage`."""
    issues: list[Numbered]
    """Those that have a link."""


class PullRows:
    """For the PRs of one slice of numbers, in every repository."""

    def __init__(
        self, lookups: Lookups, slice_number: int, told: FromSessions, forgotten: Set[str]
    ) -> None:
        self._told = told
        numbers = {r["number"] for r in oldest_first(lookups.facts("pull", SLICE, [slice_number]))}
        numbers.update(number for _, number in told.pulls)
        joined = JoinedFacts(lookups, around_pulls(lookups, numbers), forgotten)
        link_authors(joined)
        for name, number in told.pulls:
            joined.repo(name).pull(number)
        issue_links = link_issues(joined, Timelines(lookups, joined))
        self._issue_links = [link for link in issue_links if link.number in numbers]
        self._pulls = [
            (repo, repo.pulls[number])
            for _, repo in sorted(joined.repos.items())
            for number in sorted(numbers.intersection(repo.pulls))
        ]

    def rows(self) -> Iterator[tuple[str, Row]]:
        """Each with its table's name."""
        for repo, p in self._pulls:
            merge = (p.state, as_ms(p.merged_at), p.merge_sha)
            who = (p.author, p.head_ref, self._is_mine(repo, p))
            yield "pull_requests", (repo.name, p.number, p.title, p.url, *merge, *who)
            for sha in sorted(p.commits):
                is_first = repo.first_pull[repo.original.get(sha, sha)] == p.number
                yield "pr_commits", (repo.name, p.number, sha, is_first)
        yield from (("issue_links", tuple(link)) for link in self._issue_links)

    def summary(self) -> SliceSummary:
        counts: dict[str, dict[str, int]] = {}
        reviewed, oldest = set(self._told.reviewed), self._told.first_start
        for repo, pull in self._pulls:
            count = counts.setdefault(repo.name, Counter())
            count["merged_prs"] += pull.state == MERGED
            if pull.state == MERGED and self._is_mine(repo, pull):
                has_session = has_author(repo.pull_links.get(pull.number))
                count["my_merged_prs"] += 1
                count["with_session"] += has_session
                count["reviewed"] += (repo.name, pull.number) in reviewed
                count["predate_archive"] += not has_session and (pull.merged_at or oldest) < oldest
        issues = sorted({(link.issue_repo, link.issue) for link in self._issue_links})
        return SliceSummary(counts=counts, issues=issues)

    def _is_mine(self, repo: RepoFacts, pull: KnownPull) -> bool:
        is_by_name = not pull.names.isdisjoint(self._told.identities)
        return is_by_name or has_author(repo.pull_links.get(pull.number))
