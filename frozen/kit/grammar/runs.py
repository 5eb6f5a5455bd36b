"""Finding each row's earlier rows with the same key, in history and among the rows to score."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from frozen.contracts import Array
from frozen.kit.grammar.timeline import HOUR_MS, Timeline

LONGEST_MS = 2**62
"""Longer than any log, and still safe to subtract from an int64."""

CodesAndTimes = Callable[[Timeline], tuple[Array, Array]]
"""The codes and the times of a timeline's rows, or of their entries."""


class SortedRows:
    """Rows sorted by code and time. Both are in one integer, so a search cannot stray into another code."""

    def __init__(self, code: Array, time: Array) -> None:
        self._origin = time.min() if len(time) else 0
        self._span = int(time.max(initial=self._origin) - self._origin) + 1
        keys = self._sort_keys(code, time)
        self.order = np.argsort(keys, kind="stable")
        self._in_order = keys[self.order]

    @property
    def codes(self) -> Array:
        return np.asarray(self._in_order // self._span)

    @property
    def moments(self) -> Array:
        """For each sorted row, a number that rows with one code and time share."""
        return self._in_order

    def before(self, code: Array, time: Array, hours: float | None) -> tuple[Array, Array]:
        """Return where in `order` the earlier rows of each code begin and end."""
        earliest = code * self._span
        if hours is not None:
            earliest = self._sort_keys(code, time - round(min(hours * HOUR_MS, LONGEST_MS)))
        latest = self._sort_keys(code, time)
        return np.searchsorted(self._in_order, earliest), np.searchsorted(self._in_order, latest)

    def _sort_keys(self, code: Array, time: Array) -> Array:
        return np.asarray(code * self._span + np.minimum(np.maximum(time - self._origin, 0), self._span))


@dataclass(frozen=True)
class EarlierRows:
    """Each row's earlier rows with the same key in `source`: the slice from `first` to `end` of `rows`."""

    name: Hashable
    source: Timeline
    rows: SortedRows
    first: Array
    end: Array

    def in_order(self, what: Hashable, make: Callable[[Timeline, SortedRows], Array]) -> Array:
        """Return a column in the order of `rows`, cached with the source."""
        return self.source.cached((self.name, what), lambda: make(self.source, self.rows))

    def sum(self, what: Hashable, values: Callable[[Timeline], Array]) -> Array:
        """Return the sum over each row's earlier ones. It is right only with no limit of hours."""

        def running(source: Timeline, rows: SortedRows) -> Array:
            # Code by code, since one running total would lose every later code's digits to a large value.
            in_order = pd.Series(values(source)[rows.order], dtype=float).fillna(0)
            return np.asarray(in_order.groupby(rows.codes, sort=False).cumsum())

        return np.where(self.end > self.first, self.in_order(what, running)[self.end - 1], 0)

    def earliest(self, in_order: Array) -> Array:
        """Return the value of each row's first earlier row, or NaN if it has none."""
        return np.where(self.end > self.first, in_order[np.minimum(self.first, len(in_order) - 1)], np.nan)

    def latest(self, in_order: Array) -> Array:
        return np.where(self.end > self.first, in_order[self.end - 1], np.nan)

    @property
    def times(self) -> Array:
        return self.in_order("times", lambda source, rows: source.time[rows.order])


def find_earlier(
    rows: Timeline, name: Hashable, codes_and_times: CodesAndTimes, hours: float | None = None
) -> list[EarlierRows]:
    """Return the earlier rows in any past, and then those among the rows themselves."""

    def sorted_rows(source: Timeline) -> SortedRows:
        return source.cached(("sorted", name), lambda: SortedRows(*codes_and_times(source)))

    def bounds(source: Timeline) -> tuple[Array, Array]:
        # Searching in order is several times quicker.
        (code, time), order = codes_and_times(rows), sorted_rows(rows).order
        first, end = np.empty((2, len(order)), np.int32)
        first[order], end[order] = sorted_rows(source).before(code[order], time[order], hours)
        return first, end

    sources = [rows] if rows.past is None else [rows.past, rows]
    found = rows.cached(("runs", name, hours), lambda: [bounds(source) for source in sources])
    return [
        EarlierRows(name, source, sorted_rows(source), *each)
        for source, each in zip(sources, found, strict=True)
    ]
