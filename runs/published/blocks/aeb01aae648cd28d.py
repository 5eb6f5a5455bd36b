"""The log loss of each row, or of pairs within a list, as derivatives for Newton steps."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from frozen import kit
from frozen.contracts import Array, Context

DRAWS = 8


def build_loss(ctx: Context) -> Callable[[pd.DataFrame], kit.Slopes]:
    def pointwise(history: pd.DataFrame) -> kit.Slopes:
        return kit.logistic(*kit.targets(history))

    def pairwise(history: pd.DataFrame) -> kit.Slopes:
        rng, n = np.random.default_rng(ctx.seed), len(history)
        up, down = kit.pairs(history["group"].to_numpy(), history["label"].to_numpy(), rng, DRAWS)
        pair_loss = kit.logistic(np.ones(len(up)), kit.pair_weights(history, up, down))

        def slopes(scores: Array) -> tuple[Array, Array]:
            slope, curve = pair_loss(scores[up] - scores[down])
            first = np.bincount(up, slope, n) - np.bincount(down, slope, n)
            second = np.bincount(up, curve, n) + np.bincount(down, curve, n)
            return first / DRAWS, second / DRAWS

        return slopes

    return {"pointwise": pointwise, "pairwise": pairwise}[ctx.param("loss", "pointwise")]
