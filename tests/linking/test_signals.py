"""Reading commands for what they say of commits and PRs."""

import time

import pytest

from hindlog.linking import signals


@pytest.mark.parametrize(
    ("command", "commits"),
    [
        ("git add -A &&\n  git commit -m x", True),
        ("HUSKY=0 GIT_AUTHOR_NAME='A B' /usr/bin/git -C 'my shop' -c a.b=c commit", True),
        ('bash -lc "git commit -m x"', True),
        ("echo 'then: run git commit'", False),
        ("git commit-tree HEAD^{tree}", False),
        ("git log --grep commit", False),
    ],
)
def test_a_commit_is_a_command_and_not_a_word(command, commits):
    assert signals.makes_commit(command) == commits


@pytest.mark.parametrize(
    "filler", ["KEY='value'\n", 'KEY="value" ', "\n", "a/", "(", "git -c ", "review "]
)
def test_a_long_command_takes_no_long_time(filler):
    command = f"cat > .env <<END\n{filler * 5000}\nEND\necho commit cd gh create codex write"
    started = time.process_time()
    assert not signals.makes_commit(command)
    assert not signals.directories(command, "/shop")
    assert not list(signals.shell_targets(command, command, False))
    assert not signals.named_files(filler * 5000, "/shop")
    assert not signals.prompt_targets(command)
    assert time.process_time() - started < 2
