"""A review as blocks: one screen, the most urgent first."""

import re
from collections.abc import Iterator, Sequence
from typing import TypeVar

from hindlog.answers.render.blocks import (
    Block,
    Bullets,
    Code,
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
)
from hindlog.answers.render.figures import dollars, short_number
from hindlog.answers.render.issues import beside_issues, excerpt, issue_section
from hindlog.answers.render.story import HEADINGS, quotations
from hindlog.answers.render.why import joined
from hindlog.answers.review.model import (
    Comment,
    Concern,
    ConcernKind,
    Cost,
    FileDiff,
    Forge,
    Review,
    State,
    TestRun,
    Turn,
)
from hindlog.answers.story.model import Part, Story
from hindlog.base.shell import command_line
from hindlog.base.text import counted, zoned_time

T = TypeVar("T")
_URGENCY = (State.FAIL, State.UNKNOWN, State.PASS)
_STATES = {State.PASS: "pass", State.FAIL: "FAIL", State.UNKNOWN: "unknown"}
_ENDINGS = {State.PASS: "passed", State.FAIL: "failed", State.UNKNOWN: "has no known result"}
_HEADINGS = HEADINGS | {Part.REVIEW: "Findings discussed"}
_MOST_ITEMS, _MOST_OVERLAPS, _MOST_SPANS = 5, 2, 4
_LINE_CHARS, _TEXT_CHARS = 160, 400
_FINDINGS_HEADING = re.compile(
    r"^(?:#+|\*\*)[^\w\n]*(?:\w+ ){0,2}(?:findings|issues?|concerns|bugs?|problems|critical"
    r"|suggestions|probl[eè]mes|constats|remarques|d[ée]fauts)\b(?! #)",
    re.IGNORECASE | re.MULTILINE,
)
_MARKS = re.compile(r"^(?:#+ |-{3,}$)|\*\*", re.MULTILINE)


def page(answer: Review, *, redacted: bool, full: bool) -> Document:
    """To paste into the PR."""
    secrets = "Secrets are redacted, as a best effort." if redacted else "Nothing is redacted."
    footer = f"Drawn by hindlog from saved transcripts. {secrets}"
    return Document([*heading(answer).blocks, *body(answer, full=full)], _title(answer), footer)


def heading(answer: Review) -> Section:
    facts = [counted(len(answer.commits), "commit") if answer.commits else None]
    if answer.files is not None:
        added, removed = sum(f.added for f in answer.files), sum(f.removed for f in answer.files)
        facts += [counted(len(answer.files), "file"), f"+{added:,} -{removed:,}"]
    if pull := answer.pull_request:
        is_draft = pull.state == "open" and answer.forge and answer.forge.is_draft
        state = "draft" if is_draft else pull.state
        facts.append(f"merged {zoned_time(pull.merged_at)}" if pull.merged_at else state)
    return Section(_title(answer), [Paragraph(joined(*facts, _cost(answer.cost)))])


def body(answer: Review, *, full: bool) -> list[Block]:
    """With `full`, no list is shortened and no text is cut."""
    writer = _Writer(answer, full)
    sections = [
        Section("Gates", [_gates(answer)]),
        Section("Look at", writer.concerns()),
        Section("Tests", list(writer.tests())),
        Section("Not explained", list(writer.unexplained())),
        *writer.story(),
        Section("Reviews", list(writer.reviews())),
        Section("CI", writer.checks()),
    ]
    blocks: list[Block] = [Paragraph(note, is_warning=True) for note in answer.notes]
    blocks += [section for section in sections if section.blocks]
    return blocks


def way_on(answer: Review, *, full: bool) -> list[Block]:
    """For a terminal: the commands that show more."""
    if runs := answer.tests.runs:
        at = runs[-1].at
        command = command_line(["hindlog", "show", at.short_id, "--turn", str(at.turn)])
    elif answer.sessions:
        command = answer.sessions[0].command
    else:
        return []
    start = "" if full else "--full shows all. "
    return [Section(f"{start}To read a turn:", [Command(command)])]


def _title(answer: Review) -> str:
    pull = answer.pull_request
    of_pull = f"PR #{pull.number}" + (f": {pull.title}" if pull.title else "") if pull else None
    if answer.kind == "commit":
        return f"Commit {answer.name}: {answer.commits[-1].subject or ''}"
    branch = "Detached HEAD" if answer.name == "HEAD" else f"Branch {answer.name}"
    own = {"branch": branch, "range": answer.name}.get(answer.kind)
    return joined(own, of_pull) or answer.name


