"""Ranking within lists: the metric, pairs and positions."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from frozen.contracts import SEEN, WORTH, Array, Marks
from frozen.kit.exposure import pair_weights
from frozen.scoring.metrics import Lists
from frozen.scoring.weighted import Slots, WeightedLists


def metric(labelled: pd.DataFrame) -> Callable[[Array], float]:
    """Return scores -> the primary metric on these history rows, or a weighted DCG if they have weights."""
    user, label, group = (labelled[name].to_numpy() for name in ("user", "label", "group"))
    if SEEN in labelled:
        amount, slots = label * labelled[WORTH].to_numpy(), Slots(labelled[SEEN].to_numpy())
        lists: Lists = WeightedLists(user, label, group, amount, slots)
    else:
        lists = Lists(user, label, group, k=Marks.of(labelled).k)
    return lambda scores: lists.evaluate(scores).primary


def pairs(group: Array, label: Array, rng: np.random.Generator, draws: int = 1) -> tuple[Array, Array]:
    """Return row numbers (positive, negative): each positive with `draws` negatives from its own list."""
    negative = np.flatnonzero(label == 0)
    negative = negative[np.argsort(group[negative], kind="stable")]
    positive = np.flatnonzero(label == 1)

    # Each positive's negatives lie side by side, from `first` up to `last`.
    first = np.searchsorted(group[negative], group[positive], "left")
    last = np.searchsorted(group[negative], group[positive], "right")

    drawn_for = np.repeat(np.flatnonzero(last > first), draws)
    return positive[drawn_for], negative[rng.integers(first[drawn_for], last[drawn_for])]


def pair_loss(labelled: pd.DataFrame) -> Callable[[Array], float]:
    """Return scores -> the log loss of fixed pairs in these rows' lists, a smooth metric for stopping."""
    group, label = labelled["group"].to_numpy(), labelled["label"].to_numpy()
    positive, negative = pairs(group, label, np.random.default_rng(0), draws=3)
    weights = pair_weights(labelled, positive, negative)

    def loss(scores: Array) -> float:
        losses = weights * np.logaddexp(0, scores[negative] - scores[positive])
        return float(losses.sum() / max(len(positive), 1))

    return loss


def ranks(group: Array, scores: Array) -> Array:
    """Return each row's position in its list, 0 for the highest score."""
    position: Array = pd.Series(scores).groupby(group).rank(method="first", ascending=False).to_numpy()
    return position - 1
