"""What a session's growth leaves as it was, for the periods that only read of its earlier work.

An orchestrator may go on for weeks. Its new turns must not outdate all the PRs that it ever built.
So a change is dated by its turn, and outdates only the work that has read that far.
"""

from hindlog.linking.sessions.activity import Activity
from hindlog.linking.times import NEVER

OUTLINE = 0
"""The turn that stands for a session's outline, which everyone reads."""
WHOLE = NEVER
"""A turn after all others. A change to it outdates only those who read the whole session."""


def first_changed_turn(old: Activity, new: Activity) -> int:
    """`WHOLE` if neither the outline, a call nor a mention of an issue has changed."""
    if _outline(old) != _outline(new):
        return OUTLINE
    turns = [call.turn for call in set(old.calls()) ^ set(new.calls())]
    turns += (each.turn for each in old.issues if each not in new.issues)
    turns += (each.turn for each in new.issues if each not in old.issues)
    return min(turns, default=WHOLE)


def _outline(activity: Activity) -> object:
    """What rules may read of any session without noting a turn."""
    only_branch = activity.branches if len(activity.branches) < 2 else None
    return only_branch, activity.handed, activity.opening, activity.first_commit_at()
