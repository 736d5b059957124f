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
        "cd $THERE && git -C $OTHER status && curl -s localhost | sort -n",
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
        ("for f in $(ls); do rm $f; done", Effect.UNKNOWN, []),
        ("cd -P /tmp && rm a", Effect.REMOVES, ["/tmp/a"]),
        ("cd $TMP && cd /shop/src && rm a", Effect.REMOVES, ["/shop/src/a"]),
        ("(cd $TMP) && rm a", Effect.REMOVES, ["/shop/a"]),
        ("cd $TMP && cd sub && rm -r src", Effect.UNKNOWN, []),
        ("cd ~/other && echo hi > a", Effect.UNKNOWN, []),
        ("cd - && sed -i s/a/b/ a.py", Effect.UNKNOWN, []),
        ("pushd /tmp; popd; rm a", Effect.UNKNOWN, []),
        ("git -C $TMP reset --hard", Effect.UNKNOWN, []),
        ("git --work-tree=/other checkout -- a.py", Effect.UNKNOWN, []),
        ("sort -uo a.txt a.txt", Effect.UNKNOWN, []),
        ("curl -sSo a.js localhost", Effect.UNKNOWN, []),
        ("fd -e py -x sed -i s/a/b/", Effect.UNKNOWN, []),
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


def test_a_loop_over_names_reaches_each_of_them():
    line = 'for f in a src/*.py; do cp x "$f" && rm ${f}; done; rm $f'
    assert [(found.effect, list(found.reach)) for found in suspicions(line, "/shop")] == [
        (Effect.UNKNOWN, ["/shop/a"]),
        (Effect.UNKNOWN, ["/shop/src"]),
        (Effect.REMOVES, ["/shop/a"]),
        (Effect.UNKNOWN, ["/shop/src"]),
        (Effect.UNKNOWN, []),
    ]
