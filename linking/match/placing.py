"""Deciding which repositories the sessions of one period worked in, from the surest evidence down."""

from collections.abc import Mapping, Sequence, Set
from typing import NamedTuple

from hindlog.linking.digests.roster import Period
from hindlog.linking.lookups import Lookups
from hindlog.linking.match.candidates import Nearby
from hindlog.linking.match.habits import Lessons, learn
from hindlog.linking.match.incremental import IncrementalMatcher
from hindlog.linking.match.placements import DIRECTORY, NEIGHBOUR, Placements
from hindlog.linking.match.placer import Placer, RepoEvidence
from hindlog.linking.match.trees import KnownTrees


class Visit(NamedTuple):
    """A session ran or edited in working trees that are on this machine now."""

    session_id: str
    repo: str
    tops: list[str]


class OnDisk(NamedTuple):
    """What this machine's folders tell of one period's sessions."""

    visits: list[Visit]
    parents: dict[str, dict[str, str]]
    """By repository, for directories that are gone, the working tree that they lay in."""


def place_period(
    period: Period,
    on_disk: OnDisk,
    matchers: Sequence[IncrementalMatcher],
    branches: Mapping[str, Set[str]],
    inputs: object,
    lookups: Lookups,
) -> dict[str, Lessons]:
    """Save the placements as facts. `branches`, and what is returned, are by repository.

    `inputs` change when the repositories do.
    """
    sessions = lookups.sessions(period.session_ids)
    placements = Placements(lookups, sessions)
    trees = KnownTrees(lookups, inputs)
    placer = Placer(placements, sessions, trees)
    repositories = {each.repository.name: each.repository for each in matchers}
    nearby = {name: Nearby(lookups, each, sessions) for name, each in repositories.items()}

    def evidence() -> list[RepoEvidence]:
        return [
            RepoEvidence(
                name,
                each.names,
                nearby[name].found(),
                branches[name],
                on_disk.parents.get(name, {}),
            )
            for name, each in repositories.items()
        ]

    from_other_machines = []
    for session_id, repo, tops in on_disk.visits:
        if sessions[session_id].host in (None, lookups.known.facts.host):
            placements.add(session_id, repo, DIRECTORY, tops)
        else:  # on its own machine, that path may have held something else
            from_other_machines += [(session_id, repo, top) for top in tops]
    for name, repository in repositories.items():
        placer.by_what_was_seen(repository, nearby[name])
    placer.by_lines(evidence())
    rematched = [
        _match_without_outsiders(each, nearby[each.repository.name], placements, lookups)
        for each in matchers
    ]
    if any(rematched):
        placer.by_lines(evidence())
    for session_id, repo, top in from_other_machines:
        names = repositories[repo].names if repo in repositories else {repo}
        is_taken = placements.is_taken(session_id, repo, top)
        if not is_taken and not placements.is_elsewhere(session_id, repo, top, names):
            placements.add(session_id, repo, NEIGHBOUR, [top])
    placer.by_circumstances(evidence())
    placements.save()
    trees.add(placer.own_trees())
    return {name: learn(nearby[name], name, sessions, placements) for name in repositories}


def _match_without_outsiders(
    matcher: IncrementalMatcher, nearby: Nearby, placements: Placements, lookups: Lookups
) -> bool:
    """Match again the commits that were credited to work in another repository.

    Edits are found by the ending of their path. So if two projects get the same change to
    `ci.yml`, the first match may credit the other project's session. That shows only once the
    sessions are placed. Returns False if there is no such commit.
    """

    def is_outside(session_id: str, top: str) -> bool:
        return placements.is_taken(session_id, matcher.repository.name, top)

    miscredited = [
        commit.sha
        for commit, findings in nearby.found()
        if any(f.weight and is_outside(f.session_id, f.top) for f in findings.sessions)
    ]
    if miscredited:
        matcher.again(miscredited, is_outside)
        nearby.read_findings(lookups.db)
    return bool(miscredited)
