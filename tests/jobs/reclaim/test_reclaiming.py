"""`reclaim` deletes only what the archive gives back, and only in the agent's folder."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from datetime import UTC, datetime

import pytest
import zstandard
from kit import archives
from kit import transcripts as t
from kit.codex import Rollout
from kit.files import age, append, files_under, put
from kit.opencode import DATA, Database1, Tree
from kit.samples import copy_fixture
from kit.session import path_of
from kit.transcripts import A, B, C

from hindlog.base.config import Config
from hindlog.ingest.discover import survey
from hindlog.ingest.inventory import take_inventory
from hindlog.jobs.reclaim import files
from hindlog.jobs.reclaim.job import plan_reclaim, reclaim
from hindlog.jobs.reclaim.reclaimable import reclaimable
from hindlog.store.archive import open_archive
from hindlog.store.notes.copies import second_copies
from hindlog.store.raw.catalog import Catalog

GO = ("reclaim", "--older-than", "30d", "--only-copy", "--yes", "--json")


def old_session(home, session=A):
    path = t.write(home, session, range(2))
    put(path.with_suffix("") / "subagents/agent-a1.jsonl", t.turn(session, 5))
    put(path.with_suffix("") / "tool-results/out.txt", f"output of {session}")
    age(home / ".claude")
    return path


def reasons(report):
    return {each["session_id"]: each["reason"] for each in report["kept"]}


def deleted(report):
    return {each["session_id"] for each in report["sessions"]}


@contextmanager
def process(code, *args):
    argv = [
        sys.executable,
        "-c",
        f"import sys; {code}; print(flush=True); input()",
        *map(str, args),
    ]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        yield child
        child.communicate(b"\n")


@pytest.mark.slow
def test_all_agents_files_go_and_come_back(hindlog, home):
    for name in ("claude-code", "codex", "opencode"):
        copy_fixture(name, home)
    before = files_under(home)
    age(home)
    hindlog("sync")
    tables = hindlog.snapshot()
    report = hindlog(*GO).json()
    left = {name: data for name, data in files_under(home).items() if name in before}
    assert not report["kept"] and {each["agent"] for each in report["sessions"]} == {
        *("claude-code", "codex", "opencode")
    }
    assert report["size_bytes"] == sum(map(len, before.values())) - sum(map(len, left.values()))
    assert {".claude/history.jsonl", ".codex/session_index.jsonl"} < left.keys()
    assert any("memory" in name for name in left) and not any("rollout" in name for name in left)
    assert not (home / ".claude/projects/-home-dev-shop").exists()
    hindlog("sync")
    hindlog("rebuild")
    assert hindlog.snapshot() == tables
    hindlog("restore", "--all", "--no-import")
    assert before.items() <= files_under(home).items()


def test_nothing_goes_without_consent(hindlog, home):
    old_session(home)
    hindlog("sync")
    before = files_under(home)
    assert A in hindlog(*GO[:4], code=1).out
    assert deleted(hindlog(*GO, "--dry-run").json()) == {A}
    for limit in ([], ["--older-than", "30"], ["--older-than", "2000"], ["--older-than", "soon"]):
        hindlog("reclaim", "--only-copy", "--yes", *limit, code=2)
    assert files_under(home) == before


def test_a_second_copy_is_needed_unless_only_copy_is_given(hindlog, home, tmp_path, monkeypatch):
    monkeypatch.setattr("hindlog.ingest.run._FRESH_NS", 0)
    path = old_session(home)
    old_session(home, B)
    hindlog("sync")
    cautious = [word for word in GO if word != "--only-copy"]
    assert reasons(hindlog(*cautious).json()) == dict.fromkeys((A, B), "no_second_copy")
    hindlog("push", tmp_path / "copy")
    append(path, t.turn(A, 3))
    age(path)
    hindlog("sync")
    with Catalog.for_reading(open_archive(hindlog.archive)) as catalog:
        estimate = reclaimable(take_inventory(catalog, survey()), second_copies(catalog.archive))
    report = hindlog(*cautious).json()
    assert (deleted(report), reasons(report)) == ({B}, {A: "no_second_copy"})
    assert estimate == set(report["sessions"][0]["files"])


@pytest.mark.parametrize("lost", [None, "", "objects"])
def test_a_pushed_folder_counts_only_for_what_it_still_has(hindlog, home, tmp_path, lost):
    path = old_session(home)
    hindlog("sync")
    hindlog("push", tmp_path / "copy")
    if lost is not None:
        shutil.rmtree(tmp_path / "copy" / lost)
    hindlog("reclaim", "--older-than", "30d", "--yes")
    assert path.exists() == (lost is not None)


def test_a_session_stays_whole_if_one_file_is_recent_or_unsaved(hindlog, home):
    paths = {session: old_session(home, session) for session in (A, B, C)}
    hindlog("sync")
    os.utime(paths[A].with_suffix("") / "tool-results/out.txt")
    age(put(paths[B].with_suffix("") / "tool-results/new.txt", "unsaved"))
    info = paths[C].stat()
    paths[C].write_bytes(paths[C].read_bytes().replace(b"Step", b"Stop"))
    os.utime(paths[C], ns=(info.st_atime_ns, info.st_mtime_ns))
    before = files_under(home)
    report = hindlog(*GO).json()
    assert (report["recent"], reasons(report)) == (1, dict.fromkeys((B, C), "not_archived"))
    assert files_under(home) == before


def test_sync_is_not_advised_for_a_file_that_cannot_be_unpacked(hindlog, home):
    put(
        path_of(home, A).with_suffix(".jsonl.zst"),
        zstandard.compress(t.turn(A, 0) + b"\n" * 300_000),
    )
    put(path_of(home, B).with_suffix(".jsonl.zst"), zstandard.compress(t.turn(B, 0)) + b"rubbish")
    age(home / ".claude")
    hindlog("sync", code=None)
    before = files_under(home)
    assert reasons(hindlog(*GO).json()) == dict.fromkeys((A, B), "unreadable")
    said = hindlog(*GO[:-1]).out
    assert "200,000 lines" in said and "hindlog sync" not in said
    assert files_under(home) == before


def test_a_forgotten_session_is_not_reclaimed(hindlog, home):
    path = old_session(home)
    hindlog("sync")
    hindlog("forget", A, "--yes")
    assert reasons(hindlog(*GO).json()) == {A: "kept_out"} and path.exists()


@pytest.mark.parametrize("harm", ["flipped", "missing", "swapped"])
def test_a_damaged_archive_costs_no_source(hindlog, home, harm):
    path = old_session(home)
    hindlog("sync")
    before = files_under(home)
    stored = archives.objects(hindlog)[
        hindlog.value("SELECT sha256 FROM files WHERE path LIKE '%.txt'")
    ]
    data = stored.read_bytes()
    stored.unlink()
    if harm != "missing":
        other = zstandard.compress(f"output of {B}".encode())
        stored.write_bytes(other if harm == "swapped" else data[:20] + b"?" + data[21:])
    assert reasons(hindlog(*GO, code=3).json()) == {A: "damaged"}
    assert path.exists() and files_under(home) == before


@pytest.mark.parametrize("sign", ["open file", "command line", "note"])
def test_a_session_in_use_stays(hindlog, home, sign):
    path = old_session(home)
    hindlog("sync")
    code = "file = open(sys.argv[1], 'ab')" if sign == "open file" else "pass"
    with process(code, {"open file": path, "command line": f"--resume={A}", "note": ""}[sign]) as p:
        if sign == "note":
            put(home / f".claude/sessions/{p.pid}.json", json.dumps({"sessionId": A}))
        assert reasons(hindlog(*GO).json()) == {A: "in_use"}
    assert deleted(hindlog(*GO).json()) == {A}


@pytest.mark.parametrize("event", ["grows", "gains a file", "is forgotten"])
def test_what_happens_while_the_question_waits(hindlog, home, event):
    path = old_session(home)
    hindlog("sync")
    archive = open_archive(hindlog.archive)
    plan = plan_reclaim(archive, datetime.now(UTC), only_copy=True)
    assert plan.report.sessions
    if event == "grows":
        append(path, t.turn(A, 3))
    elif event == "gains a file":
        put(path.with_suffix("") / "tool-results/new.txt", "new")
    else:
        hindlog("forget", A, "--yes")
    before = files_under(home)
    assert reclaim(archive, plan).kept
    assert files_under(home) == before


@pytest.mark.skipif(os.name == "nt", reason="there, an open file cannot be deleted")
@pytest.mark.parametrize("step", [(files, "remove"), (os, "unlink")])
def test_a_write_at_the_last_moment_is_not_lost(hindlog, home, monkeypatch, step):
    path = old_session(home)
    hindlog("sync")
    real = getattr(*step)

    def late(*args, **options):
        append(path, t.turn(A, 2))
        return real(*args, **options)

    with monkeypatch.context() as patch:
        patch.setattr(*step, late)
        assert reasons(hindlog(*GO).json()) == {A: "changed"}
    assert path.read_bytes() == t.turns(A, range(3))


def codex_chain(home):
    rollouts = [Rollout(0, "paginated").ask("One").reply("Yes.")]
    for minute in (1, 2):
        base = rollouts[-1]
        fork = Rollout(minute, "paginated", forked_from_id=base.id, history_base=base.base())
        rollouts.append(fork.ask("More").reply("Yes."))
    paths = [rollout.write(home) for rollout in rollouts]
    age(home)
    return [rollout.id for rollout in rollouts], paths


def test_a_base_stays_while_a_fork_points_into_it(hindlog, home):
    ids, paths = codex_chain(home)
    last = paths[2].read_bytes()
    paths[2].unlink()
    hindlog("sync")
    packed = put(paths[2].with_suffix(".jsonl.zst"), zstandard.compress(last))
    assert reasons(hindlog(*GO).json()) == dict.fromkeys(ids[:2], "needed_by_fork")
    age(packed)
    hindlog("sync")
    assert deleted(hindlog(*GO).json()) == set(ids)
    assert files_under(home / ".codex") == {}


def test_a_fork_that_the_scan_cannot_reach_keeps_its_bases(hindlog, home, tmp_path):
    ids, paths = codex_chain(home)
    paths[2].symlink_to(paths[2].rename(tmp_path / "moved.txt"))
    hindlog("sync")
    assert reasons(hindlog(*GO).json()) == dict.fromkeys(ids[:2], "needed_by_fork")


def test_a_fork_made_while_the_question_waits_keeps_its_bases(hindlog, home):
    ids, paths = codex_chain(home)
    last = paths[2].read_bytes()
    paths[2].unlink()
    hindlog("sync")
    archive = open_archive(hindlog.archive)
    plan = plan_reclaim(archive, datetime.now(UTC), only_copy=True)
    paths[2].write_bytes(last)
    assert [each.session_id for each in reclaim(archive, plan).kept] == ids[:2]
    assert all(path.exists() for path in paths)


def test_output_that_a_branch_points_to_stays(hindlog, home):
    spill = old_session(home).with_suffix("") / "tool-results/out.txt"
    put(path_of(home, B), t.turn(B, 0, output=f"Full output saved to: {spill}"))
    hindlog("sync")
    assert reasons(hindlog(*GO).json()) == {A: "needed_by_fork"}


def test_a_database_is_left_to_the_agents_own_command(hindlog, home):
    store = Database1(home / DATA / "opencode-odd name.db")
    for session, parent in (("ses_a", None), ("ses_kid", "ses_a"), ("ses_b", None)):
        store.turn(store.session(session, parent_id=parent), 0, "Hello")
    hindlog("sync")
    store.turn("ses_b", 5, "Not archived yet")
    report = hindlog("reclaim", "--older-than", "now", *GO[3:]).json()
    [command] = report["commands"]
    assert str(store.path) in command and command.replace("'", "").endswith("session delete ses_a")
    assert reasons(report) == {"ses_b": "not_archived"}
    assert store.execute("SELECT count(*) FROM session").fetchone() == (3,)
    store.close()


@pytest.mark.parametrize("linked", ["projects", "projects/-home-dev-shop", "file"])
def test_no_link_is_followed(hindlog, home, tmp_path, linked):
    path = old_session(home)
    hindlog("sync")
    (outside := tmp_path / "outside").mkdir()
    link = path if linked == "file" else home / ".claude" / linked
    link.symlink_to(link.rename(outside / "moved"))
    before = files_under(outside)
    hindlog(*GO)
    assert files_under(outside) == before and link.is_symlink()


@pytest.mark.skipif(os.name == "nt", reason="needs folder descriptors")
def test_a_folder_that_becomes_a_link_at_the_last_moment(hindlog, home, tmp_path, monkeypatch):
    folder, outside = old_session(home).parent, tmp_path / "outside"
    hindlog("sync")
    real = files._folder_of

    def swapped(*args):
        folder.symlink_to(folder.rename(outside))
        return real(*args)

    monkeypatch.setattr(files, "_folder_of", swapped)
    hindlog(*GO, code=3)
    assert len(files_under(outside)) == 3


def test_a_linked_root_is_the_agents_folder(hindlog, home, tmp_path):
    old_session(home)
    (home / ".claude").symlink_to((home / ".claude").rename(tmp_path / "elsewhere"))
    hindlog("sync")
    assert deleted(hindlog(*GO).json()) == {A}


def test_other_roots_and_loose_files_are_not_the_agents_copies(hindlog, home, tmp_path):
    old_session(tmp_path / "backup")
    loose = put(tmp_path / "loose" / f"{B}.jsonl", t.turn(B, 0))
    age(loose)
    put(Config().path, f"roots = {json.dumps([str(tmp_path / 'backup')])}")
    hindlog("sync")
    hindlog("archive", loose)
    assert {A, B} < hindlog.sessions()
    assert deleted(hindlog(*GO).json()) == set()
    assert loose.exists() and len(files_under(tmp_path / "backup")) == 3
    assert hindlog("du", "--json").json()["total"]["archived_source_bytes"] == 0


def test_a_cowork_task_stays_as_restore_could_not_put_it_back(hindlog, home):
    task = home / "Library/Application Support/Claude/local-agent-mode-sessions/org/me/local_1"
    path = old_session(task)
    hindlog("sync")
    assert A in hindlog.sessions()
    assert deleted(hindlog(*GO).json()) == set() and path.exists()


@pytest.mark.parametrize("error", [RuntimeError, SystemError])
def test_a_process_that_macos_hides_is_no_obstacle(hindlog, home, monkeypatch, error):
    def refuse(_):
        raise error

    old_session(home)
    hindlog("sync")
    for method in ("open_files", "cmdline"):
        monkeypatch.setattr(f"psutil.Process.{method}", refuse)
    assert deleted(hindlog(*GO).json()) == {A}


@pytest.mark.slow
def test_a_half_deleted_tree_changes_no_row(hindlog, home):
    tree = Tree(home / DATA)
    tree.turn(tree.session("ses_a"), 0, "Hello")
    tree.turn(tree.session("ses_kid", parentID="ses_a"), 5, "Task")
    age(home)
    hindlog("sync")
    tables = hindlog.snapshot()
    [plan] = hindlog(*GO, "--dry-run").json()["sessions"]
    for path in plan["files"][:-1]:
        os.unlink(path)
        hindlog("archive")
        assert hindlog.snapshot() == tables
    assert deleted(hindlog(*GO).json()) == {"ses_a"}
    assert files_under(home / DATA) == {}
