"""Reading sessions for their story. One query for each table, and only of the sessions needed."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from hindlog.answers.redacted import redact
from hindlog.answers.sessions import read_sessions
from hindlog.answers.story.exchanges import CallRow, EditRow, Exchange, MessageRow, exchanges_of
from hindlog.base.request import templates_in
from hindlog.store.tables.query import Tables
from hindlog.store.tables.schema import EDITS, MESSAGES, TOOL_CALLS
from hindlog.store.tables.sql import literal, of_sessions, one_of

if TYPE_CHECKING:
    from hindlog.answers.redaction import Redactor

_KINDS = ("prompt", "command", "feedback", "plan", "reply", "interrupt")
_LEAD_UP_MS = 24 * 3600 * 1000
"""How long before a session the one that planned it may have ended."""
_PREDECESSORS, _PEERS = 2, 3
_OPENING_CHARS = 16
_COMMAND_CHARS = 4000
_DIGIT = re.compile(r"\d")


class SessionRow(NamedTuple):
    """Times are milliseconds, which are quicker to fetch for every session than dates."""

    session_id: str
    cwd: str | None
    started_ms: int
    ended_ms: int
    forked_from: str | None
    forked_ms: int | None
    first_prompt: str
    """Only its first characters."""


class SessionReader:
    """Keeps what it has read. With a redactor, all that can be quoted is redacted whole."""

    def __init__(self, tables: Tables, redactor: "Redactor | None", alone: bool) -> None:
        self._tables, self._redactor, self._alone = tables, redactor, alone
        self._exchanges: dict[str, list[Exchange]] = {}
        self._prompts: dict[str, list[str]] = {}
        self._templates: dict[str, frozenset[str]] = {}
        self._short_ids: dict[str, str] = {}

    @cached_property
    def sessions(self) -> dict[str, SessionRow]:
        """Every top-level session, oldest first."""
        rows = self._tables.rows(
            f"""SELECT session_id, cwd, coalesce(epoch_ms(started_at), 0) AS started,
                coalesce(epoch_ms(ended_at), 0), forked_from, epoch_ms(forked_at),
                left(coalesce(first_prompt, ''), {_OPENING_CHARS})
            FROM sessions WHERE parent_session_id IS NULL ORDER BY started, session_id"""
        )
        return {row[0]: SessionRow(*row) for row in rows}

    def exchanges(self, session_id: str) -> list[Exchange]:
        self.load([session_id])
        return self._exchanges[session_id]

    def short_ids(self, session_ids: Collection[str]) -> dict[str, str]:
        if unknown := set(session_ids) - self._short_ids.keys():
            found = read_sessions(self._tables, unknown)
            self._short_ids |= {
                name: found[name].short_id if name in found else name for name in unknown
            }
        return self._short_ids

    def predecessors(self, session_id: str) -> list[str]:
        """The sessions that may have planned this one: its source, and the last in its folder."""
        if self._alone or not (session := self.sessions.get(session_id)):
            return []
        earlier = [
            other.session_id
            for other in self.sessions.values()
            if other.cwd == session.cwd
            and other.started_ms < session.started_ms <= other.ended_ms + _LEAD_UP_MS
        ]
        source = [session.forked_from] if session.forked_from in self.sessions else []
        return list(dict.fromkeys(filter(None, source + earlier[-_PREDECESSORS:])))

    def templates(self, session_id: str) -> frozenset[str]:
        """What its first prompt and those of its peers have in common, for `own_words`."""
        if session_id not in self._templates:
            self.load([session_id])
            peers = self._peers(session_id)
            if unread := set(peers) - self._prompts.keys():
                self._keep_prompts(unread, self._messages(set(), unread))
            of_peers = [text for peer in peers for text in self._prompts[peer]]
            self._templates[session_id] = templates_in(self._prompts[session_id][:1] + of_peers)
        return self._templates[session_id]

    def load(self, session_ids: Collection[str]) -> None:
        """Read these sessions at once, with their predecessors and their peers' prompts."""
        if not (wanted := [name for name in session_ids if name not in self._exchanges]):
            return
        whole = {*wanted, *(other for name in wanted for other in self.predecessors(name))}
        whole -= self._exchanges.keys()
        peers = {peer for name in wanted for peer in self._peers(name)} - self._prompts.keys()
        messages = self._messages(whole, peers)
        calls, edits = self._calls(whole), self._edits(whole)
        self._keep_prompts(whole | peers, messages)
        learn_from = None if self._alone else self._tables
        rows = {name: (messages[name], calls[name]) for name in sorted(whole)}
        clean = redact(list(rows.values()), self._redactor, learn_from)
        for name, (said, called) in zip(rows, clean, strict=True):
            self._exchanges[name] = exchanges_of(said, called, edits[name])

    def outputs(self, session_id: str, call_ids: Iterable[str]) -> list[tuple[str, str]]:
        """The input and the output of those of these calls that succeeded, in order."""
        rows = self._tables.family_rows(
            TOOL_CALLS,
            [session_id],
            f"""SELECT coalesce(input, ''), output FROM tool_calls
            WHERE session_id = {literal(session_id)} AND {one_of("call_id", call_ids)}
                AND NOT failed AND output IS NOT NULL ORDER BY seq""",
        )
        return redact([(given, output) for given, output in rows], self._redactor)

    def issue_texts(self, session_id: str, numbers: Iterable[int]) -> list[str]:
        """The title and body, from the forge, of those of these issues that the session is tied to."""
        if self._alone:  # only what the session itself holds may be quoted
            return []
        rows = self._tables.rows(
            f"""SELECT concat_ws(chr(10) || chr(10), i.title, i.body) FROM issue_links l
            JOIN issues i ON i.repo = l.issue_repo AND i.number = l.issue
            WHERE session_id = {literal(session_id)} AND {one_of("issue", numbers)}
                AND i.title IS NOT NULL ORDER BY issue"""
        )
        return redact([text for (text,) in rows], self._redactor)

    def _peers(self, session_id: str) -> list[str]:
        """Sessions that may share a template with this one: the nearest, and those that open alike."""
        if not (session := self.sessions.get(session_id)):
            return []
        alike = self._by_opening.get(_opening(session), [])
        peers = _nearest(self._prompted, session) + _nearest(alike, session)
        return list(dict.fromkeys(each.session_id for each in peers))

    @cached_property
    def _prompted(self) -> list[SessionRow]:
        return [session for session in self.sessions.values() if session.first_prompt]

    @cached_property
    def _by_opening(self) -> dict[str, list[SessionRow]]:
        found = defaultdict(list)
        for session in self._prompted:
            found[_opening(session)].append(session)
        return found

    def _keep_prompts(self, session_ids: set[str], messages: dict[str, list[MessageRow]]) -> None:
        for name in session_ids:
            self._prompts[name] = [m.text for m in messages[name] if m.kind == "prompt"]

    def _messages(self, whole: set[str], peers: set[str]) -> dict[str, list[MessageRow]]:
        rows = self._tables.family_rows(
            MESSAGES,
            whole | peers,
            f"""SELECT session_id, turn, seq, ts, kind, undone, text FROM messages
            WHERE {of_sessions("session_id", whole | peers)} AND {one_of("kind", _KINDS)}
                AND (kind = 'prompt' OR {one_of("session_id", whole)}) AND text <> ''
            ORDER BY seq""",
        )
        found = defaultdict(list)
        for row in map(MessageRow._make, rows):
            found[row.session_id].append(row)
        return found

    def _calls(self, session_ids: set[str]) -> dict[str, list[CallRow]]:
        rows = self._tables.family_rows(
            TOOL_CALLS,
            session_ids,
            f"""SELECT session_id, turn, seq, ts, tool, kind, call_id, refused,
                left(command, {_COMMAND_CHARS}), questions, test_result, failed
            FROM tool_calls WHERE {of_sessions("session_id", session_ids)}""",
        )
        found = defaultdict(list)
        for row in map(CallRow._make, rows):
            found[row.session_id].append(row)
        return found

    def _edits(self, session_ids: set[str]) -> dict[str, list[EditRow]]:
        rows = self._tables.family_rows(
            EDITS,
            session_ids,
            f"""SELECT root_session_id, root_turn, ts, call_id, path, op, added, removed FROM edits
            WHERE {of_sessions("root_session_id", session_ids)} ORDER BY root_turn, ts, seq""",
        )
        found = defaultdict(list)
        for row in map(EditRow._make, rows):
            found[row.root_session_id].append(row)
        return found


def _nearest(oldest_first: list[SessionRow], session: SessionRow) -> list[SessionRow]:
    """The few others that started closest to it."""
    place = bisect_left(oldest_first, session.started_ms, key=lambda each: each.started_ms)
    around = oldest_first[max(place - _PEERS, 0) : place + _PEERS + 1]
    around.sort(key=lambda other: abs(other.started_ms - session.started_ms))
    return [other for other in around if other is not session][:_PEERS]


def _opening(session: SessionRow) -> str:
    """The same for "Fix issue #12: tax" and "Fix issue #345: tips"."""
    return _DIGIT.split(session.first_prompt, maxsplit=1)[0]
