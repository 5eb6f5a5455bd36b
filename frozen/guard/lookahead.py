"""Dropping later rows must not change earlier rows' scores.

Isolation cannot stop this leak: the time of a user's next impression is in the rows to score, and
it nearly gives away the watch time of this one.
"""

import numpy as np
import pyarrow as pa

from frozen.candidate import Candidate
from frozen.contracts import Array
from frozen.data.parquet import numpy
from frozen.refusal import Refused, Verdict
from frozen.scoring.prediction import Prediction

ROUNDING = 1e-3
"""As a share of the spread of scores within a list. float32 batches differ by far less."""
CUTS = ((0.05, 0.4, 0.02), (0.85, 1.0, 0.4))
"""Where in the rows each cut may fall, and among what share of the shortest pauses there."""


def prefixes(rows: pa.Table, candidate: Candidate) -> list[pa.Table]:
    """The rows up to each cut. Rows that share a timestamp stay together.

    A cut falls in a short pause of some user, so that it splits a session. It is drawn from the
    candidate's hash: repeatable, yet not known to whoever writes the code.
    """
    time = numpy(rows["time"])
    pause = _pauses(numpy(rows["user"]), time)
    rng = np.random.default_rng([int(candidate.hash, 16), len(time)])

    cuts = set()
    for low, high, share in CUTS:
        start = int(low * len(time))
        zone = pause[start : int(high * len(time)) + 1]
        count = int(share * np.isfinite(zone).sum()) + 1
        shortest = np.argsort(zone, kind="stable")[:count]
        last = start + rng.choice(shortest)
        cuts.add(int(np.searchsorted(time, time[last], side="right")))
    return [rows.slice(0, cut) for cut in sorted(cuts) if cut < len(time)]


def check(rows: pa.Table, whole: Prediction, parts: list[Prediction]) -> None:
    """Raise `Refused` if the scores of any prefix differ from those that the whole gave its rows."""
    limit = tolerance(whole.scores, numpy(rows["group"]))
    for part in parts:
        change = np.abs(part.scores - whole.scores[: len(part.scores)])
        moved = int((change > limit).sum())
        if moved:
            raise Refused(
                Verdict.LEAK,
                f"look-ahead: {moved} scores changed when later rows were dropped. A row may use history "
                "and earlier rows only: no next impression, list size, or statistic over all rows to score",
            )


def tolerance(scores: Array, group: Array) -> float:
    """The largest change in a score that counts as rounding.

    The spread is taken from the steps between a list's neighbours, so a few huge scores buy no slack.
    """
    _, index, size = np.unique(group, return_inverse=True, return_counts=True)
    order = np.lexsort((scores, index))
    same_list = np.diff(index[order]) == 0
    steps = np.diff(scores[order]) * same_list
    list_size = size[index[order][1:]]

    floor = 1e-13 * np.median(np.abs(scores))  # float64's own rounding
    spreads = (steps * list_size)[steps > floor]
    if not len(spreads):
        return float(floor)
    return float(floor + ROUNDING * np.quantile(spreads, 0.25))


def _pauses(user: Array, time: Array) -> Array:
    """The time from each row to its user's next. Infinite where no cut could part the two."""
    order = np.argsort(user, kind="stable")
    same_user = np.diff(user[order]) == 0
    pause = np.full(len(time), np.inf)
    pause[order[:-1]] = np.where(same_user, np.diff(time[order]), np.inf)
    pause[pause == 0] = np.inf
    return pause
