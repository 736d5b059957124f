"""What each page says, over HTTP. test_browser.py has what needs a browser."""

import re
import shutil
from contextlib import closing

import pytest
from kit.agents import SAMPLES
from kit.clock import HOUR, clock
from kit.files import files_under
from kit.scenes import ASK_REFUND, ASK_TAX, TAX
from kit.session import Session
from kit.viewer import serving

from hindlog.answers.browse import changes, parts
from hindlog.answers.render.figures import dollars
from hindlog.jobs.agents import supported_agents
from hindlog.servers.web import visit
from hindlog.store.archive import open_archive

REPO = "github.com/acme/shop"


def test_every_page_tells_its_part_of_the_work(work, viewer, shop):
    home = viewer.get("/").text
    assert re.search("Open PRs Add tips .* 1 merged PR .* Add sales tax #12", home)
    assert re.search("reviewed: pass . explained: pass . CI: pass . approved: pass", home)
    assert "Open branches tips Add tips" in home
    assert "No merged PR fits" in viewer.get("/", file="tips.py").text

    pull = viewer.get("/pulls/12")
    assert "Began as issue #11 Prices lack tax" in pull.text
    assert re.search(r"manual\.py .{,50} No session explains this\.", pull.text)
    assert pull.body.count(' unexplained"') == 2 and "manual.py +2 unexplained" in pull.text
    assert re.search(rf"tax\.py .{{,50}} Turn 1 {ASK_TAX}", pull.text)
    assert f"/sessions/{work.builder.id}?turn=2#turn-2" in pull.links
    assert "Which rate is this?" in pull.text and "It rounds well." in pull.text
    assert "+ def add_tax(" in viewer.get(f"/commits/{work.first[:7]}").text
    assert "Let customers add a tip." in viewer.get("/branches/tips").text
    assert "def add_tax(" in viewer.get("/branches/main", base="main~1").text
    assert viewer.get("/branches/tax", 303).headers["location"] == f"/pulls/12?repo={REPO}"
    issue = viewer.get("/issues/11").text
    assert "Customers in France pay too little." in issue and "def add_tax(" in issue
    assert "Look into issue #14" in viewer.get("/issues/14").text

    assert "money/ cart.py" in viewer.get("/files").text
    file = viewer.get("/files/money/refund.py", repo="shop", line=2)
    assert '<span class="k">def</span>' in file.body
    assert re.search(f"Why line 2 refund.py Written in turn 2 .*{ASK_REFUND}", file.text)
    assert "no session" in viewer.get("/files/manual.py").text

    session = viewer.get(f"/sessions/{work.builder.id[:8]}")
    [short] = re.findall(r"hindlog restore (\w+)", session.text)
    assert short in work.builder.id
    assert f"cd {shop.path} && claude --resume {work.builder.id}" in session.text
    assert f"hindlog rewind {short} --turn 2 --to DIR" in session.text
    assert f"hindlog fork {short} --turn 2" in session.text
    assert re.search("Subagent .* The cart rounds twice.", session.text)
    assert "<strong>added</strong>" in session.body
    assert f"/pulls/12?repo={REPO}" in session.links

    assert "<mark>Refund</mark>" in viewer.get("/search", q="invoiced refu").body
    assert "Nothing was found" in viewer.get("/search", q="invoiced", branch="tips").text
    assert "PR #12: Add sales tax" in viewer.get("/search", q="#12").text
    assert "3 passed in" in viewer.get("/search", q="0.1s", **{"in": "all"}).text


@pytest.mark.slow
@pytest.mark.parametrize("has_pull", [True, False])
def test_an_issue_is_quoted_once_on_its_own_page(hindlog, shop, forge, has_pull):
    text = "Customers in France pay too little, because the cart never adds the tax that they owe."
    forge.add_issue(11, clock.now, title="Prices lack tax", body=text)
    shop.branch("tax")
    session = shop.session("Fix issue #11").write("tax.py", TAX).reply("It is added.")
    if has_pull:
        session.commit("Add tax")
        forge.add(12, clock.now, shop.log("main..tax"), state="OPEN", closes=[11])
    hindlog("sync")
    with serving(hindlog) as viewer:
        page = viewer.get("/issues/11").text
        assert page.count(text) == 1 and "Fix issue #11" in page
        assert not has_pull or text in viewer.get("/pulls/12").text


def test_a_query_that_status_advises_is_a_link(hindlog, home, viewer):
    session = Session(home).prompt("Add vouchers.").reply()
    with session.path.open("a") as file:
        file.write('{"type": "from-a-later-release"}\nnot json\n')
    hindlog("archive")
    assert "/sql?q=FROM+problems" in viewer.get("/").links


@pytest.mark.slow
def test_every_link_leads_to_a_page_and_nothing_is_changed(work, viewer, hindlog, shop):
    def stored():
        found = files_under(hindlog.archive) | files_under(shop.path)
        return {name: content for name, content in found.items() if "cache/" not in str(name)}

    before = stored()
    with open_archive(hindlog.archive).writing():  # as during a sync
        pages = viewer.crawl("/", "/search?q=tax", "/issues/14")
    # The branch's file is not in the commit that is checked out.
    assert [a for a, page in pages.items() if page.status != 200] == [f"/files/tips.py?repo={REPO}"]
    assert len(pages) > 50
    assert stored() == before


