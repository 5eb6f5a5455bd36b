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

    index = np.searchsorted(ends, values)
    masks = [index == at for at in range(len(ends))]
    bounds = [(values[rows].min(), values[rows].max()) for rows in masks]

    # As few digits as tell the ranges apart.
    for digits in range(3, 18):
        ranges = [(_rounded(low, digits), _rounded(high, digits)) for low, high in bounds]
        if len({low for low, _ in ranges}) == len(ranges):
            break
    names = [low if low == high else f"{low} to {high}" for low, high in ranges]
    return dict(zip(names, masks, strict=True))


def of_categories(hashes: Array, spellings: list[str]) -> Cells:
    return {value: hashes == code(value) for value in spellings}


def _rounded(value: float, digits: int) -> str:
    is_whole = 10 ** (digits - 1) <= abs(value) < 1e15
    return f"{value:.0f}" if is_whole else f"{value:.{digits}g}"
