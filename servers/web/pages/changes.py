"""A PR, an issue, a commit or a branch: its story and its review, beside its diff."""

from functools import partial
from typing import NamedTuple

from starlette.responses import RedirectResponse, Response

from hindlog.answers.browse import changes as browse
from hindlog.answers.browse.changes import FilePart
from hindlog.answers.browse.files import linked_repo
from hindlog.answers.review.assemble import review
from hindlog.answers.review.branches import NoBase
from hindlog.answers.review.gates import explained_percent
from hindlog.answers.review.model import Hunk, Review, Turn
from hindlog.answers.review.subject import Subject, of_branch, of_commit, of_pull
from hindlog.answers.sessions import read_sessions
from hindlog.answers.story.model import STORY_CHARS
from hindlog.answers.why.changes import read_pull
from hindlog.answers.why.explain import Explainer
from hindlog.answers.why.issues import read_issue, work_on
from hindlog.base.errors import HindlogError
from hindlog.servers.web import addresses
from hindlog.servers.web.highlighting import Piece, highlighted
from hindlog.servers.web.library import Snapshot
from hindlog.servers.web.visit import Visit
from hindlog.store.tables.query import Tables

_WRITERS_NAMED = 3
_WITHOUT_A_BASE = (
    "Merged PRs are listed under Changes. To compare it with a branch, a tag or a commit, add "
    "`base=` and that name to the address."
)


class _Adorned(NamedTuple):
    """What one part of a diff gets besides its lines."""

    code: list[list[list[list[Piece]]]]
    """By file, hunk and line."""
    asks: dict[Turn, str]


def pull(visit: Visit) -> Response:
    with visit.tables() as tables:
        typed, name = visit.named["number"], visit.query.get("repo")
        repo, number = browse.find_numbered(tables, "pull_requests", typed, name)
        summary = read_pull(tables, repo, number)
        subject = of_pull(tables, repo, number)
    return visit.page("pull.html", repo=repo, pull=summary, **_reviewed(visit, subject))


def commit(visit: Visit) -> Response:
    with visit.tables() as tables:
        repo, found = browse.find_commit(tables, visit.named["sha"], visit.query.get("repo"))
        subject = of_commit(tables, repo, found.sha)
    reviewed = _reviewed(visit, subject)
    return visit.page("commit.html", repo=repo, commit=visit.snapshot.clean(found), **reviewed)


def branch(visit: Visit) -> Response:
    name = visit.named["name"]
    with visit.tables() as tables:
        repo = linked_repo(tables, visit.query.get("repo"))
        if not (clone := browse.clone_with_branch(tables, repo, name)):
            number = browse.pull_of_gone_branch(tables, repo, name)
            return RedirectResponse(addresses.pull(repo, number), 303)
        try:
            subject = of_branch(tables, repo, clone, name, visit.query.get("base"))
        except NoBase as error:
            raise HindlogError(f"{error.problem} {_WITHOUT_A_BASE}") from None
    reviewed = _reviewed(visit, subject)
    return visit.page("branch.html", repo=repo, name=visit.snapshot.clean(name), **reviewed)


def issue(visit: Visit) -> Response:
    """With the review of its latest PR, or of the one that the query names."""
    with visit.tables() as tables:
        typed, name = visit.named["number"], visit.query.get("repo")
        repo, number = browse.find_numbered(tables, "issues", typed, name)
        found = read_issue(tables, repo, number)
        work = work_on(tables, found)
        pulls = list(filter(None, (read_pull(tables, work.repo, each) for each in work.numbers)))
        sessions = read_sessions(tables, work.turns)
    about = {"issue": found, "work": work, "repo": work.repo, "pulls": pulls, "sessions": sessions}
    if not pulls:
        why = visit.slowly((repo, "issue", number), lambda t: Explainer(t).issue(repo, number))
        return visit.page("issue.html", **about, why=why)
    asked = visit.number("pr")
    shown = asked if asked and asked in work.numbers else max(work.numbers)
    with visit.tables() as tables:
        subject = of_pull(tables, work.repo, shown)
    return visit.page("issue.html", **about, shown=shown, **_reviewed(visit, subject))


def _reviewed(visit: Visit, subject: Subject) -> dict[str, object]:
    """The values of `change.html`."""
    snapshot, page = visit.snapshot, visit.number("page") or 1
    # Git is asked for the subject at each visit, so a commit, a fetch or a rebase gives a new key.
    key = (subject.repo, subject.name, subject.base_sha, subject.tip_sha, explained_percent())

    def ask(tables: Tables) -> Review:
        answer = review(tables, subject, story_chars=STORY_CHARS, with_lines=True)
        return _cleaned(snapshot, answer) if visit.viewer.library.redacted else answer

    if not (answer := visit.slowly(("review", key), ask)):
        return {"review": None, "adorned": None}
    parts = browse.diff_parts(answer.files or [])
    if page > len(parts):
        raise HindlogError(f"The diff has no page {page}. Its last is {len(parts)}.")
    shown = parts[page - 1]
    return {
        "review": answer,
        "page": page,
        "pages": len(parts),
        "shown_files": shown,
        "adorned": visit.slowly(("diff", key, page), partial(_adorn, shown)),
        "writers_named": _WRITERS_NAMED,
        "address_in_diff": partial(_address_in_diff, visit, parts, page),
    }


def _cleaned(snapshot: Snapshot, answer: Review) -> Review:
    """A hunk's lines are searched together, since a key may span several."""

    def clean(hunk: Hunk) -> Hunk:
        texts = snapshot.clean_lines([line.text for line in hunk.lines])
        lines = [line._replace(text=text) for line, text in zip(hunk.lines, texts, strict=True)]
        return hunk._replace(lines=lines)

    files = answer.files and [f._replace(hunks=list(map(clean, f.hunks))) for f in answer.files]
    return snapshot.clean(answer._replace(files=files))


def _adorn(shown: list[FilePart], tables: Tables) -> _Adorned:
    code = [
        [highlighted(part.file.path, [line.text for line in hunk.lines]) for hunk in part.hunks]
        for part in shown
    ]
    hunks = (hunk for part in shown for hunk in part.hunks)
    writers = {turn for hunk in hunks for turn in hunk.writers[:_WRITERS_NAMED]}
    return _Adorned(code, browse.asks_of(tables, writers))


def _address_in_diff(
    visit: Visit, parts: list[list[FilePart]], shown_page: int, path: str, line: int | None = None
) -> str | None:
    """Of a file's line if the diff has that, and else of the file."""
    places = [
        (page, part) for page, own in enumerate(parts, 1) for part in own if part.file.path == path
    ]
    if not places:
        return None
    page, part = places[0]
    anchor = f"file-{part.position}"
    for other_page, other in places if line else ():
        if any(each.new == line for hunk in other.hunks for each in hunk.lines):
            page, anchor = other_page, f"{anchor}-L{line}"
    return f"#{anchor}" if page == shown_page else visit.here(anchor, page=page)
