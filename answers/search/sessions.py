"""The sessions that fit some words best, each with its best passage and its PRs."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple

from hindlog.answers.redacted import learn_sessions, redact, redact_rows
from hindlog.answers.search.hits import Hit, show_arguments
from hindlog.answers.search.scoring import Ranked, Ranking, Term, rank
from hindlog.answers.search.snippets import END, START, snippet_of, unmarked
from hindlog.answers.search.stems import words_of
from hindlog.answers.sessions import read_sessions, title_of
from hindlog.store import cache
from hindlog.store.archive import Archive
from hindlog.store.search.index import with_index
from hindlog.store.search.layout import KINDS, SCHEMA
from hindlog.store.search.words import WORD, forms_of
from hindlog.store.tables.query import Tables
from hindlog.store.tables.schema import MESSAGES
from hindlog.store.tables.sql import literal, of_sessions, one_of

if TYPE_CHECKING:
    from hindlog.answers.redaction import Redactor

Row = dict[str, Any]

_SAID = one_of("kind", KINDS)
_MESSAGE = "root_session_id, session_id, root_turn, kind, ts, undone, text"
_TYPED = ("prompt", "feedback", "command")
_TYPED_BONUS = 1.2
_MATCHES_IN_VIEW = 12
_CHARS_IN_VIEW = 160
_MOST_CHARS_READ = 100_000


@dataclass
class Passage:
    turn: int | None
    kind: str
    """Of the message, or `commit`, `pull_request`, `title` or `branch`."""
    by_subagent: bool
    undone: bool
    ts: datetime | None
    snippet: str
    highlights: list[tuple[int, int]]
    open: list[str]
    """The arguments of the hindlog command that shows it."""


class PullRequest(NamedTuple):
    repo: str
    number: int
    title: str | None
    state: str | None
    url: str | None
    role: str


@dataclass
class FoundSession:
    session_id: str
    short_id: str
    agent: str | None
    title: str
    passage: Passage
    pull_requests: list[PullRequest]


class SessionSearch:
    """One search. With a redactor, a word that stands only inside a secret finds nothing."""

    def __init__(
        self, archive: Archive, tables: Tables, redactor: "Redactor | None" = None
    ) -> None:
        self._archive, self._tables, self._redactor = archive, tables, redactor

    def rank(
        self, text: str, among: Collection[str] | None, limit: int, *, unfinished: bool = False
    ) -> Ranking:
        """At least the best `limit`. If the text is `unfinished`, so may its last word be."""
        words = words_of(text)
        if self._redactor:
            return self._rank_redacted(words, among, limit, self._redactor)
        unfinished = unfinished and text[-1:].isalnum()
        return with_index(self._archive, lambda db: rank(db, words, among, unfinished=unfinished))

    def describe(
        self, ranked: Sequence[Ranked], terms: Sequence[Term], hits: Sequence[Hit] = ()
    ) -> list[FoundSession]:
        """A session that has one of these `hits` shows the first as its passage."""
        if not ranked:
            return []
        roots = [each.session_id for each in ranked]
        named = read_sessions(self._tables, roots)
        hit_in = {hit.root_session_id: hit for hit in reversed(hits)}
        texts = self._texts([each for each in ranked if each.session_id not in hit_in])
        pulls = self._pull_requests(roots)
        titles = {root: session.title or "" for root, session in named.items()}
        if self._redactor:
            learn_sessions(self._redactor, self._tables, roots)
            rows = self._tables.dicts(f"FROM sessions WHERE {one_of('session_id', roots)}")
            said = [row for each in texts.values() for row in each]
            redact_rows(self._tables, rows, said, self._redactor)
            titles, pulls = redact((titles, pulls), self._redactor)
            titles |= {row["session_id"]: title_of(row) for row in rows}
        found = []
        for root in roots:
            if (session := named.get(root)) and (root in hit_in or texts[root]):
                if root in hit_in:
                    passage = _passage_of(hit_in[root])
                else:
                    passage = _best_passage(texts[root], terms, session.short_id)
                about = (root, session.short_id, session.agent, titles[root])
                found.append(FoundSession(*about, passage, pulls.get(root, [])))
        return found

    def _rank_redacted(
        self, words: list[str], among: Collection[str] | None, limit: int, redactor: "Redactor"
    ) -> Ranking:
        """The index holds secrets too, so it only proposes sessions, to be ranked once redacted.

        A word that redaction takes out of them all is then dropped, and the search begins again.
        So a right guess at a secret gives just what a wrong one does.
        """
        from hindlog.store.search.entries import about, turns_of
        from hindlog.store.search.filling import IndexWriter

        while True:
            proposed = with_index(self._archive, lambda db: rank(db, words, among))  # noqa: B023
            roots = [each.session_id for each in proposed.sessions[: 2 * limit]]
            messages = self._tables.family_dicts(
                MESSAGES,
                roots,
                f"""SELECT {_MESSAGE} FROM messages
                WHERE {of_sessions("root_session_id", roots)} AND {_SAID}""",
            )
            names = self._names(roots)
            learn_sessions(redactor, self._tables, roots)
            redact_rows(self._tables, [], messages + names, redactor)
            with closing(cache.in_memory(SCHEMA)) as db:
                writer = IndexWriter(db)
                writer.add(turns_of(messages))
                writer.add(about((row["root_session_id"], row["text"]) for row in names))
                writer.finish()
                ranking = rank(db, words)
            if len(ranking.terms) >= len(proposed.terms) or len(ranking.terms) == len(words):
                return ranking
            words = [term.word for term in ranking.terms]

    def _texts(self, ranked: Sequence[Ranked]) -> dict[str, list[Row]]:
        """What each session's passage is chosen from: its best turn, or else its names."""
        turns = {each.session_id: each.turn for each in ranked if each.turn}
        rows = self._names([each.session_id for each in ranked if not each.turn])
        if turns:
            # One `contains` is tested before the text is decompressed; see `of_sessions`.
            wanted = literal("".join(f" {root}:{turn} " for root, turn in turns.items()))
            rows += self._tables.family_dicts(
                MESSAGES,
                turns,
                f"""SELECT {_MESSAGE} FROM messages
                WHERE {of_sessions("root_session_id", turns)} AND {_SAID}
                    AND {one_of("root_turn", turns.values())}
                    AND contains({wanted}, ' ' || root_session_id || ':' || root_turn || ' ')
                ORDER BY session_id, seq""",
            )
        texts = defaultdict(list)
        for row in rows:
            texts[row["root_session_id"]].append(row)
        return texts

    def _names(self, roots: Collection[str]) -> list[Row]:
        """Titles, branches and commit subjects, in the shape of messages."""
        if not roots:
            return []
        own = one_of("session_id", roots)
        return self._tables.dicts(
            f"""SELECT session_id AS root_session_id, *, false AS undone FROM (
                SELECT session_id, last_turn AS root_turn, 'commit' AS kind, committed_at AS ts,
                    subject AS text
                FROM commit_links JOIN commits USING (repo, sha) WHERE {own} AND role = 'author'
                UNION ALL SELECT session_id, last_turn, 'pull_request', merged_at, title
                FROM pr_links JOIN pull_requests USING (repo, number)
                WHERE {own} AND role = 'author'
                UNION ALL SELECT session_id, NULL, 'title', ended_at, title FROM sessions WHERE {own}
                UNION ALL SELECT session_id, NULL, 'branch', ended_at, git_branch
                FROM sessions WHERE {own}
            ) WHERE text <> '' ORDER BY ALL"""
        )

    def _pull_requests(self, roots: Collection[str]) -> dict[str, list[PullRequest]]:
        rows = self._tables.rows(
            f"""SELECT session_id, repo, number, title, state, url, role
            FROM (FROM pr_links WHERE {one_of("session_id", roots)})
            LEFT JOIN pull_requests USING (repo, number) ORDER BY role, repo, number"""
        )
        pulls: dict[str, list[PullRequest]] = {}
        for root, *fields in rows:
            pulls.setdefault(root, []).append(PullRequest(*fields))
        return pulls


