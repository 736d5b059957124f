"""Choosing what goes together in a part of the tables. Weights are bytes of source."""

from collections.abc import Mapping, Sequence, Set
from math import ceil
from typing import NamedTuple

from hindlog.base import workers

PART_BYTES = 48 << 20
"""How much goes into a part: enough to compress well, and quick to rewrite."""
_MAX_SMALL_PARTS = 6
_BYTES_PER_PROCESS = 24 << 20
_CARRYING_SPEEDUP = 5  # rows are carried over so many times faster than they are read afresh
_HEAVY_FAMILY_BYTES = 16 << 20


class Bin(NamedTuple):
    """A part to write."""

    parts: list[str]
    """Older parts, whose remaining rows it takes over."""
    families: list[str]


def pack(
    parts: Mapping[str, int],
    shrunk: Set[str],
    families: Sequence[tuple[str, int]],
    processes: int = 1,
) -> list[Bin]:
    """Choose the parts to write.

    `parts` has what remains of each old part, and `shrunk` names those that have lost a family and
    so must be rewritten. `families` are to be read afresh, in this order, each with its weight.

    A session that changed will soon change again, so it joins only parts of about its own weight.
    Say that a 1 MB session grows, and leaves 40 MB behind in its part. Those 40 MB are rewritten
    alone, once. The session joins another part of 1 MB, so its next turn rewrites only 2 MB. Small
    parts still merge as they add up.

    Several `processes` get equal work: 110 MB for two become four parts, not 48, 48 and 14 MB.
    """
    small = [part for part in parts if parts[part] < PART_BYTES // 2]
    too_many_small = len(small) > _MAX_SMALL_PARTS
    fresh_bytes = sum(weight for _, weight in families)
    with_fresh: list[str] = []
    apart: list[str] = []
    for part in sorted({*small, *shrunk}, key=lambda part: (parts[part], part)):
        if parts[part] <= 2 * fresh_bytes:
            with_fresh.append(part)
            fresh_bytes += parts[part]
        elif part in shrunk or too_many_small:
            apart.append(part)
    share = PART_BYTES
    if processes > 1:
        parts_each = ceil(fresh_bytes / (processes * PART_BYTES))
        share = ceil(fresh_bytes / (processes * parts_each))
    return [
        *_fill([(part, parts[part]) for part in reversed(apart)], [], PART_BYTES),
        *_fill([(part, parts[part]) for part in reversed(with_fresh)], families, share),
    ]


def processes_for(weights: Sequence[int], carried_weight: int = 0) -> int:
    """How many processes should read families of these weights, and carry over older parts.

    A heavy family takes its process up to 240 MB, so then there is room for only two.
    """
    worth_starting = 1 + (sum(weights) + carried_weight // _CARRYING_SPEEDUP) // _BYTES_PER_PROCESS
    is_heavy = any(weight > _HEAVY_FAMILY_BYTES for weight in weights)
    return min(workers.cores(), worth_starting, 2 if is_heavy else worth_starting)


def _fill(
    parts: Sequence[tuple[str, int]], families: Sequence[tuple[str, int]], share: int
) -> list[Bin]:
    """Put the parts and then the families into bins. A bin ends when it has its share, or is full."""
    bins: list[Bin] = []
    filled = PART_BYTES
    for number, (name, weight) in enumerate([*parts, *families]):
        if filled >= share or filled + weight > PART_BYTES:
            bins.append(Bin([], []))
            filled = 0
        if number < len(parts):
            bins[-1].parts.append(name)
        else:
            bins[-1].families.append(name)
        filled += weight
    return bins
