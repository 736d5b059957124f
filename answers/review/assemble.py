"""The review of a change, on tables that the caller holds. It writes nothing.

with Tables(archive) as tables:
    answer = review(tables, find_subject(tables, "12"))
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from hindlog.answers.file_kinds import is_code
from hindlog.answers.redacted import learn_sessions, redact, redact_lines
from hindlog.answers.review import conduct, gates
from hindlog.answers.review.activity import Activity, Commit, Key, read_activities, without_squash
from hindlog.answers.review.attribution import Tracer
from hindlog.answers.review.cost import cost_of
from hindlog.answers.review.diff import read_diff
from hindlog.answers.review.forge import forge_gates, read_forges
from hindlog.answers.review.model import (
    FileDiff,
    Gate,
    Gates,
    Review,
    SessionReview,
    State,
    Tests,
    Turn,
)
from hindlog.answers.review.rewrites import changed_by_hand
from hindlog.answers.review.subject import Subject
from hindlog.answers.review.tested import changed_after, tested
from hindlog.answers.review.weakened import weakened_tests
from hindlog.answers.sessions import read_sessions
from hindlog.answers.why.changes import Change, read_changes, read_pull
from hindlog.answers.why.explain import Explainer
from hindlog.answers.why.issues import issues_of
from hindlog.answers.why.links import Detail
from hindlog.answers.why.model import Why
from hindlog.answers.why.turns import read_turns
from hindlog.base.text import counted
from hindlog.linking.git.read import Git, GitError
from hindlog.store.tables.query import Tables
from hindlog.store.tables.sql import one_of

if TYPE_CHECKING:
    from hindlog.answers.redaction import Redactor

STORY_CHARS = 1800
"""Half of what `why` takes, as the story shares the screen."""
_NO_DIFF = "No clone here has all of its commits, so the diff was not read. Fetch them."


def review(
    tables: Tables,
    subject: Subject,
    redactor: "Redactor | None" = None,
    *,
    story_chars: int | None = STORY_CHARS,
    with_lines: bool = False,
    notes: Sequence[str] = (),
) -> Review:
    """`subject.py` makes subjects. Only `with_lines` do the hunks hold the diff's text."""
    repo, number = subject.repo or "", subject.number
    changes = read_changes(tables, [commit.sha for commit in subject.commits], subject.repo)
    key, commits = _as_linked(tables, subject, changes)
    activity = read_activities(tables, [key])[key]
    if redactor:
        learn_sessions(redactor, tables, activity.parts)
    told = _story(Explainer(tables, redactor, Detail(share=False), story_chars), subject)
    pull = read_pull(tables, repo, number) if number else None
    forge = read_forges(tables, [(repo, number)]).get((repo, number)) if number else None
    tracer = Tracer(tables, activity)
    files = _traced_diff(tracer, subject, subject.base_sha, subject.tip_sha)
    if files is None:
        explained = gates.explained_by_links(activity, commits, gates.explained_percent())
        paths = [edit.path for edit in activity.edits]
    else:
        explained = gates.explained(files, gates.explained_percent())
        paths = [file.path for file in files if not file.is_generated]
    if (unseen := len(subject.commits) - len(changes)) and explained.state is State.FAIL:
        what = counted(unseen, "commit")
        explained = Gate(State.UNKNOWN, f"{explained.reason} But `link` has not seen {what}.")
    landed_at = pull.merged_at if pull else None
    if subject.kind != "branch" and not (pull and pull.state == "open"):
        landed_at = landed_at or max(
            (c.authored_at for c in commits if c.authored_at), default=None
        )
    # A branch or a range may be ahead of its PR, unless it is the PR's squash.
    is_local = subject.kind != "pr" and not (pull and pull.merge_sha == subject.tip_sha)
    last_turns = {name: max(part.turns, default=0) for name, part in activity.parts.items()}
    branch = subject.name if subject.kind == "branch" else pull.head_ref if pull else None
    numbers = (
        {number} if number else {change.number for change in changes.values() if change.number}
    )
    own = {sha: commit for commit in without_squash(commits) for sha in commit.copies}
    squashes = {commit.sha for commit in commits} - own.keys()
    listed = [commit for commit in subject.commits if commit.sha not in squashes]
    answer = Review(
        kind=subject.kind,
        name=subject.name,
        repo=subject.repo,
        pull_request=pull,
        base_sha=subject.base_sha,
        tip_sha=subject.tip_sha,
        commits=listed,
        gates=Gates(
            tested(activity, commits, files, partial(_changed_by_hand, tracer, subject)),
            gates.reviewed(activity, commits, files or ()),
            explained,
            *forge_gates(forge, bool(number), subject.tip_sha if is_local else None),
        ),
        issues=issues_of(tables, repo, numbers, last_turns, branch),
        story=told.story,
        chapters=told.chapters,
        sessions=told.sessions,
        reason=told.reason,
        files=files and [_for_output(file, with_lines, redactor) for file in files],
        tests=_tests(activity, is_open=not landed_at),
        concerns=[
            *weakened_tests(files or ()),
            *conduct.bypassed_hooks(tables, activity),
            *conduct.left_undone(tables, activity, redactor),
            *conduct.overlaps(tables, repo, activity, paths, landed_at),
        ],
        reviews=_reviews(tables, activity),
        forge=forge,
        cost=cost_of(tables, key, activity),
        notes=[*notes, _NO_DIFF] if files is None else notes,
        unlinked_commits=[
            c for c in listed if c.sha in own and not activity.links_to(own[c.sha], "author")
        ],
    )
    return redact(answer, redactor, tables)


