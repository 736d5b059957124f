"""What `review` takes and shows, besides the gates."""

import re
from pathlib import Path

import pytest
from kit.clock import clock
from kit.repository import REPO, code

from hindlog.answers.review.assemble import review
from hindlog.answers.review.branches import open_branches
from hindlog.answers.review.conduct import bypass_in
from hindlog.answers.review.subject import find_subject
from hindlog.answers.review.undone import admissions
from hindlog.linking.git.read import locate
from hindlog.store.archive import open_archive
from hindlog.store.tables.query import Tables

OLD_TESTS = """def test_total():
    assert total([1, 2]) == 3


def test_empty():
    cart = make_an_empty_cart()
    assert cart.total == 0
"""


def test_what_deserves_a_look(hindlog, shop, monkeypatch):
    old = {f"tests/test_{name}.py": OLD_TESTS.replace("test_", f"test_{name}_") for name in "abcd"}
    shop.commit("Add tests", old)
    other = shop.worktree("other")
    shop.branch("tax")
    monkeypatch.chdir(shop.path)
    session = shop.session("Add sales tax.", branch="tax").write("cart.py", code("taxed"))
    other.session("Rename the basket.", branch="other").write("cart.py", code("basket"))
    session.edit("tests/test_a.py", "def test_a_total():\n    assert total([1, 2]) == 3\n", "")
    session.edit("tests/test_b.py", "def test_b_empty", "@pytest.mark.skip\ndef test_b_empty")
    session.edit("tests/test_c.py", "== 3", "is not None")
    session.edit("tests/test_d.py", "test_d_total", "test_d_sum")
    session.tasks({"Add tax": "completed", "Refund tax": "pending"})
    session.commit("Add tax", "--no-verify")
    session.reply("Tax is added. Je n'ai pas testé les remboursements.")
    concerns = hindlog("review", "--offline", "--json").json()["concerns"]
    assert [(each["kind"], each["path"] or each["quote"]) for each in concerns] == [
        ("test_deleted", "tests/test_a.py"),
        ("test_skipped", "tests/test_b.py"),
        ("test_loosened", "tests/test_c.py"),
        ("hook_bypassed", "git commit --no-verify"),
        ("left_undone", "Je n'ai pas testé les remboursements."),
        ("left_undone", "Refund tax"),
        ("overlap", "cart.py"),
    ]


def test_bypasses_and_admissions_are_told_from_talk_of_them():
    for line in ("git commit -nm x", "HUSKY=0 git push", "git -c core.hooksPath=/x commit -m x"):
        assert bypass_in(line), line
    for line in ("git commit -m 'Forbid --no-verify'", "git push -n", "git log -n 3 --grep commit"):
        assert not bypass_in(line), line
    for reply in (
        "I didn't run the tests.",
        "Il reste à migrer la base.",
        "## Not done\n- Refunds",
    ):
        assert admissions(reply), reply
    for reply in (
        "All tests pass.",
        "Errors were not handled before.",
        "Remaining: none",
        "C'est fait.",
    ):
        assert not admissions(reply), reply


@pytest.mark.slow
def test_each_line_of_the_diff_has_its_turn_or_none(hindlog, tax):
    tax.session.prompt("Lower it.").edit("tax.py", "tax_1 = ", "lower_1 = ").commit("Add tax")
    (tax.shop.path / "cart.py").rename(tax.shop.path / "panier é.py")
    tax.shop.commit("By hand", {"tax.py": tax.shop.read("tax.py") + "by_hand = 1\n", "a.bin": "\0"})
    hindlog("review", "--offline")
    with Tables(open_archive(hindlog.archive)) as tables:
        binary, moved, file = review(tables, find_subject(tables, None), with_lines=True).files
        assert [each.name for each in open_branches(tables, REPO, locate(tax.shop.path))] == ["tax"]
    assert binary.is_binary and (moved.old_path, moved.path) == ("cart.py", "panier é.py")
    [hunk] = file.hunks
    assert [line.writer and line.writer.turn for line in hunk.lines] == [1, 2, *[1] * 8, None]
    assert hunk.unexplained == [(11, 11)]


