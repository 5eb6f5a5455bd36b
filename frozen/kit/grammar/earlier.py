"""Operators on earlier impressions with the same key. A row with the row's own time is not earlier."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from frozen.contracts import Array
from frozen.kit.grammar.expression import Entries, Expression, Key, Number, operator
from frozen.kit.grammar.rowwise import entries
from frozen.kit.grammar.timeline import HOUR_MS, Timeline


@dataclass(frozen=True)
class Runs:
    """The rows sorted by key and time. A row's earlier ones lie from its `first` up to its `end`."""

    order: Array
    first: Array
    end: Array
    is_known: Array

    def sum(self, values: Array) -> Array:
        """Of each row's earlier values, rounded so that other keys' sums leave no trace in the last bits."""
        totals = np.append(0, np.nancumsum(values[self.order], dtype=np.longdouble))
        return np.asarray((totals[self.end] - totals[self.first]).astype(np.float32), float)

    def pick(self, in_order: Array, places: Array) -> Array:
        """The values at these places, or NaN for a row with no earlier one."""
        return np.where(self.is_known & (self.end > self.first), in_order[places], np.nan)


@operator("the number of earlier impressions with the same {}", uses=("time",))
def count(rows: Timeline, key: Key) -> Array:
    runs = _runs(rows, key)
    return np.where(runs.is_known, runs.end - runs.first, np.nan)


@operator("the share of earlier impressions that had the same {}", uses=("time",))
def share(rows: Timeline, key: Key) -> Array:
    return np.asarray(count(rows, key) / np.searchsorted(np.sort(rows.time), rows.time))


@operator("the share of the user's earlier impressions that had the same {}", uses=("user", "time"))
def share_for_user(rows: Timeline, key: Key) -> Array:
    user = Expression("column", "user")
    return np.asarray(count(rows, Expression("both", user, key)) / count(rows, user))


@operator("the number of impressions with the same {} in the last {} hours", uses=("time",))
def recent_count(rows: Timeline, key: Key, hours: float) -> Array:
    runs = _runs(rows, key, hours)
    return np.where(runs.is_known, runs.end - runs.first, np.nan)


@operator("how often the same {1} was shown the entries of {0} in the last {2} hours", uses=("time",))
def recent_entries(rows: Timeline, cells: Entries, key: Key, hours: float) -> Array:
    """The mean over the row's entries."""
    row, entry = entries(rows[cells])
    owner = rows.codes(key)
    code = pd.factorize(pd.factorize(entry)[0] * (owner.max() + 1) + owner[row])[0]
    _, first, end = _sort(code, rows.time[row], hours)
    mean = np.bincount(row, end - first, len(rows)) / np.bincount(row, minlength=len(rows))
    return np.where(owner > 0, mean, np.nan)


@operator("the hours since the last impression with the same {}", uses=("time",))
def since_last(rows: Timeline, key: Key) -> Array:
    runs = _runs(rows, key)
    return np.asarray((rows.time - runs.pick(rows.time[runs.order], runs.end - 1)) / HOUR_MS)


@operator("the hours since the first impression with the same {}", uses=("time",))
def since_first(rows: Timeline, key: Key) -> Array:
    runs = _runs(rows, key)
    return np.asarray((rows.time - runs.pick(rows.time[runs.order], runs.first)) / HOUR_MS)


@operator("the usual {} for the same {}", uses=("time",))
def usual(rows: Timeline, number: Number, key: Key) -> Array:
    runs = _runs(rows, key)
    return np.where(runs.is_known, runs.sum(rows[number]) / runs.sum(~np.isnan(rows[number])), np.nan)


@operator("the previous {} for the same {}", uses=("time",))
def previous(rows: Timeline, number: Number, key: Key) -> Array:
    """If several rows share the latest earlier time, their mean."""
    runs = _runs(rows, key)
    moments = pd.Series(rows[number][runs.order]).groupby(runs.end[runs.order], sort=False)
    return runs.pick(moments.transform("mean").to_numpy(np.float32).astype(float), runs.end - 1)


@operator("the highest earlier {} for the same {}", uses=("time",))
def highest(rows: Timeline, number: Number, key: Key) -> Array:
    runs = _runs(rows, key)
    in_order = pd.Series(rows[number][runs.order]).fillna(-np.inf)
    return runs.pick(in_order.groupby(runs.first[runs.order], sort=False).cummax().to_numpy(), runs.end - 1)


def _runs(rows: Timeline, key: Expression, hours: float | None = None) -> Runs:
    code = rows.codes(key)
    order, first, end = rows.remember(("runs", key, hours), lambda: _sort(code, rows.time, hours))
    return Runs(order, first, end, code > 0)


def _sort(code: Array, time: Array, hours: float | None) -> Array:
    """The `order`, `first` and `end` of some runs."""
    since_start = time - time[:1]
    since_start -= since_start.min(initial=0)
    # With a key and a time in one integer, a search cannot stray into another key's rows.
    key_start = code * (int(since_start.max(initial=0)) + 1)
    stamp = key_start + since_start
    order = np.argsort(stamp, kind="stable")
    earliest = key_start if hours is None else np.maximum(key_start, stamp - round(hours * HOUR_MS))

    first, end, in_order = np.empty_like(order), np.empty_like(order), stamp[order]
    first[order] = np.searchsorted(in_order, earliest[order])
    end[order] = np.searchsorted(in_order, in_order)
    return np.array([order, first, end], np.int32)
