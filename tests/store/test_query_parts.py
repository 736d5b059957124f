"""Queries that read only some parts, and tables that are held in memory."""

import pytest
from kit.clock import HOUR, clock
from kit.decay import flip
from kit.session import Session

from hindlog.answers.sessions import roots_active
from hindlog.base.errors import Damaged
from hindlog.ingest.tables import packing
from hindlog.store.archive import Archive
from hindlog.store.tables import query
from hindlog.store.tables.query import Tables
from hindlog.store.tables.schema import USAGE


@pytest.fixture
def three(hindlog, home, monkeypatch):
    """The ids of three sessions, an hour apart and each in a part of its own."""
    monkeypatch.setattr(packing, "PART_BYTES", 1)
    ids = []
    for _ in range(3):
        ids.append(Session(home).prompt("Count.").reply("One.").id)
        clock.wait(HOUR)
    hindlog("archive")
    return ids


def test_a_view_is_narrowed_to_the_parts_of_a_period(hindlog, three):
    with Tables(Archive(hindlog.archive)) as tables:
        [(moment,)] = tables.rows(f"SELECT ts FROM usage WHERE session_id = '{three[1]}'")
        assert roots_active(tables, moment, moment) == [three[1]]
        assert set(roots_active(tables, moment, None)) == set(three[1:])
        priced = "SELECT session_id FROM response_costs WHERE cost_usd > 0"
        assert tables.family_rows(USAGE, [three[1]], priced) == [(three[1],)]
        assert sorted(tables.families_by_part(three)) == sorted([name] for name in three)


def test_a_held_table_is_made_again_for_another_query_or_other_tables(hindlog, home, three):
    with Tables(Archive(hindlog.archive), long_lived=True) as tables:
        drawn = f"FROM {tables.hold('drawn', 'SELECT uuid()')}"
        assert tables.rows(drawn) == tables.rows(drawn)
        tables.hold("drawn", "SELECT count(*) FROM sessions")
        assert tables.rows(drawn) == [(3,)]

        hindlog("forget", three[0], "--yes")
        assert tables.rows("SELECT count(*) FROM usage") == [(2,)]
        assert tables.rows(drawn) == [(2,)]


def test_without_the_ledger_a_long_lived_session_asks_the_files(hindlog, three):
    archive = Archive(hindlog.archive)
    (archive.cache / "ledger.sqlite").unlink()
    with Tables(archive, long_lived=True) as tables:
        for name in three:
            assert tables.family_rows(USAGE, [name], "SELECT session_id FROM usage") == [(name,)]


@pytest.mark.parametrize("which", range(3))
def test_a_damaged_part_is_noticed_on_any_thread(hindlog, three, monkeypatch, which):
    monkeypatch.setattr(query, "_MANY_FILES", 2)
    flip(sorted(hindlog.archive.glob("tables/usage/*"))[which], at=0.1)
    with Tables(Archive(hindlog.archive)) as tables, pytest.raises(Damaged, match="checksum"):
        tables.rows("SELECT count(*) FROM usage")
