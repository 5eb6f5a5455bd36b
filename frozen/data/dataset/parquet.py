"""Reading a span of time from a frozen Parquet file, and joining side tables to it."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from frozen.contracts import Array
from frozen.data.spec.columns import KNOWN_AT, LOGGED_DAY, VALID_FROM
from frozen.data.spec.cuts import clock, tick


def read_span(
    path: Path, columns: Sequence[str], start: date | None, end: date, last_user: int | None = None
) -> pa.Table:
    """Return the rows from `start`, or from the first, up to `end`. Other row groups are not read."""
    first = np.iinfo(np.int64).min if start is None else tick(start)
    last, cut_by = tick(end) - 1, clock(end)
    with pq.ParquetFile(path) as file:
        if cut_by == "day" and LOGGED_DAY in file.schema.names:
            cut_by = LOGGED_DAY
        position = file.schema.names.index(cut_by)
        pieces, filters = [], [] if last_user is None else ["user"]
        for group in range(file.num_row_groups):
            bounds = file.metadata.row_group(group).column(position).statistics
            if bounds.max >= first and bounds.min <= last:
                piece = file.read_row_group(group, list({*columns, cut_by, *filters}), use_threads=False)
                ticks = numpy(piece[cut_by])
                inside = (ticks >= first) & (ticks <= last)
                if last_user is not None:
                    inside &= numpy(piece["user"]) <= last_user
                piece = piece.select(columns)
                pieces.append(piece if inside.all() else piece.take(arrow(np.flatnonzero(inside))))
        return pa.concat_tables(pieces) if pieces else file.schema_arrow.empty_table().select(columns)


def attach(table: pa.Table, side: pa.Table) -> pa.Table:
    """Join a side table, whose first column is its sorted key and whose first row is all missing."""
    found = arrow(side_rows(table, side))
    names = [name for name in side.column_names[1:] if name != VALID_FROM]
    joined = [side[name].take(found) for name in names]
    return pa.Table.from_arrays([*table.columns, *joined], [*table.column_names, *names])


def side_rows(table: pa.Table, side: pa.Table) -> Array:
    """Return the row of the side table that each row of `table` is joined to."""
    index = SideIndex(side)
    clock = KNOWN_AT if KNOWN_AT in table.column_names else "time"
    keys = numpy(table[side.column_names[0]])
    order, found = np.argsort(keys), np.empty(len(keys), np.int64)  # searching in order is much quicker
    found[order] = index.rows(keys[order], numpy(table[clock])[order] if index.has_versions else None)
    return found


class SideIndex:
    """An index for point-in-time joins to a side table."""

    def __init__(self, side: pa.Table) -> None:
        self._keys = numpy(side.column(0))
        self.has_versions = VALID_FROM in side.column_names
        if self.has_versions:
            # A key's first row and a time's rank fit in one integer, which sorts as the table does.
            self._times, rank = np.unique(numpy(side[VALID_FROM]), return_inverse=True)
            self._versions = np.searchsorted(self._keys, self._keys) * len(self._times) + rank

    def rows(self, wanted: Array, moment: Array | None) -> Array:
        """Return each key's row in the side table: its latest version as of the moment, or else 0."""
        at = first = np.minimum(np.searchsorted(self._keys, wanted), len(self._keys) - 1)
        if self.has_versions and moment is not None:
            rank = np.searchsorted(self._times, moment, side="right") - 1
            at = np.searchsorted(self._versions, first * len(self._times) + rank, side="right") - 1
        return np.where((at >= first) & (self._keys[at] == wanted), at, 0)


# pyarrow's own conversions to and from NumPy import pandas, which costs every stage half a second.
def numpy(column: pa.ChunkedArray) -> Array:
    return np.concatenate([np.from_dlpack(chunk) for chunk in column.chunks or [column.combine_chunks()]])


def arrow(values: Array) -> pa.Array:
    if values.dtype == bool:
        bits = np.packbits(values, bitorder="little")
        return pa.Array.from_buffers(pa.bool_(), len(values), [None, pa.py_buffer(bits)])
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(values)])
