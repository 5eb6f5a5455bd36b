"""Columns and clocks that rank a list's rows so well that they may hold an outcome."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import special

from frozen.contracts import Array, Column
from frozen.data.audit.notices import notice, repeats_notice
from frozen.data.spec.columns import LOGGED_AT
from frozen.data.spec.layout import declared
from frozen.data.spec.spec import Spec
from frozen.scoring.measure import paired, standard_error
from frozen.scoring.metrics import Lists

SUSPICIOUS_SHARE = 0.2
"""The share of the gap from popularity to a perfect GAUC that a suspect closes alone."""
ERRORS = 4
CELLS = 16
SCREENED_ROWS, TRIED_COMPONENTS = 5000, 3
FEW_LATER = 0.01
"""The share of rows that may come before their time of publication, as after a correction."""


def trusted(spec: Spec, sample: pa.Table) -> list[str]:
    """Return what can never be a suspect, by its name in the blocks. The clock's is `time`."""
    names = [
        column.name
        for column, header in declared(spec).items()
        if spec.is_trusted(header) or _is_dated_earlier(spec, sample, column)
    ]
    return [*names, "time"] if spec.is_trusted(spec.time) else names


def find(spec: Spec, sample: pa.Table, trusted: list[str], repeats_leak: bool) -> dict[str, str]:
    """Return a notice for each suspect, the strongest first, by its name in the blocks.

    With `repeats_leak`, the log keeps repeats that give the label away, and the clock is what shows them.
    """
    rows = sample.select(["user", "item", "group", "time", "label"]).to_pandas()
    holdout = _Holdout(rows)

    shares = {}
    headers = {column.name: header for column, header in declared(spec).items()} | {"time": spec.time}
    for column in declared(spec):
        if column.name not in trusted:
            shares[column.name] = max(
                map(holdout.share_closed, _binnings(sample, column, holdout.early_labels))
            )
    if "time" not in trusted:
        shares["time"] = max(map(holdout.share_closed, _clock_binnings(rows)))

    suspects = sorted(
        (name for name in shares if shares[name] > SUSPICIOUS_SHARE), key=lambda name: -shares[name]
    )
    evidence = "predicts the label suspiciously well: alone, it closes {:.0%} of the gap to a perfect GAUC"
    notices = {name: notice(name, headers[name], evidence.format(shares[name])) for name in suspects}
    if repeats_leak and "time" not in trusted:
        notices.setdefault("time", repeats_notice(spec.time))
    return notices


def _is_dated_earlier(spec: Spec, sample: pa.Table, column: Column) -> bool:
    """Return whether this is a side column that was settled before the rows that get it."""
    side = spec.sides().get(column.side or "")
    if side is None:
        return False
    if side.as_of or side.valid_from:
        return True
    if column.kind != "time":
        return False

    # A time of publication dates itself. A time of the last click is later than most of its rows.
    logged_at = sample[LOGGED_AT if LOGGED_AT in sample.column_names else "time"].to_numpy()
    age = logged_at - sample[column.name].to_numpy()
    return bool((age < 0).sum() < FEW_LATER * (age > 0).sum())


class _Holdout:
    """Tests a column's target encoding, from the earlier half of the rows, on the later half.

    On the rows that it came from, any id would look perfect.
    """

    def __init__(self, rows: pd.DataFrame) -> None:
        self._label = rows["label"].to_numpy()
        self._early = np.arange(len(rows)) < len(rows) // 2
        self.early_labels: Array = self._label[self._early]
        late = rows[~self._early]
        self._lists = Lists(late["group"].to_numpy(), late["label"].to_numpy())

        self._overall = (self._label[self._early].sum() + 1) / (self._early.sum() + 2)
        self._popularity = self._logits(rows["item"].to_numpy())
        self._before = self._lists.evaluate(self._popularity)

    def share_closed(self, cells: Array) -> float:
        """Return the share of the gap from popularity to a perfect GAUC that the cells clearly close."""
        logits = self._logits(cells)
        # On an item's own column, the two would count one thing twice.
        after = max(
            map(self._lists.evaluate, (logits, logits + self._popularity)), key=lambda found: found.primary
        )
        gain = after.primary - self._before.primary
        if gain <= ERRORS * standard_error(paired(after, self._before)):
            return 0
        start = self._before.summary()["GAUC"]
        return (after.summary()["GAUC"] - start) / max(1 - start, 1e-9)

    def _logits(self, cells: Array) -> Array:
        cell = pd.factorize(cells)[0]
        positives, rows = np.bincount(cell, self._label * self._early), np.bincount(cell, self._early)
        rate = (positives + 10 * self._overall) / (rows + 10)
        return np.asarray(special.logit(rate)[cell[~self._early]])


