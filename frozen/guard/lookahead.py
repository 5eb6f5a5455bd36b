"""Dropping later rows must not change earlier rows' scores.

Isolation cannot stop this leak: the time of a user's next impression is in the rows to score, and
it nearly gives away the watch time of this one.
"""

import numpy as np
import pyarrow as pa

from frozen.contracts import Array
from frozen.outcome import Prediction, Refused
from frozen.scoring.metrics import centre

ROUNDING = 1e-3
"""As a share of the spread of scores within lists. float32 batches differ by far less."""


def prefixes(rows: pa.Table) -> list[pa.Table]:
    """The rows up to two cuts, one early and one late. Rows that share a timestamp stay together.

    Each cut falls in the shortest pause of any user nearby, so that it splits a session.
    """
    user, time = rows["user"].to_numpy(), rows["time"].to_numpy()
    order = np.argsort(user, kind="stable")
    pause = np.full(len(time), np.inf)
    pause[order[:-1]] = np.where(np.diff(user[order]) == 0, np.diff(time[order]), np.inf)
    pause[pause == 0] = np.inf
    cuts = set()
    for low, high in ((0.1, 0.3), (0.6, 0.8)):
        start = int(low * len(time))
        last = start + np.argmin(pause[start : int(high * len(time)) + 1])
        cuts.add(int(np.searchsorted(time, time[last], side="right")))
    return [rows.slice(0, cut) for cut in sorted(cuts) if cut < len(time)]


def check(rows: pa.Table, whole: Prediction, parts: list[Prediction]) -> None:
    limit = tolerance(whole.scores, rows["group"].to_numpy())
    for part in parts:
        if moved := int((np.abs(part.scores - whole.scores[: len(part.scores)]) > limit).sum()):
            raise Refused(
                "leak",
                f"look-ahead: {moved} scores changed when later rows were dropped. A row may use history "
                "and earlier rows only: no next impression, list size, or statistic over all rows to score",
            )


def tolerance(scores: Array, group: Array) -> float:
    """Only differences within a list matter, so a large offset between lists buys no slack."""
    spread = np.abs(centre(scores, group))
    # The median, since a few huge scores would inflate a mean. The floor is float64's own rounding.
    floor = 1e-13 * np.median(np.abs(scores))
    ranked = spread[spread > floor]
    return float(floor + (ROUNDING * np.median(ranked) if len(ranked) else 0))
