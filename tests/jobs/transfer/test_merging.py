"""Pushing and pulling make a union, and move only what is new."""

import json
import shutil
import stat
import sys

import pytest
from kit import transcripts
from kit.archives import lasting_files, named_objects
from kit.files import append, files_under
from kit.machines import Machine
from kit.samples import copy_fixture
from kit.session import path_of, session_id

from hindlog.store import segments
from hindlog.store.archive import Archive
from hindlog.store.notes.copies import copies, second_copies
from hindlog.store.raw import compaction
from hindlog.store.tables.views import STORED

ALL_TABLES = [table.name for table in STORED.values()]


def test_two_homes_push_and_a_third_restores_every_byte(laptop, desktop, third, dest):
    laptop.work(1)
    desktop.work(2)
    for machine in (laptop, desktop):
        machine.work(3)
    for machine in (laptop, desktop):
        assert "unredacted" in machine("push", dest).out
    report = third("pull", dest, "--json").json()
    assert (report["sessions"], report["new_sessions"], len(report["hosts"])) == (3, 3, 2)
    third("verify")
    third("restore", "--all")
    expected = files_under(laptop.home / ".claude")
    expected |= files_under(desktop.home / ".claude")
    assert files_under(third.home / ".claude") == expected
    assert third.value("SELECT sum(input_tokens) FROM usage") == 3 * 4 * 10


@pytest.mark.slow
def test_the_tables_there_cover_machines_that_never_pulled(laptop, desktop, third, dest):
    copy_fixture("codex", laptop.home)
    copy_fixture("claude-code", desktop.home)
    copy_fixture("opencode", desktop.home)
    for turns in (2, 3):
        laptop.work(1, turns)
        desktop.work(1, turns + 2)
        for machine in (desktop, laptop):
            machine("push", dest)
    third("pull", dest)
    assert dest.sessions() == laptop.sessions() | desktop.sessions()
    assert dest.snapshot(ALL_TABLES) == third.snapshot(ALL_TABLES)
    dest("verify")


def test_history_that_a_fork_on_another_machine_copied_counts_once(laptop, desktop, dest):
    first, fork = laptop.work(1), session_id(2)
    copied = transcripts.turns(first, range(2)).replace(first.encode(), fork.encode())
    path_of(desktop.home, fork).write_bytes(copied + transcripts.turn(fork, 2))
    desktop("archive")
    assert desktop.value("SELECT count(*) FROM usage") == 6
    laptop("push", dest)
    desktop("push", dest)
    assert dest.sessions() == {first, fork}
    assert dest.value("SELECT count(*) FROM usage") == 6


@pytest.mark.slow
def test_the_order_of_merging_does_not_matter(laptop, desktop, tmp_path):
    laptop.work(1)
    laptop.work(3, turns=1)
    desktop.work(2)
    desktop.work(3, turns=4)
    one, other = Machine(tmp_path / "one"), Machine(tmp_path / "other")
    for machine in (laptop, desktop):
        machine("push", one.archive)
    for machine in (desktop, laptop):
        other("pull", machine.archive)
    assert lasting_files(one.archive) == lasting_files(other.archive)
    assert one.snapshot() == other.snapshot()


def test_nothing_is_deleted_for_absence_even_under_the_same_host_name(laptop, dest):
    first = laptop.work(1)
    laptop("push", dest)
    before = lasting_files(dest.archive)
    shutil.rmtree(laptop.archive)
    shutil.rmtree(laptop.home / ".claude")
    second = laptop.work(2)
    laptop("push", dest)
    assert lasting_files(dest.archive).items() > before.items()
    assert dest.sessions() == {first, second}


def test_an_idle_push_or_pull_moves_nothing(laptop, desktop, s3):
    laptop.work(1)
    desktop.work(2)
    for machine in (laptop, desktop, laptop):
        machine("push", s3)
    desktop("pull", s3)
    s3.s3.forget_calls()
    for machine in (laptop, desktop):
        assert "Nothing new" in machine("push", s3).out
    assert "Nothing new" in desktop("pull", s3).out
    assert s3.s3.writes == []
    assert set(s3.s3.reads) == {"format.json", "tables/manifest.json"}


