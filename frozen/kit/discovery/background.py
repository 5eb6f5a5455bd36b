"""The base model: what ids, categories and each user's tastes explain."""

import numpy as np
import pandas as pd

from frozen.contracts import SEEN, Array, Columns
from frozen.kit.discovery import mixed
from frozen.kit.discovery.residuals import list_numbers
from frozen.kit.discovery.tastes import TASTE
from frozen.kit.exposure import targets
from frozen.kit.linear import design, term
from frozen.kit.splits import stretches, whole_users

LEARNING_ROWS = 200_000


class Background:
    """A weight for each code named in `sizes`, on top of `offset`, for the label or a `target` from 0 to 1.

    `held_out` has the `parts` of each history row's score as a window would get them, from the stretches
    before its own. The first stretch has none before it, and gets them from the next.
    """

    def __init__(
        self,
        x: Columns,
        sizes: dict[str, int],
        history: pd.DataFrame,
        offset: Array,
        target: Array | None = None,
    ) -> None:
        lists, stretch = list_numbers(history), stretches(history)
        # Small fields come first, so that each sweep fits the broad effects before the narrow.
        fields = {name: design(x[name], sizes[name]) for name in sorted(sizes, key=sizes.__getitem__)}
        fields[mixed.LIST] = design(1 + lists[:, None], lists.max() + 2)
        counts = None
        if target is None:
            target, weights = targets(history)
            counts = weights if SEEN in history else None
        problem = mixed.Problem(fields, target.astype(float), offset - offset.mean(), counts)
        variances = mixed.learn_variances(problem.take(whole_users(history, LEARNING_ROWS)))

        first, *later = np.unique(stretch)
        self._weights = mixed.fit(problem.take(stretch == first), variances)
        self.held_out = {name: np.zeros(len(history)) for name in self.parts(x)}
        if later:
            self._hold_out(mixed.fit(problem.take(stretch == later[0]), variances), x, stretch == first)
        for each in later:
            self._hold_out(self._weights, x, stretch == each)
            self._weights = mixed.fit(problem.take(stretch <= each), variances, self._weights)

    def parts(self, x: Columns) -> Columns:
        """The score in parts that a later model can weigh: the user, the item, each taste, and the rest."""
        return _parts(self._weights, x)

    def _hold_out(self, weights: Columns, x: Columns, rows: Array) -> None:
        for name, values in _parts(weights, {name: codes[rows] for name, codes in x.items()}).items():
            self.held_out[name][rows] = values


def _parts(weights: Columns, x: Columns) -> Columns:
    parts = {"rest": np.zeros(len(x["user"]))}
    for name, values in weights.items():
        if name != mixed.LIST:
            part = name if name in ("user", "item") or name.startswith(TASTE) else "rest"
            parts[part] = parts.get(part, 0) + term(values, x[name])
    return {f"weight of {name}": values for name, values in parts.items()}
