"""The ledger: what the tables were made from, so that a run redoes only the families that changed.

It also settles which session owns a record that several hold; `claims` describes those keys.
Arrow is imported only where keys are compared, because `du` reads titles from here without it.
"""

from __future__ import annotations

import json
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence, Set
from contextlib import closing
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from hindlog.base.text import valid_utf8
from hindlog.store import cache
from hindlog.store.archive import Archive
from hindlog.store.tables.claims import SessionFacts, Title
from hindlog.store.tables.ledger import layout
from hindlog.store.tables.ledger.layout import GIVEN, given
from hindlog.store.tables.prices.model import Offer

if TYPE_CHECKING:
    from hindlog.store.tables.ledger.sessions import SessionRows

Row = tuple[Any, ...]

_KEYS_CLAIMED = (
    f"SELECT key FROM sessions CROSS JOIN claims ON session = +id WHERE family IN {GIVEN}"
)


class FamilyState(NamedTuple):
    """How a family stands in the tables."""

    fingerprint: str
    """What it was read from. Empty if that was damaged, so that the next run reads it again."""
    left_out_digest: str
    """Stands for the keys that it left out, as owned elsewhere. The column is `losses`."""
    part: str
    weight: int


class Lookup(NamedTuple):
    """A slot that an importer asked for. When the slot changes, the family is read again."""

    agent: str
    slot: str
    fingerprint: int


class ProblemRow(NamedTuple):
    """A row of the `problems` table."""

    path: str
    byte_offset: int | None
    kind: str
    detail: str
    session_id: str | None = None
    root_session_id: str | None = None
    source_sha256: str | None = None

    def key(self) -> tuple[str, int | None, str, str]:
        """Stays the same when the file grows, so that an old problem is not reported as new."""
        return self.path, self.byte_offset, self.kind, self.detail


class SessionOrigin(NamedTuple):
    """What the files say of a session."""

    agent: str
    host: str
    redacted: bool


class FamilyReading(NamedTuple):
    """What reading a family gave, besides the rows of the event tables."""

    family: str
    sessions: list[tuple[SessionOrigin, SessionFacts]]
    titles: list[Title]
    lookups: list[Lookup]
    problems: list[Row]
    offers: list[Offer]
    complete: bool
    """False if an object was missing or damaged, so that the next run must try again."""


class KeyClaim(NamedTuple):
    """That a session holds a record."""

    key: int
    copied: bool
    session_id: str
    forked_from: str | None
    family: str


class HeldKeys(NamedTuple):
    session_id: str
    created_at: int
    copied: bool
    pack: bytes


class EarlierClaims(NamedTuple):
    """What a family's last reading meant for other families."""

    keys: list[HeldKeys]
    titles: list[Title]


