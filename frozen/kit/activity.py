"""What a user has done so far, without any label."""

import numpy as np
import pandas as pd

from frozen.contracts import Columns

SESSION_BREAK_S = 1800
LONGEST_GAP_S = 6 * 3600


def sessions(rows: pd.DataFrame) -> Columns:
    """Label-free, from the user's rows so far: gap (seconds), depth, today, burst and repeats."""
    moments = rows.groupby(["user", "time"])
    burst = moments.size()
    seconds = pd.Series(burst.index.get_level_values("time") / 1000, burst.index)
    # Capped, so that a window's first row looks like any row after a long absence.
    gap = seconds.groupby("user").diff().fillna(np.inf).clip(upper=LONGEST_GAP_S)
    depth = burst.groupby((gap > SESSION_BREAK_S).cumsum().to_numpy()).cumsum() - burst
    at = moments.ngroup().to_numpy()
    x = {
        "gap": gap.to_numpy()[at],
        "depth": depth.to_numpy()[at],
        "today": rows.groupby(["user", "day"])["time"].rank(method="min") - 1,
        "burst": burst.to_numpy()[at] - 1,
        "repeats": rows.groupby(["user", "day", "item"])["time"].rank(method="max") - 1,
    }
    return {f"session {name}": np.asarray(values, np.float32) for name, values in x.items()}
