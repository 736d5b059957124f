"""Which findings make a link, and the evidence for it in plain words.

- `commit_call` is proven if git printed the hash of a commit that fits the call's time, or the
  subject is in a `git commit` call of that time. It is likely if a squash lists the subject, or a
  subagent whose transcript is lost reported the commit.
- `lines` needs 30% of the commit. Two full lines are enough if they were written that day or were
  waiting for a commit, and any line if both hold. In a squash, less than two lines do not count if
  the session built something else, unless its working tree has more of the squash.
  After a week it takes ten. If someone else made the commit, it takes 80%, or ten lines of a squash.
- `files` applies when nobody's lines explain the commit, and the session last changed at least half
  of its files in a way that shows no lines, such as `sed -i`.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from hindlog.base.text import counted
from hindlog.linking.history.commits import Commit
from hindlog.linking.match import commit_calls as calls
from hindlog.linking.match.commit_calls import MakingCall
from hindlog.linking.match.findings import (
    CommitFindings,
    SessionFinding,
    across_trees,
)
from hindlog.linking.match.habits import ENOUGH_WEIGHT, Habits, Person
from hindlog.linking.match.placements import Placements
from hindlog.linking.sessions.activity import FILE, REPORT, SCRIPT, SessionDigest
from hindlog.linking.sessions.unnamed import PACKAGES
from hindlog.linking.times import (
    DAY_SECONDS,
    HOUR_SECONDS,
    SLACK_SECONDS,
    WEEK_SECONDS,
)

PROVEN, LIKELY = "proven", "likely"

_ENOUGH_SHARE = 0.3
_PLAIN_SHARE, _PLAIN_WEIGHT = 0.8, 10
"""So much of a commit is the session's work, however old it is and whoever committed it."""
_MAX_NEAR_MISSES = 3
# From the surest to the weakest.
_MADE = {
    calls.HASH: "made the commit: git printed its hash",
    calls.COPY: "made an earlier copy of the commit: git printed its hash",
    calls.SUBJECT: "ran git commit with this subject when it was made",
    calls.REPORT: "a subagent reported making it, at that time",
    calls.LISTED: "made a commit that this squash lists",
}
_OPAQUE = {
    FILE: "changed {} in a way that shows no lines",
    SCRIPT: "ran a script that writes and names {}",
    PACKAGES: "ran a package manager that rewrites {}",
    REPORT: "a subagent whose transcript is lost reported on {}",
}


class Verdict(NamedTuple):
    links: dict[str, dict[str, Any]]
    """For each session, the fields of its `link` record."""
    near_misses: dict[str, str]
    """If there are no links: the sessions that came closest, each with what it lacked."""


def _when(at: float, commit: Commit) -> str:
    seconds = commit.authored_at - at
    if seconds < -SLACK_SECONDS:
        return "before it was amended"
    for unit, length, limit in (("second", 1, 90), ("minute", 60, 90), ("hour", 3600, 48)):
        if seconds < length * limit:
            return f"{counted(max(1, round(seconds / length)), unit)} before"
    return f"{round(seconds / DAY_SECONDS)} days before"


