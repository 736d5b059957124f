"""A text's words, in a form in which two texts can be compared in any language."""

import re
import unicodedata
from collections.abc import Set
from functools import cached_property
from itertools import dropwhile, islice, pairwise

_STEM_CHARS = 6
_SHORTEST_TELLING = 3
_ACCENTS = re.compile("[\u0300-\u036f]")
_WORD = re.compile(r"[^\W_]+")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_IDENTIFIER = re.compile(r"[a-z][A-Z]|[A-Za-z]_[A-Za-z]|\w\(\)|`|\.[a-z]{2,4}\b")
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+")
"""Thai, Japanese, Chinese and Korean, in which two or three characters make a word."""

_COMMON = """
    about actually after again ahead all already also and any anything are back been before being both
    but can cool could did didn does doesn doing don done down each else even fine first for from get
    going good got great had has have here hmm how into isn its just know let lets like look looks
    make may maybe more most much nah need needs next nice not now off okay once one only other our
    out over perfect please put really right same see should some something sounds still such sure
    take than thank thanks that the their them then there these they thing things think this those
    too try two use very want was way well were what when where which while who why will with would
    yeah yep yes yet you your
    accord ainsi allez alors apres aussi autre aux avant avec avoir bien bon cela celle celui ces
    cette chose comme dans deja depuis des dit donc elle elles encore ensuite entre est etre faire
    fais fait faut les leur leurs maintenant mais meme merci moi mon non nous oui par parfait pas
    pense peu peut peux plait plus pour pourrais quand que quel quelle qui quoi sans ses son sont
    sous super sur toi ton tous tout toute toutes tres une vas veux voila votre vous
"""
COMMON_WORDS = frozenset(_COMMON.split())
"""English and French words that say nothing of a text's subject. Shorter ones never count."""

_BEFORE_AN_ORDER = """
    ok okay yes and now then please can could you let s bon oui et puis alors maintenant tu peux
"""
_COURTESY = frozenset(_BEFORE_AN_ORDER.split())


class Words:
    """`Words("Don't round the cartTotals")` has the `stems` round, cart and totals.

    Its `phrases` are its runs of up to three words: `don`, `don t`, `don t round` and so on.
    """

    def __init__(self, text: str) -> None:
        self._text = text
        self.all = _folded_words(text)

    @cached_property
    def telling(self) -> dict[str, str]:
        """The words that tell what it is about, identifiers' parts included, each with its start."""
        words = _folded_words(_UNSPACED.sub(" ", _CAMEL_HUMP.sub(" ", self._text)))
        found = {
            word: word[:_STEM_CHARS].removesuffix("s")
            for word in words
            if len(word) >= _SHORTEST_TELLING and word not in COMMON_WORDS and word.isalpha()
        }
        for run in _UNSPACED.findall(self._text):
            found |= {pair: pair for pair in map("".join, pairwise(run))}
        return found

    @cached_property
    def stems(self) -> frozenset[str]:
        return frozenset(self.telling.values())

    @cached_property
    def phrases(self) -> frozenset[str]:
        """Those that open the text are there a second time, after `^`."""
        words = self.all
        pairs = map(" ".join, pairwise(words))
        triples = map(" ".join, zip(words, words[1:], words[2:], strict=False))
        openings = ("^" + " ".join(words[:count]) for count in (1, 2, 3))
        return frozenset((*words, *pairs, *triples, *openings))

    def opening(self, count: int) -> "Words":
        """The first words after any courtesy, which say what an order is: "OK, can you push?"."""
        return Words(" ".join(islice(dropwhile(_COURTESY.__contains__, self.all), count)))

    def has(self, cues: Set[str]) -> bool:
        return not cues.isdisjoint(self.phrases)


def _folded_words(text: str) -> list[str]:
    """In lower case and without accents."""
    if not text.isascii():
        text = _ACCENTS.sub("", unicodedata.normalize("NFD", text))
    return _WORD.findall(text.lower())


def names_code(text: str) -> bool:
    return bool(_IDENTIFIER.search(text))


def is_unspaced(text: str) -> bool:
    return bool(_UNSPACED.search(text))
