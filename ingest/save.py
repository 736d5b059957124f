"""Saving one source: say what it is, store its new bytes, and make its journal record."""

import io
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, islice
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from hindlog.base.errors import Damaged
from hindlog.base.streams import BadFrame, as_stream, skip
from hindlog.base.text import valid_utf8
from hindlog.importers import sources
from hindlog.importers.interface import Identity, Importer, Source, Trouble
from hindlog.importers.parsing.unpacking import UnpacksTooFar, unpack
from hindlog.ingest.admission.rules import Admission
from hindlog.ingest.discover import Found
from hindlog.store.raw.capture import Content, ContentSaver, Saved
from hindlog.store.raw.catalog import Catalog
from hindlog.store.raw.versions import SIDE, Version

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

NEW, GROWN, CHANGED, UNCHANGED = "new", "grown", "changed", "unchanged"
SKIPPED, VANISHED, UNREADABLE = "skipped", "vanished", "unreadable"
# Of a file that unpacks too far, enough is read to tell whose it is.
_START_BYTES, _START_LINES = 1 << 20, 1000
_BUFFER_BYTES = 1 << 16


class SaveResult(NamedTuple):
    status: str
    versions: tuple[Version, ...] = ()
    """To be journalled."""
    new_bytes: int = 0
    trouble: Trouble | None = None


class SourceFailed(Exception):
    """Reading the source failed, as opposed to writing the archive."""


class SourceSaver:
    """Saves sources for one run, from any number of threads."""

    def __init__(self, catalog: Catalog, due: Sequence[Found]) -> None:
        self._catalog = catalog
        self._saver = ContentSaver(catalog)
        self._host = catalog.archive.host
        self._admission = Admission(catalog)
        self._admission.learn(due, open_content)

    def save(self, importer: Importer, source: Source) -> SaveResult:
        """Raises only if the archive cannot be written."""
        try:
            return self._save(importer, source)
        except SourceFailed as failure:
            cause = failure.__cause__
            assert isinstance(cause, Exception)
            if isinstance(cause, FileNotFoundError):
                return SaveResult(VANISHED)
            if isinstance(cause, BadFrame):
                trouble = Trouble(source.path, "damaged_source", f"{cause}; its bytes are kept")
                return self._save_packed(importer, source, _up_to_damage, trouble)
            if isinstance(cause, UnpacksTooFar):
                trouble = Trouble(source.path, "unpacks_too_far", f"{cause}; its bytes are kept")
                return self._save_packed(importer, source, _first_lines, trouble)
            return SaveResult(UNREADABLE, trouble=sources.unreadable(source.path, cause))

    def note_journalled(self) -> None:
        """Call when all that was saved is in the journal, and no thread is saving."""
        self._saver = ContentSaver(self._catalog)  # the last one remembers each content

    def _save(self, importer: Importer, source: Source) -> SaveResult:
        if source.open and source.path.endswith(".zst"):
            # Only decoding is many times quicker than parsing and storing up to the same refusal.
            with open_content(source) as stream:
                skip(stream)
        trouble = None
        try:
            identity = importer.identify(source, partial(open_content, source))
        except SourceFailed:
            raise
        except Exception as error:  # a parser's fault must never cost a transcript
            if self._admission.mentioned_in(source.name):
                return SaveResult(SKIPPED)
            identity = Identity(SIDE, source.name, source.name)
            trouble = Trouble(source.path, "importer_error", repr(error))
        source = self._admission.sifted(importer, source, identity, open_content)
        return self._store(importer.agent, source, identity)._replace(trouble=trouble)

    def _store(self, agent: str, source: Source, identity: Identity) -> SaveResult:
        """Store the new bytes, and make the version that the caller journals."""
        if not self._admission.admits(agent, identity):
            return SaveResult(SKIPPED)
        slot = valid_utf8(identity.slot or identity.name)
        session_id, parent_id, cwd = (
            text and valid_utf8(text)
            for text in (identity.session_id, identity.parent_id, identity.cwd)
        )
        earlier = self._catalog.at_path(self._host, source.path)
        latest = earlier[-1] if earlier else None
        if source.extend:
            saved = self._save_rows(agent, slot, source, latest)
            if latest:  # a session that is half deleted no longer says where it belongs
                parent_id, cwd = parent_id or latest.parent_id, cwd or latest.cwd
        else:
            saved = self._saver.save(agent, slot, partial(open_content, source), source.size_bytes)
        version = Version(
            host=self._host,
            path=source.path,
            agent=agent,
            name=identity.name,
            slot=slot,
            role=identity.role,
            session_id=session_id or None,
            parent_id=parent_id or None,
            cwd=cwd,
            **saved.content._asdict(),
            mtime_ns=max(0, min(source.mtime_ns, (1 << 63) - 1)),
            # A clock that was set back must not make an older version the newest.
            archived_ns=max(time.time_ns(), latest.archived_ns + 1 if latest else 0),
            redacted=identity.redacted,
            importer=identity.importer,
        )
        if latest and latest.same_identity(version) and saved.content.is_that_of(latest):
            return SaveResult(UNCHANGED)
        if saved.appended:
            status = GROWN
        elif not saved.new_bytes and self._catalog.in_slot(agent, slot):
            status = UNCHANGED  # moved, copied or restored
        else:
            status = CHANGED if latest else NEW
        return SaveResult(status, (version,), saved.new_bytes)

    def _save_rows(self, agent: str, slot: str, source: Source, latest: Version | None) -> Saved:
        """Save a source that is rows of a database, not a file.

        It is archived as a log that grows: the importer is shown the log so far, and yields the rows
        that have changed since. If the database is a copy of one that is archived, nothing is added.
        """
        known = latest or next(reversed(self._catalog.in_slot(agent, slot)), None)
        if known:
            with suppress(Damaged), self._catalog.open(known, check_hash=False) as log:
                tail = _rows(source, log)
                if (first := next(filter(None, tail), None)) is None:
                    return Saved(Content.of(known), new_bytes=0, appended=False)
                if latest:
                    return self._saver.extend(latest, chain([first], tail), 0)
        return self._saver.extend(None, _rows(source, None), source.size_bytes)

    def _save_packed(
        self,
        importer: Importer,
        source: Source,
        read_start: Callable[[str], Iterator[bytes]],
        trouble: Trouble,
    ) -> SaveResult:
        """Keep a `.zst` file that cannot be unpacked whole as it is, and also its start."""
        start = self.save(
            importer, source._replace(open=lambda: as_stream(read_start(source.path)))
        )
        if start.status in (SKIPPED, VANISHED, UNREADABLE):
            return start
        as_is = source._replace(
            path=f"{source.path}#compressed",
            open=partial(sources.open_source, source._replace(open=None)),
        )
        owner = next(iter(start.versions or self._catalog.at_path(self._host, source.path)))
        identity = Identity(SIDE, f"{source.name}.damaged", source.name, owner.session_id)
        try:
            whole = self._store(importer.agent, as_is, identity)
        except SourceFailed:
            whole = SaveResult(VANISHED)
        return start._replace(versions=start.versions + whole.versions, trouble=trouble)


