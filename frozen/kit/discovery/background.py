"""The base model: what ids, categories and each user's tastes explain before anything is found."""

import numpy as np
import pandas as pd
from scipy import special

from frozen.contracts import Array, Columns, Schema
from frozen.kit.codes import Fields, Vocabulary, cross
from frozen.kit.linear import fit_terms, logistic, term
from frozen.kit.splits import stretches

FEW = 200
MAX_CROSSED = 12
TASTE = "user x "


class Tastes:
    """Codes of the user, the item and each column that varies in a list, and of the user with small ones."""

    def __init__(self, history: pd.DataFrame, schema: Schema) -> None:
        varying = Schema(tuple(column for column in schema.columns if column.source != "user"), {})
        self._fields = Fields(history, varying)
        x = self._fields(history)
        few = [name for name in varying.names() if self._fields.sizes[name] <= FEW]
        self._crosses = {name: Vocabulary(cross(x["user"], x[name])) for name in few[:MAX_CROSSED]}
        self.sizes = self._fields.sizes | {TASTE + name: codes.size for name, codes in self._crosses.items()}

    def __call__(self, rows: pd.DataFrame) -> Columns:
        x = self._fields(rows)
        return x | {TASTE + name: codes(cross(x["user"], x[name])) for name, codes in self._crosses.items()}


class Background:
    """A linear model on the codes named in `sizes`, fitted on top of `offset`.

    `held_out` has each history row's score from the other stretches. Later models must learn from that.
    """

    def __init__(self, x: Columns, sizes: dict[str, int], history: pd.DataFrame, offset: Array) -> None:
        label, stretch = history["label"].to_numpy(), stretches(history)
        offset = offset - offset.mean() + special.logit((label.sum() + 1) / (len(label) + 2))
        priors = _priors(sizes)

        def fit(rows: Array) -> Columns:
            loss, own_offset = logistic(label[rows]), offset[rows]
            codes = {name: x[name][rows] for name in sizes}
            return fit_terms(codes, priors, sizes, lambda scores: loss(scores + own_offset))

        self.weights = fit(np.arange(len(label)))
        self.held_out = {name: np.zeros(len(label)) for name in self.parts(x)}
        for own in (stretch == each for each in np.unique(stretch)):
            if not own.all():
                for name, values in _parts(fit(~own), {name: x[name][own] for name in sizes}).items():
                    self.held_out[name][own] = values

    def parts(self, x: Columns) -> Columns:
        """The score in a few parts, so that a later model can weigh each: tastes one by one, and the rest."""
        return _parts(self.weights, x)


def _parts(weights: Columns, x: Columns) -> Columns:
    terms = {name: term(values, x[name]) for name, values in weights.items()}
    tastes = {name: values for name, values in terms.items() if name.startswith(TASTE)}
    return {
        "plain": np.sum([values for name, values in terms.items() if name not in tastes], axis=0)
    } | tastes


def _priors(sizes: dict[str, int]) -> dict[str, float | None]:
    """Small fields come first, and learn their priors. Large ones overlap, and would shrink too hard."""
    priors: dict[str, float | None] = {}
    for name in sorted(sizes, key=sizes.__getitem__):
        priors[name] = 0.25 if name.startswith(TASTE) else None if sizes[name] <= FEW else 0.2
    return priors | {"user": 1.0, "item": None}
