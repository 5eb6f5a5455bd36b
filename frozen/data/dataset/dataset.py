"""The dataset that a freeze wrote, window by window.

Every stage imports this, so it loads neither DuckDB nor pandas.
"""

import copy
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import filterfalse, pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from frozen.contracts import KEYS, Array, Columns, Schema, Source
from frozen.data.dataset.eval_sets import DEVELOPMENT_FILE, eval_set
from frozen.data.dataset.manifest import TOP_VALUES_FILE, FrozenManifest, TopValues
from frozen.data.dataset.parquet import arrow, attach, numpy, read_span
from frozen.data.dataset.weights import capped_amounts, for_blocks, real_amounts, slots
from frozen.data.spec.columns import KNOWN_AT, LOGGED_AT, VALID_FROM, is_outcome
from frozen.errors import AssayError
from frozen.files import sha256_file
from frozen.records.manifest import Window
from frozen.scoring.metrics import Lists
from frozen.scoring.slates import take
from frozen.scoring.weighted import WeightedLists

GROUP_CELLS = 6_000_000


@dataclass(frozen=True)
class Truth:
    """A window's labels and keys, aligned with its rows."""

    user: Array
    group: Array
    label: Array
    row_id: Array
    """The position within the window, in file order."""
    incumbent: Array | None


