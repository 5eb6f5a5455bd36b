"""Whose outcomes a training row may use.

The rule is point-in-time: only those of earlier periods, so that a row knows as little in training as it
will when a window is scored. `OutOfFold` is the one exception.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from frozen.contracts import KEYS, Array, Columns, Schema
from frozen.kit.splits import as_slice, stretches


@dataclass(frozen=True)
class Cutoff:
    """A point-in-time rule: a row knows the outcomes of rows at least `delay` periods before its own."""

    period: Array
    """Each row's period, such as its day."""
    delay: int = 1

    @classmethod
    def of(cls, history: pd.DataFrame) -> Self:
        """Return the usual rule, whose periods are history's stretches."""
        return cls(stretches(history))

    def knows(self, rows: Array, others: Array) -> Array:
        """Return whether each of `rows` may use the outcome of its counterpart in `others`."""
        return self._allows(self.period[rows], self.period[others])

    def splits(self) -> Iterator[tuple[Array, Array]]:
        """Yield two masks for each period: the rows whose outcomes it knows, and its own rows."""
        for period in np.unique(self.period):
            yield self._allows(period, self.period), self.period == period

    def _allows(self, own: Array, other: Array) -> Array:
        return other <= own - self.delay


class OutOfFold(Cutoff):
    """The exception for target encodings: a row knows every period but its own, later ones too."""

    def sums(self, by_period: Array, prior: float = 0.0) -> Array:
        """Return, for each period's row of `by_period`, the prior plus the sum of the other rows."""
        return np.asarray(by_period.sum(axis=0) + prior - by_period)

    def first_from_second(self) -> tuple[Array, Array]:
        """Return a split for the first period, which has no past: it knows the second, if there is one."""
        periods = np.unique(self.period)
        return np.isin(self.period, periods[1:2]), self.period == periods[0]

    def _allows(self, own: Array, other: Array) -> Array:
        return np.asarray(other != own)


def in_stretches(
    features: Callable[[pd.DataFrame, pd.DataFrame], Columns], history: pd.DataFrame, schema: Schema
) -> Columns:
    """Return `features(past, rows)` for history's own rows, point-in-time: a stretch at a time.

    `past` has the earlier stretches, so at first it is empty. `rows` has no outcomes.
    """
    without_outcomes = history[[*KEYS, *schema.names()]]
    found: Columns = {}
    for known, own in Cutoff.of(history).splits():
        past = history[as_slice(known)].reset_index(drop=True)
        rows = without_outcomes[as_slice(own)].reset_index(drop=True)
        for name, values in features(past, rows).items():
            found.setdefault(name, np.full(len(history), np.nan))[own] = values
    return found


def day_folds(history: pd.DataFrame, folds: int = 5) -> list[Array]:
    """Return a mask for each fold of whole days. Compute a fold's label statistics from the rows outside it.

    A history of under three days is cut into stretches of time instead.
    """
    days, day = np.unique(history["day"], return_inverse=True)
    fold = day % folds
    if len(days) < 3:
        time = history["time"].to_numpy()
        fold = np.searchsorted(np.sort(time), time) * folds // max(len(time), 1)
    return [own for _, own in OutOfFold(fold).splits()]
