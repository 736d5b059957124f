"""Answers are worked out ahead and kept, and a reload still shows what is new."""

import re
import threading

import pytest
from kit.repository import code
from kit.session import Session
from kit.viewer import serving

from hindlog.servers.web import library, preparing, visit
from hindlog.servers.web.pages import changes

pytestmark = pytest.mark.slow


def test_a_reload_shows_what_git_has_gained_without_a_sync(work, viewer, shop):
    for path in ("/", "/branches/tips", "/files/tax.py"):
        assert "coupon" not in viewer.get(path).text
    shop.commit("Note a rule", {"tax.py": "# A coupon comes first.\n"})
    shop.branch("coupons")
    shop.commit("Add them", {"coupons.py": code("coupons")})
    shop.switch("tips")
    shop.commit("Tip on a coupon", {"more.py": code("more")})
    shop.switch("main")
    assert "coupons Add them" in viewer.get("/").text
    assert "Tip on a coupon" in viewer.get("/branches/tips").text
    assert "A coupon comes first." in viewer.get("/files/tax.py").text


def test_a_reload_shows_the_diff_once_a_clone_has_its_commits(work, hindlog, shop):
    away = shop.path.rename(shop.path.with_name("away"))
    with serving(hindlog) as viewer:
        assert "The diff cannot be shown" in viewer.get("/pulls/12").text
        away.rename(shop.path)
        assert "def add_tax(" in viewer.get("/pulls/12").text


def test_links_show_the_disk_as_it_just_was_and_a_reload_as_it_is(hindlog, home, monkeypatch):
    def sessions(**headers):
        page = viewer.get("/disk", headers={"Sec-Fetch-Mode": "navigate", **headers}, wait=1)
        return int(re.search(r"Can free claude-code (\d+)", page.text)[1])

    Session(home).prompt("Add vouchers.").reply()
    hindlog("archive")
    monkeypatch.setattr(preparing, "_usual_visits", lambda viewer: [])
    with serving(hindlog) as viewer:
        assert sessions() == 1
        Session(home).prompt("Add tips.").reply()
        assert sessions() == 1
        assert sessions(**{"Cache-Control": "max-age=0"}) == 2
        Session(home).prompt("Add tax.").reply()
        monkeypatch.setattr(visit, "MACHINE_SECONDS", 0.001)
        assert sessions() == 3


def test_a_pull_is_judged_once_for_all_lists_and_again_after_a_run(
    work, hindlog, shop, monkeypatch
):
    judged, gates_of_pulls = [], library.gates_of_pulls

    def noted_gates(tables, pulls):
        judged.extend(number for _, number in pulls)
        return gates_of_pulls(tables, pulls)

    monkeypatch.setattr(library, "gates_of_pulls", noted_gates)
    with serving(hindlog) as viewer:
        assert "reviewed: fail" in viewer.get("/", pr=13).text
        assert "reviewed: pass" in viewer.get("/", sort="cost").text
        assert sorted(judged) == [12, 13]
        reviewer = shop.session("Review PR #13 for rounding mistakes.")
        reviewer.shell("gh pr diff 13", shop.git("diff", "main", "tips")).reply("It rounds well.")
        hindlog("sync")
        assert "reviewed: pass" in viewer.get("/", pr=13).text


def test_the_latest_pulls_are_prepared_at_the_start_and_after_a_run(
    work, hindlog, home, monkeypatch
):
    reviews, review = threading.Semaphore(0), changes.review

    def counted_review(*args, **options):
        reviews.release()
        return review(*args, **options)

    monkeypatch.setattr(changes, "review", counted_review)
    monkeypatch.setattr(preparing, "_WATCH_SECONDS", 0.05)
    with serving(hindlog) as viewer:
        assert reviews.acquire(timeout=60) and reviews.acquire(timeout=60)
        assert "def add_tax(" in viewer.get("/pulls/12").text
        assert not reviews.acquire(blocking=False)
        Session(home).prompt("Add vouchers.").reply()
        hindlog("archive")
        assert reviews.acquire(timeout=60)
