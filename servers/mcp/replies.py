"""Keeping replies small enough for a model's context."""

from collections.abc import Iterable
from dataclasses import is_dataclass
from decimal import Decimal
from typing import Any

import orjson

from hindlog.base.errors import UsageError

MAX_REPLY_CHARS = 20_000
_CONTENT_CHARS = MAX_REPLY_CHARS - 200  # the rest is for saying how to get more


def as_json(value: Any) -> str:
    return orjson.dumps(_serialisable(value), str, orjson.OPT_UTC_Z).decode()


def _serialisable(value: Any) -> Any:
    if hasattr(value, "_asdict"):
        value = value._asdict()
    elif is_dataclass(value):
        value = vars(value)
    if isinstance(value, dict):
        return {str(key): _serialisable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_serialisable(item) for item in value]
    if type(value) is int or isinstance(value, Decimal):
        return orjson.Fragment(str(value))  # SQL has larger and more exact numbers than orjson
    return encodable(value) if isinstance(value, str) else value


def encodable(text: str) -> str:
    return text.encode(errors="replace").decode()


def listing(name: str, items: Iterable[Any], *, more: bool, **rest: Any) -> str:
    """A JSON object with as many of the items as fit. `more` in it says that some are left out."""
    kept: list[orjson.Fragment] = []
    room = _CONTENT_CHARS - len(as_json(rest))
    for item in items:
        text = as_json(item)
        if (room := room - len(text) - 1) < 0:
            more = True
            break
        kept.append(orjson.Fragment(text))
    if room < 0 and not kept:
        raise UsageError(
            f"One row is over {_CONTENT_CHARS:,} characters. Ask for fewer or shorter columns."
        )
    return as_json({**rest, name: kept, "more": more})


def page(text: str, offset: int = 0) -> str:
    """The part of a long text from an offset on, ending with how to get the next part."""
    return page_of_pieces([text], offset)


def page_of_pieces(pieces: Iterable[str], offset: int) -> str:
    """As `page`, for a text that is too long to hold."""
    part, length = "", 0
    for piece in pieces:
        part += piece[max(offset - length, 0) :][: _CONTENT_CHARS - len(part)]
        length += len(piece)
    if offset and not 0 < offset < length:
        raise UsageError(f"`offset` is from 0 to {length - 1} here.")
    if offset + len(part) == length:
        return encodable(part)
    if (line_end := part.rfind("\n", -2000)) >= 0:
        part = part[: line_end + 1]
    end = offset + len(part)
    left = f"\n[{length - end:,} more characters. Call again with offset={end}, or ask for less.]"
    return encodable(part) + left


def shortened(text: str, chars: int) -> str:
    return (
        text if len(text) <= chars else f"{text[:chars]}… [{len(text) - chars:,} more characters]"
    )
