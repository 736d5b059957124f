"""Where a scan can find something, as the search index tells: for rare words, in few sessions."""

import json
import sqlite3
from collections.abc import Collection

from hindlog.answers.search.patterns import Patterns
from hindlog.store.archive import Archive
from hindlog.store.search.index import if_index_is_current
from hindlog.store.search.layout import KINDS
from hindlog.store.search.words import WORD, plain

_MOST_WORDS = 3
_MOST_LONGER_WORDS = 200  # what stands inside more words than that rules out little


def possible_sessions(
    archive: Archive, patterns: Patterns, kinds: Collection[str]
) -> set[str] | None:
    """The top-level sessions that may have a hit. None if any may.

    Only Latin letters and digits count: in other scripts, a word that is written with its accents
    apart may be indexed as several.
    """
    words = {plain(word) for term in patterns.terms for word in WORD.findall(term)}
    longest = sorted((word for word in words if word.isascii()), key=lambda w: (-len(w), w))
    if not longest or not set(kinds) <= set(KINDS):
        return None
    return if_index_is_current(archive, lambda db: _sessions_holding(db, longest[:_MOST_WORDS]))


def _sessions_holding(db: sqlite3.Connection, words: list[str]) -> set[str] | None:
    """Those that have all the words in one turn, or a turn that the index does not know whole."""
    found = [_turns_holding(db, word) for word in words]
    if not (known := [turns for turns in found if turns is not None]):
        return None
    rows = db.execute(
        """SELECT DISTINCT session_id FROM turns JOIN sessions ON sessions.id = session
        WHERE unranked IS NULL OR turns.id IN (SELECT value FROM json_each(?))""",
        (json.dumps(list(set.intersection(*known))),),
    )
    return {session_id for (session_id,) in rows}


def _turns_holding(db: sqlite3.Connection, word: str) -> set[int] | None:
    """The ids of the turns that have it, also inside a longer word. None if it is too common."""
    pattern = "*" + word.replace("i", "[i\u0131]") + "*"  # a scan takes a dotless i for an i
    longer = db.execute(
        f"SELECT term FROM vocabulary WHERE term GLOB ? LIMIT {_MOST_LONGER_WORDS + 1}", (pattern,)
    ).fetchall()
    if len(longer) > _MOST_LONGER_WORDS:
        return None
    rows = db.execute("SELECT id FROM turns WHERE unranked GLOB ?", (pattern,)).fetchall()
    if longer:
        any_of_them = " OR ".join(f'"{term}"' for (term,) in longer)
        rows += db.execute("SELECT rowid FROM words WHERE words MATCH ?", (any_of_them,))
    return {turn_id for (turn_id,) in rows}
