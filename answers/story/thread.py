"""The exchanges that a story is told from: those of the change, and those that led up to it."""

import re
from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property

from hindlog.answers.story.exchanges import Exchange, seconds
from hindlog.answers.story.reading import SessionReader
from hindlog.answers.story.scope import Scope, Work
from hindlog.answers.story.text import cues
from hindlog.answers.story.text.passages import Passage, passages_of
from hindlog.answers.story.text.templates import own_words
from hindlog.answers.story.text.topic import Topic
from hindlog.answers.story.text.words import Words

_MOST_LEAD_UP = 40
_SAME_PLAN_CHARS = 300
_SELF_CONTAINED_STEMS = 6
_GO_AHEAD_STEMS = 3
_SHARED_STEMS = 2
_MINOR_SHARE = 0.03
_ORDER_WORDS = 3
_TELLING_STEMS = 2


@dataclass(eq=False)
class Beat:
    """An exchange in its place in one story."""

    exchange: Exchange
    topic: Topic
    own_text: str
    """Its opening, with line breaks in place of a template or a command's name."""
    is_linked: bool
    """Its turn wrote, committed or reviewed the change."""
    by_reviewer: bool = False
    is_aside: bool = False
    """Its turn also served another change, or its session wrote hardly any of this one."""
    after: "Beat | None" = field(default=None, repr=False)
    """The next exchange of the session, if that is in the story."""

    @cached_property
    def said(self) -> list[Passage]:
        if self.exchange.kind == "plan":
            return self.exchange.opening.passages
        return passages_of(self.own_text, typed=True)

    @property
    def request(self) -> str:
        """The opening whole, but for a template."""
        text = self.exchange.opening.text
        if self.exchange.kind == "command" or text.startswith(self.own_text):
            return text
        return re.sub(r"\n\s*\n", "\n\n", self.own_text).strip()

    @cached_property
    def words(self) -> Words:
        return Words(" ".join(passage.text for passage in self.said))

    @property
    def is_self_contained(self) -> bool:
        """The user said enough to be understood without the exchange before."""
        return len(self.words.stems) >= _SELF_CONTAINED_STEMS

    @property
    def led_to_code(self) -> bool:
        """Code was written on it, or on the go-ahead that the user gave next."""
        after = self.after
        return bool(self.exchange.edits or (after and after.exchange.edits and after.goes_ahead))

    @property
    def goes_ahead(self) -> bool:
        """As "Yes, in a table" and "Do that" do. A short request for something else does not."""
        if self.words.has(cues.AGREEMENT):
            return not self.is_self_contained
        return len(self.words.stems) <= _GO_AHEAD_STEMS

    @cached_property
    def telling(self) -> list[Passage]:
        """What the user said that is no chore, and more than a word of assent."""
        return [p for p in self.said if self._says_something(p) and not self.is_chore(p.words)]

    def is_chore(self, words: Words) -> bool:
        """Where the product's code was written, "Add tax and open a PR" is a request."""
        topic = self.topic
        if words.has(cues.WITHDRAWAL) or words.opening(1).has(cues.CONDITION):
            return False
        only_codes = self.exchange.writes_product and "git " not in " ".join(self.exchange.commands)
        if only_codes and words.opening(1).has(cues.GIT_VERB):  # "Merge the two functions"
            return False
        if topic.opens_with_chore(words):
            return not words.has(cues.REASON)
        order = words
        if self.exchange.writes_product and topic.subject_of(words):
            order = Words(" ".join(topic.head(words, _ORDER_WORDS)))
        return topic.is_routine(order) and not topic.is_named_in(words)

    def _says_something(self, passage: Passage) -> bool:
        """One telling word is enough in an objection, such as "No, use tabs".

        "This fails:" only leads up to something, which is a paste if it is not quoted.
        """
        stems = len(self.topic.subject_of(passage.words))
        if passage.introduces:
            return stems >= 2 * _TELLING_STEMS
        return stems >= (1 if passage.words.has(cues.OBJECTION) else _TELLING_STEMS)

    @cached_property
    def stems(self) -> frozenset[str]:
        """Of the user's words, and of the agent's last."""
        last = self.exchange.plans[-1:] + self.exchange.replies[-1:]
        return self.words.stems.union(*(p.words.stems for speech in last for p in speech.passages))


def thread_of(reader: SessionReader, scope: Scope, topic: Topic) -> list[Beat]:
    """Session by session, oldest first."""
    reader.load([work.session_id for work in scope.work])
    all_lines = sum(work.lines for work in scope.work)
    threads: list[list[Beat]] = []
    for work in scope.work:
        is_minor = work.role == "author" and work.lines < _MINOR_SHARE * all_lines
        served_others = bool(work.turns) and work.turns <= work.other_turns
        # A few lines, or none, may stray into this change from the work on another.
        if not (served_others and work.role == "author" and (is_minor or not work.lines)):
            threads.append(_of_session(reader, work, topic, is_minor))
    told = {beat.exchange for beats in threads for beat in beats}
    for beats in list(threads):
        if beats and not beats[0].by_reviewer and not beats[0].is_aside:
            planning = [
                beat for beat in _planning(reader, beats[0], topic) if beat.exchange not in told
            ]
            told.update(beat.exchange for beat in planning)
            threads.append(planning)
    threads = sorted(filter(None, threads), key=lambda beats: seconds(beats[0].exchange.opening.ts))
    thread = [beat for beats in threads for beat in beats]
    by_exchange = {beat.exchange: beat for beat in thread}
    for beat in thread:
        if beat.exchange.before in by_exchange:
            by_exchange[beat.exchange.before].after = beat
    return thread


