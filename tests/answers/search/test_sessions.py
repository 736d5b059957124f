"""Ranking whole sessions, and the index behind it."""

import sqlite3
from contextlib import closing

import pytest
from kit.files import holders_of
from kit.scenes import squashed_pull
from kit.session import Session

from hindlog.answers.search.find import find_sessions_by_words, search
from hindlog.base import workers
from hindlog.importers.parsing import spool
from hindlog.store import cache
from hindlog.store.archive import Archive
from hindlog.store.search import filling
from hindlog.store.tables import parquet


def ranked(hindlog, *args):
    return [each["title"] for each in hindlog("search", "--json", *args).json()["sessions"]]


def index_rows(hindlog, sql):
    with closing(sqlite3.connect(hindlog.archive / "cache/search.sqlite")) as db:
        return db.execute(sql).fetchall()


def test_any_word_finds_a_session_and_words_that_meet_rank_first(hindlog, home):
    Session(home).title("apart").prompt("Cache the rates.").reply().prompt("Retry the upload.")
    Session(home).title("together").prompt("Go.").reply().prompt("Retry with the cached rates.")
    Session(home).title("one").prompt("Retry the download.")
    Session(home).title("none").prompt("Fix the heading.")
    hindlog("archive")
    found = hindlog("search", "--json", "the retries and caching of a rate").json()
    assert [each["title"] for each in found["sessions"]] == ["together", "apart", "one"]
    assert found["hits"] == []
    passage = found["sessions"][0]["passage"]
    assert [passage["snippet"][a:b] for a, b in passage["highlights"]] == [
        "Retry",
        "cached",
        "rates",
    ]
    assert passage["open"][2:] == ["--turn", "2"]
    assert ranked(hindlog, "--all", "retries caching") == ["together", "apart", "one"]
    assert ranked(hindlog, '"retry the"', "-n", 5) in (["one", "apart"], ["apart", "one"])
    assert ranked(hindlog, "retries", "--since", "2030-01-01") == []


@pytest.mark.slow
def test_stems_accents_and_parts_of_names(hindlog, home):
    pairs = {
        "arrondir": "Les sommes sont arrondies",
        "echecs": "Un e\u0301chec",
        "modifier": "Elle est modifiée",
        "CŒURS": "le coeur",
        "entries": "one entry",
        "customers": "call getCustomerID",
        "税金": "これは税金です",
    }
    for text in pairs.values():
        Session(home).prompt(text)
    hindlog("archive")
    for asked, text in pairs.items():
        assert ranked(hindlog, asked) == [text]


def test_text_that_stands_as_typed_goes_first(hindlog, home):
    Session(home).title("about").prompt("Disk space: the disk is full, so full. Full disks!")
    Session(home).title("verbatim").prompt("Go.").reply("Much to say. " * 50 + "It said disk full.")
    hindlog("archive")
    assert ranked(hindlog, "full disk again") == ["about", "verbatim"]
    assert ranked(hindlog, "said disk") == ["verbatim", "about"]


def test_a_commit_subject_finds_its_session_which_shows_its_pr(hindlog, shop):
    builder, _, _ = squashed_pull(shop)
    other = shop.session("Do it.").write("zones.py", "zone = look_up_zone(postal_code)\n" * 3)
    other.commit("Deliver overseas")
    hindlog("sync", "--offline")
    assert hindlog("search", "overseas deliveries").out.splitlines()[1] == "  Deliver overseas"
    first, _, pull, _ = hindlog("search", "refunded invoices", "-n", 1).out.splitlines()
    assert first.startswith(builder.id[:8]) and pull == "  PR #12 Add sales tax"


@pytest.mark.slow
def test_any_text_is_a_valid_search(hindlog, tax_sessions):
    odd = [
        'tax"',
        "tax AND (",
        "NEAR(tax x)",
        "tax* ^x",
        "w1:tax",
        "tax ' \0 \udcff",
        "tax y " * 999,
    ]
    for text in odd:
        assert "Add tax to the cart." in ranked(hindlog, "--", text)
    assert ranked(hindlog, '""') == ranked(hindlog, "%") == []


def test_the_last_word_in_a_search_box_may_be_unfinished(hindlog, tax_sessions):
    def found(text):
        return [each.title for each in find_sessions_by_words(Archive(hindlog.archive), text)]

    assert found("chang") == ["Mention the tax in the changelog."]
    assert found("chang ") == found("") == found('"') == []


