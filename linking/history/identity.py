"""Which repository a clone is a clone of, through renames, reused names and shared templates.

A clone with a remote is named after it. One without is `local/` and its first commit, unless it is
a known project that was moved or cloned. A first commit alone never joins two clones, since all
projects that began from one template have the same.
"""

import hashlib
import os
from pathlib import Path

from hindlog.linking.facts.log import Facts
from hindlog.linking.facts.names import RELEASE, RENAME
from hindlog.linking.git.addresses import host_and_path
from hindlog.linking.git.read import Git, GitError, location_at
from hindlog.linking.git.remote import user_identity
from hindlog.linking.history.clones import LOCAL, Clone, Roots
from hindlog.store.segments import Record


def name_of(clone: Clone, roots: Roots, facts: Facts) -> str | None:
    """What the facts call a clone's repository, or would. None if it has no remote and no commit."""
    identity = _Identity(clone, roots, facts)
    before = identity.earlier_record(facts.all("clone"))
    if before:
        return str(before["repo"])
    return identity.named if identity.has_taken_a_name(None) else identity.new_name()


def identify(clone: Clone, roots: Roots, facts: Facts) -> str | None:
    """Remember a clone, and give its repository's name.

    A project begins without a remote, as `local/1a2b...`. Once it has one, a `rename` fact makes it
    `github.com/acme/shop`, and its links move with it. The same happens if the remote is changed.
    But if another clone shows that the former repository goes on, only this clone leaves it.
    """
    identity = _Identity(clone, roots, facts)
    named, before = identity.named, identity.earlier_record(facts.own("clone"))
    repo: str | None
    if named and identity.has_taken_a_name(before):
        facts.release_name(named, facts.name_of(named))
        repo = named
        if before:
            identity.leave(before["repo"])
    elif before and (not named or [named] == before["remotes"][:1]):
        repo = before["repo"]
    elif named and before and before["roots"]:
        repo = identity.change_remote(before, named)
    elif not (repo := identity.new_name()):
        return None
    elif named:
        for former in identity.local_forerunners():
            facts.rename(former, repo)
    for other in facts.own("clone"):
        if other["path"] == clone.path and other["repo"] != repo:
            facts.retract(other)  # the folder now holds another repository
    facts.put(
        "clone",
        repo=repo,
        path=clone.path,
        identities=user_identity(clone.git.location),
        default_branch=clone.default_branch,
        roots=identity.roots,
        remotes=clone.repos,
    )
    return repo


