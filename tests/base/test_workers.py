"""Calls on several processes. Workers import what they call, so these are the standard library's."""

import operator
import os
import pickle
import time
from functools import partial
from types import SimpleNamespace

import psutil
import pytest

from hindlog.base.errors import HindlogError
from hindlog.base.workers import Team, make_room, meanwhile, run_all

PAUSE = partial(time.sleep, 0.02)


def children():
    return {child.pid for child in psutil.Process().children()}


def test_a_team_keeps_its_workers_from_one_run_to_the_next_and_then_ends_them():
    before = children()
    with Team() as team:
        [worker] = team.start(2, "decimal")
        for _ in range(2):
            results = {result for _, result in run_all(operator.call, [PAUSE, os.getpid] * 4, 2)}
            assert results <= {None, os.getpid(), worker.pid}
            assert children() - before == {worker.pid}
    assert children() <= before


def test_after_a_failure_no_result_strays_into_the_next_run():
    with Team():
        with pytest.raises(ValueError, match="non-negative"):
            list(run_all(time.sleep, [0.3, 0.3, -1, 0.3], 3))
        assert dict(run_all(abs, [-1, -2, -3], 3)) == {-1: 1, -2: 2, -3: 3}


def test_a_function_that_cannot_be_sent_to_a_worker_raises_and_does_not_hang():
    before = children()
    with pytest.raises((AttributeError, pickle.PicklingError), match="local object"):
        list(run_all(lambda seconds: time.sleep(seconds), [0.1] * 4, 2))
    assert children() <= before


def hold(monkeypatch, megabytes):
    """Have this process seem to hold so much memory."""
    memory = SimpleNamespace(rss=megabytes * 1_000_000)
    monkeypatch.setattr(psutil.Process, "memory_info", lambda _: memory)


@pytest.mark.parametrize(("megabytes", "workers"), [(20, 2), (120, 2), (200, 1), (900, 1)])
def test_more_cores_do_not_mean_more_memory(monkeypatch, megabytes, workers):
    hold(monkeypatch, megabytes)
    before = children()
    started = [len(children() - before) for _ in run_all(abs, range(10), 10)]
    assert max(started) == workers
    assert children() <= before


def test_a_worker_is_ended_once_this_process_needs_its_room(monkeypatch):
    before = children()
    with Team() as team:
        hold(monkeypatch, 120)
        first, _ = team.start(3)
        hold(monkeypatch, 200)
        assert dict(run_all(abs, [-1, -2, -3], 3)) == {-1: 1, -2: 2, -3: 3}
        assert children() - before == {first.pid}


@pytest.mark.parametrize(("megabytes", "workers"), [(120, 2), (200, 1)])
def test_idle_workers_make_room_for_work_of_this_process(monkeypatch, megabytes, workers):
    before = children()
    with Team() as team:
        hold(monkeypatch, 120)
        team.start(3)
        hold(monkeypatch, megabytes)
        make_room()
        assert len(children() - before) == workers


def test_a_call_is_made_meanwhile_by_a_worker_if_there_is_one():
    with Team() as team:
        with meanwhile(operator.call, os.getpid) as result:
            assert result() == os.getpid()
        [worker] = team.start(2)
        with meanwhile(time.sleep, -1) as result, pytest.raises(ValueError, match="non-negative"):
            result()
        with meanwhile(operator.call, os.getpid) as result:
            assert result() == worker.pid


def test_a_result_that_was_not_taken_does_not_stray_into_the_next_call():
    with Team() as team:
        team.start(2)
        with meanwhile(abs, -1):
            pass
        team.start(2)
        with meanwhile(abs, -2) as result:
            assert result() == 2


def test_a_worker_that_has_ended_is_reported():
    with Team() as team:
        [worker] = team.start(2)
        worker.kill()
        worker.wait()
        with meanwhile(abs, -1) as result, pytest.raises(HindlogError, match="ended early"):
            result()
