"""Operators on the rows that were shown together: those of one list with one timestamp."""

import numpy as np

from frozen.contracts import Array
from frozen.kit.codes import hash_keys, numbered
from frozen.kit.grammar.earlier import known_values
from frozen.kit.grammar.expression import Expression, Key, Number, operator
from frozen.kit.grammar.timeline import Timeline

USES = ("group", "time")


@operator("{} minus the mean of its request", uses=USES)
def against_request(rows: Timeline, number: Number) -> Array:
    return _if_seen_together(rows, rows[number] - _mean(rows, number))


@operator("{} divided by the mean of its request", uses=USES)
def over_request(rows: Timeline, number: Number) -> Array:
    return _if_seen_together(rows, rows[number] / _mean(rows, number))


@operator("{} divided by the lowest in its request", uses=USES)
def over_lowest(rows: Timeline, number: Number) -> Array:
    request = request_numbers(rows)
    lowest = np.full(request.max() + 1, np.nan)
    np.fmin.at(lowest, request, rows[number])
    return _if_seen_together(rows, rows[number] / lowest[request])


@operator("the rank of {} in its request", uses=USES)
def rank_in_request(rows: Timeline, number: Number) -> Array:
    """Return the rank, from 0 for the lowest to 1 for the highest."""
    request, is_known = request_numbers(rows), ~np.isnan(rows[number])
    place = request * len(rows) + np.unique(rows[number], return_inverse=True)[1]
    _, which, ties = np.unique(place, return_inverse=True, return_counts=True)
    sizes = np.bincount(request)
    below = (ties.cumsum() - (ties + 1) / 2)[which] - (sizes.cumsum() - sizes)[request]
    share = below / (np.bincount(request, is_known) - 1)[request]
    return _if_seen_together(rows, np.where(is_known, share, np.nan))


@operator("the number of rows in its request with the same {}", uses=USES)
def alike_in_request(rows: Timeline, key: Key) -> Array:
    """Return the count, taking rows whose key is missing to be alike as often as the rest of the request."""
    code, request = (numbered(rows[key]) + 1) * (rows[key] != 0), request_numbers(rows)
    cell = numbered(request * (code.max() + 1) + code)
    others, known_others = np.bincount(request) - 1, np.bincount(request, code > 0) - 1
    alike = 1 + (np.bincount(cell)[cell] - 1) * (others / known_others.clip(1))[request]
    return _if_seen_together(rows, np.where(code > 0, alike, np.nan))


def request_numbers(rows: Timeline) -> Array:
    def number() -> Array:
        return numbered(hash_keys(rows.raw("group"), rows.time))

    return rows.cached("requests", number)


def _mean(rows: Timeline, number: Expression) -> Array:
    request = request_numbers(rows)
    totals, counts = (np.bincount(request, each) for each in known_values(rows[number]))
    return np.asarray((totals / counts)[request])


def _if_seen_together(rows: Timeline, values: Array) -> Array:
    return np.asarray(values, float) if rows.has_requests else np.full(len(rows), np.nan)
