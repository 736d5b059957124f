"""The tools. Their names, parameters and docstrings are what an agent is told."""

from collections.abc import Collection
from itertools import groupby
from pathlib import Path
from typing import Any

from hindlog.answers.conversation.show import show
from hindlog.answers.filters import Filters
from hindlog.answers.handoff.note import handoff
from hindlog.answers.redacted import new_redactor, redact
from hindlog.answers.render import handoff as handoff_page
from hindlog.answers.render import markdown
from hindlog.answers.render import review as review_page
from hindlog.answers.render.session_layout import Detail
from hindlog.answers.render.session_markdown import markdown_pieces
from hindlog.answers.review.assemble import review
from hindlog.answers.review.subject import find_subject
from hindlog.answers.search.find import search
from hindlog.answers.search.hits import CONVERSATION
from hindlog.answers.search.ranking import KINDS
from hindlog.answers.search.sessions import FoundSession
from hindlog.answers.sessions import list_sessions, resolve_agent, title_of
from hindlog.answers.story.model import STORY_CHARS
from hindlog.answers.why.blame import Line, blame
from hindlog.answers.why.explain import why
from hindlog.base.errors import UsageError
from hindlog.servers.mcp import queries
from hindlog.servers.mcp.replies import as_json, listing, page, page_of_pieces, shortened
from hindlog.servers.readiness import FreshCopy
from hindlog.store.archive import Archive
from hindlog.store.tables.query import Tables

_MOST_HITS = 50
_MOST_SESSIONS = 15
_MOST_LISTED = 100
_MOST_ROWS = 500
_PROMPT_CHARS = 600


