"""Checks that `incumbent`, `shuffled` and `propensity` mean what the spec says."""

import numpy as np

from frozen.contracts import Array, Columns
from frozen.scoring.measure import paired, standard_error
from frozen.scoring.metrics import Lists
from frozen.scoring.periods import periods
from frozen.scoring.slates import ERRORS, ShownLists, is_clearly_above

LEAST_AGREEMENT, CLOSE_AGREEMENT = 0.2, 0.8
MOST_TIED = 0.05


def is_random(shown: ShownLists) -> bool:
    """Return whether the flagged rows cover the positions, and keep no trace of production's order."""
    if not shown.is_shuffled.any():
        return False
    flagged = shown["shuffled"] == 1
    if np.isin(shown["position"], shown["position"][flagged]).mean() < 0.9:
        return False

    score = shown["incumbent"] if "incumbent" in shown else _usual_height(shown)
    agreement = shown.agreement(score)[shown.is_shuffled & (shown.size > 1)]
    has_trace = is_clearly_above(agreement, 0) or is_clearly_above(-agreement, 0)
    return not (has_trace and abs(agreement.mean()) > 0.03)


def score_sets_the_order(shown: ShownLists) -> bool:
    """Return whether production's lists follow the score so closely that little else can have moved a row."""
    agreement = shown.agreement(shown["incumbent"])[shown.is_ranked]
    return not len(agreement) or np.mean(agreement == 1) >= 0.5 or agreement.mean() >= CLOSE_AGREEMENT


def score_is_unrelated(shown: ShownLists) -> bool:
    """Return whether, in some period, production's lists have little to do with the score."""
    agreement, period = shown.agreement(shown["incumbent"]), periods(shown)
    by_period = [agreement[shown.is_ranked & (period == each)] for each in range(period.max() + 1)]
    unrelated = sum(len(each) for each in by_period if is_clearly_above(-each, -LEAST_AGREEMENT))
    return unrelated > MOST_TIED * len(shown.size)


def score_knows_position(shown: ShownLists) -> bool:
    """Return whether the shuffled lists follow the score in full, or although their items moved."""
    flagged = shown.is_shuffled & (shown.size > 1)
    agreement = shown.agreement(shown["incumbent"])[flagged]
    if not is_clearly_above(agreement, 0.1):
        return False
    if np.mean(agreement == 1) > 0.9:
        return True

    as_usual = shown.agreement(_usual_height(shown))
    if not is_clearly_above(as_usual[shown.is_ranked], 0.1):
        return False
    expected_agreement = agreement.mean() * as_usual[shown.is_ranked].mean()
    return is_clearly_above(-as_usual[flagged], -expected_agreement / 2)


def score_is_missing(rows: Columns) -> bool:
    """Return whether many lists of three rows or more have one score throughout."""
    _, first, index, size = np.unique(
        rows["group"], return_index=True, return_inverse=True, return_counts=True
    )
    varies = np.bincount(index, rows["incumbent"] != rows["incumbent"][first][index]) > 0
    return bool(size[~varies & (size > 2)].sum() > MOST_TIED * len(index))


def score_is_backwards(rows: Columns) -> bool:
    """Return whether the lists would clearly be better in the opposite order."""
    lists = Lists(rows["group"], rows["label"])
    given, opposite = lists.evaluate(rows["incumbent"]), lists.evaluate(-rows["incumbent"])
    return opposite.primary - given.primary > ERRORS * standard_error(paired(opposite, given)) > 0


def follows_position(propensity: Array, shown: ShownLists) -> bool:
    """Return whether the propensity is highest near the top, and mostly explained by the position.

    The chance of being seen does. A policy's chance of putting an item in a slot depends on the item.
    """
    logs = shown.centred(np.log(propensity))
    slot = shown.slot
    by_slot = shown.centred((np.bincount(slot, np.log(propensity)) / np.bincount(slot))[slot])
    falls = logs @ shown.centred(slot) < -1e-6
    return bool(falls and np.sum((logs - by_slot) ** 2) < 0.5 * np.sum(logs**2))


def _usual_height(shown: ShownLists) -> Array:
    """Return how far above the middle of production's other lists each row's item usually stands."""
    item = np.unique(shown["item"], return_inverse=True)[1]
    counts = shown.is_ranked[shown.index]
    height = -shown.centred(shown["position"]) * counts
    return np.asarray(
        (np.bincount(item, height)[item] - height) / (np.bincount(item, counts)[item] - counts + 1)
    )