@pytest.mark.slow
def test_a_nightly_push_leaves_old_objects_and_parts_alone(laptop, desktop, s3, monkeypatch):
    monkeypatch.setattr("hindlog.ingest.tables.packing.PART_BYTES", 1)
    for number in range(3):
        laptop.work(number)
        desktop.work(10 + number)
    for night in (3, 4):
        laptop.work(0, night)
        for machine in (laptop, desktop):
            machine("push", s3)
    before = set(files_under(s3.archive))
    laptop.work(0, 5)
    s3.s3.forget_calls()
    assert laptop("push", s3, "--json").json()["objects"] == 1
    moved = {*s3.s3.reads, *s3.s3.writes}
    assert moved & before == {"format.json", "tables/manifest.json"}
    assert len([name for name in moved if name.startswith("tables/messages/")]) == 1
    assert len([name for name in before if name.startswith("tables/messages/")]) > 2
    assert s3.value("SELECT count(*) FROM usage") == 2 * (5 + 5 * 2)


@pytest.mark.slow
def test_compaction_and_merged_segments_do_not_pile_up(laptop, desktop, dest, monkeypatch):
    monkeypatch.setattr(compaction, "_MIN_TAILS", 3)
    monkeypatch.setattr(segments, "_MAX_SEGMENTS", 3)
    for night in range(1, 9):
        session = laptop.work(1, night)
        laptop("push", dest)
        if night == 3:
            desktop("pull", dest)
        if night in (5, 8):  # it still has what the laptop has since replaced
            assert desktop("push", dest, "--json").json()["sent_bytes"] == 0
    desktop("pull", dest)
    named, present = named_objects(laptop.archive)
    assert len(present) < 4
    for each in (dest, desktop):
        assert named_objects(each.archive) == (named, present)
        assert len(Archive(each.archive).journal.segments()) <= 4
        each("verify")
        assert each("cat", session).raw == transcripts.turns(session, range(8))


@pytest.mark.slow
def test_tails_that_another_machine_built_on_outlive_a_compaction(
    laptop, desktop, dest, monkeypatch
):
    for turns in (1, 2):
        session = laptop.work(1, turns)
    laptop("push", dest)
    desktop("pull", dest)
    desktop("restore", "--all")
    append(path_of(desktop.home, session), transcripts.turn(session, 50))
    desktop("archive")
    monkeypatch.setattr(compaction, "_MIN_TAILS", 2)
    laptop.work(1, 3)
    for machine in (laptop, desktop, laptop):
        machine("push", dest)
        dest("verify")
    assert dest.value("SELECT count(*) FROM usage") == 2 * 4


def test_outdated_facts_do_not_pile_up_and_unknown_ones_are_kept(laptop, dest):
    from hindlog.linking.facts.log import Facts

    laptop.work(1)
    with laptop.active(), Archive(laptop.archive).writing() as archive:
        archive.facts.append(archive.host, [{"type": "from the future"}])
    for night in range(4):
        with laptop.active(), Archive(laptop.archive).writing() as archive:
            facts = Facts(archive)
            facts.put("rename", former="old", name=f"name {night}")
            facts.save()
        laptop("push", dest)
    records = Archive(dest.archive).facts.read_all()
    assert sorted(r.get("name", r["type"]) for r in records) == ["from the future", "name 3"]


def test_a_verified_push_is_recorded_as_a_second_copy(laptop, dest):
    laptop.work(1)
    laptop("push", dest, "--dry-run")
    with laptop.active():
        assert second_copies(Archive(laptop.archive)) == set()
    assert not dest.archive.exists()
    laptop("push", dest)
    contents = set(laptop.column("SELECT sha256 FROM files"))
    laptop.work(2)
    with laptop.active():
        [copy] = copies(Archive(laptop.archive))
    assert (copy.destination, copy.contents) == (str(dest), contents)


def test_a_dry_pull_makes_no_archive(laptop, third):
    laptop.work(1)
    assert "Would pull" in third("pull", laptop.archive, "--dry-run").out
    assert not third.archive.exists()


@pytest.mark.skipif(sys.platform == "win32", reason="modes")
def test_a_pushed_folder_is_private_and_has_no_local_notes(laptop, folder):
    laptop.work(1)
    laptop("push", folder)
    for path in (folder.archive, *(folder.archive / "objects").rglob("*")):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0
    assert not (folder.archive / "local").exists()
    assert json.loads((folder.archive / "format.json").read_text())["version"] == 1
