"""A query's memory grows neither with the archive nor with the machine."""

import os
from pathlib import Path

from kit import transcripts as t
from kit.session import path_of, session_id

from hindlog.store.archive import Archive
from hindlog.store.tables import query


def test_pages_are_not_kept_and_threads_are_few(hindlog, home, monkeypatch):
    monkeypatch.setattr(query, "cores", lambda: 64)
    path_of(home, session_id(1)).write_bytes(t.turn(session_id(1), 0))
    hindlog("archive")
    with query.Tables(Archive(hindlog.archive)) as tables:
        assert tables.rows("SELECT text FROM messages")
        assert tables.rows("SELECT count(*) FROM duckdb_external_file_cache()") == [(0,)]
        assert tables.rows("SELECT current_setting('threads')") == [(4,)]
        assert tables.rows("SELECT current_setting('async_threads')") == [(0,)]


def test_a_query_may_set_a_limit_and_then_spills_in_private(hindlog, home):
    path_of(home, session_id(1)).write_bytes(t.turn(session_id(1), 0))
    hindlog("archive")
    tables = query.Tables(Archive(hindlog.archive))
    with tables:
        tables.rows(
            """SET memory_limit = '30MB';
            CREATE TABLE numbers AS SELECT hash(range) FROM range(6_000_000)"""
        )
        folder = Path(tables.rows("SELECT current_setting('temp_directory')")[0][0])
        assert any(folder.iterdir())
        assert os.name == "nt" or folder.stat().st_mode & 0o777 == 0o700
    del tables
    assert not folder.exists()
