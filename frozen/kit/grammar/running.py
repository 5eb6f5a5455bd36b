"""Running totals by key, and their lookup as of any moment.

A total is mergeable: that of two sets of events follows from the total of each. So a server can fold old
events into one, and keep newer ones apart from older.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from frozen.contracts import Array
from frozen.kit.codes import FEW_VALUES, IndexLookup

NEVER = -1e300
"""The stamp of no event. It is finite, so that stamps can be subtracted."""


@dataclass(frozen=True)
class Total:
    """A way to add up events, each of which is a row of numbers.

    With a half-life, a row begins with a stamp. The total has the highest stamp, and an event's weight halves
    with each half-life that its stamp is lower. So a half-life of 0 gives an extreme, and the events at it.
    """

    half_life: float | None = None

    def nothing(self, rows: int, width: int) -> Array:
        empty = np.zeros((rows, width))
        if self.half_life is not None:
            empty[:, 0] = NEVER
        return empty

    def merge(self, a: Array, b: Array) -> Array:
        if self.half_life is None:
            return np.asarray(a + b)
        top = np.maximum(a[:, :1], b[:, :1])
        return np.hstack(
            [top, a[:, 1:] * self.weight(top - a[:, :1]) + b[:, 1:] * self.weight(top - b[:, :1])]
        )

    def by_code(self, code: Array, values: Array, size: int) -> Array:
        """Return a total for each code below `size`."""
        totals, weight, first = self.nothing(size, values.shape[1]), np.ones(1), 0
        if self.half_life is not None:
            top = totals[:, 0].copy()
            np.maximum.at(top, code, values[:, 0])
            totals[:, 0], weight, first = top, self.weight(top[code] - values[:, 0]), 1
        for column in range(first, values.shape[1]):
            totals[:, column] = np.bincount(code, weight * values[:, column], size)
        return totals

    def weight(self, age: Array) -> Array:
        return np.exp2(-age / self.half_life) if self.half_life else np.asarray(age == 0)


SUM, EXTREME = Total(), Total(half_life=0)


class SortedEvents:
    """Events sorted by key and time. Both are in one integer, so a search cannot stray into another key."""

    def __init__(self, key: Array, at: Array) -> None:
        code, distinct = pd.factorize(key)
        self.code, self.code_of = code.astype(np.int32), IndexLookup(distinct)
        self._origin = int(at.min()) if len(at) else 0
        self._span = int(at.max(initial=self._origin)) - self._origin + 1
        packed = code * self._span + (at - self._origin)
        order = np.argsort(packed, kind="stable")
        self._packed, self._order = packed[order], order.astype(np.int32)
        self._counts = np.bincount(code, minlength=len(distinct))
        self._starts = np.append(self._counts.cumsum() - self._counts, len(key))

    def places(self, code: Array, before: Array) -> Array:
        """Return where `running` has each code's total before that moment. An unseen key's code is -1."""
        packed = code.astype(np.int64) * self._span + np.minimum(
            np.maximum(before - self._origin, 0), self._span
        )
        if len(packed) <= FEW_VALUES:
            ends = self._packed.searchsorted(packed)
        else:  # searching in order is several times quicker
            order, ends = np.argsort(packed), np.empty(len(packed), np.int32)
            ends[order] = self._packed.searchsorted(packed[order])
        return np.asarray(ends * (ends > self._starts[code]))

    def running(self, total: Total, values: Array) -> Array:
        """Return the total of no event, and then each event's total with the earlier ones of its key.

        No other event has a part in a total, not even in its rounding, which would leak later outcomes.
        """
        found = total.nothing(len(values) + 1, values.shape[1])
        start = np.repeat(self._starts[:-1], self._counts)
        if total == SUM and values.dtype.kind != "f":  # whole numbers are not rounded
            np.cumsum(values.take(self._order, axis=0), axis=0, out=found[1:])
            found[1:] -= found.take(start, axis=0)
        else:
            found[1:] = values.take(self._order, axis=0)
            _scan(total, found[1:], np.arange(1, len(start) + 1) - start)
        return found


def _scan(total: Total, values: Array, rank: Array) -> None:
    """Make running totals of each key's rows, whose `rank` counts from 1. It is the Brent-Kung scan."""

    def merge(places: Array, step: int) -> None:
        values[places] = total.merge(values.take(places - step, axis=0), values.take(places, axis=0))

    places, step, ending = np.flatnonzero(rank > 1), 1, []
    while len(places):
        ranks = rank[places]
        is_odd = ranks & step > 0
        ending.append((places[is_odd & (ranks > step)], step))
        places = places[~is_odd]
        merge(places, step)
        step *= 2
    for places, step in reversed(ending):
        merge(places, step)
