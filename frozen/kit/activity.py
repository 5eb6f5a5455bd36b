"""Session features: what a user has done so far, without any label."""

import numpy as np
import pandas as pd

from frozen.contracts import Array, Columns, Marks, Together
from frozen.kit.codes import hash_keys

SESSION_BREAK_S = 1800
LONGEST_GAP_S = 6 * 3600


def shown_together(rows: pd.DataFrame) -> Together:
    """Return which rows with one timestamp may see each other, by the table's mark or else its clock."""
    marked = Marks.of(rows).together
    if marked:
        return marked
    has_seconds = (rows["time"].to_numpy() % 60_000).any()
    return "timestamp" if has_seconds else "none"


def sessions(rows: pd.DataFrame) -> Columns:
    """Return label-free features of the user's rows so far: gap (seconds), depth, today, burst, repeats."""
    user, item, time, day = (rows[name].to_numpy() for name in ("user", "item", "time", "day"))
    together = shown_together(rows)

    def others_in_request(*keys: Array) -> Array:
        if together == "none":
            return np.zeros(len(rows))
        request = (user, rows["group"].to_numpy()) if together == "list" else (user,)
        return _ByKeyAndTime(time, *request, *keys).tied() - 1

    by_user = _ByKeyAndTime(time, user)
    seconds = time[by_user.order] / 1000
    # Capped, so that a window's first row looks like any row after a long absence.
    since_last = np.minimum(seconds - seconds[by_user.moment_start - 1], LONGEST_GAP_S)
    gap = np.where(by_user.moment_start == by_user.key_start, LONGEST_GAP_S, since_last)
    session_start = np.maximum.accumulate(np.where(gap > SESSION_BREAK_S, by_user.moment_start, 0))

    x = {
        "gap": by_user.by_row(gap),
        "depth": by_user.by_row(by_user.moment_start - session_start),
        "today": _ByKeyAndTime(time, user, day).earlier(),
        "burst": others_in_request(),
        "repeats": _ByKeyAndTime(time, user, day, item).earlier() + others_in_request(day, item),
    }
    return {f"session {name}": np.asarray(values, np.float32) for name, values in x.items()}


class _ByKeyAndTime:
    """Rows sorted by some keys and then by time, with where each one's key and its timestamp begin."""

    def __init__(self, time: Array, *keys: Array) -> None:
        key = hash_keys(*keys)
        by_time = np.argsort(time, kind="stable")
        self.order = by_time[np.argsort(key[by_time], kind="stable")]
        self.key_start = _run_starts(key[self.order])
        self.moment_start = np.maximum(self.key_start, _run_starts(time[self.order]))

    def by_row(self, in_order: Array) -> Array:
        values = np.empty_like(in_order)
        values[self.order] = in_order
        return values

    def earlier(self) -> Array:
        return self.by_row(self.moment_start - self.key_start)

    def tied(self) -> Array:
        return self.by_row(np.bincount(self.moment_start)[self.moment_start])


def _run_starts(values: Array) -> Array:
    """Return, for each position, where its run of equal values begins."""
    starts = np.arange(len(values))
    starts[1:] *= values[1:] != values[:-1]
    return np.maximum.accumulate(starts)
