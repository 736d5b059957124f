"""Spark over a pushed archive, against `hindlog sql` over a pulled one.

pyspark 4.3 runs in local mode, over a pushed folder and over a file-for-file copy of a bucket that
two machines pushed to. For every table and view, the columns, the row count and sums over every
column must agree.
"""

import os
import shutil
import subprocess

import pytest
from kit import transcripts
from kit.clock import START
from kit.samples import copy_fixture
from kit.session import CWD, path_of, session_id

from hindlog.jobs.transfer.spark import TYPES
from hindlog.store.tables import schema
from hindlog.store.tables.views import described

MEASURES = {
    schema.TEXT: ("sum(length({}))", "sum(ascii(right({}, 1)))"),
    schema.INT: ("max({})", "sum({} % 1000000007)"),
    schema.REAL: ("sum({})",),
    schema.BOOL: ("count(CASE WHEN {} THEN 1 END)",),
    schema.TIME: ("sum(dayofyear({0}) * 1440 + hour({0}) * 60 + minute({0}))",),
}


def summaries():
    """For each table and view, a query that is valid in both engines and uses every column."""
    queries = {}
    for table in described():
        terms = ["count(*)"]
        for column in table.columns:
            terms += [form.format(column.name) for form in ("count({})", *MEASURES[column.type])]
        named = ", ".join(f"{term} AS c{number}" for number, term in enumerate(terms))
        queries[table.name] = f"SELECT {named} FROM {table.name}"
    return queries


def compare(spark, statements, hindlog):
    """Returns the number of rows in each table and view."""
    queries = summaries()
    shapes = {f"{name} shape": f"SELECT * FROM {name} LIMIT 0" for name in queries}
    answers = spark(statements, queries | shapes)
    expected = {}
    for table in described():
        columns = [[column.name, TYPES[column.type].lower()] for column in table.columns]
        assert answers[f"{table.name} shape"]["columns"] == columns
        [row] = hindlog.rows(queries[table.name])
        expected[table.name] = [[pytest.approx(v) if isinstance(v, float) else v for v in row]]
    assert {name: answers[name]["rows"] for name in queries} == expected
    return {name: answers[name]["rows"][0][0] for name in queries}


def land_a_pull_request(machine):
    """A session that makes a commit, whose subject names its PR."""
    repo, session = machine.home / "shop", session_id(9)
    when = START.replace(second=2).isoformat()
    env = os.environ | {"GIT_AUTHOR_DATE": when, "GIT_COMMITTER_DATE": when}

    def git(*args):
        command = ["git", "-C", repo, "-c", "user.name=Dev", "-c", "user.email=dev@example.com"]
        return subprocess.check_output([*command, *args], env=env, text=True)

    repo.mkdir()
    git("init", "--initial-branch=main")
    git("remote", "add", "origin", "https://github.com/example/shop.git")
    for name, subject in (("cart.py", "Add the cart (#6)"), ("tax.py", "Add tax (#7)")):
        (repo / name).write_text(f"print('this is {name}')\n")
        git("add", name)
        output = git("commit", "-m", subject)
    lines = transcripts.turn(session, 0, output=output)
    lines = lines.replace(b'"make"', b"\"git commit -m 'Add tax (#7)'\"")
    lines = lines.replace(CWD.encode(), bytes(repo))
    path_of(machine.home, session).write_bytes(lines)


def test_spark_gives_the_same_answers_over_two_homes(machines, server, address, spark, tmp_path):
    laptop, desktop, third = machines
    copy_fixture("codex", laptop.home)
    copy_fixture("opencode", laptop.home)
    copy_fixture("claude-code", desktop.home)
    land_a_pull_request(laptop)
    for machine, turns in ((laptop, 2), (desktop, 3)):
        machine.work(1, turns)
        machine("link", "--offline")
        machine.process("push", address)
    third.process("pull", address)
    copy = server.download(address, tmp_path / "it's `a` [copy] 100%")
    # As a killed push leaves it: a part that the manifest does not name.
    shutil.copy(next(copy.glob("tables/usage/*")), copy / "tables/usage/part-0.parquet")
    statements = third("schema", "--dialect", "spark", "--location", copy).out
    counts = compare(spark, statements, third)
    assert counts["sessions"] == len(laptop.sessions() | desktop.sessions())
    filled = ("usage", "edits", "turn_repos", "pr_costs", "unlinked_prs", "unmerged_work")
    assert all(counts[name] for name in filled)


def test_spark_reads_a_pushed_folder_that_was_never_linked(machines, spark):
    laptop, desktop, backup = machines
    for number, machine in enumerate((laptop, desktop)):
        machine.work(number)
        machine("push", backup.archive)
    counts = compare(spark, backup("schema", "--dialect", "spark").out, backup)
    assert (counts["sessions"], counts["usage"], counts["commits"]) == (2, 8, 0)
