"""What can be told of the statements without Spark; tests/system/ runs them."""

import re

import pytest

from hindlog.store.tables.views import described

# Add a name only once tests/system/check_spark.py has passed with it.
SEEN_WORKING_IN_SPARK = {
    *("bool_and", "count", "max_by", "min", "sum"),
    *("cast", "coalesce", "floor", "nullif"),
    *("chr", "concat", "lower", "replace", "startswith"),
    *("explode", "from_json", "get_json_object"),
}


def test_every_table_and_view_gets_one_statement(hindlog):
    statements = hindlog("schema", "--dialect", "spark", "--location", "s3://team/logs/").out
    names = re.findall(r"TEMPORARY VIEW (\w+) AS", statements)
    assert sorted(names) == sorted(["stored_usage", *(each.name for each in described())])
    assert statements.count(";") == len(names) + 1
    assert "parquet.`s3a://team/logs/tables/usage`" in statements


def test_statements_call_only_functions_that_spark_has(hindlog):
    statements = hindlog("schema", "--dialect", "spark", "--location", "s3://team/logs/").out
    assert set(re.findall(r"(\w+)\(", statements.lower())) == SEEN_WORKING_IN_SPARK


def test_a_folder_is_named_as_text(laptop, tmp_path):
    laptop.work(1)
    laptop("push", odd := tmp_path / "it's `a` [copy]")
    statements = laptop("schema", "--dialect", "spark", "--location", odd, "--json").json()
    assert r"it's ``a`` \[copy\]/tables/sessions`" in statements[1]
    assert laptop.archive.as_posix() in laptop("schema", "--dialect", "spark").out


@pytest.mark.parametrize(
    "options",
    [
        ("--dialect", "hive"),
        ("--location", "s3://team"),
        ("--dialect", "spark", "usage"),
        ("--dialect", "spark", "--location", "s3://team/a;DROP"),
        ("--dialect", "spark", "--location", "s3a://me:hunter2@team/logs"),
    ],
)
def test_wrong_usage(hindlog, options):
    assert "hunter2" not in hindlog("schema", *options, code=2).err


def test_no_archive(hindlog):
    assert "no archive" in hindlog("schema", "--dialect", "spark", code=1).err
