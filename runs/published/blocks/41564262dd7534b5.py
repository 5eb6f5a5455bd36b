"""An additive model with small trees that correct it, blended with larger trees that start from nothing."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import lightgbm as lgb
import numpy as np
import pandas as pd

from frozen import kit
from frozen.contracts import KEYS, SEEN, WORTH, Array, Columns, Context, Features, Role

Loss = Callable[[pd.DataFrame, Array], kit.Slopes]
Scorer = Callable[[Array], Array]
STEP, PATIENCE = 10, 3
MAX_CATEGORIES, MAX_ENTRIES = 40, 20
SCORED_AT_ONCE = 100_000
PLENTY_OF_ROWS, HELD_OUT_USERS = 250_000, 0.1
TUNED = {"num_leaves": (4, 64), "min_data_in_leaf": (20, 400), "lambda_l2": (3, 300), "path_smooth": (1, 300)}
TRIALS_KEPT = 3
OWN_SETTINGS = ("categories", "recency", "trials")


def train(
    model: dict[str, Any], loss: Loss, features: Features, history: pd.DataFrame, ctx: Context
) -> Callable[[Columns], Array]:
    x, sizes, share = features.train, features.sizes, model["share"]
    numbers = [name for name in x if name not in sizes]
    plain = [name for name in features.names(Role.PLAIN) if name in numbers]
    past = [name for name in features.names(Role.PAST) if name in numbers]
    outcomes, tree_rows = ctx.param("outcomes", 1), ctx.param("tree_rows", max(300_000, len(history) // 6))
    latest = slice(-tree_rows, None)

    def fit_additive() -> tuple[kit.Additive, Columns]:
        of_items = [name for name in ctx.schema.names(source="item") if name in sizes]
        fitted = kit.Additive(
            x, sizes, history, plain, past, closest_outcomes(history, ctx, outcomes), of_items
        )
        held_out, fitted.held_out = fitted.held_out, {}
        return fitted, {name: values[latest].astype(np.float32) for name, values in held_out.items()}

    additive, held_out = ctx.part("additive", fit_additive, outcomes, tree_rows)

    categories = [name for name in sizes if sizes[name] <= MAX_CATEGORIES and x[name].shape[1] == 1]
    lists = [name for name in ctx.schema.names("list") + ctx.schema.names("text") if name in sizes]

    def matrix(rows: Columns, parts: Columns) -> Array:
        """Return the trees' inputs: small categories, numbers, the additive model's parts, top entries."""
        columns = [rows[name][:, 0] for name in categories] + [rows[name] for name in numbers]
        columns += [values for name, values in parts.items() if name != "score"]
        columns += [column for name in lists for column in has_top_entries(rows[name])]
        inputs = np.empty((len(columns[0]), len(columns)), np.float32, order="F")
        for at, column in enumerate(columns):
            inputs[:, at] = column
        return inputs

    def trees(settings: dict[str, Any], start: Array) -> Scorer:
        inputs = matrix({name: values[latest] for name, values in x.items()}, held_out)
        trials = [
            boost(each | {"categories": len(categories)}, start, inputs, history[latest], loss, ctx)
            for each in variants(settings)
        ]
        best = [finish() for _, finish in sorted(trials, key=lambda trial: trial[0])[:TRIALS_KEPT]]
        return lambda rows: np.asarray(np.mean([each(rows) for each in best], axis=0))

    # Models that mix the same parts differently fit each of them once.
    small, large, start = model["corrections"], model["forest"], held_out["score"].astype(float)
    weak_numbers = {name: x[name][latest] for name in features.names(Role.WEAK)}
    weak = kit.WeakTerms.on_top_of(start, weak_numbers, history[latest])
    start += weak(weak_numbers)
    ctx.log(kit.pair_loss(history[latest])(start))
    correction: Scorer = no_trees
    forest: Scorer = no_trees
    if small["num_iterations"]:
        correction = ctx.part("corrections", lambda: trees(small, start), outcomes, tree_rows, small)
    if large["num_iterations"]:
        forest = ctx.part("forest", lambda: trees(large, np.zeros(len(start))), outcomes, tree_rows, large)

    def score(rows: Columns) -> Array:
        parts = additive.parts(rows)
        inputs = matrix(rows, parts)
        corrected: Array = parts["score"] + weak(rows) + correction(inputs)
        return np.asarray((1 - share) * corrected + share * forest(inputs))

    def predict(rows: Columns) -> Array:
        chunks = [slice(at, at + SCORED_AT_ONCE) for at in range(0, len(rows["user"]), SCORED_AT_ONCE)]
        return np.concatenate([score({name: rows[name][chunk] for name in rows}) for chunk in chunks])

    return predict


def has_top_entries(codes: Array) -> Array:
    """Return, for each of the commonest entries, whether each row has it."""
    found = np.zeros((MAX_ENTRIES + 2, len(codes)), bool)
    found[codes.T.clip(max=MAX_ENTRIES + 1), np.arange(len(codes))] = True
    return found[1:-1]


def closest_outcomes(history: pd.DataFrame, ctx: Context, count: int) -> Columns:
    """Return the ranks of the outcomes that correlate best with the label, as auxiliary targets."""

    def ranks(name: str, rows: slice = slice(None)) -> Array:
        return np.asarray(history[name][rows].rank(pct=True).fillna(0.5))

    some = slice(None, None, len(history) // SCORED_AT_ONCE + 1)
    label = history["label"].to_numpy()[some]
    names = [name for name, kind in ctx.schema.outcomes.items() if kind == "number"]
    closest = sorted(names, key=lambda name: -abs((label - label.mean()) @ ranks(name, some)))
    return {name: ranks(name) for name in closest[:count]}


def variants(settings: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield the settings, and then others from a Halton sequence, which covers the ranges evenly."""
    yield settings
    if settings.get("trials"):
        from scipy.stats import qmc  # slow to import, and an export loads this block

        points = qmc.Halton(len(TUNED), scramble=False).random(settings["trials"] + 1)[1:]
        for point in np.exp(qmc.scale(points, *np.log(list(TUNED.values())).T)):
            yield settings | dict(zip(TUNED, map(round, point), strict=True))


