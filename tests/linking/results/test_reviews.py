"""Reviewers are known by what they did, and each response goes to the work that it served."""

import subprocess
import sys
from pathlib import Path

import pytest
from kit.archives import roles
from kit.cases import first_is_quick
from kit.clock import HOUR, clock
from kit.repository import code
from kit.session import Session, Tokens

ONE = Tokens(input=1, output=0)
"""With this, tokens count responses."""


def branch_of(shop, name):
    tree = shop.worktree(name)
    builder = tree.session(branch=name, tokens=ONE).write(f"{name}.py", code(name))
    builder.commit(f"Begin to charge {name}")
    return builder, tree


def squash(shop, tree, name, number):
    shop.squash(name, f"Charge {name} (#{number})")
    shop.delete_branch(name, tree)
    shop.prune()


def costs(hindlog, session):
    return dict(
        hindlog.rows(
            f"""SELECT number, sum(tokens) FROM response_costs
            WHERE session_id = '{session.id}' GROUP BY number"""
        )
    )


def test_a_review_of_an_unmerged_branch_covers_the_commits_of_its_time(shop, sync, hindlog):
    builder, tree = branch_of(shop, "tax")
    first = tree.head()
    reviewer = tree.session("Bonjour.", branch="tax", tokens=ONE).reply()
    reviewer.prompt("Qu'est-ce qui cloche ?").shell("git diff main...HEAD", "diff --git a/tax.py")
    tree.session("Where was I?", branch="tax").shell("git diff --stat main", " tax.py | 6 +")
    builder.prompt("More.").write("rates.py", code("rates")).commit("Add the rates")
    sync()
    reviews = "SELECT session_id, sha, first_turn FROM commit_links WHERE role = 'reviewer'"
    assert hindlog.rows(reviews) == [(reviewer.id, first, 2)]
    spent = "SELECT outcome, sum(tokens) FROM turn_costs WHERE role = 'reviewer' GROUP BY 1"
    assert hindlog.rows(spent) == [("branch", 2)]


def test_evidence_that_fits_two_prs_gives_no_link_and_no_cost(shop, sync, hindlog):
    tree = shop.worktree("tax")
    tree.session(branch="tax").write("tax.py", code("tax")).commit("Begin to charge tax")
    tree.git("checkout", "-q", "-b", "duty", "main")
    tree.session(branch="duty").write("duty.py", code("duty")).commit("Begin to charge duty")
    unsure = tree.session("Any bugs?", branch="HEAD", tokens=ONE).shell("git diff main", "...")
    sure = Session(shop.home, cwd="/gone").prompt("Any bugs?\n" + tree.git("diff", "main") + "\n")
    shop.squash("tax", "Charge tax (#1)")
    squash(shop, tree, "duty", 2)
    sync(shop.path)
    assert hindlog.rows("SELECT session_id, number FROM pr_links WHERE role = 'reviewer'") == [
        (sure.id, 2)
    ]
    assert costs(hindlog, unsure) == {None: 1}


def test_subagents_keep_their_own_tokens_and_a_rival_stays_unmerged(shop, sync, hindlog):
    boss, trees = shop.session(tokens=ONE), {}

    def attempt(name, reads, file):
        def work(child):
            child.repository = trees[name] = shop.worktree(name)
            child.cwd, child.branch = str(child.repository.path), name
            for _ in range(reads):
                child.read("cart.py")
            child.write(file, code(name)).commit(f"Begin to charge {name}")

        boss.subagent(work)

    attempt("tax", 20, "tax.py"), attempt("duty", 3, "duty.py"), attempt("rival", 8, "duty.py")
    shop.delete_branch("rival", trees["rival"])
    squash(shop, trees["tax"], "tax", 1), squash(shop, trees["duty"], "duty", 2)
    sync(shop.path)
    spent = costs(hindlog, boss)  # each has its reads, a write, a commit and a third of 3
    assert spent == pytest.approx({1: 23, 2: 6, None: 11}, abs=1)
    assert sum(spent.values()) == 40
    shares = dict(hindlog.rows("SELECT number, share FROM turn_allocations"))
    assert shares == pytest.approx({1: 23 / 40, 2: 6 / 40, None: 11 / 40}, abs=0.001)


