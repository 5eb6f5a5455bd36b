"""Operators on one row, and on the rows that were shown with it."""

import numpy as np
import pandas as pd

from frozen.contracts import Array
from frozen.kit.grammar.expression import Expression, operator
from frozen.kit.grammar.timeline import Timeline

HOUR_MS = 3_600_000
BANDS = 4
PIECE = 20_000


@operator("{}", gives="column")
def column(rows: Timeline, name: str) -> Array:
    return rows.raw(name)


@operator("{} minus {}")
def minus(rows: Timeline, a: Expression, b: Expression) -> Array:
    return np.asarray(rows[a] - rows[b])


@operator("{} divided by {}")
def ratio(rows: Timeline, a: Expression, b: Expression) -> Array:
    return np.asarray(rows[a] / rows[b])


@operator("{} times {}")
def product(rows: Timeline, a: Expression, b: Expression) -> Array:
    return np.asarray(rows[a] * rows[b])


@operator("how far {} is from {}")
def gap(rows: Timeline, a: Expression, b: Expression) -> Array:
    return np.asarray(abs(rows[a] - rows[b]))


@operator("the distance from the point {0}, {2} to the point {1}, {3}")
def distance(rows: Timeline, x: Expression, other_x: Expression, y: Expression, other_y: Expression) -> Array:
    return np.asarray(np.hypot(rows[x] - rows[other_x], rows[y] - rows[other_y]))


@operator("the hours since {}", uses=("time",))
def age(rows: Timeline, moment: Expression) -> Array:
    return np.asarray((rows.time - rows[moment]) / HOUR_MS)


@operator("the time of day, in steps of {} hours", gives="key", uses=("time",))
def time_of_day(rows: Timeline, hours: int) -> Array:
    return np.asarray(1 + rows.time // HOUR_MS % 24 // hours)


@operator("the day of the week", gives="key", uses=("day",))
def weekday(rows: Timeline) -> Array:
    """From 1 for Monday."""
    return np.asarray(1 + (rows.raw("day") + 3) % 7)


@operator("whether it is the weekend", gives="key", uses=("day",))
def weekend(rows: Timeline) -> Array:
    return np.where(weekday(rows) > 5, 2, 1)


@operator("{} and {}", gives="key")
def both(rows: Timeline, a: Expression, b: Expression) -> Array:
    mixed = rows[a].astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + rows[b].astype(np.uint64)
    return np.where((rows[a] != 0) & (rows[b] != 0), mixed.view(np.int64), 0)


@operator("the level of {}", gives="key")
def band(rows: Timeline, number: Expression) -> Array:
    """Which quarter of history's values it falls in. The number may not come from labels."""
    values = rows[number]
    known = pd.Series(values[: len(rows.history)])
    edges = known.quantile(np.arange(1, BANDS) / BANDS).to_numpy()
    return np.where(np.isnan(values), 0, 1 + np.searchsorted(edges, values))


@operator("whether {} is the same as {}")
def same(rows: Timeline, a: Expression, b: Expression) -> Array:
    return np.where((rows[a] == 0) | (rows[b] == 0), np.nan, rows[a] == rows[b])


@operator("how many entries {} shares with {}")
def shared(rows: Timeline, a: Expression, b: Expression) -> Array:
    """Either may be a list, a text or a category."""
    (row_a, entry_a), (row_b, entry_b) = entries(rows[a]), entries(rows[b])
    codes, distinct = pd.factorize(np.concatenate([entry_a, entry_b]))
    width = max(len(distinct), 1)
    common = np.intersect1d(row_a * width + codes[: len(row_a)], row_b * width + codes[len(row_a) :])
    return np.bincount(common // width, minlength=len(rows)).astype(float)


@operator("how near the vector {} is to {}")
def cosine(rows: Timeline, a: Expression, b: Expression) -> Array:
    pieces = []
    for start in range(0, len(rows), PIECE):
        ours, theirs = (unit_vectors(rows[each][start : start + PIECE]) for each in (a, b))
        pieces.append((ours * theirs).sum(axis=1))
    return np.concatenate(pieces)


@operator("{} against the others in its request", uses=("group", "time"))
def against_request(rows: Timeline, number: Expression) -> Array:
    values = pd.Series(rows[number])
    return _in_request(rows, values - values.groupby([rows.raw("group"), rows.time]).transform("mean"))


@operator("the rank of {} in its request", uses=("group", "time"))
def rank_in_request(rows: Timeline, number: Expression) -> Array:
    """From 0 for the lowest to 1 for the highest."""
    requests = pd.Series(rows[number]).groupby([rows.raw("group"), rows.time])
    return _in_request(rows, (requests.rank() - 1) / (requests.transform("count") - 1))


def entries(cells: Array) -> tuple[Array, Array]:
    """Each entry's row and value, for a column of lists, texts or categories."""
    if cells.dtype != object:
        return np.flatnonzero(cells), cells[cells != 0]
    lengths = np.fromiter(map(len, cells), np.int64, len(cells))
    return np.repeat(np.arange(len(cells)), lengths), np.concatenate([*cells, np.zeros(0, np.int64)])


def unit_vectors(cells: Array) -> Array:
    vectors = np.stack(list(cells)).astype(float)
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


def _in_request(rows: Timeline, values: pd.Series) -> Array:
    return np.full(len(rows), np.nan) if rows.is_coarse else np.asarray(values, float)
