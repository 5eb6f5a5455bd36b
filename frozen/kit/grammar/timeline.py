"""The rows on which expressions are computed. One piece of code serves training and scoring."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from frozen.contracts import Array
from frozen.kit.activity import shown_together
from frozen.kit.grammar.expression import OPERATORS, Expression
from frozen.kit.splits import stretches

HOUR_MS = 3_600_000
DAY_MS = 24 * HOUR_MS
REMEMBERED_BYTES = 300 << 20


class Timeline:
    """History, followed by any rows to score.

    History is cut into stretches, and the rows to score are one more. A row sees labels only from
    earlier stretches, so in training it knows as little as it will when a window is scored.
    """

    def __init__(self, history: pd.DataFrame, rows: pd.DataFrame | None = None) -> None:
        self.history = history
        self._tables = [history] if rows is None else [history, rows]
        self._scoring = rows is not None
        self._remembered: dict[Hashable, Array] = {}

        self.time = self.raw("time")
        self.has_requests = shown_together(history) != "none"

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, expression: Expression) -> Array:
        return self.remember(expression, lambda: self._evaluate(expression))

    def remember(self, name: Hashable, make: Callable[[], Array]) -> Array:
        """What `make` gives. The latest few hundred megabytes are kept."""
        values = self._remembered.pop(name) if name in self._remembered else make()
        while self._remembered and len(self._remembered) * 8 * len(self) > REMEMBERED_BYTES:
            del self._remembered[next(iter(self._remembered))]
        self._remembered[name] = values
        return values

    def raw(self, name: str) -> Array:
        return np.concatenate([table[name].to_numpy() for table in self._tables])

    def codes(self, key: Expression) -> Array:
        """The key's values as small integers from 1, or 0 where it is missing."""
        return self.remember(("codes", key), lambda: (pd.factorize(self[key])[0] + 1) * (self[key] != 0))

    @cached_property
    def label(self) -> Array:
        """Of history's rows alone."""
        return np.asarray(self.history["label"], float)

    @cached_property
    def cut_offs(self) -> list[tuple[Array, Array]]:
        """The numbers of the rows whose labels are known, and of the rows that may use them."""
        if self._scoring:
            return [(np.arange(len(self.history)), np.arange(len(self.history), len(self)))]
        stretch = stretches(self.history)
        return [
            (np.flatnonzero(stretch < each), np.flatnonzero(stretch == each))
            for each in np.unique(stretch)[1:]
        ]

    def _evaluate(self, expression: Expression) -> Array:
        with np.errstate(all="ignore"):
            values = OPERATORS[expression.operator].function(self, *expression.arguments)
        return np.where(np.isinf(values), np.nan, values) if values.dtype.kind == "f" else values


def compute(
    expressions: Sequence[Expression], history: pd.DataFrame, rows: pd.DataFrame | None = None
) -> list[Array]:
    """Each expression's value for the rows to score or, with none, for history's own rows."""
    timeline = Timeline(history, rows)
    first = 0 if rows is None else len(history)
    return [timeline[expression][first:] for expression in expressions]
