"""What a score leaves unexplained within lists, and the evidence that a feature explains some of it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse, special

from frozen.contracts import Array
from frozen.kit.exposure import targets
from frozen.kit.splits import stretches

KNOT_SHARES = np.array([0.002, 0.02, 0.07, 0.15, 0.26, 0.38, 0.5, 0.62, 0.74, 0.85, 0.93, 0.98, 0.998])
KNOT_SAMPLE = 4000
SCALES = np.array([0.03, 0.08, 0.2, 0.5])
"""The sizes of effect that a term's prior may take."""
MAX_BINS = 400
"""A key with more values is judged by how well its stretches of time agree."""


@dataclass(frozen=True, eq=False)
class BinnedFeature:
    """Each row's bin of a feature. A number's bins are ordered, and the last is for missing values."""

    index: Array
    count: int
    is_ordered: bool

    @classmethod
    def of(cls, values: Array) -> Self | None:
        """Return the binned values, or None if they are constant."""
        if values.dtype.kind != "f":
            index, distinct = pd.factorize(values)
            index = index.astype(np.min_scalar_type(len(distinct)))
            return cls(index, len(distinct), False) if len(distinct) > 1 else None

        knots = choose_knots(values)
        index = np.isnan(values) * np.uint8(len(knots))
        for edge in (knots[1:] + knots[:-1]) / 2:  # for so few, this is quicker than a search
            index += values > edge
        return cls(index, len(knots) + 1, True) if index.min() < index.max() else None


Curvatures = dict[BinnedFeature, tuple[Array, Array]]


