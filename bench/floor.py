"""The least that any archiver does, in one process: SHA-256, orjson on each line, zstd level 3."""

import hashlib
import sys
from pathlib import Path

import orjson
import zstandard

if __name__ == "__main__":
    compressor = zstandard.ZstdCompressor(level=3)
    for path in Path(sys.argv[1]).rglob("*.jsonl"):
        data = path.read_bytes()
        hashlib.sha256(data).digest()
        compressor.compress(data)
        for line in data.split(b"\n"):
            try:  # noqa: SIM105  (a context manager for each line would raise the floor)
                orjson.loads(line)
            except orjson.JSONDecodeError:
                pass
