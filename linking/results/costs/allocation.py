"""Giving each response to the work that it went into, so that no token counts twice.

Pins tie single calls to some work. This spreads them over the responses and turns around them.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from hindlog.linking.digests.timeline import Edit, Timeline
from hindlog.linking.results.costs.involvement import Involvement, OwnPin, OwnWork
from hindlog.linking.results.joined import AUTHOR, REVIEWER
from hindlog.linking.results.work.finder import only
from hindlog.linking.sessions.course import Spending, Stay
from hindlog.linking.times import HOUR_SECONDS
from hindlog.store.tables.parquet import Row

_PARTS = 1 << 20
"""Shares are multiples of 1 / _PARTS. Floating point adds those exactly, so they sum to 1."""


class WorkItem(NamedTuple):
    """What responses went into, as the tables tell it."""

    repo: str | None
    number: int | None
    role: str | None
    outcome: str


_NOTHING = WorkItem(None, None, None, "none")
Weights = dict[WorkItem, int]


class Stretch(NamedTuple):
    """One caller's responses in one turn, from a seq and a time up to the next stretch."""

    from_seq: int
    from_at: float
    weights: Weights


def allocate(timeline: Timeline, involvement: Involvement) -> Iterator[tuple[str, Row]]:
    """One session's rows, each with its table's name. They lack the first column, its id."""
    return _Allocator(timeline, involvement).rows()


