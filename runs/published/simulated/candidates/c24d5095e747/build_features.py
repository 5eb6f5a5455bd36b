"""Category codes, session counts, and the user's latest items with the feedback known at the time."""

import numpy as np
import pandas as pd

from frozen import kit
from frozen.contracts import Columns, Context, Features, Schema

NEGATIVE, UNKNOWN = 1, 3  # states: 0 is padding and 2 is positive
KEPT = ["user", "time", "item", "day", "label"]


def build_features(history: pd.DataFrame, ctx: Context) -> Features:
    length, horizon = ctx.param("length", 6), ctx.param("horizon", 2)
    sources = ctx.param("sources", ["context", "item"])
    fields = kit.Fields(history, Schema(tuple(c for c in ctx.schema.columns if c.source in sources), {}), 50)
    items = history[KEPT].assign(item=fields(history)["item"][:, 0])
    tail = items.sort_values(KEPT[:3]).groupby("user").tail(length)

    def encode(rows: pd.DataFrame) -> Columns:
        return fields(rows) | {name: kit.octaves(counts) for name, counts in kit.sessions(rows).items()}

    def transform(rows: pd.DataFrame) -> Columns:
        x = encode(rows)
        both = pd.concat([tail, rows[KEPT[:4]].assign(item=x["item"][:, 0], label=-1)])
        return x | {name: values[len(tail) :] for name, values in latest(both, length, 0).items()}

    train = encode(history)
    return Features(
        train | latest(items, length, horizon), transform, dict.fromkeys(train, 16) | fields.sizes
    )


def latest(log: pd.DataFrame, length: int, horizon: int) -> Columns:
    """A window's own labels are unknown when it is scored, so training hides `horizon` days of them."""
    user, time, item, day, label = (log[name].to_numpy() for name in KEPT)
    order = np.lexsort((item, time, user))
    start = log.groupby("user")["time"].rank(method="min").to_numpy(np.int64) - 1
    first = np.searchsorted(user[order], user)
    past, state = np.zeros((len(log), length), np.int32), np.zeros((len(log), length), np.int8)
    for back in range(length):
        there = start > back
        at = order[(first + start - 1 - back)[there]]
        known = (label[at] >= 0) & (day[at] <= day[there] - horizon)
        past[there, back] = item[at]
        state[there, back] = np.where(known, NEGATIVE + label[at], UNKNOWN)
    return {"past items": past, "past states": state}
