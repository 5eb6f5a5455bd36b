"""From a log's files to typed rows, in DuckDB."""
