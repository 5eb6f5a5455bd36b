"""The base model: what ids, categories and each user's tastes explain."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from frozen.contracts import SEEN, Array, Columns, Schema
from frozen.kit.cutoff import Cutoff, OutOfFold
from frozen.kit.discovery import mixed
from frozen.kit.discovery.residuals import list_numbers
from frozen.kit.discovery.tastes import Tastes, is_user_cross
from frozen.kit.discovery.terms import Curves
from frozen.kit.exposure import targets
from frozen.kit.linear import design, term
from frozen.kit.splits import as_slice, whole_users

LEARNING_ROWS = 200_000


class BaseRanker:
    """A weight for each code named in `sizes`, on top of `offset`, for the label or a `target` from 0 to 1.

    `held_out` has the `parts` of each history row's score, point-in-time. The first stretch has no past,
    so it gets them out of fold, from the second.
    """

    def __init__(
        self,
        x: Columns,
        sizes: dict[str, int],
        history: pd.DataFrame,
        offset: Array,
        target: Array | None = None,
    ) -> None:
        lists = list_numbers(history)
        # Small fields come first, so that each sweep fits the broad effects before the narrow.
        fields = {
            name: design(x[name], sizes[name], np.float32) for name in sorted(sizes, key=sizes.__getitem__)
        }
        fields[mixed.LIST_FIELD] = design(1 + lists[:, None].astype(np.int32), lists.max() + 2, np.float32)
        counts = None
        if target is None:
            target, row_weights = targets(history)
            counts = row_weights.astype(np.float32) if SEEN in history else None
        centred = (offset - offset.mean()).astype(np.float32)
        data = mixed.TrainingSet(fields, target.astype(np.float32), centred, counts)
        variances = mixed.learn_variances(data.take(as_slice(whole_users(history, LEARNING_ROWS))))
        data = replace(data, fields={name: fields.pop(name) for name in variances})
        fields.clear()

        # Each fit starts from the weights of the one before.
        cutoff, weights, fits = Cutoff.of(history), None, []
        for known, own in cutoff.splits():
            if known.any():
                weights = mixed.fit(data.take(as_slice(known)), variances, weights)
                fits.append((weights, as_slice(own)))
        self._weights = mixed.fit(data, variances, weights)

        second, first = OutOfFold(cutoff.period).first_from_second()
        if second.any():
            fits.append((mixed.fit(data.take(second), variances), as_slice(first)))

        del data
        self.held_out = {
            name: np.zeros(len(history), np.float32) for name in self.parts(_take(x, sizes, slice(1)))
        }
        for weights, rows in fits:
            for name, values in _parts(weights, _take(x, sizes, rows)).items():
                self.held_out[name][rows] = values

    def parts(self, x: Columns) -> Columns:
        """Return the score in parts for a later model to weigh: user, item, each cross and the rest."""
        return _parts(self._weights, x)

    def without_tastes(self, x: Columns) -> Array:
        shared = {name: values for name, values in self._weights.items() if not is_user_cross(name)}
        return np.asarray(sum(_parts(shared, x).values()))


class ScanBase:
    """What ids, columns and each user's tastes explain. Times are left out, so that an age is found."""

    def __init__(self, history: pd.DataFrame, schema: Schema) -> None:
        tastes = Tastes(history, Schema(tuple(each for each in schema.columns if each.kind != "time"), {}))
        self._history, self._codes, self._sizes = history, tastes(history), tastes.sizes

    def held_out(self, numbers: Columns | None = None) -> Array:
        """Return its point-in-time scores for history's rows, fitted on top of curves for any `numbers`."""
        offset = np.zeros(len(self._history))
        if numbers:
            offset = Curves(numbers, self._history, offset, sweeps=4)(numbers)
        fitted = BaseRanker(self._codes, self._sizes, self._history, offset)
        return np.asarray(sum(fitted.held_out.values()))


def _take(x: Columns, names: Iterable[str], rows: Array | slice) -> Columns:
    return {name: x[name][rows] for name in names}


def _parts(weights: Columns, x: Columns) -> Columns:
    parts = {"rest": np.zeros(len(x["user"]), np.float32)}
    for name, values in weights.items():
        if name != mixed.LIST_FIELD:
            part = name if name in ("user", "item") or is_user_cross(name) else "rest"
            parts[part] = parts.get(part, 0) + term(values, x[name])
    return {f"weight of {name}": values for name, values in parts.items()}
