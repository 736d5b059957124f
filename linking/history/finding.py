"""Finding the repositories on this machine that sessions worked in."""

import os
import posixpath
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from hindlog.base import paths
from hindlog.linking.git.read import Location, location_at


class WorkingTree(NamedTuple):
    top: str
    """As the session spelled it."""
    location: Location


class Whereabouts(NamedTuple):
    """Where on this machine a session was."""

    inside: dict[Location, set[str]]
    """The working trees that it was in, each with its top as the session spelled it."""
    gone: list[str]
    """Its directories that no longer exist here."""


class CloneFinder:
    """Looks for clones around directories. Those in the `excluded` folders are left alone."""

    def __init__(self, excluded: Sequence[str]) -> None:
        self.watched: set[str] = set()
        """The folders in which a repository may yet appear."""
        self._excluded = [paths.portable(folder) for folder in excluded]
        self._holders: dict[str, WorkingTree | None] = {}
        self._exists: dict[str, bool] = {}

    def whereabouts(self, ran: Sequence[str], folders: Sequence[str]) -> Whereabouts:
        """Of a session that `ran` in some directories, and touched some other `folders`."""
        found = Whereabouts({}, [])
        for directory in (*ran, *folders):
            if self._is_folder(directory) and (holder := self.holder(directory)):
                found.inside.setdefault(holder.location, set()).add(holder.top)
        for directory in ran:
            if not self._is_folder(directory):
                found.gone.append(directory)
            if directory not in self.watched and not self.holder(directory):
                self._watch(directory)
        return found

    def _watch(self, directory: str) -> None:
        """A repository would hold a directory if it were made there, or in any folder above."""
        while self._is_local(directory) and directory not in self.watched:
            self.watched.add(directory)
            directory = posixpath.dirname(directory)

    def allows(self, directory: str) -> bool:
        return not any(paths.is_within(paths.portable(directory), each) for each in self._excluded)

    def holder(self, directory: str) -> WorkingTree | None:
        """The working tree that holds a directory, or held it before it was deleted."""
        if directory not in self._holders:
            parent = posixpath.dirname(directory)
            if not self._is_local(directory) or not self.allows(directory):
                self._holders[directory] = None
            elif self._is_folder(directory) and (location := location_at(Path(directory))):
                self._holders[directory] = WorkingTree(directory, location)
            else:
                deep = parent != directory and directory.count("/") < 100
                self._holders[directory] = self.holder(parent) if deep else None
        return self._holders[directory]

    def likely_origins(self, directory: str) -> list[Location]:
        """The clones that a deleted worktree may have belonged to: around it, or named like it.

        For `~/src/shop-fix` and for `~/src/shop.worktrees/fix`, that is `~/src/shop`.
        """
        if holder := self.holder(directory):
            return [holder.location]
        if not self._is_local(directory):
            return []
        parent, name = posixpath.split(directory)
        while parent.count("/") > 1 and not self._is_folder(parent):
            parent, name = posixpath.split(parent)
        # Worktrees often have a folder of their own, such as shop.worktrees.
        return self._named_like(parent, name, directory) or self._named_like(
            *posixpath.split(parent), directory
        )

    def _named_like(self, parent: str, name: str, directory: str) -> list[Location]:
        if parent.count("/") < 2:
            return []
        stems = {name[: mark.start()] for mark in re.finditer(r"[-_.@]", name)}
        stems.update(directory[len(parent) :].split("/"), ("main", "master"))
        folders = [f"{parent}/{stem}" for stem in sorted(stems - {"", ".", ".."})]
        holders = (self.holder(folder) for folder in folders if self._is_folder(folder))
        return [holder.location for holder in holders if holder]

    def _is_folder(self, directory: str) -> bool:
        if directory not in self._exists:
            self._exists[directory] = self._is_local(directory) and os.path.isdir(directory)
        return self._exists[directory]

    @staticmethod
    def _is_local(directory: str) -> bool:
        """False for another system's paths, and for network shares, where a look may hang."""
        return os.path.isabs(directory) and not directory.startswith("//")
