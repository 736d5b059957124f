"""The graph of a repository's commits. A run reads from the cache only those that it asks for."""

import heapq
import sqlite3
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence

from hindlog.base.batches import batched
from hindlog.linking.cache.index import EACH, STARTS_WITH_EACH, listed
from hindlog.linking.history.commits import Commit, by_time, originals
from hindlog.linking.times import NEVER

_SELECT = """SELECT id, sha, parents, author, email, authored_at, committed_at, subject, listed,
    pull, files, on_default FROM commits"""
_IN_SPANS = """SELECT c.id FROM json_each(?) span CROSS JOIN commits c
    ON c.{time} BETWEEN json_extract(span.value, '$[0]') AND json_extract(span.value, '$[1]')"""


def batches_of_commits(
    db: sqlite3.Connection, repo: str, size: int, condition: str, *values: object
) -> list[list[int]]:
    """The ids of the commits that meet a condition, oldest first. All at once may not fit in memory."""
    ask = f"SELECT id FROM commits WHERE {condition} AND repo = ? ORDER BY +authored_at, sha"
    return batched([commit_id for (commit_id,) in db.execute(ask, (*values, repo))], size)


class Commits(Mapping[str, Commit]):
    """One repository's, by their hashes. The same commit is always the same object."""

    def __init__(self, db: sqlite3.Connection, repo: str) -> None:
        self._db, self._repo = db, repo
        self._read: dict[str, Commit] = {}

    def __getitem__(self, sha: str) -> Commit:
        if sha not in self._read:
            self.where("sha = ?", sha)
        return self._read[sha]

    def __iter__(self) -> Iterator[str]:
        return (commit.sha for commit in self.where("TRUE"))

    def __len__(self) -> int:
        return len(self.where("TRUE"))

    def where(self, condition: str, *values: object) -> list[Commit]:
        """Those whose rows meet a condition in SQL."""
        found = []
        rows = self._db.execute(f"{_SELECT} WHERE {condition} AND repo = ?", (*values, self._repo))
        for commit_id, sha, parents, *rest in rows:
            if sha not in self._read:
                self._read[sha] = Commit(commit_id, sha, parents.split(), *rest)
            found.append(self._read[sha])
        return found

    def with_ids(self, ids: Iterable[int]) -> list[Commit]:
        """Oldest first."""
        return sorted(self.where(f"id IN {EACH}", listed(ids)), key=by_time)

    def authored_at(self, times: Iterable[int]) -> list[Commit]:
        return self.where(f"authored_at IN {EACH}", listed(times))

    def stamped_within(self, spans: Sequence[tuple[float, float]]) -> list[Commit]:
        """Those that were authored or committed from the start to the end of some span of time."""
        authored, committed = (_IN_SPANS.format(time=t) for t in ("authored_at", "committed_at"))
        return self.where(f"id IN ({authored} UNION {committed})", listed(spans), listed(spans))

    def hashes_starting(self, prefixes: Iterable[str]) -> list[str]:
        ask = f"SELECT sha FROM {STARTS_WITH_EACH.format(table='commits')} WHERE repo = ?"
        return [sha for (sha,) in self._db.execute(ask, (listed(prefixes), self._repo))]


class Originals(dict[str, str]):
    """`originals` of the commits from the time `floor` on, each worked out when it is asked for."""

    def __init__(self, commits: Commits, floor: int) -> None:
        self._commits, self._floor = commits, floor

    def __missing__(self, sha: str) -> str:
        peers = self._commits.where("authored_at = ?", self._commits[sha].authored_at)
        self.update(found := originals(peer for peer in peers if peer.last_at >= self._floor))
        return found[sha]


