"""The list of Parquet files that make up the tables now. Replacing it is what publishes them."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from hindlog.base import disk
from hindlog.store.archive import Archive
from hindlog.store.checksums import dump_checked, load_checked
from hindlog.store.tables.seals import check_and_seal

_NAME = re.compile(r"[a-z_]+")
_FILE = re.compile(r"[\w-]+\.parquet")


class Manifest(NamedTuple):
    files: dict[str, list[str]]
    """Each table's file names."""
    tokens: dict[str, str]
    """For each maker of tables, a digest of what it made them from."""


def read_manifest(archive: Archive) -> Manifest:
    """Empty if it is absent or damaged: the next run makes it again."""
    try:
        data = load_checked((archive.tables / "manifest.json").read_bytes())
        files, tokens = dict(data["files"]), dict(data["tokens"])
        if all(_NAME.fullmatch(t) and all(map(_FILE.fullmatch, n)) for t, n in files.items()):
            return Manifest(files, tokens)
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        pass
    return Manifest({}, {})


def is_current(archive: Archive, maker: str, token: str) -> bool:
    """Whether a maker's tables were made from `token`, and the folders hold just what they should."""
    manifest = read_manifest(archive)
    return manifest.tokens.get(maker) == token and all(
        sorted(names) == disk.list_folder(archive.tables / table)
        for table, names in manifest.files.items()
    )


def publish(archive: Archive, maker: str, token: str, files: Mapping[str, list[str]]) -> None:
    """Make these files the whole of their tables, and delete those that are no longer listed.

    The files must already be synced and in their tables' folders. `maker` names the step that made
    them, and `token` what they were made from; an empty token means that they must be made again.
    """
    manifest = read_manifest(archive)
    for table, names in list(manifest.files.items()):
        present = set(disk.list_folder(archive.tables / table))
        if table not in files and not present.issuperset(names):
            del manifest.files[table]
            manifest.tokens.clear()  # its maker must make it again
    manifest.files.update({table: sorted(names) for table, names in files.items()})
    manifest.tokens[maker] = token
    for table in files:
        disk.sync_folder(archive.tables / table)
    text = dump_checked(manifest._asdict())
    disk.write_file(archive.tables / "manifest.json", [text], archive.tmp)
    for path in list(_unlisted(archive, manifest)):
        with suppress(PermissionError):  # Windows, while a query has it open: the next run retries
            path.unlink()


def table_names(archive: Archive) -> list[str]:
    """The files that the manifest lists, whether they are there or not. Named under the archive."""
    listed = read_manifest(archive).files
    return [f"tables/{table}/{name}" for table in listed for name in listed[table]]


def table_files(archive: Archive) -> list[Path]:
    return [archive.path / name for name in table_names(archive)]


def drop_damaged(archive: Archive, paths: Iterable[Path]) -> list[Path]:
    """Delete those of these files that are damaged, so that the next update makes them again.

    Returns them, and those that were missing. Needs the lock.
    """
    damaged = [path for path in paths if not check_and_seal(path, archive.tmp)]
    for path in damaged:
        path.unlink(missing_ok=True)
    return damaged


def _unlisted(archive: Archive, manifest: Manifest) -> Iterator[Path]:
    for table in disk.list_folder(archive.tables):
        listed = set(manifest.files.get(table, ()))
        for name in disk.list_folder(archive.tables / table):
            if name not in listed and (archive.tables / table / name).is_file():
                yield archive.tables / table / name
