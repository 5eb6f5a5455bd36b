"""The sum of a linear model's terms."""

import numpy as np

from frozen import kit
from frozen.contracts import Array, Columns, Context


def infer(model: Columns, x: Columns, ctx: Context) -> Array:
    return np.asarray(sum(kit.term(weights, x[name]) for name, weights in model.items()))
