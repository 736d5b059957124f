"""Which work a call or a prompt is about. Where the evidence fits two, the answer is none."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable
from typing import TypeVar

from hindlog.base import paths
from hindlog.linking.cache import topics
from hindlog.linking.cache.topics import SHORT_HASH_CHARS
from hindlog.linking.results.joined import RepoFacts
from hindlog.linking.results.samples import Samples, sampled_lines
from hindlog.linking.results.work.timelines import Spot
from hindlog.linking.results.work.works import Work, Works
from hindlog.linking.sessions import mentions
from hindlog.linking.sessions.activity import CallSite, Launch, Mention, SessionDigest, Sighting

T = TypeVar("T")


def only(works: Iterable[T]) -> T | None:
    found = set(works)
    return found.pop() if len(found) == 1 else None


def open_one(works: Iterable[Work], at: float) -> Work | None:
    """The one that was open at a time. Work that never merged ends when its place is used again."""
    if not (found := [work for work in works if work.is_open(at)]):
        return None
    latest = max(work.began_at for work in found)
    return only(w for w in found if not (w.may_be_abandoned and 0 < w.last_built_at < latest))


def _repo_in_commands(session: SessionDigest, mention: Mention) -> str | None:
    """A prompt's "PR 12" is of `acme/billing`, if the turn runs `gh pr diff 12 -R acme/billing`."""
    if mention.target.verb not in (mentions.ASK, mentions.NAME):
        return None
    repos = {
        target.repo
        for call, target in session.activity.mentions
        if call.turn == mention.call.turn and target.number == mention.target.number
    } - {None}
    return repos.pop() if len(repos) == 1 else None


