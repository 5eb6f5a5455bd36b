"""The two tables that carry outcomes to formulas: a history, and the feed that follows it."""

import numpy as np
import pyarrow as pa

from frozen.contracts import CUTOFF, IS_NEW, KEYS, SHOWN, STAMP, WAS, Schema
from frozen.data.dataset import ripeness
from frozen.data.dataset.parquet import arrow, numpy
from frozen.records.manifest import Manifest


def history_columns(manifest: Manifest) -> list[str]:
    return [*KEYS, *(each.name for each in manifest.columns), "label", *manifest.outcomes, *_timing(manifest)]


def feed_columns(manifest: Manifest) -> list[str]:
    return [*KEYS, *(each.name for each in manifest.columns), *manifest.feedback, *_timing(manifest)]


def as_known(history: pa.Table, manifest: Manifest, end: int) -> pa.Table:
    """Return history without the outcomes that arrived from `end` on."""
    late = [each for each in manifest.late if not each.column.startswith("_")]
    names = {name for each in late for name in (each.column, each.stamp)}.intersection(history.column_names)
    for name, values in ripeness.as_known({name: numpy(history[name]) for name in names}, late, end).items():
        history = history.set_column(history.schema.get_field_index(name), name, arrow(values))
    return history


def as_feed(rows: pa.Table, schema: Schema) -> pa.Table:
    """Return rows that no history holds as a feed: each is new, and so are its outcomes."""
    rows = rows.append_column(IS_NEW, arrow(np.ones(len(rows), np.int8)))
    for outcome in schema.feedback:
        rows = rows.append_column(WAS + outcome, arrow(np.full(len(rows), np.nan)))
    return rows


def still_to_gain(history: pa.Table, schema: Schema, end: int) -> pa.Table:
    """Return, as a feed, the rows of history that have an outcome which arrives from `end` on."""
    stamped = [outcome for outcome, rule in schema.feedback.items() if rule == "at"]
    is_pending = np.zeros(len(history), bool)
    for outcome in stamped:
        is_pending |= numpy(history[STAMP + outcome]) >= end
    rows = history.take(arrow(np.flatnonzero(is_pending)))

    rows = rows.append_column(IS_NEW, arrow(np.zeros(len(rows), np.int8)))
    for outcome in schema.feedback:
        was = numpy(rows[outcome]).astype(float)
        if outcome in stamped:
            was[numpy(rows[STAMP + outcome]) >= end] = 0
        rows = rows.append_column(WAS + outcome, arrow(was))
    return rows


def _timing(manifest: Manifest) -> list[str]:
    stamps = [STAMP + outcome for outcome, rule in manifest.feedback.items() if rule == "at"]
    return [CUTOFF, SHOWN, *stamps] if manifest.feedback else []
