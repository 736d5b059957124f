"""The facts of all machines, joined into one account of commits, PRs and links."""

from collections import defaultdict
from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from typing import NamedTuple

from hindlog.linking.cache import topics
from hindlog.linking.facts.log import oldest_first
from hindlog.linking.git.addresses import pull_url
from hindlog.linking.history.commits import Commit, originals
from hindlog.linking.lookups import Lookups
from hindlog.linking.match.placements import GIVEN, STRENGTH, Placement
from hindlog.linking.match.verdicts import PROVEN
from hindlog.linking.results.surroundings import Surroundings
from hindlog.linking.sessions.activity import Anchor
from hindlog.linking.times import NEVER
from hindlog.store.segments import Record

AUTHOR, REVIEWER = "author", "reviewer"
MERGED = "merged"
GIT, FORGE = "git", "forge"
"""Where a `pull` record comes from."""


class Link(NamedTuple):
    """What ties one session to one commit or PR."""

    role: str
    confidence: str
    evidence: str
    method: str
    lines_matched: int | None
    lines_total: int | None
    calls: dict[Anchor, int | None]
    """The calls that it rests on, each with how many added lines it wrote."""
    turns: tuple[int | None, int | None] = (None, None)
    """The first and last, as told from outside, for when the calls are not archived here."""
    review_turn: int | None = None
    """The last in which an author reviewed what others wrote."""

    @property
    def has_reviewed(self) -> bool:
        return self.role == REVIEWER or self.review_turn is not None

    @classmethod
    def of(cls, record: Record) -> "Link":
        calls = {(caller, call_id): lines for caller, call_id, lines in record["calls"]}
        return cls(
            role=record.get("role", AUTHOR),
            confidence=record["confidence"],
            evidence=record["evidence"],
            method=record["method"],
            lines_matched=record["lines_matched"],
            lines_total=record["lines_total"],
            calls=calls,
            turns=(record.get("first_turn"), record.get("last_turn")),
        )


def has_author(links: Mapping[str, Link] | None) -> bool:
    return any(link.role == AUTHOR for link in (links or {}).values())


@dataclass
class KnownPull:
    """A PR, from all that git, a forge and the sessions say of it."""

    number: int
    title: str | None = None
    url: str | None = None
    state: str | None = None
    merged_at: int | None = None
    merge_sha: str | None = None
    merge_is_sure: bool = False
    """A forge said that it was merged."""
    author: str | None = None
    head_ref: str | None = None
    names: set[str] = field(default_factory=set)
    """Every login, name and address that its author goes by, in lower case."""
    commits: set[str] = field(default_factory=set)


@dataclass
class RepoFacts:
    """What is at hand of one repository. Its links are by commit or PR, then by session."""

    name: str
    commits: dict[str, Commit] = field(default_factory=dict)
    """Of their parents, only whether there are several is known."""
    original: dict[str, str] = field(default_factory=dict)
    """For each commit, its earliest copy."""
    pulls: dict[int, KnownPull] = field(default_factory=dict)
    commit_links: dict[str, dict[str, Link]] = field(default_factory=lambda: defaultdict(dict))
    pull_links: dict[int, dict[str, Link]] = field(default_factory=lambda: defaultdict(dict))
    first_pull: dict[str, int] = field(default_factory=dict)
    """For each original commit, the PR that gets the credit."""
    placements: dict[str, Placement] = field(default_factory=dict)
    default_branches: set[str] = field(default_factory=set)

    def pull(self, number: int) -> KnownPull:
        if number not in self.pulls:
            self.pulls[number] = KnownPull(number, url=pull_url(self.name, number))
        return self.pulls[number]

    def links_of_pull(self, number: int) -> dict[str, Link]:
        """To add a link to. The PR becomes known if it was not."""
        self.pull(number)
        return self.pull_links[number]

    def place(self, session_id: str, placed_by: str, directories: list[str]) -> None:
        placement = self.placements.setdefault(session_id, Placement(placed_by))
        placement.strengthen(placed_by, directories)


