"""Pickles of fitted models, in which a column of lists or vectors is two arrays and not one for each row."""

import io
from typing import Any, BinaryIO

import cloudpickle
import numpy as np

from frozen.runner.tables import split_cells

FEW_CELLS = 100


def dumps(value: Any) -> bytes:
    content = io.BytesIO()
    dump(value, content)
    return content.getvalue()


def dump(value: Any, file: BinaryIO) -> None:
    _Pickler(file).dump(value)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if not _holds_cells(value):
            return super().reducer_override(value)
        cells = value.ravel().tolist()
        ends = np.cumsum([len(cell) for cell in cells])
        return split_cells, (np.concatenate(cells), ends, value.shape)


def _holds_cells(value: Any) -> bool:
    """Return whether it is an array of many flat numeric arrays, all of one type."""
    if type(value) is not np.ndarray or value.dtype != object or value.size < FEW_CELLS:
        return False
    first = value.flat[0]
    if type(first) is not np.ndarray or first.dtype.kind not in "biuf":
        return False
    dtype = first.dtype
    return all(type(cell) is np.ndarray and cell.ndim == 1 and cell.dtype == dtype for cell in value.flat)
