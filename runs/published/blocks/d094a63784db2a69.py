"""A fixed number of boosting rounds on all of history."""

from typing import Any

import lightgbm as lgb
import numpy as np
import pandas as pd

from frozen import kit
from frozen.contracts import SEEN, WORTH, Context, Features


def train(
    model: dict[str, Any], loss: str, features: Features, history: pd.DataFrame, ctx: Context
) -> lgb.Booster:
    # Rates come from other folds, so across folds a user's higher rate would betray the worse rows.
    lists = kit.runs(history.assign(_fold=np.argmax(kit.day_folds(history), axis=0)), ["group", "_fold"])
    order = np.argsort(lists, kind="stable")
    x = np.column_stack([features.train[name][order] for name in sorted(features.train)])
    data = lgb.Dataset(x, history["label"].to_numpy()[order], group=np.bincount(lists), params=model)
    if SEEN in history:
        loss = without_position_bias(data, history.iloc[order], loss)
    booster = lgb.Booster(model | {"objective": loss, "metric": "binary_logloss"}, data)
    for number in range(model["num_iterations"]):
        booster.update()
        if number % 20 == 0:
            ctx.log(booster.eval_train()[0][2])
    return booster.free_dataset()


def without_position_bias(data: lgb.Dataset, history: pd.DataFrame, loss: str) -> str:
    """Weigh the rows, and give the objective that suits them."""
    if loss == "binary":
        target, weight = kit.targets(history)
        data.set_label(target).set_weight(weight)
        return "cross_entropy"

    # The position's term is a starting score, which the trees do not keep.
    is_positive, worth = history["label"].to_numpy() == 1, history[WORTH].to_numpy()
    data.set_init_score(np.log(history[SEEN].to_numpy()))
    data.set_weight(np.where(is_positive, worth / worth[is_positive].mean(), 1))
    return loss
