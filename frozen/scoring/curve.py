"""How likely each position is to be seen."""

from typing import Literal

import numpy as np
from pydantic import BaseModel

from frozen.contracts import Array

Method = Literal["shuffled lists", "same items, given the incumbent's score", "same items"]


class Step(BaseModel):
    first: int
    last: int
    seen: float
    """Relative to the first step, with its 95% interval."""
    low: float
    high: float


class Curve(BaseModel):
    method: Method
    steps: list[Step]
    covariance: list[list[float]]
    """Of the steps' logs."""

    def step_of(self, position: Array) -> Array:
        """A position that history never had counts as the nearest one before it."""
        firsts = [step.first for step in self.steps]
        return np.asarray(np.maximum(np.searchsorted(firsts, position, side="right") - 1, 0))

    def seen(self, position: Array) -> Array:
        """Relative to the most seen step."""
        seen = np.array([step.seen for step in self.steps])
        return np.asarray(seen[self.step_of(position)] / seen.max())
