"""A sum of smooth terms, learnt from differences within lists, since nothing else changes a ranking."""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse, special

from frozen.contracts import Array, Columns
from frozen.kit.splits import stretches

KNOT_SHARES = np.array([0.002, 0.02, 0.07, 0.15, 0.26, 0.38, 0.5, 0.62, 0.74, 0.85, 0.93, 0.98, 0.998])
KNOT_SAMPLE = 4000
SCALES = np.array([0.03, 0.08, 0.2, 0.5])
"""The sizes of effect that a term's prior may take."""
MAX_CELLS = 400


@dataclass(frozen=True)
class Cells:
    """A feature cut into cells. A number's are ordered, and the last of them is for missing values."""

    index: Array
    count: int
    is_ordered: bool

    @classmethod
    def of(cls, values: Array) -> Self | None:
        """None for a feature that is constant, or a key with too many values."""
        if values.dtype.kind != "f":
            index, distinct = pd.factorize(values)
            return (
                cls(index.astype(np.int16), len(distinct), False) if 1 < len(distinct) <= MAX_CELLS else None
            )
        knots = choose_knots(values)
        index = np.searchsorted((knots[1:] + knots[:-1]) / 2, values).astype(np.int8)
        index[np.isnan(values)] = len(knots)
        return cls(index, len(knots) + 1, True) if index.min() < index.max() else None


