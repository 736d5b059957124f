"""A search has two answers: the sessions that fit any of its words, and the texts that hold all."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from hindlog.answers.filters import Filters
from hindlog.answers.search.hits import CONVERSATION, Hit, Hits, check_patterns, find_hits
from hindlog.answers.search.narrowing import possible_sessions
from hindlog.answers.search.patterns import compile_query, has_quoted_words
from hindlog.answers.search.ranking import KINDS
from hindlog.answers.search.scoring import Ranked, Ranking
from hindlog.answers.search.sessions import FoundSession, SessionSearch
from hindlog.answers.sessions import SessionIndex, chosen_roots
from hindlog.base.errors import UsageError
from hindlog.store.archive import Archive
from hindlog.store.tables.query import Tables
from hindlog.store.tables.sql import literal

if TYPE_CHECKING:
    from hindlog.answers.redaction import Redactor


@dataclass
class Results:
    hits: list[Hit]
    more: bool
    """There are more hits than these."""
    sessions: list[FoundSession]
    more_sessions: bool
    exact: bool
    """The search was for exact text, so the sessions are only those of the hits."""


def search(
    archive: Archive,
    text: str,
    *,
    kinds: Collection[str] = CONVERSATION,
    phrase: bool = False,
    regex: bool = False,
    case_sensitive: bool = False,
    session: str | None = None,
    filters: Filters | None = None,
    limit: int = 20,
    redactor: "Redactor | None" = None,
    one_list: bool = False,
) -> Results:
    """The best hits and the best sessions. With a redactor, nothing is found by a secret.

    A screen shows `one_list`: the hits if the search is exact, else the sessions. The other list
    may then be left empty, which saves its work.
    """
    for kind in kinds or [""]:
        if kind not in KINDS:
            raise UsageError(f"{kind!r} is not a kind of text. Choose from {', '.join(KINDS)}.")
    patterns = compile_query(text, phrase=phrase, regex=regex, case_sensitive=case_sensitive)
    filters = filters or Filters()
    exact = phrase or regex or case_sensitive or has_quoted_words(text)
    with Tables(archive) as tables:
        finder = SessionSearch(archive, tables, redactor)
        possible = cache(lambda: possible_sessions(archive, patterns, kinds))

        def scan() -> Hits:
            check_patterns(tables, text, patterns)
            index = SessionIndex(tables)
            index.require_any()
            where = f"{filters.condition()} AND {filters.period()}"
            if session is not None:
                name = literal(index.resolve(session))
                where += f" AND (root_session_id = {name} OR session_id = {name})"
            return find_hits(tables, index, patterns, kinds, where, limit, redactor, possible())

        def rank() -> Ranking:
            names = [] if session is None else [session]
            among = set(chosen_roots(tables, names, filters)) if filters or names else None
            return finder.rank(text, among, limit)

        def is_complete(ranking: Ranking) -> bool:
            """The hits of a single word only add sessions at the end, as `_merged` explains.

            That changes nothing if the list is full, or has every session that can have a hit.
            """
            ranked = {each.session_id for each in ranking.sessions}
            if not ranked or not _is_one_word(text):
                return False
            return len(ranked) > limit or ((roots := possible()) is not None and roots <= ranked)

        if exact or session is not None or set(kinds) != set(CONVERSATION):
            hits, more = scan()
            # Words that are not all in one text still find something, unless kinds were left out.
            exact = exact or bool(hits) or not set(kinds) >= set(CONVERSATION)
            if exact and one_list:
                return Results(hits, more, [], False, exact)
            ranking = Ranking([], []) if exact else rank()
        else:
            ranking = rank()
            hits, more = Hits([], False) if one_list and is_complete(ranking) else scan()
        ranked, shown_hits = _merged(ranking.sessions, hits, text)
        sessions = finder.describe(ranked[:limit], ranking.terms, shown_hits)
    return Results(hits, more, sessions, len(ranked) > limit or (exact and more), exact)


def find_sessions_by_words(
    archive: Archive, text: str, filters: Filters | None = None, limit: int = 20
) -> list[FoundSession]:
    """The best sessions alone, for a search box: no text is scanned, and none is an error.

    The last word may be unfinished. For others' eyes, give it the redacted copy of the archive.
    """
    with Tables(archive) as tables:
        among = set(chosen_roots(tables, [], filters)) if filters else None
        finder = SessionSearch(archive, tables)
        ranking = finder.rank(text, among, limit, unfinished=True)
        return finder.describe(ranking.sessions[:limit], ranking.terms)


def _merged(ranked: list[Ranked], hits: list[Hit], text: str) -> tuple[list[Ranked], list[Hit]]:
    """The ranking with the hits' sessions in it, and the hits that serve as passages.

    The index knows single, whole words. So a session that has several of them just as they were
    typed, an error message say, moves to the front, and one that has only part of a word, or a
    sign, joins at the end.
    """
    typed = " ".join(text.casefold().split())

    def is_verbatim(hit: Hit) -> bool:
        matches = (hit.snippet[start:end].casefold() for start, end in hit.highlights)
        return not _is_one_word(text) and typed in matches

    known = {each.session_id for each in ranked}
    shown = [hit for hit in hits if is_verbatim(hit) or hit.root_session_id not in known]
    others = dict.fromkeys(hit.root_session_id for hit in hits if hit.root_session_id not in known)
    merged = ranked + [Ranked(root, None) for root in others]
    if ranked:
        first = {hit.root_session_id for hit in hits if is_verbatim(hit)}
        merged.sort(key=lambda each: each.session_id not in first)
    return merged, shown


def _is_one_word(text: str) -> bool:
    return text.strip().casefold().isalnum()
