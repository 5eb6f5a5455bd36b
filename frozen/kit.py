"""Helpers that blocks may import. None is quadratic in the length of a list."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import sparse, special

from frozen.contracts import Array, Columns, Schema
from frozen.scoring.metrics import Lists

Slopes = Callable[[Array], tuple[Array, Array]]
"""A loss, as scores -> its first and second derivative for each row."""

SWEEPS = 8
LIST_WIDTH = 4
SESSION_BREAK_S = 1800
LONGEST_GAP_S = 6 * 3600


class Vocabulary:
    """Codes 1 to size - 1 for the `limit` commonest values. A missing or unseen value gets 0."""

    def __init__(self, values: Array, limit: int = 500_000) -> None:
        distinct, counts = np.unique(values[values != 0], return_counts=True)
        self._known = pd.Index(distinct[np.argsort(-counts, kind="stable")[:limit]])
        self.size = len(self._known) + 1

    def __call__(self, values: Array) -> Array:
        codes: Array = self._known.get_indexer(values.ravel()).astype(np.int32) + 1
        return codes.reshape(values.shape)


class Fields:
    """Codes of user, item and the schema's columns, each (rows, width); `sizes` counts them.

    Numbers fall in quantile buckets. Only lists are wider than 1, padded with 0.
    """

    def __init__(self, history: pd.DataFrame, schema: Schema, buckets: int = 10) -> None:
        self._kinds = {"user": "category", "item": "category"} | {c.name: c.kind for c in schema.columns}
        cuts = np.arange(1, buckets) / buckets
        self._edges = {name: history[name].quantile(cuts).to_numpy() for name in schema.names("number")}
        self._codes = {name: Vocabulary(self._values(history, name)) for name in self._kinds}
        self.sizes = {name: codes.size for name, codes in self._codes.items()}

    def __call__(self, rows: pd.DataFrame) -> Columns:
        return {name: codes(self._values(rows, name)) for name, codes in self._codes.items()}

    def _values(self, rows: pd.DataFrame, name: str) -> Array:
        values: Array = rows[name].to_numpy()
        if self._kinds[name] == "list":
            lengths = np.fromiter(map(len, values), np.int64, len(values))[:, None]
            flat = np.concatenate([*values, np.zeros(1, np.int64)])
            slots = np.arange(LIST_WIDTH)
            return flat[np.where(slots < lengths, lengths.cumsum(axis=0) - lengths + slots, -1)]
        if self._kinds[name] == "number":
            values = np.where(np.isnan(values), -1, np.searchsorted(self._edges[name], values) + 1)
        return values[:, None]


def cross(a: Array, b: Array) -> Array:
    """One value for each pair of codes, to give to a Vocabulary. 0 where either is 0."""
    return np.where((a > 0) & (b > 0), a.astype(np.int64) << 32 | b, 0)


def sessions(rows: pd.DataFrame) -> Columns:
    """Label-free, from the user's rows so far: gap (seconds), depth, today, burst and repeats."""
    moments = rows.groupby(["user", "time"])
    burst = moments.size()
    seconds = pd.Series(burst.index.get_level_values("time") / 1000, burst.index)
    # Capped, so that a window's first row looks like any row after a long absence.
    gap = seconds.groupby("user").diff().fillna(np.inf).clip(upper=LONGEST_GAP_S)
    depth = burst.groupby((gap > SESSION_BREAK_S).cumsum().to_numpy()).cumsum() - burst
    at = moments.ngroup().to_numpy()
    x = {
        "gap": gap.to_numpy()[at],
        "depth": depth.to_numpy()[at],
        "today": rows.groupby(["user", "day"])["time"].rank(method="min") - 1,
        "burst": burst.to_numpy()[at] - 1,
        "repeats": rows.groupby(["user", "day", "item"])["time"].rank(method="max") - 1,
    }
    return {f"session {name}": np.asarray(values, np.float32) for name, values in x.items()}


def octaves(counts: Array) -> Array:
    """Codes 1 to 15, of shape (rows, 1): one for each doubling of a count."""
    codes: Array = 1 + np.log2(1 + counts[:, None]).astype(np.int32).clip(max=14)
    return codes


