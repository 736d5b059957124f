"""Changes to code that leave no row in `edits`: by a command such as `git apply`, or by hand.

Formatters do not count.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise

from hindlog.answers.file_kinds import is_code
from hindlog.answers.review.model import FileDiff, Hunk
from hindlog.base.shell import commands
from hindlog.linking.lines import normalise, normalise_all, squeeze
from hindlog.linking.match.writers import CandidateEdit

HINT = r"\b(sed|gsed|perl|sd|patch|apply|restore|checkout|revert|cherry-pick)\b|-fix|write|open\("
"""For SQL, to choose the commands that are worth reading."""
_REWRITES = re.compile(
    r"(?:xargs (?:-\S+ )*|find .* -exec )?"
    r"(?:(?:g?sed|perl) (?:.* )?(?:-[a-zE0]*i|--in-place)|sd |patch )"
    r"|git (?:apply|revert|cherry-pick|restore(?! --staged)|checkout (?:\S+ )?--) "
    r"|.* --(?:unsafe-)?fix(?:es)?(?: |$)",
    re.DOTALL,
)
_INTERPRETER = re.compile(r"(?:^|[ /])(?:python[\d.]*|node|ruby) ")
_WRITES_A_FILE = re.compile(r"""write_text\(|writeFile|File\.write|open\([^)]*, *['"][wa]""")
_INDENTS_MATTER = re.compile(
    r"\.(?:py[ix]?|ya?ml|mk|hs|elm|nim|fsx?|coffee|sass|pug|haml|slim|gd|bzl)$|(?:^|/)Makefile$"
)


def may_change_code(line: str) -> bool:
    try:
        parts = commands(line)
    except ValueError:
        return False
    for part in parts:
        words = [word.text for word in part.words]
        text = " ".join(words) + " "
        if _REWRITES.match(text) and is_code(words[-1]) and not words[-1].startswith("/tmp/"):
            return True
        if _INTERPRETER.search(text) and _WRITES_A_FILE.search(text + (part.stdin or "")):
            return True
    return False


def changed_by_hand(
    files: Sequence[FileDiff], edits_of: Callable[[FileDiff], Sequence[CandidateEdit]]
) -> list[str]:
    """The files of code in a traced diff that are not as the sessions' edits left them."""
    added = {normalise(text) for file in files for text in _texts(file.hunks, "+")} - {""}

    def is_changed(file: FileDiff) -> bool:
        if file.lines_unexplained or file.removed_unexplained:
            return True
        edits = edits_of(file)
        if _INDENTS_MATTER.search(file.path) and _is_reindented(file, edits):
            return True
        return _is_reordered(file, edits) or any(_moves_a_line(h, added) for h in file.hunks)

    return [f.path for f in files if is_code(f.path) and not f.is_generated and is_changed(f)]


def _texts(hunks: Sequence[Hunk], signs: str) -> list[str]:
    return [line.text for hunk in hunks for line in hunk.lines if line.sign in signs]


def _moves_a_line(hunk: Hunk, added: set[str]) -> bool:
    """Whether a line that no session removed went elsewhere, and was not just formatted in place."""
    before, after = (_texts([hunk], signs) for signs in (" -", " +"))
    if squeeze("".join(before)) == squeeze("".join(after)):
        return False
    return any(x.sign == "-" and not x.writer and normalise(x.text) in added for x in hunk.lines)


def _is_reordered(file: FileDiff, edits: Sequence[CandidateEdit]) -> bool:
    """Whether lines that an edit wrote now stand in another order.

    Only a line that was written once and stands once tells: a session that moves one writes it again.
    """
    lines = normalise_all("\n".join(_texts(file.hunks, " +")))
    places, standing = {line: place for place, line in enumerate(lines)}, Counter(lines)
    written = [normalise_all(edit.added) for edit in edits]
    times = Counter(line for own in written for line in own)
    orders = ([places[x] for x in own if times[x] == standing[x] == 1] for own in written)
    return any(first > second for order in orders for first, second in pairwise(order))


def _is_reindented(file: FileDiff, edits: Sequence[CandidateEdit]) -> bool:
    """Whether an added line has an indent that it neither had before nor got from an edit."""
    indents: dict[str, set[str]] = {}
    for text in _texts(file.hunks, "-") + [x for edit in edits for x in edit.added.split("\n")]:
        indents.setdefault(normalise(text), set()).add(_indent(text))
    for edit in edits:  # it may begin in the middle of a line
        if not _indent(first := edit.added.partition("\n")[0]):
            indents.pop(normalise(first), None)
    indents.pop("", None)
    return any(
        normalise(text) in indents and _indent(text) not in indents[normalise(text)]
        for text in _texts(file.hunks, "+")
    )


def _indent(text: str) -> str:
    return text[: len(text) - len(text.lstrip())]
