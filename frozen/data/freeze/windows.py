"""Where the windows lie: validation and test from the spec, and the backtest folds before them."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np

from frozen.contracts import Array
from frozen.data.dataset.eval_sets import eval_set
from frozen.data.dataset.manifest import FOLDS
from frozen.data.freeze import lateness
from frozen.data.read.database import connect
from frozen.data.read.log import Log
from frozen.data.read.order import list_key
from frozen.data.read.sql import Database
from frozen.data.spec.cuts import (
    DAY,
    EPOCH,
    MINUTE_MS,
    RelativeCut,
    between,
    clock,
    clock_change,
    in_zone,
    tick,
)
from frozen.data.spec.spec import NEEDS_NEGATIVES, Spec
from frozen.errors import AssayError
from frozen.records.manifest import Window

MIN_HISTORY_SHARE = 0.4
"""A fold fitted on less of the training rows than this would rank models as a smaller log does."""
MIN_MIXED_LISTS = 50
MILLISECOND = timedelta(milliseconds=1)


@dataclass(frozen=True)
class Boundaries:
    """The spec's cuts as this log makes them: all dates or, if any needs a time of day, all moments."""

    folds: list[date] | None
    valid: date
    test: date
    end: date | None


def settle_cuts(spec: Spec, log: Log) -> Boundaries:
    cuts = [cut for cut in spec.cuts() if not isinstance(cut, RelativeCut)]
    for cut in cuts:
        _check_one_reading(cut, spec.time_zone)
    if spec.is_relative():
        last_day, last_ms = log.last()
        last_time = datetime.fromtimestamp(last_ms / 1000, ZoneInfo(spec.time_zone))
        cuts = [
            cut.before(last_day, last_time) if isinstance(cut, RelativeCut) else cut for cut in spec.cuts()
        ]

    if spec.embargo % DAY or any(isinstance(cut, datetime) for cut in cuts):
        cuts = [in_zone(cut, spec.time_zone) for cut in cuts]
    if any(tick(earlier) >= tick(later) for earlier, later in pairwise(cuts)):
        meant = ", ".join(map(str, cuts))
        raise AssayError(
            f"dates must rise: each of folds, then split.valid, split.test and split.end. Here: {meant}"
        )

    for cut in cuts:
        _check_rows_fall_clearly(cut, log)

    count = len(spec.folds or [])
    folds = None if spec.folds is None else cuts[:count]
    return Boundaries(
        folds, valid=cuts[count], test=cuts[count + 1], end=cuts[-1] if spec.split.end else None
    )


def _check_one_reading(cut: date, zone: str) -> None:
    """Raise if a cut is inside an hour that the clocks repeat or skip. Its very start is clear."""
    if not isinstance(cut, datetime) or cut.tzinfo:
        return
    change = clock_change(cut, zone)
    if change and clock_change(cut - MILLISECOND, zone):
        fault = "comes twice" if change > timedelta(0) else "never comes"
        raise AssayError(
            f"{cut} {fault} in {zone}, because the clocks change then. Move that date of `split` or `folds` "
            f"out of the hour, or give its offset, as in {in_zone(cut, zone)}."
        )


