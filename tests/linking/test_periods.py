"""A run works on the periods that something new bears on, and how sessions fall into them is unseen."""

import shutil
from datetime import UTC, datetime

import pytest
from kit.archives import authors
from kit.clock import DAY, HOUR, clock
from kit.decay import flip
from kit.program import Hindlog
from kit.repository import REPO, Repository, code

from hindlog.jobs.link import add_given_links
from hindlog.linking.cache import memos, topics
from hindlog.linking.digests import roster
from hindlog.linking.facts import log
from hindlog.store.archive import Archive
from hindlog.store.tables.link_schema import LINK_TABLES

TABLES = [table.name for table in LINK_TABLES]


@pytest.fixture
def redone(monkeypatch):
    """The names of the memos that are made."""
    names, keep = [], memos.keep
    monkeypatch.setattr(
        memos, "keep", lambda db, name, *a: names.append(name) or keep(db, name, *a)
    )
    return names


def build_and_review(shop, number):
    """A PR, with a session for each of the two. Returns the builder."""
    name = f"issue-{number + 100}-discount"
    tree = shop.worktree(name)
    builder = tree.session(branch=name).write(f"discount{number}.py", code(f"discount{number}"))
    builder.commit(f"Give the discount number {number}")
    diff = shop.git("diff", f"main...{name}")
    tree.session("Review the changes.", branch=name).shell("git diff main...HEAD", diff)
    shop.squash(name, f"Give a discount (#{number})")
    clock.wait(2 * DAY)
    return builder


def periods_in(names):
    return {number for kind, number in names if kind != "pulls"}


def test_a_new_pull_leaves_the_earlier_periods_alone(shop, sync, hindlog, redone):
    for number in (1, 2, 3):
        build_and_review(shop, number)
    sync(shop.path)
    assert periods_in(redone) == set(range(6))
    redone.clear()
    build_and_review(shop, 4)
    assert "4 of your 4 merged PRs have a session (100%), 4 a reviewer" in sync().out
    assert periods_in(redone) == {6, 7}
    assert hindlog.column("SELECT number FROM issues ORDER BY 1") == [101, 102, 103, 104]


def test_an_old_session_that_goes_on_redoes_only_those_around_it(shop, sync, hindlog, redone):
    first, *_ = (build_and_review(shop, number) for number in (1, 2, 3))
    sync(shop.path)
    redone.clear()
    sha = (
        first.prompt("One more thing.").write("fee.py", code("fee")).commit("Charge a fee as well")
    )
    sync()
    assert authors(hindlog, sha) == {first.id}
    assert periods_in(redone) == {0, 1}


def test_a_later_turn_leaves_alone_those_that_know_only_of_an_earlier_one(
    shop, sync, hindlog, redone
):
    builder = shop.worktree("tax").session(branch="tax").write("tax.py", code("tax"))
    builder.commit("Begin to charge the tax")
    shop.merge("tax", "Merge pull request #1 from acme/tax")
    clock.wait(70 * DAY)
    shop.session("What was that?").shell("gh pr view 1")
    builder.cwd, builder.branch, builder.repository = str(shop.path), "main", shop
    builder.prompt("Go on here.").write("fee.py", code("fee")).commit("Charge a fee as well")
    clock.wait(DAY)
    sync(shop.path)
    redone.clear()
    sha = builder.prompt("More.").write("duty.py", code("duty")).commit("Charge a duty as well")
    sync()
    assert authors(hindlog, sha) == {builder.id}
    assert ("sessions", 0) in redone
    assert ("sessions", 1) not in redone


def test_a_worktree_folder_that_is_used_again_leaves_the_periods_alone(shop, sync, redone):
    for number in range(4):
        redone.clear()
        tree = shop.worktree(f"discount-{number}", shop.path / ".worktrees" / "review")
        tree.session("A question.", branch=f"discount-{number}").reply()
        sync(shop.path)
        shop.delete_branch(f"discount-{number}", tree)
        sync(shop.path)
        clock.wait(10 * DAY)
    assert periods_in(redone) == {3}


