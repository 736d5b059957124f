"""The writer of blocks as Markdown, for forges and for agents, and the parts that it is made of.

Arguments are text, and are escaped, unless their name ends in `md`.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Literal, NamedTuple, assert_never
from urllib.parse import quote as percent_encode

from hindlog.answers.render.blocks import (
    Block,
    Bullets,
    Code,
    CodeBlock,
    Command,
    Document,
    Fields,
    Hyperlink,
    Inline,
    Paragraph,
    Quotation,
    Section,
    Span,
    Strong,
    Table,
    Time,
    spans_of,
)
from hindlog.answers.render.parsing import LONGEST_PROSE, prose_parser
from hindlog.base.text import visible, zoned_time

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode

# Agents read this unrendered, so only what could act is escaped.
_MARKUP = re.compile(r"[\\`*\[<~|$]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")
# A query's values keep their spacing, so addresses are broken up and not marked as code.
_MARKUP_IN_DATA = re.compile(r"[\\`*\[\]<>|&~$]|(?<!\w)_|_(?!\w)|:(?=//)|(?<=www)\.")
# In a PR's description, `fixes #4` closes that issue at the merge.
_CLOSES = r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +(?:[\w.-]+/[\w.-]+)?#\d+"
# No escape stops a forge from acting on that or on `@name`. Code marks do.
_ACTS_IN_DATA = re.compile(rf"((?<!\w)@[\w-][\w@/-]*|{_CLOSES})", re.IGNORECASE)
# Where a backslash must go so that a line opens no list, heading, quotation or rule.
_LINE_START = re.compile(r"^(\d+(?=[.)](?: |$))|(?=#+(?: |$)|>|[-+=:](?:[-=: ]|$)))")
# Forges turn these into links and notifications whatever is escaped, but not inside code.
# VS Code does so even in the middle of a word.
_LINKED = re.compile(
    r"((?:(?:https?|ftp)://|www\.|(?<![\w.+-])[\w.+-]*@(?=[\w-]))[^\s<>`]*[^\s<>`.,;:!?)\"']"
    rf"|{_CLOSES})",
    re.IGNORECASE,
)


class _Piece(NamedTuple):
    """A part of a line. Text is still to be escaped, and markup is ready."""

    kind: Literal["text", "code", "markup"]
    content: str


def write(document: Document) -> str:
    title = heading(document.title, 1) if document.title else ""
    return joined([title, *_written(document.blocks, level=2), text(document.footer)])


def _written(blocks: Iterable[Block], level: int) -> Iterator[str]:
    for block in blocks:
        match block:
            case Section():
                if block.heading:
                    yield heading(block.heading, level)
                yield from _written(block.blocks, level + 1)
            case Paragraph():
                yield text(block.text)
            case Quotation():
                if block.speaker:
                    yield text(f"{block.speaker}:")
                yield quote(block.text)
            case Bullets():
                yield "\n".join(bullet(text(item)) for item in block.items)
            case Fields():
                yield fields(block)
            case CodeBlock():
                yield code_block(block.text, block.language)
            case Command():
                yield code(block.text)
            case Table():
                rows = ([text(cell) for cell in row] for row in block.rows)
                yield table(block.header, rows, block.right)
            case _:
                assert_never(block)


def joined(blocks_md: Iterable[str]) -> str:
    """A whole document of those blocks that are not empty."""
    return "".join(in_pieces(blocks_md))


def in_pieces(blocks_md: Iterable[str]) -> Iterator[str]:
    """What `joined` gives, for a document that is too long to hold."""
    for number, block in enumerate(filter(None, blocks_md)):
        yield f"\n\n{block}" if number else block
    yield "\n"


def heading(words: Inline, level: int) -> str:
    return f"{'#' * min(level, 6)} {text(words)}"


def text(inline: Inline) -> str:
    """Text on one line."""
    pieces: list[_Piece] = []
    for piece in map(_piece, spans_of(inline)):
        # Neighbours are escaped as one text, since `www` and `.example.com` are harmless only apart.
        if pieces and pieces[-1].kind == piece.kind == "text":
            piece = _Piece("text", pieces.pop().content + piece.content)
        pieces.append(piece)
    return _line(pieces)


def code(value: str) -> str:
    content = " ".join(visible(value).split("\n")) or " "
    ticks = _ticks(content, 1)
    if content.strip("` ") != content and not content.isspace():
        content = f" {content} "  # a reader takes one space off each end
    return f"{ticks}{content}{ticks}"


def code_block(value: str, language: str = "") -> str:
    content = visible(value).strip("\n")
    fence = _ticks(content, 3)
    return f"{fence}{language if re.fullmatch(r'[a-z0-9]+', language) else ''}\n{content}\n{fence}"


def quote(value: str) -> str:
    return quoted(prose(value))


def quoted(md: str) -> str:
    return "\n".join(f"> {line}" if line else ">" for line in md.split("\n"))


def bullet(md: str, marker: str = "-") -> str:
    return f"{marker} " + re.sub(r"\n(?=.)", "\n" + " " * (len(marker) + 1), md)


def fields(block: Fields) -> str:
    return "\n".join(f"- {text(label)}: {text(value)}" for label, value in block.known)


def table(
    header: Sequence[str], rows_md: Iterable[Sequence[str]], right: Collection[int] = ()
) -> str:
    return "\n".join(_table_lines([text(name) for name in header], rows_md, right))


def data_table_lines(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    """A query's result, a row at a time. Values keep their spaces and line breaks."""

    def cells(values: Sequence[str]) -> list[str]:
        return list(map(_data_cell, values))

    return _table_lines(cells(header), map(cells, rows))


