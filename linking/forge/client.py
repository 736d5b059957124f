"""GraphQL requests to one GitHub address: one at a time, and within its rate limits."""

import http.client
import json
import math
import ssl
import time
import urllib.error
import urllib.request
from collections.abc import Sequence
from datetime import UTC, datetime
from email.message import Message
from typing import Any, NamedTuple
from urllib.parse import urljoin, urlsplit

from hindlog.base.text import zoned_time
from hindlog.linking.forge.access import Access, ForgeError, is_loopback

_REQUEST_SECONDS = 30
_PATIENCE_SECONDS = 200
"""How long a run waits in all. A longer limit is left to the next run."""
_SECONDARY_SECONDS = 60
_MAX_REDIRECTS = 3
_RESERVE = 0.1
"""The part of the hourly quota left alone: the user's other tools draw on the same one."""
_REFUSALS = {"FORBIDDEN", "INSUFFICIENT_SCOPES"}
_LOSSES = {"NOT_FOUND", "UNPROCESSABLE"}
"""A thing is gone, such as a commit that GitHub has lost. Asking again would not help."""
_OPTIONAL_FIELDS = ("statusCheckRollup", "contexts", "closingIssuesReferences", "withIssues")
"""A token that may read only pull requests and contents is refused these, and does without."""

ODD_ANSWER = (AttributeError, LookupError, TypeError, ValueError)
"""What reading an answer raises if it is not in the documented form."""

Path = Sequence[str | int]


class Reply(NamedTuple):
    """An answer, which may have holes. A path is the keys and positions that lead to a field."""

    data: dict[str, Any]
    failed: list[Path]
    """The fields that GitHub could not give this time."""
    refused: list[Path]

    def at(self, *path: str | int) -> Any:
        """A field's value. None if it, or anything on the way to it, is missing."""
        value: Any = self.data
        for key in path:
            try:
                value = value[key]
            except (LookupError, TypeError):
                return None
        return value

    def failed_within(self, path: Path) -> bool:
        return any(list(each[: len(path)]) == list(path) for each in self.failed)

    def is_refused(self, path: Path) -> bool:
        """Whether a field is null because the token may not read it, or a part that it must have."""
        is_within = any(list(each[: len(path)]) == list(path) for each in self.refused)
        return is_within and self.at(*path) is None


class RateLimited(ForgeError):
    def __init__(self, until: float) -> None:
        self.until = math.ceil(until)
        when = datetime.fromtimestamp(self.until, UTC)
        super().__init__(f"the rate limit is reached until {zoned_time(when)}.")


class Overloaded(ForgeError):
    """The server gave up on a query, and may manage a smaller one."""


class StaleCursor(ForgeError):
    """The server no longer knows the place where paging stopped."""


class NotFound(ForgeError):
    """There is no such thing, or the token may not see it."""


