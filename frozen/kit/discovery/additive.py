"""The additive model of the library's scanning models."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from frozen.contracts import Array, Columns
from frozen.kit.discovery.base_model import BaseRanker
from frozen.kit.discovery.factors import LatentTaste
from frozen.kit.discovery.terms import Curves

TASTE = "latent taste"


class Additive:
    """An additive model: a weight for each code, plus a smooth curve for each number.

    In `x`, `sizes` names the codes, `plain` the numbers that read no outcome, and `past` the rest.
    Each of `targets` is an auxiliary target, from 0 to 1, which gets weights of its own.
    Where users' tastes have a latent structure it gets a term too, with priors from the codes in `of_items`.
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
        of_items: Sequence[str] = (),
    ) -> None:
        # The curves go first, so that an item's own weight is left with only what they cannot explain.
        self._first = Curves({name: x[name] for name in plain}, history, np.zeros(len(history)), sweeps=5)
        offset = self._first(x)
        self._base = BaseRanker(x, sizes, history, offset)
        self._auxiliary = {
            name: BaseRanker(x, sizes, history, offset, target) for name, target in targets.items()
        }

        shared, rival = offset + self._base.without_tastes(x), offset + _total(self._base.held_out)
        self._taste = LatentTaste.of(x, of_items, history, shared, rival, next(iter(targets.values()), None))

        # Each part of the base model gets a curve too, which says how far it can be trusted.
        held_out = self._base.held_out
        auxiliary = {name: _total(other.held_out) for name, other in self._auxiliary.items()}
        inputs = self._with_auxiliary(held_out, auxiliary)
        if self._taste:
            inputs[TASTE], self._taste.held_out = self._taste.held_out, np.zeros(0)
        numbers = {name: x[name] for name in (*past, *plain)}
        self._second = Curves(inputs | numbers, history, offset + _total(held_out))
        self.held_out = held_out | inputs | {"score": offset + _total(held_out) + self._second(x | inputs)}

        # These have an entry for each row of history, and the model is pickled.
        for base in (self._base, *self._auxiliary.values()):
            base.held_out = {}

    def parts(self, x: Columns) -> Columns:
        """Return the parts of each row's score by name, and the whole under "score"."""
        parts = self._base.parts(x)
        auxiliary = {name: _total(other.parts(x)) for name, other in self._auxiliary.items()}
        inputs = self._with_auxiliary(parts, auxiliary)
        if self._taste:
            inputs[TASTE] = self._taste(x)
        return parts | inputs | {"score": self._first(x) + _total(parts) + self._second(x | inputs)}

    @staticmethod
    def _with_auxiliary(parts: Columns, auxiliary: Columns) -> Columns:
        return {f"view of {name}": score - _total(parts) for name, score in auxiliary.items()} | parts


def _total(parts: Columns) -> Array:
    return np.asarray(sum(parts.values()))
