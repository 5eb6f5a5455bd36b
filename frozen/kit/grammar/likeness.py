"""Collaborative and content similarity to the items that did well before. Only `affinity` is ever fresh."""

import numpy as np
import pandas as pd
from scipy import sparse

from frozen.contracts import Array
from frozen.kit.grammar import fresh
from frozen.kit.grammar.expression import Expression, Key, Vector, operator
from frozen.kit.grammar.fresh import PRIOR_ROWS, USER, shrunk_means
from frozen.kit.grammar.rowwise import CHUNK_ROWS, chunks, stacked, unit
from frozen.kit.grammar.timeline import Timeline, look_up

ITEM = Expression("column", "item")
LATEST_LIKES = 20
RIDGE = 3.0


@operator("how near {} is to what the same {} liked before", uses=("label",), learns=True)
def affinity(rows: Timeline, vector: Vector, key: Key) -> Array:
    if "label" in rows.feedback.rules:
        return fresh.affinity(rows, vector, key)

    def learn(past: Timeline, known: Array) -> Array:
        owner, cells, label = past.codes(key), past[vector], past.label
        size = owner.max() + 2
        counts = np.bincount(owner[known], minlength=size)
        usual = np.bincount(owner[known], label[known], size) / counts

        profiles = np.zeros((size, len(cells[0])))
        for part in chunks(known):
            residual = label[part] - usual[owner[part]]
            by_owner = sparse.csr_array((residual, (owner[part], np.arange(len(part)))), (size, len(part)))
            profiles += by_owner @ np.nan_to_num(unit(stacked(cells[part])))
        return np.asarray(profiles / (counts[:, None] + PRIOR_ROWS))

    found = np.full(len(rows), np.nan)
    for profiles, at in rows.as_of_tables(("affinity", vector, key), learn):
        for part in chunks(at):
            profile = look_up(profiles, rows.codes(key)[part])
            found[part] = (profile * unit(stacked(rows[vector][part]))).sum(axis=1)
    return found


@operator("how far {} points the way of past positives", uses=("label",), learns=True)
def direction(rows: Timeline, vector: Vector) -> Array:
    """Return the prediction of a ridge regression of the label on the vector, from the latest known rows."""

    def learn(past: Timeline, known: Array) -> tuple[Array, Array]:
        latest = known[-2 * CHUNK_ROWS :]
        vectors = np.nan_to_num(unit(stacked(past[vector][latest])))
        centre = vectors.mean(axis=0)
        vectors -= centre
        system = vectors.T @ vectors + 50 * np.eye(len(centre))
        return centre, np.linalg.solve(system, vectors.T @ past.label[latest])

    found = np.full(len(rows), np.nan)
    for (centre, weights), at in rows.as_of_tables(("direction", vector), learn):
        for part in chunks(at):
            found[part] = ((unit(stacked(rows[vector][part])) - centre) * weights).sum(axis=1)
    return found


@operator(
    "how well users with a like past liked the item, in {} dimensions",
    uses=("user", "item", "label"),
    learns=True,
)
def low_rank(rows: Timeline, rank: int) -> Array:
    def learn(past: Timeline, known: Array) -> tuple[pd.Index, pd.Index, Array, Array, float]:
        (u, users), (i, items) = pd.factorize(past[USER][known]), pd.factorize(past[ITEM][known])
        residual = past.label[known] - past.label[known].mean()
        for code in (i, u):
            residual -= shrunk_means(code, residual)[code]
        by_user, by_item = _factorise(u, i, residual, rank)
        spread = (by_user[u] * by_item[i]).sum(axis=1).std() + 1e-6
        return pd.Index(users), pd.Index(items), by_user, by_item, spread

    found = np.full(len(rows), np.nan)
    for (users, items, by_user, by_item, spread), at in rows.as_of_tables(("low_rank", rank), learn):
        at_user, at_item = users.get_indexer(rows[USER][at]), items.get_indexer(rows[ITEM][at])
        score = (by_user[at_user] * by_item[at_item]).sum(axis=1) / spread
        found[at] = np.where((at_user >= 0) & (at_item >= 0), score, 0)
    return found


@operator(
    "how often its {} was liked along with those that the user liked", uses=("user", "label"), learns=True
)
def liked_together(rows: Timeline, key: Key) -> Array:
    """Return the mean item-to-item cosine of the row's key with each other that its user lately liked."""

    def learn(past: Timeline, known: Array) -> tuple[sparse.csr_array, sparse.csr_array]:
        user, code = past.codes(USER), past.codes(key)
        chosen = known[(past.label[known] == 1) & (code[known] > 0)][::-1]
        likes = pd.DataFrame({"user": user[chosen], "code": code[chosen]}).drop_duplicates()
        likes = likes.groupby("user").head(LATEST_LIKES)
        damping = (np.bincount(likes["code"])[likes["code"]] + PRIOR_ROWS) ** -0.5
        matrix = sparse.csr_array((damping, (likes["user"], likes["code"])), (user.max() + 2, code.max() + 2))
        return matrix, (matrix.T @ matrix).tocsr().sorted_indices()

    found = np.full(len(rows), np.nan)
    for (matrix, cosines), at in rows.as_of_tables(("liked_together", key), learn):
        user = np.minimum(rows.codes(USER), matrix.shape[0] - 1)
        code = np.minimum(rows.codes(key), matrix.shape[1] - 1)
        for part in chunks(at):
            row, other = matrix[user[part]].nonzero()
            own = code[part][row]
            near = cosines[own, other] * (own != other) if len(row) else np.zeros(0)
            found[part] = np.bincount(row, near, len(part)) / np.bincount(row, minlength=len(part))
    return found


def _factorise(user: Array, item: Array, residual: Array, rank: int) -> tuple[Array, Array]:
    """Return users' and items' vectors that fit the residuals: an SVD, then alternating least squares."""
    damping = ((np.bincount(user)[user] + PRIOR_ROWS) * (np.bincount(item)[item] + PRIOR_ROWS)) ** 0.25
    damped = sparse.csr_array((residual / damping, (user, item)))
    by_item = np.random.default_rng(0).normal(size=(damped.shape[1], rank))
    for _ in range(6):
        by_item = np.linalg.qr(damped.T @ (damped @ by_item))[0]
    by_item *= 0.3 * len(by_item) ** 0.5

    values, counts = (sparse.csr_array((each, (user, item))) for each in (residual, np.ones(len(user))))
    for _ in range(2):
        by_item = _least_squares(values.T, counts.T, _least_squares(values, counts, by_item))
    return _least_squares(values, counts, by_item), by_item


def _least_squares(values: sparse.sparray, counts: sparse.sparray, others: Array) -> Array:
    rank = others.shape[1]
    squares = counts @ (others[:, :, None] * others[:, None, :]).reshape(len(others), -1)
    system = squares.reshape(-1, rank, rank) + RIDGE * np.eye(rank)
    return np.asarray(np.linalg.solve(system, (values @ others)[:, :, None])[:, :, 0])
