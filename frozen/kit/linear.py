"""A linear model over codes, with a Gaussian prior for each field."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy import sparse, special

from frozen.contracts import Array, Columns
from frozen.kit.splits import newcomers

Slopes = Callable[[Array], tuple[Array, Array]]
"""A loss, as scores -> its first and second derivative for each row."""

SWEEPS = 8


def logistic(label: Array, weight: Array | float = 1.0) -> Slopes:
    """Return the derivatives of the pointwise log loss."""

    def slopes(scores: Array) -> tuple[Array, Array]:
        p = special.expit(scores)
        return weight * (p - label), weight * p * (1 - p)

    return slopes


def fit_terms(x: Columns, priors: dict[str, float | None], sizes: dict[str, int], loss: Slopes) -> Columns:
    """Fit a linear model, and return weights by code for each field. A prior is an sd, or None to learn it.

    In the field "item", code 0 gets the weight that history's newest items would share.
    """
    matrices = {name: design(x[name], sizes[name]) for name in priors}
    weights = {name: np.zeros(sizes[name]) for name in priors}
    precision = {name: (sd or 0.5) ** -2 for name, sd in priors.items()}
    scores = np.zeros(len(next(iter(x.values()))))

    for sweep in range(SWEEPS):
        slope, curve = loss(scores)
        # The intercept ranks nothing, so it lives in the scores alone.
        change = np.full(len(scores), -slope.sum() / (curve.sum() + 1))
        for name, matrix in matrices.items():
            information = curve @ matrix
            gradient = (slope + curve * change) @ matrix + precision[name] * weights[name]
            step = np.clip(-gradient / (information + precision[name]), -1, 1)
            weights[name] += step
            change += matrix @ step

            if priors[name] is None and sweep >= 2:  # MacKay's update, with one pseudo-weight of 0.3
                well_determined = (information / (information + precision[name])).sum()
                precision[name] = (well_determined + 1) / (weights[name] @ weights[name] + 0.09)
        scores += change

    if "item" in weights and x["item"].shape[1] == 1 and len(scores):
        item = x["item"][:, 0]
        is_new = newcomers(item)
        # Their own weights are shrunk one by one, so what they have in common is partly left in the slopes.
        wanted = curve * weights["item"][item] - (slope + curve * change)
        weights["item"][0] = wanted[is_new].sum() / (curve[is_new].sum() + precision["item"])
    return weights


def term(weights: Array, codes: Array) -> Array:
    """Return one field's share of each row's linear score."""
    if codes.shape[1] == 1:
        return weights.take(codes[:, 0])
    total: Array = weights.take(codes).sum(axis=1) / np.maximum(_counts(codes), 1, dtype=weights.dtype)
    return total


def design(codes: Array, size: int, dtype: type = np.float64) -> sparse.csr_array:
    """Return a field's design matrix. Rows sum to at most 1, so a diagonal Newton step cannot overshoot."""
    if codes.shape[1] == 1 and codes.all():
        ones, starts = _one_in_each_row(len(codes), dtype)
        return sparse.csr_array((ones, codes.ravel(), starts), (len(codes), size))

    count = _counts(codes)
    starts = np.zeros(len(codes) + 1, np.int32)
    count.cumsum(out=starts[1:])
    shares = np.repeat(1 / np.maximum(count, 1, dtype=dtype), count)
    return sparse.csr_array((shares, codes[codes > 0], starts), (len(codes), size))


@lru_cache(maxsize=1)
def _one_in_each_row(rows: int, dtype: type) -> tuple[Array, Array]:
    """Return the values and the row starts that most fields' matrices have, and so can share."""
    return np.ones(rows, dtype), np.arange(rows + 1, dtype=np.int32)


def _counts(codes: Array) -> Array:
    """Return how many codes each row has. A product is much quicker than a sum along short rows."""
    counts: Array = (codes > 0).astype(np.float32) @ np.ones(codes.shape[1], np.float32)
    return counts.astype(np.int32)