def _check_rows_fall_clearly(cut: date, log: Log) -> None:
    """Raise if a cut lies between the two moments that a row's time, in a repeated hour, may mean."""
    if not isinstance(cut, datetime):
        return
    zone = log.spec.time_zone
    moments = (cut.astimezone(UTC) - MILLISECOND, cut.astimezone(UTC))
    repeated = min(clock_change(moment.astimezone(ZoneInfo(zone)), zone) for moment in moments)

    # Such a row is read as the later moment.
    if repeated and log.has_local_times(tick(cut), tick(cut) + repeated // MILLISECOND):
        raise AssayError(
            f"The cut at {cut} is in the hour that {zone} repeats, and the log's times there have no zone, "
            "so its rows could lie on either side. Move that date of `split` or `folds` out of the hour, or "
            "write the log's times with their offsets."
        )


def test_start(spec: Spec) -> date:
    """Return where the spec's test window begins, as the log stands now."""
    with connect(spec.time_zone) as db:
        return settle_cuts(spec, Log(db, spec, spec.log)).test


class WindowCutter:
    """Cuts a typed log into windows, and counts what falls in each. A step is a day or a minute."""

    def __init__(self, db: Database, spec: Spec, cuts: Boundaries) -> None:
        self.db = db
        self.spec = spec
        self.cuts = cuts
        self._step = MINUTE_MS if isinstance(cuts.valid, datetime) else 1

        steps = f"floor({clock(cuts.valid)} / {self._step})::BIGINT * {self._step}"
        filled = db.execute(f"SELECT {steps}, count(*) FROM log GROUP BY 1 ORDER BY 1").fetchall()
        if not filled:
            raise AssayError(f"The log has no rows: {spec.log[0]}")
        self._ticks, self._counts = np.array(filled).T

    def windows(self) -> dict[str, Window]:
        cuts = self.cuts
        valid = self._checked("valid", self.measure("valid", cuts.valid, cuts.test))
        end = cuts.end or self._cut_at(self._ticks[-1] + self._step)
        test = self._checked("test", self.measure("test", cuts.test, self._ripe_end(end)))

        folds = self._derived_folds() if cuts.folds is None else self._folds(cuts.folds)
        checked = {name: self._checked(name, fold) for name, fold in folds.items()}
        return checked | {"valid": valid, "test": test}

    def measure(self, name: str, start: date, end: date, table: str = "log") -> Window:
        sealed = eval_set(name).is_sealed
        cut = self.cuts.valid if sealed and not self.spec.refit else start
        history_end = self._cut_at(tick(cut) - self._embargo_ticks())
        history = f"SELECT count(*), coalesce(max(_clock), 0) FROM log WHERE {between(None, history_end)}"
        [(history_rows, latest)] = self.db.execute(history).fetchall()

        mixed = "NULL" if sealed else "min(label) < max(label)"
        each_list = f"""SELECT any_value(raw_user) FILTER (NOT _anonymous) AS owner, count(*) AS size,
                               count_if(_clock < {latest}) AS early, ({mixed})::INT AS mixed
                        FROM {table} WHERE {between(start, end)} GROUP BY {list_key(self.spec)}"""
        totals = (
            f"SELECT sum(size), count(DISTINCT owner), count(*), sum(mixed), sum(early) FROM ({each_list})"
        )
        [(rows, users, lists, mixed_lists, overlap)] = self.db.execute(totals).fetchall()
        return Window(
            start=start,
            end=end,
            history_end=history_end,
            rows=rows or 0,
            users=users,
            lists=lists,
            mixed_lists=mixed_lists,
            history_rows=history_rows,
            overlap=overlap or 0,
        )

    def _ripe_end(self, end: date) -> date:
        """Return the end without the rows whose late label may be still on its way."""
        ripe, zone = lateness.ripe_until(self.db, self.spec, self.cuts.test), ZoneInfo(self.spec.time_zone)
        if ripe is None:
            return end
        # A day counts as ripe once its middle is.
        middle = datetime.fromtimestamp(ripe / 1000, zone) + DAY / 2
        ticks = tick(middle.date()) if self._step == 1 else (ripe // MINUTE_MS + 1) * MINUTE_MS
        if ticks <= tick(self.cuts.test):
            raise AssayError(
                f"{self.spec.label.column!r} arrives so late that only rows before {self._cut_at(ticks)} are "
                "ripe, and the test window has none. Move `split` back, or export the log later."
            )
        return self._cut_at(min(ticks, tick(end)))

    def _embargo_ticks(self) -> int:
        return self.spec.embargo // (DAY if self._step == 1 else MILLISECOND)

    def _cut_at(self, ticks: int) -> date:
        if self._step == 1:
            return EPOCH + int(ticks) * DAY
        return datetime.fromtimestamp(ticks / 1000, ZoneInfo(self.spec.time_zone))

    def _folds(self, starts: list[date]) -> dict[str, Window]:
        spans = enumerate(pairwise([*starts, self.cuts.valid]), 1)
        return {f"fold{number}": self.measure("fold", start, end) for number, (start, end) in spans}

    def _derived_folds(self) -> dict[str, Window]:
        """Return as many useful folds as fit, up to three. Steps with no rows do not count."""
        before = self._ticks < tick(self.cuts.valid)
        seen = np.cumsum(self._counts[before])
        enough_history = self._ticks[np.searchsorted(seen, MIN_HISTORY_SHARE * seen[-1])]
        free = before & (self._ticks > enough_history + self._embargo_ticks())
        valid_length = int(np.sum(~before & (self._ticks < tick(self.cuts.test))))

        for count in range(min(FOLDS, free.sum()), 0, -1):
            # Each is as long as validation where there is room. If one is then thin, all get equal rows.
            latest = self._ticks[free][-FOLDS * max(valid_length, 1) :]
            by_length = latest[len(latest) * np.arange(count) // count]
            for starts in (by_length, _by_rows(self._ticks[free], self._counts[free], count)):
                if len(set(starts)) < count:
                    continue
                folds = self._folds([self._cut_at(start) for start in starts])
                if all((fold.mixed_lists or 0) >= MIN_MIXED_LISTS for fold in folds.values()):
                    return folds
        return {}

    def _checked(self, name: str, window: Window) -> Window:
        first, last = self._cut_at(self._ticks[0]), self._cut_at(self._ticks[-1])
        check = f"The log runs from {first} to {last}; check `split`, `folds` and `embargo`."
        if not window.rows:
            raise AssayError(f"The {name} window, from {window.start}, is empty. {check}")
        if not window.history_rows:
            raise AssayError(
                f"The training window is empty: {name} has no history before {window.history_end}. {check}"
            )
        if window.mixed_lists == 0:
            owner = "list" if self.spec.group else "user"
            raise AssayError(
                f"No {owner} in the {name} window, from {window.start}, has both labels, so no ranking "
                f"is better than another. {self._why_one_label(window)}"
            )
        return window

    def _why_one_label(self, window: Window) -> str:
        development = f"SELECT min(label), max(label) FROM log WHERE {between(None, self.cuts.test)}"
        [(lowest, highest)] = self.db.execute(development).fetchall()
        if lowest == 1:
            return f"Every row is a positive. {NEEDS_NEGATIVES}"
        if highest == 0:
            return "No row is a positive: check `label` in the spec."
        if window.lists == window.rows and self.spec.group:
            return (
                f"Its lists have one row each, so there is nothing to order: {self.spec.group!r} differs on "
                "every row of a user. Name as `group` a column that the items of one request share, or leave "
                "out `group` and `position` to rank all of a user's rows together."
            )
        if window.lists == window.rows:
            return (
                "Its lists have one row each, since no user has a second. Check `user`, or widen the window."
            )
        return "Check `label` in the spec, or widen the window."


def _by_rows(ticks: Array, counts: Array, parts: int) -> Array:
    """Return where to begin each of so many parts with about equal numbers of rows."""
    rows_before = np.cumsum(counts) - counts
    targets = counts.sum() * np.arange(parts) / parts
    starts: Array = ticks[np.abs(rows_before[:, None] - targets).argmin(axis=0)]
    return starts