class Judge:
    """For one repository. `sessions` must have all those in the findings."""

    def __init__(
        self,
        repo: str,
        placements: Placements,
        sessions: Mapping[str, SessionDigest],
        habits: Habits,
    ) -> None:
        self._repo = repo
        self._placements = placements
        self._sessions = sessions
        self._habits = habits

    def _is_stranger(
        self, finding: SessionFinding, findings: CommitFindings, commit: Commit
    ) -> bool:
        """Whether someone else made the commit, and it is not plainly the session's work."""
        known = self._habits.names.get(Person.of(self._sessions[finding.session_id], commit))
        if not known or known & commit.author_names:
            return False
        if commit.is_squash and finding.fitting >= _PLAIN_WEIGHT:
            return False  # several people may work on one PR
        return finding.fitting < max(ENOUGH_WEIGHT, _PLAIN_SHARE * findings.weight)

    def _is_stock_line(
        self, finding: SessionFinding, findings: CommitFindings, commit: Commit
    ) -> bool:
        """Whether a session whose work went elsewhere only shares a line or so with a squash."""
        is_little = commit.is_squash and finding.weight < ENOUGH_WEIGHT
        built_another = finding.session_id in self._habits.builders
        return is_little and built_another and not _is_on_its_branch(finding, findings)

    def verdict(
        self, commit: Commit, findings: CommitFindings | None, made: list[MakingCall]
    ) -> Verdict:
        findings = findings or CommitFindings(0, 0, 0, 0, [])
        here: dict[str, list[SessionFinding]] = defaultdict(list)
        for finding in findings.sessions:
            if self._placements.holds(finding.session_id, self._repo, finding.top):
                here[finding.session_id].append(finding)
        makers = self._makers(made, here)
        merged = {session_id: across_trees(each) for session_id, each in here.items()}
        own = {s: f for s, f in merged.items() if not self._is_stranger(f, findings, commit)}
        writers = [
            session_id
            for session_id, finding in own.items()
            if _wrote_enough(finding, findings, commit)
            and not self._is_stock_line(finding, findings, commit)
        ]
        links = {
            session_id: self._link(
                commit, findings, merged.get(session_id), makers.get(session_id, [])
            )
            for session_id in sorted({*makers, *writers})
        }
        if not links:
            links = dict(self._by_files(commit, findings, own))
        if links:
            return Verdict(links, near_misses={})
        close = [each for each in merged.values() if each.touched_files or each.fitting]
        close.sort(key=lambda each: (-each.weight, -each.touched_at, each.session_id))
        closest = close[:_MAX_NEAR_MISSES]
        return Verdict({}, {f.session_id: self._lacking(f, findings, commit) for f in closest})

    def _makers(
        self, made: list[MakingCall], here: Mapping[str, list[SessionFinding]]
    ) -> dict[str, list[MakingCall]]:
        """By session, the calls that are believed. `here` has the findings in this repository."""
        placed = [each for each in made if self._repo in self._placements.of(each.session_id)]
        by_subject = {each.session_id for each in placed if each.how == calls.SUBJECT}
        # Of several sessions that used the subject at that time, the one that wrote most made it.
        if len(by_subject) > 1 and by_subject & here.keys():
            most = max(by_subject & here.keys(), key=lambda s: (across_trees(here[s]).weight, s))
            placed = [e for e in placed if e.how != calls.SUBJECT or e.session_id == most]
        makers = defaultdict(list)
        for each in placed:
            # Another PR may have a commit with the same subject. So if some sessions edited the
            # squash's files, a listed subject counts only for them.
            if each.how != calls.LISTED or each.session_id in here or not here:
                makers[each.session_id].append(each)
        return makers

    def _link(
        self,
        commit: Commit,
        findings: CommitFindings,
        finding: SessionFinding | None,
        made: list[MakingCall],
    ) -> dict[str, Any]:
        best = min(made, key=lambda each: list(_MADE).index(each.how), default=None)
        words = [_MADE[best.how]] if best else []
        anchors = {(each.call.caller, each.call.call_id): 0 for each in made}
        if finding:
            for caller, call_id, lines in (*finding.opaque_calls, *finding.calls):
                anchors[caller, call_id] = anchors.get((caller, call_id), 0) + lines
            if finding.weight:
                words.append(self._wrote(finding, findings, commit))
        is_proven = best and best.how in (calls.HASH, calls.COPY, calls.SUBJECT)
        lines_matched = finding.added if finding else 0
        return {
            "confidence": PROVEN if is_proven else LIKELY,
            "method": "commit_call" if best else "lines",
            "evidence": "; ".join(words),
            "lines_matched": lines_matched if findings.files else None,
            "lines_total": findings.added if findings.files else None,
            "calls": [[*anchor, lines] for anchor, lines in sorted(anchors.items())],
        }

    def _by_files(
        self, commit: Commit, findings: CommitFindings, merged: Mapping[str, SessionFinding]
    ) -> Iterator[tuple[str, dict[str, Any]]]:
        """Only for a commit that nobody's lines explain, and only for edits that show none."""
        for session_id, finding in sorted(merged.items()):
            reach = DAY_SECONDS if finding.opaque_kind == FILE else HOUR_SECONDS
            recent = commit.authored_at - finding.touched_at <= reach
            if recent and finding.opaque_files and finding.opaque_files >= findings.files / 2:
                files = f"{finding.opaque_files:,} of its {counted(findings.files, 'file')}"
                words = _OPAQUE[finding.opaque_kind].format(files)
                evidence = words + self._ago(session_id, finding.touched_at, commit)
                link = self._link(commit, findings, finding, [])
                yield session_id, link | {"method": "files", "evidence": evidence}

    def _ago(self, session_id: str, at: float, commit: Commit) -> str:
        return f", {_when(at, commit)}" if self._sessions[session_id].activity.timed else ""

    def _wrote(self, finding: SessionFinding, findings: CommitFindings, commit: Commit) -> str:
        if finding.added:
            what = f"wrote {finding.added:,} of {counted(findings.added, 'added line')}"
        else:
            what = f"removed {finding.removed:,} of {counted(findings.removed, 'removed line')}"
        return what + self._ago(finding.session_id, finding.last_at, commit)

    def _lacking(self, finding: SessionFinding, findings: CommitFindings, commit: Commit) -> str:
        """Why a near miss is no link."""
        if finding.weight:
            mostly_copied = finding.copied > finding.weight / 2
            why = "an earlier commit had them" if mostly_copied else "that is too little to tell"
            if self._is_stranger(finding, findings, commit):
                why = "someone else made the commit"
            return f"{self._wrote(finding, findings, commit)}, but {why}"
        files = f"{finding.touched_files:,} of its {counted(findings.files, 'file')}"
        ago = self._ago(finding.session_id, finding.touched_at, commit)
        return f"edited {files}{ago}, but wrote none of its lines"


