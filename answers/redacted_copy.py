"""A copy of the tables with every value redacted, kept in `cache/redacted/`.

The copy is laid out as an archive that has only tables, so every answer works on it, and SQL over
it is barred from the real tables as from any other file. No function, search or filter can tell
anything about a secret that is not there.

Each real Parquet file has one redacted file, whose name starts with the original's `key`, and
one list of its flagged values in the copy's own cache, so that the rules read it only once.
"""

import hashlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import orjson
import pyarrow as pa

from hindlog.answers.batches import read_parquet, write_parquet
from hindlog.answers.redacted import new_redactor, redaction_version
from hindlog.answers.redacted_batches import BatchRedactor
from hindlog.answers.redaction import Redactor
from hindlog.base import disk
from hindlog.base.errors import ArchiveBusy, HindlogError
from hindlog.base.progress import Progress, silent
from hindlog.store.archive import Archive
from hindlog.store.checksums import dump_checked, load_checked
from hindlog.store.search.layout import FILE as SEARCH_INDEX
from hindlog.store.tables import spill
from hindlog.store.tables.manifest import Manifest, is_current, publish, read_manifest
from hindlog.store.tables.seals import damaged_tables, is_sound, seal

_MAKER = "redaction"


class _Original(NamedTuple):
    """One of the real Parquet files."""

    table: str
    path: Path
    key: str
    """Changes with the file and with the rules."""
    size_bytes: int


class RedactedCopy:
    def __init__(self, archive: Archive) -> None:
        self._real = archive
        self.archive = Archive(archive.cache / "redacted")

    def refresh(self, progress: Progress = silent) -> None:
        """Bring the copy up to date, redoing only what changed. Waits for another process at it."""
        while True:
            manifest = read_manifest(self._real.require())
            try:
                originals = self._originals(manifest)
                if is_current(self.archive, _MAKER, _token(originals)):
                    return
                if not (self.archive.path / "lock").exists():
                    # What is left when `forget` removes the copy in the middle of an update.
                    shutil.rmtree(self.archive.path, ignore_errors=True)
                with self.archive.writing(wait_seconds=0.5):
                    self._update(originals, progress)
            except ArchiveBusy:
                continue  # look again: the other process may have done all the work by now
            except (HindlogError, OSError, pa.ArrowException) as error:
                # If a run replaced the real tables meanwhile, that is the cause: start again.
                if read_manifest(self._real) == manifest:
                    raise _explain(error) from None

    def redactor(self) -> Redactor:
        """One that knows every secret in the real tables, for text from elsewhere, such as code.

        It is quick after `refresh`, which has noted where the secrets are.
        """
        redactor = new_redactor()
        for original in self._originals(read_manifest(self._real)):
            self._learn(original, redactor)
        return redactor

    def _originals(self, manifest: Manifest) -> list[_Original]:
        version = redaction_version(new_redactor())
        if "sessions" not in manifest.files:
            raise HindlogError(
                f"The archive {self._real.path} has no tables yet. Run `hindlog sync` first."
            )
        originals = []
        for table, names in sorted(manifest.files.items()):
            for name in names:
                path = self._real.tables / table / name
                status = path.stat()
                key = _digest([version, table, name, status.st_size, status.st_mtime_ns])
                originals.append(_Original(table, path, key, status.st_size))
        return originals

    def _update(self, originals: list[_Original], progress: Progress) -> None:
        redactor = new_redactor()
        learned = {
            original.key: self._learn(original, redactor)
            for original in _with_progress(originals, "Scanning", progress)
        }
        # A secret first recognised today may stand bare in a file that was copied long ago. So
        # old copies are searched again, unless the known secrets are the same as last time.
        known = _digest(sorted(map(ascii, redactor.known.kinds)))
        known_path = self.archive.cache / "known"
        same_secrets = known_path.exists() and known_path.read_bytes() == known.encode()

        old_files = read_manifest(self.archive).files
        copies = {
            name.partition("-")[0]: self.archive.tables / table / name
            for table, names in old_files.items()
            for name in names
        }
        files: dict[str, list[str]] = {table: [] for table in old_files}
        for original in _with_progress(originals, "Redacting", progress):
            copy = copies.get(original.key)
            if not (copy and is_sound(copy) and (same_secrets or _is_clean(copy, redactor))):
                copy = self._write(original, learned[original.key])
            files.setdefault(original.table, []).append(copy.name)

        # Removed first and written last: an interrupted update must not vouch for old copies.
        known_path.unlink(missing_ok=True)
        for table in files:
            disk.make_folder(self.archive.tables / table)
        publish(self.archive, _MAKER, _token(originals), files)
        for outdated in set(disk.list_folder(self.archive.cache)) - learned.keys():
            if not outdated.startswith((SEARCH_INDEX, spill.PREFIX)):  # those are its readers'
                (self.archive.cache / outdated).unlink()
        disk.write_file(known_path, [known.encode()], self.archive.tmp)

    def _learn(self, original: _Original, redactor: Redactor) -> BatchRedactor:
        """The first pass over one file. Returns what makes the second."""
        flagged_path = self.archive.cache / original.key
        try:
            flagged = load_checked(flagged_path.read_bytes())["flagged"]
        except (FileNotFoundError, ValueError, TypeError, KeyError):
            batches = BatchRedactor(redactor)
            for batch in read_parquet(_checked(original.path)):
                batches.learn(batch)
            flagged = orjson.loads(orjson.dumps(batches.flagged, default=sorted))
            text = dump_checked({"flagged": flagged})
            disk.write_file(flagged_path, [text], self.archive.tmp)
            return batches
        batches = BatchRedactor(redactor, flagged)
        if flagged:
            for batch in read_parquet(original.path, list(flagged)):
                batches.learn_flagged(batch)
        return batches

    def _write(self, original: _Original, batches: BatchRedactor) -> Path:
        self.archive.check_space()
        draft = disk.temporary_name(self.archive.tmp)
        with disk.create(draft) as file:
            write_parquet(map(batches.redact, read_parquet(_checked(original.path))), file)
        seal(draft)
        name = f"{original.key}-{os.urandom(4).hex()}.parquet"
        copy = self.archive.tables / original.table / name
        disk.make_folder(copy.parent)
        return draft.replace(copy)


def _checked(path: Path) -> Path:
    if not is_sound(path):
        raise damaged_tables(path)
    return path


def _is_clean(copy: Path, redactor: Redactor) -> bool:
    """Whether none of the known secrets stands in it."""
    batches = BatchRedactor(redactor)
    return not any(any(batches.findings(batch)) for batch in read_parquet(copy))


def _with_progress(
    originals: list[_Original], stage: str, progress: Progress
) -> Iterator[_Original]:
    done_bytes, total_bytes = 0, sum(original.size_bytes for original in originals)
    for original in originals:
        progress(stage, done_bytes, total_bytes)
        yield original
        done_bytes += original.size_bytes


def _token(originals: list[_Original]) -> str:
    """What the copy's manifest records of the files that it was made from."""
    return _digest([original.key for original in originals])


def _digest(value: object) -> str:
    return hashlib.sha256(orjson.dumps(value)).hexdigest()[:20]


def _explain(error: Exception) -> HindlogError:
    if isinstance(error, HindlogError):
        return error
    return HindlogError(f"Cannot read the tables to redact them: {error}. Run `hindlog rebuild`.")
