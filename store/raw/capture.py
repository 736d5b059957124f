"""Saving content so that only new bytes are stored."""

import hashlib
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import BinaryIO, NamedTuple, Protocol

from hindlog.base.streams import chunks_of, prefix_hashes
from hindlog.store.raw.catalog import Catalog
from hindlog.store.raw.objects import WINDOW_BYTES
from hindlog.store.raw.versions import Version

_MAX_BASES = 16


class Content(NamedTuple):
    """Saved bytes and their recipe: the fields of a Version that do not depend on its source."""

    sha256: str
    size_bytes: int
    objects: tuple[str, ...]
    object_sizes: tuple[int, ...]
    stored_bytes: int

    @classmethod
    def of(cls, version: Version) -> "Content":
        return cls(version.sha256, version.size_bytes, version.objects, version.object_sizes, 0)

    def is_that_of(self, version: Version) -> bool:
        """Whether the version has these bytes, in these objects."""
        same_bytes = self.sha256 == version.sha256 and self.size_bytes == version.size_bytes
        return same_bytes and self.objects == version.objects

    def can_grow(self) -> bool:
        """Whether a tail can follow its recipe, which after a compaction may run past its end."""
        return 0 < self.size_bytes == sum(self.object_sizes)


class Saved(NamedTuple):
    content: Content
    new_bytes: int
    """How much of it the archive did not hold, uncompressed."""
    appended: bool


class _Digest(Protocol):
    def update(self, data: bytes, /) -> None: ...
    def hexdigest(self) -> str: ...


class ContentSaver:
    """Saves content for one run, from any number of threads. The caller journals it."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        # What this run has saved. The catalog learns of it only when the caller commits.
        self._saved_now: dict[str, Content] = {}
        self._saved_now_in_slot: dict[tuple[str, str], list[Content]] = defaultdict(list)
        # Copies of one file are saved one after the other, so that the second finds the first.
        self._slot_locks = [threading.Lock() for _ in range(61)]

    def save(
        self, agent: str, slot: str, open_content: Callable[[], BinaryIO], expected_bytes: int
    ) -> Saved:
        """Save a file. If it starts with a version of the same slot, only the tail is stored.

        Say that the slot has versions of 100 and 150 bytes, and the file now has 200. Its first 100
        and 150 bytes are hashed. If the longer one matches, that is the base, and the other 50 bytes
        become a new object. If only the shorter one does, the file is opened again to store all that
        follows byte 100. If neither does, it is stored whole.
        """
        with self._slot_locks[hash(slot) % len(self._slot_locks)]:
            known = map(self._catalog.readable, self._catalog.in_slot(agent, slot)[-_MAX_BASES:])
            bases = [Content.of(version) for version in known if version]
            bases += self._saved_now_in_slot[agent, slot]
            bases = sorted(filter(Content.can_grow, bases), key=lambda base: base.size_bytes)
            while True:
                with open_content() as stream:
                    base, digest = _longest_prefix(stream, bases)
                    if not bases or base is bases[-1]:
                        tail = chunks_of(stream, chunk_bytes=WINDOW_BYTES)
                        saved = self._store(base, digest, tail, expected_bytes)
                        self._saved_now_in_slot[agent, slot].append(saved.content)
                        return saved
                # Reading went past the end of the match. The file may change again before the
                # second pass, so that pass checks the prefix anew.
                bases = [base] if base else []

    def extend(self, base: Version | None, tail: Iterable[bytes], expected_bytes: int) -> Saved:
        """Save `base` followed by `tail`."""
        digest = hashlib.sha256()
        if not base:
            return self._store(None, digest, tail, expected_bytes)
        content = Content.of(self._catalog.readable(base) or base)
        with self._catalog.open(base, check_hash=False) as stream:
            if not content.can_grow():
                return self._store(None, digest, chain(chunks_of(stream), tail), expected_bytes)
            for chunk in chunks_of(stream):
                digest.update(chunk)
        return self._store(content, digest, tail, expected_bytes)

    def _store(
        self, base: Content | None, digest: _Digest, tail: Iterable[bytes], expected_bytes: int
    ) -> Saved:
        """Store the tail, unless the archive has the whole content. `digest` has been fed `base`."""
        objects = self._catalog.objects
        if base:
            tail, expected_bytes = _hashing(tail, digest), expected_bytes - base.size_bytes
        with objects.stage(tail, expected_bytes) as staged:
            if base and not staged.size_bytes:
                return Saved(base._replace(stored_bytes=0), new_bytes=0, appended=False)
            sha256 = digest.hexdigest() if base else staged.sha256
            if known := self._known(sha256):
                return Saved(known._replace(stored_bytes=0), new_bytes=0, appended=False)
            objects.keep(staged)
        before = base or Content("", 0, (), (), 0)
        content = self._saved_now[sha256] = Content(
            sha256,
            before.size_bytes + staged.size_bytes,
            (*before.objects, staged.sha256),
            (*before.object_sizes, staged.size_bytes),
            staged.stored_bytes,
        )
        return Saved(content, new_bytes=staged.size_bytes, appended=bool(base))

    def _known(self, sha256: str) -> Content | None:
        found = map(self._catalog.readable, self._catalog.with_content(sha256))
        return self._saved_now.get(sha256) or next((Content.of(v) for v in found if v), None)


def _longest_prefix(stream: BinaryIO, bases: list[Content]) -> tuple[Content | None, _Digest]:
    """Read as far as the last base, and find the longest that the stream starts with."""
    digest = hashlib.sha256()
    hashes = set(prefix_hashes(stream, (base.size_bytes for base in bases), digest))
    return next((base for base in reversed(bases) if base.sha256 in hashes), None), digest


def _hashing(chunks: Iterable[bytes], digest: _Digest) -> Iterator[bytes]:
    for chunk in chunks:
        digest.update(chunk)
        yield chunk
