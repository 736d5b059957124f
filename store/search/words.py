"""What counts as a word, alike in the index, in a query and in a passage that is shown."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import chain
from typing import NamedTuple

WORD = re.compile(r"[^\W_]+(?:[\u0300-\u036f]+[^\W_]*)*")
"""Letters and digits, with accents that may be written apart. `_` divides, as in `tax_rate`."""

_PART_OF_NAME = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_HUMP = re.compile("[a-z][A-Z]")
_SIGNS_TO_SPACES = bytes(n if n > 127 or chr(n).isalnum() else 32 for n in range(256))
_LONGEST_WORD_CHARS = 30  # nobody remembers a hash; a scan still finds one
_MOST_PIECES_KEPT = 1 << 15


@lru_cache(maxsize=1 << 12)
def forms_of(word: str) -> tuple[str, ...]:
    """A word in lower case and without accents, then its parts if it is a name in camel case.

    `Échec` gives `echec`, and `getUserID` gives `getuserid`, `get`, `user` and `id`.
    """
    parts = _PART_OF_NAME.findall(word) if word.isalpha() and _HUMP.search(word) else []
    forms = (plain(form) for form in (word, *parts))
    return tuple(form for form in forms if 0 < len(form) <= _LONGEST_WORD_CHARS)


class Piece(NamedTuple):
    """What lies between two ASCII signs or spaces: nearly always one word, but `«oui»—non` is two."""

    words: int
    forms: tuple[str, ...]
    too_long: tuple[str, ...]
    """The words that `forms` leaves out for their length, made plain."""


def count_pieces(text: str) -> Iterator[tuple[Piece, int]]:
    """Each distinct piece, and how often it comes. Several times quicker than `WORD` on all of it."""
    if _piece.cache_info().currsize > _MOST_PIECES_KEPT:
        _piece.cache_clear()
    counts = Counter(text.encode().translate(_SIGNS_TO_SPACES).split())
    return zip(map(_piece, counts), counts.values(), strict=True)


@cache  # keeping the order of use, as `lru_cache` does, would slow indexing by a fifth
def _piece(data: bytes) -> Piece:
    if data.isalpha() and data.islower() and len(data) <= _LONGEST_WORD_CHARS:  # most are
        return Piece(1, (data.decode(),), ())
    words = WORD.findall(data.decode())
    too_long = tuple(form for form in map(plain, words) if len(form) > _LONGEST_WORD_CHARS)
    return Piece(len(words), tuple(chain.from_iterable(map(forms_of, words))), too_long)


def plain(word: str) -> str:
    """In lower case and without accents."""
    if word.isascii():
        return word.lower()
    letters = unicodedata.normalize("NFKD", word).casefold().replace("œ", "oe")
    return "".join(filter(str.isalnum, letters))
