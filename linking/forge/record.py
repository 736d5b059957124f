"""Keeping what a forge says of a repository's PRs and issues."""

import sqlite3
from collections.abc import Collection, Iterable
from typing import Any

from hindlog.linking.cache.index import with_index
from hindlog.linking.facts.log import Facts
from hindlog.linking.facts.shapes import COMMIT
from hindlog.linking.forge.download import Fetched
from hindlog.linking.history.commits import Commit
from hindlog.linking.history.recorded import RecordedCommits
from hindlog.linking.pulls import Issue, PullCommit, PullRequest
from hindlog.linking.results.joined import FORGE, MERGED
from hindlog.store.archive import Archive
from hindlog.store.segments import Record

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
    issues: Iterable[Issue],
) -> None:
    """It parses only the earlier facts about these very PRs, issues and commits.

    A PR's original commits become facts too: a session may have made what no clone has.
    """
    known = _known_commits(archive, facts, repo, [c.oid for pull in pulls for c in pull.commits])
    for pull in pulls:
        before = _last(facts, "pull", repo, pull.number) or {}
        if before.get("state") == MERGED and pull.state != MERGED:
            continue  # from a replica that lags behind: a merge cannot be undone
        _record_pull(facts, repo, pull, before)
        for commit in pull.commits:
            if commit.oid not in known:
                known.add(commit.oid)
                facts.put_over(None, COMMIT, repo=repo, **_as_commit(commit).fields())
    for issue in issues:
        _put(facts, "issue", repo, **issue._asdict())


def _known_commits(archive: Archive, facts: Facts, repo: str, shas: list[str]) -> set[str]:
    def look_up(db: sqlite3.Connection) -> set[str]:
        with db:
            return RecordedCommits(db, facts).known(repo, shas)

    return with_index(archive, look_up) if shas else set()


def _last(facts: Facts, kind: str, repo: str, number: int) -> Record | None:
    """What this machine last recorded of the forge's answer."""
    for record in facts.numbered(kind, [number]):
        if (record["host"], record["repo"], record.get("source", FORGE)) == (
            facts.host,
            repo,
            FORGE,
        ):
            return record
    return None


def _put(facts: Facts, kind: str, repo: str, number: int, **fields: Any) -> None:
    facts.put_over(_last(facts, kind, repo, number), kind, repo=repo, number=number, **fields)


def _record_pull(facts: Facts, repo: str, pull: PullRequest, before: Record) -> None:
    shas = {*(commit.oid for commit in pull.commits), *pull.former_heads, pull.head_oid}
    if not pull.is_whole:
        shas.update(before.get("commits", ()))
    _put(
        facts,
        "pull",
        repo,
        source=FORGE,
        email=None,
        commits=sorted(filter(None, shas)),
        updated_at=pull.updated_at or 0,
        **{name: getattr(pull, name) for name in _RECORDED},
    )
    if pull.details:
        told = {"head_sha": pull.head_oid, "updated_at": pull.updated_at, **_fields(pull.details)}
        _put(facts, "pull_details", repo, pull.number, **told)
    if pull.checks:
        _put(facts, "checks", repo, pull.number, **_fields(pull.checks))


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
