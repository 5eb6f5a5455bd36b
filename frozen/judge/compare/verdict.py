"""From a comparison to a verdict. docs/search.md gives the reasons."""

import re

import numpy as np

from frozen.params import PREDICTION
from frozen.records.comparison import Comparison, is_beyond_luck
from frozen.records.judgement import Slice
from frozen.refusal import Verdict
from frozen.scoring.measure import Measured, noise

PROMISING, WORSE = 0.80, 0.05
LEAST_UNITS, UNITS_TO_CONFIRM = 5, 20
"""The users, or lists, on which the two sides must differ."""


def decide(comparison: Comparison, tries: int = 1) -> Verdict:
    """Return the verdict on a candidate that is the last of so many `tries` on these rows."""
    if comparison.units < LEAST_UNITS:
        return Verdict.INCONCLUSIVE
    if comparison.gain <= 0:
        return Verdict.WORSE if comparison.p_gain <= WORSE else Verdict.INCONCLUSIVE

    wins_most = 2 * sum(gain > 0 for gain in comparison.windows.values()) > len(comparison.windows)
    if is_beyond_luck(comparison, tries) and wins_most and comparison.units >= UNITS_TO_CONFIRM:
        return Verdict.CONFIRMED
    return Verdict.PROMISING if comparison.p_gain >= PROMISING else Verdict.INCONCLUSIVE


def transfer(over_baseline: Comparison) -> float:
    """Return what champions are chosen on: the pooled gain, less half of each of its two errors."""
    return round(over_baseline.gain - over_baseline.instability / 2 - over_baseline.se / 2, 6)


def identical(ours: Measured, control: Measured) -> bool:
    return np.array_equal(ours.sums, control.sums)


def is_jump(ours: Measured, best_known: Measured, oracle: float, share: float) -> bool:
    """Return whether the gain is beyond both the noise and this share of the headroom."""
    jump = ours.primary - best_known.primary
    return jump > share * (oracle - best_known.primary) and jump > 6 * noise(ours, best_known)


def came_true(prediction: str | None, overall: Comparison, slices: dict[str, Slice]) -> bool | None:
    """Return whether the prediction held: the 95% interval is on the predicted side, and reaches its size.

    It failed if the interval falls short of that size. Otherwise, or with no such slice, there is no answer.
    """
    claim = re.match(PREDICTION, prediction or "")
    if not claim:
        return None

    metric, name, direction, size = claim.groups()
    found = overall if name == "all" else slices.get(name)
    if found is None:
        return None

    gain = {"primary": found.gain, "GAUC": found.gauc, "nDCG": found.ndcg}[metric]
    change = gain if direction == "up" else -gain
    margin = 1.96 * (found.gain_se if isinstance(found, Slice) else found.se)
    if change + margin < float(size):
        return False
    return True if change > margin else None
