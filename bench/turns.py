"""Adding turns to a Claude Code transcript, as a session that goes on would."""

import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import orjson

Record = dict[str, object]


@contextmanager
def latest_session(corpus: Path) -> Iterator[Path]:
    """Its transcript, to append to. It is put back as it was."""
    path = max(corpus.glob(".claude/projects/*/*.jsonl"), key=os.path.getmtime)
    before = path.stat()
    try:
        yield path
    finally:
        os.truncate(path, before.st_size)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def append(path: Path, records: list[Record], **fields: str) -> None:
    with path.open("ab") as file:
        for record in records:
            own = {
                "uuid": str(uuid.uuid4()),
                "sessionId": path.stem,
                "timestamp": stamp(time.time()),
            }
            file.write(b"\n" + orjson.dumps(own | record | fields))


def stamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def _message(role: str, **block: object) -> Record:
    message: Record = {"role": role, "content": [block]}
    if role == "assistant":
        message |= {"id": uuid.uuid4().hex, "usage": {"input_tokens": 9, "output_tokens": 900}}
    return {"type": role, "message": message}


def talk() -> list[Record]:
    """A prompt and a reply, each of 2,000 characters that do not repeat."""
    return [_message(r, type="text", text=os.urandom(1000).hex()) for r in ("user", "assistant")]


def writing(file: Path) -> list[Record]:
    """A turn that wrote this file."""
    (prompt, reply), call_id, text = talk(), f"toolu_{uuid.uuid4().hex}", file.read_text()
    arguments = {"file_path": str(file), "content": text}
    call = _message("assistant", type="tool_use", id=call_id, name="Write", input=arguments)
    result = _message("user", type="tool_result", tool_use_id=call_id, content="File created")
    result["toolUseResult"] = {"type": "create", "filePath": str(file), "content": text}
    return [prompt, call, result, reply]
