"""What comes back of the work that a session did in a shell."""

from contextlib import closing

import pytest
from kit import opencode
from kit.clock import MINUTE, clock
from kit.codex import Rollout, exited
from kit.repository import code

pytestmark = pytest.mark.slow


def test_a_diff_gives_what_a_formatter_did_even_to_files_that_were_never_opened(rewind, shop):
    shop.commit("Add", {"a.py": "a=1\n", "b.py": "b=1\n"})
    session = shop.session().edit("a.py", "1", "2").shell("ruff format .")
    shop.write("a.py", "a = 2\n")
    shop.write("b.py", "b = 1\n")
    found = rewind(session.shell("git diff", shop.git("diff")).reply(), 1)
    assert (found.texts["a.py"], found.texts["b.py"]) == ("a = 2\n", "b = 1\n")
    assert found.statuses == {"a.py": "verified", "b.py": "verified"}


def test_a_diff_that_was_cut_verifies_nothing(rewind, shop):
    session = shop.session()
    shop.write("README.md", "# Shop\nMore\n")
    output = shop.git("diff").removesuffix("\n+More")
    found = rewind(session.shell("git diff | head -7", output).reply(), 1)
    assert (found.texts["README.md"], found.statuses) == ("# Title\n", {})


def test_uncommitted_work_that_was_only_read_outlasts_a_doubt(rewind, shop):
    clock.wait(MINUTE)
    shop.write("README.md", "# Draft\n")
    session = shop.session().shell("git diff", shop.git("diff")).shell("make")
    found = rewind(session.reply(), 1)
    assert (found.texts["README.md"], found.command("README.md")) == ("# Draft\n", "make")


def test_a_stash_takes_edits_away_until_it_is_popped(rewind, shop):
    session = shop.session().write("README.md", "# Mine\n").write("new.py", "1\n").reply()
    session.prompt("Put it aside.").shell("git stash").reply()
    session.prompt("Back.").shell("cat README.md", "# Title\n").shell("git stash pop").reply()
    found = [rewind(session, turn) for turn in (1, 2, 3)]
    assert [each.texts["README.md"] for each in found] == ["# Mine\n", "# Title\n", "# Mine\n"]
    assert found[1].texts["new.py"] == "1\n"


def test_commands_in_an_unknown_directory_take_nothing_away(rewind, shop):
    session = shop.session().write("README.md", "# Mine\n")
    found = rewind(session.shell('cd "$TMP" && rm cart.py && git reset --hard').reply(), 1)
    assert found.texts == {"README.md": "# Mine\n", "cart.py": shop.read("cart.py")}
    assert found.statuses == {"README.md": "unverified"}


def test_a_commit_of_what_was_staged_earlier_does_not_undo_a_later_edit(rewind, shop):
    session = shop.session().write("a.py", code("a"))
    session.shell("git add a.py", lambda: shop.git("add", "a.py"))
    session.edit("a.py", "a_0 =", "first =").shell("make")
    session.shell("git commit -m Add", lambda: shop.git("commit", "-m", "Add")).reply()
    found = rewind(session, 1)
    assert (found.texts["a.py"], found.statuses) == (shop.read("a.py"), {"a.py": "unverified"})


def test_a_copy_has_its_sources_content_of_that_moment(rewind, shop):
    session = shop.session().edit("README.md", "Title", "Shop")
    session.shell("cp README.md cart.py old/ && cp README.md /var/saved.md")
    session.shell("sed -i s/Shop/Broken/ README.md && cp /var/other.md other.md").reply()
    session.prompt("Put it back.").shell("git restore README.md").shell("cp README.md first.md")
    session.shell("mv /var/saved.md README.md").reply()
    first, second = rewind(session, 1), rewind(session, 2)
    assert (first.texts["README.md"], first.texts["old/README.md"]) == ("# Broken\n", "# Shop\n")
    assert first.texts["old/cart.py"] == shop.read("cart.py")
    assert (first.statuses["other.md"], first.statuses["README.md"]) == ("unknown", "unverified")
    assert (second.texts["README.md"], second.texts["first.md"]) == ("# Shop\n", "# Title\n")


@pytest.mark.parametrize(
    ("command", "names"),
    [
        ("mv pkg/ new/", {"new/a.py", "new/b.py"}),
        ("git mv pkg lib", {"lib/pkg/a.py", "lib/pkg/b.py"}),
        ("cp -r pkg new", {"pkg/a.py", "pkg/b.py", "new/a.py", "new/b.py"}),
        ("cp -R pkg/. lib", {"pkg/a.py", "pkg/b.py", "lib/a.py", "lib/b.py"}),
        ("mv pkg one && mv one two", {"two/a.py", "two/b.py"}),
    ],
)
def test_folders_are_moved_and_copied(rewind, shop, command, names):
    shop.commit("Add", {"pkg/a.py": "a\n", "lib/c.md": "c\n"})
    found = rewind(shop.session().write("pkg/b.py", "b\n").shell(command).reply(), 1)
    texts = {name: text for name, text in found.texts.items() if name.endswith(("a.py", "b.py"))}
    assert texts == {name: f"{name[-4]}\n" for name in names}
    assert "unknown" not in found.statuses.values()


def test_codexs_shell_work(rewind, shop, home):
    rollout = Rollout(cwd=str(shop.path), git={"commit_hash": shop.head()}).ask("Go.")
    shop.write("README.md", "# Shop\n")
    line = "cp README.md old.md && sed -i 's/Title/Shop/' README.md"
    rollout.call("c1", "exec_command", {"cmd": line}, exited(0))
    rollout.call("c2", "exec_command", {"cmd": "git diff"}, exited(0, shop.git("diff")))
    rollout.reply("Done.").write(home)
    found = rewind(rollout, 1)
    assert (found.texts["README.md"], found.texts["old.md"]) == ("# Shop\n", "# Title\n")
    assert found.statuses == {"README.md": "verified", "old.md": "unverified"}


def test_opencodes_shell_work_without_a_repository(rewind, home):
    write = opencode.tool("write", {"filePath": f"{opencode.CWD}/one/a.py", "content": "a = 1\n"})
    line = "sed -i s/1/2/ one/a.py && mv one two"
    shell = opencode.tool("bash", {"command": line}, call="call_2", exit=0)
    with closing(opencode.Database1(home / opencode.DATA / "opencode.db")) as database:
        session = database.session("ses_tally")
        database.user(session, 1, "Go.")
        database.reply(session, 2, write)
        database.reply(session, 3, shell)
    assert rewind(session, 1).texts == {"two/a.py": "a = 2\n"}


def test_after_a_commit_that_is_lost_it_starts_from_the_one_before(rewind, shop):
    session = shop.session().shell("cat README.md", "# Title\n").reply().prompt("Commit.")
    shop.write("README.md", "# By hand\n")
    last = session.write("a.py", "1\n").commit("Add a")
    session.write("a.py", "2\n").shell("git commit -am More", "[main abc1234] More").reply()
    found = rewind(session, 2)
    assert (found.report["commit"], found.report["commit_is_guess"]) == (last, True)
    assert found.texts["README.md"] == "# By hand\n"
