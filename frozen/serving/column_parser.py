"""A DataFrame's columns, typed as a freeze types a file's.

Text goes through the freeze's own SQL. What pandas has already typed takes a short cut, since a query
costs more time than a whole list may take.
"""

import unicodedata
from collections.abc import Callable
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa

from frozen.contracts import Array, Column
from frozen.data.read import decimal_marks, values
from frozen.data.read.ids import MAY_BE_RESPELT
from frozen.data.read.raw_file import RawFile
from frozen.data.read.sql import Database, literal
from frozen.data.read.values import MILLISECONDS, MISSING_IDS, PLAUSIBLE_MS, Cell
from frozen.data.spec.cuts import EPOCH
from frozen.data.spec.spec import Label
from frozen.data.spec.tables import Reading
from frozen.errors import AssayError
from frozen.kit.codes import hashed
from frozen.serving import columns, shortcuts
from frozen.serving.texts import REMEMBERED, CellFormatter, other_spellings
from frozen.serving.training_profile import TrainingProfile

Sql = Callable[[Cell], str]


class TextColumn(RawFile):
    """One column of text as a `RawFile`, so that the freeze's SQL can parse it."""

    def __init__(self, db: Database, reading: Reading, header: object, texts: list[str]) -> None:
        super().__init__(db, Path("the frame"), reading, [str(header)])
        db.register("texts", pa.table({"text": pa.array(texts, pa.string())}))

    @property
    def _source(self) -> tuple[str, list[str]]:
        return "texts", ["text"]


