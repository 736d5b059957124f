"""Run hindlog and its peers in turn on a corpus, and print medians and ratios.

CORPUS is a folder with `home` (the agents' folders) and, for linking, `repo`. The peers
(agentsview, ccusage, rg) are taken from PATH; one that is absent is left out. Grown corpora are
kept in the work folder for the next run.
"""

import argparse
import os
import shutil
import statistics
import sys
import time
import uuid
from functools import cached_property, partial
from itertools import count
from pathlib import Path

import grow
import orjson
import replay
import turns
import viewer
from grow_history import grow_history
from measure import Cost, Home, allocated_bytes, heading, in_turn, show

MB, GB = 1e6, 1e9
TOKENS = """SELECT ts::DATE AS day, model, sum(input_tokens), sum(output_tokens),
    sum(cache_write_tokens), sum(cache_read_tokens), sum(cost_usd)
    FROM usage GROUP BY ALL ORDER BY ALL"""
WHOLE_SCRUB = "The first `sync`, which scrubs everything"
QUERIES = {
    "Tokens per day and model": ["sql", TOKENS],
    "`ls`": ["ls"],
    "`search` in everything": ["search", "--all", "permission denied"],
}


class Bench:
    def __init__(
        self, corpus: Path, work: Path, runs: int, others: list[Path], huge_bytes: float
    ) -> None:
        self.source, self.repo, self.work, self.runs = corpus / "home", corpus / "repo", work, runs
        self.others, self.huge_bytes = others, huge_bytes

    def home(self, name: str, corpus: Path) -> Home:
        return Home(self.work / "homes" / name, corpus)

    @staticmethod
    def first_run(home: Home, *, watch_memory: bool = False) -> Cost:
        home.reset()
        os.sync()  # or its first fsync would wait for what earlier commands left unwritten
        return home.hindlog("archive", watch_memory=watch_memory)

    def on_the_corpus(self) -> Cost:
        """The first run, watched as the large ones are. It is short, so this is the median of three."""
        home = self.home("base", self.source)
        [cost] = in_turn(3, partial(self.first_run, home, watch_memory=True))
        return cost

    @cached_property
    def tarball_mb(self) -> float:
        folders = [name for name in grow.AGENT_FOLDERS if (self.source / name).is_dir()]
        home = self.home("tar", self.source)
        home.run(["tar", "-czf", "sources.tar.gz", "-C", self.source, *folders])
        return (home.path / "sources.tar.gz").stat().st_size / MB

    def beside(self, what: str, home: Home, args: list[object], peer: list[object]) -> None:
        """One of our commands in turn with another program, if that is installed."""
        commands = [partial(home.hindlog, *args)]
        commands += [partial(home.run, peer)] if shutil.which(str(peer[0])) else []
        ours, *theirs = in_turn(self.runs, *commands)
        name = " ".join(Path(str(word)).name for word in peer[:3])
        show(what, ours.wall, "s", f"`{name}`", theirs[0].wall if theirs else None)

    def corpus(self) -> None:
        heading(f"The corpus, {grow.size_of(self.source) / MB:.0f} MB")
        ours, peer = self.home("ours", self.source), self.home("peer", self.source)
        floor = [sys.executable, Path(__file__).with_name("floor.py").resolve(), self.source]

        def agentsview(*, afresh: bool = False) -> Cost:
            if afresh:
                peer.reset()
            return peer.run(["agentsview", "sync"]) if shutil.which("agentsview") else Cost(0, 0, 0)

        seconds_until_safe = []

        def first_run() -> Cost:
            cost = self.first_run(ours)
            seconds_until_safe.append(_journalled_at(ours.archive) - (time.time() - cost.wall))
            return cost

        first, other, least = in_turn(
            self.runs,
            first_run,
            partial(agentsview, afresh=True),
            partial(peer.run, floor),
        )
        show("First `archive`, wall", first.wall, "s", "`agentsview sync`", other.wall)
        safe = statistics.median(seconds_until_safe)
        show("All bytes safe", safe, "s", "`agentsview sync`", other.wall)
        show("First `archive`, CPU", first.cpu, "s", "the floor", least.cpu)
        self.show_size("Whole archive", ours)
        if self.repo.is_dir():
            self.first_link(ours)
            self.show_size("The same, linked", ours)
        idle = [partial(ours.hindlog, "archive"), partial(ours.hindlog, "sync"), agentsview]
        archive, sync, other = in_turn(self.runs * 4, *idle)
        show("`archive` with nothing new", archive.wall, "s", "`agentsview sync`", other.wall)
        show("`sync` with nothing new", sync.wall, "s", "`agentsview sync`", other.wall)

    def first_link(self, home: Home) -> None:
        unlinked = shutil.copytree(home.archive, home.path / "unlinked")

        def link() -> Cost:
            shutil.rmtree(home.archive)
            shutil.copytree(unlinked, home.archive)
            os.sync()
            return home.hindlog("link", "--offline", "--repo", self.repo)

        log = partial(home.run, ["git", "-C", self.repo, "log", "--all", "-p"])
        ours, git = in_turn(self.runs, link, log)
        show("First `link`", ours.wall, "s", "`git log --all -p`", git.wall)

    def show_size(self, what: str, home: Home) -> None:
        show(what, allocated_bytes(home.archive) / MB, "MB", "`tar.gz`", self.tarball_mb)

    def hourly(self) -> None:
        heading("The corpus in 720 appends")
        for what, steps in (
            ("As the clock ran", partial(replay.by_clock, self.source, 720)),
            ("Every session growing in 24 runs", partial(replay.stretched, self.source, 720, 24)),
        ):
            home = self.home("hourly", self.work / "nothing")
            os.environ["HOME"] = str(home.path)
            replay.play(steps(), home.path, home.archive)
            self.show_size(what, home)

    def scaled(self, corpus: Path, runs: int) -> tuple[Home, Cost]:
        gb, base_gb = grow.size_of(corpus) / GB, grow.size_of(self.source) / GB
        heading(f"{corpus.name}: {gb:.2f} GB")
        home = self.home("scaled", corpus)
        first_run = partial(self.first_run, home, watch_memory=True)
        base, first = in_turn(runs, self.on_the_corpus, first_run)
        show("First `archive`", first.wall, "s")
        show("The same, per GB", first.wall / gb, "s", "the corpus", base.wall / base_gb)
        show("Its CPU time, per GB", first.cpu / gb, "s", "the corpus", base.cpu / base_gb)
        show("Its peak memory, all processes", first.memory_bytes / MB, "MB")
        show(
            "`archive` with nothing new", in_turn(3, partial(home.hindlog, "archive"))[0].wall, "s"
        )
        return home, first

    def large(self) -> None:
        corpus = grow.grown(self.source, self.work, 4.7 * GB)
        home, first = self.scaled(corpus, min(self.runs, 3))
        if self.repo.is_dir():
            _show_cost("First `link`", home, 1, "link", "--offline", "--repo", self.repo)
        _show_cost(WHOLE_SCRUB, home, 1, "sync")
        # Small segments are joined about every twelfth run, so growth shows only over many turns.
        self.one_turn(home, corpus, first, how_many=24)
        self.queries(home, corpus)
        viewer.run(home, self.repo, self.runs)
        if self.repo.is_dir():
            self.one_review(home, corpus, first, self.repo)
            self.all_linked(home, corpus, first, 4.7 * GB)

    def pages(self) -> None:
        """The viewer on the corpus as it is. `large` times it too."""
        home = self.home("ours", self.source)
        home.hindlog("archive")
        if self.repo.is_dir():
            home.hindlog("link", "--offline", "--repo", self.repo)
        viewer.run(home, self.repo, self.runs)

    def huge(self) -> None:
        """Only what must stay level or usable. The peers would take longer than all of it."""
        corpus = grow.grown(self.source, self.work, self.huge_bytes)
        home, first = self.scaled(corpus, runs=1)
        if self.repo.is_dir():
            _show_cost("First `link`", home, 1, "link", "--offline", "--repo", self.repo)
        commands = self.looks(home) | {
            "search permission": ["search", "permission"],
            "search deadlock": ["search", "deadlock"],
        }
        for name, args in commands.items():
            _show_cost(f"`{name}`", home, self.runs, *args)
        _show_cost("`search --all deadlock`", home, 1, "search", "--all", "deadlock")
        _show_cost(WHOLE_SCRUB, home, 1, "sync")
        self.one_turn(home, corpus, first, how_many=self.runs)
        if self.repo.is_dir():
            self.one_review(home, corpus, first, self.repo)
            self.all_linked(home, corpus, first, self.huge_bytes)

    def all_linked(self, home: Home, corpus: Path, first: Cost, size_bytes: float) -> None:
        """Link afresh, with a history in which every copy of the corpus has its commits and PRs."""
        copies = grow.copies_for(grow.size_of(self.source), size_bytes)
        make = partial(grow_history, self.repo, copies=copies)
        repo = grow.made(self.work / f"history-{copies}", make)
        heading(f"The same, with the history {copies} times")
        for path in (
            home.path / "clone",
            home.archive / "facts",
            home.archive / "cache/spare/facts",
        ):
            shutil.rmtree(path)
        for path in home.archive.glob("cache/links.*"):
            path.unlink()
        _show_cost("First `link`", home, 1, "link", "--offline", "--repo", repo)
        _show_cost("`why PR`", home, self.runs, "why", _middle_pull(home))
        self.one_review(home, corpus, first, repo)

    def small(self) -> None:
        for sessions in (2_000, 20_000):
            make = partial(grow.many_small, self.source, sessions=sessions)
            corpus = grow.made(self.work / f"{sessions}-sessions", make)
            home, _ = self.scaled(corpus, min(self.runs, 3))
        self.queries(home, corpus)

    def agents(self) -> None:
        for other in self.others:
            make = partial(grow.grow, [other], size_bytes=350 * MB)
            self.scaled(grow.made(self.work / f"grown-{other.name}", make), min(self.runs, 3))

    def one_turn(self, home: Home, corpus: Path, first: Cost, how_many: int) -> None:
        with turns.latest_session(corpus) as path:

            def append_and_sync() -> Cost:
                turns.append(path, turns.talk())
                return home.hindlog("sync")

            waking, stored_bytes = append_and_sync(), allocated_bytes(home.archive)
            [cost] = in_turn(how_many, append_and_sync)
        show("A turn in an old session, then `sync`", waking.wall, "s", "the first run", first.wall)
        show("One more turn, then `sync`", cost.wall, "s", "the first run", first.wall)
        show("Its CPU time", cost.cpu, "s", "the first run", first.cpu)
        growth = (allocated_bytes(home.archive) - stored_bytes) / how_many
        show("The archive's growth by that, in blocks", growth / 1e3, "kB")
        home.hindlog("sync")

    def one_review(self, home: Home, corpus: Path, first: Cost, repo: Path) -> None:
        """A session writes a file on a branch, a person commits it, and asks for the review."""
        clone = shutil.copytree(repo, home.path / "clone", symlinks=True)
        git = ["git", "-C", clone, "-c", "user.name=Dev", "-c", "user.email=dev@example.invalid"]
        home.run([*git, "switch", "--create", "one-more-turn"])
        with turns.latest_session(corpus) as path:

            def commit_and_review() -> Cost:
                file = clone / f"{uuid.uuid4().hex}.py"
                file.write_text("".join(f"key_{n} = '{uuid.uuid4()}'\n" for n in range(40)))
                turns.append(path, turns.writing(file), cwd=str(clone), gitBranch="one-more-turn")
                home.run([*git, "add", file])
                home.run([*git, "commit", "--message", f"Add {file.name}"])
                return home.hindlog("review", "--offline", "--repo", clone, watch_memory=True)

            def talk_and_sync() -> Cost:
                turns.append(path, turns.talk(), cwd=str(clone), gitBranch="one-more-turn")
                return home.hindlog("sync")

            waking = commit_and_review()
            cost, syncing = in_turn(self.runs, commit_and_review, talk_and_sync)
        what = "The first `review`, with a new clone, branch and committer"
        show(what, waking.wall, "s", "the first run", first.wall)
        show("A turn and a commit, then `review`", cost.wall, "s", "the first run", first.wall)
        show("Its CPU time", cost.cpu, "s", "the first run", first.cpu)
        show("Its peak memory, all processes", cost.memory_bytes / MB, "MB")
        show("A turn on that branch, then `sync`", syncing.wall, "s", "the first run", first.wall)
        show("Its CPU time", syncing.cpu, "s", "the first run", first.cpu)

    def history(self, commits: int = 100_000) -> None:
        """One commit a minute since the only session began."""
        heading(f"A history of {commits:,} commits")
        home = self.home("history", self.work / "nothing")
        clone, start = home.path / "clone", int(time.time()) - commits * 60
        home.run(["git", "init", "--initial-branch=main", clone])
        session = home.path / ".claude/projects/clone" / f"{uuid.uuid4()}.jsonl"
        session.parent.mkdir(parents=True)
        turns.append(session, turns.talk(), cwd=str(clone), timestamp=turns.stamp(start))

        def add_and_sync(numbers: range) -> Cost:
            grow.add_commits(clone, numbers, start)
            return home.hindlog("sync", "--offline", watch_memory=True)

        first = add_and_sync(range(commits))
        later = (range(number, number + 1) for number in count(commits))
        [cost] = in_turn(self.runs, lambda: add_and_sync(next(later)))
        show("One more commit, then `sync`, CPU", cost.cpu, "s", "the first run", first.cpu)
        show("The first run's peak memory", first.memory_bytes / MB, "MB")

    def looks(self, home: Home) -> dict[str, list[object]]:
        """The quick commands that have no peer, by name."""
        commands: dict[str, list[object]] = {name: [name] for name in ("ls", "status", "du")}
        if (home.archive / "facts").is_dir():
            commands["why COMMIT"] = ["why", "HEAD~20", "--repo", self.repo]
            commands["why PR"] = ["why", _middle_pull(home)]
        return commands

    def queries(self, home: Home, corpus: Path) -> None:
        ccusage: list[object] = ["ccusage", "claude", "daily", "--offline", "--json"]
        self.beside("Tokens per day and model", home, ["sql", TOKENS], ccusage)
        duckdb: list[object] = [sys.executable, "-c", "import duckdb"]
        for name, args in self.looks(home).items():
            self.beside(f"`{name}`", home, args, duckdb)
        for what, word in (("a common word", "permission"), ("a rare one", "deadlock")):
            rg: list[object] = ["rg", "-ic", "--hidden", word, corpus]
            self.beside(f"`search` in prompts and replies, {what}", home, ["search", word], rg)
            self.beside(f"`search` in everything, {what}", home, ["search", "--all", word], rg)

    def year(self) -> None:
        corpus = grow.grown(self.source, self.work, 4.7 * GB)
        heading("365 nightly runs over 4.7 GB")
        at_once, nightly = self.home("scaled", corpus), self.home("year", self.work / "nothing")
        at_once.hindlog("archive")
        os.environ["HOME"] = str(nightly.path)
        replay.play_nights(corpus, 365, nightly.path, nightly.archive)
        for what, args in QUERIES.items():
            pair = [partial(home.hindlog, *args) for home in (nightly, at_once)]
            slow, fast = in_turn(self.runs, *pair)
            show(what, slow.wall, "s", "archived at once", fast.wall)


