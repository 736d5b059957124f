"""All that a story could quote, each with its weight and the point that it would belong to."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

from hindlog.answers.story.choices import is_about_process, is_labelled
from hindlog.answers.story.chores import only_keeps_house
from hindlog.answers.story.exchanges import Exchange, Question, Speech
from hindlog.answers.story.model import Part, Speaker
from hindlog.answers.story.moves import Act, Move, reads_a_review
from hindlog.answers.story.text import cues
from hindlog.answers.story.text.passages import Passage
from hindlog.answers.story.text.words import Words, names_code
from hindlog.answers.story.weighing import STANDALONE_STEMS, Scales, belongs, opening_of
from hindlog.linking.lines import normalise_all

_CHOSEN_OPTION, _ACCEPTED_PROPOSAL, _REFUSED_PROPOSAL = 4.5, 3.0, 4.0
_STAND_IN, _STAND_IN_STEMS = 4.5, 3
_MOST_PASSED_OVER = 3
_TITLE_CHARS = 60
_POINTING_STEMS, _FINDING_STEMS = 10, 7
_LONG_REPLY_CHARS = 120
"""A shorter reply in the midst of work only says what the agent will do next."""

_PARTS = {
    Act.ASK: Part.ASKED,
    Act.REQUEST: Part.ASKED,
    Act.CHOICE: Part.DECIDED,
    Act.REMARK: Part.DECIDED,
    Act.CORRECTION: Part.CHANGED_COURSE,
    Act.REJECTION: Part.DROPPED,
    Act.REVIEW: Part.REVIEW,
    Act.NUDGE: Part.DECIDED,
    Act.CHORE: Part.DECIDED,
}


class Excerpt(NamedTuple):
    speech: Speech
    passage: Passage


@dataclass(eq=False)
class Draft:
    """A point that may be made."""

    part: Part
    move: Move
    note: str | None = None


@dataclass(eq=False)
class Candidate:
    draft: Draft
    excerpts: list[Excerpt]
    """They are quoted together or not at all."""
    weight: float
    needs: Sequence[Excerpt] = ()
    """What must be quoted too, for these to make sense."""

    @property
    def sums_up(self) -> bool:
        """It is a whole thought from the agent's last reply, and no entry in a list of edits."""
        move = self.draft.move
        speech, passage = self.excerpts[0]
        is_last = speech is move.beat.exchange.last_reply
        is_entry = passage.shape == "row" or (passage.shape == "item" and names_code(passage.text))
        stands_alone = len(passage.words.stems) >= STANDALONE_STEMS and not is_entry
        is_on_offer = is_labelled(passage) and speech.passages[-1].is_question
        return is_last and stands_alone and not is_on_offer and not move.is_side_matter


def candidates_of(moves: Sequence[Move], scales: Scales, source: Speech | None) -> list[Candidate]:
    """`source` is the issue or file that the ask points to."""
    drafts = {move: Draft(_part(move), move, _note(move)) for move in moves}
    # A reply in which the user then chose belongs to that choice, and its other options to none.
    offered = {
        move.choice.reply: move
        for move in moves
        if move.choice and move.choice.chosen and move.act not in (Act.NUDGE, Act.CHORE)
    }
    plans = _standing_plans(moves)
    found: list[Candidate] = []
    for move in moves:
        # Whoever asks about some lines may be asking about those very tests.
        if (
            move.act is Act.CHORE
            or move.is_detour
            or (move.only_asks_for_upkeep and not scales.focus)
        ):
            continue
        writer = _Writer(move, drafts[move], scales)
        exchange = move.beat.exchange
        found += writer.users_words()
        found += writer.proposal()
        for question in exchange.questions:
            found += _answered(move, question)
        for plan in (exchange.opening, *exchange.plans):
            if plan in plans:
                found += writer.document(plan)
        if source and move.act is Act.ASK:
            found += writer.document(source)
        for reply in () if exchange.undone else exchange.replies:
            if chooser := offered.get(reply):
                found += _Writer(chooser, drafts[chooser], scales).reasons_offered(move, reply)
            elif (
                reply is exchange.last_reply
                or len(reply.text) >= _LONG_REPLY_CHARS
                or reply is exchange.replies[0]
            ):
                found += writer.reply(reply)
    found = [each for each in found if belongs(each.draft.move, *each.excerpts[0])]
    if not any(candidate.draft.part is Part.ASKED for candidate in found):
        _stand_in_for_the_ask(found)
    return found


def _stand_in_for_the_ask(candidates: Sequence[Candidate]) -> None:
    """If the session that began a change is gone, the passage closest to its title says why."""

    def title_stems(candidate: Candidate) -> int:
        passage, topic = candidate.excerpts[0].passage, candidate.draft.move.beat.topic
        return 0 if passage.shape == "row" else len(passage.words.stems & topic.title)

    best = max(candidates, key=lambda each: (title_stems(each), each.weight), default=None)
    if best and title_stems(best) >= _STAND_IN_STEMS:
        best.draft, best.needs = Draft(Part.ASKED, best.draft.move), ()
        best.weight = max(best.weight, _STAND_IN)


