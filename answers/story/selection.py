"""Choosing the candidates that tell most in the room there is, and making points of them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from hindlog.answers.story.candidates import Candidate, Draft, Excerpt
from hindlog.answers.story.exchanges import Speech
from hindlog.answers.story.model import GAP, STORY_CHARS, Part, Point, Quote, Speaker
from hindlog.answers.story.text.passages import Passage
from hindlog.answers.story.weighing import WORTH_QUOTING, WORTH_SPARE_ROOM
from hindlog.base.shell import command_line

_LABEL_CHARS = 22
"""What naming the speaker and the turn takes."""
_PATIENCE_CHARS = 400
"""Added to each length, so that a short passage does not win for being short."""
_USERS_LEAD = 0.5
"""When room is scarce, the user's own words go first: nothing else records them.

A finding that they pasted is not theirs.
"""
_SAME_MESSAGE = 0.85
"""Each passage taken from an agent's message makes the next one worth this much less."""
_REPEATED_SHARE = 0.7
_MOST_CANDIDATES = 150
_LEAST_CHARS = 60
_SPARE_SHARE = 0.95
"""Lesser passages fill a story up to this share of its room."""


class Selection:
    """Takes the best candidate for its length, again and again, until the room is used up."""

    def __init__(self, told: Sequence[str] = ()) -> None:
        """`told` are quotations that the reader has just seen."""
        self._told = told
        self._taken: dict[Excerpt, Draft] = {}
        self._per_speech: Counter[Speech] = Counter()
        self._chars = 0
        self.left_out = 0

    def fill(self, candidates: Sequence[Candidate], chars: int | None) -> None:
        """With no limit of `chars`, it takes all that is worth quoting."""
        fresh = sorted((c for c in candidates if not self._is_told(c)), key=lambda c: -c.weight)
        worthy = [each for each in fresh if each.weight >= WORTH_QUOTING]
        if chars is None:
            for candidate in worthy:
                if not self._repeats(candidate):
                    self._take(candidate)
        else:
            unfitting = self._take_best(worthy[:_MOST_CANDIDATES], chars)
            self.left_out = unfitting + len(worthy[_MOST_CANDIDATES:])
        lesser = [c for c in fresh[len(worthy) :] if c.weight >= WORTH_SPARE_ROOM and c.sums_up]
        self._take_best(lesser[:_MOST_CANDIDATES], int(_SPARE_SHARE * (chars or STORY_CHARS)))

    def _take_best(self, candidates: list[Candidate], chars: int) -> int:
        """Until all that is taken fills `chars`. Returns how many did not fit."""
        unfitting = 0
        while candidates and self._chars + _LEAST_CHARS < chars:
            best = max(candidates, key=self._value)
            candidates.remove(best)
            if self._taken and self._chars + self._cost(best) > chars:
                unfitting += 1
            elif not self._repeats(best):
                self._take(best)
        return unfitting + len(candidates)

    def _take(self, candidate: Candidate) -> None:
        self._chars += self._cost(candidate)
        for excerpt in self._new(candidate):
            self._taken[excerpt] = candidate.draft
            self._per_speech[excerpt.speech] += 1

    def points(self, short_ids: Mapping[str, str]) -> Iterator[tuple[Draft, Point]]:
        drafts: dict[Draft, dict[Speech, list[Passage]]] = defaultdict(lambda: defaultdict(list))
        for excerpt, draft in self._taken.items():
            drafts[draft][excerpt.speech].append(excerpt.passage)
        for draft, passages in drafts.items():
            in_order = sorted(passages, key=lambda s: (s.seq, s.speaker is Speaker.CHOICE))
            quotes = [_quote(draft, s, passages[s], short_ids[s.session_id]) for s in in_order]
            yield draft, Point(quotes, draft.note)

    def speeches(self) -> set[Speech]:
        return set(self._per_speech)

    def _is_told(self, candidate: Candidate) -> bool:
        return any(e.passage.text in text for e in candidate.excerpts for text in self._told)

    def _new(self, candidate: Candidate) -> list[Excerpt]:
        excerpts = dict.fromkeys((*candidate.excerpts, *candidate.needs))
        return [excerpt for excerpt in excerpts if excerpt not in self._taken]

    def _cost(self, candidate: Candidate) -> int:
        new = self._new(candidate)
        labels = len({excerpt.speech for excerpt in new} - self._per_speech.keys())
        note = "" if candidate.draft in self._taken.values() else candidate.draft.note or ""
        return (
            sum(len(each.passage.text) + len(GAP) for each in new)
            + labels * _LABEL_CHARS
            + len(note)
        )

    def _value(self, candidate: Candidate) -> float:
        speech = candidate.excerpts[0].speech
        weight = candidate.weight * _SAME_MESSAGE ** self._per_speech[speech]
        if speech.speaker is Speaker.USER and candidate.draft.part is not Part.REVIEW:
            weight = candidate.weight + _USERS_LEAD
        chars = sum(len(excerpt.passage.text) for excerpt in self._new(candidate))
        return weight / (_PATIENCE_CHARS + chars)

    def _repeats(self, candidate: Candidate) -> bool:
        """Whether one passage that is already taken has most of this one's telling words."""
        speech, passage = candidate.excerpts[0]
        stems = passage.words.stems
        return not self._new(candidate) or any(
            len(stems & taken.passage.words.stems) > _REPEATED_SHARE * len(stems)
            for taken in self._taken
            if taken.speech is not speech
        )


def _quote(draft: Draft, speech: Speech, passages: list[Passage], short_id: str) -> Quote:
    speaker = speech.speaker
    if draft.move.beat.by_reviewer and speaker is Speaker.AGENT:
        speaker = Speaker.REVIEWER
    command = command_line(["hindlog", "show", short_id, "--turn", str(speech.turn)])
    text = _joined(speech.text, sorted(passages, key=lambda passage: passage.start))
    return Quote(speaker, text, speech.session_id, short_id, speech.turn, speech.ts, command)


def _joined(message: str, passages: list[Passage]) -> str:
    """Neighbours keep what stands between them in the message. Other gaps are marked."""
    text = passages[0].text
    for earlier, later in pairwise(passages):
        between = message[earlier.end : later.start]
        text += (GAP if between.strip(" \t\r\n-*•") else between) + later.text
    stops_in_mid_sentence = re.match(r"\w ?\w", message[passages[-1].end - 1 :])
    return f"{text} …" if stops_in_mid_sentence else text
