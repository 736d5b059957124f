"""Parts stay few, and a small change rewrites little."""

import random

from hindlog.base import workers
from hindlog.ingest.tables.packing import PART_BYTES, Bin, pack, processes_for

MB = 1 << 20


def test_a_growing_session_moves_out_of_its_large_part():
    assert pack({"large": 40 * MB, "small": MB}, {"large"}, [("live", MB)]) == [
        Bin(["large"], []),
        Bin(["small"], ["live"]),
    ]
    assert pack({"large": 40 * MB, "middling": 10 * MB}, set(), [("live", MB)]) == [
        Bin([], ["live"])
    ]


def test_a_thousand_small_runs_leave_few_parts_and_rewrite_each_byte_a_few_times():
    chance, parts, rewritten = random.Random(1), {}, 0
    for run in range(1000):
        weight = chance.randrange(1, 2 * MB)
        for number, each in enumerate(pack(parts, set(), [("new", weight)])):
            carried = sum(parts.pop(part) for part in each.parts)
            parts[f"{run}.{number}"] = carried + weight * len(each.families)
            rewritten += carried
    total = sum(parts.values())
    assert max(parts.values()) <= PART_BYTES
    assert len(parts) < 2 * total / PART_BYTES
    assert rewritten < 6 * total


def test_processes_get_equal_work():
    families = [(f"family {number}", MB) for number in range(110)]

    def weights(processes):
        return [len(each.families) for each in pack({}, set(), families, processes)]

    assert weights(1) == [48, 48, 14]
    assert weights(2) == [28, 28, 28, 26]
    assert weights(3) == [37, 37, 36]


def test_little_work_or_a_heavy_family_means_fewer_processes(monkeypatch):
    monkeypatch.setattr(workers, "cores", lambda: 8)
    assert processes_for([]) == processes_for([MB] * 10) == 1
    assert processes_for([MB] * 1000) == 8
    assert processes_for([MB] * 1000 + [100 * MB]) == 2


def test_small_families_that_leave_many_parts_are_worth_more_processes(monkeypatch):
    monkeypatch.setattr(workers, "cores", lambda: 2)
    assert processes_for([MB], carried_weight=PART_BYTES) == 1
    assert processes_for([MB] * 4, carried_weight=4 * PART_BYTES) == 2
