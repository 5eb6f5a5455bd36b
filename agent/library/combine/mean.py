"""The mean of the seeds' scores."""

import numpy as np

from frozen.contracts import Array, Context


def combine(scores: list[Array], ctx: Context) -> Array:
    mean: Array = np.mean(scores, axis=0, dtype=np.float64)
    return mean
