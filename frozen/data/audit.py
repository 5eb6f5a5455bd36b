"""Notices about a dataset's windows and columns, from development rows alone."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from frozen.contracts import Array, Column
from frozen.data.cuts import day_of
from frozen.data.database import Database, one_value
from frozen.data.layout import declared
from frozen.data.manifest import Window
from frozen.data.parquet import attach, side_rows
from frozen.data.spec import Spec
from frozen.data.windows import FOLDS
from frozen.errors import AssayError
from frozen.scoring.metrics import Lists

SAMPLE_ROWS = 40_000
SAMPLE_CELLS = 20_000_000
SUSPICIOUS_AUC = 0.8


def check_side_dates(spec: Spec, windows: dict[str, Window]) -> None:
    name, earliest = next(iter(windows.items()))
    for side in spec.sides().values():
        if side.as_of and not side.valid_from and side.as_of >= day_of(earliest.start):
            raise AssayError(
                f"{side.file} is dated {side.as_of} (`as_of`), after the cut-off of {name} at the start of "
                f"{earliest.start}, so it may hold that window's outcomes. Use an earlier copy."
            )


def window_notices(spec: Spec, windows: dict[str, Window]) -> list[str]:
    notices = []
    folds = len(windows) - 2
    if spec.folds is None and folds < FOLDS:
        notices.append(f"The log is too short for {FOLDS} useful backtest folds, so it has {folds}.")

    early = [f"{window.overlap:,} in {name}" for name, window in windows.items() if window.overlap]
    if early:
        notices.append(
            f"Some rows are stamped before the last row of their history: {', '.join(early)}. "
            "They are kept; `embargo` in the spec leaves a gap."
        )
    return notices


def column_notices(db: Database, spec: Spec, out: Path, width: int) -> list[str]:
    """Side tables that fail to join, and declared columns that look wrong. A row holds `width` numbers."""
    rows = one_value(db, "SELECT count(*) FROM development")
    thinning = rows // min(SAMPLE_ROWS, SAMPLE_CELLS // width) + 1
    sample = db.sql(f"FROM development WHERE row_id % {thinning} = 0").to_arrow_table()

    notices = []
    for source, side in spec.sides().items():
        keys = np.append(sample[source].to_numpy(), 0)
        matched = pq.read_table(out / f"{source}s.parquet", filters=[(source, "in", keys)])
        share = np.mean(side_rows(sample, matched) > 0)
        if share < 0.5:
            early = ", and does `valid_from` go back far enough" if side.valid_from else ""
            notices.append(
                f"{side.file.name} has the {source} of only {share:.0%} of rows. "
                f"Are the ids spelled alike (123 is not 123.0){early}?"
            )
        sample = attach(sample, matched)

    label = sample["label"].to_numpy()
    for column, header in declared(spec).items():
        auc = _held_out_auc(_cells(sample, column), label)
        if auc > SUSPICIOUS_AUC:
            notices.append(
                f"Column {header!r} alone predicts the label suspiciously well (AUC {auc:.2f}). "
                "If it is not known before the impression, take it out of the spec."
            )
        if column.kind == "list" and pc.max(pc.list_value_length(sample[column.name])).as_py() == 1:
            notices.append(
                f"The list {header!r} never has more than one item. If its items are separated by something "
                "other than commas, bars or semicolons, set `list_separator` in the spec."
            )
    return notices


def _cells(sample: pa.Table, column: Column) -> Array:
    """The column cut into cells, each with its own positive rate."""
    values = sample[column.name]
    if column.kind in ("list", "text"):
        return np.array([hash(tuple(items)) for items in values.to_pylist()])

    x: Array = (pc.list_element(values, 0) if column.kind == "vector" else values).to_numpy()
    if column.kind == "category":
        return x
    if column.kind == "time":
        x = sample["time"].to_numpy() - x
    return np.searchsorted(np.sort(x)[:: len(x) // 32 + 1], x)


def _held_out_auc(cells: Array, label: Array) -> float:
    """Rates come from every other row and are tested on the rest, or any id would look perfect."""
    distinct, cell = np.unique(cells, return_inverse=True)
    positives = np.bincount(cell[::2], label[::2], len(distinct))
    rate = (positives + label.mean()) / (np.bincount(cell[::2], minlength=len(distinct)) + 1)
    return Lists(np.zeros_like(cell[1::2]), label[1::2]).evaluate(rate[cell[1::2]]).summary()["GAUC"]