def choose_knots(values: Array) -> Array:
    sample = values[:: len(values) // KNOT_SAMPLE + 1]
    sample = np.sort(sample[~np.isnan(sample)])
    distinct = np.unique(sample)
    if len(distinct) <= len(KNOT_SHARES):
        return distinct if len(distinct) else np.zeros(1)
    return np.unique(sample[(KNOT_SHARES * len(sample)).astype(int)])


@cache
def smooth_prior(cells: int) -> Array:
    """A square root of the covariance of a curve at its knots: a line, plus a random walk."""
    knots = cells - 1
    place = np.linspace(0, 1, knots)
    centring = np.eye(knots) - 1 / knots
    covariance = 2 * np.eye(cells)
    covariance[:knots, :knots] = 9 * np.outer(place - 0.5, place - 0.5) + 0.02 * np.eye(knots)
    covariance[:knots, :knots] += 3 * centring @ np.minimum.outer(place, place) @ centring
    return np.linalg.cholesky(covariance)


class Residuals:
    """What a score leaves unexplained within each list."""

    def __init__(self, label: Array, lists: Array, score: Array) -> None:
        self.label = label
        self.lists = pd.factorize(lists)[0]
        self.score = score.astype(float)
        self._intercepts = np.full(self.lists.max() + 1, special.logit((label.sum() + 1) / (len(label) + 2)))
        self._intercepts -= self.score.mean()
        for _ in range(4):
            self.refresh()

    @property
    def logit(self) -> Array:
        return np.asarray(self.score + self._intercepts[self.lists])

    def refresh(self) -> None:
        """One Newton step for each list's intercept, which is shrunk towards the others."""
        chance = special.expit(self.logit)
        self.weight = chance * (1 - chance) + 1e-4
        self._list_weight = np.bincount(self.lists, self.weight)
        errors = np.bincount(self.lists, self.label - chance)
        pull = errors - (self._intercepts - self._intercepts.mean())
        self._intercepts += np.clip(pull / (self._list_weight + 1), -1, 1)
        self.error = self.label - chance - self.weight * (errors / self._list_weight)[self.lists]

    def move(self, change: Array) -> None:
        """Add to the score, and keep the errors in step with it."""
        list_means = np.bincount(self.lists, self.weight * change) / self._list_weight
        self.score += change
        self._intercepts -= list_means
        self.error -= self.weight * (change - list_means[self.lists])

    def evidence(self, cells: Cells) -> tuple[float, float]:
        """The log Bayes factor for a term on these cells, and the scale of its prior that fits best."""
        pull = np.bincount(cells.index, self.error, cells.count)
        information = np.bincount(cells.index, self.weight, cells.count)
        if cells.is_ordered:
            places = self.lists * cells.count + cells.index
            in_lists = np.bincount(places, self.weight, len(self._list_weight) * cells.count).reshape(
                -1, cells.count
            )
            within = np.diag(information) - (in_lists.T / self._list_weight) @ in_lists
            root = smooth_prior(cells.count)
            information, axes = np.linalg.eigh(root.T @ within @ root)
            pull = axes.T @ root.T @ pull

        variance = SCALES[:, None] ** 2
        widening = 1 + variance * np.maximum(information, 0)
        by_scale = 0.5 * (variance * pull**2 / widening - np.log(widening)).sum(axis=1)
        return float(by_scale.max()), float(SCALES[by_scale.argmax()])

    def curvature(self, design: sparse.csr_array) -> Array:
        weighted = sparse.diags_array(self.weight) @ design
        membership = sparse.csr_array((np.ones(len(self.lists)), (self.lists, np.arange(len(self.lists)))))
        in_lists = membership @ weighted
        between = in_lists.T @ sparse.diags_array(1 / self._list_weight) @ in_lists
        return np.asarray((design.T @ weighted - between).toarray())


class Term:
    """A curve through a number's knots, or a weight for each value of a key."""

    def __init__(self, values: Array, scale: float) -> None:
        self._is_curve = values.dtype.kind == "f"
        self._knots = choose_knots(values) if self._is_curve else np.unique(values)
        size = len(self._knots) + 1
        root = smooth_prior(size) if self._is_curve else np.eye(size)
        self.precision = np.linalg.inv(root @ root.T) / scale**2
        self.weights = np.zeros(size)

    def __call__(self, values: Array) -> Array:
        return np.asarray(self.design(values) @ self.weights)

    def design(self, values: Array) -> sparse.csr_array:
        """A number is shared between the knots on either side. The last column is for what is missing."""
        last = len(self._knots)
        if self._is_curve:
            place = np.where(np.isnan(values), last, np.interp(values, self._knots, np.arange(last)))
        else:
            place = pd.Index(self._knots).get_indexer(values) % (last + 1)
        below = place.astype(int)
        columns = np.column_stack([below, np.minimum(below + 1, last)]).ravel()
        shares = np.column_stack([1.0 - (place - below), place - below]).ravel()
        return sparse.csr_array((shares, columns, np.arange(0, len(shares) + 1, 2)), (len(values), last + 1))


class Backfit:
    """Terms that are fitted together, by Newton steps on one at a time."""

    def __init__(self, residuals: Residuals) -> None:
        self.residuals = residuals
        self.terms: dict[str, Term] = {}
        self._designs: dict[str, sparse.csr_array] = {}
        self._inverses: dict[str, Array] = {}

    def add(self, name: str, values: Array, scale: float) -> None:
        term = Term(values, scale)
        design = term.design(values)
        self.terms[name], self._designs[name] = term, design
        self._inverses[name] = np.linalg.inv(self.residuals.curvature(design) + term.precision)
        self._step(name)

    def remove(self, name: str) -> None:
        self.residuals.move(-(self._designs.pop(name) @ self.terms.pop(name).weights))

    def settle(self, sweeps: int) -> None:
        for _ in range(sweeps):
            self.residuals.refresh()
            for name in self.terms:
                self._step(name)
        self.residuals.refresh()

    def _step(self, name: str) -> None:
        term, design = self.terms[name], self._designs[name]
        step = self._inverses[name] @ (design.T @ self.residuals.error - term.precision @ term.weights)
        step /= max(1, np.abs(step).max())  # the curvature is from when the term was added
        term.weights += step
        self.residuals.move(design @ step)


class Curves:
    """A smooth curve for each of the numbers in `x`, fitted within history's lists on top of `score`."""

    def __init__(self, x: Columns, history: pd.DataFrame, score: Array, sweeps: int = 12) -> None:
        fit = Backfit(Residuals(history["label"].to_numpy(), list_numbers(history), score))
        for name, values in x.items():
            cells = Cells.of(values)
            if cells:
                fit.add(name, values, fit.residuals.evidence(cells)[1])
        fit.settle(sweeps)
        self._terms = fit.terms
        self.fitted_logit = fit.residuals.logit
        """For history's rows, with an intercept for each list."""

    def __call__(self, x: Columns) -> Array:
        """The sum of the curves."""
        nothing = np.zeros(len(next(iter(x.values()))))
        return sum((term(x[name]) for name, term in self._terms.items()), nothing)


def list_numbers(history: pd.DataFrame) -> Array:
    """Each row's list, as a window would cut it: a list does not outlast its stretch."""
    return np.asarray(history.groupby([history["group"].to_numpy(), stretches(history)]).ngroup())
