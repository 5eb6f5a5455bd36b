"""Trees that correct a linear model. They learn from its terms as fitted on other days."""

from collections.abc import Callable

import lightgbm as lgb
import numpy as np
import pandas as pd

from frozen import kit
from frozen.contracts import SEEN, Array, Columns, Context, Features

Loss = Callable[[pd.DataFrame], kit.Slopes]
TREES = {
    "objective": "binary",
    "learning_rate": 0.1,
    "min_data_in_leaf": 50,
    "lambda_l2": 50,
    "max_bin": 63,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}


def train(
    model: dict[str, float | None], loss: Loss, features: Features, history: pd.DataFrame, ctx: Context
) -> Callable[[Columns], Array]:
    x, (label, weight), threads = features.train, kit.targets(history), ctx.threads
    others = closest_outcomes(history, ctx)

    def fit(rows: Array) -> list[Columns]:
        losses = [loss(history[rows]), *(squared(target[rows]) for target in others)]
        return [kit.fit_terms(take(x, rows), model, features.sizes, slopes) for slopes in losses]

    linear = fit(np.ones(len(history), bool))
    matrix = terms(linear, x)
    for fold in kit.day_folds(history):
        matrix[fold] = terms(fit(~fold), take(x, fold))
    offset = np.log(((weight * label).sum() + 1) / ((weight * (1 - label)).sum() + 1)) - matrix[:, 0].mean()
    data = lgb.Dataset(
        matrix, label, init_score=matrix[:, 0] + offset, params=TREES | {"num_threads": threads}
    )
    settings = TREES | {"num_leaves": ctx.param("leaves", 8), "num_threads": threads}
    if SEEN in history:
        data.set_weight(weight)
        settings["objective"] = "cross_entropy"
    booster = lgb.Booster(settings, data)
    for _ in range(ctx.param("trees", 70)):
        booster.update()
        ctx.log(booster.eval_train()[0][2])
    booster.free_dataset()

    def predict(rows: Columns) -> Array:
        inputs = terms(linear, rows)
        return np.asarray(inputs[:, 0] + booster.predict(inputs, raw_score=True, num_threads=threads))

    return predict


def closest_outcomes(history: pd.DataFrame, ctx: Context) -> list[Array]:
    """Return the centred ranks of the outcomes that correlate best with the label, as auxiliary targets."""
    names = [name for name, kind in ctx.schema.outcomes.items() if kind == "number"]
    ranked = [history[name].rank(pct=True).fillna(0.5).to_numpy() - 0.5 for name in names]
    label = (history["label"] - history["label"].mean()).to_numpy()
    return sorted(ranked, key=lambda target: -abs(label @ target))[: ctx.param("outcomes", 0)]


def squared(ranks: Array) -> kit.Slopes:
    """Return a squared loss, scaled to a logit's spread and noise so that the same priors serve."""
    return lambda scores: ((scores - 8 * ranks) / 4, np.full(len(ranks), 1 / 4))


def take(x: Columns, rows: Array) -> Columns:
    return {name: values[rows] for name, values in x.items()}


def terms(linear: list[Columns], x: Columns) -> Array:
    """Return the trees' inputs: each linear model's total and then its terms, and last the raw numbers."""
    columns = []
    for weights in linear:
        parts = [kit.term(w, x[name]).astype(np.float32) for name, w in weights.items()]
        columns += [np.sum(parts, axis=0), *parts]
    return np.column_stack(columns + [x[name] for name in sorted(x) if name not in linear[0]])
