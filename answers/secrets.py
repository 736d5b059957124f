"""Which sessions hold which secrets."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from hindlog.answers.batches import BatchReader, count_rows
from hindlog.answers.filters import Filters
from hindlog.answers.redacted import new_redactor, searched_columns
from hindlog.answers.redacted_batches import BatchRedactor
from hindlog.answers.redaction.spans import BLOB
from hindlog.answers.sessions import SessionIndex, chosen_roots
from hindlog.base.progress import Progress, silent
from hindlog.store.archive import Archive
from hindlog.store.tables import schema
from hindlog.store.tables.query import ONE_THREAD, Tables
from hindlog.store.tables.sql import one_of

# For each table that is searched, the columns that say when and where a secret was seen.
_WHEREABOUTS = {
    schema.SESSIONS: "NULL::BIGINT AS root_turn, started_at AS ts",
    schema.MESSAGES: "root_turn, ts, kind",
    schema.TOOL_CALLS: "root_turn, ts",
    schema.EDITS: "root_turn, ts",
}
# A person may have chosen these, so that even their ends are a help to whoever guesses.
_CHOSEN_KINDS = {
    "password",
    "url-password",
    "env-value",
    "custom",
    "private-key",
    "authorization",
    "cookie",
}
_LONG_KEY = re.compile(r"[\w+/=.-]{20,}")


@dataclass
class HeldSecret:
    """One secret in one top-level session, its subagents included."""

    session_id: str
    short_id: str
    number: int
    """The same for the same secret throughout one report."""
    kind: str
    masked: str
    count: int = 0
    first_turn: int | None = None
    first_seen: datetime | None = None
    places: list[str] = field(default_factory=list)
    """Kinds of message, `edit`, or columns such as input, command, output and title."""


@dataclass
class SecretsReport:
    sessions_scanned: int
    found: list[HeldSecret]


def find_secrets(
    archive: Archive,
    sessions: Sequence[str] = (),
    filters: Filters | None = None,
    progress: Progress = silent,
) -> SecretsReport:
    """What the tables of the chosen sessions hold, oldest session first."""
    with Tables(archive, ONE_THREAD) as tables:
        roots = chosen_roots(tables, sessions, filters or Filters())
        queries = [_query(table, roots) for table in _WHEREABOUTS]
        redactor = new_redactor()
        scanner = BatchRedactor(redactor)
        rows_in_both_passes = 2 * count_rows(tables, queries)
        reader = BatchReader(tables, progress, "Looking for secrets", rows_in_both_passes)
        for batch in reader.read(*queries):
            scanner.learn(batch)
        counter = _SecretCounter(SessionIndex(tables).shorten(roots))
        for batch in reader.read(*queries):
            for finding in scanner.findings(batch):
                [row] = batch.slice(finding.row, 1).to_pylist()
                for span in finding.spans:
                    kind = redactor.known.kinds.get(span.secret, span.kind)
                    if kind != BLOB:
                        counter.add(span.secret, kind, _place(finding.column, row), row)
    return SecretsReport(len(roots), counter.in_order(roots))


def _query(table: schema.Table, roots: list[str]) -> str:
    columns = ", ".join(searched_columns(table))
    return f"""SELECT root_session_id, {_WHEREABOUTS[table]}, {columns} FROM {table.name}
        WHERE {one_of("root_session_id", roots)}"""


def _place(column: str, row: dict[str, Any]) -> str:
    if column == "text":
        return str(row["kind"])
    if column == "own_title":
        return "title"
    return "edit" if column in searched_columns(schema.EDITS) else column


def mask(secret: str, kind: str) -> str:
    """Enough of a long key to pick it from a provider's list, and nothing of a password."""
    if kind in _CHOSEN_KINDS or kind.startswith("curl") or not _LONG_KEY.fullmatch(secret):
        return "****"
    return f"{secret[:4]}****{secret[-4:] if len(secret) >= 32 else ''}"


class _SecretCounter:
    def __init__(self, short_ids: dict[str, str]) -> None:
        self._short_ids = short_ids
        self._by_root: dict[str, dict[str, HeldSecret]] = {root: {} for root in short_ids}

    def add(self, secret: str, kind: str, place: str, row: dict[str, Any]) -> None:
        root = row["root_session_id"]
        new = HeldSecret(root, self._short_ids[root], 0, kind, mask(secret, kind))
        held = self._by_root[root].setdefault(secret, new)
        held.count += 1
        held.places = sorted({*held.places, place})
        if (turn := row["root_turn"]) is not None:
            held.first_turn = min(turn, held.first_turn or turn)
            held.first_seen = min(filter(None, (held.first_seen, row["ts"])), default=None)

    def in_order(self, roots: list[str]) -> list[HeldSecret]:
        """By session and then by turn, with the secrets numbered as they come."""
        numbers: dict[str, int] = {}
        found = []
        for root in roots:
            held = self._by_root[root]
            for _, secret in sorted((each.first_turn or 0, s) for s, each in held.items()):
                held[secret].number = numbers.setdefault(secret, len(numbers) + 1)
                found.append(held[secret])
        return found
