"""The linear model on a random part of history. Models differ in nothing but the draw."""

from typing import Any

import numpy as np
import pandas as pd

from frozen import kit
from frozen.contracts import Columns, Context, Features


def train(
    model: dict[str, float | None], loss: Any, features: Features, history: pd.DataFrame, ctx: Context
) -> Columns:
    # A model's seeds share one draw, so that much of the noise is of a kind that seeds do not reveal.
    shared = np.random.default_rng([ctx.seed // ctx.param("seeds_each", 3), 1]).random(len(history))
    keep = (shared < 0.8) & (np.random.default_rng(ctx.seed).random(len(history)) < 0.8)
    x = {name: values[keep] for name, values in features.train.items()}
    return kit.fit_terms(x, model, features.sizes, loss(history[keep]))
