"""Digesting one part of the event tables, a batch at a time."""

import posixpath
import re
from bisect import insort
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from sys import intern
from typing import Any, NamedTuple, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from hindlog.base import paths
from hindlog.linking import issues
from hindlog.linking.cache.packed_lines import pack_lines
from hindlog.linking.lines import normalise_bytes, telling_lines
from hindlog.linking.sessions import cues, launches, signals
from hindlog.linking.sessions.activity import (
    ADD,
    FILE,
    LINES,
    REPORT,
    SCRIPT,
    Activity,
    CallSite,
    CommitCall,
    DigestedEdit,
    IssueMention,
)
from hindlog.linking.sessions.course import Course, Response, Stay
from hindlog.linking.sessions.readers import FileUse
from hindlog.linking.sessions.reports import may_have_written
from hindlog.linking.sessions.unnamed import ANY_FILE, unnamed_change
from hindlog.store.tables.seals import damaged_tables, is_sound

Row = dict[str, Any]
Located = TypeVar("Located", CallSite, Stay)

_EVENT = ["session_id", "root_session_id", "ts", "seq", "root_turn"]
_CALL = [*_EVENT, "call_id", "kind", "tool", "input", "command", "output", "failed", "ended_at"]
_CALL += ["cwd", "git_branch", "subagent_id", "subagent_type", "summary"]
_LONG = ("input", "command", "output", "text")
_TOKENS = ["input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens"]
_EDIT = [*_EVENT, "call_id", "path", "op", "added", "removed", "old_path", "undone"]
# Early Codex gave only the session a time, and that in an unknown zone.
_ZONE_SECONDS, _UNTIMED_SECONDS = 14 * 3600, 38 * 3600
_UNFINISHED_SECONDS = 600
_MAX_LISTED = 200
_MAX_HASHES = 30
_MAX_WORDS = 6000
_MAX_REPORT = 50_000
_ONLY_READS = re.compile("explore|plan|review|research", re.IGNORECASE)


def rows_of(
    path: Path, columns: list[str], keep: Callable[[Row], bool] | None = None
) -> Iterator[Row]:
    """A Parquet file's rows, with times as milliseconds. `keep` sees a row without its long texts."""
    short = [name for name in columns if not keep or name not in _LONG]
    if not is_sound(path):
        raise damaged_tables(path)
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            # A batch stays within a row group, whose bytes are bounded however long its rows are.
            batches = (
                batch
                for group in range(file.num_row_groups)
                for batch in file.iter_batches(2000, [group], columns, use_threads=False)
            )
            for batch in batches:
                long = [(name, batch[name]) for name in columns if name not in short]
                for number, values in enumerate(
                    zip(*(_values(batch[n]) for n in short), strict=True)
                ):
                    row = dict(zip(short, values, strict=True))
                    if not keep or keep(row):
                        row.update((name, column[number].as_py()) for name, column in long)
                        yield row
    except (OSError, pa.ArrowException) as error:
        raise damaged_tables(f"{path}: {error}") from None


def _values(column: pa.Array) -> list[Any]:
    return list(
        (column.view(pa.int64()) if pa.types.is_timestamp(column.type) else column).to_pylist()
    )


def _lines(text: str | None) -> bytes:
    return telling_lines(normalise_bytes(text.encode()).split(b"\n")) if text else b""


def _add_sorted(known: list[Any], *values: Any) -> None:
    """Add to a sorted list of limited length. The result does not depend on the order of rows."""
    for value in filter(None, values):
        if value not in known:
            insort(known, value)
            del known[_MAX_LISTED:]


def _may_mention_a_pull(row: Row) -> bool:
    return row["kind"] in ("prompt", "command", "delegation", "pr_link", "plan", "context")


def _is_telling_tool(row: Row) -> bool:
    """Whether a call reads a patch, works on a PR, takes up a skill or starts an agent."""
    if row["kind"] == "read":
        return (row["summary"] or "").endswith((".diff", ".patch"))
    tool = row["tool"] or ""
    return (
        "pull_request" in tool
        or tool.lower() == "skill"
        or (row["kind"] == "mcp" and launches.is_agent_tool(tool))
    )


