"""Reviews, checks and issues, and PRs that the forge cannot give."""

import shutil

import pytest
from kit.forge import EPOCH, failing, review, thread
from kit.repository import REPO, Repository, code

from hindlog.linking.facts import index, log
from hindlog.linking.facts.log import Facts, current
from hindlog.linking.forge.download import fetch_pulls
from hindlog.linking.forge.refresh import refresh_pull
from hindlog.store.archive import Archive
from hindlog.store.segments import load_record

pytestmark = pytest.mark.usefixtures("naps")
HEAD = "a" * 40
OPEN = {"state": "OPEN", "commits": [(HEAD, EPOCH, "Add tax")]}
LATER = EPOCH + 90 * 86400


def fetch(state=None, **options):
    return fetch_pulls("github.com", "acme", "shop", state, **options)


def refresh(hindlog, **which):
    with Archive(hindlog.archive).writing() as archive:
        return refresh_pull(archive, REPO, **which)


def test_an_open_pull_fills_the_tables(shop, forge, hindlog):
    shop.session("Do issue 5.").write("tax.py", code("tax"))
    forge.add_issue(5, title="Long forgotten")
    forge.add_issue(11, LATER, body="Prices lack VAT. \ud800")
    reviews = [review("APPROVED", "Good", HEAD), review("PENDING", "A draft")]
    said = {"reviews": reviews, "threads": [thread("tax.py", 3, "Round")], "comments": ["Hello"]}
    checks = {"tests": "TIMED_OUT", "ci/lint": "SUCCESS"}
    forge.add(12, LATER, **OPEN, **said, body="Adds it", closes=[11], checks=checks)
    hindlog("sync")
    assert hindlog.rows("SELECT head_sha, body, ci FROM pr_details") == [(HEAD, "Adds it", "fail")]
    assert hindlog.rows("SELECT state, sha, body FROM pr_reviews") == [("approved", HEAD, "Good")]
    comments = hindlog.rows("SELECT thread, path, line, body FROM pr_comments")
    assert comments == [(None, None, None, "Hello"), (1, "tax.py", 3, "Round")]
    results = hindlog.rows("SELECT workflow, name, result FROM pr_checks")
    assert results == [("CI", "tests", "fail"), (None, "ci/lint", "pass")]
    assert hindlog.column("SELECT title FROM issues") == ["Long forgotten", "Wish 11"]
    assert hindlog.rows("SELECT issue, method FROM issue_links WHERE number = 12") == [
        (11, "closes")
    ]


def test_only_the_facts_near_what_changed_are_parsed_again(shop, forge, hindlog, monkeypatch):
    def tables():
        names = ("pr_details", "pr_comments", "pr_checks", "issues", "issue_links")
        return [hindlog.rows(f"FROM {name} ORDER BY ALL") for name in names]

    shop.session("Do issue 7.").write("tax.py", code("tax"))
    for number in (12, 1012):
        forge.add_issue(number - 1, LATER)
        commits = [(f"{number:0<40}", EPOCH + number, "Add tax")]
        forge.add(number, LATER, commits, closes=[number - 1], checks={"tests": "SUCCESS"})
    hindlog("sync")
    forge.add(1012, LATER + 60, **OPEN | {"state": "MERGED"}, closes=[1011], comments=["New"])
    parsed = []
    for module in (log, index):
        monkeypatch.setattr(
            module, "load_record", lambda b: parsed.append(load_record(b)) or parsed[-1]
        )
    refresh(hindlog, number=1012)
    assert {record.get("number") for record in parsed} == {None, 1011, 1012}
    assert "commit" not in {record["type"] for record in parsed}
    hindlog("link", "--offline")
    texts = [record for record in parsed if record["type"] in ("pull_details", "checks", "issue")]
    assert {record["number"] for record in texts} == {1011, 1012}
    updated = tables()
    assert hindlog.rows("SELECT number, body FROM pr_comments") == [(1012, "New")]
    assert hindlog.column("SELECT issue FROM issue_links ORDER BY 1") == [7, 11, 1011]
    shutil.rmtree(Archive(hindlog.archive).cache)
    shutil.rmtree(Archive(hindlog.archive).tables)
    hindlog("link", "--offline")
    assert tables() == updated


def test_every_list_is_paged(forge):
    threads = [thread("tax.py", 1, *["Reply"] * 12)] + [thread("tax.py", 2, "One")] * 31
    said = {"reviews": [review("COMMENTED")] * 60, "threads": threads, "comments": ["Hi"] * 55}
    forge.add(200, **OPEN, **said, checks={f"job {n}": "SUCCESS" for n in range(120)})
    for number in range(1, 130):
        forge.add_issue(number)
    fetched = fetch()
    [pull] = fetched.pulls
    assert (len(pull.details.reviews), len(pull.details.comments)) == (60, 12 + 31 + 55)
    assert (len(pull.checks.checks), len(fetched.issues)) == (120, 129)


def test_requests_grow_with_what_changed_and_a_check_that_ends_is_seen(forge):
    forge.add_issue(100)
    forge.add(1, commits=OPEN["commits"], checks={"tests": "IN_PROGRESS"})
    for number in range(2, 40):
        forge.add(number)
    state = fetch(issues=[999]).state
    forge.set_checks(1, {"tests": "FAILURE"})
    forge.requests.clear()
    second = fetch(state, issues=[999])
    assert (second.pulls[0].checks.result, len(forge.requests)) == ("fail", 2)
    fetch(second.state, issues=[999])
    assert len(forge.requests) == 3


