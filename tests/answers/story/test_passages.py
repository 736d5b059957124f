import pytest

from hindlog.answers.story.choices import choice_of, is_about_process
from hindlog.answers.story.exchanges import Speech
from hindlog.answers.story.model import Speaker
from hindlog.answers.story.text.passages import passages_of
from hindlog.answers.story.text.topic import Topic
from hindlog.answers.story.text.words import Words

LOG = """10:02:11 INFO starting the worker
the worker has stopped for no reason
10:02:12 ERROR exit status 1"""


@pytest.mark.parametrize(
    ("text", "quotable"),
    [
        (f"It stops at night:\n{LOG}\n\nFind out why.", ["It stops at night:", "Find out why."]),
        ("Use this:\n```\nsome words in code\n```\nIt is exact.", ["Use this:", "It is exact."]),
        ('Traceback (most recent call last)\n  File "a.py", line 1\nKeyError: 3', []),
        ("Look at\n- src/cart/totals.py\n- the rounding there", ["Look at", "the rounding there"]),
        ("It says:\n\n    the worker has stopped\n    it will not be back", ["It says:"]),
        ("- Round once\n    and only on the total", ["Round once", "and only on the total"]),
        ('Like this:\n"""\nshop add an item\n"""', ["Like this:"]),
        ("cannot bill: cannot open the till: no key: access is denied", []),
        ("Fetching the rates...\nremote: Nothing to send\n\nKept them in /tmp/a1", []),
        ("a.ts(4,7): error TS2322: This type is not assignable to that one.", []),
        ("npm ERR! Fix the upstream dependency conflict, or retry", []),
        ('Why not:\n  "free_shipping": true,', ["Why not:"]),
        ("I get this error:\n\nThe till is closed\n\nWhy?", ["I get this error:", "Why?"]),
        (
            "Une erreur :\n```\nx\n```\nIl manque la TVA",
            ["Une erreur :", "Il manque la TVA"],
        ),
        ("Raise an error:\n- on an empty cart", ["Raise an error:", "on an empty cart"]),
        ("  • thank you for using it\n  ⨯ the release has failed\n    │ no such field", []),
        ("Ce matin :\n\n  ▲ Shop 15\n  • le cache est vide\n  ⨯ Rien à servir", ["Ce matin :"]),
        (f"Now I get: the till is closed\n{LOG}", ["Now I get:"]),
        ("zsh: command not found: shop", []),
        ("Error handling is missing", ["Error handling is missing"]),
        ("$SHELL is ignored on a first run", ["$SHELL is ignored on a first run"]),
        ("Pourquoi l'arrondi est-il faux ?", ["Pourquoi l'arrondi est-il faux ?"]),
    ],
)
def test_only_what_a_person_wrote_can_be_quoted(text, quotable):
    assert [passage.text for passage in passages_of(text, typed=True)] == quotable


@pytest.mark.parametrize(
    "text", ["word " * 5000, "字" * 5000, "One. Two two. " * 400, "| a b | c |\n" * 9]
)
def test_passages_are_short_and_stand_in_the_text_as_they_are(text):
    passages = passages_of(text, typed=False)
    assert passages and all(
        text[p.start : p.end] == p.text and len(p.text) <= 420 for p in passages
    )


@pytest.mark.parametrize(
    ("answer", "chosen"),
    [
        ("b", ["B) Cents"]),
        ("I think C, it is exact.", ["C) Decimals"]),
        ("Partons sur l'option a", ["A) Floats"]),
        ("A and B", ["A) Floats", "B) Cents"]),
        ("la deuxième", ["B) Cents"]),
        ("Go with the first one, it is quick", ["A) Floats"]),
        ("The second test fails", None),
        ("Why the third?", None),
        ("A different idea: use fractions everywhere", None),
        ("Is B part of this?", None),
        ("A. what about speed?\nB. is that portable?", None),
    ],
)
def test_which_option_an_answer_picks(answer, chosen):
    reply = Speech(Speaker.AGENT, "A) Floats\nB) Cents\nC) Decimals", "s", 1, 1, None)
    choice = choice_of(answer, Words(answer), reply)
    assert (choice and [passage.text for passage in choice.chosen]) == chosen


@pytest.mark.parametrize(
    ("title", "text", "is_routine"),
    [
        ("Add sales tax", "Write a test for it and push", True),
        ("Add sales tax", "Ouvre une PR et mets la doc à jour", True),
        ("Add sales tax", "Silence push at night", True),
        ("Send push notifications", "Silence push at night", False),
        ("Add sales tax", "Round half up, as the old tests for refunds and credit notes do", False),
    ],
)
def test_a_chores_name_is_no_chore_in_a_change_about_it(title, text, is_routine):
    assert Topic([title]).is_routine(Words(text)) is is_routine


@pytest.mark.parametrize(
    ("chosen", "other", "is_process"),
    [
        ("1. Commit now", "2. Wait", True),
        ("2. In batches", "1. Subagent for each task", True),
        ("Run /ship now", "Wait", True),
        ("A. At commit time", "B. Every night", False),
    ],
)
def test_which_choices_are_about_process(chosen, other, is_process):
    assert is_about_process(Topic(["Add sales tax"]), chosen, [other]) is is_process
