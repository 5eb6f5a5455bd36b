"""Smoothed target encodings and counts, out of fold: a history row gets those of other days."""

import numpy as np
import pandas as pd

from frozen import kit
from frozen.contracts import Array, Columns, Context, Features


def build_features(history: pd.DataFrame, ctx: Context) -> Features:
    smoothing, with_sessions = ctx.param("smoothing", 20.0), ctx.param("sessions", True)
    fields, numbers = kit.Fields(history, ctx.schema), ctx.schema.names("number")
    varying = [column.name for column in ctx.schema.columns if column.source != "user"]

    def keys(rows: pd.DataFrame) -> Columns:
        x = {name: codes[:, 0] for name, codes in fields(rows).items()}
        crosses = {
            f"user x {name}": kit.cross(x["user"], x[name]) for name in varying if fields.sizes[name] <= 200
        }
        return {name: x[name] for name in ("user", "item", *varying)} | crosses

    def label_free(rows: pd.DataFrame) -> Columns:
        x = {name: rows[name].to_numpy(np.float32) for name in numbers}
        return x | kit.sessions(rows) if with_sessions else x

    label, folds = history["label"].to_numpy(), kit.day_folds(history)
    train, tables = label_free(history), {}
    for name, values in keys(history).items():
        vocabulary = kit.Vocabulary(values)
        codes, size = vocabulary(values), vocabulary.size
        out = np.zeros((2, len(history)), np.float32)
        for fold in folds:
            out[:, fold] = target_encoding(codes[~fold], label[~fold], size, smoothing)[:, codes[fold]]
        train[f"{name} rate"], train[f"{name} share"] = out
        tables[name] = vocabulary, target_encoding(codes, label, size, smoothing)

    # An item that history lacks has code 0, and is taken to be like the newest that it has.
    is_new = kit.newcomers(history["item"].to_numpy())
    _, by_item = tables["item"]
    by_item[:, 0] = train["item rate"][is_new].mean(), train["item share"][is_new].mean()

    def transform(rows: pd.DataFrame) -> Columns:
        x = label_free(rows)
        for name, values in keys(rows).items():
            vocabulary, statistics = tables[name]
            x[f"{name} rate"], x[f"{name} share"] = statistics[:, vocabulary(values)]
        return x

    return Features(train, transform)


def target_encoding(codes: Array, label: Array, size: int, smoothing: float) -> Array:
    """Return each code's rate above the overall one, and its share of the rows."""
    known, rows = codes > 0, max(len(label), 1)
    count = np.bincount(codes, known, size)
    excess = np.bincount(codes, known * (label - label.sum() / rows), size)
    return np.stack([excess / (count + smoothing), count / rows]).astype(np.float32)
