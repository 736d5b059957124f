"""A first run saves every byte before it makes tables, and then uses every core."""

import sqlite3
from collections import Counter
from contextlib import closing

import pytest
from kit import transcripts as t
from kit.files import put
from kit.session import path_of, session_id

from hindlog.base import workers
from hindlog.importers import sources
from hindlog.ingest.run import ALL_SAVED, archive_sources
from hindlog.ingest.tables import packing
from hindlog.store.archive import Archive
from hindlog.store.search.words import WORD, count_pieces, forms_of


def plant(home, count):
    for n in range(1, count + 1):
        path_of(home, session_id(n)).write_bytes(t.turn(session_id(n), 0, f"Add the taxRate{n}."))


def test_a_run_stopped_when_it_says_that_all_is_safe_has_lost_nothing(hindlog, home, tmp_path):
    plant(home, 3)
    sent = {path.name: path.read_bytes() for path in home.rglob("*.jsonl")}

    def stop(stage, done, total):
        if stage == ALL_SAVED:
            assert done == 0
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        archive_sources(Archive(hindlog.archive), progress=stop)
    for path in list(home.rglob("*.jsonl")):
        path.unlink()
    hindlog("archive")
    hindlog("restore", "--all", "--to", tmp_path / "new")
    assert {path.name: path.read_bytes() for path in (tmp_path / "new").rglob("*.jsonl")} == sent


def test_it_does_not_say_so_if_a_source_is_unreadable(hindlog, home, monkeypatch):
    plant(home, 2)
    really_open = sources.open_source

    def deny(source):
        if session_id(1) in source.path:
            raise PermissionError("denied")
        return really_open(source)

    monkeypatch.setattr(sources, "open_source", deny)
    stages = set()
    archive_sources(Archive(hindlog.archive), progress=lambda stage, *_: stages.add(stage))
    assert stages == {"Saving", "Making the tables"}


def test_a_copy_is_stored_once_though_it_comes_in_a_later_group(hindlog, home, monkeypatch):
    monkeypatch.setattr("hindlog.ingest.run._SOURCES_AT_ONCE", 2)
    plant(home, 4)
    original = path_of(home, session_id(1))
    put(home / ".claude/projects/moved" / original.name, original.read_bytes() + b"{}\n")
    report = archive_sources(Archive(hindlog.archive))
    assert (report.new, report.grown) == (4, 1)
    assert report.new_bytes == report.source_bytes - original.stat().st_size


def test_many_segments_are_merged_a_bounded_amount_at_a_time(hindlog, home, monkeypatch):
    monkeypatch.setattr("hindlog.ingest.run._SOURCES_AT_ONCE", 1)
    monkeypatch.setattr("hindlog.store.segments._MAX_SEGMENTS", 2)
    monkeypatch.setattr("hindlog.store.raw.compaction._MOST_MERGED_BYTES", 1500)
    plant(home, 30)
    hindlog("archive")
    sizes = [path.stat().st_size for path in hindlog.archive.glob("journal/*/*")]
    assert max(sizes) <= 1500
    assert sum(size <= 750 for size in sizes) <= 2
    hindlog("rebuild")
    assert hindlog.value("SELECT count(*) FROM files") == 30


def test_the_index_is_the_same_from_several_processes(hindlog, home, monkeypatch):
    plant(home, 14)
    monkeypatch.setattr(packing, "PART_BYTES", 1)
    path = hindlog.archive / "cache/search.sqlite"
    found = []
    for cores in (1, 2):
        monkeypatch.setattr(workers, "cores", lambda cores=cores: cores)
        path.unlink(missing_ok=True)
        hindlog("archive")
        with closing(sqlite3.connect(path)) as db:
            query = """SELECT term, col, session_id, turn, turns.length FROM occurrences
                JOIN turns ON turns.id = doc JOIN sessions ON sessions.id = session"""
            found.append(sorted(db.execute(query)))
    assert found[0] == found[1]
    assert {row[2] for row in found[1] if row[0] == "taxrate7"} == {session_id(7)}


def test_pieces_hold_the_words_that_a_query_would():
    text = "L\u2019été, e\u0301chec _\u0301a tax_rate getUserID «oui»\u2014non"
    text += " 日本語 x\u00a0y \0 œuf œuf \u2192"
    pieces = list(count_pieces(text))
    words = WORD.findall(text)
    assert sum(piece.words * count for piece, count in pieces) == len(words)
    forms = Counter(form for piece, count in pieces for form in piece.forms * count)
    assert forms == Counter(form for word in words for form in forms_of(word))
