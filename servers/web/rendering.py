"""The viewer's templates and assets, on top of those that saved pages use."""

import hashlib
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from jinja2 import ChoiceLoader, Environment, FileSystemLoader

from hindlog.answers.render import html, story
from hindlog.answers.render.issues import beside_issues
from hindlog.servers.web import addresses

_HERE = Path(__file__).parent
_SHARED_STYLES = ("page.css", "turns.css", "charts.css", "figures.css")
_OWN_STYLES = ("frame.css", "reader.css", "code.css", "change.css")


class Asset(NamedTuple):
    content: bytes
    media_type: str


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


@cache
def assets() -> dict[str, Asset]:
    own = _HERE / "assets"
    styles = [html.TEMPLATES / name for name in _SHARED_STYLES] + [own / n for n in _OWN_STYLES]
    return {
        "viewer.css": Asset(b"".join(path.read_bytes() for path in styles), "text/css"),
        "viewer.js": Asset((own / "viewer.js").read_bytes(), "text/javascript"),
        "icon.svg": Asset((own / "icon.svg").read_bytes(), "image/svg+xml"),
    }


@cache
def _asset_address(name: str) -> str:
    """It changes with the content, so that a browser may keep the asset."""
    version = hashlib.sha256(assets()[name].content).hexdigest()[:10]
    return addresses.address(f"/assets/{name}", v=version)


def _marked(text: str, highlights: list[tuple[int, int]]) -> list[tuple[str, bool]]:
    """The text in pieces, each with whether it is highlighted."""
    pieces, done = [], 0
    for start, end in highlights:
        pieces += [(text[done:start], False), (text[start:end], True)]
        done = end
    return [*pieces, (text[done:], False)]


def _with_code(text: str) -> list[tuple[str, bool]]:
    """A message in pieces, each with whether it stood between backticks."""
    pieces = text.split("`")
    if len(pieces) % 2 == 0:
        return [(text, False)]
    return [(piece, n % 2 == 1) for n, piece in enumerate(pieces)]


def _and_query(text: str) -> tuple[str, str | None]:
    """A message, and apart from it the query that it ends by advising to run."""
    found = re.fullmatch(r'(.*)hindlog sql "([^"]+)"', text, re.DOTALL)
    return (found[1], found[2]) if found else (text, None)


@cache
def _environment() -> Environment:
    shared = html.environment()
    loaders = [FileSystemLoader(_HERE / "templates"), FileSystemLoader(html.TEMPLATES)]
    jinja = shared.overlay(loader=ChoiceLoader(loaders), auto_reload=False)
    # An overlay shares these dictionaries, and saved pages must not link to a server.
    jinja.globals = {**shared.globals, "links": addresses, "asset": _asset_address, "story": story}
    jinja.filters = {**shared.filters, "marked": _marked, "with_code": _with_code}
    jinja.filters |= {"beside_issues": beside_issues, "and_query": _and_query}
    return jinja


def compile_templates() -> None:
    """So that no visit waits for that."""
    for name in _environment().list_templates(extensions=["html"]):
        _environment().get_template(name)
