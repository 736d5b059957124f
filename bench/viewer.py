"""Timing the viewer's pages beside `hindlog ls`.

Each round has a new server, which is left to prepare its usual pages. Then each page is asked for
once, as a browser and the page's script would. It *arrives* with the first response, and is
*complete* when no slow answer is missing. CPU time, with git's, holds on a busy machine too.
"""

import os
import statistics
import subprocess
import sys
import time
from contextlib import closing, suppress
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import orjson
import psutil
from measure import Home, heading, in_turn, show

from hindlog.servers.web import addresses

_PAUSE_SECONDS = 1
_IDLE_CPU_SECONDS = 0.015
_LARGEST_SESSION = """SELECT root_session_id, max(turns) FILTER (parent_session_id IS NULL)
    FROM (SELECT session_id, max(size_bytes) AS size_bytes FROM files GROUP BY 1, slot)
    JOIN sessions USING (session_id) GROUP BY 1 ORDER BY sum(size_bytes) DESC LIMIT 1"""
_LATEST_PULL = "SELECT repo, number FROM pr_costs ORDER BY merged_at DESC, number LIMIT 1"
_BY_COST = "SELECT repo, number FROM pr_costs WHERE cost_usd > 0 ORDER BY cost_usd DESC, number"
_MEDIAN_PULL = f"{_BY_COST} LIMIT 1 OFFSET (SELECT count(*) // 2 FROM ({_BY_COST}))"
_LATEST_COMMIT = """SELECT repo, sha FROM commit_links JOIN commits USING (repo, sha)
    ORDER BY authored_at DESC, sha LIMIT 1"""
_QUERY = "SELECT agent, count(*) FROM sessions GROUP BY 1"


class Timing(NamedTuple):
    arrives: float
    complete: float
    cpu: float


class Round(NamedTuple):
    timings: list[Timing]
    preparing_cpu: float
    server_bytes: int
    waiting_bytes: int
    """Of the process that waits for the next query."""


def run(home: Home, repo: Path, runs: int) -> None:
    pages = _pages(home, repo)
    [ls] = in_turn(runs, partial(home.hindlog, "ls"))
    rounds = [_round(home, list(pages.values())) for _ in range(runs)]
    print("\n| The viewer | Arrives | Complete | CPU |\n|---|---|---|---|")
    _show_timing("`hindlog ls`", Timing(ls.wall, ls.wall, ls.cpu))
    for n, name in enumerate(pages):
        own = [each.timings[n] for each in rounds]
        _show_timing(name, Timing(*map(statistics.median, zip(*own, strict=True))))
    heading("Its server")
    show("Starting and preparing, CPU", statistics.median(r.preparing_cpu for r in rounds), "s")
    show("The server's peak memory", max(each.server_bytes for each in rounds) / 1e6, "MB")
    show("Its process for queries, idle", max(each.waiting_bytes for each in rounds) / 1e6, "MB")


def _show_timing(name: str, timing: Timing) -> None:
    print(f"| {name} | {' | '.join(f'{seconds:.2f} s' for seconds in timing)} |")


def _pages(home: Home, repo: Path) -> dict[str, str]:
    def first_row(sql: str) -> list[object]:
        home.hindlog("sql", "--json", sql)
        rows = orjson.loads((home.path / "output").read_bytes())
        return list(rows[0].values()) if rows else []

    session_id, turns = first_row(_LARGEST_SESSION)
    pages = {
        "Home": "/",
        "Home, the costliest first": "/?sort=cost",
        "Sessions": "/sessions",
        "The largest session": f"/sessions/{session_id}",
        "Its last turn": f"/sessions/{session_id}?turn={turns}",
        "Search": "/search?q=permission+den",
        "Search in tool calls": "/search?q=permission+den&in=all",
        "Cost": "/cost",
        "Cost by week": "/cost?by=week",
        "Cost by project": "/cost?by=project",
        "Cost by PR": "/cost?by=pr",
        "Cost of one agent": "/cost?agent=claude-code",
        "Disk": "/disk",
        "SQL": "/sql",
        "A query": addresses.address("/sql", q=_QUERY),
    }
    if (pull := first_row(_LATEST_PULL)) and (commit := first_row(_LATEST_COMMIT)):
        changed = ["git", "diff", "--name-only", "--diff-filter=M", "HEAD~20", "HEAD"]
        path = subprocess.check_output(changed, cwd=repo, text=True).splitlines()[-1]
        for name, (pull_repo, number) in {
            "The latest PR": pull,
            "The PR of median cost": first_row(_MEDIAN_PULL),
            "The costliest PR": first_row(f"{_BY_COST} LIMIT 1"),
        }.items():
            pages[name] = addresses.address(f"/pulls/{number}", repo=pull_repo)
        pages["A commit"] = addresses.address(f"/commits/{commit[1]}", repo=commit[0])
        pages["A folder"] = addresses.file(str(pull[0]))
        pages["A file"] = addresses.file(str(pull[0]), path)
        pages["A line of it"] = addresses.file(str(pull[0]), path, 1).partition("#")[0]
    return pages


def _round(home: Home, paths: list[str]) -> Round:
    program = Path(sys.executable).with_name("hindlog")
    with subprocess.Popen(
        [program, "--archive", home.archive, "serve", "--port", "0", "--no-open"],
        env={"HOME": str(home.path), "PATH": os.environ["PATH"]},
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as server:
        assert server.stdout
        try:
            address = server.stdout.readline().decode().strip()
            process = psutil.Process(server.pid)
            preparing_cpu = _cpu_when_idle(process)
            timings = [_timed(process, address, path) for path in paths]
            waiting_bytes = sum(_peak_bytes(child.pid) for child in process.children())
            return Round(timings, preparing_cpu, _peak_bytes(server.pid), waiting_bytes)
        finally:
            server.terminate()


def _peak_bytes(pid: int) -> int:
    """The kernel's own record. Sampling would count the server twice whenever it starts git."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024


def _cpu(server: psutil.Process) -> float:
    """With its children, running or ended."""
    seconds = 0.0
    for process in (server, *server.children()):
        with suppress(psutil.NoSuchProcess):
            times = process.cpu_times()
            seconds += times.user + times.system + times.children_user + times.children_system
    return seconds


def _cpu_when_idle(server: psutil.Process) -> float:
    """Wait for a pause in which it does next to nothing."""
    while True:
        before = _cpu(server)
        time.sleep(_PAUSE_SECONDS)
        if (now := _cpu(server)) - before < _IDLE_CPU_SECONDS:
            return now


def _timed(server: psutil.Process, address: str, path: str) -> Timing:
    cpu, started = _cpu_when_idle(server), time.perf_counter()
    page = _fetch(address, path, {"Sec-Fetch-Mode": "navigate"})
    arrives = time.perf_counter() - started
    while b' aria-busy="true"' in page:
        page = _fetch(address, path, {"Hindlog-Script": "1"})
    return Timing(arrives, time.perf_counter() - started, _cpu(server) - cpu)


def _fetch(address: str, path: str, headers: dict[str, str]) -> bytes:
    port, token = urlsplit(address).port, address.partition("token=")[2]
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", path, headers={"Cookie": f"hindlog-{port}={token}", **headers})
        response = connection.getresponse()
        if response.status != 200:
            raise SystemExit(f"{path} gave {response.status}.")
        return response.read()
