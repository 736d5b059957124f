"""What a top-level session and its subagents did, as far as linking cares. Times are in seconds."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import orjson

from hindlog.linking.cache import index
from hindlog.linking.issues import IssueRef
from hindlog.linking.sessions.mentions import CREATE, LINK, READING, MentionTarget

# The kinds of edit.
ADD = "add"
"""It wrote a whole file, new or not."""
LINES = "lines"
"""It changed known lines."""
FILE = "file"
"""It changed a file, but the transcript does not show how."""
SCRIPT = "script"
"""A script that writes files named this one."""
REPORT = "report"
"""A subagent whose transcript is lost named this file in its report."""

Anchor = tuple[str, str]
"""The session or subagent, and its call's or prompt's id."""


class CallSite(NamedTuple):
    """Where and when a tool call or a prompt took place."""

    caller: str
    """The session or subagent."""
    call_id: str
    turn: int
    at: float
    ended_at: float
    timed: bool
    """False if the transcript has no times, so that `at` and `ended_at` only bound the session."""
    cwd: str | None
    branch: str | None
    seq: int

    @property
    def anchor(self) -> Anchor:
        """How a link refers to it."""
        return self.caller, self.call_id


class DigestedEdit(NamedTuple):
    """A change to one file, on its way into the cache."""

    path: str
    at: float
    turn: int
    seq: int
    caller: str
    call_id: str
    kind: str
    lines: bytes
    """From `pack_lines`."""


class CommitCall(NamedTuple):
    """A call that may have made commits."""

    call: CallSite
    printed: list[tuple[str, str]]
    """The hash and subject of each commit that git announced."""
    words: str
    """The text in which a quiet commit's subject would be; empty if it did not run `git commit`."""
    from_report: bool
    """Only a subagent's report tells of it."""


class Mention(NamedTuple):
    """A call or a prompt that bears on a PR, a branch or a commit."""

    call: CallSite
    target: MentionTarget


class Sighting(NamedTuple):
    """Git showed a commit at the tip of a branch, or without one, of the call's checkout."""

    call: CallSite
    sha: str
    branch: str | None


class Launch(NamedTuple):
    """A call that started another agent."""

    call: CallSite
    session_ids: list[str]
    """Those that it printed."""
    words: str
    """From `launches.words_of`."""
    files: list[str]
    """Those that it named by their whole paths."""


class Plan(NamedTuple):
    """A plan was asked for or proposed. Another session may be handed it."""

    call: CallSite
    mark: str


class IssueMention(NamedTuple):
    """A prompt that asks for issues, or a call whose commit or PR says that it closes them."""

    turn: int
    caller: str
    call_id: str
    how: str
    """`PROMPT` or `CLOSES` of `linking/issues`."""
    refs: list[IssueRef]

    @property
    def anchor(self) -> tuple[str, str]:
        return self.caller, self.call_id


@dataclass
class Activity:
    """The cache stores it as JSON under these field names, and its tuples by position."""

    directories: list[str] = field(default_factory=list)
    """Where it ran."""
    folders: list[str] = field(default_factory=list)
    """The other folders that it edited files in, or that a command went to."""
    branches: list[str] = field(default_factory=list)
    remotes: list[tuple[str, str]] = field(default_factory=list)
    """Repositories that git named, each with the directory that it ran in, or "" if unknown."""
    hashes: list[tuple[str, str]] = field(default_factory=list)
    """Commits that git listed, each with its directory likewise."""
    commit_calls: list[CommitCall] = field(default_factory=list)
    mentions: list[Mention] = field(default_factory=list)
    sightings: list[Sighting] = field(default_factory=list)
    launches: list[Launch] = field(default_factory=list)
    plans: list[Plan] = field(default_factory=list)
    tasks: list[tuple[str, str]] = field(default_factory=list)
    """Each subagent whose task names one issue, with that issue's mark."""
    handed: list[str] = field(default_factory=list)
    """The marks of the plans that its first prompt may hold or name."""
    opening: str = ""
    """How its first prompt begins, from `launches.opening_of`."""
    review_turns: list[int] = field(default_factory=list)
    """The turns whose prompt asks for a review."""
    explaining_turns: list[int] = field(default_factory=list)
    """Those whose prompt asks only for an explanation or a summary."""
    read_for_review: list[str] = field(default_factory=list)
    """The names of the files that it read in `review_turns`."""
    issues: list[IssueMention] = field(default_factory=list)
    edited: bool = False
    """It changed some file other than prose or scratch."""
    timed: bool = True
    """False if its edits have no times."""

    def calls(self) -> list[CallSite]:
        """The calls that made a commit or mention a PR."""
        return [each.call for each in self.commit_calls] + [each.call for each in self.mentions]

    def openings(self) -> list[Mention]:
        """The PRs that it opened. An agent may also record one that it only looked at."""
        read_or_made = {t.number for _, t in self.mentions if t.verb in (*READING, CREATE)}
        return [
            each
            for each in self.mentions
            if each.target.verb == CREATE
            or (each.target.verb == LINK and each.target.number not in read_or_made)
        ]

    def first_commit_at(self) -> float | None:
        """When it first made a call that may have made a commit."""
        return min((each.call.at for each in self.commit_calls), default=None)

    def call_times(self) -> list[float]:
        """Of the calls that made a commit, mention a PR or start an agent."""
        return [call.at for call in (*self.calls(), *(each.call for each in self.launches))]

    def pack(self) -> bytes:
        return index.pack(orjson.dumps(self, default=list))

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        fields = orjson.loads(index.unpack(data))
        calls = [
            CommitCall(CallSite(*call), list(map(tuple, printed)), *rest)
            for call, printed, *rest in fields.pop("commit_calls")
        ]
        mentions = [
            Mention(CallSite(*call), MentionTarget(*what)) for call, what in fields.pop("mentions")
        ]
        for name, kind in (("sightings", Sighting), ("launches", Launch), ("plans", Plan)):
            fields[name] = [kind(CallSite(*call), *rest) for call, *rest in fields[name]]
        fields["issues"] = [
            IssueMention(turn, caller, call_id, how, [IssueRef(*ref) for ref in refs])
            for turn, caller, call_id, how, refs in fields["issues"]
        ]
        return cls(**fields, commit_calls=calls, mentions=mentions)


class SessionDigest(NamedTuple):
    """What linking knows of a top-level session, with its subagents."""

    session_id: str
    host: str | None
    cwd: str | None
    branch: str | None
    remote: str | None
    """The remote that the agent recorded, as a repository's name."""
    commit: str | None
    started_at: float | None
    activity: Activity
    redacted: bool
    """Only a redacted copy is archived, which may lack turns."""
