"""From linked sessions to what is published of each."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import NamedTuple

from hindlog.answers.redacted import new_redactor, redact, redaction_version
from hindlog.base.progress import Progress
from hindlog.jobs.publish import document
from hindlog.jobs.publish.linked import Boundaries, FamilyReader, FamilyRows
from hindlog.jobs.publish.memo import Memo, digest, link_stamps, row_stamps
from hindlog.jobs.publish.stories import Stories
from hindlog.jobs.publish.turns import Withheld, cut_down
from hindlog.linking.git.objects import PendingCommits
from hindlog.store.raw.catalog import Catalog
from hindlog.store.tables.query import Tables

NEW, CHANGED, UNCHANGED, WITHHELD = "new", "changed", "unchanged", "withheld"


@dataclass
class SessionReport:
    session_id: str
    agent: str
    withheld: list[Withheld]
    status: str = WITHHELD
    """At the remote if there is one, else in the clone. `withheld` if no turn may go out."""
    turns: list[int] = field(default_factory=list)
    commits: list[str] = field(default_factory=list)
    pull_requests: list[int] = field(default_factory=list)
    size_bytes: int = 0
    redacted: dict[str, int] = field(default_factory=dict)
    """How many places were replaced, by kind of secret."""
    ref: str | None = None
    story_turns: list[int] = field(default_factory=list)
    """Those of `turns` that no link rests on. Only their ask and what the story quotes go out."""


class Prepared(NamedTuple):
    report: SessionReport
    tip: str | None
    """The commit that holds it; None if no turn may go out."""
    paragraphs: list[document.Paragraph]


class Preparer:
    """Call `learn` with all linked sessions, and then `prepare` with those to publish."""

    def __init__(
        self,
        tables: Tables,
        catalog: Catalog,
        memo: Memo,
        commits: PendingCommits,
        repo: str,
        allowed: Collection[str],
        *,
        story: bool,
    ) -> None:
        """`commits` gets those that the clone lacks."""
        self._story, self._commits = story, commits
        self._tables, self._memo, self._repo = tables, memo, repo
        self._reader = FamilyReader(tables, catalog, repo)
        self._boundaries = Boundaries(tables, repo, allowed)
        self._redactor = new_redactor()
        version = redaction_version(self._redactor)
        self._row_stamps = {
            s: digest(mark, version) for s, mark in row_stamps(tables, catalog).items()
        }
        self._link_stamps = link_stamps(tables, repo)

    def learn(self, session_ids: Sequence[str], progress: Progress) -> None:
        """A secret that stands bare in a published turn may be recognisable only in some other.

        Secrets are never written down, so only a session that holds none is skipped next time.
        """
        due = [s for s in session_ids if not self._memo.get(f"clean {s}", self._row_stamps[s])]
        for number, family in enumerate(self._reader.read(due), 1):
            clean = not document.learn(family, self._redactor)
            self._memo.put(f"clean {family.session_id}", self._row_stamps[family.session_id], clean)
            progress("Looking for secrets", number, len(due))

    def prepare(
        self,
        session_ids: Sequence[str],
        present: Collection[str],
        algorithm: str,
        progress: Progress,
    ) -> list[Prepared]:
        """`present` are the commits that the clone has, whose hashes are of this `algorithm`."""
        common = digest(
            self._repo, self._story, algorithm, sorted(self._redactor.known.kinds.items())
        )
        keys = {
            s: digest(
                common, self._row_stamps[s], self._link_stamps[s], self._boundaries.of(s).stamp()
            )
            for s in session_ids
        }
        done = dict(self._remembered(keys, present))
        due = [session_id for session_id in session_ids if session_id not in done]
        stories = Stories(self._tables, self._redactor, self._repo, due)
        for number, family in enumerate(self._reader.read(due), 1):
            name = family.session_id
            made = done[name] = self._prepare(family, stories, present, algorithm)
            kept = {"report": asdict(made.report), "tip": made.tip, "paragraphs": made.paragraphs}
            self._memo.put(f"made {name}", keys[name], kept)
            progress("Redacting", number, len(due))
        return [done[session_id] for session_id in session_ids]

    def _remembered(
        self, keys: Mapping[str, str], present: Collection[str]
    ) -> Iterator[tuple[str, Prepared]]:
        for session_id, key in keys.items():
            kept = self._memo.get(f"made {session_id}", key)
            # The memo holds no content, so a commit that the clone has lost is made again.
            if not kept or (kept["tip"] and kept["tip"] not in present):
                continue
            report = SessionReport(**kept["report"])
            report.withheld = [Withheld(*each) for each in report.withheld]
            paragraphs = [document.Paragraph(*each) for each in kept["paragraphs"]]
            yield session_id, Prepared(report, kept["tip"], paragraphs)

    def _prepare(
        self, whole: FamilyRows, stories: Stories, present: Collection[str], algorithm: str
    ) -> Prepared:
        redactor = self._redactor
        quoted = stories.quoted(whole) if self._story else {}
        family, withheld = cut_down(whole, self._boundaries.of(whole.session_id), quoted)
        report = SessionReport(whole.session_id, whole.root["agent"], redact(withheld, redactor))
        whole.events.clear()  # of a huge session, they would fill memory beside its stories
        if not family.events:
            return Prepared(report, None, [])
        before = Counter(redactor.counts)
        document.redact(family, redactor)
        report.redacted = dict(sorted((redactor.counts - before).items()))
        report.turns = sorted({row["root_turn"] for row in family.events})
        report.story_turns = sorted(set(report.turns) - {call["turn"] for call in whole.link_calls})
        report.commits = sorted({link["sha"] for link in family.links} - {None})
        report.pull_requests = sorted({link["number"] for link in family.links} - {None})
        tip, report.size_bytes = self._add_commit(family, present, algorithm)
        told = stories.for_notes(whole, family)
        return Prepared(report, tip, list(document.paragraphs(family, told)))

    def _add_commit(
        self, family: FamilyRows, present: Collection[str], algorithm: str
    ) -> tuple[str, int]:
        """Returns its hash and size. Its content is not held any longer."""
        commit = document.as_commit(family, self._repo)
        tip = commit.oid(algorithm)
        if tip not in present:
            self._commits.add(commit, tip)
        return tip, commit.size_bytes
