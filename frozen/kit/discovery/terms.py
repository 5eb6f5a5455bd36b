"""A sum of smooth terms, learnt from differences within lists, since nothing else changes a ranking."""

import numpy as np
import pandas as pd
from scipy import sparse

from frozen.contracts import Array, Columns
from frozen.kit.cutoff import OutOfFold
from frozen.kit.discovery.residuals import MAX_BINS, BinnedFeature, Residuals, choose_knots, smooth_prior
from frozen.kit.splits import as_slice, whole_users

CURVE_ROWS = 200_000
"""A curve has a dozen weights, which more rows would hardly move."""


class SmoothTerm:
    """A curve through a number's knots, or a weight for each value of a key."""

    def __init__(self, values: Array, scale: float) -> None:
        self._is_curve = values.dtype.kind == "f"
        self._knots = choose_knots(values) if self._is_curve else np.unique(values)
        size = len(self._knots) + 1
        root = smooth_prior(size) if self._is_curve else np.eye(size)
        self.precision = np.linalg.inv(root @ root.T) / scale**2
        self.weights = np.zeros(size)

    def __call__(self, values: Array) -> Array:
        if self._is_curve:
            on_curve = np.interp(values, self._knots, self.weights[:-1])
            return np.where(np.isnan(values), self.weights[-1], on_curve)
        return np.asarray(self.weights[self._between(values)[0]])

    def design(self, values: Array) -> sparse.csr_array:
        below, above, share = self._between(values)
        columns = np.column_stack([below, above]).ravel()
        shares = np.column_stack([1.0 - share, share]).ravel()
        row_starts = np.arange(0, len(shares) + 1, 2)
        return sparse.csr_array((shares, columns, row_starts), (len(values), len(self.weights)))

    def _between(self, values: Array) -> tuple[Array, Array, Array]:
        """Return the weights on either side of each value, and the upper's share. The last is for missing."""
        last = len(self._knots)
        if self._is_curve:
            place = np.where(np.isnan(values), last, np.interp(values, self._knots, np.arange(last)))
        else:
            place = pd.Index(self._knots).get_indexer(values) % (last + 1)
        below = place.astype(int)
        return below, np.minimum(below + 1, last), place - below


class TargetEncoding:
    """A weight for each of a key's many values. `held_out` has the fitted rows' weights, out of fold."""

    def __init__(self, values: Array, bins: BinnedFeature, scale: float, residuals: Residuals) -> None:
        error_sums, information = residuals.by_stretch(bins)
        prior, others = scale**-2, OutOfFold(residuals.stretch)
        by_stretch = others.sums(error_sums) / others.sums(information, prior)
        self.held_out = by_stretch[residuals.stretch, bins.index]

        self._known = pd.Index(pd.unique(values))
        self._weights = np.append(error_sums.sum(axis=0) / (information.sum(axis=0) + prior), 0)

    def __call__(self, values: Array) -> Array:
        return np.asarray(self._weights[self._known.get_indexer(values)])


class Backfit:
    """Terms that are fitted together, by Newton steps on one at a time."""

    def __init__(self, residuals: Residuals) -> None:
        self.residuals = residuals
        self.terms: dict[str, SmoothTerm | TargetEncoding] = {}
        self._designs: dict[str, sparse.csr_array] = {}
        self._inverses: dict[str, Array] = {}

    def add(self, name: str, values: Array) -> None:
        """Add a term for the feature, unless it is constant."""
        bins = BinnedFeature.of(values)
        if not bins:
            return
        _, scale = self.residuals.evidence(bins)
        if bins.count > MAX_BINS:
            self.terms[name] = encoding = TargetEncoding(values, bins, scale, self.residuals)
            self.residuals.move(encoding.held_out)
            return

        self.terms[name] = term = SmoothTerm(values, scale)
        self._designs[name] = term.design(values)
        self._inverses[name] = np.linalg.inv(self.residuals.curvature(self._designs[name]) + term.precision)
        self._step(name, term)

    def remove(self, name: str) -> None:
        term = self.terms.pop(name)
        if isinstance(term, TargetEncoding):
            self.residuals.move(-term.held_out)
        else:
            self.residuals.move(-(self._designs.pop(name) @ term.weights))

    def sweep(self, times: int) -> None:
        for _ in range(times):
            self.residuals.refresh()
            for name, term in self.terms.items():
                if isinstance(term, SmoothTerm):
                    self._step(name, term)
        self.residuals.refresh()

    def _step(self, name: str, term: SmoothTerm) -> None:
        design = self._designs[name]
        step = self._inverses[name] @ (design.T @ self.residuals.error - term.precision @ term.weights)
        step /= max(1, np.abs(step).max())  # the curvature is from when the term was added
        term.weights += step
        self.residuals.move(design @ step)


class Curves:
    """A smooth curve for each of the numbers in `x`, fitted within history's lists on top of `score`."""

    def __init__(self, x: Columns, history: pd.DataFrame, score: Array, sweeps: int = 10) -> None:
        rows = as_slice(whole_users(history, CURVE_ROWS))
        fit = Backfit(Residuals.of(history, score, rows))
        for name, values in x.items():
            fit.add(name, values[rows])
        fit.sweep(sweeps)
        self._terms = fit.terms

    def __call__(self, x: Columns) -> Array:
        """Return the sum of the curves."""
        nothing = np.zeros(len(next(iter(x.values()))))
        return sum((term(x[name]) for name, term in self._terms.items()), nothing)
