"""Stories of longer sessions as other people have them: in French, from a launcher, other agents."""

from contextlib import closing

import pytest
from kit import opencode
from kit.clock import clock
from kit.codex import Rollout, exited, patch
from kit.opencode import tool
from kit.repository import code
from kit.scenes import TAX

pytestmark = pytest.mark.slow

LANCEUR = """Tu es un développeur senior sur ce dépôt. Tu travailles seul dans le worktree /w/shop-{0}.

Règles :
- Lis AGENTS.md avant de commencer et respecte ses conventions.
- Ne modifie jamais les migrations déjà publiées, parce que la production les a appliquées.
- Lance les tests avant chaque commit, puis ouvre une PR en brouillon.

Traite l'issue #{0}."""
ISSUE_BODY = "Quand deux machines tournent ensemble, un client reçoit deux fois la même relance."
ISSUE = f"title:\tLes relances partent deux fois\nstate:\tOPEN\n--\n{ISSUE_BODY}"
OPTIONS = """Deux options :

1. **Un verrou Redis** : simple, mais il ajoute un service à exploiter.
2. **Une contrainte d'unicité** : la base refuse la seconde relance.

Laquelle préfères-tu ?"""
WAYS_TO_WORK = """Le plan est prêt. Deux options pour l'exécuter :

1. **Sous-agents** : un par tâche, avec une relecture entre chacune.
2. **Par lots** : avec des points d'étape.

Laquelle ?"""
FINDING = (
    "La fonction release_claim supprime la ligne sans vérifier son propriétaire. Une seconde "
    "machine peut donc effacer la réservation de la première pendant son envoi, et le courriel "
    "repart."
)
LAUNCHER = """You are working unattended in a git worktree at /w/shop-{0}.

## Rules
- Read CONTRIBUTING.md first, because reviewers reject work that ignores it.
- Never force-push, and prefer small commits instead of one large one.
- When you are done, run the whole test suite and open a pull request.

## Task
Issue #{0}: {1}"""
TYPESCRIPT_LOG = """> shop@1.4.0 build
> tsc --noEmit

src/reminders.ts(41,7): error TS2322: Type 'string' is not assignable to type 'Date'.
  Types of property 'due' are incompatible.
Found 1 error in the same file, starting at: src/reminders.ts:41"""


def test_an_issue_in_french_with_commits_in_english(shop, told):
    for number in (41, 42):
        shop.session(LANCEUR.format(number)).reply()
    session = shop.session(LANCEUR.format(43)).read("AGENTS.md", "Les montants sont en centimes.")
    session.shell("git switch -c relances").shell("gh issue view 43", ISSUE).reply(OPTIONS)
    session.prompt("la 2, je ne veux pas de Redis").reply(WAYS_TO_WORK)
    session.prompt("2").write("reminders.py", TAX)
    reason = "La relance est inscrite avant l'envoi, pour qu'une panne ne la double jamais."
    session.reply(f"C'est fait. {reason}\n\nLes 42 tests passent et le lint est propre.")
    session.prompt(TYPESCRIPT_LOG).write("dates.py", code("dates"))
    session.reply("Le type était faux à cause d'un import manquant, la compilation passe.")
    correction = "Non, si l'envoi échoue il faut libérer la réservation."
    session.prompt(correction).write("release.py", code("release"))
    session.prompt("Tu peux couvrir le cas où deux machines envoient une relance ?")
    session.write("tests/test_reminders.py", code("twice"))
    session.reply("J'ai ajouté trois cas, car la double relance n'était pas couverte.")
    session.prompt("la CI est rouge, regarde").shell("gh run view --log-failed", "E501")
    session.write("wrapped.py", code("wrapped"))
    session.reply("Le problème venait d'une ligne trop longue, parce que ruff limite à 100.")
    session.prompt("Ouvre une issue pour l'export comptable, il est trop lent le lundi matin")
    session.shell("gh issue create -t Export").reply("C'est la 51, car l'export est lent.")
    session.prompt(f"{FINDING} Il faudrait comparer l'identifiant de la machine dans la requête.")
    session.write("owner.py", code("owner"))
    session.prompt("Nettoie les imports inutilisés des deux modules").write("a.py", code("tidy"))
    session.prompt("ok commite et pousse").commit("Send each reminder only once")
    story = told(None)
    assert story.pop("asked") == [
        "user: Traite l'issue #43.",
        f"source: Les relances partent deux fois\n\n{ISSUE_BODY}",
    ]
    assert story == {
        "decided": [
            "agent: 2. **Une contrainte d'unicité** : la base refuse la seconde relance.",
            "user: la 2, je ne veux pas de Redis",
            "Chosen over: Un verrou Redis",
            f"agent: {reason}",
        ],
        "changed_course": [f"user: {correction}"],
        "review": [f"user: {FINDING}"],
    }


