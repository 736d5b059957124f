"""A query's memory grows neither with the archive nor with the machine."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from kit import transcripts as t
from kit.session import Session, path_of, session_id

from hindlog.answers.redacted_copy import RedactedCopy
from hindlog.base.errors import QueryError
from hindlog.store.archive import Archive
from hindlog.store.tables import query

SPILLING = """SET memory_limit = '30MB';
CREATE TABLE numbers AS SELECT hash(range) FROM range(6_000_000)"""
KILLED = """
import os, sys
from hindlog.store.archive import open_archive
from hindlog.store.tables.query import Tables

tables = Tables(open_archive(sys.argv[1]))
tables.rows(sys.argv[2])
os._exit(9)
"""


def test_pages_are_not_kept_and_threads_are_few(hindlog, home, monkeypatch):
    monkeypatch.setattr(query, "cores", lambda: 64)
    path_of(home, session_id(1)).write_bytes(t.turn(session_id(1), 0))
    hindlog("archive")
    with query.Tables(Archive(hindlog.archive)) as tables:
        assert tables.rows("SELECT text FROM messages")
        assert tables.rows("SELECT count(*) FROM duckdb_external_file_cache()") == [(0,)]
        assert tables.rows("SELECT current_setting('threads')") == [(4,)]
        assert tables.rows("SELECT current_setting('async_threads')") == [(0,)]


def spilled(tables):
    """Make a query spill, and return where it did."""
    tables.rows(SPILLING)
    folder = Path(tables.rows("SELECT current_setting('temp_directory')")[0][0])
    assert any(folder.iterdir())
    return folder


@pytest.mark.parametrize("has_cache", [True, False])
def test_a_query_may_set_a_limit_and_then_spills_in_private(hindlog, home, has_cache):
    Session(home).prompt("Round the tax once.")
    hindlog("archive")
    if not has_cache:
        shutil.rmtree(hindlog.archive / "cache")
    tables = query.Tables(Archive(hindlog.archive))
    with tables:
        folder = spilled(tables)
        assert folder.is_relative_to(hindlog.archive) == has_cache
        closed = folder.parent if has_cache else folder
        assert os.name == "nt" or closed.stat().st_mode & 0o777 == 0o700
        with pytest.raises(QueryError, match="no other file"):
            tables.rows(f"FROM read_blob('{folder}/../catalog.sqlite')")
    del tables
    assert not folder.exists()


@pytest.mark.slow
def test_what_a_killed_query_spilled_goes_with_a_forget_or_after_a_day(hindlog, home, tmp_path):
    session = Session(home).prompt("Round the tax once.")
    hindlog("archive")
    (temporary := tmp_path / "temporary").mkdir()

    def killed_after(sql):
        program = [sys.executable, "-c", KILLED, hindlog.archive, sql]
        assert subprocess.run(program, env=os.environ | {"TMPDIR": str(temporary)}).returncode == 9
        assert not any(temporary.iterdir())
        return set(hindlog.archive.glob("cache/spill-*"))

    assert not killed_after("FROM messages")
    [first] = killed_after(SPILLING)
    [second] = killed_after(SPILLING) - {first}
    os.utime(first, (0, 0))
    assert killed_after("FROM messages") == {second}
    hindlog("forget", session.id, "--yes")
    assert not second.exists()


@pytest.mark.slow
def test_the_redacted_copy_is_refreshed_while_a_query_spills(hindlog, home):
    session = Session(home).prompt("Round the tax once.")
    hindlog("archive")
    copy = RedactedCopy(Archive(hindlog.archive))
    copy.refresh()
    with query.Tables(copy.archive) as tables:
        folder = spilled(tables)
        session.prompt("And the total.")
        hindlog("archive")
        copy.refresh()
        assert any(folder.iterdir())
        assert tables.rows("SELECT count(*) FROM messages") == [(2,)]
