"""The index spares a scan most parts, and never one that has a hit."""

import pytest
from kit.session import Session

from hindlog.answers.search import narrowing
from hindlog.answers.search.hits import CONVERSATION
from hindlog.answers.search.patterns import compile_query
from hindlog.store.archive import Archive


def possible(hindlog, text, kinds=CONVERSATION, regex=False):
    patterns = compile_query(text, phrase=False, regex=regex, case_sensitive=False)
    return narrowing.possible_sessions(Archive(hindlog.archive), patterns, kinds)


def test_a_session_is_possible_wherever_a_scan_would_find_the_text(hindlog, home):
    pairs = {
        "retry": "Turn on autoRETRYing.",
        "c0ffee": "It is in " + "0123456789" * 3 + "c0ffee.",
        "échec": "Un pre\u0301e\u0301chec",
        "strasse": "Hauptstraße",
        "diyarbakir": "Diyarbak\u0131r",
        "ate_lim 50%": "A rate_limit of 150%.",
        "disk full": "Full disks.",
    }
    sessions = {asked: Session(home).prompt(text) for asked, text in pairs.items()}
    Session(home).prompt("The disk.").reply().prompt("It is full.")
    hindlog("archive")
    for asked, session in sessions.items():
        assert possible(hindlog, asked) == {session.id}
    assert possible(hindlog, "nowhere") == set()


@pytest.mark.parametrize(
    "text",
    [
        "x " * 49_998 + "needle " + "y " * 10,
        "x " * 60_000 + "needle",
        "0123456789" * 200 + "needle",
        "0123456789" * 200 + " src/needle/c0ffee42.py",
    ],
    ids=["at the cut", "past the cut", "inside noise", "beside a code"],
)
def test_what_the_index_leaves_out_is_still_found(hindlog, home, text):
    pasted, said = Session(home).prompt(text), Session(home).prompt("A needle.")
    Session(home).prompt("Only hay.")
    hindlog("archive")
    assert possible(hindlog, "needle") == {pasted.id, said.id}
    found = hindlog("search", "--json", "needle").json()
    for listed in (found["hits"], found["sessions"]):
        assert {each["session_id"] for each in listed} == {pasted.id, said.id}
    assert pasted.id[:8] in hindlog("search", "needle").out


def test_a_turn_that_comes_later_is_possible_too(hindlog, tax_sessions):
    tax_sessions[0].prompt("Mind the surcharge.")
    hindlog("archive")
    assert possible(hindlog, "charg") == {tax_sessions[0].id}


@pytest.mark.parametrize("why", ["regex", "tools", "script", "common", "no index"])
def test_any_session_is_possible_if_the_index_cannot_tell(hindlog, tax_sessions, monkeypatch, why):
    assert possible(hindlog, "tax")
    if why == "common":
        monkeypatch.setattr(narrowing, "_MOST_LONGER_WORDS", 0)
    elif why == "no index":
        (hindlog.archive / "cache/search.sqlite").unlink()
    kinds = ["prompt", "output"] if why == "tools" else CONVERSATION
    assert possible(hindlog, "税金" if why == "script" else "tax", kinds, why == "regex") is None
