"""`prs` and `cost`, and that every place that sums tokens gives the same."""

import time
from types import SimpleNamespace

import pytest
from kit.clock import HOUR, clock
from kit.scenes import ASK_REFUND, ASK_TAX, REFUND, TAX
from kit.session import Session, Tokens

from hindlog.answers.costs.spending import By, cost
from hindlog.answers.filters import Filters
from hindlog.answers.review.assemble import review
from hindlog.answers.review.subject import of_pull
from hindlog.store.archive import Archive
from hindlog.store.tables.query import Tables

TOKENS = Tokens(input=1001, output=100)
EACH, EACH_USD = 1101, (1001 * 3 + 100 * 15) / 1e6
LONG_TITLE = "Refund tax \x1b[2J" + "and say a great deal about it " * 4


@pytest.fixture
def merged(hindlog, shop):
    """One session builds #1 and #2, another reviews #1 with an unknown model, a third only talks."""
    shop.branch("tax")
    builder = shop.session(ASK_TAX, tokens=TOKENS, branch="tax").write("tax.py", TAX)
    builder.commit("Add tax")
    reviewer = shop.session("Review PR #1.", tokens=TOKENS).shell("gh pr diff 1")
    reviewer.path.write_text(reviewer.path.read_text().replace("claude-sonnet-4-5", "house-model"))
    shop.squash("tax", "Add tax (#1)")
    clock.wait(30 * HOUR)
    shop.branch("refund")
    builder.branch = "refund"
    builder.prompt(ASK_REFUND).reply("I will.").write("refund.py", REFUND).commit("Refund tax")
    shop.squash("refund", f"{LONG_TITLE} (#2)")
    clock.wait(HOUR)
    shop.session("What is VAT?", tokens=TOKENS).reply("A tax.")
    hindlog("sync", "--offline")
    return SimpleNamespace(builder=builder.id, reviewer=reviewer.id)


@pytest.fixture
def zone(monkeypatch):
    def move_to(name):
        monkeypatch.setenv("TZ", name)
        time.tzset()

    yield move_to
    monkeypatch.undo()
    time.tzset()


def sums(rows):
    keys = ("tokens", "unpriced_tokens", "cost_usd")
    return pytest.approx([sum(row[key] or 0 for row in rows) for key in keys])


def test_the_totals_of_prs_cost_report_and_pr_costs_agree(hindlog, merged):
    everything, of_pulls = [7 * EACH, EACH, 6 * EACH_USD], [6 * EACH, EACH, 5 * EACH_USD]
    report = hindlog("report", "--json", "--no-redact").json()
    costs = {by: hindlog("cost", "--by", by, "--json").json() for by in By}
    prs = hindlog("prs", "--json").json()

    for each in costs.values():
        assert sums(each["groups"]) == everything and each["total"] == pytest.approx(
            report["totals"]
        )
    in_pr_costs = hindlog.sql("FROM pr_costs")
    assert sums(in_pr_costs + hindlog.sql("FROM unmerged_work")) == everything
    for rows in (
        in_pr_costs,
        prs["pull_requests"],
        [prs["total"]],
        report["pull_requests"],
        [row for row in report["by_outcome"] if row["outcome"] == "merged_pr"],
        [row for row in costs[By.PR]["groups"] if row["outcome"] == "merged_pr"],
    ):
        assert sums(rows) == of_pulls

    second = [3 * EACH, 0, 3 * EACH_USD]
    assert sums([hindlog("cost", "--pr", 2, "--json").json()["total"]]) == second
    assert sums([hindlog("prs", "--pr", 2, "--json").json()["total"]]) == second
    assert sums([hindlog("report", "--pr", 2, "--json", "--no-redact").json()["totals"]]) == second