class Tools:
    """All answer from the redacted copy. None gives a file's text, so none is a way to read one."""

    def __init__(self, archive: Archive, supported_agents: Collection[str]) -> None:
        self._copy = FreshCopy(archive)
        self._supported_agents = supported_agents

    def search(
        self,
        text: str,
        include_tools: bool = False,
        phrase: bool = False,
        regex: bool = False,
        session: str | None = None,
        agent: str | None = None,
        repo: str | None = None,
        branch: str | None = None,
        file: str | None = None,
        pr: str | None = None,
        host: str | None = None,
        since: str | None = None,
        until: str | None = None,
        limit: int = 10,
    ) -> str:
        """Find past coding-agent sessions, the best first. Open one with `show`.

        `sessions` are ranked by any of the words in `text`, so a vague description will do. `hits`
        are the texts that hold all of them, or one `phrase`, or an RE2 `regex`. Prompts and replies are
        searched; `include_tools` adds tool input and output (error messages) and reasoning.
        `repo` is a name, owner/name or "."; `file` is the end of a path that was changed;
        `since` and `until` are dates like 2026-10-01, 7d or yesterday.
        """
        archive = self._copy.archive()
        filters = Filters.parse(
            agent=self._whole_name(archive, agent),
            repo=repo,
            branch=branch,
            file=file,
            pr=pr,
            host=host,
            since=since,
            until=until,
        )
        found = search(
            archive,
            text,
            kinds=KINDS if include_tools else CONVERSATION,
            phrase=phrase,
            regex=regex,
            session=session,
            filters=filters,
            limit=_within(limit, _MOST_HITS),
        )
        keys = ("turn", "step", "kind", "tool", "ts", "agent", "title", "snippet")
        hits = (
            {"session": x.short_id} | {key: getattr(x, key) for key in keys} for x in found.hits
        )
        sessions = [] if found.exact else list(map(_in_brief, found.sessions[:_MOST_SESSIONS]))
        return listing("hits", hits, more=found.more, sessions=sessions)

    def ls(
        self,
        agent: str | None = None,
        repo: str | None = None,
        branch: str | None = None,
        file: str | None = None,
        pr: int | str | None = None,
        host: str | None = None,
        since: str | None = None,
        until: str | None = None,
        limit: int = 20,
    ) -> str:
        """List past sessions, the most recently active first. Open one with `show` or `handoff`.

        `repo` is a name, owner/name or "."; `file` is the end of a path that was changed;
        `since` and `until` are dates like 2026-10-01, 7d or yesterday.
        """
        archive, limit = self._copy.archive(), _within(limit, _MOST_LISTED)
        filters = Filters.parse(
            agent=self._whole_name(archive, agent),
            repo=repo,
            branch=branch,
            file=file,
            pr=None if pr is None else str(pr),
            host=host,
            since=since,
            until=until,
        )
        found = list_sessions(archive, limit + 1, filters)
        keys = ("agent", "ended_at", "turns", "cwd", "git_branch")
        sessions = (
            {"session": row["short_id"], "title": shortened(title_of(row), 200)}
            | {key: row[key] for key in keys}
            for row in found[:limit]
        )
        return listing("sessions", sessions, more=len(found) > limit)

    def handoff(self, target: int | str, repo: str | None = None, offset: int = 0) -> str:
        """What was wanted of a session, a branch or a PR, and where the work stands, as Markdown.

        It quotes the request, corrections and decisions, and lists the files changed, failures, open
        tasks and the last test run. `repo` (a name, owner/name or ".") narrows a branch or a PR's
        number to one repository. A long reply ends with the `offset` of its next part.
        """
        note = handoff(self._copy.archive(), str(target), filters=Filters.parse(repo=repo))
        return page(handoff_page.to_markdown(note), offset)

    def show(
        self,
        session: str,
        turn: int | str | None = None,
        step: int | str | None = None,
        full: bool = False,
        offset: int = 0,
    ) -> str:
        """Read a past session as Markdown. `session` is any unique start or end of its id.

        `turn` and `step` are a number or a range: 3, "3-5", "3-", "last". Tool calls are listed
        as numbered steps; `step` opens those with arguments and result, and `full` opens all,
        with reasoning. A long reply ends with the `offset` of its next part.
        """
        turns, steps = (None if each is None else str(each) for each in (turn, step))
        found = show(self._copy.archive(), session, turns=turns, steps=steps)
        return page_of_pieces(
            markdown_pieces(found, Detail(full or steps is not None, full)), offset
        )

    def why(self, target: int | str, repo: str | None = None, offset: int = 0) -> str:
        """The story of a PR or issue ("#12" or its URL), a commit, A..B or FILE[:LINES], in quotations.

        `story` has what was asked, decided, corrected, dropped and found in review; `line_reason`
        what concerns one line; `chapters` the stories of several changes; `sessions` the evidence.
        `repo` is a clone's folder or owner/name; the default is the repository that the server runs
        in. A long reply ends with the `offset` of its next part.
        """
        archive = self._copy.archive()
        found = why(archive, str(target), repo, prompt_chars=_PROMPT_CHARS)
        # The story comes first, so that it is in the first part of a long reply.
        first = {"line_reason": found.line_reason, "story": found.story, "chapters": found.chapters}
        line = {"line": found.line and found.line.line}
        return _redacted_page(first | found._asdict() | line, offset)

    def review(
        self, target: int | str | None = None, repo: str | None = None, offset: int = 0
    ) -> str:
        """What a change was meant to do and whether it is ready, as Markdown. Read it before reviewing.

        It has the request and its issue, the lines that no session explains, the last test run,
        tests weakened, work left undone, earlier reviews, and the gates. `target` is a branch, a PR
        ("#12"), a commit or A..B; the default is the current branch. It knows what the last `hindlog
        sync` or `hindlog review` saved. A long reply ends with the `offset` of its next part.
        """
        with Tables(self._copy.archive()) as tables:
            subject = find_subject(tables, None if target is None else str(target), repo)
            found = review(tables, subject, story_chars=STORY_CHARS)
        concerns = [concern._replace(code=None) for concern in found.concerns]
        found = redact(found._replace(concerns=concerns), new_redactor())
        return page(markdown.write(review_page.page(found, redacted=True, full=False)), offset)

    def blame(self, file: str, repo: str | None = None, offset: int = 0) -> str:
        """For each run of lines in a file: the commit, session and turn that wrote it, and why.

        `file` is FILE, FILE:12 or FILE:12-40, from the folder `repo`; the default is the one that
        the server runs in. A long reply ends with the `offset` of its next part.
        """
        folder = Path(repo) if repo else None
        archive = self._copy.archive()
        found = blame(archive, file, folder, prompt_chars=_PROMPT_CHARS)
        return _redacted_page(found._asdict() | {"lines": _runs_of_lines(found.lines)}, offset)

    def sql(self, query: str, limit: int = 100) -> str:
        """Run read-only DuckDB SQL over all past sessions. Times are UTC.

        Tables: sessions, messages (kind: prompt, reply...), tool_calls, edits, usage, commits,
        pull_requests, commit_links, pr_links, pr_costs. `SHOW TABLES` lists all, and
        `DESCRIBE messages` the columns of one. Long values are cut: read on with substr().
        """
        return queries.answer(self._copy.archive(), query, _within(limit, _MOST_ROWS))

    def _whole_name(self, archive: Archive, agent: str | None) -> str | None:
        return None if agent is None else resolve_agent(archive, agent, self._supported_agents)


def _in_brief(found: FoundSession) -> dict[str, Any]:
    """Small enough that all the sessions leave room for hits."""
    return {
        "session": found.short_id,
        "title": shortened(found.title, 120),
        **{key: getattr(found.passage, key) for key in ("turn", "kind", "ts", "snippet")},
        "prs": [pull.number for pull in found.pull_requests[:10]],
    }


def _redacted_page(answer: dict[str, Any], offset: int) -> str:
    """Paths and commit subjects come from the repository, not from the redacted copy."""
    return page(as_json(redact(answer, new_redactor())), offset)


def _within(limit: int, most: int) -> int:
    if limit < 1:
        raise UsageError(f"`limit` is from 1 to {most}.")
    return min(limit, most)


def _runs_of_lines(lines: list[Line]) -> list[dict[str, Any]]:
    runs = []
    for (sha, session_id, turn), run in groupby(lines, lambda x: (x.sha, x.session_id, x.turn)):
        numbers = [line.line for line in run]
        runs.append(
            {
                "first": numbers[0],
                "last": numbers[-1],
                "sha": sha,
                "session_id": session_id,
                "turn": turn,
            }
        )
    return runs