def test_a_run_adds_only_the_turns_that_changed(hindlog, tax_sessions):
    [(before,)] = index_rows(hindlog, "SELECT max(id) FROM turns")
    tax_sessions[0].prompt("Mind the surcharge.")
    hindlog("archive")
    assert index_rows(hindlog, f"SELECT turn FROM turns WHERE id > {before}") == [(4,)]
    assert ranked(hindlog, "surcharges") == ["Add tax to the cart."]
    assert ranked(hindlog, "headings") == ["Fix the heading."]


@pytest.mark.parametrize("damage", ["gone", "cut", "flipped", "unwritable"])
def test_a_reader_makes_the_index_again_while_a_run_holds_the_archive(
    hindlog, tax_sessions, monkeypatch, damage
):
    path = hindlog.archive / "cache/search.sqlite"
    content = path.read_bytes()
    path.unlink()
    if damage == "cut":
        path.write_bytes(content[:6000])
    elif damage == "flipped":
        path.write_bytes(content.replace(b"eading", b"eadinh"))
    elif damage == "unwritable":

        def refuse(*_):
            raise PermissionError

        monkeypatch.setattr(cache, "for_writing", refuse)
    with Archive(hindlog.archive).writing():
        assert ranked(hindlog, "headings") == ["Fix the heading."]
    assert path.exists() == (damage != "unwritable")


def test_forget_leaves_no_word_in_the_index(hindlog, home):
    secret = Session(home).prompt("Go.").reply("Zanzibar it is.")
    Session(home).prompt("Fix the heading.")
    hindlog("archive")
    assert b"zanzibar" in (hindlog.archive / "cache/search.sqlite").read_bytes()
    hindlog("forget", secret.id, "--yes")
    assert holders_of(hindlog.archive, "zanzibar") == []
    assert ranked(hindlog, "zanzibar headings") == ["Fix the heading."]
    assert holders_of(hindlog.archive, "zanzibar") == []


def test_a_right_guess_at_a_secret_gives_what_a_wrong_one_does(hindlog, home):
    Session(home).title("keys").prompt("Deploy.").reply("Use DB_PASSWORD=Xq7vTz93kLmW2 to log in.")
    Session(home).title("other").prompt("Deploy, then deploy again.")
    hindlog("archive")
    assert ranked(hindlog, "deploying xq7vtz93klmw2") == ["keys", "other"]
    right, wrong = (
        hindlog("search", "--json", "--redact", "deploying", guess).json()
        for guess in ("xq7vtz93klmw2", "xq7vtz93klmw3")
    )
    assert right == wrong and len(right["sessions"]) == 2


def test_a_screen_spares_the_list_that_it_does_not_show(hindlog, home):
    for text in ("Retry it.", "Retry and retry.", "It retries.", "Turn on autoretry."):
        Session(home).title(text).prompt(text)
    hindlog("archive")

    def both_ways(text, **options):
        archive = Archive(hindlog.archive)
        return search(archive, text, **options), search(archive, text, **options, one_list=True)

    whole, shown = both_ways("retry", limit=2)
    assert whole.hits and not shown.hits
    assert (shown.sessions, shown.more_sessions) == (whole.sessions, True)

    # With room for it, or with words that may stand together, the scan still has a say.
    for text, limit in (("retry", 3), ("retry", 4), ("retry it", 2)):
        whole, shown = both_ways(text, limit=limit)
        assert shown == whole and shown.more_sessions == (limit < 4)

    whole, shown = both_ways("autoretry")
    assert whole.hits and not shown.hits
    assert shown.sessions == whole.sessions

    whole, shown = both_ways("retry", phrase=True)
    assert whole.sessions and not shown.sessions
    assert shown.hits == whole.hits


def test_a_huge_session_is_indexed_a_row_group_at_a_time(hindlog, home, monkeypatch):
    monkeypatch.setattr(spool, "_MEMORY_BYTES", 1500)  # three rows, so that turns are divided
    monkeypatch.setattr(parquet, "_ROW_GROUP_BYTES", 1)
    monkeypatch.setattr(parquet, "_ROWS_PER_BATCH", 1)
    held, entries_of = [], filling.entries_of
    monkeypatch.setattr(
        filling,
        "entries_of",
        lambda turns, keys: held.append(len(turns)) or entries_of(turns, keys),
    )
    session = Session(home).title("huge")
    for number in range(7):
        session.prompt(f"Rename item{number}.").reply(f"It is now thing{number}.")
    monkeypatch.setattr(workers, "cores", lambda: 1)
    hindlog("archive")
    assert max(held) == 2
    session.prompt("Rename the walrus.")
    hindlog("archive")
    for words in ("item0", "item1", "thing1", "thing6", "walrus"):
        assert ranked(hindlog, words) == ["huge"]
