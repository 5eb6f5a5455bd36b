"""The dataset that a freeze wrote, window by window.

Every stage imports this, so it loads neither DuckDB nor pandas.
"""

import copy
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import reduce
from itertools import filterfalse, pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from frozen.contracts import CUTOFF, KEYS, SHOWN, Array, Columns
from frozen.data.dataset import ripeness
from frozen.data.dataset.eval_sets import DEVELOPMENT_FILE, eval_set
from frozen.data.dataset.feed import as_feed, as_known, feed_columns, history_columns, still_to_gain
from frozen.data.dataset.manifest import TOP_VALUES_FILE, FrozenManifest, TopValues
from frozen.data.dataset.parquet import arrow, attach, numpy, read_span
from frozen.data.dataset.weights import capped_amounts, for_blocks, real_amounts, slots, weighed_by
from frozen.data.spec.columns import KNOWN_AT, LOGGED_AT, VALID_FROM, is_outcome
from frozen.data.spec.cuts import day_of, epoch_ms, in_zone
from frozen.errors import AssayError
from frozen.files import sha256_file
from frozen.records.manifest import Window
from frozen.scoring.metrics import Lists
from frozen.scoring.slates import take
from frozen.scoring.weighted import WeightedLists

GROUP_CELLS = 6_000_000
SIDE_FILE = re.compile(r"(user|item|table\d+)s\.parquet")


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
        self.schema = manifest.block_schema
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

    def sides(self) -> dict[str, pa.Table]:
        """Return the side tables by name, in the order in which they are joined."""
        names = [name[: -len("s.parquet")] for name in self.manifest.files if SIDE_FILE.fullmatch(name)]
        return {name: pq.read_table(self.path / f"{name}s.parquet") for name in names}

    def top_values(self) -> TopValues:
        return TopValues.model_validate_json((self.path / TOP_VALUES_FILE).read_bytes())

    def eval_sets(self, window: str) -> list[str]:
        """Return the sets of rows that a model fitted for `window` is scored on."""
        return [window, *(name for name in self.manifest.random_windows if eval_set(name).window == window)]

    def history(self, window: str, columns: Sequence[str] | None = None) -> pa.Table:
        """Return the labelled rows before the cut-off, with only the outcomes that had arrived by then.

        `columns` may name `row_id`, a key for file order.
        """
        default, late = history_columns(self.manifest), self.manifest.late
        names = _checked_columns(columns or default, [*default, "row_id"])
        stored = self._read(
            DEVELOPMENT_FILE, [*names, *ripeness.needs(late, names)], None, self._window(window).history_end
        )
        table = as_known(stored, self.manifest, self.history_end(window)).select(names)
        if not columns:
            for name, values in self._weights(window).items():
                table = table.append_column(name, values)
        return table

    def history_end(self, window: str) -> int:
        return epoch_ms(self._window(window).history_end, self.manifest.time_zone)

    def history_in_groups(self, window: str, leave_out: Collection[str] = ()) -> Iterator[pa.Table]:
        """Yield the same columns as `history`, a few at a time, so that they are never all in memory."""
        width = max(GROUP_CELLS // self._window(window).history_rows, 1)
        names = [name for name in history_columns(self.manifest) if name not in leave_out]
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
        has_cutoffs = bool(self.schema.feedback) and not eval_set(window).is_random
        default = [*KEYS, *self.schema.names(), *[CUTOFF] * has_cutoffs]
        return self._span(window, _checked_columns(columns or default, default))

    def feed(self, window: str) -> pa.Table:
        """Return all that a server would be told after the window's history, the window's own outcomes too.

        It is for formulas, which mind when each outcome arrives, and never for blocks.
        """
        names, own = feed_columns(self.manifest), eval_set(window)
        if own.labels_file:
            sealed = pq.read_table(self.path / own.labels_file)
            rows = self._span(window, [name for name in names if name not in sealed.column_names])
            rows = pa.table({name: (sealed if name in sealed.column_names else rows)[name] for name in names})
        else:
            rows = self._span(window, names)
        return pa.concat_tables([self.lead_in(window), as_feed(rows, self.schema)])

    def lead_in(self, window: str, since: date | None = None) -> pa.Table:
        """Return the feed before the window: what history is still to gain, and any rows after it."""
        span, end = self._window(window), self._window(window).history_end
        if since:  # another model's history, whose end may be a date where these cuts are moments
            end = in_zone(since, self.manifest.time_zone) if isinstance(end, datetime) else day_of(since)
        after = self._read(DEVELOPMENT_FILE, feed_columns(self.manifest), end, span.start)
        before = after.slice(0, 0)
        if "at" in self.schema.feedback.values():
            before = self._read(DEVELOPMENT_FILE, after.column_names, None, end)
        pending = still_to_gain(before, self.schema, epoch_ms(end, self.manifest.time_zone))
        return pa.concat_tables([pending, as_feed(after, self.schema)])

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
        rows = take(self._ripened(window, ranking.logged), keep)
        return WeightedLists(
            amount=capped_amounts(ranking, rows),
            slots=slots(ranking, rows),
            **self._list_arguments(window, keep),
        )

    def earnings(self, window: str, keep: Array | slice, guardrail: str | None) -> WeightedLists:
        """Return the window's lists, scored by all that an order earns of the value or of a guardrail."""
        ranking = self.manifest.ranking
        assert ranking
        rows = take(self._ripened(window, ranking.logged), keep)
        amount = real_amounts(ranking, rows, guardrail)
        return WeightedLists(amount=amount, slots=slots(ranking, rows), **self._list_arguments(window, keep))

    def past_earnings(self, window: str, guardrail: str | None) -> Array:
        """Return what each row of the window's history earned of the value, or of a guardrail."""
        ranking, end = self.manifest.ranking, self._window(window).history_end
        assert ranking
        late, names = self.manifest.late, ["label", *ranking.logged]
        history = _arrays(self._read(DEVELOPMENT_FILE, [*names, *ripeness.needs(late, names)], None, end))
        return real_amounts(ranking, ripeness.as_known(history, late, self.history_end(window)), guardrail)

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
        """Return the two columns that history has if its rows were not all seen, ripe or worth alike."""
        names = weighed_by(self.manifest)
        if not names:
            return {}
        logged = _arrays(self._read(DEVELOPMENT_FILE, names, None, self._window(window).history_end))
        weights = for_blocks(self.manifest, window, logged, self.history_end(window))
        return {name: arrow(values) for name, values in weights.items()}

    def _ripened(self, window: str, names: list[str]) -> Columns:
        """Return what `_labelled` does, with late amounts scaled up for those that the log lacks."""
        late = self.manifest.late
        rows = self._labelled(window, [*names, *ripeness.needs(late, names)])
        if SHOWN not in rows:
            return rows
        stamps = [SHOWN, *{each.stamp for each in late}]
        history = _arrays(self._read(DEVELOPMENT_FILE, stamps, None, self._window(window).history_end))
        usual = ripeness.delays(history, self.history_end(window))
        return ripeness.ripened(rows, late, self.manifest.log_end_ms, usual)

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
        side_of = {column.name: column.side for column in self.schema.columns if column.side}
        wanted, sides = dict.fromkeys(columns), list[pa.Table]()
        # From the last to be joined, since its key may be in an earlier one.
        for side in reversed(dict.fromkeys(side_of.values())):
            names = [name for name in wanted if side_of.get(name) == side]
            if names:
                with pq.ParquetFile(self.path / f"{side}s.parquet") as stored:
                    key, versioned = (
                        stored.schema.names[0],
                        [VALID_FROM] * (VALID_FROM in stored.schema.names),
                    )
                    sides.insert(0, stored.read([key, *versioned, *names]))
                wanted |= dict.fromkeys([key, KNOWN_AT if self.manifest.time_is == "acted" else "time"])

        table = read_span(
            self.path / file, [name for name in wanted if name not in side_of], start, end, self.last_user
        )
        return reduce(attach, sides, table).select(columns)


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
