"""Lines that an edit wrote, though not as whole lines.

A formatter splits and joins lines, a script holds them among other text, and some transcripts have
only the words that an edit replaced.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from hindlog.linking.lines import Lines, added_and_removed, as_removed, total_weight
from hindlog.linking.match.timelines import Patch, TimelineEdit

_MIN_BYTES = 10
"""A shorter text turns up inside others by chance."""
# The searches below take quadratic time, so they are skipped for very large changes.
_MAX_SEARCH = 50_000_000
_MAX_PAIRS = 500_000
_MAX_REPLACEMENTS = 16


class PendingEdit(NamedTuple):
    """An edit of a file that no other commit has changed since."""

    edit: TimelineEdit
    top: str
    """The working tree that it was made in."""


def partial_matches(edit: TimelineEdit, patch: Patch, left: Lines) -> tuple[Lines, float]:
    """Which of a patch's `left` lines the edit wrote, and how much of the edit's weight that uses.

    Three cases are tried. With spaces put back, they are:

    - Split. The edit wrote `charge(customer_id, amount_due)`, and the commit has `customer_id,`
      on a line of its own.
    - Joined. The edit wrote those arguments on lines of their own, and the commit has one line.
    - Words only. The edit replaced `0.19` by `0.20`, and the commit turns `RATE = 0.19` into
      `RATE = 0.20`.
    """
    if len(left) * (len(edit.text) + len(patch.text)) > _MAX_SEARCH:
        return frozenset(), 0
    added, removed = added_and_removed(left)
    edit_added, edit_removed = added_and_removed(edit.lines - patch.lines)
    wanted = [line for line in added if len(line) >= _MIN_BYTES]
    matched = {line for line in wanted if line in edit.text}

    pieces = []
    if wanted:
        pieces = [line for line in edit_added if len(line) >= _MIN_BYTES and line in patch.text]
    if pieces and len(pieces) * len(wanted) < _MAX_PAIRS:
        for line in wanted:
            if sum(len(piece) for piece in pieces if piece in line) >= len(line) / 2:
                matched.add(line)

    if 0 < len(edit_added) * len(edit_removed) <= _MAX_REPLACEMENTS:
        for old_words in edit_removed:
            for line in (line for line in removed if old_words in line):
                results = (line.replace(old_words, new_words) for new_words in edit_added)
                for result in left.intersection(results):
                    matched |= {result, as_removed(line)}
    found = frozenset(matched - edit.lines)
    return found, max(total_weight(pieces), total_weight(found))


def replaced_lines(edits: Sequence[PendingEdit], left: Lines) -> dict[int, Lines]:
    """By the id of each edit that replaced words in an earlier edit's line, the lines that resulted.

    The edits are of one file, latest first. Say that edit 1 writes `RATE = 0.19`, and edit 2 only
    records `0.19` -> `0.20`. Neither holds the commit's `RATE = 0.20`. Replaying the two gives that
    line, so it is edit 2's if it is among the `left` lines.
    """
    if not any(len(each.edit.lines) == 2 for each in edits[:-1]):
        return {}  # a replacement has one added line and one removed
    found: dict[int, set[bytes]] = defaultdict(set)
    # For each working tree, the lines so far, each with the edits that replaced words in it.
    trees: dict[str, dict[bytes, tuple[int, ...]]] = defaultdict(dict)
    for edit, top in reversed(edits):
        replacers = trees[top]
        added, removed = added_and_removed(edit.lines)
        if len(added) == len(removed) == 1 and removed[0] not in replacers:
            [old_words], [new_words] = removed, added
            for line in [line for line in replacers if old_words in line]:
                result = line.replace(old_words, new_words)
                replacers[result] = (*replacers[line], edit.id)
                if result in left:
                    for edit_id in replacers[result]:
                        found[edit_id].add(result)
        else:
            replacers.update(dict.fromkeys(added, ()))
    return {edit_id: frozenset(lines) for edit_id, lines in found.items()}