def test_a_check_that_was_run_again_counts_once(forge):
    cancelled = ("tests", "CANCELLED", EPOCH)
    for runs, expected in [
        ([("tests", "SUCCESS", EPOCH + 9), cancelled], ("pass", 1)),
        ([cancelled, ("tests", "QUEUED")], ("pending", 1)),
        ([("tests", "SUCCESS", EPOCH - 9), ("tests", "FAILURE")], ("fail", 1)),
        ([cancelled, ("tests", "SUCCESS", EPOCH + 9, "push")], ("fail", 2)),
        ([cancelled, ("tests", "SUCCESS", EPOCH + 9), ("ci/lint", "ERROR")], ("fail", 2)),
    ]:
        forge.add(1, **OPEN, checks=runs)
        checks = fetch().pulls[0].checks
        assert (checks.result, len(checks.checks)) == expected, runs


def test_the_comments_of_a_review_that_is_not_sent_are_not_kept(forge):
    threads = [thread("tax.py", 3, "A draft", state="PENDING"), thread("tax.py", 4, "Round")]
    forge.add(1, **OPEN, threads=threads)
    assert [comment.body for comment in fetch().pulls[0].details.comments] == ["Round"]


def test_a_refusal_on_a_further_page_of_checks_stops_nothing(forge):
    forge.add(1, **OPEN, checks={f"job {n}": "SUCCESS" for n in range(101)})
    error = {"type": "FORBIDDEN", "path": ["node", "contexts", "nodes", 0]}
    contexts = {"pageInfo": {"hasNextPage": False}, "nodes": [None]}
    data = {"repository": {"id": forge.repo_id}, "node": {"contexts": contexts}}
    forge.faults[2] = 200, {}, {"data": data, "errors": [error]}
    fetched = fetch()
    assert (fetched.failure, fetched.pulls[0].checks.result) == (None, "pass")


def test_a_token_for_pulls_alone_still_gets_them(forge):
    forge.add(1, **OPEN, checks=failing("FORBIDDEN"))
    forge.overrides["issues"] = failing("FORBIDDEN")
    fetched = fetch()
    assert (fetched.failure, fetched.pulls[0].is_whole, fetched.pulls[0].checks) == (
        None,
        True,
        None,
    )
    assert "may not read" in fetched.note


def test_one_bad_pull_holds_up_no_other_and_is_tried_again(forge):
    for number in range(1, 31):
        forge.add(number)
    forge.pulls[2][1]["commits"] = failing("SERVICE_UNAVAILABLE")
    first = fetch()
    assert [pull.number for pull in first.pulls if not pull.is_whole] == [2]
    assert (len(first.pulls), "#2" in first.failure) == (30, True)
    second = fetch(first.state)
    assert (second.failure, "#2" in second.note) == (None, True)
    forge.add(2)
    third = fetch(second.state)
    assert (third.pulls[0].number, third.pulls[0].is_whole, third.note) == (2, True, None)


def test_a_pull_that_always_times_out_is_passed(forge):
    for number in range(1, 5):
        forge.add(number)
    forge.faults = dict.fromkeys((1, 2, 3), (502, {}, b""))
    assert [pull.is_whole for pull in fetch().pulls] == [True, True, True, False]


def test_the_state_of_the_first_release_has_all_read_again(forge):
    forge.add(1)
    assert len(fetch({"newest": LATER, "since": 0, "pending": []}).pulls) == 1


@pytest.mark.slow
def test_a_merged_pull_never_reopens(shop, forge, hindlog):
    shop.session().write("tax.py", code("tax"))
    forge.add(8, LATER)
    forge.add(7, LATER, state="OPEN", updatedAt="2026-03-01T08:00:00Z")
    hindlog("sync")
    shop.commit("Add tax (#7)")
    forge.add(8, LATER + 60, state="OPEN")
    hindlog("sync")
    assert hindlog.column("SELECT state FROM pull_requests") == ["merged", "merged"]


def test_one_branch_is_refreshed_with_one_request(shop, forge, hindlog):
    shop.session()
    hindlog("sync", "--offline")
    forge.add_issue(11)
    forge.add(12, **OPEN, headRefName="11-tax", checks={"tests": "QUEUED"})
    forge.add(13, state="CLOSED", headRefName="11-tax")
    forge.add(14, **OPEN, headRefName="11-tax", isCrossRepository=True, author=None)
    assert (refresh(hindlog, branch="11-tax"), len(forge.requests)) == ((12, True, None), 1)
    hindlog("link", "--offline")
    assert hindlog.rows("SELECT number, ci FROM pr_details") == [(12, "pending")]
    assert hindlog.column("SELECT title FROM issues") == ["Wish 11"]
    assert refresh(hindlog, branch="none") == refresh(hindlog, number=99) == (None, True, None)
    forge.faults[4] = (429, {"retry-after": 5}, b"")
    assert "rate limit" in refresh(hindlog, number=12).failure


@pytest.mark.slow
def test_a_name_that_another_repository_took_between_two_runs(shop, forge, hindlog, home):
    shop.session()
    forge.add(1, LATER, title="Of the old one")
    hindlog("sync")
    forge.nodes[forge.repo_id] = {"__typename": "Repository", "nameWithOwner": "acme/legacy"}
    forge.repo_id = "repository-2"
    forge.add(1, LATER, title="Of the new one")
    Repository.create(home / "new" / "shop", files={"new.py": code("new")}).session()
    hindlog("sync")
    expected = {("github.com/acme/legacy", "Of the old one"), (REPO, "Of the new one")}
    assert set(hindlog.rows("SELECT repo, title FROM pull_requests")) == expected
    with Archive(hindlog.archive).writing() as archive:
        archive.facts.replace(
            archive.host, archive.facts.segments(), current(archive.facts.read_all())
        )
        assert {(pull["repo"], pull["title"]) for pull in Facts(archive).all("pull")} == expected
