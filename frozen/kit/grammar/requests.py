"""Operators on the rows that were shown together: those of one list with one timestamp."""

import numpy as np
import pandas as pd
from pandas.api.typing import SeriesGroupBy

from frozen.contracts import Array
from frozen.kit.grammar.expression import Expression, Key, Number, operator
from frozen.kit.grammar.timeline import Timeline

USES = ("group", "time")


@operator("{} minus the mean of its request", uses=USES)
def against_request(rows: Timeline, number: Number) -> Array:
    return _if_seen_together(rows, rows[number] - _by_request(rows, number).transform("mean"))


@operator("{} divided by the mean of its request", uses=USES)
def over_request(rows: Timeline, number: Number) -> Array:
    return _if_seen_together(rows, rows[number] / _by_request(rows, number).transform("mean"))


@operator("{} divided by the lowest in its request", uses=USES)
def over_lowest(rows: Timeline, number: Number) -> Array:
    return _if_seen_together(rows, rows[number] / _by_request(rows, number).transform("min"))


@operator("the rank of {} in its request", uses=USES)
def rank_in_request(rows: Timeline, number: Number) -> Array:
    """Return the rank, from 0 for the lowest to 1 for the highest."""
    values = _by_request(rows, number)
    return _if_seen_together(rows, (values.rank() - 1) / (values.transform("count") - 1))


@operator("the number of rows in its request with the same {}", uses=USES)
def alike_in_request(rows: Timeline, key: Key) -> Array:
    """Return the count, taking rows whose key is missing to be alike as often as the rest of the request."""
    code, request = rows.codes(key), request_numbers(rows)
    cell = pd.factorize(request * (code.max() + 1) + code)[0]
    others, known_others = np.bincount(request) - 1, np.bincount(request, code > 0) - 1
    alike = 1 + (np.bincount(cell)[cell] - 1) * (others / known_others.clip(1))[request]
    return _if_seen_together(rows, np.where(code > 0, alike, np.nan))


def request_numbers(rows: Timeline) -> Array:
    def number() -> Array:
        return np.asarray(pd.Series(rows.time).groupby([rows.raw("group"), rows.time], sort=False).ngroup())

    return rows.cached("requests", number)


def _by_request(rows: Timeline, number: Expression) -> "SeriesGroupBy[float, int]":
    return pd.Series(rows[number]).groupby(request_numbers(rows), sort=False)


def _if_seen_together(rows: Timeline, values: pd.Series | Array) -> Array:
    return np.asarray(values, float) if rows.has_requests else np.full(len(rows), np.nan)
