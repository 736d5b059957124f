"""Working out the slowest of the usual pages before anyone asks for them."""

import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from urllib.parse import urlencode

from starlette.requests import Request

from hindlog.answers.browse.pulls import ORDERS
from hindlog.servers.web import rendering
from hindlog.servers.web.pages import changes, costs, home, sessions
from hindlog.servers.web.visit import Viewer, Visit
from hindlog.store.archive import Archive
from hindlog.store.search.index import update_index
from hindlog.store.tables.manifest import read_manifest

_WATCH_SECONDS = 2
LATEST_PULLS = 10


def keep_prepared(viewer: Viewer, archive: Archive, stopped: threading.Event) -> None:
    """Visit those pages now, and again whenever a run has changed the tables."""
    rendering.compile_templates()
    prepared = None
    while not stopped.is_set():
        with suppress(Exception):  # whoever opens the page will be told
            if (manifest := read_manifest(archive)) != prepared:
                prepared = manifest
                for page, visit in _usual_visits(viewer):
                    if stopped.is_set() or read_manifest(archive) != manifest:
                        break
                    page(visit)
        stopped.wait(_WATCH_SECONDS)


def _usual_visits(viewer: Viewer) -> Iterator[tuple[Callable[[Visit], object], Visit]]:
    def visit(path: str, repo: str | None = None, **named: str) -> Visit:
        query = urlencode({"repo": repo or ""}).encode()
        scope = {"path": path, "path_params": named, "query_string": query, "headers": []}
        return Visit(viewer, Request({"type": "http", **scope}))

    yield home.home, visit("/")
    yield sessions.listing, visit("/sessions")
    yield costs.cost, visit("/cost")
    if viewer.library.redacted:  # no run indexes the copy, so the first search would have to
        yield lambda own: update_index(own.snapshot.archive), visit("/search")
    yield costs.disk, visit("/disk")
    for sort in ORDERS:
        yield partial(home.pulls_shown, sort=sort, page=1), visit("/")
    if listed := home.listed_pulls(visit("/")):
        for pull in (listed.unmerged + listed.merged)[:LATEST_PULLS]:
            yield changes.pull, visit(f"/pulls/{pull.number}", pull.repo, number=str(pull.number))
