"""Stories of small made-up changes, read through the tables as `why` reads them."""

import json

import pytest
from kit.codex import Rollout, exited, patch
from kit.repository import code
from kit.scenes import TAX

from hindlog.answers.why.explain import why
from hindlog.base.errors import HindlogError
from hindlog.store.archive import Archive
from hindlog.store.tables.manifest import publish, read_manifest

OPTIONS = """Two options:

1. **A table** - One row for each country, which accounting can edit.
2. **A service** - Rates are fetched daily, so that they are never stale.

Which do you prefer?"""


def test_a_number_comes_with_the_option_that_it_chose_and_chores_are_left_out(shop, told):
    session = shop.session("Invoices lack sales tax. Where should the rates come from?").reply(
        OPTIONS
    )
    session.prompt("2").write("tax.py", TAX).reply("All tests pass.")
    session.prompt("commit this and push").commit("Add sales tax")
    assert told(None) == {
        "asked": ["user: Invoices lack sales tax. Where should the rates come from?"],
        "decided": [
            "agent: 2. **A service** - Rates are fetched daily, so that they are never stale.",
            "user: 2",
            "Chosen over: A table",
        ],
    }


def test_a_french_session(shop, told):
    session = shop.session("Les factures n'ont pas de TVA. Ajoute-la, pays par pays.")
    session.reply("Je recommande une table des taux, parce que la comptabilité peut la modifier.")
    session.prompt("Oui, vas-y").write("tax.py", TAX).reply("C'est fait, les tests passent.")
    session.prompt("Non, arrondis au centime supérieur plutôt qu'au plus proche.")
    session.write("arrondi.py", code("arrondi")).write("cache.py", code("cache", 12))
    session.prompt("Laisse tomber le cache, les taux changent trop souvent.")
    session.edit("cache.py", code("cache", 12), "")
    session.prompt("Relis la branche.").write("pays.py", code("pays"))
    session.reply("Un pays inconnu fait échouer la facture, car son taux manque dans la table.")
    session.prompt("Commite et pousse").commit("Add sales tax")
    assert told(None) == {
        "asked": ["user: Les factures n'ont pas de TVA. Ajoute-la, pays par pays."],
        "decided": [
            "agent: Je recommande une table des taux, parce que la comptabilité peut la modifier.",
            "user: Oui, vas-y",
        ],
        "changed_course": ["user: Non, arrondis au centime supérieur plutôt qu'au plus proche."],
        "dropped": [
            "user: Laisse tomber le cache, les taux changent trop souvent.",
            "12 lines of cache.py, written in turn 3, were removed again.",
        ],
        "review": [
            "agent: Un pays inconnu fait échouer la facture, car son taux manque dans la table."
        ],
    }


def test_structure_is_enough_in_a_language_without_cues(shop, told):
    session = shop.session("請求書に国ごとの消費税を追加してください。")
    session.question("税率はどこに置きますか?", ["設定ファイル", "データベース"], "設定ファイル")
    session.refused("Write", {"file_path": "rates.py"}, "浮動小数点ではなく整数を使ってください。")
    session.write("tax.py", TAX).prompt("コミットしてください").commit("Add sales tax")
    assert told(None) == {
        "asked": ["user: 請求書に国ごとの消費税を追加してください。"],
        "decided": [
            "agent: 税率はどこに置きますか?",
            "choice: 設定ファイル",
            "Chosen over: データベース",
        ],
        "changed_course": ["user: 浮動小数点ではなく整数を使ってください。"],
    }


def test_a_story_is_cut_at_the_previous_change_and_at_the_last_edit(shop, told):
    session = shop.session("Show the shop's logo on invoices.").write("logo.py", code("logo"))
    session.commit("Show the logo")
    session.prompt("Which countries charge sales tax on invoices?").reply("Most do.")
    session.prompt("Suggest a birthday present for a cousin.").reply("A kite.")
    session.prompt("Charge sales tax there, rounded half up.").write("tax.py", TAX).commit(
        "Add sales tax"
    )
    session.prompt("No, make the invoices' tax optional instead.").write("x.py", "x", really=False)
    quoted = str(told(None))
    assert "Which countries" in quoted and "Charge sales tax" in quoted
    assert [word for word in ("logo", "birthday", "optional") if word in quoted] == []


