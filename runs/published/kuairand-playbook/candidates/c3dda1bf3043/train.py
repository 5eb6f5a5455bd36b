"""A fixed number of boosting rounds on all of history."""

from typing import Any

import lightgbm as lgb
import numpy as np
import pandas as pd

from frozen import kit
from frozen.contracts import Context, Features


def train(
    model: dict[str, Any], loss: str, features: Features, history: pd.DataFrame, ctx: Context
) -> lgb.Booster:
    # Rates come from other folds, so across folds a user's higher rate would betray the worse rows.
    lists = kit.runs(history.assign(_fold=np.argmax(kit.day_folds(history), axis=0)), ["group", "_fold"])
    order = np.argsort(lists, kind="stable")
    x = np.column_stack([features.train[name][order] for name in sorted(features.train)])
    data = lgb.Dataset(x, history["label"].to_numpy()[order], group=np.bincount(lists), params=model)
    booster = lgb.Booster(model | {"objective": loss, "metric": "binary_logloss"}, data)
    for number in range(model["num_iterations"]):
        booster.update()
        if number % 20 == 0:
            ctx.log(booster.eval_train()[0][2])
    return booster.free_dataset()
