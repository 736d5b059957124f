"""Which turn wrote each line of a diff, by the rules of `blame`, among the change's own sessions."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import groupby

from hindlog.answers.review.activity import Activity
from hindlog.answers.review.model import DiffLine, FileDiff, Hunk, Turn
from hindlog.base.paths import ends_with, fold
from hindlog.linking.lines import normalise, normalise_all, squeeze
from hindlog.linking.match.writers import CandidateEdit, Standing, find_writers
from hindlog.store.tables.query import Tables
from hindlog.store.tables.schema import EDITS
from hindlog.store.tables.sql import of_sessions


class _FileEvidence:
    """What `find_writers` asks about the lines of one file."""

    def __init__(
        self,
        lines: Sequence[DiffLine],
        former: frozenset[str],
        standings: dict[CandidateEdit, Standing],
    ) -> None:
        self.edits = list(standings)
        self._lines, self._former, self._standings = lines, former, standings

    def standing(self, n: int, edit: CandidateEdit) -> Standing:
        return self._standings[edit] if self._lines[n].sign == "+" else Standing.NONE

    def former_lines(self, n: int) -> frozenset[str]:
        return self._former


class Tracer:
    """Reads the sessions' edits once, for any number of diffs."""

    def __init__(self, tables: Tables, activity: Activity) -> None:
        self._parts = activity.parts
        self._edits: list[CandidateEdit] = []
        self._deletions: list[CandidateEdit] = []
        for op, *values in tables.family_rows(
            EDITS,
            activity.parts,
            f"""SELECT op, root_session_id, root_turn, session_id, call_id, ts, undone, path,
                coalesce(added, ''), removed
            FROM edits WHERE {of_sessions("root_session_id", activity.parts)}
            ORDER BY ts, seq""",
        ):
            edit = CandidateEdit(*values)
            if (
                not edit.ts
                or edit.ts < self._parts[edit.session_id].ended_at
                or self._is_linked(edit)
            ):
                (self._deletions if op == "delete" else self._edits).append(edit)
        self._by_name = defaultdict(list)
        for edit in self._edits:
            self._by_name[fold(edit.path).rpartition("/")[2]].append(edit)

    def with_writers(self, files: Sequence[FileDiff]) -> list[FileDiff]:
        lines = [line for file in files for hunk in file.hunks for line in hunk.lines]
        self._removed = Counter(normalise(line.text) for line in lines if line.sign == "-")
        self._added = {normalise(line.text) for line in lines if line.sign == "+"}
        return [file if file.is_generated else self._traced(file) for file in files]

    def edits_of(self, file: FileDiff) -> list[CandidateEdit]:
        return [
            edit
            for name in filter(None, (file.path, file.old_path))
            for edit in self._by_name[fold(name).rpartition("/")[2]]
            if ends_with(edit.path, name)
        ]

    def _traced(self, file: FileDiff) -> FileDiff:
        names, own = list(filter(None, (file.path, file.old_path))), self.edits_of(file)
        adders = self._adders(file, own)
        removers = {line: edit for edit in own for line in normalise_all(edit.removed)}
        # A call that writes a whole file anew, or deletes it, may not record what was there.
        deleters = [e for e in self._deletions if any(_holds(e.path, name) for name in names)]
        replacer = next(iter(deleters[::-1] + [e for e in own[::-1] if e.removed is None]), None)
        hunks, removed_unexplained = [], 0
        for hunk in file.hunks:
            is_rewrapped = _squeezed(hunk, without="+") == _squeezed(hunk, without="-")
            lines = []
            for line in hunk.lines:
                edit = adders.get(line.new) if line.sign == "+" else None
                if line.sign == "-":
                    edit = removers.get(normalise(line.text), replacer)
                is_new = line.sign == "+" and not (edit or is_rewrapped) and self._is_new(line)
                lines.append(
                    line._replace(
                        writer=self._turn_of(edit) if edit else None, is_unexplained=is_new
                    )
                )
            hunks.append(_summed_up(hunk._replace(lines=lines)))
            if not hunks[-1].writers and all(line.sign != "+" for line in lines):
                gone = [normalise(line.text) for line in lines if line.sign == "-"]
                removed_unexplained += sum(bool(text) and text not in self._added for text in gone)
        added = [line for hunk in hunks for line in hunk.lines if line.sign == "+"]
        return file._replace(
            hunks=hunks,
            lines_explained=sum(bool(line.writer and normalise(line.text)) for line in added),
            lines_unexplained=sum(line.is_unexplained for line in added),
            removed_unexplained=removed_unexplained,
        )

    def _adders(self, file: FileDiff, own: list[CandidateEdit]) -> dict[int | None, CandidateEdit]:
        """By line number. An edit of another file counts too, as code is moved between files."""
        if not file.added or not self._edits:
            return {}
        standings = dict.fromkeys(self._edits, Standing.DOUBTFUL)
        for edit in own:
            standings[edit] = Standing.CREDITED if self._is_linked(edit) else Standing.PLAUSIBLE
        every = [line for hunk in file.hunks for line in hunk.lines]
        lines = [line for line in every if line.sign != "-"]
        former = frozenset(normalise(line.text) for line in every if line.sign != "+")
        texts, signs = [line.text for line in lines], [line.sign for line in lines]
        found = find_writers(texts, signs, _FileEvidence(lines, former, standings), texts)
        return {line.new: edit for line, edit in zip(lines, found, strict=True) if edit}

    def _is_new(self, line: DiffLine) -> bool:
        """False for a brace, and for a line that was only moved or re-indented."""
        if not (text := normalise(line.text)):
            return False
        if self._removed[text] > 0:
            self._removed[text] -= 1
            return False
        return True

    def _is_linked(self, edit: CandidateEdit) -> bool:
        return (edit.call_session_id, edit.call_id) in self._parts[edit.session_id].calls

    def _turn_of(self, edit: CandidateEdit) -> Turn:
        return self._parts[edit.session_id].at(edit.turn)


def _squeezed(hunk: Hunk, without: str) -> str:
    return squeeze("".join(line.text for line in hunk.lines if line.sign != without))


def _holds(deleted: str, name: str) -> bool:
    """Whether a deleted path is this file, or one of its folders."""
    folders = name.split("/")
    return any(ends_with(deleted, "/".join(folders[:n])) for n in range(1, len(folders) + 1))


def _summed_up(hunk: Hunk) -> Hunk:
    writers = Counter(line.writer for line in hunk.lines if line.writer)
    # A blank line, a brace or a moved line does not end a run of unexplained lines.
    known = [
        x for x in hunk.lines if x.sign == " " or (x.sign == "+" and (x.writer or x.is_unexplained))
    ]
    telling = [line for line in known if normalise(line.text)]
    runs = (list(run) for is_run, run in groupby(telling, lambda x: x.is_unexplained) if is_run)
    return hunk._replace(
        writers=[turn for turn, _ in writers.most_common()],
        unexplained=[(run[0].new or 0, run[-1].new or 0) for run in runs],
    )
