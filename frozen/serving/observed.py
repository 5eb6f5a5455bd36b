"""The rows that a server has seen within its horizon, so that each counts once and can gain outcomes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from frozen.contracts import SHOWN, Array, Columns
from frozen.kit.codes import IndexLookup, hash_keys
from frozen.kit.grammar.memory import with_level
from frozen.runner.fitted import EARLIER_ROWS

IDENTITY = "_identity"


def identities(rows: Columns) -> Array:
    """Return a hash of each row's list, item and logged time, and of how many such rows came before it."""
    hashes = hash_keys(rows["group"], rows["item"], rows[SHOWN])
    order, occurrence = np.argsort(hashes, kind="stable"), np.empty(len(hashes), np.int64)
    occurrence[order] = np.arange(len(hashes)) - hashes[order].searchsorted(hashes[order])
    return hash_keys(hashes, occurrence).view(np.int64)


def take(rows: Columns, chosen: Array | slice) -> Columns:
    return {name: values[chosen] for name, values in rows.items()}


def concatenate(parts: Sequence[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


@dataclass(frozen=True)
class _Level:
    rows: Columns

    def __len__(self) -> int:
        return len(self.rows[IDENTITY])

    @cached_property
    def place_of(self) -> IndexLookup:
        return IndexLookup(self.rows[IDENTITY])

    @cached_property
    def by_user(self) -> tuple[Array, Array]:
        order = np.argsort(self.rows["user"], kind="stable")
        return order, self.rows["user"][order]


@dataclass(frozen=True)
class Observed:
    """Rows with their identities and logged times. Only `revise` changes it in place."""

    levels: Sequence[_Level] = ()

    def plus(self, rows: Columns) -> Self:
        def join(levels: list[_Level]) -> _Level:
            return _Level(concatenate([each.rows for each in levels]))

        if not len(rows.get(IDENTITY, ())):
            return self
        return type(self)(with_level(self.levels, _Level(rows), len, join))

    def since(self, moment: int) -> Self:
        rows = self.whole()
        return type(self)().plus(take(rows, rows[SHOWN] >= moment)) if rows else self

    def whole(self) -> Columns:
        return concatenate([each.rows for each in self.levels]) if self.levels else {}

    def find(self, identity: Array, names: Sequence[str]) -> tuple[Array, Columns]:
        """Return which of these rows it has, and their values in the named columns. The others get NaN."""
        is_here, found = (
            np.zeros(len(identity), bool),
            {name: np.full(len(identity), np.nan) for name in names},
        )
        for level in self.levels:
            at = level.place_of(identity)
            is_here |= at >= 0
            for name in names:
                found[name][at >= 0] = level.rows[name][at[at >= 0]]
        return is_here, found

    def revise(self, identity: Array, values: Columns) -> None:
        for level in self.levels:
            at = level.place_of(identity)
            for name, column in values.items():
                level.rows[name][at[at >= 0]] = column[at >= 0]

    def of_users(self, users: Array, before: int) -> Columns:
        """Return each of these users' latest rows before that moment. It has no columns if there are none."""
        parts = []
        for level in self.levels:
            order, in_order = level.by_user
            spans = zip(in_order.searchsorted(users), in_order.searchsorted(users, "right"), strict=True)
            parts.append(take(level.rows, np.concatenate([order[start:end] for start, end in spans])))
        if not parts:
            return {}
        rows = concatenate(parts)
        rows = take(rows, rows[SHOWN] < before)
        if len(rows[SHOWN]) > EARLIER_ROWS:
            recency = pd.Series(rows[SHOWN]).groupby(rows["user"]).rank("first", ascending=False)
            rows = take(rows, recency.to_numpy() <= EARLIER_ROWS)
        return rows
