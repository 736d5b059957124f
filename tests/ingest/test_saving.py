"""What is stored when sources appear, grow, change, move and go."""

import hashlib
import json
import os
import shutil
import stat
import subprocess
import sys

import pytest
import zstandard
from kit import transcripts as t
from kit.files import append, files_under
from kit.program import Hindlog
from kit.samples import PROJECT
from kit.session import path_of, session_id

from hindlog.importers import sources
from hindlog.importers.claude_code import IMPORTER
from hindlog.ingest import run as archive_job

A, B = session_id(1), session_id(2)


def objects(hindlog):
    return {
        path.stem: zstandard.ZstdDecompressor().decompressobj().decompress(path.read_bytes())
        for path in hindlog.archive.glob("objects/*/*")
    }


def counts(hindlog, *paths):
    report = hindlog("archive", "--json", *paths).json()
    return tuple(report[key] for key in ("new", "grown", "changed", "unchanged"))


def prompts(hindlog):
    return hindlog.value("SELECT count(*) FROM messages WHERE kind = 'prompt'")


def test_objects_are_named_by_hash_and_private(hindlog, home):
    data = t.write(home, A, range(3)).read_bytes()
    assert counts(hindlog) == (1, 0, 0, 0)
    assert objects(hindlog) == {hashlib.sha256(data).hexdigest(): data}
    if os.name == "posix":
        for path in [hindlog.archive, *hindlog.archive.rglob("*")]:
            assert not stat.S_IMODE(path.stat().st_mode) & 0o077, path


def test_an_append_stores_only_the_tail(hindlog, home):
    path = t.write(home, A, range(3))
    hindlog("archive")
    append(path, t.turn(A, 3))
    assert counts(hindlog) == (0, 1, 0, 0)
    assert sorted(objects(hindlog).values(), key=len) == [t.turn(A, 3), t.turns(A, range(3))]
    assert hindlog("cat", A[:8]).raw == path.read_bytes()
    assert prompts(hindlog) == 4


def test_a_second_run_stores_nothing(hindlog, home):
    t.write(home, A, range(3))
    hindlog("sync")
    lasting = [hindlog.archive / name for name in ("objects", "journal", "tables")]
    before = list(map(files_under, lasting))
    assert counts(hindlog) == (0, 0, 0, 1)
    shutil.rmtree(hindlog.archive / "cache")
    assert counts(hindlog) == (0, 0, 0, 1)
    assert list(map(files_under, lasting)) == before


def test_a_rewrite_at_the_same_size_and_mtime_is_a_new_version(hindlog, home, monkeypatch):
    monkeypatch.setattr(archive_job, "_FRESH_NS", 0)
    path = t.write(home, A, [0, 1])
    hindlog("archive")
    info = path.stat()
    path.write_bytes(t.turns(A, [0, 2]))
    os.utime(path, ns=(info.st_atime_ns, info.st_mtime_ns))
    assert path.stat().st_size == info.st_size
    assert counts(hindlog) == (0, 0, 1, 0)
    assert prompts(hindlog) == 3


def test_a_longer_file_with_another_start_is_no_append(hindlog, home):
    t.write(home, A, [0, 1])
    hindlog("archive")
    data = t.write(home, A, [0, 2, 3]).read_bytes()
    assert counts(hindlog) == (0, 0, 1, 0)
    assert hindlog("cat", A).raw == data


def test_a_move_or_copy_adds_no_object_and_no_session(hindlog, home, tmp_path):
    path = t.write(home, A, range(2))
    hindlog("archive")
    before = objects(hindlog), hindlog.snapshot()
    moved = path.rename(path_of(home, A, "-home-dev-elsewhere"))
    shutil.copy(moved, tmp_path / "saved-by-hand.txt")
    assert counts(hindlog) == counts(hindlog, tmp_path / "saved-by-hand.txt") == (0, 0, 0, 1)
    assert (objects(hindlog), hindlog.snapshot()) == before


