"""Which rows of a test window an earlier look or retest scored, however the spec reads or names them now.

A row is known by a hash of its user, item and time. Where the spec has changed one of those, it is known by
its date in the same log, or by the same hash with the clock moved to another zone.
"""

import io
from collections.abc import Sequence
from datetime import date, datetime
from pathlib import Path
from typing import Self, TypeVar

import numpy as np
from pydantic import BaseModel, ValidationError

from frozen import journal
from frozen.contracts import Array
from frozen.data.dataset.dataset import Dataset
from frozen.data.dataset.parquet import numpy
from frozen.data.spec.cuts import in_zone, tick
from frozen.errors import AssayError
from frozen.files import write_atomic
from frozen.records.manifest import Manifest
from frozen.records.moment import Moment

ROWS = Path("runs/.looks")
DEVELOPMENT_SAMPLE = 100_000
HOUR_MS = 3_600_000
ZONE_SHIFTS = np.arange(-26 * HOUR_MS, 26 * HOUR_MS + 1, HOUR_MS // 4)
"""Every difference between two zones' clocks."""
SHIFT_SAMPLE = 500
Masks = dict[str, Array]
"""By eval set of the test window."""


class ScoredWindow(BaseModel):
    """A test window's place in its log, and how the spec read that log."""

    name: str
    rows: tuple[int, int]
    """Of the log up to the window's end, and of the window."""
    keys: list[str]
    """The headers of the user, the item and the time. Assay 0.1.0 did not record the last."""
    time_zone: str
    start: Moment
    end: Moment

    @classmethod
    def of(cls, manifest: Manifest) -> Self:
        test = manifest.windows["test"]
        return cls(
            name=manifest.name,
            rows=(manifest.rows, test.rows),
            keys=[manifest.user_column, manifest.item_column, manifest.time_column],
            time_zone=manifest.time_zone,
            start=test.start,
            end=test.end,
        )


class Scoring(BaseModel):
    """One reading of a test window's labels."""

    test: str
    when: datetime
    period: ScoredWindow | None = None
    """None before Assay 0.3.0. It is then in `period_file`."""


S = TypeVar("S", bound=Scoring)


def period_file(home: Path, test: str) -> Path:
    """Return where the period of a look that was logged without one is kept."""
    return home / ROWS / f"{test}.json"


def read_log(home: Path, file: Path, kind: type[S]) -> list[S]:
    try:
        return sorted(map(kind.model_validate_json, journal.read(home, file)), key=lambda each: each.when)
    except ValidationError:
        raise AssayError(f"{file} is damaged, so the test window stays sealed") from None


def save_rows(home: Path, test: str, scored: Array, development: Array) -> None:
    """Save the scored rows' hashes, and the lowest development ones, which are a fair sample."""
    content = io.BytesIO()
    np.savez(content, scored=scored, development=np.sort(development)[:DEVELOPMENT_SAMPLE])
    write_atomic(home / ROWS / f"{test}.npz", content.getvalue())


def remember_rows(home: Path, data: Dataset) -> None:
    if not (home / ROWS / f"{data.manifest.test_key}.npz").exists():
        scored = np.concatenate([data.identities(eval_set) for eval_set in data.eval_sets("test")])
        save_rows(home, data.manifest.test_key, scored, data.development_identities())


def compare(home: Path, data: Dataset, earlier: Sequence[Scoring]) -> dict[str, tuple[Masks, float]]:
    """Return, by each earlier window's key, which of our rows were in it, and the share before it."""
    periods = {each.test: each.period for each in earlier}
    ours = {eval_set: data.identities(eval_set) for eval_set in data.eval_sets("test")} if periods else {}
    return {
        test: _compare(home, data, ours, test, period or _recorded_period(home, test))
        for test, period in periods.items()
    }


def _recorded_period(home: Path, test: str) -> ScoredWindow | None:
    file = period_file(home, test)
    return ScoredWindow.model_validate_json(file.read_bytes()) if file.exists() else None


def _compare(
    home: Path, data: Dataset, ours: Masks, test: str, period: ScoredWindow | None
) -> tuple[Masks, float]:
    if test == data.manifest.test_key:
        return {eval_set: np.ones(len(rows), bool) for eval_set, rows in ours.items()}, 0

    file = home / ROWS / f"{test}.npz"
    scored, learnt_from = {eval_set: np.zeros(len(rows), bool) for eval_set, rows in ours.items()}, 0.0
    if file.exists():
        with np.load(file) as stored:
            theirs, development = stored["scored"], stored["development"]
        scored = {eval_set: np.isin(rows, theirs) for eval_set, rows in ours.items()}
        learnt_from = _share_among(ours["test"], development)

        may_be_in_another_zone = period is None or period.time_zone != data.manifest.time_zone
        for shift in _zone_shifts(data, theirs) if may_be_in_another_zone else []:
            for eval_set in scored:
                scored[eval_set] |= np.isin(data.identities(eval_set, shift), theirs)

    if period and _goes_by_dates(period, ScoredWindow.of(data.manifest), has_hashes=file.exists()):
        for eval_set in scored:
            scored[eval_set] |= _before(data, eval_set, period.end) & ~_before(data, eval_set, period.start)
        learnt_from = max(learnt_from, float(_before(data, "test", period.start).mean()))
    return scored, learnt_from


def _share_among(rows: Array, development: Array) -> float:
    is_sample = len(development) == DEVELOPMENT_SAMPLE
    comparable = rows[rows <= development[-1]] if is_sample else rows
    return float(np.isin(comparable, development).sum() / max(len(comparable), 1))


def _goes_by_dates(theirs: ScoredWindow, ours: ScoredWindow, has_hashes: bool) -> bool:
    """Return whether it is the same log, and its rows may not have the hashes that they had."""
    if theirs.name != ours.name:
        return False
    is_read_otherwise = (theirs.keys, theirs.time_zone) != (ours.keys, ours.time_zone)
    # As many rows in the log and the window are the same rows, however they are now spelt.
    return is_read_otherwise or theirs.rows == ours.rows or not has_hashes


def _zone_shifts(data: Dataset, theirs: Array) -> list[int]:
    """Return the shifts of our clock that make most of our rows theirs, if any does."""
    step = data.manifest.windows["test"].rows // SHIFT_SAMPLE + 1
    shifted = data.identities("test", ZONE_SHIFTS[:, None], slice(None, None, step))
    shares = np.isin(shifted, theirs).mean(axis=1)
    best = int(ZONE_SHIFTS[shares.argmax()])
    if best == 0 or shares.max() < 1 / 3:
        return []
    return [best - HOUR_MS, best, best + HOUR_MS]  # daylight saving may begin or end within the window


def _before(data: Dataset, eval_set: str, cut: date) -> Array:
    """Return which rows come before another freeze's cut, read by the clock on the wall."""
    if isinstance(cut, datetime):
        moment = in_zone(cut.replace(tzinfo=None), data.manifest.time_zone)
        return np.asarray(data.logged_times(eval_set) < tick(moment))
    return np.asarray(numpy(data.rows(eval_set, ["day"])["day"]) < tick(cut))
