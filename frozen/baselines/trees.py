"""Boosted trees as an engineer would train them in an hour: the rival that a team would otherwise have.

Raw ids give way to rates and counts by user, item and category, each as of its row. With feedback they are
fresh, so the test window may be scored only after its look.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, permutations

import lightgbm as lgb
import numpy as np
import pandas as pd
from scipy.special import logit

from frozen.contracts import Array, Kind, Schema
from frozen.data.dataset import ablation
from frozen.data.dataset.dataset import Dataset
from frozen.kit import Vocabulary, holdout, pair_loss, stretches, targets
from frozen.kit.discovery.column_facts import visits
from frozen.kit.grammar import Expression as E
from frozen.kit.grammar import Timeline
from frozen.kit.grammar.fresh import USER
from frozen.kit.grammar.likeness import ITEM
from frozen.runner.tables import as_frame
from frozen.scoring.prediction import Prediction, Predictions

SETTINGS = {
    "objective": "cross_entropy",
    "metric": "none",
    "learning_rate": 0.1,
    "num_leaves": 15,
    "min_data_in_leaf": 50,
    "lambda_l2": 10,
    "max_bin": 63,
    "bin_construct_sample_cnt": 30_000,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}
MAX_ROUNDS, PATIENCE = 300, 20
COUNTED_ROWS, TRAINING_ROWS = 1_500_000, 300_000
"""The latest rows of history that rates and counts read, and those of them that the trees are grown on."""
MAX_KEYS, MAX_TEXTS, MAX_COMPONENTS, FEW_VALUES = 10, 4, 64, 40


def plain_trees(
    data: Dataset, window: str, without: ablation.Without = None, also: Sequence[str] = ()
) -> Predictions:
    """Return scores by eval set, for the window and `also` for others that have the same history.

    The trees start from each item's rate. The end of history chooses their number, and then joins the rest.
    """
    schema = ablation.schema(data.schema, without)
    table = data.latest_history(window, COUNTED_ROWS, leave_out=[*schema.outcomes])
    history = schema.mark(as_frame(ablation.table(table, without)[0]))
    del table
    encode = _Encoder(history, schema)

    # The first stretch has no past, and so no rates.
    stretch = stretches(history)
    chosen = np.flatnonzero(stretch >= min(stretch.min() + 1, stretch.max()))[-TRAINING_ROWS:]
    booster = _grow(history.iloc[chosen], *encode(encode.history, chosen), encode.categorical)

    def predict(eval_set: str, past: Timeline) -> Prediction:
        table, places = ablation.table(data.rows(eval_set), without)
        x, start = encode(Timeline(as_frame(table), past, counts=not schema.feedback))
        return Prediction(np.asarray(start + booster.predict(x, raw_score=True, num_threads=1))[None, places])

    predictions = {}
    for each in (window, *also):
        past = encode.history
        if schema.feedback:
            past = Timeline(as_frame(ablation.table(data.feed(each), without)[0]), past)
        for eval_set in data.eval_sets(each):
            predictions[eval_set] = predict(eval_set, past)
    return predictions


def on_valid_and_test(data: Dataset, without: ablation.Without = None) -> Predictions:
    if data.manifest.refit:
        return plain_trees(data, "valid", without) | plain_trees(data, "test", without)
    return plain_trees(data, "valid", without, also=["test"])


def _grow(history: pd.DataFrame, x: Array, start: Array, categorical: list[int]) -> lgb.Booster:
    (target, weight), late = targets(history), holdout(history)

    def rows(chosen: Array | slice) -> lgb.Dataset:
        return lgb.Dataset(
            x[chosen],
            target[chosen],
            weight=weight[chosen],
            init_score=start[chosen],
            categorical_feature=categorical,
            params=SETTINGS,
        )

    rounds = 1
    if late.any() and not late.all():
        loss = pair_loss(history[late])
        rounds = lgb.train(
            SETTINGS,
            rows(~late),
            MAX_ROUNDS,
            [rows(late)],
            feval=lambda chance, _: ("pairs", loss(logit(chance.clip(1e-9, 1 - 1e-9))), False),
            callbacks=[lgb.early_stopping(PATIENCE, verbose=False)],
        ).best_iteration
    return lgb.train(SETTINGS, rows(slice(None)), max(rounds, 1))


class _Encoder:
    """Small categories come first, as codes. The rest are numbers."""

    def __init__(self, history: pd.DataFrame, schema: Schema) -> None:
        self.history, self._vectors = Timeline(history), schema.names("vector")
        self._formulas = _formulas(schema, self.history)
        small = [name for name in schema.names("category") if history[name].nunique() <= FEW_VALUES]
        self._codes = {name: Vocabulary(history[name].to_numpy()) for name in small}
        self.categorical = list(range(len(small)))
        components = (min(len(history[name][0]), MAX_COMPONENTS) for name in self._vectors)
        self._width = len(small) + len(self._formulas) + sum(components)
        target, weight = targets(history)
        self._mean = float(np.average(target, weights=weight))

    def __call__(self, timeline: Timeline, chosen: Array | slice = slice(None)) -> tuple[Array, Array]:
        """Return the inputs and the starting scores of rows to score, or of history's own."""
        x = np.empty((len(timeline.time[chosen]), self._width), np.float32)
        with np.errstate(over="ignore"):
            for at, column in enumerate(self._columns(timeline, chosen)):
                x[:, at] = column

        excess = np.nan_to_num(timeline[E("rate", ITEM)][chosen])
        start = logit(np.clip(self._mean, 1e-4, 1 - 1e-4)) + excess / (
            2 * self._mean * (1 - self._mean) + 0.2
        )
        return x, start

    def _columns(self, timeline: Timeline, chosen: Array | slice) -> Iterator[Array]:
        yield from (codes(timeline.raw(name)[chosen]) for name, codes in self._codes.items())
        yield from (timeline[formula][chosen] for formula in self._formulas)
        for name in self._vectors:
            yield from np.stack([cell[:MAX_COMPONENTS] for cell in timeline.raw(name)[chosen]]).T


def _formulas(schema: Schema, history: Timeline) -> list[E]:
    def columns(*kinds: Kind, of_users: bool = True) -> list[E]:
        wanted = [each for each in schema.columns if each.kind in kinds]
        return [E("column", each.name) for each in wanted if of_users or each.source != "user"]

    found = [*columns("number"), *(E("age", time) for time in columns("time")), E("hour", schema.time_zone)]
    found += [E("rate", USER), E("recent_count", ITEM, 24.0)]
    for key in (ITEM, *columns("category", of_users=False)[:MAX_KEYS]):
        personal = E("both", USER, key)
        found += [E("rate", key), E("rate", personal), E("count", personal)]

    lists = columns("list", "text")[:MAX_TEXTS]
    found += [E("entry_rate", cells, USER) for cells in lists]
    found += [E("covered", a, b) for a, b in permutations(lists, 2)]
    found += [E("shared", a, b) for a, b in combinations(lists, 2)]
    for visit in visits(history, columns("category")) if schema.feedback else ():
        for key in (ITEM, *columns("category", of_users=False)[:MAX_KEYS]):
            found += [E(name, E("both", visit, key)) for name in ("positives", "count") if key != visit]
    if history.has_requests:
        found += [E("alike_in_request", key) for key in columns("category", of_users=False)[:MAX_KEYS]]
        found += [E("against_request", number) for number in columns("number", of_users=False)[:MAX_KEYS]]
    return found
