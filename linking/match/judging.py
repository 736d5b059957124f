"""Putting the links and near misses of one period's sessions into the facts."""

from collections import defaultdict
from collections.abc import Iterator

from hindlog.linking.digests.roster import Period
from hindlog.linking.history.commits import originals
from hindlog.linking.lookups import Lookups
from hindlog.linking.match.candidates import Nearby
from hindlog.linking.match.commit_calls import COPY, HASH, LISTED, MakingCall
from hindlog.linking.match.habits import Habits
from hindlog.linking.match.incremental import IncrementalMatcher
from hindlog.linking.match.placements import Placements
from hindlog.linking.match.verdicts import Judge, Verdict
from hindlog.store.segments import Record

_LINK, _NEAR_MISS = "link", "near_miss"


class PeriodJudge:
    """A commit that sessions of two periods came near is judged for each, and alike."""

    def __init__(self, period: Period, lookups: Lookups, since: int) -> None:
        self.new_links = 0
        self.builders: dict[str, dict[str, bool]] = {}
        """By repository, whether each session of another period was judged as a builder."""
        self._lookups, self._facts, self._since = lookups, lookups.known.facts, since
        self._sessions = lookups.sessions(period.session_ids)
        self._placements = Placements(lookups, self._sessions)
        self._before: dict[tuple[str, str], dict[tuple[str, str], Record]] = defaultdict(dict)
        """This machine's last records: by repository and commit, then by type and session."""
        for kind in (_LINK, _NEAR_MISS):
            for r in lookups.facts(kind, "session_id", self._sessions):
                if r["host"] == self._facts.host:
                    self._before[r["repo"], r["sha"]][kind, r["session_id"]] = r

    def judge(self, matcher: IncrementalMatcher, habits: Habits) -> None:
        repository = matcher.repository
        judged = {sha for repo, sha in self._before if repo == repository.name}
        nearby = Nearby(self._lookups, repository, self._sessions, judged)
        matcher.match_without_outsiders(nearby, self._placements)
        for sha, verdict in self._verdicts(repository.name, nearby, habits):
            is_readable = sha in nearby.matched or nearby.commits[sha].is_merge
            self._record(repository.name, sha, verdict, replaces=is_readable)

    def _verdicts(self, repo: str, nearby: Nearby, habits: Habits) -> Iterator[tuple[str, Verdict]]:
        involved = {f.session_id for _, findings in nearby.found() for f in findings.sessions}
        others = sorted(involved.difference(self._sessions))
        self.builders[repo] = {session_id: session_id in habits.builders for session_id in others}
        judge = Judge(repo, self._placements, self._lookups.sessions(involved), habits)
        original = originals(nearby.commits.values())
        # Whoever made a commit also made its later copies.
        made_copies: dict[str, list[MakingCall]] = defaultdict(list)
        for commit in sorted(nearby.commits.values(), key=lambda c: (c.committed_at, c.sha)):
            own, inherited = nearby.made.get(commit.sha, []), made_copies[original[commit.sha]]
            if commit.last_at >= self._since:
                made = list(dict.fromkeys([*own, *inherited]))
                yield commit.sha, judge.verdict(commit, nearby.findings_of(commit.sha), made)
            for each in own:
                if each.how == HASH:
                    inherited.append(each._replace(how=COPY))
                elif each.how != LISTED:
                    inherited.append(each)

    def _record(self, repo: str, sha: str, verdict: Verdict, *, replaces: bool) -> None:
        """A new verdict replaces the old one, unless the commit's diff can no longer be read.

        Then the old links stay as they were found, and new ones are only added to them.
        """
        before = self._before.get((repo, sha), {})
        standing = {key for key, record in before.items() if not record.get("gone")}
        said = {(_LINK, session_id): link for session_id, link in verdict.links.items()}
        said |= {(_NEAR_MISS, s): {"evidence": words} for s, words in verdict.near_misses.items()}
        for (kind, session_id), fields in said.items():
            is_new = (kind, session_id) not in standing
            if session_id in self._sessions and (replaces or is_new or kind == _NEAR_MISS):
                about = {"repo": repo, "sha": sha, "session_id": session_id}
                self._facts.put_over(before.get((kind, session_id)), kind, **about, **fields)
                self.new_links += is_new and kind == _LINK
        for key in sorted(standing.difference(said)) if replaces else ():
            self._facts.retract(before[key])
