"""Values in SQL. Bound parameters would make DuckDB import pandas and pyarrow, which is slow."""

from collections.abc import Iterable

from hindlog.jobs.filters import literal


def among(column: str, values: Iterable[str | int]) -> str:
    items = sorted({literal(value) if isinstance(value, str) else f"{value:d}" for value in values})
    return f"{column} IN ({', '.join(items)})" if items else "false"
