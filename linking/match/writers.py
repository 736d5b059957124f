"""For `blame`: which of several edits wrote each line of a file as it is now.

The matcher asks which sessions wrote a commit. This asks, for line `n`, which one call it was.
"""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import IntEnum
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Protocol

from hindlog.linking.lines import normalise, normalise_all, squeeze, weight

_TELLING_WEIGHT = 0.5
_NEIGHBOURS = 3
CONTEXT_LINES = 20
"""How far around a line its neighbours are looked at."""


class Standing(IntEnum):
    """How far an edit is believed when it holds a line."""

    NONE = 0
    DOUBTFUL = 1
    """It is old or in another file, so the line must be a telling one, or lie beside one."""
    PLAUSIBLE = 2
    CREDITED = 3
    """`link` names this very call for the line's commit."""


@dataclass(eq=False)
class CandidateEdit:
    """An edit that may have written some of the file's lines."""

    session_id: str
    turn: int
    call_session_id: str
    call_id: str
    ts: datetime | None
    undone: bool
    path: str
    added: str
    removed: str | None

    @cached_property
    def lines(self) -> frozenset[str]:
        return frozenset(normalise_all(self.added))

    @cached_property
    def kept_lines(self) -> frozenset[str]:
        """Those that it only moved or indented."""
        return self.lines.intersection(normalise_all(self.removed))

    @cached_property
    def bare_lines(self) -> frozenset[str]:
        return frozenset(line.strip() for line in self.added.split("\n"))

    @cached_property
    def ends(self) -> list[tuple[str, str]]:
        """Its first and last added line, each with the removed one: these may be parts of lines."""
        added, removed = self.added.split("\n"), (self.removed or "").split("\n")
        pairs = [(squeeze(added[end]), squeeze(removed[end])) for end in (0, -1)]
        return [(new, old) for new, old in pairs if new and old]

    @cached_property
    def _joined(self) -> tuple[str, list[int]]:
        """The added text as one normalised line, and where in it the written lines begin and end."""
        pieces = [squeeze(line) for line in self.added.split("\n")]
        return "".join(pieces), list(accumulate(map(len, pieces), initial=0))

    def holds_wrapped(self, above: str, line: str, below: str) -> bool:
        """Whether the edit wrote a line that has since been split off or joined.

        It wrote `pay(order, card)`, and the file has `pay(`, `order,` and `card)` on three lines.
        `order` is in the added text. What stood before it on its line ends the text `above`, and
        what stood after it begins the text `below`.
        """
        text, breaks = self._joined
        start = text.find(line)
        while start >= 0:
            end = start + len(line)
            head = text[breaks[bisect_right(breaks, start) - 1] : start]
            tail = text[end : breaks[bisect_left(breaks, end)]]
            if above.endswith(head) and below.startswith(tail):
                return True
            start = text.find(line, start + 1)
        return False


class Evidence(Protocol):
    """What the caller knows from the tables and from git."""

    edits: list[CandidateEdit]
    """Oldest first."""

    def standing(self, n: int, edit: CandidateEdit) -> Standing: ...

    def former_lines(self, n: int) -> frozenset[str]:
        """The file's normalised lines before the commit of line `n`."""


def find_writers(
    texts: Sequence[str],
    commits: Sequence[str | None],
    evidence: Evidence,
    whole_file: Sequence[str],
) -> list[CandidateEdit | None]:
    """For each line, the edit that wrote it. The latest fitting one wins.

    `commits` has each line's commit. Only lines of one commit speak for each other.
    """
    finder = _WriterFinder(texts, commits, evidence, Counter(map(normalise, whole_file)))
    writers = [
        finder.whole(n) or finder.patched(n) or finder.rewrapped(n) if line else None
        for n, line in enumerate(finder.lines)
    ]
    # A brace closes the line before it. A blank line came with the later of the edits around it.
    position = {edit: n for n, edit in enumerate(evidence.edits)}
    for n, line in enumerate(finder.lines):
        if not line:
            sides = (writers[m] for m in finder.beside(n, 1))
            fitting = [edit for edit in sides if edit and texts[n].strip() in edit.bare_lines]
            if fitting:
                writers[n] = (
                    fitting[0] if texts[n].strip() else max(fitting, key=position.__getitem__)
                )
    return writers


