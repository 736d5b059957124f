"""An answer of `why` as blocks: the story first and the evidence after it, as a page or not."""

from collections.abc import Iterator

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
    Table,
    Time,
)
from hindlog.answers.render.issues import beside_issues, issue_name, issue_section
from hindlog.answers.render.story import point_blocks, story_sections
from hindlog.answers.sessions import Session
from hindlog.answers.story.model import quotes_of
from hindlog.answers.why.changes import CommitSummary, PullSummary
from hindlog.answers.why.links import NearMiss, SessionLink
from hindlog.answers.why.model import Chapter, Why
from hindlog.answers.why.share import Share
from hindlog.answers.why.turns import TurnPrompt
from hindlog.base.text import counted, percent, zoned_time

_MOST_SESSIONS, _MOST_UNTOLD = 3, 5
_NOTHING_TO_QUOTE = (
    "Its turns hold nothing worth quoting: no request, choice or correction in words. --full lists "
    "them. If it was discussed in another session, `hindlog search` may find that."
)


def page(answer: Why, *, redacted: bool, full: bool) -> Document:
    """For a reviewer."""
    blocks: list[Block] = []
    if answer.line:
        blocks.append(CodeBlock(answer.line.text))
    if answer.issue:
        blocks += issue_section(answer.issue, answer.repo).blocks
    blocks += [*line_reason(answer), _facts(answer)]
    if pull := answer.pull_request:
        if answer.kind != "pr":
            blocks.append(Paragraph(Hyperlink(pull_name(pull), pull.url)))
        elif pull.url:
            blocks.append(Paragraph(Hyperlink("Open the PR", pull.url)))
    blocks += story_and_evidence(answer, full=full)
    if answer.kind in ("pr", "range", "issue") and answer.commits:
        blocks.append(Section("Commits", [_commit_table(answer.commits)]))
    secrets = "Secrets are redacted, as a best effort." if redacted else "Nothing is redacted."
    return Document(blocks, _title(answer), f"Drawn by hindlog from saved transcripts. {secrets}")


def line_reason(answer: Why) -> list[Block]:
    """What concerns the one line that was asked about."""
    if not (quotes := quotes_of(answer.line_reason)):
        return []
    blocks = point_blocks(answer.line_reason, is_one_session=len(_session_ids(answer)) == 1)
    return [Section("Why this line", [*blocks, Command(quotes[-1].command)])]


def subjects(answer: Why) -> Iterator[Section]:
    """What was asked about, with the commit and the PR that it is in."""
    if answer.issue:
        yield issue_section(answer.issue, answer.repo)
    elif answer.name:
        facts = joined(answer.repo, counted(len(answer.commits), "commit"))
        yield Section(answer.name, [Paragraph(facts)])
    elif answer.kind != "pr":
        for commit in answer.commits:
            facts = joined(answer.repo, commit.author, zoned_time(commit.authored_at))
            yield Section(_commit_name(commit), [Paragraph(facts)])
    if pull := answer.pull_request:
        facts = joined(pull.author, _pull_state(pull))
        if answer.kind == "pr" and answer.commits:
            own = [commit for commit in answer.commits if commit.sha != answer.squash_sha]
            facts = joined(counted(len(own), "commit"), facts)
        yield Section(pull_name(pull), [Paragraph(facts), Paragraph(pull.url or answer.repo)])


def story_and_evidence(answer: Why, *, full: bool) -> Iterator[Block]:
    """With `full`, no session or change is left out."""
    if answer.reason:
        unlinked = "" if answer.sessions else "No session is linked. "
        yield Paragraph(unlinked + answer.reason, is_warning=True)
    if answer.chapters:
        yield from _chapters(answer)
    elif answer.story.quotes():
        story = beside_issues(answer.story, filter(None, [answer.issue]))
        yield from story_sections(story, _session_ids(answer))
    elif answer.sessions and not answer.line_reason:
        yield Paragraph(_NOTHING_TO_QUOTE)
    if answer.sessions:
        yield Section("Evidence", list(_evidence(answer, full)))
    for miss in answer.near_misses:
        evidence = Paragraph(_sentence(miss.evidence))
        yield Section(f"Near miss: {session_name(miss)}", [evidence, Command(miss.command)])


def _session_ids(answer: Why) -> set[str]:
    quotes = quotes_of(answer.line_reason) + answer.story.quotes()
    return {each.session_id for each in answer.sessions} | {each.session_id for each in quotes}


def _chapters(answer: Why) -> Iterator[Block]:
    untold = []
    for chapter in answer.chapters:
        name = f"{_chapter_name(chapter)} ({counted(chapter.lines, 'line')})"
        if chapter.story and chapter.story.quotes():
            yield Section(name, list(story_sections(chapter.story, _session_ids(answer))))
        else:
            untold.append(name)
    if more := untold[_MOST_UNTOLD:]:
        untold = [*untold[:_MOST_UNTOLD], f"and {len(more)} more: --full tells them all"]
    if untold:
        yield Section("Other changes", [Bullets(untold)])


def _chapter_name(chapter: Chapter) -> str:
    if chapter.number:
        return _titled(f"PR #{chapter.number}", chapter.title)
    return _titled(f"Commit {chapter.sha[:8]}", chapter.title) if chapter.sha else "In no PR"


