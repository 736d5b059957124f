"""A run redoes only what a change bears on, and gives the tables that a rebuild would."""

import random
import sqlite3
from collections import Counter
from contextlib import closing

import pytest
from kit.files import put
from kit.session import Session, path_of

from hindlog.base import workers
from hindlog.ingest.discover import survey
from hindlog.ingest.run import ArchiveReport, save_found
from hindlog.ingest.tables.refresh import update_tables
from hindlog.store import cache
from hindlog.store.archive import Archive
from hindlog.store.raw.catalog import Catalog
from hindlog.store.search import filling
from hindlog.store.search.entries import entries_of
from hindlog.store.tables import whole_tables
from hindlog.store.tables.ledger import layout, sessions, shared_keys
from hindlog.store.tables.manifest import read_manifest

TABLES = ("sessions", "messages", "tool_calls", "usage", "files", "problems")
RULES = "Read AGENTS.md first, and keep to it. Open a pull request once all of the tests pass.\n"


@pytest.fixture(autouse=True)
def small_slices(monkeypatch):
    monkeypatch.setattr(whole_tables, "_SLICE_ROWS", (4, 2))


def title_of(hindlog, session):
    return hindlog.value(f"SELECT title FROM sessions WHERE session_id = '{session.id}'")


def offer_title(holder, session, text):
    """As Claude Code does: in another session's file, by the record that ended a turn."""
    holder.add({"type": "summary", "summary": text, "leafUuid": session.records[-1]["uuid"]})


def search_index(hindlog):
    with closing(sqlite3.connect(hindlog.archive / "cache/search.sqlite")) as db:
        return db.execute(
            """SELECT session_id, sessions.length, turn, digest, term, col
            FROM occurrences JOIN turns ON turns.id = doc JOIN sessions ON sessions.id = session
            ORDER BY 1, 2, 3, 4, 5"""
        ).fetchall()


def assert_as_rebuilt(hindlog):
    before = hindlog.snapshot(TABLES), search_index(hindlog)
    hindlog("rebuild")
    (hindlog.archive / "cache/search.sqlite").unlink(missing_ok=True)
    hindlog("search", "anything")
    assert (hindlog.snapshot(TABLES), search_index(hindlog)) == before


def test_a_turn_settles_one_session_and_rewrites_one_slice(hindlog, home, monkeypatch):
    old = [Session(home).prompt(f"Fix the {word}.") for word in ["tax", "cart", "menu", "form"]]
    hindlog("archive")
    before = read_manifest(Archive(hindlog.archive)).files
    titled = []
    monkeypatch.setattr(sessions, "title_for", lambda _, asks, __: titled.append(asks) or "Zebra")
    old[1].reply().prompt("And its total.")
    hindlog("archive")
    after = read_manifest(Archive(hindlog.archive)).files
    assert titled == [["Fix the cart.", "And its total."]]
    assert len(after["sessions"]) == 2
    assert len(set(after["sessions"]) - set(before["sessions"])) == 1
    assert set(after["files"]) > set(before["files"])
    assert [each["title"] for each in hindlog("search", "--json", "zebra").json()["sessions"]] == [
        "Zebra"
    ]


def test_a_file_that_proves_to_be_another_sessions_changes_its_earlier_slice(hindlog, home):
    before = Session(None).prompt("Round the tax once.").reply().prompt("And the total.").reply()
    session = Session(home)
    for record in before.records[2:]:  # so far it only continues that session
        session.add(record)
    hindlog("archive")
    assert hindlog.column("SELECT session_id FROM files") == [before.id]
    other = Session(home).prompt("Empty the cart.")
    hindlog("archive")
    session.prompt("Try another way.").reply()
    hindlog("archive")
    assert Counter(hindlog.column("SELECT session_id FROM files")) == {session.id: 2, other.id: 1}


@pytest.mark.parametrize(
    ("last_number", "slices"),
    [
        (0, []),
        (5, [(1, 2), (3, 4), (5, 6)]),
        (6, [(1, 4), (5, 6)]),
        (11, [(1, 4), (5, 8), (9, 10), (11, 12)]),
    ],
)
def test_the_latest_rows_are_in_small_slices(last_number, slices):
    assert list(whole_tables._slices(last_number)) == slices


def test_many_new_keys_are_compared_in_one_reading_of_the_ledger(tmp_path, monkeypatch):
    monkeypatch.setattr(shared_keys, "_KEYS_AT_ONCE", 50)
    monkeypatch.setattr(shared_keys, "_KEYS_COUNTED_AT_ONCE", 20)
    chance = random.Random(0)
    keys = [-(1 << 63), (1 << 63) - 1, *(chance.getrandbits(64) - (1 << 63) for _ in range(400))]
    packs = {session: chance.sample(keys, 30) for session in range(12)}
    packs[12] = packs[13] = keys[:2]
    holders = Counter(key for pack in packs.values() for key in pack)
    titled = next(key for key, count in holders.items() if count == 1)
    with closing(cache.in_memory(layout.SCHEMA)) as db:
        db.execute("INSERT INTO titles VALUES ('family', ?, 'Rounding')", (titled,))
        for session, pack in packs.items():
            db.execute("INSERT INTO keys VALUES (?, 0, ?)", (session, shared_keys.pack(pack)))
        statements = []
        db.set_trace_callback(statements.append)
        shared_keys.add_claims(db, 1, [titled], tmp_path)
        assert set(db.execute("SELECT key, session FROM claims")) == {
            (key, session)
            for session, pack in packs.items()
            for key in pack
            if holders[key] > 1 or key == titled
        }
    assert sum(each.startswith("SELECT rowid, pack") for each in statements) == 1


