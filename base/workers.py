"""Running calls on all cores.

`multiprocessing` would import a calling script a second time, and leave its workers behind when the
run is killed. These workers start from this module, and end when their input closes.
"""

import gc
import importlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any, Self, TypeVar, cast

from hindlog.base.errors import HindlogError

T = TypeVar("T")
R = TypeVar("R")

_MOST_CORES = 8
# A run is to stay under 500 MB on any machine. Making tables takes a worker 150 MB, and this process
# 55 MB more than it has.
_RUN_BYTES, _WORKER_BYTES, _OWN_GROWTH_BYTES = 500_000_000, 150_000_000, 55_000_000
# A thread that feeds a worker waits this long for the interpreter, for each pipeful of a result.
# With Python's usual 5 ms, the worker would often be out of work.
_SWITCH_SECONDS = 0.0005

_open_team: ContextVar["Team | None"] = ContextVar("open_team", default=None)


def cores() -> int:
    usable = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    return min(usable or 1, _MOST_CORES)


def _workers_that_fit() -> int:
    """Beside what this process holds now. One is always allowed."""
    import psutil

    spare_bytes = _RUN_BYTES - psutil.Process().memory_info().rss - _OWN_GROWTH_BYTES
    return max(1, spare_bytes // _WORKER_BYTES)


class Team:
    """Worker processes. They are slow to start, so within `with Team():` every `run_all` shares them."""

    def __init__(self) -> None:
        self.workers: list[subprocess.Popen[bytes]] = []

    def __enter__(self) -> Self:
        self._token = _open_team.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _open_team.reset(self._token)
        self.end()

    def start(self, processes: int, *modules: str) -> list["subprocess.Popen[bytes]"]:
        """The workers that make so many processes with this one, as far as memory allows.

        New ones first import `modules`. Any beyond these are ended, for their memory.
        """
        if processes < 2:
            return []
        count = min(processes - 1, _workers_that_fit())
        self.keep(count)
        command = [sys.executable, "-P", "-m", __name__, *modules]
        while len(self.workers) < count:
            worker = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            self.workers.append(worker)
        return list(self.workers)

    def keep(self, count: int) -> None:
        """End the workers beyond so many. They must be idle."""
        while len(self.workers) > count:
            self.workers.pop().communicate()

    def end(self, feeders: Sequence[threading.Thread] = ()) -> None:
        """Kill the workers. Their pipes are closed once the threads that feed them have noticed."""
        for worker in self.workers:
            worker.kill()
        for feeder in filter(threading.Thread.is_alive, feeders):
            feeder.join()
        while self.workers:
            with suppress(OSError):
                self.workers.pop().communicate()


def make_room() -> None:
    """End the open team's workers that no longer fit, before this process grows by work of its own."""
    if (team := _open_team.get()) and team.workers:
        team.keep(_workers_that_fit())


def run_all(
    function: Callable[[T], R], items: Sequence[T], processes: int
) -> Iterator[tuple[T, R]]:
    """Yield each item with its result, in any order. This process does its share of the work."""
    todo: queue.SimpleQueue[T] = queue.SimpleQueue()
    done: queue.SimpleQueue[tuple[T, bool, Any]] = queue.SimpleQueue()
    for item in items:
        todo.put(item)
    open_team = _open_team.get()
    team = open_team or Team()
    workers = team.start(min(processes, len(items)))
    feeders = [threading.Thread(target=_feed, args=(w, function, todo, done)) for w in workers]
    usual_switch_seconds = sys.getswitchinterval()
    is_finished = False
    try:
        sys.setswitchinterval(_SWITCH_SECONDS)
        for feeder in feeders:
            feeder.start()
        for _ in items:
            # While no worker has a result, do an item here. If none is left to do, wait for one.
            with suppress(queue.Empty):
                if done.empty():
                    item = todo.get_nowait()
                    yield item, function(item)
                    continue
            item, succeeded, value = done.get()
            if not succeeded:
                raise value
            yield item, value
        is_finished = True
    finally:
        sys.setswitchinterval(usual_switch_seconds)
        # A worker that was left in mid-call would give the next run this one's result.
        if not (open_team and is_finished):
            team.end(feeders)


def _feed(
    worker: "subprocess.Popen[bytes]",
    function: Callable[[T], R],
    todo: "queue.SimpleQueue[T]",
    done: "queue.SimpleQueue[tuple[T, bool, Any]]",
) -> None:
    """On a thread of the parent: hand items to one worker until none is left."""
    with suppress(queue.Empty):
        while True:
            item = todo.get_nowait()
            try:
                _ask(worker, function, item)
                succeeded, value = _answer(worker)
            except Exception as error:  # from pickle. Unless it is told, `run_all` waits for ever
                succeeded, value = False, error
            done.put((item, succeeded, value))
            if not succeeded:
                return


@contextmanager
def meanwhile(function: Callable[[T], R], item: T) -> Iterator[Callable[[], R]]:
    """Start a call on a worker of the open team. Without one, it is made here when it is needed.

    What is yielded gives the result, once. Until then, nothing else may use the team.
    """
    team = _open_team.get()
    if not team or not team.workers:
        yield partial(function, item)
        return
    worker, is_answered = team.workers[0], False

    def result() -> R:
        nonlocal is_answered
        succeeded, value = _answer(worker)
        is_answered = True
        if not succeeded:
            raise value
        return cast(R, value)

    try:
        _ask(worker, function, item)
        yield result
    finally:
        if not is_answered:  # the next call would get this one's result
            team.end()


def _ask(worker: "subprocess.Popen[bytes]", function: Callable[[T], R], item: T) -> None:
    assert worker.stdin
    with suppress(OSError):  # it has ended, which `_answer` reports
        pickle.dump((function, item), worker.stdin)
        worker.stdin.flush()


def _answer(worker: "subprocess.Popen[bytes]") -> tuple[bool, Any]:
    """Whether the call succeeded, and its result or else its exception."""
    assert worker.stdout
    try:
        return cast(tuple[bool, Any], pickle.load(worker.stdout))
    except (OSError, EOFError, pickle.UnpicklingError):
        message = "A worker process ended early, perhaps for lack of memory. Run again."
        return False, HindlogError(message)


def _serve(modules: Sequence[str]) -> None:
    """A worker's whole life: read pickled calls from stdin, and write their results to stdout."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    calls: queue.SimpleQueue[tuple[Callable[[Any], Any], Any]] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                calls.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)  # also in mid-call: the lock has gone with the parent

    for module in modules:
        importlib.import_module(module)
    threading.Thread(target=listen, daemon=True).start()
    while True:
        function, item = calls.get()
        try:
            answer = True, function(item)
        except Exception as error:
            answer = False, error
        pickle.dump(answer, answers)
        answers.flush()


@contextmanager
def rare_collection(containers: int = 200_000) -> Iterator[None]:
    """Collect garbage seldom. Work that makes millions of containers is otherwise slowed by it."""
    before = gc.get_threshold()
    gc.set_threshold(containers, 10, 10)
    try:
        yield
    finally:
        gc.set_threshold(*before)


if __name__ == "__main__":
    with rare_collection():
        _serve(sys.argv[1:])
