"""The corrected metric: what a list would have earned, had it been shown in a model's order."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from frozen.contracts import Array
from frozen.scoring.metrics import Lists, PerUser

CURVES = 500
"""How many curves are drawn from the estimate's error. The same ones serve every model."""


@dataclass(frozen=True)
class Slots:
    """Where each row was shown."""

    seen: Array
    """The chance that it was seen there."""
    position: Array | None = None
    step: Array | None = None
    covariance: Array | None = None
    """If `seen` was estimated: each row's step of the curve, and the covariance of the steps' logs."""


class WeightedLists(Lists):
    """Lists under inverse-propensity weighting: a row earns `amount` * seen(new slot) / seen(logged slot).

    With positions, a list's rows change slots among themselves, and the metric is the mean over lists.
    Without, the new slots are DCG's discounts, and the metric is a share of all the weighted amounts.
    """

    def __init__(
        self, user: Array, label: Array, group: Array, amount: Array, slots: Slots, **more: Any
    ) -> None:
        super().__init__(user, label, group, **more)
        self.amount, self.slots = amount, slots
        self._row_owner = np.searchsorted(self.users, user)
        self._worth = amount / slots.seen

        # In a fixed random order, so that tied scores do not fall back on the order of the log.
        earning = np.flatnonzero(np.isin(self.index, self.index[amount != 0]))
        self._movable = np.random.default_rng(0).permutation(earning)
        if slots.position is None:
            self._targets = self._in_order(np.zeros(len(user)))
            lists = self.index[self._targets]
            self._reach = 1 / np.log2(2 + np.arange(len(lists)) - np.searchsorted(lists, lists))
            if len(earning):
                self._worth /= np.abs(self._worth[amount != 0]).mean()
            self._totals = np.bincount(self._row_owner, np.abs(self._worth))
        else:
            self._targets = self._in_order(-slots.position)
            self._reach = slots.seen[self._targets]
            self._totals = self._fixed[3]

    def evaluate(self, scores: Array) -> PerUser:
        rows = self._in_order(np.asarray(scores, np.float64))
        earned, sensitivity = self._worth[rows] * self._reach, np.zeros(1)

        if self.slots.step is not None and self.slots.covariance is not None:
            old, new = self.slots.step[rows], self.slots.step[self._targets]
            earned, sensitivity = _allow_for_error(earned, old, new, self.slots.covariance)
            sensitivity /= self._totals.sum()

        by_user = np.bincount(self._row_owner[rows], earned, len(self.users))
        sums = np.stack([by_user, self._totals] * 2)
        return PerUser(self.users, sums, plain=super().evaluate(scores), sensitivity=sensitivity)

    def oracle(self) -> PerUser:
        return self.evaluate(self._worth)

    def pair_weights(self, positive: Array, negative: Array) -> Array:
        return pair_weights(self.amount[positive], self.slots.seen[negative])

    def _in_order(self, scores: Array) -> Array:
        """Return the movable rows list by list, best score first."""
        rows = self._movable
        return np.asarray(rows[np.lexsort((-scores[rows], self.index[rows]))])


def _allow_for_error(earned: Array, old: Array, new: Array, covariance: Array) -> tuple[Array, Array]:
    """Return the earnings without the bias from an estimated curve, and how their total varies with it."""
    # A ratio of two noisy steps is too large on average, which favours any model that moves rows.
    variance, steps = np.diag(covariance), len(covariance)
    earned = earned * np.exp(covariance[old, new] - (variance[old] + variance[new]) / 2)

    moved = np.bincount(old * steps + new, earned, steps**2).reshape(steps, steps)
    draws = np.random.default_rng(0).standard_normal((CURVES, steps - 1))
    errors = draws @ np.linalg.cholesky(covariance[1:, 1:]).T
    curves = np.exp(np.pad(errors, ((0, 0), (1, 0))))
    totals = ((1 / curves) @ moved * curves).sum(axis=1)
    return earned, (totals - totals.mean()) / np.sqrt(CURVES)


def pair_weights(worth: Array, other_seen: Array) -> Array:
    """Return each pair's weight: the positive's worth times the negative's chance of being seen.

    A positive was seen as often as its slot is, so the product makes a pair fair both ways.
    """
    weights = worth * other_seen
    return np.asarray(weights / weights.mean() if weights.any() else weights)
