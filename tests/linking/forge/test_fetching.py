import json
import time

import pytest
from kit.forge import EPOCH, Forge

from hindlog.linking.forge.download import fetch_pulls
from hindlog.linking.pulls import PullCommit, PullRequest

pytestmark = pytest.mark.usefixtures("naps")
REFUSED = (401, {}, {"message": "Bad credentials"})


def fetch(state=None, since=0):
    return fetch_pulls("github.com", "acme", "shop", json.loads(json.dumps(state)), since)


def numbers(fetched):
    return [pull.number for pull in fetched.pulls]


def fill(forge, count):
    for number in range(1, count + 1):
        forge.add(number)


def test_a_pull_comes_with_all_its_facts(forge):
    long = "A subject that is far longer than the seventy characters of a headline on GitHub"
    commits = [("a" * 40, EPOCH, f"{long}\n\nBody"), ("b" * 40, EPOCH + 9, "Two\r\nlines\r\n\r\nx")]
    forge.add(7, EPOCH + 60, commits, ["c" * 40, None], "d" * 40)
    forge.add(8, state="OPEN", author=None, merge_sha="e" * 40)
    fetched = fetch()
    assert fetched.pulls[0]._replace(details=None, checks=None) == PullRequest(
        *(7, "Change 7", "https://github.com/acme/shop/pull/7", "merged", EPOCH + 60, EPOCH + 60),
        *("d" * 40, "topic-7", "b" * 40, "dev"),
        (PullCommit("a" * 40, EPOCH, long), PullCommit("b" * 40, EPOCH + 9, "Two lines")),
        ("c" * 40,),
        is_whole=True,
    )
    opened = fetched.pulls[1]
    assert (opened.state, opened.merged_at, opened.merge_sha, opened.author) == (
        "open",
        *[None] * 3,
    )
    assert (fetched.failure, fetched.full_name, fetched.login) == (None, "acme/shop", "dev")


def test_pulls_and_their_commits_and_pushes_are_paged(forge):
    fill(forge, 60)
    hashes = [f"{n:040x}" for n in range(230)]
    forge.add(30, commits=[(oid, EPOCH, "Step") for oid in hashes], former_heads=hashes[:45])
    fetched = fetch()
    assert numbers(fetched) == list(range(1, 61))
    assert [commit.oid for commit in fetched.pulls[29].commits] == hashes
    assert list(fetched.pulls[29].former_heads) == hashes[:45]
    assert len(forge.requests) == 3 + 2 + 1


def test_a_later_run_asks_once_and_gets_what_changed(forge):
    fill(forge, 60)
    state = fetch().state
    forge.requests.clear()
    forge.add(3, EPOCH + 70 * 3600, title="Renamed")
    forge.add(61)
    forge.add(62, EPOCH + 60 * 3600 - 30)  # shown late, below the top of the last run
    assert numbers(fetch(state)) == [3, 60, 61, 62]
    assert len(forge.requests) == 1


def test_a_repository_without_pulls_gets_its_first_one_later(forge):
    state = fetch().state
    forge.add(1)
    assert numbers(fetch(state)) == [1]


def test_since_bounds_the_first_run_and_can_be_lowered(forge):
    fill(forge, 80)
    first = fetch(since=EPOCH + 71 * 3600)
    assert (numbers(first), len(forge.requests)) == (list(range(71, 81)), 1)
    assert numbers(fetch(first.state, since=EPOCH + 20 * 3600)) == list(range(20, 81))


@pytest.mark.parametrize("failing", range(1, 5))
def test_whichever_request_fails_the_next_run_completes_the_list(forge, failing):
    fill(forge, 60)
    forge.add(30, commits=[(f"{n:040x}", EPOCH, "Step") for n in range(150)])
    forge.faults[failing] = REFUSED
    first = fetch()
    assert "refused the token from GH_TOKEN" in first.failure
    forge.add(2, EPOCH + 99 * 3600, title="Moved to the top meanwhile")
    second = fetch(first.state)
    pulls = {pull.number: pull for pull in first.pulls + second.pulls}
    assert (sorted(pulls), second.failure) == (list(range(1, 61)), None)
    assert (len(pulls[30].commits), pulls[2].title) == (150, "Moved to the top meanwhile")
    assert len(forge.requests) <= 7


def test_runs_that_each_get_one_page_further_finish(forge):
    fill(forge, 110)
    forge.faults = dict.fromkeys(range(3, 40, 3), REFUSED)
    state, seen = None, set()
    for _ in range(4):
        fetched = fetch(state)
        state, seen = fetched.state, seen | set(numbers(fetched))
    assert (len(seen), fetched.failure) == (110, None)


@pytest.mark.parametrize("pending", [[["not a cursor", 0]], "nonsense"])
def test_a_state_that_is_of_no_use_starts_again_from_the_top(forge, pending):
    fill(forge, 30)
    fetched = fetch(fetch().state | {"pending": pending})
    assert (len(fetched.pulls), fetched.failure, fetched.state["pending"]) == (30, None, [])


def test_a_query_that_times_out_is_asked_again_smaller(forge):
    fill(forge, 20)
    forge.largest_page = 10
    fetched = fetch()
    assert (len(fetched.pulls), fetched.failure) == (20, None)


