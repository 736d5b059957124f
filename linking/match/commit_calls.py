"""Commits that a session made itself: git announced them, or their subject and time fit a call."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from hindlog.linking.cache import topics
from hindlog.linking.cache.topics import Topic
from hindlog.linking.history.commits import Commit
from hindlog.linking.lookups import Lookups
from hindlog.linking.sessions.activity import CallSite, CommitCall, SessionDigest
from hindlog.linking.sessions.subjects import (
    CALL_SLACK_SECONDS,
    is_telling,
    span_of,
    subjects_made,
    unquoted,
)
from hindlog.linking.times import REACH_SECONDS

# How it is known that a call made a commit.
HASH = "hash"
"""Git printed the commit's hash."""
COPY = "copy"
"""Git printed the hash of an earlier copy."""
SUBJECT = "subject"
"""The call has the commit's subject, and ran when the commit was made."""
REPORT = "report"
"""A subagent whose transcript is lost reported the commit."""
LISTED = "listed"
"""The commit is a squash, and lists the subject of a commit that the call made."""

_ROUNDING_SECONDS = 2


class MakingCall(NamedTuple):
    """A call that made a commit."""

    session_id: str
    call: CallSite
    how: str


class _Fit(NamedTuple):
    commit: Commit
    how: str
    seconds_apart: float

    @property
    def rank(self) -> tuple[bool, bool, float]:
        """The lowest is the surest: a hash, then a subject, then a report."""
        return self.how != HASH, self.how == REPORT, self.seconds_apart


def call_spans(sessions: Mapping[str, SessionDigest]) -> list[tuple[float, float]]:
    """The times at which a commit may have been made by a call."""
    return [span_of(each.call) for s in sessions.values() for each in s.activity.commit_calls]


def possible_makers(lookups: Lookups, commits: Iterable[Commit]) -> dict[str, SessionDigest]:
    """The sessions with a call from the time of one of some commits, or with a subject that it lists."""
    hours: set[Topic] = set()
    session_ids: set[str] = set()
    for commit in commits:
        for at in (commit.authored_at, commit.committed_at):
            hours |= topics.COMMITTING.of_hours(at, at)
        for subject in _subjects_listed(commit) if commit.is_squash else ():
            session_ids |= lookups.listed_near(topics.SUBJECT.of(subject), commit.last_at)
    return lookups.sessions(session_ids | lookups.listed_under(hours))


def making_calls(
    commits: Iterable[Commit], sessions: Mapping[str, SessionDigest]
) -> dict[str, list[MakingCall]]:
    """By a commit's hash, the calls that fit it best. A squash also gets those that it lists."""
    commits = list(commits)
    stamps = sorted({(time, c.sha) for c in commits for time in (c.authored_at, c.committed_at)})
    times = [time for time, _ in stamps]
    by_sha = {commit.sha: commit for commit in commits}
    fits: dict[str, list[tuple[_Fit, MakingCall]]] = defaultdict(list)
    by_subject: dict[str, list[MakingCall]] = defaultdict(list)
    for session in sessions.values():
        for commit_call in session.activity.commit_calls:
            call = commit_call.call
            from_at, until = span_of(call)
            start, end = bisect_left(times, from_at), bisect_right(times, until)
            near = list(dict.fromkeys(by_sha[sha] for _, sha in stamps[start:end]))
            for fit in _fits(commit_call, near) if near else ():
                fits[fit.commit.sha].append((fit, MakingCall(session.session_id, call, fit.how)))
            for subject in subjects_made(commit_call):
                by_subject[subject].append(MakingCall(session.session_id, call, LISTED))
    made = {sha: _surest(candidates) for sha, candidates in fits.items()}
    for commit in commits:
        if commit.is_squash and (listed := list(_listed_in(commit, by_subject))):
            made.setdefault(commit.sha, []).extend(listed)
    return made


def _surest(candidates: list[tuple[_Fit, MakingCall]]) -> list[MakingCall]:
    best = min(fit.rank for fit, _ in candidates)
    calls = [making for fit, making in candidates if fit.rank == best]
    return sorted(calls, key=lambda each: (each.session_id, each.call.at, each.call.call_id))


