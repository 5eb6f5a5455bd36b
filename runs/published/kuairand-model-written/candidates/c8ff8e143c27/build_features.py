"""Category codes, plus the gap, hourly count and repeats from the user's strictly earlier impressions."""

import numpy as np
import pandas as pd

from frozen import kit
from frozen.contracts import Array, Columns, Context, Features, Schema

HOUR = 3_600_000
KEYS = ["user", "item", "author_id", "time"]
SIZES = {"time_gap": 22, "hour_count": 7, "item_seen": 4, "author_seen": 4}


def earlier(log: pd.DataFrame, keys: list[str]) -> tuple[Array, Array, Array]:
    time = log["time"].to_numpy(np.int64)
    time = time - time.min() + HOUR
    base = log.groupby(keys, sort=False).ngroup().to_numpy(np.int64) * (time.max() + 1)
    stamp = base + time
    ordered = np.sort(stamp)
    at = np.searchsorted(ordered, stamp)
    count = at - np.searchsorted(ordered, base)
    recent = at - np.searchsorted(ordered, stamp - HOUR)
    gap = np.where(count > 0, stamp - ordered[np.maximum(at - 1, 0)], 0)
    return count, recent, gap / 1000


def time_context(log: pd.DataFrame, start: int) -> Columns:
    count, recent, gap = earlier(log, ["user"])
    authors = np.where(log["author_id"].to_numpy() != 0, earlier(log, ["user", "author_id"])[0], 0)
    codes = {
        "time_gap": np.where(count > 0, 2 + np.minimum(np.floor(np.log2(1 + gap)), 19), 1),
        "hour_count": 1 + np.minimum(recent, 5),
        "item_seen": 1 + np.minimum(earlier(log, ["user", "item"])[0], 2),
        "author_seen": 1 + np.minimum(authors, 2),
    }
    return {name: values[start:, None].astype(np.int64) for name, values in codes.items()}


def build_features(history: pd.DataFrame, ctx: Context) -> Features:
    sources = ctx.param("sources", ["context", "item"])
    columns = tuple(column for column in ctx.schema.columns if column.source in sources)
    fields = kit.Fields(history, Schema(columns, {}), ctx.param("buckets", 10))
    past = history[KEYS].copy()

    def transform(rows: pd.DataFrame) -> Columns:
        log = pd.concat([past, rows[KEYS]], ignore_index=True)
        return {**fields(rows), **time_context(log, len(past))}

    train = {**fields(history), **time_context(past, 0)}
    return Features(train, transform, {**fields.sizes, **SIZES}, user_level=("user",))
