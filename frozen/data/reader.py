"""Any file of a table, as rows of text cells. `values` gives the text its types."""

import json
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from frozen.data import sources
from frozen.data.database import Database, literal, path_literal, scratch_file
from frozen.data.delimited import COMPRESSIONS, SEPARATORS, Delimited, open_text
from frozen.data.spec import ONE_ROW, Reading, squash
from frozen.errors import AssayError

MAX_COLUMNS = 2000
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


class EmptyFile(AssayError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is empty.")


class RawFile:
    """In `select`, column n is `_n`: trimmed text, and NULL when empty. Subclasses read one format each."""

    has_typed_numbers = True
    """Then a decimal mark is always a point, whatever the text files beside it use."""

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
        """The columns that a name could mean. An exact match wins."""
        alike = self._spelled_alike.get(squash(column), [])
        return [at for at in alike if self.header[at] == column] or alike

    def position(self, column: str, if_missing: str = "") -> int:
        matches = self.matches(column)
        if len(matches) > 1:
            names = [self.header[at] for at in matches]
            raise AssayError(
                f"{self.path}: {column!r} could mean any of the columns {names}. Name one exactly."
            )
        if not matches:
            names_text = ", ".join(self.header)[:600]
            advice = f"{self._advice()} {if_missing}".strip()
            raise AssayError(
                f"{self.path} has no column {column!r}. Its columns are: {names_text}. {advice}".strip()
            )
        return matches[0]

    def select(self, expressions: str) -> str:
        """A query over the rows in file order. Only a row with every cell empty is left out."""
        source, texts = self._source
        texts = texts + [
            f"{literal(value) if value else 'NULL'}::VARCHAR" for value in self._partitions.values()
        ]
        cells = ", ".join(f"nullif(trim({text}), '') AS _{at}" for at, text in enumerate(texts))
        return f"SELECT {expressions} FROM (SELECT {cells}, {NO_ROW_NUMBER} FROM {source})"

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
        """SQL for enough of a row to find it by."""
        first_cells = ", ".join(f"_{at}" for at in range(min(len(self.header), 5)))
        return f"left(concat_ws(', ', {first_cells}), 120)"

    def place(self, row: int) -> str:
        return f"row {row}"

    def float_bits(self, at: int) -> int | None:
        """The bits of precision of a column that is stored as floats."""
        return None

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


class DelimitedFile(RawFile):
    has_typed_numbers = False

    def __init__(
        self, db: Database, path: Path, reading: Reading, keys: str, separators: tuple[str, ...]
    ) -> None:
        self.text = Delimited(path, reading, keys, separators)
        if not any(self.text.header):
            raise EmptyFile(path)
        super().__init__(db, path, reading, self.text.header)

    def place(self, row: int) -> str:
        return f"row {row}, on line {self.text.line_of(row)}"

    @cached_property
    def _source(self) -> tuple[str, list[str]]:
        file = scratch_file(self.db)
        copy = self.text.copy_to(file)
        names = [f"c{at}" for at in range(len(self.text.header))]
        types = ", ".join(f"'{name}': 'VARCHAR'" for name in names)
        quote = literal(copy.quote)
        dialect = f"delim = {literal(copy.separator)}, quote = {quote}, escape = {quote}"
        fixed = (
            r"header = false, comment = '', new_line = '\n', auto_detect = false, hive_partitioning = false"
        )
        return f"read_csv({path_literal(file)}, {dialect}, {fixed}, columns = {{{types}}})", names

    def _advice(self) -> str:
        if self.text.has_keys or self.reading.header:
            return ""
        return (
            "If the file has no header line, list the names under `header` in the spec; or check `separator`."
        )


class ParquetFile(RawFile):
    def __init__(self, db: Database, path: Path, reading: Reading) -> None:
        try:
            self._schema = pq.read_schema(path)
            # Spark's times are in UTC, and do not say so.
            self._in_utc = {
                leaf.path for leaf in pq.read_metadata(path).schema if leaf.physical_type == "INT96"
            }
        except (pa.ArrowException, OSError):
            raise AssayError(
                f"{path} is not a whole Parquet file. Was it cut short? Copy or export it again."
            ) from None
        super().__init__(db, path, reading, self._schema.names)

    def float_bits(self, at: int) -> int | None:
        kind = self._schema.types[at] if at < len(self._schema) else None
        return {pa.float32(): 24, pa.float64(): 53}.get(kind)

    @cached_property
    def _source(self) -> tuple[str, list[str]]:
        # Columns go by position, since DuckDB takes `Rating` and `rating` for one name.
        names = [f"c{at}" for at in range(len(self._schema))]
        scan = f"read_parquet({path_literal(self.path)}, hive_partitioning = false) t({', '.join(names)})"
        filled = " OR ".join(f"{name} IS NOT NULL" for name in names)
        texts = [self._text(name, field) for name, field in zip(names, self._schema, strict=True)]
        return f"{scan} WHERE {filled}", texts

    def _text(self, name: str, field: pa.Field) -> str:
        kind = field.type
        if field.name in self._in_utc:
            return f"{name}::VARCHAR || 'Z'"
        if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
            # pandas turns integers into floats as soon as one is missing.
            whole = f"CASE WHEN {name} = trunc({name}) THEN try_cast({name} AS HUGEINT)::VARCHAR END"
            return f"CASE WHEN NOT isnan({name}) THEN coalesce({whole}, {name}::VARCHAR) END"
        if pa.types.is_nested(kind):
            return f"to_json({name})::VARCHAR"
        return f"{name}::VARCHAR"


class JsonFile(RawFile):
    def __init__(self, db: Database, path: Path, reading: Reading) -> None:
        copy = scratch_file(db)
        with open_text(path, reading.encoding) as text, copy.open("w", encoding="utf-8") as file:
            shutil.copyfileobj(text, file)
        self._scan = f"read_json_objects({path_literal(copy)}, format = 'auto', hive_partitioning = false)"

        try:
            others = db.execute(
                f"SELECT json FROM {self._scan} WHERE json_type(json) <> 'OBJECT' LIMIT 1"
            ).fetchall()
            first = db.execute(f"SELECT unnest(json_keys(json)) FROM (FROM {self._scan} LIMIT 1)").fetchall()
            every = db.execute(
                f"SELECT DISTINCT unnest(json_keys(json)) FROM {self._scan} ORDER BY 1"
            ).fetchall()
        except FILE_ERRORS:
            raise AssayError(f"{path}: {_json_fault(copy)}. Each line must be one JSON object.") from None
        if others:
            raise AssayError(f"{path} holds {others[0][0][:60]}, which is not a JSON object. {ONE_ROW}")

        self._keys = list(dict.fromkeys(key for (key,) in first + every))
        if not self._keys:
            raise EmptyFile(path)
        super().__init__(db, path, reading, self._keys)

    @staticmethod
    def share_keys(files: list[RawFile]) -> None:
        """Writers leave out a key whose value is null, so one part may lack a key that others have."""
        parts = [file for file in files if isinstance(file, JsonFile)]
        keys = list(dict.fromkeys(key for part in parts for key in part._keys))
        for part in parts:
            own = set(map(squash, part._keys))
            part._keys += [key for key in keys if squash(key) not in own]
            RawFile.__init__(part, part.db, part.path, part.reading, part._keys)

    @cached_property
    def _source(self) -> tuple[str, list[str]]:
        pointers = ", ".join(literal("/" + key.replace("~", "~0").replace("/", "~1")) for key in self._keys)
        texts = []
        for at in range(1, len(self._keys) + 1):
            cell = f"cells[{at}]"
            is_whole = rf"regexp_full_match({cell}, '-?\d+\.0')"
            texts.append(f"CASE WHEN {is_whole} THEN split_part({cell}, '.', 1) ELSE {cell} ->> '$' END")
        return (
            f"(SELECT json_extract(json, [{pointers}]) AS cells FROM {self._scan} WHERE json <> '{{}}')",
            texts,
        )


def _json_fault(file: Path) -> str:
    """DuckDB's own line numbers are not to be relied on."""
    with file.open(encoding="utf-8") as lines:
        for number, line in enumerate(lines, 1):
            try:
                json.loads(line.strip() or "{}")
            except ValueError:
                return f"line {number} is not valid JSON"
    return "it is not valid JSON"


def open_table(
    db: Database, path: Path, reading: Reading, keys: str, likely_separator: str | None = None
) -> list[RawFile]:
    """The file, or each part of the folder. `keys` matches `squash`ed names that it should have."""
    likely = (likely_separator,) if likely_separator else ()
    separators = (reading.separator,) if reading.separator else (*likely, *SEPARATORS)

    files = []
    for part in sources.parts(path):
        with suppress(EmptyFile):
            files.append(_open(db, part, reading, keys, separators))
    if not files:
        raise EmptyFile(path)
    JsonFile.share_keys(files)
    return files


def any_of(*columns: str) -> str:
    """A pattern for `keys` that matches these names, however they are spelled."""
    return "|".join(re.escape(squash(column) or column) for column in columns)


def _open(db: Database, path: Path, reading: Reading, keys: str, separators: tuple[str, ...]) -> RawFile:
    if not path.stat().st_size:
        raise EmptyFile(path)

    name = path.name.lower()
    suffix = Path(Path(name).stem if Path(name).suffix in COMPRESSIONS else name).suffix
    with path.open("rb") as file:
        begins = file.read(5)  # Hive's and BigQuery's parts have no suffix
    if suffix in (".jsonl", ".ndjson", ".json") or (not suffix and begins.startswith(b'{"')):
        return JsonFile(db, path, reading)
    if suffix in (".parquet", ".pq") or begins == b"PAR1\x15":
        return ParquetFile(db, path, reading)
    return DelimitedFile(db, path, reading, keys, separators)
