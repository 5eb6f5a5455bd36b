"""One table from the frames of a call and from what a server remembers, in which each row counts once."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
import pandas as pd

from frozen.contracts import CUTOFF, IS_NEW, KEYS, SHOWN, STAMP, WAS, Array, Columns
from frozen.data.read.order import time_order
from frozen.data.spec.columns import KNOWN_AT, LOGGED_DAY
from frozen.kit.feedback import cutoffs
from frozen.serving.bundle import Bundle
from frozen.serving.frames import FrameReader
from frozen.serving.observed import IDENTITY, concatenate, identities, take
from frozen.serving.sides import Snapshot
from frozen.serving.state import State
from frozen.serving.training_profile import TrainingProfile

BEYOND_THE_HORIZON = "Some rows are from before the model's horizon, so their formulas know of no outcome."


@dataclass(frozen=True)
class Table:
    rows: Columns
    """In time order, as a feed."""
    places: Array
    """Where each of the frame's rows is. Those that were too old to observe are left out."""
    notices: list[str] = field(default_factory=list)


class Intake:
    """It is for one thread at a time."""

    def __init__(self, bundle: Bundle, profile: TrainingProfile, sides: Mapping[str, Snapshot]) -> None:
        self.reader = FrameReader(bundle, profile)
        self._bundle, self._profile, self._sides = bundle, profile, sides
        self.names = [*KEYS, *bundle.block_schema.names()]
        """The columns that blocks get."""
        cuts_days = not any(isinstance(cut, datetime) for cut in bundle.spec.cuts())
        self._by_whole_days = bundle.spec.time_is == "acted" and cuts_days
        self.keeps_rows = bool(bundle.read_earlier_rows) or bundle.spec.time_is == "acted"

    def to_score(self, frame: pd.DataFrame, recent: pd.DataFrame | None, state: State) -> Table:
        """Return the frame's rows, with any recent ones and any earlier ones of their users."""
        own = self.reader.typed(frame, "the frame")
        notices = self.reader.notices(own)
        parts = [(frame, self._identified(own, frame if recent is frame else None))]
        if self._bundle.feedback and own[CUTOFF].min() < state.newest - self._bundle.horizon_ms:
            notices.append(BEYOND_THE_HORIZON)
        if recent is not None and recent is not frame and len(recent):
            earlier = self._identified(self.reader.typed(recent, "`recent`"), recent)

            # A row that is in both counts once, with the outcomes that `recent` gives it.
            at = pd.Index(own[IDENTITY]).get_indexer(earlier[IDENTITY])
            for name in earlier.keys() & {
                *self._bundle.feedback,
                *(STAMP + each for each in self._bundle.feedback),
            }:
                own[name][at[at >= 0]] = earlier[name][at >= 0]
            is_kept = (at < 0) & self._may_count(earlier, state)
            parts.append((recent[is_kept], take(earlier, is_kept)))
        return self._table(parts, state, notices)

    def to_observe(self, frame: pd.DataFrame, state: State) -> Table | None:
        rows = self._identified(self.reader.typed(frame, "the frame"), frame)
        is_kept = self._may_count(rows, state)
        if not is_kept.any():
            return None
        return self._table(
            [(frame, rows) if is_kept.all() else (frame[is_kept], take(rows, is_kept))], state, None
        )

    def _identified(self, rows: Columns, with_outcomes: pd.DataFrame | None) -> Columns:
        rows[SHOWN], rows[LOGGED_DAY] = rows["time"], rows["day"]
        rows[IDENTITY] = identities(rows)
        rows[CUTOFF] = cutoffs(rows["group"], rows["time"]) if self._bundle.feedback else rows["time"]
        if with_outcomes is None:
            rows |= self._unknown_outcomes(len(rows["time"]))
        else:
            rows |= self.reader.outcomes(with_outcomes, rows["time"])
        return rows

    def _unknown_outcomes(self, rows: int) -> Columns:
        stamps = [STAMP + name for name, rule in self._bundle.feedback.items() if rule == "at"]
        return {name: np.full(rows, np.nan) for name in (*self._bundle.feedback, *stamps)}

    def _may_count(self, rows: Columns, state: State) -> Array:
        """Return which rows are within the horizon. With no feedback, history's own can gain nothing."""
        is_recent = rows[SHOWN] >= state.newest - self._bundle.horizon_ms
        if self._bundle.feedback and state.memory:
            return np.asarray(is_recent)
        return np.asarray(is_recent & ~self._profile.is_of_history(rows, self._by_whole_days))

    def _table(
        self, parts: list[tuple[pd.DataFrame, Columns]], state: State, notices: list[str] | None
    ) -> Table:
        rows = concatenate([typed for _, typed in parts])
        count, earlier = len(rows["time"]), self._earlier(rows, state)

        keys = concatenate([{name: rows[name] for name in KEYS}, earlier]) if earlier else rows
        masked = self.reader.masked_times(keys)
        rows |= take(masked, slice(count))
        self._join(rows, [frame for frame, _ in parts], state, notices)
        rows.pop(KNOWN_AT, None)
        if earlier:
            rows = concatenate([rows, earlier | take(masked, slice(count, None))])

        is_counted, was = state.counted.find(rows[IDENTITY], list(self._bundle.feedback))
        rows[IS_NEW] = ~is_counted
        for name, before in was.items():
            # An outcome is never taken back, so an older copy of a list may come after a newer.
            is_silent = np.isnan(rows[name]) | (np.abs(rows[name]) < np.abs(before))
            rows[name], rows[WAS + name] = np.where(is_silent, before, rows[name]), before

        order = time_order(rows["time"], rows["user"], rows["item"])
        return Table(take(rows, order), np.argsort(order)[: len(parts[0][0])], notices or [])

    def _earlier(self, rows: Columns, state: State) -> Columns:
        """Return the users' earlier rows, as logged, that are not among these."""
        earlier = (
            state.earlier.of_users(np.unique(rows["user"]), rows[SHOWN].max()) if self.keeps_rows else {}
        )
        if not earlier:
            return {}
        earlier = take(earlier, np.isin(earlier[IDENTITY], rows[IDENTITY], invert=True))
        logged = {"time": earlier[SHOWN], "day": earlier[LOGGED_DAY]}
        return earlier | logged | self._unknown_outcomes(len(earlier[SHOWN]))

    def _join(
        self, rows: Columns, frames: list[pd.DataFrame], state: State, notices: list[str] | None
    ) -> None:
        """Add the side tables' columns. A frame's own filled cells win, also as the key of a later table."""
        given, starts = [self.reader.overrides(frame) for frame in frames], np.cumsum([0, *map(len, frames)])
        for name, snapshot in self._sides.items():
            side = state.updated.get(name, snapshot)
            joined = side.join(rows[side.key], rows.get(KNOWN_AT, rows["time"]))
            for overrides, start in zip(given, starts, strict=False):
                for column in overrides.keys() & joined.keys():
                    filled, values = overrides[column]
                    joined[column][start + filled] = values
            rows |= joined
        if notices is not None:
            notices += self.reader.notices({name: values for name, (_, values) in given[0].items()})
