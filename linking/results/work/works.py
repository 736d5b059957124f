"""A work is a PR, the commits of a branch that has none, or a commit on the default branch.

Its authors' calls tell where and when it was built, even if its branch and worktree are gone.
"""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from hindlog.linking.digests.timeline import Edit
from hindlog.linking.results.joined import AUTHOR, MERGED, JoinedFacts, Link, RepoFacts
from hindlog.linking.results.work.timelines import Spot, Timelines
from hindlog.linking.sessions.activity import Anchor, CallSite
from hindlog.linking.sessions.course import Stay
from hindlog.linking.times import NEVER

_SLACK_SECONDS = 60


def is_open(began_at: float, ended_at: float, at: float) -> bool:
    return began_at <= at <= ended_at + _SLACK_SECONDS


@dataclass(eq=False)
class Work:
    repo: RepoFacts
    number: int | None
    outcome: str
    ended_at: float = NEVER
    commits: set[str] = field(default_factory=set)
    branches: set[str] = field(default_factory=set)
    """Those on which its authors are known to have been, other than a default branch."""
    file_names: set[str] = field(default_factory=set)
    """Of the files that its authors edited for it, without their folders."""
    authors: set[str] = field(default_factory=set)
    reviewers: set[str] = field(default_factory=set)
    review_turns: set[tuple[str, int]] = field(default_factory=set)
    """Each author and turn in which that author reviewed what others wrote."""
    began_at: float = 0
    """0 if nothing tells."""
    last_built_at: float = 0

    def was_built(self, at: float) -> None:
        self.began_at = min(self.began_at or at, at)
        self.last_built_at = max(self.last_built_at, at)

    def is_open(self, at: float) -> bool:
        return is_open(self.began_at, self.ended_at, at)

    @property
    def may_be_abandoned(self) -> bool:
        return not self.number or self.repo.pulls[self.number].state not in (MERGED, "open")


class Pin(NamedTuple):
    """A call or a prompt that was for some work. The responses around it go with it."""

    caller: str
    seq: int
    turn: int
    at: float
    work: Work
    is_goal: bool
    """What came before it led to it, as with an edit. Else what came after followed from it."""
    weight: int


_Event = tuple[Anchor, Edit | CallSite, Spot]


