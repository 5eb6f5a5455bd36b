"""Files as tables of text. DuckDB works out the dialect; `values` gives the text its types."""

import glob
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb

from frozen.data.spec import squash
from frozen.errors import AssayError

Database = duckdb.DuckDBPyConnection
MEMORY_MB = 2000
MEMORY_MB_A_THREAD = 400
MAX_COLUMNS = 2000
MAX_TITLE_LINES = 10
PARQUET = (".parquet", ".pq")
RFC_4180 = """header = true, quote = '"', escape = '"', comment = '' """
HINTS = {
    "unicode": "Save it as UTF-8, or set `encoding` in the spec.",
    "sniffing": "Check its `encoding`, and that its lines all end alike.",
    "format specifier": "Check `time_format` and `day_format` in the spec.",
}


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def pattern(path: Path) -> str:
    """DuckDB takes every path for a glob."""
    return glob.escape(str(path.resolve()))


@contextmanager
def connect(
    time_zone: str = "UTC", memory_mb: int = MEMORY_MB, spill: Path | None = None
) -> Iterator[Database]:
    """A database that spills to disk beyond `memory_mb` and never goes to the network."""
    with tempfile.TemporaryDirectory(prefix=".spill-", dir=spill) as folder:
        threads = max(1, min(os.cpu_count() or 1, memory_mb // MEMORY_MB_A_THREAD))
        settings = {"memory_limit": f"{memory_mb}MB", "temp_directory": folder, "threads": str(threads)}
        with duckdb.connect(config={**settings, "autoinstall_known_extensions": False}) as db:
            db.execute("SET enable_progress_bar = false")
            try:
                db.execute(f"SET TimeZone = {literal(time_zone)}")
            except duckdb.Error:
                raise AssayError(
                    f"time_zone: {time_zone!r} is not a zone name such as Europe/Paris."
                ) from None
            yield db


class TextFile:
    """One CSV, TSV or Parquet file, whose cells are trimmed text and NULL when empty."""

    def __init__(self, db: Database, path: Path, key: str, encoding: str = "utf-8") -> None:
        """`key` matches the `squash`ed name of one column. Lines above the one that has it are a title."""
        self.db, self.path, self.parquet = db, path, path.suffix.lower() in PARQUET
        if not path.is_file():
            raise AssayError(f"There is no such file: {path}")
        if not path.stat().st_size:
            raise AssayError(f"{path} is empty.")
        source = f"{literal(pattern(path))}, hive_partitioning = false"
        with self.reading():
            if self.parquet:
                self._scan = f"read_parquet({source})"
            else:
                self._scan = self._csv(f"{source}, {RFC_4180}, encoding = {literal(encoding)}", key)
            self.header: list[str] = db.sql(f"FROM {self._scan}").columns
        if len(self.header) > MAX_COLUMNS:
            raise AssayError(f"{path} has {len(self.header):,} columns; the limit is {MAX_COLUMNS:,}.")

    def _csv(self, source: str, key: str) -> str:
        found, names = None, None
        for skip in range(MAX_TITLE_LINES + 1):
            with suppress(duckdb.InvalidInputException):
                scan, header = self._sniff(source, skip)
                # The sniffer looks past blank lines and the reader does not, so the last fit wins.
                if header == names or (not found and any(re.fullmatch(key, squash(h)) for h in header)):
                    found, names = scan, header
                    continue
            if found:
                break
        return found or self._sniff(source, 0)[0]

    def _sniff(self, source: str, skip: int) -> tuple[str, list[str]]:
        # The sniffer must pass over a broken row, so that the strict read can name its line.
        options = f"skip = {skip}, all_varchar = true, ignore_errors = true, sample_size = 2048"
        sniffed = self.db.execute(f"SELECT Delimiter, SkipRows, Columns FROM sniff_csv({source}, {options})")
        [(delimiter, skip, columns)] = sniffed.fetchall()
        header = [column["name"] for column in columns]
        types = ", ".join(f"{literal(name)}: 'VARCHAR'" for name in header)
        dialect = f"delim = {literal(delimiter)}, skip = {skip}, columns = {{{types}}}"
        return f"read_csv({source}, {dialect}, auto_detect = false)", header

    def has(self, column: str) -> bool:
        return any(squash(name) == squash(column) for name in self.header)

    def cell(self, column: str) -> str:
        """The SQL name of a column, however its header is spelled."""
        matches = [name for name in self.header if squash(name) == squash(column)]
        if column in matches or len(matches) == 1:
            return f"_{self.header.index(column if column in matches else matches[0])}"
        if matches:
            raise AssayError(f"{self.path}: {column!r} could mean any of the columns {matches}.")
        raise AssayError(
            f"{self.path} has no column {column!r}. Its columns are: {', '.join(self.header)[:600]}"
        )

    def row_start(self) -> str:
        """SQL for enough of a row to find it by."""
        return f"left(concat_ws(', ', {', '.join(f'_{i}' for i in range(len(self.header[:5])))}), 120)"

    def select(self, expressions: str) -> str:
        """A query over the rows in file order. Only a row with every cell empty is left out."""
        cells = [f"nullif(trim({quoted(name)}::VARCHAR), '') AS _{i}" for i, name in enumerate(self.header)]
        filled = f"coalesce({', '.join(f'_{i}' for i in range(len(cells)))}) IS NOT NULL"
        return f"SELECT {expressions} FROM (SELECT {', '.join(cells)} FROM {self._scan}) WHERE {filled}"

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Turn DuckDB's complaints about this file into one message."""
        try:
            yield
        except (duckdb.InvalidInputException, duckdb.ConversionException, duckdb.IOException) as error:
            lines = str(error).split("Error: ", 1)[-1].split("\nPossible")[0].strip().splitlines()
            cause = " ".join(line[:300] for line in lines[:3] if line)
            hint = "".join(f" {hint}" for sign, hint in HINTS.items() if sign in cause.lower())
            raise AssayError(f"{self.path}: {cause}{hint}") from None
