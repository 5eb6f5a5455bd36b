"""Newton steps on one field at a time, towards labels softened by watch time."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from frozen import kit
from frozen.contracts import Array, Columns, Context, Features

Loss = Callable[[pd.DataFrame], kit.Slopes]


def soft_target(history: pd.DataFrame, soft: float) -> Array:
    label = history["label"].to_numpy(np.float64)
    play = history["play_time_ms"].to_numpy(np.float64)
    duration = history["duration_ms"].to_numpy(np.float64)
    threshold = np.where(duration > 0, np.minimum(duration, 18000), 18000)
    odds = ((np.maximum(play, 0) + 500) / (threshold + 500)) ** 1.5
    graded = np.where(np.isfinite(play), odds / (1 + odds), label)
    return (1 - soft) * label + soft * graded


def train(
    model: dict[str, float | None], loss: Loss, features: Features, history: pd.DataFrame, ctx: Context
) -> Columns:
    slopes = loss(history.assign(label=soft_target(history, ctx.param("soft", 0.5))))
    age = (history["day"].max() - history["day"]).to_numpy()
    weight = np.exp(-ctx.param("recency", 0.0) * age / max(age.max(), 1))
    weight /= weight.mean()

    def weighted(scores: Array) -> tuple[Array, Array]:
        slope, curve = slopes(scores)
        ctx.log(np.abs(slope).mean())
        return weight * slope, weight * curve

    return kit.fit_terms(features.train, model, features.sizes, weighted)
