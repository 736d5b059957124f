"""What a "1", an "Option C" or a "yes" chose, from the agent's message before it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from hindlog.answers.story.exchanges import Speech
from hindlog.answers.story.text import cues
from hindlog.answers.story.text.passages import Passage
from hindlog.answers.story.text.topic import Topic
from hindlog.answers.story.text.words import Words

_OPTION_WORD = r"(?i:option|approach|approche|solution|choix|choice)"
_LABELLED = re.compile(rf"[*_]*(?:{_OPTION_WORD} +([A-H1-9])\b|\(?([A-Ha-h1-9])[*_]*(?:[.):]| \|))")
_NAMED = re.compile(rf"{_OPTION_WORD} +#?([A-Ha-h1-9])\b")
_BARE = re.compile(r"(?<![\w.'’/-])([A-H1-9])(?![\w'’/-]|\.\d)")
_ORDINALS = {
    **dict.fromkeys(("the first", "le premier", "la premiere"), "1A"),
    **dict.fromkeys(("the second", "le second", "la seconde", "le deuxieme", "la deuxieme"), "2B"),
    **dict.fromkeys(("the third", "le troisieme", "la troisieme"), "3C"),
}
"""With the two labels that each may stand for."""
_NUMBERED_LINE = re.compile(r"^\s*(?:\d|[A-H])[.)] ", re.MULTILINE)
_ARTICLE = re.compile(r"A (?!(?:and|is|et|est) )[^\W\d]{2}")
_SLASH_COMMAND = re.compile(r"(?:^| )/[\w:-]+(?: |$)")
_PICKING_CHARS = 40
_TERSE_CHARS = 70
_TITLE_CHARS = 70
_TELLING_STEMS = 4


class Offer(NamedTuple):
    """One labelled option of a message."""

    label: str
    passages: list[Passage]
    """Its own line, and those under it."""

    @property
    def gist(self) -> list[Passage]:
        """Its line, with the next if that line is only a title."""
        is_title = len(self.passages[0].text) < _TITLE_CHARS and self.passages[0].shape == "heading"
        return self.passages[: 2 if is_title else 1]

    @property
    def title(self) -> str:
        """Such as `B. At every checkpoint`."""
        text = self.passages[0].text
        bold = re.search(r"\*\*(.{4,}?)\*\*", text)
        return (
            bold[1].rstrip(":")
            if bold
            else re.split(r" [|–—-] |[:,(]|(?<=\w\w)\. ", text)[0].strip()
        )


class Choice(NamedTuple):
    reply: Speech
    chosen: list[Passage]
    passed_over: list[Offer]
    """Empty unless the options exclude each other, as a list of faults to mend does not."""


def choice_of(answer: str, words: Words, reply: Speech) -> Choice | None:
    """None unless the user's answer picks an option of the reply, or agrees to what it proposes."""
    labels = _picked_labels(answer)
    if (
        _NUMBERED_LINE.match(answer)
        and len(words.stems) >= _TELLING_STEMS
        and "?" not in reply.text
    ):
        labels = set()  # "3. Make the test exact" is pasted from some list, and nothing was asked
    for offers in reversed(_lists_of(reply)):
        if chosen := [offer for offer in offers if offer.label in labels]:
            others = [offer for offer in offers if offer.label not in labels]
            first = offers[0].passages[0]
            exclusive = offers[0].label == "A" or Words(f"{first.heading} {first.text}").has(
                cues.OPTIONS
            )
            gists = [passage for offer in chosen for passage in offer.gist]
            return Choice(reply, gists, others if exclusive else [])
    agrees = words.has(cues.AGREEMENT) and len(answer) <= _TERSE_CHARS
    if agrees or (not words.stems and not words.has(cues.OBJECTION)):
        return Choice(reply, _proposal(reply), [])
    return None


def is_about_process(topic: Topic, chosen: str, others: Sequence[str]) -> bool:
    """Whether a choice says what to do next, or who does it, and nothing about the change.

    "1. Commit now" does, and so does any option next to "2. Use a subagent for each task".
    "A. At commit time" does not.
    """
    label = _LABELLED.match(chosen)
    words = Words(chosen[label.end() :] if label else chosen)
    if _SLASH_COMMAND.search(chosen):
        return True
    if topic.is_named_in(words):
        return False
    delegates = any(Words(option).has(cues.DELEGATION) for option in (chosen, *others))
    return delegates or bool(topic.chores_in(words.opening(1)))


def is_labelled(passage: Passage) -> bool:
    """As "2. Use a table" and "Option B" are."""
    return bool(_LABELLED.match(passage.text))


def _picked_labels(answer: str) -> set[str]:
    """`B` for "I think B, it is simpler", and `2` and `3` for "yeah 2 and 3".

    An answer that is a list itself replies to several questions, and picks nothing. Nor does a
    question such as "Is 2 part of this?".
    """
    if len(_NUMBERED_LINE.findall(answer)) > 1:
        return set()
    answer = answer.strip()
    if named := _NAMED.findall(answer[:300]):
        return {label.upper() for label in named}
    if len(answer.rstrip(".)")) == 1:
        return {answer[0].upper()}
    if labels := _by_ordinal(answer):
        return labels
    return {
        found[1]
        for found in _BARE.finditer(answer)
        if found.start() < (1 if answer.endswith("?") else _PICKING_CHARS)
        and not (found.start() == 0 and _ARTICLE.match(answer))
        and (len(answer) <= _TERSE_CHARS or answer[found.end() : found.end() + 1] in ".,)")
    }


def _by_ordinal(answer: str) -> set[str]:
    """For "The second one, it is simpler", but not for "The second test fails"."""
    clause = Words(re.split("[,.;:!]", answer, maxsplit=1)[0])
    words = [word for word in clause.all if word != "one" and word not in cues.OPTIONS]
    return set() if "?" in answer else set(_ORDINALS.get(" ".join(words[-2:]), ""))


def _lists_of(reply: Speech) -> list[list[Offer]]:
    """The runs of options that count up from 1 or A."""
    lists: list[list[Offer]] = []
    offer: Offer | None = None
    for passage in reply.passages:
        found = _LABELLED.match(passage.text)
        label = (found[1] or found[2]).upper() if found else ""
        if label in ("1", "A") and not (
            offer and offer.passages[0].shape == "heading" != passage.shape
        ):
            lists.append([offer := Offer(label, [passage])])
        elif label and lists and ord(label) == ord(lists[-1][-1].label) + 1:
            lists[-1].append(offer := Offer(label, [passage]))
        elif offer and _stands_under(passage, offer.passages[0]):
            offer.passages.append(passage)
        else:
            offer = None
    return [offers for offers in lists if len(offers) > 1]


def _stands_under(passage: Passage, line: Passage) -> bool:
    if line.shape == "heading":
        return passage.shape != "heading" and not passage.words.has(cues.RECOMMENDATION)
    return passage.paragraph == line.paragraph or passage.shape == line.shape == "item"


def _proposal(reply: Speech) -> list[Passage]:
    """What a "yes" agrees to: the last recommendation, else a closing question that says enough."""
    telling = [p for p in reply.passages if len(p.words.stems) >= _TELLING_STEMS]
    recommended = [p for p in telling if p.words.has(cues.RECOMMENDATION)]
    asked = [p for p in telling if "?" in p.text and p in reply.passages[-2:]]
    return recommended[-1:] or [p for p in asked[-1:] if not p.words.has(cues.CHORE)]
