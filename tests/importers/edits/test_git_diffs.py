"""What `git diff` shows of a working tree."""

import pytest

from hindlog.importers.edits.git_diffs import working_tree_diffs
from hindlog.importers.edits.shell_runs import sure_runs

OUTPUT = "diff --git a/src/a b/src/a\nindex 1111111..2222222 100644\n@@ -1 +1 @@\n-a\n+b\n"


def diffs(line, output=OUTPUT):
    return list(working_tree_diffs(line, sure_runs(line, "/shop"), output))


@pytest.mark.parametrize(
    ("line", "directory"),
    [
        ("git status && git --no-pager diff | head -50", "/shop"),
        ("sed -i s/a/b/ src/a && git diff HEAD src b.py", "/shop"),
        ("git -C ../other diff main -- any thing", "/other"),
        ("git diff main tax", None),
        ("git diff main...HEAD", None),
        ("git diff HEAD^!", None),
        ("git diff main:src/a.py tax:src/a.py", None),
        ("git diff $RANGE", None),
        ("git diff -- ':!b.py' *.py", "/shop"),
        ("git diff b.py || git diff main...HEAD", None),
        ("git diff --stat && cat old.diff", None),
        ("git diff -R", None),
        ("git diff; git diff --cached", None),
        ("git show HEAD && git diff", None),
        ("git diff && echo c >> src/a", None),
        ("cd $THERE && git diff", None),
    ],
)
def test_only_a_diff_of_the_working_tree_counts(line, directory):
    assert [found[:2] for found in diffs(line)] == ([(directory, "src/a")] if directory else [])


@pytest.mark.parametrize("context", ["-U0", "-U3"])
def test_gits_own_output_gives_the_new_text(shop, context):
    long = "".join(f"{number}\n" for number in range(30))
    texts = {
        "long": (long, "top\n" + long.replace("\n7\n", "\n").replace("20\n", "-- x\n\n++ y\n")),
        "loses_end": ("a\n\nb\n", "a\n\nb"),
        "gains_end": ("a", "a\nb\n"),
        "emptied": ("a\n", ""),
    }
    shop.commit("Add", {name: before for name, (before, _) in texts.items()})
    for name, (_, after) in texts.items():
        shop.write(name, after)
    found = diffs("git diff", shop.git("diff", context) + "\nOther output\n+1")
    assert {name: diff.apply(texts[name][0]) for _, name, diff in found} == {
        name: after for name, (_, after) in texts.items()
    }
