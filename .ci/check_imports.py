"""Check that imports point one way: cli -> jobs -> importers, linking -> store."""

import ast
import sys
from collections.abc import Iterator
from pathlib import Path

MAY_IMPORT = {
    "store": {"store"},
    "importers": {"importers", "store"},
    "linking": {"linking", "store"},
    "jobs": {"jobs", "importers", "linking", "store"},
    "cli": {"cli", "jobs", "importers", "linking", "store"},
}


def imported(path: Path, package: tuple[str, ...]) -> Iterator[tuple[int, str]]:
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from ((node.lineno, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = package[: len(package) + 1 - node.level] if node.level else ()
            base = ".".join(filter(None, (*start, node.module)))
            yield from ((node.lineno, f"{base}.{alias.name}") for alias in node.names)


def wrong_imports(project: Path) -> Iterator[str]:
    for layer, allowed in MAY_IMPORT.items():
        for path in sorted((project / layer).rglob("*.py")):
            relative = path.relative_to(project)
            for line, name in imported(path, ("hindlog", *relative.parent.parts)):
                top, target, *_ = [*name.split("."), ""]
                if top in MAY_IMPORT or (top == "hindlog" and target not in allowed):
                    yield f"{relative}:{line}: {layer} may not import {name}"


if __name__ == "__main__":
    root = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).resolve().parent.parent
    faults = list(wrong_imports(root))
    print("\n".join(faults) or "Imports point one way.")
    sys.exit(bool(faults))
