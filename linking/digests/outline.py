"""What a session's growth leaves as it was, for the periods that only read of its earlier work.

An orchestrator may go on for weeks. Its new turns must not outdate all the PRs that it ever built.
"""

from hindlog.linking.sessions.activity import Activity
from hindlog.linking.times import NEVER


def first_changed_turn(old: Activity, new: Activity) -> int:
    """0 if the outline has changed. NEVER for a change that only the session's own period reads."""
    if _outline(old) != _outline(new):
        return 0
    turns = [call.turn for call in set(old.calls()) ^ set(new.calls())]
    turns += (each.turn for each in old.issues if each not in new.issues)
    turns += (each.turn for each in new.issues if each not in old.issues)
    return min(turns, default=NEVER)


def _outline(activity: Activity) -> object:
    """What other periods read of a whole session. Its listings tell of its openings and sightings."""
    only_branch = activity.branches if len(activity.branches) < 2 else None
    return only_branch, activity.handed, activity.opening
