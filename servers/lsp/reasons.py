"""Who wrote a buffer's lines, and why. This is the slow part, and one thread does all of it."""

import re
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple
from weakref import WeakKeyDictionary

from hindlog.answers.conversation.show import show
from hindlog.answers.render.session_markdown import markdown_pieces
from hindlog.answers.sessions import Session, read_sessions
from hindlog.answers.story.model import Point
from hindlog.answers.story.scope import Scope
from hindlog.answers.story.teller import REASON_CHARS, Teller
from hindlog.answers.why.blame import trace
from hindlog.answers.why.changes import Change, CommitSummary, PullSummary, read_pull
from hindlog.answers.why.chapters import whole_scope
from hindlog.answers.why.origins import head_at
from hindlog.base import disk
from hindlog.servers.lsp.buffer import Buffer
from hindlog.store.archive import Archive
from hindlog.store.tables.manifest import Manifest, read_manifest
from hindlog.store.tables.query import Tables

MOST_LINES = 10_000
"""A longer file is not traced whole, which would hold up every other. Its lines are, one by one."""
_FEW_RUNS, _LINES_PER_RUN = 10, 20


class Turn(NamedTuple):
    session: Session
    number: int


class Provenance(NamedTuple):
    """Where a line comes from."""

    turn: Turn | None
    """None if no edit holds the line."""
    commit: CommitSummary | None
    change: Change | None
    pull: PullSummary | None
    linked: list[Session]
    """The sessions behind its commit."""


class Reason(NamedTuple):
    provenance: Provenance
    points: Sequence[Point]


class Run(NamedTuple):
    """Adjacent lines of one turn. Blank lines neither count nor end it."""

    first: int
    """The index of its first line."""
    lines: int
    turn: Turn
    provenance: Provenance
    """Of its first line."""


class _Blamed(NamedTuple):
    head: str
    provenances: dict[int, Provenance]
    """By the line's index."""


class Reasons:
    """Answers from the tables as they are now, and keeps what it has read until they change."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._manifest: Manifest | None = None
        self._reader: Reader | None = None

    def reader(self) -> "Reader":
        """Older tables are never used: they may hold a forgotten session."""
        manifest = read_manifest(self._archive)
        if self._reader and manifest != self._manifest:
            self._reader.tables.connection.close()
            self._reader = None
        if not self._reader:
            self._manifest, self._reader = manifest, Reader(Tables(self._archive))
        return self._reader

    def write_turn(self, session: str, turn: int) -> Path:
        """As Markdown, in the archive's cache, which `forget` empties."""
        found = show(self._archive, session, turns=str(turn))
        name = re.sub(r"[^\w-]", "_", found.session["session_id"])
        path = self._archive.cache / "turns" / name / f"turn-{turn}.md"
        disk.write_file(path, (each.encode(errors="replace") for each in markdown_pieces(found)))
        return path


class Reader:
    """Reads one state of the tables."""

    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        self._teller = Teller(tables)
        self._blamed: WeakKeyDictionary[Buffer, _Blamed] = WeakKeyDictionary()
        self._pulls: dict[tuple[str, int], PullSummary | None] = {}
        self._scopes: dict[Change, Scope] = {}
        self._explained: set[tuple[Turn | None, CommitSummary | None]] = set()

    def reason(self, buffer: Buffer, line: int) -> Reason | None:
        """What `why FILE:LINE` says of the line itself, or else the start of its change's story.

        None if no session has to do with the line.
        """
        if line >= len(buffer.lines):
            return None
        if len(buffer.lines) > MOST_LINES:
            provenance = self._blame(buffer, str(line + 1))[line]
        else:
            provenance = self._whole(buffer)[line]
        self._explained.add((provenance.turn, provenance.commit))
        if not provenance.turn and not provenance.linked:
            return None
        about, points = buffer.lines[line], []
        if turn := provenance.turn:
            points = self._teller.reason(turn.session.session_id, turn.number, about=about)
        if not points and provenance.change:
            story = self._teller.story(self._scope(provenance.change), REASON_CHARS, about=about)
            points = [point for _, part in story.parts() for point in part]
        return Reason(provenance, points)

    def runs(self, buffer: Buffer) -> list[Run]:
        """Only the longest, if there are so many that their labels would crowd out the code."""
        if len(buffer.lines) > MOST_LINES:
            return []
        provenances = self._whole(buffer)
        filled = [n for n in provenances if buffer.lines[n].strip()]
        runs = []
        for turn, group in groupby(filled, key=lambda n: provenances[n].turn):
            if turn:
                lines = list(group)
                runs.append(Run(lines[0], len(lines), turn, provenances[lines[0]]))
        runs.sort(key=lambda run: run.lines, reverse=True)
        room = max(_FEW_RUNS, len(buffer.lines) // _LINES_PER_RUN)
        return sorted(runs[:room], key=lambda run: run.first)

    def samples(self, buffer: Buffer) -> list[int]:
        """A line for each new turn and commit. Once these are explained, any other line is quick."""
        if len(buffer.lines) > MOST_LINES:
            return []
        lines = {(each.turn, each.commit): n for n, each in self._whole(buffer).items()}
        return [n for key, n in lines.items() if key not in self._explained]

    def _whole(self, buffer: Buffer) -> dict[int, Provenance]:
        known, head = self._blamed.get(buffer), head_at(buffer.path)
        if not known or known.head != head:
            known = self._blamed[buffer] = _Blamed(head, self._blame(buffer, "1-"))
        return known.provenances

    def _blame(self, buffer: Buffer, lines: str) -> dict[int, Provenance]:
        traced = trace(self.tables, f"{buffer.path}:{lines}", None, buffer.as_saved())
        writers = {edit.session_id for _, edit in traced.found.values() if edit}
        sessions = read_sessions(self.tables, writers.union(*traced.authors.values()))
        provenances = {}
        for n, (origin, edit) in traced.found.items():
            sha = origin.commit.sha if origin.commit else ""
            change = traced.changes.get(sha)
            turn = None
            if edit and edit.turn and edit.session_id in sessions:
                turn = Turn(sessions[edit.session_id], edit.turn)
            linked = [sessions[s] for s in sorted(traced.authors.get(sha, ())) if s in sessions]
            provenances[n] = Provenance(turn, origin.commit, change, self._pull(change), linked)
        return provenances

    def _pull(self, change: Change | None) -> PullSummary | None:
        if not change or not change.number:
            return None
        key = change.repo, change.number
        if key not in self._pulls:
            self._pulls[key] = read_pull(self.tables, *key)
        return self._pulls[key]

    def _scope(self, change: Change) -> Scope:
        if change not in self._scopes:
            self._scopes[change] = whole_scope(self.tables, change)
        return self._scopes[change]
