"""What a prompt asks for, in English or in French.

Wording only adds to what a session did. So these patterns are narrow, and may miss.
"""

import re
import zlib
from collections.abc import Iterator

from hindlog.linking.lines import normalise_bytes
from hindlog.linking.sessions.command_patterns import MAX_CHARS
from hindlog.linking.sessions.mentions import ASK, NAME, MentionTarget
from hindlog.linking.sessions.signals import pulls_named

_STEMS = ("review", "relis", "relire", "relect", "revue")
"""Few prompts hold one, and to look for these is far quicker than the patterns."""
# The word, but not as in "review your work", "review this plan" or "the review comments".
_REVIEW = re.compile(
    r"\b(?:(?:re-?)?review(?:ing)?|relis(?:ez)?|relire|relecture|(?:passe[rz]? en )?revue)\b"
    r"(?! (?:your|ton|votre) )(?![ -](?:the |all |any |les )?(?:\w+ )?"
    r"(?:comments?|feedback|threads?|findings|suggestions|commentaires|remarques|plan)\b)",
    re.IGNORECASE,
)
# What comes before the word tells whether a review is spoken of, or is to be made.
_SPOKEN_OF = re.compile(
    r"(?:\b(?:an?|the|my|your|his|her|their|its|in|under|after|for|from|no|not|never"
    r"|la|une|sa|ma|ta|cette|en|sans|ne|pas)|n['’]t|['’]s) (?:(?:code|PR|last|latest) )?$",
    re.IGNORECASE,
)
_TO_BE_MADE = re.compile(
    r"\b(?:(?:do|perform|run|conduct|write|start|provid|post|giv|mak)(?:e|ing)?|need|want|like"
    r"|fais|faites|faire|lance|veux)(?:[ -](?:me|it|moi))? (?:an?|the|une|la) (?:[\w-]+,? ){0,3}$",
    re.IGNORECASE,
)
_FIXES = re.compile(r"\b(?:address|respond to|reply to|resolve)\b[^.\n]{0,40}\breview", re.I)
_EXPLAIN = re.compile(
    r"\b(?:explain|summari[sz]e|describe|walk me through|what (?:does|did)\b.* (?:do|change)"
    r"|expliqu\w+|résume[rz]?|décris|que (?:fait|change))\b",
    re.IGNORECASE,
)
_FAULTS = re.compile(
    r"\b(?:bug|bogue|defect|défaut|flaw|faille|risk|risque|probl[eè]m|wrong|findings|issues)",
    re.IGNORECASE,
)
_NUMBER = r"(?P<number>[1-9]\d{0,8})\b"
_PULL = r"\b(?:PR|MR|pull[ -]request|merge[ -]request)s?:? ?(?:[#!]|n° ?)?"
_NUMBERED = re.compile(_PULL + _NUMBER, re.IGNORECASE)
_ISSUE = re.compile(rf"(?:#|\b(?:issue|ticket) |/issues/){_NUMBER}", re.IGNORECASE)
# The words that may stand between "review" and what is to be reviewed.
_BETWEEN = r"""the this these that my our of on in for from by all code changes? diff introduced
    made github open current latest last draft carefully thoroughly again against base
    de du des la le les ce cette ces ma mes mon dans sur modifications changements attentivement"""
_LEAD = rf"[ :,]+(?:(?:{'|'.join(_BETWEEN.split())})[ :]+){{0,7}}"
_OBJECTS = (
    re.compile(rf"{_LEAD}(?P<url>https?://\S+)", re.I),
    re.compile(rf"{_LEAD}(?:{_PULL})(?P<url>https?://\S+)", re.I),
    re.compile(rf"{_LEAD}(?:{_PULL}|#){_NUMBER}(?!['’]s)", re.I),
    re.compile(rf"{_LEAD}(?:commit[ =]+)?[`'\"]?(?P<sha>(?=[a-f]*\d)[0-9a-f]{{7,64}})\b", re.I),
    re.compile(
        rf"{_LEAD}(?:branche?|PR|pull request|diff|patch|changes?|modifications|changements)\b"
        r"(?! (?:naming|history|list|template|description|process|policy|log|protection))",
        re.I,
    ),
)
_COMMAND = re.compile(r"[/$][\w:-]*(?:review|relire|relecture|revue)[\w-]*(?P<rest>.*)", re.I)
_BARE_NUMBER = re.compile(rf" +#?{_NUMBER}")
_PLAN_LINE_CHARS = 30


