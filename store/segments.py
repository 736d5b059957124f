"""The two logs, `journal/` and `facts/`. A log is a set of JSON records, kept in segments.

A segment is a compressed file of records that never changes. Each machine writes only under its own
name, so merging two archives is copying files.
"""

import hashlib
import json
import math
import re
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from hindlog.base import disk
from hindlog.base.errors import Damaged
from hindlog.store.hosts import HOST_NAME
from hindlog.store.spares import Spares

Record = dict[str, Any]

SEGMENT_NAME = re.compile(r"\d{8}T\d{6}Z-([0-9a-f]{16})\.jsonl\.zst")
_MAX_SEGMENTS = 12
_SMALL_BYTES = 256 << 10


def decode_segment(name: str, data: bytes) -> list[Record]:
    """The records in a segment's bytes, checked against the hash in its name."""
    text = segment_text(name, data)
    try:
        records = [load_record(line) for line in text.split(b"\n") if line]
    except (ValueError, RecursionError) as error:
        raise Damaged(f"The segment {name} is damaged: {error}.") from None
    return [record for record in records if isinstance(record, dict)]


def segment_text(name: str, data: bytes) -> bytes:
    """A segment's lines. Raises Damaged unless they match the hash in its name."""
    import io

    from hindlog.base.streams import BadFrame, decode_frames

    try:
        text = b"".join(decode_frames(io.BytesIO(data)))
    except BadFrame as error:
        raise Damaged(f"The segment {name} is damaged: {error}.") from None
    if not name.endswith(f"-{hashlib.sha256(text).hexdigest()[:16]}.jsonl.zst"):
        raise Damaged(f"The segment {name} is damaged: it does not match the hash in its name.")
    return text


def load_record(line: bytes) -> Any:
    import orjson

    try:
        return orjson.loads(line)
    except orjson.JSONDecodeError:  # a path that is not UTF-8
        return json.loads(line)


def _dump(record: Record) -> bytes:
    import orjson

    try:
        return orjson.dumps(record)
    except orjson.JSONEncodeError:
        return json.dumps(record, separators=(",", ":")).encode()


class Log:
    """The segments in one folder. They are named `<host>/<file>`. Writing needs the lock."""

    def __init__(self, folder: Path, spares: Spares) -> None:
        self.folder = folder
        self._spares = spares

    def segments(self, host: str | None = None) -> list[str]:
        hosts = [host] if host else filter(HOST_NAME.fullmatch, disk.list_folder(self.folder))
        return [
            f"{host}/{name}"
            for host in hosts
            for name in disk.list_folder(self.folder / host)
            if SEGMENT_NAME.fullmatch(name)
        ]

    def read(self, segment: str) -> list[Record]:
        """Raises Damaged, or FileNotFoundError if a writer merged the segment away meanwhile."""
        path = self.folder / segment
        return decode_segment(str(path), path.read_bytes())

    def read_all(self) -> list[Record]:
        """Every host's records, repeats included. Safe while a writer merges segments."""
        while True:
            segments = self.segments()
            try:
                return [record for segment in segments for record in self.read(segment)]
            except FileNotFoundError:
                if segments == self.segments():
                    raise

    def append(self, host: str, records: Iterable[Record]) -> str | None:
        """Write a segment durably, and return its name; None if there are no records."""
        import zstandard

        # Adding the newline copies each line out of orjson's buffer, which is far larger.
        text = b"".join(dict.fromkeys(_dump(record) + b"\n" for record in records))
        if not text:
            return None
        stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        segment = f"{host}/{stamp}-{hashlib.sha256(text).hexdigest()[:16]}.jsonl.zst"
        data = zstandard.ZstdCompressor(level=6, write_checksum=True).compress(text)
        if zstandard.decompress(data) != text:
            raise Damaged("Compression gave wrong bytes. Check this machine's memory.")
        self._spares.write_with_spare(self.folder / segment, data)
        return segment

    def replace(self, host: str, old: Sequence[str], records: Iterable[Record]) -> str | None:
        """Write one segment in place of others."""
        new = self.append(host, records)
        for segment in old:
            if segment != new:
                self._spares.drop(self.folder / segment)
                (self.folder / segment).unlink(missing_ok=True)
        return new

    def merge(
        self,
        host: str,
        prune: Callable[[list[Record]], Iterable[Record]] = list,
        most_bytes: float = math.inf,
    ) -> tuple[list[str], str | None]:
        """Join a host's small segments once there are many. Returns the old names and the new.

        `prune` may drop records that others among them outdate. At most `most_bytes` are joined,
        as stored, and a segment of over half that is left as it is for good.
        """
        sizes = {each: (self.folder / each).stat().st_size for each in self.segments(host)}
        segments = [each for each in sizes if sizes[each] <= most_bytes / 2]
        if len(segments) <= _MAX_SEGMENTS:
            return [], None
        segments.sort(key=sizes.__getitem__)
        while sum(sizes[each] for each in segments) > most_bytes:
            segments.pop()
        # A large segment is rewritten only when as much again has come, which bounds the work.
        while sizes[segments[-1]] > max(_SMALL_BYTES, sum(sizes[s] for s in segments[:-1])):
            segments.pop()
            if len(segments) < 2:
                return [], None
        records = [record for segment in sorted(segments) for record in self.read(segment)]
        return segments, self.replace(host, segments, prune(records))
