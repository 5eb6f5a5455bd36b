"""Smoothed positive rates and counts. A history row gets those of other days, never its own."""

import numpy as np
import pandas as pd

from frozen import kit
from frozen.contracts import Array, Columns, Context, Features


def build_features(history: pd.DataFrame, ctx: Context) -> Features:
    smoothing, counted = ctx.param("smoothing", 20.0), ctx.param("sessions", True)
    fields, numbers = kit.Fields(history, ctx.schema), ctx.schema.names("number")
    varying = [column.name for column in ctx.schema.columns if column.source != "user"]

    def keys(rows: pd.DataFrame) -> Columns:
        x = {name: codes[:, 0] for name, codes in fields(rows).items()}
        crosses = {
            f"user x {name}": kit.cross(x["user"], x[name]) for name in varying if fields.sizes[name] <= 200
        }
        return {name: x[name] for name in ("user", "item", *varying)} | crosses

    def plain(rows: pd.DataFrame) -> Columns:
        x = {name: rows[name].to_numpy(np.float32) for name in numbers}
        return x | kit.sessions(rows) if counted else x

    label, folds = history["label"].to_numpy(), kit.day_folds(history)
    train, tables = plain(history), {}
    for name, values in keys(history).items():
        vocabulary = kit.Vocabulary(values)
        codes, size = vocabulary(values), vocabulary.size
        out = np.zeros((2, len(history)), np.float32)
        for fold in folds:
            out[:, fold] = table(codes[~fold], label[~fold], size, smoothing)[:, codes[fold]]
        train[f"{name} rate"], train[f"{name} share"] = out
        tables[name] = vocabulary, table(codes, label, size, smoothing)

    def transform(rows: pd.DataFrame) -> Columns:
        x = plain(rows)
        for name, values in keys(rows).items():
            vocabulary, statistics = tables[name]
            x[f"{name} rate"], x[f"{name} share"] = statistics[:, vocabulary(values)]
        return x

    return Features(train, transform)


def table(codes: Array, label: Array, size: int, smoothing: float) -> Array:
    """For each code, its rate above the overall one and its share of the rows."""
    known, rows = codes > 0, max(len(label), 1)
    count = np.bincount(codes, known, size)
    excess = np.bincount(codes, known * (label - label.sum() / rows), size)
    return np.stack([excess / (count + smoothing), count / rows]).astype(np.float32)
