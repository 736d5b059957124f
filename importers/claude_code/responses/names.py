"""Which lines belong to one model response.

Its lines repeat its `message.id`, which a provider makes unique. A gateway may give all responses
one id, though, and a redactor may replace each with one word. Such a response is named after its
first line's uuid, which a fork keeps too.

A constant id may also look unique, and one response cannot show that it is not. So between sessions,
only an id of the provider's own form proves a copy by itself. (`requestId` cannot help: forks drop it.)
"""

import re
from typing import NamedTuple

from hindlog.importers.claude_code.responses.usage import counts_of
from hindlog.importers.parsing.jsonl import Json
from hindlog.importers.parsing.values import as_dict, as_text

_MAX_REMEMBERED = 10_000
_FEWEST_CHARS, _FEWEST_DISTINCT_CHARS = 12, 7
_PROVIDERS_ID = re.compile(r"msg_(?:bdrk_|vrtx_)?01[0-9A-Za-z]{22}")


class _Latest(NamedTuple):
    name: str
    given_id: str
    looks_unique: bool
    request_id: str | None
    usage: object


class ResponseNames:
    """For the lines of one session or subagent, in their order."""

    def __init__(self) -> None:
        self.key = ""
        """What the latest response is known by in every session that has a copy of it."""
        self.alias: str | None = None
        """A second key, for a copy that changes the first."""
        self._user_uuid: str | None = None
        self._user_came_between = False
        """Whether a prompt or a tool's result has come since the latest response's last line."""
        self._latest: _Latest | None = None
        self._renamed: dict[str, str] = {}

    def note_user_line(self, uuid: str) -> None:
        self._user_uuid, self._user_came_between = uuid, True

    def of_new_line(self, record: Json, message: Json, uuid: str) -> str:
        given_id, request_id = _given_id(record, message, uuid), as_text(record.get("requestId"))
        latest, usage = self._latest, message.get("usage")
        if latest and latest.given_id == given_id:
            is_unique = latest.looks_unique
            is_next = self._begins_another(latest, request_id, message)
            name = f"{given_id}@{uuid}" if is_next else latest.name
        else:
            is_unique = _looks_unique(given_id)
            name = given_id if is_unique else f"{given_id}@{uuid}"
        if not latest or name != latest.name:
            self.key, self.alias = name, None
            if is_unique and not _PROVIDERS_ID.fullmatch(given_id):
                # Forks by 1.0 change every time, and those by 2.0 some uuids. None changes both.
                self.key = f"{given_id}@{self._user_uuid or uuid}"
                self.alias = f"{given_id}@{record.get('timestamp') or uuid}:{_input_size(usage)}"
        self._latest = _Latest(name, given_id, is_unique, request_id, usage)
        self._user_came_between = False
        if name != given_id:
            if len(self._renamed) >= _MAX_REMEMBERED:
                del self._renamed[next(iter(self._renamed))]
            self._renamed[uuid] = name
        return name

    def of_repeated_line(self, record: Json, message: Json, uuid: str) -> str:
        """Another version of the file has the same lines again."""
        return self._renamed.get(uuid) or _given_id(record, message, uuid)

    def _begins_another(self, latest: _Latest, request_id: str | None, message: Json) -> bool:
        """Tools run while a response streams, so a result between two lines proves nothing.

        But each request holds all that went before, so the next one's input is of another size.
        """
        if request_id and latest.request_id and request_id != latest.request_id:
            return True
        if not self._user_came_between:
            return False
        if latest.looks_unique and request_id and _looks_unique(request_id):
            return False
        before, now = _input_size(latest.usage), _input_size(message.get("usage"))
        return before != now if before and now else not latest.looks_unique


def _given_id(record: Json, message: Json, uuid: str) -> str:
    return as_text(message.get("id")) or as_text(record.get("requestId")) or uuid


def _looks_unique(given_id: str) -> bool:
    """`msg_01Hx7c...` and `chatcmpl-9fK2...` do. `relay`, `REDACTED` and `msg_00000000` do not."""
    return (
        len(given_id) >= _FEWEST_CHARS
        and len(set(given_id)) >= _FEWEST_DISTINCT_CHARS
        and any(map(str.isdigit, given_id))
    )


def _input_size(usage: object) -> int:
    counts = counts_of(as_dict(usage))
    return (counts.input or 0) + (counts.cache_read or 0) + (counts.cache_write or 0)
