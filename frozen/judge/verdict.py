"""From a comparison to a verdict. docs/verdicts.md gives the reasons and the measured error rates."""

import math
import re

import numpy as np

from frozen.judge.slices import Slice
from frozen.params import PREDICTION
from frozen.refusal import Refusal, Verdict
from frozen.scoring.bootstrap import Comparison
from frozen.scoring.measure import Measured, paired, standard_error

CONFIRMED, PROMISING, WORSE = 0.99, 0.80, 0.05
MAX_JUMP = {"new": 0.25, "shipped": 0.60}
"""The share of the headroom that one experiment may close before it needs an audit."""


def decide(comparison: Comparison) -> Verdict:
    won = sum(gain > 0 for gain in comparison.windows.values())
    if comparison.p_gain >= CONFIRMED and 2 * won > len(comparison.windows):
        return Verdict.CONFIRMED
    if comparison.p_gain >= PROMISING:
        return Verdict.PROMISING
    return Verdict.WORSE if comparison.p_gain <= WORSE else Verdict.INCONCLUSIVE


def transfer(over_baseline: Comparison, tried: int) -> float:
    """The pooled gain, less a charge for windows that disagree and for the size of the search.

    The best of n useless candidates gains about sqrt(2 ln n) standard errors by luck. Candidates
    share most of their noise against the baseline, so only a quarter of that is charged.
    """
    luck = over_baseline.se * math.sqrt(2 * math.log(tried)) / 4
    return round(over_baseline.gain - over_baseline.instability / 2 - luck, 6)


def identical(ours: Measured, control: Measured) -> bool:
    return np.array_equal(ours.sums, control.sums)


def clearly_worse(ours: Measured, control: Measured, baseline: Measured) -> bool:
    """Not worth a backtest. A loser that still beats the baseline may yet serve the portfolio."""
    far_behind = ours.primary < control.primary - 3 * _noise(ours, control)
    return far_behind and ours.primary < baseline.primary


def implausible(ours: Measured, best_known: Measured, oracle: float, share: float) -> Refusal | None:
    """A quarantine, if the jump is beyond both the noise and this share of the headroom."""
    jump = ours.primary - best_known.primary
    headroom = oracle - best_known.primary
    if jump <= share * headroom or jump <= 6 * _noise(ours, best_known):
        return None
    reason = (
        f"quarantined for audit: a jump of {jump:.4f} closes {jump / headroom:.0%} of the gap to a "
        "perfect ranking. Check that each declared column is known at impression time; if so, raise "
        "judge.max_jump"
    )
    return Refusal(verdict=Verdict.LEAK, reason=reason, quarantined=True)


def came_true(prediction: str | None, overall: Comparison, slices: dict[str, Slice]) -> bool | None:
    """None without a prediction, or for one about a slice that does not exist."""
    claim = re.match(PREDICTION, prediction or "")
    if not claim:
        return None

    metric, name, direction, size = claim.groups()
    found = overall if name == "all" else slices.get(name)
    if found is None:
        return None

    gain = {"primary": found.gain, "GAUC": found.gauc, "nDCG": found.ndcg}[metric]
    change = gain if direction == "up" else -gain
    return change > 0 and change >= float(size)


def _noise(ours: Measured, theirs: Measured) -> float:
    between_users = standard_error(paired(ours, theirs))
    return math.sqrt(between_users**2 + ours.seed_variance + theirs.seed_variance)
