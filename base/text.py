"""Text for people: made safe to show, with counts, sizes and times worded in one way."""

import re
from datetime import UTC, datetime

# Control characters but tab and newline; bidirectional overrides; halves of surrogate pairs.
ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_FENCED_OR_BULLET = re.compile(r"(```.*?```)|^[ \t]*[-*] ", re.MULTILINE | re.DOTALL)

DAY, MINUTE = "%Y-%m-%d", "%Y-%m-%d %H:%M"


def visible(text: str) -> str:
    """The text with whatever a terminal or a browser would act on spelled out, as `\\x1b`."""
    return ACTIVE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    """As `visible`, with each run of white space as one space."""
    return " ".join((text if text.isprintable() else visible(text)).split())


def run_on(prose: str) -> str:
    """On one line, with `•` before a list's items: a dash there would read as part of a sentence."""
    return " ".join(_FENCED_OR_BULLET.sub(lambda found: found[1] or "• ", prose).split())


def clipped(text: str, chars: int) -> str:
    """The first so many characters, and `…` if there were more. Redact before cutting.

    To fill a width on a terminal, use `columns.fit`.
    """
    return text if len(text) <= chars else f"{text[:chars].rstrip()}…"


def valid_utf8(text: str) -> str:
    """The text with U+FFFD for what UTF-8 cannot hold, as in a file name that is not UTF-8."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def counted(number: float, noun: str, plural: str | None = None) -> str:
    """`1 line`, `1,200 lines`, or with `plural` given, `2 copies`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def human_bytes(size_bytes: float) -> str:
    """`512 B`, `64.6 kB`, `127 kB`: three digits at most, in powers of 1,000."""
    units = ["B", "kB", "MB", "GB", "TB"]
    while abs(size_bytes) >= 999.5 and len(units) > 1:
        size_bytes, units = size_bytes / 1000, units[1:]
    unit = units[0]
    decimals = 0 if unit == "B" or abs(size_bytes) >= 99.95 else 1
    return f"{size_bytes:.{decimals}f} {unit}"


def local_time(moment: datetime | None, pattern: str = MINUTE) -> str:
    """A time in this machine's zone, in which people also type dates. Empty if it is unknown.

    All that people read shows local time. JSON and the tables have UTC.
    """
    try:
        return moment.astimezone().strftime(pattern) if moment else ""
    except (OverflowError, OSError, ValueError):
        return ""


def zoned_time(moment: datetime | None) -> str:
    """As `local_time`, with the zone's name, for text that may be passed on to someone else."""
    return local_time(moment, f"{MINUTE} %Z")


def from_ns(time_ns: int) -> datetime:
    """The moment that so many nanoseconds since 1970 stand for, to the second."""
    return datetime.fromtimestamp(max(time_ns, 0) // 10**9, UTC)


def percent(share: float) -> str:
    """`42%`, or `<1%`."""
    return f"{share:.0%}" if share >= 0.01 else "<1%"
