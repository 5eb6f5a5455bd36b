"""A column's or a feature's values as a few cells, named as a person would name them."""

import numpy as np

from frozen.contracts import Array
from frozen.kit import code

Cells = dict[str, Array]
"""By each cell's name, a mask of its rows."""


def of_numbers(values: Array, count: int) -> Cells:
    """About `count` ranges of like size, in order. A value that could fill one stands alone."""
    known = values[~np.isnan(values)]
    ends, sizes = np.unique(known, return_counts=True)
    if len(ends) > count:
        before_a_lump = ends[:-1][sizes[1:] * count >= len(known)]
        ends = np.union1d(before_a_lump, np.quantile(known, np.arange(1, count + 1) / count, method="lower"))

    cells: Cells = {}
    index = np.searchsorted(ends, values)
    for at in range(len(ends)):
        rows = index == at
        low, high = _rounded(values[rows].min()), _rounded(values[rows].max())
        name = low if low == high else f"{low} to {high}"
        cells[name] = cells.get(name, False) | rows
    return cells


def of_categories(hashes: Array, spellings: list[str]) -> Cells:
    return {value: hashes == code(value) for value in spellings}


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"
