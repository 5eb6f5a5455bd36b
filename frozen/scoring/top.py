"""MRR and recall at k, for tables. No verdict goes by them."""

import numpy as np

from frozen.contracts import Array
from frozen.scoring.metrics import Lists


def at_the_top(lists: Lists, scores: Array) -> dict[str, float]:
    """Return both as means over the lists that have a positive. Ties go by the lists' own rule."""
    rows = np.lexsort((lists.in_file_order, -scores, lists.index))
    index, label, ranked = lists.index[rows], lists.label[rows].astype(float), scores[rows]
    position = np.arange(len(rows)) - np.searchsorted(index, index)

    begins_a_tie = np.append(True, ranked[1:] != ranked[:-1]) | (position == 0) | (lists.ties == "row_order")
    tie = np.cumsum(begins_a_tie) - 1
    first = np.flatnonzero(begins_a_tie)[tie]
    size, positives = np.bincount(tie)[tie], np.bincount(tie, label)[tie]

    in_list = np.bincount(index, label)
    found = np.bincount(index, positives / size * (position < lists.k))
    recall = found[in_list > 0] / in_list[in_list > 0]

    # In a random order of its tie, a place holds the list's first positive if all before it are negative.
    before = np.cumsum(label) - label
    is_in_the_first = (positives > 0) & (before[first] == before[np.arange(len(rows)) - position])
    left = size - (np.arange(len(rows)) - first)
    hit = np.minimum(positives / left, 1)
    log_miss = np.log1p(-np.where(is_in_the_first & (hit < 1), hit, 0))
    missed = np.cumsum(log_miss) - log_miss
    chance = is_in_the_first * (left >= positives) * hit * np.exp(missed - missed[first])

    counted = max(len(recall), 1)
    return {
        "MRR": float((chance / (position + 1)).sum() / counted),
        f"recall@{lists.k}": float(recall.sum() / counted),
    }
