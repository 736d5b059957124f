"""Which edits could have written a commit's lines.

An edit goes into the next commit that holds its lines, and is then spent. Of the edits that could
have written a line, `awarding` picks one. What is found for a commit depends only on the edits and
commits before it, so a run need match only what is new. Whether a finding makes a link is for
`verdicts`.

A commit on another branch does not spend an edit for a squash, or for a commit that is mostly the
same work again. A line weighs its length, up to 40 characters. A file that was written whole counts
for the lines that the commit changes, unless a smaller edit wrote them.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from hindlog.base import paths
from hindlog.linking.history.commits import Ancestry, Commit
from hindlog.linking.history.diffs import FileChange
from hindlog.linking.lines import (
    Lines,
    added_and_removed,
    as_removed,
    count_removed,
    only_removed,
    total_weight,
)
from hindlog.linking.match.claims.awarding import Awarder, Claim
from hindlog.linking.match.claims.partial import PendingEdit, partial_matches, replaced_lines
from hindlog.linking.match.findings import CommitFindings
from hindlog.linking.match.timelines import MAX_COMMITS, FileCommit, Patch, TimelineEdit, Timelines
from hindlog.linking.sessions import unnamed
from hindlog.linking.sessions.activity import ADD, REPORT
from hindlog.linking.times import DAY_SECONDS, REACH_SECONDS, SLACK_SECONDS, WEEK_SECONDS

HALF_A_LINE = 0.5
_FITTING_SHARE = 0.5
"""An edit fits a commit that holds this much of it. One that does not may match by chance."""
_RENAMED_SHARE, _RENAMED_WEIGHT = 0.8, 2
"""How alike, and how large, two files of different names must be to count as one."""
_MAX_PENDING = 60


class _EarlierCommit(NamedTuple):
    closed_at: float
    """An edit made after this moment cannot be in it."""
    commit: Commit
    patch_id: int


@dataclass(slots=True)
class _Passed:
    """What follows from the earlier commits that a sweep has passed on its way back."""

    open_lines: Lines
    """The patch's lines that no ancestor has, so that an older edit may still claim them."""
    removed: Lines
    """The lines that the patch removes, without their mark."""
    copied: Lines = frozenset()
    is_pending: bool = True
    ancestor_patches: list[Lines] = field(default_factory=list)
    put_back: dict[str, Lines] = field(default_factory=dict)
    """By an edited path, the patch's removals of lines that a later edit wrote there again."""


