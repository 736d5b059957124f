"""Git with the user's own settings and credentials: for naming, asking and changing remotes."""

import os
import re
import subprocess
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from hindlog.base.errors import UsageError
from hindlog.base.paths import typed_path
from hindlog.linking.git.addresses import is_url, without_password
from hindlog.linking.git.process import GitError, run_as_user
from hindlog.linking.git.read import Location

_FETCH_SECONDS = 300
_TRANSPORT_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "protocol.ext.allow=never",
    # Negotiation would tell a separate repository the hashes of the code's commits.
    "fetch.negotiationAlgorithm=noop",
    "push.negotiate=false",
    "fetch.writeCommitGraph=false",
)
_ADVERTISED = re.compile(r"^([0-9a-f]{40}|[0-9a-f]{64})\t(\S+)$", re.MULTILINE)
_FALSE = "HINDLOG_FALSE"
_PROBE = "hindlog-probe"


class RemoteError(GitError):
    """A remote could not be reached, or refused."""


def user_identity(location: Location) -> list[str]:
    """The name and address under which the user commits in this repository."""
    ask = [f"--git-dir={location.git_dir}", "config", "--get-regexp", r"^user\.(name|email)$"]
    lines = run_as_user(location.top, ask).stdout.decode(errors="replace").splitlines()
    last_values = {key: value for key, _, value in (line.partition(" ") for line in lines)}
    return sorted(last_values.values())


def fetch_branches(location: Location, remote: str) -> None:
    """Update remote-tracking refs, as the user's own `git fetch` would. Never prompts."""
    command = [f"--git-dir={location.git_dir}", "fetch", "--quiet", "--no-prune", "--no-auto-gc"]
    command += ["--no-recurse-submodules", "--", remote]
    try:
        done = run_as_user(location.top, command, unattended_seconds=_FETCH_SECONDS)
        failure = f"exit {done.returncode}" if done.returncode else None
    except subprocess.TimeoutExpired:
        failure = f"no end after {_FETCH_SECONDS} seconds"
    if failure:  # git's own words are left out: they may hold a URL with a password
        raise RemoteError(
            f"Cannot fetch {remote} in {location.top} ({failure}). "
            "Run `git fetch` there to see why."
        )


class Transport:
    """Moves published sessions between one repository and a remote.

    None of the repository's hooks runs, and no missing object is fetched lazily.
    """

    def __init__(self, location: Location) -> None:
        self._location = location

    def run(
        self, *args: str, stdin: bytes | BinaryIO = b"", env: Mapping[str, str] | None = None
    ) -> subprocess.CompletedProcess[bytes]:
        # A name may hold a "=", which `-c` could not tell from the value's.
        hooks_off = [f"--config-env=hook.{name}.enabled={_FALSE}" for name in self._hooks]
        return self._run(*hooks_off, *args, stdin=stdin, env={_FALSE: "false", **(env or {})})

    @cached_property
    def _hooks(self) -> list[str]:
        """The hooks that the config names. Since 2.54 git runs those whatever `core.hooksPath` is."""
        keys = (key for key, _ in self.settings(r"^hook\..+\.event$"))
        return sorted({key.removeprefix("hook.").removesuffix(".event") for key in keys})

    def _run(
        self, *args: str, stdin: bytes | BinaryIO = b"", env: Mapping[str, str] | None = None
    ) -> subprocess.CompletedProcess[bytes]:
        top, git_dir, _ = self._location
        # Where git finds the repository itself, it also refuses one that another user owns.
        if top.resolve() == git_dir:
            args = (f"--git-dir={git_dir}", *args)
        env = {"GIT_NO_LAZY_FETCH": "1", **(env or {})}
        return run_as_user(top, args, settings=_TRANSPORT_SETTINGS, env=env, stdin=stdin)

    def settings(self, pattern: str) -> list[tuple[str, str]]:
        """The keys that match a regular expression, with their values."""
        found = os.fsdecode(self._run("config", "-z", "--get-regexp", pattern).stdout)
        return [entry.partition("\n")[::2] for entry in found.split("\0")[:-1]]

    def remotes(self, *settings: str) -> list[tuple[str, str, str]]:
        """Each remote's name, `fetch` or `push`, and its address for that after `insteadOf`."""
        options = [word for setting in settings for word in ("-c", setting)]
        listing = os.fsdecode(self.run(*options, "remote", "-v").stdout)
        found = re.findall(r"(?m)^(\S+)\t(.*) \((fetch|push)\)(?: \[.*\])?$", listing)
        return [(name, direction, url) for name, url, direction in found]

    def address(self, given: str, direction: str) -> str:
        """Where git would `fetch` from or `push` to, for a remote's name, a URL or a folder."""
        if not given.strip() or given.startswith("-") or not given.isprintable():
            raise UsageError(f"{given!r} is no remote. Give a remote's name, a URL or a folder.")
        found = [url for *key, url in self.remotes() if key == [given, direction]]
        if len(found) > 1:
            raise UsageError(f"The remote {given} has several addresses. Give the one you mean.")
        if not found and not is_url(given):
            given = os.path.abspath(typed_path(given))
        address = found[0] if found else self._rewritten(given, direction)
        if self._rewritten(address, direction) != address:
            raise RemoteError(
                f"Your git settings rewrite {without_password(address)} again and again "
                "(url.*.insteadOf), so it is not certain which repository is meant."
            )
        return address if is_url(address) else str(self._location.top / os.path.expanduser(address))

    def _rewritten(self, url: str, direction: str) -> str:
        """The URL after `insteadOf`. Git applies that to a remote, so one is made up."""
        found = self.remotes(f"remote.{_PROBE}.url={url}")
        return next((each for *key, each in found if key == [_PROBE, direction]), url)

    def refs_at(self, address: str) -> dict[str, str]:
        done = self.run("ls-remote", "--", address)
        check(done, f"Cannot read the remote {address}")
        found = _ADVERTISED.findall(done.stdout.decode(errors="replace"))
        return {name: oid for oid, name in found}

    def fetch(self, address: str, tips: Iterable[str], into: Path | None = None) -> None:
        """Bring objects, to this repository or another folder of objects. No ref changes."""
        done = self.run(
            *("fetch", "--quiet", "--no-tags", "--no-prune", "--no-recurse-submodules"),
            *("--no-write-fetch-head", "--no-auto-gc", "--stdin", "--", address),
            stdin="".join(f"{oid}\n" for oid in sorted(set(tips))).encode(),
            env={"GIT_OBJECT_DIRECTORY": str(into)} if into else None,
        )
        check(done, f"Cannot fetch from {address}")

    def push(self, address: str, changes: Mapping[str, tuple[str, str]]) -> None:
        """Move each ref from one hash to another, unless it has moved. Empty is no ref."""
        done = self.run(
            *("push", "--no-verify", "--no-follow-tags", "--no-signed", "--no-thin"),
            "--recurse-submodules=no",
            *(f"--force-with-lease={ref}:{old}" for ref, (old, _) in changes.items()),
            *("--", address, *(f"{new}:{ref}" for ref, (_, new) in changes.items())),
        )
        check(done, f"Cannot push to {address}")


def check(done: subprocess.CompletedProcess[bytes], what: str) -> None:
    """If git failed, raise with `what` and git's first words."""
    if done.returncode:
        lines = done.stderr.decode(errors="replace").splitlines()
        said = [line.strip() for line in lines if line.strip() and not line.startswith("To ")]
        cause = " ".join(said[:2])[:400] or f"git ended with {done.returncode}"
        raise RemoteError(without_password(f"{what} ({cause})."))
