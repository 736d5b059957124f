"""Links are incremental and lasting, and bad repositories cost the others nothing."""

import os
import shutil
import subprocess
import sys
import time

import pytest
from kit.archives import authors
from kit.cases import first_is_quick
from kit.clock import DAY, HOUR, clock
from kit.files import files_under
from kit.program import Hindlog
from kit.repository import REPO, code

from hindlog.jobs.link import add_given_links
from hindlog.store.archive import Archive
from hindlog.store.tables.link_schema import LINK_TABLES

TABLES = [table.name for table in LINK_TABLES]


def work(shop, name):
    session = shop.session().write(f"{name}.py", code(name))
    return session, shop.commit(f"Add {name} (#{len(name)})")


@pytest.mark.slow
def test_step_by_step_gives_the_same_as_all_at_once(shop, sync, hindlog, home):
    first = shop.session().write("tax.py", code("tax"))
    sync()
    shop.commit("Add tax (#1)")
    sync()
    late = shop.session().write("duty.py", code("duty"))
    hidden = late.path.rename(home / "late")
    first.prompt("More.").write("fee.py", code("fee"))
    sha = shop.commit("Add more (#2)")
    sync()
    hidden.rename(late.path)
    sync()
    assert authors(hindlog, sha) == {first.id, late.id}
    fresh = Hindlog(home.parent / "fresh")
    fresh("sync", "--offline")
    assert fresh.snapshot(TABLES) == hindlog.snapshot(TABLES)


@pytest.mark.slow
def test_a_run_matches_only_what_is_new(shop, sync, hindlog):
    session, _ = work(shop, "tax")
    work(shop, "duty")
    clock.wait(DAY)
    sync()
    session.prompt("More.").write("fee.py", code("fee"))
    assert hindlog("sync", "--json").json()["link"]["matched_commits"] == 0
    shop.commit("Add a fee")
    report = hindlog("sync", "--json").json()["link"]
    assert (report["matched_commits"], report["new_links"]) == (1, 1)


@pytest.mark.slow
def test_a_turn_that_bears_on_no_link_needs_no_pass_over_them(shop, hindlog, home, monkeypatch):
    session, _ = work(shop, "tax")
    session.prompt("Begin another.").write("fee.py", code("fee"))
    clock.wait(HOUR)
    hindlog("sync")
    session.prompt("Go on.").write("duty.py", code("duty")).prompt("Thanks.")
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")  # a pass would ask git for the refs
        assert "1 of your 1 merged PR" in hindlog("sync").out
    for number, step in enumerate(
        [
            lambda: None,
            lambda: session.prompt("Review PR #7").shell("gh pr diff 7"),
            lambda: shop.session("Just a question."),
            lambda: shop.commit("Add the rest (#9)"),
        ]
    ):
        step()
        hindlog("sync")
        fresh = Hindlog(home.parent / f"fresh-{number}")
        fresh("sync")
        assert fresh.snapshot(TABLES) == hindlog.snapshot(TABLES)


def test_an_idle_sync_runs_no_git_and_loads_no_engine(shop, hindlog):
    session, _ = work(shop, "tax")
    os.utime(session.path, (time.time() - DAY,) * 2)
    for _ in range(2):
        hindlog("sync")
    before = files_under(hindlog.archive / "facts"), files_under(hindlog.archive / "tables")
    argv = [sys.executable, "-X", "importtime", *hindlog.argv("sync")[1:]]
    done = subprocess.run(argv, env=os.environ | {"PATH": ""}, capture_output=True, text=True)
    assert (done.returncode, "1 of your 1 merged PR" in done.stdout) == (0, True)
    assert "duckdb" not in done.stderr
    assert "pyarrow" not in done.stderr
    assert (
        files_under(hindlog.archive / "facts"),
        files_under(hindlog.archive / "tables"),
    ) == before


def test_links_outlive_the_branch_the_repository_and_the_tables(shop, sync, hindlog):
    shop.git("checkout", "--quiet", "-b", "side")
    session, side = work(shop, "duty")
    shop.git("checkout", "--quiet", "main")
    work(shop, "tax")
    shop.session("Review PR 3.")
    sync()
    before = hindlog.snapshot(TABLES)
    shop.git("branch", "-D", "side")
    shop.git("reflog", "expire", "--expire=now", "--all")
    shop.git("gc", "--quiet", "--prune=now")
    shutil.rmtree(hindlog.archive / "cache")
    sync()
    assert authors(hindlog, side) == {session.id}
    assert hindlog.snapshot(TABLES) == before
    shop.path.rename(shop.path.with_name("unplugged"))
    for folder in ("cache", "tables"):
        shutil.rmtree(hindlog.archive / folder)
    hindlog("rebuild")
    assert hindlog.snapshot(TABLES) == before
    sync()
    assert hindlog.snapshot(TABLES) == before


