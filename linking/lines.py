"""Lines as the matcher compares them: without what a formatter would change."""

from collections.abc import Iterable

_QUOTES = bytes.maketrans(b"'`", b'""')
_MIN_LENGTH = 3
_FULL_LENGTH = 40

Lines = frozenset[bytes]
"""The normalised lines that an edit or a commit added and removed. `is_removed` tells which."""


def normalise(line: str) -> str:
    """The line without spaces, commas and semicolons, and with one kind of quote.

    Empty if too little is left to tell who wrote it, as with a closing brace.
    """
    text = _unformatted(line)
    return text if len(text) >= _MIN_LENGTH else ""


def normalise_all(text: str | None) -> list[str]:
    """`normalise` for each line of a text, without the empty results."""
    if not text:
        return []
    return [line for line in _unformatted(text).split("\n") if len(line) >= _MIN_LENGTH]


def squeeze(text: str) -> str:
    """A whole text as one normalised line, in which lines are found however they were wrapped."""
    return _unformatted(text).replace("\n", "")


def _unformatted(text: str) -> str:
    return normalise_bytes(text.encode(errors="surrogatepass")).decode(errors="surrogatepass")


def weight(line: str) -> float:
    """How much a normalised line says about its writer, from 0 to 1: short ones recur by chance."""
    return min(len(line), _FULL_LENGTH) / _FULL_LENGTH


def normalise_bytes(text: bytes) -> bytes:
    """UTF-8 text with every line normalised and none dropped. Far quicker than on `str`."""
    if not text.isascii():
        text = text.replace(b"\xc2\xa0", b"").replace(b"\xef\xbb\xbf", b"")
    return text.translate(_QUOTES, b" \t\r\f\v,;")


def telling_lines(lines: Iterable[bytes]) -> bytes:
    """Normalised lines, joined, without those too short to tell who wrote them."""
    return b"\n".join([line for line in lines if len(line) >= _MIN_LENGTH])


def total_weight(lines: Iterable[bytes]) -> float:
    """The sum of `weight`."""
    return sum([n if n < _FULL_LENGTH else _FULL_LENGTH for n in map(len, lines)]) / _FULL_LENGTH


def as_removed(line: bytes) -> bytes:
    """Mark a normalised line as removed, with a leading space: normalising leaves no other."""
    return b" " + line


def is_removed(line: bytes) -> bool:
    return line[:1] == b" "


def added_and_removed(lines: Lines) -> tuple[list[bytes], list[bytes]]:
    """The two kinds apart, the removed ones without their mark."""
    added = [line for line in lines if not is_removed(line)]
    return added, only_removed(lines)


def only_removed(lines: Lines) -> list[bytes]:
    """Without their mark."""
    return [line[1:] for line in lines if line[:1] == b" "]


def count_removed(lines: Lines) -> int:
    """Counts the marks in one pass, which is far quicker than asking of each line."""
    return b"".join(lines).count(b" ")


def net_lines(added: bytes, removed: bytes) -> Lines:
    """What two texts of normalised lines change. A line that was only moved is in both, and goes."""
    more, fewer = set(added.split()), set(removed.split())
    return frozenset((more - fewer).union(map(as_removed, fewer - more)))