@pytest.mark.parametrize("kind", ["RESOURCE_LIMITS_EXCEEDED", "SERVICE_UNAVAILABLE"])
def test_a_page_of_nulls_is_asked_again_and_not_passed_over(forge, kind):
    fill(forge, 3)
    page = {"pageInfo": {"hasNextPage": False}, "nodes": [None] * 3}
    errors = [{"type": kind, "path": ["repository", "pullRequests", "nodes", n]} for n in range(3)]
    data = {"repository": {"id": forge.repo_id, "pullRequests": page, "numbers": page}}
    forge.faults[1] = 200, {}, {"data": data, "errors": errors}
    fetched = fetch()
    assert (numbers(fetched), fetched.failure, fetched.note) == ([1, 2, 3], None, None)


def test_pages_grow_again_after_a_bad_moment(forge):
    fill(forge, 20)
    forge.faults = dict.fromkeys((1, 2), (502, {}, b""))
    assert len(fetch().pulls) == 20
    assert [each["variables"]["first"] for each in forge.requests] == [25, 8, *[1] * 11, 8, 8]


def test_it_leaves_a_tenth_of_the_quota_and_stays_away_until_the_reset(forge):
    fill(forge, 80)
    forge.remaining = 502
    first = fetch()
    assert (len(first.pulls), forge.remaining) == (50, 500)
    assert "rate limit is reached until" in first.failure
    assert (fetch(first.state).state, len(forge.requests)) == (first.state, 2)
    time.sleep(3602)
    assert numbers(fetch(first.state)) == [*range(1, 31), 80]


def test_a_spent_quota_is_a_failure_though_the_status_is_200(forge, naps):
    fill(forge, 3)
    forge.remaining = 0
    fetched = fetch()
    assert (fetched.pulls, naps, len(forge.requests)) == ([], [], 1)
    assert fetched.state["not_before"] >= forge.reset


def test_a_quota_that_resets_soon_is_waited_for(forge, naps):
    fill(forge, 3)
    forge.remaining, forge.reset = 0, int(time.time()) + 30
    assert numbers(fetch()) == [1, 2, 3]
    assert 28 < sum(naps) < 32


@pytest.mark.parametrize(
    ("fault", "seconds"),
    [
        ((403, {"retry-after": 7}, {"message": "Slow down"}), 7),
        ((429, {}, b""), 60),
        ((200, {}, {"errors": [{"message": "You have exceeded a secondary rate limit"}]}), 60),
    ],
)
def test_a_secondary_limit_is_waited_out(forge, naps, fault, seconds):
    fill(forge, 3)
    forge.faults[1] = fault
    assert numbers(fetch()) == [1, 2, 3]
    assert naps == [pytest.approx(seconds, abs=1)]


def test_waits_grow_and_end(forge, naps):
    forge.faults = dict.fromkeys(range(1, 20), (429, {}, b""))
    assert "rate limit" in fetch().failure
    assert [round(nap) for nap in naps] == [60, 120]


@pytest.mark.parametrize(
    ("fault", "told"),
    [
        ((500, {}, b"<html>"), "HTTP 500"),
        ((200, {}, b"<html>Sign in to the network"), "not GitHub's GraphQL"),
        ((200, {"Content-Length": 999}, b'{"data"'), "broke off"),
        ((200, {}, {"data": {"repository": {"pullRequests": 3}}}), "not in the form"),
        ((200, {}, {"data": None, "errors": [{"message": "Oops"}]}), "query failed: Oops"),
        ((403, {}, {"message": "SAML enforcement"}), "may not read this: SAML"),
        (
            (200, {}, {"data": {"repository": {"x": 1}}, "errors": [{"type": "FORBIDDEN"}]}),
            "may not",
        ),
    ],
)
def test_a_bad_answer_is_a_failure_that_keeps_the_earlier_pages(forge, fault, told):
    fill(forge, 30)
    forge.faults = dict.fromkeys(range(2, 20), fault)
    fetched = fetch()
    assert told in fetched.failure
    assert (len(fetched.pulls), len(fetched.state["pending"])) == (25, 1)
    assert len(forge.requests) <= 5


def test_a_repository_that_the_token_cannot_see_is_only_noted(forge):
    fetched = fetch_pulls("github.com", "acme", "other")
    assert fetched.failure is None
    assert "github.com/acme/other" in fetched.note


def test_a_redirect_is_followed_on_the_same_server_only(forge):
    forge.add(1)
    forge.faults[1] = (307, {"Location": "/moved"}, b"")
    assert numbers(fetch()) == [1]
    with Forge() as other:
        forge.faults[3] = (307, {"Location": other.url}, b"")
        assert "another host" in fetch().failure
        assert other.requests == []


def test_a_token_that_the_server_repeats_is_not_passed_on(forge):
    forge.faults[1] = (403, {}, {"message": f"{'x' * 180} {forge.token} is not welcome"})
    fetched = fetch()
    assert "[token]" in fetched.failure
    assert forge.token[:12] not in repr(fetched)


def test_without_a_token_nothing_is_sent(forge, monkeypatch):
    monkeypatch.delenv("GH_TOKEN")
    monkeypatch.setenv("PATH", "")
    fetched = fetch({"newest": 5})
    assert (fetched.asked, fetched.failure, fetched.state) == (False, None, {"newest": 5})
    assert forge.requests == []


def test_an_enterprise_server_gets_its_own_token(forge, monkeypatch):
    forge.add(1)
    monkeypatch.setenv("GITHUB_SERVER_URL", "https://git.example.com")
    monkeypatch.setenv("GH_ENTERPRISE_TOKEN", forge.token)
    monkeypatch.setenv("GH_TOKEN", "another")
    assert numbers(fetch_pulls("git.example.com", "acme", "shop")) == [1]
