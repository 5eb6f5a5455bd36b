"""A table from which one column, or the order of times inside a list, has been taken away."""

import dataclasses

import numpy as np
import pyarrow as pa

from frozen.contracts import Array, Schema
from frozen.data.parquet import arrow, numpy

CLOCK = "time"
SESSION_BREAK_MS = 30 * 60_000


def schema(whole: Schema, name: str | None) -> Schema:
    """Rows that are given one time were not all shown together."""
    return dataclasses.replace(whole, together="none") if name == CLOCK else whole


def table(rows: pa.Table, name: str | None) -> tuple[pa.Table, Array | slice]:
    """The rows without what `name` says, and where each of the given rows is now.

    A column is shuffled and not dropped, so that any block that reads it still runs.
    """
    in_place = slice(None)
    if name is None:
        return rows, in_place

    at = rows.schema.get_field_index(name)
    rng = np.random.default_rng(0)
    if name != CLOCK:
        return rows.set_column(at, name, rows[name].take(arrow(rng.permutation(len(rows))))), in_place

    began = visit_starts(numpy(rows["group"]), numpy(rows["time"]))
    order = np.lexsort((rng.random(len(rows)), began))
    return rows.set_column(at, name, arrow(began)).take(arrow(order)), np.argsort(order)


def visit_starts(group: Array, time: Array) -> Array:
    """For each row, when the run of its list's rows with no long break began."""
    order = np.lexsort((time, group))
    begins = np.append(True, (np.diff(group[order]) != 0) | (np.diff(time[order]) > SESSION_BREAK_MS))
    began = np.empty_like(time)
    began[order] = time[order][begins][np.cumsum(begins) - 1]
    return began
