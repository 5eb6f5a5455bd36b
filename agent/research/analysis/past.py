"""The earliest fold's history, and the scan of it. No window that judges an idea is in it."""

from functools import cached_property

import numpy as np
import pandas as pd

from agent.research.analysis.cells import Table, is_crowd, quantiles, quoted
from frozen import kit
from frozen.contracts import Array
from frozen.data.dataset import Dataset
from frozen.data.manifest import Common
from frozen.data.parquet import arrow, numpy
from frozen.kit.discovery.residuals import list_numbers, varies
from frozen.kit.discovery.scan import MAX_ROWS, Scan, Search
from frozen.kit.grammar import Expression, Timeline
from frozen.kit.splits import whole_users

SHARES = np.array([0.05, 0.25, 0.5, 0.75, 0.95])


class Past:
    def __init__(self, data: Dataset, share_values: bool) -> None:
        self.schema = data.schema
        self.window = [*data.folds, "valid"][0]
        self.common = data.common() if share_values else Common()

        table = data.history(self.window)
        drawn = whole_users(pd.DataFrame({"user": numpy(table["user"])}), MAX_ROWS)
        self.table = table.filter(arrow(drawn))
        self.history = self.schema.mark(self.table.to_pandas())
        self.rows = Timeline(self.history)
        self.units: Array = self.history["user" if data.manifest.resampled == "user" else "group"].to_numpy()

    @cached_property
    def search(self) -> Search | None:
        return Search.of(self.history, self.schema)

    @cached_property
    def scan(self) -> Scan:
        return self.search.result() if self.search else Scan(finds=[], near_misses=[], tried=0)

    def cells(self, expression: Expression, count: int, rows: Array) -> Table:
        """The expression's cells on the rows in this mask."""
        name = expression.arguments[0] if expression.operator == "column" else ""
        spellings = {kit.code(value): value for value in self.common.values.get(name, [])}
        return Table.of(self.rows[expression][rows], self.units[rows], count, spellings)

    def profile(self, name: str) -> str:
        """A declared column, an id or an outcome, in figures."""
        kinds = {"user": "category", "item": "category"} | {
            each.name: each.kind for each in self.schema.columns
        }
        kind = (kinds | self.schema.outcomes).get(name)
        if kind is None:
            raise ValueError(f"{name!r} is not a column")

        column = Expression("column", name)
        if kind == "vector":
            return f"a vector of {len(self.rows[column][0])} numbers"
        if kind == "category":
            facts = [f"{self.history[name].nunique()} values", self._shares(column)]
        elif kind == "number":
            facts = [self._spread("quantiles", column)]
        elif kind == "time":
            facts = [self._spread("hours before the impression", Expression("age", column))]
        else:
            facts = [self._spread("entries", Expression("length", column))]
            facts += [
                f"commonest entries {', '.join(map(quoted, found))}"
                for found in [self.common.values.get(name)]
                if found
            ]
            facts += [f"such as {quoted(text)}" for text in self.common.texts.get(name, [])]

        if kind not in ("list", "text") and not varies(self.rows[column], list_numbers(self.history)):
            facts.append("constant within each list")
        return "; ".join(facts)

    def _shares(self, column: Expression) -> str:
        cells = self.cells(column, 8, np.ones(len(self.units), bool)).shown(self.units)
        return ", ".join(f"{name} {rows.mean():.0%}" for name, rows in cells)

    def _spread(self, what: str, number: Expression) -> str:
        values = self.rows[number]
        found = zip(SHARES, quantiles(values, self.units, SHARES), strict=True)
        figures = [f"p{100 * share:.0f} {value:g}" for share, value in found if not np.isnan(value)]
        if is_crowd(self.units[np.isnan(values)]):
            figures.append(f"missing {np.isnan(values).mean():.0%}")
        return f"{what} {', '.join(figures) or 'withheld, as too few users have one'}"
