"""Placing sessions whose directory is gone, or was on another machine, by what they did there.

There are three kinds of evidence, from the surest to the weakest: `by_what_was_seen`, `by_lines` and
`by_circumstances`. Each is weighed for all repositories before the next.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence, Set
from functools import cache
from typing import NamedTuple

from hindlog.base import paths
from hindlog.linking.history.commits import Commit
from hindlog.linking.match.candidates import Nearby, Repository, hashes_listed
from hindlog.linking.match.claims.matcher import HALF_A_LINE
from hindlog.linking.match.commit_calls import HASH, LISTED
from hindlog.linking.match.findings import (
    CommitFindings,
    SessionFinding,
)
from hindlog.linking.match.placements import (
    BRANCH,
    CERTAIN,
    DIRECTORY,
    HASHES,
    LINES,
    NEIGHBOUR,
    PARENT_FOLDER,
    REMOTE,
    STRENGTH,
    Placements,
)
from hindlog.linking.match.trees import KnownTrees, Tree
from hindlog.linking.sessions.activity import SessionDigest
from hindlog.linking.sessions.agent_traces import INSTRUCTION_FILES
from hindlog.linking.sessions.subjects import is_telling
from hindlog.linking.times import (
    DAY_SECONDS,
)

_FIRM = (*CERTAIN, LINES)
"""The kinds of evidence that are more than circumstances."""
_PLAIN_WEIGHT = 5
"""Five full lines are not the same in two projects by chance."""
_TELLING_BRANCH_CHARS = 12
_TELLING_HASH_CHARS = 13
"""One short hash may be in a repository by chance. Two, or a long one, are not."""
# Files that most projects have, often with the same lines.
_EVERYWHERE = re.compile(
    r"(?:readme|licen[sc]e|copying|changelog|contributing|code_of_conduct|security)\b.*"
    rf"|(?:{INSTRUCTION_FILES})\b.*"
    r"|\.\w*(?:ignore|attributes|config)|.*[.-]lock(?:\.\w+)?|go\.sum|tsconfig.*",
    re.IGNORECASE,
)
# Files in which a line or two, such as a version, are often the same.
_MANIFESTS = re.compile(
    r"(?:package|composer|manifest|settings)\.json|.*\.(?:toml|ya?ml|gradle|kts|csproj)|go\.mod"
    r"|requirements.*|pom\.xml|gemfile|dockerfile|makefile|version.*",
    re.IGNORECASE,
)


class RepoEvidence(NamedTuple):
    """What is known of one repository that can tie a session to it."""

    repo: str
    names: Set[str]
    """Its name, its former names and those of its remotes."""
    found: Sequence[tuple[Commit, CommitFindings]]
    branches: Set[str]
    """Without `main` and its like, which every repository has."""
    parents: Mapping[str, str]
    """For directories that are gone, the working tree that they lay in."""


class Placer:
    """Adds to `placements` what each kind of evidence shows of one period's `sessions`.

    Those that are `waiting` are placed only `by_what_was_seen`.
    """

    def __init__(
        self,
        placements: Placements,
        sessions: Mapping[str, SessionDigest],
        trees: KnownTrees,
        waiting: Set[str],
    ) -> None:
        self._placements = placements
        self._sessions = sessions
        self._ready = {each: sessions[each] for each in sessions if each not in waiting}
        self._known_trees = trees

    def own_trees(self) -> Iterator[tuple[Tree, str, str]]:
        """Where the sessions have been placed so far, as `KnownTrees.add` takes it."""
        for session_id, session in self._sessions.items():
            for repo, placement in self._placements.of(session_id).items():
                for top in filter(paths.is_particular, placement.directories):
                    yield (session.host, top), repo, placement.placed_by

    def _trees(self, strengths: Collection[str]) -> Callable[[Tree], set[str]]:
        """Gives the repositories that sessions have by now found in a directory, by such evidence."""
        own = defaultdict(set)
        for tree, repo, placed_by in self.own_trees():
            if placed_by in strengths:
                own[tree].add(repo)
        return cache(lambda tree: own[tree] | self._known_trees.repos_at(tree, strengths))

    def by_what_was_seen(self, repository: Repository, nearby: Nearby) -> None:
        """By a remote that a session named, or by commits that it made or listed."""
        placements, repo, names = self._placements, repository.name, repository.names
        texts = hashes_listed(self._sessions)
        hashes = {commit.sha[:7]: commit.sha for commit in nearby.candidates.with_hashes(texts)}

        def is_known(text: str | None) -> bool:
            return bool(text and hashes.get(text[:7], "").startswith(text))

        for session_id, session in self._sessions.items():
            if session.remote in names or is_known(session.commit):
                how = REMOTE if session.remote in names else HASHES
                self._offer(session_id, repo, how, session.cwd)
            activity = session.activity
            seen = [(where, REMOTE) for name, where in activity.remotes if name in names]
            seen += [
                (each.call.cwd or "", REMOTE)
                for each in activity.mentions
                if each.target.verb in ("create", "link") and each.target.repo in names
            ]
            listed = [(text, where) for text, where in activity.hashes if is_known(text)]
            if sum(map(len, {text for text, _ in listed})) >= _TELLING_HASH_CHARS:
                seen += [(where, HASHES) for _, where in listed]
            for where, how in sorted(set(seen)):
                # One clone may fetch from another repository, or share history with it.
                if not placements.of(session_id) or (
                    where and not placements.is_elsewhere(session_id, repo, where, names)
                ):
                    self._offer(session_id, repo, how, where)
        made = ((nearby.commits[sha], each) for sha, calls in nearby.made.items() for each in calls)
        for commit, (session_id, call, how) in made:
            if session_id not in self._sessions:
                continue
            sure = how != LISTED and is_telling(commit.subject) and call.timed
            if how == HASH or (
                sure and not placements.is_elsewhere(session_id, repo, call.cwd or "", names)
            ):
                self._offer(session_id, repo, HASHES, call.cwd)

    def by_lines(self, repositories: Sequence[RepoEvidence]) -> None:
        """Place each working tree in the repository whose commits have most of its lines.

        Several repositories may have got the same change. If `shop` has 30 of a session's lines and
        `blog` 10, the tree is shop's. With 30 and 20 it is in doubt, and goes where other sessions
        in that directory were placed. If there are none, it goes to both. A doubt that was settled
        stays so, whatever others find there later.
        """
        doubtful = self.by_plain_lines(repositories)
        trees = self._trees(_FIRM)
        for session_id, top, best, most in doubtful:
            if any(self._placements.holds(session_id, repo, top, _FIRM) for repo in best):
                continue
            usual = trees((self._sessions[session_id].host, top)) or best
            chosen = best & usual
            if not chosen and most >= _PLAIN_WEIGHT:
                chosen = best
            for repo in chosen:
                self._placements.add(session_id, repo, LINES, [top])

    def by_plain_lines(
        self, repositories: Sequence[RepoEvidence]
    ) -> list[tuple[str, str, set[str], float]]:
        """Returns the rest: a session, its tree, the repositories in question, and the most weight."""
        weights: dict[tuple[str, str], dict[str, float]] = defaultdict(lambda: defaultdict(float))
        for evidence in repositories:
            for finding in self._telling(evidence):
                weights[finding.session_id, finding.top][evidence.repo] += finding.fitting
        doubtful = []
        for (session_id, top), each in sorted(weights.items()):
            most = max(each.values())
            best = {repo for repo, weight in each.items() if weight > most / 2}
            if len(best) == 1 and most >= _PLAIN_WEIGHT:
                self._placements.add(session_id, best.pop(), LINES, [top])
            else:
                doubtful.append((session_id, top, best, most))
        return doubtful

    def _telling(self, evidence: RepoEvidence) -> Iterator[SessionFinding]:
        """The findings that are large enough to place a working tree in the repository."""
        placements, repo = self._placements, evidence.repo
        for commit, findings in evidence.found:
            for finding in findings.sessions:
                session_id, top = finding.session_id, finding.top
                session = self._ready.get(session_id)
                if not (session and top and _speaks_for_itself(finding, findings, commit)):
                    continue
                # If this much is the same, a remote of another name may be a former one or a mirror.
                plain = finding.fitting >= max(_PLAIN_WEIGHT, findings.weight / 2)
                if not placements.is_elsewhere(
                    session_id, repo, top, evidence.names, by_remote=not plain
                ) or (plain and placements.is_inside_another(session_id, repo, top)):
                    yield finding

    def by_circumstances(self, repositories: Sequence[RepoEvidence]) -> None:
        """By branches, and by where directories lay. This never overrules other evidence."""
        placements, trees = self._placements, self._trees(_FIRM)
        for evidence in repositories:
            for finding in (each for _, findings in evidence.found for each in findings.sessions):
                session, top = self._ready.get(finding.session_id), finding.top
                if session and not placements.holds(session.session_id, evidence.repo, top):
                    usual = trees((session.host, top))
                    if top and self._is_free(session, evidence, top, usual):
                        self._by_small_finding(session, evidence, finding, usual)
        for session_id, session in self._ready.items():
            if (cwd := session.cwd) and not placements.of(session_id):
                usual = trees((session.host, cwd))
                free = [each for each in repositories if self._is_free(session, each, cwd, usual)]
                named = [each for each in free if session.branch in each.branches]
                around = [
                    each
                    for each in free
                    if cwd in each.parents and "worktree" in cwd[len(each.parents[cwd]) :]
                ]
                if len(named) == 1 and len(session.branch or "") >= _TELLING_BRANCH_CHARS:
                    placements.add(session_id, named[0].repo, BRANCH, [cwd])
                elif around:
                    placements.add(session_id, around[0].repo, PARENT_FOLDER, [cwd])
        self._by_neighbours({evidence.repo: evidence.names for evidence in repositories})

    def _is_free(
        self, session: SessionDigest, evidence: RepoEvidence, top: str, usual: Set[str]
    ) -> bool:
        """Whether nothing gives a directory to another repository.

        `usual` are the repositories that other sessions found there.
        """
        where = (session.session_id, evidence.repo, top)
        return (not usual or evidence.repo in usual) and not (
            self._placements.is_taken(*where)
            or self._placements.is_elsewhere(*where, evidence.names)
        )

    def _by_small_finding(
        self,
        session: SessionDigest,
        evidence: RepoEvidence,
        finding: SessionFinding,
        usual: Set[str],
    ) -> None:
        """Accept a finding that is too small to place its working tree, if circumstances agree.

        Say that a session in the deleted `/tmp/fix` wrote one line that a commit has. That places
        it if it was on one of the repository's branches, or if other sessions in `/tmp/fix` were
        placed in the repository.
        """
        repo, parents, top = evidence.repo, evidence.parents, finding.top
        ran = [each for each in (session.cwd, *session.activity.directories) if each]
        ran_inside = next((each for each in ran if paths.is_within(each, top)), None)
        is_known_top = top in ran or top in parents or repo in usual
        # A file above the working tree, such as ~/.gitignore, may have a namesake in it.
        if not is_known_top and (not finding.weight or paths.is_home(top)):
            return
        how = None
        if placement := self._placements.of(session.session_id).get(repo):
            if placement.placed_by == DIRECTORY and ran_inside and ran_inside not in parents:
                return  # its working trees were seen on disk, and this is none of them
            # It may have started in a subfolder, or made itself a worktree.
            is_nested = any(paths.is_within(top, known) for known in placement.directories)
            is_apart = not is_nested or "worktree" in top
            is_worktree = top in parents or repo in usual or (finding.fitting and is_apart)
            if (ran_inside and not is_nested) or (is_worktree and finding.weight):
                how = placement.placed_by
        elif ran_inside and evidence.branches & {session.branch, *session.activity.branches}:
            how = BRANCH
        elif ran_inside and top in parents:
            how = PARENT_FOLDER
        elif usual == {repo}:
            how = NEIGHBOUR
        if how:
            self._placements.add(session.session_id, repo, how, [top])

    def _by_neighbours(self, names: Mapping[str, Set[str]]) -> None:
        """Place each session that is left where others of its machine and directory were placed."""
        placements, trees = self._placements, self._trees(STRENGTH)
        for session_id, session in self._ready.items():
            if placements.of(session_id):
                continue
            top = session.cwd or ""
            # Go up to a known working tree. A folder of worktrees may hold several projects.
            while not trees((session.host, top)):
                if "worktree" in top or not paths.is_particular(top):
                    break
                top = top.rpartition("/")[0]
            if len(found := trees((session.host, top))) == 1:
                [repo] = found
                if not placements.is_elsewhere(session_id, repo, top, names.get(repo, {repo})):
                    placements.add(session_id, repo, NEIGHBOUR, [top])

    def _offer(self, session_id: str, repo: str, placed_by: str, directory: str | None) -> None:
        """Place a session. `directory` may be a subfolder, so a known top around it is preferred."""
        placement = self._placements.of(session_id).get(repo)
        tops = placement.directories if placement else ()
        is_new = directory and not any(paths.is_within(directory, top) for top in tops)
        self._placements.add(
            session_id, repo, placed_by, [directory] if directory and is_new else []
        )


def _speaks_for_itself(finding: SessionFinding, findings: CommitFindings, commit: Commit) -> bool:
    """Whether the lines show the repository: they are not chance, nor what all projects have."""
    share = finding.fitting / (findings.weight or 1)
    if all(_EVERYWHERE.fullmatch(posixpath.basename(file)) for file in finding.files):
        # A few sentences that were committed at once are this project's. A whole licence is not.
        at_once = commit.authored_at - finding.last_at < DAY_SECONDS
        prose = any(file.lower().endswith(".md") for file in finding.files)
        return prose and at_once and share >= 0.8 and 2 <= finding.fitting < 40
    if finding.fitting >= _PLAIN_WEIGHT or (finding.fitting >= 1.5 and share >= 0.3):
        return True
    # A single line tells only if it is nearly all of a commit that was made that day.
    names = map(posixpath.basename, finding.files)
    if finding.fitting < HALF_A_LINE or all(map(_MANIFESTS.fullmatch, names)):
        return False
    return share >= 0.8 and commit.authored_at - finding.last_at < DAY_SECONDS
