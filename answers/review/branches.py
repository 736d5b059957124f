"""A clone's branches, and where each left the branch that it goes into."""

from datetime import UTC, datetime

from hindlog.answers.review.model import Branch
from hindlog.answers.why.repositories import UnknownTarget
from hindlog.answers.why.targets import revision
from hindlog.linking.git.read import Git, Location
from hindlog.linking.history.clones import Clone
from hindlog.store.tables.query import Tables
from hindlog.store.tables.sql import one_of


class NoBase(UnknownTarget):
    """There is nothing to compare a branch with."""

    def __init__(self, problem: str) -> None:
        super().__init__(f"{problem} Name a branch, a PR or A..B, or give --base.")
        self.problem = problem


def current_branch(location: Location) -> str | None:
    name = Git(location).text("symbolic-ref", "--quiet", "HEAD", check=False).strip()
    return name.removeprefix("refs/heads/") or None


def branch_tip(location: Location, name: str) -> str | None:
    """Of a local branch, else of `origin/tax`, else of the one that a remote has by that name."""
    return next(iter(_tips(location, name)), None)


def _tips(location: Location, name: str) -> list[str]:
    listed = Git(location).lines(
        "for-each-ref", "--format=%(refname) %(objectname)", "refs/heads", "refs/remotes"
    )
    tips = []
    for ref, sha in (line.split(" ") for line in listed):
        _, kind, short = ref.split("/", 2)
        if name in (ref, short) or (kind == "remotes" and short.partition("/")[2] == name):
            tips.append(sha)
    return tips


def base_of(location: Location, tip: str, base: str | None, branch: str | None = None) -> str:
    """The commit at which `tip` left `base`, by default the default branch. Raises NoBase.

    If it has been merged since, it is where it left the base as that was before the merge. On the
    default branch itself, it is what the remote has.
    """
    git, name = Git(location), branch or tip[:8]
    if not (base := base or Clone.read(git).default_branch):
        raise NoBase(f"{location.top} has no base branch, such as main.")
    tips = _tips(location, base) or list(filter(None, [revision(location, base)]))
    if base == branch:
        if not (tips := tips[1:]) or tip in tips:
            raise NoBase(
                f"There is no base branch to compare {name} with: it is the base branch itself, "
                f"and is not ahead of a remote."
            )
    elif not tips:
        raise NoBase(f"{location.top} has no base branch called {base}.")
    if not (start := git.text("merge-base", tip, *tips, check=False).strip()):
        raise NoBase(f"{name} shares no history with the base branch {base}.")
    if start != tip:
        return start
    for each in tips:
        if before := _before_merge(git, tip, each):
            return git.text("merge-base", tip, before).strip()
    raise NoBase(f"{name} has no commit that the base branch {base} lacks.")


def _before_merge(git: Git, tip: str, base: str) -> str | None:
    """The base's last commit without `tip`. None if `tip` is on the base's own line."""
    holders = set(git.lines("rev-list", "--ancestry-path", f"{tip}..{base}"))
    line = [
        row.split()
        for row in git.lines("rev-list", "--first-parent", "--parents", f"{tip}..{base}")
    ]
    first = next((shas for shas in reversed(line) if shas[0] in holders), None)
    return first[1] if first and first[1] != tip else None


def open_branches(tables: Tables, repo: str, location: Location, most: int = 50) -> list[Branch]:
    """The latest first. A branch whose last commit was squashed or rebased in is not open."""
    git = Git(location)
    clone = Clone.read(git)
    fields = "%(refname)%00%(objectname)%00%(committerdate:unix)%00%(subject)"
    unmerged = [f"--no-merged={sha}" for sha in clone.default_tips()]
    listed = git.lines(
        "for-each-ref", f"--format={fields}", "--sort=-committerdate", *unmerged, "refs/heads"
    )
    rows = [row for line in listed if (row := line.split("\0", 3))[0] in clone.refs]
    here, tips = one_of("repo", [repo]), [sha for _, sha, _, _ in rows]
    merged = tables.rows(
        f"""SELECT sha FROM pr_commits JOIN pull_requests USING (repo, number)
        WHERE {here} AND state = 'merged' AND {one_of("sha", tips)}"""
    )
    pulls = dict(
        tables.rows(f"SELECT head_ref, number FROM pull_requests WHERE {here} AND state = 'open'")
    )
    branches = []
    for ref, sha, seconds, subject in rows:
        name = ref.removeprefix("refs/heads/")
        if (sha,) not in merged and name != clone.default_branch:
            committed_at = datetime.fromtimestamp(min(int(seconds or 0), 1 << 37), UTC)
            branches.append(Branch(name, sha, subject, committed_at, pulls.get(name)))
    return branches[:most]