def _wrote_enough(finding: SessionFinding, findings: CommitFindings, commit: Commit) -> bool:
    """Whether a session's lines make a link, by the rules for `lines` above.

    Of a commit of 20 full lines, 6 are always enough. 3 are enough if they were written that day.
    1 is enough if, besides, it was written in the commit's own working tree and no other commit
    has touched the file since.
    """
    total, weight = findings.weight or 1, finding.weight
    # Lines that another branch had first count only if the commit evidently is that work again.
    if not commit.is_squash and finding.copied < max(total / 2, ENOUGH_WEIGHT):
        weight -= finding.copied
    fitting, pending = min(finding.fitting, weight), min(finding.pending, weight)
    if fitting >= _ENOUGH_SHARE * total:
        return True
    # What follows is for a small part of a commit, which may be the same by chance.
    age = abs(commit.authored_at - finding.last_at)
    if age > WEEK_SECONDS and weight < _PLAIN_WEIGHT:
        return False
    is_recent = age <= DAY_SECONDS
    if fitting >= ENOUGH_WEIGHT and (commit.is_squash or is_recent or pending):
        return True
    if not finding.is_home:  # only a squash can gather the work of several working trees
        return commit.is_squash and pending > 0 and (fitting > 0 or pending >= ENOUGH_WEIGHT)
    if weight >= ENOUGH_WEIGHT and (commit.is_squash or weight >= _ENOUGH_SHARE * total):
        return True
    if commit.is_squash:
        return fitting > 0
    return is_recent and pending > 0 and (fitting > 0 or weight >= ENOUGH_WEIGHT)


def _is_on_its_branch(finding: SessionFinding, findings: CommitFindings) -> bool:
    """Whether a squash was built where the session worked, so that even a line there is no chance."""
    in_tree = sum(each.fitting for each in findings.sessions if each.top == finding.top)
    return in_tree >= min(ENOUGH_WEIGHT, _ENOUGH_SHARE * findings.weight)
