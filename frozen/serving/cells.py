"""A DataFrame's columns, typed as a freeze types a file's.

Text goes through the freeze's own SQL. What pandas has already typed takes a short cut, since a query
costs more time than a whole list may take.
"""

import json
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa

from frozen.contracts import Array, Column
from frozen.data import kinds, values
from frozen.data.cuts import EPOCH
from frozen.data.database import Database, literal
from frozen.data.reader import RawFile
from frozen.data.spec import Reading
from frozen.data.values import MILLISECONDS, MISSING_IDS, PLAUSIBLE_MS, Cell
from frozen.errors import AssayError
from frozen.kit.codes import code, hashed
from frozen.serving.known import Known

REMEMBERED_TEXTS = 50_000
LONGEST_PADDING = 13


class Texts(RawFile):
    """One column of text, which is registered as the table `texts`."""

    has_typed_numbers = False

    @property
    def _source(self) -> tuple[str, list[str]]:
        return "texts", ["text"]


class Cells:
    def __init__(self, time_zone: str, lengths: kinds.Lengths, known: Known) -> None:
        self._time_zone, self._lengths, self._known = time_zone, lengths, known
        self._remembered: dict[str, dict[str | None, Any]] = {}

    def typed(self, cells: pd.Series, column: Column, reading: Reading) -> Array:
        if column.kind == "category":
            at, texts = self.spelt(cells, column.name, code)
            return np.array([code(text) if text and text != "\\N" else 0 for text in texts], np.int64)[at]
        if column.kind == "number" and cells.dtype.kind in "iuf":
            numbers = cells.to_numpy(float, na_value=np.nan)
            return np.where(np.isinf(numbers), np.nan, numbers)

        if column.kind == "time":
            return self.time(cells, column.name, reading, Cell.optional_time)
        if column.kind == "vector" and _are_vectors(cells, self._lengths[column.name]):
            vectors = np.array(list(cells), np.float32)
            return _objects(list(np.where(np.isinf(vectors), np.nan, vectors)))

        def sql(cell: Cell) -> str:
            typed = kinds.typed(cell, column, self._lengths)
            return values.codes(typed) if column.kind in ("list", "text") else typed

        return self._by_sql(cells, column.name, reading, sql)

    def time(self, cells: pd.Series, name: str, reading: Reading, sql: Callable[[Cell], str]) -> Array:
        """Epoch milliseconds, as floats."""
        if cells.dtype.kind == "M" and (cells.dt.tz or self._time_zone == "UTC"):
            moments = (cells.dt.tz_convert(None) if cells.dt.tz else cells).to_numpy("datetime64[ms]")
            return np.where(np.isnat(moments), np.nan, moments.astype(np.int64))
        if cells.dtype.kind in "iuf":
            numbers = cells.to_numpy(float, na_value=np.nan)
            factor = _unit(numbers, reading.time_format)
            if factor:
                return np.asarray(np.rint(numbers * factor))

        is_parsed = cells.dtype.kind == "M" or isinstance(cells.iloc[0], datetime)
        reading = reading.model_copy(update={"time_format": None}) if is_parsed else reading
        return self._by_sql(cells, f"{name} {is_parsed}", reading, sql).astype(float)

    def days(self, cells: pd.Series, form: str | None, reading: Reading) -> Array:
        is_parsed = cells.dtype.kind == "M"

        def sql(cell: Cell) -> str:
            return f"({cell.day(None if is_parsed else form)} - DATE '{EPOCH}')::BIGINT"

        return self._by_sql(cells, f"day {is_parsed}", reading, sql)

    def spelt(
        self, cells: pd.Series, name: str | None, hash_of: Callable[[str], int] = hashed
    ) -> tuple[Array, list[str]]:
        """Each row's place in a list of texts, of which the last is for an empty cell.

        pandas reads `007`, `7.0` and `7` as one number, and `NA` as empty. Given the column's `name`, such a
        cell gets the spelling that history knows.
        """
        at, distinct = pd.factorize(_hashable(cells))
        distinct = distinct.tolist()
        texts = [_text(value, cells.name) for value in distinct] + [""]
        if name is None:
            return at, texts

        typed = [place for place, value in enumerate(distinct) if not isinstance(value, str)]
        is_known = self._known.has(name, np.array([hash_of(texts[place]) for place in typed], np.int64))
        doubtful = {place: list(_spellings(distinct[place])) for place in np.array(typed, int)[~is_known]}
        if name != "user" and at.min() < 0 and not self._known.has(name, np.zeros(1, np.int64))[0]:
            doubtful[-1] = list(MISSING_IDS)

        for place, spellings in doubtful.items():
            found = self._known.has(name, np.array([hash_of(each) for each in spellings], np.int64))
            texts[place] = spellings[found.argmax()] if found.any() else texts[place]
        return at, texts

    @cached_property
    def db(self) -> Database:
        settings: dict[str, Any] = {"threads": 1, "temp_directory": "", "autoinstall_known_extensions": False}
        db = duckdb.connect(config=settings)
        db.execute("SET enable_progress_bar = false")
        db.execute(f"SET TimeZone = {literal(self._time_zone)}")
        return db

    def _by_sql(self, cells: pd.Series, name: str, reading: Reading, sql: Callable[[Cell], str]) -> Array:
        at, texts = self.spelt(cells, None)
        texts = texts if at.min() < 0 else texts[:-1]
        memory = self._remembered.setdefault(name, {})
        new = [text for text in texts if text not in memory]
        if new:
            file = Texts(self.db, Path("the frame"), reading, [str(cells.name)])
            self.db.register("texts", pa.table({"text": pa.array(new, pa.string())}))
            with file.explaining():
                typed: pa.Table = self.db.sql(file.select(sql(Cell(file, str(cells.name))))).to_arrow_table()
            memory.update(zip(new, typed.column(0).to_numpy(), strict=True))

        found = [memory[text] for text in texts]
        if len(memory) > REMEMBERED_TEXTS:
            memory.clear()
        return np.asarray((_objects(found) if isinstance(found[0], np.ndarray) else np.array(found))[at])


