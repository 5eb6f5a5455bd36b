"""Blend saved predictions, and say honestly how good the blend is.

Weights come from a non-negative pairwise logistic fit. That smooth stand-in for GAUC has far less
room to chase noise than a search on the metric itself, and it rewards a weak model that errs
differently.
"""

import numpy as np

from frozen.contracts import Array
from frozen.records.portfolio import Blend, Fusion, Member, Portfolio
from frozen.scoring.fusion import normalised
from frozen.scoring.metrics import Lists, centre

USER_FOLDS = 5
MAX_MEMBERS, MIN_WEIGHT = 6, 0.05
PAIRS_PER_POSITIVE, MAX_PAIRS = 3, 150_000
RIDGE = 0.01
CLEAR_OF_CHANCE = 2.5
"""In standard errors."""


def select(windows: dict[str, Lists], scores: dict[str, dict[str, Array]], fusion: Fusion) -> Portfolio:
    """Return the blend that fits all the `windows` best. `scores` is by candidate, then by window."""
    names, valid = list(scores), windows["valid"]
    scales = {name: _spread(scores[name]["valid"], valid.index) for name in names}

    # For each window, a matrix with one column for each candidate.
    inputs = {}
    for window, lists in windows.items():
        columns = [normalised(scores[name][window], lists.index, fusion, scales[name]) for name in names]
        inputs[window] = np.column_stack(columns)

    gaps, relevance, pair_user = _pair_gaps(windows, inputs)
    weights = _weights(gaps, relevance)
    blended = valid.evaluate(inputs["valid"] @ weights)

    members = {}
    for at in np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]:
        other_weights = np.where(np.arange(len(names)) == at, 0, weights)
        without = valid.evaluate(inputs["valid"] @ other_weights)
        members[names[at]] = Member(
            weight=weights[at],
            scale=scales[names[at]],
            alone=round(valid.evaluate(inputs["valid"][:, at]).primary, 6),
            contribution=round(blended.primary - without.primary, 6),
        )

    # Each user is scored by weights that were fitted on the other folds of users.
    others = [pair_user % USER_FOLDS != fold for fold in range(USER_FOLDS)]
    held_out = np.stack([_weights(gaps[pairs], relevance[pairs]) for pairs in others])
    fair_scores = (inputs["valid"] * held_out[valid.user % USER_FOLDS]).sum(axis=1)

    return Portfolio(
        fusion=fusion,
        members=members,
        cross_validated=valid.evaluate(fair_scores).summary(valid.k),
        in_sample=blended.summary(valid.k),
        correlations=_correlations(names, inputs["valid"], valid.index),
    )


def equal_weights(valid: dict[str, Array], group: Array) -> Blend:
    """Return a blend in which each model, given by its validation scores, counts the same."""
    weight = 1 / len(valid)
    members = {name: Member(weight=weight, scale=_spread(scores, group)) for name, scores in valid.items()}
    return Blend(fusion="score", members=members)


def _pair_gaps(windows: dict[str, Lists], inputs: dict[str, Array]) -> tuple[Array, Array, Array]:
    """Return, for sampled pairs, each candidate's lead of the positive, a weight, and the user."""
    rng = np.random.default_rng(0)
    gaps, relevance, users = [], [], []
    for window, lists in windows.items():
        positive, negative = _pairs(lists, rng)
        gaps.append(inputs[window][positive] - inputs[window][negative])
        relevance.append(lists.relevance * lists.pair_weights(positive, negative))
        users.append(lists.user[positive])
    return np.concatenate(gaps), np.concatenate(relevance), np.concatenate(users)


def _pairs(lists: Lists, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return a few negatives from the same list for each positive, which is how GAUC weights pairs."""
    negative = np.flatnonzero(lists.label == 0)
    negative = negative[np.argsort(lists.index[negative], kind="stable")]
    negatives_in_list = np.bincount(lists.index[negative], minlength=lists.index.max() + 1)
    first_negative = np.cumsum(negatives_in_list) - negatives_in_list

    positive = np.flatnonzero((lists.label == 1) & (negatives_in_list[lists.index] > 0))
    positive = rng.permutation(np.repeat(positive, PAIRS_PER_POSITIVE))[:MAX_PAIRS]

    own_list = lists.index[positive]
    drawn = first_negative[own_list] + rng.integers(negatives_in_list[own_list])
    return positive, negative[drawn]


def _weights(gaps: Array, relevance: Array) -> Array:
    """Fit, drop the least useful candidate, and fit again until only useful ones are left."""
    kept = _better_than_chance(gaps, relevance)
    fitted = np.zeros(len(kept))
    while len(kept) > 1:
        fitted = _logistic(gaps[:, kept], relevance, fitted)
        all_useful = fitted.min() > MIN_WEIGHT * np.abs(fitted).sum()
        if all_useful and len(kept) <= MAX_MEMBERS:
            break
        weakest = fitted.argmin()
        kept, fitted = np.delete(kept, weakest), np.delete(fitted, weakest)

    weights = np.zeros(gaps.shape[1])
    weights[kept] = (fitted / fitted.sum()).round(3) if len(kept) > 1 else 1
    return weights


def _better_than_chance(gaps: Array, relevance: Array) -> Array:
    """Return the candidates that beat chance, or all if none does. Noise would otherwise earn weight."""
    lead, variance = relevance @ gaps, PAIRS_PER_POSITIVE * (relevance**2 @ gaps**2)
    is_clear = lead > CLEAR_OF_CHANCE * np.sqrt(variance)
    return np.flatnonzero(is_clear) if is_clear.any() else np.arange(len(lead))


def _logistic(gaps: Array, relevance: Array, weights: Array) -> Array:
    """Newton's method on the pairs' log loss, from the given weights."""
    share = relevance / max(relevance.sum(), 1)
    for _ in range(20):
        wrong = 0.5 - 0.5 * np.tanh(gaps @ weights / 2)
        slope = gaps.T @ (share * wrong) - RIDGE * weights
        curvature = (gaps.T * (share * wrong * (1 - wrong))) @ gaps + RIDGE * np.eye(len(weights))
        step = np.linalg.solve(curvature, slope)
        weights = weights + step
        if np.abs(step).max() < 1e-3:
            break
    return weights


def _spread(scores: Array, group: Array) -> float:
    return float(f"{centre(scores, group).std():.6g}") or 1.0


def _correlations(names: list[str], inputs: Array, index: Array) -> dict[str, dict[str, float]]:
    centred = np.stack([centre(column, index) for column in inputs.T])
    centred /= np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-300)
    matrix = (centred @ centred.T).round(3).tolist()
    return {name: dict(zip(names, row, strict=True)) for name, row in zip(names, matrix, strict=True)}