def _cost(cost: Cost | None) -> str | None:
    if not cost:
        return None
    if cost.cost_usd is None:
        return f"{short_number(cost.tokens)} tokens of unknown price"
    text = f"{dollars(cost.cost_usd)} at list prices"
    if cost.review_cost_usd:
        text += f" ({dollars(cost.review_cost_usd)} for reviews)"
    if cost.unpriced_tokens:
        text += f" and {short_number(cost.unpriced_tokens)} unpriced tokens"
    return text


def _gates(answer: Review) -> Fields:
    gates = sorted(answer.gates.named(), key=lambda named: _URGENCY.index(named[1].state))
    return Fields([(name, [Strong(_STATES[g.state]), f": {g.reason}"]) for name, g in gates])


def _findings(conclusion: str) -> str:
    """A long review first retells the change. This starts at its findings, without Markdown's marks."""
    found = _FINDINGS_HEADING.search(conclusion)
    start = found.start() if found and len(conclusion) > _TEXT_CHARS else 0
    return ("… " if start else "") + _MARKS.sub("", conclusion[start:])


class _Writer:
    def __init__(self, answer: Review, full: bool) -> None:
        self._answer, self._full = answer, full
        stories = [answer.story, *(c.story for c in answer.chapters if c.story)]
        named = {link.session_id for link in answer.sessions}
        named |= {run.at.session_id for run in answer.tests.runs}
        named |= {concern.at.session_id for concern in answer.concerns if concern.at}
        named |= {quote.session_id for story in stories for quote in story.quotes()}
        self._is_one_session = len(named) == 1
        self._holds_findings = bool(answer.reviews) and not answer.chapters
        """Whether the story's findings stand under Reviews, with the sessions that made them."""

    def concerns(self) -> list[Block]:
        items: list[Inline] = []
        for kind in ConcernKind:
            most = _MOST_OVERLAPS if kind is ConcernKind.OVERLAP else _MOST_ITEMS
            found = [self._concern(c) for c in self._answer.concerns if c.kind is kind]
            items += self._some(found, most)
        return [Bullets(items)] if items else []

    def _concern(self, concern: Concern) -> Inline:
        spans: list[Span] = []
        if concern.path:
            spans += [Code(concern.path + (f":{concern.line}" if concern.line else "")), " "]
        spans.append(concern.text + (f" ({self._where(concern.at)})" if concern.at else ""))
        if concern.code:
            spans += [": ", Code(self._cut(concern.code, _LINE_CHARS))]
        if concern.quote:
            most = _LINE_CHARS // 2 if concern.kind is ConcernKind.OVERLAP else _TEXT_CHARS
            spans.append(f': "{self._cut(concern.quote, most)}"')
        return spans

    def tests(self) -> Iterator[Block]:
        tests = self._answer.tests
        if not tests.runs:
            return
        *earlier, last = tests.runs
        which = f"The last of {len(tests.runs)} runs" if earlier else "The only run"
        yield Paragraph(self._run(which, last))
        if tests.changed_after:
            yield Paragraph(["Changed after it: ", *self._codes(tests.changed_after)])
        elif self._answer.gates.tested.state is not last.result:
            other = next((r for r in earlier[::-1] if r.result is State.FAIL), None)
            if other and other.ts >= (tests.last_edit_at or other.ts):
                yield Paragraph(self._run("An earlier one on the same code", other))
        if tests.left_uncommitted:
            start = "Edited again after the last commit, so later runs do not count: "
            yield Paragraph([start, *self._codes(tests.left_uncommitted)])
        if self._full and earlier:
            yield Bullets([self._run("A run", run) for run in earlier])

    def _run(self, which: str, run: TestRun) -> Inline:
        return [
            f"{which} {_ENDINGS[run.result]} ({self._where(run.at)}): ",
            Code(self._cut(run.command, _LINE_CHARS)),
            f". {run.evidence[:1].upper()}{run.evidence[1:]}.",
        ]

    def unexplained(self) -> Iterator[Block]:
        answer = self._answer
        if answer.reason:
            yield Paragraph(("" if answer.sessions else "No session is linked. ") + answer.reason)
        elif unlinked := answer.unlinked_commits:
            start = (
                f"No session is linked to {len(unlinked)} of its {len(answer.commits)} commits: "
            )
            yield Paragraph([start, *self._codes([commit.sha[:8] for commit in unlinked])])
        files = sorted(
            (file for file in answer.files or () if not file.is_generated),
            key=lambda file: (-file.lines_unexplained, -file.removed_unexplained),
        )
        items: list[Inline] = [[Code(f.path), f": {gap}"] for f in files if (gap := self._gap(f))]
        if items:
            yield Bullets(self._some(items))

    def _gap(self, file: FileDiff) -> str | None:
        if file.is_binary:
            return f"binary, {file.status}"
        parts = []
        if file.lines_unexplained:
            spans = [str(a) if a == b else f"{a}-{b}" for h in file.hunks for a, b in h.unexplained]
            if len(spans) > _MOST_SPANS and not self._full:
                spans = [*spans[:_MOST_SPANS], "..."]
            parts.append(f"{counted(file.lines_unexplained, 'added line')} at {', '.join(spans)}")
        if file.removed_unexplained:
            is_gone = file.status == "deleted"
            parts.append(
                "deleted" if is_gone else counted(file.removed_unexplained, "removed line")
            )
        return "; ".join(parts) or None

    def story(self) -> Iterator[Section]:
        answer = self._answer
        for issue in answer.issues:
            yield issue_section(issue, answer.repo, full=self._full)
        if not answer.chapters:
            yield from self._parts(answer.story)
        for chapter in answer.chapters:
            if chapter.story and chapter.story.quotes():
                name = f"PR #{chapter.number}" if chapter.number else "In no PR"
                yield Section(joined(name, chapter.title), list(self._parts(chapter.story)))

    def _parts(self, story: Story) -> Iterator[Section]:
        for part, points in beside_issues(story, self._answer.issues, full=self._full).parts():
            if part is not Part.REVIEW or not self._holds_findings:
                yield Section(
                    _HEADINGS[part], quotations(points, is_one_session=self._is_one_session)
                )

    def reviews(self) -> Iterator[Block]:
        answer = self._answer
        points = answer.story.review if self._holds_findings else []
        quoted = {(quote.session_id, quote.turn) for point in points for quote in point.quotes}
        for each in answer.reviews:
            who = f"{each.agent} session {each.at.short_id}"
            yield Paragraph(f"{who} ({each.confidence}): {each.evidence}.")
            if each.conclusion and self._full:
                yield Quotation(each.conclusion, by_agent=True)
            elif each.conclusion and (each.at.session_id, each.at.turn) not in quoted:
                yield Quotation(excerpt(_findings(each.conclusion), _TEXT_CHARS), by_agent=True)
        yield from quotations(points, is_one_session=self._is_one_session)
        if answer.forge and (items := self._on_the_forge(answer.forge)):
            yield Bullets(items)

    def _on_the_forge(self, forge: Forge) -> list[Inline]:
        reviews = [
            self._said(f"{r.author or 'A deleted account'} {r.state.replace('_', ' ')}", r.body)
            for r in forge.reviews[::-1]
            if r.body or r.state != "commented"
        ]
        threads = [comment for comment in forge.comments if comment.path]
        unresolved = [self._comment(each) for each in threads if not each.is_resolved]
        talk = [self._comment(each) for each in forge.comments[::-1] if not each.path]
        items = [*self._some(unresolved), *self._some(reviews, 3), *self._some(talk, 2)]
        if resolved := len(threads) - len(unresolved):
            items.append(counted(resolved, "resolved thread"))
        return items

    def _comment(self, comment: Comment) -> Inline:
        who = comment.author or "A deleted account"
        if not comment.path:
            return self._said(f"{who} commented", comment.body)
        place = Code(comment.path + (f":{comment.line}" if comment.line else ""))
        state = "unresolved, on lines changed since" if comment.is_outdated else "unresolved"
        return [place, self._said(f" ({state}) {who}", comment.body)]

    def _said(self, start: str, text: str | None) -> str:
        return f'{start}: "{self._cut(text, _LINE_CHARS)}"' if text else start

    def checks(self) -> list[Block]:
        checks = self._answer.forge.checks if self._answer.forge else ()
        shown = [c for c in checks if self._full or c.result in ("fail", "pending")]
        shown.sort(key=lambda check: check.result != "fail")
        items: list[Inline] = [[f"{c.result}: ", Hyperlink(c.name, c.url)] for c in shown]
        return [Bullets(self._some(items))] if items else []

    def _where(self, at: Turn) -> str:
        return f"turn {at.turn}" if self._is_one_session else f"{at.short_id}:{at.turn}"

    def _codes(self, texts: Sequence[str]) -> list[Span]:
        spans: list[Span] = []
        for each in self._some([Code(text) for text in texts], 3):
            spans += [", ", each]
        return spans[1:]

    def _some(self, items: Sequence[T], most: int = _MOST_ITEMS) -> list[T | str]:
        if self._full or len(items) <= most:
            return list(items)
        return [*items[:most], f"and {len(items) - most} more"]

    def _cut(self, text: str, chars: int) -> str:
        return text if self._full else excerpt(text, chars)
