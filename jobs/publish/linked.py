"""The sessions that are linked to one repository, with all of their rows."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from hindlog.importers.published.format import FIELDS
from hindlog.jobs.publish.boundary import Boundary
from hindlog.store.raw.catalog import Catalog
from hindlog.store.tables.query import Tables
from hindlog.store.tables.schema import EDITS, MESSAGES, TOOL_CALLS, USAGE
from hindlog.store.tables.sql import literal, one_of

Row = dict[str, Any]

_EVENT_TABLES = {"message": MESSAGES, "tool_call": TOOL_CALLS, "edit": EDITS, "usage": USAGE}
_TABLE_OF_TYPE = {
    "session": "sessions",
    **{record_type: table.name for record_type, table in _EVENT_TABLES.items()},
    "link": "(FROM commit_links UNION ALL BY NAME FROM pr_links)",
    "link_call": "link_calls",
}
_SOURCE_BYTES_PER_QUERY = 192 << 20


@dataclass
class FamilyRows:
    """A top-level session and its subagents, as records of the published format.

    Each row has the fields of its record type, and that type's name under `type`.
    """

    session_id: str
    sessions: list[Row] = field(default_factory=list)
    events: list[Row] = field(default_factory=list)
    links: list[Row] = field(default_factory=list)
    link_calls: list[Row] = field(default_factory=list)

    @property
    def root(self) -> Row:
        return next(row for row in self.sessions if row["session_id"] == self.session_id)


def linked_sessions(tables: Tables, repo: str, condition: str = "true") -> list[str]:
    """Oldest first. A redacted copy is someone else's to publish."""
    rows = tables.rows(
        f"""SELECT session_id FROM sessions WHERE NOT redacted AND {condition}
        AND session_id IN (SELECT session_id FROM link_calls WHERE repo = {literal(repo)})
        ORDER BY started_at, session_id"""
    )
    return [session_id for (session_id,) in rows]


class FamilyReader:
    """Sessions share parts, which are slow to decode, so a query takes as many as memory allows."""

    def __init__(self, tables: Tables, catalog: Catalog, repo: str) -> None:
        self._tables, self._repo = tables, repo
        self._sizes = {
            root: sum(holding.size_bytes for holding in holdings)
            for root, holdings in catalog.families().items()
        }

    def read(self, session_ids: Sequence[str]) -> Iterator[FamilyRows]:
        batch: list[str] = []
        batch_bytes = 0
        for session_id in session_ids:
            size_bytes = self._sizes.get(session_id, 0)
            if batch and batch_bytes + size_bytes > _SOURCE_BYTES_PER_QUERY:
                yield from _read_families(self._tables, self._repo, batch)
                batch, batch_bytes = [], 0
            batch.append(session_id)
            batch_bytes += size_bytes
        if batch:
            yield from _read_families(self._tables, self._repo, batch)


def _read_families(tables: Tables, repo: str, session_ids: list[str]) -> Iterator[FamilyRows]:
    families = {name: FamilyRows(name) for name in session_ids}
    own = one_of("root_session_id", families)
    also = "agent, forked_from, own_title, turns"
    for row in tables.dicts(_query("session", own, also, ordered=True)):
        if row["turns"] is not None:  # a title made of the asks is made again by the reader
            row["title"] = row["own_title"]
        families[row.pop("root")].sessions.append(row)
    for record_type, table in _EVENT_TABLES.items():
        for row in tables.family_dicts(table, families, _query(record_type, own, "seq")):
            families[row.pop("root")].events.append(row)
    linked = f"{one_of('session_id', families)} AND repo = {literal(repo)}"
    for row in tables.dicts(_query("link", linked, "repo", ordered=True)):
        families[row.pop("root")].links.append(row)
    for row in tables.dicts(_query("link_call", linked, "turn", ordered=True)):
        families[row.pop("root")].link_calls.append(row)
    for family in families.values():
        family.events.sort(key=_event_order)
        yield family


def _event_order(row: Row) -> tuple[int, str, int, str]:
    """A call and its edits share a `seq`. The order must be fixed, as it decides the hash."""
    return row["root_turn"], row["session_id"], row["seq"], row.get("path") or ""


def _query(record_type: str, where: str, also: str, *, ordered: bool = False) -> str:
    """`root` is a row's top-level session. `also` are columns that are needed but not published."""
    root = "root_session_id" if "session_id" in FIELDS[record_type] else "session_id"
    fields = ", ".join(
        f"epoch_ms({name}) AS {name}" if check == "time" else f'"{name}"'
        for name, check in FIELDS[record_type].items()
    )
    return f"""SELECT {root} AS root, '{record_type}' AS type, {fields}, {also}
        FROM {_TABLE_OF_TYPE[record_type]} WHERE {where} {"ORDER BY ALL" if ordered else ""}"""


@dataclass
class _Checkouts:
    """Folders, by whether they were seen to hold this repository or another."""

    ours: set[str] = field(default_factory=set)
    others: set[str] = field(default_factory=set)

    def add(self, folder: str, is_ours: bool) -> None:
        if is_ours:
            self.ours.add(folder)
        else:
            self.others.add(folder)

    @property
    def only_ours(self) -> set[str]:
        return self.ours - self.others


class Boundaries:
    """Where the repository ends, as each session saw it.

    If /tmp/work held this repository in May and another in June, it is inside for the sessions
    that saw this repository there, and outside for all others.
    """

    def __init__(self, tables: Tables, repo: str, allowed: Collection[str]) -> None:
        self._repo, self._allowed = repo, allowed
        self._of_all = _Checkouts()
        self._of_session: dict[str, _Checkouts] = defaultdict(_Checkouts)
        # What a fetched session claims about folders must not widen what is published from here.
        for session_id, name, folder in tables.rows(
            """SELECT session_id, repo, directory FROM session_checkouts
            WHERE session_id IN (SELECT session_id FROM sessions WHERE NOT redacted)
            UNION ALL SELECT NULL, repo, path FROM repositories WHERE path IS NOT NULL"""
        ):
            self._of_all.add(folder, is_ours=name == repo)
            if session_id:
                self._of_session[session_id].add(folder, is_ours=name == repo)
        self._by_folders: dict[frozenset[str], Boundary] = {}

    def of(self, session_id: str) -> Boundary:
        own = frozenset(self._of_all.only_ours | self._of_session[session_id].only_ours)
        if own not in self._by_folders:
            self._by_folders[own] = Boundary(self._repo, own, self._of_all.others, self._allowed)
        return self._by_folders[own]
