"""Failed writes, kills, rival runs and sources that change in mid-run lose nothing.

HINDLOG_TEST_KILLS=200 makes the quick seeded round of kills the full one.
"""

import itertools
import os
import random
import shutil
import subprocess
import threading

import pytest
from kit import transcripts as t
from kit.faults import duration_of, failing_write, kill_after
from kit.files import append, files_under
from kit.program import Hindlog
from kit.session import path_of
from kit.transcripts import A, B, C

from hindlog.importers import sources
from hindlog.store.archive import open_archive
from hindlog.store.raw import compaction

KILLS = int(os.environ.get("HINDLOG_TEST_KILLS", "6"))


class Scene:
    """An archive with history, sources that are ahead of it, and what an undisturbed run gives."""

    def __init__(self, hindlog, home, tails):
        self.hindlog, self.start = hindlog, hindlog.archive.with_name("start")
        gone, growing = t.write(home, A, range(2)), t.write(home, B, [0])
        for number in range(1, tails):
            hindlog("archive")
            append(growing, t.turn(B, number))
        self.earlier = {A: gone.read_bytes(), B: t.turns(B, range(tails - 1))}
        gone.unlink()
        t.write(home, C, range(2))
        shutil.copytree(hindlog.archive, self.start)
        hindlog("sync")
        self.expected = hindlog.snapshot()
        self.objects = sorted(path.name for path in hindlog.archive.glob("objects/*/*"))

    def reset(self):
        shutil.rmtree(self.hindlog.archive)
        shutil.copytree(self.start, self.hindlog.archive)

    def check(self):
        self.hindlog("verify")
        for session, data in self.earlier.items():
            assert self.hindlog("cat", session).raw.startswith(data)
        twice = "SELECT count(*) - count(DISTINCT record_id) FROM messages"
        assert self.hindlog.value(twice) == 0
        self.hindlog("sync")
        assert self.hindlog.snapshot() == self.expected
        assert len(list(self.hindlog.archive.glob("tables/messages/*"))) == 1


@pytest.mark.parametrize(
    ("command", "for_good", "every"),
    [
        ("sync", False, 17),
        pytest.param("sync", False, 1, marks=pytest.mark.slow),
        pytest.param("sync", True, 4, marks=pytest.mark.slow),
        pytest.param("rebuild", False, 1, marks=pytest.mark.slow),
        pytest.param("rebuild", True, 4, marks=pytest.mark.slow),
    ],
)
def test_each_write_may_fail(hindlog, home, monkeypatch, command, for_good, every):
    monkeypatch.setattr(compaction, "_MIN_TAILS", 2)
    scene = Scene(hindlog, home, tails=3)
    assert len(scene.objects) == 3, "the run is meant to compact"
    for nth in itertools.count(1, every):
        scene.reset()
        with failing_write(nth, for_good) as writes:
            result = hindlog(command, code=None)
        assert result.code == 0 or "disk full" in result.err or "No space" in result.err, result.err
        scene.check()
        if not writes.struck:
            break
    assert nth > 20


@pytest.mark.slow
@pytest.mark.parametrize("command", ["sync", "rebuild"])
def test_a_kill_at_any_moment_is_healed(hindlog, home, command):
    scene = Scene(hindlog, home, tails=17)
    scene.reset()
    start_up, whole = (duration_of(hindlog.argv(*args)) for args in (["--version"], [command]))
    dice, kills = random.Random(command), 0
    while kills < KILLS // 2:
        scene.reset()
        kills += kill_after(hindlog.argv(command), dice.uniform(min(start_up, whole) / 2, whole))
        scene.check()


@pytest.mark.slow
def test_a_really_full_disk(hindlog, home, tmp_path):
    """On a small tmpfs, in a mount namespace of its own."""
    (disk := tmp_path / "disk").mkdir()
    mount = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=2m none "$0" && "$@"', disk]
    if not shutil.which("unshare") or subprocess.run([*mount, "true"]).returncode:
        pytest.skip("no mount namespaces here")
    t.write(home, A, range(2))
    late = tmp_path / "late.jsonl"
    late.write_bytes(t.turn(B, 0, output=os.urandom(400_000).hex()))
    script = f"""set -e
        "$@" sync; mv {late} {path_of(home, B)}
        cat /dev/zero > {disk}/filler 2> /dev/null || truncate -s -200K {disk}/filler
        "$@" sync && exit 9; "$@" verify; "$@" cat {A} > {tmp_path}/a
        rm {disk}/filler; "$@" sync; "$@" verify; cp -r {disk}/archive {hindlog.archive}"""
    argv = [*mount, "sh", "-c", script, "sh", *Hindlog(disk / "archive").argv()]
    done = subprocess.run(argv, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "disk full" in done.stderr and "Traceback" not in done.stderr
    assert (tmp_path / "a").read_bytes() == t.turns(A, range(2))
    undisturbed = Hindlog(tmp_path / "undisturbed")
    undisturbed("sync")
    assert hindlog.snapshot() == undisturbed.snapshot()


def test_a_second_writer_exits_4_and_readers_go_on(hindlog, home, tmp_path):
    t.write(home, A, [0])
    hindlog("sync")
    with open_archive(hindlog.archive).writing():
        for command in ("sync", "rebuild"):
            assert "Another run" in hindlog.process(command, code=4).err
        assert hindlog.value("SELECT count(*) FROM sessions") == 1
        hindlog("verify")
        hindlog("restore", A, "--to", tmp_path / "new")


@pytest.mark.slow
def test_queries_during_runs_see_whole_states(hindlog, home):
    path = t.write(home, A, [0])
    hindlog("sync")

    def write():
        for number in range(1, 6):
            append(path, t.turn(A, number))
            subprocess.run(
                hindlog.argv("archive" if number % 3 else "rebuild"), capture_output=True
            )

    writer = threading.Thread(target=write)
    writer.start()
    seen = set()
    while writer.is_alive():
        [(prompts, rows, distinct)] = hindlog.rows(
            "SELECT (SELECT prompts FROM sessions), count(*), count(DISTINCT seq) FROM usage"
        )
        assert rows == distinct == 2 * prompts
        seen.add(prompts)
    assert len(seen) > 1


def rewrite_in_place(path):
    info = path.stat()
    with path.open("r+b") as file:
        file.write(t.turn(A, 9))
    os.utime(path, ns=(info.st_atime_ns, info.st_mtime_ns))


MISHAPS = {
    "grows": lambda path: append(path, t.turn(A, 9)),
    "is cut short": lambda path: os.truncate(path, 700),
    "is rewritten": rewrite_in_place,
    "moves": lambda path: path.rename(path_of(path.parents[3], A, "-elsewhere")),
    "disappears": lambda path: path.unlink(),
}


@pytest.mark.parametrize("at_opening", [1, 2])
@pytest.mark.parametrize("mishap", MISHAPS)
def test_a_transcript_that_changes_in_mid_run(hindlog, home, monkeypatch, mishap, at_opening):
    path = t.write(home, A, [1, 2])
    hindlog("sync")
    append(path, t.turn(A, 3))
    real, openings = sources.open_source, itertools.count(1)

    def meddle(source):
        if next(openings) == at_opening:
            MISHAPS[mishap](path)
        return real(source)

    monkeypatch.setattr(sources, "open_source", meddle)
    hindlog("sync")
    assert next(openings) > at_opening
    hindlog("verify")
    kept = [
        hindlog("cat", A, "--version", s).raw for s in hindlog.column("SELECT sha256 FROM files")
    ]
    assert t.turns(A, [1, 2]) in kept
    assert all(data in kept for data in files_under(home / ".claude").values())
