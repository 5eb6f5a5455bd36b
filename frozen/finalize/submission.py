"""The submission file: `row_id`, the user and item columns, `score`."""

import csv
import math
from pathlib import Path

import numpy as np
import pyarrow as pa

from frozen.contracts import Array
from frozen.data.dataset.dataset import Dataset
from frozen.data.read.ids import is_spelling_of
from frozen.errors import AssayError
from frozen.records.manifest import Manifest


def header(manifest: Manifest) -> list[str]:
    return ["row_id", manifest.user_column, manifest.item_column, "score"]


def write(path: Path, columns: list[str], ids: pa.Table, scores: Array) -> None:
    """Write the scores in file order, with every digit: rounding would create ties."""
    table = ids.select(["row_id", "user", "item"]).append_column("score", pa.array(scores)).sort_by("row_id")
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        for batch in table.to_batches(1 << 16):
            writer.writerows(zip(*(column.to_pylist() for column in batch.columns), strict=True))


def check(path: Path, data: Dataset, window: str) -> int:
    """Run the organisers' checks, and return the number of rows."""
    found, *lines = _records(path)
    wanted = header(data.manifest)
    if found != wanted:
        raise AssayError(f"{path.name}: the header must be {','.join(wanted)}, not {','.join(found)[:200]}")

    ids = data.ids(window).sort_by("row_id")
    pairs = zip(ids["user"].to_pylist(), ids["item"].to_pylist(), strict=True)
    for row_id, (fields, pair) in enumerate(zip(lines, pairs, strict=False)):
        problem = _problem(fields, row_id, list(pair))
        if problem:
            raise AssayError(f"{path.name} line {row_id + 2}: {problem}")
    if len(lines) != len(ids):
        raise AssayError(f"{path.name} has {len(lines):,} rows, but the {window} window has {len(ids):,}")
    return len(lines)


def read(path: Path, data: Dataset, window: str) -> Array:
    """Return a file's scores in the order of the window's rows, whatever its own order."""
    found, *lines = _records(path)
    wanted = header(data.manifest)
    for name in wanted:
        if name not in found:
            raise AssayError(f"{path.name} has no column {name!r}. It needs {', '.join(wanted)}")

    ids = data.ids(window)
    in_file_order = ids.sort_by("row_id")
    pairs = list(zip(in_file_order["user"].to_pylist(), in_file_order["item"].to_pylist(), strict=True))
    places, scores = [found.index(name) for name in wanted], np.full(len(ids), np.nan)
    for number, line in enumerate(lines, 2):
        fields = [line[at] for at in places if at < len(line)]
        row_id = int(fields[0]) if fields and fields[0].isdecimal() and len(fields[0]) < 19 else -1
        if not 0 <= row_id < len(ids):
            problem: str | None = f"row_id must be from 0 to {len(ids) - 1:,}, for the {window} window"
        elif not np.isnan(scores[row_id]):
            problem = f"row_id {row_id} comes twice"
        else:
            problem = _problem(fields, row_id, list(pairs[row_id]))
        if problem:
            raise AssayError(f"{path.name} line {number}: {problem}")
        scores[row_id] = float(fields[3])

    missing = np.flatnonzero(np.isnan(scores))
    if len(missing):
        raise AssayError(
            f"{path.name} has no score for {len(missing):,} of the {window} window's {len(ids):,} rows, "
            f"such as row_id {missing[0]}"
        )
    return np.asarray(scores[ids["row_id"].to_numpy()])


def _records(path: Path) -> list[list[str]]:
    """Return the header, and then each row."""
    try:
        with path.open(newline="", encoding="utf-8-sig") as file:
            return [fields for fields in csv.reader(file) if fields] or [[]]
    except (OSError, UnicodeError, csv.Error) as error:
        raise AssayError(f"cannot read {path}: {error}") from None


def _problem(fields: list[str], row_id: int, pair: list[str]) -> str | None:
    if len(fields) != 4:
        return f"expected 4 fields, found {len(fields)}"
    if fields[0] != str(row_id):
        return f"row_id must be {row_id}, not {fields[0]!r}"
    if not all(map(is_spelling_of, fields[1:3], pair)):
        return f"the user and item must be {pair}, not {fields[1:3]}"
    try:
        finite = math.isfinite(float(fields[3]))
    except ValueError:
        finite = False
    return None if finite else f"the score {fields[3]!r} is not a finite number"
