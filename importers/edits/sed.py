"""Simple `sed -i` scripts, which we apply ourselves: `s` and `d`, on all lines or on some.

Patterns go to RE2, which Arrow has. Unlike with Python's `re`, no pattern can make that hang.
"""

import re
import sys
from collections.abc import Sequence
from typing import NamedTuple

from hindlog.base.shell import Word

_STEP = re.compile(
    r"""(?: (?P<first>\d{1,9}) (?:,(?P<last>\d{1,9}))? | /(?P<where>(?:[^/\\\n]|\\.)+)/ )? [ ]*
        (?: d
          | s (?P<mark>[/|\#@,:!%~])
            (?P<old>(?:(?!(?P=mark))[^\\\n]|\\.)+) (?P=mark)
            (?P<new>(?:(?!(?P=mark))[^\\\n]|\\.)*) (?P=mark) (?P<everywhere>g)? )
        [ ]* (?:[;\n]\s*|$)""",
    re.VERBOSE,
)
_PATTERN_PIECE = re.compile(r"\\.|\[\^?\]?(?:\[:\w+:\]|[^\]])*+\]|.")
_OPTION = re.compile(r"-[Er]|-[Er]?i(?:\.\w+)?|--in-place|-e")
_PLAIN_UNLESS_EXTENDED = "(){}|+?"
_MOST_CHARS = 20_000_000


class _Step(NamedTuple):
    numbers: range
    where: str
    """It acts on the lines that have one of the numbers and match this."""
    old: str | None = None
    """None deletes them."""
    new: str = ""


class Sed(NamedTuple):
    steps: Sequence[_Step]

    def apply(self, text: str) -> str | None:
        """None if the text is not UTF-8, grows beyond reason, or RE2 lacks such a pattern."""
        lines = dict(enumerate(text.removesuffix("\n").split("\n") if text else [], 1))
        for step in self.steps:
            try:
                lines = _after(step, lines)
            except ValueError:
                return None
            if sum(map(len, lines.values())) > _MOST_CHARS:
                return None
        return "\n".join(lines.values()) + ("\n" if lines and text.endswith("\n") else "")


def _after(step: _Step, lines: dict[int, str]) -> dict[int, str]:
    """Lines keep the numbers that they had at the start, as in sed."""
    import pyarrow as pa
    import pyarrow.compute as pc

    texts = pa.array(list(lines.values()), pa.string())
    matches = pc.match_substring_regex(texts, step.where).to_pylist()
    chosen = {
        n for n, is_match in zip(lines, matches, strict=True) if is_match and n in step.numbers
    }
    if step.old is None:
        return {n: line for n, line in lines.items() if n not in chosen}
    replaced = pc.replace_substring_regex(texts, step.old, step.new).to_pylist()
    return {n: new if n in chosen else lines[n] for n, new in zip(lines, replaced, strict=True)}


def read_sed(arguments: Sequence[Word]) -> Sed | None:
    """The edit that `sed ARGUMENTS` makes in each of its files. None if it is not a simple one."""
    words = list(arguments)
    texts = [word.text for word in words]
    # Only BSD's sed takes the backup suffix, often empty, as an argument of its own.
    after_i = texts.index("-i") + 1 if "-i" in texts[:-1] else 0
    is_bsd = bool(after_i and re.fullmatch(r"(\.\w+)?", texts[after_i]))
    if is_bsd:
        del words[after_i], texts[after_i]
    options = [text for text in texts if text.startswith("-")]
    scripts = [word for before, word in zip(texts, words[1:], strict=False) if before == "-e"]
    scripts = scripts or [word for word in words if word.text not in options][:1]
    if not all(map(_OPTION.fullmatch, options)) or not all(word.literal for word in scripts):
        return None
    script = "\n".join(word.text.strip() for word in scripts)
    if is_bsd and re.search(r"\\[a-z+?|]", script):
        return None  # `\b` or `\+` means something else there, depending on the version
    is_extended = any(option.startswith(("-E", "-r")) for option in options)
    try:
        return Sed(_steps(script, is_extended))
    except ValueError:
        return None


def _steps(script: str, is_extended: bool) -> list[_Step]:
    steps, position = [], 0
    while position < len(script):
        if not (found := _STEP.match(script, position)):
            raise ValueError("another command of sed's")
        position = found.end()
        first = int(found["first"] or 1)
        last = int(found["last"] or found["first"] or sys.maxsize - 1)
        where = _pattern(found["where"] or "", "/", is_extended)
        step = _Step(range(first, max(first, last) + 1), where)
        if found["old"]:
            # Arrow replaces every match. With all that precedes it, a line has only one.
            before = "()" if found["everywhere"] else "^(.*?)"
            old = _pattern(found["old"], found["mark"], is_extended)
            step = step._replace(old=f"{before}({old})", new=rf"\1{_replacement(found['new'])}")
        steps.append(step)
    return steps


def _pattern(text: str, mark: str, is_extended: bool) -> str:
    r"""As RE2 spells it. Without -E, `f(\(a*\))` is `f\((a*)\)`."""
    pieces = _PATTERN_PIECE.findall(text)
    spelled = []
    for number, piece in enumerate(pieces):
        is_misplaced = (piece == "^" and number > 0) or (piece == "$" and number < len(pieces) - 1)
        if piece.startswith("["):
            spelled.append(piece.replace("\\", "\\\\"))
        elif piece in (r"\<", r"\>"):
            spelled.append(r"\b")
        elif is_extended or piece == f"\\{mark}":
            spelled.append(piece)
        elif piece in _PLAIN_UNLESS_EXTENDED or is_misplaced:
            spelled.append(f"\\{piece}")
        else:
            spelled.append(piece[-1] if piece[-1] in _PLAIN_UNLESS_EXTENDED else piece)
    return "".join(spelled)


def _replacement(text: str) -> str:
    r"""`_steps` puts two groups before the pattern's own, so `& \1` is `\2 \3`."""

    def spell(found: re.Match[str]) -> str:
        if found[0] == "&":
            return r"\2"
        if found[1] in "1234567":
            return f"\\{int(found[1]) + 2}"
        if found[1].isalnum() and found[1] not in "nt":
            raise ValueError("a change of case, or the like")
        return {"n": "\n", "t": "\t", "\\": "\\\\"}.get(found[1], found[1])

    return re.sub(r"&|\\(.)", spell, text)
