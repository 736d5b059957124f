"""Who reviewed each PR and commit: a session that did not build it, and that did one of these.

- While the work was open, it looked at its diff, was given that, or checked the PR out. The session
  must only read. Else the turn must ask for a review, and none of its edits may have been kept.
- It was asked to review that very work, ran a program that does, or submitted a review.
- It was asked for some review, and either read the work's files in its checkout, or was started by
  a session with that work in hand.

Looking a PR up is no review. Nor, unless one was asked for, is reading a diff to explain it, or in
order to push, rebase, merge or mend CI.

A reviewer whose fix is kept is an author. Its link has a `review_turn`, and the commits of others
that it saw have it as their reviewer.
"""

from collections.abc import Iterator, Mapping, Sequence

from hindlog.linking.match.placements import NEIGHBOUR, REMOTE
from hindlog.linking.match.verdicts import LIKELY, PROVEN
from hindlog.linking.results.joined import AUTHOR, REVIEWER, Link
from hindlog.linking.results.work.finder import WorkFinder, only
from hindlog.linking.results.work.launchers import Launcher
from hindlog.linking.results.work.works import Pin, Work
from hindlog.linking.sessions.activity import Activity, CallSite, Mention, SessionDigest
from hindlog.linking.sessions.mentions import (
    ADVANCE,
    ASK,
    CHECKOUT,
    DIFF,
    FILES,
    GIVEN,
    RUN_REVIEW,
    SUBMIT,
    MentionTarget,
)
from hindlog.linking.sessions.prompts import opens_with_review

_LAUNCHED = "launched"
_WORDS = {
    SUBMIT: "submitted a review",
    _LAUNCHED: "was started by its builder",
    ASK: "was asked to review it",
    RUN_REVIEW: "ran a review program",
    GIVEN: "was given its diff",
    DIFF: "read its diff",
    FILES: "read the files that it changes",
    CHECKOUT: "checked it out",
}
_DELIBERATE = (SUBMIT, ASK, RUN_REVIEW)
_SHOWS = (DIFF, FILES, GIVEN, CHECKOUT)


def link_reviewers(finder: WorkFinder, launchers: Mapping[str, Launcher]) -> None:
    for session in finder.joined.in_question:
        launcher = launchers.get(session.session_id)
        if session.activity.review_turns or session.activity.mentions:
            _Reviews(finder, session, launcher).link()


def _before_fixes(activity: Activity, steps: Sequence[Pin | CallSite]) -> set[Mention]:
    """In a turn such as "Review PR 12 and fix what you find", the request and the looks that came
    before the first of the steps that build. Without such a look, nothing.
    """
    asked = {call.turn for call, target in activity.mentions if target.verb == ASK}
    if opens_with_review(activity.opening):
        asked.add(1)
    found: set[Mention] = set()
    for turn in asked.intersection(activity.review_turns):
        fixed_at = min((step.at for step in steps if step.turn == turn), default=0)
        before = [m for m in activity.mentions if m.call.turn == turn and m.call.at < fixed_at]
        if any(each.target.verb in _SHOWS for each in before):
            found.update(each for each in before if each.target.verb in _WORDS)
    return found


