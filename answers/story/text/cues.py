"""Words that hint at what a passage does, in English and then in French.

They only settle what a transcript's structure leaves open. A cue has up to three words, without
accents or punctuation, so "don't" is `don t`. After `^` it must open the passage.
"""


def _cues(listed: str) -> frozenset[str]:
    return frozenset(" ".join(cue.split()) for cue in listed.split(","))


REASON = _cues(
    """because, since, so that, so we, so it, so they, so the, so you, so i, otherwise, reason, why,
    root cause, caused, causes, causing, due to, avoid, avoids, avoiding, prevent, prevents, ensures,
    in order to, which means, this means, that way, this way, trade off, tradeoff, on purpose,
    intentional, intentionally, deliberately, by design, the idea is, the goal, would break,
    parce, car, puisque, afin, pour que, pour qu, sinon, raison, pourquoi, cause, evite, eviter,
    empeche, empecher, ce qui, du coup, donc, expres, volontairement, compromis, le but, l idee"""
)
WHY = _cues("why, pourquoi")
CHOICE = _cues(
    """instead, rather than, recommend, recommended, recommendation, prefer, better, simpler,
    simplest, safer, cleaner, chose, decided, decision, go with, went with, lean, switching to,
    switched to, approach, alternative, for now, best, i suggest, i propose, i would, i d,
    what if, how about, could we, et si,
    plutot, au lieu, recommande, prefere, mieux, plus simple, plus sur, choisi, choix, decide,
    partons sur, pars sur, part sur, passe a, approche, pour l instant, je propose, je suggere"""
)
RECOMMENDATION = _cues(
    """recommend, recommendation, i suggest, i propose, i would, i d, i think, lean, my suggestion,
    recommande, recommandation, je propose, je suggere, je pense, je ferais"""
)
PROBLEM = _cues(
    """bug, bugs, problem, the issue, real issue, fails, breaks, broken, wrong, incorrect,
    incorrectly, silently, missing, lost, race, leak, crash, crashes, slow, risk, risky, fragile,
    regression, stale, never, cannot, can t, doesn t, does not, isn t, won t, wasn t,
    bogue, probleme, echoue, casse, faux, fausse, manque, perdu, perd, fuite, plante, lent, risque,
    jamais, impossible, ne peut, ne marche, ne fonctionne"""
)
AGREEMENT = _cues(
    """^yes, ^yeah, ^yep, ^yup, ^y, ^ok, ^okay, ^sure, ^go, ^do it, ^do that, ^agreed, ^lgtm,
    ^sounds, ^looks good, ^proceed, ^let s do, ^please do, go ahead, ^implement the plan,
    ^oui, ^ouais, ^d accord, ^vas y, ^allez, ^fais le, ^ca marche, ^ca me va, ^parfait, ^banco,
    ^c est bon"""
)
OBJECTION = _cues(
    """^no, ^nope, ^nah, ^not, ^wait, ^stop, ^hold on, ^hang on, ^but, ^actually, ^don t, ^do not,
    ^never, instead, rather than, i meant, i said, i asked, that s not, that is not, this is not,
    is not correct, not what, not quite, that s wrong, is wrong, you forgot, you missed, you broke,
    you didn t, shouldn t, should not, don t want, don t like, don t need, no need, let s not,
    why did you, why aren t, why don t, why not, why are we, why do we, isn t really, too complex,
    ^non, ^pas, ^attends, ^arrete, ^mais, ^en fait, ^ne, ^n, ^surtout pas, plutot, au lieu,
    voulais dire, j ai dit, ai demande, pas ce que, pas ca, c est faux, as oublie, as casse,
    faut pas, veux pas, aime pas, pas besoin, pourquoi tu, pourquoi pas, pourquoi ne, pourquoi on,
    trop complique, ^c est pas, ^ce n est, ^ca va pas, ca ne va, ^finalement, ^nein, ^нет"""
)
NO_OBJECTION = _cues(
    """^no problem, ^no worries, ^not bad, ^not sure,
    ^pas de probleme, ^pas de souci, pas mal, pas grave"""
)
WITHDRAWAL = _cues(
    """revert, undo, roll back, rollback, put it back, put back, bring back, go back to, get rid of,
    scrap, forget it, forget that, never mind, drop it, drop that, drop the, abandon,
    annule, annuler, reviens, revenir a, remets, laisse tomber, oublie ca, abandonne, retire,
    ^vire"""
)
ADVICE_AGAINST = _cues(
    """would break, would be risky, won t work, wouldn t work, not worth, overkill,
    advise against, wouldn t recommend, don t recommend, ruled out, i rejected, i considered, i tried,
    didn t work, did not work, i reverted, ^reverted, i rolled back, i abandoned,
    casserait, serait risque, marchera pas, marcherait pas, deconseille, vaut pas, ecarte, ai rejete,
    ai essaye, ai envisage, pas marche, ai abandonne"""
)
REVIEW = _cues(
    """review, reviews, reviewer, reviewed, reviewing, this feedback, pr feedback, pr comments,
    pr comment, findings, revue, relis, relire, relecture, relecteur, remarques, commentaires de la"""
)
FINDING = _cues("severity, nitpick, p0, p1, p2, gravite")
"""What review tools print with a finding."""
OUTPUT = _cues(
    """this error, following error, an error, this warning, following warning, fails with, i get,
    it says, it prints, cette erreur, erreur suivante, une erreur, cet avertissement, j obtiens,
    ca affiche, echoue avec, plante avec"""
)
"""Just before a colon, they announce what a program printed."""
CRITICISM = PROBLEM | _cues(
    """consider, should, could, would, is not, are not, aren t, is only,
    envisager, devrait, pourrait, faudrait, n est pas, ne sont pas"""
)
PERSONAL = _cues(
    """i, we, you, let s, please, me, my, our,
    je, j, nous, tu, vous, qu on, on ne, on n, on peut, on pourrait, on doit, on devrait, on va"""
)
ARTICLE = _cues("the, les, une, du, dans")
"""It shows that a text is in a language whose cues are known."""
CHORE = _cues(
    """git, commit, commits, committed, push, pushed, pull, rebase, merge, merged, conflict,
    conflicts, branch, pr, prs, mr, amend, stash, squash, stage, unstage, worktree, ci, the build,
    compile, compiles, compilation, rerun, test, tests, tested, testing, coverage, failing, lint,
    linter, linting, fmt, formatter, typo, typos, tidy, unused, code quality, nits, doc, docs,
    documentation, docstring, readme, changelog, markdown, plan, summary, summarize, summarise,
    subagent, subagents, continue, posted, replied, ticket, new issue, file an issue, open an issue,
    create an issue, a comment, commite, committe, commiter, pousse, pousser, fusionne, fusion,
    conflit, conflits, branche, reessaie, teste, tester, couverture, echouent, formate, nettoie,
    inutilises, coquille, coquilles, un resume, le build, une issue"""
)
"""What is done around every change. `topic` weighs these against a passage's other words."""
GIT_VERB = _cues("merge, push, pull, stage, squash, fusionne, pousse")
"""They have everyday meanings too."""
TESTING = _cues("test, tests, tested, testing, lint, linter, teste, tester")
CONDITION = _cues("when, if, after, quand, si, apres, lorsque")
"""In "When I push, it crashes", nobody is told to push."""
DELEGATION = _cues(
    """subagent, subagents, new session, separate session,
    sous agent, sous agents, nouvelle session, session separee"""
)
"""Options with these are about who does the work."""
ANY_WORK = _cues(
    """add, added, adding, address, addressed, change, changed, changes, build, check, code, create,
    created, delete, file, files, fix, fixed, fixes, implement, issue, main, new, open, option, run,
    start, tackle, update, updated, work, write, review, feedback, comment, comments, existing,
    current, ajoute, ajouter, corrige, corriger, cree, creer, ecris, ecrire, fichier, implemente,
    jour, lance, relance, mets, mettre, modifie, nouveau, nouvelle, ouvre, ouvrir, puis, reste,
    supprime, verifie"""
)
"""They say no more of a change's subject than "the" does."""
ERRAND = _cues(
    """have a look, take a look, look at, you check, let s check, you explain, show me, tell me,
    remind me, give me, where is, where are, i ll, a sec, here s, here is, the following,
    summarize, summarise, summary, write down, create a plan, write a plan, un resume, le build, un plan,
    regarde, jette un, montre moi, explique, dis moi, ou est, ou sont, je vais, voici"""
)
"""The user has something looked up, or says what they are doing."""
STATUS = _cues(
    """tests pass, tests passed, tests passing, test passes, all pass, now pass, passes, all tests,
    lint, linter, committed, pushed, all green, 0 issues, build succeeds, compiles, pr created,
    ^added test, ^added tests, new tests, ^done, ^opened, let me know, replied, posted,
    also updated, been updated, updated the plan, ready to, ready for, try running, you can now,
    you may want, cases pass, t run the, not run the, tests passent, tests sont verts, commite,
    pousse, ^termine, ^c est fait, dis moi, pu lancer"""
)
UNRELATED = _cues(
    """unrelated to, unrelated changes, unrelated edits, is unrelated, are unrelated, not related to,
    sans rapport, sans lien, rien a voir"""
)
NARRATION = _cues(
    """let me, ^now, i m, i ll, i will, i need to, ^let s, here s, here is, here are, want me to,
    would you like, shall i, should i, i now have, i have enough, if you want, i can also,
    ^je vais, ^je regarde, ^je commence, ^je lis, ^je cherche, ^je verifie, ^je lance,
    ^maintenant, laisse moi, voici, veux tu, tu veux que, si tu veux, si vous voulez, je peux aussi"""
)
WHY_HEADING = _cues(
    """context, problem, why, cause, goal, motivation, background, rationale, overview, decision,
    decisions, trade offs, tradeoffs, recommendation, issue, bug, before,
    contexte, probleme, pourquoi, objectif, but, choix, compromis, recommandation"""
)
ROUTINE_HEADING = _cues(
    """verification, test, tests, testing, files, steps, next, usage, validation, commits, good,
    strengths, verifications, fichiers, etapes, suite, utilisation"""
)
OPTIONS = _cues(
    """option, options, approach, approaches, alternative, alternatives, which, prefer,
    approche, approches, possibilites, laquelle, lequel, preferes"""
)
