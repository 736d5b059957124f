"""Raw bytes, in zstd frames named by the hash of their content."""

import hashlib
import io
import os
import re
import threading
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from itertools import chain
from pathlib import Path
from typing import BinaryIO, NamedTuple

import zstandard

from hindlog.base import disk
from hindlog.base.errors import Damaged
from hindlog.base.streams import BadFrame, as_stream, decode_frames
from hindlog.store.archive import Archive
from hindlog.store.raw.versions import Version

SHA256 = re.compile("[0-9a-f]{64}")
MISSING = "the file is missing"
WINDOW_BYTES = 1 << 22
"""How far back zstd usually looks. Content that comes as one chunk, up to this size, is quickest."""
_WRONG_BYTES = "Compression gave wrong bytes. Check this machine's memory."

# Level 3 would save a second of CPU time on 351 MB of transcripts, and add over 2 MB.
_FAST_LEVEL, _TIGHT_LEVEL = 5, 7
_SMALL_BYTES = 1 << 20

# A long window takes up to 140 MB, so there are only two at once, whatever the number of cores.
_long_windows = threading.Semaphore(2)


class _Codec(NamedTuple):
    compressor: zstandard.ZstdCompressor
    decompressor: zstandard.ZstdDecompressor


class Staged(NamedTuple):
    """An object that is written and checked, but has no name yet."""

    sha256: str
    size_bytes: int
    stored_bytes: int
    file: BinaryIO


def object_name(sha256: str) -> str:
    """An object's path under the archive. Few folders, as each one costs a block and a sync."""
    return f"objects/{sha256[0]}/{sha256}.zst"


class Objects:
    """An archive's objects. Any number of threads may use it."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._unsynced: set[Path] = set()
        self._idle_codecs: dict[tuple[int, bool], list[_Codec]] = defaultdict(list)

    def path(self, sha256: str) -> Path:
        return self._archive.path / object_name(sha256)

    def has(self, names: Iterable[str]) -> bool:
        return all(self.path(name).is_file() for name in names)

    def names(self) -> Iterator[str]:
        folder = self._archive.path / "objects"
        for prefix in disk.list_folder(folder):
            for name in disk.list_folder(folder / prefix):
                sha256, _, suffix = name.partition(".")
                if suffix == "zst" and SHA256.fullmatch(sha256) and sha256[0] == prefix:
                    yield sha256

    def fault(self, sha256: str) -> str | None:
        """Read an object, and say what is wrong with it, if anything."""
        digest = hashlib.sha256()
        try:
            for chunk in decode_frames(self.path(sha256).open("rb")):
                digest.update(chunk)
        except FileNotFoundError:
            return MISSING
        except OSError as error:
            return error.strerror or str(error)
        return None if digest.hexdigest() == sha256 else "it does not match its hash"

    @contextmanager
    def stage(
        self, chunks: Iterable[bytes], expected_bytes: int = 0, *, tight: bool = False
    ) -> Iterator[Staged]:
        """Compress, decode again and compare. Unless it is kept, the result is thrown away.

        `tight` saves a tenth of the space for three times the work.
        """
        level = _TIGHT_LEVEL if tight else _FAST_LEVEL
        self._archive.check_space()
        temporary = disk.temporary_name(self._archive.tmp)
        try:
            with disk.create(temporary) as file:
                with self._codec(level, expected_bytes > WINDOW_BYTES) as codec:
                    sha256, size_bytes = _compress(chunks, file, codec)
                yield Staged(sha256, size_bytes, file.tell(), file)
        finally:
            temporary.unlink(missing_ok=True)

    @contextmanager
    def _codec(self, level: int, long: bool) -> Iterator[_Codec]:
        """Codecs are used again until the next `sync`, because a new one's memory is slow to touch."""
        with _long_windows if long else nullcontext():
            try:
                codec = self._idle_codecs[level, long].pop()
            except IndexError:
                codec = _new_codec(level, long)
            yield codec
            self._idle_codecs[level, long].append(codec)

    def keep(self, staged: Staged) -> None:
        """Give a staged object its name. Call `sync` before anything points to it.

        A file of that name is replaced: it has the same content, unless it is damaged.
        """
        disk.sync_file(staged.file)
        staged.file.close()
        path = self.path(staged.sha256)
        disk.make_folder(path.parent)
        disk.rename(staged.file.name, path)
        self._unsynced.add(path.parent)

    def sync(self) -> None:
        self._idle_codecs.clear()
        while self._unsynced:
            disk.sync_folder(self._unsynced.pop())

    def remove(self, sha256: str) -> int:
        """Delete an object and return its size. Only `forget` and compaction may."""
        path = self.path(sha256)
        try:
            size_bytes = path.stat().st_size
            path.unlink()
        except FileNotFoundError:
            return 0
        return size_bytes

    def open(self, version: Version, *, check_hash: bool = True) -> BinaryIO:
        """A version's content. Reading raises Damaged, at the latest on reaching the end.

        Without `check_hash`, damage is still caught by the length and zstd's own checksums.
        Raises FileNotFoundError if an object is missing.
        """
        with ExitStack() as stack:
            # All are opened now, so that a compaction cannot take one away in mid-read.
            files = [stack.enter_context(_hold(self.path(name))) for name in version.objects]
            if sum(version.object_sizes) != version.size_bytes:
                check_hash = True  # reading stops short of the frame's end, where its checksum is
            chunks = _content(version, files, stack.pop_all(), check_hash)
            next(chunks)  # from here on, closing the stream closes the files
            return as_stream(chunks)


