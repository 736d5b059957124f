"""A cut-down session as it is published: redacted, as files for git and as paragraphs of notes."""

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from io import BytesIO
from typing import NamedTuple

import orjson

from hindlog.answers.redacted import JSON_COLUMNS, SAFE_NAMES
from hindlog.answers.redaction import Redactor
from hindlog.answers.render.story import HEADINGS, SPEAKERS, plain
from hindlog.answers.story.model import Speaker, Story, quotes_of
from hindlog.importers.published.format import FIELDS, Header, link_key
from hindlog.jobs.publish.linked import FamilyRows, Row
from hindlog.jobs.publish.stories import LinkKey
from hindlog.linking.git.objects import RootCommit

_PART_BYTES = 32 << 20  # forges refuse large files
# Agents move output to a side file from about this size on, and keep its start in the transcript.
_LONG_OUTPUT_CHARS = 20_000
_LONG_OUTPUT_LINES = 2000
_KEPT_OUTPUT_CHARS = 2000
_NOTE_WIDTH = 72


class Paragraph(NamedTuple):
    """What the note on one commit says of one session."""

    sha: str
    text: str


def _text_cells(family: FamilyRows) -> Iterator[tuple[Row, str]]:
    for row in (*family.sessions, *family.events, *family.links):
        for name, check in FIELDS[row["type"]].items():
            if check == "text" and name not in SAFE_NAMES and row[name]:
                yield row, name


def learn(family: FamilyRows, redactor: Redactor) -> bool:
    """Teach the redactor the family's secrets. Returns whether it has any."""
    texts = dict.fromkeys(row[name] for row, name in _text_cells(family))
    found = [redactor.detect(text) for text in texts]  # all of them, to learn from each
    return any(found)


def redact(family: FamilyRows, redactor: Redactor) -> None:
    """In place. Values are redacted whole, and only then cut."""
    for row, name in _text_cells(family):
        text = redactor.json_text(row[name]) if name in JSON_COLUMNS else redactor.text(row[name])
        if name == "output" and (
            max(len(text), len(row[name])) > _LONG_OUTPUT_CHARS
            or text.count("\n") >= _LONG_OUTPUT_LINES
        ):
            text = f"{text[:_KEPT_OUTPUT_CHARS]}\n[hindlog: cut; long output is not published]"
        row[name] = text


def as_commit(family: FamilyRows, repo: str) -> RootCommit:
    """`000.jsonl` has the header, the sessions and the links. The events start in `001.jsonl`."""
    ended_at = max(row["ts"] or 0 for row in family.events)
    root = family.root
    subagents = [row["session_id"] for row in family.sessions if row is not root]
    header = Header(
        family.session_id, root["agent"], repo, root["cwd"], ended_at or None, subagents
    )
    head = map(_line, (*family.sessions, *family.links, *family.link_calls))
    parts = [BytesIO(orjson.dumps(header.record()) + b"\n" + b"".join(head)), BytesIO()]
    for line in map(_line, family.events):
        if parts[-1].tell() > _PART_BYTES:
            parts.append(BytesIO())
        parts[-1].write(line)
    files = {f"{number:03}.jsonl": part.getvalue() for number, part in enumerate(parts)}
    return RootCommit(files, f"Session {family.session_id}", ended_at // 1000)


def _line(row: Row) -> bytes:
    names = ("type", *FIELDS[row["type"]])
    return orjson.dumps({name: row[name] for name in names if row[name] is not None}) + b"\n"


def paragraphs(family: FamilyRows, stories: Mapping[LinkKey, Story]) -> Iterator[Paragraph]:
    """One for each linked commit."""
    turns_of = defaultdict(set)
    for call in family.link_calls:
        turns_of[link_key(call)].add(call["turn"])
    for link in family.links:
        if not link["sha"]:
            continue
        story = stories.get(link_key(link))
        lines = list(_story_lines(story)) if story else []
        quoted = {quote.turn for quote in story.quotes()} if story else set()
        if more := sorted(turns_of[link_key(link)] - quoted):
            lines.append(f"{'Also' if lines else 'Turns'}: {ranges(more)}")
        lines.append(f"Evidence: {_note_line(link['evidence'] or '')}")
        wrapped = (textwrap.fill(line, _NOTE_WIDTH, subsequent_indent="  ") for line in lines)
        about = f"{family.root['agent']}, {link['role']}, {link['confidence']}"
        heading = f"Session {family.session_id} ({about})"
        yield Paragraph(link["sha"], "\n".join([heading, *wrapped]))


def _story_lines(story: Story) -> Iterator[str]:
    for part, points in story.parts():
        yield f"{HEADINGS[part]}:"
        for quote in quotes_of(points):
            speaker = (
                "" if quote.speaker is Speaker.USER else f", {SPEAKERS[quote.speaker].lower()}"
            )
            yield f"Turn {quote.turn}{speaker}: {_note_line(plain(quote))}"


def _note_line(text: str) -> str:
    """On one line, and without control characters: git prints a note as it is."""
    return "".join(char if char.isprintable() else "\ufffd" for char in " ".join(text.split()))


def ranges(turns: Iterable[int]) -> str:
    """Rising numbers as `1-3, 7`."""
    runs: list[list[int]] = []
    for turn in turns:
        if runs and runs[-1][-1] == turn - 1:
            runs[-1].append(turn)
        else:
            runs.append([turn])
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
