"""Each gate in each state."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from kit.cases import first_is_quick
from kit.codex import Rollout, exited
from kit.files import put
from kit.forge import failing, review, thread
from kit.repository import REPO, Repository, code

from hindlog.answers.review.gates import gates_of_pulls
from hindlog.answers.review.tested import covers
from hindlog.base.config import Config
from hindlog.store.archive import open_archive
from hindlog.store.tables.query import Tables

PASSED, FAILED = "3 passed in 0.1s", "1 failed, 2 passed in 0.1s"
MANUAL = Path(__file__).parents[3] / "docs/ask/review.md"


def states(hindlog, *args):
    gates = hindlog("review", *args, "--json").json()["gates"]
    return {name: gate["state"] for name, gate in gates.items()}


def passes(session):
    return session.shell("pytest", PASSED)


def fails(session):
    return session.shell("pytest | tail -1", FAILED)


def edits(session):
    return session.edit("tax.py", "rate=3,", "rate=33,")


@pytest.mark.parametrize(
    "case",
    first_is_quick(
        [
            (fails, "fail"),
            (passes, "pass"),
            (lambda s: None, "fail"),
            (lambda s: edits(passes(s)), "fail"),
            (lambda s: passes(edits(fails(s))), "pass"),
            (lambda s: passes(s).write("NOTES.md", "Tax is new.\n"), "pass"),
            (lambda s: passes(s).shell("git apply fix.diff"), "unknown"),
            (lambda s: passes(s).shell("sed -i s/3/4/ README.md && sed -n 1p tax.py"), "pass"),
            (lambda s: s.subagent(passes), "pass"),
            (lambda s: s.shell("pytest | head -1", "collected 3 items"), "unknown"),
            (lambda s: fails(s).shell("pytest -k rate", PASSED), "unknown"),
            (lambda s: fails(s).shell("npm test", "  3 passing (9ms)"), "unknown"),
            (lambda s: s.shell("cd /somewhere/else && pytest", PASSED), "fail"),
        ]
    ),
)
def test_tested(hindlog, tax, case):
    work, expected = case
    work(tax.session)
    tax.session.commit("Add tax")
    assert states(hindlog, "--offline")["tested"] == expected


@pytest.mark.slow
def test_a_run_counts_only_for_the_code_that_it_ran_on(hindlog, tax):
    fails(tax.session).commit("Add tax")
    passes(edits(tax.session.prompt("Mend it.")))
    answer = hindlog("review", "--offline", "--json").json()
    assert answer["gates"]["tested"]["state"] == "fail"
    assert answer["tests"]["left_uncommitted"] == ["tax.py"]
    tax.session.commit("Mend the rate")
    assert states(hindlog, "--offline")["tested"] == "pass"
    tax.shop.commit("By hand", {"extra.py": code("extra", 1)})
    assert states(hindlog, "--offline")["tested"] == "unknown"
    passes(tax.shop.session("Run the tests.", branch="tax"))
    assert states(hindlog, "--offline")["tested"] == "pass"


def test_a_failure_is_cleared_only_by_a_run_of_the_same_tests():
    for later, failed in [
        ("pytest -q 2>&1 | tail -3", "pytest -k tax"),
        ("uv run pytest tests/a.py", "pytest tests/a.py -x"),
        ("go test ./...", "go test ./cart"),
    ]:
        assert covers(later, failed), later
    for later, failed in [
        ("cargo test tax", "cargo test"),
        ("mise run test", "mise run test:integration"),
        ("cd web && npm test", "cd api && npm test"),
        ("jest --testNamePattern=tax", "jest"),
    ]:
        assert not covers(later, failed), later


def by_hand(shop, old="rate=3,", new="rate=4,", name="tax.py"):
    shop.write(name, shop.read(name).replace(old, new))


@pytest.mark.slow
@pytest.mark.parametrize("how", ["by hand", "by the agent", "as an amend", "as a deletion"])
def test_a_small_edit_by_hand_after_the_tests_is_no_pass(hindlog, tax, how):
    passes(tax.session)
    if how == "as an amend":
        tax.session.commit("Add tax")
    if how == "as a deletion":
        by_hand(tax.shop, code("cart", 1), "", "cart.py")
    else:
        by_hand(tax.shop)
    if how == "by the agent":
        tax.session.prompt("Commit this.").commit("Add tax")
    else:
        tax.shop.commit("Add tax", {}, *["--amend"] * (how == "as an amend"))
    gates = hindlog("review", "--offline", "--json").json()["gates"]
    assert (gates["tested"]["state"], gates["explained"]["state"]) == ("unknown", "pass")
    assert f"{tax.shop.head()[:8]} has changes to" in gates["tested"]["reason"]
    passes(tax.session.prompt("Test it again."))
    assert states(hindlog, "--offline")["tested"] == "pass"


def moved(text):
    first, second, *rest = text.splitlines(keepends=True)
    return "".join([first, *rest, second])


def indented(text):
    first, second, *rest = text.splitlines(keepends=True)
    return "".join([first, "    ", second, *rest])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "change", "is_committed", "expected"),
    [
        ("tax.py", moved, False, "unknown"),
        ("tax.py", indented, False, "unknown"),
        ("tax.py", indented, True, "unknown"),
        ("cart.py", moved, True, "unknown"),
        ("tax.go", indented, True, "pass"),
        ("tax.py", lambda text: text.replace(", ", ",  "), False, "pass"),
    ],
)
def test_lines_that_a_hand_moves_or_indents(hindlog, tax, name, change, is_committed, expected):
    shop = tax.shop
    shop.commit("More of the cart", {"cart.py": code("cart", 9)})
    passes(tax.session.write("tax.go", code("go", 5)))
    if is_committed:
        tax.session.commit("Add tax")
    shop.commit("By hand", {name: change(shop.read(name))})
    assert states(hindlog, "--offline")["tested"] == expected


@pytest.mark.slow
def test_a_change_to_prose_alone_has_nothing_to_test(hindlog, shop, monkeypatch):
    monkeypatch.chdir(shop.path)
    shop.branch("words")
    shop.commit("Mend a typo", {"README.md": "Prices include the sales tax.\n"})
    assert states(hindlog, "--offline")["tested"] == "pass"
    session = shop.session("Document tax.", branch="words").write("guide/tax.md", code("tax"))
    session.commit("Document tax")
    assert states(hindlog, "--offline")["tested"] == "pass"
    session.write("tests/fixtures/tax.md", code("sample")).commit("Add a sample")
    assert states(hindlog, "--offline")["tested"] == "fail"
    shop.git("reset", "-q", "--hard", "HEAD~1")
    fails(session.write("guide/rates.md", code("rates"))).commit("Document the rates")
    assert states(hindlog, "--offline")["tested"] == "fail"


@pytest.mark.slow
def test_prose_by_hand_after_the_tests_is_named_and_passes(hindlog, tax):
    passes(tax.session)
    tax.shop.commit("Add tax")
    sha = tax.shop.commit("Document it", {"README.md": "Prices now include the sales tax.\n"})
    shown = hindlog("review", "--offline", "--require", "tested").out
    assert f"No session is linked to 1 of its 2 commits: {sha[:8]}" in shown


@pytest.mark.slow
def test_a_pr_that_was_merged_into_another_counts_in_its_gates(hindlog, tax):
    shop = tax.shop
    passes(tax.session).commit("Add tax")
    shop.branch("refund")
    upper = shop.session("Add refunds.", branch="refund").write("refund.py", code("refund", 30))
    fails(upper).commit("Add refunds")
    shop.switch("tax")
    shop.git("merge", "--no-ff", "-m", "Merge pull request #13 from acme/refund", "refund")
    shop.merge("tax", "Merge pull request #12 from acme/tax")
    found = states(hindlog, "12", "--offline")
    assert (found["tested"], found["explained"]) == ("fail", "pass")


@pytest.mark.slow
@pytest.mark.parametrize(("command", "expected"), [("pytest", "fail"), ("cd /b && pytest", "pass")])
def test_a_run_counts_from_an_agent_that_records_its_branch_once(
    hindlog, tax, home, command, expected
):
    head = passes(tax.session).commit("Add tax")
    reviewer = Rollout(cwd=str(tax.shop.path), git={"branch": "tax", "commit_hash": head})
    reviewer.ask("Relis cette branche.").call(
        "c1", "exec_command", {"cmd": command}, exited(1, FAILED)
    )
    reviewer.reply("Un test échoue.").write(home)
    assert states(hindlog, "--offline")["tested"] == expected


def test_reviewed_and_required_gates(hindlog, tax):
    passes(tax.session).commit("Add tax")
    refused = hindlog("review", "--offline", "--require", "tested,reviewed", code=5)
    assert "reviewed" in refused.err and "tested" not in refused.err
    reviewer = tax.shop.session("Review this branch.", branch="tax")
    reviewer.shell("git diff main...HEAD", tax.shop.git("diff", "main")).reply("It rounds twice.")
    assert "It rounds twice." in hindlog("review", "--offline", "--require", "tested,reviewed").out
    assert "unknown" in hindlog("review", "--offline", "--require", "ci", code=5).err
    tax.session.prompt("Add refunds.").write("refund.py", code("refund", 30)).commit("Add refunds")
    assert states(hindlog, "--no-save")["explained"] == "unknown"
    assert states(hindlog, "--offline")["reviewed"] == "unknown"


@pytest.mark.slow
def test_a_reviewer_that_commits_a_fix_shows_its_findings(hindlog, tax):
    tax.session.commit("Add tax")
    reviewer = tax.shop.session("Review this branch.", branch="tax")
    said = "## Overview\n" + "It adds the tax. " * 40 + "\n## Issues found\n**It rounds twice.**"
    reviewer.shell("git diff main...HEAD", tax.shop.git("diff", "main")).reply(said)
    edits(reviewer.prompt("Go on.")).shell("pytest -k rate", PASSED).commit("Round once")
    shown = hindlog("review", "--offline", "--require", "tested,reviewed").out
    assert "reviewed 1 of its 2 commits and made changes" in shown
    assert "It rounds twice." in shown and "It adds the tax." not in shown
    assert "Only tests picked by name" in shown
    tax.shop.commit("By hand", {"hand.py": code("hand", 40)})
    assert states(hindlog, "--offline")["reviewed"] == "unknown"


@pytest.mark.slow
def test_work_by_hand_passes_no_gate(hindlog, tax):
    tax.session.commit("Add tax")
    tax.shop.switch("main")
    tax.shop.branch("manual")
    tax.shop.commit("By hand", {"manual.py": code("manual")})
    unknown = dict.fromkeys(["tested", "reviewed", "ci", "approved"], "unknown")
    assert states(hindlog, "--offline") == unknown | {"explained": "fail"}


@pytest.mark.slow
def test_explained_leaves_generated_files_out_and_has_a_setting(hindlog, tax):
    tax.session.commit("Add tax")
    made = {
        "uv.lock": code("lock", 50),
        "api.go": "// Code generated by stringer. DO NOT EDIT.\n" + code("api", 50),
        "out/client.py": code("client", 50),
        ".gitattributes": "out/** linguist-generated\n",
    }
    tax.shop.commit("Generate", made)
    assert states(hindlog, "--offline")["explained"] == "pass"
    tax.shop.commit("By hand", {"tax.py": code("tax", 10) + code("hand", 4)})
    shown = hindlog("review", "--offline").out
    assert "FAIL: Sessions wrote 10 of its 15 added lines (66%)" in shown
    assert "tax.py: 4 added lines at 11-14" in shown
    put(Config().path, "explained_percent = 60")
    assert states(hindlog, "--offline")["explained"] == "pass"
    put(Config().path, "explained_percent = 0.6")
    assert "explained_percent" in hindlog("review", code=1).err


@pytest.mark.slow
def test_without_a_clone_the_gates_are_those_of_a_list(hindlog, tax, monkeypatch, home):
    passes(tax.session).commit("Add tax")
    tax.shop.commit("By hand", {"hand.py": code("hand", 20)})
    tax.shop.merge("tax", "Merge pull request #12 from acme/tax")
    assert states(hindlog, "12", "--offline")["explained"] == "fail"
    monkeypatch.chdir(home)
    tax.shop.path.rename(home / "moved")
    answer = hindlog("review", "12", "--no-save", "--json").json()
    assert answer["files"] is None and answer["gates"]["explained"]["state"] == "unknown"
    with Tables(open_archive(hindlog.archive)) as tables:
        [listed] = gates_of_pulls(tables, [(REPO, 12)]).values()
    assert {name: gate._asdict() for name, gate in listed.named()} == answer["gates"]


def opened(forge, tax, **fields):
    forge.add(12, commits=tax.shop.log("main..tax"), state="OPEN", headRefName="tax", **fields)


@pytest.mark.slow
def test_the_gates_of_the_forge(hindlog, tax, forge):
    head = tax.session.commit("Add tax")
    approval, objection = review("APPROVED", sha=head), review("CHANGES_REQUESTED", login="other")
    stale = review("APPROVED", sha="1" * 40)
    many = {f"job {n}": "SUCCESS" for n in range(120)}
    assert states(hindlog)["ci"] == states(hindlog)["approved"] == "unknown"
    for fields, ci, approved in [
        ({"checks": {"tests": "SUCCESS"}, "reviews": [approval]}, "pass", "pass"),
        ({"checks": many | {"last": "FAILURE"}, "reviews": [approval, objection]}, "fail", "fail"),
        ({"checks": {"tests": "QUEUED"}, "reviews": [stale]}, "unknown", "unknown"),
        ({}, "unknown", "fail"),
        ({"checks": {"tests": "SKIPPED"}, "reviewDecision": "APPROVED"}, "unknown", "pass"),
        ({"checks": failing("FORBIDDEN"), "reviewDecision": "REVIEW_REQUIRED"}, "unknown", "fail"),
    ]:  # fmt: skip
        opened(forge, tax, **fields)
        found = states(hindlog)
        assert (found["ci"], found["approved"]) == (ci, approved), fields


@pytest.mark.slow
def test_a_pass_on_the_forge_holds_only_for_that_commit_and_while_it_can_be_asked(
    hindlog, tax, forge
):
    head = tax.session.commit("Add tax")
    opened(forge, tax, checks={"tests": "SUCCESS"}, reviews=[review("APPROVED", sha=head)])
    hindlog("review", "--require", "ci,approved")
    assert len(forge.requests) == 1 and "mutation" not in forge.requests[0]["query"]
    hindlog("review", "--offline", "--require", "ci,approved")
    assert len(forge.requests) == 1
    edits(tax.session).commit("Not pushed")
    found = states(hindlog)
    assert found["ci"] == found["approved"] == "unknown"
    assert states(hindlog, "12")["ci"] == "pass"
    forge.remaining = 0
    answer = hindlog("review", "12", "--json").json()
    assert "Cannot ask GitHub" in answer["notes"][0]
    assert answer["gates"]["ci"]["state"] == answer["gates"]["approved"]["state"] == "unknown"


@pytest.mark.slow
def test_text_from_the_forge_stays_text(hindlog, tax, forge):
    tax.session.commit("Add tax")
    text = "<script>x</script> \x1b[2J ![a](http://127.0.0.1/a.png) Fixes #4"
    forge.add_issue(11, title="Prices lack tax", body=text)
    opened(forge, tax, closes=[11], threads=[thread("tax.py", 3, text)], title=text)
    plain, markdown = hindlog("review").out, hindlog("review", "--format", "markdown").out
    assert "Issue #11: Prices lack tax" in plain and "tax.py:3 (unresolved)" in plain
    assert "`Fixes #4`" in markdown and " Fixes #4" not in markdown
    assert "\x1b" not in plain + markdown
    assert not re.search(r"(?<!\\)<script|(?<!\\)!\[a\]", markdown)


@pytest.mark.slow
def test_the_hook_of_the_manual_stops_a_push(hindlog, tax, tmp_path):
    [hook] = re.findall(r"```sh\n(#!/bin/sh\n.*?)```", MANUAL.read_text(), re.DOTALL)
    put(tax.shop.path / ".git/hooks/pre-push", hook).chmod(0o755)
    put(tmp_path / "bin/hindlog", f'#!/bin/sh\nexec {shlex.join(hindlog.argv())} "$@"\n').chmod(
        0o755
    )
    remote = Repository.create(tmp_path / "remote.git", "--bare", remote=None)

    def push(*refs):
        env = os.environ | {"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"}
        return subprocess.run(["git", "push", remote.path, *refs], env=env, capture_output=True)

    fails(tax.session).commit("Add tax")
    assert b"tested" in push("tax").stderr and not remote.git("branch")
    passes(edits(tax.session)).commit("Mend the rate")
    assert push("tax").returncode == 0 and "tax" in remote.git("branch")
    assert push(":tax").returncode == 0
