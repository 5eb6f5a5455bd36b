"""An additive model with small trees that correct it, blended with larger trees that start from nothing."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import lightgbm as lgb
import numpy as np
import pandas as pd

from frozen import kit
from frozen.contracts import Array, Columns, Context, Features

Loss = Callable[[pd.DataFrame, Array], kit.Slopes]
Scorer = Callable[[Array], Array]
STEP, PATIENCE = 10, 3
MAX_CATEGORIES, MAX_ENTRIES = 40, 20
MAX_TREE_ROWS = 500_000


def train(
    model: dict[str, Any], loss: Loss, features: Features, history: pd.DataFrame, ctx: Context
) -> Callable[[Columns], Array]:
    x, sizes, share = features.train, features.sizes, model["share"]
    numbers = [name for name in x if name not in sizes]
    plain = [name for name in numbers if name.startswith("plain ")]
    past = [name for name in numbers if name.startswith("past ")]
    additive = kit.Additive(x, sizes, history, plain, past, closest_outcomes(history, ctx))

    categories = [name for name in sizes if sizes[name] <= MAX_CATEGORIES and x[name].shape[1] == 1]
    lists = [name for name in ctx.schema.names("list") + ctx.schema.names("text") if name in sizes]

    def matrix(rows: Columns, parts: Columns) -> Array:
        """Small categories first, then the numbers, the additive model's parts, and the commonest entries."""
        columns = [rows[name][:, 0] for name in categories] + [rows[name] for name in numbers]
        columns += [values for name, values in parts.items() if name != "score"]
        columns += [(rows[name] == code).any(axis=1) for name in lists for code in range(1, MAX_ENTRIES + 1)]
        return np.column_stack([column.astype(np.float32) for column in columns])

    latest = slice(-MAX_TREE_ROWS, None)
    inputs, start = matrix(x, additive.held_out)[latest], additive.held_out["score"][latest]
    ctx.log(kit.pair_loss(history[latest])(start))
    coded = {"categories": len(categories)}
    correction = boost(model["corrections"] | coded, start, inputs, history[latest], loss, ctx)
    forest = boost(model["forest"] | coded, np.zeros(len(start)), inputs, history[latest], loss, ctx)

    def predict(rows: Columns) -> Array:
        parts = additive.parts(rows)
        inputs = matrix(rows, parts)
        corrected: Array = parts["score"] + correction(inputs)
        return np.asarray((1 - share) * corrected + share * forest(inputs))

    return predict


def closest_outcomes(history: pd.DataFrame, ctx: Context) -> Columns:
    """Ranks of the outcomes that follow the label best: finer views of the same taste."""
    names = [name for name, kind in ctx.schema.outcomes.items() if kind == "number"]
    ranks = {name: history[name].rank(pct=True).fillna(0.5).to_numpy() for name in names}
    label = (history["label"] - history["label"].mean()).to_numpy()
    closest = sorted(names, key=lambda name: -abs(label @ ranks[name]))
    return {name: ranks[name] for name in closest[: ctx.param("outcomes", 1)]}


def boost(
    settings: dict[str, Any], start: Array, inputs: Array, history: pd.DataFrame, loss: Loss, ctx: Context
) -> Scorer:
    """Trees on top of `start`. The last stretch chooses how many, and then joins the rest."""
    stretch = kit.stretches(history)
    late = stretch == stretch.max()
    if not settings["num_iterations"] or late.all():
        return no_trees

    early = grow(settings, inputs[~late], loss(history[~late], start[~late]))
    error_of, score = kit.pair_loss(history[late]), start[late]
    errors = [error_of(score)]
    for step, booster in enumerate(early):
        score = score + booster.predict(inputs[late], start_iteration=step * STEP, num_threads=ctx.threads)
        errors.append(error_of(score))
        ctx.log(errors[-1])
        if len(errors) - np.argmin(errors) > PATIENCE:
            break

    grown = list(islice(grow(settings, inputs, loss(history, start)), int(np.argmin(errors))))
    if not grown:
        return no_trees
    final = grown[-1].free_dataset()
    return lambda rows: np.asarray(final.predict(rows, num_threads=1))


def grow(settings: dict[str, Any], inputs: Array, slopes: kit.Slopes) -> Iterator[lgb.Booster]:
    """One booster, again after every few rounds, for as long as it finds a split."""
    categories = [*range(settings["categories"])]
    settings = {key: value for key, value in settings.items() if key != "categories"}
    data = lgb.Dataset(inputs, np.zeros(len(inputs)), categorical_feature=categories, params=settings)
    booster = lgb.Booster(settings, data)
    for _ in range(0, settings["num_iterations"], STEP):
        if any(booster.update(fobj=lambda scores, _: slopes(scores)) for _ in range(STEP)):
            return
        yield booster


def no_trees(rows: Array) -> Array:
    return np.zeros(len(rows))
