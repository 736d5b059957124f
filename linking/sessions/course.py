"""Where a session was and what it spent, as it went. Only the division of its tokens needs this.

It grows with every response, so the cache keeps it apart from the session's `Activity`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, NamedTuple

import orjson

from hindlog.linking.cache import index


class Stay(NamedTuple):
    """From this event on, a session or subagent worked in one directory and on one branch."""

    caller: str
    seq: int
    turn: int
    at: float
    cwd: str | None
    branch: str | None


class Response(NamedTuple):
    caller: str
    seq: int
    turn: int
    at: float
    tokens: int


class Spending(NamedTuple):
    """What the cache keeps of a response. Its time would take as much room as all the rest."""

    caller: str
    seq: int
    turn: int
    tokens: int


@dataclass
class Course:
    stays: list[Stay] = field(default_factory=list)
    responses: list[Response] = field(default_factory=list)

    def condense(self) -> None:
        """Given a stay for every call, keep those that begin a turn or move, and sort all."""
        self.responses.sort()
        starts = {(r.caller, r.turn): r for r in reversed(self.responses)}
        for stay in self.stays:
            starts.pop((stay.caller, stay.turn), None)
        # A turn with no call is where the one before it was.
        talks = [Stay(r.caller, r.seq, r.turn, r.at, None, None) for r in starts.values()]
        kept: list[Stay] = []
        for stay in sorted(self.stays + talks, key=lambda stay: (stay.caller, stay.seq)):
            last = kept[-1] if kept and kept[-1].caller == stay.caller else None
            if last and not stay.cwd:
                stay = stay._replace(cwd=last.cwd, branch=last.branch)
            if not last or (last.turn, last.cwd, last.branch) != (stay.turn, stay.cwd, stay.branch):
                kept.append(stay)
        self.stays = kept

    def packed(self) -> tuple[bytes, bytes]:
        """The stays, and the spendings."""
        return _pack(self.stays, Stay._fields), _pack(self.responses, Spending._fields)


def _pack(rows: Sequence[Stay | Response], fields: Iterable[str]) -> bytes:
    """Column by column, which compresses better."""
    return index.pack(orjson.dumps([list(map(attrgetter(name), rows)) for name in fields]))


def _unpack(data: bytes | None) -> Iterable[tuple[Any, ...]]:
    return zip(*orjson.loads(index.unpack(data)), strict=True) if data else ()


def unpack_stays(data: bytes | None) -> list[Stay]:
    return list(map(Stay._make, _unpack(data)))


def unpack_spendings(data: bytes | None) -> list[Spending]:
    return list(map(Spending._make, _unpack(data)))
