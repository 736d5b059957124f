"""The lines of edits and patches as the cache stores them, which is most of its size.

Each is a small zstd frame. Once there are many, a dictionary of their common text makes them a
quarter smaller.
"""

import sqlite3

import zstandard

FEWEST_SAMPLES = 500
_MOST_SAMPLES = 1500
_LARGEST_SAMPLE_BYTES = 10_000
_DICTIONARY_BYTES = 128 << 10
_SHRUNK_LEVEL = 9
_COMPRESSOR = zstandard.ZstdCompressor(level=3)  # quick, since `shrink` packs them again


def pack_lines(added: bytes, removed: bytes) -> bytes:
    """Two texts of normalised lines. A space parts them, since neither can hold one."""
    return _COMPRESSOR.compress(b"%b %b" % (added, removed))


class LineReader:
    """Unpacks one cache's lines, whether or not `shrink` has come to them."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._plain = zstandard.ZstdDecompressor()
        self._with_dictionary = zstandard.ZstdDecompressor(dict_data=_dictionary(db))

    def unpack(self, data: bytes) -> tuple[bytes, bytes]:
        """The added lines, and the removed."""
        try:
            text = (self._with_dictionary if _is_shrunk(data) else self._plain).decompress(data)
        except zstandard.ZstdError as error:
            raise sqlite3.DatabaseError(str(error)) from None
        added, _, removed = text.partition(b" ")
        return added, removed


def shrink(db: sqlite3.Connection) -> None:
    """Pack all lines again with the dictionary, which is made as soon as there are enough."""
    if (dictionary := _dictionary(db) or _train(db)) is None:
        return
    plain = zstandard.ZstdDecompressor()
    compressor = zstandard.ZstdCompressor(level=_SHRUNK_LEVEL, dict_data=dictionary)
    db.create_function("is_shrunk", 1, _is_shrunk)
    db.create_function("shrunk", 1, lambda data: compressor.compress(plain.decompress(data)))
    for table in ("edits", "patches"):
        db.execute(
            f"UPDATE {table} SET lines = shrunk(lines) WHERE lines NOT NULL AND NOT is_shrunk(lines)"
        )


def _is_shrunk(data: bytes) -> bool:
    return bool(zstandard.get_frame_parameters(data).dict_id)


def _dictionary(db: sqlite3.Connection) -> zstandard.ZstdCompressionDict | None:
    row = db.execute("SELECT data FROM dictionary").fetchone()
    return zstandard.ZstdCompressionDict(row[0]) if row else None


def _train(db: sqlite3.Connection) -> zstandard.ZstdCompressionDict | None:
    """From patches alone, so that nothing of a session stays behind when it is dropped."""
    ask = "SELECT lines FROM patches WHERE length(lines) < ? LIMIT ?"  # their ids are in no order
    rows = db.execute(ask, (_LARGEST_SAMPLE_BYTES, _MOST_SAMPLES)).fetchall()
    if len(rows) < FEWEST_SAMPLES:
        return None
    try:
        samples: list[bytes | bytearray | memoryview] = [
            zstandard.decompress(data) for (data,) in rows
        ]
        # To search for better parameters than these takes many times as long.
        dictionary = zstandard.train_dictionary(
            _DICTIONARY_BYTES, samples, k=500, d=8, steps=1, split_point=1.0
        )
    except zstandard.ZstdError:  # they have too little text
        return None
    db.execute("INSERT INTO dictionary VALUES (?)", (dictionary.as_bytes(),))
    return dictionary
