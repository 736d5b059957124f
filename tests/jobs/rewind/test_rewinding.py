"""What `rewind` writes, and how sure it says it is."""

from contextlib import closing

import pytest
from kit import opencode
from kit.clock import MINUTE, clock
from kit.codex import Rollout, exited, patch
from kit.files import files_under, put
from kit.repository import code
from kit.session import Session

slow = pytest.mark.slow


def read(session, name):
    """A read as the client records it, with the whole text beside the output."""
    text, path = session.repository.read(name), f"{session.cwd}/{name}"
    file = {"filePath": path, "content": text, "startLine": 1, "numLines": 9, "totalLines": 9}
    return session.call("Read", {"file_path": path}, "", type="text", file=file)


def test_each_turn_comes_back_and_nothing_of_the_users_changes(rewind, shop, home):
    start = shop.head()
    session = shop.session("Add tax.").write("tax.py", "RATE = 1\n").reply()
    session.prompt("Raise it.").subagent(lambda child: child.edit("tax.py", "1", "2")).reply()
    session.prompt("Drop the cart.").shell("rm cart.py", (shop.path / "cart.py").unlink).reply()
    session.prompt("Commit.").commit("Add tax")
    shop.commit("Later work", {"later.py": "pass\n"})
    before = files_under(shop.path), files_under(home / ".claude")

    first, second, third = (rewind(session, turn) for turn in (1, 2, 3))
    assert first.texts == {
        "README.md": "# Title\n",
        "cart.py": code("cart"),
        "tax.py": "RATE = 1\n",
    }
    assert (first.report["commit"], first.statuses) == (start, {"tax.py": "verified"})
    assert first.report["fork"].endswith(f"--turn 1 --cwd {first.report['directory']}")
    assert second.texts["tax.py"] == "RATE = 2\n"
    assert third.texts == {"README.md": "# Title\n", "tax.py": "RATE = 2\n"}
    assert third.statuses == {"cart.py": "verified", "tax.py": "verified"}
    assert (files_under(shop.path), files_under(home / ".claude")) == before


def test_a_formatter_leaves_a_file_unverified_unless_it_is_seen_again(rewind, shop):
    def formatter():
        shop.write("seen.py", "a = 1\n")
        shop.write("unseen.py", "b = 1\n")

    session = shop.session().write("seen.py", "a=1\n").write("unseen.py", "b=1\n")
    session.write("tidy.py", "c = 1\n").write("read.py", "d = 1\n").shell(
        "ruff format .", formatter
    )
    read(session.shell("pytest -q"), "read.py").reply()
    read(read(session.prompt("Look."), "seen.py"), "tidy.py").reply()
    found = rewind(session, 1)
    assert found.statuses == {
        "read.py": "verified",
        "seen.py": "unverified",
        "tidy.py": "verified",
        "unseen.py": "unverified",
    }
    assert (found.texts["seen.py"], found.texts["unseen.py"]) == ("a = 1\n", "b=1\n")
    assert found.command("unseen.py") == "ruff format ."
    assert found.report["other_commands"] == ["ruff format ."]


@slow
def test_files_that_share_a_reason_are_printed_together_after_the_verified(hindlog, shop, tmp_path):
    session = shop.session().write("a.py", "1\n").write("c.py", "1\n").shell("make")
    session.write("b.py", "1\n").reply()
    hindlog("sync", "--offline")
    printed = hindlog("rewind", session.id, "--turn", 1, "--to", tmp_path / "new").out
    assert printed.splitlines()[2:7] == [
        "  verified    b.py",
        "  unverified  a.py",
        "  unverified  c.py",
        "              for each, this command may have changed it: make",
        "3 changed files: 2 unverified, 1 verified.",
    ]


@slow
def test_edits_on_a_commits_version_are_verified_only_by_a_later_commit(rewind, shop):
    session = shop.session().edit("README.md", "Title", "Shop").reply().prompt("Commit.")
    session.commit("Name the shop")
    session.prompt("More.").edit("cart.py", "cart_0 =", "first =").reply()
    assert rewind(session, 1).statuses == {"README.md": "verified"}
    last = rewind(session, 3)
    assert last.statuses == {"README.md": "verified", "cart.py": "unverified"}
    assert last.texts["cart.py"] == shop.read("cart.py")


