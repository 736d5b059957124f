"""Keeping what a forge says of a repository's PRs and issues."""

import sqlite3
from collections.abc import Collection, Iterator
from typing import Any

from hindlog.linking.cache.index import with_index
from hindlog.linking.facts.index import FactIndex
from hindlog.linking.facts.log import Facts, Key, key_of
from hindlog.linking.facts.shapes import COMMIT
from hindlog.linking.forge.download import Fetched
from hindlog.linking.history.commits import Commit
from hindlog.linking.history.recorded import RecordedCommits
from hindlog.linking.pulls import Issue, PullCommit, PullRequest
from hindlog.linking.results.joined import FORGE, MERGED
from hindlog.store.archive import Archive
from hindlog.store.segments import Record

_Last = dict[Key, Record]
"""The latest saved record of each of some things."""

_RECORDED = ("number", "title", "url", "state", "merged_at", "merge_sha", "head_ref", "author")


def record_fetched(archive: Archive, facts: Facts, repo: str, fetched: Fetched) -> None:
    host = repo.partition("/")[0]
    if fetched.moved_to:
        facts.release_name(repo, f"{host}/{fetched.moved_to}".lower())
        return
    if fetched.full_name:
        facts.rename(facts.name_of(repo), f"{host}/{fetched.full_name}".lower())
    repo = facts.name_of(repo)
    record_pulls(archive, facts, repo, fetched.pulls, fetched.issues)
    last_login = next((record["login"] for record in facts.own("forge", repo)), None)
    facts.put("forge", repo=repo, state=fetched.state, login=fetched.login or last_login)


def record_pulls(
    archive: Archive,
    facts: Facts,
    repo: str,
    pulls: Collection[PullRequest],
    issues: Collection[Issue],
) -> None:
    """It parses only the earlier facts about these very PRs, issues and commits.

    A PR's original commits become facts too: a session may have made what no clone has.
    """
    pull_numbers, issue_numbers = [each.number for each in pulls], [each.number for each in issues]

    def look_up(db: sqlite3.Connection) -> tuple[set[str], _Last]:
        with db:
            index = FactIndex(db, facts)
            shas = [commit.oid for pull in pulls for commit in pull.commits]
            records = index.about("issue", "number", issue_numbers)
            for kind in ("pull", "pull_details", "checks"):
                records += index.about(kind, "number", pull_numbers)
            return RecordedCommits(db, index).known(repo, shas), {key_of(r): r for r in records}

    if not (pulls or issues):
        return
    known, last = with_index(archive, look_up)
    for pull in pulls:
        before = last.get(_key(facts, "pull", repo, pull.number), {})
        if before.get("state") == MERGED and pull.state != MERGED:
            continue  # from a replica that lags behind: a merge cannot be undone
        for kind, fields in _facts_of(pull, before):
            _put(facts, last, kind, repo, fields)
        for commit in pull.commits:
            if commit.oid not in known:
                known.add(commit.oid)
                facts.put_over(None, COMMIT, repo=repo, **_as_commit(commit).fields())
    for issue in issues:
        _put(facts, last, "issue", repo, issue._asdict())


def _key(facts: Facts, kind: str, repo: str, number: int) -> Key:
    """That of this machine's record of the forge's answer."""
    about = {"type": kind, "host": facts.host, "repo": repo, "number": number, "source": FORGE}
    return key_of(about)


def _put(facts: Facts, last: _Last, kind: str, repo: str, fields: dict[str, Any]) -> None:
    facts.put_over(last.get(_key(facts, kind, repo, fields["number"])), kind, repo=repo, **fields)


def _facts_of(pull: PullRequest, before: Record) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each one's type and fields."""
    shas = {*(commit.oid for commit in pull.commits), *pull.former_heads, pull.head_oid}
    if not pull.is_whole:
        shas.update(before.get("commits", ()))
    fields = {name: getattr(pull, name) for name in _RECORDED}
    fields |= {"source": FORGE, "email": None, "commits": sorted(filter(None, shas))}
    yield "pull", fields | {"updated_at": pull.updated_at or 0}
    if pull.details:
        about = {"number": pull.number, "head_sha": pull.head_oid, "updated_at": pull.updated_at}
        yield "pull_details", about | _fields(pull.details)
    if pull.checks:
        yield "checks", {"number": pull.number} | _fields(pull.checks)


def _fields(told: Any) -> dict[str, Any]:
    """A named tuple as a record's fields, with those in its lists."""
    return {
        name: [item._asdict() for item in value] if isinstance(value, list) else value
        for name, value in told._asdict().items()
    }


def _as_commit(commit: PullCommit) -> Commit:
    return Commit(
        id=0,
        sha=commit.oid,
        parents=[],
        author=None,
        email=None,
        authored_at=commit.authored_at,
        committed_at=commit.authored_at,
        subject=commit.headline,
        is_from_git=False,
    )
