"""The rows on which expressions are computed. One piece of code serves training and scoring."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from frozen.contracts import Array
from frozen.kit.grammar.expression import OPERATORS, Expression
from frozen.kit.splits import stretches

MINUTE_MS = 60_000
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
        self._stretch = stretches(history)
        self._remembered: dict[Expression, Array] = {}

        self.time = self.raw("time")
        self.is_coarse = not (history["time"].to_numpy() % MINUTE_MS).any()
        """Then rows with one timestamp need not have been shown together."""

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, expression: Expression) -> Array:
        if expression not in self._remembered:
            with np.errstate(all="ignore"):
                values = OPERATORS[expression.operator].function(self, *expression.arguments)
            if values.dtype.kind == "f" and values.ndim == 1:
                values = np.where(np.isfinite(values), values, np.nan)
            while self._remembered and len(self._remembered) * 8 * len(self) > REMEMBERED_BYTES:
                del self._remembered[next(iter(self._remembered))]
            self._remembered[expression] = values
        return self._remembered[expression]

    def raw(self, name: str) -> Array:
        return np.concatenate([table[name].to_numpy() for table in self._tables])

    def codes(self, key: Expression) -> Array:
        """The key's values as small integers, or -1 where it is missing."""
        values = self[key]
        return np.where(values == 0, -1, pd.factorize(values)[0])

    def cut_offs(self) -> Iterator[tuple[Array, Array]]:
        """The numbers of the rows whose labels are known, and of the rows that may use them."""
        if self._scoring:
            yield np.arange(len(self.history)), np.arange(len(self.history), len(self))
            return
        for stretch in np.unique(self._stretch)[1:]:
            yield np.flatnonzero(self._stretch < stretch), np.flatnonzero(self._stretch == stretch)


def compute(
    expressions: Sequence[Expression], history: pd.DataFrame, rows: pd.DataFrame | None = None
) -> list[Array]:
    """Each expression's value for the rows to score or, with none, for history's own rows."""
    timeline = Timeline(history, rows)
    first = 0 if rows is None else len(history)
    return [timeline[expression][first:] for expression in expressions]
