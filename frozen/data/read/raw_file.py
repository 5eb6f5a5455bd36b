"""A table's columns as text, whatever its format. `reader` opens files, and `values` types the text."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import groupby, islice
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import pyarrow as pa

from frozen.data.read.sql import Database, literal
from frozen.data.spec import sources
from frozen.data.spec.spec import squash
from frozen.data.spec.tables import Reading
from frozen.errors import AssayError

MAX_COLUMNS, FILES_IN_A_QUERY = 2000, 50
UNNAMED = re.compile(r"|Unnamed: \d+|__index_level_\d+__")
"""How pandas saves an index."""
NO_ROW_NUMBER = "NULL::BIGINT AS _row"
ROW_NUMBER = "row_number() OVER () AS _row"
FILE_ERRORS = (
    duckdb.InvalidInputException,
    duckdb.ConversionException,
    duckdb.IOException,
    pa.ArrowException,
)


class Location(NamedTuple):
    """A column, or a field of one."""

    at: int
    fields: tuple[str, ...] = ()

    def overlaps(self, other: "Location") -> bool:
        """Return whether the two are the same, or one is a part of the other."""
        shared = min(len(self.fields), len(other.fields))
        return self.at == other.at and self.fields[:shared] == other.fields[:shared]


class RawFile:
    """One file of a table. In `select`, column n is `_n`: trimmed text, and NULL when empty.

    Subclasses read one format each.
    """

    def __init__(self, db: Database, path: Path, reading: Reading, names: list[str]) -> None:
        if len(names) > MAX_COLUMNS:
            raise AssayError(f"{path} has {len(names):,} columns; the limit is {MAX_COLUMNS:,}.")
        self.db = db
        self.path = path
        self.reading = reading

        in_file = {squash(name) for name in names}
        in_path = sources.partition_columns(path)
        self._partitions = {name: value for name, value in in_path.items() if squash(name) not in in_file}
        self.unnamed = {at for at, name in enumerate(names) if UNNAMED.fullmatch(name)}
        self.header = [name or f"column{at}" for at, name in enumerate(names)] + list(self._partitions)

        self._spelled_alike: dict[str, list[int]] = defaultdict(list)
        for at, name in enumerate(self.header):
            self._spelled_alike[squash(name)].append(at)

    def matches(self, column: str) -> list[int]:
        """Return the columns that a name could mean. An exact match wins."""
        alike = self._spelled_alike.get(squash(column), [])
        return [at for at in alike if self.header[at] == column] or alike

    def has(self, column: str) -> bool:
        return bool(self.locations(column))

    def position(self, column: str, if_missing: str = "") -> int:
        """Return the column's place in the header. A field has that of its struct."""
        return self.locate(column, if_missing).at

    def locate(self, column: str, if_missing: str = "") -> Location:
        found = self.locations(column)
        if len(found) > 1:
            names = [".".join([self.header[at], *fields]) for at, fields in found]
            raise AssayError(
                f"{self.path}: {column!r} could mean any of the columns {names}. Name one exactly."
            )
        if not found:
            struct = column.partition(".")[0]
            names = self.leaves(struct) if len(self.matches(struct)) == 1 else []
            names_text = ", ".join(dict.fromkeys([*names, *self.header]))[:600]
            advice = f"{self._advice()} {if_missing}".strip()
            raise AssayError(
                f"{self.path} has no column {column!r}. Its columns are: {names_text}. {advice}".strip()
            )
        return found[0]

    def text(self, column: str) -> str:
        """Return SQL, for use in `select`, for the text of a column or a field."""
        location = self.locate(column)
        return f"nullif(trim({self._field_text(location)}), '')" if location.fields else f"_{location.at}"

    def leaves(self, column: str) -> list[str]:
        """Return the name of each innermost field of a struct, or the column's own."""

        def under(name: str, location: Location) -> list[str]:
            inner = [
                under(f"{name}.{field}", Location(location.at, (*location.fields, field)))
                for field in self._field_names(location)
            ]
            return [leaf for leaves in inner for leaf in leaves] or [name]

        return under(column, self.locate(column))

    def select(self, expressions: str) -> str:
        """Return a query over the rows in file order. Only a row with every cell empty is left out."""
        return f"SELECT {expressions} FROM ({self.cells})"

    @cached_property
    def cells(self) -> str:
        """The query that `select` is built on."""
        source, texts = self._source
        texts = texts + [
            f"{literal(value) if value else 'NULL'}::VARCHAR" for value in self._partitions.values()
        ]
        cells = ", ".join(f"nullif(trim({text}), '') AS _{at}" for at, text in enumerate(texts))
        inner = ", ".join([cells, *self._structs(), NO_ROW_NUMBER])
        return f"SELECT {inner} FROM {source}"

    def execute(self, query: str) -> list[tuple[Any, ...]]:
        """Run a query that is built on `select`. An error in a cell names its row."""
        with self.explaining():
            try:
                return self.db.execute(query).fetchall()
            except duckdb.InvalidInputException:
                # Numbering rows keeps DuckDB to one core, so it waits until there is an error to place.
                self.db.execute(query.replace(NO_ROW_NUMBER, ROW_NUMBER))
                raise

    def row_start(self) -> str:
        """Return SQL for enough of a row to find it by."""
        first_cells = ", ".join(f"_{at}" for at in range(min(len(self.header), 5)))
        return f"left(concat_ws(', ', {first_cells}), 120)"

    def place(self, row: int) -> str:
        return f"row {row}"

    def float_bits(self, column: str) -> int | None:
        """Return the bits of precision of a column that is stored as floats."""
        return None

    def is_text(self, column: str) -> bool:
        """Return whether the column is stored as text. If not, its decimal mark is a point."""
        return True

    def may_hold(self, mark: str) -> bool:
        """Return False if no cell of text can have this character, which spares looking for it."""
        return True

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Turn a library's complaint about this file into one message."""
        try:
            yield
        except FILE_ERRORS as error:
            text = str(error).split("Error: ", 1)[-1].split("\nPossible")[0].strip()
            numbered = re.match(r"@(\d*) ", text)
            where = f" It is in {self.place(int(numbered[1]))}." if numbered and numbered[1] else ""
            lines = text[numbered.end() if numbered else 0 :].splitlines()
            cause = " ".join(line[:600] for line in lines[:3] if line)
            if "format specifier" in cause.lower():
                cause += " Check `time_format` and `day_format` in the spec."
            raise AssayError(f"{self.path}: {cause}{where}") from None

    @property
    def _source(self) -> tuple[str, list[str]]:
        """What to select from, and the SQL for each column's text."""
        raise NotImplementedError

    def _advice(self) -> str:
        return ""

    def locations(self, column: str) -> list[Location]:
        """Return what a name could mean. `device.os` is a column of just that name, or else a field."""
        columns = [Location(at) for at in self.matches(column)]
        if "." not in column or (columns and self.header[columns[0].at] == column):
            return columns

        struct, *path = column.split(".")
        found = [Location(at) for at in self.matches(struct)]
        for name in path:
            found = [
                Location(outer.at, (*outer.fields, field))
                for outer in found
                for field in spelled_like(name, self._field_names(outer))
            ]
        return found or columns

    def _field_names(self, location: Location) -> list[str]:
        return []

    def _field_text(self, location: Location) -> str:
        raise NotImplementedError

    def _structs(self) -> list[str]:
        """Return the source's columns that `_field_text` reads."""
        return []


def execute_on_all(files: Sequence[RawFile], query_of: Callable[[RawFile], str]) -> list[tuple[Any, ...]]:
    """Run each file's query in turn, but one for a row of files whose queries differ only in the file.

    Planning a query takes longer than reading a small partition.
    """
    queries = {file: query_of(file) for file in files}

    def shape(file: RawFile) -> str:
        return queries[file] if file._structs() else queries[file].replace(file.cells, "")

    found: list[tuple[Any, ...]] = []
    for _, same in groupby(files, shape):
        while batch := list(islice(same, FILES_IN_A_QUERY)):
            first, together = batch[0], " UNION ALL ".join(file.cells for file in batch)
            with suppress(*FILE_ERRORS):
                if len(batch) > 1:
                    found += first.db.execute(queries[first].replace(first.cells, together)).fetchall()
                    continue
            # One at a time, so that a message names the right file.
            found += [row for file in batch for row in file.execute(queries[file])]
    return found


def spelled_like(wanted: str, names: list[str]) -> list[str]:
    """Return the names that `wanted` could mean. An exact match wins."""
    return [wanted] if wanted in names else [name for name in names if squash(name) == squash(wanted)]
