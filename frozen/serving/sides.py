"""An export's snapshot of a side table, and the newer rows that `update` gives it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from frozen.contracts import Array, Columns
from frozen.data.dataset.parquet import SideIndex, arrow
from frozen.data.spec.columns import VALID_FROM

ALWAYS = 2**62


@dataclass(frozen=True)
class Snapshot:
    columns: Columns
    """The first is the sorted key, and the first row is all missing."""

    @classmethod
    def load(cls, file: Path) -> Self:
        with pq.ParquetFile(file) as stored:
            table = stored.read(use_threads=False)
        return cls({name: table[name].to_numpy() for name in table.column_names})

    @property
    def key(self) -> str:
        return next(iter(self.columns))

    @cached_property
    def index(self) -> SideIndex:
        names = [name for name in (self.key, VALID_FROM) if name in self.columns]
        return SideIndex(pa.Table.from_arrays([arrow(self.columns[name]) for name in names], names))

    def join(self, keys: Array, moment: Array) -> Columns:
        at = self.index.rows(keys, moment)
        return {
            name: values[at] for name, values in self.columns.items() if name not in (self.key, VALID_FROM)
        }

    def updated(self, rows: Columns) -> Self:
        """Return it with these rows. What they leave out stays, and with no date they replace the latest."""
        at = self.index.rows(rows[self.key], rows.get(VALID_FROM, np.full(len(rows[self.key]), ALWAYS)))
        merged = {
            name: np.concatenate([values, rows.get(name, values[at])])
            for name, values in self.columns.items()
        }
        identity = pd.DataFrame({name: merged[name] for name in (self.key, VALID_FROM) if name in merged})
        order = identity.drop_duplicates(keep="last").sort_values(list(identity)).index.to_numpy()
        return type(self)({name: values[order] for name, values in merged.items()})
