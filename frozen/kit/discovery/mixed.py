"""A mixed-effects logistic model over fields of codes, which learns each field's variance from the log."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse, special

from frozen.contracts import Array, Columns
from frozen.kit.discovery.residuals import logistic_of

LIST_FIELD = " list"
"""A field of its own takes up each list's level, so that the others learn from differences within lists."""
LEARNING_SWEEPS, SWEEPS = 16, 6
WARM_SWEEPS, MANY_ROWS = 3, 100_000
"""A fit on many rows that starts from the weights of most of them has little left to do."""
FEW_CODES = 200
USELESS_SD = 0.06

Variances = dict[str, float]


@dataclass(frozen=True)
class TrainingSet:
    """Its arrays are all float32, since a sweep spends its time reading them."""

    fields: dict[str, sparse.csr_array]
    target: Array
    offset: Array
    counts: Array | None = None
    """How much each row counts."""

    def take(self, rows: Array | slice) -> Self:
        fields = {name: _rows_of(matrix, rows) for name, matrix in self.fields.items()}
        counts = None if self.counts is None else self.counts[rows]
        return type(self)(fields, self.target[rows], self.offset[rows], counts)


def fit(data: TrainingSet, variances: Variances, start: Columns | None = None) -> Columns:
    """Return the weights of each field in `variances`."""
    model = _Logistic(data, {name: data.fields[name] for name in variances}, start)
    is_warm = bool(start) and len(data.target) > MANY_ROWS
    for sweep in range(WARM_SWEEPS if is_warm else SWEEPS):
        model.improve(variances, keeps_curvature=is_warm and sweep > 0)
    return model.weights


def learn_variances(data: TrainingSet) -> Variances:
    """Return the prior variance of each useful field, by empirical Bayes.

    It is the sum of the squared weights over the number of them that the data determine.
    Fields overlap, so adding up each code's own share would count too many, and the variances would
    collapse. So the same model is fitted to pure noise, and what a field takes up of that is the count.
    """
    widths = {name: max(matrix.nnz / matrix.shape[0], 1) for name, matrix in data.fields.items()}
    variances = {name: 0.06 * widths[name] for name in data.fields} | {LIST_FIELD: 0.3}
    model, probe = _Logistic(data, data.fields), _Ridge(data.fields)
    signs = np.random.default_rng(0).choice([-1.0, 1.0], len(data.target)).astype(np.float32)

    for sweep in range(LEARNING_SWEEPS):
        model.improve(variances)
        noise = np.sqrt(model.weight) * signs
        probe.sweep(noise - model.weight * probe.score, model.weight, model.information, variances)
        if sweep < 2:
            continue

        for name, matrix in data.fields.items():
            is_large = matrix.shape[1] > FEW_CODES
            information = model.information[name] / widths[name]
            determined = (information / (information + 1 / variances[name])).sum()
            if is_large:
                determined = np.clip(noise @ (matrix @ probe.weights[name]), determined / 5, determined)

            spread = model.weights[name] @ model.weights[name] / (determined + 1e-9)
            change = np.clip(spread / variances[name], 0.6, 1.4)
            if is_large:  # where each code has few rows the plain update creeps, so it is doubled
                change = change**2
            least = 0.15 if name == LIST_FIELD else 1e-4
            variances[name] = float(np.clip(variances[name] * change, least, 4 * widths[name]))
    return {name: each for name, each in variances.items() if each / widths[name] > USELESS_SD**2}


def _rows_of(matrix: sparse.csr_array, rows: Array | slice) -> sparse.csr_array:
    """Return some of a matrix's rows. Its first rows share its memory, which SciPy's own slices do not."""
    if not isinstance(rows, slice) or rows.start:
        return matrix[rows]
    first = sparse.csr_array((rows.stop, matrix.shape[1]), dtype=matrix.dtype)
    end = matrix.indptr[rows.stop]
    first.data, first.indices, first.indptr = (
        matrix.data[:end],
        matrix.indices[:end],
        matrix.indptr[: rows.stop + 1],
    )
    return first


class _Ridge:
    """A ridge regression on a linearised loss, by coordinate descent over the fields."""

    def __init__(self, fields: dict[str, sparse.csr_array], start: Columns | None = None) -> None:
        self._fields = fields
        self._transposed = {name: matrix.T for name, matrix in fields.items()}
        self.weights = dict(
            start or {name: np.zeros(matrix.shape[1], np.float32) for name, matrix in fields.items()}
        )
        self.score = np.zeros(next(iter(fields.values())).shape[0], np.float32)
        for name in start or ():
            self.score += fields[name] @ self.weights[name]

    def sweep(self, error: Array, weight: Array, information: Columns, variances: Variances) -> None:
        level = np.clip(error.sum() / weight.sum(), -1, 1)
        self.score += level
        error = error - weight * level
        for name, matrix in self._fields.items():
            gradient = self._transposed[name] @ error - self.weights[name] / variances[name]
            step = np.clip(gradient / (information[name] + 1 / variances[name]), -1, 1)
            self.weights[name] = self.weights[name] + step
            change = matrix @ step
            self.score += change
            change *= weight
            error -= change


class _Logistic(_Ridge):
    def __init__(
        self, data: TrainingSet, fields: dict[str, sparse.csr_array], start: Columns | None = None
    ) -> None:
        super().__init__(fields, start)
        self._target = data.target
        counts = np.ones(len(self._target), np.float32) if data.counts is None else data.counts
        mean = ((counts * data.target).sum() + 1) / (counts.sum() + 2)
        self.score += data.offset + special.logit(mean)
        # A graded target is less noisy than a label with the same mean.
        graded = float(np.clip(mean * (1 - mean) / (data.target.var() + 1e-9), 1, 4))
        self._precision = graded if data.counts is None else data.counts
        self.weight = np.zeros_like(self.score)

    def improve(self, variances: Variances, keeps_curvature: bool = False) -> None:
        chance = logistic_of(self.score)
        if not keeps_curvature:
            # A row's weight may fall only slowly, or the steps would swing to and fro on a rare label.
            self.weight = np.maximum(self._precision * (chance * (1 - chance) + 1e-3), self.weight / 2)
            self.information = {name: matrix @ self.weight for name, matrix in self._transposed.items()}
        self.sweep(self._precision * (self._target - chance), self.weight, self.information, variances)
