"""`hindlog rewind`."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Annotated

import typer

from hindlog.base.text import clipped, counted, one_line
from hindlog.cli.options import AsJson, archive_of, program_of
from hindlog.cli.terminal.output import print_json, say
from hindlog.jobs.rewind.job import STATUSES, Rewound, RewoundFile, rewind

_COMMAND_CHARS = 100
_MOST_LISTED = 5


def command(
    ctx: typer.Context,
    session: Annotated[
        str, typer.Argument(metavar="SESSION", help="Any unique start or end of its id.")
    ],
    turn: Annotated[
        str, typer.Option("--turn", "-t", metavar="N", help="After this turn, or `last`.")
    ],
    to: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
    repo: Annotated[
        str | None,
        typer.Option("--repo", metavar="REPO", help="The clone to read, if `link` knows none."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Make a new folder with the files as they stood after a turn.

    Example: `hindlog rewind a1c0ffee --turn 1 --to ~/shop-before`

    It holds the commit that the session worked from, with the edits of the session and its
    subagents. Each changed file is `verified`, `unverified` with the command that may have changed
    it, or `unknown`. Your repository is only read, and no command from the transcript is run.
    """
    rewound = rewind(archive_of(ctx), session, turn, to, repo=repo, program=program_of(ctx))
    if as_json:
        print_json(rewound)
    else:
        _print(rewound)


def _print(rewound: Rewound) -> None:
    say(f"Wrote {rewound.directory} as it stood after turn {rewound.turn}.")
    if rewound.commit:
        how = ", which fits best" if rewound.commit_is_guess else ""
        say(f"It starts from the commit {rewound.commit[:10]}{how}.")
    _print_files(rewound.files)
    counts = Counter(file.status for file in rewound.files)
    statuses = ", ".join(f"{count:,} {status}" for status, count in counts.most_common())
    say(f"{counted(len(rewound.files), 'changed file')}{': ' if counts else ''}{statuses}.")
    _list("Left out:", [f"{one_line(each.path)}: {each.reason}" for each in rewound.left_out])
    _list("These may have changed other files:", list(map(_short, rewound.other_commands)))
    for note in rewound.notes:
        say(note)
    if rewound.fork:
        say(f"To go on from there:\n  {rewound.fork}")


def _print_files(files: list[RewoundFile]) -> None:
    """Files that share a reason stand together above it. The least sure come last."""
    by_reason: dict[str, list[RewoundFile]] = defaultdict(list)
    for file in sorted(files, key=lambda file: STATUSES.index(file.status)):
        culprit = f": {_short(file.command)}" if file.command else ""
        by_reason[one_line(file.reason or "") + culprit].append(file)
    for reason, group in by_reason.items():
        for file in group:
            say(f"  {file.status:<10}  {one_line(file.path)}{' (deleted)' if file.deleted else ''}")
        if reason:
            say(f"{'':14}{'for each, ' if len(group) > 1 else ''}{reason}")


def _list(heading: str, lines: list[str]) -> None:
    if lines:
        say("\n  ".join([heading, *lines[:_MOST_LISTED]]))
    if len(lines) > _MOST_LISTED:
        say(f"  and {len(lines) - _MOST_LISTED:,} more; --json has all")


def _short(command: str) -> str:
    return clipped(one_line(command), _COMMAND_CHARS)
