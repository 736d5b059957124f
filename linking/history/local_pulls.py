"""PRs as a repository tells them with no network: by merge and squash messages and `refs/pull`."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from hindlog.linking.history.commits import Commit, NamedPull
from hindlog.linking.history.graph import History

_NEIGHBOURS = 5


class _Landing(NamedTuple):
    """The merge or squash by which a PR landed."""

    commit: Commit
    pull: NamedPull


def local_pulls(
    history: History,
    heads: Mapping[int, str],
    floor: int,
    known: Mapping[int, Mapping[str, Any]],
) -> Iterator[dict[str, Any]]:
    """The fields of `pull` facts.

    `heads` are the commits of `refs/pull/N/head`, and `known` has the facts of earlier runs. The
    commits of a PR that landed before `floor` are not listed.
    """
    landings = _landings(history, heads)
    inside_merges: set[str] = set()
    # Merges come first, to learn which commits are inside a PR.
    for commit, pull in sorted(landings.values(), key=lambda each: not each.commit.is_merge):
        if commit.sha in inside_merges and not pull.by_forge and pull.number not in heads:
            continue  # a PR's own commit, whose subject ends in the issue that it closes
        branch_tips = commit.parents[1:]
        if not branch_tips and pull.number in heads:
            branch_tips = [heads[pull.number]]
        members = []
        if commit.last_at >= floor:
            members = _members(history, commit, branch_tips, known.get(pull.number, {}))
        writer = commit
        if commit.is_merge:
            inside_merges.update(members)
            writer = history.commits.get(branch_tips[0], commit)
        fields = _fields(pull.number, writer, members) | _merged_by(commit)
        closes = [{"repo": repo, "number": number} for repo, number in pull.closes]
        yield fields | {"title": pull.title, "head_ref": pull.head_ref, "closes": closes}

    # No message names the rest. They are open, closed, or were rebased or fast-forwarded.
    for number in sorted(heads.keys() - landings.keys()):
        head = history.commits.get(heads[number])
        if not head or head.last_at < floor:
            continue
        members = known.get(number, {}).get("commits", [])
        if head.sha not in members:
            members = sorted(history.off_default(head.sha))
        fields = _fields(number, head, members or [head.sha])
        same = "authored_at = ? AND subject = ? AND on_default"
        copies = history.commits.where(same, head.authored_at, head.subject)
        copy = max(copies, key=lambda each: each.sha, default=None)
        if copy and copy.sha not in inside_merges:
            fields |= _merged_by(copy)
        yield fields


def _landings(history: History, heads: Mapping[int, str]) -> dict[int, _Landing]:
    """By the PR's number. Of several commits that name one PR, the likeliest is taken."""

    def precedence(commit: Commit) -> tuple[object, ...]:
        return not commit.on_default, not commit.is_merge, commit.committed_at, commit.sha

    found: dict[int, _Landing] = {}
    for commit in sorted(history.commits.where("pull NOT NULL"), key=precedence):
        if pull := commit.named_pull:
            is_sure = commit.is_merge or pull.by_forge
            if is_sure or (commit.on_default and not _is_issue(pull.number, heads)):
                found.setdefault(pull.number, _Landing(commit, pull))
    return found


def _members(
    history: History, landing: Commit, branch_tips: list[str], before: Mapping[str, Any]
) -> list[str]:
    """The hashes of a landed PR's own commits. `before` is the fact from an earlier run."""
    listed: list[str] = before.get("commits", [])
    if before.get("merge_sha") == landing.sha and set(branch_tips) <= set(listed):
        return listed
    members = [each.sha for each in history.between(landing.parents[:1], branch_tips)]
    return sorted(members or listed)  # the refs that led to its commits may have been deleted since


def _is_issue(number: int, heads: Mapping[int, str]) -> bool:
    """Whether the `(#N)` of a subject is an issue's number, since no PR has it.

    If the clone has the heads of PRs 9, 10, 11, 13, 14 and 15, it would have 12 if that were a PR.
    """
    below = sum(number - step in heads for step in range(1, _NEIGHBOURS + 1))
    above = sum(number + step in heads for step in range(1, _NEIGHBOURS + 1))
    return number not in heads and min(below, above) > 0 and below + above > _NEIGHBOURS


def _merged_by(commit: Commit) -> dict[str, Any]:
    return {"state": "merged", "merged_at": commit.committed_at, "merge_sha": commit.sha}


def _fields(number: int, writer: Commit, members: list[str]) -> dict[str, Any]:
    unknown = dict.fromkeys(("title", "url", "state", "merged_at", "merge_sha", "head_ref"))
    return unknown | {
        "number": number,
        "author": writer.author,
        "email": writer.email,
        "commits": members,
        "closes": [],
    }
