"""How much a passage is worth to someone who asks why.

Each sign that a passage shows adds its weight. Who spoke, and on what occasion, weighs most.
"""

import re
from collections.abc import Iterator

from hindlog.answers.story.exchanges import Speech
from hindlog.answers.story.model import Speaker
from hindlog.answers.story.moves import Act, Move
from hindlog.answers.story.text import cues
from hindlog.answers.story.text.passages import Passage
from hindlog.answers.story.text.words import Words, names_code

WORTH_QUOTING = 1.5
WORTH_SPARE_ROOM = 0.5
"""Enough for the agent's account of its work, in a story that has little else."""
STANDALONE_STEMS = 5
"""So many telling words make a whole thought."""

_OCCASIONS = {
    # What the user says, and what the agent says last in reply.
    Act.ASK: (6.0, 0.5),
    Act.REJECTION: (3.0, 0.75),
    Act.CORRECTION: (2.25, 0.5),
    Act.CHOICE: (2.0, 0.0),
    Act.REQUEST: (1.25, 0.0),
    Act.REMARK: (0.75, 0.25),
    Act.REVIEW: (1.5, 0.75),
    Act.NUDGE: (0.0, 0.0),
    Act.CHORE: (0.0, -1.0),
}
_SIGNS = {
    # Its place
    "opens a plan": 4.0,
    "in a plan": 0.25,
    "in a source": 1.0,
    "opens the answer": 0.75,
    "led to code": 0.75,
    "opens the prompt": 0.25,
    "states": 0.5,
    "answers the agent": 0.25,
    "was accepted": 0.5,
    "sums up the work": 0.25,
    "in passing": -0.25,
    "strays in passing": -0.75,
    "deep in a prompt": -0.75,
    "in a table": -1.0,
    "asks back": -1.0,
    "lists code": -1.25,
    "introduces": -0.75,
    # Its subject
    "names the change": 0.5,
    "is about the change": 0.25,
    "is about the focus": 2.0,
    "takes up the user's words": 0.5,
    "says much": 0.25,
    "says little": -0.75,
    # Its words
    "gives a reason": 1.0,
    "weighs a choice": 0.75,
    "drops an approach": 1.25,
    "names a problem": 0.75,
    "under a heading for reasons": 0.75,
    "under a routine heading": -1.5,
    "reports status": -2.0,
    "narrates": -2.25,
    "runs an errand": -1.0,
    "about tests": -2.0,
    "about a chore": -0.5,
}
_CUES = {
    "gives a reason": cues.REASON,
    "weighs a choice": cues.CHOICE | cues.ADVICE_AGAINST,
    "drops an approach": cues.ADVICE_AGAINST,
    "names a problem": cues.PROBLEM,
}
_RECEIPT = re.compile(
    r"https?://\S+/(?:issues?|pull|merge_requests|browse)/|^[\W\d]*[0-9a-f]{7,40}\b"
)
"""A link to what was filed, or a line that lists a commit."""
_FEW_STEMS, _MANY_STEMS = 4, 8
_OPENING_PASSAGES, _DOCUMENT_OPENING = 3, 4


def belongs(move: Move, speech: Speech, passage: Passage) -> bool:
    """Whatever its weight, a passage that does not name the change needs some other tie to it."""
    topic, words, exchange = move.beat.topic, passage.words, move.beat.exchange
    by_agent = speech.speaker is Speaker.AGENT
    if move.act is Act.ASK and not by_agent:
        return True
    if by_agent and (words.has(cues.UNRELATED) or _is_in_routine_list(passage)):
        return False
    if move.is_side_matter:
        return topic.is_subject_of(words)
    if topic.is_named_in(words):
        return True
    if by_agent:
        if move.act is Act.REVIEW:  # a verdict or a compliment is no finding
            return names_code(passage.text) or words.has(cues.CRITICISM | cues.REASON | cues.CHOICE)
        return not topic.is_routine(words)
    if speech.speaker is not Speaker.USER or move.act is Act.CHOICE:
        return True
    if exchange.edits or exchange.kind == "feedback" or topic.shared_with(words):
        return True
    # What is left out here is chat, such as "OK, now for the other ones".
    return len(topic.subject_of(words)) >= STANDALONE_STEMS or words.has(cues.REASON | cues.CHOICE)


def _is_in_routine_list(passage: Passage) -> bool:
    """As under "Next steps". A longer heading with such a word only weighs against it."""
    heading = Words(passage.heading)
    return passage.shape == "item" and len(heading.all) <= 2 and heading.has(cues.ROUTINE_HEADING)


