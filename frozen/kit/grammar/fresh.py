"""Rates under feedback, as sums that grow when an outcome arrives.

Without feedback, each stretch centres all known labels again. Here a label is centred once, by what the fit
expected of it, so that the order in which a server observes rows changes nothing.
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
from frozen.kit.grammar.earlier import rounded
from frozen.kit.grammar.expression import Expression
from frozen.kit.grammar.rowwise import CHUNK_ROWS, chunks, stacked, unit
from frozen.kit.grammar.running import Total
from frozen.kit.grammar.timeline import DAY_MS, Timeline, look_up

USER = Expression("column", "user")
PRIOR_ROWS = 5
QUANTILES = 200
MAX_AXES = 32
"""A longer vector is summed along history's principal axes, since each event keeps its own sum."""


def rate(rows: Timeline, key: Expression, half_life: float) -> Array:
    excess, count = _excess(rows, Stream(key, "label"), half_life)
    if key.operator == "both" and USER in key.parts:  # a keen user likes everything more
        own_excess, own_count = _excess(rows, Stream(USER, "label"), half_life)
        excess = excess - count * own_excess / (own_count + PRIOR_ROWS)
    return unless_key_missing(rows, key, excess / (count + PRIOR_ROWS))


def entry_rate(rows: Timeline, cells: Expression, key: Expression) -> Array:
    excess, count = _excess(rows, Stream(key, "label", cells))
    everyone, shown = _excess(rows, Stream(None, "label", cells))
    rates = (excess - count * everyone / (shown + PRIOR_ROWS)) / (count + PRIOR_ROWS)
    return unless_key_missing(rows, key, np.nan_to_num(mean_over_entries(rows, cells, rates)))


def outcome_level(rows: Timeline, key: Expression, outcome: str) -> Array:
    def quantiles(past: Timeline) -> Array:
        shares = (np.arange(QUANTILES) + 0.5) / QUANTILES
        return np.asarray(past.history[outcome].quantile(shares, interpolation="lower").fillna(0))

    def numbers(each: Timeline, events: Events) -> list[Array]:
        marks = each.fitted(("quantiles", outcome), quantiles)

        def above_median(values: Array) -> Array:
            return np.asarray((marks.searchsorted(values) + marks.searchsorted(values, "right")) - QUANTILES)

        return [events.change(above_median), events.is_first]

    total, count = as_of(rows, Aggregate(Stream(key, outcome), "level", numbers)).T
    return unless_key_missing(rows, key, total / (2 * QUANTILES) / (count + PRIOR_ROWS))


def affinity(rows: Timeline, vector: Expression, key: Expression) -> Array:
    def numbers(each: Timeline, events: Events) -> list[Array]:
        residual = events.change() - events.is_first * expected(each)[events.row]
        return [events.is_first, _directions(each, vector)[events.row] * residual[:, None]]

    totals = as_of(rows, Aggregate(Stream(key, "label"), ("affinity", vector), numbers))
    near = (rounded(totals[:, 1:]) * _directions(rows, vector)).sum(axis=1)
    return unless_key_missing(rows, key, near / (totals[:, 0] + PRIOR_ROWS))


def shrunk_means(code: Array, values: Array, size: int = 0) -> Array:
    """Return each code's mean, shrunk towards zero by PRIOR_ROWS."""
    return np.asarray(np.bincount(code, values, size) / (np.bincount(code, minlength=size) + PRIOR_ROWS))


def _excess(rows: Timeline, stream: Stream, half_life: float = np.inf) -> tuple[Array, Array]:
    """Return how many more positives there were than expected, and how many rows."""

    def numbers(each: Timeline, events: Events) -> list[Array]:
        return [events.change() - events.is_first * expected(each)[events.row], events.is_first]

    if half_life == np.inf:
        excess, count = as_of(rows, Aggregate(stream, "excess", numbers)).T
        return excess, count

    def stamped(each: Timeline, events: Events) -> list[Array]:
        return [each.time[events.row], *numbers(each, events)]

    decay = Total(max(half_life, 0) * DAY_MS)
    stamp, excess, count = as_of(rows, Aggregate(stream, "excess", stamped, decay)).T
    weight = decay.weight(np.maximum(rows.time - stamp, 0))
    return excess * weight, count * weight


def expected(rows: Timeline) -> Array:
    """Return each user's rate before the row's stretch, rounded so that sums are exact in any order."""

    def learn(past: Timeline, known: Array) -> Array:
        user, label = past.codes(USER), past.label[known]
        return np.asarray(label.mean() + shrunk_means(user[known], label - label.mean(), user.max() + 2))

    def expect() -> Array:
        found = np.full(len(rows), rows.fitted("first rate", _first_rate))
        for by_user, at in rows.as_of_tables("user's rate", learn):
            found[at] = look_up(by_user, rows.codes(USER)[at])
        return np.asarray(np.round(found * 2**16) / 2**16)

    return rows.cached("expected", expect)


def _first_rate(past: Timeline) -> float:
    """Return what stands in for the first stretch's past: the rate of history's first tenth."""
    return float(past.label[: len(past) // 10 + 1].mean())


def _directions(rows: Timeline, vector: Expression) -> Array:
    """Return each row's unit vector, less history's mean one, in at most MAX_AXES numbers. Missing is 0."""

    def centre_and_axes(past: Timeline) -> tuple[Array, Array]:
        sample = np.nan_to_num(unit(stacked(past[vector][:: len(past) // CHUNK_ROWS + 1])))
        centred = sample - sample.mean(axis=0)
        return sample.mean(axis=0), np.linalg.eigh(centred.T @ centred)[1][:, -MAX_AXES:]

    def project() -> Array:
        centre, axes = rows.fitted(("axes", vector), centre_and_axes)
        parts = (unit(stacked(rows[vector][at])) - centre for at in chunks(np.arange(len(rows))))
        return np.concatenate([np.nan_to_num(part @ axes).astype(np.float32) for part in parts])

    return rows.cached(("directions", vector), project)
