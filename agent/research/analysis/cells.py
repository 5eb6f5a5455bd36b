"""A feature's values as a few named cells, of which only those with enough users may be shown."""

import json
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd

from frozen.contracts import Array
from frozen.data.manifest import LEAST_UNITS


@dataclass(frozen=True)
class Table:
    index: Array
    """Each row's cell."""
    names: list[str]

    @classmethod
    def of(cls, values: Array, units: Array, count: int, spellings: dict[int, str]) -> Self:
        """About `count` cells. A key's values are named by rank, unless they are in `spellings`."""
        if values.dtype.kind == "f":
            return cls(*_ranges(values, units, count))

        ranked = pd.Series(values[values != 0]).value_counts().index[:count]
        names = [quoted(spellings[key]) if key in spellings else f"#{at}" for at, key in enumerate(ranked, 1)]
        index = pd.Index(ranked).get_indexer(values) % (len(ranked) + 1)
        return cls(np.where(values == 0, len(ranked) + 1, index), [*names, "others", "missing"])

    def by(self, other: "Table") -> "Table":
        names = [f"{ours} & {theirs}" for ours in self.names for theirs in other.names]
        return Table(self.index * len(other.names) + other.index, names)

    def shown(self, units: Array) -> list[tuple[str, Array]]:
        """The name and the rows of each cell that is large enough."""
        cells = [(name, self.index == at) for at, name in enumerate(self.names)]
        return [(name, rows) for name, rows in cells if is_crowd(units[rows])]


def is_crowd(units: Array) -> bool:
    return len(pd.unique(units)) >= LEAST_UNITS


def quantiles(values: Array, units: Array, shares: Array) -> list[float]:
    """To three digits, and NaN for one that has too few users on either side to be a fact about many."""
    known = values[~np.isnan(values)]
    found = np.quantile(known, shares, method="lower") if len(known) else np.full(len(shares), np.nan)
    is_safe = [is_crowd(units[values <= each]) and is_crowd(units[values >= each]) for each in found]
    return [float(f"{each:.3g}") if safe else np.nan for each, safe in zip(found, is_safe, strict=True)]


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _ranges(values: Array, units: Array, count: int) -> tuple[Array, list[str]]:
    is_missing = np.isnan(values)
    distinct = np.unique(values[~is_missing])
    if len(distinct) <= count:
        return np.searchsorted(distinct, values), [*(f"={each:.3g}" for each in distinct), "missing"]

    # Where most rows have one value, the others are cut finely enough to show their shape.
    usual = pd.Series(values).mode()[0]
    is_lumpy = np.mean(values == usual) > 1 / 3
    rest = np.where(values == usual, np.nan, values) if is_lumpy else values
    cuts = quantiles(rest, units, np.arange(1, count) / count)
    edges = np.unique([cut for cut in cuts if not np.isnan(cut)])

    names = [f"{low:g}..{high:g}" for low, high in pairwise([-np.inf, *edges, np.inf])]
    index = np.where(is_lumpy & (values == usual), len(names), np.searchsorted(edges, values))
    names = [name.replace("-inf", "").replace("inf", "") for name in names]
    return np.where(is_missing, len(names) + 1, index), [*names, f"={usual:.3g}", "missing"]