class Scales:
    """`focus` has the stems of a line in question."""

    def __init__(self, focus: frozenset[str]) -> None:
        self.focus = focus

    def weight(self, move: Move, speech: Speech, passage: Passage, place: int) -> float:
        """`place` counts the passages before it in its message, without headings."""
        of_user, of_agent = _OCCASIONS[move.act]
        base = of_user if speech.speaker is Speaker.USER else of_agent
        return base + sum(_SIGNS[sign] for sign in self.signs(move, speech, passage, place))

    def signs(self, move: Move, speech: Speech, passage: Passage, place: int) -> Iterator[str]:
        words = passage.words
        yield from (sign for sign, listed in _CUES.items() if words.has(listed))
        topic = move.beat.topic
        shared = topic.shared_with(words)
        if topic.is_named_in(words):
            yield "names the change"
        if shared >= 4:
            yield "is about the change"
        if self.focus and len(words.stems & self.focus) >= min(2, len(self.focus)):
            yield "is about the focus"
        corrects = speech.speaker is Speaker.USER and move.corrects
        if len(words.stems) < _FEW_STEMS and not corrects:
            yield "says little"
        if len(words.stems) >= _MANY_STEMS:
            yield "says much"
        is_last = speech is move.beat.exchange.last_reply
        if speech.speaker is Speaker.AGENT and not is_last and shared < 2:
            yield "strays in passing"
        if speech.speaker is Speaker.USER:
            yield from _signs_of_users_words(move, passage, place)
            if topic.is_about_tests(words) and move.act is Act.REQUEST:
                yield "about tests"
        else:
            yield from _signs_of_place(move, speech, passage, place)
            yield from _signs_of_routine(passage)
            if topic.is_about_tests(words):
                yield "about tests"
            elif topic.chores_in(words) and shared < 3:
                yield "about a chore"


def _signs_of_users_words(move: Move, passage: Passage, place: int) -> Iterator[str]:
    exchange = move.beat.exchange
    if move.beat.led_to_code:
        yield "led to code"
    if not passage.is_question:
        yield "states"
    if exchange.answers_a_question:
        yield "answers the agent"
    if place == 0:
        yield "opens the prompt"
    if place >= _OPENING_PASSAGES:
        yield "deep in a prompt"
    if passage.words.has(cues.ERRAND):
        yield "runs an errand"


def _signs_of_place(move: Move, speech: Speech, passage: Passage, place: int) -> Iterator[str]:
    exchange = move.beat.exchange
    if speech.speaker in (Speaker.PLAN, Speaker.SOURCE):
        further_on = "in a plan" if speech.speaker is Speaker.PLAN else "in a source"
        yield "opens a plan" if passage in opening_of(speech) else further_on
    else:
        if speech is not exchange.last_reply:
            yield "in passing"
        answers = move.act in (Act.REMARK, Act.CORRECTION, Act.REJECTION)
        if answers and place == 0 and speech in (exchange.replies[0], exchange.last_reply):
            yield "opens the answer"
        if len(passage.words.stems & move.beat.words.stems) >= 2:
            yield "takes up the user's words"
    if speech is exchange.last_reply and move.beat.led_to_code:
        yield "sums up the work" if exchange.edits else "was accepted"
    if passage.shape == "row":
        yield "in a table"
    if 3 * sum(map(len, passage.text.split("`")[1::2])) > len(passage.text):
        yield "lists code"
    if passage.is_question:
        yield "asks back"
    if passage.introduces:
        yield "introduces"


def opening_of(document: Speech) -> list[Passage]:
    """A plan or an issue says why in its first section, or in the list that this introduces."""
    prose = [passage for passage in document.passages if passage.shape != "heading"]
    first = prose[:_DOCUMENT_OPENING]
    return [
        passage for passage in first if passage.section == first[0].section or first[0].introduces
    ]


def _signs_of_routine(passage: Passage) -> Iterator[str]:
    heading = Words(passage.heading)
    if heading.has(cues.ROUTINE_HEADING):
        yield "under a routine heading"
    elif heading.has(cues.WHY_HEADING) or heading.has(cues.REASON):
        yield "under a heading for reasons"
    if passage.words.has(cues.STATUS) or _RECEIPT.search(passage.text):
        yield "reports status"
    if passage.words.has(cues.NARRATION):
        yield "narrates"