def _up_to_damage(path: str) -> Iterator[bytes]:
    with suppress(BadFrame):
        yield from unpack(path)


def _first_lines(path: str) -> Iterator[bytes]:
    start = io.BytesIO()
    with suppress(BadFrame, UnpacksTooFar):
        for chunk in unpack(path):
            start.write(chunk)
            if start.tell() >= _START_BYTES:
                break
    start.truncate(_START_BYTES)
    start.seek(0)
    yield from islice(start, _START_LINES)


@contextmanager
def _as_source_failure() -> Iterator[None]:
    """Raise any failure to read a source as SourceFailed, so that it does not end the run."""
    try:
        yield
    except (Damaged, SourceFailed):
        raise
    except Exception as error:
        raise SourceFailed from error


def _rows(source: Source, log: BinaryIO | None) -> Iterator[bytes]:
    assert source.extend
    with _as_source_failure():
        yield from source.extend(log)


class _SourceFile(io.RawIOBase):
    """A source that is a file. It fails only with SourceFailed."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._file: BinaryIO | None = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        with _as_source_failure():
            self._file = self._file or sources.open_source(self._source)
            return int(self._file.readinto(buffer))  # type: ignore[attr-defined]

    def close(self) -> None:
        if self._file:
            self._file.close()
        super().close()


def open_content(source: Source) -> BinaryIO:
    """A file's content, or the log that a source's rows would start."""
    if source.extend:
        return as_stream(_rows(source, None))
    return io.BufferedReader(_SourceFile(source), _BUFFER_BYTES)
