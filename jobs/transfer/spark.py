"""The statements that give Spark the tables and views of an archive."""

import re

from hindlog.base.errors import HindlogError, UsageError
from hindlog.jobs.transfer.addresses import bucket_path, folder_at, is_url
from hindlog.store.archive import Archive
from hindlog.store.tables import schema, views
from hindlog.store.tables.manifest import read_manifest
from hindlog.store.tables.schema import Table

TYPES = {
    schema.TEXT: "STRING",
    schema.INT: "BIGINT",
    schema.BOOL: "BOOLEAN",
    schema.TIME: "TIMESTAMP",
    schema.REAL: "DOUBLE",
}


def spark_statements(archive: Archive, location: str | None = None) -> list[str]:
    """For the archive at `location`, a folder or any URL that Spark reads; by default this one.

    They name no single file, so they stay right as the archive grows.
    """
    tables = {table.name for table in views.STORED.values()}
    if location and is_url(location):
        root = _url(location)
    else:
        archive = Archive(folder_at(location)) if location else archive
        tables = {name for name, files in read_manifest(archive.require()).files.items() if files}
        if schema.SESSIONS.name not in tables:
            raise HindlogError(f"{archive.path} has no tables yet. Run `hindlog rebuild` on it.")
        root = f"file:/{archive.path.as_posix().lstrip('/')}"
    # Hadoop takes every path as a pattern.
    root = re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", root)
    if re.search(r"[;\x00-\x1f]|\$\\\{", root):
        raise UsageError("Spark's statements cannot hold that location. Use one without ; or ${.")
    bodies = [
        (name, _scan(root, table) if table.name in tables else _no_rows(table))
        for name, table in views.STORED.items()
    ]
    bodies += [(view.name, view.spark_sql or view.sql) for view in views.VIEWS]
    creates = [f"CREATE OR REPLACE TEMPORARY VIEW {name} AS\n{body}" for name, body in bodies]
    return ["SET TIME ZONE 'UTC'", *creates]


def _url(location: str) -> str:
    if location.lower().startswith("s3:"):
        return f"s3a://{bucket_path(location)}"
    # Azure's addresses have a container before an @; a password would have a colon there too.
    if re.search(r"\?|//[^/@]*:.*@", location):
        raise UsageError("The location must hold no key and no options: give those to Spark.")
    return location.rstrip("/")


def _scan(root: str, table: Table) -> str:
    """Only the files in the manifest: during a push, or after a killed one, others lie there too."""
    names = ", ".join(_quoted(column.name) for column in table.columns)
    return f"""SELECT {names}
FROM parquet.{_quoted(f"{root}/tables/{table.name}")}
WHERE _metadata.file_name IN (
    SELECT explode(from_json(get_json_object(value, '$.files.{table.name}'), 'ARRAY<STRING>'))
    FROM text.{_quoted(f"{root}/tables/manifest.json")}
)"""


def _no_rows(table: Table) -> str:
    nulls = (f"CAST(NULL AS {TYPES[c.type]}) AS {_quoted(c.name)}" for c in table.columns)
    return f"SELECT {', '.join(nulls)} WHERE false"


def _quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"
