"""A run reads only what is new or near a session, and gives the tables that a first run would."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from kit.archives import authors
from kit.clock import DAY, HOUR, MINUTE, clock
from kit.git import git
from kit.program import Hindlog
from kit.repository import code

from hindlog.linking.cache import index, packed_lines
from hindlog.linking.facts import index as fact_index
from hindlog.linking.facts import log
from hindlog.linking.history import graph
from hindlog.linking.results import commit_slices, period_rows
from hindlog.linking.results.costs import kept
from hindlog.store.tables.link_schema import LINK_TABLES

TABLES = [table.name for table in LINK_TABLES]


@pytest.fixture(autouse=True)
def small_slices(monkeypatch):
    monkeypatch.setattr(commit_slices, "SLICE_COMMITS", 4)


def add_commits(shop, count):
    """Other people's, a minute apart."""
    stream = ""
    for number in range(count):
        clock.wait(MINUTE)
        at = int(clock.now)
        stream += f"commit refs/heads/main\ncommitter Other <other@example.invalid> {at} +0000\n"
        stream += f"data <<.\nChore {at}\n.\n"
        stream += "" if number else "from refs/heads/main^0\n"
        stream += f"M 644 inline notes{number % 50}.py\ndata <<.\n{code(f'note{at}', 1)}.\n"
    git(shop.path, "fast-import", "--quiet", stdin=stream.encode())
    shop.git("reset", "--quiet", "--hard")


def counting(monkeypatch, module, name):
    """A list that grows with each call of a module's function or class."""
    calls, real = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *args: calls.append(args) or real(*args))
    return calls


def test_one_more_commit_does_not_read_the_history(shop, sync, hindlog, monkeypatch):
    shop.session("An early question.")
    add_commits(shop, 200)
    sync()
    before = set((hindlog.archive / "tables/commits").iterdir())
    session = shop.session().write("notes0.py", code("tax"))
    sha = shop.commit("Add tax (#1)")
    from_cache = counting(monkeypatch, graph, "Commit")
    parsed = [counting(monkeypatch, each, "load_record") for each in (log, fact_index)]
    sync()
    assert authors(hindlog, sha) == {session.id}
    assert hindlog.column("SELECT count(*) FROM commits") == [202]
    assert len(from_cache) < 20
    assert sum(map(len, parsed)) < 60
    assert len(before - set((hindlog.archive / "tables/commits").iterdir())) == 1


def test_one_more_turn_changes_only_the_costs_of_its_session(shop, sync, hindlog, monkeypatch):
    sessions = []
    for name in ("tax", "duty"):
        session = shop.worktree(name).session(branch=name).write(f"{name}.py", code(name))
        session.commit(f"Begin to charge the {name}")
        sessions.append(session)
    clock.wait(HOUR)
    sync()
    joins = counting(monkeypatch, period_rows, "JoinedFacts")
    allocations = counting(monkeypatch, kept, "allocate")
    sessions[0].prompt("Why so?").reply()
    sync()
    turns = f"SELECT turn FROM turn_allocations WHERE session_id = '{sessions[0].id}' ORDER BY 1"
    assert hindlog.column(turns) == [1, 2]
    assert (len(joins), len(allocations)) == (0, 1)
    sessions[0].prompt("Add a fee.").write("fee.py", code("fee")).commit("Charge a fee as well")
    sync()
    assert hindlog.column(turns) == [1, 2, 3]
    assert (len(joins), len(allocations)) == (1, 2)


def test_a_cache_put_back_from_a_backup_brings_no_old_costs(shop, sync, hindlog):
    session = shop.worktree("tax").session(branch="tax").write("tax.py", code("tax"))
    session.commit("Begin to charge the tax")
    sync()
    cache = hindlog.archive / "cache/links.sqlite"
    backup = cache.read_bytes()
    shop.merge("tax", "Merge pull request #7 from acme/tax")
    sync()
    cache.write_bytes(backup)
    session.reply()
    sync()
    assert hindlog.rows("SELECT number, outcome FROM turn_allocations") == [(7, "merged_pr")]


