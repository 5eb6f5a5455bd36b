"""Any file of a table, as rows of text cells. `values` gives the text its types."""

import json
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from frozen.data.read import other_formats, spelling
from frozen.data.read.database import Database, literal, path_literal, scratch_file
from frozen.data.read.delimited import SEPARATORS, Copy, Delimited, compression_of, open_text
from frozen.data.spec import sources
from frozen.data.spec.spec import ONE_ROW, Reading, squash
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


class Location(NamedTuple):
    """A column, or a field of one."""

    at: int
    fields: tuple[str, ...] = ()

    def overlaps(self, other: "Location") -> bool:
        """Whether the two are the same, or one is a part of the other."""
        shared = min(len(self.fields), len(other.fields))
        return self.at == other.at and self.fields[:shared] == other.fields[:shared]


class RawFile:
    """In `select`, column n is `_n`: trimmed text, and NULL when empty. Subclasses read one format each."""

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

    def has(self, column: str) -> bool:
        return bool(self.locations(column))

    def position(self, column: str, if_missing: str = "") -> int:
        """The column's place in the header. A field has that of its struct."""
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
        """SQL, for `select`, for the text of a column or a field."""
        location = self.locate(column)
        return f"nullif(trim({self._field_text(location)}), '')" if location.fields else f"_{location.at}"

    def leaves(self, column: str) -> list[str]:
        """The name of each innermost field of a struct, or the column's own."""

        def under(name: str, location: Location) -> list[str]:
            inner = [
                under(f"{name}.{field}", Location(location.at, (*location.fields, field)))
                for field in self._field_names(location)
            ]
            return [leaf for leaves in inner for leaf in leaves] or [name]

        return under(column, self.locate(column))

    def select(self, expressions: str) -> str:
        """A query over the rows in file order. Only a row with every cell empty is left out."""
        source, texts = self._source
        texts = texts + [
            f"{literal(value) if value else 'NULL'}::VARCHAR" for value in self._partitions.values()
        ]
        cells = ", ".join(f"nullif(trim({text}), '') AS _{at}" for at, text in enumerate(texts))
        inner = ", ".join([cells, *self._structs(), NO_ROW_NUMBER])
        return f"SELECT {expressions} FROM (SELECT {inner} FROM {source})"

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

    def float_bits(self, column: str) -> int | None:
        """The bits of precision of a column that is stored as floats."""
        return None

    def is_text(self, column: str) -> bool:
        """If not, its decimal mark is a point, whatever the text beside it uses."""
        return True

    def may_hold(self, mark: str) -> bool:
        """False if no cell of text can have this character, which spares looking for it."""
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
        """What a name could mean. `device.os` is a column of just that name, or else a field."""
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
        """What `_field_text` needs of the source."""
        return []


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
        scan = f"read_parquet({path_literal(self._readable())}, hive_partitioning = false)"
        filled = " OR ".join(f"{name} IS NOT NULL" for name in names)
        texts = [self._field_text(Location(at)) for at in range(len(names))]
        return f"{scan} t({', '.join(names)}) WHERE {filled}", texts

    def _readable(self) -> Path:
        """The file or, if DuckDB would lose digits of it, a copy with those columns as text."""
        schema = pa.schema([field.with_type(spelling.readable(field.type)) for field in self._schema])
        if schema.types == self._schema.types:
            return self.path
        copy = scratch_file(self.db)
        with self.explaining(), pq.ParquetFile(self.path) as file, pq.ParquetWriter(copy, schema) as writer:
            for batch in file.iter_batches():
                writer.write_batch(batch.cast(schema))
        return copy

    def _typed(self, location: Location) -> tuple[str, pa.DataType]:
        """The SQL for a stored value, and its type."""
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
        self._parts = [self]
        self._found: dict[tuple[str, str], list[Any]] = {}
        super().__init__(db, path, reading, self._keys)

    @staticmethod
    def share_keys(files: list[RawFile]) -> None:
        """Writers leave out a key whose value is null, so one part may lack a key that others have."""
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
        return (
            f"(SELECT json_extract(json, [{pointers}]) AS cells FROM {self._scan} WHERE json <> '{{}}')",
            texts,
        )

    def _field_names(self, location: Location) -> list[str]:
        pointer = self._pointer_to(location)
        keys = (part._distinct("unnest(json_keys(json, ?))", pointer) for part in self._parts)
        return sorted(set().union(*keys))

    def _field_text(self, location: Location) -> str:
        return _json_text(f"json_extract(cells[{location.at + 1}], {literal(_pointer(*location.fields))})")

    def _structs(self) -> list[str]:
        return ["cells"]

    def _distinct(self, expression: str, pointer: str) -> list[Any]:
        """The values that an expression takes in this part, where `?` is the pointer."""
        if (expression, pointer) not in self._found:
            rows = self.db.execute(f"SELECT DISTINCT {expression} FROM {self._scan}", [pointer]).fetchall()
            self._found[expression, pointer] = [value for (value,) in rows]
        return self._found[expression, pointer]

    def _pointer_to(self, location: Location) -> str:
        return _pointer(self.header[location.at], *location.fields)


def _pointer(*keys: str) -> str:
    return "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in keys)


def _json_text(cell: str) -> str:
    """A whole float is spelt as an integer, unless it is so long that it may have lost digits."""
    is_whole = rf"regexp_full_match({cell}, '-?\d{{1,15}}\.0')"
    return f"CASE WHEN {is_whole} THEN split_part({cell}, '.', 1) ELSE {cell} ->> '$' END"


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


def spelled_like(wanted: str, names: list[str]) -> list[str]:
    """The names that `wanted` could mean. An exact match wins."""
    return [wanted] if wanted in names else [name for name in names if squash(name) == squash(wanted)]


def any_of(*columns: str) -> str:
    """A pattern for `keys` that matches these names, however they are spelled."""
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
