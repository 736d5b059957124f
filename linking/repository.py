"""Bringing the facts about one repository up to date, from its clones on this machine."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from dataclasses import replace

from hindlog.base.text import counted
from hindlog.linking.cache.index import EACH, listed
from hindlog.linking.facts.log import Facts
from hindlog.linking.facts.shapes import COMMIT
from hindlog.linking.history import commits
from hindlog.linking.history.clones import Clone
from hindlog.linking.history.commits import Commit, originals
from hindlog.linking.history.diffs import Diffs
from hindlog.linking.history.graph import History
from hindlog.linking.history.local_pulls import local_pulls
from hindlog.linking.history.merge_queue import only_queued
from hindlog.linking.history.recorded import RecordedCommits
from hindlog.linking.match.commit_calls import (
    COPY,
    HASH,
    LISTED,
    MakingCall,
    call_spans,
    making_calls,
)
from hindlog.linking.match.findings import (
    CommitFindings,
)
from hindlog.linking.match.incremental import IncrementalMatcher
from hindlog.linking.match.placements import Placements
from hindlog.linking.match.placer import Placer, RepoEvidence
from hindlog.linking.match.verdicts import Judge, Verdict
from hindlog.linking.results.joined import GIT
from hindlog.linking.sessions.activity import SessionDigest
from hindlog.store.segments import Record

_VERDICTS = ("link", "near_miss")
_GENERIC_BRANCHES = {"main", "master", "trunk", "develop", "development", "dev", "HEAD", None}


class RepositoryLinker:
    """One repository's part in a run: `scan`, `match`, help to place the sessions, then `record`.

    `floor` is a time a day before the first session. Commits before it are not linked.

    Only the commits that some session may have to do with are judged. The others are read once,
    when they are new, so that a long history costs later runs nothing.
    """

    def __init__(
        self,
        db: sqlite3.Connection,
        facts: Facts,
        recorded: RecordedCommits,
        name: str,
        clones: list[Clone],
        floor: int,
    ) -> None:
        self.name = name
        self.notes: list[str] = []
        self.matched = 0
        self.names = {name}.union(*(clone.names for clone in clones))
        self.names.update(
            r["former"] for r in facts.all("rename") if facts.name_of(r["former"]) == name
        )
        self._db = db
        self._facts, self._recorded = facts, recorded
        self._clones = clones
        self._floor = floor
        self._commits: dict[str, Commit] = {}
        """Those to be judged."""
        self._put: list[Commit] = []
        """Those that this run has put into the facts."""
        self._made: dict[str, list[MakingCall]] = {}
        self._findings: dict[str, CommitFindings | None] = {}

    def scan(self, stamps: Mapping[str, str]) -> None:
        """Read the commits that are new in the clones whose stamps have changed."""
        db = self._db
        for clone in self._clones:
            key = (self.name, clone.path)
            ask = "SELECT 1 FROM clones WHERE (repo, path) = (?, ?) AND stamp = ? AND floor <= ?"
            if not db.execute(ask, (*key, stamps[clone.path], self._floor)).fetchone():
                if note := commits.scan(db, self.name, clone, self._floor):
                    self.notes.append(note)
                else:
                    done = "UPDATE clones SET stamp = ? WHERE (repo, path) = (?, ?)"
                    db.execute(done, (stamps[clone.path], *key))
        self.history = History(db, self.name)
        self._tips = [tip for clone in self._clones for tip in clone.default_tips()]
        self.history.mark_default(self._tips)
        for sha, commit in self._recorded.outside_history(self.name).items():
            self._commits[sha] = replace(commit, on_default=False, is_from_git=False)

    def _consider(self, commits: Iterable[Commit]) -> None:
        self._commits.update((each.sha, each) for each in commits if each.last_at >= self._floor)

    def match(
        self,
        sessions: Mapping[str, SessionDigest],
        since: int,
        progress: Callable[[str, int, int], None],
    ) -> None:
        """Find the calls that made each commit, and the sessions that wrote its lines."""
        known = self.history.commits
        self._consider(known.stamped_within(call_spans(sessions)))
        self._consider(known.where("listed NOT NULL"))
        self._made = making_calls(self._commits.values(), sessions)
        readers = {clone.path: Diffs(self._db, clone) for clone in self._clones}
        self._matcher = IncrementalMatcher(self._db, self.history, readers, max(self._floor, since))
        self.matched = self._matcher.run(self._made, progress)
        judged = {r["sha"] for kind in _VERDICTS for r in self._facts.own(kind, self.name)}
        self._consider(known.where(f"sha IN {EACH}", listed(judged)))
        self._consider(known.where("length(findings) > 0"))
        # Their copies were authored in the same second.
        self._consider(known.authored_at({each.authored_at for each in self._commits.values()}))
        self._findings = self._matcher.findings(self._commits.values())
        missing = set.intersection(*(reader.unreadable for reader in readers.values()))
        if missing:  # git prunes the commits of deleted branches
            tips = [sha for clone in self._clones for sha in clone.refs.values()]
            missing &= self.history.ancestors(tips)
        if missing:
            why = "it is a partial clone" if self._clones[0].is_partial else "see `git fsck`"
            self.notes.append(
                f"{self._clones[0].path} lacks objects of {counted(len(missing), 'commit')} ({why}). "
                "Only a session that made such a commit is linked to it."
            )

    def match_without_outsiders(self, placements: Placements) -> bool:
        """Match again the commits that were credited to work in another repository.

        Edits are found by the ending of their path. So if two projects get the same change to
        `ci.yml`, the first match may credit the other project's session. That shows only once the
        sessions are placed. Returns False if there is no such commit.
        """

        def is_outside(session_id: str, top: str) -> bool:
            return placements.is_taken(session_id, self.name, top)

        miscredited = [
            sha
            for sha, findings in self._findings.items()
            if findings
            and any(f.weight and is_outside(f.session_id, f.top) for f in findings.sessions)
        ]
        if miscredited:
            self._matcher.again(miscredited, self._made, is_outside)
            self._findings = self._matcher.findings(self._commits.values())
        return bool(miscredited)

    def place_by_what_was_seen(self, placer: Placer, seen: Iterable[str]) -> None:
        """`seen` are the starts of the hashes that sessions saw."""
        hashes = [*self.history.commits.hashes_starting(seen), *self._commits]
        made = ((self._commits[sha], each) for sha, calls in self._made.items() for each in calls)
        placer.by_what_was_seen(self.name, self.names, hashes, made)

    def evidence(self, parents: Mapping[str, str]) -> RepoEvidence:
        found = [
            (commit, findings)
            for commit in sorted(self._commits.values(), key=lambda c: (c.authored_at, c.sha))
            if (findings := self._findings.get(commit.sha))
        ]
        branches = {_branch_of(ref) for clone in self._clones for ref in clone.refs}
        branches.update(r["head_ref"] for r in self._facts.own("pull", self.name))
        branches -= _GENERIC_BRANCHES
        return RepoEvidence(self.name, self.names, found, branches, parents)

    def record(
        self, sessions: Mapping[str, SessionDigest], placements: Placements, since: int
    ) -> None:
        """Put the commits, PRs, links and near misses into the facts."""
        self._record_commits(max(self._floor, since))
        self._record_pulls()
        before = defaultdict(list)
        for record in (each for kind in _VERDICTS for each in self._facts.own(kind, self.name)):
            before[record["sha"]].append(record)
        for sha, verdict in self._verdicts(sessions, placements, since):
            self._record_verdict(sha, verdict, before[sha], sessions)

    def _record_commits(self, since: int) -> None:
        unrecorded = "NOT recorded AND max(authored_at, committed_at) >= ?"
        self._put = self.history.commits.where(unrecorded, since)
        before = self._recorded.own(self.name, (commit.sha for commit in self._put))
        for commit in self._put:
            self._facts.put_over(before.get(commit.sha), COMMIT, repo=self.name, **commit.fields())

    def mark_recorded(self) -> None:
        """Call it once the facts are saved. Later runs then pass over the commits."""
        ids = listed(commit.id for commit in self._put)
        self._db.execute(f"UPDATE commits SET recorded = 1 WHERE id IN {EACH}", (ids,))

    def _record_pulls(self) -> None:
        facts, clones = self._facts, self._clones
        heads = {number: sha for clone in clones for number, sha in clone.pull_heads().items()}
        known = {r["number"]: r for r in facts.own("pull", self.name) if r["source"] == GIT}
        # Only the facts of release 0.1.0 lack `closes`.
        early = [record for record in known.values() if "closes" not in record]
        merges = self._recorded.own(self.name, (record["merge_sha"] for record in early))
        doubtful = [r for r in early if not merges.get(r["merge_sha"], {}).get("on_default_branch")]
        for record in only_queued(doubtful, self.history, clones):
            facts.retract(known.pop(record["number"]))
        for fields in local_pulls(self.history, heads, self._tips, self._floor, known):
            # A merge stays one when its commit can no longer be seen.
            if fields["state"] or not known.get(fields["number"], {}).get("state"):
                facts.put("pull", repo=self.name, source=GIT, **fields)

    def _record_verdict(
        self, sha: str, verdict: Verdict, before: list[Record], sessions: Container[str]
    ) -> None:
        """A new verdict replaces the old one, unless the commit's diff can no longer be read.

        Then the old links stay as they were found, and new ones are only added to them.
        """
        facts, about = self._facts, {"repo": self.name, "sha": sha}
        replaces = sha in self._findings or self._commits[sha].is_merge
        linked = {record["session_id"] for record in before if record["type"] == "link"}
        for session_id, link in verdict.links.items():
            if replaces or session_id not in linked:
                facts.put("link", **about, session_id=session_id, **link)
        for session_id, evidence in verdict.near_misses.items():
            facts.put("near_miss", **about, session_id=session_id, evidence=evidence)
        if replaces:
            for record in before:
                kept = verdict.links if record["type"] == "link" else verdict.near_misses
                if record["session_id"] in sessions and record["session_id"] not in kept:
                    facts.retract(record)

    def _verdicts(
        self, sessions: Mapping[str, SessionDigest], placements: Placements, since: int
    ) -> Iterator[tuple[str, Verdict]]:
        judge = Judge(self.name, placements, sessions)
        for sha, commit in self._commits.items():
            judge.learn(commit, self._findings.get(sha), self._made.get(sha, []))
        original = originals(self._commits.values())
        # Whoever made a commit also made its later copies.
        made_copies: dict[str, list[MakingCall]] = defaultdict(list)
        for commit in sorted(self._commits.values(), key=lambda c: (c.committed_at, c.sha)):
            own, inherited = self._made.get(commit.sha, []), made_copies[original[commit.sha]]
            if commit.last_at >= since:
                made = list(dict.fromkeys([*own, *inherited]))
                yield commit.sha, judge.verdict(commit, self._findings.get(commit.sha), made)
            for each in own:
                if each.how == HASH:
                    inherited.append(each._replace(how=COPY))
                elif each.how != LISTED:
                    inherited.append(each)


def _branch_of(ref: str) -> str:
    """`fix/tax` for `refs/heads/fix/tax` and for `refs/remotes/origin/fix/tax`."""
    return ref.split("/", 3 if ref.startswith("refs/remotes/") else 2)[-1]
