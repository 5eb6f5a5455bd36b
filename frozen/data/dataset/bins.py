"""Bins of a feature's values, for a prompt or the report. No bin and no edge is one person's.

The users in a bin are not always the users behind its value, since an operator such as `highest` copies one
person's number to many rows. `CoarseTimeline` computes a formula so that there is no such number to copy.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd

from frozen.contracts import Array, Schema
from frozen.data.dataset.manifest import LEAST_USERS
from frozen.kit.grammar import OPERATORS, Expression, Timeline
from frozen.kit.grammar.formula import takes

LEVELS = 1000
"""About how many values a coarsened number keeps, where it has users enough."""
EDGE_SLACK = 0.1
"""The part of a bin's rows by which an edge may move, in order to be a round number."""
FLOAT_DIGITS = 17


@dataclass(frozen=True)
class Bins:
    index: Array
    """Each row's bin. A row that is in none has the number after the last."""
    names: list[str]

    @classmethod
    def of_numbers(cls, values: Array, users: Array, count: int, to: str = " to ") -> Self:
        """Return about `count` ranges in order, the first and last of them open. `to` joins a range's ends.

        Each has enough users, and a value that could fill one stands alone. Missing values are in none.
        """
        is_known = ~np.isnan(values)
        known, holders = values[is_known], users[is_known]
        if not has_enough_users(holders):
            return cls(np.zeros(len(values), np.int64), [])

        edges: list[_Edge] = []
        rest = np.ones(len(known), bool)
        for edge in _possible_edges(known, holders, count):
            above = known > edge.value if edge.is_after else known >= edge.value
            if has_enough_users(holders[rest & ~above]) and has_enough_users(holders[above]):
                edges.append(edge)
                rest = above

        index = np.searchsorted([edge.least for edge in edges], values, side="right")
        names = _range_names([known[index[is_known] == at] for at in range(len(edges) + 1)], edges, to)
        return cls(np.where(is_known, index, len(names)), names)

    @classmethod
    def of_keys(cls, values: Array, names: dict[int, str]) -> Self:
        """Return a bin for each of the keys that has a name."""
        index = pd.Index(list(names), dtype=np.int64).get_indexer(values)
        return cls(np.where(index < 0, len(names), index), list(names.values()))

    def plus(self, name: str, rows: Array) -> "Bins":
        """Return the bins with one more, for those of these rows that are in none."""
        is_left_out = (self.index == len(self.names)) & ~rows
        return Bins(self.index + is_left_out, [*self.names, name])

    def crossed(self, other: "Bins", joiner: str) -> "Bins":
        """Return a bin for each pair of one of these and one of the other's."""
        names = [f"{ours}{joiner}{theirs}" for ours in self.names for theirs in other.names]
        is_in_both = (self.index < len(self.names)) & (other.index < len(other.names))
        return Bins(np.where(is_in_both, self.index * len(other.names) + other.index, len(names)), names)

    def shown(self, users: Array) -> dict[str, Array]:
        """Return, by name, a mask of the rows of each bin that has enough users to be shown."""
        masks = ((name, self.index == at) for at, name in enumerate(self.names))
        return {name: rows for name, rows in masks if has_enough_users(users[rows])}


class CoarseTimeline(Timeline):
    """History on which every number is coarsened: each column, and each step of a formula.

    What is computed from the item table alone describes no user, and stays exact.
    """

    def __init__(self, history: pd.DataFrame, schema: Schema) -> None:
        super().__init__(history)
        self._users = self.raw("user")
        self._item_columns = set(schema.names(source="item"))

    def _evaluate(self, expression: Expression) -> Array:
        values = super()._evaluate(expression)
        if values.dtype.kind != "f" or self._item_columns.issuperset(expression.columns):
            return values
        return coarsened(values, self._users)


def has_enough_users(users: Array) -> bool:
    """Return whether a figure of the rows with these users may be shown."""
    # The first rows nearly always settle it.
    return any(len(pd.unique(some)) >= LEAST_USERS for some in (users[: 50 * LEAST_USERS], users))


def copies_between_rows(expression: Expression) -> bool:
    """Return whether a row's value can be another row's number, and so another user's."""
    reads_other_rows = bool(OPERATORS[expression.operator].uses) and expression.operator != "age"
    takes_a_number = "number" in takes(expression.operator).values()
    return (reads_other_rows and takes_a_number) or any(map(copies_between_rows, expression.parts))


