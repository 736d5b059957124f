"""What a session's links need from other periods is found there. Each period here has one session."""

import shutil

import pytest
from kit.archives import authors, repos_of
from kit.clock import DAY, HOUR, clock
from kit.program import Hindlog
from kit.repository import REPO, URL, Repository, code

from hindlog.linking.digests import roster

ASK = "Review the changes with care."


def pulls_charged(hindlog, session):
    ask = (
        f"SELECT DISTINCT number FROM turn_allocations WHERE session_id = '{session.id}' ORDER BY 1"
    )
    return hindlog.column(ask)


def build(shop, number, *, opens=True):
    name = f"issue-{number + 100}-discount"
    tree = shop.worktree(name)
    builder = tree.session(branch=name).write(f"discount{number}.py", code(f"discount{number}"))
    sha = builder.commit(f"Give the discount number {number}")
    if opens:
        builder.shell("git push && gh pr create --fill", f"{URL}/pull/{number}\n")
    return name, tree, builder, sha


def test_doubtful_lines_wait_for_the_sure_sessions_of_later_periods(shop, sync, hindlog, home):
    blog = Repository.create(home.parent / "src" / "blog")
    first = shop.session(cwd="/gone/projects/one").write("lint.py", code("lint"))
    shop.commit("Add the linter")
    in_blog = blog.commit("Add the linter here too", {"lint.py": code("lint")})
    clock.wait(DAY)
    shop.session(cwd="/gone/projects/one").write("tax.py", code("tax", 20))
    shop.commit("Add tax")
    sync(shop.path, blog.path)
    assert (repos_of(hindlog, first), authors(hindlog, in_blog)) == ([REPO], set())


def test_a_push_from_the_main_checkout_into_a_deleted_worktree_is_charged(shop, sync, hindlog):
    name, tree, _, _ = build(shop, 1)
    clock.wait(2 * HOUR)
    chief = shop.session("See it through.").shell(f"cd {tree.path} && git push").reply()
    shop.squash(name, "Give a discount (#1)")
    shop.delete_branch(name, tree)
    sync(shop.path)
    assert pulls_charged(hindlog, chief) == [1]


def test_a_reviewer_by_number_reviews_the_commits_of_a_squashed_branch(shop, sync, hindlog):
    name, _, _, sha = build(shop, 1, opens=False)
    clock.wait(2 * HOUR)
    reviewer = shop.session("Review PR #1.").reply()
    shop.squash(name, "Give a discount (#1)")
    sync(shop.path)
    reviewed = f"SELECT sha FROM commit_links WHERE session_id = '{reviewer.id}'"
    assert hindlog.column(reviewed) == [sha]


def test_a_launch_is_not_charged_to_the_reviewer_that_another_session_started(shop, sync, hindlog):
    name, tree, _, _ = build(shop, 1)
    chief, bystander = shop.session("Run the reviews."), shop.session("Something else.")
    clock.wait(2 * HOUR)
    other_call = bystander.start_call("Bash", command=f'codex exec "{ASK}"')

    def review():
        diff = shop.git("diff", f"main...{name}")
        return (
            "session id: " + tree.session(ASK, branch=name).shell("git diff main...HEAD", diff).id
        )

    chief.shell(f'codex exec "{ASK}"', review)
    bystander.finish_call(other_call)
    shop.squash(name, "Give a discount (#1)")
    sync(shop.path)
    assert (pulls_charged(hindlog, chief), pulls_charged(hindlog, bystander)) == ([1], [])


