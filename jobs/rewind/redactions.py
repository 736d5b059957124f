"""Some tools redact the transcripts that they keep. The commit may still have such a line."""

import re
from difflib import SequenceMatcher

from hindlog.importers.edits.operations import with_lf
from hindlog.jobs.rewind.events import Doubt
from hindlog.jobs.rewind.replay import State

_MARK = re.compile(r"\[REDACTED[^\]\n]{0,60}\]|\bREDACTED\b")
_REDACTED = Doubt("the transcript has a redaction mark in it")


def unredacted(state: State, in_base: str) -> State:
    """`key = "REDACTED"` becomes the commit's `key = "abc"`, if no other line at that place fits."""
    if not state.text or not _MARK.search(state.text):
        return state
    lines, committed = state.text.split("\n"), with_lf(in_base).split("\n")
    blocks = SequenceMatcher(None, lines, committed).get_opcodes()
    for _, start, end, committed_start, committed_end in blocks:
        for number in range(start, end):
            pieces = _MARK.split(lines[number])
            if len(pieces) == 1 or lines[number] in committed:
                continue
            state = state._replace(doubt=state.doubt or _REDACTED)
            there = set(committed[committed_start:committed_end]).difference(lines)
            fits = [x for x in there if x.startswith(pieces[0]) and x.endswith(pieces[-1])]
            if len(fits) == 1:
                lines[number] = fits[0]
    return state._replace(text="\n".join(lines))
