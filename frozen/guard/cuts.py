"""Ways to cut a window's rows in time. Each cut is a mask of the rows that are kept."""

import math
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from frozen.contracts import Array, Together
from frozen.data.dataset.parquet import numpy

ZONES = ((0.05, 0.4, 0.02), (0.85, 1.0, 0.4))
"""Where in the rows each true cut may fall, and among what share of the shortest pauses there."""
EXPOSED, MAX_PASSES = 1000, 6
"""Passes are added until about so many requests have been the last before a cut."""
MAX_DEEP_PASSES = 200
"""A cap, so that one robot with thousands of requests cannot hold up the result for hours."""
SESSION_BREAK_MS = 30 * 60_000


class TimeCuts:
    """Makes masks of the rows that were known at some moment, for the look-ahead probe."""

    def __init__(self, rows: pa.Table, together: Together, rng: np.random.Generator) -> None:
        self._user, self._group, self._time = (numpy(rows[name]) for name in ("user", "group", "time"))
        self._rng = rng
        requests = {
            "timestamp": [self._time],
            "list": [self._time, self._group],
            "none": [np.arange(len(rows))],
        }
        self._request = _numbered(*requests[together])

    def at(self, row: int) -> Array:
        """Return a true cut: a mask of the rows that were surely known when this row was shown."""
        return np.asarray((self._time < self._time[row]) | (self._request == self._request[row]))

    def early_and_late(self) -> list[Array]:
        """Return two true cuts, each in a short pause of some user, so that it splits a session."""
        pause = self._pauses()
        cuts = []
        for low, high, share in ZONES:
            start = int(low * len(pause))
            zone = pause[start : int(high * len(pause)) + 1]
            shortest = np.argsort(zone, kind="stable")[: int(share * np.isfinite(zone).sum()) + 1]
            row = start + self._rng.choice(shortest)

            # On a coarse clock, any of the requests with the same timestamp may have come first.
            came_first = self._rng.random(len(pause))[self._request] < 0.5
            cuts.append(self.at(row) | (came_first & (self._time == self._time[row])))
        return [keep for keep in cuts if not keep.all()]

    def length_near(self, rows: int) -> int:
        """Return the length of a prefix that parts no timestamp."""
        return int(np.searchsorted(self._time, self._time[:rows][-1], side="right"))

    def passes(self, by: str, exposure: float | None = None) -> Iterator[Array]:
        """Yield masks that cut every `user`, `group` or `visit` after one of its requests, another each time.

        With `exposure`, there are enough for each request to be the last before a cut with that chance.
        """
        if by == "group" and _numbered(self._group, self._user).max() == _numbered(self._user).max():
            return
        if by == "visit":
            unit = _numbered(self._group, _session_starts(self._group, self._time))
        else:
            unit = _numbered(self._user if by == "user" else self._group)

        # One row stands for each of a unit's requests. They are shuffled, and then sorted by unit.
        places = np.unique(_numbered(unit, self._request), return_index=True)[1]
        places = self._rng.permutation(places)
        places = places[np.argsort(unit[places], kind="stable")]
        count = np.bincount(unit[places])
        first = np.cumsum(count) - count

        if exposure is None:
            turns = min(math.ceil(EXPOSED / max((count > 1).sum(), 1)), MAX_PASSES, count.max())
        else:
            turns = min(math.ceil(exposure * count.max()), MAX_DEEP_PASSES)

        for turn in range(turns):
            last = places[first + turn % count][unit]
            keep = (self._time < self._time[last]) | (self._request == self._request[last])
            if not keep.all():
                yield keep

    def _pauses(self) -> Array:
        """Return the time from each row to its user's next. Infinite where no cut could part the two."""
        order = np.argsort(self._user, kind="stable")
        can_part = (np.diff(self._user[order]) == 0) & (np.diff(self._request[order]) != 0)
        pause = np.full(len(order), np.inf)
        pause[order[:-1]] = np.where(can_part, np.diff(self._time[order]), np.inf)
        return pause


def _session_starts(group: Array, time: Array) -> Array:
    """Return, for each row, when the run of its list's rows with no long break began."""
    order = np.lexsort((time, group))
    begins = np.append(True, (np.diff(group[order]) != 0) | (np.diff(time[order]) > SESSION_BREAK_MS))
    began = np.empty_like(time)
    began[order] = time[order][begins][np.cumsum(begins) - 1]
    return began


def _numbered(*keys: Array) -> Array:
    """Return the same number, from 0, for rows that agree in every key."""
    order = np.lexsort(keys)
    differs = np.any([np.diff(key[order]) != 0 for key in keys], axis=0)
    number = np.empty(len(order), np.int64)
    number[order] = np.append(0, np.cumsum(differs))
    return number
