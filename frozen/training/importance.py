"""How much a fitted model leans on a column: what it loses when that column is shuffled."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from frozen.contracts import Schema
from frozen.data.dataset.parquet import arrow

MAX_COLUMNS = 24
"""Each costs one more scoring of the rows."""


def columns_to_shuffle(schema: Schema, first: Iterable[str] = (), limit: int = MAX_COLUMNS) -> list[str]:
    """Return the item and the declared columns. On a wide log, those in `first` have precedence."""
    declared = schema.names()
    return list(dict.fromkeys(["item", *(name for name in first if name in declared), *declared]))[:limit]


def shuffled(rows: pa.Table, name: str) -> pa.Table:
    order = np.random.default_rng(0).permutation(len(rows))
    return rows.set_column(rows.schema.get_field_index(name), name, rows[name].take(arrow(order)))
