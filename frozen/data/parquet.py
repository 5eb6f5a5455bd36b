"""The Parquet files of frozen data: their names, and reading a span of days from one."""

from collections.abc import Sequence
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from frozen.contracts import Array

EPOCH = date(1970, 1, 1)


def day_number(day: date) -> int:
    return (day - EPOCH).days


def day_date(number: int) -> date:
    return EPOCH + timedelta(number)


def rows_file(window: str) -> str:
    """Validation and the folds are spans of one file; any other window has a file of its own."""
    return f"{window}.parquet" if window == "test" or window.endswith("-random") else "development.parquet"


def sealed_file(window: str) -> str | None:
    return f"{window}-labels.parquet" if window.startswith("test") else None


def read_days(path: Path, columns: Sequence[str], start: date, end: date) -> pa.Table:
    """Rows from `start` up to `end`, without reading row groups that lie outside."""
    first, last = day_number(start), day_number(end) - 1
    with pq.ParquetFile(path) as file:
        position = file.schema.names.index("day")
        pieces = []
        for group in range(file.num_row_groups):
            days = file.metadata.row_group(group).column(position).statistics
            if days.max >= first and days.min <= last:
                piece = file.read_row_group(group, list({*columns, "day"}))
                day = numpy(piece["day"])
                pieces.append(
                    piece.select(columns).take(arrow(np.flatnonzero((day >= first) & (day <= last))))
                )
        return pa.concat_tables(pieces)


def attach(table: pa.Table, side: pa.Table) -> pa.Table:
    """Join a side table, whose first column is its sorted key and whose first row is all missing."""
    key, *names = side.column_names
    keys, wanted = numpy(side[key]), numpy(table[key])
    at = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    found = arrow(np.where(keys[at] == wanted, at, 0))
    for name in names:
        table = table.append_column(name, side[name].take(found))
    return table


# pyarrow's own conversions to and from NumPy import pandas, which costs every stage half a second.
def numpy(column: pa.ChunkedArray) -> Array:
    return np.concatenate([np.from_dlpack(chunk) for chunk in column.chunks])


def arrow(values: Array) -> pa.Array:
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(values)])