def test_codex_alone_from_a_launcher_and_a_review_in_french(shop, told, home):
    for number, task in enumerate(["Show the logo on invoices.", "Export orders as CSV."], 41):
        Rollout(number, cwd=str(shop.path)).ask(LAUNCHER.format(number, task)).write(home)
    shop.branch("tax")
    shop.write("tax.py", TAX)
    added = "\n".join(f"+{line}" for line in TAX.splitlines())
    task = "Invoices omit sales tax, so the shop pays it out of its margin."
    reason = "Tax is rounded once on the total rather than per line, because errors add up."
    dropped = "I considered a rates service, but it would break invoicing whenever it is down."
    work = Rollout(cwd=str(shop.path)).ask(LAUNCHER.format(43, task))
    work.said("assistant", "I'm reading the invoice code, so that sales tax follows its style.")
    work.call("c0", "exec_command", {"cmd": "git pull; cat CONTRIBUTING.md"}, exited(0, "Be kind."))
    work.call("c1", "apply_patch", {"input": patch(f"*** Add File: tax.py\n{added}")}, exited(0))
    work.said(
        "assistant",
        "The first run failed because the sandbox cannot write to the cache folder. "
        "A temporary folder would be better, which avoids the problem altogether.",
    )
    work.call("c2", "exec_command", {"cmd": "pytest"}, exited(0, "12 passed"))
    work.reply(
        "Implemented sales tax and opened [PR #12](https://github.com/acme/shop/pull/12).\n\n"
        f"**What changed**\n- {reason}\n- {dropped}\n\n"
        "**Validation**\n- `pytest` passes (12 tests).\n"
        "- I couldn't run the browser suite, because the sandbox has no network access.\n\n"
        "I left the unrelated changes in the worktree untouched."
    ).write(home)
    shop.commit("Add sales tax")
    finding = "Un pays inconnu donne une facture sans TVA, car `add_tax` renvoie None."
    review = shop.session("Relis la PR #12 et poste tes remarques.").shell("gh pr diff 12")
    review.shell("gh pr comment 12 -F notes").reply(
        f"J'ai posté la revue sur la PR.\n\n- {finding}\n\n"
        "Je n'ai pas pu lancer les tests, car les dépendances ne sont pas installées."
    )
    shop.squash("tax", "Add sales tax (#12)")
    assert told(None, "12") == {
        "asked": [f"user: {task}"],
        "decided": [f"agent: {reason}"],
        "dropped": [f"agent: {dropped}"],
        "review": [f"reviewer: {finding}"],
    }


def test_opencode_in_french_with_an_ask_that_sounds_like_a_chore(shop, told, home):
    def write(name, content):
        return tool("write", {"filePath": str(shop.path / name), "content": content}, call=name)

    ask = "Fusionne les paniers en double quand un visiteur se connecte."
    advice = "Je recommande d'additionner les quantités, car le visiteur perdrait ses articles."
    doubt = "Et si on gardait juste le plus récent ?"
    answer = "Je le déconseille : un panier rempli sur le téléphone disparaîtrait sans prévenir."
    turns = {
        ask: [advice],
        doubt: [answer],
        "ok vas-y": [write("carts.py", TAX), "Terminé."],
        "mets à jour le README et le changelog": [
            write("README.md", code("notes")),
            "La règle y est maintenant expliquée, afin que le support puisse répondre.",
        ],
    }
    start = clock.now - opencode.T0 // 1000 - 60
    folders = {"cwd": str(shop.path), "root": str(shop.path)}
    with closing(opencode.Database1(home / opencode.DATA / "opencode.db")) as database:
        session = database.session("ses_carts", start, directory=str(shop.path))
        for number, (prompt, parts) in enumerate(turns.items()):
            database.user(session, start + 10 * number, prompt)
            database.reply(session, start + 10 * number + 1, *parts, path=folders)
    shop.write("carts.py", TAX)
    shop.write("README.md", code("notes"))
    assert told("Combine carts at login") == {
        "asked": [f"user: {ask}"],
        "decided": [f"agent: {advice}"],
        "dropped": [f"user: {doubt}", f"agent: {answer}"],
    }


def test_a_french_report_without_its_routine_and_the_errands_after_it(shop, told):
    ask = "Les relances partent le dimanche. Il faut les envoyer seulement les jours ouvrés."
    reason = "Une relance est reportée plutôt qu'avancée, pour ne jamais précéder l'échéance."
    finding = "Le jour était calculé en UTC, donc une relance du lundi passait pour un dimanche."
    session = shop.session(ask).write("days.py", TAX)
    session.reply(
        f"{reason}\n\n## Vérifications\n- Une relance du dimanche part le lundi, donc c'est bon."
        "\n\n## À savoir\n- Un job des relances échoue le dimanche à cause d'un délai, sans rapport."
    )
    session.prompt("pourquoi le runner attend ?").shell("gh pr checks 52")
    session.reply("Parce que la file est saturée ce matin, et les relances attendent leur tour.")
    session.prompt("explique dans le code le report des relances du dimanche")
    session.write("notes.py", "# Une relance du dimanche part le lundi.\n# Jamais le vendredi.\n")
    session.reply("J'ai décrit les relances du dimanche, afin que le report soit clair.")
    session.prompt("traite les retours").shell("gh api repos/acme/shop/pulls/52/comments")
    session.write("zones.py", code("zones"))
    session.reply(f"{finding}\n\nBeau travail du relecteur, toujours aussi précis et rapide.")
    assert told("Send reminders on business days only") == {
        "asked": [f"user: {ask}"],
        "decided": [f"agent: {reason}"],
        "review": [f"agent: {finding}"],
    }