class Works:
    """Make it once the authors are known."""

    def __init__(self, joined: JoinedFacts, timelines: Timelines) -> None:
        self.joined, self.timelines = joined, timelines
        self.pins: dict[str, list[Pin]] = defaultdict(list)
        """By top-level session."""
        self.authors: set[str] = set()
        """The sessions that built any work."""
        self.of_anchor: dict[Anchor, set[Work]] = defaultdict(set)
        self._pulls: dict[tuple[str, int], Work] = {}
        self._commits: dict[tuple[str, str], Work] = {}
        self._by_branch: dict[str, set[Work]] = defaultdict(set)
        self._by_tree: dict[tuple[str | None, str], set[Work]] = defaultdict(set)
        self._known_events: dict[str, dict[Anchor, _Event]] = defaultdict(dict)
        """By session. A PR's links rest on the same calls as those of its commits and their copies."""
        for repo in joined.repos.values():
            for pull in repo.pulls.values():
                if pull.head_ref and pull.head_ref not in repo.default_branches:
                    self._by_branch[pull.head_ref].add(self.of_pull(repo, pull.number))
            for number, links in repo.pull_links.items():
                for session_id, link in self._without_rivals(links):
                    self._learn(self.of_pull(repo, number), session_id, link)
            self._learn_commits(repo)

    def of_pull(self, repo: RepoFacts, number: int) -> Work:
        if work := self._pulls.get((repo.name, number)):
            return work
        pull = repo.pull(number)
        outcome = "merged_pr" if pull.state == MERGED else "unmerged_pr"
        work = Work(repo, number, outcome, pull.merged_at or NEVER, set(pull.commits))
        for sha in pull.commits & repo.commits.keys():
            if repo.commits[sha].authored_at < work.ended_at - _SLACK_SECONDS:
                work.was_built(repo.commits[sha].authored_at)
        self._pulls[repo.name, number] = work
        return work

    def of_commit(self, repo: RepoFacts, sha: str) -> Work:
        original = repo.original.get(sha, sha)
        if number := repo.first_pull.get(original):
            return self.of_pull(repo, number)
        if (repo.name, original) not in self._commits:
            work = self._commits[repo.name, original] = Work(repo, None, "branch", commits={sha})
            if (commit := repo.commits.get(sha)) and commit.on_default:
                work.outcome, work.ended_at = "default_branch", commit.committed_at
        return self._commits[repo.name, original]

    def pin(
        self,
        session_id: str,
        call: Edit | CallSite | Stay,
        work: Work,
        *,
        is_goal: bool = False,
        lines: int = 0,
    ) -> None:
        pin = Pin(call.caller, call.seq, call.turn, call.at, work, is_goal, 1 + lines)
        self.pins[session_id].append(pin)

    def at(self, spot: Spot) -> set[Work]:
        """All that was ever built on a spot's branch, or if that tells nothing, in its tree."""
        in_tree = self._by_tree.get((spot.host, spot.tree), set())
        if not spot.branch:
            found = in_tree
        else:
            found = self._by_branch.get(spot.branch) or {w for w in in_tree if not w.branches}
        return {work for work in found if not _is_default(work.repo, spot.branch)}

    def on_branch(self, branch: str) -> set[Work]:
        return self._by_branch.get(branch, set())

    def in_tree(self, spot: Spot) -> set[Work]:
        return self._by_tree.get((spot.host, spot.tree), set())

    def _without_rivals(self, links: Mapping[str, Link]) -> Iterator[tuple[str, Link]]:
        """The links of a PR or a commit, without the calls of another attempt at the same thing.

        Such an attempt may commit under the very subject that a squash lists. But it does so in
        another working tree, after edits of its own of which nothing was kept.
        """
        events = {s: list(self._events(s, link)) for s, link in links.items()}
        trees = {spot.tree for own in events.values() for _, e, spot in own if isinstance(e, Edit)}
        for session_id, link in links.items():
            calls = dict(link.calls)
            for anchor, event, spot in events[session_id]:
                if trees and spot.tree not in trees and calls[anchor] == 0:
                    session = self.joined.sessions[session_id]
                    changes = self.timelines.of(session_id).changes
                    edits = [e for e in changes.get(event.turn, ()) if e.caller == event.caller]
                    edited_in = {self.timelines.spot_of(session, edit).tree for edit in edits}
                    if edited_in and edited_in.isdisjoint(trees):
                        del calls[anchor]
            yield session_id, link._replace(calls=calls)

    def _learn(self, work: Work, session_id: str, link: Link) -> None:
        is_author = link.role == AUTHOR
        (work.authors if is_author else work.reviewers).add(session_id)
        if is_author:
            self.authors.add(session_id)
        for anchor, event, spot in self._events(session_id, link):
            if work in self.of_anchor[anchor]:
                continue  # another copy of the commit
            self.pin(session_id, event, work, is_goal=is_author, lines=link.calls[anchor] or 0)
            if is_author:
                self.of_anchor[anchor].add(work)
                work.was_built(event.at)
                if edit := self.timelines.of(session_id).edits.get(anchor):
                    work.file_names.add(posixpath.basename(edit.path))
            if is_author and work.outcome != "default_branch":
                self._by_tree[spot.host, spot.tree].add(work)
                if spot.branch and not _is_default(work.repo, spot.branch):
                    self._by_branch[spot.branch].add(work)
                    work.branches.add(spot.branch)

    def _events(self, session_id: str, link: Link) -> Iterator[_Event]:
        session = self.joined.sessions.get(session_id)
        known = self._known_events[session_id]
        for anchor in link.calls:
            if anchor in known:
                yield known[anchor]
            elif session and (event := self.timelines.event_of(session_id, anchor)):
                known[anchor] = anchor, event, self.timelines.spot_of(session, event)
                yield known[anchor]

    def _learn_commits(self, repo: RepoFacts) -> None:
        """Find the work of each linked commit.

        With no forge, a squashed PR lists none of its branch's commits. They are known as the PR's
        because the same calls wrote both, or because they were made on its branch.
        """
        for commit in sorted(
            repo.commits.values(), key=lambda c: (not c.on_default, c.authored_at, c.sha)
        ):
            links, original = repo.commit_links.get(commit.sha), repo.original[commit.sha]
            if not links:
                continue
            key = (repo.name, original)
            is_new = not (key in self._commits or original in repo.first_pull or commit.on_default)
            if is_new and (around := self._work_around(repo, links.items())):
                self._commits[key] = around
            work = self.of_commit(repo, commit.sha)
            work.commits.add(commit.sha)
            for session_id, link in self._without_rivals(links):
                calls = {
                    anchor: lines
                    for anchor, lines in link.calls.items()
                    if not any(other.number for other in self.of_anchor.get(anchor, ()))
                }
                self._learn(work, session_id, link._replace(calls=calls))

    def _work_around(self, repo: RepoFacts, links: Iterable[tuple[str, Link]]) -> Work | None:
        """The PR or the branch that an unmerged commit is part of, going by its authors' calls."""
        same_calls: set[Work] = set()
        same_spot: set[Work] = set()
        for session_id, link in links:
            for anchor, event, spot in self._events(session_id, link):
                same_calls.update(work for work in self.of_anchor.get(anchor, ()) if work.number)
                same_spot.update(
                    work
                    for work in self.at(spot)
                    # All that is known of an unmerged PR may be that it was opened here, later.
                    if work.is_open(event.at) or work.outcome == "unmerged_pr"
                )
        found = [work for work in same_calls or same_spot if work.repo is repo]
        return found[0] if len(found) == 1 else None


def _is_default(repo: RepoFacts, branch: str | None) -> bool:
    return bool(branch) and branch in (repo.default_branches or ("main", "master"))