class _WriterFinder:
    def __init__(
        self,
        texts: Sequence[str],
        commits: Sequence[str | None],
        evidence: Evidence,
        repeats: Counter[str],
    ) -> None:
        self.lines = [normalise(text) for text in texts]
        self._texts, self._commits, self._standing = texts, commits, evidence.standing
        self._former_lines = evidence.former_lines
        self._repeats = repeats
        self._order = {edit: position for position, edit in enumerate(evidence.edits)}
        self._believed: dict[str | None, list[CandidateEdit]] = {}
        self._holders = defaultdict(list)
        for edit in evidence.edits:
            for line in edit.lines & self._repeats.keys():
                self._holders[line].append(edit)
        self._not_trivial = [n for n, line in enumerate(self.lines) if line]
        # Adjacent lines of one commit get the same number: commits a, a, b, a give 0, 0, 1, 2.
        self._runs = list(accumulate((a != b for a, b in pairwise(commits)), initial=0))

    def beside(self, n: int, count: int) -> list[int]:
        """Up to `count` lines above and below that are not trivial, and have the same commit."""
        start, end = bisect_left(self._not_trivial, n), bisect_right(self._not_trivial, n)
        near = (
            self._not_trivial[max(start - count, 0) : start] + self._not_trivial[end : end + count]
        )
        return [m for m in near if self._runs[m] == self._runs[n]]

    def whole(self, n: int) -> CandidateEdit | None:
        return self._best(n, self._holders[self.lines[n]])

    def rewrapped(self, n: int) -> CandidateEdit | None:
        """For a line that a formatter split off or joined, but not one that a person shortened."""
        if not (believed := self._believed_for(n)):
            return None
        above = squeeze("".join(self._texts[max(n - CONTEXT_LINES, 0) : n]))
        below = squeeze("".join(self._texts[n + 1 : n + 1 + CONTEXT_LINES]))
        return self._best(n, [e for e in believed if e.holds_wrapped(above, self.lines[n], below)])

    def patched(self, n: int) -> CandidateEdit | None:
        """For an edit that recorded only a part of the line: undoing it gives the former line."""
        line, believed = self.lines[n], self._believed_for(n)
        for position in reversed(range(len(believed))):
            for new, old in believed[position].ends:
                if new in line and (former := line.replace(new, old, 1)) != line:
                    written = any(former in edit.lines for edit in believed[:position])
                    if written or former in self._former_lines(n):
                        return believed[position]
        return None

    def _believed_for(self, n: int) -> list[CandidateEdit]:
        key = self._commits[n]
        if key not in self._believed:
            levels = ((edit, self._standing(n, edit)) for edit in self._order)
            self._believed[key] = [edit for edit, level in levels if level > Standing.DOUBTFUL]
        return self._believed[key]

    def _is_telling(self, n: int) -> bool:
        """Whether a line is long, and the only one of its kind in the file."""
        return weight(self.lines[n]) >= _TELLING_WEIGHT and self._repeats[self.lines[n]] == 1

    def _best(self, n: int, candidates: Iterable[CandidateEdit]) -> CandidateEdit | None:
        levels = {edit: level for edit in candidates if (level := self._standing(n, edit))}
        if len(levels) <= 1 and Standing.DOUBTFUL not in levels.values():
            return next(iter(levels), None)  # the usual case, with nothing to weigh
        line, near = self.lines[n], self.beside(n, _NEIGHBOURS)
        ranked = {}
        for edit, level in levels.items():
            shared = [m for m in near if self.lines[m] in edit.lines]
            if level == Standing.DOUBTFUL and not any(map(self._is_telling, [n, *shared])):
                continue
            # If several edits wrote a `return None`, prefer the one that wrote the lines around it.
            # A neighbour counts for more if it is near, and if it is rare in the file.
            support = sum(1 / self._repeats[self.lines[m]] / abs(m - n) for m in shared)
            ranked[edit] = (
                level > Standing.DOUBTFUL,
                support if self._repeats[line] > 1 else 0,
                not edit.undone,
                line not in edit.kept_lines,
                level,
                self._order[edit],
            )
        return max(ranked, key=ranked.__getitem__, default=None)
