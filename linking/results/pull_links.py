"""Who built each PR: the authors of its commits, and the session that opened it."""

from collections import defaultdict

from hindlog.base.text import counted
from hindlog.linking.cache import topics
from hindlog.linking.match.placements import REMOTE
from hindlog.linking.match.verdicts import LIKELY, PROVEN
from hindlog.linking.results.joined import AUTHOR, JoinedFacts, KnownPull, Link, RepoFacts
from hindlog.linking.sessions import mentions
from hindlog.linking.sessions.activity import Anchor, Mention, SessionDigest

# From the surest to the weakest.
_METHODS = ("pr_create", "pr_link", "commit_call", "lines", "files")
_OPENED = {
    mentions.CREATE: ("pr_create", "opened it"),
    mentions.LINK: ("pr_link", "the agent recorded it as its PR"),
}


def link_authors(joined: JoinedFacts) -> None:
    """Fill each repository's `pull_links`, and credit a squash to the authors of its originals."""
    for repo in joined.repos.values():
        for pull in repo.pulls.values():
            _from_commits(repo, pull)
    joined.lookups.note(topics.OPENING.of_each(joined.numbers))
    for session in joined.sessions.values():
        for mention in session.activity.openings():
            if mention.target.number in joined.numbers:
                _opened(joined, session, mention)
    for record in joined.given:
        if record["number"]:
            repo = joined.repo(record["repo"])
            joined.give(repo.links_of_pull(record["number"]), record)


def _from_commits(repo: RepoFacts, pull: KnownPull) -> None:
    """Link a PR to the authors of its commits.

    Say that PR 12 has the commits A and B, which were rebased to A2 and B2 and then squashed as S.
    That is two changes. A session that made A and A2 "made 1 of its 2 commits", and is linked to S
    as well. A commit that an earlier PR merged does not count again, and the evidence says so.
    """
    # For each session, its link to the last copy of each of the PR's own changes.
    found: dict[str, dict[str, Link]] = defaultdict(dict)
    commits = [repo.commits[sha] for sha in pull.commits if sha in repo.commits]
    changes, holds_others = set(), False
    for commit in sorted(commits, key=lambda commit: (commit.committed_at, commit.sha)):
        original = repo.original[commit.sha]
        if commit.is_merge:
            continue
        if repo.first_pull[original] != pull.number:
            holds_others = True
            continue
        changes.add(original)
        for session_id, link in repo.commit_links.get(commit.sha, {}).items():
            if link.role == AUTHOR:
                found[session_id][original] = link
    squash = _squash_of(repo, pull)
    for session_id, links in found.items():
        squash_link = links.pop(repo.original[squash], None) if squash else None
        if not links and squash_link:
            repo.pull_links[pull.number][session_id] = squash_link
            continue
        own_commits = len(changes) - 1 if squash else len(changes)
        link = _combined(list(links.values()), own_commits, squash_link, holds_others)
        repo.pull_links[pull.number][session_id] = link
        if squash and not squash_link:
            evidence = f"it squashes #{pull.number}, where it {link.evidence}"
            repo.commit_links[squash][session_id] = link._replace(
                confidence=LIKELY, evidence=evidence
            )


def _squash_of(repo: RepoFacts, pull: KnownPull) -> str | None:
    """The hash of the PR's squash. None if it landed by a merge or a rebase, or not at all."""
    commit = repo.commits.get(pull.merge_sha or "")
    if not commit or commit.is_merge:
        return None
    named = commit.subject.endswith((f"(#{pull.number})", f"(!{pull.number})"))
    is_copy = sum(repo.original.get(sha) == repo.original[commit.sha] for sha in pull.commits) > 1
    at_merge = abs(commit.authored_at - (pull.merged_at or 0)) < 60
    return commit.sha if not is_copy and (named or at_merge) else None


def _combined(links: list[Link], commits: int, squash: Link | None, holds_others: bool) -> Link:
    """One session's links to a PR's commits, as one. `commits` is how many are the PR's own."""
    calls: dict[Anchor, int | None] = dict(squash.calls) if squash else {}
    own: dict[Anchor, int | None] = {}
    for link in links:
        for anchor, lines in link.calls.items():
            own[anchor] = (own.get(anchor) or 0) + (lines or 0)
    best = min(links, key=lambda link: (link.confidence != PROVEN, _rank(link.method)))
    matched = sum(link.lines_matched or 0 for link in links)
    total = sum(link.lines_total or 0 for link in links)
    if commits == 1:
        evidence = best.evidence
    else:
        made = sum(link.method == "commit_call" for link in links)
        verb = "made" if made == len(links) else "worked on"
        own_commits = counted(commits, "commit")
        whole = (
            f"the {own_commits} that no earlier PR has" if holds_others else f"its {own_commits}"
        )
        evidence = f"{verb} {len(links):,} of {whole}"
        if matched:
            evidence += f", and wrote {matched:,} of {counted(total, 'line')} added there"
    combined = best._replace(evidence=evidence, calls=calls | own)
    if all(link.lines_total is None for link in links):
        return combined
    return combined._replace(lines_matched=matched, lines_total=total)


def _rank(method: str) -> int:
    return _METHODS.index(method) if method in _METHODS else len(_METHODS)


def _opened(joined: JoinedFacts, session: SessionDigest, mention: Mention) -> None:
    call, target = mention
    repo = joined.repo(target.repo or "")
    links = repo.links_of_pull(target.number or 0)
    method, words = _OPENED[target.verb]
    before = links.get(session.session_id) or Link(AUTHOR, PROVEN, "", method, None, None, {})
    evidence = before.evidence
    if not evidence.startswith(words):
        evidence = f"{words}; {evidence}" if evidence else words
    links[session.session_id] = before._replace(
        confidence=PROVEN,
        method=method,
        evidence=evidence,
        calls={call.anchor: None} | before.calls,
    )
    if not any(session.session_id in each.placements for each in joined.repos.values()):
        repo.place(session.session_id, REMOTE, [])