def choose_knots(values: Array) -> Array:
    sample = values[:: len(values) // KNOT_SAMPLE + 1]
    sample = np.sort(sample[~np.isnan(sample)])
    sample[np.abs(sample) < 1e-100] = 0  # a decayed count can be so small that a slope on it overflows
    distinct = np.unique(sample)
    if len(distinct) <= len(KNOT_SHARES):
        return distinct if len(distinct) else np.zeros(1)

    knots = np.unique(sample[(KNOT_SHARES * len(sample)).astype(int)])
    if len(knots) < 9:  # most rows have one value, and the others still need a curve
        knots = np.union1d(knots, distinct[(KNOT_SHARES[1::2] * len(distinct)).astype(int)])
    return knots


@cache
def smooth_prior(bins: int) -> Array:
    """Return the Cholesky factor of a curve's prior covariance at its knots: a line, plus a random walk."""
    knots = bins - 1
    place = np.linspace(0, 1, knots)
    centring = np.eye(knots) - 1 / knots
    covariance = 2 * np.eye(bins)
    covariance[:knots, :knots] = 9 * np.outer(place - 0.5, place - 0.5) + 0.02 * np.eye(knots)
    covariance[:knots, :knots] += 3 * centring @ np.minimum.outer(place, place) @ centring
    return np.linalg.cholesky(covariance)


class Residuals:
    """The errors of a score under a log loss with an intercept for each list, and each row's curvature."""

    def __init__(
        self, label: Array, lists: Array, stretch: Array, score: Array, counts: Array | None = None
    ) -> None:
        """`counts` says how much each row counts, as the weights from `targets` do."""
        self.label = label
        self._counts = np.ones(len(label)) if counts is None else counts
        self.lists = pd.factorize(lists)[0]
        self.stretch = stretch
        self.score = score.astype(float)
        mean = ((self._counts * label).sum() + 1) / (self._counts.sum() + 2)
        self._intercepts = np.full(self.lists.max() + 1, special.logit(mean))
        self._intercepts -= self.score.mean()
        for _ in range(4):
            self.refresh()

    @classmethod
    def of(cls, history: pd.DataFrame, score: Array, rows: Array | slice = slice(None)) -> Self:
        label, counts = targets(history)
        return cls(
            label[rows], list_numbers(history)[rows], stretches(history)[rows], score[rows], counts[rows]
        )

    @property
    def logit(self) -> Array:
        return np.asarray(self.score + self._intercepts[self.lists])

    def refresh(self) -> None:
        """Take one Newton step for each list's intercept, which is shrunk towards the others."""
        chance = logistic_of(self.logit)
        self.weight = self._counts * (chance * (1 - chance) + 1e-4)
        self._list_weight = np.bincount(self.lists, self.weight)
        error = self._counts * (self.label - chance)
        errors = np.bincount(self.lists, error)
        gradient = errors - (self._intercepts - self._intercepts.mean())
        self._intercepts += np.clip(gradient / (self._list_weight + 1), -1, 1)
        self.error = error - self.weight * (errors / self._list_weight)[self.lists]

    def list_means(self, values: Array) -> Array:
        return np.asarray(np.bincount(self.lists, self.weight * values) / self._list_weight)

    def move(self, change: Array) -> None:
        """Add to the score, and keep the errors in step with it."""
        list_means = self.list_means(change)
        self.score += change
        self._intercepts -= list_means
        self.error -= self.weight * (change - list_means[self.lists])

    def evidence(
        self, bins: BinnedFeature, curvatures: Curvatures | None = None, design_effect: float = 1
    ) -> tuple[float, float]:
        """Return the log Bayes factor for a term on these bins, and the scale of its prior that fits best.

        `curvatures` keeps the costly part, for a caller who asks again while the weights hardly change.
        With a `design_effect`, so many rows count as one.
        """
        if bins.count > MAX_BINS:
            return self._agreed_evidence(bins)

        index = bins.index.astype(np.intp)
        error_sums = np.bincount(index, self.error, bins.count) / design_effect
        if not bins.is_ordered:
            return _best(
                _bayes_factors(error_sums, np.bincount(index, self.weight, bins.count) / design_effect)
            )

        kept = {} if curvatures is None else curvatures
        if bins not in kept:
            kept[bins] = self._curvature_of_a_curve(index, bins.count)
        information, to_axes = kept[bins]
        return _best(_bayes_factors(to_axes @ error_sums, information / design_effect))

    def evidence_for(self, values: Array, if_constant: float = 0) -> float:
        """Return the log Bayes factor that these values explain some of the errors."""
        bins = BinnedFeature.of(values)
        return self.evidence(bins)[0] if bins else if_constant

    def _curvature_of_a_curve(self, index: Array, count: int) -> tuple[Array, Array]:
        """Return the information along each of the prior's axes, and the matrix that leads to them."""
        in_lists = np.bincount(self.lists * count + index, self.weight, len(self._list_weight) * count)
        table: Array = in_lists.reshape(-1, count)
        totals = np.ones(len(table)) @ table
        table /= np.sqrt(self._list_weight)[:, None]

        root = smooth_prior(count)
        information, axes = np.linalg.eigh(root.T @ (np.diag(totals) - table.T @ table) @ root)
        return np.maximum(information, 0), axes.T @ root.T

    def design_effect(self, bins: BinnedFeature, units: Iterable[Array]) -> float:
        """Return by what factor the evidence is overstated, since rows of one item or day err together.

        It is a term's cluster-robust variance over that with lists as clusters, for the worst of `units`.
        """
        if bins.count > MAX_BINS:  # its evidence rests on stretches already
            return 1
        error_sums, information = (np.bincount(bins.index, each) for each in (self.error, self.weight))
        effect = (error_sums / (information + SCALES.max() ** -2))[bins.index]
        effect -= self.list_means(effect)[self.lists]
        effect *= self.error @ effect / (self.weight @ effect**2 + 1e-12)
        shares = (self.error - self.weight * effect) * effect
        variances = [np.square(np.bincount(unit, shares)).sum() + 1e-12 for unit in (self.lists, *units)]
        return float(max(variances) / variances[0])

    def by_stretch(self, bins: BinnedFeature) -> tuple[Array, Array]:
        """Return the sums of the errors and of the weights, each of shape (stretches, bins)."""
        places, size = self.stretch * bins.count + bins.index, (self.stretch.max() + 1) * bins.count
        error_sums, information = (np.bincount(places, each, size) for each in (self.error, self.weight))
        return error_sums.reshape(-1, bins.count), information.reshape(-1, bins.count)

    def _agreed_evidence(self, bins: BinnedFeature) -> tuple[float, float]:
        """Return the evidence on which stretches agree. Errors that bunch in one do not help the next."""
        error_sums, information = self.by_stretch(bins)
        agreement = (error_sums.sum(axis=0) ** 2 - (error_sums**2).sum(axis=0)) / 2
        variance = (information.sum(axis=0) ** 2 - (information**2).sum(axis=0)) / 2

        shrinking = 1 / (information.sum(axis=0) + SCALES[:, None] ** -2)
        agreed = (shrinking @ agreement) / np.sqrt(shrinking**2 @ variance + 1e-9)
        plain = _bayes_factors(error_sums.sum(axis=0), information.sum(axis=0))
        return _best(np.minimum(plain, agreed * np.abs(agreed) / 2))

    def curvature(self, design: sparse.csr_array) -> Array:
        row = np.repeat(np.arange(design.shape[0]), np.diff(design.indptr))
        shares = design.data * self.weight[row]
        weighted = sparse.csr_array((shares, design.indices, design.indptr), design.shape)

        lists = self.lists[row]
        shape = len(self._list_weight), design.shape[1]
        in_lists = sparse.csr_array(
            (shares / np.sqrt(self._list_weight)[lists], (lists, design.indices)), shape
        )
        return np.asarray((design.T @ weighted - in_lists.T @ in_lists).toarray())


def logistic_of(logit: Array) -> Array:
    """Return the chances in float32, where NumPy's exp is several times quicker than SciPy's expit."""
    odds_against = np.negative(logit, dtype=np.float32)
    np.exp(odds_against.clip(-80, 80, out=odds_against), out=odds_against)
    odds_against += 1
    chance: Array = np.reciprocal(odds_against, out=odds_against)
    return chance


def list_numbers(history: pd.DataFrame) -> Array:
    """Return each row's list number, as a window would cut it: a list does not outlast its stretch."""
    stretch = stretches(history)
    group = pd.factorize(history["group"].to_numpy())[0]
    return np.asarray(pd.factorize(group * (stretch.max() + 1) + stretch)[0])


def varies(values: Array, lists: Array) -> bool:
    """Return whether the values differ within lists, without which they cannot rank."""
    one_of_each = np.zeros((lists.max() + 1, *values.shape[1:]), values.dtype)
    one_of_each[lists] = values
    return not np.array_equal(one_of_each[lists], values, equal_nan=True)


def _bayes_factors(error_sums: Array, information: Array) -> Array:
    """Return the log Bayes factor under each of SCALES."""
    variance = SCALES[:, None] ** 2
    widening = 1 + variance * information
    return np.asarray(0.5 * (variance * error_sums**2 / widening - np.log(widening)).sum(axis=1))


def _best(by_scale: Array) -> tuple[float, float]:
    return float(by_scale.max()), float(SCALES[by_scale.argmax()])
