"""Operators on the outcomes of rows with the same key. A row sees only earlier stretches: see `Timeline`."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from frozen.contracts import Array
from frozen.kit.grammar.expression import Entries, Expression, Key, Number, Outcome, operator
from frozen.kit.grammar.rowwise import entries
from frozen.kit.grammar.timeline import DAY_MS, Timeline

PRIOR_ROWS = 5


@operator("the past rate of positives for the same {}", uses=("label",))
def rate(rows: Timeline, key: Key) -> Array:
    return _shrunk_mean(rows, key, lambda known: _surprise(rows, known), np.inf)


@operator("the recent rate of positives for the same {}, with a half-life of {} days", uses=("label",))
def recent_rate(rows: Timeline, key: Key, half_life: float) -> Array:
    return _shrunk_mean(rows, key, lambda known: _surprise(rows, known), half_life)


@operator("the trend in the rate of positives for the same {}, over {} days", uses=("label",))
def trend(rows: Timeline, key: Key, half_life: float) -> Array:
    return np.subtract(rows[Expression("recent_rate", key, half_life)], rows[Expression("rate", key)])


@operator("the past level of {1} for the same {0}")
def outcome_level(rows: Timeline, key: Key, outcome: Outcome) -> Array:
    """`outcome` is a bare column, which only history has."""
    values = rows.history[outcome.arguments[0]]

    def ranks(known: Array) -> Array:
        return rows.remember(
            ("ranks", outcome, len(known)), lambda: values.iloc[known].rank(pct=True).fillna(0.5).to_numpy()
        )

    return _shrunk_mean(rows, key, ranks, np.inf)


@operator("how well the entries of {} have done for the same {}", uses=("label",))
def entry_rate(rows: Timeline, cells: Entries, key: Key) -> Array:
    """Against how they have done for everyone: the mean over the row's entries."""
    row, entry = entries(rows[cells])
    word, owner = pd.factorize(entry)[0], rows.codes(key)
    pair = pd.factorize(word * (owner.max() + 1) + owner[row])[0]

    found = np.full(len(rows), np.nan)
    for known, asking in rows.cut_offs:
        surprise = np.full(len(rows), np.nan)
        surprise[known] = _surprise(rows, known)
        seen = ~np.isnan(surprise[row])
        left = surprise[row][seen] - shrunk(word[seen], surprise[row][seen], len(word))[word[seen]]
        totals = np.bincount(row, shrunk(pair[seen], left, len(pair))[pair], len(rows))
        found[asking] = (totals / np.bincount(row, minlength=len(rows)).clip(1))[asking]
    return found


@operator("the number of past positives for the same {}", uses=("label",))
def positives(rows: Timeline, key: Key) -> Array:
    return _by_key(rows, key, lambda code, known, size: np.bincount(code, rows.label[known], size))


@operator("the last known label for the same {}", uses=("label",))
def last_label(rows: Timeline, key: Key) -> Array:
    """If several rows share the latest time, their mean."""

    def latest(code: Array, known: Array, size: int) -> Array:
        is_last = rows.time[known] == _latest(code, rows.time[known], size)[code]
        return np.asarray(
            np.bincount(code, is_last * rows.label[known], size) / np.bincount(code, is_last, size)
        )

    return _by_key(rows, key, latest)


@operator("the days since the last known positive for the same {}", uses=("label", "time"))
def since_positive(rows: Timeline, key: Key) -> Array:
    return np.asarray((rows.time - _positive_time(rows, key, 1)) / DAY_MS)


@operator("how far the same {} is through its usual wait between positives", uses=("label", "time"))
def due(rows: Timeline, key: Key) -> Array:
    last, first = _positive_time(rows, key, 1), _positive_time(rows, key, -1)
    usual_wait = (last - first) / (rows[Expression("positives", key)] - 1)
    return np.asarray((rows.time - last) / usual_wait)


@operator("the {} that the same {} liked before", uses=("label",))
def liked(rows: Timeline, number: Number, key: Key) -> Array:
    values = rows[number]

    def mean(code: Array, known: Array, size: int) -> Array:
        chosen = (rows.label[known] == 1) & ~np.isnan(values[known])
        return np.asarray(
            np.bincount(code[chosen], values[known][chosen], size) / np.bincount(code, chosen, size)
        )

    return _by_key(rows, key, mean)


def shrunk(code: Array, values: Array, size: int = 0) -> Array:
    """Each code's mean, as if it had a few more rows of zero."""
    return np.asarray(np.bincount(code, values, size) / (np.bincount(code, minlength=size) + PRIOR_ROWS))


def _surprise(rows: Timeline, known: Array) -> Array:
    """Each known row's label less its user's rate, since a keen user says little about an item."""

    def against_user() -> Array:
        user, excess = (
            rows.codes(Expression("column", "user"))[known],
            rows.label[known] - rows.label[known].mean(),
        )
        return np.asarray(excess - shrunk(user, excess)[user])

    return rows.remember(("surprise", len(known)), against_user)


def _by_key(rows: Timeline, key: Expression, table: Callable[[Array, Array, int], Array]) -> Array:
    """Each row's entry in a table by code, which is made from the known rows' codes and numbers."""
    code = rows.codes(key)
    found = np.full(len(rows), np.nan)
    for known, asking in rows.cut_offs:
        found[asking] = table(code[known], known, code.max() + 1)[code[asking]]
    return np.where(code > 0, found, np.nan)


def _shrunk_mean(
    rows: Timeline, key: Expression, target: Callable[[Array], Array], half_life: float
) -> Array:
    """How far the key's mean lay above the overall one at the cut-off. Zero for a key with no past."""

    def table(code: Array, known: Array, size: int) -> Array:
        values = target(known)
        weight = np.exp2((rows.time[known] - rows.time[known].max()) / DAY_MS / half_life)
        excess = np.bincount(code, weight * (values - values.mean()), size)
        return np.asarray(excess / (np.bincount(code, weight, size) + PRIOR_ROWS))

    return _by_key(rows, key, table)


def _positive_time(rows: Timeline, key: Expression, sign: int) -> Array:
    """The time of the key's last known positive or, with a sign of -1, its first."""

    def table(code: Array, known: Array, size: int) -> Array:
        positive = rows.label[known] == 1
        return sign * _latest(code[positive], sign * rows.time[known][positive], size)

    return _by_key(rows, key, table)


def _latest(code: Array, time: Array, size: int) -> Array:
    latest = np.full(size, -np.inf)
    np.maximum.at(latest, code, time.astype(float))
    return latest
