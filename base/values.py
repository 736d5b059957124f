"""Any value as text: JSON, and the cells of a query's result."""

import io
import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from hindlog.base.text import ACTIVE, valid_utf8

EXCEL_UTF8_MARK = "\ufeff"
"""Excel takes a CSV file for UTF-8 only if it starts with this."""
_FORMULA = r"[\t\r\n]|\s*[=+\-@＝＋－＠]"
_PIECE_BYTES = 1 << 20


def to_json(value: Any, *, indent: bool = False) -> str:
    """JSON for reports, named tuples and query results, with times in UTC."""
    return _inert(_dumped(value, indent))


def json_pieces(value: Any) -> Iterator[str]:
    """Indented JSON, some lines at a time. As one string, it may take four bytes a character."""
    lines = io.BytesIO(_dumped(value, indent=True))
    while some := lines.readlines(_PIECE_BYTES):
        yield _inert(b"".join(some))


def _dumped(value: Any, indent: bool) -> bytes:
    import orjson

    options = orjson.OPT_UTC_Z | orjson.OPT_NAIVE_UTC | orjson.OPT_NON_STR_KEYS
    options |= orjson.OPT_INDENT_2 if indent else 0
    try:
        return orjson.dumps(value, _fallback, options)
    except orjson.JSONEncodeError:
        return orjson.dumps(_encodable(value), _fallback, options)


def _inert(json: bytes) -> str:
    """JSON lets some characters stand as they are, though a terminal may act on them."""
    return ACTIVE.sub(lambda match: f"\\u{ord(match[0]):04x}", json.decode())


def _fallback(value: Any) -> Any:
    from decimal import Decimal

    import orjson

    if hasattr(value, "_asdict"):
        return value._asdict()
    if isinstance(value, Decimal):
        return orjson.Fragment(str(value)) if value.is_finite() else None
    if isinstance(value, set | frozenset):
        return sorted(value)
    return value.hex() if isinstance(value, bytes) else str(value)


def _encodable(value: Any) -> Any:
    """Mend the two things that orjson refuses: paths that are not UTF-8, and huge integers."""
    import orjson

    if hasattr(value, "_asdict") or hasattr(value, "__dataclass_fields__"):
        value = value._asdict() if hasattr(value, "_asdict") else vars(value)
    if isinstance(value, dict):
        return {valid_utf8(str(key)): _encodable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_encodable(item) for item in value]
    if type(value) is int:
        return orjson.Fragment(str(value))
    return valid_utf8(value) if isinstance(value, str) else value


def exact_text(value: Any) -> str:
    """A value for programs: nothing is rounded."""
    if value is None:
        return ""
    if isinstance(value, str):
        return value
    text = to_json(value)
    return text[1:-1] if text.startswith('"') else text


def readable_text(value: Any) -> str:
    if isinstance(value, datetime):
        return value.replace(microsecond=0, tzinfo=None).isoformat(" ")
    if isinstance(value, float):
        return f"{value:.12g}"
    return "NULL" if value is None else exact_text(value)


def spreadsheet_text(value: Any) -> str:
    """As `exact_text`, but no text can run as a formula."""
    text = exact_text(value)
    return f"'{text}" if re.match(_FORMULA, text) and not is_number(value) else text


def is_number(value: Any) -> bool:
    from decimal import Decimal

    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)
