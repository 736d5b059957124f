"""How the ledger is kept in SQLite."""

import json
import sqlite3
import zlib
from collections.abc import Iterable, Sequence

from hindlog.base.text import valid_utf8
from hindlog.store.tables.claims import SessionFacts

FILE = "ledger.sqlite"
_KEPT_APART = ("own_keys", "copied_keys", "openings")
FACTS = [name for name in SessionFacts._fields if name not in _KEPT_APART]

# Any change to this text has every family read again. Buckets hold ledgers too, and one is used
# only if it was made from exactly this text and that of DERIVED.
SCHEMA = f"""
CREATE TABLE parts (name TEXT PRIMARY KEY, tables) WITHOUT ROWID;
CREATE TABLE families (family TEXT PRIMARY KEY, fingerprint, losses, part, weight) WITHOUT ROWID;
CREATE TABLE sessions (
    id INTEGER PRIMARY KEY, family, title, openings, agent, host, redacted, {", ".join(FACTS)}
);
CREATE TABLE keys (session, copied, pack);
-- Only for keys that sessions share or a title names: a row for every key would triple the file.
CREATE TABLE claims (key, session, copied, PRIMARY KEY (key, session)) WITHOUT ROWID;
CREATE TABLE titles (family, key, text);
CREATE TABLE lookups (family, agent, slot, fingerprint);
CREATE TABLE problems (family, row);
CREATE TABLE offers (family, model, provider, tier);
CREATE TABLE prices (offer TEXT PRIMARY KEY, source, rows) WITHOUT ROWID;
"""

# All this follows from the tables above, so a ledger that lacks it gains it without reading a
# transcript. `templates.py` fills `wordings` and `templates`, and `sessions.py` fills `settled`.
DERIVED = """
BEGIN;
CREATE INDEX IF NOT EXISTS sessions_by_family ON sessions (family);
CREATE INDEX IF NOT EXISTS sessions_by_name ON sessions (session_id);
CREATE INDEX IF NOT EXISTS keys_by_session ON keys (session);
CREATE INDEX IF NOT EXISTS claims_by_session ON claims (session);
CREATE INDEX IF NOT EXISTS titles_by_key ON titles (key);
CREATE TABLE IF NOT EXISTS wordings (session INTEGER PRIMARY KEY, digest, counted, others);
CREATE TABLE IF NOT EXISTS templates (shape INTEGER PRIMARY KEY);
CREATE TABLE IF NOT EXISTS settled (session INTEGER PRIMARY KEY, own_title, forked_from, mark);
CREATE TRIGGER IF NOT EXISTS session_goes BEFORE DELETE ON sessions BEGIN
    DELETE FROM keys WHERE session = +old.id;
    DELETE FROM claims WHERE session = +old.id;
    DELETE FROM wordings WHERE session = old.id;
    DELETE FROM settled
    WHERE session IN (SELECT id FROM sessions WHERE session_id = old.session_id);
END;
COMMIT;
"""
# `+id` is a plain value. With a bare `id`, which is an integer column, SQLite would not use the
# index of a column that has no type.

GIVEN = "(SELECT value FROM json_each(:given))"
"""In a query, the values that were passed as `given(values)`."""


def given(values: Iterable[str]) -> dict[str, str]:
    return {"given": json.dumps(list(values))}


def pack_texts(texts: Sequence[str]) -> bytes:
    return zlib.compress(json.dumps([valid_utf8(text) for text in texts]).encode())


def unpack_texts(packed: bytes) -> list[str]:
    try:
        return list(json.loads(zlib.decompress(packed)))
    except (zlib.error, TypeError) as error:
        raise sqlite3.DatabaseError(f"the ledger is corrupt: {error}") from None
