"""Run every command on large inputs, and print each one's peak memory and time. Linux only.

    python bench/memory.py CORPUS SCRATCH [--shapes large session history] [--only show export]

The shapes are made from the corpus: an archive of 4.9 GB, one session of 250 MB, and a prompt
history of 200 MB. A peak is the resident memory of all a command's processes together, sampled
every 0.02 s. Two commands run at a time, so compare their CPU time. `viewer.py` measures `serve`.
"""

import argparse
import os
import queue
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import count, cycle
from pathlib import Path

import grow
import orjson
from measure import Home, watch

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from kit.editor import Editor

LIMIT_BYTES = 500e6
LARGE_BYTES, SESSION_BYTES, HISTORY_BYTES = 4.7e9, 250e6, 200e6

# In these, SESSION is the largest session, PR the one with the most calls, FILE the most edited
# file, and OUT a folder that is removed afterwards. The first two lists run side by side.
ASKING = [
    "ls",
    "status",
    "du",
    "prs",
    "cost --by pr",
    "search permission denied",
    "search --all deadlock",
    "search --all --redact permission",
    "show SESSION",
    "show SESSION --full",
    "show SESSION --json",
    "show SESSION --format html",
    "handoff SESSION",
    "why PR --repo REPO",
    "why PR --repo REPO --format html",
    "why FILE --repo REPO",
    "blame FILE --repo REPO",
    "review PR --repo REPO --offline --no-save",
    "lsp",
    "report",
    "sql 'FROM tool_calls' --format parquet",
    "sql 'FROM messages'",
    "sql 'SELECT model, sum(cost_usd) FROM usage GROUP BY 1'",
    "secrets",
    "export --to OUT",
    "export SESSION --format markdown --to OUT",
]
KEEPING = [
    "verify",
    "cat SESSION",
    "restore SESSION --to OUT",
    "fork SESSION --turn last --to OUT --no-import",
    "rewind SESSION --turn last --to OUT --repo REPO",
    "reclaim --older-than 0d --only-copy --dry-run",
    "publish --repo REPO --yes",
    "push copy",
    "--archive OUT pull copy",
    "push vault --key vault.key",
    "--archive OUT pull vault --key vault.key",
    "mcp --prepare",
    "mcp",
]
CHANGING = ["sync --offline", "rebuild", "forget SESSION --with-forks --yes"]
AROUND_A_HISTORY = [
    "status",
    "du",
    "verify",
    "restore SESSION --to OUT",
    "reclaim --older-than 0d --only-copy --dry-run",
    "push copy",
    "forget SESSION --yes",
    "sync --offline",
    "push copy",
    "--archive OUT pull copy",
    "rebuild",
]

_NEVER_STOPPED = ("archive", "link --offline --repo REPO", "mcp --prepare")  # others need them
_TIMED_OUT = 124
_LARGEST_SESSION = "SELECT root_session_id FROM messages GROUP BY 1 ORDER BY count(*) DESC, 1"
_BUSIEST_PULL = """SELECT '#' || number FROM link_calls WHERE number NOT NULL
    GROUP BY 1 ORDER BY count(*) DESC, 1"""
_EDITED_FILES = "SELECT path FROM edits GROUP BY 1 ORDER BY count(*) DESC, 1"
# DuckDB's threads and the workers are as many as on a machine with so many cores.
_WITH_CORES = """import os; os.sched_getaffinity = lambda _: range({})
from hindlog.cli.main import main; main()"""


@dataclass
class Outcome:
    samples: list[int] = field(default_factory=lambda: [0])
    cpu: str = ""
    remark: str = ""


