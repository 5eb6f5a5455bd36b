"""GAUC and nDCG@k, with each user's share of them so that paired tests come free."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from frozen.contracts import Array

Ties = Literal["average", "row_order"]
PIECE = 256


@dataclass(frozen=True)
class PerUser:
    """Both metrics are ratios of sums over users. `sums` holds those terms, one column a user."""

    users: Array
    sums: Array
    """Rows: AUC times positives, positives in lists with both labels, nDCG, number of lists."""

    @property
    def primary(self) -> float:
        return float(np.mean(ratios(self.sums.sum(axis=1))))

    def summary(self, k: int = 5) -> dict[str, float]:
        gauc, ndcg = ratios(self.sums.sum(axis=1))
        return {"GAUC": float(gauc), f"nDCG@{k}": float(ndcg), "primary": self.primary}


def ratios(totals: Array) -> Array:
    """GAUC and nDCG from totals of `PerUser.sums`, along the first axis."""
    gauc = np.divide(totals[0], totals[1], out=np.full_like(totals[0], 0.5), where=totals[1] > 0)
    return np.stack([gauc, totals[2] / np.maximum(totals[3], 1)])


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
    ) -> None:
        """`group` names each row's list (default: its user). `row_id` orders tied rows."""
        self.k, self.ties, self.user, self.label = k, ties, user, np.asarray(label, np.int8)
        group = user if group is None else group
        order = np.lexsort(group.astype("<i8").view("<u2").reshape(-1, 4).T)  # a radix sort
        first = np.flatnonzero(_changes(group[order]))
        size = np.diff(first, append=len(order))
        self.index = np.empty(len(order), np.int64)
        self.index[order] = np.repeat(np.arange(len(first)), size)
        self.users, owner = np.unique(user[order[first]], return_inverse=True)
        positives = np.add.reduceat(labels := self.label[order], first, dtype=np.int64)

        # A list with one label has the same metrics in any order, so only the rest are ranked.
        mixed = (positives > 0) & (positives < size)
        self._fixed = np.zeros((4, len(self.users)))
        for row, values in ((1, positives * mixed), (2, positives == size), (3, None)):
            self._fixed[row] = np.bincount(owner, values, len(self.users))
        self._rows, self._row_id = order[ranked := np.repeat(mixed, size)], row_id
        self._owner, self._size, positives = owner[mixed], size[mixed], positives[mixed]
        self._first = np.cumsum(self._size) - self._size
        position = np.arange(len(self._rows)) - np.repeat(self._first, self._size)
        discount = np.append(1 / np.log2(np.arange(k) + 2), 0)
        self._discount = discount.take(position, mode="clip")
        self._below = np.repeat(self._size - 1.0, self._size) - position
        self._ideal = np.cumsum(discount)[np.minimum(positives, k) - 1]
        self._negatives = self._size - positives
        self._own_pairs = positives * (positives - 1) / 2
        self._list_bits = max(self.mixed.bit_length(), 1)
        self._keys = np.repeat(np.arange(self.mixed, dtype=np.uint64) << 64 - self._list_bits, self._size)
        self._keys |= labels[ranked].view(np.uint8)

    @property
    def mixed(self) -> int:
        """How many lists have both labels."""
        return len(self._first)

    def evaluate(self, scores: Array) -> PerUser:
        sums = self._fixed.copy()
        if self.mixed:
            gain, shared = self._rank(np.asarray(scores, np.float64))
            wins = np.add.reduceat(shared * self._below, self._first) - self._own_pairs
            gain = gain if self.ties == "row_order" else shared
            dcg = np.add.reduceat(gain * self._discount, self._first)
            sums[0] = np.bincount(self._owner, wins / self._negatives, len(self.users))
            sums[2] += np.bincount(self._owner, dcg / self._ideal, len(self.users))
        return PerUser(self.users, sums)

    def _rank(self, scores: Array) -> tuple[Array, Array]:
        """Labels list by list, best score first; and the same with ties sharing their mean.

        One sort of packed integers (list, the score's leading bits, label) does nearly all of it. Only
        lists in which those bits leave a positive level with a negative need the slow, exact sort.
        """
        keys = np.subtract(0.0, scores.take(self._rows)).view(np.uint64)
        keys ^= (keys.view(np.int64) >> 63).view(np.uint64) | np.uint64(1 << 63)  # now in the floats' order
        keys >>= self._list_bits + 1
        keys <<= 1
        keys |= self._keys
        # Lists are in order already, so sorting short pieces leaves the merge little to do.
        keys[: len(keys) // PIECE * PIECE].reshape(-1, PIECE).sort()
        keys.sort(kind="stable")
        label = (keys.astype(np.int8) & 1).astype(np.float64)
        level = np.flatnonzero(keys[1:] ^ keys[:-1] == 1)
        if not len(level):
            return label, label
        unsettled = np.zeros(self.mixed, bool)
        unsettled[keys[level] >> 64 - self._list_bits] = True
        rows = self._rows[at := np.flatnonzero(np.repeat(unsettled, self._size))]
        in_file = rows if self._row_id is None else self._row_id[rows]
        rows = rows[np.lexsort((in_file, -scores[rows], self.index[rows]))]
        tie = np.cumsum(_changes(scores[rows]) | _changes(self.index[rows])) - 1
        label[at] = self.label[rows]
        shared = label.copy()
        shared[at] = (np.bincount(tie, label[at]) / np.bincount(tie))[tie]
        return label, shared


def centre(scores: Array, group: Array) -> Array:
    """Scores less their list's mean: all that a ranking depends on."""
    index = np.unique(group, return_inverse=True)[1]
    centred: Array = scores - (np.bincount(index, scores) / np.bincount(index))[index]
    return centred


def _changes(values: Array) -> Array:
    return np.append(True, values[1:] != values[:-1])
