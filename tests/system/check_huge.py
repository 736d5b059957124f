"""Archive and restore transcripts too large for the test suite, watching the memory.

    python tests/system/check_huge.py SCRATCH [CASE...]

It needs 10 GB there, and some minutes.
"""

import base64
import filecmp
import json
import os
import random
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from kit import transcripts as t
from kit.session import path_of, session_id

from hindlog.importers.parsing.jsonl import LONG_LINE_BYTES

LIMIT_BYTES = 500e6
SESSION = session_id(1)


def noise(size_bytes):
    return base64.b64encode(random.randbytes(size_bytes * 3 // 4))


def many_turns(file):
    turn = 0
    while file.tell() < 4e9:
        # A fifth of it cannot be compressed.
        file.write(t.turn(SESSION, turn, noise(3000).decode() + " and → again" * 800))
        turn += 1
    return turn


def long_lines(size_bytes, count, start=b""):
    def write(file):
        for turn in range(count):
            before, after = t.turn(SESSION, turn, "LONG").split(b"LONG")
            file.write(before + start)
            for _ in range(size_bytes >> 20):
                file.write(noise(1 << 20))
            file.write(after)
        file.write(t.turn(SESSION, count))
        return 1 + count

    return write


CASES = {
    "4GB": many_turns,
    "500MB-line": long_lines(500 << 20, 1),
    # One emoji makes Python keep the whole text at four bytes a character.
    "longest-uncut-lines": long_lines(LONG_LINE_BYTES - (1 << 20), 6, "🧾".encode()),
}


def hindlog(home, *args):
    """Run a command. Returns its output and the peak memory of all its processes together."""
    command = [sys.executable, "-m", "hindlog.cli", *map(str, args)]
    env = {"HOME": str(home), "PATH": os.environ["PATH"]}
    process, peak = psutil.Popen(command, env=env, stdout=subprocess.PIPE), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(p.memory_info().rss for p in [process, *process.children(True)]))
        time.sleep(0.01)
    assert process.returncode == 0, args
    return process.stdout.read(), peak


def check(name, folder):
    home, other = folder / "home", folder / "other"
    with path_of(home, SESSION).open("wb") as file:
        prompts = CASES[name](file)
    peaks = [hindlog(home, *args)[1] for args in (["sync"], ["restore", "--all", "--to", other])]
    print(f"{name}: sync {peaks[0] / 1e6:.0f} MB, restore {peaks[1] / 1e6:.0f} MB", flush=True)
    assert filecmp.cmp(path_of(home, SESSION), path_of(other, SESSION), shallow=False)
    answer = hindlog(home, "sql", "--json", "SELECT prompts FROM sessions")[0]
    assert json.loads(answer) == [{"prompts": prompts}]
    assert max(peaks) < LIMIT_BYTES


if __name__ == "__main__":
    scratch = Path(sys.argv[1]).resolve() / f"hindlog-huge-{os.getpid()}"
    for case in sys.argv[2:] or CASES:
        try:
            check(case, scratch)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