def _part(move: Move) -> Part:
    exchange = move.beat.exchange
    if move.act is Act.REMARK:
        opening = exchange.last_reply.passages[:1] if exchange.last_reply else []
        if any(passage.words.has(cues.ADVICE_AGAINST) for passage in opening):
            return Part.DROPPED
        # A question steers if it is about what was just written, and gets that changed.
        asks = any(passage.has_question for passage in move.beat.said)
        if asks and move.beat.led_to_code and exchange.before and exchange.before.edits:
            return Part.CHANGED_COURSE
    if move.act is Act.REQUEST and move.beat.words.has(cues.CHOICE):
        return Part.DECIDED
    if move.act is Act.REQUEST and exchange.kind != "plan" and _reworks(exchange):
        return Part.CHANGED_COURSE
    return _PARTS[move.act]


def _reworks(exchange: Exchange) -> bool:
    """Whether it took out code that had just been written, which a further request would keep."""
    last = next((each for each in exchange.earlier() if each.edits), None)
    written = {line for edit in last.edits for line in normalise_all(edit.added)} if last else set()
    removed = {line for edit in exchange.edits for line in normalise_all(edit.removed)}
    added = {line for edit in exchange.edits for line in normalise_all(edit.added)}
    return not written.isdisjoint(removed - added)


def _note(move: Move) -> str | None:
    if move.beat.exchange.undone:
        return "The user rolled this turn back."
    if move.removal and move.act is Act.REJECTION:
        return move.removal.note(move.beat)
    return _chosen_over([offer.title for offer in move.choice.passed_over]) if move.choice else None


def _chosen_over(titles: Sequence[str]) -> str | None:
    short = [title for title in titles if len(title) <= _TITLE_CHARS][:_MOST_PASSED_OVER]
    return f"Chosen over: {'; '.join(short)}" if short else None


def _standing_plans(moves: Sequence[Move]) -> set[Speech]:
    """A plan is superseded by the next one, unless code was written in between."""
    standing: set[Speech] = set()
    latest: Speech | None = None
    for move in moves:
        exchange = move.beat.exchange
        handed_over = [exchange.opening] if exchange.kind == "plan" else []
        latest = [latest, *handed_over, *exchange.plans][-1]
        if latest and move.beat.is_linked and exchange.edits:
            standing.add(latest)
    return standing | {latest} if latest else standing


def _answered(move: Move, question: Question) -> Iterator[Candidate]:
    """The question, and the options that the user chose in the agent's question tool."""
    chosen = [option for option in question.options if option.chosen]
    if not chosen:
        return
    answer = " ".join(": ".join(filter(None, (each.label, each.description))) for each in chosen)
    call = question.call
    excerpts = []
    for speaker, text in ((Speaker.AGENT, question.text), (Speaker.CHOICE, answer)):
        speech = Speech(speaker, text, call.session_id, call.turn, call.seq, call.ts)
        excerpts += [Excerpt(speech, passage) for passage in speech.passages[:1]]
    topic, asked = move.beat.topic, Words(question.text)
    others = [option.label for option in question.options if not option.chosen]
    is_chore = topic.is_routine(asked) and not topic.is_named_in(asked)
    if len(excerpts) == 2 and not is_chore and not is_about_process(topic, answer, others):
        yield Candidate(Draft(Part.DECIDED, move, _chosen_over(others)), excerpts, _CHOSEN_OPTION)


def _whole(speech: Speech, passage: Passage) -> list[Excerpt]:
    """A line such as "A is best because:" comes with the start of its list."""
    passages = [passage]
    if passage.introduces:
        following = speech.passages[speech.passages.index(passage) + 1 :][:2]
        passages += takewhile(lambda each: each.shape == "item", following)
    return [Excerpt(speech, each) for each in passages]


