"""Which files a command line may have changed."""

import pytest

from hindlog.jobs.rewind.suspects import Effect, suspicions


@pytest.mark.parametrize(
    "line",
    [
        "git status && git diff | head -20; git add -A && git commit -m 'Fix the format'",
        "CI=1 timeout 60 go test ./... 2>&1 > /dev/null",
        "npm run build && python -m pytest -q",
        "sed -n 1,5p a.py | grep -i x",
        "git checkout -b tax && git reset HEAD a.py && git restore --staged a.py",
        "black --check . && gofmt -l .",
    ],
)
def test_commands_that_only_look(line):
    assert suspicions(line, "/shop") == []


@pytest.mark.parametrize(
    ("line", "effect", "reach"),
    [
        ("go test && gofmt -w a.go", Effect.FORMATS, ["/shop/a.go"]),
        ("mise run fmt", Effect.FORMATS, []),
        ("npx prettier --write src/*.ts", Effect.FORMATS, ["/shop/src"]),
        ("ruff check --fix", Effect.UNKNOWN, []),
        ("npm test -- -u", Effect.UNKNOWN, []),
        ("python -c 'print(1)'", Effect.UNKNOWN, []),
        ("bash -c 'check && sed -i s/a/b/ a.py'", Effect.UNKNOWN, []),
        ("python tests/remake.py", Effect.UNKNOWN, []),
        ("echo 'left open", Effect.UNKNOWN, []),
        ("find . -name '*.py' | xargs sed -i s/a/b/", Effect.UNKNOWN, []),
        ("cd src && rm -r old", Effect.REMOVES, ["/shop/src/old"]),
        ("rm -f src/*.tmp", Effect.UNKNOWN, ["/shop/src"]),
        ("echo hi > notes.txt", Effect.EDITS, ["/shop/notes.txt"]),
        ("git checkout -- a.py", Effect.RESTORES, ["/shop/a.py"]),
        ("git checkout main -- a.py", Effect.UNKNOWN, ["/shop/main", "/shop/a.py"]),
        ("git reset --hard", Effect.RESTORES, ["/shop"]),
        ("git -C /other reset --hard", Effect.RESTORES, ["/other"]),
        ("git checkout release-1.2", Effect.MOVES_HEAD, ["/shop"]),
        ("git stash push -u -m 'for now'", Effect.STASHES, ["/shop"]),
        ("git stash push a.py", Effect.UNKNOWN, ["/shop"]),
        ("git stash --keep-index", Effect.UNKNOWN, ["/shop"]),
        ("git stash pop -q && git stash drop", Effect.UNSTASHES, ["/shop"]),
    ],
)
def test_commands_that_may_write(line, effect, reach):
    [found] = suspicions(line, "/shop")
    assert (found.effect, list(found.reach)) == (effect, reach)
