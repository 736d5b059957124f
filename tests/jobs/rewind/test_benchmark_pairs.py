"""Which turn the benchmark compares with which commit."""

import runpy
from pathlib import Path
from types import SimpleNamespace

from hindlog.linking.git.trees import Commit

pairs = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[3] / "bench/rewind_pairs.py")))


def commit(sha, minute, *parents, authored=None):
    return Commit(sha, parents, (authored or minute) * 60_000, minute * 60_000, {})


def turn(number, began, ended, *edits):
    return pairs.Turn(number, began * 60_000, ended * 60_000, [each * 60_000 for each in edits])


def test_a_commit_belongs_to_the_last_turn_whose_edits_precede_it():
    turns = [turn(1, 10, 19, 12), turn(2, 20, 29, 23, 27)]
    found = [pairs.turn_before(turns, commit("a", minute)) for minute in (5, 11, 15, 21, 25, 90)]
    assert [each and each.number for each in found] == [None, None, 1, 1, None, 2]


def test_a_turn_is_followed_by_the_first_commit_after_its_last_edit():
    early, first, later = commit("a", 13), commit("b", 18, "a"), commit("c", 80, "b")
    known = {"a": early, "b": first}
    work = turn(1, 10, 19, 12, 15)
    assert pairs.next_commit(work, later, known) == first
    assert pairs.next_commit(work, first, known) == first
    for pulled in ({}, {"b": commit("b", 18, "a", "x")}, {"b": commit("b", 18, "a", authored=2)}):
        assert pairs.next_commit(work, later, pulled) == later


def test_a_commit_after_another_sessions_edit_does_not_follow_the_turn():
    work, made = turn(1, 10, 19, 12), commit("a", 30)
    assert pairs.is_overtaken(work, made, [25 * 60_000])
    assert not pairs.is_overtaken(work, made, [15 * 60_000, 35 * 60_000])
