"""The ways in which a call or a prompt bears on a PR, a branch or a commit."""

from typing import NamedTuple

CREATE = "create"
LINK = "link"
"""The agent recorded it as the session's PR."""
SUBMIT = "submit"
"""A review was sent to the forge."""
ASK = "ask"
"""A prompt asked for a review of it."""
RUN_REVIEW = "run_review"
"""A program that reviews was run."""
DIFF = "diff"
FILES = "files"
"""The files that it changes were listed, and then read."""
GIVEN = "given"
"""A prompt or a file held a diff."""
CHECKOUT = "checkout"
VIEW = "view"
ADVANCE = "advance"
"""It was moved toward its merge: pushed, rebased, merged, or its failed checks were gone into."""
WATCH = "watch"
"""Its checks or the comments on it were read."""
NAME = "name"
"""A prompt held its number."""

READING = (VIEW, DIFF, CHECKOUT, SUBMIT, ASK)


class MentionTarget(NamedTuple):
    """What was meant. With no number, hash or branch, it is the work in the current checkout."""

    verb: str
    repo: str | None = None
    number: int | None = None
    sha: str | None = None
    branch: str | None = None
    is_range: bool = False
    """The hash is the newest of several commits, as in `git diff main...1a2b3c4`."""
    sample: str = ""
    """A few of the lines that a diff adds, from `looks.sample_of`."""

    @property
    def is_named(self) -> bool:
        return bool(self.number or self.sha or self.branch)
