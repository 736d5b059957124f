"""`hindlog reclaim`."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Annotated

import typer

from hindlog.base.columns import aligned
from hindlog.base.dates import parse_since
from hindlog.base.errors import EXIT_PARTIAL, UsageError
from hindlog.base.text import counted, human_bytes, local_time
from hindlog.cli.options import AsJson, DryRun, Yes, archive_of
from hindlog.cli.terminal.columns import terminal_width
from hindlog.cli.terminal.confirm import confirm
from hindlog.cli.terminal.output import print_json, progress_bar, say, warn
from hindlog.jobs.reclaim import plan as plans
from hindlog.jobs.reclaim.job import Kept, Reclaimed, ReclaimReport, plan_reclaim, reclaim

_LISTED = 5
_REASONS = {
    plans.NOT_ARCHIVED: "not archived as they stand; run `hindlog sync` first",
    plans.UNREADABLE: "a file cannot be read whole, to compare it with the archive",
    plans.NO_SECOND_COPY: "no second copy in reach; run `hindlog push`, or add --only-copy",
    plans.KEPT_OUT: "forgotten or excluded, so this is the only copy",
    plans.IN_USE: "in use",
    plans.NEEDED_BY_FORK: "a fork that stays points into them",
    plans.LINKED: "behind a symbolic link, which is not followed",
    plans.CHANGED: "changed meanwhile",
    plans.DAMAGED: "the archived copy is damaged; run `hindlog verify --repair`",
    plans.FAILED: "could not be deleted; mend that and run again",
}


def command(
    ctx: typer.Context,
    older_than: Annotated[
        str, typer.Option(metavar="AGE", help="Last written before this: 90d, 6mo, 2026-01-31.")
    ],
    only_copy: Annotated[
        bool, typer.Option("--only-copy", help="Even if the archive is then the only copy.")
    ] = False,
    dry_run: DryRun = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Delete the agents' own copies of old sessions, after reading each back from the archive.

    Example: `hindlog reclaim --older-than 90d --dry-run`

    A session is as old as its newest file. If any of its files cannot go, the whole session stays,
    and `--json` gives the `reason`:

    - `not_archived`: a file is new or has changed since the last `sync`.
    - `unreadable`: a file is closed to you, or is a `.zst` that is damaged or unpacks too far.
    - `kept_out`: it is forgotten or excluded, so the archive does not hold it.
    - `no_second_copy`: it cannot be read now, with the right hash, from the configured second copy
      or any other that this machine has pushed to.
    - `in_use`: a process has a file open or the id on its command line, or Claude Code lists it as
      running.
    - `needed_by_fork`: a session that stays points into its files, or may do so.
    - `linked`: a symbolic link lies between the agent's folder and the file.
    - `changed`: it changed after the plan was shown.
    - `damaged`, `failed`: the archived copy cannot be read, or the system refused to delete (exit
      3).

    It leaves alone the configured `roots`, files archived by name, Cowork's and Xcode's, and files that
    belong to no one session: histories, memory, plans, pastes and OpenCode's spilled output.
    """
    if older_than.strip().isdigit() and len(older_than.strip()) != len("20260131"):
        raise UsageError(f"Give --older-than a unit, as in {older_than.strip()}d.")
    archive, before = archive_of(ctx), parse_since(older_than)
    if before > datetime.now(UTC):
        warn(
            f"--older-than {older_than} is in the future ({local_time(before)}), so it takes "
            "every session, even today's."
        )
    with progress_bar() as progress:
        plan = plan_reclaim(archive, before, only_copy=only_copy, progress=progress)
    report = plan.report
    if not as_json or not (yes or dry_run):
        _print_plan(report, warn if as_json else say)
    if not dry_run and (report.sessions or report.commands):
        confirm("Delete these sessions' files?", yes=yes or not report.sessions)
        with progress_bar() as progress:
            report = reclaim(archive, plan, progress)
    if as_json:
        print_json(report)
    else:
        _print_outcome(plan.report, report)
    if report.partial:
        raise typer.Exit(EXIT_PARTIAL)


def _print_plan(report: ReclaimReport, tell: Callable[[str], None]) -> None:
    rows = [
        (each.session_id, each.agent, f"{len(each.files):,}", human_bytes(each.size_bytes))
        for each in report.sessions
    ]
    if rows:
        for line in aligned(
            [("SESSION", "AGENT", "FILES", "SIZE"), *rows], (2, 3), terminal_width()
        ):
            tell(line)
        tell(f"To delete: {_total(report)}.")
    else:
        tell("No file can be deleted.")
    if report.recent:
        tell(f"Kept {counted(report.recent, 'session')}: too recent.")
    _print_kept(report.kept, tell)


def _print_outcome(plan: ReclaimReport, report: ReclaimReport) -> None:
    _print_kept([each for each in report.kept if each not in plan.kept], say)
    if report.deleted and plan.sessions:
        say(f"Deleted {_total(report)}. `hindlog restore` puts them back.")
    if report.commands:
        say("These sessions are archived, but in the agent's database. To delete them, run:")
        for line in report.commands:
            say(f"  {line}")


def _print_kept(kept: list[Kept], tell: Callable[[str], None]) -> None:
    groups = defaultdict(list)
    for each in kept:
        groups[each.reason].append(each)
    for reason, group in groups.items():
        size = human_bytes(sum(each.size_bytes for each in group))
        tell(f"Kept {_sessions(group)} ({size}): {_REASONS[reason]}.")
        if reason == plans.NO_SECOND_COPY:
            # One push mends them all, so their names would not help.
            for cause in dict.fromkeys(each.detail for each in group if each.detail):
                tell(f"  {cause}")
            continue
        for each in group[:_LISTED]:
            tell(f"  {each.session_id}" + (f"\n    {each.detail}" if each.detail else ""))
        if len(group) > _LISTED:
            tell(f"  and {len(group) - _LISTED:,} more, which --json lists")


def _total(report: ReclaimReport) -> str:
    files = counted(sum(len(each.files) for each in report.sessions), "file")
    return f"{files} of {_sessions(report.sessions)}, {human_bytes(report.size_bytes)}"


def _sessions(listed: Sequence[Kept | Reclaimed]) -> str:
    number = sum(each.is_session for each in listed)
    parts = [counted(number, "session")] if number or not listed else []
    if number < len(listed):
        parts.append(f"{counted(len(listed) - number, 'leftover')} with no conversation")
    return " and ".join(parts)
