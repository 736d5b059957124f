"""The importers, one line each."""

from functools import cache
from importlib import import_module

from hindlog.importers.base import Importer
from hindlog.store.errors import HindlogError

# Each module has an `IMPORTER`.
MODULES = {
    "claude-code": "hindlog.importers.claude_code",
    "codex": "hindlog.importers.codex",
    "opencode": "hindlog.importers.opencode",
}


@cache
def importer_for(name: str) -> Importer:
    if name not in MODULES:
        raise HindlogError(f"This hindlog has no importer for {name!r}. Upgrade it.")
    importer: Importer = import_module(MODULES[name]).IMPORTER
    return importer


def all_importers() -> list[Importer]:
    return [importer_for(name) for name in MODULES]
