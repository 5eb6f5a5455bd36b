"""The earliest fold's history, and the scan of it. No window that judges an idea is in it."""

import json
from functools import cached_property

import numpy as np
import pandas as pd

from frozen import kit
from frozen.contracts import Array
from frozen.data.dataset.bins import Bins, CoarseTimeline, coarsened, has_enough_users
from frozen.data.dataset.dataset import Dataset
from frozen.data.dataset.manifest import LEAST_USERS, TopValues
from frozen.data.dataset.parquet import arrow, numpy
from frozen.kit.discovery.base_model import ScanBase
from frozen.kit.discovery.residuals import list_numbers, varies
from frozen.kit.discovery.scan import NOTHING, FeatureSearch, Scan
from frozen.kit.grammar import Expression
from frozen.kit.grammar.expression import FormulaError
from frozen.kit.splits import whole_users

MAX_ROWS = 400_000
PERCENTILES = (5, 25, 50, 75, 95)


class EarlyHistory:
    def __init__(self, data: Dataset, share_values: bool) -> None:
        self.schema = data.schema
        self.window = [*data.folds, "valid"][0]
        self.top_values = data.top_values() if share_values else TopValues()

        table = data.history(self.window)
        drawn = whole_users(pd.DataFrame({"user": numpy(table["user"])}), MAX_ROWS)
        self.table = table.filter(arrow(drawn))
        self.history = self.schema.mark(self.table.to_pandas())
        self.rows = CoarseTimeline(self.history, self.schema)
        self.users: Array = self.history["user"].to_numpy()
        self.every_row = np.ones(len(self.users), bool)

    @cached_property
    def scan(self) -> Scan:
        """The scan of the exact numbers, as a real fit's is. Its formulas hold no value of the log."""
        return self._search.result() if self._search else NOTHING

    @property
    def threshold(self) -> float:
        """The score from which the scan keeps a formula."""
        return self._search.threshold if self._search else 0

    @cached_property
    def base(self) -> Array:
        """The point-in-time scores of the scan's base model."""
        return ScanBase(self.history, self.schema).held_out()

    @cached_property
    def _search(self) -> FeatureSearch | None:
        return FeatureSearch.of(self.history, self.schema)

    def bins(self, expression: Expression, count: int, rows: Array) -> Bins:
        """Return about `count` bins of the rows in this mask. Keys are named by rank, unless shared."""
        values, users = self.rows[expression][rows], self.users[rows]
        if values.dtype.kind == "f":
            return Bins.of_numbers(values, users, count, to="..").plus("missing", np.isnan(values))

        by_key = pd.Series(users[values != 0]).groupby(values[values != 0])
        sizes = by_key.size()[by_key.nunique() >= LEAST_USERS]
        commonest = sizes.sort_values(ascending=False, kind="stable").index[:count]

        column = expression.arguments[0] if expression.operator == "column" else ""
        spellings = {kit.code(value): _quoted(value) for value in self.top_values.values.get(column, [])}
        names = {key: spellings.get(key, f"#{rank}") for rank, key in enumerate(commonest, 1)}
        return Bins.of_keys(values, names).plus("others", values != 0).plus("missing", values == 0)

    def profile(self, name: str, rows: Array) -> str:
        """Return a declared column, an id or an outcome in figures, on the rows in this mask."""
        kinds = {"user": "category", "item": "category"}
        kinds |= {each.name: each.kind for each in self.schema.columns}
        kind = (kinds | self.schema.outcomes).get(name)
        if kind is None:
            raise FormulaError(f"{name[:80]!r} is not a column")

        column = Expression("column", name)
        if kind == "vector":
            return f"a vector of {len(self.rows[column][0])} numbers"
        if kind == "category":
            facts = [f"{self.history[name][rows].nunique()} values", self._shares(column, rows)]
        elif kind == "number":
            facts = [self._spread("quantiles", column, rows)]
        elif kind == "time":
            facts = [self._spread("hours before the impression", Expression("age", column), rows)]
        else:
            facts = [self._spread("entries", Expression("length", column), rows)]
            commonest = self.top_values.values.get(name)
            if commonest:
                facts.append(f"commonest entries {', '.join(map(_quoted, commonest))}")
            facts += [f"such as {_quoted(text)}" for text in self.top_values.texts.get(name, [])]

        if kind not in ("list", "text") and not varies(self.rows[column], list_numbers(self.history)):
            facts.append("constant within each list")
        return "; ".join(facts)

    def _shares(self, column: Expression, rows: Array) -> str:
        shown = self.bins(column, 8, rows).shown(self.users[rows])
        return ", ".join(f"{name} {cell.mean():.0%}" for name, cell in shown.items())

    def _spread(self, what: str, number: Expression, rows: Array) -> str:
        # An item's column is still exact, and few users may have been shown its ends.
        given, users = self.rows[number][rows], self.users[rows]
        values = coarsened(given, users)
        is_missing = np.isnan(values)

        figures = []
        if not is_missing.all():
            found = np.percentile(values[~is_missing], PERCENTILES, method="lower")
            figures += [f"p{share} {value:.6g}" for share, value in zip(PERCENTILES, found, strict=True)]
        if has_enough_users(users[np.isnan(given)]):
            figures.append(f"missing {np.isnan(given).mean():.0%}")
        return f"{what} {', '.join(figures) or 'withheld, as too few users have one'}"


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