@pytest.mark.slow
def test_better_evidence_corrects_a_link(shop, sync, hindlog, home):
    one, two = shop.worktree("one"), shop.worktree("two")
    rival = two.session().write("tax.py", code("tax"))
    real = one.session().write("tax.py", code("tax"))
    sha = real.commit("Add tax")
    hidden = real.path.rename(home / "late")
    sync()
    assert authors(hindlog, sha) == {rival.id}
    hidden.rename(real.path)
    sync()
    assert authors(hindlog, sha) == {real.id}


@pytest.mark.slow
def test_archives_copied_together_have_the_links_of_both(shop, sync, hindlog, home, monkeypatch):
    first, one = work(shop, "tax")
    sync()
    first.path.unlink()
    second, two = work(shop, "duty")
    monkeypatch.setenv("XDG_STATE_HOME", str(home / "second machine"))
    other = Hindlog(home.parent / "other")
    other("sync", "--offline")
    shop.path.rename(shop.path.with_name("unplugged"))
    shutil.copytree(other.archive, hindlog.archive, dirs_exist_ok=True)
    shutil.copytree(hindlog.archive, other.archive, dirs_exist_ok=True)
    sync()
    other("rebuild")
    assert (authors(hindlog, one), authors(hindlog, two)) == ({first.id}, {second.id})
    assert other.snapshot(TABLES) == hindlog.snapshot(TABLES)


@pytest.mark.slow
def test_a_forgotten_session_leaves_no_trace(shop, sync, hindlog):
    (gone, _), (kept, sha) = work(shop, "tax"), work(shop, "duty")
    sync()
    hindlog("forget", gone.id, "--yes")
    sync()
    assert hindlog.rows("SELECT session_id, sha FROM commit_links") == [(kept.id, sha)]
    assert gone.id not in str([hindlog.snapshot(TABLES), Archive(hindlog.archive).facts.read_all()])
    assert gone.id.encode() not in (hindlog.archive / "cache/links.sqlite").read_bytes()


def test_given_links_last_and_malformed_ones_are_passed_over(shop, sync, hindlog):
    session = shop.session(cwd="/elsewhere")
    sha = shop.commit("By hand (#4)")
    sync()
    links = [{"session_id": session.id, "sha": sha, "evidence": "a checkpoint lists it"}]
    links += [
        {"session_id": 1, "sha": sha},
        {"session_id": "x"},
        {"session_id": "x", "number": 1 << 70},
    ]
    added = [add_given_links(Archive(hindlog.archive), shop.path, links) for _ in range(2)]
    hindlog("rebuild")
    assert added == [1, 0]
    assert hindlog.rows("SELECT session_id, repo, number, method FROM pr_links") == [
        (session.id, REPO, 4, "given")
    ]


@pytest.mark.slow
def test_odd_facts_and_a_damaged_cache_do_no_harm(shop, sync, hindlog):
    work(shop, "tax")
    sync()
    before = hindlog.snapshot(TABLES)
    with Archive(hindlog.archive).writing() as archive:
        [link] = [record for record in archive.facts.read_all() if record["type"] == "link"]
        given = dict.fromkeys(("number", "first_turn", "last_turn"))
        given |= {"type": "given", "role": "author"}
        odd = [
            link | {"host": "x", "calls": [1]},
            link | given | {"host": "x", "session_id": "caf\udce9"},
            {"type": ["link"]},
            {"type": "later"},
            {"type": "pull"},
        ]
        archive.facts.append("other-0000", odd)
    with (hindlog.archive / "cache/links.sqlite").open("r+b") as file:
        file.seek(4096)
        file.write(b"\xff" * 60_000)
    sync()
    assert hindlog.snapshot(TABLES) == before


