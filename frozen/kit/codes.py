"""From hashed ids and raw numbers to the small integers that index a table of weights."""

import numpy as np
import pandas as pd

from frozen.contracts import Array, Columns, Schema

LIST_WIDTH = 4


class Vocabulary:
    """Codes 1 to size - 1 for the `limit` commonest values. A missing or unseen value gets 0."""

    def __init__(self, values: Array, limit: int = 500_000) -> None:
        distinct, counts = np.unique(values[values != 0], return_counts=True)
        self._known = pd.Index(distinct[np.argsort(-counts, kind="stable")[:limit]])
        self.size = len(self._known) + 1

    def __call__(self, values: Array) -> Array:
        codes: Array = self._known.get_indexer(values.ravel()).astype(np.int32) + 1
        return codes.reshape(values.shape)


class Fields:
    """Codes of user, item and the schema's columns, each (rows, width); `sizes` counts them.

    Numbers fall in quantile buckets. Only lists are wider than 1, padded with 0.
    """

    def __init__(self, history: pd.DataFrame, schema: Schema, buckets: int = 10) -> None:
        self._kinds = {"user": "category", "item": "category"} | {c.name: c.kind for c in schema.columns}
        cuts = np.arange(1, buckets) / buckets
        self._edges = {name: history[name].quantile(cuts).to_numpy() for name in schema.names("number")}
        self._codes = {name: Vocabulary(self._values(history, name)) for name in self._kinds}
        self.sizes = {name: codes.size for name, codes in self._codes.items()}

    def __call__(self, rows: pd.DataFrame) -> Columns:
        return {name: codes(self._values(rows, name)) for name, codes in self._codes.items()}

    def _values(self, rows: pd.DataFrame, name: str) -> Array:
        values: Array = rows[name].to_numpy()
        if self._kinds[name] == "list":
            lengths = np.fromiter(map(len, values), np.int64, len(values))[:, None]
            flat = np.concatenate([*values, np.zeros(1, np.int64)])
            slots = np.arange(LIST_WIDTH)
            return flat[np.where(slots < lengths, lengths.cumsum(axis=0) - lengths + slots, -1)]
        if self._kinds[name] == "number":
            values = np.where(np.isnan(values), -1, np.searchsorted(self._edges[name], values) + 1)
        return values[:, None]


def cross(a: Array, b: Array) -> Array:
    """One value for each pair of codes, to give to a Vocabulary. 0 where either is 0."""
    return np.where((a > 0) & (b > 0), a.astype(np.int64) << 32 | b, 0)


def octaves(counts: Array) -> Array:
    """Codes 1 to 15, of shape (rows, 1): one for each doubling of a count."""
    codes: Array = 1 + np.log2(1 + counts[:, None]).astype(np.int32).clip(max=14)
    return codes
