"""Printing. Text from transcripts and paths passes through `visible`, so no terminal acts on it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from hindlog.base.progress import Progress, silent
from hindlog.base.text import visible
from hindlog.base.values import json_pieces


def say(text: str = "") -> None:
    print(visible(text))


def warn(text: str) -> None:
    # Where both streams go to one pipe or log, a closing note must not overtake the data.
    if sys.stdout:
        with suppress(OSError, ValueError):
            sys.stdout.flush()
    print(visible(text), file=sys.stderr)


def print_json(value: Any) -> None:
    sys.stdout.writelines(json_pieces(value))
    print()


@contextmanager
def progress_bar(*, quiet: bool = False) -> Iterator[Progress]:
    """A bar on stderr, if that is a terminal. It appears only once there is work."""
    if quiet or not sys.stderr.isatty():
        yield silent
        return
    bar: Any = None

    def update(stage: str, done: int, total: int) -> None:
        nonlocal bar
        if bar is None:
            import rich.console
            import rich.progress

            console = rich.console.Console(stderr=True)
            bar = rich.progress.Progress(console=console, transient=True, redirect_stdout=False)
            bar.add_task(stage)
            bar.start()
        bar.update(bar.task_ids[0], description=stage, completed=done, total=total or 1)

    try:
        yield update
    finally:
        if bar:
            bar.stop()
