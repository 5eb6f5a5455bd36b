"""A weight for each code, plus a smooth curve for each number."""

import numpy as np
import pandas as pd

from frozen.contracts import Array, Columns
from frozen.kit.discovery.background import Background
from frozen.kit.discovery.terms import Curves


class Additive:
    """In `x`, `sizes` names the codes, `plain` the numbers that read no outcome, and `past` the rest.

    Each of `targets` is a further view of the label, from 0 to 1, which gets weights of its own.
    `held_out` has the `parts` of history's rows, as a window would get them.
    """

    def __init__(
        self,
        x: Columns,
        sizes: dict[str, int],
        history: pd.DataFrame,
        plain: list[str],
        past: list[str],
        targets: Columns,
    ) -> None:
        # The curves go first, so that an item's own weight is left with only what they cannot explain.
        self._first = Curves({name: x[name] for name in plain}, history, np.zeros(len(history)), sweeps=5)
        offset = self._first(x)
        self._background = Background(x, sizes, history, offset)
        self._others = {
            name: Background(x, sizes, history, offset, target) for name, target in targets.items()
        }

        # Each part of the background gets a curve too, which says how far it can be trusted.
        held_out = self._background.held_out
        views = {name: _total(other.held_out) for name, other in self._others.items()}
        weighed = self._weighed(held_out, views)
        numbers = {name: x[name] for name in (*past, *plain)}
        self._second = Curves(weighed | numbers, history, offset + _total(held_out))
        self.held_out = held_out | weighed | {"score": offset + _total(held_out) + self._second(x | weighed)}

    def parts(self, x: Columns) -> Columns:
        """The whole score is under "score"."""
        parts = self._background.parts(x)
        weighed = self._weighed(parts, {name: _total(other.parts(x)) for name, other in self._others.items()})
        return parts | weighed | {"score": self._first(x) + _total(parts) + self._second(x | weighed)}

    @staticmethod
    def _weighed(parts: Columns, views: Columns) -> Columns:
        return {f"view of {name}": view - _total(parts) for name, view in views.items()} | parts


def _total(parts: Columns) -> Array:
    return np.asarray(sum(parts.values()))
