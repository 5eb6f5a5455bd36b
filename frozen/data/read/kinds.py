"""A declared column's SQL by its kind: from a cell to its type, and from that to what blocks get."""

from collections import Counter
from collections.abc import Iterable

from frozen.contracts import Column
from frozen.data.read.raw_file import RawFile
from frozen.data.read.sql import aliased, quoted
from frozen.data.read.values import MAX_VECTOR_LENGTH, NAN, Cell, blank_vector, code, codes
from frozen.errors import AssayError

LENGTH_SAMPLE = 1000
HASH_SAMPLE = 100_000
MAX_HASH_JOINS = 12
"""DuckDB's time to plan a query grows with the square of its joins."""

Lengths = dict[str, int]
"""The length of each vector column."""


def typed(cell: Cell, column: Column, lengths: Lengths) -> str:
    """Return SQL for the cell's typed value. Categories, items and words stay text, to be hashed later."""
    match column.kind:
        case "category":
            return cell.category()
        case "number":
            return cell.number()
        case "time":
            return cell.optional_time()
        case "list":
            return cell.items()
        case "text":
            return cell.words()
        case "vector":
            return cell.vector(lengths[column.name])


def blank(column: Column, lengths: Lengths) -> str:
    """Return SQL for what `typed` gives for an empty cell."""
    if column.kind == "vector":
        return blank_vector(lengths[column.name])
    if column.kind in ("number", "time"):
        return NAN
    return "NULL::VARCHAR" if column.kind == "category" else "NULL::VARCHAR[]"


def vector_lengths(files: list[RawFile], columns: dict[Column, str]) -> Lengths:
    """Return each vector column's commonest length in its first rows, so that an odd row is blamed."""
    lengths = {}
    for column, header in columns.items():
        if column.kind != "vector":
            continue
        found = Counter[int]()
        for file in files:
            if found.total() < LENGTH_SAMPLE and file.has(header):
                sizes = file.select(f"len({Cell(file, header).vector_items()}) AS size")
                found.update(
                    size for (size,) in file.execute(f"{sizes} WHERE size > 0 LIMIT {LENGTH_SAMPLE}")
                )
        lengths[column.name] = found.most_common(1)[0][0] if found else 1
        if lengths[column.name] > MAX_VECTOR_LENGTH:
            raise AssayError(
                f"The vector {header!r} has too many numbers; the limit is {MAX_VECTOR_LENGTH:,}."
            )
    return lengths


def hashed(rows: str, columns: Iterable[Column], sample_from: str | None = None) -> str:
    """Return a query for these columns of `rows`, with their texts hashed.

    md5 costs more than a small join, so common values are hashed once. A large join would not stream.
    """
    fields, joins = {}, list[str]()
    for column in columns:
        name = quoted(column.name)
        value = f"r.{name}"
        if column.kind in ("list", "text"):
            value = codes(value)
        elif column.kind == "category" and len(joins) >= MAX_HASH_JOINS:
            value = code(value)
        elif column.kind == "category":
            known = f"h{len(joins)}"
            sample = (
                f"SELECT DISTINCT {name} AS text FROM {sample_from or rows} USING SAMPLE {HASH_SAMPLE} ROWS"
            )
            table = f"(SELECT text, {code('text')} AS code FROM ({sample}))"
            joins.append(f"LEFT JOIN {table} {known} ON {value} = {known}.text")
            value = f"coalesce({known}.code, {code(value)})"
        fields[column.name] = value
    return f"SELECT {aliased(fields)} FROM {rows} r {' '.join(joins)}"