class _Reviews:
    """Those of one session."""

    def __init__(
        self, finder: WorkFinder, session: SessionDigest, launcher: Launcher | None
    ) -> None:
        self._finder, self._session, self._launcher = finder, session, launcher
        self._works: dict[Mention, Work | None] = {}
        activity = session.activity
        built = [pin for pin in finder.works.pins.get(session.session_id, ()) if pin.is_goal]
        made = [each.call for each in activity.commit_calls if not each.from_report]
        self._building = {(e.caller, e.turn) for e in built} | {(e.caller, e.turn) for e in made}
        self._built = built
        self._before_fixes = _before_fixes(activity, [*built, *made])
        self._only_reads = not (self._building or activity.edited)
        self._busy_turns = {turn for _, turn in self._building}.union(activity.explaining_turns)
        """Those that have another reason to look at a diff."""
        advancing = {m.call.turn for m in activity.mentions if m.target.verb == ADVANCE}
        self._busy_turns.update(advancing.difference(activity.review_turns))

    def link(self) -> None:
        found: dict[Work, list[Mention]] = {}
        for mention in self._session.activity.mentions:
            if self._counts(mention) and (work := self._work_of(mention)):
                found.setdefault(work, []).append(mention)
        if not found:
            found = {work: [mention] for work, mention in self._without_a_diff()}
        for work, mentions in found.items():
            if self._session.session_id in work.authors:
                mentions = [each for each in mentions if self._is_of_others(each, work)]
                # Without a look, "review" was about the comments that it then dealt with.
                if all(each.target.verb == ASK for each in mentions):
                    continue
            self._record(work, mentions)

    def _is_of_others(self, mention: Mention, work: Work) -> bool:
        """Whether one of a work's authors was looking at what others wrote.

        Others began the work. And it had not added to it yet, or wrote little of the diff shown.
        """
        call = mention.call
        joined_at = min((pin.at for pin in self._built if pin.work is work), default=0)
        if not 0 < work.began_at < min(call.at, joined_at):
            return False
        callers = {self._session.session_id, *(pin.caller for pin in self._built)}
        return call.at < joined_at or self._finder.is_by_others(mention, callers)

    def _counts(self, mention: Mention) -> bool:
        call, target = mention
        if mention in self._before_fixes:
            return True
        if target.verb in _DELIBERATE:
            return target.verb == SUBMIT or (call.caller, call.turn) not in self._building
        if target.verb not in _WORDS or call.turn in self._busy_turns:
            return False
        return self._only_reads or call.turn in self._session.activity.review_turns

    def _work_of(self, mention: Mention) -> Work | None:
        if mention not in self._works:
            self._works[mention] = self._find_work(mention)
        return self._works[mention]

    def _find_work(self, mention: Mention) -> Work | None:
        finder, session, (call, target) = self._finder, self._session, mention
        if target.is_named:
            work = finder.named(session, mention) or finder.of_sample(session, mention)
            # Unless a review of it was asked for, reading merged work is reading history.
            return work if work and (target.verb in _DELIBERATE or work.is_open(call.at)) else None
        in_turn = [m for m in session.activity.mentions if m.call.turn == call.turn]
        shows = [m for m in in_turn if m.target.verb in _SHOWS]
        if target.verb == ASK and shows:
            # "Review the changes" means those that it then looks at, wherever it was started.
            works = [work for each in shows if (work := self._work_of(each))]
            here = finder.here(session, call)
            return here if here in works else only(works)
        if target.verb == GIVEN:
            return finder.of_sample(session, mention) or finder.here(session, call)
        work = finder.here(session, call) or finder.of_sample(session, mention)
        # A diff of which the builder wrote nothing is not of the builder's work.
        return work if work or target.sample else self._launchers_work()

    def _launchers_work(self) -> Work | None:
        return self._finder.of_launch(*self._launcher) if self._launcher else None

    def _without_a_diff(self) -> Iterator[tuple[Work, Mention]]:
        """For a session that begins with a request for some review, and reads whole files."""
        session, at = self._session, self._session.started_at or 0
        if not self._only_reads or 1 not in session.activity.review_turns or 1 in self._busy_turns:
            return
        start = CallSite(session.session_id, "", 1, at, at, True, None, None, 0)
        here = self._finder.here(session, start)
        has_read_it = here and not here.file_names.isdisjoint(session.activity.read_for_review)
        if work := here if has_read_it else self._launchers_work():
            yield work, Mention(start, MentionTarget(ASK))

    def _record(self, work: Work, mentions: list[Mention]) -> None:
        session_id, repo = self._session.session_id, work.repo
        if session_id in work.authors:
            work.review_turns.update((session_id, call.turn) for call, _ in mentions)
        else:
            work.reviewers.add(session_id)
        for call, _ in mentions:
            self._finder.works.pin(session_id, call, work)
        if work.number:
            self._add(repo.links_of_pull(work.number), work, mentions)
        for sha in work.commits & repo.commits.keys():
            links = repo.commit_links.get(sha, {})
            authors = [name for name, link in links.items() if link.role == AUTHOR]
            if session_id not in authors:
                if its_own := [each for each in mentions if self._covers(each, work, sha)]:
                    self._add(repo.commit_links[sha], work, its_own)
            elif len(authors) > 1:  # its fix was amended or squashed into what it reviewed
                self._add(links, work, mentions)
        if session_id not in repo.placements:
            is_named = any(each.target.number for each in mentions)
            self._finder.place(session_id, repo, REMOTE if is_named else NEIGHBOUR)

    def _add(self, links: dict[str, Link], work: Work, mentions: list[Mention]) -> None:
        session_id = self._session.session_id
        link = links.setdefault(session_id, self._link(work, mentions))
        if link.role == AUTHOR:
            links[session_id] = link._replace(review_turn=max(call.turn for call, _ in mentions))

    def _covers(self, mention: Mention, work: Work, sha: str) -> bool:
        """Whether a look took in a commit: it named it, or all of the commit was written by then."""
        (call, target), repo = mention, work.repo
        commit = repo.commits[sha]
        if target.sha and not target.is_range:
            known = self._finder.commit_of(self._session, target.sha)
            return bool(known and repo.original.get(known[1]) == repo.original[sha])
        pull = repo.pulls.get(work.number or 0)
        if commit.is_merge or (pull and pull.merge_sha == sha and commit.authored_at > call.at):
            return False
        times = [
            edit.at
            for session_id, link in repo.commit_links.get(sha, {}).items()
            for anchor in link.calls
            if (edit := self._finder.timelines.of(session_id).edits.get(anchor))
        ]
        return max(times, default=commit.authored_at) <= call.at

    def _link(self, work: Work, mentions: list[Mention]) -> Link:
        """It is proven if the session was asked or started for it and then looked, or named it."""
        verbs = {each.target.verb for each in mentions}
        if self._launcher and self._launcher.session.session_id in work.authors:
            verbs.add(_LAUNCHED)
        is_proven = len(verbs) > 1 and not verbs.isdisjoint((ASK, _LAUNCHED))
        is_proven |= any(
            t.verb in (SUBMIT, RUN_REVIEW) and bool(t.number or t.sha) for _, t in mentions
        )
        evidence = "; ".join(words for verb, words in _WORDS.items() if verb in verbs)
        calls = dict.fromkeys(call.anchor for call, _ in mentions if call.call_id)
        turns = [call.turn for call, _ in mentions]
        confidence = PROVEN if is_proven else LIKELY
        return Link(
            REVIEWER, confidence, evidence, "review", None, None, calls, (min(turns), max(turns))
        )
