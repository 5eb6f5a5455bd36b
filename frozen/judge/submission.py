"""The submission file: `row_id`, the user and item columns, `score`."""

import csv
import math
from pathlib import Path

import pyarrow as pa

from frozen.contracts import Array
from frozen.data.dataset import Dataset
from frozen.data.manifest import Manifest
from frozen.errors import AssayError


def header(manifest: Manifest) -> list[str]:
    return ["row_id", manifest.user_column, manifest.item_column, "score"]


def write(path: Path, columns: list[str], ids: pa.Table, scores: Array) -> None:
    """In file order, with every digit: rounding would create ties."""
    table = ids.select(["row_id", "user", "item"]).append_column("score", pa.array(scores)).sort_by("row_id")
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        for batch in table.to_batches(1 << 16):
            writer.writerows(zip(*(column.to_pylist() for column in batch.columns), strict=True))


def check(path: Path, data: Dataset, window: str) -> int:
    """The organisers' checks. Returns the number of rows."""
    try:
        with path.open(newline="", encoding="utf-8-sig") as file:
            records = [fields for fields in csv.reader(file) if fields]
    except (OSError, UnicodeError, csv.Error) as error:
        raise AssayError(f"cannot read {path}: {error}") from None

    found, *lines = records or [[]]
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


def _problem(fields: list[str], row_id: int, pair: list[str]) -> str | None:
    if len(fields) != 4:
        return f"expected 4 fields, found {len(fields)}"
    if fields[0] != str(row_id):
        return f"row_id must be {row_id}, not {fields[0]!r}"
    if fields[1:3] != pair:
        return f"the user and item must be {pair}, not {fields[1:3]}"
    try:
        finite = math.isfinite(float(fields[3]))
    except ValueError:
        finite = False
    return None if finite else f"the score {fields[3]!r} is not a finite number"
