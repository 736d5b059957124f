"""Commits and PRs as the tables know them, and the links that explain a commit."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from hindlog.store.tables.query import Tables
from hindlog.store.tables.sql import one_of


class CommitSummary(NamedTuple):
    sha: str
    subject: str | None = None
    author: str | None = None
    authored_at: datetime | None = None


class PullSummary(NamedTuple):
    number: int
    title: str | None
    url: str | None
    state: str | None
    merged_at: datetime | None
    merge_sha: str | None
    author: str | None
    head_ref: str | None


class Change(NamedTuple):
    """A commit that `link` has seen, with all that stands for the same work."""

    repo: str
    commit: CommitSummary
    is_merge: bool
    copies: frozenset[str]
    """Its own hash, and those it had or got by amend, rebase or cherry-pick."""
    number: int | None
    """The first PR that holds it or a copy."""
    merges_pull: bool
    """It is that PR's merge or squash commit, and so stands for the whole PR."""
    originals: frozenset[str]
    """If it merges a PR, that PR's commits."""


def read_changes(
    tables: Tables, shas: Collection[str], repo: str | None = None
) -> dict[str, Change]:
    """By hash. One that several repositories hold, as forks do, is taken from `repo` if it can."""
    rows = tables.rows(
        f"""SELECT c.repo, c.sha, c.subject, c.author, c.authored_at, c.is_merge, o.sha
        FROM commits c JOIN commits o ON o.repo = c.repo
            AND coalesce(o.original_sha, o.sha) = coalesce(c.original_sha, c.sha)
        WHERE {one_of("c.sha", shas)} ORDER BY c.repo DESC"""
    )
    copies = defaultdict(set)
    for row in rows:
        copies[row[:2]].add(row[-1])
    held = _holding_pulls(tables, {row[-1] for row in rows})
    changes = {}
    for name, sha, subject, author, authored_at, is_merge, _ in sorted(
        rows, key=lambda row: row[0] == repo
    ):
        same = frozenset(copies[name, sha])
        pulls = [pull for copy in same for pull in held[name, copy]]
        pull = min(pulls, key=lambda p: (p.merge_sha not in same, p.rank), default=None)
        # After a rebase, merge_sha is merely the last of several commits that landed.
        merges = bool(pull and pull.merge_sha in same and (is_merge or pull.landed <= 1))
        commit = CommitSummary(sha, subject, author, authored_at)
        originals = frozenset(pull.shas if pull and merges else ())
        number = pull.number if pull else None
        changes[sha] = Change(name, commit, bool(is_merge), same, number, merges, originals)
    return changes


class _Holder(NamedTuple):
    number: int
    merge_sha: str | None
    shas: list[str]
    landed: int
    """How many of its commits are on the default branch."""
    rank: tuple[bool, bool, int]


def _holding_pulls(tables: Tables, shas: set[str]) -> dict[tuple[str, str], list[_Holder]]:
    rows = tables.rows(
        f"""SELECT h.repo, h.sha, h.is_first, p.state, p.number, p.merge_sha, list(m.sha),
            count(*) FILTER (c.on_default_branch)
        FROM pr_commits h JOIN pull_requests p USING (repo, number)
        JOIN pr_commits m USING (repo, number)
        LEFT JOIN commits c ON c.repo = m.repo AND c.sha = m.sha
        WHERE {one_of("h.sha", shas)} GROUP BY ALL"""
    )
    held = defaultdict(list)
    for repo, sha, is_first, state, number, merge_sha, members, landed in rows:
        rank = (state != "merged", not is_first, number)
        held[repo, sha].append(_Holder(number, merge_sha, members, landed, rank))
    return held


def read_pull(tables: Tables, repo: str, number: int) -> PullSummary | None:
    rows = tables.rows(
        f"""SELECT {", ".join(PullSummary._fields)} FROM pull_requests
        WHERE {one_of("repo", [repo])} AND number = {number:d}"""
    )
    return PullSummary(*rows[0]) if rows else None


def commits_of_pull(tables: Tables, repo: str, number: int) -> list[CommitSummary]:
    """Oldest first, without merges, and one copy of each.

    That is the one that landed, else the one that has a session, else the latest.
    """
    rows = tables.rows(
        f"""SELECT coalesce(original_sha, sha), sha, subject, author, authored_at
        FROM pr_commits JOIN commits USING (repo, sha)
        WHERE {one_of("repo", [repo])} AND number = {number:d} AND NOT is_merge
        ORDER BY on_default_branch, sha IN (SELECT sha FROM commit_links), committed_at, sha"""
    )
    latest = {row[0]: CommitSummary(*row[1:]) for row in rows}
    return sorted(latest.values(), key=lambda commit: (commit.authored_at, commit.sha))
