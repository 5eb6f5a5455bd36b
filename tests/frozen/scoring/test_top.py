"""MRR and recall at k, against every order that ties allow."""

from itertools import permutations

import numpy as np
import pytest

from frozen.scoring.metrics import Lists
from frozen.scoring.top import at_the_top


def plain(label, scores, tie_break, k):
    ranked = label[np.lexsort((tie_break, -scores))]
    return 1 / (ranked.argmax() + 1), ranked[:k].sum() / ranked.sum()


@pytest.mark.parametrize("ties", ["average", "row_order"])
def test_both_are_means_over_the_lists_that_have_a_positive(ties):
    rng = np.random.default_rng(0)
    group = rng.permutation(np.repeat(np.arange(60), rng.integers(1, 6, 60)))
    label, scores = rng.integers(2, size=len(group)), rng.integers(3, size=len(group)).astype(float)

    by_list = []
    for rows in (group == each for each in np.unique(group[label == 1])):
        orders = permutations(range(rows.sum())) if ties == "average" else [range(rows.sum())]
        by_list.append(np.mean([plain(label[rows], scores[rows], order, 2) for order in orders], axis=0))
    found = at_the_top(Lists(group, label, k=2, ties=ties), scores)
    assert [found["MRR"], found["recall@2"]] == pytest.approx(np.mean(by_list, axis=0))