def test_tables_outlive_the_sources_and_a_rebuild(hindlog, home):
    t.write(home, A, range(2))
    append(t.write(home, B, range(3)), b"{not json\n")
    hindlog("sync")
    names = ("sessions", "messages", "tool_calls", "edits", "usage", "files", "problems")
    before = hindlog.snapshot(names)
    shutil.rmtree(home / ".claude")
    hindlog("sync")
    assert hindlog.snapshot(names) == before
    shutil.rmtree(hindlog.archive / "tables")
    assert "hindlog rebuild" in hindlog("sql", "FROM sessions", code=1).err
    hindlog("rebuild")
    assert hindlog.snapshot(names) == before


@pytest.mark.slow
@pytest.mark.parametrize("replace", [True, False])
def test_archives_merge_by_copying_files(hindlog, home, tmp_path, monkeypatch, replace):
    other, whole = Hindlog(tmp_path / "other"), Hindlog(tmp_path / "whole")
    t.write(home, A, range(2))
    hindlog("archive")
    t.write(home, A, range(4))
    t.write(home, B, range(2))
    whole("archive")
    with monkeypatch.context() as laptop:
        laptop.setenv("HOME", str(tmp_path / "laptop"))
        other("archive", home)
    shutil.rmtree(home / ".claude")

    def copy(source, target):
        if replace or not os.path.exists(target):
            shutil.copy(source, target)

    shutil.copytree(other.archive, hindlog.archive, dirs_exist_ok=True, copy_function=copy)
    hindlog("sync")
    assert hindlog.value("SELECT count(DISTINCT host) FROM files") == 2
    merged, expected = hindlog.snapshot(), whole.snapshot()
    for row in merged["sessions"] + expected["sessions"]:
        del row["host"]
    assert merged == expected


def test_other_engines_read_the_same_rows(hindlog, home):
    import pyarrow.parquet as pq

    path = t.write(home, A, range(2))
    for number in range(2, 5):
        t.write(home, session_id(number + 10), range(2))
        append(path, t.turn(A, number))
        hindlog("archive")
    for table in ("sessions", "messages", "tool_calls", "edits", "usage", "files", "problems"):
        [file] = hindlog.archive.glob(f"tables/{table}/**/*.parquet")
        assert pq.read_metadata(file).num_rows == hindlog.value(f"SELECT count(*) FROM {table}")


def test_a_run_leaves_other_parts_alone(hindlog, home, monkeypatch):
    from hindlog.ingest.tables import packing

    monkeypatch.setattr(packing, "PART_BYTES", 50_000)
    paths = [t.write(home, session_id(number), range(3)) for number in range(10)]
    hindlog("archive")
    before = set(hindlog.archive.glob("tables/messages/*"))
    append(paths[3], t.turn(session_id(3), 3))
    hindlog("archive")
    assert len(before) == 5
    assert len(before - set(hindlog.archive.glob("tables/messages/*"))) == 1
    assert prompts(hindlog) == 31


@pytest.mark.slow
def test_worker_processes_give_the_same_tables(hindlog, home, monkeypatch):
    from hindlog.base import workers
    from hindlog.ingest.tables import packing

    for number in range(12):
        t.write(home, session_id(number), range(3))
    hindlog("archive")
    alone = hindlog.snapshot()
    monkeypatch.setattr(packing, "PART_BYTES", 50_000)
    monkeypatch.setattr(packing, "_BYTES_PER_PROCESS", 1)
    monkeypatch.setattr(workers, "cores", lambda: 3)
    hindlog("rebuild")
    assert hindlog.snapshot() == alone
    monkeypatch.setattr("hindlog.ingest.run._WORKER_FROM_BYTES", 0)
    prices = hindlog.column("SELECT prices::TEXT FROM prices")
    shutil.rmtree(hindlog.archive)
    hindlog("archive")
    assert hindlog.column("SELECT prices::TEXT FROM prices") == prices != []


