"""Time the viewer's pages beside `hindlog ls`, on an archive that is linked to REPO.

Each round has a new server, which is left to prepare its usual pages. Then each page is asked for
once, as a browser and the page's script would. It *arrives* with the first response, and is
*complete* when no slow answer is missing. CPU time, with git's, holds on a busy machine too.

The pages are ordinary ones and the worst of their kind. Of the PRs, only the latest was prepared.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from collections import Counter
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
from hindlog.servers.web.preparing import LATEST_PULLS

_PAUSE_SECONDS = 1
_IDLE_CPU_SECONDS = 0.015
_LINK = {"Sec-Fetch-Mode": "navigate"}
_RELOAD = _LINK | {"Cache-Control": "max-age=0"}
_RELOADED = {"Home, reloaded": "/", "Disk, reloaded": "/disk"}
"""Only a reload is sure to look at every agent's files again."""
_LARGEST_SESSION = """SELECT root_session_id, max(turns) FILTER (parent_session_id IS NULL)
    FROM (SELECT session_id, max(size_bytes) AS size_bytes FROM files GROUP BY 1, slot)
    JOIN sessions USING (session_id) GROUP BY 1 ORDER BY sum(size_bytes) DESC LIMIT 1"""
_LATEST_FIRST = """SELECT repo, number FROM pull_requests WHERE state = 'merged'
    AND (is_mine OR (repo, number) IN (SELECT repo, number FROM pr_costs))
    ORDER BY merged_at DESC NULLS LAST, repo, number"""
_BY_COST = f"""SELECT repo, number FROM ({_LATEST_FIRST} OFFSET {LATEST_PULLS})
    JOIN pr_costs USING (repo, number) WHERE cost_usd > 0 ORDER BY cost_usd DESC, number"""
_MEDIAN_PULL = f"{_BY_COST} LIMIT 1 OFFSET (SELECT count(*) // 2 FROM ({_BY_COST}))"
_LAST_DAYS = "SELECT (max(ts)::DATE - 30)::VARCHAR, max(ts)::DATE::VARCHAR FROM usage"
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
    for n, name in enumerate([*pages, *_RELOADED]):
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
    month_ago, last_day = first_row(_LAST_DAYS)
    pages = {
        "Home": "/",
        "Home, the costliest first": "/?sort=cost",
        "Home, its second page": "/?page=2",
        "Sessions": "/sessions",
        "Sessions of one day": f"/sessions?since={last_day}&until={last_day}&sort=cost",
        "The largest session": f"/sessions/{session_id}",
        "Its last turn": f"/sessions/{session_id}?turn={turns}",
        "Search": "/search?q=permission+den",
        "Search in tool calls": "/search?q=permission+den&in=all",
        "Cost": "/cost",
        "Cost by week": "/cost?by=week",
        "Cost by project": "/cost?by=project",
        "Cost by PR": "/cost?by=pr",
        "Cost of one agent": "/cost?agent=claude-code",
        "Cost of 30 days": f"/cost?since={month_ago}",
        "Disk": "/disk",
        "SQL": "/sql",
        "A query": addresses.address("/sql", q=_QUERY),
    }
    if (pull := first_row(f"{_LATEST_FIRST} LIMIT 1")) and (commit := first_row(_LATEST_COMMIT)):
        path = _git(repo, "diff", "--name-only", "--diff-filter=M", "HEAD~20", "HEAD")[-1]
        changes = Counter(_git(repo, "log", "--format=", "--name-only"))
        busiest = max(_git(repo, "ls-tree", "-r", "--name-only", "HEAD"), key=changes.__getitem__)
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
        pages["The file changed most often"] = addresses.file(str(pull[0]), busiest)
    return pages


def _git(repo: Path, *args: str) -> list[str]:
    return subprocess.check_output(["git", *args], cwd=repo, text=True).splitlines()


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
            timings = [_timed(process, address, path, _LINK) for path in paths]
            timings += [_timed(process, address, path, _RELOAD) for path in _RELOADED.values()]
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


def _timed(server: psutil.Process, address: str, path: str, headers: dict[str, str]) -> Timing:
    cpu, started = _cpu_when_idle(server), time.perf_counter()
    page = _fetch(address, path, headers)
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


class _UsedHome(Home):
    def reset(self) -> None:
        """It stays as it is, since the archive knows each source by its path."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path, help="the scratch HOME that was archived")
    parser.add_argument("archive", type=Path)
    parser.add_argument("repo", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    home = _UsedHome(args.home.resolve(), args.home)
    home.archive = args.archive.resolve()
    run(home, args.repo, args.runs)


if __name__ == "__main__":
    main()
