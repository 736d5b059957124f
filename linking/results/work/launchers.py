"""Which call started a session, where one agent ran another."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from typing import NamedTuple

from hindlog.linking.digests.listing import STARTUP_SECONDS, launch_span
from hindlog.linking.results.work.finder import WorkFinder
from hindlog.linking.sessions.activity import Launch, SessionDigest

_TELLING_CHARS = 8


class Launcher(NamedTuple):
    session: SessionDigest
    launch: Launch


def launchers(finder: WorkFinder) -> dict[str, Launcher]:
    """By the id of the session that was started.

    It began during the call, on the same machine. And the call printed its id, or else holds its
    prompt or ran in its working tree. If that is so of several sessions' calls, none is taken.
    """
    sessions, timelines = finder.joined.sessions.values(), finder.timelines
    by_start = sorted((s for s in sessions if s.started_at), key=lambda s: s.started_at or 0)
    starts = [session.started_at or 0 for session in by_start]
    fits: dict[str, list[tuple[tuple[bool, bool, bool], Launcher]]] = defaultdict(list)
    for session in sessions:
        for launch in session.activity.launches:
            call = launch.call
            from_at, until = launch_span(launch)
            for other in by_start[bisect_left(starts, from_at) : bisect_right(starts, until)]:
                by_id = other.session_id in launch.session_ids
                if other is session or other.host != session.host:
                    continue
                opening = other.activity.opening
                by_prompt = len(opening) >= _TELLING_CHARS and opening in launch.words
                tree = timelines.spot(other, None, None).tree
                by_tree = tree == timelines.spot_of(session, call).tree
                is_prompt_start = (other.started_at or 0) <= call.at + STARTUP_SECONDS
                if by_id or by_prompt or (by_tree and is_prompt_start and not launch.session_ids):
                    rank = (by_id, by_prompt, by_tree)
                    fits[other.session_id].append((rank, Launcher(session, launch)))
    found = {}
    for session_id, candidates in fits.items():
        best = max(rank for rank, _ in candidates)
        surest = [launcher for rank, launcher in candidates if rank == best]
        if len({launcher.session.session_id for launcher in surest}) == 1:
            found[session_id] = surest[-1]
    return found