class ColumnParser:
    """Parses a frame's columns into the values that blocks get, and caches what each text gave."""

    def __init__(self, time_zone: str, lengths: dict[str, int], profile: TrainingProfile) -> None:
        self._time_zone, self._lengths, self._profile = time_zone, lengths, profile
        self._formatter = CellFormatter(lambda: self.db)
        self._remembered: dict[tuple[object, ...], dict[str, Any]] = {}

    def typed(self, cells: pd.Series, column: Column, reading: Reading) -> Array:
        match column.kind:
            case "category":
                at, texts = self.ids(cells, column.name, reading, Cell.category, _code)
                return np.array(list(map(_code, texts)), np.int64)[at]
            case "number":
                return self._numbers(cells, reading)
            case "time":
                return self.time(cells, column.name, reading, Cell.optional_time)
            case "list":
                return self._lists(cells, column.name, reading)
            case "vector":
                return self._vectors(cells, column.name, reading)
            case "text":
                return self._words(cells, reading)

    def time(self, cells: pd.Series, name: str, reading: Reading, sql: Sql) -> Array:
        """Return the times as epoch milliseconds, in floats."""
        if isinstance(cells.dtype, pd.ArrowDtype) and pa.types.is_timestamp(cells.dtype.pyarrow_dtype):
            cells = pa.array(cells).to_pandas().rename(cells.name)
        is_timestamp = cells.dtype.kind == "M" and not isinstance(cells.dtype, pd.ArrowDtype)
        if is_timestamp and (cells.dt.tz or self._time_zone == "UTC"):
            moments = (cells.dt.tz_convert(None) if cells.dt.tz else cells).to_numpy("datetime64[us]")
            micros = moments.astype(np.int64)
            nearest = np.sign(micros) * ((np.abs(micros) + 500) // 1000)  # as DuckDB rounds
            return np.where(np.isnat(moments), np.nan, nearest)
        if cells.dtype.kind in "iuf":
            numbers = cells.to_numpy(float, na_value=np.nan)
            factor = _milliseconds_per_unit(numbers, reading.time_format)
            if factor:
                return np.asarray(np.rint(numbers * factor))

        at, texts, is_parsed = self._time_texts(cells)
        reading = reading.model_copy(update={"time_format": None}) if is_parsed else reading
        plain = [] if reading.time_format else [shortcuts.iso_time(text, self._time_zone) for text in texts]
        if plain and None not in plain:
            return np.asarray(np.array(plain, float)[at])
        return self._parse(texts, cells.name, ("time", name, is_parsed), reading, sql)[at].astype(float)

    def outcome(self, cells: pd.Series, reading: Reading, label: Label | None) -> Array:
        """Return an outcome, or by its rule the label, with NaN for one that is not known yet."""
        is_number = cells.dtype.kind in "iufb"
        if is_number and label is None:
            return _finite(cells.to_numpy(float, na_value=np.nan))
        if label and label.filled and (is_number or cells.dtype.kind == "M"):
            return np.asarray(cells.notna(), float)

        def sql(cell: Cell) -> str:
            return f"greatest({cell.label(label)}, 0)::DOUBLE" if label else cell.flag_or_number()

        at, distinct = columns.distinct(cells)
        texts, empty = (
            self._formatter.texts(distinct),
            0 if label and (label.filled or label.one_of) else np.nan,
        )
        return np.asarray(
            np.append(self._parse(texts, cells.name, ("outcome", bool(label)), reading, sql), empty)[at]
        )

    def days(self, cells: pd.Series, form: str | None, reading: Reading) -> Array:
        at, texts, is_parsed = self._time_texts(cells)

        def sql(cell: Cell) -> str:
            return f"({cell.day(None if is_parsed else form)} - DATE '{EPOCH}')::BIGINT"

        return np.asarray(self._parse(texts, cells.name, ("day", is_parsed), reading, sql)[at])

    def ids(
        self,
        cells: pd.Series,
        name: str | None,
        reading: Reading,
        sql: Sql = Cell.optional_id,
        hash_of: Callable[[str], int] = hashed,
    ) -> tuple[Array, list[str]]:
        """Return each row's index into a list of id texts, and that list. Its last text is for an empty cell.

        pandas reads `007` and `7` as one number, and `NA` as empty. Given the column's `name`, such a cell
        gets the spelling that history knows.
        """
        at, distinct = columns.distinct(cells)
        _refuse_rounded(distinct, cells)
        written = self._formatter.texts(distinct)
        texts = [*self._normalised(written, cells.name, name, reading, sql, hash_of), ""]
        if name is not None:
            typed = [place for place, value in enumerate(distinct) if not isinstance(value, str)]
            is_known = self._is_in_history(name, [texts[place] for place in typed], hash_of)
            uncertain = {
                place: list(other_spellings(distinct[place])) for place in np.array(typed, int)[~is_known]
            }
            if name != "user" and at.min() < 0 and not self._profile.has(name, np.zeros(1, np.int64))[0]:
                uncertain[-1] = list(MISSING_IDS)

            for place, spellings in uncertain.items():
                found = self._is_in_history(name, spellings, hash_of)
                if found.any():
                    texts[place] = spellings[found.argmax()]
        return at, texts

    @cached_property
    def db(self) -> Database:
        settings: dict[str, Any] = {"threads": 1, "temp_directory": "", "autoinstall_known_extensions": False}
        db = duckdb.connect(config=settings)
        db.execute("SET enable_progress_bar = false")
        db.execute(f"SET TimeZone = {literal(self._time_zone)}")
        return db

    def _normalised(
        self,
        written: list[str],
        header: object,
        name: str | None,
        reading: Reading,
        sql: Sql,
        hash_of: Callable[[str], int],
    ) -> list[str]:
        """Return each text as the freeze spells it. One that history has is spelt so already."""
        uncertain = list(dict.fromkeys(filter(MAY_BE_RESPELT.fullmatch, written)))
        if uncertain and name is not None:
            is_known = self._is_in_history(name, uncertain, hash_of)
            uncertain = [text for text, known in zip(uncertain, is_known, strict=True) if not known]
        if not uncertain:
            return written
        respelt = dict(
            zip(uncertain, self._parse(uncertain, header, ("id", name), reading, sql), strict=True)
        )
        return [str(respelt.get(text, text)) for text in written]

    def _is_in_history(self, name: str, texts: list[str], hash_of: Callable[[str], int]) -> Array:
        return self._profile.has(name, np.array(list(map(hash_of, texts)), np.int64))

    def _numbers(self, cells: pd.Series, reading: Reading) -> Array:
        if cells.dtype.kind in "iuf":
            return _finite(columns.floats(cells))

        at, distinct = columns.distinct(cells)
        texts = self._formatter.texts(distinct)
        written = [text for text, value in zip(texts, distinct, strict=True) if isinstance(value, str)]
        if any("," in text for text in written) and any("." in text for text in written):
            decimal_marks.check([TextColumn(self.db, reading, cells.name, written)], [str(cells.name)])

        # Only text has a decimal mark to read.
        is_text = np.array([isinstance(value, str) for value in distinct] + [False])
        numbers = np.full(len(is_text), np.nan)
        numbers[is_text] = self._parse(written, cells.name, ("number", reading.decimal), reading, Cell.number)
        typed = [text for text, value in zip(texts, distinct, strict=True) if not isinstance(value, str)]
        numbers[np.flatnonzero(~is_text)[:-1]] = self._typed_numbers(typed, cells.name)
        return np.asarray(numbers[at])

    def _typed_numbers(self, texts: list[str], header: object) -> Array:
        try:
            numbers = np.array(texts, float)
        except ValueError:
            return self._parse(texts, header, ("number", None), Reading(), Cell.number)  # which says why
        return _finite(numbers)

    def _vectors(self, cells: pd.Series, name: str, reading: Reading) -> Array:
        length = self._lengths[name]
        if _are_vectors(cells, length):
            vectors = np.array(list(cells), np.float32)
            return _objects(list(np.where(np.isinf(vectors), np.nan, vectors)))
        if reading.decimal and not any(isinstance(cell, str) for cell in cells):
            reading = reading.model_copy(update={"decimal": "."})
        return self._parse_distinct(
            cells, ("vector", name, reading.decimal), reading, lambda cell: cell.vector(length)
        )

    def _words(self, cells: pd.Series, reading: Reading) -> Array:
        at, distinct = columns.distinct(cells)
        plain = list(map(shortcuts.words, _with_empty(self._formatter.texts(distinct), at)))
        if all(each is not None for each in plain):
            return np.asarray(_objects(plain)[at])
        return self._parse_distinct(cells, ("text",), reading, lambda cell: values.codes(cell.words()))

    def _lists(self, cells: pd.Series, name: str, reading: Reading) -> Array:
        def codes(lists: pa.Array) -> list[Array]:
            items = lists.flatten().dictionary_encode()
            texts = self._normalised(
                items.dictionary.to_pylist(), cells.name, name, reading, Cell.exact, hashed
            )
            hashes = np.array(list(map(hashed, texts)), np.int64)[items.indices.to_numpy()]
            return np.split(hashes, lists.offsets.to_numpy()[1:-1])

        return self._parse_distinct(
            cells, ("list", name), reading, lambda cell: f"coalesce({cell.written_items()}, [])", codes
        )

    def _time_texts(self, cells: pd.Series) -> tuple[Array, list[str], bool]:
        """Return each row's index into a list of texts, the list, and whether pandas had parsed them."""
        at, distinct = columns.distinct(cells)
        is_parsed = all(isinstance(value, date) for value in distinct)
        texts = list(map(str, distinct)) if is_parsed else self._formatter.texts(distinct)
        return at, _with_empty(texts, at), is_parsed

    def _parse_distinct(
        self,
        cells: pd.Series,
        key: tuple[object, ...],
        reading: Reading,
        sql: Sql,
        finish: Callable[[pa.Array], Any] | None = None,
    ) -> Array:
        at, distinct = columns.distinct(cells)
        texts = _with_empty(self._formatter.texts(distinct), at)
        return np.asarray(self._parse(texts, cells.name, key, reading, sql, finish)[at])

    def _parse(
        self,
        texts: list[str],
        header: object,
        key: tuple[object, ...],
        reading: Reading,
        sql: Sql,
        finish: Callable[[pa.Array], Any] | None = None,
    ) -> Array:
        """Return what the freeze's `sql` makes of each text. Answers are cached under `key`."""
        memory = self._remembered.setdefault(key, {})
        new = [text for text in dict.fromkeys(texts) if text not in memory]
        if new:
            file = TextColumn(self.db, reading, header, new)
            with file.explaining():
                typed = self.db.sql(file.select(sql(Cell(file, file.header[0])))).to_arrow_table().column(0)
            parsed = finish(typed.combine_chunks()) if finish else typed.to_numpy()
            memory.update(zip(new, parsed, strict=True))

        found = [memory[text] for text in texts]
        if len(memory) > REMEMBERED:
            memory.clear()
        return _objects(found) if found and isinstance(found[0], np.ndarray | str) else np.array(found)


def _with_empty(texts: list[str], at: Array) -> list[str]:
    """Return the texts, and an empty one at the end if some row's place is -1."""
    return [*texts, ""] if at.min() < 0 else texts


def _finite(numbers: Array) -> Array:
    """Return the numbers with NaN for an infinity. Adding zero makes -0.0 into 0.0."""
    return np.where(np.isinf(numbers), np.nan, numbers + 0.0)


def _code(text: str) -> int:
    """Return a category's hash, which is 0 if it is missing."""
    return hashed(unicodedata.normalize("NFC", text)) if text and text != "\\N" else 0


def _refuse_rounded(distinct: list[Any], cells: pd.Series) -> None:
    # A column of objects may hold NumPy's narrow floats.
    limits = {float: 2 ** columns.float_bits(cells), np.float64: 2**53, np.float32: 2**24}
    if any(type(value) in limits and limits[type(value)] <= abs(value) < np.inf for value in distinct):
        raise AssayError(
            f"column {cells.name!r} holds floats that have lost their last digits. Read it as text, or as "
            "integers that may be missing (dtype_backend='pyarrow')."
        )


def _milliseconds_per_unit(numbers: Array, form: str | None) -> float | None:
    """Return the milliseconds in one unit of these epoch times, or None if the unit is unclear."""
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


def _are_vectors(cells: pd.Series, length: int) -> bool:
    return cells.dtype == object and all(
        isinstance(cell, list | np.ndarray) and len(cell) == length for cell in cells
    )


def _objects(arrays: list[Any]) -> Array:
    return np.fromiter(arrays, object, len(arrays))
