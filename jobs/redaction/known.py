"""Secrets that were recognised once, found again where nothing gives them away."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from hindlog.jobs.redaction.looks import is_distinctive
from hindlog.jobs.redaction.spans import Span

if TYPE_CHECKING:
    from ahocorasick_rs import BytesAhoCorasick

_HEAD = 8
_CUT = re.compile(r"\Z|…|\.\.\.")
_KEY_LINE = re.compile(r"[A-Za-z0-9+/]{40,}=*")


class KnownSecrets:
    """Held in memory only."""

    def __init__(self) -> None:
        self.kinds: dict[str, str] = {}
        self._by_head: dict[bytes, dict[str, str]] = {}
        self._automaton: BytesAhoCorasick | None = None

    def add(self, secret: str, kind: str) -> None:
        if secret in self.kinds or not is_distinctive(secret):
            return
        self.kinds[secret] = kind
        if "\n" in secret:
            forms = set(_KEY_LINE.findall(secret))
        else:
            forms = {secret, unquote(secret), quote(secret, safe="", errors="replace")}
        for form in forms:
            if is_distinctive(form):
                head = form[:_HEAD].encode("ascii", "replace")
                if head not in self._by_head:
                    self._automaton = None
                self._by_head.setdefault(head, {})[form] = secret

    def find(self, text: str) -> Iterator[Span]:
        """Each one in the text, and the start of one that the end or an ellipsis cut short."""
        if not self._by_head:
            return
        if self._automaton is None:
            from ahocorasick_rs import BytesAhoCorasick

            self._automaton = BytesAhoCorasick(list(self._by_head))
        data = text.encode("ascii", "replace")
        for _, start, end in self._automaton.find_matches_as_indexes(data, overlapping=True):
            for form, secret in self._by_head[data[start:end]].items():
                stop = start + len(form)
                if not text.startswith(form, start):
                    cut = _CUT.search(text, end, stop + 2)
                    stop = cut.start() if cut else len(text)
                    if not form.startswith(text[start:stop]):
                        continue
                yield Span(start, stop, self.kinds[secret], secret)