def coarsened(values: Array, users: Array) -> Array:
    """Return the numbers micro-aggregated: neighbours are pooled until enough users hold each value.

    A pool takes a round number from its middle, which no outlier moves. With too few users, all are NaN.
    """
    known = np.flatnonzero(~np.isnan(values))
    order = known[np.argsort(values[known], kind="stable")]
    in_order, holders = values[order], users[order]

    coarse = np.full(len(values), np.nan)
    earlier = _earlier_places(holders)
    for start, end in pairwise([0, *_pool_ends(in_order, earlier)]):
        pool = in_order[start:end]
        median = pool[len(pool) // 2]
        first, last = start + pool.searchsorted(median), start + pool.searchsorted(median, side="right")
        if np.count_nonzero(earlier[first:last] < first) >= LEAST_USERS:
            coarse[order[start:end]] = median
        else:
            one_for_each_user = pool[earlier[start:end] < start]
            quarter = len(one_for_each_user) // 4
            coarse[order[start:end]] = _roundest(one_for_each_user[quarter], one_for_each_user[-1 - quarter])
    return coarse


def _earlier_places(users: Array) -> Array:
    """Return for each place the last one before it with the same user, or -1."""
    by_user = np.argsort(users, kind="stable")
    is_repeat = users[by_user[1:]] == users[by_user[:-1]]
    earlier = np.full(len(users), -1)
    earlier[by_user[1:][is_repeat]] = by_user[:-1][is_repeat]
    return earlier


def _pool_ends(in_order: Array, earlier: Array) -> list[int]:
    """Return where each pool of the sorted numbers ends. Equal numbers are never parted."""
    size, ends, start, reach = len(in_order), [], 0, 4 * LEAST_USERS
    while start < size:
        new_users = np.flatnonzero(earlier[start : start + reach] < start)
        if len(new_users) >= LEAST_USERS:
            enough_users = in_order.searchsorted(in_order[start + new_users[LEAST_USERS - 1]], side="right")
            enough_rows = in_order.searchsorted(in_order[min(start + size // LEVELS, size - 1)])
            start, reach = int(max(enough_users, enough_rows)), 4 * LEAST_USERS
            ends.append(start)
        elif start + reach < size:
            reach *= 4
        else:
            break

    # What is left at the top joins the last pool.
    return [*ends[:-1], size] if ends else []


def _roundest(low: float, high: float) -> float:
    """Return a number from `low` to `high` with as few digits as can be."""
    if low <= 0 <= high:
        return 0.0
    middle = float(low / 2 + high / 2)
    roundings = (float(f"{middle:.{digits}g}") for digits in range(1, FLOAT_DIGITS + 1))
    return next((each for each in roundings if low <= each <= high), float(low))


@dataclass(frozen=True, order=True)
class _Edge:
    value: float
    is_after: bool = False
    """Whether the value itself belongs to the bin below."""

    @property
    def least(self) -> float:
        """The least number that is above the edge."""
        return float(np.nextafter(self.value, np.inf)) if self.is_after else self.value


def _possible_edges(values: Array, users: Array, count: int) -> list[_Edge]:
    """Return, in order, the edges around each very common value and those that cut the rest evenly."""
    coarse = coarsened(values, users)
    levels, sizes = np.unique(coarse, return_counts=True)
    large = levels if len(levels) <= count else levels[sizes * count >= len(values)]
    lumps = [float(level) for level in large if has_enough_users(users[values == level])]
    edges = {_Edge(lump, is_after) for lump in lumps for is_after in (False, True)}

    rest, parts = np.sort(coarse[~np.isin(coarse, lumps)]), max(count - len(lumps), 1)
    if not len(rest):
        return sorted(edges)

    # An edge inside the first or the last pool would leave too few users beyond it.
    if len(levels) > 2:
        rest = rest.clip(levels[1], levels[-2])
    for part in range(1, parts):
        low, high = (rest[int((part + slack) / parts * len(rest))] for slack in (-EDGE_SLACK, EDGE_SLACK))
        edges.add(_Edge(_roundest(low, high)))
    return sorted(edges)


def _range_names(contents: list[Array], edges: list[_Edge], to: str) -> list[str]:
    """Name each bin by its edges or, if all of its users have one value, by that."""
    is_whole = all((values == np.floor(values)).all() and np.abs(values).max() < 1e15 for values in contents)
    only = [float(values[0]) if values.min() == values.max() else None for values in contents]
    write = _writer([*(edge.value for edge in edges), *(value for value in only if value is not None)])

    names = []
    for value, (low, high) in zip(only, pairwise([None, *edges, None]), strict=True):
        # The highest of several values may be a pool's, which stands for all that are above it too.
        if value is not None and high is None and len(contents) > 2:
            names.append(f"{write(value)} or more")
        elif value is not None:
            names.append(write(value))
        elif low and high and is_whole:
            names.append(f"{write(np.ceil(low.least))}{to}{write(np.ceil(high.least) - 1)}")
        elif low and high:
            names.append(f"{write(low.value)}{to}{write(high.value)}")
        elif high:
            names.append(f"{write(high.value)} or less" if high.is_after else f"under {write(high.value)}")
        elif low:
            names.append(f"over {write(low.value)}" if low.is_after else f"{write(low.value)} or more")
        else:
            names.append("any value")
    return names


def _writer(numbers: list[float]) -> Callable[[float], str]:
    """Return what writes a number with as few digits, from three, as tell these apart."""
    digits = 3
    while digits < FLOAT_DIGITS and len({f"{each:.{digits}g}" for each in numbers}) < len(set(numbers)):
        digits += 1

    def write(number: float) -> str:
        if not 10 ** (digits - 1) <= abs(number) < 1e15:
            return f"{number + 0.0:.{digits}g}"  # the sum has no negative zero
        return f"{number:,.0f}" if abs(number) >= 10_000 else f"{number:.0f}"

    return write
