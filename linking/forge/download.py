"""A repository's PRs and issues from GitHub: those that changed since the last run.

A run with nothing new mostly sends one request. A check that ends does not count as an update of
its PR, nor does a resolved thread. So the PRs whose checks were running are read again on every
run, and so are the latest open ones.
"""

import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from hindlog.base.batches import batched
from hindlog.base.text import counted
from hindlog.linking.forge import queries
from hindlog.linking.forge.access import ForgeError, access_to
from hindlog.linking.forge.client import ODD_ANSWER, Client, NotFound, Overloaded, RateLimited
from hindlog.linking.forge.paging import Bookmark, Page, next_cursor
from hindlog.linking.forge.reading import Reader, seconds
from hindlog.linking.pulls import Issue, PullRequest
from hindlog.linking.times import WEEK_SECONDS

_PAGE_SIZES = (25, 8, 1)
"""GitHub ends a query after 10 seconds; each time that happens, the next size is tried."""
_PAGES_TO_RECOVER = 10
"""After this many good pages, the next larger size is tried again."""
_ISSUES_PER_PAGE = 100
_WATCHED_OPEN = 25
_WATCH_SECONDS = 2 * WEEK_SECONDS
"""A check that has not ended this long after its PR's last update is no longer waited for."""
_MAX_TIMEOUTS = 10
"""If more PRs than this time out on their own, the server is at fault and the run gives up."""
_EDITION = 2
"""Raise it when more is asked about each PR: the whole list is then read again."""


class Fetched(NamedTuple):
    pulls: list[PullRequest]
    """New and changed PRs. They replace what is known under their numbers."""
    state: dict[str, Any]
    """For the next call. Store it as JSON with the PRs, or after them: never before."""
    failure: str | None = None
    """Why the list is incomplete, as sentences for the user. The run should exit with 3."""
    note: str | None = None
    """Worth telling, though no failure, as that the repository is hidden from the token."""
    asked: bool = False
    """False if there is no token for the host, so that nothing was sent."""
    full_name: str | None = None
    """`owner/name` as GitHub has it now; it differs after a rename or a transfer."""
    login: str | None = None
    """Whose token it is, to compare with `PullRequest.author`."""
    issues: Sequence[Issue] = ()
    moved_to: str | None = None
    """If another repository has taken the name, the `owner/name` of the one that was read before.
    Nothing else is then fetched."""


class _Watch(NamedTuple):
    """A PR that may change without counting as updated."""

    number: int
    updated_at: int
    is_running: bool


@dataclass
class _Progress:
    """The state between runs. It holds no token."""

    pulls: Bookmark = field(default_factory=Bookmark)
    issues: Bookmark = field(default_factory=Bookmark)
    not_before: int | None = None
    """When a rate limit ends."""
    repo_id: str | None = None
    watched: dict[int, _Watch] = field(default_factory=dict)
    broken: set[int] = field(default_factory=set)
    """The PRs that GitHub could not give whole. Each run asks for them again."""
    absent_issues: set[int] = field(default_factory=set)
    """Numbers that were asked for, and are no issue."""
    nameless: int = 0
    """Not stored: how many PRs came without even a number. Their next update lists them again."""

    @classmethod
    def read(cls, stored: Mapping[str, Any] | None) -> "_Progress":
        """A state that makes no sense costs one more fetch, not an error."""
        try:
            kept = dict(stored or {})
            not_before = kept.get("not_before") and int(kept["not_before"])
            if kept.get("edition") != _EDITION:
                return cls(not_before=not_before)
            return cls(
                pulls=Bookmark.of(kept),
                issues=Bookmark.of(kept["issues"]),
                not_before=not_before,
                repo_id=kept["repo_id"] and str(kept["repo_id"]),
                watched={int(n): _Watch(int(n), int(at), bool(r)) for n, at, r in kept["watched"]},
                broken=set(map(int, kept["broken"])),
                absent_issues=set(map(int, kept["absent_issues"])),
            )
        except ODD_ANSWER:
            return cls()

    def stored(self) -> dict[str, Any]:
        return asdict(self.pulls) | {
            "edition": _EDITION,
            "issues": asdict(self.issues),
            "not_before": self.not_before,
            "repo_id": self.repo_id,
            "watched": sorted(map(list, self.watched.values())),
            "broken": sorted(self.broken),
            "absent_issues": sorted(self.absent_issues),
        }

    def watch(self, pulls: Sequence[PullRequest]) -> None:
        """Choose the PRs to read again, now that these are known."""
        for pull in pulls:
            is_running = bool(pull.checks and pull.checks.is_running)
            if pull.state == "open" or (is_running and pull.state == "merged"):
                self.watched[pull.number] = _Watch(pull.number, pull.updated_at or 0, is_running)
            else:
                self.watched.pop(pull.number, None)
        start = (self.pulls.newest or 0) - _WATCH_SECONDS
        recent = [each for each in self.watched.values() if each.updated_at >= start]
        recent.sort(key=lambda each: (each.updated_at, each.number), reverse=True)
        kept = recent[:_WATCHED_OPEN] + [each for each in recent if each.is_running]
        self.watched = {each.number: each for each in kept}