@slow
def test_a_hook_that_rewrites_files_is_noticed(rewind, shop):
    session = shop.session().write("a.py", "a=1\n")
    shop.write("a.py", "a = 1\n")
    read(session, "a.py").write("b.py", "b=1\n").reply()
    found = rewind(session, 1)
    assert found.statuses == {"a.py": "verified", "b.py": "unverified"}
    assert found.texts["a.py"] == "a = 1\n"


@slow
def test_the_agents_snapshot_and_a_later_original_give_what_sed_did(rewind, shop, home):
    session = shop.session().shell("sed -i s/Title/Shop/ README.md cart.py").reply()
    clock.wait(MINUTE)
    put(home / ".claude/file-history" / session.id / "abc@v2", "# Shop\n")
    backups = {"README.md": {"backupFileName": "abc@v2"}}
    snapshot = {"trackedFileBackups": backups, "timestamp": clock.iso()}
    session.note("file-history-snapshot", messageId="m", snapshot=snapshot).prompt("Again.")
    path = f"{shop.path}/cart.py"
    details = {"filePath": path, "oldString": "x", "newString": "y", "originalFile": "x = 0\n"}
    session.call("Edit", {"file_path": path, "old_string": "x", "new_string": "y"}, **details)
    found = rewind(session, 1)
    assert found.texts == {"README.md": "# Shop\n", "cart.py": "x = 0\n"}
    assert found.command("cart.py").startswith("sed -i")


def test_without_a_repository_what_cannot_be_rebuilt_is_unknown(rewind, home):
    session = Session(home).prompt("Go.").write("new.py", "pass\n").edit("old.py", "a", "b")
    session.shell("python make.py > made.txt").read("seen.py", "     1→a\n     2→c")
    found = rewind(session.edit("seen.py", "a", "b").reply(), 1)
    assert found.texts == {"new.py": "pass\n", "seen.py": "b\nc\n"}
    assert [found.statuses[name] for name in ("old.py", "made.txt")] == ["unknown", "unknown"]
    assert found.report["commit"] is None and "--repo" in found.report["notes"][0]


@slow
def test_a_deleted_worktree_starts_from_the_commit_that_it_saw(hindlog, rewind, shop):
    start, tree = shop.head(), shop.worktree("tax")
    shop.commit("Meanwhile", {"cart.py": "other\n"})
    session = read(tree.session(branch="tax"), "cart.py").write("tax.py", code("tax")).reply()
    session.prompt("Commit.").commit("Add tax")
    shop.squash("tax", "Add tax (#12)")
    shop.delete_branch("tax", tree)
    shop.prune()
    hindlog("archive")
    hindlog("link", "--offline", "--repo", shop.path)
    found = rewind(session, 1)
    assert found.report["commit"] == start
    assert (found.texts["cart.py"], found.texts["tax.py"]) == (code("cart"), code("tax"))


@slow
def test_git_commands_that_discard_edits_are_followed(rewind, shop):
    session = read(shop.session(), "README.md").edit("README.md", "Title", "Oops").reply()
    session.prompt("No.").shell("git checkout -- README.md").reply()
    assert rewind(session, 1).texts["README.md"] == "# Oops\n"
    found = rewind(session, 2)
    assert (found.texts["README.md"], found.statuses) == ("# Title\n", {"README.md": "unverified"})


@slow
def test_a_rolled_back_turn_has_its_edits_only_until_it_was_taken_back(rewind, shop):
    session = shop.session().write("a.py", "1\n").reply()
    end_of_first = session.last_record_id
    session.prompt("Mistake.").write("a.py", "2\n").reply()
    session.prompt("Other.", parentUuid=end_of_first).write("b.py", "3\n").reply()
    assert rewind(session, 2).texts["a.py"] == "2\n"
    found = rewind(session, 3)
    assert (found.texts["a.py"], found.statuses["a.py"]) == ("1\n", "unverified")


@slow
def test_a_fork_has_the_edits_that_it_inherited_and_no_later_ones(rewind, shop):
    session = shop.session().write("a.py", "1\n").reply()
    fork = session.fork()
    session.prompt("Elsewhere.").write("a.py", "2\n", really=False).reply()
    found = rewind(fork.prompt("Here.").write("b.py", "3\n").reply(), 1)
    assert (found.texts["a.py"], found.texts["b.py"]) == ("1\n", "3\n")


