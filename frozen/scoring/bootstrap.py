"""The paired bootstrap: one resample of users serves both sides and every window."""

import numpy as np
from pydantic import BaseModel

from frozen.contracts import Array
from frozen.scoring.measure import Measured, information, paired

RESAMPLES = 2000
Measurements = dict[str, Measured]


class Comparison(BaseModel):
    """A gain in the primary metric, pooled over windows by their information."""

    gain: float
    low: float
    high: float
    """A 95% interval. Like `se` and `p_gain`, it includes the noise of both sides' seeds."""
    se: float
    p_gain: float
    gauc: float
    ndcg: float
    windows: dict[str, float]
    instability: float
    """The standard error of `gain`, estimated from how much the windows disagree."""


def compare(ours: Measurements, rivals: dict[str, Measurements]) -> dict[str, Comparison]:
    """Our gain over each rival, on our windows. The generator is fixed, so the answer is too."""
    users = np.unique(np.concatenate([measured.users for measured in ours.values()]))
    terms = np.zeros((len(users), len(rivals), len(ours), 4))
    for w, (window, measured) in enumerate(ours.items()):
        for r, rival in enumerate(rivals.values()):
            terms[np.searchsorted(users, measured.users), r, w] = paired(measured, rival[window]).T
    weights = np.array([information(measured) for measured in ours.values()]) + 1e-12
    weights /= weights.sum()

    rng = np.random.default_rng(0)
    resampled = _gains(_resample(terms, rng)).mean(axis=-1) @ weights
    observed, noise = _gains(terms.sum(axis=0)), rng.standard_normal(RESAMPLES)
    comparisons = {}
    for r, (name, rival) in enumerate(rivals.items()):
        seeds = weights**2 @ [ours[w].seed_variance + rival[w].seed_variance for w in ours]
        draws, each = resampled[:, r] + noise * np.sqrt(seeds), observed[r].mean(axis=-1)
        gain = each @ weights
        figures = {
            "gain": gain,
            **dict(zip(("low", "high"), np.quantile(draws, (0.025, 0.975)), strict=True)),
            "se": draws.std(),
            "p_gain": np.mean(draws > 0) + np.mean(draws == 0) / 2,
            **dict(zip(("gauc", "ndcg"), weights @ observed[r], strict=True)),
            "instability": np.sqrt(weights @ (each - gain) ** 2 / max(len(ours) - 1, 1)),
        }
        by_window = dict(zip(ours, each.round(6).tolist(), strict=True))
        comparisons[name] = Comparison(
            **{k: round(float(v), 6) for k, v in figures.items()}, windows=by_window
        )
    return comparisons


def _resample(terms: Array, rng: np.random.Generator) -> Array:
    """Totals of `terms` over users drawn with replacement."""
    users = len(terms)
    flat, counts, totals = terms.reshape(users, -1), np.empty((20, users)), []
    for _ in range(RESAMPLES // len(counts)):
        for row in counts:
            row[:] = np.bincount(rng.integers(users, size=users), minlength=users)
        totals.append(counts @ flat)
    return np.concatenate(totals).reshape(RESAMPLES, *terms.shape[1:])


def _gains(totals: Array) -> Array:
    gains: Array = totals[..., [0, 2]] / np.maximum(totals[..., [1, 3]], 1)
    return gains
