"""Weights for codes plus a smooth curve for each number, and optionally trees that correct the sum."""

from collections.abc import Callable
from typing import Any

import lightgbm as lgb
import numpy as np
import pandas as pd

from frozen import kit
from frozen.contracts import Array, Columns, Context, Features

Predict = Callable[[Columns], Array]


def train(
    model: dict[str, Any], loss: str, features: Features, history: pd.DataFrame, ctx: Context
) -> Predict:
    x, sizes = features.train, features.sizes
    numbers = {name: values for name, values in x.items() if name not in sizes}
    finds = {name: values for name, values in numbers.items() if name.startswith("find: ")}

    # The finds go first, so that an item's own weight is left with only what they cannot explain.
    offset = np.zeros(len(history))
    for _ in range(2):
        background = kit.Background(x, sizes, history, offset)
        held_out = background.held_out
        if finds:
            offset = kit.Curves(finds, history, total(held_out))(x)

    # Each part of the background gets a curve too, which says how far it can be trusted.
    curves = kit.Curves(numbers | held_out, history, total(held_out))
    ctx.log(np.mean(np.logaddexp(0, curves.fitted_logit) - history["label"] * curves.fitted_logit))

    booster = None
    if model["num_iterations"]:
        booster = boost(model | {"objective": loss}, matrix(x, held_out), curves.fitted_logit, history)

    def predict(rows: Columns) -> Array:
        parts = background.parts(rows)
        score = total(parts) + curves(rows | parts)
        if booster:
            score += booster.predict(matrix(rows, parts), raw_score=True, num_threads=1)
        return score

    return predict


def boost(settings: dict[str, Any], inputs: Array, logit: Array, history: pd.DataFrame) -> lgb.Booster:
    data = lgb.Dataset(inputs, history["label"].to_numpy(), init_score=logit, params=settings)
    return lgb.train(settings, data)


def total(parts: Columns) -> Array:
    return np.asarray(sum(parts.values()))


def matrix(x: Columns, parts: Columns) -> Array:
    """The background's parts, every number, and the first code of each field but the user's own."""
    plain = [name for name in sorted(x) if name != "user" and name not in parts]
    columns = [x[name] if x[name].ndim == 1 else x[name][:, 0] for name in plain]
    return np.column_stack([*parts.values(), *columns]).astype(np.float32)
