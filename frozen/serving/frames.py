"""Turning a DataFrame that is laid out like the log into the rows that blocks get."""

import numpy as np
import pandas as pd
import pyarrow as pa

from frozen.contracts import KEYS, STAMP, Array, Columns
from frozen.data.read.order import with_masked_times
from frozen.data.read.values import MISSING_IDS, Cell
from frozen.data.spec.columns import KNOWN_AT, VALID_FROM
from frozen.data.spec.cuts import DAY_MS
from frozen.data.spec.layout import declared, side_key
from frozen.data.spec.tables import SideTable
from frozen.errors import AssayError
from frozen.kit.codes import hash_keys, hashed
from frozen.kit.feedback import cutoffs, next_midnight
from frozen.serving import columns
from frozen.serving.bundle import Bundle
from frozen.serving.column_parser import ColumnParser
from frozen.serving.training_profile import TrainingProfile

Overrides = dict[str, tuple[Array, Array]]
"""By column, the rows whose cells are filled, and their values."""


class FrameReader:
    """Reads a frame as the freeze reads a log, and joins the side tables. It is for one thread at a time."""

    def __init__(self, bundle: Bundle, profile: TrainingProfile) -> None:
        self._spec = spec = bundle.spec
        self._bundle, self._profile = bundle, profile
        self._parser = ColumnParser(spec.time_zone, bundle.vector_lengths, profile)
        self._columns, self._shown = declared(spec), tuple(spec.shown())
        self._readings = {None: spec} | {name: spec.side_reading(name) for name in spec.sides()}
        self._headers = {column.name: header for column, header in self._columns.items()}
        self._headers |= {"user": spec.user, "item": spec.item}
        self._overrides = bundle.overrides()

    def notices(self, rows: Columns) -> list[str]:
        return self._profile.notices(rows, self._headers)

    def outcomes(self, frame: pd.DataFrame, shown: Array) -> Columns:
        """Return each outcome of `feedback`, NaN where the frame does not say, and the stamps."""
        bundle, found = self._bundle, {}
        given, stamps = columns.given(frame, tuple(bundle.feed_headers())), bundle.stamp_headers()
        for name, header in bundle.fed_headers.items():
            found[name] = np.full(len(frame), np.nan)
            if header in given:
                found[name] = self._parser.outcome(
                    given[header], self._spec, self._spec.label if name == "label" else None
                )
            if name not in stamps:
                continue

            at = np.full(len(frame), np.nan)
            if stamps[name] in given:
                at = self._parser.time(given[stamps[name]], STAMP + name, self._spec, Cell.optional_time)
            if header in given:
                found[name] = np.nan_to_num(found[name])
            if ((np.nan_to_num(found[name]) != 0) & ~(at >= shown // 1000 * 1000)).any():
                raise AssayError(
                    f"a row has {header!r}, but its {stamps[name]!r} is missing or before its own time."
                )
            found[STAMP + name] = at
        return found

    def overrides(self, frame: pd.DataFrame) -> Overrides:
        """Return the frame's filled cells of side tables."""
        given, found = columns.given(frame, tuple(self._overrides.values())), {}
        for column, header in self._overrides.items():
            filled = np.flatnonzero(given[header].notna().to_numpy()) if header in given else np.arange(0)
            if len(filled):
                cells = given[header].iloc[filled]
                found[column.name] = filled, self._parser.typed(cells, column, self._readings[column.side])
        return found

    def side_rows(self, name: str, frame: pd.DataFrame) -> Columns:
        """Return a frame that is laid out like that side table's file, with whichever columns it has."""
        side, key = self._spec.side_reading(name), side_key(self._spec, name)
        key_header, own = side.key or self._headers[name], declared(self._spec, name)
        given = columns.given(frame, (key_header, *own.values(), *filter(None, [side.valid_from])))
        if key_header not in given or len(given) == 1:
            wanted = ", ".join(map(repr, own.values()))
            raise AssayError(f"rows of {side.file.name} need the column {key_header!r}, and any of {wanted}.")

        if key.name in KEYS:
            at, texts = self._parser.ids(given[key_header], key.name, side)
            rows = {key.name: np.array([hashed(text) if text else 0 for text in texts], np.int64)[at]}
        else:
            rows = {key.name: self._parser.typed(given[key_header], key, side)}
        _refuse_empty(rows[key.name] == 0, key_header)
        if side.valid_from in given:
            rows[VALID_FROM] = self._valid_from(given[side.valid_from], side)
        if pd.DataFrame(rows).duplicated().any():
            raise AssayError(f"column {key_header!r} has one key twice. Keep one row of each.")
        return rows | {
            each.name: self._parser.typed(given[own[each]], each, side) for each in own if own[each] in given
        }

    def masked_times(self, rows: Columns) -> Columns:
        """Return the times that blocks get in place of the logged ones, and the moment of each join."""
        if self._spec.time_is == "acted":
            db, numbers = self._parser.db, np.arange(len(rows["time"]))
            db.register("keys", pa.table({name: rows[name] for name in KEYS} | {"row_id": numbers}))
            query = f"FROM ({with_masked_times(self._spec, 'FROM keys')}) ORDER BY row_id"
            found = db.execute(query).fetchnumpy()
            return {name: np.asarray(found[name], np.int64) for name in ("time", "day", KNOWN_AT)}
        if self._spec.position:
            return {"time": cutoffs(hash_keys(rows["day"], rows["group"]), rows["time"])}
        return {}

    def typed(self, frame: pd.DataFrame, what: str) -> Columns:
        """Return the keys and the context columns."""
        spec = self._spec
        given = columns.given(frame, self._shown)
        missing = [header for header in self._shown if header not in given]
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

        context = {column: header for column, header in self._columns.items() if not column.side}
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
                if not group:
                    _refuse_empty(np.ones(1, bool), self._spec.group)
                owner, in_list = user, f"{len(user.encode())}:{user}{group}"
            hashes.append((hashed(owner), hashed(in_list)))
        owners, lists = np.array(hashes, np.int64)[index].T
        return owners, lists

    def _days(self, time: Array) -> Array:
        if self._spec.time_zone != "UTC":
            local = pd.DatetimeIndex(time.astype("datetime64[ms]"), tz="UTC").tz_convert(self._spec.time_zone)
            time = local.tz_localize(None).to_numpy().astype(np.int64)
        return time // DAY_MS

    def _valid_from(self, cells: pd.Series, side: SideTable) -> Array:
        times = self._parser.time(cells, VALID_FROM, side, Cell.optional_time)
        _refuse_empty(np.isnan(times), side.valid_from)
        starts = times.astype(np.int64)
        are_dates = (self._days(starts - 1) < self._days(starts)).all()
        if are_dates and side.date_is == "end":
            return next_midnight(starts, self._spec.time_zone)
        return starts


def _refuse_empty(is_empty: Array, header: str | None) -> None:
    if is_empty.any():
        raise AssayError(f"column {header!r} has an empty cell, and every row needs one.")