def test_a_planners_new_turn_goes_to_its_work_even_without_token_counts(shop, sync, hindlog):
    tree = shop.worktree("tax")
    planner = tree.session("How do the baskets work?", branch="tax").read("cart.py")
    early, _ = planner.content(), planner.prompt("And the totals?").read("cart.py")
    for record in planner.records[early.count(b"\n") :]:
        record["message"].pop("usage", None)
    planner.path.write_bytes(early)
    clock.wait(10 * MINUTE)
    tree.session(branch="tax").write("tax.py", code("tax")).commit("Begin to charge the tax")
    sync()
    planner.save()
    sync()
    turns = f"SELECT turn FROM turn_allocations WHERE session_id = '{planner.id}' ORDER BY 1"
    assert hindlog.column(turns) == [1, 2]


def test_a_review_finds_a_commit_that_no_session_had_come_near(shop, sync, hindlog):
    shop.session("An early question.")
    add_commits(shop, 12)
    sync()
    sha = shop.git("rev-parse", "HEAD~6")
    reviewer = shop.session(f"Review commit {sha[:9]}.").shell(f"git show {sha[:9]}")
    sync()
    links = hindlog.rows("SELECT session_id, sha, role FROM commit_links")
    assert links == [(reviewer.id, sha, "reviewer")]


def test_a_pasted_diff_is_traced_again_when_its_writer_arrives_late(shop, sync, hindlog, home):
    tree = shop.worktree("tax")
    builder = tree.session(branch="tax").write("tax.py", code("tax"))
    sha = builder.commit("Begin to charge the tax")
    reviewer = shop.session(f"Review this change.\n\n{shop.git('diff', 'main...tax')}")
    hidden = builder.path.rename(home / "late")
    sync()
    reviews = "SELECT session_id, sha FROM commit_links WHERE role = 'reviewer'"
    assert hindlog.rows(reviews) == []
    hidden.rename(builder.path)
    sync()
    assert hindlog.rows(reviews) == [(reviewer.id, sha)]


@pytest.mark.slow
def test_lines_match_after_the_cache_has_shrunk_them(shop, sync, hindlog, monkeypatch):
    monkeypatch.setattr(index, "_SMALL_BYTES", 0)
    monkeypatch.setattr(packed_lines, "FEWEST_SAMPLES", 100)
    waiting = shop.worktree("duty")
    early = waiting.session().write("duty.py", code("duty"))
    shop.session().write("tax.py", code("tax"))
    shop.commit("Add much", {f"part{n}.py": code(f"part{n}", 40) for n in range(1500)})
    sync()
    with closing(sqlite3.connect(hindlog.archive / "cache/links.sqlite")) as db:
        assert db.execute("SELECT count(*) FROM dictionary").fetchone() == (1,)
    late = waiting.session().write("fee.py", code("fee"))
    sha = waiting.commit("Add a duty and a fee")
    sync()
    assert authors(hindlog, sha) == {early.id, late.id}


@pytest.mark.slow
def test_each_step_gives_the_tables_of_a_first_run(shop, sync, hindlog, home):
    def build_on_a_branch():
        shop.branch("fix")
        shop.session().write("tax.py", code("tax")).commit("Add the tax to each basket")
        shop.switch("main")

    def copy_it_late():
        shop.git("cherry-pick", "fix")

    def merge_another():
        shop.branch("duty")
        shop.session().write("duty.py", code("duty"))
        shop.commit("Add duty")
        shop.merge("duty", "Merge pull request #2 from acme/duty")

    def force_main_back():
        shop.git("branch", "kept")
        shop.git("reset", "--quiet", "--hard", "HEAD~3")

    def add_an_earlier_session():
        clock.wait(-20 * DAY)
        shop.session("A question from long ago.")
        clock.wait(20 * DAY)

    def merge_the_segments():
        for _ in range(13):
            add_commits(shop, 1)
            sync()

    add_commits(shop, 10)
    clock.wait(3 * DAY)
    shop.session("A question.")
    steps = [
        lambda: add_commits(shop, 20),
        build_on_a_branch,
        lambda: add_commits(shop, 9),
        copy_it_late,
        merge_another,
        force_main_back,
        lambda: shop.git("reset", "--quiet", "--hard", "kept"),
        add_an_earlier_session,
        merge_the_segments,
        lambda: shutil.rmtree(hindlog.archive / "facts"),
        lambda: shop.git("remote", "set-url", "origin", "https://github.com/acme/store.git"),
    ]
    for number, step in enumerate(steps):
        step()
        sync()
        fresh = Hindlog(home.parent / f"fresh-{number}")
        fresh("sync", "--offline")
        assert hindlog.snapshot(TABLES) == fresh.snapshot(TABLES), number