@pytest.mark.slow
def test_many_tails_are_compacted_and_every_version_stays(hindlog, home):
    path = t.write(home, A, [0])
    for number in range(1, 40):
        hindlog("archive")
        append(path, t.turn(A, number))
    hindlog("archive")
    assert len(objects(hindlog)) < 17
    assert len(list(hindlog.archive.glob("journal/*/*"))) < 14
    shutil.rmtree(hindlog.archive / "cache")
    hindlog("verify")
    hashes = hindlog.column("SELECT sha256 FROM files ORDER BY size_bytes")
    assert len(hashes) == 40
    for count, sha256 in enumerate(hashes, 1):
        assert hindlog("cat", A, "--version", sha256).raw == t.turns(A, range(count))
    on_disk = sum(path.stat().st_size for path in hindlog.archive.glob("objects/*/*"))
    assert hindlog.value("SELECT sum(stored_bytes) FROM files") == on_disk


@pytest.mark.slow
@pytest.mark.skipif(not all(map(shutil.which, ("zstd", "jq", "sh"))), reason="needs zstd and jq")
@pytest.mark.parametrize("appends", [2, 19])
def test_the_documented_recipe_needs_only_zstd_and_jq(hindlog, home, appends):
    path = t.write(home, A, [0])
    for number in range(1, appends):
        append(path, t.turn(A, number))
        hindlog("archive")
    recipe = (PROJECT / "docs/format.md").read_text().split("```sh\n")[1].split("```")[0]
    subprocess.run(
        ["sh", "-c", recipe], cwd=hindlog.archive, env=os.environ | {"ID": A}, check=True
    )
    assert (hindlog.archive / f"{A}.jsonl").read_bytes() == path.read_bytes()


def test_a_parser_fault_costs_no_bytes_and_its_fix_reaches_old_sessions(hindlog, home, monkeypatch):
    data = t.write(home, A, range(2)).read_bytes()
    with monkeypatch.context() as broken:
        broken.setattr(IMPORTER, "read", lambda family, out: 1 / 0)
        assert "importer_error" in hindlog("archive").err
    assert hindlog("cat", A).raw == data
    shutil.rmtree(home / ".claude")
    monkeypatch.setattr(IMPORTER, "version", IMPORTER.version + 1)
    hindlog("archive")
    assert (prompts(hindlog), hindlog.sql("FROM problems")) == (2, [])


def test_a_fault_in_identifying_costs_no_bytes(hindlog, home, monkeypatch):
    data = t.write(home, A, range(2)).read_bytes()
    with monkeypatch.context() as broken:
        broken.setattr(IMPORTER, "identify", lambda source, opener: 1 / 0)
        hindlog("archive")
    assert list(objects(hindlog).values()) == [data]
    hindlog("archive")
    assert prompts(hindlog) == 2


def test_an_unreadable_file_is_listed_until_it_is_read(hindlog, home, monkeypatch):
    t.write(home, A, range(2))
    locked = t.write(home, B, range(2))
    real = sources.open_source

    def deny(source):
        if source.path == str(locked):
            raise PermissionError(13, "Permission denied")
        return real(source)

    with monkeypatch.context() as patch:
        patch.setattr(sources, "open_source", deny)
        assert str(locked) in hindlog("sync", code=3).err
    hindlog("rebuild")
    assert hindlog.rows("SELECT path, kind FROM problems") == [(str(locked), "unreadable")]
    assert prompts(hindlog) == 2
    hindlog("sync")
    assert (prompts(hindlog), hindlog.sql("FROM problems")) == (4, [])


def test_empty_and_rowless_transcripts_are_kept_and_listed(hindlog, home):
    path_of(home, A).touch()
    path_of(home, B).write_bytes(b'{"type":"a-new-format","text":"hello"}\n' * 200)
    assert "The bytes are kept" in hindlog("archive").err
    assert hindlog.value("SELECT count(*) FROM files") == 2
    assert {"empty_file", "no_rows"} <= set(hindlog.column("SELECT kind FROM problems"))


