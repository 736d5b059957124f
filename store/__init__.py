"""Raw objects, the journal, Parquet tables and SQL. Knows no agent's format."""
