"""Operators on earlier impressions with the same key. A row with the row's own time is not earlier."""

from dataclasses import dataclass

import numpy as np

from frozen.contracts import Array
from frozen.kit.grammar.expression import Expression, operator
from frozen.kit.grammar.rowwise import HOUR_MS
from frozen.kit.grammar.timeline import Timeline


@dataclass(frozen=True)
class Runs:
    """The rows sorted by key and time. A row's earlier ones lie from its `first` up to its `end`."""

    order: Array
    first: Array
    end: Array
    is_known: Array


def _runs(rows: Timeline, key: Expression, hours: float | None = None) -> Runs:
    code = rows.codes(key)
    since_start = rows.time - rows.time.min()
    # With a key and a time in one integer, a search cannot stray into another key's rows.
    key_start = (code + 1) * (int(since_start.max()) + 1)
    stamp = key_start + since_start
    order = np.argsort(stamp, kind="stable")
    earliest = key_start if hours is None else np.maximum(key_start, stamp - round(hours * HOUR_MS))

    first, end, in_order = np.empty_like(order), np.empty_like(order), stamp[order]
    first[order] = np.searchsorted(in_order, earliest[order])
    end[order] = np.searchsorted(in_order, in_order)
    return Runs(order, first, end, code >= 0)


@operator("the number of earlier impressions with the same {}", uses=("time",))
def count(rows: Timeline, key: Expression) -> Array:
    runs = _runs(rows, key)
    return np.where(runs.is_known, runs.end - runs.first, np.nan)


@operator("the number of impressions with the same {} in the last {} hours", uses=("time",))
def recent_count(rows: Timeline, key: Expression, hours: float) -> Array:
    runs = _runs(rows, key, hours)
    return np.where(runs.is_known, runs.end - runs.first, np.nan)


@operator("the hours since the last impression with the same {}", uses=("time",))
def since_last(rows: Timeline, key: Expression) -> Array:
    runs = _runs(rows, key)
    return _hours_since(rows, runs, runs.end - 1)


@operator("the hours since the first impression with the same {}", uses=("time",))
def since_first(rows: Timeline, key: Expression) -> Array:
    runs = _runs(rows, key)
    return _hours_since(rows, runs, runs.first)


@operator("the usual {} for the same {}", uses=("time",))
def usual(rows: Timeline, number: Expression, key: Expression) -> Array:
    runs = _runs(rows, key)
    values = rows[number][runs.order]
    # Extended precision and then rounding, so that other keys' sums leave no trace in the last bits.
    totals = np.append(0, np.nancumsum(values, dtype=np.longdouble))
    counts = np.append(0, np.cumsum(~np.isnan(values)))
    mean = (totals[runs.end] - totals[runs.first]) / (counts[runs.end] - counts[runs.first])
    return np.where(runs.is_known, mean.astype(np.float32), np.nan).astype(float)


def _hours_since(rows: Timeline, runs: Runs, place: Array) -> Array:
    then = rows.time[runs.order[place]]
    return np.where(runs.is_known & (runs.end > runs.first), (rows.time - then) / HOUR_MS, np.nan)