@pytest.mark.slow
def test_an_empty_archive_says_what_to_do_and_a_reload_shows_what_is_new(hindlog, home, viewer):
    for path in ("/", "/sessions", "/sql", "/pulls/1"):
        assert "hindlog sync" in viewer.get(path).text
    assert not hindlog.archive.exists()
    first = Session(home).prompt("Add coupons.").reply()
    hindlog("archive")
    assert "No merged PR is linked yet" in viewer.get("/").text
    assert "hindlog link --repo ." in viewer.get("/files").text
    assert "1 session " in viewer.get("/sessions").text
    assert f"hindlog restore {first.id[:8]} --cwd ." in viewer.get(f"/sessions/{first.id}").text

    Session(home).prompt("Add vouchers.").reply()
    hindlog("archive")
    assert "Add vouchers." in viewer.get("/search", q="vouch").text
    hindlog("forget", first.id, "--yes")
    assert "coupons" not in viewer.get("/sessions").text
    viewer.get(f"/sessions/{first.id}", 404)


@pytest.mark.slow
def test_bad_input_gets_a_page_that_says_what_to_do(work, viewer, shop):
    session = f"/sessions/{work.builder.id}"
    for path, status, words in [
        ("/sessions/", 200, "4 sessions"),
        ("/sessions/zzzz", 404, "hindlog ls"),
        (f"{session}?turn=9", 404, "Its last turn is 2"),
        (f"{session}?turn=1&page=2", 404, "no page 2 of turn 1"),
        (f"{session}?step=99", 404, "no step 99"),
        (f"{session}?turn=%D9%A3", 400, "not a number"),
        (f"{session}?turn={'9' * 30}", 400, "not a number"),
        ("/pulls/999", 404, "hindlog sync"),
        (f"/pulls/{'9' * 30}", 404, "not the number"),
        ("/pulls/12?repo=nowhere", 404, "hindlog link"),
        ("/pulls/12?page=2", 404, "Its last is 1"),
        ("/issues/999", 404, "No issue 999"),
        ("/commits/abcdef12", 404, "No commit"),
        ("/commits/--all", 404, "not a commit's hash"),
        ("/branches/main", 404, "add base= and that name to the address"),
        ("/branches/tips?base=--all", 404, "no base branch called --all. Merged PRs"),
        ("/branches/--all", 404, "has a branch --all"),
        ("/files/tax.py?line=99", 404, "it ends at line 6"),
        ("/sessions?sort=size", 400, "Choose from recent"),
        ("/search?q=%00%ff%22", 200, "Nothing was found"),
        ("/no/such/page", 404, "no page at this address"),
        *((f"{page}?since=never", 200, "is not a date") for page in ("/", "/cost", "/sessions")),
        ("/search?q=tax&pr=x", 200, "is not a PR"),
    ]:
        assert words in viewer.get(path, status).text, path

    shutil.rmtree(shop.path)
    assert f"is gone from {shop.path}" in viewer.get("/files/tax.py", 404).text
    without_clone = viewer.get(f"/commits/{work.last}").text
    assert "add a tip" in without_clone and "The diff cannot be shown" in without_clone
    assert "Add sales tax" in viewer.get("/").text


def next_pages(viewer, path):
    """A page, and each that its link to the next leads to."""
    while path:
        yield (page := viewer.get(path))
        found = re.search(r'rel="next" href="([^"]*)"', page.body)
        path = found and found[1].replace("&amp;", "&")


@pytest.mark.slow
def test_the_parts_of_a_session_hold_each_event_once_and_in_order(
    hindlog, home, viewer, monkeypatch
):
    monkeypatch.setattr(parts, "EVENTS_PER_PART", 6)
    said = (f"said-{n}" for n in range(100))

    def talk(session, replies):
        for _ in range(replies):
            session.reply(next(said))
        return session

    session = talk(Session(home).prompt("First."), 1)
    talk(session.prompt("Second."), 2)
    session.prompt("A long one.").subagent(lambda child: talk(child, 14))
    talk(session, 3).prompt("Last.").shell("ls", "line\n" * 100 + "the end")
    hindlog("archive")

    pages = list(next_pages(viewer, f"/sessions/{session.id}"))
    turns = [re.findall(r'class="turn" id="turn-(\d+)', page.body) for page in pages]
    assert turns == [["1", "2"], ["3"], ["3"], ["3"], ["3"], ["4"]]
    assert re.findall(r"said-(\d+)", " ".join(p.text for p in pages)) == list(map(str, range(20)))
    assert "the end" not in pages[-1].text
    [whole] = [link for link in pages[-1].links if "step=" in link]
    assert "the end" in viewer.get(whole).text
    [subagent] = [link for link in pages[1].links if link.startswith(f"/sessions/{session.id}/")]
    alone = viewer.get(subagent)
    assert "This is a subagent of" in alone.text and f"/sessions/{session.id}" in alone.links


