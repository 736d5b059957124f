"""Several projects in one archive, worked on in directories that are gone or on another machine."""

import pytest
from kit.archives import authors
from kit.clock import DAY, clock
from kit.repository import REPO, Repository, code

BLOG = "github.com/acme/blog"


@pytest.fixture
def blog(shop, home):
    return Repository.create(shop.path.with_name("blog"), remote=f"https://{BLOG}")


def repos(hindlog, session):
    return set(hindlog.column(f"SELECT repo FROM session_repos WHERE session_id = '{session.id}'"))


def test_a_session_in_a_folder_of_several_clones_is_linked_in_each(shop, blog, sync, hindlog):
    log = f"{blog.head()[:7]} A\n{blog.commit('Second')[:7]} B"
    session = shop.session(cwd="/Users/owner/code").shell("cd blog && git log --oneline", log)
    session.write("shop/tax.py", code("tax"), really=False)
    sha = shop.commit("Add tax", {"tax.py": code("tax")})
    unrelated = shop.session(cwd="/Users/owner/code/diary")
    sync(shop.path, blog.path)
    assert authors(hindlog, sha) == {session.id}
    assert repos(hindlog, session) == {REPO, BLOG}
    assert not repos(hindlog, unrelated)


def test_a_clone_inside_another_gets_its_own_links(shop, blog, sync, hindlog):
    session = shop.session(cwd="/Users/owner/shop").write("tax.py", code("tax"))
    session.commit("Add the tax rules")
    session.write("vendor/blog/post.py", code("post", 12), really=False)
    sha = blog.commit("Add posts", {"post.py": code("post", 12)})
    sync(shop.path, blog.path)
    assert authors(hindlog, sha) == {session.id}


@pytest.mark.parametrize("folder", [None, "/Users/owner"])
def test_the_same_change_in_two_projects_goes_to_the_session_of_each(
    shop, blog, sync, hindlog, folder
):
    trees = {tree: folder and f"{folder}/{tree.path.name}" for tree in (shop, blog)}
    for tree, cwd in trees.items():
        tree.session(cwd=cwd).write("own.py", code(tree.path.name))
        tree.commit("Add its own")
    sessions = [tree.session(cwd=cwd).write("ci.py", code("ci")) for tree, cwd in trees.items()]
    shas = [tree.commit("Add CI") for tree in trees]
    sync(shop.path, blog.path)
    assert [authors(hindlog, sha) for sha in shas] == [{session.id} for session in sessions]
    assert [repos(hindlog, session) for session in sessions] == [{REPO}, {BLOG}]


def test_a_stray_session_does_not_draw_its_settled_neighbours_along(shop, blog, sync, hindlog):
    shop.session(cwd="/gone/a").write("tax.py", code("tax"))
    shop.commit("Add tax")
    in_doubt = shop.session(cwd="/gone/a").write("ci.py", code("ci"))
    for tree in (shop, blog):
        tree.commit("Add CI", {"ci.py": code("ci")})
    sync(shop.path, blog.path)
    stray = blog.session(cwd="/gone/a").write("post.py", code("post"))
    blog.commit("Add posts")
    sync()
    assert [repos(hindlog, each) for each in (in_doubt, stray)] == [{REPO}, {BLOG}]


def test_a_branch_name_places_only_a_session_that_nothing_else_does(shop, blog, sync, hindlog):
    branch = "owner/upgrade-everything"
    for tree in (shop, blog):
        tree.git("branch", branch)
    writer = shop.session(cwd="/gone/a", branch=branch).write("tax.py", code("tax"))
    shop.commit("Add tax")
    reader = shop.session(cwd="/gone/a", branch=branch)
    unknown = shop.session(cwd="/gone/b", branch=branch)
    sync(shop.path, blog.path)
    assert [repos(hindlog, each) for each in (writer, reader, unknown)] == [{REPO}, {REPO}, set()]


def test_a_version_bump_does_not_place_a_session(shop, sync, hindlog):
    old, new = '"version": "1.0.0"\n', '"version": "1.0.1"\n'
    shop.commit("Add the manifest", {"package.json": old})
    session = shop.session(cwd="/gone/project").edit("package.json", old, new)
    shop.commit("Bump")
    sync(shop.path)
    assert not repos(hindlog, session)


def test_another_machines_directory_may_hold_another_project(
    shop, blog, sync, hindlog, home, monkeypatch
):
    session = shop.session(cwd=str(blog.path)).write("tax.py", code("tax"))
    sha = shop.commit("Add tax")
    reader = shop.session()
    hindlog("archive")
    monkeypatch.setenv("XDG_STATE_HOME", str(home / "second machine"))
    hindlog("link", "--offline")
    assert authors(hindlog, sha) == {session.id}
    assert repos(hindlog, session) == repos(hindlog, reader) == {REPO}


@pytest.mark.parametrize("cwd", ["D:\\shop", "/Users/owner/shop"])
def test_a_small_edit_counts_in_a_working_tree_that_is_known(shop, sync, hindlog, cwd):
    shop.session(cwd=cwd).write("tax.py", code("tax"))
    shop.commit("Add tax")
    clock.wait(DAY)
    above = cwd[:-5] if "/" in cwd else cwd
    session = shop.session(cwd=above)
    session.write("shop/rate.py" if "/" in cwd else "rate.py", code("rate", 1), really=False)
    sha = shop.commit("Add more", {"rate.py": code("rate", 1), "more.py": code("more")})
    sync(shop.path)
    assert authors(hindlog, sha) == {session.id}


@pytest.mark.parametrize("above", ["/Users/owner", "/Users/owner/code"])
def test_a_namesake_above_the_working_tree_does_not_widen_it(shop, sync, hindlog, above):
    session = shop.session(cwd="/Users/owner/code/shop").write("tax.py", code("tax"))
    session.call("Write", {"file_path": f"{above}/notes.txt", "content": code("private")})
    shop.commit("Add tax", {"notes.txt": code("notes")})
    unrelated = shop.session(cwd="/Users/owner/code/diary")
    sync(shop.path)
    assert hindlog.column("SELECT directory FROM session_checkouts") == [session.cwd]
    assert not repos(hindlog, unrelated)


def test_a_small_edit_counts_in_a_worktree_that_the_session_made(shop, sync, hindlog):
    session = shop.session().write(".worktrees/tax/rate.py", code("rate", 1), really=False)
    sha = shop.commit("Add more", {"rate.py": code("rate", 1), "more.py": code("more")})
    sync()
    assert authors(hindlog, sha) == {session.id}


def test_one_short_line_in_another_projects_file_makes_no_link(shop, sync, hindlog):
    shop.session(cwd="/gone/project").write("run.md", f"{code('run')}```\n", really=False)
    shop.commit("Close the block", {"run.md": "```\n"})
    sync(shop.path)
    assert not hindlog.rows("FROM session_repos")