@pytest.mark.slow
@pytest.mark.parametrize("how", ["merge", "squash"])
def test_merged_work_is_reviewed_by_any_of_its_names(hindlog, tax, how):
    tax.session.shell("pytest", "3 passed in 0.1s").commit("Add tax")
    tax.shop.switch("main")
    start = tax.shop.commit("Other work", {"other.py": code("other")})
    subject = "Add tax (#12)" if how == "squash" else "Merge pull request #12 from acme/tax"
    merged = getattr(tax.shop, how)("tax", subject)
    for target in ("12", "tax", merged, f"{start}..main"):
        answer = hindlog("review", target, "--offline", "--json").json()
        assert [file["path"] for file in answer["files"]] == ["tax.py"], target
        assert answer["gates"]["tested"]["state"] == "pass", target
        assert answer["cost"]["tokens"] == hindlog.value("SELECT tokens FROM pr_costs"), target
    manual = (Path(__file__).parents[3] / "docs/ask/review.md").read_text()
    [query] = re.findall(r"```sql\n(.*?)```", manual, re.DOTALL)
    assert [row["result"] for row in hindlog.sql(query.replace("17", "12"))] == ["pass"]


@pytest.mark.slow
def test_markdown_is_redacted_before_it_is_cut(hindlog, tax):
    token = "ghp_" + "Zq8Lm3Xv7Rt2Kp9Wn4Bc6Yd1Hs5Fg0Ja8Ue3"
    tax.session.shell(f"PAD={'x' * 125} GH_TOKEN={token} pytest", "3 passed in 0.1s")
    tax.session.commit("Add tax")
    assert token[:12] in hindlog("review", "--offline").out
    assert token[4:12] not in hindlog("review", "--offline", "--format", "markdown").out


@pytest.mark.slow
def test_it_answers_while_another_run_holds_the_archive(hindlog, tax):
    tax.session.commit("Add tax")
    hindlog("review", "--offline")
    tax.session.prompt("Test it.").shell("pytest", "3 passed in 0.1s")
    with open_archive(hindlog.archive).writing():
        shown = hindlog.process("review", "--offline", "--require", "tested", code=5).out
    assert "Another run holds the archive" in shown and "Add sales tax to the cart." in shown
    hindlog("review", "--offline", "--require", "tested")


def test_bad_input_names_its_cause(hindlog, tax, home, monkeypatch):
    assert "no gate called 'fast'" in hindlog("review", "--require", "tested,fast", code=2).err
    assert "no commit that the base branch main lacks" in hindlog("review", "--offline", code=1).err
    tax.session.commit("Add tax")
    for args, cause in [
        (["nothing"], "Nothing called nothing"),
        (["99"], "No PR 99"),
        (["tax.py"], "not a change"),
        (["main"], "no base branch"),
        (["--base", "gone"], "no base branch called gone"),
        (["tax..main"], "no commit that tax lacks"),
    ]:
        assert cause in hindlog("review", *args, "--no-save", code=1).err
    tax.shop.git("branch", "-D", "main")
    assert "no base branch" in hindlog("review", "--no-save", code=1).err
    monkeypatch.chdir(home)
    assert "not in a git repository" in hindlog("review", code=1).err


@pytest.mark.slow
def test_why_takes_an_issue_and_quotes_it_for_a_prompt_that_points_to_it(hindlog, shop, forge):
    wish = "Prices must include the sales tax of the buyer's country, because invoices are wrong."
    shop.branch("tax")
    shop.session("Corrige l'issue #11.", branch="tax").write("tax.py", code("tax")).commit(
        "Add tax"
    )
    forge.add_issue(11, title="Prices lack tax", body=wish)
    assert hindlog("review", "--repo", shop.path).out.count(wish[:40]) == 1
    assert hindlog("why", "issue 11").out.count(wish) == 1
    forge.add(12, commits=shop.log("main..tax"), state="OPEN", headRefName="tax", closes=[11])
    hindlog("review", "12", "--repo", shop.path)
    assert wish in hindlog("why", "12").out
    for target in ("11", "#11", "issue:11", "https://github.com/acme/shop/issues/11"):
        answer = hindlog("why", target, "--json").json()
        assert (answer["kind"], answer["issue"]["title"]) == ("issue", "Prices lack tax")
        assert answer["pull_request"]["number"] == 12 and answer["sessions"]
    assert "Issue #11: Prices lack tax" in hindlog("why", "11", "--format", "markdown").out.replace(
        "\\", ""
    )
    forge.add_issue(13, int(clock.now), title="Nobody has begun")
    hindlog("sync")
    assert "No PR or session" in hindlog("why", "13").out
    assert "No issue 99" in hindlog("why", "issue 99", code=1).err


@pytest.mark.slow
def test_every_new_commit_counts_at_once(hindlog, tax):
    for number, name in enumerate(("one", "two", "three"), 1):
        tax.session.prompt(f"Add {name}.").write(f"{name}.py", code(name)).commit(f"Add {name}")
        hindlog("review", "--offline", "--require", "explained")
        assert hindlog.value("SELECT count(*) FROM commit_links") == number
