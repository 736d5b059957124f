"""Carrying a plan out: objects first, then the clone's refs, then the remote's."""

import re
from collections.abc import Mapping
from itertools import islice
from typing import NamedTuple

from hindlog.base.errors import HindlogError
from hindlog.importers.published.format import NOTES_REF, session_ref
from hindlog.ingest.admission.rules import barred_names
from hindlog.jobs.publish.destination import Destination
from hindlog.jobs.publish.notes import Notes, merged, read_notes, session_of, write_notes
from hindlog.jobs.publish.plan import PublishPlan
from hindlog.linking.git.objects import update_refs
from hindlog.linking.git.remote import RemoteError
from hindlog.store.archive import Archive
from hindlog.store.indexes import with_catalog
from hindlog.store.notes.publications import record_place

_CONTROL = re.compile(rb"[\x00-\x08\x0b-\x1f\x7f]|\xc2[\x80-\x9f]")
_ATTEMPTS = 5
_REFS_PER_PUSH = 80  # a command line on Windows holds 32,767 characters


class _RefChange(NamedTuple):
    """Either is empty where the ref does not exist."""

    old: str
    new: str


def publish(archive: Archive, plan: PublishPlan) -> None:
    """After any interruption, planning and publishing again completes it."""
    report = plan.report
    with archive.writing():
        if gone := with_catalog(archive, barred_names).intersection(plan.tips):
            raise HindlogError(f"{min(gone)} has just been forgotten. Run the command again.")
        plan.memo.save()
        plan.commits.write(plan.transport)
        # `forget` tells the user where a session was published. A place is recorded before the
        # refs change and removed after they are gone, so that an interruption hides none.
        record_place(archive, report.clone, plan.tips, ())
        notes = _own_notes(plan, read_notes(plan.git, plan.refs.get(NOTES_REF, "")))
        update_refs(plan.transport, _changes(archive, plan, plan.refs, notes))
        record_place(archive, report.clone, (), report.withdrawn)
        if plan.destination:
            record_place(archive, plan.destination.name, plan.tips, ())
            theirs = _push(archive, plan, plan.destination)
            record_place(archive, plan.destination.name, (), report.withdrawn)
            _take_notes(plan, read_notes(plan.git, notes), read_notes(plan.git, theirs))


def _own_notes(plan: PublishPlan, base: Notes) -> str:
    """The commit that has the notes of `base`, with our sessions' paragraphs brought up to date.

    Nothing else is added, so a teammate's paragraph never travels from one remote to another.
    """
    wanted = merged(base.paragraphs, plan.paragraphs, {*plan.tips, *plan.report.withdrawn})
    return write_notes(plan.git, plan.transport, base, wanted)


def _changes(
    archive: Archive, plan: PublishPlan, refs: Mapping[str, str], notes: str
) -> dict[str, _RefChange]:
    tips = plan.tips | dict.fromkeys(plan.report.withdrawn, "")
    wanted = {session_ref(archive.host, name): tip for name, tip in tips.items()}
    wanted[NOTES_REF] = notes
    changes = {ref: _RefChange(refs.get(ref, ""), tip) for ref, tip in wanted.items()}
    return {ref: change for ref, change in changes.items() if change.old != change.new}


def _push(archive: Archive, plan: PublishPlan, destination: Destination) -> str:
    """Returns the remote's notes. If someone else pushed meanwhile, it starts again from theirs."""
    refs, attempts_left = destination.refs, _ATTEMPTS
    while True:
        try:
            if (tip := refs.get(NOTES_REF, "")) and not plan.git.object_types([tip]):
                plan.transport.fetch(destination.address, [tip])
            notes = _own_notes(plan, read_notes(plan.git, tip))
            changes = iter(_changes(archive, plan, refs, notes).items())
            while batch := dict(islice(changes, _REFS_PER_PUSH)):
                plan.transport.push(destination.address, batch)
            return notes
        except RemoteError as error:
            before, attempts_left = refs, attempts_left - 1
            refs = plan.transport.refs_at(destination.address)
            if not attempts_left or refs.get(NOTES_REF) == before.get(NOTES_REF):
                raise RemoteError(
                    f"{error} The sessions are published in the clone; run again to push them."
                ) from None


def _take_notes(plan: PublishPlan, ours: Notes, theirs: Notes) -> None:
    """Show teammates' notes here too, on the remote's history, so that `git fetch` goes on working."""
    if any(_CONTROL.search(each) for found in theirs.paragraphs.values() for each in found):
        return  # `git log` would hand them to the terminal as they are
    their_sessions = {
        session_of(each) for paragraphs in theirs.paragraphs.values() for each in paragraphs
    }
    wanted = merged(ours.paragraphs, theirs.paragraphs, set(filter(None, their_sessions)))
    for sha, paragraphs in theirs.paragraphs.items():
        wanted[sha] = list(dict.fromkeys(paragraphs + wanted.get(sha, [])))
    if theirs.tip and (tip := write_notes(plan.git, plan.transport, theirs, wanted)) != ours.tip:
        update_refs(plan.transport, {NOTES_REF: _RefChange(ours.tip, tip)})
