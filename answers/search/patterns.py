"""Turning what a person typed into regular expressions, in the syntax of DuckDB's RE2."""

import re
import unicodedata
from typing import NamedTuple

from hindlog.base.errors import UsageError

_MOST_TERMS = 64
_MOST_WORDS_WITH_BONUS = 6
_LONGEST_QUERY_CHARS = 2000
# RE2 folds single letters only, and knows neither of these.
_ALIKE = {"ss": "(?:ss|ß)", "ß": "(?:ss|ß)", "i": "[iİı]", "İ": "[iİı]", "ı": "[iİı]"}
# RE2 skips ahead quickly only to ASCII letters that have just two cases. So a hint leaves out k
# (the kelvin sign is a third), s (the long s) and i (see above).
_QUICK = re.compile(r"[0-9a-hj-rt-z_.:-]{2,}", re.IGNORECASE | re.ASCII)
_TERM = re.compile(r'(?<!\S)"([^"]*)"(?!\S)|(\S+)')
_EDGE = r"[^\pL\pN_]"


class Bonus(NamedTuple):
    """A hit in which the pattern matches is better by this much."""

    pattern: str
    worth: float


class Patterns(NamedTuple):
    required: list[str]
    """A text is a hit if each of these matches."""
    hint: str | None
    """Quick to look for, and in every hit, whether the text is plain or JSON."""
    together: str
    """All of them, in order."""
    bonuses: list[Bonus]
    terms: list[str]
    """The texts that `required` stands for. None are known of a regular expression."""

    @property
    def any(self) -> str:
        return "|".join(dict.fromkeys([self.together, *self.required]))


def compile_query(text: str, *, phrase: bool, regex: bool, case_sensitive: bool) -> Patterns:
    """`retry "rate limit"` requires two terms, in any order, and prefers them side by side."""
    if phrase and regex:
        raise UsageError("Give --phrase or --regex, not both.")
    if regex and len(text) > _LONGEST_QUERY_CHARS:
        raise UsageError(
            f"That is too long to search for. Keep it under {_LONGEST_QUERY_CHARS:,} characters."
        )
    flags = "(?m)" if case_sensitive else "(?im)"
    if regex and text:
        return Patterns([flags + text], None, flags + text, [], [])
    text = unicodedata.normalize("NFC", text).strip()[:_LONGEST_QUERY_CHARS]
    typed = [text] if phrase else map("".join, _TERM.findall(text))
    terms = [term for term in typed if term.strip()] or [text]
    if not text:
        raise UsageError("There is nothing to search for. Try `hindlog search rate limit`.")
    words = [_spellings(term, case_sensitive) for term in terms]
    together = r"\s+".join(words)
    # Long ones first: they rule out the most.
    required = sorted(dict.fromkeys(words), key=len, reverse=True)[:_MOST_TERMS]
    hint = max((run for term in terms for run in _QUICK.findall(term)), key=len, default=None)
    bonuses = [Bonus(f"{flags}(?:^|{_EDGE}){together}(?:$|{_EDGE})", 1.5)]  # as whole words
    if len(words) > 1:
        few = words[:_MOST_WORDS_WITH_BONUS]
        near = r"(?s:.{0,80})".join(few)
        bonuses += [Bonus(flags + together, 3.0), Bonus(flags + near, 1.0)]
        bonuses += [Bonus(f"{flags}(?:^|{_EDGE}){word}", 1 / len(few)) for word in few]
    bonuses.append(Bonus(_escape(" ".join(terms)), 0.5))  # in the letter case that was typed
    return Patterns(
        [flags + word for word in required],
        hint and f"(?i){_escape(hint)}",
        flags + together,
        bonuses,
        [term for term, word in zip(terms, words, strict=True) if word in required],
    )


def has_quoted_words(text: str) -> bool:
    return any(quoted.strip() for quoted, _ in _TERM.findall(text))


def _escape(text: str) -> str:
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text)


def _spellings(term: str, case_sensitive: bool) -> str:
    """Any white space stands for any other, and accents may be composed or not."""

    def unit(text: str) -> str:
        if text.isspace():
            return r"[\s\pZ]+"
        key = text if text == "İ" else text.lower()
        if not case_sensitive and key in _ALIKE:
            return _ALIKE[key]
        apart = unicodedata.normalize("NFD", text)
        return _escape(text) if apart == text else f"(?:{_escape(text)}|{_escape(apart)})"

    return "".join(map(unit, re.findall(r"\s+|[sS]{2}|.", term.strip())))
