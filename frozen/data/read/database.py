"""DuckDB, set up for one freeze, and the quoting that keeps a user's text out of its SQL."""

import glob
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from frozen import scratch
from frozen.errors import AssayError

Database = duckdb.DuckDBPyConnection
MEMORY_MB = 2000
MEMORY_MB_A_THREAD = 400


@contextmanager
def connect(
    time_zone: str = "UTC", memory_mb: int = MEMORY_MB, spill: Path | None = None
) -> Iterator[Database]:
    """A database that spills to disk beyond `memory_mb` and never goes to the network."""
    with scratch.folder("spill", spill) as folder:
        threads = max(1, min(os.cpu_count() or 1, memory_mb // MEMORY_MB_A_THREAD))
        settings = {"memory_limit": f"{memory_mb}MB", "temp_directory": str(folder), "threads": str(threads)}
        with duckdb.connect(config={**settings, "autoinstall_known_extensions": False}) as db:
            db.execute("SET enable_progress_bar = false")
            try:
                db.execute(f"SET TimeZone = {literal(time_zone)}")
            except duckdb.Error:
                raise AssayError(
                    f"time_zone: {time_zone!r} is not a zone name such as Europe/Paris."
                ) from None
            try:
                yield db
            except duckdb.IOException as error:
                raise AssayError(scratch.full_disk(folder) or str(error)) from None


def scratch_file(db: Database) -> Path:
    """A new empty file, which is removed when the database closes."""
    handle, name = tempfile.mkstemp(dir=one_value(db, "SELECT current_setting('temp_directory')"))
    os.close(handle)
    return Path(name)


def one_value(db: Database, query: str) -> Any:
    [(value,)] = db.execute(query).fetchall()
    return value


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def aliased(fields: dict[str, str]) -> str:
    """A select list, from each column's name and SQL."""
    return ", ".join(f"{sql} AS {quoted(name)}" for name, sql in fields.items())


def path_literal(path: Path) -> str:
    """DuckDB takes every path for a glob."""
    return literal(glob.escape(str(path.resolve())))
