"""The stretches of a log within which the incumbent's score means one thing."""

import numpy as np

from frozen.contracts import Array
from frozen.scoring.slates import ShownLists, is_clearly_above

MOST_PERIODS, LEAST_LISTS = 12, 20
ERRORS, LEAST_SHIFT = 6, 0.15
"""A change must be this clear, and move the lists by this share of their percentile range."""


def periods(shown: ShownLists) -> Array:
    """Return each list's period. A new one begins where the score's level, spread or direction jumps."""
    score, ranked = shown["incumbent"], np.flatnonzero(shown.is_ranked)
    level = shown.total(score) / shown.size
    spread = shown.total(np.abs(shown.centred(score))) / shown.size
    traits = np.column_stack([level, spread, np.sign(shown.agreement(score))])[ranked]

    starts: list[int] = []
    unsplit = [(0, len(ranked))]
    while unsplit and len(starts) + 1 < MOST_PERIODS:
        start, end = unsplit.pop(0)
        before = _change_point(traits[start:end])
        if before:
            starts.append(start + before)
            unsplit += [(start, start + before), (start + before, end)]
    return np.searchsorted(ranked[sorted(starts)], np.arange(len(shown.size)), side="right")


def is_reversed(shown: ShownLists) -> Array:
    """Return whether, in each row's period, production put the lowest score on top, as with a rank."""
    period, agreement = periods(shown), shown.agreement(shown["incumbent"])
    by_period = [
        is_clearly_above(-agreement[shown.is_ranked & (period == each)], 0.2)
        for each in range(period.max() + 1)
    ]
    return shown.in_given_order(np.array(by_period)[period][shown.index])


def _change_point(traits: Array) -> int | None:
    """Return how many lists precede the clearest jump in any trait, by a CUSUM of percentiles."""
    lists = len(traits)
    if lists < 2 * LEAST_LISTS:
        return None
    percentiles = np.column_stack([_percentiles(trait) for trait in traits.T])

    before = np.arange(LEAST_LISTS, lists - LEAST_LISTS + 1)[:, None]
    balance = before * (lists - before) / lists
    shift = np.abs(np.cumsum(percentiles - 0.5, axis=0)[before[:, 0] - 1]) / balance
    errors = shift * np.sqrt(balance) / np.maximum(percentiles.std(axis=0), 1e-9)
    clearest = np.where(shift > LEAST_SHIFT, errors, 0).max(axis=1)
    return int(before[clearest.argmax(), 0]) if clearest.max() > ERRORS else None


def _percentiles(values: Array) -> Array:
    """Return each value's percentile, from 0 to 1. Equal values share their mean."""
    _, index, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - counts / 2)[index] / len(values))
