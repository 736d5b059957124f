"""How the catalog keeps the journal's records in SQLite.

Long texts are looked up by a `mark`, a short hash of them, which keeps the indexes small.
"""

import hashlib
from typing import Any

from hindlog.store.raw.versions import Version

SCHEMA = """
CREATE TABLE segments (name TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE versions (
    host, path, agent, name, slot, role, session_id, parent_id, cwd, sha256, size_bytes, objects,
    object_sizes, stored_bytes, mtime_ns, archived_ns, revision, redacted, importer,
    holder, mark, slot_mark, path_mark, content_mark, hidden DEFAULT 0
);
CREATE INDEX versions_by_holder ON versions (holder);
CREATE INDEX versions_by_slot ON versions (slot_mark);
CREATE INDEX versions_by_path ON versions (path_mark);
CREATE INDEX versions_by_content ON versions (content_mark);
CREATE TABLE old_recipes (host, sha256, objects, object_sizes);
CREATE TABLE holdings (
    holder TEXT PRIMARY KEY, agent, session_id, parent_id, fingerprint, size_bytes, mtime_ns
) WITHOUT ROWID;
CREATE TABLE tombstones (record PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE troubles (host, path, kind, detail, at_ns, cleared, PRIMARY KEY (host, path, kind));
CREATE TABLE stamps (host, path, stamp, PRIMARY KEY (host, path)) WITHOUT ROWID;
"""

VERSION_COLUMNS = ", ".join(Version._fields)
PACKED_COLUMNS = f"{VERSION_COLUMNS}, holder, mark, slot_mark, path_mark, content_mark"


def holder_of(version: Version) -> str:
    """The session that a version belongs to, or a name of its own for a file that has none."""
    return version.session_id or f"//{version.agent}/{version.slot}"


def mark(*parts: object) -> int:
    """A 40-bit hash: short in an index, and SQLite can add up millions without overflow."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=5).digest())


def pack_path(path: str) -> str | bytes:
    """SQLite's text must be UTF-8, and a path need not be."""
    try:
        path.encode()
    except UnicodeEncodeError:
        return path.encode(errors="surrogatepass")
    return path


def unpack_path(value: str | bytes) -> str:
    return value if isinstance(value, str) else value.decode(errors="surrogatepass")


def pack_recipe(version: Version) -> tuple[bytes, str]:
    return bytes.fromhex("".join(version.objects)), " ".join(map(str, version.object_sizes))


def unpack_objects(objects: bytes) -> tuple[str, ...]:
    return tuple(objects.hex(" ", 32).split())


def unpack_recipe(objects: bytes, sizes: str) -> tuple[tuple[str, ...], tuple[int, ...]]:
    return unpack_objects(objects), tuple(map(int, sizes.split()))


def pack_version(version: Version) -> tuple[Any, ...]:
    """The PACKED_COLUMNS of a row of `versions`."""
    objects, object_sizes = pack_recipe(version)
    fields = version._asdict() | {
        "path": pack_path(version.path),
        "name": pack_path(version.name),
        "sha256": bytes.fromhex(version.sha256),
        "objects": objects,
        "object_sizes": object_sizes,
    }
    return (
        *fields.values(),
        holder_of(version),
        mark(*version.key()),
        mark(version.agent, version.slot),
        mark(version.host, version.path),
        mark(version.sha256),
    )


def unpack_version(row: tuple[Any, ...]) -> Version:
    """From the VERSION_COLUMNS of a row."""
    fields = dict(zip(Version._fields, row, strict=True))
    objects, object_sizes = unpack_recipe(fields["objects"], fields["object_sizes"])
    fields.update(
        path=unpack_path(fields["path"]),
        name=unpack_path(fields["name"]),
        sha256=fields["sha256"].hex(),
        objects=objects,
        object_sizes=object_sizes,
        redacted=bool(fields["redacted"]),
    )
    return Version._make(fields.values())
