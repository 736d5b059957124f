"""Links that the matcher did not find: those of published sessions and of checkpoints in git."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from hindlog.linking.facts.log import Facts, key_of
from hindlog.linking.facts.shapes import is_well_formed
from hindlog.linking.git.read import Git
from hindlog.linking.history.clones import Clone
from hindlog.linking.history.identity import identify
from hindlog.linking.match.verdicts import LIKELY, PROVEN
from hindlog.linking.results.joined import AUTHOR, REVIEWER
from hindlog.store.archive import Archive
from hindlog.store.indexes import with_catalog
from hindlog.store.raw.catalog import Catalog

_DEFAULTS: dict[str, Any] = {
    **dict.fromkeys(("session_id", "sha", "number", "lines_matched", "lines_total")),
    **dict.fromkeys(("first_turn", "last_turn")),
    "role": AUTHOR,
    "confidence": LIKELY,
    "method": "given",
    "evidence": "given from outside",
    "calls": [],
}


def record_given(archive: Archive, git: Git, links: Iterable[Mapping[str, Any]]) -> int:
    """Needs the lock. Returns how many were new."""
    facts, added = Facts(archive), 0
    forgotten = with_catalog(archive, Catalog.forgotten)
    clone = Clone.read(git)
    repo = identify(clone, clone.roots(), facts)
    if not repo:
        return 0
    before = {key_of(record): record for record in facts.own("given", repo)}
    for link in links:
        fields = {
            k: default if link.get(k) is None else link[k] for k, default in _DEFAULTS.items()
        }
        if isinstance(calls := fields["calls"], list | tuple):
            fields["calls"] = [list(call) if isinstance(call, tuple) else call for call in calls]
        fields["repo"] = repo
        if _is_valid(fields) and fields["session_id"] not in forgotten:
            record = {"type": "given", "host": facts.host, "at_ns": 0, **fields}
            added += facts.put_over(before.get(key_of(record)), "given", **fields)
            before[key_of(record)] = record
    facts.save()
    return added


def _is_valid(fields: dict[str, Any]) -> bool:
    if not is_well_formed({"type": "given", "host": "", "at_ns": 0, **fields}):
        return False
    sha, number = fields["sha"], fields["number"]
    if sha is None:
        names_one_thing = number is not None and 0 < number < 1 << 31
    else:
        names_one_thing = number is None and bool(re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", sha))
    is_known_kind = fields["role"] in (AUTHOR, REVIEWER) and fields["confidence"] in (
        PROVEN,
        LIKELY,
    )
    return names_one_thing and is_known_kind
