"""Runs in Spark's own Python: statements and queries come as JSON, and the answers go as JSON."""

import json
import sys

from pyspark.sql import SparkSession

task = json.load(sys.stdin)
spark = (
    SparkSession.builder.master("local[2]")
    .config("spark.driver.host", "127.0.0.1")
    .config("spark.driver.bindAddress", "127.0.0.1")
    .config("spark.ui.enabled", "false")
    .config("spark.sql.shuffle.partitions", "2")
    # On so few rows, compiling and re-planning take far longer than the queries.
    .config("spark.sql.codegen.wholeStage", "false")
    .config("spark.sql.adaptive.enabled", "false")
    .getOrCreate()
)
for statement in task["statements"].split(";")[:-1]:
    spark.sql(statement)
answers = {}
for name, query in task["queries"].items():
    frame = spark.sql(query)
    answers[name] = {"columns": frame.dtypes, "rows": frame.collect()}
spark.stop()
print(json.dumps(answers, default=str))
