"""`hindlog verify`."""

import typer

from hindlog.cli.options import AsJson, archive_of
from hindlog.cli.output import counted, human_bytes, print_json, progress_bar, say
from hindlog.jobs.verify import verify
from hindlog.store.errors import Damaged


def command(ctx: typer.Context, as_json: AsJson = False) -> None:
    """Read everything back and check it against its hash.

    Example: `hindlog verify`
    """
    with progress_bar() as progress:
        report = verify(archive_of(ctx), progress)
    if as_json:
        print_json(report)
    else:
        for fault in report.faults:
            say(f"{fault.kind.replace('_', ' ').capitalize()}: {fault.path}: {fault.detail}")
            for name in fault.sessions:
                say(f"  affects the session {name}")
            for name in fault.files:
                say(f"  affects {name}")
        checked = f"{counted(report.versions, 'version')} in {counted(report.objects, 'object')}"
        verdict = "" if report.faults else " All is sound."
        say(f"Checked {checked} ({human_bytes(report.size_bytes)}).{verdict}")
    if report.faults:
        raise Damaged(f"Found {counted(len(report.faults), 'fault')}.")
