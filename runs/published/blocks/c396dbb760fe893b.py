"""Newton steps on one field at a time. The priors regularise, so nothing is held out."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from frozen import kit
from frozen.contracts import Array, Columns, Context, Features

Loss = Callable[[pd.DataFrame], kit.Slopes]


def train(
    model: dict[str, float | None], loss: Loss, features: Features, history: pd.DataFrame, ctx: Context
) -> Columns:
    slopes = loss(history)
    age = (history["day"].max() - history["day"]).to_numpy()
    weight = np.exp(-ctx.param("recency", 0.0) * age / max(age.max(), 1))
    weight /= weight.mean()

    def weighted(scores: Array) -> tuple[Array, Array]:
        slope, curve = slopes(scores)
        ctx.log(np.abs(slope).mean())
        return weight * slope, weight * curve

    return kit.fit_terms(features.train, model, features.sizes, weighted)
