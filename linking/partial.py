"""Lines that an edit wrote, though not as whole lines.

A formatter splits and joins lines, a script holds them among other text, and some transcripts have
only the words that an edit replaced.
"""

from hindlog.linking.lines import total_weight
from hindlog.linking.timelines import Lines, Patch, Written

_MIN_BYTES = 10
"""A shorter text turns up inside others by chance."""
_MAX_SEARCH = 50_000_000
_MAX_REPLACEMENTS = 16


def _signed(lines: Lines) -> tuple[list[bytes], list[bytes]]:
    """Those added, and those removed."""
    return [n for n in lines if n[:1] != b" "], [n[1:] for n in lines if n[:1] == b" "]


def partial_matches(edit: Written, patch: Patch, left: Lines) -> tuple[Lines, float]:
    """Which of a patch's `left` lines the edit wrote, and how much of the edit's weight that uses."""
    if len(left) * (len(edit.text) + len(patch.text)) > _MAX_SEARCH:
        return frozenset(), 0
    added, removed = _signed(left)
    new, old = _signed(edit.lines - patch.lines)
    wanted = [line for line in added if len(line) >= _MIN_BYTES]
    hit = {line for line in wanted if line in edit.text}
    parts = (
        [part for part in new if len(part) >= _MIN_BYTES and part in patch.text] if wanted else []
    )
    if parts and len(parts) * len(wanted) < _MAX_SEARCH // 100:
        # A line is theirs if they wrote most of it.
        hit.update(w for w in wanted if 2 * sum(len(p) for p in parts if p in w) >= len(w))
    if 0 < len(new) * len(old) <= _MAX_REPLACEMENTS:
        for before, line in (
            (before, line) for before in old for line in removed if before in line
        ):
            for result in left.intersection(line.replace(before, after) for after in new):
                hit |= {result, b" " + line}
    found = frozenset(hit - edit.lines)
    return found, max(total_weight(parts), total_weight(found))