def asks_for_review(prompt: str) -> bool:
    """Whether a prompt asks for a review of anything, and not for one to be acted on.

    "Review PR 12" and "Do a careful review" do. "After the review, merge" and "Address the review
    comments" do not.
    """
    text = prompt[:MAX_CHARS]
    lowered = text.lower()
    if not any(stem in lowered for stem in _STEMS):
        return False
    is_role = re.search(r"\b(?:reviewer|relecteur)\b", text[:200])
    return bool(is_role or any(_requests(text))) and not _FIXES.search(text)


def opens_with_review(prompt: str) -> bool:
    """True of "Relis et corrige", and not of "Add the rates, then have it reviewed"."""
    return prompt.lower().startswith(_STEMS)


def asks_only_to_explain(prompt: str) -> bool:
    """True of "Explique-moi la PR 12", and not of "Explain what is wrong with PR 12"."""
    text = prompt.lstrip()[:1000]
    return bool(_EXPLAIN.search(text[:80])) and not (_FAULTS.search(text) or asks_for_review(text))


def _requests(text: str) -> Iterator[re.Match[str]]:
    for word in _REVIEW.finditer(text):
        lead = text[max(0, word.start() - 80) : word.start()]
        if not _SPOKEN_OF.search(lead[-20:]) or _TO_BE_MADE.search(lead):
            yield word


def review_targets(prompt: str) -> list[MentionTarget]:
    """What a prompt asks to have reviewed. It must be the verb's own object.

    "Review the changes in PR 12" gives 12, and "Relis cette branche" the current checkout.
    "Review the tickets that PR 12 closed" gives nothing.
    """
    text = prompt[:MAX_CHARS].strip()
    if not asks_for_review(text):
        return []
    if command := _COMMAND.match(text):
        rest = command["rest"]
        target = _target(_BARE_NUMBER.match(rest)) or _object(rest)
        return [target or MentionTarget(ASK)] if target or not rest.strip() else []
    targets = (_object(text[word.end() : word.end() + 300]) for word in _requests(text))
    found = list(dict.fromkeys(filter(None, targets)))
    named = [target for target in found if target.number or target.sha]
    if found and not named and len(pulls := named_pulls(text)) == 1 and pulls[0].repo:
        return [pulls[0]._replace(verb=ASK)]  # "Review this PR", and its URL on another line
    return named or found


def _object(text: str) -> MentionTarget | None:
    return _target(next(filter(None, (pattern.match(text) for pattern in _OBJECTS)), None))


def _target(found: re.Match[str] | None) -> MentionTarget | None:
    if not found:
        return None
    parts = found.groupdict()
    if url := parts.get("url"):
        return next((MentionTarget(ASK, *pull) for pull in pulls_named(url)), None)
    number = parts.get("number")
    return MentionTarget(ASK, None, int(number) if number else None, parts.get("sha"))


def named_pulls(prompt: str) -> list[MentionTarget]:
    """The PRs that a prompt may speak of. A bare `#12` may as well be an issue."""
    text = prompt[:2000]
    by_url = [MentionTarget(NAME, *pull) for pull in pulls_named(text)]
    numbers = {*map(int, _NUMBERED.findall(text) + re.findall(f"#{_NUMBER}", text))}
    numbers -= {target.number or 0 for target in by_url}
    return [*by_url, *(MentionTarget(NAME, None, number) for number in sorted(numbers))][:10]


def plan_marks(text: str) -> list[str]:
    """Hashes of a text's first long lines, by which a plan is known in another session's prompt."""
    lines = normalise_bytes(text[:3000].encode()).split(b"\n")
    return [f"line {zlib.crc32(line)}" for line in lines if len(line) >= _PLAN_LINE_CHARS][:12]


def issue_marks(prompt: str) -> list[str]:
    """The mark of the one issue that a prompt begins with, if there is just one."""
    numbers = set(_ISSUE.findall(prompt[:300]))
    return [f"issue {number}" for number in numbers if len(numbers) == 1]


def asks_for_plan(prompt: str) -> bool:
    return bool(re.search(r"\bplan(?:ifie[rz]?)?\b", prompt[:200], re.IGNORECASE))
