"""What an ask requests, without a launcher's preamble or a template; and a title made of that.

A template is known by repetition, in any language: its sentences come back in other asks with only
numbers, paths and addresses changed.
"""

import re
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from functools import lru_cache

OPENING_CHARS = 4000
"""So much of an ask is enough to find its request."""

SHARED_BY_ASKS = 3
"""A shape is a template once so many different asks have it."""

_TITLE_CHARS = 100
# People repeat short sentences too: "can you review this branch?" is a request every time.
_SHORTEST_TEMPLATE_CHARS = 80

_SENTENCE = re.compile(r"^#+ .*\s*|\S.*?(?:[.!?:](?=\s)|$)\s*", re.MULTILINE)
_VARIABLE = re.compile(r"[/\\\d]")
_PREAMBLE = re.compile(
    r"""\s*(?: Implement\ the\ following\ plan:
        | (?:You\ are\ an?|Act\ as\ an?|Tu\ es\ une?|Vous\ êtes\ une?)\ [^\n]*?(?:[.!](?=\s)|\n)
    )\s*(?=\S)""",
    re.VERBOSE,
)
_HEADING = re.compile(r"#+ +(\S+ +\S.*)")
# Marks of layout, and headings of one word such as `## Task`.
_MARKUP = re.compile(r"^[ \t]*(?:#+ +(?:\S+$)?|</?[\w-]+>|---$)|</[\w-]+>$", re.MULTILINE)
_LAST_WORD = re.compile(r"[!-~]+\Z")


def templates_in(asks: Iterable[str]) -> frozenset[str]:
    """The shapes of the sentences that several different asks share, for `request_of`."""
    uses: Counter[str] = Counter()
    for ask in set(asks):
        uses.update(candidate_shapes(ask))
    return frozenset(shape for shape, count in uses.items() if count >= SHARED_BY_ASKS)


def candidate_shapes(ask: str) -> set[str]:
    """Those that count towards a template. A bare path or address has no wording to share."""
    return {shape for shape in shapes_in(ask[:OPENING_CHARS]) if shape.strip("* ")}


def shapes_in(ask: str) -> set[str]:
    return set(map(_shape, _SENTENCE.findall(ask)))


def request_of(ask: str, templates: Container[str] = ()) -> str:
    """The sentences of an ask that are its own, word for word. Empty if it is all template.

    If a launcher begins every ask with the same rules, `<the rules> Fix issue 12. Title: Tax is
    rounded twice` requests `Tax is rounded twice`. Without the title it requests `Fix issue 12.`,
    as the number is then all that sets it apart.
    """
    sentences: list[str] = _SENTENCE.findall(ask) if templates else []
    shared = [sentence for sentence in sentences if _shape(sentence) in templates]
    if sum(map(len, shared)) >= _SHORTEST_TEMPLATE_CHARS:
        own = [sentence for sentence in sentences if _shape(sentence) not in templates]
        numbered = [sentence for sentence in shared if re.search(r"(?<![\w.])#?\d\d+\b", sentence)]
        # A number inside a path is the worktree's name, which says less than the issue's own.
        ask = "".join(own or sorted(numbered, key=lambda sentence: "/" in sentence)[:1])
    preamble = _PREAMBLE.match(ask)
    return ask[preamble.end() if preamble else 0 :].strip()


@lru_cache(maxsize=4096)
def _shape(sentence: str) -> str:
    """`Work in /w/tax-12 on #12.` has the shape `Work in * on *`."""
    return " ".join("*" if _VARIABLE.search(word) else word for word in sentence.split())


def title_for(own_title: str | None, asks: Sequence[str], templates: Container[str] = ()) -> str:
    """The name that a session was given, else the first of its asks that requests something."""
    own = " ".join((own_title or "").split())
    if own and not (asks and _is_cut_from_preamble(own, asks[0], templates)):
        return own
    fallback = ""
    for ask in asks:
        title = _headline(request_of(ask, templates))
        # One word is a greeting or a go-ahead, unless it is a command.
        if " " in title or len(title) > 12 or title[:1] == "/":
            return title
        fallback = fallback or title
    return fallback or _headline("".join(asks[:1]))


def _is_cut_from_preamble(title: str, ask: str, templates: Container[str]) -> bool:
    """Some clients name a session by cutting its first message, whoever wrote that."""
    start = title.rstrip(".…")

    def begins(text: str) -> bool:
        return " ".join(text.split()).startswith(start)

    return title.startswith("<") or (begins(ask) and not begins(request_of(ask, templates)))


def _headline(request: str) -> str:
    """A plan's heading, or else the first words. No word is cut: it could be a secret."""
    if heading := _HEADING.match(request):
        request = heading[1]
    request = _MARKUP.sub("", request)
    words, _, pasted = request.partition("```")
    # `-----` opens a key's block, whose lines are recognised as a secret only all together.
    title = " ".join((words.strip() or pasted.partition("```")[0]).partition("-----")[0].split())
    if len(title) <= _TITLE_CHARS:
        return title
    whole_words = _LAST_WORD.sub("", title[:_TITLE_CHARS]).rstrip() or title.split()[0]
    return whole_words if whole_words == title else f"{whole_words}…"
