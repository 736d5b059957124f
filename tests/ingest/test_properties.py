"""Any history of the sources: every version comes back, and a rebuild changes no table."""

import hashlib
import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from kit import transcripts as t
from kit.files import files_under
from kit.program import Hindlog
from kit.session import path_of, session_id

from hindlog.ingest.tables import packing
from hindlog.store.raw import compaction

EXAMPLES = int(os.environ.get("HINDLOG_TEST_EXAMPLES", "12"))
TABLES = ("sessions", "messages", "tool_calls", "edits", "usage", "files", "problems")
ACTIONS = ["append", "append", "tear", "rewrite", "cut", "move", "delete", "fork", "noise"]
steps = st.tuples(st.sampled_from(ACTIONS), st.integers(0, 2), st.integers(0, 5), st.booleans())


def act(home, action, which, amount, clock):
    session = session_id(which)
    path = next(home.rglob(f"{session}.jsonl"), None) or path_of(home, session)
    data = path.read_bytes() if path.exists() else b""
    if action == "delete":
        path.unlink(missing_ok=True)
    elif action == "move" and path.exists():
        path.rename(path_of(home, session, f"-moved-{amount}"))
    elif action == "fork":
        parent = session_id((which + 1) % 3)
        history = b"".join(p.read_bytes() for p in home.rglob(f"{parent}.jsonl"))
        path.write_bytes(history + t.turn(session, clock))
    else:
        path.write_bytes(
            {
                "tear": data + t.turn(session, clock)[: 100 + 150 * amount],
                "rewrite": t.turns(session, [amount, clock]),
                "cut": data[: len(data) * amount // 6],
                "noise": data + bytes(range(amount * 40, 256)),
            }.get(action, data + t.turn(session, clock))
        )


@pytest.mark.slow
@settings(
    max_examples=EXAMPLES,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
@given(st.lists(steps, min_size=4, max_size=14))
def test_every_version_restores_and_tables_equal_rebuilt_ones(tmp_path, monkeypatch, history):
    monkeypatch.setattr(compaction, "_MIN_TAILS", 2)
    monkeypatch.setattr(packing, "PART_BYTES", 60_000)
    folder = Path(tempfile.mkdtemp(dir=tmp_path))
    home, hindlog = folder / "home", Hindlog(folder / "archive")
    t.write(home, session_id(0), [0])
    archived = {}
    for clock, (action, which, amount, run) in enumerate(history, 10):
        act(home, action, which, amount, clock)
        if run or clock == len(history) + 9:
            hindlog("archive", home / ".claude")
            for data in files_under(home).values():
                archived[hashlib.sha256(data).hexdigest()] = data
    hindlog("verify")
    listed = hindlog.rows("SELECT DISTINCT sha256, session_id FROM files")
    assert {sha256 for sha256, _ in listed} == archived.keys()
    for number, (sha256, session) in enumerate(listed):
        hindlog("restore", session, "--version", sha256, "--to", folder / str(number))
        assert archived[sha256] in files_under(folder / str(number)).values()
    incremental = hindlog.snapshot(TABLES)
    hindlog("rebuild")
    assert hindlog.snapshot(TABLES) == incremental