def _evidence(answer: Why, full: bool) -> Iterator[Block]:
    if answer.share:
        yield Paragraph(_share(answer.share, is_file=bool(answer.path)))
    links = answer.sessions if full else _main_sessions(answer.sessions)
    for link in links:
        prompts = Prompts()
        turns = [_turn_section(turn, prompts) for turn in link.turns]
        heading = f"{link.role.capitalize()} ({link.confidence}): {session_name(link)}"
        yield Section(heading, [Paragraph(_sentence(link.evidence)), *turns])
    if full:
        return
    sessions, passages = len(answer.sessions) - len(links), answer.story.left_out
    more = [counted(sessions, "more session")] if sessions else []
    more += [counted(passages, "more passage")] if passages and not answer.chapters else []
    yield Paragraph(f"--full adds {joined(*more, 'every turn')}. To read a turn:")
    quotes = quotes_of(answer.line_reason) or answer.story.quotes()
    yield Command(quotes[0].command if quotes else links[0].command)


def _main_sessions(links: list[SessionLink]) -> list[SessionLink]:
    """The authors that wrote most, and a reviewer."""
    reviewers = [link for link in links[_MOST_SESSIONS:] if link.role != "author"]
    return links[:_MOST_SESSIONS] + reviewers[:1]


def _share(share: Share, *, is_file: bool) -> str:
    commits = f"{share.commits_explained:,} of its {counted(share.commits_total, 'commit')}"
    if not share.lines_total:
        return f"Sessions explain {commits}."
    lines = counted(share.lines_total, "line" if is_file else "added line")
    # Rounded down, so that 100% means all.
    part = (share.lines_explained * 100 // share.lines_total) / 100
    told = f"Sessions explain {share.lines_explained:,} of its {lines}"
    told += f" ({percent(part)})" if share.lines_explained else ""
    return f"{told}." if is_file or share.commits_total == 1 else f"{told}, and {commits}."


class Prompts:
    """Quotes what was asked in turn after turn. An earlier prompt is not quoted a second time."""

    def __init__(self) -> None:
        self._shown: set[str | None] = set()

    def of(self, turn: TurnPrompt) -> list[Block]:
        blocks: list[Block] = []
        if turn.prompt:
            blocks.append(Quotation(turn.prompt))
        else:
            blocks.append(Paragraph("The prompt is not in this session's transcript."))
        if turn.earlier_prompt and turn.earlier_prompt not in self._shown:
            blocks.append(Quotation(turn.earlier_prompt, "which follows"))
        for words in turn.feedback:
            blocks.append(Quotation(words, "Later in the turn, about a tool call"))
        self._shown |= {turn.prompt, turn.earlier_prompt}
        return blocks


def joined(*parts: str | None) -> str:
    return ", ".join(filter(None, parts))


def _turn_section(turn: TurnPrompt, prompts: Prompts) -> Block:
    written = counted(turn.lines_matched, "line") if turn.lines_matched else None
    blocks = prompts.of(turn)
    if turn.reply:
        blocks.append(Quotation(turn.reply, "The agent's last reply", by_agent=True))
    blocks.append(Command(turn.command))
    heading = joined(f"Turn {turn.turn}", zoned_time(turn.ts), written)
    return Section(heading, blocks, css_class="turn")


def _facts(answer: Why) -> Fields:
    pairs: list[tuple[str, Inline]] = [("Repository", answer.repo)]
    if answer.kind == "pr" and (pull := answer.pull_request):
        pairs += [("Author", pull.author), ("Branch", pull.head_ref), ("State", _pull_state(pull))]
        return Fields(pairs)
    for commit in () if answer.name or answer.issue else answer.commits:
        if answer.line:  # else the title names the commit
            pairs.append(("Commit", f"{commit.sha[:8]} {commit.subject}"))
        pairs += [("Author", commit.author), ("Date", zoned_time(commit.authored_at))]
    return Fields(pairs)


def _commit_table(commits: list[CommitSummary]) -> Table:
    return Table(
        ["Commit", "Subject", "Author", "Date"],
        [[Code(c.sha[:8]), c.subject, c.author, Time(c.authored_at)] for c in commits],
    )


def _title(answer: Why) -> str:
    if answer.issue:
        return issue_name(answer.issue, answer.repo)
    if answer.name:
        return answer.name
    if answer.line:
        return f"{answer.path}:{answer.line.line}"
    if answer.kind == "pr" and answer.pull_request:
        return pull_name(answer.pull_request)
    return _commit_name(answer.commits[0])


def _commit_name(commit: CommitSummary) -> str:
    return _titled(f"Commit {commit.sha[:8]}", commit.subject)


def pull_name(pull: PullSummary) -> str:
    return _titled(f"PR #{pull.number}", pull.title)


def session_name(session: Session | SessionLink | NearMiss) -> str:
    return _titled(f"{session.agent} session {session.short_id}", session.title)


def _titled(name: str, title: str | None) -> str:
    return f"{name}: {title}" if title else name


def _pull_state(pull: PullSummary) -> str | None:
    return f"merged {zoned_time(pull.merged_at)}" if pull.merged_at else pull.state


def _sentence(evidence: str) -> str:
    return evidence[:1].upper() + evidence[1:].removesuffix(".") + "."
