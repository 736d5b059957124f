"""Going through many things some at a time."""

from collections.abc import Sequence
from typing import TypeVar

T = TypeVar("T")


def batched(items: Sequence[T], size: int) -> list[list[T]]:
    """The last may be shorter. Python 3.11 has no `itertools.batched`."""
    return [list(items[start : start + size]) for start in range(0, len(items), size)]
