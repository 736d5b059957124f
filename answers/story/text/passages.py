"""Cutting a message into passages that can be quoted: prose, and never code or a log."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from hindlog.answers.story.text import cues
from hindlog.answers.story.text.words import Words, is_unspaced

_READ_CHARS = 30_000
"""Nobody types more. What follows in a longer message is a dump."""
_PASSAGE_CHARS = 230
_LONGEST_SENTENCE = 420
_WRAPPED_LINE_CHARS = 60
_ANNOUNCING_CHARS = 24
_OUTPUT_INDENT = ("    ", "\t")

_FENCE = re.compile(r'\s*(```|~~~|"""\s*$)')
_HEADING = re.compile(r"\s*(?:#{1,6} +(.+)|(\*\*[^*]+\*\*:?)\s*$)")
_MARKER = re.compile(r"^\s*(?:[-*•>|] +)*")
_ITEM = re.compile(r"\s*(?:[-*•|]|\w[.)]) ")
_SENTENCE_END = re.compile(r"(?<![\d.])(?<!\b\w)(?<!\bvs)[.!?]+[*\")]* +(?![a-z]\w*\()|[。！？] *")
_INLINE_CODE = re.compile(r"`[^`]*`|\"[^\"]*\"|https?://\S+")
_JSON_FIELD = re.compile(r'\s*"[\w-]+": (?:["\[{\d]|true|false|null)')
_PLAIN_WORD = re.compile(r"[(\[*_«“¿]*(?:[^\W\d_]+(?:['’/-][^\W\d_]+)*|\d{1,4})[\W_]{0,4}")
_MACHINE_LINE = re.compile(
    r"""^\s*(?:[$%]\ |[❯›⏺⎿✓✗✔✖✘×⨯\u2500-\u25ff+{}<]|={3}|-{3}\s*\w|@@|//
        |at\ \S+[.:(]|Traceback\ \(|\[\w+\]\s*$
        |(?:\w*(?:Error|Exception)|Erreur|error|fatal|panic|warning)\ ?[:\[]|(?:ERROR|WARN\w*)\b
        |[\w./-]+:\ [^:]*not\ found
        |\[[a-z-]+\]\ [A-Z]|[a-z]+:\ [A-Z]|[A-Z][a-z]+ing\ .*\.{3}$
        |\S+:\d+:\d+|[\w.-]+@[\w.-]+[ :][~/])
    |\d\d:\d\d:\d\d|\w:\d+:\d+:\ |,\ line\ \d+(?:,|$)|[{};]\s*$|\S\t|\S\ {4,}\S
    |(?:Error|Exception):\ |:\ (?:fatal\ )?error(?:\ [A-Z]+\d+)?:\ |\bERR!|\bFAIL(?:ED|URE)?(?::|\ in\ )
    |^FAIL|(?:\w:\ [a-z][^:.]*){3}""",
    re.VERBOSE,
)


@dataclass(eq=False)
class Passage:
    """A sentence or a few, of one paragraph, list item or table row."""

    text: str
    start: int
    """Where it begins in its message."""
    paragraph: int
    """Counts the message's paragraphs, list items and rows."""
    heading: str = ""
    """The heading that it stands under, or the line that introduces its list."""
    shape: str = "prose"
    """prose, item (of a list), row (of a table) or heading."""
    section: int = 0
    """Counts the headings above it."""

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @cached_property
    def words(self) -> Words:
        return Words(self.text)

    @property
    def introduces(self) -> bool:
        return self.text.rstrip("* ").endswith(":")

    @property
    def is_question(self) -> bool:
        return self.text.rstrip("*_ ").endswith(("?", "？"))

    @property
    def has_question(self) -> bool:
        """As "Do we need a queue? It seems heavy" has."""
        return self.is_question or "? " in _INLINE_CODE.sub("", self.text)


class _Line(NamedTuple):
    start: int
    text: str
    block: int
    """Lines with no blank line or fence between them are in one block."""


