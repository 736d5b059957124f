"""What the index keeps of a turn: its words, each in the column of its weight."""

import zlib
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from typing import Any, NamedTuple

from hindlog.store.search.layout import ABOUT, KINDS, WEIGHTS
from hindlog.store.search.noise import without_noise
from hindlog.store.search.words import count_pieces

_SUBAGENT_WEIGHT = 1
_ABOUT_WEIGHT = 4

_MOST_CHARS = 100_000  # of one message: beyond that it is a pasted log
_COLUMN_OF_WEIGHT = {weight: bisect_left(WEIGHTS, weight) for weight in range(WEIGHTS[-1])}


class Text(NamedTuple):
    text: str
    weight: int


Turns = dict[tuple[str, int], list[Text]]
"""By top-level session and turn."""


TurnKey = tuple[str, int, int]
"""A top-level session, a turn, and the digest of its texts."""


class Words(NamedTuple):
    length: int
    columns: list[str]
    """For each of WEIGHTS, the forms that have it, with spaces between."""
    unranked: str | None
    """Its very long words, which only a scan finds. None if it may hold any word, as some of its
    text was left out: noise, or the rest of a pasted log."""


class Entry(NamedTuple):
    session_id: str
    turn: int
    digest: int
    words: Words | None
    """None if the index has them already."""


def turns_of(messages: Iterable[Mapping[str, Any]]) -> Turns:
    turns: Turns = defaultdict(list)
    for row in messages:
        root = row["root_session_id"]
        weight = KINDS[row["kind"]] if row["session_id"] == root else _SUBAGENT_WEIGHT
        turns[root, row["root_turn"]].append(Text(row["text"] or "", weight))
    return turns


def about(texts: Iterable[tuple[str, str | None]]) -> Turns:
    """From pairs of a session and one of its titles. Copies of a commit count once."""
    turns: Turns = defaultdict(list)
    for session_id, text in sorted({(name, text) for name, text in texts if text}):
        turns[session_id, ABOUT].append(Text(text, _ABOUT_WEIGHT))
    return turns


def entries_of(turns: Turns, known: Container[TurnKey]) -> list[Entry]:
    entries = []
    for (session_id, turn), texts in turns.items():
        digest = zlib.crc32("\0".join(f"{weight}{text}" for text, weight in texts).encode())
        words = None if (session_id, turn, digest) in known else _words_of(texts)
        entries.append(Entry(session_id, turn, digest, words))
    return entries


def _words_of(texts: list[Text]) -> Words:
    by_weight: dict[int, list[str]] = defaultdict(list)
    is_whole = True
    for text, weight in texts:
        kept = without_noise(text[:_MOST_CHARS])
        by_weight[weight].append(kept)
        is_whole = is_whole and kept == text
    weights: dict[str, int] = defaultdict(int)
    length, unranked = 0, set[str]()
    for weight, alike in by_weight.items():
        for (words, forms, too_long), count in count_pieces("\n".join(alike)):
            length += count * words
            if too_long:
                unranked.update(too_long)
            for form in forms:
                weights[form] += count * weight
    columns: list[list[str]] = [[] for _ in WEIGHTS]
    for form, weight in weights.items():
        columns[_COLUMN_OF_WEIGHT.get(weight, -1)].append(form)
    listed = " ".join(sorted(unranked)) if is_whole else None
    return Words(length, list(map(" ".join, columns)), listed)