class _InMemory(io.BytesIO):
    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file.read())
        self.name = file.name


def _hold(path: Path) -> BinaryIO:
    """An object's bytes, safe from its deletion.

    A small one is read at once and closed. A session that grew over many runs has dozens of those,
    several sessions are read at a time, and macOS lets a process open only 256 files.
    """
    file = path.open("rb")
    if os.fstat(file.fileno()).st_size > _SMALL_BYTES:
        return file
    try:
        small = _InMemory(file)
    except OSError:
        return file  # reading it again fails where that is reported as damage
    file.close()
    return small


def _content(
    version: Version, files: Sequence[BinaryIO], stack: ExitStack, check_hash: bool
) -> Iterator[bytes]:
    """Decode the objects up to the version's size. The first chunk is empty: see `Objects.open`."""
    digest = hashlib.sha256()
    left = version.size_bytes
    whole = left == sum(version.object_sizes)
    with stack:
        yield b""
        for file in files:
            try:
                for chunk in decode_frames(file):
                    if not left and not whole:
                        break
                    chunk = chunk if whole else chunk[:left]
                    left -= len(chunk)
                    if left < 0:
                        raise BadFrame("it is longer than recorded")
                    if check_hash:
                        digest.update(chunk)
                    yield chunk
            except OSError as error:
                raise _damaged(version, f"{file.name}: {error}") from None
    if left or (check_hash and digest.hexdigest() != version.sha256):
        raise _damaged(version, "it does not match its hash")


def _damaged(version: Version, cause: str) -> Damaged:
    return Damaged(
        f"The archived copy of {version.path} is damaged ({cause}). Run `hindlog verify --repair`."
    )


def _new_codec(level: int, long: bool) -> _Codec:
    # Images and replayed history repeat far apart in large files. The window is 64 MiB, not the
    # 128 MiB that plain `zstd -d` allows, because writing holds it twice.
    reach = {"window_log": 26, "enable_ldm": True, "ldm_min_match": 256} if long else {}
    # JSON repeats in long runs. Passing over short matches is no worse, and needs half the table.
    search = {"min_match": 6, "hash_log": 18, "search_log": 5} if level == _FAST_LEVEL else {}
    parameters = zstandard.ZstdCompressionParameters.from_level(
        level, **{"window_log": 22, "write_checksum": True, **reach, **search}
    )
    compressor = zstandard.ZstdCompressor(compression_params=parameters)
    return _Codec(compressor, zstandard.ZstdDecompressor())


def _compress(chunks: Iterable[bytes], file: BinaryIO, codec: _Codec) -> tuple[str, int]:
    """Write one frame, proving that it decodes to the chunks. Returns their hash and size."""
    rest = filter(None, chunks)
    first, second = next(rest, b""), next(rest, b"")
    if second:
        return _compress_stream(chain([first, second], rest), file, codec)
    # Given all at once, zstd copies nothing through its windows, and takes a sixth less time.
    file.write(frame := codec.compressor.compress(first))
    if codec.decompressor.decompress(frame) != first:
        raise Damaged(_WRONG_BYTES)
    return hashlib.sha256(first).hexdigest(), len(first)


def _compress_stream(chunks: Iterable[bytes], file: BinaryIO, codec: _Codec) -> tuple[str, int]:
    digest, size_bytes = hashlib.sha256(), 0
    comparison = _Comparison()
    compressor = codec.compressor.compressobj()
    checker = codec.decompressor.stream_writer(comparison, closefd=False)
    for chunk in chunks:
        digest.update(chunk)
        size_bytes += len(chunk)
        comparison.expected.append(chunk)
        file.write(data := compressor.compress(chunk))
        checker.write(data)
    file.write(data := compressor.flush())
    checker.write(data)
    if comparison.expected or comparison.differs:
        raise Damaged(_WRONG_BYTES)
    return digest.hexdigest(), size_bytes


class _Comparison:
    """Takes decoded bytes, and checks them off against the chunks that went into the encoder."""

    def __init__(self) -> None:
        self.expected: deque[bytes] = deque()
        self.differs = False
        self._done_bytes = 0

    def write(self, data: bytes) -> int:
        rest = memoryview(data)
        while rest and self.expected:
            chunk = self.expected[0]
            count = min(len(rest), len(chunk) - self._done_bytes)
            self.differs |= not chunk.startswith(rest[:count], self._done_bytes)
            rest = rest[count:]
            self._done_bytes += count
            if self._done_bytes == len(chunk):
                self.expected.popleft()
                self._done_bytes = 0
        self.differs |= bool(rest)
        return len(data)