@pytest.mark.parametrize("period_sessions", [1, 300])
@pytest.mark.parametrize("names", [("one", "two"), ("two", "one")])
@pytest.mark.parametrize("has_rival", [False, True])
def test_a_charge_goes_up_one_launch_whatever_the_ids(
    shop, sync, hindlog, monkeypatch, period_sessions, names, has_rival
):
    monkeypatch.setattr(roster, "PERIOD_SESSIONS", period_sessions)
    name, tree, _, _ = build(shop, 1)
    chief, rival = shop.session("Run it all.", name=names[0]), shop.session("Something else.")
    clock.wait(3 * HOUR)
    chief.shell('claude -p "Look after the queue." &', "started")
    deputy = shop.session("Look after the queue.", name=names[1])
    clock.wait(5 * HOUR)

    def review():
        diff = shop.git("diff", f"main...{name}")
        reviewer = tree.session(ASK, branch=name).shell("git diff main...HEAD", diff)
        return f"session id: {reviewer.id}"

    call = deputy.start_call("Bash", command=f'codex exec "{ASK}"')
    if has_rival:
        rival.shell(f'codex exec "{ASK}"', review)
    deputy.finish_call(call, "" if has_rival else review())
    shop.squash(name, "Give a discount (#1)")
    sync(shop.path)
    charged = [each for each in (chief, deputy, rival) if pulls_charged(hindlog, each)]
    assert charged == [rival if has_rival else deputy]


@pytest.mark.parametrize("names", [("one", "two"), ("two", "one")])
def test_a_pull_that_one_session_read_is_known_to_its_period_whatever_the_ids(
    shop, sync, hindlog, monkeypatch, names
):
    monkeypatch.setattr(roster, "PERIOD_SESSIONS", 300)
    reader = shop.session("Review PR #12.", name=names[0]).shell("gh pr diff 12", "+x").reply()
    clock.wait(HOUR)
    other = shop.session("Review PR #12.", name=names[1]).reply()
    sync()
    assert pulls_charged(hindlog, reader) == pulls_charged(hindlog, other) == [12]


def test_a_builder_that_began_long_ago_is_found_by_its_reviewer(shop, sync, hindlog):
    builder = shop.session("A question.").reply()
    clock.wait(61 * DAY)
    tree = shop.worktree("discount-on-baskets")
    builder.cwd, builder.branch, builder.repository = str(tree.path), "discount-on-baskets", tree
    builder.prompt("Now build it.").write("discount.py", code("discount")).commit(
        "Give the discount"
    )
    reviewer = tree.session(ASK, branch="discount-on-baskets").read("discount.py").reply()
    shop.squash("discount-on-baskets", "Give a discount (#1)")
    sync(shop.path)
    assert hindlog.column(f"SELECT number FROM pr_links WHERE session_id = '{reviewer.id}'") == [1]


def test_a_reviewer_gets_the_pull_that_is_opened_six_days_later(shop, sync, hindlog):
    name, tree, _, _ = build(shop, 1, opens=False)
    reviewer = tree.session(ASK, branch=name).read("discount1.py").reply()
    clock.wait(6 * DAY)
    tree.session("Open it.", branch=name).shell("gh pr create --fill", f"{URL}/pull/1\n")
    sync(shop.path)
    assert hindlog.column(f"SELECT number FROM pr_links WHERE session_id = '{reviewer.id}'") == [1]


def test_a_branch_that_is_fetched_later_places_a_session_that_moved_to_it(shop, sync, hindlog):
    session = shop.session(cwd="/gone/projects/one", branch="main").reply()
    session.branch = "discount-on-baskets"
    session.write("tax.py", code("tax", 1))
    shop.commit("Add tax", {"other.py": code("other", 10)})
    sync(shop.path)
    assert repos_of(hindlog, session) == []
    shop.git("branch", "discount-on-baskets")
    sync()
    assert repos_of(hindlog, session) == [REPO]


def without_the_cache(hindlog, home):
    other = Hindlog(home.parent / "other")
    shutil.copytree(hindlog.archive, other.archive, ignore=shutil.ignore_patterns("links.*"))
    other("link", "--offline")
    return other