class _Writer:
    """The candidates of one move."""

    def __init__(self, move: Move, draft: Draft, scales: Scales) -> None:
        self._move, self._draft, self._scales = move, draft, scales
        self._exchange = move.beat.exchange
        self._typed = self._exchange.opening.speaker is Speaker.USER
        self._reasons = Draft(Part.DECIDED, move)
        """For what the agent decided by itself."""

    def users_words(self) -> Iterator[Candidate]:
        if not self._typed or self._move.act is Act.NUDGE:
            return
        opening = self._exchange.opening
        telling = self._move.beat.telling
        if self._move.act in (Act.ASK, Act.REJECTION) and not telling:
            telling = self._move.beat.said
        elif self._move.act is Act.REVIEW:
            telling = [each for each in telling if self._is_finding(each)]
        for place, passage in enumerate(telling):
            weight = self._scales.weight(self._move, opening, passage, place)
            needs = [Excerpt(opening, telling[0])] if self._move.act is Act.ASK else self._chosen()
            if passage.is_question and self._move.act is Act.REMARK:
                needs = self._answer()  # a question alone tells nothing
            yield Candidate(self._draft, [Excerpt(opening, passage)], weight, needs)

    def proposal(self) -> Iterator[Candidate]:
        """What the user chose or turned down, with their answer."""
        move, before = self._move, self._exchange.before
        if move.act is Act.NUDGE:
            return
        if chosen := self._chosen():
            is_option = move.choice and move.choice.passed_over
            yield Candidate(
                self._draft, chosen, _CHOSEN_OPTION if is_option else _ACCEPTED_PROPOSAL
            )
        elif move.act is Act.REJECTION and self._exchange.stopped == "edit" and before:
            for speech in before.replies[-1:]:
                prose = [p for _, p in self._prose(speech) if not p.words.has(cues.NARRATION)]
                if refused := [Excerpt(speech, passage) for passage in prose[-1:]]:
                    yield Candidate(self._draft, refused, _REFUSED_PROPOSAL, self._opening_words())

    def document(self, speech: Speech) -> Iterator[Candidate]:
        """A plan's or an issue's opening says what is wanted. The rest of a plan may decide."""
        wanted = (
            Draft(Part.ASKED, self._move) if self._draft.part is not Part.ASKED else self._draft
        )
        prose = [passage for passage in speech.passages if passage.shape != "heading"]
        for place, passage in enumerate(prose):
            weight = self._scales.weight(self._move, speech, passage, place)
            opens = passage in opening_of(speech) or speech.speaker is Speaker.SOURCE
            if place == 0 and self._move.act is Act.ASK:
                weight += 2
            yield Candidate(wanted if opens else self._reasons, _whole(speech, passage), weight)

    def reply(self, speech: Speech) -> Iterator[Candidate]:
        act = self._move.act
        answers = act in (Act.REMARK, Act.CORRECTION, Act.REJECTION, Act.REVIEW)
        for place, passage in self._worth_weighing(speech):
            weight = self._scales.weight(self._move, speech, passage, place)
            excerpts = _whole(speech, passage)
            if act is Act.REJECTION and passage.words.has(cues.CHOICE):  # what is done instead
                yield Candidate(self._reasons, excerpts, weight)
            elif answers:
                needs = [] if act is Act.REVIEW else self._opening_words()
                yield Candidate(self._draft, excerpts, weight, needs)
            elif passage.words.has(cues.ADVICE_AGAINST):
                yield Candidate(Draft(Part.DROPPED, self._move), excerpts, weight)
            else:
                yield Candidate(self._reasons, excerpts, weight)

    def reasons_offered(self, offering: Move, speech: Speech) -> Iterator[Candidate]:
        """The rest of the reply in which this move chose."""
        choice = self._move.choice
        assert choice
        passed_over = {passage for offer in choice.passed_over for passage in offer.passages}
        for place, passage in self._prose(speech):
            if passage not in passed_over and passage not in choice.chosen:
                weight = self._scales.weight(offering, speech, passage, place)
                yield Candidate(self._draft, _whole(speech, passage), weight, self._chosen())

    def _worth_weighing(self, reply: Speech) -> Iterable[tuple[int, Passage]]:
        """Of the talk in mid-work, that is only an approach that was dropped."""
        if not self._exchange.is_mid_work(reply):
            return self._prose(reply)
        if not Words(reply.text).has(cues.ADVICE_AGAINST):
            return ()
        return [(at, p) for at, p in self._prose(reply) if p.words.has(cues.ADVICE_AGAINST)]

    def _prose(self, speech: Speech) -> Iterator[tuple[int, Passage]]:
        prose = (p for p in speech.passages if p.shape != "heading" and len(p.words.stems) > 1)
        return enumerate(prose)

    def _chosen(self) -> list[Excerpt]:
        """The option, and the words that chose it."""
        choice, said = self._move.choice, self._move.beat.said
        if not choice or not choice.chosen:
            return []
        if self._move.act is Act.REVIEW and all("?" in each.text for each in choice.chosen):
            return []  # "Shall I mend these?" and "yes"
        option = [Excerpt(choice.reply, passage) for passage in choice.chosen]
        return [*option, Excerpt(self._exchange.opening, said[0])]

    def _answer(self) -> list[Excerpt]:
        """The best passage of the last reply. "Let me look" answers nothing."""
        if not (reply := self._exchange.last_reply):
            return []
        weights = {
            passage: self._scales.weight(self._move, reply, passage, place)
            for place, passage in self._prose(reply)
            if not passage.words.has(cues.NARRATION)
        }
        return _whole(reply, max(weights, key=weights.__getitem__)) if weights else []

    def _opening_words(self) -> list[Excerpt]:
        telling = self._move.beat.telling
        return [Excerpt(self._exchange.opening, passage) for passage in telling[:1]]

    def _is_finding(self, passage: Passage) -> bool:
        """A label such as "High severity" is none, nor is "See what the bot says now"."""
        beat, words = self._move.beat, passage.words
        only_points_to_one = reads_a_review(beat) and len(beat.words.stems) < _POINTING_STEMS
        if only_points_to_one or words.has(cues.REVIEW) or only_keeps_house(beat):
            return False
        return len(beat.topic.subject_of(words)) >= _FINDING_STEMS or beat.topic.is_named_in(words)
