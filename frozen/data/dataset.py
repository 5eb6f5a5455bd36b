"""The dataset that a freeze wrote, window by window.

Every stage imports this, so it loads neither DuckDB nor pandas.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from frozen.contracts import KEYS, Array, Schema
from frozen.data.manifest import Manifest, Window
from frozen.data.parquet import (
    KNOWN_AT,
    LOGGED_AT,
    VALID_FROM,
    attach,
    numpy,
    read_span,
    rows_file,
    sealed_file,
)
from frozen.errors import AssayError
from frozen.files import sha256_file
from frozen.scoring.metrics import Lists


@dataclass(frozen=True)
class Truth:
    """What scoring needs to know about a window, aligned with its rows."""

    user: Array
    group: Array
    label: Array
    row_id: Array
    """The position within the window, in file order."""
    incumbent: Array | None


class Dataset:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.manifest = Manifest.model_validate_json((path / "manifest.json").read_bytes())
        except (OSError, ValueError):
            raise AssayError(
                f"{path / 'manifest.json'} is missing or damaged. Freeze the log again."
            ) from None
        manifest = self.manifest
        self.schema = Schema(
            tuple(manifest.columns), manifest.outcomes, manifest.time_zone, manifest.together, manifest.k
        )
        self.folds = [name for name in self.manifest.windows if name.startswith("fold")]

    def verify(self) -> None:
        for name, recorded in self.manifest.files.items():
            if not (self.path / name).is_file() or sha256_file(self.path / name) != recorded:
                raise AssayError(f"The frozen file {self.path / name} differs from its recorded hash.")

    def surfaces(self, window: str) -> list[str]:
        """The sets of rows that a model fitted for `window` is scored on."""
        return [window, *(name for name in self.manifest.random_windows if name == f"{window}-random")]

    def history(self, window: str, columns: Sequence[str] | None = None) -> pa.Table:
        """Labelled rows before the cut-off. `columns` may also name `row_id`, a key for file order."""
        default = [*KEYS, *self.schema.names(), "label", *self.schema.outcomes]
        columns = _chosen(columns or default, [*default, "row_id"])
        return self._read("development.parquet", columns, None, self._window(window).history_end)

    def rows(self, window: str, columns: Sequence[str] | None = None) -> pa.Table:
        """The rows to score. No choice of `columns` yields an outcome."""
        default = [*KEYS, *self.schema.names()]
        return self._span(window, _chosen(columns or default, default))

    def truth(self, window: str) -> Truth:
        sealed = sealed_file(window)
        names = ["user", "group", "row_id"] + ["incumbent"] * self.manifest.has_incumbent
        table = self._span(window, names if sealed else [*names, "label"])
        labels = pq.ParquetFile(self.path / sealed).read() if sealed else table
        found = {name: numpy(table[name]) for name in names}
        row_id = _ranks(found["row_id"])
        return Truth(found["user"], found["group"], numpy(labels["label"]), row_id, found.get("incumbent"))

    def lists(self, window: str, keep: Array | slice = slice(None)) -> Lists:
        """The window's labelled lists, or those of the rows in `keep`, ready to measure scores on."""
        truth = self.truth(window)
        return Lists(
            (truth.user if self.manifest.resampled == "user" else truth.group)[keep],
            truth.label[keep],
            truth.group[keep],
            k=self.manifest.k,
            ties=self.manifest.ties,
            row_id=truth.row_id[keep],
            relevance=min(self._window(window).history_rows / self._window("valid").history_rows, 1) ** 2,
        )

    def identities(self, window: str) -> Array:
        """A hash of each row's user, item and logged time, by which it is known again in another freeze."""
        return self._identities(rows_file(window), self._window(window).start, self._window(window).end)

    def development_identities(self) -> Array:
        return self._identities("development.parquet", None, self._window("test").start)

    def ids(self, window: str) -> pa.Table:
        """Each row's id, and its user and item as the log spells them."""
        table = self._span(window, ["row_id", "raw_user", "raw_item"])
        row_id = _ranks(numpy(table["row_id"]))
        return pa.table({"row_id": row_id, "user": table["raw_user"], "item": table["raw_item"]})

    def _identities(self, file: str, start: date | None, end: date) -> Array:
        names = ["user", "item", LOGGED_AT if self.manifest.time_is == "acted" else "time"]
        mixed = np.zeros(1, np.uint64)
        for column in read_span(self.path / file, names, start, end).columns:
            mixed = (mixed ^ numpy(column).astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
            mixed ^= mixed >> np.uint64(32)
        return mixed

    def _window(self, name: str) -> Window:
        return (self.manifest.windows | self.manifest.random_windows)[name]

    def _span(self, name: str, columns: Sequence[str]) -> pa.Table:
        window = self._window(name)
        return self._read(rows_file(name), columns, window.start, window.end)

    def _read(self, file: str, columns: Sequence[str], start: date | None, end: date) -> pa.Table:
        joined = {column.name: column.source for column in self.schema.columns if column.source != "context"}
        stored = dict.fromkeys(joined.get(name, name) for name in columns)
        if not joined.keys().isdisjoint(columns):
            stored[KNOWN_AT if self.manifest.time_is == "acted" else "time"] = None
        table = read_span(self.path / file, list(stored), start, end)

        for source in ("user", "item"):
            names = [name for name in columns if joined.get(name) == source]
            if names:
                with pq.ParquetFile(self.path / f"{source}s.parquet") as side:
                    versioned = [VALID_FROM] if VALID_FROM in side.schema.names else []
                    table = attach(table, side.read([source, *versioned, *names]))
        return table.select(columns)


def _chosen(columns: Sequence[str], allowed: list[str]) -> list[str]:
    refused = set(columns).difference(allowed)
    if refused:
        raise KeyError(f"{sorted(refused)} not among {allowed}")
    return list(dict.fromkeys(columns))


def _ranks(keys: Array) -> Array:
    ranks = np.empty(len(keys), np.int64)
    ranks[np.argsort(keys)] = np.arange(len(keys))
    return ranks