class Runner:
    """Runs commands in one home, and prints a row for each."""

    def __init__(self, home: Home, options: argparse.Namespace) -> None:
        self.home, self._options = home, options
        self.names: dict[str, str] = {}
        self._program = [sys.executable, "-P", "-m", "hindlog.cli"]
        if options.cores:
            self._program[2:] = ["-c", _WITH_CORES.format(options.cores)]

    def column(self, sql: str) -> list[str]:
        self.home.hindlog("sql", "--json", sql)
        rows = orjson.loads((self.home.path / "output").read_bytes())
        return [value for row in rows for value in row.values()]

    def run_chosen(self, lines: list[str]) -> None:
        for line in lines:
            if not self._options.only or set(self._options.only) & set(line.split()):
                self.run(line)

    def run(self, line: str) -> None:
        seconds = 0 if line in _NEVER_STOPPED else self._options.seconds
        program = ["timeout", seconds, *self._program, "--archive", self.home.archive]
        with tempfile.TemporaryDirectory(dir=self.home.path) as folder:
            names = self.names | {"OUT": f"{folder}/out"}
            args = [names.get(word, word) for word in shlex.split(line)]
            drive = {"lsp": self._hover, "mcp": self._call_tools}.get(line, self._wait_for)
            started, outcome = time.perf_counter(), Outcome()
            try:
                drive(self.home.isolated([*program, *args]), outcome)
            except (AssertionError, OSError, ValueError, queue.Empty) as error:
                outcome.remark = f"failed: {error!r:.200}"
            wall = f"{time.perf_counter() - started:.1f} s"
        peak = f"{max(outcome.samples) / 1e6:,.0f} MB"
        peak = f"**{peak}**" if max(outcome.samples) > LIMIT_BYTES else peak
        print(f"| `{line}` | {peak} | {outcome.cpu} | {wall} | {outcome.remark} |", flush=True)

    def _wait_for(self, command: list[str], outcome: Outcome) -> None:
        with tempfile.TemporaryFile() as errors:
            nothing = subprocess.DEVNULL
            process = subprocess.Popen(
                command, cwd=self.home.path, stdin=nothing, stdout=nothing, stderr=errors
            )
            outcome.samples = watch(process)
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            errors.seek(0)
            said = " ".join(errors.read().decode(errors="replace").split())
        outcome.cpu = f"{usage.ru_utime + usage.ru_stime:.1f} s"
        if process.returncode == _TIMED_OUT:
            outcome.remark = "stopped, so a lower bound"
        elif process.returncode:
            outcome.remark = f"exit {process.returncode}: {said[-200:]}"

    def _hover(self, command: list[str], outcome: Outcome) -> None:
        with Editor(command) as editor:
            outcome.samples = watch(editor.process)
            uri = editor.open(Path(self.names["FILE"]))
            for line in list(editor.lenses(uri))[:20]:
                editor.hover(uri, line)

    def _call_tools(self, command: list[str], outcome: Outcome) -> None:
        client = {"name": "bench", "version": "1"}
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
        calls = {
            "search": {"text": "deadlock", "include_tools": True},
            "show": {"session": self.names["SESSION"]},
            "handoff": {"target": self.names["SESSION"]},
            "why": {"target": self.names["PR"], "repo": self.names["REPO"]},
            "sql": {"query": "SELECT output FROM tool_calls ORDER BY ts LIMIT 50"},
        }
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe) as server:
            outcome.samples = watch(server)

            def send(message: dict[str, object]) -> None:
                assert server.stdin and server.stdout
                server.stdin.write(orjson.dumps({"jsonrpc": "2.0", **message}) + b"\n")
                server.stdin.flush()
                if "id" in message:
                    reply = orjson.loads(server.stdout.readline())
                    assert not reply["result"].get("isError"), reply

            send({"id": 0, "method": "initialize", "params": hello})
            send({"method": "notifications/initialized"})
            for name, arguments in calls.items():
                call = {"name": name, "arguments": arguments}
                send({"id": name, "method": "tools/call", "params": call})


def every_command(runner: Runner, corpus: Path) -> None:
    """The home has its sources. `publish` writes to the clone, so that is a copy."""
    repo = shutil.copytree(corpus / "repo", runner.home.path / "repo", symlinks=True)
    runner.names["REPO"] = str(repo)
    is_copied = runner.home.archive.exists()
    runner.run("archive")  # a copy too: it has no stamps for this home's sources
    if not is_copied:
        runner.run("link --offline --repo REPO")
    runner.names["SESSION"] = runner.column(_LARGEST_SESSION)[0]
    runner.names["PR"] = runner.column(_BUSIEST_PULL)[0]
    runner.names["FILE"] = str(next(_in_clone(runner.column(_EDITED_FILES), repo)))
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(runner.run_chosen, (ASKING, KEEPING)))
    runner.run_chosen(CHANGING)