class WorkFinder:
    def __init__(self, works: Works) -> None:
        self.works, self.joined, self.timelines = works, works.joined, works.timelines
        self._samples = Samples(works.joined.lookups)
        self._repos: dict[str, list[RepoFacts]] = defaultdict(list)
        self._hashes: dict[str, set[tuple[str, str]]] = defaultdict(set)
        """By their start, the hashes that git or a forge has, each with its repository."""
        self._sightings: dict[str, list[tuple[SessionDigest, Sighting]]] = defaultdict(list)
        self._sighted: dict[str, Work | None] = {}
        """The answers of `_where_sighted`: many sessions start from one commit."""
        self._ever_at: dict[tuple[str, Spot], set[Work]] = {}
        """The answers of `ever_at`, by session: most of its calls are in one spot."""
        for repo in self.joined.repos.values():
            for session_id in repo.placements:
                self._repos[session_id].append(repo)
            for sha in repo.commits.keys() | repo.first_pull.keys():
                self._hashes[sha[:SHORT_HASH_CHARS]].add((repo.name, sha))
        for session in self.joined.sessions.values():
            # Until a session commits, the tip of its branch is the default branch's.
            committed_at = session.activity.first_commit_at()
            for each in session.activity.sightings:
                if each.branch or (committed_at is not None and committed_at <= each.call.at):
                    self._sightings[each.sha[:SHORT_HASH_CHARS]].append((session, each))

    def repos_of(self, session_id: str) -> list[RepoFacts]:
        return self._repos.get(session_id, [])

    def place(self, session_id: str, repo: RepoFacts, placed_by: str) -> None:
        """What the session saw of that repository's branches counts from now on."""
        repo.place(session_id, placed_by, [])
        self._sighted.clear()
        self._ever_at.clear()

    def learn_named_pulls(self) -> None:
        """A PR that only one session's call shows to exist is then known to all, in any order."""
        for session in self.joined.in_question:
            for mention in session.activity.mentions:
                if mention.target.number:
                    self.named(session, mention)

    def named(self, session: SessionDigest, mention: Mention) -> Work | None:
        """What a mention names by its number, hash or branch."""
        call, target = mention
        if target.sha:
            return self.of_hash(session, target.sha)
        if target.branch:
            return open_one(self._own(session, self.works.on_branch(target.branch)), call.at)
        repo = self._repo_of(session, mention) if target.number else None
        if not repo or not target.number:
            return None
        # A number in a prompt may be an issue's. One that a forge answered for is a PR's.
        is_sure = target.verb in (mentions.DIFF, mentions.CHECKOUT, mentions.SUBMIT)
        is_sure |= target.verb == mentions.ASK and bool(target.repo)
        if not is_sure and target.number not in repo.pulls:
            return None
        self.joined.repos.setdefault(repo.name, repo)
        return self.works.of_pull(repo, target.number)

    def here(self, session: SessionDigest, call: CallSite) -> Work | None:
        """The open work in a call's checkout: by its branch, else its commit, else its folder."""
        spot = self.timelines.spot_of(session, call)
        by_spot = self.at(session, spot, call.at)
        if spot.branch and by_spot:
            return by_spot
        head = self.head_of(session, call)
        by_head = self.of_hash(session, head) if head else None
        if by_head and by_head.is_open(call.at) and by_head.outcome != "default_branch":
            return by_head
        return by_spot

    def at(self, session: SessionDigest, spot: Spot, time: float) -> Work | None:
        return open_one(self.ever_at(session, spot), time)

    def ever_at(self, session: SessionDigest, spot: Spot) -> set[Work]:
        """Projects share names of branches, so a branch counts only in the session's own."""
        if (key := (session.session_id, spot)) not in self._ever_at:
            found = self.works.at(spot)
            self._ever_at[key] = found & self.works.in_tree(spot) | self._own(session, found)
        return self._ever_at[key]

    def head_of(self, session: SessionDigest, call: CallSite) -> str | None:
        """The commit that a call's checkout was last known to be at."""
        spot = self.timelines.spot_of(session, call)
        for each in reversed(session.activity.sightings):
            is_earlier_head = not each.branch and each.call.at <= call.at
            if is_earlier_head and self.timelines.spot_of(session, each.call) == spot:
                return each.sha
        return session.commit if spot == self.timelines.spot(session, None, None) else None

    def commit_of(self, session: SessionDigest, prefix: str) -> tuple[RepoFacts, str] | None:
        """The one known commit whose hash begins so. Of a fork and its upstream, the session's."""
        found = [
            (self.joined.repos[name], sha)
            for name, sha in self._hashes.get(prefix[:SHORT_HASH_CHARS], ())
            if sha.startswith(prefix)
        ]
        own = [(repo, sha) for repo, sha in found if session.session_id in repo.placements]
        return (own or found)[0] if len(own or found) == 1 else None

    def of_hash(self, session: SessionDigest, sha: str) -> Work | None:
        """A commit's work. If git has lost the commit, it is that of the call that printed it."""
        known = self.commit_of(session, sha)
        work = self.works.of_commit(*known) if known else None
        if work and (work.authors or work.outcome != "branch"):
            return work
        if sha not in self._sighted:
            self._sighted[sha] = self._where_sighted(sha)
        return self._sighted[sha] or work

    def _where_sighted(self, sha: str) -> Work | None:
        self.joined.lookups.note(topics.SIGHTING.of_hashes([sha]))
        seen = []
        for witness, each in self._sightings.get(sha[:SHORT_HASH_CHARS], ()):
            if each.sha.startswith(sha) or sha.startswith(each.sha):
                spot = self.timelines.spot_of(witness, each.call)
                if each.branch:
                    found = self._own(witness, self.works.on_branch(each.branch))
                    seen.append(open_one(found, each.call.at))
                else:
                    seen.append(self.at(witness, spot, each.call.at))
        return only(filter(None, seen))

    def of_sample(self, session: SessionDigest, mention: Mention) -> Work | None:
        """The open work whose authors wrote at least half of the lines sampled from a diff.

        If someone else wrote more of them, the diff is of a rival attempt that shares some lines.
        """
        written: dict[Work, set[tuple[str, bytes]]] = defaultdict(set)
        by_caller: dict[str, set[tuple[str, bytes]]] = defaultdict(set)
        builders = set()
        for _, (caller, call_id), lines in self._samples.writers(mention):
            by_caller[caller] |= lines
            for work in self.works.of_anchor.get((caller, call_id), ()):
                written[work] |= lines
                builders.add(caller)
        of_rivals = [len(by_caller[caller]) for caller in by_caller.keys() - builders]
        enough = max([len(sampled_lines(mention)) / 2, *of_rivals])
        found = {work for work, lines in written.items() if len(lines) >= enough}
        found = self._own(session, found) if self.repos_of(session.session_id) else found
        return only(work for work in found if work.is_open(mention.call.at))

    def is_by_others(self, mention: Mention, callers: set[str]) -> bool:
        """Whether some callers wrote less than half of the lines sampled from a diff."""
        writers = (each for each in self._samples.writers(mention) if each.anchor[0] in callers)
        written = {line for writer in writers for line in writer.lines}
        return len(written) < len(sampled_lines(mention)) / 2

    def of_launch(self, session: SessionDigest, launch: Launch) -> Work | None:
        """What a session had in hand when it started another agent."""
        call = launch.call
        spots = [self.timelines.spot(session, posixpath.dirname(f), None) for f in launch.files]
        named = only(filter(None, (self.at(session, spot, call.at) for spot in spots)))
        return named or self.here(session, call) or self.only_open(session, call.at)

    def only_open(self, session: SessionDigest, at: float) -> Work | None:
        """The session's own work that was open at a time, if it had just one."""
        pins = self.works.pins.get(session.session_id, ())
        return only(p.work for p in pins if p.is_goal and p.at <= at and p.work.is_open(at))

    def _own(self, session: SessionDigest, works: Iterable[Work]) -> set[Work]:
        return {work for work in works if session.session_id in work.repo.placements}

    def _repo_of(self, session: SessionDigest, mention: Mention) -> RepoFacts | None:
        """The repository that a mention names, or else the one that the session was in."""
        call, target = mention
        placed = self.repos_of(session.session_id)
        given = target.repo or _repo_in_commands(session, mention)
        if given:
            self.joined.lookups.note([topics.of_clones(given)])
        if given and given.count("/") > 1:
            return self._repo_named(given)
        if given:  # owner/name, as gh takes it
            known = (*placed, *self.joined.repos.values())
            named = [repo for repo in known if repo.name.endswith(f"/{given}")]
            return named[0] if named else self._repo_named(f"github.com/{given}")
        if len(placed) > 1:
            holders = [
                (len(top), repo.name)
                for repo in placed
                for top in repo.placements[session.session_id].directories
                if paths.is_within(call.cwd or session.cwd or "", top)
            ]
            if not holders:
                return None
            _, innermost = max(holders)
            return self.joined.repos[innermost]
        if placed:
            return placed[0]
        same = {
            m.target.repo for m in session.activity.mentions if m.target.number == target.number
        }
        by_url = [name for name in same if name and name.count("/") > 1]
        name = session.remote or (by_url[0] if len(by_url) == 1 else None)
        return self._repo_named(name) if name else None

    def _repo_named(self, name: str) -> RepoFacts:
        """One that is not known yet becomes so only when a PR of it is linked."""
        name = self.joined.facts.name_of(name)
        self.joined.lookups.note([topics.of_clones(name)])
        return self.joined.repos.get(name) or RepoFacts(name)
