"""Parts of history: a holdout, stretches of time, new items' rows, batches and samples."""

import numpy as np
import pandas as pd

from frozen.contracts import Array

FEW_NEW_ROWS = 50


def holdout(history: pd.DataFrame, share: float = 0.15) -> Array:
    """Return a mask of history's latest rows, for early stopping."""
    return np.arange(len(history)) >= int(len(history) * (1 - share))


def newcomers(items: Array, share: float = 0.25) -> Array:
    """Return a mask of the rows whose item first appears in history's last `share`, or of all if few do.

    What a model has learnt of these rows is its best guess for an item that history lacks.
    """
    is_new = ~pd.Index(items).isin(pd.unique(items[: int(len(items) * (1 - share))]))
    return is_new if is_new.sum() >= FEW_NEW_ROWS else np.ones(len(items), bool)


def stretches(history: pd.DataFrame, count: int = 6) -> Array:
    """Return each row's stretch: one of `count` periods of about equal size, in whole days if possible."""
    moment, distinct = pd.factorize(history["day"].to_numpy(), sort=True)
    if len(distinct) < count:
        moment, _ = pd.factorize(history["time"].to_numpy(), sort=True)
    rows = np.bincount(moment)
    twice_the_middle = 2 * rows.cumsum() - rows
    numbers: Array = (twice_the_middle * count // (2 * len(moment)))[moment]
    return numbers


def as_slice(mask: Array) -> Array | slice:
    """Return a slice for a mask of consecutive rows, since a slice copies nothing. Any other stays a mask."""
    start, count = int(mask.argmax()) if len(mask) else 0, int(mask.sum())
    return slice(start, start + count) if mask[start : start + count].all() else mask


def runs(rows: pd.DataFrame, keys: list[str], longest: int = 64) -> Array:
    """Return each row's run number, from 0. A run is at most `longest` consecutive rows with equal `keys`."""
    piece = rows.groupby(keys).cumcount() // longest
    numbers: Array = rows.groupby([*keys, piece]).ngroup().to_numpy()
    return numbers


def whole_users(history: pd.DataFrame, rows: int) -> Array:
    """Return a mask that samples whole users, up to about so many rows.

    Ids are hashes, so the lowest are a fair draw. Of users with very many rows, the latest are taken.
    """
    user = history["user"].to_numpy()
    last = min(rows, len(user)) - 1
    drawn = user <= np.partition(user, last)[last]
    count_from_end = np.cumsum(drawn[::-1])[::-1]
    return np.asarray(drawn & (count_from_end <= 2 * rows))
