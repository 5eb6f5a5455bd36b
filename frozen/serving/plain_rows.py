"""Rows for the released blocks that read nothing but `rows[name].to_numpy()`.

For one list, a DataFrame's columns would cost more than the whole model.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from frozen.contracts import Array, Columns


@dataclass(frozen=True, slots=True)
class _Column:
    values: Array

    def to_numpy(self) -> Array:
        return self.values


class PlainRows:
    def __init__(self, columns: Columns) -> None:
        self._columns = {name: _Column(values) for name, values in columns.items()}
        self.features: dict[Callable[..., Columns], Columns] = {}

    def __getitem__(self, name: str) -> _Column:
        return self._columns[name]

    def __len__(self) -> int:
        return len(self._columns["user"].values)

    def copy(self, deep: bool) -> Self:
        return self


def once_for_each_table(transform: Callable[[Any], Columns]) -> Callable[[Any], Columns]:
    """Return the transform for several members to share."""

    def shared(rows: PlainRows) -> Columns:
        if transform not in rows.features:
            rows.features[transform] = transform(rows)
        return rows.features[transform]

    return shared