def test_a_cut_zst_rollout_keeps_its_bytes(hindlog, home):
    folder = home / ".codex/sessions/2026/03/01"
    folder.mkdir(parents=True)
    data = zstandard.compress(os.urandom(400_000).hex().encode())[:-50_000]
    (folder / f"rollout-2026-03-01T09-00-00-{A}.jsonl.zst").write_bytes(data)
    assert "cut short" in hindlog("archive").err
    assert data in objects(hindlog).values()
    assert counts(hindlog) == (0, 0, 0, 1)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_utf8_is_restored_as_it_was(hindlog, home, tmp_path):
    path_of(home, A, os.fsdecode(b"caf\xe9")).write_bytes(t.turn(A, 0))
    hindlog("archive", "--json")
    hindlog("rebuild")
    hindlog("restore", "--all", "--to", tmp_path / "new", "--json")
    assert files_under(tmp_path / "new/.claude") == files_under(home / ".claude")


def test_with_no_agent_sync_says_where_it_looked(hindlog, home):
    out = hindlog("sync").out
    for folder in (".claude", ".codex", ".local/share/opencode"):
        assert str(home / folder) in out
    assert hindlog.sql("FROM usage") == []


def test_what_is_not_recognised_is_named_and_not_saved(hindlog, tmp_path):
    (folder := tmp_path / "loose").mkdir()
    (folder / "notes.txt").write_text("not a transcript")
    assert "notes.txt" in hindlog("archive", folder, code=1).err
    (folder / "full.jsonl").write_bytes(t.turn(A, 0))
    assert "notes.txt" in hindlog("archive", folder).err
    assert list(objects(hindlog).values()) == [t.turn(A, 0)]
    assert "does not exist" in hindlog("archive", folder / "absent", code=1).err


def test_the_config_file_names_the_archive_and_more_roots(home, tmp_path):
    from hindlog.base.config import Config
    from hindlog.cli.main import run

    t.write(tmp_path / "container", A, [0])
    config = Config().path
    config.parent.mkdir(parents=True)
    config.write_text(f'archive = "~/kept"\nroots = [{json.dumps(str(tmp_path / "container"))}]\n')
    assert run(["sync"]) == 0
    assert Hindlog(home / "kept").column("SELECT session_id FROM sessions") == [A]
    config.write_text("roots = 5")
    assert "`roots`" in Hindlog(home / "kept")("sync", code=1).err


def test_a_newer_format_and_a_strangers_folder_are_refused(hindlog, home):
    t.write(home, A, [0])
    (hindlog.archive / "tmp").mkdir(parents=True)
    (hindlog.archive / "tmp" / "thesis.txt").write_text("mine")
    assert "other files" in hindlog("sync", code=1).err
    (hindlog.archive / "format.json").write_text('{"format": "hindlog", "version": 2}')
    before = files_under(hindlog.archive)
    for command in (["sync"], ["sql", "SELECT 1"], ["verify"], ["restore", "--all"]):
        assert "Upgrade" in hindlog(*command, code=1).err
    assert files_under(hindlog.archive) == before


@pytest.mark.parametrize("index", ["catalog", "ledger"])
@pytest.mark.parametrize("start", [0, 4096])
def test_a_ruined_index_is_made_again(hindlog, home, index, start):
    path = t.write(home, A, [0])
    hindlog("archive")
    file = hindlog.archive / f"cache/{index}.sqlite"
    file.write_bytes(file.read_bytes()[:start].ljust(file.stat().st_size, b"\xff"))
    assert hindlog("cat", A).raw == path.read_bytes()
    append(path, t.turn(A, 1))
    hindlog("archive")
    assert prompts(hindlog) == 2


def test_a_file_managers_copies_and_litter_make_no_sessions(hindlog, home, tmp_path):
    path = t.write(home, A, range(2))
    path.with_name(f"{A} 2.jsonl").write_bytes(t.turn(A, 0))
    (loose := tmp_path / "loose").mkdir()
    for folder in (path.parent, loose):
        (folder / f"._{path.name}").write_bytes(b"\0\5\26\7Mac OS X\n")
    assert hindlog("archive", home, loose).err == ""
    assert hindlog.column("SELECT DISTINCT session_id FROM files") == [A]
    assert hindlog("cat", A).raw == path.read_bytes()
