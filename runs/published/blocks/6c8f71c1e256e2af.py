"""The mean of the seeds' scores."""

import numpy as np

from frozen.contracts import Array, Context


def combine(scores: list[Array], ctx: Context) -> Array:
    return np.asarray(np.mean(scores, axis=0, dtype=np.float64))