@pytest.mark.slow
def test_prs_are_chosen_by_their_own_facts_and_fit_the_screen(hindlog, shop, merged, monkeypatch):
    def numbers(*args):
        return [pull["number"] for pull in hindlog("prs", "--json", *args).json()["pull_requests"]]

    assert numbers() == numbers("--repo", shop.path) == numbers("--agent", "claude") == [2, 1]
    assert numbers("--sort", "sessions") == numbers("--sort", "cost", "--reverse") == [1, 2]
    assert numbers("--reviewed") == numbers("--file", "tax.py") == numbers("--branch", "tax") == [1]
    assert numbers("--unreviewed") == numbers("--since", "2026-03-02") == numbers("-n", 1) == [2]
    assert numbers("--repo", "acme/blog") == numbers("--agent", "codex") == []

    for module in ("prs", "cost"):
        monkeypatch.setattr(f"hindlog.cli.ask.{module}.terminal_width", lambda: 80)
    prs, by_pull = hindlog("prs").out, hindlog("cost", "--by", "pr").out
    assert prs.splitlines()[2].split() == ["#1", "2026-03-01", "2", "yes", "$0.009+", "Add", "tax"]
    assert "1.1k tokens have no price and add no cost: house-model" in by_pull
    assert max(map(len, (prs + by_pull).splitlines())) == 80 and "\x1b" not in prs + by_pull


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="the zone cannot be changed")
def test_days_weeks_and_months_are_local_across_a_change_of_clocks(hindlog, home, zone):
    """In Paris, 22:30 UTC is the same day in winter, and the next from 29 March."""
    session = Session(home).prompt("Count.")
    clock.wait((27 * 24 + 13.5) * HOUR)
    for days in (1, 2, 0):
        session.reply("Counted.")
        clock.wait(days * 24 * HOUR)
    hindlog("archive")
    zone("CET-1CEST,M3.5.0,M10.5.0/3")

    def responses(*args):
        groups = hindlog("cost", "--json", *args).json()["groups"]
        return {group["name"]: group["responses"] for group in groups}

    days = {"2026-03-28": 1, "2026-03-30": 1, "2026-04-01": 1}
    assert responses() == days
    assert responses("--by", "week") == {"2026-03-23": 1, "2026-03-30": 2}
    assert responses("--by", "month") == {"2026-03": 2, "2026-04": 1}
    assert responses("--since", "2026-03-30", "--until", "2026-03-31") == {"2026-03-30": 1}
    report = hindlog("report", "--json", "--no-redact").json()
    assert [row["day"] for row in report["by_day"]] == list(days)


def test_nothing_to_show_is_explained(hindlog, home):
    hindlog("archive")
    assert "hindlog sync" in hindlog("cost", code=1).err + hindlog("prs", code=1).err
    Session(home).prompt("Hello.").reply("Hello.")
    hindlog("archive")
    assert "hindlog link" in hindlog("prs").err
    assert "No model response" in hindlog("cost", "--since", "2030").err
    assert "month" in hindlog("cost", "--by", "year", code=2).err


def test_sums_give_what_single_responses_do(hindlog, shop):
    """One turn goes into two PRs, and the period begins between two of its responses."""
    session = shop.session(ASK_TAX, tokens=TOKENS)
    for name, text, number in (("tax", TAX, 1), ("refund", REFUND, 2)):
        session.branch = name
        shop.branch(name)
        session.write(f"{name}.py", text).commit(f"Add {name}")
        shop.squash(name, f"Add {name} (#{number})")
    session.prompt("Thanks.").reply("Both are in.").reply("Anything else?")
    hindlog("sync", "--offline")

    with Tables(Archive(hindlog.archive)) as tables:
        moments = [ts for (ts,) in tables.rows("SELECT ts FROM usage ORDER BY ts")]
        for since in (moments[0], moments[2], moments[-1]):
            filters = Filters(since=since)
            wanted = tables.rows(
                f"""SELECT number, round(sum(share)), sum(tokens) FROM response_costs
                WHERE {filters.period()} GROUP BY 1"""
            )
            groups = cost(tables, filters, By.PR).groups
            assert {(x.number, x.responses, x.tokens) for x in groups} == set(wanted)
        for repo, number in tables.rows("SELECT repo, number FROM pr_costs"):
            subject = of_pull(tables, repo, number)
            with Tables(Archive(hindlog.archive)) as summed:
                cost(summed, Filters())
                assert review(summed, subject).cost == pytest.approx(review(tables, subject).cost)
        assert tables.rows("SELECT count(DISTINCT number) FROM stretch_allocations") == [(2,)]


@pytest.mark.slow
def test_a_choice_costs_the_same_once_all_sessions_are_summed(hindlog, shop):
    """A server then selects from those sums, unless a date cuts through one of them."""
    for name in ("tax", "refund"):
        session = shop.session(f"Add {name}.", tokens=TOKENS, branch=name)
        session.reply("One.").reply("Two.").reply("Three.")
        clock.wait(HOUR)
    hindlog("sync", "--offline")

    archive = Archive(hindlog.archive)
    with Tables(archive) as fresh, Tables(archive) as used:
        moments = [ts for (ts,) in fresh.rows("SELECT ts FROM usage ORDER BY ts")]
        cost(used, Filters())
        on_the_hour = moments[3].replace(minute=0, second=0, microsecond=0)
        for filters, responses in (
            (Filters(branch="tax"), 3),
            (Filters(since=on_the_hour), 3),
            (Filters(since=moments[1]), 5),
            (Filters(until=moments[4]), 4),
        ):
            found = cost(used, filters)
            assert found.total.responses == responses and found == cost(fresh, filters)
