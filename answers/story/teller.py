"""The way in: the story of a scope, and the reason for one turn's lines.

    teller = Teller(tables)
    story = teller.story(scope_of(tables, repo, shas, number, subjects))
    points = teller.reason(session_id, turn, about=line)

`answers.why.explain` does this for a PR, a commit, a range, a file or a line.
"""

from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING

from hindlog.answers.redacted import redact
from hindlog.answers.story.candidates import Candidate, candidates_of
from hindlog.answers.story.exchanges import Speech
from hindlog.answers.story.model import STORY_CHARS, Part, Point, Quote, Story
from hindlog.answers.story.moves import Act, Move, moves_of
from hindlog.answers.story.pointers import pointed_to
from hindlog.answers.story.reading import SessionReader
from hindlog.answers.story.scope import Scope, Work
from hindlog.answers.story.selection import Selection
from hindlog.answers.story.text.topic import Topic
from hindlog.answers.story.text.words import Words
from hindlog.answers.story.thread import thread_of
from hindlog.answers.story.weighing import Scales
from hindlog.store.tables.query import Tables

if TYPE_CHECKING:
    from hindlog.answers.redaction import Redactor

REASON_CHARS = 900


class Teller:
    """Reads each session once. Make a new one when the tables have changed."""

    def __init__(
        self, tables: Tables, redactor: "Redactor | None" = None, *, alone: bool = False
    ) -> None:
        """With `alone`, a story quotes only its scope's sessions: no earlier one, and no forge.

        The caller must then have had the redactor learn those sessions' secrets.
        """
        self._reader = SessionReader(tables, redactor, alone)
        self._redactor = redactor

    def load(self, session_ids: Collection[str]) -> None:
        """Optional: reading many sessions at once is quicker than one by one."""
        self._reader.load(session_ids)

    def story(
        self,
        scope: Scope,
        chars: int | None = STORY_CHARS,
        *,
        about: str = "",
        told: Sequence[Quote] = (),
        may_quote: Callable[[int, str], bool] | None = None,
    ) -> Story:
        """What fits in about `chars` when printed; with None, all that is worth quoting.

        Passages that share words with `about` are preferred, and those in `told` left out.
        `may_quote` is asked of each passage's turn and text.
        """
        candidates = self._candidates(scope, about)
        if may_quote:
            candidates = [each for each in candidates if _may_quote(each, may_quote)]
        selection = Selection([quote.text for quote in told])
        selection.fill(candidates, chars)
        parts: dict[Part, list[Point]] = {part: [] for part in Part}
        for part, point in self._points(selection):
            parts[part].append(point)
        return Story(
            **{part.value: points for part, points in parts.items()}, left_out=selection.left_out
        )

    def quoted_from(self, scope: Scope) -> set[Speech]:
        """The messages that its story quotes from."""
        selection = Selection()
        selection.fill(self._candidates(scope, ""), STORY_CHARS)
        return selection.speeches()

    def reason(
        self, session_id: str, turn: int, chars: int | None = REASON_CHARS, *, about: str = ""
    ) -> list[Point]:
        """Why a turn wrote what it did, in the order said.

        A turn that opens with a mere go-ahead is told with the talk since the edits before it.
        """
        work = Work(session_id, turns={turn}, other_turns={turn - 1})
        own = self.moves(Scope([work]))
        if not own or own[0].choice or not own[0].beat.is_self_contained:
            wrote = {each.turn for each in self._reader.exchanges(session_id) if each.edits}
            work.other_turns = wrote - {turn}
        selection = Selection()
        selection.fill(self._candidates(Scope([work]), about), chars)
        return [point for _, point in self._points(selection)]

    def moves(self, scope: Scope) -> list[Move]:
        """What the user did in each exchange of a scope, for those who quote in their own way."""
        return moves_of(thread_of(self._reader, scope, self._topic(scope)))

    def _topic(self, scope: Scope) -> Topic:
        """By what a change is called or, if it has no name, by the files that it touched."""
        self._reader.load([work.session_id for work in scope.work])
        files = (
            edit.name.partition(".")[0]
            for work in scope.work
            for exchange in self._reader.exchanges(work.session_id)
            for edit in exchange.edits
            if exchange.turn in work.turns or not work.turns
        )
        return Topic(scope.subjects or [" ".join(dict.fromkeys(files))])

    def _candidates(self, scope: Scope, about: str) -> list[Candidate]:
        moves = self.moves(scope)
        source: Speech | None = None
        if ask := next((move for move in moves if move.act is Act.ASK), None):
            source = pointed_to(self._reader, ask.beat)
            asked = source.passages if source else ask.beat.telling
            if asked and not ask.beat.is_aside:
                ask.beat.topic.include(asked[0].words)
        return candidates_of(moves, Scales(Words(about).stems), source)

    def _points(self, selection: Selection) -> list[tuple[Part, Point]]:
        """In the order in which they were said."""
        found = list(
            selection.points(
                self._reader.short_ids({each.session_id for each in selection.speeches()})
            )
        )
        found.sort(key=lambda pair: (pair[0].move.position, pair[1].quotes[0].turn))
        # A note names a file, which is the one text that the reader has not redacted.
        return redact([(draft.part, point) for draft, point in found], self._redactor)


def _may_quote(candidate: Candidate, may_quote: Callable[[int, str], bool]) -> bool:
    excerpts = (*candidate.excerpts, *candidate.needs)
    return all(may_quote(each.speech.turn, each.passage.text) for each in excerpts)
