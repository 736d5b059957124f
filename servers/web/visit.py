"""One request, as a page sees it."""

import math
import time
from collections.abc import Callable, Collection, Hashable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from dataclasses import fields
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from hindlog.answers.filters import Filters
from hindlog.base.errors import UsageError
from hindlog.servers.web import addresses, rendering
from hindlog.servers.web.library import Library, Snapshot
from hindlog.servers.web.queries import QueryRunner
from hindlog.store.tables.query import Tables

T = TypeVar("T")

FILTERS = tuple(field.name for field in fields(Filters))
PATIENCE_SECONDS = 0.12
"""How long a page that someone is waiting to see waits for its slow answers."""
SCRIPT_PATIENCE_SECONDS = 0.5
MACHINE_SECONDS = 60
"""How long what was found out about this machine is shown to someone who follows links."""


class Worry(NamedTuple):
    text: str
    is_alarm: bool


class Machine(NamedTuple):
    """What only jobs know, which a server may not import."""

    worries: Callable[[], list[Worry]]
    disk: Callable[[], dict[str, Any]]
    """As under `disk` in `report --json`."""
    can_resume: Callable[[str], bool]
    """From an agent."""
    resume_command: Callable[[str, str, str | None], str | None]
    """From an agent, a session's id and its folder."""
    command: Callable[..., str]
    """The hindlog command with these arguments, for this archive."""


class Viewer(NamedTuple):
    library: Library
    machine: Machine
    queries: QueryRunner


class Visit:
    def __init__(self, viewer: Viewer, request: Request) -> None:
        self.viewer, self.machine, self._request = viewer, viewer.machine, request
        self.path: str = request.scope["path"]
        self.named = request.path_params
        self.query = {k: v for k, v in request.query_params.items() if v.strip()}
        """A form sends its empty fields too. They are left out."""
        self._is_from_script = "hindlog-script" in request.headers
        self._is_from_browser = request.headers.get("sec-fetch-mode") == "navigate"
        self._began = time.monotonic()
        self.has_snapshot = False

    # What was asked

    def number(self, name: str) -> int | None:
        if (typed := self.query.get(name)) is None:
            return None
        if not (typed.isascii() and typed.isdigit() and len(typed) < 10 and int(typed)):
            raise UsageError(f"{name}={typed} is not a number from 1 up. Mend the address.")
        return int(typed)

    def choice(self, name: str, choices: Collection[str]) -> str:
        """The first choice is the default."""
        if (typed := self.query.get(name, next(iter(choices)))) not in choices:
            raise UsageError(f"{name}={typed} is unknown. Choose from {', '.join(choices)}.")
        return typed

    @property
    def typed_filters(self) -> dict[str, str]:
        return {name: self.query[name].strip() for name in FILTERS if name in self.query}

    def filters(self) -> Filters:
        return Filters.parse(**self.typed_filters)

    def here(self, anchor: str = "", /, **changes: object) -> str:
        """This page's address, with some of its query changed. None removes a name."""
        return addresses.address(self.path, anchor, **self.query | changes)

    # Asking

    @cached_property
    def snapshot(self) -> Snapshot:
        snapshot = self.viewer.library.snapshot()
        self.has_snapshot = True
        return snapshot

    def tables(self) -> AbstractContextManager[Tables]:
        """For quick questions, since other pages wait meanwhile."""
        return self.snapshot.quick.held()

    def slowly(self, key: Hashable, ask: Callable[[Tables], T], *, lasts: bool = True) -> T | None:
        """An answer that may take long, or None if the page should go without it for now.

        The template then shows `pending()`, and the page's script asks for the same address until
        it is there. An answer that `lasts` is kept until the tables change, so its `key` must hold
        all else that it depends on. Any other is worked out each time that its page is loaded.
        """
        if "since" in self.query or "until" in self.query:
            lasts = False  # `7d` and `today` move
        connection = self.snapshot.slow

        def work() -> T:
            with connection.held() as tables:
                return ask(tables)

        worker = self.viewer.library.table_worker
        return self._answer(key, work, worker, math.inf if lasts else 0)

    def from_machine(self, ask: Callable[[], T]) -> T | None:
        """As `slowly`, for one of `Machine`'s questions, which look at every agent's files.

        Sorting or paging a list does not ask them again at once. A reload does.
        """
        follows_link = self._is_from_browser and "cache-control" not in self._request.headers
        worker = self.viewer.library.machine_worker
        return self._answer(ask, ask, worker, MACHINE_SECONDS if follows_link else 0)

    def _answer(
        self, key: Hashable, work: Callable[[], T], worker: ThreadPoolExecutor, most_seconds: float
    ) -> T | None:
        if self._is_from_script:  # it comes for the answer that its page asked for
            most_seconds = math.inf
        answer = self.snapshot.answer(key, work, worker, most_seconds)
        patience = self._patience()
        wait([answer], None if patience is None else self._began + patience - time.monotonic())
        return answer.result() if answer.done() else None

    def _patience(self) -> float | None:
        """None for a client that will not come back for the rest, such as curl."""
        if self._is_from_script:
            return SCRIPT_PATIENCE_SECONDS
        return PATIENCE_SECONDS if self._is_from_browser and "wait" not in self.query else None

    # Answering

    def page(self, template: str, status: int = 200, /, **values: object) -> Response:
        return HTMLResponse(rendering.render(template, visit=self, **values), status)
