"""GAUC and nDCG@k, with each user's share of them so that paired tests come free."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from frozen.contracts import Array

Ties = Literal["average", "row_order"]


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
        order = np.argsort(group)
        first = _starts(group[order])
        size = np.diff(first, append=len(order))
        self.index = np.empty(len(order), np.int64)
        self.index[order] = np.repeat(np.arange(len(first)), size)
        self.users, owner = np.unique(user[order[first]], return_inverse=True)
        positives = np.add.reduceat(self.label[order], first, dtype=np.int64)

        # A list with one label has the same metrics in any order, so only the rest are ranked.
        mixed = (positives > 0) & (positives < size)
        self._fixed = np.zeros((4, len(self.users)))
        for row, values in ((1, positives * mixed), (2, positives == size), (3, None)):
            self._fixed[row] = np.bincount(owner, values, len(self.users))
        self._rows = np.flatnonzero(mixed[self.index])
        if row_id is not None:
            self._rows = self._rows[np.argsort(row_id[self._rows])]
        self._owner, size, positives = owner[mixed], size[mixed], positives[mixed]
        self._first = np.cumsum(size) - size
        position = np.arange(len(self._rows)) - np.repeat(self._first, size)
        discount = np.append(1 / np.log2(np.arange(k) + 2), 0)
        self._discount = discount[np.minimum(position, k)]
        self._ideal = np.cumsum(discount)[np.minimum(positives, k) - 1]
        self._below = np.repeat(size - 1.0, size) - position
        self._own_pairs = positives * (positives - 1) / 2
        self._negatives = size - positives
        self._list_key = self.index[self._rows] << 32
        self._labels = self.label[self._rows].astype(np.float64)

    @property
    def mixed(self) -> int:
        """How many lists have both labels."""
        return len(self._first)

    def evaluate(self, scores: Array) -> PerUser:
        sums = self._fixed.copy()
        if self.mixed:
            label, shared = self._ranked_labels(np.asarray(scores, np.float64)[self._rows])
            wins = np.add.reduceat(shared * self._below, self._first) - self._own_pairs
            gain = label if self.ties == "row_order" else shared
            dcg = np.add.reduceat(gain * self._discount, self._first)
            sums[0] = np.bincount(self._owner, wins / self._negatives, len(self.users))
            sums[2] += np.bincount(self._owner, dcg / self._ideal, len(self.users))
        return PerUser(self.users, sums)

    def _ranked_labels(self, scores: Array) -> tuple[Array, Array]:
        """Labels list by list, best score first; and the same with ties sharing their mean."""
        by_score = np.argsort(-scores)
        # Sorting packed integers is several times faster than a sort on two keys.
        keys = np.sort(self._list_key[by_score] | np.arange(len(scores)))
        order = by_score[keys & 0xFFFFFFFF]
        ranked = scores[order]
        tied = np.append(False, ranked[1:] == ranked[:-1])
        tied[self._first] = False
        if not tied.any():
            return (label := self._labels[order]), label
        at = np.flatnonzero(tied | np.append(tied[1:], False))
        tie = np.cumsum(~tied[at]) - 1
        order[at] = np.sort(tie << 32 | order[at]) & 0xFFFFFFFF
        label = self._labels[order]
        shared = label.copy()
        shared[at] = (np.bincount(tie, label[at]) / np.bincount(tie))[tie]
        return label, shared


def centre(scores: Array, group: Array) -> Array:
    """Scores less their list's mean: all that a ranking depends on."""
    index = np.unique(group, return_inverse=True)[1]
    centred: Array = scores - (np.bincount(index, scores) / np.bincount(index))[index]
    return centred


def _starts(sorted_values: Array) -> Array:
    change = np.ones(len(sorted_values), bool)
    change[1:] = sorted_values[1:] != sorted_values[:-1]
    return np.flatnonzero(change)