def test_the_search_index_starts_again_when_most_parts_are_replaced(hindlog, home, monkeypatch):
    monkeypatch.setattr(filling, "_MOST_PARTS_COMPARED", 0)
    Session(home).prompt("Round the tax once.").reply()
    hindlog("archive")
    before, known = search_index(hindlog), []
    monkeypatch.setattr(
        filling, "entries_of", lambda turns, keys: known.extend(keys) or entries_of(turns, keys)
    )
    hindlog("rebuild")
    hindlog("archive")
    assert (search_index(hindlog), known) == (before, [])


def test_a_huge_session_that_grows_is_indexed_without_workers(hindlog, home, monkeypatch):
    session = Session(home).prompt("Round the tax.").prompt("Round it once.")
    hindlog("archive")
    monkeypatch.setattr(filling, "_MOST_TURNS_SENT", 1)
    monkeypatch.setattr(filling, "_GROUPS_PER_PROCESS", 1)
    monkeypatch.setattr(workers, "cores", lambda: 2)
    run_all, processes = workers.run_all, []
    monkeypatch.setattr(workers, "run_all", lambda *a: processes.append(a[-1]) or run_all(*a))
    session.prompt("Mind the surcharge.")
    hindlog("archive")
    assert processes[-1] == 1
    assert_as_rebuilt(hindlog)


def test_a_template_that_comes_or_goes_changes_other_sessions_titles(hindlog, home):
    first = Session(home).prompt(f"{RULES}Round the tax once.")
    for _ in range(2):  # the very same ask counts once
        Session(home).prompt(f"{RULES}Empty the cart.")
    hindlog("archive")
    assert title_of(hindlog, first).startswith("Read AGENTS.md")
    third = Session(home).prompt(f"{RULES}Export the orders.")
    hindlog("archive")
    assert title_of(hindlog, first) == "Round the tax once."
    hindlog("forget", third.id, "--yes")
    assert title_of(hindlog, first).startswith("Read AGENTS.md")


@pytest.mark.parametrize("offer_comes_first", [False, True])
def test_a_title_in_another_file_reaches_its_session(hindlog, home, offer_comes_first):
    titled = Session(None).prompt("Round the tax once.").reply()
    holder = Session(home).prompt("Empty the cart.")
    steps = [
        lambda: put(path_of(home, titled.id), titled.content()),
        lambda: offer_title(holder, titled, "Rounding"),
    ]
    for step in reversed(steps) if offer_comes_first else steps:
        step()
        hindlog("archive")
    assert title_of(hindlog, titled) == "Rounding"


def test_a_ledger_without_its_derived_tables_gains_them_and_reads_nothing_again(hindlog, home):
    first = Session(home).prompt("Round the tax once.").reply()
    first.fork().prompt("Try another way.")
    hindlog("archive")
    with closing(sqlite3.connect(hindlog.archive / "cache/ledger.sqlite")) as db:
        db.executescript(
            "DROP TRIGGER session_goes; DROP TABLE settled; DROP TABLE wordings; DROP TABLE templates"
        )
    Session(home).prompt("Empty the cart.")
    with Archive(hindlog.archive).writing() as archive, Catalog.for_writing(archive) as catalog:
        save_found(catalog, survey(), ArchiveReport(""))
        assert update_tables(catalog).families == 1
    hindlog("archive")
    assert_as_rebuilt(hindlog)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_any_history_gives_the_rebuilt_tables_and_search_index(hindlog, home, monkeypatch, seed):
    if seed % 2:  # as with millions of keys
        monkeypatch.setattr(shared_keys, "_KEYS_AT_ONCE", 5)
        monkeypatch.setattr(shared_keys, "_KEYS_COUNTED_AT_ONCE", 20)
    choose = random.Random(seed).choice
    made = [Session(home).prompt("Begin.").reply()]
    for step in range(24):
        one, other, ask = (
            choose(made),
            choose(made),
            f"{choose(['', RULES])}Mend part {'x' * step}.",
        )
        match choose(["new", "new", "turn", "fork", "subagent", "offer", "withheld", "forget"]):
            case "new":
                made.append(Session(home).prompt(ask).reply())
            case "turn":
                one.prompt(ask).reply()
            case "fork":
                made.append(one.fork().prompt(ask).reply())
            case "subagent":
                one.subagent(lambda agent: agent.shell("make"), task=ask).reply()
            case "offer":
                offer_title(one, other, f"Title {step}")
                one.prompt(ask).reply()
            case "withheld":  # a fork that is archived before its source
                source = Session(home).prompt(ask).reply()
                made += [source, source.fork().prompt("Go on.").reply()]
                path_of(home, source.id).unlink()
                hindlog("archive")
                source.save()
            case "forget":  # the template may go with it, and a title that it offered
                gone = Session(home).prompt(f"{RULES}Drop part {'y' * step}.")
                offer_title(gone, other, f"Title {step}")
                hindlog("archive")
                hindlog("forget", gone.id, "--yes")
        hindlog("archive")
        if step % 8 == 7:
            assert_as_rebuilt(hindlog)
