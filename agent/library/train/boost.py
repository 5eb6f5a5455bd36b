"""A fixed number of boosting rounds on all of history."""

from typing import Any

import lightgbm as lgb
import numpy as np
import pandas as pd

from frozen.contracts import Context, Features

LONGEST = 64


def train(
    model: dict[str, Any], loss: str, features: Features, history: pd.DataFrame, ctx: Context
) -> lgb.Booster:
    # Long lists are cut into runs of consecutive rows, which bounds the pairs in each.
    part = history.groupby("group").cumcount() // LONGEST
    lists = history.groupby(["group", part]).ngroup().to_numpy()
    order = np.argsort(lists, kind="stable")
    x = np.column_stack([features.train[name][order] for name in sorted(features.train)])
    data = lgb.Dataset(x, history["label"].to_numpy()[order], group=np.bincount(lists))
    booster = lgb.Booster(model | {"objective": loss, "metric": "binary_logloss"}, data)
    for number in range(model["num_iterations"]):
        booster.update()
        if number % 20 == 0:
            ctx.log(booster.eval_train()[0][2])
    return booster.free_dataset()