def _of_session(reader: SessionReader, work: Work, topic: Topic, is_minor: bool) -> list[Beat]:
    """Walks back from the last linked turn, since talk belongs to the work that it led to.

    Say that turn 3 went into another PR and turn 7 into this one. Turns 4 to 6 led up to 7, and are
    kept if they have to do with it. Turns 1 to 3 are cut, and so is all that follows 7.
    """
    exchanges = reader.exchanges(work.session_id)
    turns = work.turns or {exchange.turn for exchange in exchanges}
    files = {edit.path for each in exchanges if each.turn in turns for edit in each.edits}
    beats: list[Beat] = []
    lead_up_left = 0
    for exchange in reversed(exchanges):
        is_linked = exchange.turn in turns
        if is_linked:
            lead_up_left = _MOST_LEAD_UP if work.role == "author" and not is_minor else 0
        elif exchange.turn in work.other_turns:
            lead_up_left = 0
        if not is_linked:
            if not lead_up_left:
                continue
            lead_up_left -= 1
        beat = Beat(
            exchange, topic, _own_text(reader, exchange), is_linked, work.role == "reviewer"
        )
        beat.is_aside = is_minor or exchange.turn in work.other_turns
        touches_its_files = any(edit.path in files for edit in exchange.edits)
        if is_linked or touches_its_files or _leads_to(beat, beats, topic) or _reacts(beat, turns):
            beats.append(beat)
    return beats[::-1]


def _leads_to(beat: Beat, kept: Sequence[Beat], topic: Topic) -> bool:
    """Whether an exchange that left no line in the change has to do with it all the same.

    It has if the next one answers it, or if it shares words with the change's name or with the
    later exchanges. `kept` are those, the nearest last.
    """
    later = kept[-1]
    if later.exchange.before is beat.exchange:
        agrees = not later.words.stems or later.words.has(cues.AGREEMENT)
        is_answer = not later.is_self_contained and (agrees or _offers(beat.exchange))
        if later.exchange.stopped or is_answer:
            return True
    if not beat.stems.isdisjoint(topic.stems) or len(beat.stems & later.stems) >= _SHARED_STEMS:
        return True
    # Most sessions are begun for the change that they make, so their first words need less.
    enough = _SHARED_STEMS if beat.exchange.before else 1
    return any(len(beat.words.stems & each.stems) >= enough for each in kept)


def _reacts(beat: Beat, turns: Set[int]) -> bool:
    """Whether it takes up what the agent has just said of its work on the change."""
    before = beat.exchange.before
    if not before or before.turn not in turns or not before.edits or not before.last_reply:
        return False
    said = frozenset[str]().union(*(each.words.stems for each in before.last_reply.passages))
    return not beat.stems.isdisjoint(said)


def _offers(exchange: Exchange) -> bool:
    """Whether the agent ended with something to accept: a plan, a list or a question."""
    passages = exchange.last_reply.passages if exchange.last_reply else []
    return bool(exchange.plans) or any(p.is_question or p.shape != "prose" for p in passages)


def _own_text(reader: SessionReader, exchange: Exchange) -> str:
    if exchange.kind == "plan":
        return exchange.opening.text
    return own_words(exchange.opening.text, reader.templates(exchange.session_id))


def _planning(reader: SessionReader, first: Beat, topic: Topic) -> list[Beat]:
    """The talk in an earlier session that led to this beat, if it is the first of its own."""
    if any(exchange.replies or exchange.edits for exchange in first.exchange.earlier()):
        return []
    session_id = first.exchange.session_id
    for other in reversed(reader.predecessors(session_id)):
        exchanges = reader.exchanges(other)
        if last := _handing_over(reader, other, exchanges, first):
            coded = {e.turn for e in exchanges if not all(edit.is_note for edit in e.edits)}
            work = Work(other, turns={last.turn}, other_turns=coded - {last.turn})
            beats = _of_session(reader, work, topic, is_minor=False)
            for beat in beats:
                beat.is_linked = False
            return beats
    return []


def _handing_over(
    reader: SessionReader, other: str, exchanges: Sequence[Exchange], first: Beat
) -> Exchange | None:
    """The last exchange of another session whose plan, or whose notes, this one starts from.

    A fork starts from the last exchange that it inherited.
    """
    session, request = reader.sessions[first.exchange.session_id], first.exchange.opening.text
    started = seconds(first.exchange.opening.ts)
    for exchange in reversed(exchanges):
        at = seconds(exchange.opening.ts)
        if session.forked_from == other and at * 1000 <= (session.forked_ms or 0):
            return exchange
        proposed = [speech.text for speech in exchange.plans + exchange.replies[-1:]]
        middles = [text[len(text) // 2 :][:_SAME_PLAN_CHARS] for text in proposed if len(text) > 80]
        notes = [edit.name for edit in exchange.edits if edit.is_note and edit.op == "add"]
        if at <= started and any(text in request for text in middles + notes):
            return exchange
    return None