class _NameTaken(Exception):
    """Another repository has the name now."""

    def __init__(self, moved_to: str) -> None:
        self.moved_to = moved_to


def fetch_pulls(
    host: str,
    owner: str,
    name: str,
    state: Mapping[str, Any] | None = None,
    since: int = 0,
    issues: Sequence[int] = (),
) -> Fetched:
    """The merged, open and closed PRs, and the issues, that changed since the call that gave `state`.

    What was last updated before `since` (seconds since 1970) is not fetched, except the `issues`
    named; a later call may lower it. Call this for any host: without a token that is meant for it,
    nothing is sent. It raises nothing for a failure of the forge or the network, but returns what
    came before it.
    """
    reader, progress = Reader(host, owner, name), _Progress.read(state)
    was_broken, where = set(progress.broken), f"{host}/{owner}/{name}"
    cause, notes = None, []
    try:
        if not (access := access_to(host)):
            return Fetched([], dict(state or {}))
        _Download(Client(access), reader, progress).run(since, issues)
    except _NameTaken as taken:
        return Fetched([], dict(state or {}), asked=True, moved_to=taken.moved_to)
    except NotFound as error:
        notes.append(f"The PRs of {where} come from its commit messages alone: on GitHub {error}")
    except ForgeError as error:
        if isinstance(error, RateLimited):
            progress.not_before = error.until
        cause = str(error)
    except ODD_ANSWER:
        cause = "its answer is not in the form that GitHub documents."
    # A PR may stay broken for good. That must not fail every night's run.
    if progress.broken - was_broken:
        cause = cause or f"it cannot give all of {_listed(progress.broken)}."
    elif progress.broken:
        notes.append(f"GitHub still cannot give all of {_listed(progress.broken)} of {where}.")
    if progress.nameless:
        notes.append(f"GitHub left {counted(progress.nameless, 'PR')} of {where} out of its list.")
    if reader.was_refused:
        notes.append(f"The token may not read all issues and checks of {where}.")
    pulls = sorted(reader.pulls.values(), key=lambda pull: pull.number)
    progress.watch([pull for pull in pulls if pull.is_whole])
    failure = cause and (
        f"Cannot get all PRs of {where} from GitHub: {cause} "
        "The next run goes on from there; --offline does without."
    )
    return Fetched(
        pulls=pulls,
        state=progress.stored(),
        failure=failure,
        note=" ".join(notes) or None,
        asked=True,
        full_name=reader.full_name,
        login=reader.login,
        issues=[reader.issues[number] for number in sorted(reader.issues)],
    )


def _listed(numbers: set[int]) -> str:
    more = f" and {len(numbers) - 5} more" if len(numbers) > 5 else ""
    return ", ".join(f"#{number}" for number in sorted(numbers)[:5]) + more


