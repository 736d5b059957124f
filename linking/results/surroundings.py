"""The sessions and facts that bear on the rows of one period, or of one slice of PRs.

The rules in this package read nothing else. A rule that looks further needs its lookup here.
"""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Set
from typing import NamedTuple

from hindlog.base import paths
from hindlog.linking.cache import topics
from hindlog.linking.digests.listing import active_days, branches_of, launch_span
from hindlog.linking.facts.log import oldest_first
from hindlog.linking.history.recorded import ByRepo
from hindlog.linking.lookups import EVER, Lookups, Span
from hindlog.linking.results.samples import Samples
from hindlog.linking.sessions.activity import SessionDigest
from hindlog.linking.times import DAY_SECONDS, REACH_SECONDS, WEEK_SECONDS
from hindlog.store.segments import Record


class Surroundings(NamedTuple):
    """The facts are oldest first."""

    in_question: list[SessionDigest]
    """The sessions whose whole surroundings these are."""
    sessions: Mapping[str, SessionDigest]
    """The others among them come from `Lookups.outlines`."""
    numbers: Set[int]
    """Those of the PRs that are here whole, with the commits that facts list and with their authors."""
    commits: ByRepo
    """With their copies."""
    pulls: list[Record]
    places: list[Record]
    links: list[Record]
    given: list[Record]


def around_sessions(lookups: Lookups, session_ids: Collection[str]) -> Surroundings:
    """All the work that these sessions built, named, or may have come upon."""
    own = lookups.sessions(session_ids)
    own |= lookups.sessions(_launch_partners(lookups, own.values()))
    named = {target.number for s in own.values() for _, target in s.activity.mentions}
    numbers = {*filter(None, named), *_pulls_by_branch(lookups, own.values())}
    near = {*session_ids, *own, *_neighbours(lookups, own), *_squash_authors(lookups, numbers)}
    # Another may have started a partner, and its launches are no part of its outline.
    near.update(lookups.sessions(_launch_partners(lookups, own.values())))
    shas = {sha for session in own.values() for sha in _hashes_in_mind(session)}
    shas.update(r["sha"] for r in _facts(lookups, "near_miss", "session_id", session_ids))
    shas.update(r["sha"] for r in _facts(lookups, "link", "session_id", near))
    lookups.note(topics.OPENER.of_each(near))
    for session in lookups.outlines(near).values():
        numbers.update(target.number or 0 for _, target in session.activity.openings())
    for record in _facts(lookups, "given", "session_id", near):
        shas.add(record["sha"])
        numbers.add(record["number"])
    times = [at for session in own.values() for at in active_days(session)]
    span = (min(times) - REACH_SECONDS, max(times) + REACH_SECONDS) if times else EVER
    found = _completed(lookups, near, set(filter(None, shas)), set(filter(None, numbers)), span)
    return found._replace(in_question=[own[session_id] for session_id in sorted(own)])


def around_pulls(lookups: Lookups, numbers: Set[int]) -> Surroundings:
    """The PRs of these numbers, in any repository, and who built them."""
    return _completed(lookups, set(), set(), set(numbers), EVER)


def _completed(
    lookups: Lookups, session_ids: set[str], shas: set[str], numbers: set[int], span: Span
) -> Surroundings:
    """With the PRs that have those commits, the other commits of all these PRs, and their authors.

    It adds them to the sets. Every repository has a PR 12, so those who opened one count only
    within a `span` of time.
    """
    commits = lookups.commits(shas)
    numbers |= _pulls_with(lookups, shas | _hashes(commits))
    pulls = _facts(lookups, "pull", "number", numbers)
    given = _facts(lookups, "given", "number", numbers)
    in_pulls = {sha for pull in pulls for sha in (*pull["commits"], pull["merge_sha"]) if sha}
    for repo, found in lookups.commits(in_pulls - _hashes(commits)).items():
        commits[repo] |= found
    shas |= in_pulls | _hashes(commits)
    # Another PR may have merged one of them first.
    pulls += _facts(lookups, "pull", "number", _pulls_with(lookups, shas) - numbers)
    links = _facts(lookups, "link", "sha", shas)
    given += _facts(lookups, "given", "sha", shas)
    session_ids |= {record["session_id"] for record in (*links, *given)}
    session_ids |= lookups.listed_under(topics.OPENING.of_each(numbers), span)
    sessions = lookups.outlines(session_ids)
    places = _facts(lookups, "place", "session_id", sessions)
    return Surroundings(
        [], sessions, numbers, commits, oldest_first(pulls), places, links, oldest_first(given)
    )