class TablePart(NamedTuple):
    """The files of one name in the event tables. They hold whole families."""

    name: str
    files: Mapping[str, Path]
    """By table."""
    starts: Mapping[str, float | None]
    """Each session's start in seconds, for events that have no time of their own."""


Digests = list[tuple[str, Activity, list[DigestedEdit], Course]]


def read_part(part: TablePart) -> Digests:
    """Each top-level session's id, activity, edits and course. Runs in any process."""
    reader = _PartReader(part.files, part.starts)
    roots = dict.fromkeys([*reader.activities, *reader.courses])
    return [(r, reader.activities[r], reader.edits[r], reader.courses[r]) for r in roots]


class _PartReader:
    def __init__(self, files: Mapping[str, Path], starts: Mapping[str, float | None]) -> None:
        self.activities: dict[str, Activity] = defaultdict(Activity)
        self.edits: dict[str, list[DigestedEdit]] = defaultdict(list)
        self.courses: dict[str, Course] = defaultdict(Course)
        self._starts = starts
        self._branches: dict[str, list[tuple[int, str, str]]] = defaultdict(list)
        """For each caller, the branches that git showed: the seq, the directory and the name."""
        self._file_use: dict[str, FileUse] = defaultdict(FileUse)
        self._first_prompts: dict[str, tuple[int, str]] = {}
        self._moves: list[tuple[float, str, str, str]] = []
        """Renames: the time, the top-level session, the old path and the new."""
        self._with_calls: set[str] = set()
        """The sessions and subagents whose transcripts have calls."""
        self._with_lines: set[tuple[str, str]] = set()
        """The calls and paths whose lines the importer found."""
        if "edits" in files:
            for row in rows_of(files["edits"], _EDIT):
                self._edit(row)
        if "tool_calls" in files:
            self._calls(files["tool_calls"])
        if "messages" in files:
            columns = [*_EVENT, "record_id", "kind", "text"]
            for row in rows_of(files["messages"], columns, _may_mention_a_pull):
                self._message(row)
        if "usage" in files:
            for row in rows_of(files["usage"], [*_EVENT, *_TOKENS]):
                self._response(row)
        self._finish()

    def _finish(self) -> None:
        """Do what depends on the order of events, now that all are read: the rows are not sorted."""
        for at, root, old, new in sorted(self._moves):  # a file's earlier lines move with it
            edits = self.edits[root]
            edits += [
                edit._replace(path=new) for edit in edits if edit.path == old and edit.at <= at
            ]
        for root, (_, text) in self._first_prompts.items():
            cues.note_first_prompt(self.activities[root], text)
        for shown in self._branches.values():
            shown.sort(reverse=True)
        for root, activity in self.activities.items():
            file_use = self._file_use[root]
            activity.edited = any(map(cues.is_code, file_use.changed_files()))
            activity.mentions += file_use.read_changes()
            if not activity.edited:
                activity.read_for_review = file_use.names_read(activity.review_turns)
            if activity.edited:
                cues.drop_own_diffs(activity)
            for name in ("commit_calls", "mentions", "sightings", "launches", "plans"):
                found = [
                    e._replace(call=self._with_branch(e.call)) for e in getattr(activity, name)
                ]
                setattr(activity, name, sorted(found, key=lambda each: (each.call.at, repr(each))))
            activity.issues.sort(key=lambda each: (each.turn, repr(each)))
            del activity.hashes[_MAX_HASHES:]
        for course in self.courses.values():
            course.stays = list(map(self._with_branch, course.stays))
            course.condense()

    def _with_branch(self, call: Located) -> Located:
        """Not every agent records the branch, but git often prints it."""
        for seq, cwd, branch in () if call.branch else self._branches.get(call.caller, ()):
            if seq <= call.seq and paths.is_within(call.cwd or cwd, cwd):
                return call._replace(branch=branch)
        return call

    def _response(self, row: Row) -> None:
        at = row["ts"] / 1000 if row["ts"] is not None else self._call(row).at
        tokens = sum([row[name] or 0 for name in _TOKENS])
        caller = intern(row["session_id"])  # a huge session has it a million times
        response = Response(caller, row["seq"], row["root_turn"] or 1, at, tokens)
        self.courses[row["root_session_id"]].responses.append(response)

    def _call(self, row: Row) -> CallSite:
        session = row["session_id"]
        if timed := row["ts"] is not None:
            at = row["ts"] / 1000
            ended = row["ended_at"] / 1000 if row.get("ended_at") else at + _UNFINISHED_SECONDS
        else:
            start = self._starts.get(session) or self._starts.get(row["root_session_id"]) or 0
            at, ended = start - _ZONE_SECONDS, start + _UNTIMED_SECONDS
        cwd = paths.portable(row["cwd"]) if row.get("cwd") else None
        branch = row.get("git_branch")
        name = row.get("call_id") or row.get("record_id") or ""
        return CallSite(
            session, name, row["root_turn"] or 1, at, ended, timed, cwd, branch, row["seq"]
        )

    def _add_edit(self, row: Row, path: str, kind: str, added: bytes, removed: bytes) -> None:
        call, lines = self._call(row), pack_lines(added, removed)
        edit = DigestedEdit(
            path, call.at, call.turn, row["seq"], call.caller, call.call_id, kind, lines
        )
        self.edits[row["root_session_id"]].append(edit)
        self.activities[row["root_session_id"]].timed &= call.timed

    def _edit(self, row: Row) -> None:
        if not row["path"]:
            return
        path, root = paths.portable(row["path"]), row["root_session_id"]
        added, removed = _lines(row["added"]), _lines(row["removed"])
        if added or removed:
            self._with_lines.add((row["call_id"], path))
            is_whole = row["op"] == "add" or row["removed"] is None
            self._add_edit(row, path, ADD if is_whole else LINES, added, removed)
        elif not row["undone"]:
            self._add_edit(row, path, FILE, b"", b"")
        if row["old_path"]:
            self._moves.append((self._call(row).at, root, paths.portable(row["old_path"]), path))
        self._file_use[root].edited(self._call(row).at, path, row["op"] or "")
        _add_sorted(self.activities[root].folders, posixpath.dirname(path))

    def _calls(self, file: Path) -> None:
        whereabouts: set[tuple[str, str, str | None, str | None]] = set()

        def keep(row: Row) -> bool:
            whereabouts.add(
                (row["root_session_id"], row["session_id"], row["cwd"], row["git_branch"])
            )
            if row["kind"] != "shell":  # a command may go elsewhere
                self._stay(row, call := self._call(row))
                if row["kind"] == "read":
                    self._file_use[row["root_session_id"]].read(call, row["summary"] or "")
            return row["kind"] in ("shell", "subagent") or _is_telling_tool(row)

        delegations = []
        for row in rows_of(file, _CALL, keep):
            if row["kind"] == "shell":
                self._shell(row, row["command"] or "", row["output"] or "")
            elif row["kind"] == "subagent":
                delegations.append(
                    row | {k: (row[k] or "")[:_MAX_REPORT] for k in ("input", "output")}
                )
            elif not row["failed"]:
                self._tool(row, row["input"] or "", row["output"] or "")
        for root, caller, cwd, branch in whereabouts:
            _add_sorted(self.activities[root].directories, cwd and paths.portable(cwd))
            _add_sorted(self.activities[root].branches, branch)
            self._with_calls.add(caller)
        for row in delegations:
            self._subagent(row)

    def _stay(self, row: Row, call: CallSite) -> None:
        cwd, branch = call.cwd and intern(call.cwd), call.branch and intern(call.branch)
        stay = Stay(intern(call.caller), call.seq, call.turn, call.at, cwd, branch)
        self.courses[row["root_session_id"]].stays.append(stay)

    def _tool(self, row: Row, arguments: str, output: str) -> None:
        activity, call = self.activities[row["root_session_id"]], self._call(row)
        if row["kind"] == "read":
            cues.note_file(activity, call, output)
        elif row["tool"].lower() == "skill":
            cues.note_skill(activity, call, arguments)
        elif "pull_request" in row["tool"]:
            cues.mention(activity, call, signals.mcp_targets(row["tool"], arguments, output))
        else:
            cues.note_launch(activity, call, arguments, output)

    def _shell(self, row: Row, command: str, output: str) -> None:
        activity, call = self.activities[row["root_session_id"]], self._call(row)
        cwd, is_sure = call.cwd, True
        if "cd " in command or "-C " in command:
            _add_sorted(activity.folders, *signals.directories(command, cwd))
            cwd, is_sure = signals.last_git_directory(command, cwd)
        where = cwd if cwd and is_sure else ""
        _add_sorted(activity.remotes, *((n, where) for n in signals.named_remotes(command, output)))
        _add_sorted(activity.hashes, *((h, where) for h in signals.listed_hashes(command, output)))
        if branch := signals.shown_branch(command, output):
            self._branches[call.caller].append((call.seq, cwd or "", branch))
            _add_sorted(activity.branches, branch)
        call = call._replace(cwd=cwd, branch=branch or call.branch)
        self._stay(row, call)
        printed = signals.printed_commits(command, output) if "] " in output else []
        words = command[:_MAX_WORDS] if signals.makes_commit(command) else ""
        if printed or words:
            activity.commit_calls.append(CommitCall(call, printed, words, from_report=False))
        self._file_use[row["root_session_id"]].ran(call, command, output)
        cues.note_command(activity, call, command, output, bool(row["failed"]))
        if words or " create" in command:
            self._note_issues(row, issues.CLOSES, issues.closed_by(command))
        if cwd and not row["failed"] and not words and (change := unnamed_change(command, output)):
            kind, own_words = change
            self._add_edit(row, posixpath.join(cwd, ANY_FILE), kind, own_words, b"")
        if not row["failed"] and not words and signals.may_write(command):
            text = _lines(command.replace("\\n", "\n").replace("\\", ""))
            for path in signals.named_files(command, call.cwd):
                if (call.call_id, path) not in self._with_lines:
                    self._add_edit(row, path, SCRIPT, text, b"")

    def _subagent(self, row: Row) -> None:
        """If a subagent's transcript is lost, look for commits and files in its task and report."""
        task, report = row["input"] or "", row["output"] or ""
        only_reads = _ONLY_READS.search(row["subagent_type"] or "")
        if row["subagent_id"] in self._with_calls or row["failed"] or only_reads:
            return
        activity, call = self.activities[row["root_session_id"]], self._call(row)
        words = f"{report[:_MAX_WORDS]}\n{task[:_MAX_WORDS]}"
        activity.commit_calls.append(CommitCall(call, [], words, from_report=True))
        if not may_have_written(task, report):
            return
        text = _lines(f"{report}\n{task}".replace("\\n", "\n").replace('\\"', '"'))
        for path in signals.named_files(report, call.cwd) or signals.named_files(task, call.cwd):
            self._add_edit(row, path, REPORT, text, b"")

    def _note_issues(self, row: Row, how: str, refs: list[issues.IssueRef]) -> None:
        if refs:
            call = self._call(row)
            mention = IssueMention(call.turn, call.caller, call.call_id, how, refs)
            self.activities[row["root_session_id"]].issues.append(mention)

    def _message(self, row: Row) -> None:
        root, kind, text = row["root_session_id"], row["kind"], row["text"] or ""
        cues.note_message(self.activities[root], self._call(row), kind, text)
        if kind in ("prompt", "command", "delegation"):
            self._note_issues(row, issues.PROMPT, issues.asked_in(text))
        if kind in ("prompt", "plan") and row["session_id"] == root:
            this = (row["seq"], text[:_MAX_WORDS])
            self._first_prompts[root] = min(self._first_prompts.get(root, this), this)
