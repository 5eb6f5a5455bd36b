"""Turning a DataFrame that is laid out like the log into the rows that blocks get."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from frozen.contracts import KEYS, Array, Columns
from frozen.data.dataset.parquet import SideIndex
from frozen.data.read.order import time_order, with_masked_times
from frozen.data.read.values import MISSING_IDS, Cell
from frozen.data.spec.columns import KNOWN_AT
from frozen.data.spec.cuts import DAY_MS
from frozen.data.spec.layout import declared
from frozen.errors import AssayError
from frozen.kit.codes import hashed
from frozen.serving import columns
from frozen.serving.bundle import Bundle
from frozen.serving.column_parser import ColumnParser
from frozen.serving.training_profile import TrainingProfile


@dataclass(frozen=True)
class TypedRows:
    table: pd.DataFrame
    """The rows in time order, with any recent rows among them."""
    places: Array
    """Where each of the frame's rows is in the table."""
    notices: list[str]


class FrameReader:
    """Reads a frame as the freeze reads a log, and joins the export's snapshot of the side tables."""

    def __init__(self, bundle: Bundle, folder: Path) -> None:
        self._spec = spec = bundle.spec
        self._profile = TrainingProfile.load(folder)
        self._parser = ColumnParser(spec.time_zone, bundle.vector_lengths, self._profile)
        self._columns = declared(spec)
        self._readings = {"context": spec} | {source: spec.side_reading(source) for source in spec.sides()}
        self._headers = {column.name: header for column, header in self._columns.items()}
        self._headers |= {"user": spec.user, "item": spec.item}
        self._overrides = bundle.overrides()

        sides = {source: pq.read_table(folder / f"{source}s.parquet") for source in spec.sides()}
        self._indexes = {source: SideIndex(side) for source, side in sides.items()}
        self._snapshot = {
            each.name: sides[each.source][each.name].to_numpy()
            for each in self._columns
            if each.source != "context"
        }

    def read(self, frame: pd.DataFrame, recent: pd.DataFrame | None) -> TypedRows:
        own = self._typed(frame, "the frame")
        notices = self._profile.notices(own, self._headers)
        parts = [(frame, own)]
        if recent is not None and len(recent):
            earlier = self._typed(recent, "`recent`")
            is_new = earlier["time"] > self._profile.last_time  # the model already holds history
            parts.append((recent[is_new], {name: values[is_new] for name, values in earlier.items()}))

        rows = {name: np.concatenate([typed[name] for _, typed in parts]) for name in own}
        if self._spec.masks_times():
            rows |= self._masked_times(rows)
        rows |= self._side_columns(rows)

        start = 0
        for given, _ in parts:
            overridden = self._override(rows, given, start)
            if given is frame:
                notices += self._profile.notices(overridden, self._headers)
            start += len(given)

        order = time_order(rows["time"], rows["user"], rows["item"])
        names = [*KEYS, *(column.name for column in self._columns)]
        table = pd.DataFrame({name: rows[name][order] for name in names}, copy=False)
        return TypedRows(table, np.argsort(order)[: len(frame)], notices)

    def _typed(self, frame: pd.DataFrame, what: str) -> Columns:
        """Return the keys and the context columns."""
        spec = self._spec
        given = columns.given(frame, tuple(spec.shown()))
        missing = [header for header in spec.shown() if header not in given]
        if missing:
            has = ", ".join(map(str, frame.columns))[:600]
            raise AssayError(f"{what} has no column {', '.join(map(repr, missing))}. Its columns are: {has}")

        time = self._parser.time(given[spec.time], "time", spec, Cell.time)
        _refuse_empty(np.isnan(time), spec.time)
        rows = {"time": time.astype(np.int64)}
        rows["day"] = (
            self._parser.days(given[spec.day], spec.day_format, spec)
            if spec.day
            else self._days(rows["time"])
        )

        at, items = self._parser.ids(given[spec.item], "item", spec)
        _refuse_empty(np.array([not text for text in items])[at], spec.item)
        rows["item"] = np.array([hashed(text) for text in items], np.int64)[at]
        rows["user"], rows["group"] = self._users_and_lists(
            given[spec.user], given.get(spec.group or ""), rows["time"]
        )

        context = {column: header for column, header in self._columns.items() if column.source == "context"}
        return rows | {
            each.name: self._parser.typed(given[header], each, spec) for each, header in context.items()
        }

    def _users_and_lists(
        self, users: pd.Series, groups: pd.Series | None, time: Array
    ) -> tuple[Array, Array]:
        """Return each row's user and list hashes, as `Log` makes them. An anonymous visit is a new user."""
        user_at, user_texts = self._parser.ids(users, "user", self._spec)
        group_at, group_texts = np.zeros_like(user_at), [""]
        if groups is not None:
            group_at, group_texts = self._parser.ids(groups, None, self._spec)
        is_anonymous = np.array([not text or text in MISSING_IDS for text in user_texts])[user_at]

        # Two cells may be one id, and then their visits get one hash.
        visits = (user_at + 1) * (len(group_texts) + 1) + group_at + 1
        if is_anonymous.any():
            visits = pd.factorize(visits)[0] * len(time) + pd.factorize(np.where(is_anonymous, time, 0))[0]
        _, first, index = np.unique(visits, return_index=True, return_inverse=True)

        hashes = []
        for row in first:
            user, group = user_texts[user_at[row]], group_texts[group_at[row]]
            if groups is None:
                owner = in_list = f"\x1f{time[row]}" if is_anonymous[row] else user
            elif is_anonymous[row]:
                in_list = f"0:{group}" if group and group not in MISSING_IDS else f"0:@{time[row]}"
                owner = f"\x1f{in_list}"
            else:
                _refuse_empty(np.array([not group]), self._spec.group)
                owner, in_list = user, f"{len(user.encode())}:{user}{group}"
            hashes.append((hashed(owner), hashed(in_list)))
        owners, lists = np.array(hashes, np.int64)[index].T
        return owners, lists

    def _days(self, time: Array) -> Array:
        if self._spec.time_zone != "UTC":
            local = pd.DatetimeIndex(time.astype("datetime64[ms]"), tz="UTC").tz_convert(self._spec.time_zone)
            time = local.tz_localize(None).to_numpy().astype(np.int64)
        return time // DAY_MS

    def _masked_times(self, rows: Columns) -> Columns:
        db, numbers = self._parser.db, np.arange(len(rows["time"]))
        db.register("keys", pa.table({name: rows[name] for name in KEYS} | {"row_id": numbers}))
        found = db.execute(
            f"FROM ({with_masked_times(self._spec, 'FROM keys')}) ORDER BY row_id"
        ).fetchnumpy()
        return {
            name: np.asarray(found[name], np.int64) for name in ("time", "day", KNOWN_AT) if name in found
        }

    def _side_columns(self, rows: Columns) -> Columns:
        moment = rows.get(KNOWN_AT, rows["time"])
        at = {source: index.rows(rows[source], moment) for source, index in self._indexes.items()}
        return {
            each.name: self._snapshot[each.name][at[each.source]]
            for each in self._columns
            if each.source in at
        }

    def _override(self, rows: Columns, frame: pd.DataFrame, start: int) -> Columns:
        """Write the frame's filled side cells over the snapshot's in `rows`, and return them."""
        given, found = columns.given(frame, tuple(self._overrides.values())), {}
        for column, header in self._overrides.items():
            cells = given.get(header)
            if cells is None or cells.isna().all():
                continue
            filled = np.flatnonzero(cells.notna().to_numpy())
            found[column.name] = self._parser.typed(cells.iloc[filled], column, self._readings[column.source])
            rows[column.name][start + filled] = found[column.name]
        return found


def _refuse_empty(is_empty: Array, header: str | None) -> None:
    if is_empty.any():
        raise AssayError(f"column {header!r} has an empty cell, and every row needs one.")