def test_the_session_that_planned_it_is_told_and_its_superseded_plan_is_not(shop, told):
    plan = (
        "# Sales tax\n\n## Context\n\nInvoices omit sales tax, and so {}.\n\n## Steps\n\nWrite it."
    )
    final = plan.format("the shop pays it out of its margin")
    planner = shop.session("We lose money on sales tax. Plan a fix.")
    planner.plan(plan.format("we guess a flat rate"), "No flat rate, look it up by country.")
    planner.refused("ExitPlanMode", {"plan": final}).interrupt()
    shop.session(f"Implement the following plan:\n\n{final}").write("tax.py", TAX)
    assert told() == {
        "asked": [
            "user: We lose money on sales tax. Plan a fix.",
            "plan: Invoices omit sales tax, and so the shop pays it out of its margin.",
        ],
        "changed_course": ["user: No flat rate, look it up by country."],
    }


def test_a_launchers_template_is_left_out_and_the_issue_that_it_names_is_quoted(shop, told):
    template = (
        "<launcher>You run unattended, so never ask questions.</launcher>\n"
        "You work in a fresh worktree of the shop. Resolve issue #{}. Follow the house style, keep "
        "the diff small, and explain every decision in your last message."
    )
    for number in (41, 42):
        shop.session(template.format(number)).reply()
    issue = {"title": "Invoices omit sales tax", "body": "The shop pays it out of its margin."}
    session = shop.session(template.format(43))
    session.shell("gh issue view 43 --json title,body", json.dumps(issue)).write("tax.py", TAX)
    assert told()["asked"] == [
        "user: Resolve issue #43.",
        "source: Invoices omit sales tax\n\nThe shop pays it out of its margin.",
    ]


def test_a_codex_session_and_the_findings_of_a_reviewer(shop, told, home):
    shop.branch("tax")
    shop.write("tax.py", TAX)
    added = "\n".join(f"+{line}" for line in TAX.splitlines())
    builder = Rollout(cwd=str(shop.path)).ask("Invoices lack sales tax. Add it.").reply(OPTIONS)
    builder.ask("Option 1, accounting asked for it.")
    builder.call("c1", "apply_patch", {"input": patch(f"*** Add File: tax.py\n{added}")}, exited(0))
    builder.write(home)
    shop.commit("Add sales tax")
    finding = "[P1] An unknown country silently gets no sales tax, because `add_tax` returns None."
    shop.session("Review PR #12.").shell("gh pr diff 12").reply(f"- {finding}")
    shop.squash("tax", "Add sales tax (#12)")
    story = told(None, "12")
    assert story["decided"][0].startswith("agent: 1. **A table**")
    assert story["review"] == [f"reviewer: {finding}"]


def test_a_feature_that_is_called_review_is_not_taken_for_one(shop, told):
    session = shop.session("Let customers rate each product that they bought.")
    session.write("reviews.py", code("stars"))
    session.prompt("A review with zero stars breaks the product page.").write("page.py", TAX)
    session.prompt("Can you review the branch?").write("spam.py", code("spam"))
    session.reply("Anybody can post stars twice, because nothing checks the order number.")
    story = told("Rate products")
    assert "zero stars" in str(story["asked"])
    assert len(story["review"]) == 1 and "post stars twice" in story["review"][0]


def test_upkeep_is_known_by_its_files_and_a_rework_by_its_lines(shop, told):
    session = shop.session("Rechnungen brauchen eine Umsatzsteuer.").write("tax.py", TAX)
    session.write("rates.py", code("rates", 4))
    session.prompt("Steuersätze gehören in eine Tabelle.")
    session.edit("rates.py", code("rates", 4), code("table", 4))
    session.prompt("Bring das Handbuch auf den neuesten Stand.").write("README.md", code("manual"))
    assert told() == {
        "asked": ["user: Rechnungen brauchen eine Umsatzsteuer."],
        "changed_course": ["user: Steuersätze gehören in eine Tabelle."],
    }


def test_a_question_comes_with_its_answer_and_a_yes_to_an_errand_is_left_out(shop, told):
    session = shop.session("Invoices lack sales tax.").write("tax.py", TAX)
    session.reply("Shall I count which invoices lack sales tax today?")
    session.prompt("yes").reply("Forty.")
    session.prompt("Why should exported invoices carry sales tax for foreign buyers?")
    session.reply("Exports are exempt.")
    session.prompt("Exempt exported invoices from sales tax, whoever buys them, in every country.")
    session.write("exports.py", code("exports"))
    quoted = str(told())
    assert "Why should exported" in quoted and "Exports are exempt" in quoted
    assert "Shall I" not in quoted