def _fits(commit_call: CommitCall, near: list[Commit]) -> Iterator[_Fit]:
    """Which of the commits from around its time a call made.

    `git commit -m "Add VAT"` prints `[main 1a2b3c4] Add VAT`, which gives the hash. If that commit
    was rebased since, its copy is found by the printed subject. With `-q` nothing is printed, and
    the subject is sought in the command.
    """
    call, words = commit_call.call, commit_call.words
    ran_commit = bool(words) and not commit_call.from_report
    apart = {commit: _seconds_apart(commit.authored_at, call) for commit in near}
    if ran_commit and "--amend" in words:  # amending keeps the author's time
        apart = {c: min(apart[c], _seconds_apart(c.committed_at, call)) for c in near}
    # Output alone may be quoting another's commit, so that must have been made within the call.
    slack = CALL_SLACK_SECONDS if ran_commit else 0
    in_time = [commit for commit in near if apart[commit] <= slack]

    def nearest(commits: list[Commit]) -> list[_Fit]:
        least = min((apart[commit] for commit in commits), default=0)
        return [_Fit(commit, SUBJECT, least) for commit in commits if apart[commit] == least]

    for prefix, subject in commit_call.printed:
        # With --date or -C the author's time is another, but the hash is beyond doubt.
        possible = near if words else in_time
        if commit := next((c for c in possible if c.sha.startswith(prefix)), None):
            yield _Fit(commit, HASH, apart[commit])
        else:
            yield from nearest([c for c in in_time if unquoted(c.subject) == unquoted(subject)])
    if not in_time:
        return
    bare_words = unquoted(words)
    if commit_call.from_report:
        hashes = tuple(re.findall(r"\b[0-9a-f]{7,64}\b", words))
        for commit in in_time:
            is_named = _is_named(commit.subject, words.replace("`", '"'), bare_words)
            if is_named or commit.sha.startswith(hashes):
                yield _Fit(commit, REPORT, 0)
    elif len(commit_call.printed) < words.count("commit"):  # some commit may have been quiet
        printed = {unquoted(subject) for _, subject in commit_call.printed}
        for subject in dict.fromkeys(commit.subject for commit in in_time):
            if unquoted(subject) not in printed and _is_named(subject, words, bare_words):
                yield from nearest([commit for commit in in_time if commit.subject == subject])


def _seconds_apart(time: int, call: CallSite) -> float:
    """0 for a moment within the call."""
    return max(call.at - time - _ROUNDING_SECONDS, time - call.ended_at - _ROUNDING_SECONDS, 0)


def _is_named(subject: str, command: str, unquoted_command: str) -> bool:
    """A telling subject may be anywhere in the command. A short one must be a whole argument."""
    if is_telling(subject):
        return unquoted(subject) in unquoted_command
    whole = rf"""(?:["'\n=]|-\w*m\s*){re.escape(subject)}(?:["'\n]|\s*$|\s*[;&|]|\s+-)"""
    return bool(subject and re.search(whole, command))


def _subjects_listed(squash: Commit) -> list[str]:
    """Its title and each subject that it lists, unquoted."""
    title = re.sub(r" \([#!]\d+\)$", "", squash.subject)
    subjects = dict.fromkeys([title, *(squash.listed_subjects or "").split("\n")])
    return list(map(unquoted, subjects))


def _listed_in(squash: Commit, by_subject: Mapping[str, list[MakingCall]]) -> Iterator[MakingCall]:
    """For each subject of a squash, the last call that made such a commit."""
    start = squash.authored_at - REACH_SECONDS
    for subject in _subjects_listed(squash):
        calls = by_subject.get(subject, ())
        earlier = [each for each in calls if start <= each.call.at < squash.last_at]
        # A subject that several sessions used, such as "Address review comments", points to none.
        if len({each.session_id for each in earlier}) == 1:
            yield max(earlier, key=lambda each: each.call.at)
