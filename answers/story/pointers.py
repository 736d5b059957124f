"""A request that only points somewhere, as "Fix issue 12" does, and the text that it points to."""

import json
import re
from contextlib import suppress
from dataclasses import replace

from hindlog.answers.story.exchanges import Exchange, Speech
from hindlog.answers.story.model import Speaker
from hindlog.answers.story.reading import SessionReader
from hindlog.answers.story.thread import Beat

_FIRST_CALLS = 6
_SELF_CONTAINED_STEMS = 16
_POINTER = re.compile(
    r"(?:#|issues?[ /]|ticket |^/\S+ +)(\d+)\b|\b([A-Z]{2,}-\d+)\b(?!-)|([\w.-]+\.(?:md|txt|rst))\b",
    re.IGNORECASE,
)
_HOUSE_RULES = re.compile(r"(?!TASK|PLAN|TODO|SPEC|ISSUE)[A-Z]+\.\w+|(?i:readme|changelog)\.\w+")
"""A file such as CONTRIBUTING.md is there for every change, and asks for none."""
_LINE_NUMBER = re.compile(r"^ *\d+(?:→|\t|[|:] ?)", re.MULTILINE)
_FIELD = re.compile(r"^(?!title:)\w+:\t.*\n|^title:\t|^--$", re.MULTILINE)
_TEXT_KEYS = ("title", "body", "description", "text")


def pointers_in(beat: Beat) -> list[str]:
    """The issues that a short request names, or else its files."""
    exchange = beat.exchange
    if len(beat.words.stems) >= _SELF_CONTAINED_STEMS:
        return []
    request = exchange.opening.text
    own = request if exchange.kind == "command" else " ".join(passage.text for passage in beat.said)
    names = ["".join(groups) for groups in _POINTER.findall(own)]
    edited = {edit.name for edit in exchange.edits}  # "Update notes.md" points to no request
    names = [name for name in names if name not in edited and not _HOUSE_RULES.fullmatch(name)]
    return [name for name in names if "." not in name] or names


def pointed_to(reader: SessionReader, ask: Beat) -> Speech | None:
    """What a short request names: as the agent read it, or else the issue as the forge has it."""
    exchange = ask.exchange
    if not (names := pointers_in(ask)):
        return None
    if read := _as_read(reader, exchange, names):
        return read
    numbers = [int(name) for name in names if name.isdecimal() and len(name) < 10]
    texts = reader.issue_texts(exchange.session_id, numbers) if numbers else []
    return replace(exchange.opening, speaker=Speaker.SOURCE, text=texts[0]) if texts else None


def _as_read(reader: SessionReader, exchange: Exchange, names: list[str]) -> Speech | None:
    """The output of the first of the agent's early calls that has one of the names."""
    calls = [
        call
        for call in exchange.calls[:_FIRST_CALLS]
        if call.kind in ("read", "web", "mcp")
        or re.search(r"\bissues?\b|^cat ", call.command or "")
    ]
    if not calls:
        return None
    named = re.compile("|".join(rf"\b{re.escape(name)}\b" for name in names), re.IGNORECASE)
    for given, output in reader.outputs(exchange.session_id, [call.call_id for call in calls]):
        if named.search(given):
            text, first = _text_in(output), calls[0]
            return Speech(Speaker.SOURCE, text, first.session_id, first.turn, first.seq, first.ts)
    return None


def _text_in(output: str) -> str:
    """Without what a tool puts around it: JSON, line numbers, or fields such as `state:`."""
    with suppress(ValueError, RecursionError):
        if isinstance(record := json.loads(output), dict):
            return "\n\n".join(record[key] for key in _TEXT_KEYS if type(record.get(key)) is str)
    return _FIELD.sub("", _LINE_NUMBER.sub("", output))
