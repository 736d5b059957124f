"""The gates `reviewed` and `explained`, and all five for a list of PRs.

A reason quotes nothing from a transcript but a file's name, so it needs no cutting.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from hindlog.answers.review.activity import (
    HELD_COMMITS,
    Activity,
    Commit,
    Key,
    read_activities,
    without_squash,
)
from hindlog.answers.review.forge import Pull, forge_gates, read_forges
from hindlog.answers.review.model import NO_SESSION, FileDiff, Gate, Gates, State
from hindlog.answers.review.tested import tested
from hindlog.base.config import Config
from hindlog.base.text import counted
from hindlog.store.tables.query import Tables
from hindlog.store.tables.sql import one_of

_EXPLAINED_PERCENT = 80


def gates_of_pulls(tables: Tables, pulls: Collection[Pull]) -> dict[Pull, Gates]:
    """Without git, and with as many queries for fifty PRs as for one.

    The links count the lines of generated files and prose too. Where those may be why `explained`
    or `tested` falls short, it is unknown here, and the PR's own review decides.
    """
    keys = {pull: Key(*pull) for pull in pulls}
    activities, forges = read_activities(tables, list(keys.values())), read_forges(tables, pulls)
    commits, wanted = commits_of_pulls(tables, pulls), explained_percent()
    gates = {}
    for pull, key in keys.items():
        activity, own = activities[key], commits[pull]
        gates[pull] = Gates(
            tested(activity, own),
            reviewed(activity, own),
            explained_by_links(activity, own, wanted),
            *forge_gates(forges.get(pull), has_pull=True),
        )
    return gates


def explained_percent() -> int:
    return Config().percent("explained_percent", _EXPLAINED_PERCENT)


def commits_of_pulls(tables: Tables, pulls: Collection[Pull]) -> Mapping[Pull, list[Commit]]:
    commits = defaultdict(list)
    for repo, number, sha, copies, *rest in tables.rows(
        f"""SELECT repo, number, last(sha ORDER BY on_default_branch, committed_at, sha), list(sha),
            min(authored_at) AS first_at, max(committed_at),
            coalesce(bool_and(sha = merge_sha AND authored_at > merged_at - INTERVAL 1 MINUTE), false)
        FROM ({HELD_COMMITS}) JOIN commits USING (repo, sha) JOIN pull_requests USING (repo, number)
        WHERE {one_of("repo", (repo for repo, _ in pulls))} AND NOT is_merge
            AND {one_of("number", (number for _, number in pulls))}
        GROUP BY repo, number, coalesce(original_sha, sha) ORDER BY first_at"""
    ):
        commits[repo, number].append(Commit(sha, frozenset(copies), *rest))
    return commits


def reviewed(activity: Activity, commits: Sequence[Commit], files: Sequence[FileDiff] = ()) -> Gate:
    reviewers = activity.reviews()
    if not reviewers:
        return Gate(State.FAIL, "No other session reviewed it.") if activity.parts else NO_SESSION
    who = "Another session" if len(reviewers) == 1 else f"{len(reviewers)} other sessions"
    own = without_squash(commits)
    seen = [commit for commit in own if _is_seen(activity, commit)]
    # With none, only the PR as a whole has the link.
    what = "it" if len(seen) in (0, len(own)) else f"{len(seen)} of its {len(own)} commits"
    fixers = reviewers.keys() & activity.parts.keys()
    reason = f"{who} reviewed {what}" + (" and made changes" if fixers else "")
    # Small fixes after a review are usual. A review of the lesser part is not one of the change.
    added = _added_lines(activity, own, files)
    unseen = sum(added[commit] for commit in own if seen and commit not in seen)
    for commit in seen or own:
        if not activity.links_to(commit, "reviewer"):  # nobody reviews their own lines
            unseen += sum(n for name, n in activity.lines_by(commit).items() if name in fixers)
    if unseen * 2 > sum(added.values()):
        return Gate(State.UNKNOWN, f"{reason}. Most of its lines came later.")
    return Gate(State.PASS, f"{reason}.")


def _is_seen(activity: Activity, commit: Commit) -> bool:
    authors = activity.links_to(commit, "author")
    return bool(activity.links_to(commit, "reviewer")) or any(x["review_turn"] for x in authors)


def _added_lines(
    activity: Activity, commits: Sequence[Commit], files: Sequence[FileDiff]
) -> dict[Commit, float]:
    """Links count them. The commits that have no author share the lines that no session explains."""
    known = {commit: lines[1] for commit in commits if (lines := activity.lines_of(commit))}
    each = sum(file.lines_unexplained for file in files) / max(1, len(commits) - len(known))
    return {commit: known.get(commit, each) for commit in commits}


def explained(files: Sequence[FileDiff], wanted: int) -> Gate:
    known = sum(file.lines_explained for file in files)
    total = known + sum(file.lines_unexplained for file in files)
    aside = ", generated files aside" if any(file.is_generated for file in files) else ""
    if total:
        return _by_share(known, total, wanted, aside)
    if any(file.removed_unexplained or file.is_binary for file in files if not file.is_generated):
        return Gate(
            State.UNKNOWN, f"It adds no lines{aside}, and no session made its other changes."
        )
    return Gate(State.PASS, f"It adds no lines to explain{aside}.")


def explained_by_links(activity: Activity, commits: Sequence[Commit], wanted: int) -> Gate:
    if not activity.parts:
        return NO_SESSION
    squashes = [commit for commit in commits if commit.is_squash]
    known = total = 0
    for commit in squashes or commits:
        if not (lines := activity.lines_of(commit)):
            return Gate(
                State.UNKNOWN, "Some of its commits have no session, and the diff was not read."
            )
        known, total = known + lines[0], total + lines[1]
    if not total:
        return Gate(State.UNKNOWN, "Its lines are not counted, and the diff was not read.")
    gate = _by_share(known, total, wanted)
    if gate.state is State.PASS:
        return gate
    return Gate(State.UNKNOWN, f"{gate.reason} The rest may be generated: the diff was not read.")


def _by_share(known: int, total: int, wanted: int, aside: str = "") -> Gate:
    share = known * 100 // total  # rounded down, so that 100% means all
    reason = f"Sessions wrote {known:,} of its {counted(total, 'added line')} ({share}%){aside}"
    if share >= wanted:
        return Gate(State.PASS, f"{reason}.")
    return Gate(State.FAIL, f"{reason}; {wanted}% is required.")