@slow
def test_line_ends_modes_and_redacted_lines_come_from_the_commit(rewind, shop, tmp_path):
    put(shop.path / "run.sh", "true\n").chmod(0o755)
    shop.commit("More", {"dos.txt": "a\r\nb\r\n", "keys.py": 'KEY = "abc"\nN = 1\n'})
    session = shop.session().edit("dos.txt", "a\nb", "a\nc", really=False)
    session.write("keys.py", 'KEY = "REDACTED"\nN = 2\n').edit("run.sh", "true", "false")
    found = rewind(session.reply(), 1)
    assert found.texts["dos.txt"] == "a\r\nc\r\n"
    assert (found.texts["keys.py"], found.statuses["keys.py"]) == (
        'KEY = "abc"\nN = 2\n',
        "unverified",
    )
    assert (tmp_path / "turn-1/run.sh").stat().st_mode == (shop.path / "run.sh").stat().st_mode


@slow
def test_codex_patches_are_made_on_the_recorded_commit(rewind, shop, home):
    start = shop.commit("Twins", {"a.py": "def f():\n  x\ndef g():\n  x\n"})
    rollout = Rollout(cwd=str(shop.path), git={"commit_hash": start}).ask("Go.")
    body = "*** Update File: a.py\n*** Move to: b.py\n@@ def g():\n-  x\n+  y\n*** Delete File: cart.py"
    rollout.call("c1", "apply_patch", patch(body), "Exit code: 0\nOutput:\nSuccess.\n")
    rollout.call("c2", "exec_command", {"cmd": "cat > n.txt <<'E'\nhi\nE"}, exited(0))
    rollout.reply("Done.").ask("More.").add_file("c3", "later.py").reply("Done.").write(home)
    found = rewind(rollout, 1)
    assert (found.report["commit"], found.report["commit_is_guess"]) == (start, False)
    moved = "def f():\n  x\ndef g():\n  y\n"
    assert found.texts == {"README.md": "# Title\n", "b.py": moved, "n.txt": "hi\n"}


@slow
def test_opencode_gives_whole_files_where_it_kept_them(rewind, home):
    path = f"{opencode.CWD}/a.py"
    kept = {"file": path, "before": "a\nb\n", "after": "a\nc\n"}
    edit = opencode.tool(
        "edit", {"filePath": path, "oldString": " b", "newString": "c"}, filediff=kept
    )
    with closing(opencode.Database1(home / opencode.DATA / "opencode.db")) as database:
        session = database.session("ses_tally")
        database.user(session, 1, "Go.")
        database.reply(session, 2, edit)
    found = rewind(session, 1)
    assert (found.texts, found.statuses) == ({"a.py": "a\nc\n"}, {"a.py": "verified"})


@slow
def test_where_a_person_edits_too_an_earlier_turns_sight_does_not_verify(rewind, shop):
    session = read(shop.session().write("a.py", "1\n").write("b.py", "1\n"), "b.py").reply()
    shop.write("a.py", "2\n")
    read(session.prompt("Look."), "a.py").reply()
    assert rewind(session, 2).statuses == {"a.py": "verified", "b.py": "unverified"}


@slow
def test_a_prompt_typed_ahead_does_not_cut_off_a_subagent(rewind, shop):
    typed = []

    def work(child):
        child.write("a.py", "1\n")
        typed.append(clock.iso())
        clock.wait(MINUTE)
        child.write("a.py", "2\n")

    session = shop.session().subagent(work).reply()
    session.prompt("And then?", timestamp=typed[0]).reply()
    assert rewind(session, 1).texts["a.py"] == "2\n"


@slow
def test_redacted_lines_that_look_alike_are_told_apart_by_their_place(rewind, shop):
    shop.commit("Add keys", {"keys.txt": "key abc\nand\nkey def\n"})
    session = shop.session().write("keys.txt", "key REDACTED\nand\nkey REDACTED\nend\n")
    assert rewind(session.reply(), 1).texts["keys.txt"] == "key abc\nand\nkey def\nend\n"
