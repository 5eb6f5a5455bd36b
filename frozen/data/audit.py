"""What a person should know about frozen data before trusting it, from development rows alone."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from frozen.contracts import Array, Column
from frozen.data.layout import declared
from frozen.data.manifest import ColumnProfile, Profile, Window
from frozen.data.parquet import attach, day_number
from frozen.data.reader import Database, quoted
from frozen.data.spec import Spec
from frozen.data.windows import FOLDS
from frozen.errors import AssayError
from frozen.scoring.metrics import Lists

SAMPLE_ROWS = 40_000
SUSPICIOUS_AUC = 0.8


def check_side_dates(spec: Spec, windows: dict[str, Window]) -> None:
    name, earliest = next(iter(windows.items()))
    for side in spec.sides().values():
        if side.as_of and side.as_of >= earliest.start:
            raise AssayError(
                f"{side.file} is dated {side.as_of} (`as_of`), after the cut-off of {name} at the start of "
                f"{earliest.start}, so it may hold that window's outcomes. Use an earlier copy."
            )


def window_notices(spec: Spec, windows: dict[str, Window]) -> list[str]:
    notices = []
    if spec.folds is None and (folds := len(windows) - 2) < FOLDS:
        notices.append(f"The log is too short for {FOLDS} useful backtest folds, so it has {folds}.")
    if early := [f"{window.overlap:,} in {name}" for name, window in windows.items() if window.overlap]:
        notices.append(
            f"Some rows are stamped before the last row of their history: {', '.join(early)}. "
            "They are kept; `embargo` in the spec leaves a gap."
        )
    return notices


def profile(db: Database, valid: Window, columns: list[Column]) -> Profile:
    history = f"(FROM development WHERE day < {day_number(valid.history_end)})"
    ids = [Column("user", "category", "context"), Column("item", "category", "context")]
    for key in ("user", "item"):
        db.execute(f'CREATE TABLE {key}_rows AS SELECT "{key}", count(*) AS n FROM {history} GROUP BY 1')
    found = {c.name: _column_profile(db, history, valid.history_rows, c) for c in [*ids, *columns]}
    [(positives,)] = db.execute(f"SELECT sum(label) FROM {history}").fetchall()
    return Profile(positive_rate=positives / valid.history_rows, columns=found)


def _column_profile(db: Database, history: str, rows: int, column: Column) -> ColumnProfile:
    name, key = quoted(column.name), column.source
    cells = f"SELECT {name} AS x, 1 AS n FROM {history}"
    if key != "context":
        cells = f'SELECT s.{name} AS x, h.n FROM {key}_rows h JOIN {key}s s USING ("{key}")'
    known = {"category": "x <> 0", "number": "NOT isnan(x)", "list": "len(x) > 0"}[column.kind]
    distinct = "list_unique(flatten(list(x)))" if column.kind == "list" else "count(*)"
    counts = f"SELECT x, sum(n) AS n FROM ({cells}) GROUP BY x"
    [(values, present)] = db.execute(f"SELECT {distinct}, sum(n) FROM ({counts}) WHERE {known}").fetchall()
    return ColumnProfile(distinct=values or 0, missing=1 - (present or 0) / rows)


def column_notices(db: Database, spec: Spec, out: Path) -> list[str]:
    """Side tables that fail to join, and declared columns that look like outcomes."""
    [(rows,)] = db.execute("SELECT count(*) FROM development").fetchall()
    sample = db.sql(f"FROM development WHERE row_id % {rows // SAMPLE_ROWS + 1} = 0").to_arrow_table()
    notices = []
    for source, side in spec.sides().items():
        keys = sample[source].to_numpy()
        matched = pq.read_table(out / f"{source}s.parquet", filters=[(source, "in", np.append(keys, 0))])
        sample = attach(sample, matched)
        if (share := np.isin(keys, matched[source].to_numpy()).mean()) < 0.5:
            notices.append(
                f"{side.file.name} has the {source} of only {share:.0%} of rows. Are the ids spelled alike?"
            )
    for column, header in declared(spec).items():
        auc = _held_out_auc(_cells(sample[column.name], column), sample["label"].to_numpy())
        if auc > SUSPICIOUS_AUC:
            notices.append(
                f"Column {header!r} alone predicts the label suspiciously well (AUC {auc:.2f}). "
                "If it is not known before the impression, take it out of the spec."
            )
    return notices


def _cells(values: pa.ChunkedArray, column: Column) -> Array:
    if column.kind == "list":
        return np.array([hash(tuple(items)) for items in values.to_pylist()])
    x: Array = values.to_numpy()
    if column.kind == "category":
        return x
    return np.searchsorted(np.sort(x)[:: len(x) // 32 + 1], x)


def _held_out_auc(cells: Array, label: Array) -> float:
    """Rates come from every other row and are tested on the rest, or any id would look perfect."""
    distinct, cell = np.unique(cells, return_inverse=True)
    positives = np.bincount(cell[::2], label[::2], len(distinct))
    rate = (positives + label.mean()) / (np.bincount(cell[::2], minlength=len(distinct)) + 1)
    return Lists(np.zeros_like(cell[1::2]), label[1::2]).evaluate(rate[cell[1::2]]).summary()["GAUC"]