def holdout(history: pd.DataFrame, share: float = 0.15) -> Array:
    """A mask of history's latest rows, for early stopping."""
    return np.arange(len(history)) >= int(len(history) * (1 - share))


def day_folds(history: pd.DataFrame, folds: int = 5) -> list[Array]:
    """Masks that deal out whole days. Compute a fold's label statistics from the rows outside it."""
    fold = np.unique(history["day"], return_inverse=True)[1] % folds
    return [fold == index for index in np.unique(fold)]


def runs(rows: pd.DataFrame, keys: list[str], longest: int = 64) -> Array:
    """Each row's run number, from 0. A run is at most `longest` consecutive rows with equal `keys`."""
    numbers: Array = rows.groupby([*keys, rows.groupby(keys).cumcount() // longest]).ngroup().to_numpy()
    return numbers


def metric(labelled: pd.DataFrame) -> Callable[[Array], float]:
    """The primary metric on these history rows, as a function of their scores."""
    lists = Lists(*(labelled[name].to_numpy() for name in ("user", "label", "group")))
    return lambda scores: lists.evaluate(scores).primary


def pairs(group: Array, label: Array, rng: np.random.Generator, draws: int = 1) -> tuple[Array, Array]:
    """Row numbers (positive, negative): each positive with `draws` negatives from its own list."""
    negative = np.flatnonzero(label == 0)
    negative = negative[np.argsort(group[negative], kind="stable")]
    positive = np.flatnonzero(label == 1)
    first, last = (np.searchsorted(group[negative], group[positive], side) for side in ("left", "right"))
    positive, first, last = (np.repeat(values[last > first], draws) for values in (positive, first, last))
    return positive, negative[rng.integers(first, last)]


def ranks(group: Array, scores: Array) -> Array:
    """Each row's position in its list, 0 for the highest score."""
    position: Array = pd.Series(scores).groupby(group).rank(method="first", ascending=False).to_numpy()
    return position - 1


def logistic(label: Array) -> Slopes:
    """The pointwise log loss."""

    def slopes(scores: Array) -> tuple[Array, Array]:
        p = special.expit(scores)
        return p - label, p * (1 - p)

    return slopes


def fit_terms(x: Columns, priors: dict[str, float | None], sizes: dict[str, int], loss: Slopes) -> Columns:
    """A linear model: weights by code for each field in `priors`, a Gaussian sd or None to learn it."""
    design = {name: _design(x[name], sizes[name]) for name in priors}
    weights = {name: np.zeros(sizes[name]) for name in priors}
    precision = {name: (sd or 0.5) ** -2 for name, sd in priors.items()}
    scores = np.zeros(len(next(iter(x.values()))))
    for sweep in range(SWEEPS):
        slope, curve = loss(scores)
        # The intercept ranks nothing, so it lives in the scores alone.
        move = np.full(len(scores), -slope.sum() / (curve.sum() + 1))
        for name, matrix in design.items():
            evidence, w = curve @ matrix, weights[name]
            pull = (slope + curve * move) @ matrix + precision[name] * w
            step = np.clip(-pull / (evidence + precision[name]), -1, 1)
            w += step
            move += matrix @ step
            if priors[name] is None and sweep >= 2:  # MacKay's update, with one pseudo-weight of 0.3
                precision[name] = ((evidence / (evidence + precision[name])).sum() + 1) / (w @ w + 0.09)
        scores += move
    return weights


def term(weights: Array, codes: Array) -> Array:
    """One field's share of each row's linear score."""
    total: Array = weights[codes].sum(axis=1) / np.maximum((codes > 0).sum(axis=1), 1)
    return total


def _design(codes: Array, size: int) -> sparse.csr_array:
    """Rows sum to at most 1, so that a Newton step on the diagonal cannot overshoot within a field."""
    count = (codes > 0).sum(axis=1)
    starts = np.append(0, count.cumsum()).astype(np.int32)
    return sparse.csr_array((1 / np.repeat(count, count), codes[codes > 0], starts), (len(codes), size))
