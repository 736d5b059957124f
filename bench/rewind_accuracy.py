"""Rewind real sessions to the turns that a commit followed, and compare the files with the commit's.

    python bench/rewind_accuracy.py CORPUS [--archive ARCHIVE]

CORPUS is what `linkbench.py build` wrote. Nothing in it is changed. ARCHIVE, if given, already
holds it, linked. The method:

- It starts from each session's commits, by the corpus's labels. Of the copies of a commit the
  first is taken, if it is the original. Each is paired with the turn before it.
- A label may also sit on a commit that was made by hand, later. So figures are given for three sets
  of pairs: each of those turns with every labelled commit; with the next commit; and with the next
  commit unless another session edited first. `rewind_pairs.py` has the rules.
- `rewind` sees no commit that was made at or after that commit's time, and no copy of it. It does
  see the whole transcript, which directory `link` took for the working tree, and which branches lead
  to the earlier commits.
- The files compared are those that the commit changes. `rewind` does not list those that only a
  person or another session changed.
- What was changed between the turn's end and the commit counts against `rewind`. No file is left out
  for that reason, as only `rewind`'s own evidence could tell which.
"""

import argparse
import json
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from link_accuracy import hindlog
from rewind_pairs import Turn, is_original, is_overtaken, next_commit, turn_before

from hindlog.jobs.rewind.calls import Activity, read_activity
from hindlog.jobs.rewind.files import past_files
from hindlog.jobs.rewind.history import History
from hindlog.jobs.rewind.job import STATUSES, described, find_checkout, read_history
from hindlog.jobs.rewind.timeline import Timeline
from hindlog.linking.git.read import Git
from hindlog.linking.git.trees import Commit, logged_commits
from hindlog.linking.history.clones import Clone
from hindlog.store.archive import Archive
from hindlog.store.raw.catalog import Catalog
from hindlog.store.tables.query import Tables
from hindlog.store.tables.sql import literal

NOT_LISTED = "not listed"
LABELLED = "With every labelled commit"
NEXT = "With the next commit"
NEXT_ALONE = "With the next commit, unless another session edited first"


class Compared(NamedTuple):
    session_id: str
    turn: int
    sha: str
    pairings: list[str]
    base_is_parent: bool
    path: str
    status: str
    reason: str | None
    is_equal: bool


def compare(corpus: Path, archive: Archive, skipped: Counter[str]) -> Iterator[Compared]:
    truth = json.loads((corpus / "truth.json").read_bytes())
    change_of = truth["change_of"]
    clone = Clone.read(Git.at(corpus / "repo"))
    first_copies: dict[str, Commit] = {}
    every = logged_commits(clone.git, change_of, "--no-walk")
    for commit in sorted(every, key=lambda commit: commit.committed_ms):
        first_copies.setdefault(change_of[commit.sha], commit)
    committers = {
        line.split()[0]: line.partition(" ")[2]
        for line in clone.git.lines("log", "--all", "--format=%H %ce")
    }
    with Tables(archive) as tables, Catalog.for_reading(archive) as catalog:
        directories = dict(tables.rows("SELECT session_id, cwd FROM sessions"))
        for session_id, labels in sorted(truth["sessions"].items()):
            changes = {change_of[sha] for sha, label in labels["commit"].items() if label == "yes"}
            originals = [first_copies[c] for c in sorted(changes) if is_original(first_copies[c])]
            skipped["only a copy of the commit is left"] += len(changes) - len(originals)
            if not originals:
                continue
            activity = read_activity(tables, catalog, session_id)
            whole = read_history(tables, activity, clone)
            pairs: dict[tuple[int, str], set[str]] = defaultdict(set)
            checkouts = {}
            for commit in originals:
                if not (turn := turn_before(_turns(activity), commit)):
                    skipped["no turn ends at the commit"] += 1
                    continue
                pairs[turn.number, commit.sha].add(LABELLED)
                checkout = find_checkout(tables, activity, turn.number, directories[session_id])
                checkouts[turn.number] = checkout
                theirs = {
                    sha: other
                    for sha, other in whole.commits.items()
                    if committers.get(sha) == committers.get(commit.sha)
                }
                first = next_commit(turn, commit, theirs)
                pairs[turn.number, first.sha].add(NEXT)
                if not is_overtaken(turn, first, _others_edits(tables, session_id, checkout.top)):
                    pairs[turn.number, first.sha].add(NEXT_ALONE)
            commits = whole.commits | {commit.sha: commit for commit in originals}
            for (number, sha), pairings in sorted(pairs.items()):
                top, _, other_tops = checkouts[number]
                history = _without(whole, commits[sha], change_of)
                found = past_files(activity, Timeline(activity, number, top, other_tops), history)
                is_parent = bool(found.base and found.base.sha in commits[sha].parents)
                case = (session_id, number, sha, sorted(pairings), is_parent)
                for path, wanted in commits[sha].changed.items():
                    status, reason = NOT_LISTED, None
                    oid = found.tree[path].oid if path in found.tree else None
                    if state := found.states.get(path):
                        file = described(path, state)
                        status, reason = file.status, file.command or file.reason
                        oid = history.oid_of(state.content())
                    yield Compared(*case, path, status, reason, oid == wanted)


