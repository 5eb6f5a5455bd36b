"""Blend saved predictions, and say honestly how good the blend is.

Weights come from a non-negative pairwise logistic fit. That smooth stand-in for GAUC has far less
room to chase noise than a search on the metric itself, and it rewards a weak model that errs
differently.
"""

import numpy as np
from pydantic import BaseModel

from frozen.contracts import Array
from frozen.params import Fusion
from frozen.scoring.metrics import Lists, centre

USER_FOLDS = 5
MAX_MEMBERS, MIN_WEIGHT = 6, 0.05
PAIRS_PER_POSITIVE, MAX_PAIRS = 3, 150_000
RIDGE = 0.01


class Member(BaseModel):
    weight: float
    scale: float
    """The spread of its validation scores within lists, by which score fusion divides."""
    alone: float | None = None
    contribution: float | None = None
    """The primary metric that the blend loses without it, in-sample."""


class Blend(BaseModel):
    fusion: Fusion
    members: dict[str, Member]

    def fuse(self, scores: dict[str, Array], group: Array) -> Array:
        parts = [m.weight * _prepare(scores[h], group, self.fusion, m.scale) for h, m in self.members.items()]
        fused: Array = np.sum(parts, axis=0)
        return fused


class Portfolio(Blend):
    cross_validated: dict[str, float]
    """Validation metrics with each user scored by a blend that was chosen without that user."""
    in_sample: dict[str, float]
    correlations: dict[str, dict[str, float]]
    """Within validation lists, between all the candidates on offer."""


def select(windows: dict[str, Lists], scores: dict[str, dict[str, Array]], fusion: Fusion) -> Portfolio:
    """`scores` is by candidate, then by window. The weights are fitted on all the `windows`."""
    names, valid = list(scores), windows["valid"]
    scale = {name: _spread(scores[name]["valid"], valid.index) for name in names}
    x = {
        window: np.column_stack([_prepare(scores[n][window], lists.index, fusion, scale[n]) for n in names])
        for window, lists in windows.items()
    }
    rng = np.random.default_rng(0)
    pairs = {window: _pairs(lists, rng) for window, lists in windows.items()}
    gaps = np.concatenate([x[w][better] - x[w][worse] for w, (better, worse) in pairs.items()])
    pair_fold = np.concatenate([windows[w].user[better] for w, (better, _) in pairs.items()]) % USER_FOLDS

    weights = _weights(gaps)
    held_out = np.stack([_weights(gaps[pair_fold != fold]) for fold in range(USER_FOLDS)])
    blended = valid.evaluate(x["valid"] @ weights)
    members = {}
    for at in np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]:
        without = valid.evaluate(x["valid"] @ np.where(np.arange(len(names)) == at, 0, weights))
        members[names[at]] = Member(
            weight=weights[at],
            scale=scale[names[at]],
            alone=round(valid.evaluate(x["valid"][:, at]).primary, 6),
            contribution=round(blended.primary - without.primary, 6),
        )
    fair = (x["valid"] * held_out[valid.user % USER_FOLDS]).sum(axis=1)
    return Portfolio(
        fusion=fusion,
        members=members,
        cross_validated=valid.evaluate(fair).summary(valid.k),
        in_sample=blended.summary(valid.k),
        correlations=_correlations(names, x["valid"], valid.index),
    )


def equal_weights(valid: dict[str, Array], group: Array) -> Blend:
    scales = {name: _spread(scores, group) for name, scores in valid.items()}
    members = {n: Member(weight=1 / len(valid), scale=s) for n, s in scales.items()}
    return Blend(fusion="score", members=members)


def _weights(gaps: Array) -> Array:
    """Fit, drop the least useful candidate, and fit again until only useful ones are left."""
    kept, weights = np.arange(gaps.shape[1]), np.zeros(gaps.shape[1])
    fitted = np.zeros(len(kept))
    while len(kept) > 1:
        fitted = _logistic(gaps[:, kept], fitted)
        if len(kept) <= MAX_MEMBERS and fitted.min() > MIN_WEIGHT * np.abs(fitted).sum():
            break
        kept, fitted = np.delete(kept, fitted.argmin()), np.delete(fitted, fitted.argmin())
    weights[kept] = (fitted / fitted.sum()).round(3) if len(kept) > 1 else 1
    return weights


def _logistic(gaps: Array, weights: Array) -> Array:
    for _ in range(20):
        wrong = 0.5 - 0.5 * np.tanh(gaps @ weights / 2)
        count = max(len(gaps), 1)
        curvature = (gaps.T * (wrong * (1 - wrong))) @ gaps / count + RIDGE * np.eye(len(weights))
        step = np.linalg.solve(curvature, gaps.T @ wrong / count - RIDGE * weights)
        weights = weights + step
        if np.abs(step).max() < 1e-3:
            break
    return weights


def _pairs(lists: Lists, rng: np.random.Generator) -> tuple[Array, Array]:
    """A few negatives from the same list for each positive, which is how GAUC weights pairs."""
    negative = np.flatnonzero(lists.label == 0)
    negative = negative[np.argsort(lists.index[negative], kind="stable")]
    count = np.bincount(lists.index[negative], minlength=lists.index.max() + 1)
    positive = np.flatnonzero((lists.label == 1) & (count[lists.index] > 0))
    positive = rng.permutation(np.repeat(positive, PAIRS_PER_POSITIVE))[:MAX_PAIRS]
    home = lists.index[positive]
    return positive, negative[(np.cumsum(count) - count)[home] + rng.integers(count[home])]


def _prepare(scores: Array, group: Array, fusion: Fusion, scale: float) -> Array:
    if fusion == "score":
        return scores / scale
    import pandas as pd  # slow to import, and only rank fusion needs it

    lists = pd.Series(scores).groupby(group)
    # Percentiles, stretched to about the unit spread that score fusion has.
    percentile: Array = ((lists.rank() - 0.5) / lists.transform("size")).to_numpy()
    return percentile * 12**0.5


def _spread(scores: Array, group: Array) -> float:
    return float(f"{centre(scores, group).std():.6g}") or 1.0


def _correlations(names: list[str], x: Array, index: Array) -> dict[str, dict[str, float]]:
    centred = np.stack([centre(column, index) for column in x.T])
    centred /= np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-300)
    matrix = (centred @ centred.T).round(3).tolist()
    return {name: dict(zip(names, row, strict=True)) for name, row in zip(names, matrix, strict=True)}