def test_an_undone_turn_is_marked_and_a_fork_leads_to_its_origin(hindlog, home, viewer):
    session = Session(home).prompt("Start.").reply()
    kept = session.last_record_id
    session.prompt("Use floats.").reply()
    session.last_record_id = kept
    fork = session.prompt("Use decimals.").reply().fork().prompt("Now try fractions.").reply()
    hindlog("archive")
    assert re.findall(r"Turn (\d) \(undone\)", viewer.get(f"/sessions/{session.id}").text) == ["2"]
    assert f"/sessions/{session.id}" in viewer.get(f"/sessions/{fork.id}").links


@pytest.mark.slow
def test_the_parts_of_a_diff_and_of_a_file_hold_each_line_once(hindlog, shop, viewer, monkeypatch):
    monkeypatch.setattr(changes, "LINES_PER_PART", 10)
    monkeypatch.setattr("hindlog.servers.web.pages.files.LINES_PER_PART", 10)
    lines = [f"value_{n} = compute({n})\n" for n in range(28)]
    session = shop.session().write("a.py", "".join(lines[:25])).write("b.py", "".join(lines[25:]))
    sha = session.commit("Add values")
    hindlog("sync", "--offline")
    for path, count in ((f"/commits/{sha}", 28), ("/files/a.py", 25)):
        pages = [page.text for page in next_pages(viewer, path)]
        assert len(pages) == 3
        assert re.findall(r"value_(\d+) =", " ".join(pages)) == list(map(str, range(count)))


@pytest.mark.slow
def test_a_bar_leads_to_sessions_that_add_up_to_it(hindlog, home, viewer):
    overnight = Session(home).prompt("Work overnight.").reply()
    overnight.clock.wait(24 * 3600)
    overnight.reply().reply()
    Session(home, model="claude-opus-4-5").prompt("Only today.").reply()
    hindlog("archive")
    for by in ("day", "month", "model", "agent", "project"):
        page = viewer.get("/cost", by=by).body
        bars = re.findall(r'(\$[\d.]+)</td>\s*<td><a href="([^"]*)" aria-label', page)
        assert len(bars) == (2 if by in ("day", "model") else 1)
        for amount, address in bars:
            assert f"· {amount} " in viewer.get(address.replace("&amp;", "&")).text
    assert f"/sessions/{overnight.id}" in viewer.get("/disk").links


def test_a_browser_gets_a_page_before_its_slow_answers(hindlog, home, viewer, monkeypatch):
    Session(home).prompt("Add coupons.").reply()
    hindlog("archive")
    monkeypatch.setattr(visit, "PATIENCE_SECONDS", 1e-9)
    browser = {"Sec-Fetch-Mode": "navigate"}
    early = viewer.get("/cost?by=week", headers=browser)
    assert "aria-busy" in early.body and "/cost?by=week&wait=1" in early.links
    assert "List price" in viewer.get("/cost?by=week&wait=1", headers=browser).text
    assert "List price" in viewer.get("/cost?by=week", headers=browser).text


@pytest.mark.slow
def test_the_first_page_lists_what_prs_lists(work, viewer, hindlog):
    [pull] = hindlog("prs", "--json").json()["pull_requests"]
    assert {session["role"] for session in pull["sessions"]} == {"author", "reviewer"}
    cost = re.escape(dollars(pull["cost_usd"]))
    assert re.search(f"Add sales tax #12 .{{,20}}2 sessions .* {cost} ", viewer.get("/").text)


@pytest.mark.slow
def test_the_page_of_each_agent_says_how_to_go_on(hindlog, home, viewer, tmp_path):
    resumes = {
        "claude-code": "claude --resume {}",
        "codex": "codex resume {}",
        "opencode": "opencode --session={}",
        "gemini-cli": "gemini --resume {}",
        "copilot-cli": "copilot --resume={}",
        "pi": "pi --session {}",
        "cursor": None,
    }
    assert set(resumes) == set(supported_agents())
    ids = {}
    for agent in resumes:
        with closing(SAMPLES[agent](home)) as sample:
            ids[agent] = sample.begin(str(tmp_path))
            sample.say(ids[agent], "Add tax.")
    hindlog("archive")
    for agent, resume in resumes.items():
        text = viewer.get(f"/sessions/{ids[agent]}").text
        if resume:
            assert f"cd {tmp_path} && {resume.format(ids[agent])}" in text
        else:
            assert "hindlog handoff" in text
            assert "hindlog fork" not in text and "is not here" not in text


@pytest.mark.slow
def test_commits_without_a_session_are_marked(hindlog, shop, viewer):
    shop.branch("tax")
    shop.session(ASK_TAX).write("tax.py", TAX).commit("Add tax")
    clock.wait(HOUR)
    shop.commit("Round by hand", {"round.py": "def rounded(cents):\n    return cents // 5 * 5\n"})
    hindlog("sync", "--offline")
    page = viewer.get("/branches/tax").text
    assert "No session is linked to 1 of its 2 commits" in page
    assert re.search(r"Add tax \w{8} Round by hand no\ssession", page)