def _in_clone(paths: list[str], repo: Path) -> Iterator[Path]:
    """The clone's files that these paths, of other machines, end with."""
    for path in paths:
        parts = Path(path).parts
        ends = (repo.joinpath(*parts[start:]) for start in range(1, len(parts)))
        yield from (end for end in ends if end.is_file())


def around_a_history(runner: Runner, corpus: Path) -> None:
    session = next(grow.agent_files(corpus / "home"))
    copy = runner.home.path / session.relative_to(corpus / "home")
    copy.parent.mkdir(parents=True)
    shutil.copy2(session, copy)
    runner.names["SESSION"] = session.stem
    history = runner.home.path / ".claude/history.jsonl"
    _add_prompts(history, session.stem, HISTORY_BYTES)
    runner.run("archive")
    for line in AROUND_A_HISTORY:
        if line.startswith("sync"):  # an unchanged history would not be read
            _add_prompts(history, session.stem, history.stat().st_size + 1)
        runner.run_chosen([line])


def _add_prompts(history: Path, session_id: str, until_bytes: float) -> None:
    """Twenty prompts of each session. One session in 1,000 is the one named."""
    with history.open("ab") as file:
        for number in count():
            if file.tell() >= until_bytes:
                return
            owner = str(uuid.uuid4()) if number % 1000 else session_id
            for _ in range(20):
                prompt = {
                    "display": f"Please look into {os.urandom(100).hex()}",
                    "pastedContents": {},
                    "timestamp": int(time.time() * 1000),
                    "project": "/home/dev/shop",
                    "sessionId": owner,
                }
                file.write(orjson.dumps(prompt, option=orjson.OPT_APPEND_NEWLINE))


def one_huge_session(home: Path, out: Path) -> None:
    """The corpus's transcripts, joined end to end under one id."""
    paths = sorted(home.glob(".claude/projects/*/*.jsonl"), key=os.path.getmtime)
    target = out / paths[0].relative_to(home)
    target.parent.mkdir(parents=True)
    last = None
    with target.open("wb") as file:
        for number, path in enumerate(cycle(paths)):
            if file.tell() >= SESSION_BYTES:
                return
            for line in grow.Template(path.read_bytes()).fill(number // len(paths)).splitlines():
                with suppress(orjson.JSONDecodeError):
                    record = orjson.loads(line) | {"sessionId": target.stem}
                    if "uuid" in record:
                        record["parentUuid"], last = (
                            record.get("parentUuid") or last,
                            record["uuid"],
                        )
                    file.write(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))


def main() -> None:
    shapes = ["large", "session", "history"]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpus", type=Path)
    parser.add_argument("work", type=Path, help="a scratch folder, which `run.py` may share")
    parser.add_argument("--shapes", nargs="+", choices=shapes, default=shapes)
    parser.add_argument("--only", nargs="+", metavar="COMMAND", help="besides `archive` and `link`")
    parser.add_argument("--seconds", type=int, default=600, help="then a command is stopped")
    parser.add_argument("--cores", type=int, help="have hindlog take the machine for this large")
    parser.add_argument("--archive", type=Path, help="for `large`: start from a copy of this one")
    options = parser.parse_args()
    corpus, work = options.corpus.resolve(), options.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    for shape in options.shapes:
        print(f"\n| {shape} | Peak | CPU | Wall | |\n|---|---:|---:|---:|---|", flush=True)
        sources = work / "nothing"
        if shape == "large":
            sources = grow.grown(corpus / "home", work, LARGE_BYTES)
        elif shape == "session":
            sources = grow.made(work / "one-session", partial(one_huge_session, corpus / "home"))
        runner = Runner(Home(work / "homes" / f"memory-{shape}", sources), options)
        if shape == "large" and options.archive:
            shutil.copytree(options.archive, runner.home.archive)
        (around_a_history if shape == "history" else every_command)(runner, corpus)


if __name__ == "__main__":
    main()