def _as_linked(
    tables: Tables, subject: Subject, changes: Mapping[str, Change]
) -> tuple[Key, list[Commit]]:
    repo, number = subject.repo or "", subject.number
    if subject.kind == "pr" and number:
        return Key(repo, number), gates.commits_of_pulls(tables, [(repo, number)])[repo, number]
    shas = one_of("sha", changes)
    committed_at = dict(tables.rows(f"SELECT sha, committed_at FROM commits WHERE {shas}"))
    commits = []
    for commit in subject.commits:
        change = changes.get(commit.sha)
        copies = change.copies | change.originals if change else frozenset([commit.sha])
        commits.append(Commit(commit.sha, copies, commit.authored_at, committed_at.get(commit.sha)))
    return Key(repo, number, frozenset(sha for each in commits for sha in each.copies)), commits


def _story(explainer: Explainer, subject: Subject) -> Why:
    if subject.kind == "pr" and subject.repo and subject.number:
        return explainer.pull(subject.repo, subject.number)
    return explainer.commits(subject.repo, subject.commits, subject.name)


def _traced_diff(
    tracer: Tracer, subject: Subject, base: str | None, tip: str | None
) -> list[FileDiff] | None:
    """Without `base`, that of one commit. None if the clone lacks it."""
    if not subject.location or not tip:
        return None
    try:
        return tracer.with_writers(read_diff(Git(subject.location), base, tip))
    except GitError:
        return None


def _changed_by_hand(tracer: Tracer, subject: Subject, sha: str) -> list[str] | None:
    files = _traced_diff(tracer, subject, None, sha)
    return None if files is None else changed_by_hand(files, tracer.edits_of)


def _for_output(file: FileDiff, with_lines: bool, redactor: "Redactor | None") -> FileDiff:
    if not with_lines:
        return file._replace(hunks=[hunk._replace(lines=(), heading="") for hunk in file.hunks])
    if not redactor:
        return file
    hunks = []
    for hunk in file.hunks:
        texts = redact_lines([line.text for line in hunk.lines], redactor)
        lines = [line._replace(text=text) for line, text in zip(hunk.lines, texts, strict=True)]
        hunks.append(hunk._replace(lines=lines))
    return file._replace(hunks=hunks)


def _tests(activity: Activity, *, is_open: bool) -> Tests:
    changed = changed_after(activity, activity.runs[-1]) if activity.runs else []
    edits = [edit for edit in activity.edits if is_code(edit.path)]
    tests = Tests(activity.runs, edits[-1].ts if edits else None, changed)
    if not is_open or not edits:
        return tests
    own = {edit.path for edit in edits}
    later = activity.parts[edits[-1].session_id].later_edits
    return tests._replace(left_uncommitted=sorted(own.intersection(edit.path for edit in later)))


def _reviews(tables: Tables, activity: Activity) -> list[SessionReview]:
    links = activity.reviews()
    sessions = read_sessions(tables, links)
    turns = {
        session: links[name]["review_turn"] or links[name]["last_turn"] or 1
        for name, session in sessions.items()
    }
    said = read_turns(tables, turns.items(), replies=True)
    reviews = []
    for session, turn in sorted(turns.items()):
        link, name = links[session.session_id], session.session_id
        at = Turn(name, session.short_id, turn)
        confidence, evidence = link["confidence"], link["evidence"]
        if link["role"] == "author":  # the link's own words are of what it wrote
            confidence, evidence = "likely", "reviewed it"
        if name in activity.parts:
            evidence += "; made changes"
        reviews.append(
            SessionReview(at, session.agent, confidence, evidence, said[name, turn].reply)
        )
    return reviews
