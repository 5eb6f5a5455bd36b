"""Plain boosted trees on the declared columns: what a team would try first, and so the search's rival."""

from collections.abc import Sequence

import lightgbm as lgb
import numpy as np
import pandas as pd

from frozen.contracts import Array, Schema
from frozen.data.dataset import ablation
from frozen.data.dataset.dataset import Dataset
from frozen.kit import Vocabulary, holdout
from frozen.scoring.prediction import Prediction, Predictions

SETTINGS = {
    "objective": "binary",
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}
"""LightGBM's defaults, made repeatable."""
MAX_ROUNDS, PATIENCE = 500, 20
MAX_ROWS = 1_000_000
MAX_CATEGORIES = 10_000
MAX_COMPONENTS = 64
PREDICTING_THREADS = 2
"""Rows are scored apart, so this changes no score."""


def plain_trees(
    data: Dataset, window: str, without: ablation.Without = None, also: Sequence[str] = ()
) -> Predictions:
    """Return scores by eval set, for the window and `also` for others that have the same history.

    The end of history chooses the number of rounds, and then joins the rest.
    """
    table = data.history(window, ["user", "item", "group", "time", *data.schema.names(), "label"])
    history = ablation.table(table.slice(max(len(table) - MAX_ROWS, 0)), without)[0].to_pandas()
    encode = _Encoder(history, data.schema)
    x, label, late = encode(history), history["label"].to_numpy(), holdout(history)

    def rows(chosen: Array | slice) -> lgb.Dataset:
        return lgb.Dataset(x[chosen], label[chosen], categorical_feature=encode.categories, params=SETTINGS)

    rounds = 1
    if late.any() and not late.all():
        stopping = lgb.early_stopping(PATIENCE, verbose=False)
        rounds = lgb.train(
            SETTINGS, rows(~late), MAX_ROUNDS, [rows(late)], callbacks=[stopping]
        ).best_iteration
    booster = lgb.train(SETTINGS, rows(slice(None)), max(rounds, 1))

    predictions = {}
    for eval_set in (eval_set for each in (window, *also) for eval_set in data.eval_sets(each)):
        table, places = ablation.table(data.rows(eval_set), without)
        scores = booster.predict(encode(table.to_pandas()), raw_score=True, num_threads=PREDICTING_THREADS)
        predictions[eval_set] = Prediction(np.asarray(scores)[None, places])
    return predictions


def on_valid_and_test(data: Dataset, without: ablation.Without = None) -> Predictions:
    if data.manifest.refit:
        return plain_trees(data, "valid", without) | plain_trees(data, "test", without)
    return plain_trees(data, "valid", without, also=["test"])


class _Encoder:
    """Ids, categories and the first entry of each list or text come first, as codes. The rest are numbers."""

    def __init__(self, history: pd.DataFrame, schema: Schema) -> None:
        self._schema = schema
        keys = self._keys(history)
        self._vocabularies = [Vocabulary(values, MAX_CATEGORIES) for values in keys]
        self.categories = list(range(len(keys)))

    def __call__(self, rows: pd.DataFrame) -> Array:
        columns = [codes(values) for codes, values in zip(self._vocabularies, self._keys(rows), strict=True)]
        columns += [rows[name].to_numpy() for name in self._schema.names("number")]
        columns += [(rows["time"] - rows[name]).to_numpy() for name in self._schema.names("time")]
        columns += [
            np.stack([cell[:MAX_COMPONENTS] for cell in rows[name]]) for name in self._schema.names("vector")
        ]
        return np.column_stack([column.astype(np.float32) for column in columns])

    def _keys(self, rows: pd.DataFrame) -> list[Array]:
        keys = [rows[name].to_numpy() for name in ("user", "item", *self._schema.names("category"))]
        for name in self._schema.names("list") + self._schema.names("text"):
            keys.append(np.array([cell[0] if len(cell) else 0 for cell in rows[name]], np.int64))
        return keys