class _Download:
    def __init__(self, client: Client, reader: Reader, state: _Progress) -> None:
        self._client, self._reader, self._state = client, reader, state
        self._sizes = list(_PAGE_SIZES)
        self._good_pages = 0
        self._timeouts = 0
        self._newest_issue: int | None = None
        """None if the repository has none that the token may read."""

    def run(self, since: int, issues: Sequence[int]) -> None:
        state, reader = self._state, self._reader
        self._client.wait_until(state.not_before or 0)
        state.not_before = None
        state.pulls.read_on(self._pull_page, since)
        self._read_again(sorted(state.watched.keys() - state.broken - reader.pulls.keys()))
        if self._newest_issue is not None:
            if not state.issues.covers(self._newest_issue, since):
                state.issues.read_on(self._issue_page, since)
            self._read_issues(sorted(set(issues) - state.absent_issues - reader.issues.keys()))
        self._read_again(sorted(state.broken - reader.pulls.keys()))

    def _pull_page(self, after: str | None, end: int) -> Page:
        self._good_pages += 1
        if self._good_pages > _PAGES_TO_RECOVER:
            self._good_pages, self._sizes = 0, list(_PAGE_SIZES[-len(self._sizes) - 1 :])
        while True:
            try:
                return self._read_pulls(after, end)
            except Overloaded:
                self._good_pages = 0
                if len(self._sizes) == 1:
                    return self._pass_one_pull(after, end)
                del self._sizes[0]
                self._client.wait_until(time.time() + 1)

    def _read_pulls(self, after: str | None, end: int) -> Page:
        reply = self._reader.ask(self._client, queries.PULLS, first=self._sizes[0], after=after)
        self._check_identity()
        if top_issue := reply.at("withIssues", "issues", "nodes", 0):
            self._newest_issue = seconds(top_issue["updatedAt"])
        listed, times = reply.data["repository"]["pullRequests"], []
        if reply.failed and len(listed["nodes"]) > 1 and not any(listed["nodes"]):
            raise Overloaded("it gave none of the PRs that it listed.")
        for position, whole in enumerate(listed["nodes"]):
            if not (node := whole or reply.at("repository", "numbers", "nodes", position)):
                self._state.nameless += 1
                continue
            times.append(seconds(node["updatedAt"]))
            if times[-1] >= end or node["number"] in self._state.watched:
                self._reader.take_bare_pull(node)
                path = ("repository", "pullRequests", "nodes", position)
                self._mark(node["number"], self._reader.take_pull(self._client, reply, *path))
        return _page(listed, after, times, end)

    def _pass_one_pull(self, after: str | None, end: int) -> Page:
        """The next PR fails even on its own. Take it without its lists, and go on behind it."""
        self._count_timeout()
        reply = self._reader.ask(self._client, queries.BARE_PULLS, first=1, after=after)
        self._check_identity()
        listed = reply.data["repository"]["pullRequests"]
        nodes = list(filter(None, listed["nodes"]))
        for node in nodes:
            if seconds(node["updatedAt"]) >= end:
                self._mark(self._reader.take_bare_pull(node).number, is_whole=False)
        self._sizes = list(_PAGE_SIZES)
        return _page(listed, after, [seconds(node["updatedAt"]) for node in nodes], end)

    def _read_again(self, numbers: list[int]) -> None:
        """Read PRs by their numbers. If a batch fails, each of them is asked for on its own."""
        batches = batched(numbers, self._sizes[0])
        while batches:
            batch = batches.pop()
            try:
                self._read_chosen(batch)
            except Overloaded:
                if len(batch) > 1:
                    batches += ([number] for number in batch)
                else:
                    self._mark(batch[0], is_whole=False)
                    self._count_timeout()

    def _read_chosen(self, numbers: list[int]) -> None:
        reply = self._reader.ask(self._client, queries.chosen(pulls=numbers))
        for number in numbers:
            path = ("repository", f"pull{number}")
            if reply.at(*path) or reply.failed_within(path):
                self._mark(number, self._reader.take_pull(self._client, reply, *path))
            else:  # it was deleted
                self._state.broken.discard(number)
                self._state.watched.pop(number, None)

    def _mark(self, number: int, is_whole: bool) -> None:
        if is_whole:
            self._state.broken.discard(number)
        else:
            self._state.broken.add(number)

    def _count_timeout(self) -> None:
        self._timeouts += 1
        if self._timeouts > _MAX_TIMEOUTS:
            raise ForgeError("it fails on one PR after another.")

    def _issue_page(self, after: str | None, end: int) -> Page:
        reply = self._reader.ask(self._client, queries.ISSUES, first=_ISSUES_PER_PAGE, after=after)
        if not (listed := reply.at("withIssues", "issues")):
            raise Overloaded("it did not list the issues.")
        nodes = list(filter(None, listed["nodes"]))
        for node in nodes:
            if seconds(node["updatedAt"]) >= end:
                self._reader.take_issue(node)
        return _page(listed, after, [seconds(node["updatedAt"]) for node in nodes], end)

    def _read_issues(self, numbers: list[int]) -> None:
        for batch in batched(numbers, _ISSUES_PER_PAGE):
            reply = self._reader.ask(self._client, queries.chosen(issues=batch))
            self._reader.take_issues(reply, batch)
            if not reply.failed_within(["withIssues"]):
                self._state.absent_issues.update(set(batch) - self._reader.issues.keys())

    def _check_identity(self) -> None:
        """Raise _NameTaken if the name leads to another repository, and the first one lives on.

        One that was deleted and made again counts as the same repository.
        """
        state, reader = self._state, self._reader
        if state.repo_id and reader.repo_id and state.repo_id != reader.repo_id:
            reply = reader.ask(self._client, queries.REPOSITORY_BY_ID, id=state.repo_id)
            if reply.failed_within(["node"]):
                raise ForgeError("it does not tell what became of the repository of that name.")
            if (moved_to := reply.at("node", "nameWithOwner")) not in (None, reader.full_name):
                raise _NameTaken(moved_to)
        state.repo_id = reader.repo_id


def _page(listed: dict[str, Any], after: str | None, times: list[int], end: int) -> Page:
    """`times` are the updates of a page's items, and `end` is where the reading stops."""
    is_past_end = any(updated_at < end for updated_at in times)
    return Page(None if is_past_end else next_cursor(listed, after), max(times, default=0))
