"""Operators on the columns of one row."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from frozen.contracts import Array
from frozen.kit.codes import code, distinct_cells, numbered
from frozen.kit.grammar.expression import Entries, Expression, FormulaError, Key, Number, Vector, operator
from frozen.kit.grammar.timeline import Timeline
from frozen.kit.outliers import outlier_limit

CHUNK_ROWS = 20_000
EARTH_KM = 6371


@operator("{}", gives="column")
def column(rows: Timeline, name: str) -> Array:
    return rows.raw(name)


@operator("{}")
def constant(rows: Timeline, value: float) -> Array:
    return np.full(len(rows), float(value))


@operator("the logarithm of {}")
def log(rows: Timeline, number: Number) -> Array:
    return np.asarray(np.log(rows[number]))


@operator("whether {} is above {}")
def above(rows: Timeline, a: Number, b: Number) -> Array:
    return np.where(np.isnan(rows[a] + rows[b]), np.nan, rows[a] > rows[b])


@operator("{} plus {}")
def plus(rows: Timeline, a: Number, b: Number) -> Array:
    return np.asarray(rows[a] + rows[b])


@operator("{} minus {}")
def minus(rows: Timeline, a: Number, b: Number) -> Array:
    return np.asarray(rows[a] - rows[b])


@operator("{} divided by {}")
def ratio(rows: Timeline, a: Number, b: Number) -> Array:
    return np.asarray(rows[a] / rows[b])


@operator("{} times {}")
def product(rows: Timeline, a: Number, b: Number) -> Array:
    return np.asarray(rows[a] * rows[b])


@operator("whether {} and {} are high or low together")
def together(rows: Timeline, a: Number, b: Number) -> Array:
    """Return the product of their distances from history's medians."""
    return np.asarray(_centred(rows, a) * _centred(rows, b))


@operator("how far {} lies inside the range from {} to {}")
def inside(rows: Timeline, a: Number, low: Number, high: Number) -> Array:
    """Return the distance to the range's nearer end, negative outside it."""
    return np.asarray(np.minimum(rows[a] - rows[low], rows[high] - rows[a]))


@operator("how far {} is from {}")
def gap(rows: Timeline, a: Number, b: Number) -> Array:
    return np.asarray(abs(rows[a] - rows[b]))


@operator("the distance from the point {0}, {2} to the point {1}, {3}")
def distance(rows: Timeline, x: Number, other_x: Number, y: Number, other_y: Number) -> Array:
    return np.asarray(np.hypot(rows[x] - rows[other_x], rows[y] - rows[other_y]))


@operator("the kilometres from the place {0}, {2} to the place {1}, {3}")
def kilometres(rows: Timeline, lat: Number, other_lat: Number, lon: Number, other_lon: Number) -> Array:
    degrees = lat, other_lat, lon, other_lon
    north, other_north, east, other_east = (np.radians(rows[each]) for each in degrees)
    across = np.cos(north) * np.cos(other_north) * np.sin((east - other_east) / 2) ** 2
    return np.asarray(2 * EARTH_KM * np.arcsin(np.sqrt(np.sin((north - other_north) / 2) ** 2 + across)))


@operator("{} and {}", gives="key")
def both(rows: Timeline, a: Key, b: Key) -> Array:
    return np.where((rows[a] != 0) & (rows[b] != 0), pair_hash(rows[a], rows[b]), 0)


@operator("the level of {}", gives="key")
def band(rows: Timeline, number: Number, count: int) -> Array:
    """Return the quantile bucket from 1 to `count`, by history's values."""

    def quantiles(known: Array) -> Array:
        return np.asarray(pd.Series(known).quantile(np.arange(1, count) / count))

    values, bands = rows[number], np.zeros(len(rows), np.int64)
    for edges, at in rows.statistic(("edges", count), number, quantiles):
        bands[at] = 1 + np.searchsorted(edges, values[at])
    return np.where(np.isnan(values), 0, bands)


@operator("whether {} is the same as {}")
def same(rows: Timeline, a: Key, b: Key) -> Array:
    return np.where((rows[a] == 0) | (rows[b] == 0), np.nan, rows[a] == rows[b])


@operator("whether {} has {!r}")
def has(rows: Timeline, cells: Entries, value: str) -> Array:
    """Return 1 where the cell holds `value`: a category, an entry or a lower-case word, as logged."""
    row, entry = entries_of(rows, cells)
    return (np.bincount(row, entry == code(value), len(rows)) > 0).astype(float)