class _Allocator:
    """For one top-level session, with its subagents."""

    def __init__(self, timeline: Timeline, involvement: Involvement) -> None:
        self._timeline, self._involvement, self._id = timeline, involvement, timeline.session_id
        self._changes = timeline.changes
        self._pins: dict[int, list[OwnPin]] = defaultdict(list)
        self._stays: dict[int, list[Stay]] = defaultdict(list)
        self._files: dict[OwnWork, set[str]] = defaultdict(set)
        """For each work that it built, what it edited in those turns."""
        for pin in involvement.pins:
            self._pins[pin.turn].append(pin)
        for stay in timeline.stays:
            self._stays[stay.turn].append(stay)
        built = {(pin.turn, pin.caller, pin.work) for pin in involvement.pins if pin.is_goal}
        for turn, caller, work in built:
            self._files[work].update(edit.path for edit in self._edits(turn, caller))

    def rows(self) -> Iterator[tuple[str, Row]]:
        unpinned = self._unpinned_turns()
        responses: dict[int, list[Spending]] = defaultdict(list)
        for turn in sorted(self._pins.keys() | unpinned.keys()):
            stretches = self._divide(turn) if turn in self._pins else {}
            kinds = [each.weights for of_caller in stretches.values() for each in of_caller]
            weights = kinds[0] if kinds else self._equally(unpinned[turn], turn)
            if any(kind != weights for kind in kinds):
                if not responses:
                    for response in self._timeline.spendings():
                        responses[response.turn].append(response)
                weights = _by_tokens(stretches, responses[turn])
                yield from self._stretch_rows(turn, stretches)
            for share in _shares(weights):
                yield "turn_allocations", (turn, *share)

    def _stretch_rows(
        self, turn: int, stretches: dict[str, list[Stretch]]
    ) -> Iterator[tuple[str, Row]]:
        for caller, own in sorted(stretches.items()):
            ends = [*(stretch.from_seq for stretch in own[1:]), None]
            for stretch, end in zip(own, ends, strict=True):
                for share in _shares(stretch.weights):
                    yield "stretch_allocations", (turn, caller, stretch.from_seq, end, *share)

    def _unpinned_turns(self) -> dict[int, set[OwnWork]]:
        """Planning and drafts go with the work that they led to, and a follow-up with its subject.

        Say that turn 4 wrote `tax.py` for a PR. Turn 1 only talked and turn 2 drafted `tax.py`, so
        both go to that PR. Turn 3 edited only `other.py`: that was abandoned, and goes nowhere.
        Turn 5 changed nothing, in the PR's worktree and before its merge, so it is the PR's too.
        """
        found: dict[int, set[OwnWork]] = {}
        turns = sorted(self._stays.keys() | self._pins.keys())
        goals: set[OwnWork] = set()
        for turn in reversed(turns):
            if turn in self._pins:
                goals = {pin.work for pin in self._pins[turn] if pin.is_goal}
            elif led_to := self._drafted(goals, self._changes.get(turn, [])):
                found[turn] = led_to
        reviewed, last_at = None, 0.0
        in_hand: set[OwnWork] = set()
        left: set[OwnWork] = set()  # mere talk does not lead back to work that was left for another
        for turn in turns:
            at = min((stay.at for stay in self._stays.get(turn, ())), default=last_at)
            if turn in self._pins:
                left, in_hand = left | in_hand, {pin.work for pin in self._pins[turn]}
                left -= in_hand
                reviewed = only(work for work in in_hand if work.is_reviewer)
            elif turn not in self._changes and found.get(turn, set()) <= left:
                found.pop(turn, None)
                here = self._worked_on(self._stays[turn])
                goes_on = {reviewed} if reviewed and at < last_at + HOUR_SECONDS else set()
                if work := only(each for each in here or goes_on if each.is_open(at)):
                    found[turn] = {work}
            last_at = at
        return found

    def _drafted(self, works: set[OwnWork], edits: list[Edit]) -> set[OwnWork]:
        """Those of the works that some edits may have been a draft of. With no edits, all."""
        files = {edit.path for edit in edits}
        return {w for w in works if not files or not self._files[w] or files & self._files[w]}

    def _worked_on(self, events: Iterable[Edit | Stay]) -> set[OwnWork]:
        """Those of the session's works in whose checkouts the events took place."""
        sites = set(map(self._timeline.site_of, events))
        return {work for site in sites for work in self._involvement.built_at[site]}

    def _divide(self, turn: int) -> dict[str, list[Stretch]]:
        """By caller. A subagent goes with its own work, and one that only helps with the session's.

        An orchestrator, which leaves the editing to subagents, is divided equally among their works.
        """
        pins: dict[str, list[OwnPin]] = defaultdict(list)
        for pin in self._pins[turn]:
            pins[pin.caller].append(pin)
        found = {caller: self._stretches(own) for caller, own in pins.items()}
        helpers: dict[str, float] = {}
        for caller, stays in groupby(self._stays.get(turn, ()), lambda stay: stay.caller):
            if caller not in found and caller != self._id:
                own, edits = list(stays), self._edits(turn, caller)
                work = only(self._worked_on(edits or own))
                if not work and not edits:
                    work = self._for_same_issue(caller)
                if work or edits:
                    work = work or only(
                        w
                        for w in self._drafted(set(self._involvement.works), edits)
                        if self._files[w]
                    )
                    item = self._item(work, turn) if work else _NOTHING
                    found[caller] = [Stretch(0, 0, {item: 1})]
                else:
                    helpers[caller] = own[0].at
        edits_itself = self._id in found and self._edits(turn, self._id)
        if found.keys() - {self._id} and not edits_itself:
            items = [item for own in found.values() for each in own for item in each.weights]
            found[self._id] = [Stretch(0, 0, dict.fromkeys(items, 1))]
        for caller, at in helpers.items():
            current = [stretch for stretch in found[self._id] if stretch.from_at <= at][-1]
            found[caller] = [Stretch(0, 0, current.weights)]
        return found

    def _for_same_issue(self, caller: str) -> OwnWork | None:
        """What other subagents built for the issue that this one's task names."""
        tasks = self._involvement.tasks
        issues = {issue for each, issue in tasks if each == caller}
        others = {each for each, issue in tasks if issue in issues}
        pins = self._involvement.pins if others else ()
        return only(pin.work for pin in pins if pin.is_goal and pin.caller in others)

    def _stretches(self, pins: list[OwnPin]) -> list[Stretch]:
        """One caller's turn, cut where it goes from one work to another.

        The responses between two pins go with the later if that is an edit or a commit, and else
        with the earlier. A call that wrote 29 lines of one PR and 9 of another is divided 30 to 10.
        """
        found: list[Stretch] = []
        last = None
        for _, group in groupby(sorted(pins, key=lambda pin: pin.seq), lambda pin: pin.seq):
            together = list(group)
            weights: Weights = {}
            for pin in [each for each in together if each.is_goal] or together:
                item = self._item(pin.work, pin.turn)
                weights[item] = max(weights.get(item, 0), pin.weight)
            if len(weights) == 1:
                weights = dict.fromkeys(weights, 1)
            if not last:
                found.append(Stretch(0, 0, weights))
            elif weights != found[-1].weights:
                seq, at = (last.seq + 1, last.at) if pin.is_goal else (pin.seq, pin.at)
                found.append(Stretch(seq, at, weights))
            last = pin
        return found

    def _edits(self, turn: int, caller: str) -> list[Edit]:
        return [edit for edit in self._changes.get(turn, ()) if edit.caller == caller]

    def _item(self, work: OwnWork, turn: int) -> WorkItem:
        reviews = work.is_reviewer or turn in work.review_turns
        return WorkItem(work.repo, work.number, REVIEWER if reviews else AUTHOR, work.outcome)

    def _equally(self, works: Iterable[OwnWork], turn: int) -> Weights:
        return {self._item(work, turn): 1 for work in works}


def _by_tokens(stretches: dict[str, list[Stretch]], responses: list[Spending]) -> Weights:
    """The weights of a whole turn. Every item gets some, even if no tokens were recorded."""
    total = Counter({item: 1 for own in stretches.values() for s in own for item in s.weights})
    for response in responses:
        own = [each for each in stretches[response.caller] if each.from_seq <= response.seq]
        weights = own[-1].weights
        for item, weight in weights.items():
            total[item] += _PARTS * max(response.tokens, 0) * weight // sum(weights.values())
    return total


def _shares(weights: Weights) -> Iterator[Row]:
    """Each item with its share and the sum of those before, so that tokens divide exactly."""
    total, done, before = sum(weights.values()), 0, 0
    for item in sorted(weights, key=repr):
        done += weights[item]
        until = done * _PARTS // total
        yield (*item, (until - before) / _PARTS, before / _PARTS)
        before = until
