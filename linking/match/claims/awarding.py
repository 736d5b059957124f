"""Giving each line of a commit to one of the edits that claim it, and adding them up by session."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

from hindlog.linking.lines import Lines, count_removed, total_weight
from hindlog.linking.match.claims.partial import PendingEdit
from hindlog.linking.match.findings import CommitFindings, SessionFinding
from hindlog.linking.match.timelines import Patch, TimelineEdit
from hindlog.linking.sessions import unnamed
from hindlog.linking.sessions.activity import FILE, REPORT, SCRIPT
from hindlog.linking.times import DAY_SECONDS

_MAX_NAMED_FILES = 5

_Findings = dict[tuple[str, str], SessionFinding]
"""By session and working tree."""


class Claim(NamedTuple):
    """An edit's bid for some lines of a file. Several edits may claim the same line."""

    edit: TimelineEdit
    top: str
    file: str
    lines: Lines
    fits: bool
    is_pending: bool
    """No other commit changed the file between the edit and this commit."""
    copied: Lines = frozenset()
    """Those of its lines that a commit on another branch had before."""
    is_rewrite: bool = False
    """It fits only as a file that was written whole, which may just have kept the lines."""


class Awarder:
    """For one commit, made by `made_at`. `pending` has each file's edits since its last commit."""

    def __init__(
        self,
        claims: list[Claim],
        pending: Mapping[str, list[PendingEdit]],
        committers: Collection[str],
        made_at: float,
    ) -> None:
        self._claims, self._pending = claims, pending
        self._committers, self._made_at = committers, made_at

    def findings(self, patches: Mapping[str, Patch]) -> CommitFindings:
        """`patches` are by file."""
        found: _Findings = {}
        awarded = self._award(found)
        self._note_touched_files(found, patches, awarded)
        removed = sum(count_removed(patch.lines) for patch in patches.values())
        return CommitFindings(
            weight=sum(total_weight(patch.lines) for patch in patches.values()),
            added=sum(len(patch.lines) for patch in patches.values()) - removed,
            removed=removed,
            files=len(patches),
            sessions=[found[key] for key in sorted(found)],
        )

    def _home(self) -> str | None:
        """The working tree that the commit was made from.

        If two agents try one task in two worktrees, both claim many of the lines. The committer's
        tree wins if it has at least half as much as the best. Otherwise the tree with the most
        wins, and in a tie the one that was edited last.
        """
        in_time = [claim for claim in self._claims if claim.edit.at <= self._made_at]
        claims = [claim for claim in in_time if claim.fits] or in_time or self._claims
        trees: dict[str, list[Claim]] = defaultdict(list)
        for claim in claims:
            trees[claim.top].append(claim)
        if len(trees) < 2:
            return next(iter(trees), None)
        weights = {top: _claimed_weight(claims) for top, claims in trees.items()}
        most = max(weights.values())

        def rank(top: str) -> tuple[object, ...]:
            edits = [claim.edit for claim in trees[top]]
            by_committer = [edit for edit in edits if edit.session_id in self._committers]
            last_at = max(edit.at for edit in by_committer or edits)
            committer_wins = bool(by_committer) and weights[top] >= most / 2
            return committer_wins, weights[top], bool(by_committer), last_at, top

        return max(trees, key=rank)

    def _award(self, found: _Findings) -> Counter[str]:
        """Give each line to its best claim. Returns how many lines of each file were given."""
        home = self._home()
        awarded: dict[str, set[bytes]] = defaultdict(set)
        added_by_call: dict[tuple[str, str], Counter[tuple[str, str]]] = defaultdict(Counter)

        def rank(claim: Claim) -> tuple[object, ...]:
            in_time = claim.edit.at <= self._made_at
            return in_time, claim.top == home, claim.fits, not claim.is_rewrite, claim.edit.order

        for claim in sorted(self._claims, key=rank, reverse=True):
            if not (lines := claim.lines - awarded[claim.file]):
                continue
            awarded[claim.file] |= lines
            edit, key = claim.edit, (claim.edit.session_id, claim.top)
            if key not in found:
                found[key] = SessionFinding(edit.session_id, claim.top, is_home=claim.top == home)
            finding, weight, removed = found[key], total_weight(lines), count_removed(lines)
            finding.weight += weight
            if claim.fits:
                finding.fitting += weight
            if claim.is_pending:
                finding.pending += weight
            finding.copied += total_weight(lines & claim.copied)
            finding.added += len(lines) - removed
            finding.removed += removed
            finding.last_at = max(finding.last_at, edit.at)
            if claim.file not in finding.files and len(finding.files) < _MAX_NAMED_FILES:
                finding.files.append(claim.file)
            added_by_call[key][edit.caller, edit.call_id] += len(lines) - removed
        for key, counts in added_by_call.items():
            found[key].calls = sorted((*call, count) for call, count in counts.items())
        return Counter({file: len(lines) for file, lines in awarded.items()})

    def _note_touched_files(
        self, found: _Findings, patches: Mapping[str, Patch], awarded: Counter[str]
    ) -> None:
        """Note who edited each file in the day before the commit, with or without its lines."""
        for file, pending in self._pending.items():
            recent = [each for each in pending if each.edit.at >= self._made_at - DAY_SECONDS]
            recent.sort(key=lambda each: each.edit.order, reverse=True)
            latest: dict[tuple[str, str], TimelineEdit] = {}
            for edit, top in recent:
                latest.setdefault((edit.session_id, top), edit)
            for key, edit in latest.items():
                finding = found.setdefault(key, SessionFinding(*key))
                finding.touched_files += 1
                finding.touched_at = max(finding.touched_at, edit.at)
            if recent and awarded[file] <= len(patches[file].lines) / 2:
                edit, top = recent[0]
                _note_if_opaque(found[edit.session_id, top], edit, patches[file])


def _note_if_opaque(finding: SessionFinding, edit: TimelineEdit, patch: Patch) -> None:
    """`edit` is the last one of a file whose lines are mostly unexplained."""
    nothing_to_compare = not edit.lines and not patch.lines
    if edit.kind in (FILE, SCRIPT, REPORT, unnamed.PACKAGES) or nothing_to_compare:
        finding.opaque_files += 1
        finding.opaque_calls.append((edit.caller, edit.call_id, 0))
        if edit.kind in (SCRIPT, REPORT, unnamed.PACKAGES):
            finding.opaque_kind = edit.kind


def _claimed_weight(claims: list[Claim]) -> float:
    """Each line counts once. Rounded, so that the order of adding cannot break a tie."""
    files: dict[str, set[bytes]] = defaultdict(set)
    for claim in claims:
        files[claim.file] |= claim.lines
    return round(sum(map(total_weight, files.values())), 3)
