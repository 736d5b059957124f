"""`link --since` leaves earlier commits alone, and guesses nothing about their sessions."""

import pytest
from kit.archives import authors, repos_of
from kit.clock import DAY, clock
from kit.repository import REPO, Repository, code

SINCE = ("--since", "2026-03-15")
GONE = {"cwd": "/gone/projects/one", "branch": "upgrade-everything"}


@pytest.fixture
def blog(home):
    return Repository.create(home.parent / "src" / "blog")


@pytest.fixture
def link_in_two_runs(hindlog, shop, blog):
    def run():
        hindlog("archive")
        hindlog("link", "--offline", "--repo", shop.path, "--repo", blog.path, *SINCE)
        hindlog("link", "--offline")

    return run


def test_earlier_commits_are_left_for_another_run(shop, hindlog):
    shop.session().write("tax.py", code("tax"))
    early = shop.commit("Add tax")
    clock.wait(30 * DAY)
    shop.git("branch", GONE["branch"])
    shop.session(**GONE).write("duty.py", code("duty", 1))
    late = shop.commit("Add duty")
    hindlog("archive")
    assert "without --since" in hindlog("link", "--offline", *SINCE).err
    assert hindlog.column("SELECT sha FROM commit_links") == [late]
    assert "--since" not in hindlog("link", "--offline").err
    assert set(hindlog.column("SELECT sha FROM commit_links")) == {early, late}


def test_nothing_waits_if_the_earlier_commits_have_been_read(shop, sync, hindlog):
    shop.session().write("tax.py", code("tax"))
    shop.commit("Add tax")
    sync()
    talker = shop.session("A question.", **GONE).reply()
    clock.wait(30 * DAY)
    shop.git("branch", GONE["branch"])
    hindlog("archive")
    assert "--since" not in hindlog("link", "--offline", *SINCE).err
    assert repos_of(hindlog, talker) == [REPO]


def test_a_branch_does_not_place_an_earlier_session(shop, blog, hindlog, link_in_two_runs):
    writer = shop.session(**GONE).write("tax.py", code("tax", 20))
    shop.commit("Add tax")
    talker = shop.session("A question.", **GONE).reply()
    clock.wait(30 * DAY)
    blog.git("branch", GONE["branch"])
    link_in_two_runs()
    assert repos_of(hindlog, writer) == repos_of(hindlog, talker) == [REPO]


def test_a_later_neighbour_does_not_place_an_earlier_session(shop, blog, hindlog, link_in_two_runs):
    writer = shop.session(**GONE).write("tax.py", code("tax", 20))
    shop.commit("Add tax")
    clock.wait(30 * DAY)
    blog.session(**GONE).write("post.py", code("post", 20))
    blog.commit("Add posts")
    link_in_two_runs()
    assert repos_of(hindlog, writer) == [REPO]


@pytest.mark.parametrize("lines", [1, 8])
def test_a_later_copy_of_its_lines_does_not_place_an_earlier_session(
    shop, blog, hindlog, link_in_two_runs, lines
):
    writer = shop.session(**GONE).write("tax.py", code("tax", 30))
    writer.write("lint.py", code("lint", lines))
    shop.commit("Add tax")
    clock.wait(30 * DAY)
    blog.git("branch", GONE["branch"])
    copy = blog.commit("Add posts", {"lint.py": code("lint", lines), "post.py": code("post", 3)})
    link_in_two_runs()
    assert (repos_of(hindlog, writer), authors(hindlog, copy)) == ([REPO], set())
