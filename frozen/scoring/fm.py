"""The benchmark's official factorisation machine, written from its description.

The order of random draws, the numbering of values and the float32 arithmetic all matter: with them
it gives the organisers' figures seed for seed. It stops on the labels of the window that it is
judged on, so it is a reference and not a candidate.
"""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from frozen.contracts import Array

K, BATCH, RATE, L2 = 16, 8192, 1e-3, 1e-6
MAX_EPOCHS, PATIENCE, MIN_GAIN = 40, 4, 1e-5
CHUNK = 1 << 15
"""Floats that Adam updates at a time, so that its passes over them stay in the processor's cache."""


class Encoder:
    """Each field's values numbered by first appearance, then one slot for unseen ones."""

    def __init__(self, train: pa.Table, fields: list[str]) -> None:
        numbers = [name for name in fields if pa.types.is_floating(train[name].type)]
        deciles = np.linspace(0, 1, 11)[1:-1]
        self.edges = {name: np.nanquantile(train[name].to_numpy(), deciles) for name in numbers}
        self.values = {name: pd.Index(pd.unique(self._values(train, name))) for name in fields}
        self.size = sum(len(values) + 1 for values in self.values.values())

    def __call__(self, rows: pa.Table) -> Array:
        slots, offset = np.empty((len(rows), len(self.values)), np.int32), 0
        for field, (name, known) in enumerate(self.values.items()):
            found = known.get_indexer(self._values(rows, name))
            slots[:, field] = offset + np.where(found < 0, len(known), found)
            offset += len(known) + 1
        return slots

    def _values(self, rows: pa.Table, name: str) -> Array:
        column = rows[name]
        if pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
            column = pc.list_flatten(pc.list_slice(column.fill_null([]), 0, 1, return_fixed_size_list=True))
            column = column.fill_null(0)
        values: Array = column.to_numpy()
        if name in self.edges:
            return np.where(np.isnan(values), -1, np.searchsorted(self.edges[name], values))
        return values


class FM:
    def __init__(self, table: Array, bias: float = 0) -> None:
        """`table` has a row for each slot: its embedding, then its linear weight."""
        self.table, self.bias = table, np.float32(bias)

    def score(self, slots: Array) -> Array:
        starts = range(0, len(slots), 16 * BATCH)
        return np.concatenate([self.forward(slots[at : at + 16 * BATCH])[0] for at in starts]).astype(float)

    def forward(self, slots: Array) -> tuple[Array, Array, sp.csr_array, Array]:
        """Logits, and for the backward pass: summed rows, the one-hot batch and the slots it uses."""
        columns: Array
        if len(self.table) > 4 * slots.size:
            used, columns = np.unique(slots.ravel(), return_inverse=True)
        else:
            present = np.zeros(len(self.table), bool)
            present[slots] = True
            used, columns = np.flatnonzero(present), (np.cumsum(present, dtype=np.int32) - 1)[slots.ravel()]
        pointers = np.arange(0, slots.size + 1, slots.shape[1], dtype=columns.dtype)
        x = sp.csr_array((np.ones(slots.size, np.float32), columns, pointers), (len(slots), len(used)))
        rows = self.table.take(used, axis=0)
        summed = x @ rows
        pairs = _squares(summed[:, :K]) - x @ _squares(rows[:, :K])
        return self.bias + summed[:, K] + np.float32(0.5) * pairs, summed, x, used


def epochs(slots: Array, label: Array, size: int, seed: int) -> Iterator[FM]:
    """The same model after each further epoch."""
    table = np.zeros((size, K + 1), np.float32)
    table[:, :K] = np.random.default_rng(seed).normal(0, 0.01, (size, K))
    model, shuffler, step = FM(table), np.random.default_rng(seed), 0
    gradient, first, second = (np.zeros_like(table) for _ in range(3))
    while True:
        order = shuffler.permutation(len(slots))
        for batch in np.split(order, range(BATCH, len(order), BATCH)):
            logit, summed, x, used = model.forward(slots.take(batch, axis=0))
            error = (1 / (1 + np.exp(-np.clip(logit, -30, 30))) - label[batch]) / np.float32(len(batch))
            summed[:, K] = 1
            summed *= error[:, None]
            update = x.T @ summed
            own = table.take(used, axis=0)
            own[:, K] = 0
            update -= own * update[:, K:]
            gradient[used] = update
            _adam(table, gradient, first, second, step := step + 1)
            model.bias -= np.float32(RATE) * error.sum()
        yield model


def fit(slots: Array, label: Array, size: int, seed: int, primary: Callable[[FM], float]) -> tuple[FM, int]:
    """The best model by `primary`, and its epoch."""
    best, best_epoch, kept = -np.inf, 0, FM(np.empty(0))
    for epoch, model in enumerate(islice(epochs(slots, label, size, seed), MAX_EPOCHS), 1):
        if (value := primary(model)) > best + MIN_GAIN:
            best, best_epoch, kept = value, epoch, FM(model.table.copy(), float(model.bias))
        elif epoch - best_epoch >= PATIENCE:
            break
    return kept, best_epoch


def _adam(table: Array, gradient: Array, first: Array, second: Array, step: int) -> None:
    """One dense step, in place, which also clears the gradient."""
    root = (1 - 0.999**step) ** 0.5
    rate, floor = RATE * root / (1 - 0.9**step), 1e-8 * root
    flat = [array.reshape(-1) for array in (table, gradient, first, second)]
    for start in range(0, table.size, CHUNK):
        w, g, m, v = (array[start : start + CHUNK] for array in flat)
        g += L2 * w
        m *= 0.9
        m += 0.1 * g
        g *= g
        g *= 0.001
        v *= 0.999
        v += g
        np.sqrt(v, out=g)
        g += floor
        np.divide(m, g, out=g)
        g *= rate
        w -= g
        g.fill(0)


def _squares(rows: Array) -> Array:
    squares: Array = np.einsum("ij,ij->i", rows, rows)
    return squares
