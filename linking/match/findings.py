"""What the matcher found for a commit, and its form in the cache.

A weight counts lines by how much they tell: 1 for a line of 40 characters or more, less for a shorter
one. The cache stores the fields by position, so changing their order needs a new MATCHER_VERSION.
"""

from dataclasses import dataclass, field

import orjson

from hindlog.linking.cache import index
from hindlog.linking.sessions.activity import FILE


@dataclass
class SessionFinding:
    """What one session, in one working tree, has to do with a commit."""

    session_id: str
    top: str
    """The top of the working tree. Empty if it is unknown."""
    is_home: bool = False
    """The commit was made from this working tree, as far as can be told."""
    weight: float = 0
    """The weight of the added and removed lines that it is credited with."""
    fitting: float = 0
    """The part of `weight` from edits that fit: the commit holds at least half of each."""
    copied: float = 0
    """The part of `weight` that a commit on another branch had before."""
    pending: float = 0
    """The part of `weight` from edits after which no other commit touched the file."""
    added: int = 0
    removed: int = 0
    files: list[str] = field(default_factory=list)
    """The first few files with its lines."""
    calls: list[tuple[str, str, int]] = field(default_factory=list)
    """The caller, the call's id and how many added lines it wrote."""
    last_at: float = 0
    """When it wrote the last of those lines."""
    opaque_files: int = 0
    """Files that nobody's lines explain, and that it changed last, in a way that shows no lines."""
    opaque_kind: str = FILE
    opaque_calls: list[tuple[str, str, int]] = field(default_factory=list)
    touched_files: int = 0
    """Files that it edited in the day before, with no commit between."""
    touched_at: float = 0


@dataclass
class CommitFindings:
    """The size of a whole commit, and each session's part in it."""

    weight: float
    added: int
    removed: int
    files: int
    sessions: list[SessionFinding]


def across_trees(findings: list[SessionFinding]) -> SessionFinding:
    """One session's findings in several working trees, as one."""
    if len(findings) == 1:
        return findings[0]
    return SessionFinding(
        session_id=findings[0].session_id,
        top="",
        is_home=any(each.is_home for each in findings),
        weight=sum(each.weight for each in findings),
        fitting=sum(each.fitting for each in findings),
        copied=sum(each.copied for each in findings),
        pending=sum(each.pending for each in findings),
        added=sum(each.added for each in findings),
        removed=sum(each.removed for each in findings),
        files=[file for each in findings for file in each.files],
        calls=[call for each in findings for call in each.calls],
        last_at=max(each.last_at for each in findings),
        opaque_files=sum(each.opaque_files for each in findings),
        opaque_kind=max(each.opaque_kind for each in findings),
        opaque_calls=[call for each in findings for call in each.opaque_calls],
        touched_files=sum(each.touched_files for each in findings),
        touched_at=max(each.touched_at for each in findings),
    )


def pack_findings(findings: CommitFindings | None) -> bytes:
    """Empty if no session came near the commit. The cache has NULL for one not yet matched."""
    if not findings or not findings.sessions:
        return b""
    sessions = [list(vars(each).values()) for each in findings.sessions]
    values = [findings.weight, findings.added, findings.removed, findings.files, sessions]
    return index.pack(orjson.dumps(values))


def unpack_findings(data: bytes) -> CommitFindings | None:
    if not data:
        return None
    weight, added, removed, files, rows = orjson.loads(index.unpack(data))
    return CommitFindings(weight, added, removed, files, [SessionFinding(*row) for row in rows])