def test_a_request_that_ends_in_a_chore_is_the_ask_and_a_doubt_about_the_work_is_kept(shop, told):
    session = shop.session("Implémente la TVA puis ouvre une PR.").write("tax.py", TAX)
    session.reply("Chaque montant est arrondi au centime.")
    session.prompt("Pourquoi pas des flottants ?")
    session.reply("Un montant flottant perd un centime de temps en temps.")
    session.prompt("Ajoute les avoirs clients et pousse").write("avoir.py", code("avoir"))
    story = told()
    assert story["asked"] == [
        "user: Implémente la TVA puis ouvre une PR.",
        "user: Ajoute les avoirs clients et pousse",
    ]
    assert "perd un centime" in str(story["changed_course"])


def test_of_the_talk_during_the_work_only_a_dropped_approach_is_quoted(shop, told):
    session = shop.session("Invoices lack sales tax.").write("tax.py", TAX)
    session.reply(
        "I tried one request for each rate, but the provider allows only sixty a minute. "
        "A nightly download of the whole table takes its place."
    )
    session.write("rates.py", code("rates"))
    session.reply(
        "The sales tax fixture is broken because its customer has no address, which means that "
        "the import fails before the first invoice is even built."
    )
    session.write("fixture.py", code("fixture")).reply("Done.")
    story = told()
    assert list(story) == ["asked", "dropped"] and "sixty a minute" in story["dropped"][0]


def test_talk_before_the_ask_is_left_out(shop, told):
    session = shop.session("Do you have access to the ticket tracker of the team?")
    session.reply("Yes, the ticket tracker is connected, because its server is set up.")
    session.prompt("The team's ticket tracker says that invoices lack sales tax.")
    session.write("tax.py", TAX)
    assert list(told()) == ["asked"]


def test_a_file_that_the_request_edits_is_not_quoted_as_its_source(shop, told):
    session = shop.session("Mention the tax in NOTES.md")
    session.shell("cat NOTES.md", "This shop sells kites to children of all ages.")
    session.write("NOTES.md", TAX)
    assert told() == {"asked": ["user: Mention the tax in NOTES.md"]}


def test_with_nothing_to_quote_it_says_what_would_help(hindlog, shop):
    shop.session("ok").write("tax.py", TAX)
    shop.commit("Add sales tax")
    hindlog("sync", "--offline")
    text = hindlog("why", "HEAD", "--repo", shop.path).out
    assert "nothing worth quoting" in text and "Asked" not in text and "Author (likely)" in text


@pytest.mark.slow
def test_only_the_parts_with_its_sessions_are_opened_and_all_without_the_cache(hindlog, shop, told):
    shop.session("Invoices lack sales tax.").write("tax.py", TAX)
    story = told()
    archive = Archive(hindlog.archive)
    files = read_manifest(archive).files["messages"]
    (archive.tables / "messages" / "part-other.parquet").write_bytes(b"not Parquet")
    archive.tmp.mkdir(exist_ok=True)
    publish(archive, "test", "", {"messages": [*files, "part-other.parquet"]})
    assert why(archive, "HEAD", str(shop.path)).story.quotes()[0].text in story["asked"][0]
    (archive.cache / "ledger.sqlite").unlink()
    with pytest.raises(HindlogError, match="damaged"):
        why(archive, "HEAD", str(shop.path))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tool", "arguments"),
    [("Bash", {"command": "gh issue create -t Export"}), ("mcp__tracker__create_issue", {})],
)
def test_filing_an_issue_on_the_side_is_a_chore(shop, told, tool, arguments):
    session = shop.session("Invoices lack sales tax. Add it.").write("tax.py", TAX)
    session.prompt(
        "The export of invoices is slow, since it reads each twice. Note that for later."
    )
    session.call(tool, arguments).reply("Filed as urgent, because accounting needs it monthly.")
    session.prompt("Go on").write("rates.py", code("rates"))
    assert told() == {"asked": ["user: Invoices lack sales tax. Add it."]}


@pytest.mark.parametrize(
    "chore",
    [
        "The invoice build is failing on my laptop",
        "Fix the build",
        "Il reste des conflits de fusion dans les factures",
    ],
)
def test_getting_the_branch_working_again_is_no_further_ask(shop, told, chore):
    session = shop.session("Invoices lack sales tax. Add it.").write("tax.py", TAX)
    session.prompt(chore).write("rates.py", code("rates"))
    assert told() == {"asked": ["user: Invoices lack sales tax. Add it."]}


