"""Plain implementations in the organisers' manner: the yardsticks for speed."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import groupby

import numpy as np

from frozen.contracts import Array


def primary(users: list[int], labels: list[int], scores: list[float]) -> float:
    """Return the primary metric, computed in plain Python, one user at a time."""
    lists = defaultdict(list)
    for user, label, score in zip(users, labels, scores, strict=True):
        lists[user].append((score, label))

    weighted = weights = ndcg = 0.0
    for rows in lists.values():
        rows.sort(key=lambda row: -row[0])
        ranked = [label for _, label in rows]
        positives = sum(ranked)
        if 0 < positives < len(rows):
            weighted += _auc(rows, positives) * positives
            weights += positives
        if positives:
            ndcg += _dcg(ranked) / _dcg(sorted(ranked, reverse=True))
    return (weighted / weights + ndcg / len(lists)) / 2


def _auc(rows: list[tuple[float, int]], positives: int) -> float:
    rank_sum = 0.0
    below = 0
    for _, tied in groupby(reversed(rows), key=lambda row: row[0]):
        labels = [label for _, label in tied]
        rank_sum += sum(labels) * (below + (len(labels) + 1) / 2)
        below += len(labels)

    wins = rank_sum - positives * (positives + 1) / 2
    negatives = len(rows) - positives
    return wins / (positives * negatives)


def _dcg(labels: list[int]) -> float:
    return sum(label / math.log2(position + 2) for position, label in enumerate(labels[:5]))


def fm_epochs(slots: Array, label: Array, size: int, seed: int) -> Iterator[Callable[[Array], Array]]:
    """Train the official FM with `np.add.at`, and yield its scoring function after each epoch."""
    vectors = np.random.default_rng(seed).normal(0, 0.01, (size, 16)).astype(np.float32)
    weights = np.zeros(size, np.float32)
    bias = np.zeros((), np.float32)
    moments = [(np.zeros_like(table), np.zeros_like(table)) for table in (vectors, weights)]

    def forward(x: Array) -> tuple[Array, Array, Array]:
        each = vectors[x]
        total = each.sum(axis=1)
        pairs = 0.5 * ((total**2).sum(axis=1) - (each**2).sum(axis=(1, 2)))
        return bias + weights[x].sum(axis=1) + pairs, each, total

    shuffler = np.random.default_rng(seed)
    step = 0
    while True:
        order = shuffler.permutation(len(slots))
        for start in range(0, len(order), 8192):
            batch = order[start : start + 8192]
            x = slots[batch]
            logit, each, total = forward(x)
            probability = 1 / (1 + np.exp(-np.clip(logit, -30, 30)))
            error = (probability - label[batch]) / len(batch)

            gradients = np.zeros_like(vectors), np.zeros_like(weights)
            np.add.at(gradients[0], x, error[:, None, None] * (total[:, None] - each))
            np.add.at(gradients[1], x, error[:, None])

            step += 1
            for table, gradient, (first, second) in zip((vectors, weights), gradients, moments, strict=True):
                gradient += 1e-6 * table
                first[:] = 0.9 * first + 0.1 * gradient
                second[:] = 0.999 * second + 0.001 * gradient**2
                table -= 0.001 * (first / (1 - 0.9**step)) / (np.sqrt(second / (1 - 0.999**step)) + 1e-8)
            bias -= 0.001 * error.sum()
        yield lambda x: forward(x)[0]
