"""An answer of `why`."""

from collections.abc import Sequence
from typing import NamedTuple

from hindlog.answers.story.model import Point, Story
from hindlog.answers.why.blame import Line
from hindlog.answers.why.changes import CommitSummary, PullSummary
from hindlog.answers.why.issues import Issue
from hindlog.answers.why.links import NearMiss, SessionLink
from hindlog.answers.why.share import Share


class Chapter(NamedTuple):
    """One of the changes that a file, some lines or a range of commits is made of."""

    number: int | None
    """Its PR."""
    sha: str | None
    """Its commit, if it is one commit that no PR holds."""
    title: str | None
    lines: int
    """How many of the lines in question its sessions wrote."""
    story: Story | None
    """Only the largest changes are told."""


class Why(NamedTuple):
    kind: str
    """commit, pr, issue, range, file, lines or line."""
    repo: str | None
    sessions: list[SessionLink]
    near_misses: list[NearMiss]
    commits: list[CommitSummary]
    """The commit that was asked about or that holds the line; else the commits of the whole."""
    pull_request: PullSummary | None = None
    path: str | None = None
    line: Line | None = None
    reason: str | None = None
    """Why no session is known to have written it. None if one is."""
    story: Story = Story([], [], [], [], [])
    """Of several changes, that of the largest."""
    line_reason: Sequence[Point] = ()
    """For a line, what was said about it or just before it was written. `story` leaves that out."""
    chapters: Sequence[Chapter] = ()
    """Empty unless several changes are behind what was asked about. The largest come first."""
    share: Share | None = None
    name: str | None = None
    """A range of commits or of lines, as `main..tax` or `tax.py:10-20`."""
    issue: Issue | None = None
    """The one that was asked about."""
    squash_sha: str | None = None
    """The one among a PR's `commits` that squashes the others."""