class History:
    """From all of a repository's clones."""

    def __init__(self, db: sqlite3.Connection, repo: str) -> None:
        self.repo = repo
        self.commits = Commits(db, repo)
        self._db = db

    def mark_default(self, tips: Sequence[str]) -> None:
        """Note in the cache which commits the default branch holds now. Those read before go stale."""
        db = self._db
        last = db.execute("SELECT tips FROM default_tips WHERE repo = ?", (self.repo,)).fetchone()
        gained = self._gained(last[0].split(), tips) if last else None
        rows = self._misplaced(tips) if gained is None else [(True, each.id) for each in gained]
        db.executemany("UPDATE commits SET on_default = ?, recorded = 0 WHERE id = ?", rows)
        db.execute("REPLACE INTO default_tips VALUES (?, ?)", (self.repo, " ".join(tips)))

    def _misplaced(self, tips: Iterable[str]) -> list[tuple[bool, int]]:
        """For each commit whose `on_default` is wrong, the right one and its id."""
        held = self.ancestors(tips)
        rows = self._db.execute(
            "SELECT sha, on_default, id FROM commits WHERE repo = ?", (self.repo,)
        )
        return [
            (sha in held, row_id) for sha, was_held, row_id in rows if was_held != (sha in held)
        ]

    def _gained(self, last_tips: Iterable[str], tips: Iterable[str]) -> list[Commit] | None:
        """What the default branch has gained. None if it has lost a tip, as by a forced push.

        The walk goes behind a commit that the branch held only to look for one of its last tips.
        """
        unseen, seen = set(last_tips), set(tips)
        queue, gained = deque(seen), []
        unseen -= seen
        while queue:
            if not (commit := self.commits.get(queue.popleft())):
                continue
            if not commit.on_default:
                gained.append(commit)
            if unseen or not commit.on_default:
                queue += (parent for parent in commit.parents if parent not in seen)
                seen.update(commit.parents)
                unseen.difference_update(commit.parents)
        return None if unseen else gained

    def ancestors(self, tips: Iterable[str]) -> set[str]:
        """With the tips. It may walk the whole history, so it reads no more of a commit than it must."""
        ask = "SELECT sha, parents FROM commits WHERE repo = ?"
        unseen = dict(self._db.execute(ask, (self.repo,)))
        found, stack = set(), list(tips)
        while stack:
            if (sha := stack.pop()) in unseen:
                found.add(sha)
                stack += unseen.pop(sha).split()
        return found

    def off_default(self, tip: str) -> set[str]:
        """The hashes of a commit and its ancestors, as far as the default branch lacks them."""
        found, stack = set(), [tip]
        while stack:
            commit = self.commits.get(stack.pop())
            if commit and not commit.on_default and commit.sha not in found:
                found.add(commit.sha)
                stack += commit.parents
        return found

    def between(self, base: Iterable[str], tips: Iterable[str]) -> list[Commit]:
        """What `git log base..tips` lists.

        Both sides are walked together, newest commit first. What the base reaches is unwanted, even
        if a tip reached it before. The walk ends when no wanted commit is left to visit, so for a
        PR of three commits it goes back to where the branch began, and not to the root.
        """
        commits = Commits(self._db, self.repo)  # or the walks for all PRs would keep every commit
        wanted: dict[str, bool] = {}
        queue: list[tuple[int, str]] = []
        waiting: set[str] = set()

        def reach(sha: str, want: bool) -> None:
            if sha in commits and (sha not in wanted or (wanted[sha] and not want)):
                wanted[sha] = want
                heapq.heappush(queue, (-commits[sha].committed_at, sha))
                if want:
                    waiting.add(sha)
                else:
                    waiting.discard(sha)

        for sha in base:
            reach(sha, want=False)
        for sha in tips:
            reach(sha, want=True)
        oldest = NEVER
        # Commits of the same second come in no order, so the base is followed through all of them.
        while queue:
            _, sha = heapq.heappop(queue)
            committed_at = commits[sha].committed_at
            if not waiting and committed_at < oldest:
                break
            if wanted[sha]:
                waiting.discard(sha)
                oldest = min(oldest, committed_at)
            for parent in commits[sha].parents:
                reach(parent, wanted[sha])
        return [commits[sha] for sha, want in wanted.items() if want]