def _binnings(sample: pa.Table, column: Column, early_labels: Array) -> Iterator[Array]:
    """Yield ways to cut the column into cells, each with its own positive rate."""
    values = sample[column.name].combine_chunks()
    match column.kind:
        case "category":
            yield values.to_numpy()
        case "number":
            yield _quantiles(values.to_numpy())
        case "time":
            yield _quantiles(sample["time"].to_numpy() - values.to_numpy())
        case "list" | "text":
            yield np.array([hash(tuple(items)) for items in values.to_pylist()])
            yield _quantiles(pc.list_value_length(values).to_numpy())
            yield _strongest_entries(values, early_labels)
        case "vector":
            components = values.flatten().to_numpy().reshape(len(values), -1).T
            yield from map(_quantiles, _strongest_components(components, early_labels))


def _strongest_entries(lists: pa.Array, early_labels: Array) -> Array:
    """Return, for each row, which of its words or entries moves the early rows' label most, if any does."""
    row, entry = pc.list_parent_indices(lists).to_numpy(), pd.factorize(lists.flatten().to_numpy())[0]
    is_early = row < len(early_labels)
    strength = _chi_squares(entry[is_early], early_labels[row[is_early]], early_labels.mean(), len(entry))

    rank = np.argsort(np.argsort(strength, kind="stable")) + 1
    cells = np.zeros(len(lists), np.int64)
    np.maximum.at(cells, row, np.where(strength > ERRORS**2, rank, 0)[entry])
    return cells


def _strongest_components(components: Array, early_labels: Array) -> Array:
    """Return the few components of a vector whose quantiles move the early rows' label most."""
    labels = early_labels[:SCREENED_ROWS]
    strength = [
        _chi_squares(_quantiles(values[: len(labels)]) + 1, labels, labels.mean(), CELLS).sum()
        for values in components
    ]
    return np.asarray(components[np.argsort(strength)[-TRIED_COMPONENTS:]])


def _chi_squares(cell: Array, label: Array, rate: float, cells: int) -> Array:
    """Return the squared number of standard errors by which each cell's positive rate differs from `rate`."""
    excess, rows = np.bincount(cell, label - rate, cells), np.bincount(cell, minlength=cells)
    return np.asarray(excess**2 / (rows * rate * (1 - rate) + 1))


def _clock_binnings(rows: pd.DataFrame) -> Iterator[Array]:
    """Yield bins of what a stamp at the action moves: the delay in the list, the pause, the precision."""
    time = rows["time"]
    yield _quantiles((time - time.groupby(rows["group"]).transform("min")).to_numpy())

    moments = rows.groupby(["user", "time"])
    sizes = moments.size()
    pauses = pd.Series(sizes.index.get_level_values("time"), sizes.index).groupby("user").diff()
    at = moments.ngroup().to_numpy()
    yield _quantiles(pauses.to_numpy()[at])
    yield (time % 1000 == 0).to_numpy()


def _quantiles(x: Array) -> Array:
    """Return each value's quantile bin. Missing values get a bin of their own."""
    edges = np.sort(x)[:: len(x) // CELLS + 1]
    return np.where(np.isnan(x), -1, np.searchsorted(edges, x))
