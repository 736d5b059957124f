"""Placing and judging the sessions of those periods that something new bears on."""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from functools import partial
from typing import NamedTuple, TypedDict

from hindlog.base.progress import Progress
from hindlog.linking.cache import memos, topics
from hindlog.linking.digests.roster import Period
from hindlog.linking.lookups import Known, Lookups
from hindlog.linking.match.candidates import all_topics
from hindlog.linking.match.habits import Habits, Lessons
from hindlog.linking.match.incremental import IncrementalMatcher
from hindlog.linking.match.judging import PeriodJudge
from hindlog.linking.match.placing import OnDisk, PeriodPlacer


class ReadRepository(NamedTuple):
    """One whose new commits have been matched."""

    matcher: IncrementalMatcher
    branches: Set[str]
    old_commits: int
    """How many are known from before the first session. No fact tells when more of them come."""


class _Placed(TypedDict):
    lessons: dict[str, Lessons]
    """For each repository in which the period has a session."""
    seen_on_disk: list[int]
    unread_until: int
    """As in `PeriodPlacer`."""


class _Judged(TypedDict):
    names: dict[str, str]
    """For each repository, a digest of the names in its `Habits`."""
    builders: dict[str, dict[str, bool]]
    """As in `PeriodJudge`."""
    since: int


class PeriodLinker:
    """`on_disk` is by period. Commits before `since` get no verdict."""

    def __init__(
        self,
        known: Known,
        read: Sequence[ReadRepository],
        on_disk: Sequence[OnDisk],
        since: int,
        progress: Progress,
    ) -> None:
        self._known, self._read, self._since, self._progress = known, read, since, progress
        self._periods = list(zip(known.roster.periods, on_disk, strict=True))
        self._matchers = {each.matcher.repository.name: each.matcher for each in read}
        self._new_links = 0
        self.has_unread = any(each.matcher.has_left_any() for each in read)
        """Whether `since` has left commits that no run has read."""
        self._unread_until = since if self.has_unread else 0

    def link(self) -> int:
        """Returns how many links are new."""
        self._outdate_for_repositories()
        stale = self._stale()
        # A weak placement lasts like any other, so none is made before all the sure ones are known.
        if len(stale) > 1:
            for period, found in stale:
                self._progress("Finding sessions' repositories", period.number, len(self._periods))
                self._placer(period, found, Lookups(self._known)).place_surely()
        # One period may bring news to another. That ends, because what placing learns only adds up.
        while stale:
            for period, found in stale:
                self._place(period, found)
            stale = self._stale()
        lessons = [self._place(period, found) for period, found in self._periods]
        habits = {
            name: Habits(filter(None, (each.get(name) for each in lessons)))
            for name in self._matchers
        }
        for (period, _), its_lessons in zip(self._periods, lessons, strict=True):
            self._judge(period, {name: habits[name] for name in its_lessons if name in habits})
        return self._new_links

    def _outdate_for_repositories(self) -> None:
        """For those that are new or back, and for their new branches."""
        db = self._known.db
        states = {
            each.matcher.repository.name: (sorted(each.matcher.repository.names), each.old_commits)
            for each in self._read
        }
        for name in memos.replace_last_seen(db, "repositories", states).intersection(states):
            memos.outdate(db, all_topics(db, self._matchers[name].repository))
        holders = defaultdict(list)
        for each in self._read:
            for branch in each.branches:
                holders[branch].append(each.matcher.repository.name)
        new = memos.replace_last_seen(db, "branches", holders).intersection(holders)
        memos.outdate(db, topics.KNOWN_BRANCH.of_each(new))

    def _inputs(self, period: Period) -> object:
        return self._known.facts.viewpoint, self._known.roster.first_start, period

    def _placer(self, period: Period, found: OnDisk, lookups: Lookups) -> PeriodPlacer:
        matchers = list(self._matchers.values())
        branches = {each.matcher.repository.name: each.branches for each in self._read}
        return PeriodPlacer(period, found, matchers, branches, lookups, self._unread_until)

    def _stale(self) -> list[tuple[Period, OnDisk]]:
        return [each for each in self._periods if not self._is_placed(*each)]

    def _is_placed(self, period: Period, found: OnDisk) -> bool:
        kept = memos.recall(self._known.db, ("placing", period.number), self._inputs(period))
        return kept is not None and self._covers(found, kept)

    def _covers(self, found: OnDisk, kept: _Placed) -> bool:
        """Whether it had all of today's evidence. A folder that is gone takes no placement back."""
        has_read_as_much = kept["unread_until"] <= self._unread_until
        return has_read_as_much and found.marks().issubset(kept["seen_on_disk"])

    def _place(self, period: Period, found: OnDisk) -> dict[str, Lessons]:
        def work(lookups: Lookups) -> _Placed:
            self._progress("Placing sessions", period.number, len(self._periods))
            lessons = self._placer(period, found, lookups).place()
            seen = sorted(found.marks(with_parents_to_be=True))
            return _Placed(lessons=lessons, seen_on_disk=seen, unread_until=self._unread_until)

        name, is_usable = ("placing", period.number), partial(self._covers, found)
        placed: _Placed = self._known.remembered(name, self._inputs(period), work, is_usable)
        return placed["lessons"]

    def _judge(self, period: Period, habits: Mapping[str, Habits]) -> None:
        names = {repo: each.digest_of_names for repo, each in habits.items()}

        def work(lookups: Lookups) -> _Judged:
            self._progress("Judging commits", period.number, len(self._periods))
            judge = PeriodJudge(period, lookups, self._since)
            for repo in habits:
                judge.judge(self._matchers[repo], habits[repo])
            self._known.index.save()
            self._new_links += judge.new_links
            return _Judged(names=names, builders=judge.builders, since=self._since)

        def covers_as_much(kept: _Judged) -> bool:
            has_names = kept["names"].items() >= names.items()
            has_builders = all(
                was_builder == (session_id in habits[repo].builders)
                for repo in habits
                for session_id, was_builder in kept["builders"].get(repo, {}).items()
            )
            return kept["since"] <= self._since and has_names and has_builders

        self._known.remembered(
            ("judging", period.number), self._inputs(period), work, covers_as_much
        )
