"""A prediction's metrics on one window, with the noise that its seeds add."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from frozen.contracts import Array
from frozen.scoring.metrics import Lists, PerUser
from frozen.scoring.prediction import Prediction


@dataclass(frozen=True)
class Measured(PerUser):
    seed_variance: float = 0
    """Of the primary metric, for the seeds taken together."""


def measure(lists: Lists, prediction: Prediction) -> Measured:
    with ThreadPoolExecutor(3) as pool:
        seeds = list(pool.map(lists.evaluate, prediction.seeds))
    variance = float(np.var([s.primary for s in seeds], ddof=1)) / len(seeds) if len(seeds) > 1 else 0
    if prediction.combined is None:
        return Measured(lists.users, np.mean([s.sums for s in seeds], axis=0), variance)
    return Measured(lists.users, lists.evaluate(prediction.combined).sums, variance)


def standard_error(sums: Array) -> float:
    """Of the primary metric, or of a paired gain, across users (the delta method for two ratios)."""
    totals = np.maximum(sums[[1, 3]].sum(axis=1, keepdims=True), 1)
    residual = sums[[0, 2]] - sums[[0, 2]].sum(axis=1, keepdims=True) / totals * sums[[1, 3]]
    return float(np.linalg.norm((residual / totals).mean(axis=0)))


def paired(ours: PerUser, theirs: PerUser) -> Array:
    """`sums` whose ratios are our gains over them."""
    sums = ours.sums.copy()
    sums[[0, 2]] -= theirs.sums[[0, 2]]
    return sums


def information(measured: PerUser) -> float:
    """The effective number of users that can tell two rankings apart.

    It depends on the labels alone, so every candidate gets the same window weights and gains add up.
    """
    weight = measured.sums[1]
    return float(weight.sum() ** 2 / max((weight**2).sum(), 1))