class Matcher:
    """For one commit: collects the claims of edits, for an `Awarder` to settle.

    `originals` has each commit's earliest copy. `committers` are the sessions known to have run
    this commit's `git commit`.
    """

    def __init__(
        self,
        commit: Commit,
        ancestry: Ancestry,
        originals: Mapping[str, str],
        timelines: Timelines,
        committers: Collection[str],
    ) -> None:
        self._commit = commit
        self._originals = originals
        self._timelines = timelines
        self._committers = committers
        self._ancestry = ancestry
        self._made_at = commit.authored_at + SLACK_SECONDS
        self._claims: list[Claim] = []
        self._pending: dict[str, list[PendingEdit]] = defaultdict(list)

    def find(self, changes: Sequence[FileChange]) -> CommitFindings:
        patches = {change.path: self._timelines.patch(change.patch_id) for change in changes}
        for change in changes:
            first_claim, patch = len(self._claims), patches[change.path]
            for name in change.names:
                self._sweep(change.path, name, patch)
            self._claim_rewrapped(change.path, patch, self._claims[first_claim:])
            if change.is_new and len(self._claims) == first_claim:
                self._claim_renamed(change.path, patch)
        self._claim_by_commands(patches)
        awarder = Awarder(self._claims, self._pending, self._committers, self._made_at)
        return awarder.findings(patches)

    def _sweep(self, file: str, name: str, patch: Patch) -> None:
        """Go back in time through a file's edits, and let each claim the lines that are still open.

        `name` is the file's path, or its path before a rename. Say that this commit, at 12:00, adds
        the lines A, B and C. From the latest event to the oldest:

            11:50  edit 3 writes A         It claims A, and is pending: no commit came after it.
            11:00  an ancestor adds B      B closes: older edits of B went into that commit.
            10:30  another branch adds C   C stays open, but whoever claims it has it as copied.
            10:00  edit 2 writes B and C   It claims C alone.
            09:00  edit 1 writes A         It claims A too. `Awarder` will prefer edit 3.

        Every line has a claim after edit 2. Only another attempt of the same day could be a better
        one, so the sweep ends a day before that edit.
        """
        commit = self._commit
        start, end = commit.authored_at - REACH_SECONDS, commit.last_at + SLACK_SECONDS
        others = self._timelines.latest_commits(name, start, commit.authored_at)
        if len(others) == MAX_COMMITS:  # older edits may have gone into commits that are not listed
            start = max(start, others[0].commit.authored_at - SLACK_SECONDS)
        if not (edits := self._timelines.edits(name, start, end)):
            return
        earlier = self._earlier_commits(others, edits[0].at)
        passed = _Passed(patch.lines, removed=frozenset(only_removed(patch.lines)))
        unclaimed, stop_at = set(patch.lines), 0.0
        for edit in reversed(edits):
            if edit.at < stop_at:
                return
            while earlier and earlier[-1].closed_at >= edit.at:
                self._pass_commit(earlier.pop(), patch, passed)
            if not passed.open_lines and not passed.is_pending:
                return
            in_time = edit.at <= self._made_at
            if passed.is_pending and in_time and len(self._pending[file]) < _MAX_PENDING:
                self._pending[file].append(PendingEdit(edit, paths.top_of(edit.path, name)))
            put_back = passed.put_back.get(edit.path, frozenset())
            if in_time and (again := passed.removed & edit.lines):
                passed.put_back[edit.path] = put_back.union(map(as_removed, again))
            if not (lines := (passed.open_lines & edit.lines) - put_back):
                continue
            fits = _fits(edit, total_weight(patch.lines & edit.lines))
            fits = fits or (passed.is_pending and _replaced_unsaved(edit, patch))
            is_rewrite = not fits and passed.is_pending and self._is_rewrite(edit, patch)
            claim = Claim(
                edit,
                paths.top_of(edit.path, name),
                file,
                lines,
                fits=fits or is_rewrite,
                is_pending=passed.is_pending,
                copied=lines & passed.copied,
                is_rewrite=is_rewrite,
            )
            if not in_time:
                if fits:
                    self._claim_amended(name, claim)
                continue
            is_fresh = fits and edit.at > self._made_at - DAY_SECONDS
            if not is_fresh and _is_draft(edit, edits, patch, passed.ancestor_patches):
                continue
            self._claims.append(claim)
            if fits and unclaimed:
                unclaimed -= lines
                if not unclaimed:
                    stop_at = edit.at - DAY_SECONDS

    def _pass_commit(self, other: _EarlierCommit, patch: Patch, passed: _Passed) -> None:
        """Update `passed` as the sweep goes behind another commit to the same file."""
        theirs = self._timelines.patch(other.patch_id).lines
        # Walking the history is slow, so it is done only where the answer makes a difference.
        matters = passed.is_pending or not passed.open_lines.isdisjoint(theirs)
        is_ancestor = matters and self._ancestry.holds(self._commit, other.commit)
        if theirs == patch.lines:
            # The same patch again, as after a revert, is still its writer's work. No line closes.
            if is_ancestor:
                passed.is_pending = False
            # A squash that lists its commits is expected to repeat their patches.
            if is_ancestor or not self._commit.listed_subjects:
                passed.copied |= theirs
            return
        passed.is_pending = False
        if is_ancestor:
            passed.ancestor_patches.append(theirs)
            passed.open_lines -= theirs
            # A line that it added was there after any earlier removal, unless this undoes just that.
            added_again = passed.removed & theirs
            is_undone = len(added_again) == len(theirs) == len(patch.lines)
            if added_again and not is_undone:
                passed.open_lines = passed.open_lines.difference(map(as_removed, added_again))
        else:
            passed.copied |= passed.open_lines & theirs

    def _earlier_commits(self, others: list[FileCommit], start: float) -> list[_EarlierCommit]:
        """Those that came before this commit and could hold an edit made at `start`, oldest first."""
        commit, originals = self._commit, self._originals
        own, made_at = originals[commit.sha], commit.authored_at
        found = []
        for other, patch_id in others:
            if originals[other.sha] == own:
                continue  # a copy of this commit is no rival
            # An amendment takes in more edits, but one after this commit was made does not count.
            last_at = other.committed_at if other.committed_at <= made_at else other.authored_at
            closed_at = last_at + 1.0  # git rounds down to the second
            if closed_at < start:
                continue
            if other.authored_at < made_at or self._ancestry.holds(commit, other):
                found.append(_EarlierCommit(closed_at, other, patch_id))
        return sorted(found, key=lambda each: (each.closed_at, each.commit.sha))

    def _is_rewrite(self, edit: TimelineEdit, patch: Patch) -> bool:
        """Whether the edit lately wrote the whole file, with most of the change in it.

        Shell redirections and some agents' tools do not record what the file held before. Such an
        edit has 300 lines where the commit has 5, so by the usual test it would never fit.
        """
        # A squash has the time of the merge, which may be long after the work.
        is_recent = edit.at >= self._made_at - DAY_SECONDS or self._commit.is_squash
        if edit.kind != ADD or not is_recent:
            return False
        added, removed = added_and_removed(patch.lines)
        if not edit.lines.isdisjoint(removed):
            return False  # it kept what the commit removes
        # Among all the lines of a file, a short one turns up by chance.
        least = max(_FITTING_SHARE * total_weight(added), HALF_A_LINE)
        return total_weight(edit.lines.intersection(added)) >= least

    def _claim_amended(self, name: str, claim: Claim) -> None:
        """For an edit made after the commit was authored, but before it was amended or rebased.

        It cannot have written the lines that a copy of the commit had before the edit.
        """
        commit, at, originals = self._commit, claim.edit.at, self._originals
        lines, copied = claim.lines, claim.copied
        for other, patch_id in self._timelines.commits(name):
            if originals[other.sha] == originals[commit.sha]:
                if other.committed_at < at:
                    lines -= self._timelines.patch(patch_id).lines
            elif at - 1 <= other.authored_at <= commit.committed_at:
                copied |= lines & self._timelines.patch(patch_id).lines
        if lines:
            self._claims.append(
                claim._replace(lines=lines, copied=copied & lines, is_pending=False)
            )

    def _claim_rewrapped(self, file: str, patch: Patch, claims: list[Claim]) -> None:
        """Let pending edits claim the lines that are left, if they wrote them in another shape."""
        left = patch.lines.difference(*(claim.lines for claim in claims if claim.fits))
        if not left:
            return
        pending = self._pending.get(file, [])
        replaced = replaced_lines(pending, left)
        for edit, top in pending:
            if edit.kind == REPORT and self._committers and edit.session_id not in self._committers:
                continue  # a report may only quote the lines, so it yields to whoever committed
            lines, used_weight = partial_matches(edit, patch, left)
            if edit.id in replaced:
                lines |= replaced[edit.id]
                used_weight = max(used_weight, total_weight(edit.lines))
            if lines:
                fits = _fits(edit, used_weight + total_weight(patch.lines & edit.lines))
                self._claims.append(Claim(edit, top, file, lines, fits=fits, is_pending=True))

    def _claim_renamed(self, file: str, patch: Patch) -> None:
        """A new file may have been given another name between its writing and its first commit."""
        if (weight := total_weight(patch.lines)) < _RENAMED_WEIGHT:
            return
        for edit in self._timelines.new_files(self._made_at - DAY_SECONDS, self._made_at):
            if lines := patch.lines & edit.lines:
                larger = max(weight, total_weight(edit.lines))
                if total_weight(lines) >= _RENAMED_SHARE * larger:
                    self._claims.append(Claim(edit, "", file, lines, fits=True, is_pending=False))

    def _claim_by_commands(self, patches: Mapping[str, Patch]) -> None:
        """Let bulk replaces and package managers claim the lines that no edit accounts for."""
        start = self._made_at - command_reach(self._commit)
        if not (commands := self._timelines.edits(unnamed.ANY_FILE, start, self._made_at)):
            return
        left = {file: patch.lines for file, patch in patches.items()}
        for claim in self._claims:
            if claim.fits and not claim.is_rewrite:
                left[claim.file] -= claim.lines
        left = {file: lines for file, lines in left.items() if lines}
        for command in commands[-_MAX_PENDING:]:
            directory = paths.top_of(command.path, unnamed.ANY_FILE)
            found = unnamed.lines_changed_by(command.kind, command.text, left)
            for file, lines in found.items():
                if not self._has_changed_since(file, command):
                    top = unnamed.top_around(directory, found)
                    self._claims.append(
                        Claim(command, top, file, lines, fits=True, is_pending=True)
                    )
            if not command.text:  # such as `npm update`, of which only the files are known
                for file in filter(unnamed.is_package_file, left):
                    if not self._has_changed_since(file, command):
                        top = unnamed.top_around(directory, left)
                        self._pending[file].append(PendingEdit(command, top))

    def _has_changed_since(self, file: str, edit: TimelineEdit) -> bool:
        """Whether an ancestor changed the file after the edit, and so took it in."""
        others = self._timelines.latest_commits(file, edit.at - 1, self._commit.authored_at)
        earlier = self._earlier_commits(others, edit.at)
        return any(self._ancestry.holds(self._commit, other.commit) for other in earlier)


