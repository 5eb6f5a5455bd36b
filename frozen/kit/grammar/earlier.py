"""Operators on earlier impressions with the same key.

A row with the row's own time is not earlier. With feedback, nor is one from its list's cut-off on.
"""

import numpy as np

from frozen.contracts import Array
from frozen.kit.grammar.aggregates import (
    Aggregate,
    Events,
    Stream,
    as_of,
    mean_over_entries,
    unless_key_missing,
)
from frozen.kit.grammar.expression import Entries, Expression, Key, Number, operator
from frozen.kit.grammar.rowwise import without_outliers
from frozen.kit.grammar.running import EXTREME, NEVER
from frozen.kit.grammar.timeline import HOUR_MS, Timeline


@operator("the number of earlier impressions with the same {}", uses=("time",))
def count(rows: Timeline, key: Key) -> Array:
    return unless_key_missing(rows, key, _count(rows, impressions(rows, key)))


@operator("the share of earlier impressions that had the same {}", uses=("time",))
def share(rows: Timeline, key: Key) -> Array:
    return np.asarray(count(rows, key) / _count(rows, Stream(None)))


@operator("the share of the user's earlier impressions that had the same {}", uses=("user", "time"))
def share_for_user(rows: Timeline, key: Key) -> Array:
    user = Expression("column", "user")
    return np.asarray(count(rows, Expression("both", user, key)) / count(rows, user))


@operator("the number of impressions with the same {} in the last {} hours", uses=("time",))
def recent_count(rows: Timeline, key: Key, hours: float) -> Array:
    stream = impressions(rows, key)
    return unless_key_missing(rows, key, _count(rows, stream) - _count(rows, stream, hours))


@operator("how often the same {1} was shown the entries of {0} in the last {2} hours", uses=("time",))
def recent_entries(rows: Timeline, cells: Entries, key: Key, hours: float) -> Array:
    """Return the mean count over the row's entries."""
    stream = impressions(rows, key, cells)._replace(cells=cells)
    recent = _count(rows, stream) - _count(rows, stream, hours)
    return unless_key_missing(rows, key, mean_over_entries(rows, cells, recent))


@operator("the hours since the last impression with the same {}", uses=("time",))
def since_last(rows: Timeline, key: Key) -> Array:
    last = Aggregate(impressions(rows, key), "last", lambda each, events: [each.time[events.row]], EXTREME)
    return unless_key_missing(rows, key, (rows.time - extreme(rows, last)) / HOUR_MS)


@operator("the hours since the first impression with the same {}", uses=("time",))
def since_first(rows: Timeline, key: Key) -> Array:
    first = Aggregate(impressions(rows, key), "first", lambda each, events: [-each.time[events.row]], EXTREME)
    return unless_key_missing(rows, key, (rows.time + extreme(rows, first)) / HOUR_MS)


@operator("the usual {} for the same {}", uses=("time",))
def usual(rows: Timeline, number: Number, key: Key) -> Array:
    def numbers(each: Timeline, events: Events) -> list[Array]:
        return known_values(without_outliers(each, number)[events.row])

    totals, counts = as_of(rows, Aggregate(impressions(rows, key, number), ("usual", number), numbers)).T
    return unless_key_missing(rows, key, rounded(totals) / counts)


@operator("the previous {} for the same {}", uses=("time",))
def previous(rows: Timeline, number: Number, key: Key) -> Array:
    """Return the key's latest earlier value, or their mean if several rows share that time."""

    def numbers(each: Timeline, events: Events) -> list[Array]:
        return [each.time[events.row], *known_values(each[number][events.row])]

    latest = Aggregate(impressions(rows, key, number), ("previous", number), numbers, EXTREME)
    _, totals, counts = as_of(rows, latest).T
    return unless_key_missing(rows, key, rounded(totals / counts))


@operator("the highest earlier {} for the same {}", uses=("time",))
def highest(rows: Timeline, number: Number, key: Key) -> Array:
    def numbers(each: Timeline, events: Events) -> list[Array]:
        return [np.fmax(each[number][events.row], NEVER)]

    peak = Aggregate(impressions(rows, key, number), ("highest", number), numbers, EXTREME)
    return unless_key_missing(rows, key, extreme(rows, peak))


def extreme(rows: Timeline, aggregate: Aggregate) -> Array:
    """Return the highest stamp, or NaN if there is none."""
    stamp = as_of(rows, aggregate)[:, 0]
    return np.where(stamp > NEVER, stamp, np.nan)


def known_values(values: Array) -> list[Array]:
    """Return what each value adds to a sum, and to a count."""
    is_known = ~np.isnan(values)
    return [np.where(is_known, values, 0.0), is_known]


def rounded(totals: Array) -> Array:
    """Return them as float32 has them, so that where history ends leaves no trace in the last bits."""
    return np.asarray(totals, np.float32).astype(float)


def impressions(rows: Timeline, key: Expression, *read: Expression) -> Stream:
    reads_outcomes = any(each.reads_outcomes for each in (key, *read))
    return Stream(key, by_cutoff=reads_outcomes and bool(rows.feedback.rules))


def _count(rows: Timeline, stream: Stream, hours_ago: float = 0) -> Array:
    return as_of(rows, Aggregate(stream, "count", lambda _, events: [events.is_first]), hours_ago)[:, 0]