def test_codex_without_its_commentary_and_its_next_steps(shop, told, home):
    shop.write("tax.py", TAX)
    added = "\n".join(f"+{line}" for line in TAX.splitlines())
    ask = "Invoices omit sales tax. Add it to the total."
    reason = "Sales tax is rounded once, because rounding each line drifts."
    work = Rollout(cwd=str(shop.path)).ask(ask)
    work.call("c0", "exec_command", {"cmd": "rg tax"}, exited(127, "rg: not found"))
    work.said(
        "assistant", "`rg` is missing, so it is better to find the invoice total with `grep`."
    )
    work.call("c1", "apply_patch", {"input": patch(f"*** Add File: tax.py\n{added}")}, exited(0))
    work.reply(
        f"{reason}\n\nThere are unrelated edits in `package-lock.json`, so I left those alone.\n\n"
        "Next steps:\n1. Restart the server so that the invoice page picks up the sales tax."
    ).write(home)
    assert told() == {"asked": [f"user: {ask}"], "decided": [f"agent: {reason}"]}


def test_an_option_is_chosen_even_if_the_agent_commits_before_it_builds_it(shop, told):
    session = shop.session("Les relances partent deux fois, trouve une solution.").reply(OPTIONS)
    session.prompt("la 2").shell("git stash").reply("J'ai mis le reste de côté.")
    session.prompt("vas-y").write("reminders.py", TAX)
    assert told("Send each reminder only once")["decided"] == [
        "agent: 2. **Une contrainte d'unicité** : la base refuse la seconde relance.",
        "user: la 2",
        "Chosen over: Un verrou Redis",
    ]


def test_spoken_french_steers_and_a_long_word_about_a_commit_does_not(shop, told):
    ask = "Les factures en PDF ne se téléchargent plus."
    doubt = "on a vraiment besoin de Celery pour ça ? ça me paraît lourd"
    answer = "Une table de tâches suffit, car il n'y a que cent factures par jour."
    correction = "C'est pas bon : le lien doit expirer, sinon n'importe qui lit la facture"
    session = shop.session(ask).write("pdf.py", TAX).reply("Terminé.")
    session.prompt(doubt).reply(answer).prompt("ok go").write("jobs.py", code("jobs")).reply(
        "Fait."
    )
    session.prompt(
        "zut, mon message a été écrasé. tu peux refaire l'amend avec la ligne Signed-off-by ?\n\n"
        "on va perdre la date d'origine, parce que je ne vois pas comment faire autrement "
        "sans réécrire tout l'historique de la semaine dernière"
    )
    session.shell("git commit --amend -s").shell("git push -f").reply("Fait.")
    session.prompt(correction).write("link.py", code("link"))
    assert told("Generate invoice PDFs in the background") == {
        "asked": [f"user: {ask}"],
        "changed_course": [f"user: {doubt}", f"agent: {answer}", f"user: {correction}"],
    }


def test_a_turn_that_was_rolled_back_is_dropped_and_never_the_ask(shop, told, home):
    def write(name, content):
        shop.write(name, content)
        added = "\n".join(f"+{line}" for line in content.splitlines())
        body = patch(f"*** Add File: {name}\n{added}")
        work.call(name, "apply_patch", {"input": body}, exited(0))

    work = Rollout(cwd=str(shop.path)).ask("Add a surcharge.")
    write("fee.py", code("fee"))  # rolling back leaves the file, so its turn is linked
    work.reply("Done.").event("thread_rolled_back", num_turns=1).ask("Add sales tax instead.")
    write("tax.py", TAX)
    work.reply("Done.").write(home)
    assert told() == {
        "asked": ["user: Add sales tax instead."],
        "dropped": ["user: Add a surcharge.", "The user rolled this turn back."],
    }


def test_an_announcement_is_not_quoted_as_an_answer(shop, told):
    ask, question = "Invoices omit sales tax.", "Is sales tax better rounded on each invoice line?"
    session = shop.session(ask).reply("Done.").prompt(question)
    session.reply("Now let me update the notes with the latest outline.")
    session.prompt("ok").write("tax.py", TAX)
    assert told() == {"asked": [f"user: {ask}"], "decided": [f"user: {question}"]}
