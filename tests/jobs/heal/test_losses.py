"""What cannot be mended is named, stays local, and is kept as far as it can be read."""

import hashlib
import random
import shutil

import pytest
from kit import archives
from kit import transcripts as t
from kit.cases import first_is_quick
from kit.decay import cut, flip
from kit.files import append, put
from kit.scenes import forked_file, history_line, squashed_pull
from kit.session import path_of
from kit.transcripts import A, B

LINK_TABLES = ("commits", "pull_requests", "commit_links", "pr_links", "link_calls")


def object_of(hindlog, content):
    return archives.objects(hindlog)[hashlib.sha256(content).hexdigest()]


def long_turns(numbers):
    """Turns that hardly compress, so that their object has several blocks."""
    return b"".join(t.turn(A, n, random.Random(n).randbytes(10_000).hex()) for n in numbers)


@pytest.fixture
def lost(hindlog, home):
    """The content of a session whose source is gone, and whose object is damaged near its end."""
    path = put(path_of(home, A), content := long_turns(range(30)))
    t.write(home, B, [0])
    hindlog("sync")
    path.unlink()
    flip(object_of(hindlog, content), at=0.99)
    return content


@pytest.mark.slow
def test_a_loss_is_named_until_it_is_accepted(hindlog, lost):
    assert A in hindlog("sync", "--quiet", code=3).err
    alarm = hindlog("status", "--check", code=1).out
    assert A in alarm and B not in alarm
    hindlog("verify", "--repair", code=1)
    assert A in hindlog("verify", "--accept-loss").out
    for command in ("rebuild", "archive", "verify"):
        hindlog(command)
    assert hindlog("sync", "--quiet").err == ""
    hindlog("status", "--check")
    assert "That loss was accepted" in " ".join(hindlog("status").out.split())
    assert hindlog.value(f"SELECT prompts FROM sessions WHERE session_id = '{A}'") == 30


def test_the_readable_part_is_given_and_marked(hindlog, home, lost):
    printed = hindlog("cat", A, code=1)
    assert "partial" in printed.err and printed.raw.startswith(lost[: len(lost) * 3 // 4])
    assert "--partial" in hindlog("restore", A, code=1).err
    assert not path_of(home, A).exists()
    [result] = hindlog("restore", A, "--partial", "--json", code=3).json()
    assert result["partial"] and path_of(home, A).read_bytes() == printed.raw


@pytest.mark.parametrize("harm", [lambda path: cut(path, 0.3), lambda path: path.unlink()])
def test_the_objects_after_a_damaged_one_are_readable_too(hindlog, home, harm):
    path = t.write(home, A, [])
    for number in range(3):
        append(path, t.turn(A, number))
        hindlog("archive")
    harm(object_of(hindlog, t.turn(A, 1)))
    assert hindlog("cat", A, code=1).raw == t.turns(A, [0, 2])


@pytest.mark.parametrize("harm", first_is_quick(["missing", "flipped"]))
def test_rebuilding_keeps_the_rows_of_a_damaged_object(hindlog, lost, harm):
    tables = hindlog.snapshot()
    if harm == "missing":
        object_of(hindlog, lost).unlink()
    shutil.rmtree(hindlog.archive / "cache")
    hindlog("rebuild", code=3)
    assert hindlog.snapshot() == tables
    assert hindlog.column("SELECT session_id FROM problems WHERE kind = 'damaged_object'") == [A]


def test_a_fork_does_not_take_over_the_records_of_a_lost_session(hindlog, home):
    path = t.write(home, A, [0, 1])
    forked_file(home, path, B, own=t.turn(B, 2))
    hindlog("sync")
    tables = hindlog.snapshot()
    object_of(hindlog, t.turns(A, [0, 1])).unlink()
    for _ in range(2):
        hindlog("rebuild", code=3)
        assert hindlog.snapshot() == tables


def test_without_old_rows_the_readable_part_gives_new_ones(hindlog, lost):
    shutil.rmtree(hindlog.archive / "tables")
    hindlog("rebuild", code=3)
    assert hindlog.value(f"SELECT prompts FROM sessions WHERE session_id = '{A}'") > 20


def test_a_session_with_a_damaged_version_can_go_on(hindlog, home):
    t.write(home, A, [0, 1])
    hindlog("sync")
    t.write(home, A, [1, 2])
    object_of(hindlog, t.turns(A, [0, 1])).unlink()
    hindlog("sync", code=3)
    prompts = hindlog.column("SELECT text FROM messages WHERE kind = 'prompt' ORDER BY ts")
    assert [text.split()[1] for text in prompts] == ["0", "1", "2"]


@pytest.mark.slow
def test_rebuilding_keeps_the_links_of_damaged_facts(hindlog, shop):
    squashed_pull(shop)
    hindlog("sync", "--offline")
    links = hindlog.snapshot(LINK_TABLES)
    assert links["pr_links"]
    shutil.rmtree(shop.path)
    shutil.rmtree(hindlog.archive / "cache")
    for segment in hindlog.archive.glob("facts/*/*"):
        flip(segment)
    for command in (["rebuild"], ["verify", "--repair"], ["sync", "--offline"]):
        hindlog(*command, code=None)
        assert hindlog.snapshot(LINK_TABLES) == links
    assert "facts/" in hindlog("status", "--check", code=1).out


def test_a_damaged_side_file_or_history_blocks_no_session(hindlog, home):
    path = t.write(home, A, [0])
    t.write(home, B, [0])
    side = put(path.with_suffix("") / "tool-results/one.txt", b"A long output.\n")
    history = history_line(home, B, "Step 0")
    hindlog("sync")
    shutil.rmtree(home / ".claude")
    flip(object_of(hindlog, b"A long output.\n"))
    flip(object_of(hindlog, history))
    assert "history.jsonl is damaged" in hindlog("restore", B).out
    assert "one.txt is damaged, and was left out" in hindlog("restore", A, code=3).out
    assert path.read_bytes() == t.turn(A, 0) and not side.exists()
    assert path_of(home, B).read_bytes() == t.turn(B, 0)


def test_a_sound_file_is_not_replaced_while_its_archived_copy_is_damaged(hindlog, home):
    path = put(path_of(home, A), content := long_turns(range(2)))
    hindlog("sync")
    flip(object_of(hindlog, content))
    assert "is not replaced" in hindlog("restore", A, "--partial", "--force", code=1).err
    assert path.read_bytes() == content


def test_a_segment_that_is_given_up_no_longer_holds_up_forget(hindlog, home):
    t.write(home, A, [0])
    hindlog("sync")
    flip(*hindlog.archive.glob("journal/*/*"))
    shutil.rmtree(hindlog.archive / "cache")
    hindlog("forget", A, "--yes", code=1)
    hindlog("verify", "--accept-loss")
    hindlog("forget", A, "--yes")
