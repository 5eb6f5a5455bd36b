"""A prediction's metrics on one window, with the noise that its seeds add."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from frozen.contracts import Array
from frozen.scoring.metrics import DENOMINATORS, NUMERATORS, Lists, PerUser
from frozen.scoring.prediction import Prediction


@dataclass(frozen=True)
class Measured(PerUser):
    seed_variance: float = 0
    """The variance of the primary metric's mean over the seeds."""
    relevance: float = 1


def measure(lists: Lists, prediction: Prediction) -> Measured:
    """Return the metrics of the combined scores or, where there are none, the mean of the seeds' metrics."""
    with ThreadPoolExecutor(3) as pool:
        seeds = list(pool.map(lists.evaluate, prediction.seeds))

    variance = 0.0
    if len(seeds) > 1:
        variance = float(np.var([seed.primary for seed in seeds], ddof=1)) / len(seeds)

    whole = _mean(seeds) if prediction.combined is None else lists.evaluate(prediction.combined)
    return Measured(
        lists.users, whole.sums, variance, lists.relevance, plain=whole.plain, sensitivity=whole.sensitivity
    )


def _mean(seeds: list[PerUser]) -> PerUser:
    plain = [seed.plain for seed in seeds if seed.plain]
    return PerUser(
        seeds[0].users,
        np.mean([seed.sums for seed in seeds], axis=0),
        plain=_mean(plain) if plain else None,
        sensitivity=np.mean([seed.sensitivity for seed in seeds], axis=0),
    )


def plain_gains(ours: PerUser, theirs: PerUser) -> Array:
    """Return our gains in GAUC and in nDCG, whatever metric the judge goes by."""
    return gains_of(paired(ours.plain or ours, theirs.plain or theirs).sum(axis=1))


def gains_of(totals: Array) -> Array:
    """Return the gains in GAUC and nDCG, from totals of the four paired sums along the last axis."""
    gains: Array = totals[..., NUMERATORS] / np.maximum(totals[..., DENOMINATORS], 1)
    return gains


def standard_error(sums: Array) -> float:
    """Return the standard error across users of the primary metric or a paired gain (delta method)."""
    numerators = sums[NUMERATORS]
    denominators = sums[DENOMINATORS]
    totals = np.maximum(denominators.sum(axis=1, keepdims=True), 1)
    ratios = numerators.sum(axis=1, keepdims=True) / totals
    residual = numerators - ratios * denominators
    return float(np.linalg.norm((residual / totals).mean(axis=0)))


def paired(ours: PerUser, theirs: PerUser) -> Array:
    """Return per-user `sums` whose ratios are our gains over them."""
    sums = ours.sums.copy()
    sums[NUMERATORS] -= theirs.sums[NUMERATORS]
    return sums


def information(measured: Measured) -> float:
    """Return the effective number of users that can tell two rankings apart, times the window's relevance.

    It depends on no score, so every candidate gets the same window weights and gains add up.
    """
    weight = measured.sums[1]
    return float(measured.relevance * weight.sum() ** 2 / max((weight**2).sum(), 1))


def noise(ours: Measured, theirs: Measured) -> float:
    """Return the standard error of a gain on one window, from the users, the seeds and the position curve."""
    between_users = standard_error(paired(ours, theirs))
    of_the_curve = ((ours.sensitivity - theirs.sensitivity) ** 2).sum()
    return math.sqrt(between_users**2 + ours.seed_variance + theirs.seed_variance + of_the_curve)
