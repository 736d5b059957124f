"""Starting git. It runs in one of two ways, and neither follows a hook's `GIT_DIR`.

Isolated, it only reads, and answers the same whatever the user's settings. As the user, it has
their config, credentials and `GIT_*` variables, as it must to reach a remote.
"""

import os
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from hindlog.base.errors import HindlogError

# Git sets some of these for its hooks. Each points it at another repository, or at a part of one.
_REDIRECTING = (
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_IMPLICIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_PREFIX"),
    *("GIT_INDEX_FILE", "GIT_NAMESPACE", "GIT_CONFIG", "GIT_SHALLOW_FILE", "GIT_GRAFT_FILE"),
    *("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH"),
)
_ISOLATED_ENVIRONMENT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "",  # stops lazy fetching in a git too old for the line above
    "GIT_FLUSH": "0",
    "LC_ALL": "C",
    "TZ": "UTC",
}
# A repository's own config is still read, so whatever in it changes output or runs a program is
# overridden here, or else by `drivers_off`.
_ISOLATED_SETTINGS = (
    "core.quotePath=false",
    "core.fsmonitor=false",
    "core.warnAmbiguousRefs=false",
    "core.bigFileThreshold=4m",
    f"core.attributesFile={os.devnull}",
    "color.ui=false",
    "log.showSignature=false",
    "log.mailmap=false",
    "log.follow=false",
    "log.decorate=false",
    "i18n.logOutputEncoding=UTF-8",
    "diff.renameLimit=400",
    "diff.submodule=short",  # any other form runs git in the submodule, with its config
    "diff.suppressBlankEmpty=false",
    "gc.auto=0",
)
_DRIVER_KEYS = r"^filter\.|^diff\.(external|.*\.(textconv|command))$|^merge\..*\.driver$"


class GitError(HindlogError):
    """Git is missing, or could not read a repository."""


def drivers_off(folder: Path, git_dir: Path) -> list[str]:
    """Settings that empty the filters and diff programs of a repository's config.

    Git has no switch for them all, and `blame` runs a clean filter whatever its options. For
    `[filter "lfs"] clean = git-lfs clean`, the setting is `filter.lfs.clean=`.
    """
    args = [f"--git-dir={git_dir}", "config", "-z", "--name-only", "--get-regexp", _DRIVER_KEYS]
    listing = b"".join(stream_isolated(folder, args, check=False))
    keys = [os.fsdecode(key) for key in listing.split(b"\0")[:-1]]
    for key in keys:
        if "=" in key:  # `git -c` would take it for the end of the name
            raise GitError(f"Cannot switch off {key!r} in the git config of {folder}. Rename it.")
    return [f"{key}=" for key in keys]


def stream_isolated(
    folder: Path,
    args: Sequence[str],
    *,
    settings: Iterable[str] = (),
    stdin: bytes = b"",
    check: bool,
) -> Iterator[bytes]:
    """A command's output in pieces, as it comes. With `check`, a failure raises at its end."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    # Files, not pipes: git cannot block on one while we wait on another.
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as errors:
        given.write(stdin)
        given.seek(0)
        with _starting_in(folder):
            process = subprocess.Popen(
                _command(args, [*_ISOLATED_SETTINGS, *settings]),
                stdin=given,
                stdout=subprocess.PIPE,
                stderr=errors,
                cwd=folder,
                env=env | _ISOLATED_ENVIRONMENT,
            )
        with process:
            assert process.stdout
            while piece := os.read(process.stdout.fileno(), 1 << 20):
                yield piece
        if check and process.returncode:
            errors.seek(0)
            said = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise GitError(f"git cannot read {folder}: {said or f'exit {process.returncode}'}")


def run_as_user(
    folder: Path,
    args: Sequence[str],
    *,
    settings: Iterable[str] = (),
    env: Mapping[str, str] | None = None,
    stdin: bytes | BinaryIO = b"",
    unattended_seconds: int | None = None,
) -> subprocess.CompletedProcess[bytes]:
    """Run a command to its end. The caller looks at its exit code.

    With `unattended_seconds`, neither git nor ssh can ask for a password on the terminal, and
    TimeoutExpired is raised after that long.
    """
    environment = {name: value for name, value in os.environ.items() if name not in _REDIRECTING}
    environment |= {"LC_ALL": "C", **(env or {})}
    if unattended_seconds:
        environment["GIT_TERMINAL_PROMPT"] = "0"
    with _starting_in(folder):
        return subprocess.run(
            _command(args, settings),
            input=stdin if isinstance(stdin, bytes) else None,
            stdin=None if isinstance(stdin, bytes) else stdin,
            capture_output=True,
            cwd=folder,
            env=environment,
            timeout=unattended_seconds,
            start_new_session=bool(unattended_seconds),
        )


def _command(args: Sequence[str], settings: Iterable[str]) -> list[str]:
    return ["git", "--no-pager", *(word for each in settings for word in ("-c", each)), *args]


@contextmanager
def _starting_in(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise GitError(f"Cannot run git in {folder}: {error}. Is git installed?") from None
