"""The one way in which anything meant for others loses its secrets: learn, redact, then cut.

1. Learn. A key that stands bare in a quoted prompt may be recognisable only elsewhere in its
   session, so the redactor first reads the sessions that are quoted.
2. Redact whole values. All text is redacted unless its name is in `SAFE_NAMES`, so a new column
   or a new answer needs nothing here. A value of an unknown type raises TypeError.
3. Only then cut or render: no rule recognises half a key.

An answer calls `redact`. Rows that something is made from, such as a diff or a snippet, go through
`redact_rows` first. Tables too large for memory go through `redacted_batches`.
"""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from hindlog.answers.sessions import SessionIndex, whole_first_prompts
from hindlog.base.request import title_for
from hindlog.store.tables import schema
from hindlog.store.tables.claims import FIRST_PROMPT_CHARS
from hindlog.store.tables.query import Cursor, Tables
from hindlog.store.tables.sql import of_sessions

if TYPE_CHECKING:
    from hindlog.answers.redaction import Redactor

Row = dict[str, Any]
Answer = TypeVar("Answer")

SAFE_NAMES = frozenset(
    {
        # Ids and hashes. Joins and links go by them, so a false alarm must not take them out.
        *("session_id", "root_session_id", "parent_session_id", "forked_from", "short_id"),
        *("subagent_id", "call_session_id", "call_id", "parent_call_id"),
        *("record_id", "response_id"),
        *("sha", "original_sha", "merge_sha", "head_sha", "base_sha", "tip_sha", "git_commit"),
        *("sha256", "source_sha256"),
        # Words from a list of our own, by which code decides what to do with a row.
        *("agent", "kind", "op", "via", "purpose", "role", "confidence", "method"),
        "test_result",
    }
)
"""The columns, and the fields of answers, that never hold what a person or a program wrote."""

JSON_COLUMNS = frozenset({"input", "tasks", "questions"})
"""These must still be valid JSON afterwards."""

_REPEATS = frozenset(
    {"title", "first_prompt", "summary", "tasks", "subagent_type", "questions", "test_evidence"}
)
"""These copy text from another column: there is nothing more to learn or to count in them."""

_TITLES = ("title", "own_title")
_ROWS_LEARNED_AT_ONCE = 2048
_LEARNED_TABLES = (schema.MESSAGES, schema.TOOL_CALLS, schema.EDITS)


def new_redactor() -> "Redactor":
    """Use one for a whole output. Raises HindlogError if the rules cannot be loaded."""
    # Imported here, so that a command that does not redact never waits for the rules.
    from hindlog.answers.redaction import Redactor

    return Redactor()


def redaction_version(redactor: "Redactor") -> str:
    """For caches: it changes whenever the same rows might be redacted differently."""
    digest = hashlib.sha256(redactor.version.encode())
    for source in sorted(Path(__file__).parent.glob("redacted*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:16]


def searched_columns(table: schema.Table) -> list[str]:
    """The columns to read in order to meet each secret in a table once."""
    passed_over = SAFE_NAMES | _REPEATS
    return [c.name for c in table.columns if c.type == schema.TEXT and c.name not in passed_over]


def redact(answer: Answer, redactor: "Redactor | None", tables: Tables | None = None) -> Answer:
    """A copy of an answer without its secrets; the answer itself if there is no redactor.

    An answer is any nesting of dataclasses, named tuples, dictionaries, lists and sets. With
    `tables`, the redactor first learns from each session that a `session_id` in it names.
    """
    if not redactor:
        return answer
    if tables:
        learn_sessions(redactor, tables, _sessions_named_in(answer))
    clean: Answer = redactor.data(answer, safe_fields=SAFE_NAMES)
    return clean


def _sessions_named_in(answer: object) -> list[str]:
    from hindlog.answers.redaction.nested import Text, map_texts

    session_ids = []

    def note(text: Text) -> str:
        if text.name in ("session_id", "root_session_id"):
            session_ids.append(text.value)
        return text.value

    map_texts(answer, note)
    return session_ids


def learn_sessions(redactor: "Redactor", tables: Tables, session_ids: Iterable[str]) -> None:
    """Teach the redactor the secrets in these sessions' families, before a part is quoted."""

    def learn(cursor: Cursor) -> None:
        """A few rows at a time, so that memory does not grow with the sessions."""
        while rows := cursor.fetchmany(_ROWS_LEARNED_AT_ONCE):
            redactor.learn(dict.fromkeys(value for row in rows for value in row))

    index = SessionIndex(tables)
    for roots in tables.families_by_part(dict.fromkeys(map(index.root_of, session_ids))):
        for table in _LEARNED_TABLES:
            tables.family_run(
                table,
                roots,
                f"""SELECT {", ".join(searched_columns(table))} FROM {table.name}
                WHERE {of_sessions("root_session_id", roots)}""",
                learn,
            )


def redact_rows(
    tables: Tables, sessions: Sequence[Row], others: Iterable[Row], redactor: "Redactor"
) -> None:
    """Redact rows in place and together, so that a secret that one gives away leaves them all.

    `sessions` are rows of that table. Their `first_prompt` is stored cut, and a title may be cut
    from the prompt too, through the middle of a secret. Both are made anew from the whole prompt,
    once that is redacted.
    """
    prompts = whole_first_prompts(tables, [session["session_id"] for session in sessions])
    quoting = []
    for session in sessions:
        session["first_prompt"] = prompts.get(session["session_id"])
        quoting += [(session, name) for name in _TITLES if _quotes_prompt(session, name)]

    rows = [*sessions, *others]
    cells = [(row, name) for row in rows for name in row if row[name] and name not in SAFE_NAMES]
    values = redactor.data([row[name] for row, name in cells], json=True)
    for (row, name), value in zip(cells, values, strict=True):
        row[name] = value

    for session, name in quoting:
        if not _quotes_prompt(session, name):
            session[name] = title_for(None, [session["first_prompt"]])
    for session in sessions:
        if prompt := session["first_prompt"]:
            session["first_prompt"] = prompt[:FIRST_PROMPT_CHARS]


def _quotes_prompt(session: Row, column: str) -> bool:
    words = " ".join((session.get(column) or "").rstrip(".…").split())
    return bool(words) and words in " ".join((session["first_prompt"] or "").split())


def redact_lines(lines: Sequence[str], redactor: "Redactor") -> list[str]:
    """The lines of a file, as many as before. They are searched together, as a key may span some."""
    spans = redactor.find("\n".join(lines))
    clean, start = [], 0
    for line in lines:
        end = start + len(line)
        inside = [
            span._replace(start=max(span.start, start) - start, end=min(span.end, end) - start)
            for span in spans
            if line and span.start < end and span.end > start
        ]
        clean.append(redactor.apply(line, inside))
        start = end + 1
    return clean