class _Identity:
    def __init__(self, clone: Clone, roots: Roots, facts: Facts) -> None:
        self._clone, self._facts = clone, facts
        self.roots = roots.commits
        self.named = next(iter(clone.repos), None)
        """The repository that its remote stands for."""

    def earlier_record(self, records: list[Record]) -> Record | None:
        """The record of the clone in this folder, unless another history has taken its place."""
        for record in records:
            if record["path"] == self._clone.path and not self._is_unrelated(record):
                return record
        return None

    def new_name(self) -> str | None:
        if self.named:
            return self._facts.name_of(self.named)
        if len(sources := {record["repo"] for record in self._sources()}) == 1:
            return str(sources.pop())
        if not (first := self.roots or sorted(self._clone.shallow_ends())):
            return None
        name = LOCAL + first[0]
        if self._facts.name_of(name) != name or self._others_of(name):
            name += "-" + hashlib.sha256(os.fsencode(self._clone.path)).hexdigest()[:8]
        return self._facts.name_of(name)

    def local_forerunners(self) -> list[str]:
        """The repositories without a remote that this clone, which has one, carries on."""
        return sorted({r["repo"] for r in self._sources() if r["repo"].startswith(LOCAL)})

    def has_taken_a_name(self, before: Record | None) -> bool:
        """Whether the remote has the former name of a renamed repository, yet is another one."""
        facts, named = self._facts, self.named
        if not named or (holder := facts.name_of(named)) == named:
            return False
        if not before:
            others = [r for r in facts.all("clone") if r["repo"] == holder]
            return bool(others) and not any(map(self._continues, others))
        if before["repo"] != holder:
            return False  # it was itself renamed to that, which `change_remote` records
        # Release 0.1.0 took such a clone for the renamed repository.
        renamed_ns = max((r["at_ns"] for r in facts.all(RENAME) if r["former"] == named), default=0)
        others = self._others_of(holder)
        return (
            before["remotes"][:1] == [named]
            and before["at_ns"] > renamed_ns
            and bool(others)
            and all(map(self._is_unrelated, others))
            and not any(record["former"] == named for record in facts.all(RELEASE))
        )

    def change_remote(self, before: Record, named: str) -> str:
        """The clone's first remote is now `named`. Gives its repository's name."""
        facts, former = self._facts, before["repo"]
        if not any(self._stays_behind(other, before) for other in self._others_of(former)):
            facts.rename(former, named)
            return named
        if facts.name_of(named) != former:
            self.leave(former)
        return facts.name_of(named)

    def leave(self, former: str) -> None:
        """Take back what was recorded under `former` about the commits that only this clone has.

        This run records it again under the clone's own name.
        """
        only_here = self._clone.reachable()
        for other in filter(None, map(self._opened, self._others_of(former))):
            only_here -= other.reachable()
        for kind in ("commit", "link", "near_miss", "pull"):
            for record in self._facts.own(kind, former):
                if record.get("sha", record.get("merge_sha")) in only_here:
                    self._facts.retract(record)
        for record in self._facts.own("place", former):
            if self._clone.git.location.main.as_posix() in record["directories"]:
                self._facts.retract(record)

    def _stays_behind(self, other: Record, before: Record) -> bool:
        """Whether another clone of the repository shows that it was not renamed."""
        if (remotes := other["remotes"][:1]) and remotes not in (
            before["remotes"][:1],
            [self.named],
        ):
            return True  # as when two projects were cloned from one template, and then renamed
        clone = self._opened(other)
        if not clone or clone.repos[:1] == [self.named]:
            return False
        return bool(clone.repos) or not (clone.remotes or _are_tied(self._clone, clone))

    def _sources(self) -> list[Record]:
        """The records of the clones that this one is, moved, or was cloned from or to."""
        found = []
        for record in self._facts.all("clone"):
            if not set(record["roots"]) & set(self.roots):
                continue
            other = self._opened(record) if record["path"] != self._clone.path else None
            is_source = _are_tied(self._clone, other) if other else self._continues(record)
            if is_source:
                found.append(record)
        return found

    def _continues(self, record: Record) -> bool:
        """Whether the clone has the history of another, and not only the same beginning.

        It must hold the last commit known on the other's default branch, or be at a known one.
        """
        if self._is_unrelated(record):
            return False
        known = [each for each in self._facts.all("commit") if each["repo"] == record["repo"]]
        landed = [each for each in known if each["on_default_branch"]]
        if not landed or {each["sha"] for each in known} & set(self._clone.default_tips()):
            return True
        last = max(landed, key=lambda each: each["committed_at"])
        return bool(self._clone.git.object_types([last["sha"]]))

    def _is_unrelated(self, record: Record) -> bool:
        """False if either has no known first commit, as a shallow clone."""
        return bool(self.roots and record["roots"]) and not set(self.roots) & set(record["roots"])

    def _others_of(self, repo: str) -> list[Record]:
        clones = self._facts.all("clone")
        return [r for r in clones if r["repo"] == repo and r["path"] != self._clone.path]

    def _opened(self, record: Record) -> Clone | None:
        """None if that clone is gone, unreadable or on another machine."""
        if record not in self._facts.own("clone"):
            return None
        try:
            location = location_at(Path(record["path"]))
            return location and Clone.read(Git(location))
        except (GitError, OSError):
            return None


def _remote_folders(clone: Clone) -> set[tuple[str, str]]:
    """Where its remotes on this machine lead."""
    here = clone.git.location.main
    return {host_and_path(remote.url, here) for remote in clone.remotes if not remote.repo}


def _are_tied(one: Clone, other: Clone) -> bool:
    """Whether one was cloned from the other's folder, or both from the same."""
    places = [_remote_folders(each) | {host_and_path(each.path, Path())} for each in (one, other)]
    return bool(places[0] & places[1])
