"""Timing commands, each in a scratch HOME with a cleared environment."""

import os
import shutil
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from grow import AGENT_FOLDERS

_PEER_SETTINGS = {
    "AGENTSVIEW_NO_DAEMON": "1",
    "AGENTSVIEW_TELEMETRY_ENABLED": "0",
    "AGENTSVIEW_DISABLE_UPDATE_CHECK": "1",
}


class Cost(NamedTuple):
    wall: float
    cpu: float
    memory_bytes: float
    """The peak of all its processes together, if it was watched."""


class Home:
    """A scratch HOME whose agent folders are links to a corpus. Tools keep their own data in it."""

    def __init__(self, path: Path, corpus: Path) -> None:
        self.path, self._corpus = path, corpus
        self.archive = path / "archive"
        self.reset()

    def reset(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        self.path.mkdir(parents=True)
        for folder in AGENT_FOLDERS:
            if (self._corpus / folder).is_dir():
                (self.path / folder).parent.mkdir(parents=True, exist_ok=True)
                (self.path / folder).symlink_to(self._corpus / folder)

    def hindlog(self, *args: object, watch_memory: bool = False) -> Cost:
        program = Path(sys.executable).with_name("hindlog")
        return self.run([program, "--archive", self.archive, *args], watch_memory=watch_memory)

    def isolated(self, argv: Sequence[object]) -> list[str]:
        """The command in this home. On Linux every command, ours too, runs with no network."""
        env = {"HOME": str(self.path), "PATH": os.environ["PATH"], **_PEER_SETTINGS}
        offline = ["unshare", "-rn"] if sys.platform == "linux" else []
        return [*offline, "env", "-i", *map("=".join, env.items()), *map(str, argv)]

    def run(self, argv: Sequence[object], *, watch_memory: bool = False) -> Cost:
        command = self.isolated(argv)
        with (self.path / "output").open("w+b") as output:
            started = time.perf_counter()
            process = subprocess.Popen(command, cwd=self.path, stdout=output, stderr=output)
            peaks = watch(process) if watch_memory else [0]
            _, status, usage = os.wait4(process.pid, 0)
            wall = time.perf_counter() - started
            process.returncode = os.waitstatus_to_exitcode(status)
            if process.returncode:
                output.seek(0)
                raise SystemExit(
                    f"{command} failed:\n{output.read()[-2000:].decode(errors='replace')}"
                )
        return Cost(wall, usage.ru_utime + usage.ru_stime, max(peaks))


def watch(process: "subprocess.Popen[bytes]") -> list[int]:
    """A list that fills, until the process has ended, with the memory of all its processes."""
    samples = [0]

    def sample() -> None:
        while process.returncode is None:
            with suppress(OSError):
                samples.append(_resident_bytes(process.pid))
            time.sleep(0.02)

    threading.Thread(target=sample, daemon=True).start()
    return samples


def _resident_bytes(pid: int) -> int:
    """With its children. One that has yet to start its program shows its parent's memory again."""
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    threads = Path(f"/proc/{pid}/task").iterdir()
    children = [child for thread in threads for child in (thread / "children").read_text().split()]
    started = (int(child) for child in children if _program(child) != _program(pid))
    return pages * os.sysconf("SC_PAGE_SIZE") + sum(map(_resident_bytes, started))


def _program(pid: int | str) -> bytes:
    return Path(f"/proc/{pid}/cmdline").read_bytes()


def in_turn(runs: int, *commands: Callable[[], Cost]) -> list[Cost]:
    """Run the commands one after the other, several times over. Returns each one's medians."""
    rounds = [[command() for command in commands] for _ in range(runs)]
    return [
        Cost(*map(statistics.median, zip(*costs, strict=True)))
        for costs in zip(*rounds, strict=True)
    ]


def allocated_bytes(folder: Path) -> int:
    return sum(path.lstat().st_blocks * 512 for path in [folder, *folder.rglob("*")])


def show(what: str, ours: float, unit: str, beside: str = "", theirs: float | None = None) -> None:
    """Print one row of a Markdown table."""
    other = f"{beside}: {theirs:.3g} {unit} | {ours / theirs:.3g}" if theirs else f"{beside} |"
    print(f"| {what} | {ours:.3g} {unit} | {other} |", flush=True)


def heading(title: str) -> None:
    print(f"\n| {title} | hindlog | Beside | Ratio |\n|---|---|---|---|", flush=True)
