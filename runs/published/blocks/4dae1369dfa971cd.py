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
    items = {name: history[name].to_numpy() for name in KEPT} | {"item": fields(history)["item"][:, 0]}
    last_few = pd.DataFrame(items).sort_values(KEPT[:3]).groupby("user").tail(length)
    tail = {name: last_few[name].to_numpy() for name in KEPT}

    def encode(rows: pd.DataFrame) -> Columns:
        return fields(rows) | {name: kit.octaves(counts) for name, counts in kit.sessions(rows).items()}

    def transform(rows: pd.DataFrame) -> Columns:
        x = encode(rows)
        own = {name: rows[name].to_numpy() for name in ("user", "time", "day")}
        own |= {"item": x["item"][:, 0], "label": np.full(len(rows), -1)}
        theirs = np.flatnonzero(np.isin(tail["user"], np.unique(own["user"])))
        both = {name: np.concatenate([tail[name][theirs], own[name]]) for name in KEPT}
        return x | {name: values[len(theirs) :] for name, values in latest(both, length, 0).items()}

    train = encode(history)
    return Features(
        train | latest(items, length, horizon), transform, dict.fromkeys(train, 16) | fields.sizes
    )


def latest(log: Columns, length: int, horizon: int) -> Columns:
    """A window's own labels are unknown when it is scored, so training hides `horizon` days of them."""
    user, time, item, day, label = (log[name] for name in KEPT)
    order = np.lexsort((item, time, user))
    first = np.searchsorted(user[order], user)

    # A row's earlier ones end where the rows with its user and time begin.
    is_new = np.append(True, (np.diff(user[order]) != 0) | (np.diff(time[order]) != 0))
    end = np.empty(len(user), np.int64)
    end[order] = np.maximum.accumulate(is_new * np.arange(len(user)))

    past, state = np.zeros((len(user), length), np.int32), np.zeros((len(user), length), np.int8)
    for back in range(length):
        there = end - first > back
        at = order[(end - 1 - back)[there]]
        known = (label[at] >= 0) & (day[at] <= day[there] - horizon)
        past[there, back] = item[at]
        state[there, back] = np.where(known, NEGATIVE + label[at], UNKNOWN)
    return {"past items": past, "past states": state}