class Client:
    def __init__(
        self,
        access: Access,
        patience_seconds: int = _PATIENCE_SECONDS,
        request_seconds: int = _REQUEST_SECONDS,
    ) -> None:
        self._patience_seconds = patience_seconds
        self._request_seconds = request_seconds
        self._access = access
        self._url = access.url
        self._waited = 0.0
        self._not_before = 0.0
        # No handler for redirects or errors: urllib's would hand the token to any host.
        self._opener = urllib.request.OpenerDirector()
        if not is_loopback(access.url):
            self._opener.add_handler(urllib.request.ProxyHandler())
        if urlsplit(access.url).scheme == "http":
            self._opener.add_handler(urllib.request.HTTPHandler())
        else:
            import truststore  # the system's certificates, which include a company's own

            context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            self._opener.add_handler(urllib.request.HTTPSHandler(context=context))

    def query(self, text: str, **variables: object) -> Reply:
        """Ask about a repository. Waits out short limits; raises ForgeError for all else."""
        request = json.dumps({"query": text, "variables": variables}).encode()
        backoff = _SECONDARY_SECONDS
        while True:
            self.wait_until(self._not_before)
            status, headers, body = self._post(request)
            reply = _parsed(body)
            errors = [error for error in reply.get("errors") or () if isinstance(error, dict)]
            said = self._quoted(reply, errors)
            remaining = _number(headers, "x-ratelimit-remaining")
            reset = _number(headers, "x-ratelimit-reset")
            retry_after = _number(headers, "retry-after")
            limited = status == 429 or (
                status in (200, 403)
                and (
                    "rate limit" in said.lower()
                    or any(error.get("type") == "RATE_LIMITED" for error in errors)
                    or (status == 403 and (retry_after is not None or remaining == 0))
                )
            )
            if not limited:
                reserve = _RESERVE * (_number(headers, "x-ratelimit-limit") or 0)
                if remaining is not None and reset and remaining <= reserve:
                    self._not_before = reset
                return self._data(status, reply, errors, said)
            if retry_after is not None:
                self._not_before = time.time() + max(retry_after, 1)
            elif remaining == 0 and reset and reset > time.time():
                self._not_before = reset + 1
            else:
                self._not_before = time.time() + backoff
                backoff *= 2

    def wait_until(self, moment: float) -> None:
        """Raises RateLimited if that is longer than a run should wait."""
        if (seconds := moment - time.time()) > 0:
            if self._waited + seconds > self._patience_seconds:
                raise RateLimited(moment)
            self._waited += seconds
            time.sleep(seconds)

    def _data(
        self, status: int, reply: dict[str, Any], errors: list[dict[str, Any]], said: str
    ) -> Reply:
        source, data = self._access.source, reply.get("data")
        kinds = {str(error.get("type")) for error in errors}
        if status == 401:
            raise ForgeError(f"it refused the token from {source}. Renew the token.")
        refused = [_path(error) for error in errors if error.get("type") in _REFUSALS]
        if status == 403 or not all(map(_is_optional, refused)):
            raise ForgeError(
                f"the token from {source} may not read this{said}. "
                "It needs to read the repository's pull requests and contents."
            )
        if status >= 500:
            raise Overloaded(f"it answered with HTTP {status}{said}.")
        if status != 200 or not (errors or isinstance(data, dict)):
            raise ForgeError(f"its answer is not GitHub's GraphQL (HTTP {status}){said}.")
        if "INVALID_CURSOR_ARGUMENTS" in kinds:
            raise StaleCursor(f"it lost the place in the list{said}.")
        if "RESOURCE_LIMITS_EXCEEDED" in kinds:  # it comes with a list whose items are all null
            raise Overloaded(f"the query was too large{said}.")
        if isinstance(data, dict) and data.get("repository"):
            failed = [_path(e) for e in errors if e.get("type") not in _REFUSALS | _LOSSES]
            if all(failed):  # an error without a path may concern any part
                return Reply(data, failed, refused)
        elif "NOT_FOUND" in kinds:
            raise NotFound(f"it is gone, or the token from {source} may not see it.")
        raise Overloaded(f"the query failed{said}.")

    def _post(self, body: bytes) -> tuple[int, Message, bytes]:
        sent = {
            "Authorization": f"Bearer {self._access.token}",
            "Content-Type": "application/json",
            "User-Agent": "hindlog",
        }
        for _ in range(_MAX_REDIRECTS + 1):
            try:
                request = urllib.request.Request(self._url, body, sent)
                with self._opener.open(request, timeout=self._request_seconds) as response:
                    status, headers = response.status, response.headers
                    if status not in (301, 302, 307, 308):
                        return status, headers, response.read()
                target = urljoin(self._url, headers.get("location", ""))
            except (TimeoutError, ConnectionResetError, http.client.HTTPException) as error:
                raise Overloaded(f"its answer broke off ({type(error).__name__}).") from None
            except (OSError, ValueError) as error:
                reason = error.reason if isinstance(error, urllib.error.URLError) else error
                raise ForgeError(f"cannot reach {self._access.url} ({reason}).") from None
            if urlsplit(target)[:2] != urlsplit(self._access.url)[:2]:
                raise ForgeError("it redirects to another host, which is not given the token.")
            self._url = target
        raise ForgeError("it redirects in a circle.")

    def _quoted(self, reply: dict[str, Any], errors: list[dict[str, Any]]) -> str:
        """The server's own words, to end a sentence with. Failures are stored, so no token."""
        words = " ".join(str((errors[0] if errors else reply).get("message") or "").split())
        words = words.replace(self._access.token, "[token]")[:200].rstrip(".")
        return f": {words}" if words else ""


def _path(error: dict[str, Any]) -> Path:
    path = error.get("path")
    return path if isinstance(path, list) else []


def _is_optional(path: Path) -> bool:
    return any(name in path for name in _OPTIONAL_FIELDS)


def _parsed(body: bytes) -> dict[str, Any]:
    try:
        reply = json.loads(body)
    except ValueError:
        return {}
    return reply if isinstance(reply, dict) and isinstance(reply.get("errors") or [], list) else {}


def _number(headers: Message, name: str) -> int | None:
    value = headers.get(name, "").strip()
    return int(value) if value.isdecimal() and len(value) <= 10 else None