class Dataset:
    def __init__(self, path: Path, last_user: int | None = None) -> None:
        """With `last_user` it gives only the rows of users up to that id. The manifest still counts all."""
        self.path, self.last_user = path, last_user
        try:
            self.manifest = FrozenManifest.model_validate_json((path / "manifest.json").read_bytes())
        except (OSError, ValueError):
            raise AssayError(
                f"{path / 'manifest.json'} is missing or damaged. Freeze the log again."
            ) from None
        manifest = self.manifest
        self.schema = Schema(
            tuple(manifest.columns), manifest.outcomes, manifest.time_zone, manifest.together, manifest.k
        )
        self._truths: dict[str, Truth] = {}
        self.folds = manifest.folds

    def with_latest_folds(self, count: int | None) -> Self:
        narrower = copy.copy(self)
        if count is not None:
            narrower.folds = self.manifest.folds[::-1][:count][::-1]
        return narrower

    def of_users(self, last_user: int) -> "Dataset":
        return Dataset(self.path, last_user)

    def verify(self) -> None:
        for name, recorded in self.manifest.files.items():
            if not (self.path / name).is_file() or sha256_file(self.path / name) != recorded:
                raise AssayError(f"The frozen file {self.path / name} differs from its recorded hash.")

    def sides(self) -> dict[Source, pa.Table]:
        sources: tuple[Source, ...] = ("user", "item")
        files = {source: f"{source}s.parquet" for source in sources}
        return {
            source: pq.read_table(self.path / file)
            for source, file in files.items()
            if file in self.manifest.files
        }

    def top_values(self) -> TopValues:
        return TopValues.model_validate_json((self.path / TOP_VALUES_FILE).read_bytes())

    def eval_sets(self, window: str) -> list[str]:
        """Return the sets of rows that a model fitted for `window` is scored on."""
        return [window, *(name for name in self.manifest.random_windows if eval_set(name).window == window)]

    def history(self, window: str, columns: Sequence[str] | None = None) -> pa.Table:
        """Return the labelled rows before the cut-off. `columns` may name `row_id`, a key for file order."""
        default = [*KEYS, *self.schema.names(), "label", *self.schema.outcomes]
        names = _checked_columns(columns or default, [*default, "row_id"])
        table = self._read(DEVELOPMENT_FILE, names, None, self._window(window).history_end)
        if not columns:
            for name, values in self._weights(window).items():
                table = table.append_column(name, values)
        return table

    def history_in_groups(self, window: str, leave_out: Collection[str] = ()) -> Iterator[pa.Table]:
        """Yield the same columns as `history`, a few at a time, so that they are never all in memory."""
        width = max(GROUP_CELLS // self._window(window).history_rows, 1)
        every = [*KEYS, *self.schema.names(), "label", *self.schema.outcomes]
        names = [name for name in every if name not in leave_out]
        starts = [0, *range(max(width, len(KEYS)), len(names), width)]
        for start, end in pairwise([*starts, len(names)]):
            yield self.history(window, names[start:end])
        if weights := self._weights(window):
            yield pa.Table.from_arrays(list(weights.values()), list(weights))

    def latest_history(self, window: str, rows: int, leave_out: Collection[str] = ()) -> pa.Table:
        """Return history's last so many rows, without ever holding all of it."""
        columns: dict[str, pa.ChunkedArray] = {}
        for group in self.history_in_groups(window, leave_out):
            latest = arrow(np.arange(max(len(group) - rows, 0), len(group)))
            columns |= {name: group[name].take(latest) for name in group.column_names}
        return pa.Table.from_arrays(list(columns.values()), list(columns))

    def rows(self, window: str, columns: Sequence[str] | None = None) -> pa.Table:
        """Return the rows to score. No choice of `columns` yields an outcome."""
        default = [*KEYS, *self.schema.names()]
        return self._span(window, _checked_columns(columns or default, default))

    def truth(self, window: str) -> Truth:
        if window not in self._truths:
            self._truths[window] = self._read_truth(window)
        return self._truths[window]

    def _read_truth(self, window: str) -> Truth:
        incumbent = ["incumbent"] if self.manifest.has_incumbent else []
        found = self._labelled(window, ["user", "group", "row_id", *incumbent])
        return Truth(
            found["user"], found["group"], found["label"], _ranks(found["row_id"]), found.get("incumbent")
        )

    def lists(self, window: str, keep: Array | slice = slice(None)) -> Lists:
        """Return the window's labelled lists, or those of the rows in `keep`, under the judge's metric."""
        ranking = self.manifest.ranking
        if not (ranking and ranking.is_weighted) or window in self.manifest.random_windows:
            return self.plain_lists(window, keep)
        rows = take(self._labelled(window, ranking.logged), keep)
        return WeightedLists(
            amount=capped_amounts(ranking, rows),
            slots=slots(ranking, rows),
            **self._list_arguments(window, keep),
        )

    def earnings(self, window: str, keep: Array | slice, guardrail: str | None) -> WeightedLists:
        """Return the window's lists, scored by all that an order earns of the value or of a guardrail."""
        ranking = self.manifest.ranking
        assert ranking
        rows = take(self._labelled(window, ranking.logged), keep)
        amount = real_amounts(ranking, rows, guardrail)
        return WeightedLists(amount=amount, slots=slots(ranking, rows), **self._list_arguments(window, keep))

    def past_earnings(self, window: str, guardrail: str | None) -> Array:
        """Return what each row of the window's history earned of the value, or of a guardrail."""
        ranking, end = self.manifest.ranking, self._window(window).history_end
        assert ranking
        history = self._read(DEVELOPMENT_FILE, ["label", *ranking.logged], None, end)
        return real_amounts(ranking, _arrays(history), guardrail)

    def as_shown(self, window: str) -> Columns:
        """Return the window's keys and labels, with all that the log says of how its rows were ranked."""
        ranked = self.manifest.ranking.logged if self.manifest.ranking else []
        incumbent = ["incumbent"] if self.manifest.has_incumbent else []
        return self._labelled(window, ["user", "group", "item", *ranked, *incumbent])

    def plain_lists(self, window: str, keep: Array | slice = slice(None)) -> Lists:
        """Return the window's lists under the primary metric, with no weights for position or value."""
        return Lists(**self._list_arguments(window, keep))

    def identities(self, window: str, shift: int | Array = 0, keep: slice = slice(None)) -> Array:
        """Return a hash of each row's user, item and logged time, which is the same in another freeze.

        `shift` is added to the times, in milliseconds. A column of shifts gives a row of hashes for each.
        """
        span = self._window(window)
        user, item, time = self._logged_keys(eval_set(window).rows_file, span.start, span.end)
        return _row_hashes(user[keep], item[keep], time[keep] + shift)

    def development_identities(self) -> Array:
        return _row_hashes(*self._logged_keys(DEVELOPMENT_FILE, None, self._window("test").start))

    def logged_times(self, window: str) -> Array:
        """Return each row's time as the log has it, which blocks may not get."""
        span = self._window(window)
        return self._logged_keys(eval_set(window).rows_file, span.start, span.end)[-1]

    def ids(self, window: str) -> pa.Table:
        """Return each row's id, and its user and item as the log spells them."""
        table = self._span(window, ["row_id", "raw_user", "raw_item"])
        row_id = _ranks(numpy(table["row_id"]))
        return pa.table({"row_id": row_id, "user": table["raw_user"], "item": table["raw_item"]})

    def _weights(self, window: str) -> dict[str, pa.Array]:
        """Return the two columns that history has if its rows were not all seen or worth alike."""
        ranking = self.manifest.ranking
        if not (ranking and (ranking.has_position or ranking.is_weighted)):
            return {}
        logged = self._read(
            DEVELOPMENT_FILE, ["label", *ranking.logged], None, self._window(window).history_end
        )
        return {name: arrow(values) for name, values in for_blocks(ranking, window, _arrays(logged)).items()}

    def _labelled(self, window: str, names: list[str]) -> Columns:
        """Return these columns and the label. The test window's outcomes come from its sealed file."""
        sealed = eval_set(window).labels_file
        if not sealed:
            return _arrays(self._span(window, [*names, "label"]))
        shown = self._span(window, list({"row_id", *filterfalse(is_outcome, names)}))
        return _arrays(shown) | _arrays(pq.ParquetFile(self.path / sealed).read())

    def _list_arguments(self, window: str, keep: Array | slice) -> dict[str, Any]:
        """Return the arguments of `Lists`."""
        truth, manifest = self.truth(window), self.manifest
        return {
            "user": (truth.user if manifest.resampled == "user" else truth.group)[keep],
            "label": truth.label[keep],
            "group": truth.group[keep],
            "k": manifest.k,
            "ties": manifest.ties,
            "row_id": truth.row_id[keep],
            "relevance": min(self._window(window).history_rows / self._window("valid").history_rows, 1) ** 2,
        }

    def _logged_keys(self, file: str, start: date | None, end: date) -> list[Array]:
        names = ["user", "item", LOGGED_AT if LOGGED_AT in pq.read_schema(self.path / file).names else "time"]
        return [numpy(column) for column in read_span(self.path / file, names, start, end).columns]

    def _window(self, name: str) -> Window:
        return (self.manifest.windows | self.manifest.random_windows)[name]

    def _span(self, name: str, columns: Sequence[str]) -> pa.Table:
        window = self._window(name)
        return self._read(eval_set(name).rows_file, columns, window.start, window.end)

    def _read(self, file: str, columns: Sequence[str], start: date | None, end: date) -> pa.Table:
        joined = {column.name: column.source for column in self.schema.columns if column.source != "context"}
        stored = dict.fromkeys(joined.get(name, name) for name in columns)
        if not joined.keys().isdisjoint(columns):
            stored[KNOWN_AT if self.manifest.time_is == "acted" else "time"] = None
        table = read_span(self.path / file, list(stored), start, end, self.last_user)

        for source in ("user", "item"):
            names = [name for name in columns if joined.get(name) == source]
            if names:
                with pq.ParquetFile(self.path / f"{source}s.parquet") as side:
                    versioned = [VALID_FROM] if VALID_FROM in side.schema.names else []
                    table = attach(table, side.read([source, *versioned, *names]))
        return table.select(columns)


def _arrays(table: pa.Table) -> Columns:
    return {name: numpy(table[name]) for name in table.column_names}


def _checked_columns(columns: Sequence[str], allowed: list[str]) -> list[str]:
    refused = set(columns).difference(allowed)
    if refused:
        raise KeyError(f"{sorted(refused)} not among {allowed}")
    return list(dict.fromkeys(columns))


def _row_hashes(*columns: Array) -> Array:
    mixed = np.zeros(1, np.uint64)
    for column in columns:
        mixed = (mixed ^ column.astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(32)
    return mixed


def _ranks(keys: Array) -> Array:
    ranks = np.empty(len(keys), np.int64)
    ranks[np.argsort(keys)] = np.arange(len(keys))
    return ranks