def _launch_partners(lookups: Lookups, sessions: Iterable[SessionDigest]) -> set[str]:
    """Those that may have started one of these sessions, or been started by one."""
    wanted = set()
    for session in sessions:
        if start := session.started_at:
            wanted |= topics.LAUNCHING.of_hours(start, start)
        for launch in session.activity.launches:
            wanted |= topics.STARTING.of_hours(*launch_span(launch))
    return lookups.listed_under(wanted)


def _neighbours(lookups: Lookups, sessions: Mapping[str, SessionDigest]) -> Iterator[str]:
    """Those that may have built what these sessions came upon, or that tell whose a commit is."""
    samples, defaults = Samples(lookups), _default_branches(lookups)
    tops = defaultdict(set)
    for record in _facts(lookups, "place", "session_id", sessions):
        tops[record["session_id"]].update(record["directories"])
    for session_id, session in sessions.items():
        activity = session.activity
        # A worktree is made for its work within a day. The others may follow within a week.
        in_folder = topics.FOLDER.of_each(_folders_in_mind(session, tops[session_id], defaults))
        others = topics.BRANCH.of_each(_branches_in_mind(session) - defaults)
        others |= topics.SIGHTING.of_hashes(_hashes_in_mind(session))
        for at in active_days(session):
            yield from (s for each in in_folder for s in lookups.listed_near(each, at, DAY_SECONDS))
            yield from (s for each in others for s in lookups.listed_near(each, at, WEEK_SECONDS))
        for call, mark in activity.plans:
            yield from lookups.listed_near(topics.PLAN.of(mark), call.at, WEEK_SECONDS)
        for mention in activity.mentions:
            if not activity.edited or mention.call.turn in activity.review_turns:
                yield from (writer.session_id for writer in samples.writers(mention))


def _pulls_by_branch(lookups: Lookups, sessions: Iterable[SessionDigest]) -> Iterator[int]:
    """The PRs of these sessions' branches, but for those of other times: names are used again."""
    times: dict[str, list[float]] = defaultdict(list)
    for session in sessions:
        for branch in _branches_in_mind(session):
            times[branch] += active_days(session)
    for pull in _facts(lookups, "pull", "head_ref", times.keys() - _default_branches(lookups)):
        merged_at, own = pull["merged_at"], times.get(pull["head_ref"], ())
        if not merged_at or any(-DAY_SECONDS < merged_at - at < REACH_SECONDS for at in own):
            yield pull["number"]


def _squash_authors(lookups: Lookups, numbers: Set[int]) -> set[str]:
    """Without a forge, only their other links tell which commits a squashed PR had."""
    pulls = _facts(lookups, "pull", "number", numbers)
    squashes = {pull["merge_sha"] for pull in pulls if pull["merge_sha"] and not pull["commits"]}
    return {record["session_id"] for record in _facts(lookups, "link", "sha", squashes)}


def _folders_in_mind(session: SessionDigest, tops: Set[str], defaults: Set[str]) -> set[str]:
    """Folded, those that it worked in or named. Nothing is built in a checkout of a default branch."""
    home, launches = session.cwd or "", session.activity.launches
    calls = [*session.activity.calls(), *(launch.call for launch in launches)]
    folders = {home, *tops, *session.activity.directories, *(call.cwd or home for call in calls)}
    named = {posixpath.dirname(file) for launch in launches for file in launch.files}
    at_home = {
        call.branch or session.branch for call in calls if paths.is_within(call.cwd or home, home)
    }
    if session.branch and at_home | {session.branch} <= defaults:
        folders = {folder for folder in folders if not paths.is_within(home, folder)}
    return set(map(paths.fold, folders | named))


def _hashes_in_mind(session: SessionDigest) -> set[str]:
    """Those that it started from, named or saw."""
    named = [session.commit, *(target.sha for _, target in session.activity.mentions)]
    named += (each.sha for each in session.activity.sightings)
    return set(filter(None, named))


def _branches_in_mind(session: SessionDigest) -> set[str]:
    """Those that it was on, named or saw."""
    named = [target.branch for _, target in session.activity.mentions]
    named += (each.branch for each in session.activity.sightings)
    return branches_of(session).union(filter(None, named))


def _default_branches(lookups: Lookups) -> set[str]:
    return {record["default_branch"] for record in lookups.known.facts.all("clone")}


def _pulls_with(lookups: Lookups, shas: Set[str]) -> set[int]:
    found = (r for field in ("commits", "merge_sha") for r in _facts(lookups, "pull", field, shas))
    return {record["number"] for record in found}


def _hashes(commits: ByRepo) -> set[str]:
    return {sha for of_repo in commits.values() for sha in of_repo}


def _facts(lookups: Lookups, kind: str, field: str, values: Iterable[object]) -> list[Record]:
    return oldest_first(lookups.facts(kind, field, values))
