"""A frame's cells as the texts that a Parquet file of them would give."""

import json
from collections.abc import Callable, Iterator
from datetime import timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa

from frozen.data.read import spelling
from frozen.data.read.sql import Database
from frozen.errors import AssayError
from frozen.serving.columns import NESTED

REMEMBERED = 50_000
LONGEST_PADDING = 13
SPACES = " \u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u205f\u3000"
"""What DuckDB's `trim` removes."""


class CellFormatter:
    """Turns cells into text. Strings, integers and floats are done here, for speed, and the rest in SQL."""

    def __init__(self, db: Callable[[], Database]) -> None:
        self._db = db
        self._remembered: dict[tuple[type, Any], str] = {}

    def texts(self, values: list[Any]) -> list[str]:
        """Return the text of each of these cells, none of which is empty."""
        if len(self._remembered) > REMEMBERED:
            self._remembered.clear()
        texts = list(map(self._quick_text, values))
        others = [value for value, text in zip(values, texts, strict=True) if text is None]
        self._learn(others)
        return [
            self._remembered[_key(value)] if text is None else text
            for value, text in zip(values, texts, strict=True)
        ]

    def _quick_text(self, value: Any) -> str | None:
        if isinstance(value, str):
            return value.strip(SPACES)
        if isinstance(value, bool | np.bool_):
            return str(value).lower()
        if isinstance(value, int | np.integer | UUID):
            return str(value)
        if isinstance(value, float | np.floating):
            return str(int(value)) if float(value).is_integer() else str(value)
        if isinstance(value, NESTED):
            return json.dumps(
                _maps_as_dicts(value), default=self._in_json, ensure_ascii=False, separators=(",", ":")
            )
        return None

    def _in_json(self, value: Any) -> Any:
        if isinstance(value, np.ndarray) and value.dtype.kind == "M":
            return list(pd.DatetimeIndex(value))
        if isinstance(value, np.ndarray | np.number | np.bool_):
            return value.tolist()
        return None if pd.isna(value) else self.texts([value])[0]

    def _learn(self, values: list[Any]) -> None:
        by_type: dict[type, list[Any]] = {}
        for value in values:
            if _key(value) not in self._remembered:
                by_type.setdefault(type(value), []).append(value)
        for alike in by_type.values():
            self._remembered.update(zip(map(_key, alike), self._by_sql(alike), strict=True))

    def _by_sql(self, values: list[Any]) -> list[str]:
        try:
            array = _arrow(values)
        except (pa.ArrowException, TypeError):
            raise AssayError(f"the frame holds a {type(values[0]).__name__}, which no file could.") from None
        db = self._db()
        db.register("typed", pa.table({"value": array.cast(spelling.readable(array.type))}))
        rows = db.execute(f"SELECT trim({spelling.text_sql('value', array.type)}) FROM typed").fetchall()
        return [text or "" for (text,) in rows]


def other_spellings(value: Any) -> Iterator[str]:
    """Yield the texts that a file may have held where pandas gives this typed value."""
    if isinstance(value, bool):
        yield from (str(value), str(value).upper())
        return
    if not isinstance(value, int | float | Decimal) or not np.isfinite(float(value)):
        return

    yield str(value)
    if abs(float(value)) < 2**53:
        yield str(float(value))
    padded = (f"{value:.{places}f}" for places in (1, 2, 3))
    yield from (text for text in padded if Decimal(text) == Decimal(str(value)))
    if value == int(value):
        yield from (f"{int(value):0{width}d}" for width in range(len(str(int(value))) + 1, LONGEST_PADDING))
    elif abs(float(value)) < 2**24 and float(np.float32(value)) == value:
        yield str(np.float32(value))  # a struct's float32 field comes as a double


def _key(value: Any) -> tuple[type, Any]:
    return type(value), (value, value.unit) if isinstance(value, pd.Timedelta) else value


def _arrow(values: list[Any]) -> pa.Array:
    if isinstance(values[0], timedelta):
        # Parquet holds a duration as a count of its unit.
        return pa.array(pd.Series(values)).cast(pa.int64())
    return pa.array(pd.Series(values) if isinstance(values[0], pd.Timestamp) else values)


def _maps_as_dicts(value: Any) -> Any:
    """Return the value, as a dict if it is a map, which Arrow gives as a list of pairs."""
    is_map = isinstance(value, list) and value and isinstance(value[0], tuple) and len(value[0]) == 2
    return dict(value) if is_map else value
