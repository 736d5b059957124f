"""Joining many small tails into one object, and many small segments into one.

A transcript that is saved every hour gains a small object every hour. Compaction writes those as
one, journals the new recipes with a higher `revision`, and only then removes the old objects.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from hindlog.base.errors import Damaged
from hindlog.base.streams import chunks_of, prefix_hashes, skip
from hindlog.store.notes.scrub import ScrubNote
from hindlog.store.raw import catalog_layout as layout
from hindlog.store.raw.catalog import Catalog
from hindlog.store.raw.versions import Version
from hindlog.store.segments import Record

_MIN_TAILS = 16
_MAX_RECIPE_OBJECTS = 64
# About what a tail wastes: half a disk block, and starting compression with no history.
_WASTE_BYTES = 16 << 10
_WASTE_SHARE = 0.02
_LARGE_BYTES = 32 << 20
_MOST_MERGED_BYTES = 1 << 20  # of segments, which take 30 times as much in memory


def compact(catalog: Catalog) -> None:
    """Compact this host's part of the archive, if it is worth it. Needs the lock."""
    if catalog.damage:
        return  # a record that cannot be read may need any object
    host = catalog.archive.host
    catalog.commit([version.record() for version in _back_to_old_recipes(catalog)])
    in_pieces = _worth_joining(catalog)
    note = ScrubNote.read(catalog.archive)
    records: list[Record] = []
    for agent, slot in sorted({(version.agent, version.slot) for version in in_pieces}):
        own = [version for version in catalog.in_slot(agent, slot) if version.host == host]
        own = [version for version in own if not note.has_given_up(version.objects)]
        records += [version.record() for version in _join_slot(catalog, own)]
    catalog.commit(records)
    _remove_replaced(catalog, checked={record["sha256"] for record in records})
    try:
        _merge_segments(catalog)
    except Damaged as error:
        catalog.damage.append(str(error))


def _merge_segments(catalog: Catalog) -> None:
    archive = catalog.archive
    while True:
        old, new = archive.journal.merge(archive.host, _latest_revisions, _MOST_MERGED_BYTES)
        if not new:
            return
        catalog.note_merged(old, new)


def _worth_joining(catalog: Catalog) -> list[Version]:
    """This host's versions that are in pieces. While those waste little, only very long recipes."""
    host, note = catalog.archive.host, ScrubNote.read(catalog.archive)
    has_more = "host = ? AND length(objects) > 32 * ?"  # 32 bytes for each

    def longer_than(objects: int) -> list[Version]:
        return [
            v for v in catalog.versions(has_more, host, objects) if not note.has_given_up(v.objects)
        ]

    [(stored_bytes,)] = catalog.query("SELECT total(stored_bytes) FROM versions")
    enough_tails = max(_MIN_TAILS, stored_bytes * _WASTE_SHARE / _WASTE_BYTES)
    # A version adds at most one tail, so most runs need only count them.
    [(count,)] = catalog.query(f"SELECT count(*) FROM versions WHERE {has_more}", host, 1)
    in_pieces = longer_than(1) if count >= enough_tails else []
    tails = {name for v in in_pieces for name in v.objects[_first_to_join(v) + 1 :]}
    return in_pieces if len(tails) >= enough_tails else longer_than(_MAX_RECIPE_OBJECTS)


def _back_to_old_recipes(catalog: Catalog) -> Iterator[Version]:
    """A new revision for each version that only an outdated recipe serves, as those are dropped.

    Say that a joined object was erased, the `forget` was undone, and a pull brought back the
    pieces from a copy that had never been compacted.
    """
    host = catalog.archive.host
    for (sha256,) in catalog.query("SELECT DISTINCT sha256 FROM old_recipes WHERE host = ?", host):
        for version in catalog.with_content(sha256, hidden=True):
            whole = catalog.readable(version)
            if version.host == host and whole and whole != version:
                yield whole._replace(revision=version.revision + 1)


def _first_to_join(version: Version) -> int:
    """Where in a recipe to start joining. A large object stays until as much again has followed.

    For objects of 100, 1 and 1 MB this is 1, so that 100 MB are not rewritten for the sake of 2.
    """
    sizes = version.object_sizes
    first = 0
    while first < len(sizes) and sizes[first] > max(_LARGE_BYTES, sum(sizes[first + 1 :])):
        first += 1
    return first


