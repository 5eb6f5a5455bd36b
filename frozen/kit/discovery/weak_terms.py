"""Numbers that fall short of a find. Each gets one strongly shrunk slope, and together they may add up."""

import heapq
from typing import Self

import numpy as np
import pandas as pd

from frozen.contracts import Array, Columns
from frozen.kit.discovery.residuals import BinnedFeature, Residuals, choose_knots
from frozen.kit.discovery.terms import CURVE_ROWS
from frozen.kit.grammar import Expression
from frozen.kit.splits import as_slice, whole_users

PRECISION = 0.02**-2
"""Of a slope's prior, in logits for one standard deviation of the number's rank."""
SHORTLIST = 120


class WeakTerms:
    """A ridge regression of the residuals within lists on the ranks of the numbers in `x`."""

    def __init__(self, x: Columns, residuals: Residuals) -> None:
        self._lines = {name: _standard_ranks(values) for name, values in x.items()}
        matrix = _design([self._ranks(name, x) for name in x], residuals)
        self._slopes = np.linalg.solve(
            matrix @ matrix.T + PRECISION * np.eye(len(x)), matrix @ _working_errors(residuals)
        )

    @classmethod
    def on_top_of(cls, score: Array, x: Columns, history: pd.DataFrame) -> Self:
        rows = as_slice(whole_users(history, CURVE_ROWS))
        return cls({name: values[rows] for name, values in x.items()}, Residuals.of(history, score, rows))

    def __call__(self, x: Columns) -> Array | float:
        """Return the sum of the terms. A missing number counts as an average one."""
        return sum(
            slope * self._ranks(name, x) for name, slope in zip(self._lines, self._slopes, strict=True)
        )

    def _ranks(self, name: str, x: Columns) -> Array:
        return np.nan_to_num(np.interp(x[name], *self._lines[name])).astype(np.float32)


def choose(numbers: dict[Expression, BinnedFeature], residuals: Residuals, count: int) -> list[Expression]:
    """Return up to so many numbers by forward selection, for as long as one has any evidence for a slope."""
    errors = _working_errors(residuals)

    def design(chosen: list[Expression]) -> Array:
        return _design([_standard_bins(numbers[each]) for each in chosen], residuals)

    def evidence_alone(number: Expression) -> float:
        [values] = design([number])
        return float(_evidence(values @ errors, values @ values))

    shortlist = heapq.nlargest(SHORTLIST, numbers, key=evidence_alone)
    matrix, chosen = design(shortlist), list[int]()
    information, gradient = (matrix @ matrix.T).astype(float), (matrix @ errors).astype(float)
    while len(chosen) < min(count, len(shortlist)):
        evidence = _evidence(gradient, information.diagonal())
        evidence[chosen] = 0
        if evidence.max() <= 0:
            break
        chosen.append(best := int(evidence.argmax()))

        # The others are left with what the best one's slope does not explain.
        explained = information[best] / (information[best, best] + PRECISION)
        gradient = gradient - explained * gradient[best]
        information = information - np.outer(explained, information[best])
    return [shortlist[at] for at in chosen]


def _standard_ranks(values: Array) -> tuple[Array, Array]:
    """Return a number's knots and their ranks, scaled so that its values have a mean of 0 and an SD of 1."""
    knots = choose_knots(values)
    ranks = np.arange(len(knots))
    known = np.interp(values[~np.isnan(values)], knots, ranks)
    return knots, (ranks - known.mean()) / (known.std() + 1e-9) if len(knots) > 1 else np.zeros(1)


def _standard_bins(bins: BinnedFeature) -> Array:
    """Return each row's bin on that scale, and 0 where the number is missing."""
    rows, ranks = np.bincount(bins.index, minlength=bins.count)[:-1], np.arange(bins.count - 1)
    centred = ranks - np.average(ranks, weights=rows)
    spread = np.sqrt(np.average(centred**2, weights=rows))
    return np.asarray(np.append(centred / (spread + 1e-9), 0)[bins.index], np.float32)


def _design(numbers: list[Array], residuals: Residuals) -> Array:
    """Return a row for each number: its differences within lists, weighted for least squares."""
    matrix, root = np.empty((len(numbers), len(residuals.lists)), np.float32), np.sqrt(residuals.weight)
    for at, values in enumerate(numbers):
        matrix[at] = root * (values - residuals.list_means(values)[residuals.lists])
    return matrix


def _working_errors(residuals: Residuals) -> Array:
    return np.asarray(residuals.error / np.sqrt(residuals.weight), np.float32)


def _evidence(gradient: Array, information: Array) -> Array:
    """Return the log Bayes factor for a slope."""
    return np.asarray((gradient**2 / (information + PRECISION) - np.log1p(information / PRECISION)) / 2)
