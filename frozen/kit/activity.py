"""What a user has done so far, without any label."""

import numpy as np
import pandas as pd

from frozen.contracts import Array, Columns, Together

SESSION_BREAK_S = 1800
LONGEST_GAP_S = 6 * 3600


def shown_together(rows: pd.DataFrame) -> Together:
    """The harness marks its tables. In any other, a clock of whole minutes counts as coarse."""
    is_coarse = not (rows["time"].to_numpy() % 60_000).any()
    together: Together = rows.attrs.get("together", "none" if is_coarse else "timestamp")
    return together


def sessions(rows: pd.DataFrame) -> Columns:
    """Label-free, from the user's rows so far: gap (seconds), depth, today, burst and repeats."""
    moments = rows.groupby(["user", "time"])
    size = moments.size()
    seconds = pd.Series(size.index.get_level_values("time") / 1000, size.index)
    # Capped, so that a window's first row looks like any row after a long absence.
    gap = seconds.groupby("user").diff().fillna(np.inf).clip(upper=LONGEST_GAP_S)
    depth = size.groupby((gap > SESSION_BREAK_S).cumsum().to_numpy()).cumsum() - size
    at = moments.ngroup().to_numpy()

    def others_in_request(*keys: str) -> Array:
        together = shown_together(rows)
        if together == "none":
            return np.zeros(len(rows))
        request = ["user", "time", "group"] if together == "list" else ["user", "time"]
        return np.asarray(rows.groupby([*request, *keys])["time"].transform("size") - 1)

    earlier_repeats = rows.groupby(["user", "day", "item"])["time"].rank(method="min") - 1
    x = {
        "gap": gap.to_numpy()[at],
        "depth": depth.to_numpy()[at],
        "today": rows.groupby(["user", "day"])["time"].rank(method="min") - 1,
        "burst": others_in_request(),
        "repeats": earlier_repeats + others_in_request("day", "item"),
    }
    return {f"session {name}": np.asarray(values, np.float32) for name, values in x.items()}