def test_losing_the_cache_places_nobody_anew(shop, sync, hindlog, home):
    blog = Repository.create(home.parent / "src" / "blog")
    shop.session(cwd="/gone/projects/one").write("tax.py", code("tax", 20))
    shop.commit("Add tax")
    talker = shop.session("A question.", cwd="/gone/projects/one").reply()
    hidden = talker.path.rename(home / "late")
    blog.session(cwd="/gone/projects/one").write("post.py", code("post", 20))
    blog.commit("Add posts")
    sync(shop.path, blog.path)
    hidden.rename(talker.path)
    sync()
    assert repos_of(without_the_cache(hindlog, home), talker) == repos_of(hindlog, talker) == []


def test_a_session_is_placed_by_neighbours_of_a_later_period(shop, sync, hindlog):
    talker = shop.session("A question.", cwd="/gone/projects/shop")
    clock.wait(DAY)
    shop.session(cwd="/gone/projects/shop").write("tax.py", code("tax"))
    shop.commit("Add tax")
    sync(shop.path)
    placed = f"SELECT placed_by FROM session_repos WHERE session_id = '{talker.id}'"
    assert hindlog.column(placed) == ["neighbour"]


@pytest.mark.parametrize("period_sessions", [1, 300])
def test_one_run_follows_a_chain_of_neighbours_to_its_end(
    shop, sync, hindlog, monkeypatch, period_sessions
):
    monkeypatch.setattr(roster, "PERIOD_SESSIONS", period_sessions)
    talker = shop.session("A question.", cwd="/gone/projects/3").reply()
    for n in (2, 1, 0):  # each wrote a line in the folder of the one before
        line = code(f"rate{n}", 1)
        session = shop.session(cwd=f"/gone/projects/{n}")
        session.write(f"/gone/projects/{n + 1}/rate{n}.py", line, really=False)
        shop.commit("Add more", {f"rate{n}.py": line, f"more{n}.py": code(f"more{n}")})
    shop.session(cwd="/gone/projects/0").write("tax.py", code("tax"))
    shop.commit("Add tax")
    sync(shop.path)
    assert repos_of(hindlog, talker) == [REPO]


def test_an_outsider_gets_its_commit_once_it_proves_to_be_none(shop, sync, hindlog, home):
    blog = Repository.create(home.parent / "src" / "blog")
    blog.git("branch", "upgrade-everything")
    session = shop.session(cwd="/gone/projects/one", branch="upgrade-everything").reply()
    sync(shop.path, blog.path)
    session.prompt("Raise it.").edit("cart.py", "rate=5", "rate=50")
    sha = shop.commit("Raise the rate", {"more.py": code("more")})
    sync()
    assert authors(hindlog, sha) == set()
    clock.wait(DAY)
    session.prompt("Push it.").shell("git push", "To github.com:acme/shop.git")
    sync()
    assert authors(hindlog, sha) == {session.id}


def test_lines_that_an_outsider_had_go_to_a_session_of_an_earlier_period(shop, sync, hindlog, home):
    blog = Repository.create(home.parent / "src" / "blog")
    writer = shop.session().edit("cart.py", code("cart"), code("lint"))
    clock.wait(DAY + HOUR)  # so that the first match finds no trace of it
    blog.session().edit("cart.py", code("cart"), code("lint"))
    sha = shop.commit("Use the linter")
    sync()
    assert authors(hindlog, sha) == {writer.id}


def test_a_near_miss_shows_once_a_rival_proves_to_have_built_something_else(shop, sync, hindlog):
    stock = "    registry = load_registry_of_trees()\n"
    shop.session().write("fee.py", code("fee")).commit("Charge a fee")  # the user's name is known
    near = shop.session().edit("README.md", "Title", "Quinces", really=False)
    rival = shop.session().edit("cart.py", code("cart"), code("cart") + stock)
    sha = shop.commit("Grow quinces (#14)", {"README.md": code("quince", 50)})
    sync()
    assert authors(hindlog, sha) == {rival.id}
    clock.wait(DAY)
    rival.prompt("Now the tax.").write("tax.py", code("tax"))
    shop.commit("Add tax")
    sync()
    assert near.id in hindlog.column(f"SELECT session_id FROM near_misses WHERE sha = '{sha}'")


