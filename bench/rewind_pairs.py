"""Which turn `rewind_accuracy.py` compares with which commit. Only times and parents decide it."""

from collections.abc import Mapping
from typing import NamedTuple

from hindlog.linking.git.trees import Commit


class Turn(NamedTuple):
    number: int
    began_ms: int
    ended_ms: int
    edits_ms: list[int]


def is_original(commit: Commit) -> bool:
    """A rebased or amended copy has other files than those that were committed."""
    return commit.committed_ms - commit.authored_ms < 60_000


def turn_before(turns: list[Turn], commit: Commit) -> Turn | None:
    """The last that began before the commit, or the one before it if it edited only afterwards.

    None if it edited both before and after: no turn then ends in the commit's state.
    """
    begun = [turn for turn in turns if turn.began_ms <= _latest_ms(commit)]
    are_later = [ms > _latest_ms(commit) for ms in begun[-1].edits_ms] if begun else []
    if any(are_later):
        begun = begun[:-1] if all(are_later) else []
    return begun[-1] if begun else None


def next_commit(turn: Turn, commit: Commit, by_its_committer: Mapping[str, Commit]) -> Commit:
    """The commit that directly followed the turn: this one, or an ancestor.

    Say the turn edits and commits A, and an hour later a person commits B on it. For B this gives A.
    """
    since_ms = max([turn.began_ms, *turn.edits_ms])
    while parent := by_its_committer.get(next(iter(commit.parents), "")):
        if _latest_ms(parent) < since_ms or len(parent.parents) > 1 or not is_original(parent):
            break
        commit = parent
    return commit


def is_overtaken(turn: Turn, commit: Commit, others_edits_ms: list[int]) -> bool:
    """If another session edited in the working tree first, the commit follows that one's turn."""
    return any(turn.ended_ms < ms < commit.committed_ms for ms in others_edits_ms)


def _latest_ms(commit: Commit) -> int:
    """Git keeps whole seconds."""
    return commit.committed_ms + 999
