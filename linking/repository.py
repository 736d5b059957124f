"""Reading what is new in one repository's clones: its commits, their findings, and its PRs."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from hindlog.base.progress import Progress
from hindlog.base.text import counted
from hindlog.linking.cache.index import EACH, listed
from hindlog.linking.facts.shapes import COMMIT
from hindlog.linking.history import commits
from hindlog.linking.history.clones import Clone
from hindlog.linking.history.diffs import Diffs
from hindlog.linking.history.graph import History, batches_of_commits
from hindlog.linking.history.local_pulls import local_pulls
from hindlog.linking.history.merge_queue import only_queued
from hindlog.linking.lookups import Known
from hindlog.linking.match.candidates import Repository, by_topic
from hindlog.linking.match.incremental import IncrementalMatcher
from hindlog.linking.results.joined import GIT
from hindlog.store.segments import Record

_GENERIC_BRANCHES = {"main", "master", "trunk", "develop", "development", "dev", "HEAD", None}
_RECORDED_AT_ONCE = 5000


class RepositoryReader:
    """One repository's part in a run: `scan`, `match`, then `record`.

    `floor` is a time a day before the first session. Commits before it are not linked, and those
    before `since` are left for another run.
    """

    def __init__(
        self, known: Known, name: str, clones: list[Clone], floor: int, since: int
    ) -> None:
        self.name = name
        self.notes: list[str] = []
        self.matched = 0
        self._known, self._db, self._facts = known, known.db, known.facts
        self._clones = clones
        self._floor, self._since = floor, max(floor, since)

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
        self._history().mark_default([tip for each in self._clones for tip in each.default_tips()])

    def match(self, progress: Progress) -> IncrementalMatcher:
        """Find the sessions that wrote the lines of each commit that has no findings."""
        readers = {clone.path: Diffs(self._db, clone) for clone in self._clones}
        matcher = IncrementalMatcher(self._known, self._repository(), readers, self._since)
        self.matched = matcher.run(progress)
        missing = set.intersection(*(reader.unreadable for reader in readers.values()))
        if missing:  # git prunes the commits of deleted branches
            tips = [sha for clone in self._clones for sha in clone.refs.values()]
            missing &= self._history().ancestors(tips)
        if missing:
            why = "it is a partial clone" if self._clones[0].is_partial else "see `git fsck`"
            self.notes.append(
                f"{self._clones[0].path} lacks objects of {counted(len(missing), 'commit')} ({why}). "
                "Only a session that made such a commit is linked to it."
            )
        return matcher

    def record(self, pulls: Iterable[Record]) -> set[str]:
        """Put the commits and PRs into the facts. `pulls` are this machine's, of any repository.

        Returns the repository's branches, without `main` and its like, which every repository has.
        """
        own = [record for record in pulls if record["repo"] == self.name]
        branches = self._record_pulls(own).union(record["head_ref"] for record in own)
        self._record_commits()  # this saves both together, so that the hashes compress
        branches.update(_branch_of(ref) for clone in self._clones for ref in clone.refs)
        return branches - _GENERIC_BRANCHES

    def old_commits(self) -> int:
        """How many are known from before the floor."""
        ask = "SELECT count(*) FROM commits WHERE authored_at < ? AND repo = ?"
        return int(self._db.execute(ask, (self._floor, self.name)).fetchone()[0])

    def _history(self) -> History:
        """It holds each commit that it has read, so every step takes a new one."""
        return History(self._db, self.name)

    def _repository(self) -> Repository:
        facts = self._facts
        names = {self.name}.union(*(clone.names for clone in self._clones))
        formers = (record["former"] for record in facts.all("rename"))
        names.update(former for former in formers if facts.name_of(former) == self.name)
        outside = self._known.commits.outside_history(self.name).values()
        at_second_hand = (replace(each, on_default=False, is_from_git=False) for each in outside)
        return Repository(self.name, names, self._floor, by_topic(at_second_hand))

    def _record_commits(self) -> None:
        facts, known = self._facts, self._known
        unrecorded = "NOT recorded AND max(authored_at, committed_at) >= ?"
        for ids in batches_of_commits(
            self._db, self.name, _RECORDED_AT_ONCE, unrecorded, self._since
        ):
            batch = self._history().commits.with_ids(ids)
            before = known.commits.by_host(facts.host, self.name, (commit.sha for commit in batch))
            for commit in batch:
                facts.put_over(before.get(commit.sha), COMMIT, repo=self.name, **commit.fields())
            known.index.save()
            # Later runs pass over them.
            self._db.execute(f"UPDATE commits SET recorded = 1 WHERE id IN {EACH}", (listed(ids),))
        known.commits.find_in_history()

    def _record_pulls(self, own: list[Record]) -> set[str]:
        """Returns their branches."""
        facts, clones, history = self._facts, self._clones, self._history()
        heads = {number: sha for clone in clones for number, sha in clone.pull_heads().items()}
        known = {record["number"]: record for record in own if record["source"] == GIT}
        # Only the facts of release 0.1.0 lack `closes`.
        early = [record for record in known.values() if "closes" not in record]
        merged = filter(None, (record["merge_sha"] for record in early))
        merges = self._known.commits.by_host(facts.host, self.name, merged)
        doubtful = [r for r in early if not merges.get(r["merge_sha"], {}).get("on_default_branch")]
        for record in only_queued(doubtful, history, clones):
            facts.retract(known.pop(record["number"]))
        branches = set()
        for fields in local_pulls(history, heads, self._floor, known):
            before = known.get(fields["number"])
            # A merge stays one when its commit can no longer be seen.
            if fields["state"] or not (before and before["state"]):
                facts.put_over(before, "pull", repo=self.name, source=GIT, **fields)
                branches.add(fields["head_ref"])
        return branches


def _branch_of(ref: str) -> str:
    """`fix/tax` for `refs/heads/fix/tax` and for `refs/remotes/origin/fix/tax`."""
    return ref.split("/", 3 if ref.startswith("refs/remotes/") else 2)[-1]