def _data_cell(value: str) -> str:
    parts = _ACTS_IN_DATA.split(visible(value))  # the matches are at the odd places
    return "".join(
        code(part) if place % 2 else _escaped(part, _MARKUP_IN_DATA).replace("\n", "<br>")
        for place, part in enumerate(parts)
    )


def prose(value: str) -> str:
    """An agent's Markdown, written anew from its parsed form so that nothing in it stays live."""
    from markdown_it.tree import SyntaxTreeNode

    if len(value) > LONGEST_PROSE:
        return code_block(value)
    try:
        return _prose_children(SyntaxTreeNode(prose_parser().parse(visible(value))))
    except RecursionError:
        return code_block(value)


def _ticks(content: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", content))])


def _escaped(value: str, markup: re.Pattern[str] = _MARKUP) -> str:
    return markup.sub(r"\\\g<0>", value)


def _table_lines(
    header_md: Sequence[str], rows_md: Iterable[Sequence[str]], right: Collection[int] = ()
) -> Iterator[str]:
    rule = ["---:" if n in right else "---" for n in range(len(header_md))]
    for cells in chain([header_md, rule], rows_md):
        # A bar ends the cell even inside code.
        yield "| " + " | ".join(re.sub(r"\\?\|", r"\\|", cell) for cell in cells) + " |"


def _piece(span: Span) -> _Piece:
    match span:
        case str():
            return _Piece("text", re.sub(r"\s+", " ", visible(span)))
        case Time():
            return _Piece("text", zoned_time(span.moment))
        case Code():
            return _Piece("code", span.text)
        case Strong() if span.text.strip():
            return _Piece("markup", f"**{text(span.text)}**")
        case Hyperlink() if span.web_url:
            label = text(span.text).replace("]", "\\]")
            address = percent_encode(visible(span.web_url), safe=":/?#=&%")
            return _Piece("markup", f"[{label}]({address})")
        case _:
            return _piece(span.text)


def _prose_children(parent: "SyntaxTreeNode", gap: str = "\n\n") -> str:
    return gap.join(map(_prose_block, parent.children))


def _prose_block(node: "SyntaxTreeNode") -> str:
    match node.type:
        case "fence" | "code_block":
            return code_block(node.content, node.info.strip())
        case "heading":
            # Below the document's own headings, so that text cannot pose as a section.
            return f"{'#' * min(int(node.tag[1]) + 3, 6)} {_prose_inline(node)}"
        case "blockquote":
            return quoted(_prose_children(node))
        case "bullet_list" | "ordered_list":
            return "\n".join(map(_prose_item, node.children))
        case "table":
            header, *rows = (
                [_prose_inline(cell) for cell in row.children]
                for head_or_body in node.children
                for row in head_or_body.children
            )
            return "\n".join(_table_lines(header, rows))
        case "hr":
            return "___"
    return _prose_inline(node)


def _prose_item(item: "SyntaxTreeNode") -> str:
    tight = [child.type for child in item.children] == ["paragraph", "bullet_list"]
    return bullet(_prose_children(item, "\n" if tight else "\n\n"), item.info + item.markup)


def _prose_inline(node: "SyntaxTreeNode") -> str:
    lines: list[list[_Piece]] = [[]]
    for token in node.children[0].to_tokens()[0].children or ():
        if token.type in ("softbreak", "hardbreak"):
            lines.append([])
        elif token.nesting:
            lines[-1].append(_Piece("markup", token.markup))
        else:
            lines[-1].append(
                _Piece("code" if token.type == "code_inline" else "text", token.content)
            )
    return "  \n".join(map(_line, lines))


def _line(pieces: Iterable[_Piece]) -> str:
    """The pieces as one line, in which only the markup acts.

    The text `1. Ask @dev about *x*` is written 1\\. Ask `@dev` about \\*x\\*
    """
    parts: list[str] = []
    after_code = False
    for kind, content in _with_addresses_as_code(pieces):
        if kind == "code":
            if after_code:
                parts.append(" ")  # touching spans would pair their backticks differently
            parts.append(code(content))
        elif kind == "text":
            parts.append(_escaped(content))
        else:
            if content.startswith("[") and parts and parts[-1].endswith("!"):
                parts[-1] = parts[-1][:-1] + "\\!"  # else the link would be an image
            parts.append(content)
        after_code = kind == "code"
    return _LINE_START.sub(r"\1\\", "".join(parts).strip())


def _with_addresses_as_code(pieces: Iterable[_Piece]) -> Iterator[_Piece]:
    for piece in pieces:
        if piece.kind != "text":
            yield piece
            continue
        # `split` puts what the pattern matched at the odd places.
        for place, part in enumerate(_LINKED.split(piece.content)):
            if part:
                yield _Piece("code" if place % 2 else "text", part)
