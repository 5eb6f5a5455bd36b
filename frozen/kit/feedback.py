"""When an outcome becomes known. Training, judging and serving all ask here.

A list has one cut-off, the logged time of its first row. Its rows know what arrived before then.
"""

import json
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from frozen.contracts import CUTOFF, Array, FeedbackRules
from frozen.kit.codes import numbered


@dataclass(frozen=True)
class Feedback:
    rules: FeedbackRules
    zone: str = "UTC"

    @classmethod
    def of(cls, history: pd.DataFrame) -> Self:
        """Return the rules in the table's mark. The history that blocks get has no cut-offs, and so none."""
        if "feedback" not in history.attrs or CUTOFF not in history:
            return cls({})
        return cls(*json.loads(history.attrs["feedback"]))

    def known_from(self, outcome: str, shown: Array) -> Array:
        """Return the moment after which each row's outcome is known. One with `at` is then known to be 0."""
        rule = self.rules[outcome]
        if rule == "daily":
            return next_midnight(shown, self.zone) - 1
        return shown + (0 if rule == "at" else rule)

    def soonest(self, shown: Array) -> Array:
        """Return the moment until which no outcome of each row, or of a later one, can be known."""
        return np.asarray(np.min([self.known_from(outcome, shown) for outcome in self.rules], axis=0))


def cutoffs(group: Array, shown: Array) -> Array:
    """Return, for each row, the time of its list's first row."""
    lists = numbered(group)
    first = np.full(lists.max(initial=-1) + 1, np.iinfo(np.int64).max)
    np.minimum.at(first, lists, shown)
    return np.asarray(first[lists])


def next_midnight(moments: Array, zone: str) -> Array:
    local = pd.DatetimeIndex(moments.astype("datetime64[ms]"), tz="UTC").tz_convert(zone).tz_localize(None)
    which, days = pd.factorize(local.normalize() + np.timedelta64(1, "D"))
    # Where the clocks change at midnight, the later reading is the safe one.
    starts = days.tz_localize(zone, ambiguous=np.zeros(len(days), bool), nonexistent="shift_forward")
    return np.asarray(starts.tz_convert(None).to_numpy("datetime64[ms]").astype(np.int64)[which])