class JoinedFacts:
    """Where machines disagree, a forge wins over git, a surer link over a weaker, else the later."""

    def __init__(self, lookups: Lookups, around: Surroundings, forgotten: Set[str]) -> None:
        self.lookups, self.facts = lookups, lookups.known.facts
        self.sessions = sessions = around.sessions
        self.in_question, self.pulls = around.in_question, around.pulls
        self.numbers = around.numbers
        self.repos: dict[str, RepoFacts] = {}
        self._in_use: set[str] = set()
        for record in self.facts.all("clone"):
            repo = self.repos.setdefault(record["repo"], RepoFacts(record["repo"]))
            repo.default_branches.add(record["default_branch"])
        for record in sorted(around.pulls, key=lambda record: record["source"] == FORGE):
            self._pull(record)
        for record in around.places:
            if record["session_id"] in sessions and record["placed_by"] in STRENGTH:
                repo = self.repo(record["repo"])
                repo.place(record["session_id"], record["placed_by"], record["directories"])
        for record in sorted(around.links, key=_strength):
            if record["session_id"] in sessions:
                links = self.repo(record["repo"]).commit_links[record["sha"]]
                links[record["session_id"]] = Link.of(record)
        self.given = [r for r in around.given if r["session_id"] not in forgotten]
        for record in self.given:
            repo = self.repo(record["repo"])
            repo.place(record["session_id"], GIVEN, [])
            if record["sha"]:
                self.give(repo.commit_links[record["sha"]], record)
        for name, commits in sorted(around.commits.items()):
            self.repo(name).commits = commits
        for repo in self.repos.values():
            repo.original = originals(repo.commits.values())
            _add_copies(repo)

    def repo(self, name: str) -> RepoFacts:
        name = self.facts.name_of(name)
        if name not in self._in_use:
            self._in_use.add(name)
            self.lookups.note([topics.of_clones(name)])
        return self.repos.get(name) or self.repos.setdefault(name, RepoFacts(name))

    def give(self, links: dict[str, Link], record: Record) -> None:
        """Add a link from outside, unless one as sure was found here in a lossless transcript."""
        session, found = self.sessions.get(record["session_id"]), links.get(record["session_id"])
        as_sure = found and found.confidence in (PROVEN, record["confidence"])
        if not (as_sure and session and not session.redacted):
            links[record["session_id"]] = Link.of(record)

    def is_pull(self, repo: str, number: int) -> bool:
        """It may lie outside the surroundings."""
        if repo in self.repos and number in self.repos[repo].pulls:
            return True
        records = oldest_first(self.lookups.facts("pull", "number", [number]))
        return any(record["repo"] == repo for record in records)

    def _pull(self, record: Record) -> None:
        pull = self.repo(record["repo"]).pull(record["number"])
        # A merge is final, whatever a machine that looked earlier says. Only if it was read from a
        # commit's message, and the forge has seen the PR unmerged since, was it a mistake.
        seen_since = record.get("updated_at", 0) > (pull.merged_at or 0)
        is_mistake = seen_since and not pull.merge_is_sure
        final = pull.state == MERGED and record["state"] != MERGED and not is_mistake
        pull.merge_is_sure |= record["source"] == FORGE and record["state"] == MERGED
        if record["state"] != MERGED and not final:
            pull.merged_at = pull.merge_sha = None
        for name in ("title", "url", "state", "merged_at", "merge_sha", "author", "head_ref"):
            if record[name] is not None and not (final and getattr(pull, name)):
                setattr(pull, name, record[name])
        pull.names.update(name.lower() for name in (record["author"], record["email"]) if name)
        pull.commits.update(record["commits"])


def _strength(record: Record) -> tuple[bool, int]:
    return record["confidence"] == PROVEN, record["lines_matched"] or 0


def _add_copies(repo: RepoFacts) -> None:
    """Give each PR the copies of its commits, and each commit the first PR that was merged with it."""
    copies = defaultdict(list)
    for sha, original in repo.original.items():
        copies[original].append(sha)
    for pull in sorted(repo.pulls.values(), key=lambda p: (p.merged_at or NEVER, p.number)):
        if pull.state == MERGED and pull.merge_sha:
            pull.commits.add(pull.merge_sha)
        for original in {repo.original.get(sha, sha) for sha in pull.commits}:
            pull.commits.update(copies[original])
            repo.first_pull.setdefault(original, pull.number)
