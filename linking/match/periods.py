"""Placing and judging the sessions of those periods that something new bears on."""

from collections.abc import Mapping, Sequence, Set
from functools import partial
from typing import NamedTuple

from hindlog.base.progress import Progress
from hindlog.linking.cache import memos
from hindlog.linking.digests.roster import Period
from hindlog.linking.lookups import Known, Lookups
from hindlog.linking.match.habits import Habits, Lessons
from hindlog.linking.match.incremental import IncrementalMatcher
from hindlog.linking.match.judging import PeriodJudge
from hindlog.linking.match.placing import OnDisk, place_period


class ReadRepository(NamedTuple):
    """One whose new commits have been matched."""

    matcher: IncrementalMatcher
    branches: Set[str]
    old_commits: int
    """How many are known from before the first session."""


def link_periods(
    known: Known,
    repositories: Sequence[ReadRepository],
    on_disk: Sequence[OnDisk],
    since: int,
    progress: Progress,
) -> int:
    """Returns how many links are new. `on_disk` is by period. Commits before `since` get no verdict."""
    described = [
        (repository.name, sorted(repository.names), repository.floor, each.old_commits)
        for each in repositories
        for repository in [each.matcher.repository]
    ]
    inputs = memos.digest_of((known.facts.viewpoint, since, described))
    # What a later period finds may place the sessions of an earlier one, so there are two rounds.
    for _ in range(2):
        lessons = _place(known, repositories, on_disk, inputs, progress)
    habits = {name: Habits(each[name] for each in lessons) for name, *_ in described}
    return _judge(known, repositories, habits, since, inputs, progress)


def _place(
    known: Known,
    repositories: Sequence[ReadRepository],
    on_disk: Sequence[OnDisk],
    inputs: str,
    progress: Progress,
) -> list[dict[str, Lessons]]:
    matchers = [each.matcher for each in repositories]
    branches = {each.matcher.repository.name: each.branches for each in repositories}
    lessons = []
    for period, found in zip(known.roster.periods, on_disk, strict=True):
        progress("Placing sessions", period.number, len(on_disk))
        own = set(filter(None, map(known.roster.branch_of, period.session_ids)))
        on_known_branches = [sorted(own & each.branches) for each in repositories]
        work = partial(place_period, period, found, matchers, branches, inputs)
        its_inputs = (inputs, period, found, on_known_branches)
        lessons.append(known.remembered(("placing", period.number), its_inputs, work))
    return lessons


def _judge(
    known: Known,
    repositories: Sequence[ReadRepository],
    habits: Mapping[str, Habits],
    since: int,
    inputs: str,
    progress: Progress,
) -> int:
    new_links = 0

    def judge(period: Period, lookups: Lookups) -> dict[str, object]:
        nonlocal new_links
        its_judge = PeriodJudge(period, lookups, since)
        for repository in (each.matcher.repository for each in repositories):
            its_judge.judge(repository, habits[repository.name])
        known.index.save()
        new_links += its_judge.new_links
        return {}

    names = memos.digest_of([each.sorted_names() for each in habits.values()])
    for period in known.roster.periods:
        progress("Judging commits", period.number, len(known.roster.periods))
        known.remembered(
            ("judging", period.number), (inputs, names, period), partial(judge, period)
        )
    return new_links
