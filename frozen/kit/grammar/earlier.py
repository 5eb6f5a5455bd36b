"""Operators on earlier impressions with the same key. A row with the row's own time is not earlier."""

import numpy as np
import pandas as pd

from frozen.contracts import Array
from frozen.kit.grammar.expression import Entries, Expression, Key, Number, operator
from frozen.kit.grammar.rowwise import entry_codes, without_outliers
from frozen.kit.grammar.runs import EarlierRows, SortedRows, find_earlier
from frozen.kit.grammar.timeline import HOUR_MS, Timeline


@operator("the number of earlier impressions with the same {}", uses=("time",))
def count(rows: Timeline, key: Key) -> Array:
    return _unless_key_missing(rows, key, _count(_earlier(rows, key)))


@operator("the share of earlier impressions that had the same {}", uses=("time",))
def share(rows: Timeline, key: Key) -> Array:
    everything = find_earlier(rows, "everything", lambda each: (np.zeros(len(each), np.int64), each.time))
    return np.asarray(count(rows, key) / _count(everything))


@operator("the share of the user's earlier impressions that had the same {}", uses=("user", "time"))
def share_for_user(rows: Timeline, key: Key) -> Array:
    user = Expression("column", "user")
    return np.asarray(count(rows, Expression("both", user, key)) / count(rows, user))


@operator("the number of impressions with the same {} in the last {} hours", uses=("time",))
def recent_count(rows: Timeline, key: Key, hours: float) -> Array:
    return _unless_key_missing(rows, key, _count(_earlier(rows, key, hours)))


@operator("how often the same {1} was shown the entries of {0} in the last {2} hours", uses=("time",))
def recent_entries(rows: Timeline, cells: Entries, key: Key, hours: float) -> Array:
    """Return the mean count over the row's entries."""

    def codes_and_times(timeline: Timeline) -> tuple[Array, Array]:
        row, code = entry_codes(timeline, cells, key)
        return code, timeline.time[row]

    row, _ = entry_codes(rows, cells, key)
    totals = np.bincount(row, _count(find_earlier(rows, (cells, key), codes_and_times, hours)), len(rows))
    return _unless_key_missing(rows, key, totals / np.bincount(row, minlength=len(rows)))


@operator("the hours since the last impression with the same {}", uses=("time",))
def since_last(rows: Timeline, key: Key) -> Array:
    last = np.fmax.reduce([earlier.latest(earlier.times) for earlier in _earlier(rows, key)])
    return _unless_key_missing(rows, key, (rows.time - last) / HOUR_MS)


@operator("the hours since the first impression with the same {}", uses=("time",))
def since_first(rows: Timeline, key: Key) -> Array:
    first = np.fmin.reduce([earlier.earliest(earlier.times) for earlier in _earlier(rows, key)])
    return _unless_key_missing(rows, key, (rows.time - first) / HOUR_MS)


@operator("the usual {} for the same {}", uses=("time",))
def usual(rows: Timeline, number: Number, key: Key) -> Array:
    def values(source: Timeline) -> Array:
        return without_outliers(source, number)

    found = _earlier(rows, key)
    totals = sum(earlier.sum(("sum", number), values) for earlier in found)
    counts = sum(earlier.sum(("known", number), lambda each: ~np.isnan(values(each))) for earlier in found)
    # Rounded, so that where history ends leaves no trace in the last bits.
    rounded = np.asarray(totals, np.float32).astype(float)
    return _unless_key_missing(rows, key, rounded / np.asarray(counts, float))


@operator("the previous {} for the same {}", uses=("time",))
def previous(rows: Timeline, number: Number, key: Key) -> Array:
    """Return the key's latest earlier value, or their mean if several rows share that time."""

    def means(source: Timeline, order: SortedRows) -> Array:
        moments = pd.Series(source[number][order.order]).groupby(order.moments, sort=False)
        return np.asarray(moments.transform("mean").to_numpy(np.float32), float)

    found, found_at = np.full(len(rows), np.nan), np.full(len(rows), -np.inf)
    for earlier in _earlier(rows, key):
        last = earlier.latest(earlier.times)
        found = np.where(last >= found_at, earlier.latest(earlier.in_order(("means", number), means)), found)
        found_at = np.fmax(found_at, last)
    return _unless_key_missing(rows, key, found)


@operator("the highest earlier {} for the same {}", uses=("time",))
def highest(rows: Timeline, number: Number, key: Key) -> Array:
    def peaks(source: Timeline, order: SortedRows) -> Array:
        in_order = pd.Series(source[number][order.order]).fillna(-np.inf)
        return np.asarray(in_order.groupby(order.codes, sort=False).cummax())

    found = [earlier.latest(earlier.in_order(("peaks", number), peaks)) for earlier in _earlier(rows, key)]
    return _unless_key_missing(rows, key, np.fmax.reduce(found))


def _earlier(rows: Timeline, key: Expression, hours: float | None = None) -> list[EarlierRows]:
    return find_earlier(rows, key, lambda each: (each.codes(key), each.time), hours)


def _count(found: list[EarlierRows]) -> Array:
    return np.asarray(sum(earlier.end - earlier.first for earlier in found))


def _unless_key_missing(rows: Timeline, key: Expression, values: Array) -> Array:
    return np.where(rows[key] != 0, values, np.nan)
