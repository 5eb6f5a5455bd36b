"""Reading a position-bias curve at given positions."""

import numpy as np

from frozen.contracts import Array
from frozen.records.ranking import Curve


def step_of(curve: Curve, position: Array) -> Array:
    """Return each position's step. One that history never had gets the nearest step before it."""
    firsts = [step.first for step in curve.steps]
    return np.asarray(np.maximum(np.searchsorted(firsts, position, side="right") - 1, 0))


def seen_at(curve: Curve, position: Array) -> Array:
    """Return each position's chance of being seen, relative to the most seen step."""
    seen = np.array([step.seen for step in curve.steps])
    return np.asarray(seen[step_of(curve, position)] / seen.max())
