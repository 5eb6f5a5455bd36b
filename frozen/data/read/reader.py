"""Opening a table's files: delimited text, Parquet and JSON lines."""

import json
import re
import shutil
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from frozen.data.read import other_formats, spelling
from frozen.data.read.database import scratch_file
from frozen.data.read.delimited import SEPARATORS, Copy, Delimited, compression_of, open_text
from frozen.data.read.raw_file import FILE_ERRORS, Location, RawFile
from frozen.data.read.sql import Database, literal, parquet_scan, path_literal
from frozen.data.spec import sources
from frozen.data.spec.spec import ONE_ROW, squash
from frozen.data.spec.tables import Reading
from frozen.errors import AssayError


class EmptyFile(AssayError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is empty.")


class DelimitedFile(RawFile):
    def __init__(
        self, db: Database, path: Path, reading: Reading, keys: str, separators: tuple[str, ...]
    ) -> None:
        self.lines = Delimited(path, reading, keys, separators)
        if not any(self.lines.header):
            raise EmptyFile(path)
        super().__init__(db, path, reading, self.lines.header)

    def place(self, row: int) -> str:
        return f"row {row}, on line {self.lines.line_of(row)}"

    def may_hold(self, mark: str) -> bool:
        _, copy = self._copy
        return bool(copy.quote or self._partitions) or copy.separator != mark

    @cached_property
    def _copy(self) -> tuple[Path, Copy]:
        file = scratch_file(self.db)
        return file, self.lines.copy_to(file)

    @cached_property
    def _source(self) -> tuple[str, list[str]]:
        file, copy = self._copy
        names = [f"c{at}" for at in range(len(self.lines.header))]
        types = ", ".join(f"'{name}': 'VARCHAR'" for name in names)
        quote = literal(copy.quote)
        dialect = f"delim = {literal(copy.separator)}, quote = {quote}, escape = {quote}"
        fixed = (
            r"header = false, comment = '', new_line = '\n', auto_detect = false, hive_partitioning = false"
        )
        return f"read_csv({path_literal(file)}, {dialect}, {fixed}, columns = {{{types}}})", names

    def _advice(self) -> str:
        if self.lines.has_keys or self.reading.header:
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

    def float_bits(self, column: str) -> int | None:
        return spelling.float_bits(self._typed(self.locate(column))[1])

    def is_text(self, column: str) -> bool:
        return spelling.is_text(self._typed(self.locate(column))[1])

    @cached_property
    def _source(self) -> tuple[str, list[str]]:
        # Columns go by position, since DuckDB takes `Rating` and `rating` for one name.
        names = [f"c{at}" for at in range(len(self._schema))]
        scan = parquet_scan(self._readable())
        filled = " OR ".join(f"{name} IS NOT NULL" for name in names)
        texts = [self._field_text(Location(at)) for at in range(len(names))]
        return f"{scan} t({', '.join(names)}) WHERE {filled}", texts

    def _readable(self) -> Path:
        """Return the file or, if DuckDB would lose digits of it, a copy with those columns as text."""
        schema = pa.schema([field.with_type(spelling.readable(field.type)) for field in self._schema])
        if schema.types == self._schema.types:
            return self.path
        copy = scratch_file(self.db)
        with self.explaining(), pq.ParquetFile(self.path) as file, pq.ParquetWriter(copy, schema) as writer:
            for batch in file.iter_batches():
                writer.write_batch(batch.cast(schema))
        return copy

    def _typed(self, location: Location) -> tuple[str, pa.DataType]:
        """Return the SQL for a stored value, and its type."""
        value = f"c{location.at}"
        kind = self._schema.types[location.at] if location.at < len(self._schema) else pa.string()
        for name in location.fields:
            at = kind.get_field_index(name)
            value, kind = f"struct_extract_at({value}, {at + 1})", kind.field(at).type
        return value, kind

    def _field_names(self, location: Location) -> list[str]:
        _, kind = self._typed(location)
        return [field.name for field in kind] if pa.types.is_struct(kind) else []

    def _field_text(self, location: Location) -> str:
        value, kind = self._typed(location)
        if ".".join([self.header[location.at], *location.fields]) in self._in_utc:
            return f"{value}::VARCHAR || 'Z'"
        return spelling.text_sql(value, kind)

    def _structs(self) -> list[str]:
        return [f"c{at}" for at, kind in enumerate(self._schema.types) if pa.types.is_struct(kind)]


class JsonFile(RawFile):
    def __init__(self, db: Database, path: Path, reading: Reading) -> None:
        copy = scratch_file(db)
        with open_text(path, reading.encoding) as text, copy.open("w", encoding="utf-8") as file:
            shutil.copyfileobj(text, file)
        self._scan = f"read_json_objects({path_literal(copy)}, format = 'auto', hive_partitioning = false)"

        is_no_object, each_key = "json_type(json) <> 'OBJECT'", "unnest(json_keys(json))"
        try:
            others = db.execute(f"SELECT json FROM {self._scan} WHERE {is_no_object} LIMIT 1").fetchall()
            first = db.execute(f"SELECT {each_key} FROM (FROM {self._scan} LIMIT 1)").fetchall()
            every = db.execute(f"SELECT DISTINCT {each_key} FROM {self._scan} ORDER BY 1").fetchall()
        except FILE_ERRORS:
            raise AssayError(f"{path}: {_json_fault(copy)}. Each line must be one JSON object.") from None
        if others:
            raise AssayError(f"{path} holds {others[0][0][:60]}, which is not a JSON object. {ONE_ROW}")

        self._keys = list(dict.fromkeys(key for (key,) in first + every))
        if not self._keys:
            raise EmptyFile(path)
        self._parts = [self]
        self._found: dict[tuple[str, str], list[Any]] = {}
        super().__init__(db, path, reading, self._keys)

    @staticmethod
    def share_keys(files: list[RawFile]) -> None:
        """Give each JSON part the keys of all, since writers leave out a key whose value is null."""
        parts = [file for file in files if isinstance(file, JsonFile)]
        keys = list(dict.fromkeys(key for part in parts for key in part._keys))
        for part in parts:
            part._parts = parts
            own = set(map(squash, part._keys))
            part._keys += [key for key in keys if squash(key) not in own]
            RawFile.__init__(part, part.db, part.path, part.reading, part._keys)

    def is_text(self, column: str) -> bool:
        location = self.locate(column)
        types = self._distinct("json_type(json, ?)", self._pointer_to(location))
        return "VARCHAR" in types or location.at >= len(self._keys)

    @cached_property
    def _source(self) -> tuple[str, list[str]]:
        pointers = ", ".join(literal(_pointer(key)) for key in self._keys)
        texts = [_json_text(f"cells[{at}]") for at in range(1, len(self._keys) + 1)]
        source = f"(SELECT json_extract(json, [{pointers}]) AS cells FROM {self._scan} WHERE json <> '{{}}')"
        return source, texts

    def _field_names(self, location: Location) -> list[str]:
        pointer = self._pointer_to(location)
        keys = (part._distinct("unnest(json_keys(json, ?))", pointer) for part in self._parts)
        return sorted(set().union(*keys))

    def _field_text(self, location: Location) -> str:
        return _json_text(f"json_extract(cells[{location.at + 1}], {literal(_pointer(*location.fields))})")

    def _structs(self) -> list[str]:
        return ["cells"]

    def _distinct(self, expression: str, pointer: str) -> list[Any]:
        """Return the values that an expression takes in this part, where `?` is the pointer."""
        if (expression, pointer) not in self._found:
            rows = self.db.execute(f"SELECT DISTINCT {expression} FROM {self._scan}", [pointer]).fetchall()
            self._found[expression, pointer] = [value for (value,) in rows]
        return self._found[expression, pointer]

    def _pointer_to(self, location: Location) -> str:
        return _pointer(self.header[location.at], *location.fields)


def _pointer(*keys: str) -> str:
    return "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in keys)


def _json_text(cell: str) -> str:
    """Return SQL for a JSON cell's text. A whole float is an integer, unless it may have lost digits."""
    is_whole = rf"regexp_full_match({cell}, '-?\d{{1,15}}\.0')"
    return f"CASE WHEN {is_whole} THEN split_part({cell}, '.', 1) ELSE {cell} ->> '$' END"


def _json_fault(file: Path) -> str:
    """Return which line is not valid JSON. DuckDB's own line numbers are not to be relied on."""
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
    """Return the file, or each part of the folder. `keys` matches `squash`ed names that it should have."""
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
    """Return a pattern for `keys` that matches these names, however they are spelled."""
    return "|".join(re.escape(squash(column) or column) for column in columns)


def _open(db: Database, path: Path, reading: Reading, keys: str, separators: tuple[str, ...]) -> RawFile:
    if not path.stat().st_size:
        raise EmptyFile(path)

    name = path.name.lower()
    suffix = Path(Path(name).stem if compression_of(path) else name).suffix
    with path.open("rb") as file:
        begins = file.read(5)  # Hive's and BigQuery's parts have no suffix
    if begins == b"PAR1\x15":
        return ParquetFile(db, path, reading)

    other_formats.refuse(path)
    if suffix in (".jsonl", ".ndjson", ".json") or (not suffix and begins.startswith(b'{"')):
        return JsonFile(db, path, reading)
    if suffix in (".parquet", ".pq"):
        return ParquetFile(db, path, reading)
    return DelimitedFile(db, path, reading, keys, separators)
