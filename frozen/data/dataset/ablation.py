"""Ablation: a table from which a column, or the order of times inside a visit, has been taken away."""

import dataclasses
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from frozen.contracts import Array, Schema
from frozen.data.dataset.parquet import arrow, numpy
from frozen.data.read.visits import with_visits
from frozen.data.spec.cuts import DAY_MS

CLOCK, FEEDBACK = "time", "_feedback"
Without = str | tuple[str, ...] | None
"""What to ablate: a column, the clock, fresh outcomes, or several of them."""


def schema(whole: Schema, without: Without) -> Schema:
    """Return the ablated table's schema. Without the clock, rows with one time were not shown together."""
    if FEEDBACK in _names(without):
        whole = dataclasses.replace(whole, feedback={})
    return dataclasses.replace(whole, together="none") if CLOCK in _names(without) else whole


def table(rows: pa.Table, without: Without) -> tuple[pa.Table, Array | slice]:
    """Return the rows without those columns or that clock, and where each of the given rows is now.

    A column is shuffled and not dropped, so that any block that reads it still runs.
    """
    places: Array | slice = slice(None)
    # Only the clock moves rows, so it comes last.
    for name in sorted(filter(FEEDBACK.__ne__, _names(without)), key=lambda name: name == CLOCK):
        rows, places = _take_away(rows, name)
    return rows, places


def in_groups(groups: Iterable[pa.Table], without: Without) -> Iterator[pa.Table]:
    """Yield what `table` would give, for rows that come a few columns at a time, with the keys first."""
    order = None
    for group in groups:
        ablated, places = table(group, tuple(name for name in _names(without) if name in group.column_names))
        if not isinstance(places, slice):
            order = arrow(np.argsort(places))
        elif order is not None:
            ablated = ablated.take(order)
        yield ablated


def _names(without: Without) -> tuple[str, ...]:
    return (without,) if isinstance(without, str) else without or ()


def _take_away(rows: pa.Table, name: str) -> tuple[pa.Table, Array | slice]:
    in_place = slice(None)
    at = rows.schema.get_field_index(name)
    rng = np.random.default_rng(0)
    if name != CLOCK:
        return rows.set_column(at, name, rows[name].take(arrow(rng.permutation(len(rows))))), in_place

    visits = _visits(rows)
    for clock in {"time", "day"}.intersection(rows.column_names):
        rows = rows.set_column(rows.schema.get_field_index(clock), clock, visits[clock])
    order = np.lexsort((rng.random(len(rows)), numpy(rows["time"])))
    return rows.take(arrow(order)), np.argsort(order)


def _visits(rows: pa.Table) -> pa.Table:
    """Return the `time` and the `day` of each row's visit."""
    from frozen.data.read.database import connect  # most stages ablate nothing, and need not wait for DuckDB

    day = rows["day"] if "day" in rows.column_names else arrow(numpy(rows["time"]) // DAY_MS)
    keys = {"user": rows["user"], "time": rows["time"], "day": day, "place": arrow(np.arange(len(rows)))}
    with connect() as db:
        db.register("keys", pa.table(keys))
        visits = f"SELECT _visit_time AS time, _visit_day AS day FROM ({with_visits('FROM keys')})"
        return db.sql(f"{visits} ORDER BY place").to_arrow_table()