def _passage_of(hit: Hit) -> Passage:
    by_subagent = hit.session_id != hit.root_session_id
    shown = (hit.snippet, hit.highlights, hit.open)
    return Passage(hit.turn, hit.kind, by_subagent, hit.undone, hit.ts, *shown)


def _best_passage(rows: list[Row], terms: Sequence[Term], short_id: str) -> Passage:
    """Where the most of the query's rare words stand close together. A person's words go first."""
    term_of = {spelling: term for term in terms for spelling in term.spellings}
    best_score, best_row, best_text = -1.0, rows[0], ""
    for row in rows:
        text = unmarked(row["text"] or "")[:_MOST_CHARS_READ]
        score, marked = _marked_at_best(text, term_of)
        if row["kind"] in _TYPED:
            score *= _TYPED_BONUS
        if score > best_score:
            best_score, best_row, best_text = score, row, marked
    row = best_row
    by_subagent = row["session_id"] != row["root_session_id"]
    is_message = row["kind"] not in ("commit", "pull_request", "title", "branch")
    opening = show_arguments(short_id, row, None) if is_message else ["show", short_id, "--outline"]
    about = (row["root_turn"], row["kind"], by_subagent, bool(row["undone"]), row["ts"])
    return Passage(*about, *snippet_of(best_text), opening)


def _marked_at_best(text: str, term_of: dict[str, Term]) -> tuple[float, str]:
    """The worth of the text's best stretch, and the text with the matches in that stretch marked."""
    matches: list[tuple[re.Match[str], set[Term]]] = []
    for word in WORD.finditer(text):
        if terms := {term_of[form] for form in forms_of(word[0]) if form in term_of}:
            matches.append((word, terms))
    best_worth, best_words = 0.0, []
    for first, (start, _) in enumerate(matches):
        near = matches[first : first + _MATCHES_IN_VIEW]
        near = [(word, terms) for word, terms in near if word.end() <= start.end() + _CHARS_IN_VIEW]
        worth = round(sum(term.rarity for term in set().union(*(terms for _, terms in near))), 6)
        if worth > best_worth:
            best_worth, best_words = worth, [word for word, _ in near]
    for word in reversed(best_words):
        text = f"{text[: word.start()]}{START}{word[0]}{END}{text[word.end() :]}"
    return best_worth, text
