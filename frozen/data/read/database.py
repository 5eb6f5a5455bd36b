"""DuckDB, set up for one freeze."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from frozen import scratch
from frozen.data.read.sql import Database, literal, one_value
from frozen.errors import AssayError

MEMORY_MB = 2000
MEMORY_MB_A_THREAD = 400


@contextmanager
def connect(
    time_zone: str = "UTC", memory_mb: int = MEMORY_MB, spill: Path | None = None
) -> Iterator[Database]:
    """Yield a database that spills to disk beyond `memory_mb` and never goes to the network."""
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
    """Return a new empty file, which is removed when the database closes."""
    handle, name = tempfile.mkstemp(dir=one_value(db, "SELECT current_setting('temp_directory')"))
    os.close(handle)
    return Path(name)
