"""Columns and clocks that rank a list's rows so well that they may hold an outcome."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import special

from frozen.contracts import Array, Column
from frozen.data.doubt import notice
from frozen.data.layout import declared
from frozen.data.spec import Spec
from frozen.scoring.measure import paired, standard_error
from frozen.scoring.metrics import Lists

SUSPICIOUS_SHARE = 0.2
"""Of the way from the items' popularity to a perfect GAUC."""
ERRORS = 4
CELLS = 16


def find(spec: Spec, sample: pa.Table) -> dict[str, str]:
    """A notice for each suspect, the strongest first, by its name in the blocks. The clock's is `time`."""
    rows = sample.select(["user", "item", "group", "time", "label"]).to_pandas()
    trial = _Trial(rows)

    shares = {}
    headers = {column.name: header for column, header in declared(spec).items()} | {"time": spec.time}
    for column, header in declared(spec).items():
        if not spec.is_trusted(header):
            shares[column.name] = trial.share_closed(_cells(sample, column))
    if not spec.is_trusted(spec.time):
        shares["time"] = max(map(trial.share_closed, _clock_cells(rows)))

    suspects = sorted(
        (name for name in shares if shares[name] > SUSPICIOUS_SHARE), key=lambda name: -shares[name]
    )
    evidence = "predicts the label suspiciously well: alone, it closes {:.0%} of the gap to a perfect GAUC"
    return {name: notice(name, headers[name], evidence.format(shares[name])) for name in suspects}


class _Trial:
    """Rates come from the earlier rows and are tested on the later, or any id would look perfect."""

    def __init__(self, rows: pd.DataFrame) -> None:
        self._label = rows["label"].to_numpy()
        self._early = np.arange(len(rows)) < len(rows) // 2
        late = rows[~self._early]
        self._lists = Lists(late["group"].to_numpy(), late["label"].to_numpy())

        self._overall = (self._label[self._early].sum() + 1) / (self._early.sum() + 2)
        self._popularity = self._logits(rows["item"].to_numpy())
        self._before = self._lists.evaluate(self._popularity)

    def share_closed(self, cells: Array) -> float:
        """Zero unless the gain is clear of the noise."""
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


def _cells(sample: pa.Table, column: Column) -> Array:
    """The column cut into cells, each with its own positive rate."""
    values = sample[column.name]
    if column.kind in ("list", "text"):
        return np.array([hash(tuple(items)) for items in values.to_pylist()])

    x: Array = (pc.list_element(values, 0) if column.kind == "vector" else values).to_numpy()
    if column.kind == "category":
        return x
    return _quantiles(sample["time"].to_numpy() - x if column.kind == "time" else x)


def _clock_cells(rows: pd.DataFrame) -> Iterator[Array]:
    """What a stamp at the action moves: a row's delay in its list, the pause before it, its precision."""
    time = rows["time"]
    yield _quantiles((time - time.groupby(rows["group"]).transform("min")).to_numpy())

    moments = rows.groupby(["user", "time"])
    sizes = moments.size()
    pauses = pd.Series(sizes.index.get_level_values("time"), sizes.index).groupby("user").diff()
    at = moments.ngroup().to_numpy()
    yield _quantiles(pauses.to_numpy()[at])
    yield (time % 1000 == 0).to_numpy()


def _quantiles(x: Array) -> Array:
    """Missing values get a cell of their own."""
    edges = np.sort(x)[:: len(x) // CELLS + 1]
    return np.where(np.isnan(x), -1, np.searchsorted(edges, x))
