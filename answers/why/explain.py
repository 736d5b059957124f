"""The story of a PR, a commit, a range, a file or a line, with the sessions and the evidence."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from hindlog.answers.redacted import redact
from hindlog.answers.story.model import STORY_CHARS, quotes_of
from hindlog.answers.story.scope import Scope, Work, scope_of
from hindlog.answers.story.teller import Teller
from hindlog.answers.why.blame import Line, Traced, split_lines, trace
from hindlog.answers.why.changes import (
    Change,
    CommitSummary,
    PullSummary,
    commits_of_pull,
    read_changes,
    read_pull,
)
from hindlog.answers.why.chapters import (
    Group,
    groups_of_commits,
    groups_of_lines,
    scope_of_changes,
    tell_chapters,
    whole_scope,
)
from hindlog.answers.why.issues import commits_for, read_issue, work_on
from hindlog.answers.why.links import (
    Detail,
    issue_session_links,
    read_links,
    read_near_misses,
    read_range_links,
    why_unlinked,
    writer_links,
)
from hindlog.answers.why.model import Why
from hindlog.answers.why.origins import read_commit
from hindlog.answers.why.share import Share, share_of
from hindlog.answers.why.targets import (
    CommitTarget,
    FileTarget,
    IssueTarget,
    PullTarget,
    find_target,
    names_issue,
)
from hindlog.answers.why.turns import PROMPT_CHARS
from hindlog.linking.lines import normalise
from hindlog.store.archive import Archive
from hindlog.store.tables.query import Tables

if TYPE_CHECKING:
    from hindlog.answers.redaction import Redactor

_NOT_COMMITTED = (
    "It is not committed, and no archived edit holds it. If an agent has just written it, "
    "run `hindlog archive` and ask again."
)
_NOT_IN_THE_EDITS = (
    "No edit in its commit's sessions holds this line. A person, a command or a formatter "
    "may have written it. These sessions are behind the commit."
)
_NO_LINE_EXPLAINED = (
    "No archived edit holds any of these lines. If an agent has just written them, run "
    "`hindlog sync`. Ask about one line to learn what is known of its commit."
)
_NO_WORK = "No PR or session is known to have worked on it."
_NOTHING_COMMITTED = "Nothing that was done for it is committed."
_FOCUS_LINES = 40


def why(
    archive: Archive,
    target: str,
    repo: str | None = None,
    *,
    redactor: "Redactor | None" = None,
    prompt_chars: int | None = PROMPT_CHARS,
    replies: bool = False,
    story_chars: int | None = STORY_CHARS,
) -> Why:
    """Explain a commit, a PR, `A..B`, `FILE` or `FILE:LINES`. A PR or a hash needs no clone.

    `repo` is a clone's folder, also one that is gone, or a repository's name. With `replies`, each
    turn has the agent's last words. Raises UnknownTarget, with candidates if there are some.
    """
    with Tables(archive) as tables:
        detail = Detail(turns=True, replies=replies, prompt_chars=prompt_chars)
        return Explainer(tables, redactor, detail, story_chars).target(target, repo)


class Explainer:
    """Answers on tables that the caller holds, and reads each session once.

    Make a new one when the tables have changed. With a redactor, every answer is redacted.
    """

    def __init__(
        self,
        tables: Tables,
        redactor: "Redactor | None" = None,
        detail: Detail | None = None,
        story_chars: int | None = STORY_CHARS,
    ) -> None:
        self._tables, self._redactor = tables, redactor
        self._detail, self._chars = detail or Detail(), story_chars
        self.teller = Teller(tables, redactor)

    def target(self, target: str, repo: str | None = None) -> Why:
        """Explain a target as the user typed it, by the method for its kind."""
        folder = Path(repo) if repo else None
        if "://" not in target and split_lines(target)[1] and not names_issue(target):
            return self.lines(target, folder)
        found = find_target(self._tables, target, repo)
        if isinstance(found, PullTarget):
            return self.pull(found.repo, found.number)
        if isinstance(found, CommitTarget):
            return self.commit(found)
        if isinstance(found, IssueTarget):
            return self.issue(found.repo, found.number)
        if isinstance(found, FileTarget):
            return self.lines(found.name, folder)
        return self.commits(found.repo, found.commits, target)

    def pull(self, repo: str, number: int) -> Why:
        tables = self._tables
        pull, commits = read_pull(tables, repo, number), commits_of_pull(tables, repo, number)
        links = read_links(tables, repo, (), number, self._detail)
        squash = self._squash_among(commits, repo, pull)
        answer = Why("pr", repo, links, [], commits, pull, squash_sha=squash)
        made = (commit.authored_at for commit in commits if commit.authored_at)
        made_at = max(made, default=pull and pull.merged_at)
        answer = self._with_reason_if_no_author(
            answer, repo, made_at, {commit.sha for commit in commits}
        )
        if links:
            subjects = filter(None, [pull and pull.title, *(c.subject for c in commits)])
            scope = scope_of(tables, repo, (), number, list(subjects))
            story = self.teller.story(scope, self._chars)
            share = self._share_of_pull(repo, pull, commits) if self._detail.share else None
            answer = answer._replace(story=story, share=share)
        return self._redact_and_cut(answer)

    def issue(self, repo: str, number: int) -> Why:
        """The story of its PRs. Without one, that of the sessions that were set to it."""
        issue = read_issue(self._tables, repo, number)
        work = work_on(self._tables, issue)
        if len(work.numbers) == 1:
            answer = self.pull(work.repo, work.numbers[0])
        elif commits := commits_for(self._tables, work):
            answer = self.commits(work.repo, commits, "")
        else:
            links = issue_session_links(self._tables, work.turns, self._detail)
            scope = Scope([Work(name, turns=set(turns)) for name, turns in work.turns.items()])
            story = self.teller.story(scope, self._chars)
            reason = _NOTHING_COMMITTED if links else _NO_WORK
            answer = self._redact_and_cut(
                Why("issue", repo, links, [], [], reason=reason, story=story)
            )
        return answer._replace(kind="issue", name=None, issue=redact(issue, self._redactor))

    def commit(self, target: CommitTarget) -> Why:
        if not (change := read_changes(self._tables, [target.sha], target.repo).get(target.sha)):
            return self._redact_and_cut(
                self._unseen(target.repo, read_commit(target.location, target.sha))
            )
        answer = self._of_change(change, self._detail)
        if answer.sessions:
            story = self.teller.story(scope_of_changes(self._tables, [change]), self._chars)
            if change.merges_pull and change.number:
                commits = commits_of_pull(self._tables, change.repo, change.number)
                share = self._share_of_pull(change.repo, answer.pull_request, commits)
            else:
                share = share_of(self._tables, change.repo, [target.sha])
            answer = answer._replace(story=story, share=share)
        return self._redact_and_cut(answer)

    def commits(self, repo: str | None, commits: Sequence[CommitSummary], name: str) -> Why:
        """A branch or a range, merged or not. `origins.commits_between` lists one's commits."""
        shas = [commit.sha for commit in commits]
        changes = list(read_changes(self._tables, shas, repo).values())
        repo = repo or next((change.repo for change in changes), None)
        answer = Why("range", repo, [], [], list(commits), name=name)
        if not repo or not changes:
            reason = why_unlinked(self._tables, repo, commits[-1].authored_at, None)
            return self._redact_and_cut(answer._replace(reason=reason))
        answer = answer._replace(sessions=read_range_links(self._tables, repo, shas, self._detail))
        answer = self._with_reason_if_no_author(answer, repo, commits[-1].authored_at, set(shas))
        if answer.sessions and self._detail.share:
            answer = answer._replace(share=share_of(self._tables, repo, shas))
        return self._redact_and_cut(
            self._with_chapters(answer, groups_of_commits(self._tables, changes))
        )

    def lines(self, target: str, folder: Path | None = None, contents: str | None = None) -> Why:
        """`FILE`, `FILE:12` or `FILE:12-20`. `contents` stands in for the file, as unsaved text."""
        traced = trace(self._tables, target, folder, contents)
        lines = traced.lines(self._redactor)
        _, first, last = split_lines(target)
        if first and first == last and len(lines) == 1:
            return self._redact_and_cut(self._line(traced, lines[0]))
        return self._redact_and_cut(self._several_lines(traced, lines))

    def _line(self, traced: Traced, line: Line) -> Why:
        change = traced.changes.get(line.sha or "")
        if change:
            answer = self._of_change(change, Detail() if line.session_id else self._detail)
        elif commits := traced.commits():
            answer = self._unseen(traced.repo, commits[0])
        else:
            answer = Why("line", traced.repo, [], [], [], reason=_NOT_COMMITTED)
        answer = answer._replace(kind="line", path=traced.file.path, line=line)
        if line.session_id and line.turn:
            written = {line.session_id: Counter([line.turn])}
            answer = answer._replace(
                sessions=writer_links(self._tables, written, answer.sessions, self._detail),
                near_misses=[],
                reason=None,
                line_reason=self.teller.reason(line.session_id, line.turn, about=line.text),
            )
        else:
            answer = answer._replace(reason=answer.reason or _NOT_IN_THE_EDITS)
        if not change or not answer.sessions:
            return answer
        told = quotes_of(answer.line_reason)
        room = self._chars and self._chars - sum(len(quote.text) for quote in told)
        story = self.teller.story(
            whole_scope(self._tables, change), room, about=line.text, told=told
        )
        return answer._replace(story=story)

    def _several_lines(self, traced: Traced, lines: list[Line]) -> Why:
        path, is_whole = traced.file.path, len(lines) == len(traced.file.lines)
        written: dict[str, Counter[int]] = defaultdict(Counter)
        for line in lines:
            if line.session_id and line.turn:
                written[line.session_id][line.turn] += 1
        telling = [line for line in lines if normalise(line.text)]
        explained = [line for line in telling if line.session_id]
        commits = traced.commits()
        explained_shas = {line.sha for line in explained if line.sha}
        answer = Why(
            "file" if is_whole else "lines",
            traced.repo,
            writer_links(self._tables, written, [], self._detail),
            [],
            commits,
            path=path,
            reason=None if written else _NO_LINE_EXPLAINED,
            share=Share(len(explained), len(telling), len(explained_shas), len(commits)),
            name=path if is_whole else f"{path}:{lines[0].line}-{lines[-1].line}",
        )
        about = (
            " ".join(line.text for line in lines) if len(lines) <= _FOCUS_LINES else Path(path).stem
        )
        return self._with_chapters(answer, groups_of_lines(lines, traced.changes), about)

    def _with_chapters(self, answer: Why, groups: list[Group], about: str = "") -> Why:
        chapters = tell_chapters(self._tables, self.teller, groups, self._chars, about)
        if chapters and chapters[0].story:
            answer = answer._replace(story=chapters[0].story)
        if len(chapters) > 1:
            return answer._replace(chapters=chapters)
        if answer.repo and chapters and (number := chapters[0].number):
            return answer._replace(pull_request=read_pull(self._tables, answer.repo, number))
        return answer

    def _of_change(self, change: Change, detail: Detail) -> Why:
        repo, number = change.repo, change.number
        merged = number if change.merges_pull else None
        links = read_links(self._tables, repo, change.copies, merged, detail)
        pull = read_pull(self._tables, repo, number) if number else None
        answer = Why("commit", repo, links, [], [change.commit], pull)
        shas = set(change.copies | change.originals)
        return self._with_reason_if_no_author(answer, repo, change.commit.authored_at, shas)

    def _unseen(self, repo: str | None, commit: CommitSummary) -> Why:
        """For a commit that git has and the link tables lack."""
        reason = why_unlinked(self._tables, repo, commit.authored_at, None)
        return Why("commit", repo, [], [], [commit], reason=reason)

    def _with_reason_if_no_author(
        self, answer: Why, repo: str, made_at: datetime | None, shas: set[str]
    ) -> Why:
        """Add why no session is known to have written it, and those that came close."""
        if any(link.role == "author" for link in answer.sessions):
            return answer
        reason = why_unlinked(self._tables, repo, made_at, shas)
        return answer._replace(
            reason=reason, near_misses=read_near_misses(self._tables, repo, shas)
        )

    def _share_of_pull(
        self, repo: str, pull: PullSummary | None, commits: list[CommitSummary]
    ) -> Share | None:
        """A squash holds the whole PR, so the commits that it was made of are not counted again."""
        squash = self._squash_among(commits, repo, pull)
        shas = [squash] if squash else [commit.sha for commit in commits]
        return share_of(self._tables, repo, shas) if shas else None

    def _squash_among(
        self, commits: list[CommitSummary], repo: str, pull: PullSummary | None
    ) -> str | None:
        sha = pull.merge_sha if pull else None
        if not sha or len(commits) < 2 or all(commit.sha != sha for commit in commits):
            return None
        return sha if read_changes(self._tables, [sha], repo)[sha].merges_pull else None

    def _redact_and_cut(self, answer: Why) -> Why:
        answer = redact(answer, self._redactor, self._tables)
        chars = self._detail.prompt_chars
        links = [
            link._replace(turns=[turn.cut(chars) for turn in link.turns])
            for link in answer.sessions
        ]
        return answer._replace(sessions=links)