def command_reach(commit: Commit) -> int:
    """How many seconds before a commit a command that names no file may have changed it."""
    return WEEK_SECONDS if commit.is_squash else DAY_SECONDS


def _fits(edit: TimelineEdit, weight_in_commit: float) -> bool:
    return weight_in_commit >= _FITTING_SHARE * total_weight(edit.lines)


def _replaced_unsaved(edit: TimelineEdit, patch: Patch) -> bool:
    """Whether an edit fits by its added lines alone, since git never had those that it removed.

    That is so if the commit removes nothing from the file, as when it is the file's first.
    """
    if count_removed(patch.lines):
        return False
    added, _ = added_and_removed(edit.lines)
    kept = total_weight(patch.lines.intersection(added))
    return kept >= _FITTING_SHARE * total_weight(added) > 0


def _is_draft(
    edit: TimelineEdit, edits: list[TimelineEdit], patch: Patch, ancestor_patches: list[Lines]
) -> bool:
    """Whether the session's work from this edit on is more like an ancestor than like this commit.

    That work then went into the ancestor, and what the edit shares with this commit is a leftover.
    """
    if not ancestor_patches:
        return False
    since = (each for each in edits if each.session_id == edit.session_id and each.at >= edit.at)
    work = frozenset[bytes]().union(*(each.lines for each in since))
    shared = total_weight(work & patch.lines)
    return any(total_weight(work & theirs) > shared for theirs in ancestor_patches)
