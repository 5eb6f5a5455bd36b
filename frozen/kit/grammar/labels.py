"""Operators on outcomes. A row sees only those of earlier stretches of history: see `Timeline`."""

import numpy as np
import pandas as pd
from scipy import sparse

from frozen.contracts import Array
from frozen.kit.grammar.expression import Expression, operator
from frozen.kit.grammar.rowwise import HOUR_MS, PIECE, unit_vectors
from frozen.kit.grammar.timeline import Timeline

USER, ITEM = Expression("column", "user"), Expression("column", "item")
PRIOR_ROWS = 5


@operator("the past rate of positives for the same {}", uses=("label",))
def rate(rows: Timeline, key: Expression) -> Array:
    return _shrunk_excess(rows, key, _label(rows), np.inf)


@operator("the recent rate of positives for the same {}, with a half-life of {} days", uses=("label",))
def recent_rate(rows: Timeline, key: Expression, half_life: float) -> Array:
    return _shrunk_excess(rows, key, _label(rows), half_life)


@operator("the trend in the rate of positives for the same {}, over {} days", uses=("label",))
def trend(rows: Timeline, key: Expression, half_life: float) -> Array:
    return np.subtract(recent_rate(rows, key, half_life), rate(rows, key))


@operator("the past level of {1} for the same {0}")
def outcome_level(rows: Timeline, key: Expression, outcome: Expression) -> Array:
    """`outcome` is a bare column, which only history has."""
    return _shrunk_excess(rows, key, rows.history[outcome.arguments[0]].to_numpy(), np.inf, as_ranks=True)


@operator("the {} that the user liked before", uses=("user", "label"))
def liked(rows: Timeline, number: Expression) -> Array:
    user, values, label = rows.codes(USER) + 1, rows[number], _label(rows)
    found = np.full(len(rows), np.nan)
    for known, asking in rows.cut_offs():
        chosen = known[(label[known] == 1) & ~np.isnan(values[known])]
        totals = np.bincount(user[chosen], values[chosen], user.max() + 1)
        found[asking] = (totals / np.bincount(user[chosen], minlength=user.max() + 1))[user[asking]]
    return found


@operator("how near {} is to what the same {} liked before", uses=("label",))
def affinity(rows: Timeline, vector: Expression, key: Expression) -> Array:
    owner, cells, label = rows.codes(key) + 1, rows[vector], _label(rows)
    found = np.full(len(rows), np.nan)
    for known, asking in rows.cut_offs():
        size = owner.max() + 1
        counts = np.bincount(owner[known], minlength=size)
        surprise = label[known] - (np.bincount(owner[known], label[known], size) / counts)[owner[known]]
        tastes = np.zeros((size, len(cells[0])))
        for part in _pieces(np.arange(len(known))):
            vectors = np.nan_to_num(unit_vectors(cells[known[part]]))
            np.add.at(tastes, owner[known[part]], surprise[part, None] * vectors)
        tastes /= counts[:, None] + PRIOR_ROWS
        for part in _pieces(asking):
            found[part] = (tastes[owner[part]] * unit_vectors(cells[part])).sum(axis=1)
    return found


@operator("how far {} points the way of past positives", uses=("label",))
def direction(rows: Timeline, vector: Expression) -> Array:
    """A ridge regression of the label on the vector, from the latest known rows."""
    cells, label = rows[vector], _label(rows)
    found = np.full(len(rows), np.nan)
    for known, asking in rows.cut_offs():
        latest = known[-2 * PIECE :]
        vectors = np.nan_to_num(unit_vectors(cells[latest]))
        centre = vectors.mean(axis=0)
        vectors -= centre
        weights = np.linalg.solve(vectors.T @ vectors + 50 * np.eye(len(centre)), vectors.T @ label[latest])
        for part in _pieces(asking):
            found[part] = ((unit_vectors(cells[part]) - centre) * weights).sum(axis=1)
    return found


@operator("how well users with a like past liked the item, in {} dimensions", uses=("user", "item", "label"))
def low_rank(rows: Timeline, rank: int) -> Array:
    user, item, label = rows.raw("user"), rows.raw("item"), _label(rows)
    found = np.full(len(rows), np.nan)
    for known, asking in rows.cut_offs():
        (u, users), (i, items) = pd.factorize(user[known]), pd.factorize(item[known])
        surprise = label[known] - label[known].mean()
        for code in (i, u):
            surprise -= (np.bincount(code, surprise) / (np.bincount(code) + PRIOR_ROWS))[code]
        damping = ((np.bincount(u)[u] + PRIOR_ROWS) * (np.bincount(i)[i] + PRIOR_ROWS)) ** 0.25
        matrix = sparse.csr_array((surprise / damping, (u, i)))

        basis = np.random.default_rng(0).normal(size=(len(items), rank))
        for _ in range(8):
            basis = np.linalg.qr(matrix.T @ (matrix @ basis))[0]
        tastes = matrix @ basis
        spread = (tastes[u] * basis[i]).sum(axis=1).std()

        at_user, at_item = (
            pd.Index(users).get_indexer(user[asking]),
            pd.Index(items).get_indexer(item[asking]),
        )
        score = (tastes[at_user] * basis[at_item]).sum(axis=1) / spread
        found[asking] = np.where((at_user >= 0) & (at_item >= 0), score, 0)
    return found


def _label(rows: Timeline) -> Array:
    return np.asarray(rows.history["label"], float)


def _pieces(places: Array) -> list[Array]:
    return [places[start : start + PIECE] for start in range(0, len(places), PIECE)]


def _shrunk_excess(
    rows: Timeline, key: Expression, target: Array, half_life: float, as_ranks: bool = False
) -> Array:
    """How far the key's mean lay above the overall one at the cut-off. Zero for a key with no past."""
    code = rows.codes(key) + 1
    found = np.full(len(rows), np.nan)
    for known, asking in rows.cut_offs():
        values = pd.Series(target[known]).rank(pct=True).fillna(0.5).to_numpy() if as_ranks else target[known]
        days_old = (rows.time[known].max() - rows.time[known]) / (24 * HOUR_MS)
        weight = 0.5 ** (days_old / half_life) * (code[known] > 0)
        excess = np.bincount(code[known], weight * (values - values.mean()), code.max() + 1)
        found[asking] = (excess / (np.bincount(code[known], weight, code.max() + 1) + PRIOR_ROWS))[
            code[asking]
        ]
    return found