def test_the_repository_is_only_read_whatever_the_settings(shop, sync, hindlog, home, monkeypatch):
    session = shop.session().write("größe.py", code("tax"))
    sha = shop.commit("Add tax")
    shop.write(".gitattributes", "*.py diff=odd\n")
    settings = {"diff.noprefix": "true", "color.ui": "always", "format.pretty": "oneline"}
    settings |= {"diff.external": "false", "diff.odd.textconv": "false", "core.pager": "false"}
    settings |= {
        "log.showSignature": "true",
        "i18n.logOutputEncoding": "UTF-16",
        "core.abbrev": "5",
    }
    for key, value in settings.items():
        shop.git("config", key, value)
    shutil.copy(shop.path / ".git/config", home / ".gitconfig")
    for name, value in {
        "GIT_DIR": "/nowhere",
        "LC_ALL": "de_DE.UTF-8",
        "GIT_DIFF_OPTS": "-u9",
    }.items():
        monkeypatch.setenv(name, value)
    before = files_under(shop.path)
    sync()
    assert authors(hindlog, sha) == {session.id}
    assert files_under(shop.path) == before


@pytest.mark.slow
def test_stale_refs_are_warned_of_and_fetched_only_when_asked(shop, sync, hindlog):
    mine = shop.clone(shop.path.with_name("mine"))
    session = mine.session().write("tax.py", code("tax"))
    sha = shop.commit("Add tax (#1)", {"tax.py": code("tax")})
    os.utime(mine.path / ".git/packed-refs", (clock.now - DAY,) * 2)
    hindlog("archive")
    assert "--fetch" in hindlog("link").err
    assert not authors(hindlog, sha)
    assert not hindlog("link", "--fetch").err
    assert authors(hindlog, sha) == {session.id}
    shop.path.rename(shop.path.with_name("unplugged"))
    assert "Cannot fetch origin" in hindlog("link", "--fetch", code=3).err


def test_a_folder_that_is_no_repository(shop, sync, hindlog, home):
    session, sha = work(shop, "tax")
    assert "is not in a git repository" in sync(home, code=1).err
    assert "does not exist" in sync(home / "typo", shop.path, code=3).err
    assert authors(hindlog, sha) == {session.id}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "note", "links"),
    [
        (["--bare"], "", 2),
        (["--depth=2"], "shallow", 1),
        (["--filter=blob:none", "--no-checkout"], "partial clone", 0),
    ],
)
def test_bare_shallow_and_partial_clones(shop, sync, hindlog, options, note, links):
    for name in ("tax", "duty"):
        shop.session(cwd="/gone/shop").write(f"{name}.py", code(name))
        shop.commit(f"Add {name}")
    odd = shop.clone(shop.path.with_name("odd"), *options)
    before = files_under(odd.path)
    assert note in sync(odd.path).err
    assert len(hindlog.rows("FROM commit_links")) == links
    assert files_under(odd.path) == before


def test_an_empty_or_broken_repository_costs_the_others_nothing(shop, sync, hindlog):
    session, sha = work(shop, "tax")
    for name in ("empty", "broken"):
        shop.git("init", "--quiet", shop.path.with_name(name))
    (shop.path.with_name("broken") / ".git/config").write_text("[unclosed")
    result = sync(shop.path.with_name("empty"), shop.path.with_name("broken"), code=3)
    assert "empty has no commits yet" in result.err
    assert "broken" in result.err
    assert authors(hindlog, sha) == {session.id}


@pytest.mark.parametrize(
    "missing", first_is_quick(["HEAD~1:duty.py", "HEAD~1^{tree}", "side", "side~1"])
)
def test_a_missing_object_costs_only_its_commits(shop, sync, hindlog, missing):
    side = shop.worktree("side")
    for subject in ("One", "Two"):
        side.commit(subject)
    (first, one), _ = work(shop, "tax"), work(shop, "duty")
    last = shop.session().write("fee.py", code("fee"))
    sha = last.commit("Add a fee")
    (shop.path / "duty.py").unlink()  # or git would read the working copy
    name = shop.git("rev-parse", missing)
    path = shop.path / ".git/objects" / name[:2] / name[2:]
    path.chmod(0o600)
    path.unlink()
    assert str(shop.path) in sync().err
    assert (authors(hindlog, one), authors(hindlog, sha)) == ({first.id}, {last.id})


@pytest.mark.slow
def test_huge_and_binary_diffs(shop, sync, hindlog):
    session = shop.session().write("tax.py", code("tax"))
    (shop.path / "logo.png").write_bytes(os.urandom(100_000))
    (shop.path / "latin.txt").write_bytes(
        b"caf\xe9 au lait\ndiff --git a/x b/x\n" + b"a" * 40 + b"\n"
    )
    sha = shop.commit("Add much", {"data.csv": code("row", 30_000), "min.js": "x" * 5_000_000})
    sync()
    assert authors(hindlog, sha) == {session.id}