def test_another_project_leaves_the_periods_alone(shop, sync, redone, home):
    build_and_review(shop, 1)
    sync(shop.path)
    redone.clear()
    Repository.create(home.parent / "src" / "trial").session("What is this?").reply()
    sync()
    assert periods_in(redone) == {2}


def test_since_leaves_the_earlier_periods_alone(shop, sync, hindlog, redone):
    build_and_review(shop, 1)
    sync(shop.path)
    redone.clear()
    since = datetime.fromtimestamp(clock.now - DAY, UTC).date()
    build_and_review(shop, 2)
    hindlog("archive")
    hindlog("link", "--offline", "--since", since)
    assert periods_in(redone) == {2, 3}


def test_a_session_that_came_while_its_clone_was_away_is_linked_on_its_return(
    shop, sync, hindlog, home
):
    shop.session("A question.")
    late = shop.session(cwd="/gone/projects/shop")
    sha = late.write("tax.py", code("tax")).commit("Begin to charge the tax")
    hidden = late.path.rename(home / "late")
    sync(shop.path)
    away = shop.path.rename(shop.path.with_name("unplugged"))
    hidden.rename(late.path)
    sync()
    away.rename(shop.path)
    sync()
    assert authors(hindlog, sha) == {late.id}


@pytest.mark.slow
def test_merging_the_facts_outdates_nothing(shop, sync, hindlog, redone):
    build_and_review(shop, 1)
    sync(shop.path)
    first_segments = set(Archive(hindlog.archive).facts.segments())
    redone.clear()
    for number in range(13):
        shop.commit(f"Tidy up, part {number}", after=HOUR)
        sync()
    assert first_segments.isdisjoint(Archive(hindlog.archive).facts.segments())
    assert redone == []


def test_a_lost_slice_is_made_again(shop, sync, hindlog):
    build_and_review(shop, 1)
    sync()
    before = hindlog.snapshot(TABLES)
    next(hindlog.archive.glob("tables/pr_links/*")).unlink()
    flip(next(hindlog.archive.glob("tables/pr_commits/*")))
    sync()
    assert hindlog.snapshot(TABLES) == before


def test_facts_that_go_take_their_rows_along(shop, sync, hindlog):
    build_and_review(shop, 1)
    sync()
    shop.path.rename(shop.path.with_name("unplugged"))
    archive = Archive(hindlog.archive)
    with archive.writing():
        kept = [record for record in archive.facts.read_all() if record["type"] != "link"]
        archive.facts.replace(archive.host, archive.facts.segments(), kept)
    sync()
    assert hindlog.rows("FROM commit_links WHERE role = 'author'") == []


def test_a_given_link_counts_before_and_after_its_session_arrives(shop, sync, hindlog, home):
    shop.session("A question.")
    late = shop.session(cwd="/elsewhere")
    hidden = late.path.rename(home / "late")
    sha = shop.commit("By hand (#4)")
    sync()
    add_given_links(Archive(hindlog.archive), shop.path, [{"session_id": late.id, "sha": sha}])
    links = "SELECT session_id, repo, number FROM pr_links"
    assert hindlog.rows(links) == [(late.id, REPO, 4)]
    hidden.rename(late.path)
    sync()
    assert hindlog.rows(links) == [(late.id, REPO, 4)]


@pytest.mark.slow
@pytest.mark.parametrize("oddity", ["long periods", "equal topics", "short segments"])
def test_the_tables_do_not_depend_on_how_the_work_is_divided(
    shop, sync, hindlog, home, monkeypatch, oddity
):
    for number in (1, 2, 3):
        build_and_review(shop, number)
    sync()
    other = Hindlog(home.parent / "other")
    shutil.copytree(
        hindlog.archive, other.archive, ignore=shutil.ignore_patterns("facts", "links.*")
    )
    if oddity == "long periods":
        monkeypatch.setattr(roster, "PERIOD_SESSIONS", 300)
    elif oddity == "equal topics":
        monkeypatch.setattr(topics.Kind, "of", lambda *_: 0)
    else:
        monkeypatch.setattr(log, "_RECORDS_PER_SEGMENT", 2)
    other("link", "--offline")
    assert other.snapshot(TABLES) == hindlog.snapshot(TABLES)
