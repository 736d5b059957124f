"""Calls on several processes. Workers import what they call, so these are the standard library's."""

import operator
import os
import time
from functools import partial

import psutil
import pytest

from hindlog.base.workers import Team, run_all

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


def test_more_cores_do_not_mean_more_memory():
    before = children()
    started = [len(children() - before) for _ in run_all(abs, range(10), 10)]
    assert max(started) == 2
    assert children() <= before
