"""Pasted data stays out of the index, and the words around it stay in."""

import base64
import random
import sqlite3
import uuid
from contextlib import closing

import pytest
from kit.session import Session

from hindlog.store.search.noise import without_noise

DATA = random.Random(0).randbytes(6000)
HASHES = [DATA[n : n + 20].hex() for n in range(0, len(DATA), 20)]
NOISE = {
    "base64": base64.b64encode(DATA).decode(),
    "base64 in lines": base64.encodebytes(DATA[:5700]).decode(),
    "data URL": "data:image/png;base64," + base64.urlsafe_b64encode(DATA).decode(),
    "hex": DATA.hex(),
    "hashes": "\n".join(HASHES),
    "UUIDs": ", ".join(str(uuid.UUID(each[:32])) for each in HASHES),
    "minified": ";".join(f"_0x{each[:6]}(e,t)" for each in HASHES),
    "letters": "".join("ACGT"[byte % 4] for byte in DATA),
}


@pytest.mark.parametrize("kind", NOISE)
def test_noise_goes_and_the_words_around_it_stay(kind):
    kept = without_noise(f"Décode «{NOISE[kind]}» with getUserID in v2.1")
    assert kept.split() == ["Décode", "«", "»", "with", "getUserID", "in", "v2.1"]


@pytest.mark.parametrize(
    "text",
    [
        " ".join(f"Revert {each}." for each in HASHES[:20]),
        f"Retrying job {HASHES[0]}\n" * 500,
        " ".join(f"src/cart/totals{n}.py:{n}: expected {n * 100}" for n in range(10)) * 50,
        " ".join(map(str, range(5000))),
        "税金は一度だけ丸めてください" * 500,
    ],
    ids=["a few hashes", "one id again and again", "a trace", "short numbers", "no spaces"],
)
def test_other_text_is_kept_whole(text):
    assert without_noise(text) == text


def test_the_index_has_no_word_of_noise(hindlog, home):
    session = Session(home).prompt("Decode")
    for noise in NOISE.values():
        session.prompt(f"Decode {noise} quickly")
    hindlog("archive")
    with closing(sqlite3.connect(hindlog.archive / "cache/search.sqlite")) as db:
        query = "SELECT DISTINCT term FROM occurrences JOIN turns ON id = doc WHERE turn > 1"
        assert db.execute(query).fetchall() == [("decode",), ("quickly",)]
        unranked = db.execute("SELECT unranked FROM turns WHERE turn > 1").fetchall()
        assert unranked == [(None,)] * len(NOISE)