def _turns(activity: Activity) -> list[Turn]:
    edits = [call for call in activity.calls if call.kind == "edit"]
    return [
        Turn(number, span.began_ms, span.ended_ms, [c.ended_ms for c in edits if c.turn == number])
        for number, span in activity.turns.items()
        if number
    ]


def _others_edits(tables: Tables, session_id: str, top: str) -> list[int]:
    rows = tables.rows(
        f"""SELECT epoch_ms(ts) FROM edits
        WHERE starts_with(path, {literal(f"{top}/")}) AND root_session_id IN (
            SELECT session_id FROM session_checkouts
            WHERE directory = {literal(top)} AND session_id != {literal(session_id)})"""
    )
    return [ms for (ms,) in rows]


def _without(whole: History, commit: Commit, change_of: dict[str, str]) -> History:
    """The history that `rewind` may see."""
    change = change_of.get(commit.sha, commit.sha)
    earlier = [
        other
        for other in whole.commits.values()
        if other.committed_ms < commit.committed_ms and change_of.get(other.sha) != change
    ]
    return History(whole.clone, earlier, [other.sha for other in whole.linked])


def report(title: str, files: list[Compared]) -> None:
    pairs = {(file.session_id, file.sha): file.base_is_parent for file in files}
    print(
        f"\n{title}: {len(pairs)} pairs. In {sum(pairs.values())} it started from the real parent."
    )
    rows = {"listed": STATUSES, **{f"  {each}": (each,) for each in STATUSES}}
    rows["in the commit"] = (*STATUSES, NOT_LISTED)
    print(f"{'files':<16}{'equal':>22}")
    for name, statuses in rows.items():
        chosen = [file for file in files if file.status in statuses]
        print(f"{name:<16}{_equal(chosen):>22}")


def _equal(files: list[Compared]) -> str:
    equal = sum(file.is_equal for file in files)
    return f"{equal} of {len(files)}, {equal / len(files):.1%}" if files else "none"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--archive", type=Path)
    parser.add_argument(
        "--details", type=Path, help="write each compared file there, as JSON Lines"
    )
    args = parser.parse_args()
    corpus, skipped = args.corpus.resolve(), Counter[str]()
    with tempfile.TemporaryDirectory() as folder:
        archive = args.archive or Path(folder, "archive")
        if not args.archive:
            Path(folder, "home").mkdir()
            hindlog(archive, "archive", corpus / "home")
            hindlog(archive, "link", "--offline", "--repo", corpus / "repo")
        files = list(compare(corpus, Archive(archive.resolve()), skipped))
    if args.details:
        args.details.write_text("".join(f"{json.dumps(file._asdict())}\n" for file in files))
    for reason, count in skipped.items():
        print(f"Left out, as {reason}: {count}")
    for pairing in (LABELLED, NEXT, NEXT_ALONE):
        report(pairing, [file for file in files if pairing in file.pairings])


if __name__ == "__main__":
    main()