def passages_of(text: str, *, typed: bool) -> list[Passage]:
    """A person pastes logs without fences, so what they `typed` is read with more suspicion."""
    lines = list(_unfenced_lines(text[:_READ_CHARS]))
    lines = _without_announced_output(_without_pastes(lines), text) if typed else lines
    passages: list[Passage] = []
    heading, lead_in, section = "", "", 0
    for number, line in enumerate(_unwrapped(lines, text)):
        if titled := _HEADING.match(line.text):
            group = 1 if titled[1] else 2
            heading, lead_in, section = titled[group].strip(), "", section + 1
            start = line.start + titled.start(group)
            passages.append(Passage(heading, start, number, "", "heading", section))
            continue
        body = _MARKER.sub("", line.text)
        start = line.start + len(line.text) - len(body)
        if not is_prose(body := body.rstrip("| \t\r")):
            continue
        shape = _shape(line.text)
        above = lead_in if lead_in and shape == "item" else heading
        for begin, end in _runs_of_sentences(body, by_agent=not typed):
            passages.append(Passage(body[begin:end], start + begin, number, above, shape, section))
        if shape == "prose":
            lead_in = body if passages[-1].introduces else ""
    return passages


def _shape(line: str) -> str:
    if line.lstrip().startswith("|"):
        return "row"
    return "item" if _ITEM.match(line) else "prose"


def is_prose(line: str) -> bool:
    """Whether most of a line is plain words. Code in backticks or quotes counts as one."""
    bare = _INLINE_CODE.sub("code", line[:2000])
    if _MACHINE_LINE.search(bare) or _JSON_FIELD.match(line):
        return False
    tokens = [token for token in bare.split() if any(map(str.isalnum, token))]
    plain = sum(bool(_PLAIN_WORD.fullmatch(token)) or is_unspaced(token) for token in tokens)
    return bool(tokens) and plain >= 0.6 * len(tokens)


def _unfenced_lines(text: str) -> Iterator[_Line]:
    start, block, in_fence = 0, 0, False
    for line in text.split("\n"):
        if line.count("```") % 2 or _FENCE.match(line):
            before, fence, _ = line.partition("```")
            if fence and before.strip() and not in_fence:
                yield _Line(start, before, block)
            in_fence = in_fence if line.count("```") == 2 else not in_fence
            block += 1
        elif not line.strip():
            block += 1
        elif not in_fence:
            yield _Line(start, line, block)
        start += len(line) + 1


def _without_pastes(lines: list[_Line]) -> list[_Line]:
    """A log has lines that read like prose, so all from the first paste to the last is left out.

    A paste is a block of which a third is a machine's, or the first line and another. People type
    before and after it, and may introduce it on its first line. One odd line, a path say, is none.
    """
    blocks = [list(block) for _, block in groupby(lines, lambda line: line.block)]
    by_machine = list(map(_machine_lines, blocks))
    pasted = [
        n
        for n, block in enumerate(blocks)
        if by_machine[n] * 3 >= len(block) or (by_machine[n] > 1 and not is_prose(block[0].text))
    ]
    if sum(by_machine[n] for n in pasted) < 2:
        return lines
    introduction = _introduction(blocks[pasted[0]][0])
    before = [line for block in blocks[: pasted[0]] for line in block]
    after = [line for block in blocks[pasted[-1] + 1 :] for line in block]
    return [line for line in (*before, *introduction, *after) if not _may_be_output(line.text)]


def _introduction(first: _Line) -> list[_Line]:
    """What a person typed of a paste's first line. They begin at the margin."""
    text = first.text
    for colon in re.finditer(": ", text):
        if _announces_output(text[: colon.end()]):
            return [first._replace(text=text[: colon.end()])]
    is_typed = text.rstrip().endswith((":", "?", ".")) or Words(text).has(cues.PERSONAL)
    return [first] if is_typed and not text.startswith(("  ", "\t")) else []