def test_a_pull_that_is_opened_after_a_link_reaches_the_planner_and_reviewer(shop, sync, hindlog):
    tree = shop.worktree("discount")
    planner = tree.session("How do the baskets work?", branch="discount").read("cart.py").reply()
    builder = tree.session(branch="discount").write("discount.py", code("discount"))
    builder.commit("Give the discount")
    reviewer = tree.session(ASK, branch="discount").read("discount.py").reply()
    sync(shop.path)
    builder.prompt("Open the PR.").shell("git push && gh pr create --fill", f"{URL}/pull/1\n")
    sync()
    assert hindlog.column(f"SELECT number FROM pr_links WHERE session_id = '{reviewer.id}'") == [1]
    assert pulls_charged(hindlog, planner) == [1]


def test_an_issue_that_is_named_later_in_a_turn_goes_to_its_pull(shop, sync, hindlog):
    _, _, builder, _ = build(shop, 1)
    sync(shop.path)
    builder.command("/rename issue 7")  # it starts no turn
    sync()
    assert hindlog.column("SELECT issue FROM issue_links WHERE number = 1 ORDER BY 1") == [7, 101]


def test_a_launch_that_ends_after_a_link_takes_the_charge_from_a_bystander(shop, sync, hindlog):
    name, tree, _, _ = build(shop, 1)
    chief, bystander = shop.session("Run the reviews."), shop.session("Something else.")
    clock.wait(2 * HOUR - clock.now % HOUR + 60)  # so that the calls begin and end in one hour
    other_call = bystander.start_call("Bash", command=f'codex exec "{ASK}"')
    call = chief.start_call("Bash", command="codex exec - < request.txt")
    diff = shop.git("diff", f"main...{name}")
    reviewer = tree.session(ASK, branch=name).shell("git diff main...HEAD", diff)
    bystander.finish_call(other_call)
    sync(shop.path)
    assert pulls_charged(hindlog, bystander) == [1]
    chief.finish_call(call, f"session id: {reviewer.id}")
    sync()
    assert (pulls_charged(hindlog, chief), pulls_charged(hindlog, bystander)) == ([1], [])


def test_a_hash_that_its_builder_prints_over_a_week_later_tells_what_was_reviewed(
    shop, sync, hindlog
):
    name, tree, builder, _ = build(shop, 1)
    lost = "1a2b3c4d5e6f"  # of a copy that no clone here has
    reviewer = tree.session(f"Review commit {lost}.", branch=name).shell(f"git show {lost}").reply()
    sync(shop.path)
    assert pulls_charged(hindlog, reviewer) == []
    clock.wait(8 * DAY)
    builder.prompt("Where are we?").shell("git log --oneline -1", f"{lost} Give the discount")
    sync()
    assert pulls_charged(hindlog, reviewer) == [1]


def test_a_hash_tells_what_was_reviewed_once_its_witness_proves_to_have_committed(
    shop, sync, hindlog
):
    name, tree, _, _ = build(shop, 1)
    clock.wait(2 * HOUR)
    lost = "1a2b3c4d5e6f"  # of a copy that no clone here has
    witness = tree.session("Polish it.", branch=name).write("fee.py", code("fee"))
    call = witness.start_call("Bash", command="./ship.sh")
    witness.shell("git log --oneline -1", f"{lost} Give the discount")
    reviewer = tree.session(f"Review commit {lost}.", branch=name).shell(f"git show {lost}").reply()
    sync(shop.path)
    assert pulls_charged(hindlog, reviewer) == []
    witness.finish_call(call, f"[{name} 9f8e7d6] Polish it\n 1 file changed")
    sync()
    assert pulls_charged(hindlog, reviewer) == [1]
