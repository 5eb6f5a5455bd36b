"""Item and context rates from other days, and each user's record: frozen, or running (a leak)."""

import numpy as np
import pandas as pd

from frozen import kit
from frozen.contracts import Columns, Context, Features


def build_features(history: pd.DataFrame, ctx: Context) -> Features:
    running, keys = ctx.param("running", False), ctx.param("by", ["user"])
    columns, mean = ["item", *ctx.schema.names("category", "context")], history["label"].mean()

    def rate(known: pd.DataFrame, table: pd.DataFrame, by: list[str]) -> pd.DataFrame:
        return table[by].join(known.groupby(by)["label"].agg(["sum", "count"]), on=by).fillna(0)

    def encode(known: pd.DataFrame, table: pd.DataFrame) -> Columns:
        found = {name: rate(known, table, [name]) for name in columns} | {"record": rate(known, table, keys)}
        return {name: ((r["sum"] + 10 * mean) / (r["count"] + 10)).to_numpy() for name, r in found.items()}

    def so_far(labelled: pd.DataFrame) -> Columns:
        earlier = labelled.groupby(keys)["label"]
        record = (earlier.cumsum() - labelled["label"] + 10 * mean) / (earlier.cumcount() + 10)
        return {"record": record.to_numpy(), "last": earlier.shift().fillna(0).to_numpy()}

    train = {name: np.zeros(len(history)) for name in (*columns, "record")}
    for fold in kit.day_folds(history):
        for name, values in encode(history[~fold], history[fold]).items():
            train[name][fold] = values

    def transform(rows: pd.DataFrame) -> Columns:
        if not running:
            return encode(history, rows)
        both = pd.concat([history[[*keys, "label"]], rows[[*keys, "label"]]], ignore_index=True)
        return encode(history, rows) | {name: x[len(history) :] for name, x in so_far(both).items()}

    return Features(train | so_far(history) if running else train, transform)
