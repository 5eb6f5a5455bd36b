"""Helpers for SQL, and the quoting that keeps a user's text out of it."""

import glob
from pathlib import Path
from typing import Any

import duckdb

Database = duckdb.DuckDBPyConnection


def one_value(db: Database, query: str) -> Any:
    [(value,)] = db.execute(query).fetchall()
    return value


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def aliased(fields: dict[str, str]) -> str:
    """Return a select list, from each column's name and SQL."""
    return ", ".join(f"{sql} AS {quoted(name)}" for name, sql in fields.items())


def path_literal(path: Path) -> str:
    """Return the path as an SQL literal, escaped because DuckDB takes every path for a glob."""
    return literal(glob.escape(str(path.resolve())))


def parquet_scan(path: Path) -> str:
    return f"read_parquet({path_literal(path)}, hive_partitioning = false)"
