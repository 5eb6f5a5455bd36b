"""A relative change in what each request earns, and the traffic that an A/B test would need to see it."""

import dataclasses

import numpy as np

from frozen.contracts import Array
from frozen.records.comparison import Lift
from frozen.scoring.bootstrap import Measurements, compare
from frozen.scoring.measure import Measured, information, standard_error
from frozen.scoring.metrics import NUMERATORS, PerUser

ERRORS_TO_SEE = 2.8
"""A true difference of so many standard errors is significant at 5% four times in five."""


def lift(ours: Measurements, theirs: Measurements) -> Lift | None:
    """Return our relative gain, pooled over our windows, or None if their order earns nothing."""
    weights = [information(measured) + 1e-12 for measured in ours.values()]
    after, before = (np.average([side[w].primary for w in ours], weights=weights) for side in (ours, theirs))
    if before == 0:
        return None

    # The error of a ratio is that of what remains once their side is scaled up to ours.
    level = {window: _scaled(theirs[window], after / before) for window in ours}
    remainder = compare(ours, {"theirs": level})["theirs"]
    changes = (after - before + np.array([0, remainder.low, remainder.high])) / abs(before)
    estimate, low, high = changes.round(6).tolist()
    return Lift(estimate=estimate, low=low, high=high)


def allow_for_rare_amounts(change: Lift, amounts: Array, past_amounts: Array) -> Lift:
    """Widen the interval by the share of the past's total that came in far larger amounts than these.

    A window that happens to hold no large sale cannot show what another order would do to such sales.
    """
    past = np.abs(past_amounts)
    unseen = past[past > 2 * np.abs(amounts).max()].sum() / max(past.sum(), 1e-300)
    below, above = np.hypot([change.estimate - change.low, change.high - change.estimate], unseen).tolist()
    low, high = round(change.estimate - below, 6), round(change.estimate + above, 6)
    return Lift(estimate=change.estimate, low=low, high=high)


def requests_to_see(change: float, logged: PerUser) -> int | None:
    """Return the requests that each arm of an A/B test needs to detect the change, to two digits.

    Users are split between the arms, and behave as in the `logged` order.
    """
    if change == 0 or logged.primary == 0:
        return None
    variance = (standard_error(logged.sums) / logged.primary) ** 2 * logged.sums[1].sum()
    return int(float(f"{2 * variance * (ERRORS_TO_SEE / change) ** 2:.2g}"))


def _scaled(measured: Measured, factor: float) -> Measured:
    sums = measured.sums.copy()
    sums[NUMERATORS] *= factor
    return dataclasses.replace(
        measured,
        sums=sums,
        sensitivity=factor * measured.sensitivity,
        seed_variance=factor**2 * measured.seed_variance,
    )
