"""Ranges, files and lines, and the share of a change that sessions explain."""

import os
import shutil

import pytest
from kit.clock import HOUR
from kit.repository import code
from kit.scenes import ASK_REFUND, ASK_TAX, REFUND, TAX


def asked(story):
    return [quote["text"] for point in story["asked"] for quote in point["quotes"]]


@pytest.mark.slow
def test_a_branch_has_one_story_and_a_share_that_counts_its_unlinked_commits(
    hindlog, shop, tmp_path
):
    shop.branch("tax")
    session = shop.session(ASK_TAX).write("tax.py", code("tax", 6))
    shop.commit("Add tax")
    session.prompt(ASK_REFUND).write("refund.py", code("refund", 4))
    shop.commit("Refund tax")
    shop.commit("Add rates by hand", {"rates.py": code("rate", 30)}, after=3 * HOUR)
    hindlog("sync", "--offline")
    answer = hindlog("why", "main..", "--json").json()
    assert (answer["kind"], asked(answer["story"])) == ("range", [ASK_TAX, ASK_REFUND])
    share = "Sessions explain 10 of its 40 added lines (25%), and 2 of its 3 commits."
    assert share in hindlog("why", "main...tax").out
    shop.merge("tax", "Merge pull request #3 from acme/tax")
    hindlog("sync", "--offline")
    assert share in hindlog("why", "3").out
    os.chdir(tmp_path)
    shutil.move(shop.path, tmp_path / "gone")
    assert "Sessions explain 2 of its 3 commits." in hindlog("why", "3").out
    assert "needs the clone" in hindlog("why", "main..tax", code=1).err


@pytest.mark.slow
def test_of_two_commits_that_look_like_copies_the_share_counts_the_linked_one(hindlog, shop):
    shop.branch("tax")
    shop.session(ASK_TAX).write("tax.py", code("tax", 6))
    first = shop.commit("Add tax")
    date = "--date=" + shop.git("show", "-s", "--format=%aI", first).strip()
    shop.commit("Add tax", {"rates.py": code("rate", 3)}, date, after=3 * HOUR)
    shop.merge("tax", "Merge pull request #3 from acme/tax")
    hindlog("sync", "--offline")
    assert hindlog("why", "3", "--json").json()["share"]["lines_explained"] == 6


@pytest.mark.slow
def test_a_file_or_a_range_of_several_changes_has_a_chapter_for_each(hindlog, shop):
    start = shop.head()
    shop.session(ASK_TAX).write("tax.py", TAX)
    shop.commit("Add sales tax (#1)")
    shop.session(ASK_REFUND).edit("tax.py", "(1 + rate))\n", f"(1 + rate))\n\n\n{REFUND}")
    shop.commit("Refund tax (#2)")
    hindlog("sync", "--offline")
    for target in ("tax.py", "tax.py:5-10", f"{start}..HEAD"):
        chapters = hindlog("why", target, "--json").json()["chapters"]
        told = {chapter["number"]: asked(chapter["story"]) for chapter in chapters}
        assert told == {1: [ASK_TAX], 2: [ASK_REFUND]}, target
    text = hindlog("why", "tax.py:9-13").out
    assert text.startswith("tax.py:9-13\n") and f"> {ASK_REFUND}" in text and ASK_TAX not in text
    assert "## PR #2: Refund tax" in hindlog(
        "why", "tax.py", "--format", "markdown", "--no-redact"
    ).out.replace("\\", "")


def test_a_line_that_a_go_ahead_wrote_has_the_request_before_it(hindlog, shop):
    session = shop.session(ASK_TAX).reply("I would add tax.py.")
    session.prompt("Sounds right, go on and do that, on a fresh branch please.").write(
        "tax.py", TAX
    )
    shop.commit("Add sales tax")
    hindlog("sync", "--offline")
    assert ASK_TAX in hindlog("why", "tax.py:5").out.partition("Commit ")[0]
    assert f"> {ASK_TAX}" in hindlog("blame", "tax.py:5").out


def test_a_line_is_not_credited_to_a_note_that_also_holds_it(hindlog, shop):
    shop.session("Write up a design.").write("design.md", code("prose", 12) + code("pear", 3))
    shop.commit("Weigh the pears", {"pears.py": code("pear", 20)})
    hindlog("sync", "--offline")
    assert hindlog("blame", "pears.py:2", "--json").json()["lines"][0]["session_id"] is None


def test_a_file_is_found_under_another_spelling_that_opens_it(hindlog, shop):
    shop.session(ASK_TAX).write("tax.py", TAX)
    shop.commit("Add sales tax")
    if not (shop.path / "Tax.py").exists():  # a hard link stands in for a disk that ignores case
        os.link(shop.path / "tax.py", shop.path / "Tax.py")
    hindlog("sync", "--offline")
    assert "Add sales tax" in hindlog("why", "Tax.py:5").out.partition("Commit ")[2]


def test_a_prs_heading_and_its_evidence_count_the_same_commits(hindlog, shop):
    for name in ("rates", "tax"):  # the second is stacked on the first
        shop.branch(name)
        session = shop.session(ASK_TAX, branch=name)
        for part in (f"{name}_in", f"{name}_out"):
            session.write(f"{part}.py", code(part)).commit(f"Add the file {part}")
        shop.git("update-ref", f"refs/pull/{1 if name == 'rates' else 2}/head", shop.head())
    shop.squash("rates", "Add rates (#1)")
    shop.squash("tax", "Add tax (#2)")
    hindlog("sync", "--offline")
    first, second = (" ".join(hindlog("why", number).out.split()) for number in "12")
    assert "Add rates 2 commits," in first and "Made 2 of its 2 commits" in first
    assert "Add tax 4 commits," in second
    assert "Made 2 of the 2 commits that no earlier PR has" in second
