"""A profile of a model's training data, to warn of unseen values and of drift."""

from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pydantic import BaseModel

from frozen.contracts import Array, Columns, Kind, Schema
from frozen.files import write_json
from frozen.kit.grammar.rowwise import entries, stacked

FOLDER = "serving"
LEAD_IN = "lead-in.parquet"
LATEST_SHARE, LATEST_ROWS = 0.2, 100_000
BINS = 10
DRIFT = 0.2
"""The population stability index above which a column has drifted."""
BY_CHANCE = 0.001
HASHED = ("category", "list", "text")


class Histogram(BaseModel):
    """A number's edges or a category's commonest hashes. The last two shares are other and missing."""

    marks: list[float]
    shares: list[float]


class ColumnSummary(BaseModel):
    kind: Kind
    missing: float
    bins: list[Histogram]
    """A histogram of history's latest rows for each of the column's `_views`."""
    cold: float = 0
    """The share of the latest rows whose value the earlier ones lacked."""
    low: float = 0
    high: float = 0
    size: float = 0
    """For a number, its usual range and the median of its magnitude."""


class StoredProfile(BaseModel):
    columns: dict[str, ColumnSummary]
    last_time: int
    last_day: int | None = None


class TrainingProfile:
    """The distribution of each column in training, and every hash that was seen there."""

    def __init__(self, profiles: StoredProfile, values: Columns) -> None:
        self._last_time, self._last_day = profiles.last_time, profiles.last_day
        self._profiles, self._values = profiles.columns, values

    @classmethod
    def load(cls, folder: Path) -> Self:
        with np.load(folder / "known.npz") as values:
            by_name = {name.removeprefix("_"): values[name] for name in values}
        return cls(StoredProfile.model_validate_json((folder / "known.json").read_bytes()), by_name)

    def has(self, name: str, hashes: Array) -> Array:
        """Return whether each hash was seen in that column in training."""
        known = self._values[name]
        if not len(known):
            return np.zeros(len(hashes), bool)
        return np.asarray(known[np.minimum(np.searchsorted(known, hashes), len(known) - 1)] == hashes)

    def learn(self, name: str, hashes: Array) -> None:
        """Count these among the column's known values, if it has such."""
        if name in self._values:
            self._values[name] = np.union1d(self._values[name], hashes)

    def is_of_history(self, rows: Columns, by_whole_days: bool) -> Array:
        """Return which rows are no later than history's last. Where its times were masked, only days tell."""
        is_later = rows["time"] > self._last_time
        if self._last_day is None:
            return np.asarray(~is_later)
        return np.asarray((rows["day"] <= self._last_day) & (by_whole_days | ~is_later))

    def notices(self, rows: Columns, headers: dict[str, str]) -> list[str]:
        """Return a sentence for each of these columns that is mostly unlike anything in history."""
        oddities = {
            name: self._oddity(name, values) for name, values in rows.items() if name in self._profiles
        }
        return [f"Column {headers[name]!r} {oddity}" for name, oddity in oddities.items() if oddity]

    def drifted(self, rows: pd.DataFrame) -> list[str]:
        """Return the columns whose distribution differs from that in history's latest rows."""
        found = []
        for name, profile in self._profiles.items():
            views = zip(_views(rows, name, profile.kind), profile.bins, strict=True)
            has_moved = name not in ("user", "item") and all(_is_unstable(*view) for view in views)
            if has_moved or self._oddity(name, rows[name].to_numpy()):
                found.append(name)
        return found

    def _oddity(self, name: str, values: Array) -> str:
        """Return the end of a sentence on how the values are unlike training's, or else nothing."""
        profile = self._profiles[name]
        if profile.kind == "vector":
            return ""
        filled = entries(values)[1] if profile.kind in HASHED else values[~np.isnan(values)]
        if not len(filled):
            is_odd = profile.missing < 0.05 and len(values) >= 20 and name != "user"
            return "is empty in every row, which it seldom was in training." if is_odd else ""
        if profile.kind in HASHED:
            usual_cold = max(profile.cold, 0.3) if name in ("user", "item") else profile.cold
            return self._unseen(name, filled, usual_cold)
        return _unit_change(filled, profile) if profile.kind == "number" else ""

    def _unseen(self, name: str, hashes: Array, cold: float) -> str:
        is_new = ~self.has(name, hashes)
        if is_new.mean() <= (1 + cold) / 2 or cold ** len(np.unique(hashes[is_new])) > BY_CHANCE:
            return ""
        return "has values that are mostly unseen in training. Are they spelt as in the log, and not renamed?"


