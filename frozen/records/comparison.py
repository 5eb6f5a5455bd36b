"""One model against another: a gain in the metric, or a relative lift."""

from statistics import NormalDist

from pydantic import BaseModel

Metrics = dict[str, float]
BY_LUCK = 0.05
FINEST = 0.9995
"""The highest P(gain) below 1 that the bootstrap's resamples can give."""


def judged(metrics: Metrics) -> float:
    """Return the metric that gains and verdicts are in: the corrected one, if the log has it."""
    return metrics.get("corrected", metrics["primary"])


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
    units: int = 0
    """How many users, or lists, the two sides score differently on. Assay 0.1.0 did not count them."""


def needed_to_confirm(tries: int) -> float:
    """Return the least P(gain) that confirms the nth candidate, from 0.99 for the first.

    This is alpha spending: the shares of BY_LUCK add up to 1, however long the search goes on.
    """
    return 1 - BY_LUCK * 4 / ((tries + 3) * (tries + 4))


def is_beyond_luck(comparison: Comparison, tries: int) -> bool:
    needed = needed_to_confirm(tries)
    if needed > FINEST and comparison.gain < NormalDist().inv_cdf(needed) * comparison.se:
        return False
    return comparison.p_gain >= needed


class Lift(BaseModel):
    """A relative change in what a request earns, with its 95% interval."""

    estimate: float
    """0.05 is 5% more."""
    low: float
    high: float
    requests: int | None = None
    """For each arm of an A/B test."""
