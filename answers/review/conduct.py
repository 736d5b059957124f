"""What only the transcripts know: hooks bypassed, work left undone, and others in the same files."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING, Any

from hindlog.answers.handoff.tasks import open_tasks
from hindlog.answers.redacted import redact
from hindlog.answers.review.activity import Activity, Part
from hindlog.answers.review.model import Concern, ConcernKind, Turn
from hindlog.answers.review.undone import admissions
from hindlog.answers.sessions import read_sessions, roots_active
from hindlog.base.paths import fold, fold_sql
from hindlog.base.shell import commands
from hindlog.store.tables.query import Tables
from hindlog.store.tables.schema import EDITS, MESSAGES, TOOL_CALLS
from hindlog.store.tables.sql import literal, of_sessions, one_of

if TYPE_CHECKING:
    from hindlog.answers.redaction import Redactor

_TURNS_HOOKS_OFF = re.compile(
    r"HUSKY=0|HUSKY_SKIP_HOOKS=1|LEFTHOOK=(?:0|false)|OVERCOMMIT_DISABLE=1|SKIP=.+|SKIP_\w*HOOKS=.+"
    r"|core\.hookspath=.*",
    re.IGNORECASE,
)
_HOOKED = ("commit", "push", "merge", "rebase", "am")
_MOST_ADMISSIONS = 4


def bypassed_hooks(tables: Tables, activity: Activity) -> Iterator[Concern]:
    rows = tables.family_rows(
        TOOL_CALLS,
        activity.parts,
        f"""SELECT root_session_id, root_turn, ts, command FROM tool_calls
        WHERE {of_sessions("root_session_id", activity.parts)} AND contains(command, 'git ')
            AND refused IS NOT true AND ts IS NOT NULL ORDER BY ts""",
    )
    for session_id, turn, ts, command in rows:
        part = activity.parts[session_id]
        if part.began_at <= ts < part.ended_at and (how := bypass_in(command)):
            yield Concern(
                ConcernKind.HOOK_BYPASSED, "Hooks were bypassed", quote=how, at=part.at(turn)
            )


def bypass_in(line: str) -> str | None:
    """`git commit --no-verify` for a line that does that. A message that only names it does not."""
    with suppress(ValueError):
        exported: list[str] = []
        for command in commands(line):
            words = [word.text for word in command.words]
            if words[:1] == ["export"]:
                exported += filter(_TURNS_HOOKS_OFF.fullmatch, words)
            if "git" not in words or not (verb := next((w for w in words if w in _HOOKED), None)):
                continue
            before, options = words[: words.index(verb)], words[words.index(verb) + 1 :]
            if switches := [*exported, *filter(_TURNS_HOOKS_OFF.fullmatch, before)]:
                return f"git {verb}, with {switches[0]}"
            for previous, option in zip(["", *options], options, strict=False):
                is_short = verb == "commit" and re.fullmatch(r"-[aqsv]*n[aqsvm]*", option)
                if (option == "--no-verify" or is_short) and not re.fullmatch(r"-\w*m", previous):
                    return f"git {verb} {option}"
    return None


def left_undone(
    tables: Tables, activity: Activity, redactor: "Redactor | None"
) -> Iterator[Concern]:
    """What each author said in closing, from its last edit on, and the tasks that it left open.

    What it said earlier is passed over, as a later turn may well have done that.
    """
    parts = {name: part for name, part in activity.parts.items() if part.edits}
    replies: dict[str, dict[int, str]] = defaultdict(dict)
    for session_id, turn, text in tables.family_rows(
        MESSAGES,
        parts,
        f"""SELECT session_id, turn, text FROM messages WHERE {of_sessions("session_id", parts)}
            AND kind = 'reply' AND undone IS NOT true ORDER BY seq""",
    ):
        replies[session_id][turn] = text or ""
    tasks = defaultdict(list)
    for session_id, turn, listed in tables.family_rows(
        TOOL_CALLS,
        parts,
        f"""SELECT session_id, turn, tasks FROM tool_calls WHERE {of_sessions("session_id", parts)}
            AND tasks IS NOT NULL AND failed IS NOT true AND undone IS NOT true ORDER BY seq""",
    ):
        if turn <= max(parts[session_id].turns):
            tasks[session_id].append((turn, json.loads(listed)))
    for name, part in sorted(parts.items(), key=lambda pair: pair[1].began_at):
        said: dict[str, int] = {}
        for turn in range(part.edits[-1].turn, max(part.turns) + 1):
            # Redacted whole, as a sentence may end in the middle of a secret.
            for sentence in admissions(redact(replies[name].get(turn, ""), redactor)):
                said.setdefault(sentence, turn)
        for sentence, turn in list(said.items())[:_MOST_ADMISSIONS]:
            yield Concern(
                ConcernKind.LEFT_UNDONE, "The agent said", quote=sentence, at=part.at(turn)
            )
        yield from _open_tasks(part, tasks[name])


def _open_tasks(part: Part, calls: Sequence[tuple[int, Any]]) -> Iterator[Concern]:
    left = open_tasks(change for _, change in calls)
    if left and calls[-1][0] >= min(part.turns):
        quote = "; ".join(task.text for task in left)
        yield Concern(
            ConcernKind.LEFT_UNDONE, "Tasks left open", quote=quote, at=part.at(calls[-1][0])
        )


def overlaps(
    tables: Tables, repo: str, activity: Activity, paths: Sequence[str], until: datetime | None
) -> Iterator[Concern]:
    """Other sessions that edited the change's files between its first edit and its merge."""
    if not (edits := activity.edits) or not paths:
        return
    by_folded = {fold(path): path for path in paths}
    end = f"AND ts <= {literal(str(until))}" if until else ""
    rows = tables.family_rows(
        EDITS,
        roots_active(tables, edits[0].ts, until),
        f"""SELECT session_id, list(DISTINCT inside ORDER BY inside), min(turn) FROM (
            SELECT c.session_id, e.root_turn AS turn,
                substr({fold_sql("e.path")}, length({fold_sql("c.directory")}) + 2) AS inside
            FROM (
                SELECT root_session_id, root_turn, path FROM edits
                WHERE ts >= {literal(str(edits[0].ts))} {end} AND undone IS NOT true
            ) e JOIN session_checkouts c ON c.session_id = e.root_session_id
            WHERE {one_of("c.repo", [repo])} AND NOT {one_of("c.session_id", activity.parts)}
                AND starts_with({fold_sql("e.path")}, {fold_sql("c.directory")} || '/')
        ) WHERE {one_of("inside", by_folded)} GROUP BY 1 ORDER BY count(DISTINCT inside) DESC, 1""",
    )
    sessions = read_sessions(tables, [row[0] for row in rows])
    for session_id, shared, turn in rows:
        if session := sessions.get(session_id):
            others = f" and {len(shared) - 1} more" if len(shared) > 1 else ""
            yield Concern(
                ConcernKind.OVERLAP,
                f"{others} also changed meanwhile in another session".strip(),
                by_folded[shared[0]],
                quote=session.title,
                at=Turn(session_id, session.short_id, turn),
            )
