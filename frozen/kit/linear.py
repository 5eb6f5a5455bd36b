"""A linear model over codes, with a Gaussian prior for each field."""

from collections.abc import Callable

import numpy as np
from scipy import sparse, special

from frozen.contracts import Array, Columns
from frozen.kit.splits import newcomers

Slopes = Callable[[Array], tuple[Array, Array]]
"""A loss, as scores -> its first and second derivative for each row."""

SWEEPS = 8


def logistic(label: Array, weight: Array | float = 1.0) -> Slopes:
    """The pointwise log loss."""

    def slopes(scores: Array) -> tuple[Array, Array]:
        p = special.expit(scores)
        return weight * (p - label), weight * p * (1 - p)

    return slopes


def fit_terms(x: Columns, priors: dict[str, float | None], sizes: dict[str, int], loss: Slopes) -> Columns:
    """A linear model: weights by code for each field in `priors`, a Gaussian sd or None to learn it.

    In the field "item", code 0 gets the weight that history's newest items would share.
    """
    matrices = {name: design(x[name], sizes[name]) for name in priors}
    weights = {name: np.zeros(sizes[name]) for name in priors}
    precision = {name: (sd or 0.5) ** -2 for name, sd in priors.items()}
    scores = np.zeros(len(next(iter(x.values()))))

    for sweep in range(SWEEPS):
        slope, curve = loss(scores)
        # The intercept ranks nothing, so it lives in the scores alone.
        move = np.full(len(scores), -slope.sum() / (curve.sum() + 1))
        for name, matrix in matrices.items():
            evidence = curve @ matrix
            pull = (slope + curve * move) @ matrix + precision[name] * weights[name]
            step = np.clip(-pull / (evidence + precision[name]), -1, 1)
            weights[name] += step
            move += matrix @ step

            if priors[name] is None and sweep >= 2:  # MacKay's update, with one pseudo-weight of 0.3
                well_determined = (evidence / (evidence + precision[name])).sum()
                precision[name] = (well_determined + 1) / (weights[name] @ weights[name] + 0.09)
        scores += move

    if "item" in weights and x["item"].shape[1] == 1 and len(scores):
        item = x["item"][:, 0]
        is_new = newcomers(item)
        # Their own weights are shrunk one by one, so what they have in common is partly left in the slopes.
        pull = curve * weights["item"][item] - (slope + curve * move)
        weights["item"][0] = pull[is_new].sum() / (curve[is_new].sum() + precision["item"])
    return weights


def term(weights: Array, codes: Array) -> Array:
    """One field's share of each row's linear score."""
    total: Array = weights[codes].sum(axis=1) / np.maximum((codes > 0).sum(axis=1), 1)
    return total


def design(codes: Array, size: int) -> sparse.csr_array:
    """Rows sum to at most 1, so that a Newton step on the diagonal cannot overshoot within a field."""
    count = (codes > 0).sum(axis=1)
    starts = np.append(0, count.cumsum()).astype(np.int32)
    return sparse.csr_array((1 / np.repeat(count, count), codes[codes > 0], starts), (len(codes), size))
