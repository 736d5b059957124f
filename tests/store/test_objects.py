"""An object is decoded and compared before it is kept, whether it came whole or in chunks."""

import hashlib
from types import SimpleNamespace

import pytest
import zstandard

from hindlog.base.errors import Damaged
from hindlog.store.archive import Archive
from hindlog.store.raw import objects


@pytest.fixture
def store(tmp_path):
    archive = Archive(tmp_path / "archive")
    with archive.writing():
        yield objects.Objects(archive)


@pytest.mark.parametrize("chunks", [[], [b"", b"tax\n" * 50_000], [b"tax\n", b"", b"rate\n", b"!"]])
def test_an_object_is_one_frame_with_a_checksum(store, chunks):
    content = b"".join(chunks)
    with store.stage(chunks) as staged:
        store.keep(staged)
    assert (staged.sha256, staged.size_bytes) == (hashlib.sha256(content).hexdigest(), len(content))
    frame = store.path(staged.sha256).read_bytes()
    assert zstandard.get_frame_parameters(frame).has_checksum
    assert zstandard.ZstdDecompressor().decompressobj().decompress(frame) == content


@pytest.mark.parametrize("chunks", [[b"tax rate"], [b"tax ", b"rate"]])
def test_a_frame_that_decodes_to_other_bytes_is_refused(store, monkeypatch, chunks):
    sound = zstandard.ZstdCompressor()

    def stream():
        real = sound.compressobj()
        return SimpleNamespace(compress=lambda data: real.compress(data.upper()), flush=real.flush)

    faulty = SimpleNamespace(compress=lambda data: sound.compress(data.upper()), compressobj=stream)
    codec = objects._Codec(faulty, zstandard.ZstdDecompressor())
    monkeypatch.setattr(objects, "_new_codec", lambda *_: codec)
    with pytest.raises(Damaged, match="wrong bytes"), store.stage(chunks):
        pass
