"""The benchmark's official factorisation machine, written from its description.

The order of random draws, the numbering of values and the float32 arithmetic all matter: with them
it gives the organisers' figures seed for seed. It stops on the labels of the window that it is
judged on, so it is a baseline and not a candidate.
"""

from collections.abc import Callable, Iterator
from itertools import islice

import numba
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from frozen.baselines.adam import RATE, Adam
from frozen.contracts import Array

K = 16
BATCH = 8192
MAX_EPOCHS = 40
PATIENCE = 4
MIN_GAIN = 1e-5


class Encoder:
    """Each field's values numbered by first appearance, then one slot for unseen ones."""

    def __init__(self, train: pa.Table, fields: list[str]) -> None:
        numbers = [name for name in fields if pa.types.is_floating(train[name].type)]
        deciles = np.linspace(0, 1, 11)[1:-1]
        self.edges = {name: np.nanquantile(train[name].to_numpy(), deciles) for name in numbers}
        self.values = {name: pd.Index(pd.unique(self._values(train, name))) for name in fields}
        self.size = sum(len(values) + 1 for values in self.values.values())

    def __call__(self, rows: pa.Table) -> Array:
        """Return each row's slot for each field."""
        slots = np.empty((len(rows), len(self.values)), np.int32)
        offset = 0
        for field, (name, known) in enumerate(self.values.items()):
            found = known.get_indexer(self._values(rows, name))
            slots[:, field] = offset + np.where(found < 0, len(known), found)
            offset += len(known) + 1
        return slots

    def _values(self, rows: pa.Table, name: str) -> Array:
        column = rows[name]
        if pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
            first_only = pc.list_slice(column.fill_null([]), 0, 1, return_fixed_size_list=True)
            column = pc.list_flatten(first_only).fill_null(0)

        values: Array = column.to_numpy()
        if name in self.edges:
            return np.where(np.isnan(values), -1, np.searchsorted(self.edges[name], values))
        return values


class FM:
    def __init__(self, table: Array, bias: float = 0) -> None:
        """`table` has a row for each slot: its embedding, then its linear weight."""
        self.table = table
        self.bias = np.float32(bias)

    def score(self, slots: Array) -> Array:
        """Return one logit for each row of `slots`."""
        squares = _squares(self.table)
        logits = []
        for start in range(0, len(slots), 4 * BATCH):
            x = _one_hot(slots[start : start + 4 * BATCH], len(self.table))
            logits.append(self.logits(x @ self.table, x @ squares))
        return np.concatenate(logits).astype(float)

    def logits(self, summed: Array, squares: Array) -> Array:
        """Return logits from each impression's sum of its slots' rows, and of their embeddings' squares."""
        logits: Array = self.bias + summed[:, K] + np.float32(0.5) * (_squares(summed) - squares)
        return logits


def epochs(slots: Array, label: Array, size: int, seed: int) -> Iterator[FM]:
    """Yield the same model after each further epoch."""
    table = np.zeros((size, K + 1), np.float32)
    table[:, :K] = np.random.default_rng(seed).normal(0, 0.01, (size, K))
    model = FM(table)
    adam = Adam(table)
    shuffler = np.random.default_rng(seed)

    while True:
        order = shuffler.permutation(len(slots))
        for batch in np.split(order, range(BATCH, len(order), BATCH)):
            rows, places = adam.read(slots.take(batch, axis=0))
            x = _one_hot(places, len(rows))
            summed = x @ rows
            logit = model.logits(summed, x @ _squares(rows))
            probability = 1 / (1 + np.exp(-np.clip(logit, -30, 30)))
            error = (probability - label[batch]) / np.float32(len(batch))

            summed[:, K] = 1  # so that the same product gives the linear weights' gradient
            gradient = x.T @ (summed * error[:, None])
            _drop_own_pairs(gradient, rows)

            adam.step(gradient)
            model.bias -= np.float32(RATE) * error.sum()
        adam.settle()
        yield model


def fit(slots: Array, label: Array, size: int, seed: int, primary: Callable[[FM], float]) -> tuple[FM, int]:
    """Return the best model by `primary`, and its epoch."""
    best = -np.inf
    best_epoch = 0
    kept = FM(np.empty(0))
    for epoch, model in enumerate(islice(epochs(slots, label, size, seed), MAX_EPOCHS), 1):
        value = primary(model)
        if value > best + MIN_GAIN:
            best = value
            best_epoch = epoch
            kept = FM(model.table.copy(), float(model.bias))
        elif epoch - best_epoch >= PATIENCE:
            break
    return kept, best_epoch


@numba.njit(nogil=True)
def _drop_own_pairs(gradient: Array, rows: Array) -> None:
    """Take each slot's interaction with itself out of the gradient."""
    for row in range(len(rows)):
        error = gradient[row, K]
        if error != 0:
            for k in range(K):
                gradient[row, k] -= rows[row, k] * error


def _one_hot(slots: Array, size: int) -> sp.csr_array:
    pointers = np.arange(0, slots.size + 1, slots.shape[1], dtype=slots.dtype)
    ones = np.ones(slots.size, np.float32)
    return sp.csr_array((ones, slots.ravel(), pointers), (len(slots), size))


def _squares(rows: Array) -> Array:
    squares: Array = np.einsum("ij,ij->i", rows[:, :K], rows[:, :K])
    return squares
