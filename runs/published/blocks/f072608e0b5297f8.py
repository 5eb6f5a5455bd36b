"""The trees' raw scores."""

import lightgbm as lgb
import numpy as np

from frozen.contracts import Array, Columns, Context


def infer(model: lgb.Booster, x: Columns, ctx: Context) -> Array:
    matrix = np.column_stack([x[name] for name in sorted(x)])
    return np.asarray(model.predict(matrix, raw_score=True, num_threads=ctx.threads))
