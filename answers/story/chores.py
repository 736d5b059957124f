"""Chores, known by the calls that the agent made, and so in any language."""

import re
from itertools import takewhile

from hindlog.answers.story.text import cues
from hindlog.answers.story.thread import Beat

_ORDER_WORDS = 40
"""A longer prompt mostly says more than to do a chore."""
_GIT = r"\bgit (?:-C \S+ )?"
_HANDS_IN = re.compile(
    rf"{_GIT}(?:add|stash|commit|push|rebase|merge|cherry-pick)(?:\s|$)"
    r"|\b(?:gh pr|glab mr) (?:create|edit|update|merge|ready|comment|note)\b"
    r"|\b(?:gh|glab) issue (?:create|edit|update|close)\b"
)
_PREPARES = re.compile(rf"{_GIT}(?:pull|switch|checkout)(?:\s|$)")
_MERGES = re.compile(rf"{_GIT}(?:merge|rebase|pull|cherry-pick)(?:\s|$)")
_FILES_AN_ISSUE = re.compile(r"(?:create|update|add|save)_?(?:issue|ticket|comment)", re.IGNORECASE)
"""As trackers name their tools."""
_CONFLICT_MARK = "<<<<<<< "


def only_keeps_house(beat: Beat) -> bool:
    """The agent wrote nothing, and ran git or filed an issue.

    After a long prompt, it must have done nothing but hand work in, and no code may have followed.
    """
    exchange = beat.exchange
    if exchange.edits:
        return False
    if len(beat.words.all) > _ORDER_WORDS:
        hands_in = [_HANDS_IN.search(call.command or "") for call in exchange.calls]
        return bool(hands_in) and all(hands_in) and not beat.led_to_code
    if any(_FILES_AN_ISSUE.search(call.tool) for call in exchange.calls):
        return True
    # Agents also switch branches unasked, before they look into a request.
    if beat.words.has(cues.CHORE) and any(map(_PREPARES.search, exchange.commands)):
        return True
    return any(map(_HANDS_IN.search, exchange.commands))


def repairs_the_branch(beat: Beat, *, is_first_work: bool) -> bool:
    """On a few words, the agent resolved conflicts, or began by running the check that had failed.

    At the start of a change it may pull or test unasked, so there the words must name a chore too.
    """
    exchange, words = beat.exchange, beat.words
    is_order = exchange.kind == "prompt" and len(words.all) <= _ORDER_WORDS
    if not is_order or words.has(cues.OBJECTION | cues.WITHDRAWAL):
        return False
    if any(_CONFLICT_MARK in (edit.removed or "") for edit in exchange.edits):
        return True
    chores = beat.topic.chores_in(words)
    calls = list(takewhile(lambda call: call.kind != "edit", exchange.calls))
    if not calls or (is_first_work and not chores):
        return False
    if any(_MERGES.search(call.command or "") for call in calls):
        return True
    runs_the_check = any(check in (calls[0].command or "") for check in chores & cues.TESTING)
    return runs_the_check or calls[0].test_result == "fail"
