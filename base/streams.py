"""Reading zstd frames as a stream that fails, rather than ends, when they are cut short."""

from __future__ import annotations

import hashlib
import io
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, BinaryIO

import zstandard

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

# With larger chunks the allocator keeps handing pages back to the system and faulting them in again.
CHUNK_BYTES = 1 << 18
# zstd can expand input 30,000 times, so it is fed small pieces to bound the output.
_FEED_BYTES = 4096
_MOST_IDLE_BYTES = 8 << 20
_idle_decompressor: deque[zstandard.ZstdDecompressor] = deque(maxlen=1)


class BadFrame(OSError):
    """The bytes are not whole zstd frames."""


@contextmanager
def _decompressor() -> Iterator[zstandard.ZstdDecompressor]:
    """One is kept for the next file, as a new one's window is slow to touch."""
    try:
        context = _idle_decompressor.pop()
    except IndexError:
        context = zstandard.ZstdDecompressor(max_window_size=1 << 31)
    try:
        yield context
    finally:
        if context.memory_size() <= _MOST_IDLE_BYTES:
            _idle_decompressor.append(context)


def decode_frames(file: BinaryIO, feed_bytes: int = _FEED_BYTES) -> Generator[bytes, None, None]:
    """Decode all frames of a file, and close it."""
    decoder = None
    with file, _decompressor() as context:
        while data := file.read(feed_bytes):
            while data:
                decoder = decoder or context.decompressobj()
                try:
                    yield decoder.decompress(data)
                except zstandard.ZstdError as error:
                    raise BadFrame(f"damaged zstd data ({error})") from None
                data = b""
                if decoder.eof:
                    data, decoder = decoder.unused_data, None
    if decoder:
        raise BadFrame("the zstd data is cut short")


class _Chunks(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: WriteableBuffer) -> int:
        while not self._rest:
            chunk = next(self._chunks, None)
            if chunk is None:
                return 0
            self._rest = memoryview(chunk)
        view = memoryview(buffer)
        count = min(len(view), len(self._rest))
        view[:count] = self._rest[:count]
        self._rest = self._rest[count:]
        return count

    def close(self) -> None:
        if isinstance(self._chunks, Generator):
            self._chunks.close()
        super().close()


def as_stream(chunks: Iterable[bytes]) -> BinaryIO:
    """A readable, unseekable file over chunks of bytes."""
    return io.BufferedReader(_Chunks(iter(chunks)), 1 << 17)


def open_frames(file: BinaryIO) -> BinaryIO:
    return as_stream(decode_frames(file))


def chunks_of(
    stream: BinaryIO, limit_bytes: int | None = None, chunk_bytes: int = CHUNK_BYTES
) -> Iterator[bytes]:
    """Read to the end, or up to a limit."""
    left = 1 << 62 if limit_bytes is None else limit_bytes
    while left and (chunk := stream.read(min(left, chunk_bytes))):
        left -= len(chunk)
        yield chunk


def skip(stream: BinaryIO, limit_bytes: int | None = None) -> None:
    """Read as `chunks_of` does and keep nothing, for a stream that cannot seek."""
    for _ in chunks_of(stream, limit_bytes):
        pass


def prefix_hashes(stream: BinaryIO, sizes: Iterable[int], digest: Any = None) -> list[str]:
    """The SHA-256 of the first so many bytes, for each of some rising sizes, in one pass.

    For `abcde` and the sizes 2 and 5, these are the hashes of `ab` and of `abcde`. A `digest` that
    is given has been fed all that was read, so the caller can go on with it.
    """
    digest = digest or hashlib.sha256()
    hashes, position = [], 0
    for size in sizes:
        for chunk in chunks_of(stream, size - position):
            digest.update(chunk)
        position = size
        hashes.append(digest.hexdigest())
    return hashes