def _join_slot(catalog: Catalog, versions: list[Version]) -> Iterator[Version]:
    """A slot has several series if its file was rewritten. Yields the versions with new recipes."""
    while versions:
        head = max(versions, key=lambda version: (version.size_bytes, len(version.objects)))
        series = [version for version in versions if version.is_prefix_of(head)]
        versions = [version for version in versions if version not in series]
        if len(head.objects) - _first_to_join(head) > 1:
            try:
                yield from _join(catalog, head, sorted(series, key=lambda v: v.size_bytes))
            except Damaged as error:
                catalog.damage.append(str(error))


def _join(catalog: Catalog, head: Version, series: list[Version]) -> list[Version]:
    """Join the objects of `head`, and give each version in its series the new recipe."""
    first = _first_to_join(head)
    kept_bytes = sum(head.object_sizes[:first])
    with catalog.open(head) as stream:
        skip(stream, kept_bytes)
        size_bytes = head.size_bytes - kept_bytes
        with catalog.objects.stage(chunks_of(stream), size_bytes, tight=True) as staged:
            catalog.objects.keep(staged)
    objects = (*head.objects[:first], staged.sha256)
    sizes = (*head.object_sizes[:first], staged.size_bytes)
    kept_stored = sum(catalog.objects.path(name).stat().st_size for name in objects[:-1])
    moved, counted = [], 0
    for version in series:
        # Each version is charged its share of the series' compressed bytes.
        share = (kept_stored + staged.stored_bytes) * version.size_bytes // head.size_bytes
        stored_bytes, counted = share - counted, share
        version = version._replace(revision=version.revision + 1, stored_bytes=stored_bytes)
        if version.size_bytes > kept_bytes:
            version = version._replace(objects=objects, object_sizes=sizes)
        moved.append(version)
    _check_series(catalog, moved)
    return moved


def _check_series(catalog: Catalog, series: list[Version]) -> None:
    """Read the new recipe back from disk, and prove each version against it."""
    with catalog.objects.open(series[-1], check_hash=False) as stream:
        if prefix_hashes(stream, (v.size_bytes for v in series)) != [v.sha256 for v in series]:
            raise Damaged(f"A version of {series[-1].path} does not match its hash.")


def _remove_replaced(catalog: Catalog, checked: set[str]) -> None:
    """Remove objects that only outdated recipes name, also those left by an interrupted run."""
    host = catalog.archive.host
    old = catalog.query("SELECT sha256, objects FROM old_recipes WHERE host = ?", host)
    if not old:
        return
    users = defaultdict(set)
    for sha256, objects in old:
        for name in layout.unpack_objects(objects):
            users[name].add(sha256)
    for (objects,) in catalog.query("SELECT DISTINCT objects FROM versions"):
        for name in layout.unpack_objects(objects):
            users.pop(name, None)
    for name, contents in users.items():
        if catalog.objects.has([name]) and all(_is_sound(catalog, c, checked) for c in contents):
            catalog.objects.remove(name)
    catalog.drop_old_recipes(host)


def _is_sound(catalog: Catalog, sha256: str, checked: set[str]) -> bool:
    """Whether a content can be read whole through its current recipe."""
    if sha256 not in checked:
        try:
            for version in catalog.with_content(sha256):
                with catalog.objects.open(version) as stream:
                    skip(stream)
        except (Damaged, FileNotFoundError):
            return False
        checked.add(sha256)
    return True


def _latest_revisions(records: list[Record]) -> Iterable[Record]:
    """Drop the `file` records that a later revision of the same version replaces."""

    def key(record: Record) -> str:
        return repr([record.get(name) for name in ("host", "path", "sha256", "archived_ns")])

    latest: dict[str, int] = defaultdict(int)
    for record in records:
        if record.get("type") == "file":
            latest[key(record)] = max(latest[key(record)], record.get("revision", 0))
    return [
        record
        for record in records
        if record.get("type") != "file" or record.get("revision", 0) == latest[key(record)]
    ]