def _text(value: Any, header: object) -> str:
    """As a Parquet file's cell is read."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        if abs(value) > 2**53:
            raise AssayError(
                f"column {header!r} holds floats that have lost their last digits. Read it as text."
            )
        return str(int(value))
    return str(value).strip()


def _spellings(value: Any) -> Iterator[str]:
    if isinstance(value, bool):
        yield from (str(value), str(value).upper())
    elif isinstance(value, int | float):
        yield from (text for places in (1, 2, 3) if float(text := f"{value:.{places}f}") == value)
        if value == int(value) if np.isfinite(value) else False:
            yield from (
                f"{int(value):0{width}d}" for width in range(len(str(int(value))) + 1, LONGEST_PADDING)
            )


def _unit(numbers: Array, form: str | None) -> float | None:
    """The milliseconds in one, where that is beyond doubt."""
    if form or np.isnan(numbers).all():
        return MILLISECONDS.get(form or "")
    low, high = np.nanmin(numbers), np.nanmax(numbers)
    could_be_hours = low <= 2.1e9 and high >= 2e9
    fitting = [
        each
        for each in MILLISECONDS.values()
        if PLAUSIBLE_MS[0] <= low * each and high * each <= PLAUSIBLE_MS[1]
    ]
    return fitting[0] if fitting and not could_be_hours else None


def _hashable(cells: pd.Series) -> pd.Series | Array:
    """Lists and arrays become JSON."""
    if cells.dtype != object:
        return cells.to_numpy() if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "iufb" else cells
    nested = (list, tuple, np.ndarray)
    return cells.map(
        lambda cell: json.dumps(np.asarray(cell, object).tolist()) if isinstance(cell, nested) else cell
    )


def _are_vectors(cells: pd.Series, length: int) -> bool:
    return cells.dtype == object and all(
        isinstance(cell, list | np.ndarray) and len(cell) == length for cell in cells
    )


def _objects(arrays: list[Array]) -> Array:
    return np.fromiter(arrays, object, len(arrays))
