"""A frame's columns as pandas holds them: finding one by its name, and listing its distinct cells."""

from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from frozen.contracts import Array
from frozen.data.read import spelling
from frozen.data.read.raw_file import spelled_like
from frozen.data.spec.spec import squash
from frozen.errors import AssayError

NESTED = (list, tuple, dict, np.ndarray)
FEW_CELLS = 200
"""For so few texts, a dict is done before pandas has started."""


def given(frame: pd.DataFrame, headers: tuple[str, ...]) -> dict[str, pd.Series]:
    """Return the frame's columns by these headers. `device.os` is a column of that name, or else a field."""
    names = tuple(frame.columns.tolist())
    matched, found = _names(names, headers), {}
    for header in headers:
        cells = _field(frame, names, header) if "." in header and header not in names else None
        if cells is None and header in matched:
            cells = frame[matched[header]]
        if cells is not None:
            found[header] = _decoded(cells)
    return found


def distinct(cells: pd.Series) -> tuple[Array, list[Any]]:
    """Return each row's index into the distinct cells (-1 if empty), and those. Nested cells may repeat."""
    if len(cells) <= FEW_CELLS and isinstance(cells.dtype, pd.StringDtype):
        places: dict[str, int] = {}
        texts = [
            places.setdefault(each, len(places)) if isinstance(each, str) else -1 for each in cells.tolist()
        ]
        return np.array(texts), list(places)
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "iub":
        at, found = pd.factorize(cells.to_numpy())
    elif cells.dtype.kind == "f":
        at, found = pd.factorize(floats(cells))
    elif _has_nested(cells):
        is_filled = cells.notna().to_numpy()
        return np.where(is_filled, is_filled.cumsum() - 1, -1), cells[is_filled].tolist()
    else:
        at, found = pd.factorize(cells)
    return at, found.tolist()


def floats(cells: pd.Series) -> Array:
    """Return the numbers as doubles, and NaN where empty. A float32 6.1 is 6.1, as its text would be."""
    numbers: Array = cells.to_numpy(float, na_value=np.nan)
    if float_bits(cells) == spelling.FLOAT_BITS[pa.float64()]:
        return numbers

    exact, shortest = (pa.array(numbers.astype(kind)).cast(pa.string()) for kind in (float, np.float32))
    # DuckDB keeps every digit of a whole number, and a last 5 that could be rounded either way.
    is_tie = pc.subtract(pc.binary_length(exact), pc.binary_length(shortest)).to_numpy() == 1
    as_written: Array = shortest.cast(pa.float64()).to_numpy()
    return np.where(is_tie | (numbers == np.trunc(numbers)), numbers, as_written)


def float_bits(cells: pd.Series) -> int:
    """Return the bits of precision of any floats among the cells."""
    size = cells.dtype.itemsize if cells.dtype.kind == "f" else 8
    return int(np.finfo(f"f{size}").nmant) + 1


def _has_nested(cells: pd.Series) -> bool:
    if isinstance(cells.dtype, pd.ArrowDtype):
        return bool(pa.types.is_nested(cells.dtype.pyarrow_dtype))
    return cells.dtype == object and any(
        issubclass(kind, NESTED) for kind in set(map(type, cells.to_numpy()))
    )


def _decoded(cells: pd.Series) -> pd.Series:
    """Return the values themselves, where the dtype only encodes them."""
    dtype = cells.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        # Among NumPy's integers, an empty cell would make floats of the rest.
        values = dtype.categories.astype(object) if dtype.categories.dtype.kind in "iu" else dtype.categories
        return pd.Series(values.array.take(cells.cat.codes.to_numpy(), allow_fill=True), name=cells.name)
    if isinstance(dtype, pd.SparseDtype):
        return cells.sparse.to_dense()
    if isinstance(dtype, pd.ArrowDtype) and pa.types.is_dictionary(dtype.pyarrow_dtype):
        return _series(pa.array(cells).cast(dtype.pyarrow_dtype.value_type), cells.name)
    if isinstance(dtype, pd.ArrowDtype) and isinstance(dtype.pyarrow_dtype, pa.BaseExtensionType):
        return pd.Series(pa.array(cells).to_pylist(), dtype=object, name=cells.name)
    return cells


def _field(frame: pd.DataFrame, names: tuple[object, ...], header: str) -> pd.Series | None:
    struct, *path = header.split(".")
    name = _names(names, (struct,)).get(struct)
    cells = None if name is None else frame[name]
    for field in path:
        cells = None if cells is None else _inner(cells, field, header)
    return cells


def _inner(cells: pd.Series, field: str, header: str) -> pd.Series | None:
    """Return one field of each cell, or None unless the cells are structs."""
    if isinstance(cells.dtype, pd.ArrowDtype) and pa.types.is_struct(cells.dtype.pyarrow_dtype):
        keys = spelled_like(field, [each.name for each in cells.dtype.pyarrow_dtype])
        return _series(pc.struct_field(pa.array(cells), keys[:1]), header) if len(keys) == 1 else None

    structs: list[Any] = [
        cell if is_filled else {} for cell, is_filled in zip(cells, cells.notna(), strict=True)
    ]
    if not all(isinstance(struct, dict) for struct in structs):
        return None
    # Writers of JSON leave out a key whose value is null, so a field that no row has is empty.
    keys = spelled_like(field, sorted(map(str, set().union(*structs)))) or [field]
    if len(keys) > 1:
        raise AssayError(f"{header!r} could mean any of the fields {keys}. Keep one of them.")
    return pd.Series([struct.get(keys[0]) for struct in structs], dtype=object, name=header)


def _series(values: pa.Array, name: Any) -> pd.Series:
    return pd.Series(pd.arrays.ArrowExtensionArray(values), name=name)


@lru_cache(32)
def _names(names: tuple[object, ...], headers: tuple[str, ...]) -> dict[str, object]:
    """Return the frame's column name for each header, by any spelling. An exact match wins."""
    by_spelling: dict[str, list[object]] = {}
    for name in names:
        by_spelling.setdefault(squash(str(name)), []).append(name)

    found = {}
    for header in headers:
        alike = by_spelling.get(squash(header), [])
        matches = [name for name in alike if name == header] or alike
        if len(matches) > 1:
            raise AssayError(f"{header!r} could mean any of the frame's columns {matches}. Keep one of them.")
        if matches:
            found[header] = matches[0]
    return found
