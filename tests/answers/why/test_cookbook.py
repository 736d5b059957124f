"""Each query of docs/ask/cookbook.md, on a history made to have a known answer."""

import re
from types import SimpleNamespace

import pytest
from kit.clock import HOUR, clock
from kit.samples import PROJECT
from kit.scenes import ASK_REFUND, ASK_TAX, REFUND, TAX, codex_review
from kit.session import Tokens

PAGE = (PROJECT / "docs" / "ask" / "cookbook.md").read_text("utf-8")
QUERIES = dict(re.findall(r"^### (.+?)\n.*?^```sql\n(.+?)^```", PAGE, re.MULTILINE | re.DOTALL))
TOKENS = Tokens(input=1000, output=100)


@pytest.fixture
def history(hindlog, shop):
    """Every Claude response has 1,000 tokens in and 100 out, at $3 and $15 a million."""
    shop.branch("tax")
    tax = shop.session(ASK_TAX, tokens=TOKENS).write("tax.py", TAX).shell("pytest -q", exit_code=1)
    tax.prompt("No, use the reduced rate.").edit("tax.py", ".standard", ".reduced")
    tax.shell("cd . && python -m pytest -q").reply("Done.", tokens=Tokens(input=90_000, output=100))
    shop.commit("Add tax")
    codex_review(shop, 1)
    shop.squash("tax", "Add tax (#1)")
    shop.delete_branch("tax")
    shop.prune()

    clock.wait(HOUR)
    shop.branch("refund")
    refund = shop.session(ASK_REFUND, tokens=TOKENS).shell("pytest -q", exit_code=1)
    refund.write("refund.py", REFUND).shell("grep pytest setup.cfg")
    shop.commit("Refund tax")
    shop.session("Review PR #2.", tokens=TOKENS).shell("gh pr diff 2")
    shop.squash("refund", "Refund tax (#2)")
    shop.delete_branch("refund")
    shop.prune()
    codex_review(shop, 2)  # too late

    clock.wait(HOUR)
    one = shop.session("Try a cache.", tokens=TOKENS).edit("tax.py", "    rate =", "    cached =")
    other = shop.session("Nothing but a typo.", tokens=TOKENS).edit("tax.py", "country", "land")
    hindlog("sync", "--offline")
    return SimpleNamespace(tax=tax.id, refund=refund.id, clashing=sorted([one.id, other.id]))


def test_every_query_gives_the_known_answer(hindlog, shop, history, monkeypatch):
    monkeypatch.chdir(shop.path)
    asked = set()

    def answer(title, *columns):
        asked.add(title)
        return [tuple(row[name] for name in columns) for row in hindlog.sql(QUERIES[title])]

    assert answer("Cost per merged PR", "number", "build_usd", "tokens") == [
        (1, 0.29, 4 * 1100 + 90_100),
        (2, 0.01, 4 * 1100),
    ]
    assert answer("PRs merged without a second agent's review", "number") == [(2,)]
    assert answer("Where the tokens went", "outcome", "tokens") == [
        ("merged_pr", 8 * 1100 + 90_100),
        ("none", 2 * 1100),
    ]
    assert answer("PRs that took the most prompts", "number", "turns") == [(1, 2), (2, 1)]
    assert answer("Sessions that edited after their last test run", "session_id", "files") == [
        (history.refund, ["refund.py"])
    ]
    assert answer(
        "Sessions that edited one file at the same time", "file", "one", "other", "same_checkout"
    ) == [("github.com/acme/shop/tax.py", *history.clashing, True)]
    largest = answer("Sessions whose context grew largest", "session_id", "peak_tokens")
    assert largest[0] == (history.tax, 90_000)
    assert answer("Prompts that corrected the agent", "session_id", "turn") == [(history.tax, 2)]
    assert answer("Tools that fail most", "tool", "calls", "percent") == [("Bash", 5, 40.0)]
    assert answer("Commands that fail again and again", "command", "sessions") == [("pytest -q", 2)]
    assert answer("Files that most sessions edit", "path", "sessions", "edits") == [
        (str(shop.path / "tax.py"), 3, 4),
        (str(shop.path / "refund.py"), 1, 1),
    ]
    assert answer("Cost by week and model", "week", "responses", "usd", "unpriced") == [
        ("2026-02-23", 11, 0.32, 0)
    ]
    correction = "No, use the reduced rate."
    assert ("asked", ASK_REFUND) in answer("The latest PR's story", "part", "text")
    assert (2, "line", ASK_REFUND) in answer("A line's story", "number", "part", "text")
    assert ("Nothing but a typo.",) in answer("A turn's story", "text")
    assert answer("What was asked for each PR", "number", "turn", "ask", "reply") == [
        (1, 1, ASK_TAX, None),
        (1, 2, correction, "Done."),
        (2, 1, ASK_REFUND, None),
    ]
    assert asked == QUERIES.keys() and len(asked) == PAGE.count("```sql")
