import math
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from frozen.scoring.metrics import Lists

SCORES = st.sampled_from([0.0, -0.0, 1.0, 1 + 1e-12, 1 - 1e-12, -3.5]) | st.floats(-1e6, 1e6)
ROWS = st.lists(st.tuples(st.integers(0, 5), st.integers(0, 1), SCORES), min_size=1, max_size=40)


def reference(rows, k, ties):
    """Every pair and every position, one list at a time."""
    lists = defaultdict(list)
    for group, label, score in rows:
        lists[group].append((label, score))
    weighted = weights = ndcg = 0
    for found in lists.values():
        good, bad = ([score for label, score in found if label == wanted] for wanted in (1, 0))
        if good and bad:
            auc = sum((a > b) + (a == b) / 2 for a in good for b in bad) / (len(good) * len(bad))
            weighted, weights = weighted + auc * len(good), weights + len(good)
        ranked = sorted(found, key=lambda row: -row[1])
        gains = [label for label, _ in ranked]
        if ties == "average":
            gains = [np.mean([label for label, other in found if other == score]) for _, score in ranked]
        dcg = sum(gain / math.log2(at + 2) for at, gain in enumerate(gains[:k]))
        ndcg += dcg / sum(1 / math.log2(at + 2) for at in range(min(len(good), k))) if good else 0
    return (weighted / weights if weights else 0.5), ndcg / len(lists)


@settings(max_examples=400)
@given(ROWS, st.integers(1, 6), st.sampled_from(["average", "row_order"]))
def test_metrics_agree_with_the_obvious_reference(rows, k, ties):
    user, label, score = (np.array(column) for column in zip(*rows, strict=True))
    gauc, ndcg = reference(rows, k, ties)
    expected = {"GAUC": gauc, f"nDCG@{k}": ndcg, "primary": (gauc + ndcg) / 2}
    assert Lists(user, label, k=k, ties=ties).evaluate(score).summary(k) == pytest.approx(expected, abs=1e-12)


@given(ROWS, st.randoms())
def test_row_ids_settle_ties_whatever_the_order_of_the_rows(rows, random):
    order = np.array(random.sample(range(len(rows)), len(rows)))
    user, label, score = (np.array(column)[order] for column in zip(*rows, strict=True))
    found = Lists(user, label, ties="row_order", row_id=order).evaluate(score)
    assert found.primary == pytest.approx(np.mean(reference(rows, 5, "row_order")), abs=1e-12)


@given(ROWS)
def test_lists_by_request_are_summed_by_user(rows):
    request, label, score = (np.array(column) for column in zip(*rows, strict=True))
    found = Lists(request // 2, label, request).evaluate(score)
    assert list(found.users) == sorted(set(request // 2))
    assert found.primary == pytest.approx(np.mean(reference(rows, 5, "average")), abs=1e-12)


def test_scores_that_differ_beyond_float32_are_not_tied():
    lists = Lists(np.zeros(2, int), np.array([0, 1]))
    assert lists.evaluate(np.array([1, 1 + 1e-12])).primary == 1


@pytest.mark.parametrize("ties", ["average", "row_order"])
def test_long_lists_and_hashed_ids_agree_with_the_reference(ties):
    rng = np.random.default_rng(0)
    ids = np.array([5, 5 + 2**16, 5 + 2**32, 5 + 2**52])
    user = rng.choice(ids, 1500, p=[0.5, 0.02, 0.3, 0.18])
    label, score = rng.integers(2, size=1500), rng.normal(size=1500)
    score[user == ids[2]] = score[user == ids[2]].round(1)
    expected = np.mean(reference(list(zip(user, label, score, strict=True)), 5, ties))
    assert Lists(user, label, ties=ties).evaluate(score).primary == pytest.approx(expected, abs=1e-12)
