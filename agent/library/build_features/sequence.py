"""Category codes, session counts, and the user's latest items with their age and known feedback."""

import numpy as np
import pandas as pd

from frozen import kit
from frozen.contracts import Columns, Context, Features, Schema

NEGATIVE, UNKNOWN = 1, 3  # states: 0 is padding and 2 is positive
COLUMNS = ["user", "time", "item", "day", "label"]


def build_features(history: pd.DataFrame, ctx: Context) -> Features:
    length, horizon = ctx.param("length", 6), ctx.param("horizon", 2)
    sources = ctx.param("sources", ["context", "item"])
    fields = kit.Fields(history, Schema(tuple(c for c in ctx.schema.columns if c.source in sources), {}), 50)
    items = {name: history[name].to_numpy() for name in COLUMNS} | {"item": fields(history)["item"][:, 0]}
    last_few = pd.DataFrame(items).sort_values(["user", "time", "item"]).groupby("user").tail(length)
    tail = {name: last_few[name].to_numpy() for name in COLUMNS}

    def encode(rows: pd.DataFrame) -> Columns:
        return fields(rows) | {name: kit.octaves(counts) for name, counts in kit.sessions(rows).items()}

    def transform(rows: pd.DataFrame) -> Columns:
        x = encode(rows)
        own = {name: rows[name].to_numpy() for name in ("user", "time", "day")}
        own |= {"item": x["item"][:, 0], "label": np.full(len(rows), -1)}
        theirs = np.flatnonzero(np.isin(tail["user"], np.unique(own["user"])))
        both = {name: np.concatenate([tail[name][theirs], own[name]]) for name in COLUMNS}
        return x | {name: values[len(theirs) :] for name, values in latest(both, length, 0).items()}

    train = encode(history)
    sizes = dict.fromkeys(train, 16) | fields.sizes  # `kit.octaves` gives codes below 16
    return Features(train | latest(items, length, horizon), transform, sizes)


def latest(log: Columns, length: int, horizon: int) -> Columns:
    """Return each row's last `length` items of its user, the state of their feedback, and their age."""
    user, time, item, day, label = (log[name] for name in COLUMNS)
    order = np.lexsort((item, time, user))
    first = np.searchsorted(user[order], user)

    # A row's earlier ones end where the rows with its user and time begin.
    is_new = np.append(True, (np.diff(user[order]) != 0) | (np.diff(time[order]) != 0))
    end = np.empty(len(user), np.int64)
    end[order] = np.maximum.accumulate(np.where(is_new, np.arange(len(user)), 0))

    # A window's own labels are unknown when it is scored, so training hides `horizon` days of them.
    cutoff = kit.Cutoff(day, delay=horizon)
    past, state = np.zeros((len(user), length), np.int32), np.zeros((len(user), length), np.int8)
    ages = np.zeros_like(state)
    for back in range(length):
        there = end - first > back
        at = order[(end - 1 - back)[there]]
        known = (label[at] >= 0) & cutoff.knows(there, at)
        past[there, back] = item[at]
        state[there, back] = np.where(known, NEGATIVE + label[at], UNKNOWN)
        ages[there, back] = kit.octaves((time[there] - time[at]) // 60_000).ravel()
    return {"past items": past, "past states": state, "past ages": ages}
