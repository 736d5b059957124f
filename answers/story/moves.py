"""What the user did in each exchange: asked, chose, corrected, had it reviewed, or ran a chore."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from hindlog.answers.story.choices import Choice, choice_of, is_about_process
from hindlog.answers.story.chores import only_keeps_house, repairs_the_branch
from hindlog.answers.story.pointers import pointers_in
from hindlog.answers.story.removals import Removal, removals_in
from hindlog.answers.story.text import cues
from hindlog.answers.story.text.words import Words, names_code
from hindlog.answers.story.thread import Beat

_SHORT_WORDS = 14
_REPORT_WORDS = 35
_REVIEW_CHARS = 130
"""A prompt that asks for a review says so at once."""
_TYPED_CHARS = 300
"""Cues further on in a prompt are mostly in something pasted."""
_READS_REVIEW = re.compile(r"\b(?:gh|glab)\b.*(?:/comments|/reviews|--comments|reviewThreads)")


class Act(Enum):
    ASK = auto()
    """The request that the change began with."""
    REQUEST = auto()
    """A further one, on which code was written."""
    CHOICE = auto()
    REMARK = auto()
    """A question or a statement, on which nothing was written."""
    CORRECTION = auto()
    REJECTION = auto()
    """A correction that ends an approach."""
    REVIEW = auto()
    NUDGE = auto()
    """It has no words to quote, as a pasted log has none, but what it led to may matter."""
    CHORE = auto()


@dataclass(eq=False)
class Move:
    """A beat, with what the user did in it."""

    beat: Beat
    position: int
    """In the story's order, from 0."""
    act: Act
    choice: Choice | None = None
    removal: Removal | None = None
    is_upkeep: bool = False
    """With code already written, it only saw to tests, documents or a pasted error."""

    @property
    def is_side_matter(self) -> bool:
        """Only what names the change is quoted from it."""
        beat = self.beat
        refuses_a_command = beat.exchange.kind == "feedback" and beat.exchange.stopped == "shell"
        return beat.is_aside or self.is_upkeep or (refuses_a_command and beat.words.has(cues.CHORE))

    @property
    def is_detour(self) -> bool:
        """Talk, such as "Can you reach the tracker?", that has no bearing on the change."""
        beat = self.beat
        if self.act is not Act.REMARK or beat.led_to_code or beat.exchange.answers_a_question:
            return False
        if beat.topic.is_about_tests(beat.words):
            return not beat.topic.is_subject_of(beat.words)
        weighs_something = beat.words.has((cues.REASON - cues.WHY) | cues.CHOICE)
        return not weighs_something and not beat.topic.shared_with(beat.words)

    @property
    def only_asks_for_upkeep(self) -> bool:
        """For tests, documents or comments, in a change that is about something else."""
        beat = self.beat
        if not self.is_upkeep or not beat.said or self.act is Act.REVIEW:
            return False
        if any(edit.is_test for edit in beat.exchange.edits):
            return "test" not in beat.topic.title
        return self.act is Act.REQUEST

    @property
    def corrects(self) -> bool:
        return self.act in (Act.CORRECTION, Act.REJECTION)


def moves_of(thread: Sequence[Beat]) -> list[Move]:
    removals = removals_in(thread)
    builds_reviews = _builds_reviews(thread)
    moves: list[Move] = []
    has_product = False
    for beat in thread:
        earlier = moves[-1] if moves and moves[-1].beat.after is beat else None
        choice = _choice(beat)
        is_first_work = not any(move.beat.exchange.edits for move in moves)
        if repairs_the_branch(beat, is_first_work=is_first_work):
            act = Act.CHORE
        elif _is_review(beat, earlier, choice, is_first_work, builds_reviews):
            act = Act.REVIEW
        else:
            act = _act(beat, choice, beat in removals)
        move = Move(beat, len(moves), act, choice, removals.get(beat))
        exchange = beat.exchange
        if has_product and exchange.edits:
            is_paste = exchange.kind == "prompt" and not beat.said and act is not Act.REVIEW
            move.is_upkeep = is_paste or not exchange.writes_product
        has_product = has_product or exchange.writes_product
        moves.append(move)
    if ask := _ask(moves):
        ask.act = Act.ASK
    return moves


def _choice(beat: Beat) -> Choice | None:
    exchange = beat.exchange
    reply = exchange.before.last_reply if exchange.before else None
    if not reply or exchange.kind != "prompt" or exchange.stopped or not beat.said:
        return None
    choice = choice_of(exchange.opening.text, beat.words, reply)
    if not choice or beat.led_to_code:
        return choice
    # "Shall I look into it?" and "yes" decide nothing, since no code came of it.
    is_errand = all(each.is_question and each.shape == "prose" for each in choice.chosen)
    return choice._replace(chosen=[]) if is_errand else choice


def _builds_reviews(thread: Sequence[Beat]) -> bool:
    """If the change's own code is about reviews, that word is a cue only as a prompt's verb."""
    return any(
        edit.is_product and Words(edit.path_tail).has(cues.REVIEW)
        for beat in thread
        for edit in beat.exchange.edits
    )


def _is_review(
    beat: Beat,
    earlier: Move | None,
    choice: Choice | None,
    is_first_work: bool,
    builds_reviews: bool,
) -> bool:
    """`is_first_work` says that nothing was written yet, so "add a review page" asks for none."""
    exchange = beat.exchange
    if beat.by_reviewer or exchange.kind == "plan":
        return beat.by_reviewer
    if earlier and earlier.act is Act.REVIEW and (choice or exchange.kind == "feedback"):
        return True
    if Words(exchange.opening.text[:_TYPED_CHARS]).has(cues.FINDING):
        return True
    if not is_first_work and _reads_as_a_report(beat):
        return True
    if is_first_work and exchange.edits and len(beat.words.all) > _SHORT_WORDS:
        return False
    opening = " ".join(passage.text for passage in beat.said)
    if exchange.kind == "command":
        opening = exchange.opening.text
    words = Words(opening[:_REVIEW_CHARS])
    asks_for_one = (words.opening(1) if builds_reviews else words).has(cues.REVIEW)
    return asks_for_one or reads_a_review(beat)


