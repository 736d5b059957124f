"""Which repositories a session worked in, and where their working trees were.

A directory that still exists tells by itself. One that is gone, or was on another machine, is
placed by what the session saw or wrote there. A placing lasts: the evidence may not.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field

from hindlog.linking import paths
from hindlog.linking.activity import Session
from hindlog.linking.commit_calls import HASH, LISTED, Made, is_telling
from hindlog.linking.facts import Facts
from hindlog.linking.history import Commit
from hindlog.linking.matcher import DAY_SECONDS, Finding, Findings

DIRECTORY, REMOTE, HASHES, LINES = "directory", "remote", "hashes", "lines"
BRANCH, PARENT_FOLDER, NEIGHBOUR, GIVEN = "branch", "parent_folder", "neighbour", "given"
STRENGTH = (DIRECTORY, REMOTE, HASHES, LINES, BRANCH, PARENT_FOLDER, NEIGHBOUR, GIVEN)

_PLAIN_WEIGHT = 5
_CERTAIN = (DIRECTORY, REMOTE, HASHES)
# Files that most projects have, often with the same lines.
_EVERYWHERE = re.compile(
    r"(?:readme|licen[sc]e|copying|changelog|contributing|code_of_conduct|security|agents|claude)\b.*"
    r"|\.\w*(?:ignore|attributes|config)|.*[.-]lock(?:\.\w+)?|go\.sum|tsconfig.*",
    re.IGNORECASE,
)


@dataclass
class Place:
    placed_by: str
    directories: set[str] = field(default_factory=set)


class Places:
    def __init__(self, facts: Facts, sessions: Mapping[str, Session]) -> None:
        self._facts = facts
        self._sessions = sessions
        self._known: dict[str, dict[str, Place]] = defaultdict(dict)
        self._changed: set[tuple[str, str]] = set()
        for record in facts.all("place"):
            if record["session_id"] in sessions and record["placed_by"] in STRENGTH:
                self.add(*(record[k] for k in ("session_id", "repo", "placed_by", "directories")))
        self._changed.clear()

    def of(self, session_id: str) -> Mapping[str, Place]:
        """By repository."""
        return self._known.get(session_id, {})

    def add(self, session_id: str, repo: str, placed_by: str, directories: Iterable[str]) -> None:
        place = self._known[session_id].get(repo)
        before = place and (place.placed_by, len(place.directories))
        place = self._known[session_id].setdefault(repo, Place(placed_by))
        place.placed_by = min(place.placed_by, placed_by, key=STRENGTH.index)
        place.directories.update(directories)
        if before != (place.placed_by, len(place.directories)):
            self._changed.add((session_id, repo))

    def save(self) -> None:
        for session_id, repo in sorted(self._changed):
            place = self._known[session_id][repo]
            said = {"placed_by": place.placed_by, "directories": sorted(place.directories)}
            self._facts.put("place", repo=repo, session_id=session_id, **said)
        self._changed.clear()

    def holds(self, session_id: str, repo: str, top: str) -> bool:
        """Whether this is a working tree of the repository. An empty `top` stands for any."""
        place = self.of(session_id).get(repo)
        return bool(place and (not top or paths.fold(top) in map(paths.fold, place.directories)))

    def is_elsewhere(
        self, session_id: str, repo: str, path: str, names: Set[str], *, by_remote: bool = True
    ) -> bool:
        """Whether a path is known to have been in another repository."""
        holders = [
            (len(top), other == repo)
            for other, place in self.of(session_id).items()
            if other == repo or place.placed_by in _CERTAIN
            for top in place.directories
            if paths.is_within(path, top)
        ]
        if holders:
            return not max(holders)[1]
        session = self._sessions[session_id]
        if not (by_remote and session.remote and session.cwd) or repo.startswith("local/"):
            return False
        near = paths.is_within(path, session.cwd) or paths.is_within(session.cwd, path)
        # A fork has another owner, but mostly the same name.
        return near and posixpath.basename(session.remote) not in map(posixpath.basename, names)

    def by_what_was_seen(
        self,
        repo: str,
        names: Set[str],
        commits: Mapping[str, Commit],
        made: Mapping[str, list[Made]],
    ) -> None:
        """Place sessions by a remote that they named, or by commits that they made or listed."""
        hashes = {sha[:7]: sha for sha in commits}
        for session in self._sessions.values():
            activity, start = session.activity, [session.cwd] if session.cwd else []
            known = [
                text
                for text in {session.commit or "", *activity.hashes}
                if text and hashes.get(text[:7], "").startswith(text)
            ]
            # A remote or a hash may have come from a visit to another directory.
            stayed = all(paths.is_within(each, session.cwd or "") for each in activity.directories)
            free = not self.of(session.session_id)
            opened = [
                m.target.repo for m in activity.mentions if m.target.verb in ("create", "link")
            ]
            if session.remote in names or (free and names & {*activity.remotes, *opened}):
                self._offer(session, repo, REMOTE, start if stayed or session.remote else [])
            elif session.commit in known or (free and sum(map(len, known)) > 12):
                self._offer(session, repo, HASHES, start if stayed or session.commit else [])
        for sha, calls in made.items():
            for session_id, call, how in calls:
                sure = how != LISTED and is_telling(commits[sha].subject) and call.timed
                if how == HASH or (
                    sure and not self.is_elsewhere(session_id, repo, call.cwd or "", names)
                ):
                    self._offer(
                        self._sessions[session_id], repo, HASHES, [call.cwd] if call.cwd else []
                    )

    def by_what_was_written(
        self,
        repo: str,
        names: Set[str],
        found: Iterable[tuple[Commit, Findings]],
        branches: Set[str],
        parents: Mapping[str, str],
    ) -> None:
        """`parents` has, for directories that are gone, the working tree that they lay in."""
        later: list[tuple[Session, Finding]] = []
        for commit, findings in found:
            for finding in findings.sessions:
                session = self._sessions.get(finding.session_id)
                if not session or self.holds(finding.session_id, repo, finding.top):
                    continue
                top = finding.top or session.cwd or ""
                # A remote of another name may be a former one or a mirror, if this much is the same.
                plain = finding.fitting >= max(_PLAIN_WEIGHT, findings.weight / 2)
                if top and not self.is_elsewhere(
                    session.session_id, repo, top, names, by_remote=not plain
                ):
                    if finding.top and _speaks_for_itself(finding, findings, commit):
                        self.add(session.session_id, repo, LINES, [top])
                    elif finding.top:
                        later.append((session, finding))
        for session, finding in later:
            ran = [d for d in (session.cwd, *session.activity.directories) if d]
            inside = [each for each in ran if paths.is_within(each, finding.top)]
            place = self.of(session.session_id).get(repo)
            if not inside or (place and place.placed_by == DIRECTORY and inside[0] not in parents):
                continue
            if place:  # it may have started in a subfolder
                nested = any(paths.is_within(finding.top, top) for top in place.directories)
                if not nested or (finding.top in parents and finding.weight):
                    self.add(session.session_id, repo, place.placed_by, [finding.top])
            elif not branches.isdisjoint([session.branch, *session.activity.branches]):
                self.add(session.session_id, repo, BRANCH, [finding.top])
            elif finding.top in parents:
                self.add(session.session_id, repo, PARENT_FOLDER, [finding.top])
        for session in self._sessions.values():
            if session.cwd and not self.of(session.session_id):
                if self.is_elsewhere(session.session_id, repo, session.cwd, names):
                    continue
                if session.branch in branches and len(session.branch or "") >= 12:
                    self.add(session.session_id, repo, BRANCH, [session.cwd])
                elif (
                    session.cwd in parents
                    and "worktree" in session.cwd[len(parents[session.cwd]) :]
                ):
                    self.add(session.session_id, repo, PARENT_FOLDER, [session.cwd])

    def by_neighbours(self, names: Mapping[str, Set[str]]) -> None:
        """Place what is left where other sessions of its machine and directory were placed."""
        repos: dict[tuple[str | None, str], set[str]] = defaultdict(set)
        for session_id, places in self._known.items():
            for repo, place in places.items():
                # Containers put any project in /app or /workspace.
                for top in (top for top in place.directories if top.count("/") > 1):
                    repos[self._sessions[session_id].host, top].add(repo)
        for session in self._sessions.values():
            top = "" if self.of(session.session_id) else session.cwd or ""
            while top.count("/") > 1 and (session.host, top) not in repos:
                top = top.rpartition("/")[0] if "worktree" not in top else ""
            if len(found := repos.get((session.host, top), set())) == 1:
                [repo] = found
                if not self.is_elsewhere(session.session_id, repo, top, names.get(repo, {repo})):
                    self.add(session.session_id, repo, NEIGHBOUR, [top])

    def _offer(self, session: Session, repo: str, placed_by: str, directories: list[str]) -> None:
        """A directory that the session ran in is only a guess at the top of the working tree."""
        place = self.of(session.session_id).get(repo)
        tops = place.directories if place else ()
        new = [d for d in directories if not any(paths.is_within(d, top) for top in tops)]
        self.add(session.session_id, repo, placed_by, new)


def _speaks_for_itself(finding: Finding, findings: Findings, commit: Commit) -> bool:
    """Whether so much is the same that it cannot be chance, or what all projects have."""
    share = finding.fitting / (findings.weight or 1)
    if all(_EVERYWHERE.fullmatch(posixpath.basename(file)) for file in finding.files):
        at_once = commit.authored_at - finding.last_at < DAY_SECONDS
        prose = any(file.lower().endswith(".md") for file in finding.files)
        return prose and at_once and share >= 0.8 and 2 <= finding.fitting < 40
    if finding.fitting >= _PLAIN_WEIGHT or (finding.fitting >= 1.5 and share >= 0.3):
        return True
    return share >= 0.8 and commit.authored_at - finding.last_at < DAY_SECONDS
