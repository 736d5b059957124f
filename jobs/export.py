"""Writing chosen sessions to files for others, without their secrets."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from hindlog.answers.batches import WRITERS, BatchReader, count_rows
from hindlog.answers.conversation.show import ConversationReader
from hindlog.answers.filters import Filters
from hindlog.answers.redacted import new_redactor
from hindlog.answers.redacted_batches import BatchRedactor
from hindlog.answers.redaction import Redactor
from hindlog.answers.render.session_layout import Detail
from hindlog.answers.render.session_markdown import markdown_pieces
from hindlog.answers.sessions import EMPTY_ARCHIVE, chosen_roots
from hindlog.base import disk
from hindlog.base.errors import HindlogError, UsageError
from hindlog.base.progress import Progress, silent
from hindlog.store.archive import Archive
from hindlog.store.tables.query import ONE_THREAD, Tables
from hindlog.store.tables.sql import one_of

_SESSIONS_AT_ONCE = 12


@dataclass
class Export:
    path: str
    format: str
    sessions: int
    """Top-level ones; their subagents come with them."""
    files: list[str]
    size_bytes: int
    redacted: dict[str, int]
    """How many places were replaced, by kind."""


def export(
    archive: Archive,
    destination: Path,
    form: Literal["parquet", "jsonl", "markdown"] = "parquet",
    sessions: Sequence[str] = (),
    filters: Filters | None = None,
    progress: Progress = silent,
) -> Export:
    """Fill a new or empty folder: a file for each table, or in Markdown for each session.

    Everything is read twice, so that a secret recognised anywhere is taken out everywhere.
    """
    destination = Path(os.path.abspath(destination))
    _check(destination, archive)
    with Tables(archive, ONE_THREAD) as tables:
        if not (roots := chosen_roots(tables, sessions, filters or Filters())):
            raise HindlogError(
                "No session fits, so nothing was written. `hindlog ls` takes the same filters."
                if filters
                else EMPTY_ARCHIVE
            )
        redactor, queries = new_redactor(), _queries(roots)
        batches, total_rows = BatchRedactor(redactor), count_rows(tables, queries.values())
        reader = BatchReader(tables, progress, "Looking for secrets", total_rows)
        for batch in reader.read(*queries.values()):
            batches.learn(batch)
        with _filling(destination) as folder:
            if form == "markdown":
                _write_pages(tables, roots, redactor, folder, progress)
            else:
                reader = BatchReader(tables, progress, "Writing", total_rows)
                for table, query in queries.items():
                    with disk.create(folder / f"{table}.{form}") as file:
                        WRITERS[form](map(batches.redact, reader.read(query)), file)
            sizes = {path.name: path.stat().st_size for path in sorted(folder.iterdir())}
    counts = dict(redactor.counts.most_common())
    return Export(str(destination), form, len(roots), list(sizes), sum(sizes.values()), counts)


def _queries(roots: list[str]) -> dict[str, str]:
    own, linked = one_of("root_session_id", roots), one_of("session_id", roots)
    events = ("sessions", "messages", "tool_calls", "edits", "usage")
    links = ("session_repos", "commit_links", "pr_links")
    queries = {name: f"FROM {name} WHERE {own}" for name in events}
    queries |= {name: f"FROM {name} WHERE {linked}" for name in links}
    return queries | {
        "commits": f"FROM commits SEMI JOIN ({queries['commit_links']}) USING (repo, sha)",
        "pull_requests": f"FROM pull_requests SEMI JOIN ({queries['pr_links']}) USING (repo, number)",
    }


def _write_pages(
    tables: Tables, roots: list[str], redactor: Redactor, folder: Path, progress: Progress
) -> None:
    # A subagent whose top-level session is not archived has a page of its own.
    rows = tables.rows(
        f"""SELECT session_id FROM sessions WHERE {one_of("root_session_id", roots)}
        AND (session_id = root_session_id OR root_session_id NOT IN (SELECT session_id FROM sessions))
        ORDER BY started_at, session_id"""
    )
    session_ids = [session_id for (session_id,) in rows]
    reader = ConversationReader(tables, redactor)
    for done, (session_id, file_name) in enumerate(_page_names(session_ids).items()):
        if done % _SESSIONS_AT_ONCE == 0:
            reader.load(session_ids[done : done + _SESSIONS_AT_ONCE])
        conversation = reader.read(session_id)
        # What a fork inherited belongs to a session that may not have been chosen.
        conversation.turns = [turn for turn in conversation.turns if not turn.inherited]
        page = markdown_pieces(conversation, Detail(tools=True, asides=True))
        with disk.create(folder / file_name) as file:
            file.writelines(piece.encode(errors="replace") for piece in page)
        progress("Writing", done + 1, len(session_ids))


def _page_names(session_ids: list[str]) -> dict[str, str]:
    """An id comes from a transcript: it may hold anything, and differ from another only in case."""
    names, taken = {}, set()
    for number, session_id in enumerate(session_ids, 1):
        stem = re.sub(r"[^A-Za-z0-9_-]", "_", session_id)[:100]
        if stem.lower() in taken:
            stem = f"{stem}.{number}"
        taken.add(stem.lower())
        names[session_id] = f"{stem}.md"
    return names


def _check(destination: Path, archive: Archive) -> None:
    if destination.resolve().is_relative_to(archive.path.resolve()):
        raise UsageError(f"{destination} is inside the archive. Name a folder elsewhere.")
    if destination.exists() and not (destination.is_dir() and not any(destination.iterdir())):
        raise HindlogError(f"{destination} is in use. Name a new or empty folder.")


@contextmanager
def _filling(destination: Path) -> Iterator[Path]:
    """Files get their names only when all are written, so half an export cannot pass for one."""
    existed = destination.exists()
    staging = disk.temporary_name(destination if existed else destination.parent)
    try:
        disk.make_folder(staging)
        yield staging
        if existed:
            for path in list(staging.iterdir()):
                disk.rename(path, destination / path.name)
        else:
            disk.rename(staging, destination)
    except OSError as error:
        raise HindlogError(
            f"Cannot write {destination}: {error.strerror or error}. Mend that and run again."
        ) from None
    finally:
        shutil.rmtree(staging, ignore_errors=True)