def by_recency(loss: Loss, halvings: float) -> Loss:
    """Return the loss with weights that halve so many times from the latest row to the earliest."""

    def weighted(history: pd.DataFrame, start: Array) -> kit.Slopes:
        slopes, time = loss(history, start), history["time"].to_numpy()
        weight = np.exp2(halvings * (time - time.max()) / max(np.ptp(time), 1))
        weight /= weight.mean()

        def scaled(scores: Array) -> tuple[Array, Array]:
            gradient, curvature = slopes(scores)
            return weight * gradient, weight * curvature

        return scaled

    return weighted


def boost(
    settings: dict[str, Any], start: Array, inputs: Array, history: pd.DataFrame, loss: Loss, ctx: Context
) -> tuple[float, Callable[[], Scorer]]:
    """Return the least error of trees on top of `start` on a holdout, and a function that finishes them.

    The holdout is the last stretch, and the trees are then grown again with it. With plenty of rows it is
    a few users, who are not missed, so the trees are grown once.
    """
    history = history.filter([*KEYS, "label", SEEN, WORTH])
    stretch = kit.stretches(history)
    held_out = stretch == stretch.max()
    if held_out.all():
        return 0, lambda: no_trees
    if settings.get("recency"):
        loss = by_recency(loss, settings["recency"])

    some_users = history["user"].to_numpy() % 1000 < 1000 * HELD_OUT_USERS
    grow_once = len(history) >= PLENTY_OF_ROWS and abs(some_users.mean() / HELD_OUT_USERS - 1) < 0.5
    if grow_once:
        held_out = some_users

    # Each stretch's inputs were fitted on other rows, so only rows of one stretch can be compared.
    lists = history[held_out].groupby(["group", stretch[held_out]]).ngroup()
    error_of = kit.pair_loss(history[held_out].assign(group=lists))
    score, judged = start[held_out], inputs[held_out]
    errors = [error_of(score)]
    growing = grow(settings, inputs[~held_out], loss(history[~held_out], start[~held_out]))
    for step, booster in enumerate(growing):
        score = score + booster.predict(judged, start_iteration=step * STEP, num_threads=ctx.threads)
        errors.append(error_of(score))
        ctx.log(errors[-1])
        if len(errors) - np.argmin(errors) > PATIENCE:
            break

    steps = int(np.argmin(errors))
    text = booster.model_to_string(num_iteration=steps * STEP) if steps and grow_once else ""

    def finish() -> Scorer:
        grown = [] if text else list(islice(grow(settings, inputs, loss(history, start)), steps))
        if not (text or grown):
            return no_trees
        final = lgb.Booster(model_str=text or grown[-1].model_to_string(num_iteration=steps * STEP))
        return lambda rows: np.asarray(final.predict(rows, num_threads=1))

    return min(errors), finish


def grow(settings: dict[str, Any], inputs: Array, slopes: kit.Slopes) -> Iterator[lgb.Booster]:
    """Yield the same booster after every STEP rounds, for as long as it finds a split."""
    categories = [*range(settings["categories"])]
    settings = {key: value for key, value in settings.items() if key not in OWN_SETTINGS}
    data = lgb.Dataset(inputs, np.zeros(len(inputs)), categorical_feature=categories, params=settings)
    booster = lgb.Booster(settings, data)
    for _ in range(0, settings["num_iterations"], STEP):
        if any(booster.update(fobj=lambda scores, _: slopes(scores)) for _ in range(STEP)):
            return
        yield booster


def no_trees(rows: Array) -> Array:
    return np.zeros(len(rows))
