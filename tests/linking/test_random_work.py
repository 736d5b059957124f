"""Whatever people and sessions do, in whatever order, linking as they go gives a first run's tables."""

import itertools
import os
import random
import shutil
from dataclasses import dataclass, field

import pytest
from kit.clock import HOUR, MINUTE, clock
from kit.program import Hindlog
from kit.repository import URL, Repository, code

from hindlog.linking.digests import roster
from hindlog.store.archive import open_archive
from hindlog.store.tables.link_schema import LINK_TABLES
from hindlog.store.tables.published import published_rows

SEEDS = range(int(os.environ.get("HINDLOG_TEST_EXAMPLES", "12")) // 12)
STEPS = 30


@dataclass
class Branch:
    name: str
    number: int
    tree: Repository
    hashes: list[str] = field(default_factory=list)
    has_pull: bool = False
    is_merged: bool = False

    @property
    def diff(self):
        return self.tree.git("diff", f"main...{self.name}")


class Team:
    """Each public method is one thing that may happen next."""

    def __init__(self, shop, chance):
        self._shop, self._pick = shop, chance.choice
        self._serial = itertools.count(1)
        self._branches, self._sessions = [], []
        self.make_a_worktree()
        self.start_a_session()

    def make_a_worktree(self):
        number = 10 + 2 * len(self._branches)
        name = f"issue-{number - 1}-discount"
        self._branches.append(Branch(name, number, self._shop.worktree(name)))

    def start_a_session(self):
        branch = self._pick(self._branches)
        prompts = [
            f"Implement issue #{branch.number - 1}.",
            f"Make a plan for issue #{branch.number - 1}.",
            "How do the baskets work?",
            "Review the changes.",
            f"Review PR #{branch.number}.",
            f"Review this change.\n\n{branch.diff}",
        ]
        tree, name = self._pick([(branch.tree, branch.name)] * 2 + [(self._shop, "main")])
        session = tree.session(self._pick(prompts), name=next(self._serial), branch=name)
        self._sessions.append(session)

    def talk(self):
        self._session().prompt("Why so?").reply()

    def go_on_with_a_turn(self):
        self._pick(self._sessions).reply("And another thing.")

    def write(self):
        self._write(self._session())

    def delegate(self):
        self._session().subagent(self._write)

    def move_to_another_worktree(self):
        session, branch = self._session(), self._pick(self._branches)
        session.cwd, session.branch = str(branch.tree.path), branch.name
        session.repository = branch.tree
        session.read("cart.py")

    def commit(self):
        branch, session = self._pick(self._branches), self._session()
        subject = f"Add the discount number {next(self._serial)}"
        if session.repository is not branch.tree:
            branch.hashes.append(branch.tree.commit(subject))
            return
        branch.hashes.append(session.write(*self._new_file()).commit(subject))
        if self._pick([True, False]):
            self._open_pull(session, branch)

    def open_a_pull(self):
        self._open_pull(self._session(), self._pick(self._branches))

    def look(self):
        branch = self._pick(self._branches)
        sha = self._pick(branch.hashes or [self._shop.head()])[:9]
        commands = [
            ("git diff main...HEAD", branch.diff),
            (f"git diff main...{branch.name}", branch.diff),
            (f"gh pr diff {branch.number}", branch.diff),
            (f"gh pr checks {branch.number}", "ok"),
            (f"git show {sha}", "ok"),
            ("git log --oneline -1", f"{sha} Add a discount"),
            ("git push", "ok"),
            (f"cd {branch.tree.path} && git diff", branch.diff),
        ]
        self._session().shell(*self._pick(commands))

    def start_a_reviewer(self):
        branch, prompt = self._pick(self._branches), "Review the changes with care."

        def review():
            reviewer = branch.tree.session(prompt, name=next(self._serial), branch=branch.name)
            self._sessions.append(reviewer.read("cart.py").reply())
            return "Nothing to say."

        self._session().shell(f'claude -p "{prompt}"', review)

    def merge(self):
        branch = self._pick(self._branches)
        if branch.hashes and not branch.is_merged:
            branch.is_merged = True
            self._shop.commit("Keep what was written on main")
            self._shop.squash(branch.name, f"Add a discount (#{branch.number})")

    def _session(self):
        """One of them, which has mostly just been asked for more."""
        session = self._pick(self._sessions)
        prompt = self._pick(["Go on.", "Go on.", "Now review it.", None])
        return session.prompt(prompt) if prompt else session

    def _open_pull(self, session, branch):
        if branch.hashes and not branch.has_pull and session.repository is branch.tree:
            branch.has_pull = True
            session.shell("git push && gh pr create --fill", f"{URL}/pull/{branch.number}\n")

    def _new_file(self):
        name = f"discount{next(self._serial)}"
        return f"{name}.py", code(name)

    def _write(self, session):
        session.write(*self._new_file()).reply()


def link_rows(path):
    archive = open_archive(path)
    return {table.name: sorted(published_rows(archive, table), key=repr) for table in LINK_TABLES}


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_each_run_gives_the_tables_of_a_first_run(seed, shop, hindlog, home, monkeypatch):
    monkeypatch.setattr(roster, "PERIOD_SESSIONS", 1 + seed % 3)
    chance = random.Random(seed)
    team = Team(shop, chance)
    events = [getattr(team, name) for name in vars(Team) if not name.startswith("_")]
    events += [team.talk, team.write, team.commit, team.open_a_pull, team.look, team.look]
    fresh, story = home.parent / "fresh", []
    for _ in range(STEPS):
        clock.wait(chance.choice([MINUTE, 10 * MINUTE, 2 * HOUR]))
        event = chance.choice(events)
        event()
        story.append(event.__name__)
        hindlog("sync", "--offline")
        shutil.copytree(hindlog.archive, fresh, ignore=shutil.ignore_patterns("facts", "links.*"))
        with monkeypatch.context() as patch:
            patch.setattr(roster, "PERIOD_SESSIONS", STEPS + 1)  # all in one
            Hindlog(fresh)("link", "--offline")
        assert link_rows(hindlog.archive) == link_rows(fresh), story
        shutil.rmtree(fresh)
