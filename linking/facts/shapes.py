"""The fields that each type of fact must have."""

from collections.abc import Iterable
from typing import Any

from hindlog.store.segments import Record

COMMIT = "commit"

_Fields = dict[str, tuple[type, ...]]

_TEXT, _INT, _LIST = (str,), (int,), (list,)
_MAYBE_TEXT, _MAYBE_INT = (str, type(None)), (int, type(None))
_BOOL, _MAYBE_BOOL = (bool,), (bool, type(None))
_NUMBERED: _Fields = {"repo": _TEXT, "number": _INT}
_LINK: _Fields = {
    "confidence": _TEXT,
    "method": _TEXT,
    "evidence": _TEXT,
    "lines_matched": _MAYBE_INT,
    "lines_total": _MAYBE_INT,
    "calls": _LIST,
}
_SESSION: _Fields = {"repo": _TEXT, "session_id": _TEXT}
# For each type: the fields that say what a record is about, and those that say something of it.
_SHAPES: dict[str, tuple[_Fields, _Fields]] = {
    "linked": ({}, {}),
    "clone": (
        {"repo": _TEXT, "path": _TEXT},
        {"default_branch": _MAYBE_TEXT, "roots": _LIST, "remotes": _LIST, "identities": _LIST},
    ),
    "rename": ({"former": _TEXT}, {"name": _TEXT}),
    "release": ({"former": _TEXT, "name": _TEXT}, {}),
    "forge": ({"repo": _TEXT}, {"state": (dict,), "login": _MAYBE_TEXT}),
    COMMIT: (
        {"repo": _TEXT, "sha": _TEXT},
        {
            "author": _MAYBE_TEXT,
            "email": _MAYBE_TEXT,
            "authored_at": _INT,
            "committed_at": _INT,
            "subject": _TEXT,
            "files": _MAYBE_TEXT,
            "is_merge": _BOOL,
            "on_default_branch": _BOOL,
        },
    ),
    "pull": (
        {"repo": _TEXT, "number": _INT, "source": _TEXT},
        dict.fromkeys(("title", "url", "state", "merge_sha", "head_ref"), _MAYBE_TEXT)
        | {"author": _MAYBE_TEXT, "email": _MAYBE_TEXT, "merged_at": _MAYBE_INT, "commits": _LIST},
    ),
    "pull_details": (
        _NUMBERED,
        dict.fromkeys(("head_sha", "base_ref", "body", "review_decision"), _MAYBE_TEXT)
        | {"opened_at": _MAYBE_INT, "updated_at": _INT}
        | {"is_draft": _MAYBE_BOOL, "is_from_fork": _MAYBE_BOOL}
        | {"closes": _LIST, "reviews": _LIST, "comments": _LIST},
    ),
    "checks": (_NUMBERED, {"sha": _TEXT, "result": _TEXT, "checks": _LIST}),
    "issue": (
        _NUMBERED,
        dict.fromkeys(("title", "url", "state", "author", "body"), _MAYBE_TEXT)
        | {"opened_at": _MAYBE_INT, "closed_at": _MAYBE_INT, "updated_at": _INT},
    ),
    "place": (_SESSION, {"placed_by": _TEXT, "directories": _LIST}),
    "link": (_SESSION | {"sha": _TEXT}, _LINK),
    "near_miss": (_SESSION | {"sha": _TEXT}, {"evidence": _TEXT}),
    "given": (
        _SESSION | {"sha": _MAYBE_TEXT, "number": _MAYBE_INT},
        _LINK | {"role": _TEXT, "first_turn": _MAYBE_INT, "last_turn": _MAYBE_INT},
    ),
}
KEYS = {kind: tuple(about) for kind, (about, _) in _SHAPES.items()}
"""For each type, the fields that say what a record is about."""
_STAMP = {"host": _TEXT, "at_ns": _INT}
_CHECKS = {
    (kind, gone): tuple((_STAMP | about | ({} if gone else said)).items())
    for kind, (about, said) in _SHAPES.items()
    for gone in (False, True)
}
_TEXT_LISTS = ("roots", "remotes", "identities", "commits", "directories")
_SAID: _Fields = {"author": _MAYBE_TEXT, "at": _MAYBE_INT, "body": _TEXT, "url": _MAYBE_TEXT}
# The lists whose items have fields of their own.
_ITEMS: dict[str, _Fields] = {
    "closes": {"repo": _MAYBE_TEXT, "number": _INT},
    "reviews": _SAID | {"state": _TEXT, "sha": _MAYBE_TEXT},
    "comments": _SAID
    | {"thread": _MAYBE_INT, "path": _MAYBE_TEXT, "line": _MAYBE_INT}
    | {"is_resolved": _MAYBE_BOOL, "is_outdated": _MAYBE_BOOL},
    "checks": dict.fromkeys(("name", "result", "conclusion"), _TEXT)
    | {"workflow": _MAYBE_TEXT, "finished_at": _MAYBE_INT, "url": _MAYBE_TEXT},
}
# Fields that the records of earlier releases lack.
_OPTIONAL: dict[str, _Fields] = {"pull": {"updated_at": _INT, "closes": _LIST}}


def is_well_formed(record: Record) -> bool:
    """Whether a record has a known type and its fields. One from another machine may hold anything.

    Others are kept, since a newer version may have written them, but they are not read.
    """
    kind = record.get("type")
    checks = _CHECKS.get((kind, bool(record.get("gone")))) if isinstance(kind, str) else None
    if checks is None:
        return False
    if optional := _OPTIONAL.get(str(kind)):
        checks += tuple((name, types) for name, types in optional.items() if name in record)
    return _has_fields(record, checks)


def _has_fields(record: Record, checks: Iterable[tuple[str, tuple[type, ...]]]) -> bool:
    for name, types in checks:
        value = record.get(name, ...)
        if type(value) not in types or (types is _LIST and not _is_well_formed_list(name, value)):
            return False
    return True


def _is_well_formed_list(name: str, items: list[Any]) -> bool:
    if name in _TEXT_LISTS:
        return all(type(item) is str for item in items)
    if name in _ITEMS:
        return all(type(item) is dict and _has_fields(item, _ITEMS[name].items()) for item in items)
    return all(map(_is_call, items))


def _is_call(item: Any) -> bool:
    if type(item) is not list or len(item) != 3:
        return False
    caller, call_id, lines = item
    return type(caller) is str and type(call_id) is str and type(lines) in _MAYBE_INT