@operator("how many entries {} shares with {}")
def shared(rows: Timeline, a: Entries, b: Entries) -> Array:
    """Return the number of distinct entries in common. Either may be a list, a text or a category."""
    (row_a, entry_a), (row_b, entry_b) = entries_of(rows, a), entries_of(rows, b)
    codes = numbered(np.concatenate([entry_a, entry_b]))
    width = codes.max(initial=0) + 1
    ours, theirs = 2 * (row_a * width + codes[: len(row_a)]), 2 * (row_b * width + codes[len(row_a) :]) + 1

    # In order, an entry that both have is an even number followed by the next odd one.
    both = np.sort(np.concatenate([ours, theirs]))
    common = both[1:][(both[1:] ^ both[:-1]) == 1] // 2
    return np.bincount(common // width, minlength=len(rows)).astype(float)


@operator("the share of the entries of {} that {} has too")
def covered(rows: Timeline, a: Entries, b: Entries) -> Array:
    return np.asarray(rows[Expression("shared", a, b)] / rows[Expression("shared", a, a)])


@operator("the number of entries in {}")
def length(rows: Timeline, cells: Entries) -> Array:
    return np.bincount(entries_of(rows, cells)[0], minlength=len(rows)).astype(float)


@operator("how near the vector {} is to {}")
def cosine(rows: Timeline, a: Vector, b: Vector) -> Array:
    return _on_vectors(rows[a], rows[b], lambda ours, theirs: (unit(ours) * unit(theirs)).sum(axis=1))


@operator("the dot product of {} and {}")
def dot(rows: Timeline, a: Vector, b: Vector) -> Array:
    return _on_vectors(rows[a], rows[b], lambda ours, theirs: (ours * theirs).sum(axis=1))


@operator("the distance from the vector {} to {}")
def apart(rows: Timeline, a: Vector, b: Vector) -> Array:
    return _on_vectors(rows[a], rows[b], lambda ours, theirs: np.linalg.norm(ours - theirs, axis=1))


def entries(cells: Array) -> tuple[Array, Array]:
    """Return each entry's row and value, for a column of lists, texts or categories."""
    if cells.dtype != object:
        return np.flatnonzero(cells), cells[cells != 0]
    distinct, which = distinct_cells(cells)
    lengths = np.fromiter(map(len, distinct), np.int64, len(distinct))
    flat, counts = np.concatenate([*distinct, np.zeros(0, np.int64)]), lengths[which]
    shifts = lengths.cumsum()[which] - counts.cumsum()
    row = np.repeat(np.arange(len(cells)), counts)
    return row, flat[np.arange(len(row)) + shifts[row]]


def entry_codes(rows: Timeline, cells: Expression, key: Expression | None = None) -> tuple[Array, Array]:
    """Return each entry's row, and a code for the entry or, given a key, for the entry with its row's key."""

    def values(timeline: Timeline) -> Array:
        row, entry = entries_of(timeline, cells)
        return entry if key is None else pair_hash(entry, timeline[key][row])

    return entries_of(rows, cells)[0], rows.factorized(("entries", cells, key), values)


def stacked(cells: Array) -> Array:
    return np.concatenate(list(cells), dtype=float).reshape(len(cells), -1)


def unit(vectors: Array) -> Array:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


def chunks(places: Array) -> list[Array]:
    """Return the row numbers in chunks, since vectors are too large to stack all at once."""
    return [places[start : start + CHUNK_ROWS] for start in range(0, len(places), CHUNK_ROWS)]


def without_outliers(rows: Timeline, number: Expression) -> Array:
    """Return the number with NaN for each value so huge that it would swamp a mean."""
    values = rows[number].astype(float)
    for limit, at in rows.statistic("outlier limit", number, outlier_limit):
        values[at] = np.where(np.abs(values[at]) > limit, np.nan, values[at])
    return values


def entries_of(rows: Timeline, cells: Expression) -> tuple[Array, Array]:
    return rows.cached(("entries", cells), lambda: entries(rows[cells]))


def pair_hash(a: Array, b: Array) -> Array:
    unsigned: Array = a.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + b.astype(np.uint64)
    return unsigned.view(np.int64)


def _on_vectors(a: Array, b: Array, function: Callable[[Array, Array], Array]) -> Array:
    # A vector of one number is broadcast.
    if len(a) and len({len(a[0]), len(b[0])} - {1}) > 1:
        raise FormulaError(f"vectors of {len(a[0])} and of {len(b[0])} numbers cannot be compared")
    return np.concatenate([function(stacked(a[at]), stacked(b[at])) for at in chunks(np.arange(len(a)))])


def _centred(rows: Timeline, number: Expression) -> Array:
    values, centred = rows[number], np.full(len(rows), np.nan)
    for median, at in rows.statistic("median", number, lambda known: pd.Series(known).dropna().median()):
        centred[at] = values[at] - median
    return centred
