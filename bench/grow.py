"""Making larger corpora from a real one. Copies get fresh ids and dates, so none is a duplicate."""

import hashlib
import math
import os
import re
import shutil
import sqlite3
import subprocess
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from datetime import date, timedelta
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import zstandard

SHIFT_DAYS = 45
AGENT_FOLDERS = (".claude", ".codex", ".local/share/opencode")
_ARCHIVE_SHARE = 0.18  # of the sources' size, with the caches
_TOKEN = re.compile(
    rb"([0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}"
    rb"|\b(?:msg|toolu|req|resp|call|ses|prt|tool|evt)_[0-9A-Za-z_]{3,60}"
    rb"|\b20\d\d-[01]\d-[0-3]\d(?=T)|\b1[5-9]\d{11}\b)"
)


def fresh(token: bytes, copy: int) -> bytes:
    """What an id, a date or a time in milliseconds becomes in one copy. Copy 0 is the original."""
    days = copy % 200 * SHIFT_DAYS
    noise = hashlib.sha256(b"%d%s" % (copy, token)).hexdigest().encode()
    if not copy:
        return token
    if token.isdigit():
        return b"%d" % (int(token) - days * 86_400_000)
    if b"_" in token:
        # Field names such as `tool_use` and `call_id` have no digit.
        return token + noise[:8] if re.search(rb"\d", token) else token
    if len(token) == len("2026-01-01"):
        try:
            return str(date.fromisoformat(token.decode()) - timedelta(days)).encode()
        except ValueError:
            return token
    if token[14:15] == b"7":  # version 7 ids must keep their order
        return token[:24] + noise[:12]
    return b"-".join((noise[:8], noise[8:12], token[14:18], noise[12:16], noise[16:28]))


class Template:
    def __init__(self, data: bytes) -> None:
        self._pieces = _TOKEN.split(data)
        self._tokens = self._pieces[1::2]

    def fill(self, copy: int) -> bytes:
        mapping = {token: fresh(token, copy) for token in set(self._tokens)}
        self._pieces[1::2] = map(mapping.__getitem__, self._tokens)
        return b"".join(self._pieces)


def agent_files(home: Path) -> Iterator[Path]:
    for folder in AGENT_FOLDERS:
        yield from (path for path in sorted((home / folder).rglob("*")) if path.is_file())


def size_of(home: Path) -> int:
    return sum(path.stat().st_size for path in agent_files(home))


def copies_for(each_bytes: int, size_bytes: float) -> int:
    return max(1, math.ceil(size_bytes / each_bytes))


def grow(homes: Sequence[Path], out: Path, size_bytes: float) -> None:
    """Fill `out` with whole copies of the homes, until it is as large as asked."""
    each_bytes = sum(map(size_of, homes))
    copies = range(copies_for(each_bytes, size_bytes))
    if shutil.disk_usage(out.parent).free < (1 + _ARCHIVE_SHARE) * each_bytes * len(copies):
        raise SystemExit(
            f"There is no room in {out.parent} for {size_bytes / 1e9:.1f} GB, archived."
        )
    with ProcessPoolExecutor() as pool:
        for home in homes:
            files = [path for path in agent_files(home) if not path.name.endswith(("-wal", "-shm"))]
            list(pool.map(partial(_copy_file, home, out, copies), files))


def made(path: Path, make: Callable[[Path], None]) -> Path:
    """A folder that `make` fills, unless an earlier run has left it there."""
    if not path.exists():
        shutil.rmtree(unfinished := path.with_name("unfinished"), ignore_errors=True)
        make(unfinished)
        unfinished.rename(path)
    return path


def grown(home: Path, work: Path, size_bytes: float) -> Path:
    make = partial(grow, [home], size_bytes=size_bytes)
    return made(work / f"grown-{size_bytes / 1e9:g}GB", make)


def many_small(home: Path, out: Path, sessions: int, size_bytes: int = 20_000) -> None:
    """So many sessions, each a fresh copy of the first lines of a Claude Code transcript."""
    starts = []
    for path in sorted(home.glob(".claude/projects/*/*.jsonl")):
        with path.open("rb") as file:
            lines = Template(b"".join(file.readlines(size_bytes)))
        starts.append((Template(bytes(path.relative_to(home))), lines, path.stat().st_mtime))
    for number, (name, lines, mtime) in enumerate(islice(cycle(starts), sessions)):
        copy = number // len(starts)
        _write(out / os.fsdecode(name.fill(copy)), lines.fill(copy), mtime, copy)


def add_commits(clone: Path, numbers: range, start: int) -> None:
    """On `main`, a minute apart from the time `start`. Each rewrites one of 1,000 files."""

    def commit(number: int) -> str:
        return (
            "commit refs/heads/main\n"
            f"committer Dev <dev@example.invalid> {start + number * 60} +0000\n"
            f"data <<.\nChange {number}\n.\n"
            + ("from refs/heads/main^0\n" if number and number == numbers.start else "")
            + f"M 644 inline part{number % 50}/file{number % 1000}.py\n"
            f"data <<.\nlimit_{number} = look_up_the_limit({number})\n.\n"
        )

    stream = "".join(map(commit, numbers)).encode()
    subprocess.run(["git", "-C", clone, "fast-import", "--quiet"], input=stream, check=True)


def _copy_file(home: Path, out: Path, copies: range, path: Path) -> None:
    relative = path.relative_to(home)
    if path.suffix == ".db":
        _copy_database(path, out / relative, copies)
        return
    data = path.read_bytes()
    if path.suffix == ".zst":
        data = zstandard.ZstdDecompressor().decompressobj().decompress(data)
    name, content = Template(bytes(relative).removesuffix(b".zst")), Template(data)
    for copy in copies:
        _write(out / os.fsdecode(name.fill(copy)), content.fill(copy), path.stat().st_mtime, copy)


def _write(path: Path, data: bytes, mtime: float, copy: int) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    os.utime(path, (mtime - copy % 200 * SHIFT_DAYS * 86_400,) * 2)


def _copy_database(source: Path, target: Path, copies: range) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with (
        closing(sqlite3.connect(f"{source.as_uri()}?mode=ro", uri=True)) as original,
        closing(sqlite3.connect(target)) as db,
    ):
        original.backup(db)
        for (table,) in original.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
            rows = original.execute(f'SELECT * FROM "{table}"').fetchall()
            for copy in copies[1:] if rows else ():
                add = f'INSERT OR IGNORE INTO "{table}" VALUES ({", ".join("?" * len(rows[0]))})'
                db.executemany(add, ([_fresh_value(v, copy) for v in row] for row in rows))
        db.commit()


def _fresh_value(value: object, copy: int) -> object:
    if isinstance(value, str):
        return Template(value.encode()).fill(copy).decode()
    return int(Template(b"%d" % value).fill(copy)) if isinstance(value, int) else value