def _show_cost(what: str, home: Home, runs: int, *args: object) -> None:
    [cost] = in_turn(runs, partial(home.hindlog, *args, watch_memory=True))
    show(what, cost.wall, "s", f"CPU {cost.cpu:.3g} s, memory {cost.memory_bytes / MB:.0f} MB")


def _journalled_at(archive: Path) -> float:
    """When the journal's last segment got its name, which is after it and its objects were synced."""
    return max(segment.stat().st_ctime for segment in archive.glob("journal/*/*.zst"))


def _middle_pull(home: Home) -> str:
    """Of the PRs that have a session, the one whose count of linked calls is the median."""
    calls = "SELECT number FROM link_calls WHERE number NOT NULL GROUP BY 1 ORDER BY count(*), 1"
    home.hindlog("sql", "--json", calls)
    rows = orjson.loads((home.path / "output").read_bytes())
    return f"#{rows[len(rows) // 2]['number']}"


def main() -> None:
    suites = ["corpus", "hourly", "large", "small", "agents", "year", "huge", "pages", "history"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("work", type=Path, help="a scratch folder")
    parser.add_argument("--suite", nargs="+", choices=suites, default=["corpus"])
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument(
        "--homes", nargs="+", type=Path, default=[], help="for `agents`: homes to grow to 350 MB"
    )
    parser.add_argument("--gigabytes", type=float, default=47, help="for `huge`: the corpus's size")
    args = parser.parse_args()
    if not (args.corpus / "home").is_dir():
        parser.error(f"{args.corpus} has no folder `home`")
    args.work.mkdir(parents=True, exist_ok=True)
    # Replays call hindlog in this process, which must not see the user's own folders.
    for name in set(os.environ) - {"PATH"}:
        del os.environ[name]
    others = [home.resolve() for home in args.homes]
    bench = Bench(
        args.corpus.resolve(), args.work.resolve(), args.runs, others, args.gigabytes * GB
    )
    for suite in args.suite:
        getattr(bench, suite)()


if __name__ == "__main__":
    main()