def _without_announced_output(lines: list[_Line], text: str) -> list[_Line]:
    """The block after "I get this error:" is that error, however well it reads."""
    kept: list[_Line] = []
    output_block = None
    for line in lines:
        if kept and _announces_output(kept[-1].text):
            end = kept[-1].start + len(kept[-1].text)
            if text[end : line.start].isspace() and not _ITEM.match(line.text):
                output_block = line.block
        if line.block != output_block or Words(line.text).has(cues.PERSONAL):
            kept.append(line)
    return kept


def _announces_output(line: str) -> bool:
    return line.rstrip().endswith(":") and Words(line[-_ANNOUNCING_CHARS:]).has(cues.OUTPUT)


def _may_be_output(line: str) -> bool:
    """Beside a paste, "Kept the files in /tmp/a1" is more of it. A question or an "I" is not."""
    tokens = [
        token for token in _INLINE_CODE.sub("code", line).split() if any(map(str.isalnum, token))
    ]
    is_plain = all(_PLAIN_WORD.fullmatch(token) or is_unspaced(token) for token in tokens)
    return (
        line[:1].isupper()
        and not is_plain
        and "?" not in line
        and not Words(line).has(cues.PERSONAL)
    )


def _machine_lines(block: list[_Line]) -> int:
    """People list paths and write headings, so there only a machine's own marks count.

    They indent only under a list's item.
    """
    is_list = any(_ITEM.match(line.text) or _HEADING.match(line.text) for line in block)
    unindented = [line for line in block if not line.text.startswith(_OUTPUT_INDENT)]
    under_item = any(_ITEM.match(line.text) for line in unindented)

    def is_output(line: _Line) -> bool:
        if line.text.startswith(_OUTPUT_INDENT) and not under_item:
            return True
        if is_list or len(block) == 1:
            return bool(_MACHINE_LINE.search(_INLINE_CODE.sub("", line.text[:2000])))
        return not is_prose(line.text)

    return sum(map(is_output, block))


def _unwrapped(lines: list[_Line], text: str) -> list[_Line]:
    """A sentence that was wrapped by hand or by an editor is one line again."""
    joined: list[_Line] = []
    for line in lines:
        last = joined[-1] if joined else None
        if (
            last
            and last.start + len(last.text) + 1 == line.start
            and len(last.text) >= _WRAPPED_LINE_CHARS
            and not last.text.rstrip().endswith((".", "?", "!", ":", "|"))
            and line.text.lstrip()[:1].islower()
            and not _ITEM.match(line.text)
        ):
            joined[-1] = last._replace(text=text[last.start : line.start + len(line.text)])
        else:
            joined.append(line)
    return joined


def _runs_of_sentences(text: str, *, by_agent: bool) -> Iterator[tuple[int, int]]:
    """The starts and ends of runs of whole sentences, each run as long as fits a passage.

    An agent's "Let me fix that:" or "Done." is set apart from what it found. A sentence that is too
    long for any passage is cut at a space.
    """
    start = end = 0
    was_routine = False
    for stop in [*(found.end() for found in _SENTENCE_END.finditer(text)), len(text)]:
        is_routine = by_agent and _is_routine(text[end:stop])
        if end > start and (is_routine or was_routine or stop - start > _PASSAGE_CHARS):
            yield start, len(text[:end].rstrip())
            start = end
        while stop - start > _LONGEST_SENTENCE:
            space = text.rfind(" ", start + _PASSAGE_CHARS, start + _LONGEST_SENTENCE)
            cut = space if space > 0 else start + _PASSAGE_CHARS
            yield start, cut
            start = cut + (space > 0)
        end, was_routine = stop, is_routine
    if end > start:
        yield start, end


def _is_routine(sentence: str) -> bool:
    opening = Words(sentence[:20])
    return sentence.endswith(":") or opening.has(cues.NARRATION) or opening.has(cues.STATUS)
