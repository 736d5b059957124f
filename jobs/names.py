"""Naming a session by any unique prefix or suffix of its id."""

from collections.abc import Collection, Iterable
from itertools import pairwise

from hindlog.store.errors import UnknownSession

_SHORTEST = 8
_LISTED = 10


def resolve_session(name: str, session_ids: Collection[str]) -> str:
    """The one id that `name` stands for. A session's subagents do not make its prefix ambiguous."""
    if name in session_ids:
        return name
    if not session_ids:
        raise UnknownSession("The archive holds no session yet. Run `hindlog sync` first.")
    found = {s for s in session_ids if name and (s.startswith(name) or s.endswith(name))}
    matches = sorted(s for s in found if s.rpartition("/")[0] not in found)
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise UnknownSession(f"{name!r} names {len(matches)} sessions:{_listing(matches)}")
    from difflib import get_close_matches

    near = [s for s in sorted(session_ids) if name and name.lower() in s.lower()]
    starts = {s[: len(name)]: s for s in sorted(session_ids, reverse=True)}
    near = near or [starts[start] for start in get_close_matches(name, starts)]
    hint = f" Did you mean:{_listing(near)}" if near else " `hindlog ls` lists them."
    raise UnknownSession(f"No session's id starts or ends with {name!r}.{hint}")


def _listing(session_ids: list[str]) -> str:
    more = len(session_ids) - _LISTED
    lines = session_ids[:_LISTED] + ([f"and {more} more"] if more > 0 else [])
    return "".join(f"\n  {line}" for line in lines)


def short_ids(session_ids: Iterable[str]) -> dict[str, str]:
    """For each id, a short prefix or suffix that `resolve_session` takes back to it."""
    ids = set(session_ids)
    tops = {s for s in ids if s.rpartition("/")[0] not in ids}
    starts = _unique_lengths(tops)
    ends = _unique_lengths({s[::-1] for s in ids})
    short = {}
    for session_id in ids:
        prefix = session_id[: starts.get(session_id, len(session_id))]
        suffix = session_id[-ends[session_id[::-1]] :]
        # Ids that begin with a time or a fixed word start alike, now or later; their ends do not.
        by_end = session_id not in tops or session_id.startswith("ses_") or session_id[14:15] == "7"
        short[session_id] = suffix if by_end or len(suffix) < len(prefix) else prefix
    heads, tails = {s[:_SHORTEST] for s in ids}, {s[-_SHORTEST:] for s in ids}
    for session_id, name in short.items():
        crossed = name[-_SHORTEST:] in tails and name[:_SHORTEST] in heads
        if crossed or name.startswith("-"):
            short[session_id] = session_id
    return short


def _unique_lengths(texts: set[str]) -> dict[str, int]:
    ordered = ["", *sorted(texts), ""]
    common = [
        next((n for n, (a, b) in enumerate(zip(*pair, strict=False)) if a != b), len(min(pair)))
        for pair in pairwise(ordered)
    ]
    return {
        text: max(_SHORTEST, common[n] + 1, common[n + 1] + 1)
        for n, text in enumerate(ordered[1:-1])
    }
