"""From hashed ids and raw numbers to the small integers that index a table of weights."""

import hashlib
import unicodedata
from functools import cached_property

import numpy as np
import pandas as pd

from frozen.contracts import Array, Columns, Schema
from frozen.kit.outliers import outlier_limit

LIST_WIDTH = 4
"""The least width of a list's codes."""
MAX_LIST_WIDTH = 256
FEW_VALUES = 2000
VECTOR_CLUSTERS = 32
VECTOR_SAMPLE = 20_000
K_MEANS_ROUNDS = 5


def code(value: str) -> int:
    """Return the hash that stands for a category, a list's entry or a lower-case word of the log."""
    return hashed(unicodedata.normalize("NFC", value))


def hashed(text: str) -> int:
    """Return the hash of the text as it is spelt. `code` in frozen/data/read/values.py is its twin in SQL."""
    digest = hashlib.md5(text.encode(), usedforsecurity=False).digest()
    return int.from_bytes(digest[8:], "little") % (2**53 - 1) + 1


def hash_keys(*keys: Array) -> Array:
    """Return one hash for each row of several integer columns."""
    combined = np.zeros(1, np.uint64)
    for key in keys:
        combined = (combined ^ key.astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        combined ^= combined >> np.uint64(32)
    return combined


def numbered(values: Array) -> Array:
    """Return the same number, from 0, for equal values. For one request's, sorting is the quicker way."""
    if len(values) > FEW_VALUES:
        return np.asarray(pd.factorize(values)[0])
    return np.asarray(np.unique(values).searchsorted(values))


class IndexLookup:
    """Gives each value's position among some distinct ones, or -1 if it is not there."""

    def __init__(self, distinct: Array) -> None:
        self._index = pd.Index(distinct)

    def __len__(self) -> int:
        return len(self._index)

    @property
    def distinct(self) -> Array:
        return np.asarray(self._index.to_numpy())

    def __call__(self, values: Array) -> Array:
        # For one request's values, a binary search is over before pandas has started.
        are_integers = values.dtype.kind == self._index.dtype.kind == "i"
        if len(values) > FEW_VALUES or not are_integers or not len(self):
            return np.asarray(self._index.get_indexer(values))
        in_order, places = self._sorted
        at = in_order.searchsorted(values)
        return np.where(in_order.take(at, mode="clip") == values, places.take(at, mode="clip"), -1)

    def __reduce__(self) -> tuple[type, tuple[Array]]:
        return IndexLookup, (self.distinct,)

    @cached_property
    def _sorted(self) -> tuple[Array, Array]:
        places = np.argsort(self._index.to_numpy())
        return self._index.to_numpy()[places], places


class Vocabulary:
    """Codes 1 to size - 1 for the `limit` commonest values. A missing or unseen value gets 0."""

    def __init__(self, values: Array, limit: int = 500_000) -> None:
        distinct, counts = np.unique(values[values != 0], return_counts=True)
        self._known = IndexLookup(distinct[np.argsort(-counts, kind="stable")[:limit]])
        self.size = len(self._known) + 1

    def __call__(self, values: Array) -> Array:
        codes: Array = self._known(values.ravel()).astype(np.int32)
        codes += 1
        return codes.reshape(values.shape)


class Fields:
    """Codes of user, item and the schema's columns, each (rows, width); `sizes` counts them.

    Numbers fall in quantile buckets, and so does a time's age at the impression. A vector gets the code
    of its cluster. Only lists and texts are wider than 1, padded with 0.
    """

    def __init__(self, history: pd.DataFrame, schema: Schema, buckets: int = 10) -> None:
        self._kinds = {"user": "category", "item": "category"} | {c.name: c.kind for c in schema.columns}
        cuts = np.arange(1, buckets) / buckets
        self._edges, self._widths, self._centres = {}, {}, {}
        for name, kind in self._kinds.items():
            if kind in ("number", "time"):
                self._edges[name] = self._numbers(history, name).quantile(cuts).to_numpy()
            elif kind in ("list", "text"):
                self._widths[name] = _width(history[name].to_numpy())
            elif kind == "vector":
                self._centres[name] = _k_means(history[name].to_numpy())

        self._codes = {name: Vocabulary(self._values(history, name)) for name in self._kinds}
        self.sizes = {name: codes.size for name, codes in self._codes.items()}

    def __call__(self, rows: pd.DataFrame) -> Columns:
        return {name: codes(self._values(rows, name)) for name, codes in self._codes.items()}

    def _numbers(self, rows: pd.DataFrame, name: str) -> pd.Series:
        return rows["time"] - rows[name] if self._kinds[name] == "time" else rows[name]

    def _values(self, rows: pd.DataFrame, name: str) -> Array:
        values: Array = rows[name].to_numpy()
        if name in self._widths:
            return _padded(values, self._widths[name])
        if name in self._centres:
            values = _cluster_codes(values, self._centres[name])
        elif name in self._edges:
            numbers = rows["time"].to_numpy() - values if self._kinds[name] == "time" else values
            values = np.where(np.isnan(numbers), -1, np.searchsorted(self._edges[name], numbers) + 1)
        return values[:, None]


def _lengths(cells: Array) -> Array:
    return np.fromiter(map(len, cells), np.int64, len(cells))


def _width(cells: Array) -> int:
    """Return a width that fits all but the longest thousandth, so that one outlier cannot widen every row."""
    usual = np.quantile(_lengths(cells), 0.999, method="higher") if len(cells) else 0
    return int(np.clip(usual, LIST_WIDTH, MAX_LIST_WIDTH))


def distinct_cells(cells: Array) -> tuple[Array, Array]:
    """Return each distinct array of a column of lists once, and which of them each row has.

    The harness gives rows with equal lists the same array, so their addresses tell them apart.
    """
    if len(cells) <= FEW_VALUES:
        return cells, np.arange(len(cells))
    which, addresses = pd.factorize(np.fromiter(map(id, cells), np.int64, len(cells)))
    distinct = np.empty(len(addresses), object)
    distinct[which] = cells
    return distinct, which


def _padded(cells: Array, width: int) -> Array:
    distinct, which = distinct_cells(cells)
    lengths = _lengths(distinct)[:, None]
    starts = lengths.cumsum(axis=0) - lengths
    flat = np.concatenate([*distinct, np.zeros(1, np.int64)])
    slots = np.arange(width)
    padded: Array = flat[np.where(slots < lengths, starts + slots, -1)][which]
    return padded


def _k_means(cells: Array) -> Array:
    """Return the clusters' centres. It starts from evenly spaced rows, so nothing is random."""
    sample = np.stack(list(cells[:: len(cells) // VECTOR_SAMPLE + 1]))
    sizes = np.abs(sample).max(axis=1).astype(float)
    sample = sample[np.isfinite(sizes) & (sizes <= outlier_limit(sizes))]
    centres: Array = np.unique(sample[:: len(sample) // VECTOR_CLUSTERS + 1], axis=0)
    if not len(centres):
        return centres

    # SciPy's kmeans2 settles near ties otherwise and keeps empty clusters, so it would change scores.
    for _ in range(K_MEANS_ROUNDS):
        nearest = _nearest_centre(sample, centres)
        centres = np.stack([sample[nearest == each].mean(axis=0) for each in np.unique(nearest)])
    return centres


def _cluster_codes(cells: Array, centres: Array) -> Array:
    """Return each vector's cluster from 1, or 0 if it is missing."""
    found = np.zeros(len(cells), np.int64)
    if not len(centres):
        return found

    # Vectors are large, so they are stacked a chunk at a time.
    for start in range(0, len(cells), VECTOR_SAMPLE):
        vectors = np.stack(list(cells[start : start + VECTOR_SAMPLE]))
        known = np.isfinite(vectors).all(axis=1)
        nearest = _nearest_centre(np.nan_to_num(vectors), centres)
        found[start : start + VECTOR_SAMPLE] = np.where(known, 1 + nearest, 0)
    return found


def _nearest_centre(vectors: Array, centres: Array) -> Array:
    centres = centres.astype(np.float64)
    closest: Array = ((centres**2).sum(axis=1) - 2 * vectors @ centres.T).argmin(axis=1)
    return closest


def cross(a: Array, b: Array) -> Array:
    """Return one value for each pair of codes, to give to a Vocabulary, or 0 where either is 0."""
    return np.where((a > 0) & (b > 0), a.astype(np.int64) << 32 | b, 0)


def octaves(counts: Array) -> Array:
    """Return log2 buckets of the counts, as codes 1 to 15 of shape (rows, 1)."""
    codes: Array = 1 + np.log2(1 + counts[:, None]).astype(np.int32).clip(max=14)
    return codes