@pytest.mark.slow
def test_seeing_a_pr_through_is_its_cost_in_any_session(shop, sync, hindlog):
    builder, tree = branch_of(shop, "tax")
    builder.shell("gh pr create --fill", "https://github.com/acme/shop/pull/1")
    sync()
    builder.prompt("Is the finding true?").read("tax.py")
    sync()
    assert costs(hindlog, builder) == {1: 4}
    mender = shop.session("La CI est rouge.", tokens=ONE).shell("gh pr checks 1", exit_code=1)
    mender.shell("gh pr diff 1").shell("gh run rerun 99 --failed")
    looker = shop.session("Is it green?", tokens=ONE).shell("gh pr checks 1")
    squash(shop, tree, "tax", 1)
    clock.wait(HOUR)
    builder.prompt("How do I deploy?").reply()
    sync()
    assert costs(hindlog, builder) == {1: 4, None: 1}
    assert (costs(hindlog, mender), costs(hindlog, looker)) == ({1: 3}, {None: 1})
    assert roles(hindlog, 1) == {builder.id: "author"}


@pytest.mark.slow
def test_a_small_simulated_month_meets_the_targets():
    script = Path(__file__).parents[3] / "bench" / "review_accuracy.py"
    command = [sys.executable, script, "--pulls", "50"]
    _, *lines = subprocess.run(
        command, capture_output=True, text=True, check=True
    ).stdout.splitlines()
    assert len(lines) == 2  # offline, and with a forge
    for line in lines:
        found, false, costs = (float(word.rstrip("%")) for word in line.split()[-3:])
        assert found >= 94 and false <= 2 and costs >= 90, line


def reviews_and_fixes(tree, diff):
    fixer = tree.session("Relis et corrige.", branch="tax", tokens=ONE)
    return fixer.shell("git diff main", diff()).edit("tax.py", "rate=3,", "rate=round(3),")


def fixes_when_told(tree, diff):
    fixer = tree.session("Review this branch.", branch="tax", tokens=ONE)
    fixer.shell("git diff main", diff()).reply("It does not round.").prompt("Fix it.")
    return fixer.edit("tax.py", "rate=3,", "rate=round(3),")


def fixes_and_is_then_asked(tree, diff):
    fixer = tree.session("Address the comment.", branch="tax", tokens=ONE)
    fixer.edit("tax.py", "rate=3,", "rate=round(3),").prompt("Now review the changes.")
    return fixer.shell("git diff main", diff())


def builds_on(tree, diff):
    other = tree.session("Round the rate, then have Codex review it.", branch="tax", tokens=ONE)
    return other.shell("git diff main", diff()).edit("tax.py", "rate=3,", "rate=round(3),")


def answers_a_review(tree, diff):
    other = tree.session("Let us go through the feedback.", branch="tax", tokens=ONE)
    other.call("Skill", {"skill": "receiving-code-review"}, "Launching skill").prompt("Yes.")
    return other.edit("tax.py", "rate=3,", "rate=round(3),")


def reviews_its_own_part(tree, diff):
    other = tree.session("Add the rates.", branch="tax", tokens=ONE)
    other.write("rates.py", code("rates")).prompt("Review the changes.")
    tree.git("add", "rates.py")
    return other.shell("git diff --cached", tree.git("diff", "--cached") + "\n")


@pytest.mark.parametrize(
    "case",
    first_is_quick(
        [
            (reviews_and_fixes, 1),
            (fixes_when_told, 1),
            (fixes_and_is_then_asked, 2),
            (builds_on, None),
            (answers_a_review, None),
            (reviews_its_own_part, None),
        ]
    ),
)
def test_a_reviewer_whose_fix_is_kept_has_still_reviewed(shop, sync, hindlog, case):
    work, review_turn = case
    builder, tree = branch_of(shop, "tax")
    builder.prompt("Review the changes.").shell("git diff main", tree.git("diff", "main") + "\n")
    second = work(tree, lambda: tree.git("diff", "main") + "\n")
    second.commit("Round the rate")
    squash(shop, tree, "tax", 1)
    sync(shop.path)
    assert set(hindlog.rows("SELECT session_id, role, review_turn FROM pr_links")) == {
        (builder.id, "author", None),
        (second.id, "author", review_turn),
    }
    reviewing = hindlog.rows("SELECT turn FROM turn_costs WHERE role = 'reviewer'")
    assert reviewing == ([(review_turn,)] if review_turn else [])
    [pull] = hindlog("prs", "--json").json()["pull_requests"]
    gates = hindlog("review", "1", "--no-save", "--repo", shop.path, "--json").json()["gates"]
    assert pull["reviewed"] == (gates["reviewed"]["state"] == "pass") == bool(review_turn)
    assert all(each["confidence"] for each in pull["sessions"])
