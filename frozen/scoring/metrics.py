"""GAUC and nDCG@k, with each user's share of them so that paired tests come free."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from frozen.contracts import Array

Ties = Literal["average", "row_order"]
PIECE = 256

# The rows of `PerUser.sums` whose totals divide to give GAUC and nDCG.
NUMERATORS = [0, 2]
DENOMINATORS = [1, 3]


@dataclass(frozen=True)
class PerUser:
    """The terms of GAUC and nDCG, which are ratios of sums over users. `sums` has a column for each."""

    users: Array
    sums: Array
    """Rows: AUC times positives, positives in lists with both labels, nDCG, number of lists."""
    plain: "PerUser | None" = field(default=None, kw_only=True)
    """If set, `sums` has the two terms of the corrected metric twice over, and GAUC and nDCG are here."""
    sensitivity: Array = field(default_factory=lambda: np.zeros(1), kw_only=True)
    """How the metric varies over draws of an estimated position curve. The squares add up to a variance."""

    @property
    def primary(self) -> float:
        """The metric that the judge goes by."""
        return float(np.mean(ratios(self.sums.sum(axis=1))))

    def summary(self, k: int = 5) -> dict[str, float]:
        """Return each metric over all users, by name. `k` only labels nDCG."""
        if self.plain:
            return self.plain.summary(k) | {"corrected": self.primary}
        gauc, ndcg = ratios(self.sums.sum(axis=1))
        return {"GAUC": float(gauc), f"nDCG@{k}": float(ndcg), "primary": self.primary}


def ratios(totals: Array) -> Array:
    """Return GAUC and nDCG from totals of `PerUser.sums`, along the first axis."""
    gauc = np.divide(totals[0], totals[1], out=np.full_like(totals[0], 0.5), where=totals[1] > 0)
    ndcg = totals[2] / np.maximum(totals[3], 1)
    return np.stack([gauc, ndcg])


class Lists:
    """Labelled rows, grouped once and then scored many times."""

    def __init__(
        self,
        user: Array,
        label: Array,
        group: Array | None = None,
        *,
        k: int = 5,
        ties: Ties = "average",
        row_id: Array | None = None,
        relevance: float = 1,
    ) -> None:
        """`group` names each row's list (default: its user). `row_id` orders tied rows.

        `relevance` is how much these lists count, for their size, beside another window's.
        """
        self.relevance = relevance
        self.k = k
        self.ties = ties
        self.user = user
        self.label = np.asarray(label, np.int8)
        self._row_id = row_id

        group = user if group is None else group
        order = _radix_order(group)
        first = np.flatnonzero(_changes(group[order]))
        size = np.diff(first, append=len(order))
        self.index = np.empty(len(order), np.int64)
        self.index[order] = np.repeat(np.arange(len(first)), size)

        self.users, owner = np.unique(user[order[first]], return_inverse=True)
        labels = self.label[order]
        positives = np.add.reduceat(labels, first, dtype=np.int64)

        # A list with one label has the same metrics in any order, so only the rest are ranked.
        mixed = (positives > 0) & (positives < size)
        self._fixed = np.zeros((4, len(self.users)))
        self._fixed[1] = self._by_user(owner, positives * mixed)
        self._fixed[2] = self._by_user(owner, positives == size)
        self._fixed[3] = self._by_user(owner, None)

        ranked = np.repeat(mixed, size)
        self._rows = order[ranked]
        self._owner = owner[mixed]
        self._size = size[mixed]
        self._first = np.cumsum(self._size) - self._size
        self._prepare_terms(positives[mixed])
        self._prepare_keys(labels[ranked])

    @property
    def mixed(self) -> int:
        """How many lists have both labels."""
        return len(self._first)

    @property
    def in_file_order(self) -> Array:
        """A key that sorts tied rows as the log has them."""
        return np.arange(len(self.label)) if self._row_id is None else self._row_id

    def evaluate(self, scores: Array) -> PerUser:
        """Return each user's terms of both metrics, given one score for each row."""
        sums = self._fixed.copy()
        if not self.mixed:
            return PerUser(self.users, sums)

        label, shared = self._rank(np.asarray(scores, np.float64))
        wins = np.add.reduceat(shared * self._below, self._first) - self._own_pairs
        sums[0] = self._by_user(self._owner, wins / self._negatives)

        gain = label if self.ties == "row_order" else shared
        dcg = np.add.reduceat(gain * self._discount, self._first)
        sums[2] += self._by_user(self._owner, dcg / self._ideal)
        return PerUser(self.users, sums)

    def oracle(self) -> PerUser:
        """Return the metrics of a ranking that knows every outcome."""
        return self.evaluate(self.label)

    def pair_weights(self, positive: Array, negative: Array) -> Array:
        """Return how much each pair of rows from one list counts."""
        return np.ones(len(positive))

    def _by_user(self, owner: Array, values: Array | None) -> Array:
        """Return each user's total of the lists' values or, without values, their number of lists."""
        return np.bincount(owner, values, len(self.users))

    def _prepare_terms(self, positives: Array) -> None:
        """Compute the parts of both metrics that no score changes, for the lists with both labels."""
        position = np.arange(len(self._rows)) - np.repeat(self._first, self._size)

        discount = np.append(1 / np.log2(np.arange(self.k) + 2), 0)
        self._discount = discount.take(position, mode="clip")  # the final 0 serves every place past k
        self._ideal = np.cumsum(discount)[np.minimum(positives, self.k) - 1]

        self._below = np.repeat(self._size - 1.0, self._size) - position
        self._negatives = self._size - positives
        self._own_pairs = positives * (positives - 1) / 2

    def _prepare_keys(self, labels: Array) -> None:
        """Make sort keys with the list in the highest bits, the label in the lowest, and room for a score."""
        self._list_bits = max(self.mixed.bit_length(), 1)
        list_keys = np.arange(self.mixed, dtype=np.uint64) << (64 - self._list_bits)
        self._keys = np.repeat(list_keys, self._size)
        self._keys |= labels.view(np.uint8)

    def _rank(self, scores: Array) -> tuple[Array, Array]:
        """Return the labels list by list, best score first; and the same with ties sharing their mean.

        One sort of packed integers (list, the score's leading bits, label) does nearly all of it. Only
        lists in which those bits leave a positive level with a negative need the slow, exact sort.
        """
        keys = self._sorted_keys(scores)
        label = (keys.astype(np.int8) & 1).astype(np.float64)
        level = np.flatnonzero((keys[1:] ^ keys[:-1]) == 1)
        if not len(level):
            return label, label

        unsettled = np.zeros(self.mixed, bool)
        unsettled[keys[level] >> (64 - self._list_bits)] = True
        at = np.flatnonzero(np.repeat(unsettled, self._size))

        rows = self._rows[at]
        in_file = rows if self._row_id is None else self._row_id[rows]
        rows = rows[np.lexsort((in_file, -scores[rows], self.index[rows]))]
        label[at] = self.label[rows]

        tie = np.cumsum(_changes(scores[rows]) | _changes(self.index[rows])) - 1
        mean_of_tie = np.bincount(tie, label[at]) / np.bincount(tie)
        shared = label.copy()
        shared[at] = mean_of_tie[tie]
        return label, shared

    def _sorted_keys(self, scores: Array) -> Array:
        # Subtracted and not negated, so that 0.0 and -0.0 get the same bits.
        keys: Array = np.subtract(0.0, scores.take(self._rows)).view(np.uint64)
        keys ^= (keys.view(np.int64) >> 63).view(np.uint64) | np.uint64(1 << 63)  # now in the floats' order
        keys >>= self._list_bits + 1
        keys <<= 1
        keys |= self._keys

        # Lists are in order already, so sorting short pieces leaves the merge little to do.
        in_whole_pieces = len(keys) // PIECE * PIECE
        keys[:in_whole_pieces].reshape(-1, PIECE).sort()
        keys.sort(kind="stable")
        return keys


def centre(scores: Array, group: Array) -> Array:
    """Return the scores less their list's mean, which is all that a ranking depends on."""
    _, index = np.unique(group, return_inverse=True)
    means = np.bincount(index, scores) / np.bincount(index)
    centred: Array = scores - means[index]
    return centred


def _radix_order(group: Array) -> Array:
    """Return a stable order that brings equal values together. NumPy sorts 16-bit digits by radix."""
    digits = group.astype("<i8").view("<u2").reshape(-1, 4)
    order: Array = np.lexsort(digits.T)
    return order


def _changes(values: Array) -> Array:
    """Return whether each value starts a run of equal ones."""
    return np.append(True, values[1:] != values[:-1])