def test_a_turn_that_served_two_changes_tells_only_of_this_one(shop, told):
    session = shop.session("Invoices lack sales tax, and the export crashes. Mend both.")
    session.write("export.py", code("export")).commit("Mend the export")
    session.write("tax.py", TAX)
    session.reply(
        "The export crashed because the driver closes idle cursors, so it reopens them instead.\n\n"
        "Sales tax is rounded once for each invoice, because rounding each line drifts."
    )
    story = str(told())
    assert "rounded once" in story
    assert "idle cursors" not in story


@pytest.mark.slow
def test_a_repair_is_known_by_its_calls_in_any_language(shop, told):
    session = shop.session("Rechnungen brauchen eine Umsatzsteuer.").write("tax.py", TAX)
    session.prompt("Bei mir bleibt seit gestern alles rot.").shell("pytest", "1 failed in 0.1s", 1)
    session.write("fixture.py", code("fixture"))
    session.prompt("Hol den neuesten Stand vom Hauptzweig.").shell("git merge origin/main")
    session.write("merged.py", code("merged"))
    assert told() == {"asked": ["user: Rechnungen brauchen eine Umsatzsteuer."]}


@pytest.mark.slow
def test_words_about_a_git_command_are_left_out_and_a_correction_before_a_test_is_not(shop, told):
    session = shop.session("Invoices lack sales tax.").write("tax.py", TAX)
    session.refused(
        "Bash",
        {"command": "git switch main"},
        "No, somebody else has that folder open as a worktree.",
    )
    session.prompt("No, round upwards.").shell("pytest", "1 failed in 0.1s", 1)
    session.write("rounding.py", code("rounding"))
    assert told()["changed_course"] == ["user: No, round upwards."]


@pytest.mark.slow
def test_added_tests_are_told_only_to_whoever_asks_about_them(shop, told, hindlog):
    session = shop.session("Invoices lack sales tax.").write("tax.py", TAX)
    session.prompt("Prove that exempt invoices get no sales tax, because auditors ask for that.")
    session.write("tests/test_exempt.py", code("exempt"))
    assert told() == {"asked": ["user: Invoices lack sales tax."]}
    assert "auditors" in hindlog("why", shop.path / "tests/test_exempt.py").out


@pytest.mark.slow
def test_without_the_first_session_what_comes_closest_to_the_title_is_asked(shop, told):
    session = shop.session("Address the review.").write("tax.py", TAX)
    summary = "Exported invoices were charged sales tax although they are exempt."
    session.reply(f"The rounding helper was wrong, because it truncated halves.\n\n{summary}")
    assert told("Exempt exported invoices from sales tax")["asked"] == [f"agent: {summary}"]


@pytest.mark.slow
def test_a_line_that_strayed_from_another_change_does_not_bring_its_story(shop, told):
    stray = shop.session("Export the invoices with their sales tax as a spreadsheet.")
    stray.write("export.py", code("export", 20)).commit("Export invoices")
    stray.write("columns.py", code("columns", 1))
    session = shop.session("Invoices lack sales tax.").write("tax.py", code("tax", 60))
    session.commit("Add sales tax")
    assert told(None) == {"asked": ["user: Invoices lack sales tax."]}


@pytest.mark.slow
def test_a_request_that_opens_like_a_chore_is_kept_if_only_code_came_of_it(shop, told):
    requests = ["Build the export.", "Merge the two spreadsheet writers.", "Build a row cache."]
    session = shop.session(requests[0]).write("export.py", TAX)
    session.prompt(requests[1]).write("writer.py", code("writer"))
    session.prompt(requests[2]).write("cache.py", code("cache"))
    story = told("Export rows to a spreadsheet, with a cache")
    assert story == {"asked": [f"user: {each}" for each in requests]}


def test_a_lists_items_stay_apart_on_one_line(shop, hindlog):
    asked = (
        "Invoices lack sales tax. Add it this way:\n- round half up - always\n* keep the old totals"
    )
    sha = shop.session(asked).write("tax.py", TAX).commit("Add sales tax")
    hindlog("sync", "--offline")
    assert "this way: • round half up - always • keep the old totals" in hindlog("why", sha).out
    [point] = hindlog("why", sha, "--json").json()["story"]["asked"]
    assert point["quotes"][0]["text"] == asked