def reads_a_review(beat: Beat) -> bool:
    return any(map(_READS_REVIEW.search, beat.exchange.commands))


def _reads_as_a_report(beat: Beat) -> bool:
    """A pasted finding is long, names code and a fault, and opens with no question, "I" or "we"."""
    opening = " ".join(passage.text for passage in beat.said)[:_TYPED_CHARS]
    if Words(opening).has(cues.PERSONAL) or "?" in opening or not beat.words.has(cues.ARTICLE):
        return False
    is_long = len(beat.words.all) >= _REPORT_WORDS
    return is_long and beat.words.has(cues.CRITICISM) and names_code(beat.own_text)


def _act(beat: Beat, choice: Choice | None, removes: bool) -> Act:
    exchange = beat.exchange
    typed = Words(" ".join(passage.text for passage in beat.said)[:_TYPED_CHARS])
    if exchange.kind == "plan":
        return Act.REQUEST
    picks_an_option = choice and choice.passed_over
    if only_keeps_house(beat) and not picks_an_option and not typed.has(cues.WITHDRAWAL):
        return Act.CHORE
    if choice and choice.chosen and not typed.has(cues.WITHDRAWAL):
        options = [offer.passages[0].text for offer in choice.passed_over]
        if is_about_process(beat.topic, choice.chosen[0].text, options):
            return Act.CHOICE if beat.topic.is_named_in(typed) else Act.NUDGE
        return Act.CHOICE
    if _is_sent_again(beat):
        return Act.NUDGE
    if exchange.undone and beat.topic.subject_of(beat.words) and not beat.is_chore(typed):
        return Act.REJECTION
    if not beat.telling:
        # A word about one call says nothing of the work that goes on after it.
        return Act.CHORE if beat.is_chore(typed) and exchange.kind == "prompt" else Act.NUDGE
    before = exchange.before
    follows_work = bool(before and (before.replies or before.calls or before.kind == "feedback"))
    objects = typed.has(cues.OBJECTION) and not typed.has(cues.NO_OBJECTION)
    if follows_work and (removes or typed.has(cues.WITHDRAWAL)):
        return Act.REJECTION
    if typed.has(cues.ERRAND) and len(typed.all) <= 2 * _SHORT_WORDS and not exchange.edits:
        return Act.NUDGE
    if exchange.stopped == "edit" and objects:
        return Act.REJECTION
    if follows_work and (
        objects or (exchange.stopped in ("edit", "plan", "interrupt") and not _repeats(beat))
    ):
        return Act.CORRECTION
    if exchange.stopped and exchange.kind == "feedback":
        return Act.CORRECTION
    return Act.REQUEST if exchange.edits else Act.REMARK


def _is_sent_again(beat: Beat) -> bool:
    after = beat.after
    came_to_nothing = beat.is_self_contained and not beat.exchange.edits
    return bool(after and (after.exchange.stopped or came_to_nothing) and _repeats(after))


def _repeats(beat: Beat) -> bool:
    """People also interrupt in order to send the same prompt again, with a word more."""
    before = beat.exchange.before
    earlier = Words(before.opening.text[:_TYPED_CHARS]).stems if before else frozenset()
    return bool(earlier) and earlier <= beat.words.stems


def _ask(moves: Sequence[Move]) -> Move | None:
    """The first request, up to the first edit, that has much to do with what the change is called."""
    requests = []
    for move in moves:
        beat = move.beat
        if _could_be_the_ask(move):
            requests.append(move)
        if beat.is_linked and beat.exchange.edits and not (beat.is_aside or beat.exchange.undone):
            break
    shared = {move: len(move.beat.stems & move.beat.topic.stems) for move in requests}
    most = max(shared.values(), default=0)
    # One shared word is chance, and "Fix issue 12" has none to share.
    fitting = (m for m in requests if most < 2 or 3 * shared[m] >= most or pointers_in(m.beat))
    ask = next(fitting, None)
    writing = [move for move in moves if move.beat.is_linked and move.beat.exchange.edits]
    if not ask and len(writing) == 1 and writing[0].act is Act.CHORE:
        return writing[0]  # the whole change is that chore
    return ask


def _could_be_the_ask(move: Move) -> bool:
    beat, exchange = move.beat, move.beat.exchange
    subject = beat.topic.subject_of(beat.words)
    if not beat.said or _is_sent_again(beat) or (beat.is_aside and not exchange.edits):
        return False
    if exchange.undone or move.act in (Act.REVIEW, Act.REJECTION):
        return False
    if move.choice and move.choice.chosen:
        return False
    if pointers_in(beat):  # also in "Make a branch and fix issue 12"
        return True
    if move.act is Act.CHORE:
        # "Merge duplicate carts" sounds like one, so here the agent's calls must bear that out.
        keeps_house = only_keeps_house(beat) or repairs_the_branch(beat, is_first_work=True)
        only_upkeep = exchange.edits and not exchange.writes_product
        return not keeps_house and not only_upkeep and len(subject) > 1
    sets_to_work = exchange.edits or (exchange.calls and not exchange.before)
    is_terse_request = sets_to_work and subject and not beat.words.has(cues.AGREEMENT)
    return bool(beat.telling or is_terse_request or exchange.kind == "command")