def save(history: pa.Table, sides: dict[str, pa.Table], schema: Schema, folder: Path) -> None:
    """Write what `TrainingProfile` loads, and a snapshot of the side tables."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, side in sides.items():
        pq.write_table(side, folder / f"{name}s.parquet")

    split = len(history) - min(int(LATEST_SHARE * len(history)) + 1, LATEST_ROWS)
    latest = history.slice(split).to_pandas()
    kinds: dict[str, Kind] = {"user": "category", "item": "category"}
    kinds |= {column.name: column.kind for column in schema.columns}

    profiles, values = {}, {}
    for name, kind in kinds.items():
        views = _views(latest, name, kind)
        bins = [_histogram(view) for view in views]
        profiles[name] = profile = ColumnSummary(kind=kind, missing=bins[0].shares[-1], bins=bins)
        in_sides = [side[name] for side in sides.values() if name in side.column_names]
        if kind in HASHED:
            values[f"_{name}"] = _distinct([history[name], *in_sides[:1]])
            earlier = _distinct([history[name].slice(0, split), *in_sides[:1]])
            profile.cold = float(np.isin(views[0], earlier, invert=True).mean()) if len(views[0]) else 0
        elif kind == "number":
            _measure(profile, history[name].to_numpy()[:: len(history) // LATEST_ROWS + 1])

    np.savez_compressed(folder / "known.npz", allow_pickle=False, **values)
    last_time, last_day = (pc.max(history[name]).as_py() for name in ("time", "day"))
    write_json(folder / "known.json", StoredProfile(columns=profiles, last_time=last_time, last_day=last_day))


def save_lead_in(feed: pa.Table, folder: Path) -> None:
    """Keep what was fed between history and the window. An export takes it into its aggregates."""
    if len(feed):
        pq.write_table(feed, folder / LEAD_IN)


def _distinct(columns: list[pa.ChunkedArray]) -> Array:
    flat = [pc.list_flatten(column) if pa.types.is_nested(column.type) else column for column in columns]
    return np.unique(np.concatenate([pc.unique(column).to_numpy() for column in flat]))


def _measure(profile: ColumnSummary, values: Array) -> None:
    filled = values[~np.isnan(values)]
    if len(filled):
        profile.low, profile.high = np.quantile(filled, [0.001, 0.999]).tolist()
        profile.size = float(np.median(np.abs(filled)))


def _unit_change(values: Array, profile: ColumnSummary) -> str:
    margin = (profile.high - profile.low) / 2
    is_outside = np.mean((values < profile.low - margin) | (values > profile.high + margin)) > 0.5
    size = np.median(np.abs(values)) if len(values) >= 20 else 0
    is_rescaled = (
        profile.size and size and not 0.05 < size / profile.size < 20 and len(np.unique(values)) >= 10
    )
    if not (is_outside or is_rescaled):
        return ""
    return (
        f"has values that are mostly unseen in training, where they ran from {profile.low:.3g} to "
        f"{profile.high:.3g}. Are they in the same unit?"
    )


def _views(rows: pd.DataFrame, name: str, kind: Kind) -> list[Array]:
    """Return the column as arrays of hashes or numbers. A time gives its age too, and both must drift."""
    values = rows[name].to_numpy()
    if kind == "time":
        return [values, rows["time"].to_numpy() - values]
    if kind == "vector":
        return [stacked(values[:: len(values) // 10_000 + 1]).sum(axis=1)]
    return [entries(values)[1] if kind in ("list", "text") else values]


def _histogram(values: Array) -> Histogram:
    if values.dtype.kind == "f":
        marks = pd.Series(values).quantile(np.arange(1, BINS) / BINS).dropna().unique()
    else:
        marks = pd.Series(values[values != 0]).value_counts().index[: 2 * BINS].to_numpy()
    return Histogram(marks=marks.tolist(), shares=_shares(values, marks).tolist())


def _shares(values: Array, marks: Array) -> Array:
    if values.dtype.kind == "f":
        index = np.where(np.isnan(values), len(marks) + 1, np.searchsorted(marks, values))
    else:
        found = pd.Index(marks.astype(np.int64)).get_indexer(values) % (len(marks) + 1)
        index = np.where(values == 0, len(marks) + 1, found)
    return np.asarray(np.bincount(index, minlength=len(marks) + 2) / max(len(values), 1))


def _is_unstable(values: Array, bins: Histogram) -> bool:
    before, now = np.array(bins.shares) + 0.005, _shares(values, np.array(bins.marks)) + 0.005
    chance = 3 * len(before) / max(len(values), 1)
    return bool((now - before) @ np.log(now / before) > DRIFT + chance)
