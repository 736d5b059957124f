"""Reading commands for what they say of commits and PRs."""

import time

import pytest

from hindlog.linking.sessions import launches, looks, prompts, signals


@pytest.mark.parametrize(
    ("command", "commits"),
    [
        ("git add -A &&\n  git commit -m x", True),
        ("HUSKY=0 GIT_AUTHOR_NAME='A B' /usr/bin/git -C 'my shop' -c a.b=c commit", True),
        ('bash -lc "git commit -m x"', True),
        ("if ! git diff --quiet; then echo no; else { git commit -qm x; }; fi", True),
        ("uv run git --git-dir /shop/.git commit -qm x", True),
        ('pwsh -Command "git commit -qm x"', True),
        ("echo 'the way: git commit'", False),
        ("echo 'then: run git commit'", False),
        ("git commit-tree HEAD^{tree}", False),
        ("git log --grep commit", False),
    ],
)
def test_a_commit_is_a_command_and_not_a_word(command, commits):
    assert signals.makes_commit(command) == commits


@pytest.mark.parametrize(
    "filler",
    [
        "KEY='value'\n",
        'KEY="value" ',
        "\n",
        "a/",
        "(",
        "git -c ",
        "review ",
        "codex -a ",
        "git log -a ",
    ],
)
def test_a_long_command_takes_no_long_time(filler):
    command = f"cat > .env <<END\n{filler * 5000}\nEND\necho commit cd gh create codex write"
    started = time.process_time()
    assert not signals.makes_commit(command)
    assert not signals.printed_commits(command, "")
    assert not signals.directories(command, "/shop")
    assert not list(signals.shell_targets(command, command, False))
    assert not signals.named_files(filler * 5000, "/shop")
    assert not prompts.review_targets(command)
    assert not looks.diff_targets(command, command, False)
    assert not looks.shown_tips(command, command)
    assert not launches.starts_agent(command)
    assert time.process_time() - started < 2


@pytest.mark.parametrize(
    ("prompt", "asks"),
    [
        ("Review PR #12", True),
        ("Please do a thorough code review of PR 12", True),
        ("Perform the review of PR #12", True),
        ("Fais une revue de la PR 12", True),
        ("/review 12", True),
        ("Review the tickets that PR 12 closed", False),
        ("Traite la relecture de la PR 12", False),
        ("Do not review PR #12, just merge it", False),
        ("Codex left a review on PR #12. Please fix the issues", False),
        ("Apply the suggestions from the team's review of PR 12", False),
        ("Do it as PR #12 did. Then review your work.", False),
        ("PR #12 is in review; start the follow-up", False),
        ("Request a review on PR #12 from the team", False),
    ],
)
def test_a_review_must_be_asked_for_and_not_just_spoken_of(prompt, asks):
    named = prompts.review_targets(prompt)
    assert [target.number for target in named] == [12] * asks


@pytest.mark.parametrize(
    ("command", "output", "numbers"),
    [
        ('url=$(gh pr create --fill); echo "Opened $url"', "Opened {0}/3", [3]),
        ("gh api repos/acme/shop/pulls -f head=tax -f base=main", '{{"html_url":"{0}/3"}}', [3]),
        ("gh api repos/acme/shop/pulls --jq '.[].html_url'", "{0}/3", []),
        ("cat body.md; gh pr create -t 'A fix for tax' -F body.md", "{0}/2\n{0}/3", [3]),
        ("for b in x y; do gh pr create -H $b; done", "{0}/2\n{0}/3", [2, 3]),
        ("git log -1; gh pr create --fill", "Follows {0}/2\nnot logged in", []),
    ],
)
def test_only_the_prs_that_a_command_opened_are_its_own(command, output, numbers):
    targets = signals.shell_targets(
        command, output.format("https://github.com/acme/shop/pull"), False
    )
    assert [target.number for target in targets if target.verb == "create"] == numbers


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("git diff $(git merge-base HEAD main) -- src", ["here"]),
        ("git --no-pager diff main tax.py", ["here"]),
        ("git diff origin/main...origin/fix/tax | head", ["fix/tax"]),
        ("git log -p -n 3 main..1a2b3c4", ["1a2b3c4"]),
        ("git show --stat -p HEAD~1", ["here"]),
        ("git diff --stat main; git log -3; git show main:tax.py; git diff main | wc -l", []),
    ],
)
def test_a_diff_is_of_its_newer_side(command, shown):
    targets = looks.diff_targets(command, "...", False)
    assert [target.sha or target.branch or "here" for target in targets] == shown