class Ledger:
    """Private to the run that holds the lock. Nothing is kept until `commit`."""

    def __init__(self, archive: Archive) -> None:
        self._db = cache.for_writing(archive.cache / layout.FILE, layout.SCHEMA)
        try:
            self._db.executescript(layout.DERIVED)
            self._last_number = self._last_row("sessions")
        except BaseException:
            self._db.close()
            raise
        self._scratch = archive.tmp
        self._numbers: dict[tuple[str, str], int] = {}
        """Of the sessions that were removed, by family and id. One that comes back has its own."""
        self._added: list[str] = []
        """The families that `claims` does not reflect yet."""
        self._first_new_pack = 0
        """Their first row in `keys`."""
        self._disturbed: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._db.close()

    @staticmethod
    def discard(archive: Archive) -> None:
        cache.remove(archive.cache / layout.FILE)

    def commit(self) -> None:
        self._update_claims()
        self._db.commit()

    def vacuum(self) -> None:
        """Rewrite the file, so that no deleted title or prompt stays in its free space."""
        self._db.execute("VACUUM")

    def parts(self) -> dict[str, list[str]]:
        """Each part, with the tables in which it has a file."""
        return {name: tables.split() for name, tables in self._db.execute("SELECT * FROM parts")}

    def fingerprints(self) -> dict[str, str]:
        """Of every family."""
        return dict(self._db.execute("SELECT family, fingerprint FROM families"))

    def states_of(self, families: Iterable[str]) -> dict[str, FamilyState]:
        """Those of them that are in the tables."""
        rows = self._db.execute(f"SELECT * FROM families WHERE family IN {GIVEN}", given(families))
        return {family: FamilyState(*fields) for family, *fields in rows}

    def families_in(self, parts: Collection[str]) -> list[str]:
        ask = f"SELECT family FROM families WHERE part IN {GIVEN}"
        return [family for (family,) in self._db.execute(ask, given(parts))] if parts else []

    def weights_without(self, families: Iterable[str]) -> dict[str, int]:
        """What would remain of each part. One that would be empty is left out."""
        ask = f"SELECT part, sum(weight) FROM families WHERE family NOT IN {GIVEN} GROUP BY part"
        return dict(self._db.execute(ask, given(families)))

    def lookups(self) -> list[tuple[str, Lookup]]:
        """Each with the family that made it."""
        rows = self._db.execute("SELECT * FROM lookups")
        return [(family, Lookup(*fields)) for family, *fields in rows]

    def offers(self) -> list[Offer]:
        rows = self._db.execute(
            "SELECT DISTINCT model, provider, tier FROM offers ORDER BY 1, 2, 3"
        )
        return [Offer(*row) for row in rows]

    def problems(self) -> list[ProblemRow]:
        rows = self._db.execute("SELECT row FROM problems ORDER BY family, rowid")
        return [ProblemRow(*json.loads(text)) for (text,) in rows]

    def prices(self, source: str) -> dict[Offer, list[Row]]:
        rows = self._db.execute("SELECT offer, rows FROM prices WHERE source = ?", (source,))
        return {Offer(*json.loads(key)): list(map(tuple, json.loads(text))) for key, text in rows}

    def set_prices(self, source: str, offer: Offer, rows: list[Row]) -> None:
        values = (json.dumps(offer), source, json.dumps(rows))
        self._db.execute("REPLACE INTO prices VALUES (?, ?, ?)", values)

    def outdate_families(self) -> None:
        """Have the next update read every family again."""
        self._db.execute("UPDATE families SET fingerprint = ''")

    def claims_of(self, families: Set[str]) -> dict[str, EarlierClaims]:
        """Ask before removing them: a family that then proves damaged cannot tell these again."""
        found: dict[str, EarlierClaims] = defaultdict(lambda: EarlierClaims([], []))
        for family, *held in self._db.execute(
            f"""SELECT family, session_id, created_at, copied, pack
            FROM sessions CROSS JOIN keys ON session = +id
            WHERE family IN {GIVEN} ORDER BY keys.rowid""",
            given(families),
        ):
            found[family].keys.append(HeldKeys(*held))
        titles = f"SELECT * FROM titles WHERE family IN {GIVEN} ORDER BY rowid"
        for family, *title in self._db.execute(titles, given(families)):
            found[family].titles.append(Title(*title))
        return dict(found)

    def claim_again(self, family: str, earlier: EarlierClaims) -> None:
        """Call after adding a damaged family, so that its forks do not take over its records."""
        own = "SELECT id FROM sessions WHERE family = ? AND session_id = ?"
        for held in earlier.keys:
            for (number,) in self._db.execute(own, (family, held.session_id)).fetchall():
                age = "UPDATE sessions SET created_at = ? WHERE id = ?"
                self._db.execute(age, (held.created_at, number))
                row = (number, held.copied, held.pack)
                same = "SELECT 1 FROM keys WHERE (session, copied, pack) = (?, ?, ?)"
                if not self._db.execute(same, row).fetchone():
                    self._insert("keys", [row])
        for title in earlier.titles:  # last, so that they win over a garbled one
            same = "DELETE FROM titles WHERE (family, key, text) = (?, ?, ?)"
            self._db.execute(same, (family, *title))
            self._insert("titles", [(family, *title)])

    def remove_families(self, families: Collection[str]) -> None:
        self._update_claims()
        self._disturb_around(families)
        numbers = f"SELECT family, session_id, id FROM sessions WHERE family IN {GIVEN}"
        for family, session_id, number in self._db.execute(numbers, given(families)):
            self._numbers[family, session_id] = number
        for table in ("families", "sessions", "titles", "lookups", "problems", "offers"):
            self._db.execute(f"DELETE FROM {table} WHERE family IN {GIVEN}", given(families))

    def add_part(self, name: str, tables: Sequence[str], replaces: Iterable[str]) -> None:
        """Record a new part, which took over what remained of older ones."""
        self._db.execute("INSERT INTO parts VALUES (?, ?)", (name, " ".join(tables)))
        for old in replaces:
            self._db.execute("UPDATE families SET part = ? WHERE part = ?", (name, old))
            self.remove_part(old)

    def remove_part(self, name: str) -> None:
        self._db.execute("DELETE FROM parts WHERE name = ?", (name,))

    def add_family(self, reading: FamilyReading, state: FamilyState) -> None:
        from hindlog.store.tables.ledger.shared_keys import pack

        family = reading.family
        if not self._added:
            self._first_new_pack = self._last_row("keys") + 1
        self._added.append(family)
        self._insert("families", [(family, *state)])
        for origin, facts in reading.sessions:
            number = self._number_for(family, facts.session_id)
            cells = (_cell(getattr(facts, name)) for name in layout.FACTS)
            openings = layout.pack_texts(facts.openings)
            self._insert("sessions", [(number, family, None, openings, *origin, *cells)])
            held = [(False, facts.own_keys), (True, facts.copied_keys)]
            self._insert("keys", [(number, copied, pack(keys)) for copied, keys in held if keys])
        self._insert("titles", [(family, key, _cell(text)) for key, text in reading.titles])
        self._insert("lookups", [(family, *map(_cell, lookup)) for lookup in reading.lookups])
        self._insert("problems", [(family, json.dumps(row)) for row in reading.problems])
        self._insert("offers", [(family, *map(_cell, offer)) for offer in reading.offers])

    def keys_owned_elsewhere(self, families: Set[str]) -> dict[str, dict[str, set[int]]]:
        """For these families and their sessions, the keys that a session of another family owns.

        A key's owner is the earliest session that has it as its own, or else the earliest that has
        a copy. If A has the keys 1 and 2, and its fork B has 1, 2 and 3, the result is
        `{"B": {"B": {1, 2}}}`.
        """
        self._update_claims()
        found: dict[str, dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
        for owner, *others in self._contested_keys(families):
            for claim in others:
                if claim.family != owner.family and claim.family in families:
                    found[claim.family][claim.session_id].add(claim.key)
        return {family: dict(sessions) for family, sessions in found.items()}

    def take_disturbed(self) -> set[str]:
        """The families whose keys may have another owner since this was last asked."""
        self._update_claims()
        families, self._disturbed = self._disturbed, set()
        return families

    def session_rows(self) -> SessionRows:
        from hindlog.store.tables.ledger.sessions import SessionRows

        self._update_claims()
        return SessionRows(self._db)

    def _contested_keys(self, families: Iterable[str]) -> Iterator[list[KeyClaim]]:
        """The claims on each of these families' keys that several sessions hold, the owner's first."""
        rows = self._db.execute(
            f"""SELECT key, copied, session_id, forked_from, family
            FROM claims CROSS JOIN sessions ON id = session WHERE key IN ({_KEYS_CLAIMED})
            ORDER BY key, copied, created_at, session_id, family""",
            given(families),
        )
        for _, group in groupby(map(KeyClaim._make, rows), lambda claim: claim.key):
            if len(claims := list(group)) > 1:
                yield claims

    def _update_claims(self) -> None:
        """Bring `claims` up to date with the families that were added."""
        if not self._added:
            return
        from hindlog.store.tables.ledger.shared_keys import add_claims

        titles = f"SELECT key FROM titles WHERE family IN {GIVEN}"
        titled = [key for (key,) in self._db.execute(titles, given(self._added))]
        add_claims(self._db, self._first_new_pack, titled, self._scratch)
        self._disturb_around(self._added)
        self._added = []

    def _disturb_around(self, families: Collection[str]) -> None:
        """These families come or go. That bears on each session with a key that they hold or name.

        It may gain or lose rows, a title, or the session that it was forked from.
        """
        neighbours = self._db.execute(
            f"""SELECT DISTINCT id, family FROM claims CROSS JOIN sessions ON id = session
            WHERE key IN ({_KEYS_CLAIMED} UNION SELECT key FROM titles WHERE family IN {GIVEN})""",
            given(families),
        ).fetchall()
        self._db.executemany("DELETE FROM settled WHERE session = ?", zip(dict(neighbours)))
        self._disturbed.update(families, (family for _, family in neighbours))

    def _number_for(self, family: str, session_id: str) -> int:
        if number := self._numbers.pop((family, session_id), None):
            return number
        self._last_number += 1
        return self._last_number

    def _last_row(self, table: str) -> int:
        return int(self._db.execute(f"SELECT coalesce(max(rowid), 0) FROM {table}").fetchone()[0])

    def _insert(self, table: str, rows: Sequence[Row]) -> None:
        if rows:
            add = f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})"
            self._db.executemany(add, rows)


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return valid_utf8(value)
    return value if isinstance(value, int) else None


_TITLES = """SELECT session_id, title FROM sessions
WHERE session_id IN (SELECT value FROM json_each(?))"""


def quick_titles(archive: Archive, session_ids: Sequence[str]) -> dict[str, str | None]:
    """Each one's title, without reading the tables. Empty if the cache is busy or gone."""
    try:
        with closing(cache.read_only(archive.cache / layout.FILE)) as db:
            return dict(db.execute(_TITLES, (json.dumps(session_ids),)).fetchall())
    except sqlite3.Error:
        return {}
