"""A session is found by the titles of its own commits and PRs, as the links are now."""

import pytest
from kit.clock import DAY, clock
from kit.repository import code

from hindlog.linking.digests import roster
from hindlog.linking.results import commit_slices
from hindlog.store.search import filling


@pytest.fixture(autouse=True)
def small_slices(monkeypatch):
    monkeypatch.setattr(roster, "PERIOD_SESSIONS", 1)
    monkeypatch.setattr(commit_slices, "SLICE_COMMITS", 2)


def found(hindlog, word):
    return [each["session_id"] for each in hindlog("search", "--json", word).json()["sessions"]]


def test_a_session_that_loses_its_only_link_loses_the_subject(hindlog, shop, home):
    rival = shop.worktree("two").session().write("tax.py", code("tax"))
    tree = shop.worktree("one")
    real = tree.session().write("tax.py", code("tax"))
    tree.commit("Charge the aubergines")
    hidden = real.path.rename(home / "late")
    hindlog("sync", "--offline")
    assert found(hindlog, "aubergines") == [rival.id]
    hidden.rename(real.path)
    hindlog("sync", "--offline")
    assert found(hindlog, "aubergines") == [real.id]


def test_a_pull_that_gets_its_title_later_gives_it_to_its_session(hindlog, shop):
    builder = shop.worktree("tax").session(branch="tax").write("tax.py", code("tax"))
    shop.git("update-ref", "refs/pull/7/head", builder.commit("Begin to charge the tax"))
    hindlog("sync", "--offline")
    shop.merge("tax", "Merge pull request #7 from acme/tax\n\nCharge the aubergines")
    hindlog("sync", "--offline")
    assert found(hindlog, "aubergines") == [builder.id]


def test_a_new_link_leaves_the_titles_of_old_sessions_unread(hindlog, shop, monkeypatch):
    def work(name):
        session = shop.session().write(f"{name}.py", code(name))
        session.commit(f"Begin to charge the {name}")
        clock.wait(3 * DAY)
        return session

    first, *_ = map(work, ("tax", "duty", "fee", "toll", "levy", "rent"))
    hindlog("sync", "--offline")
    last = work("tithe")
    hindlog("archive")
    asked, titles_of = set(), filling.titles_of
    monkeypatch.setattr(filling, "titles_of", lambda *a: asked.update(a[-1]) or titles_of(*a))
    hindlog("link", "--offline")
    assert last.id in asked
    assert first.id not in asked
