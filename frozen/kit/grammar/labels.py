"""Operators on the outcomes of rows with the same key. A row sees only earlier stretches: see `Timeline`."""

from collections.abc import Callable, Hashable

import numpy as np

from frozen.contracts import Array
from frozen.kit.grammar.expression import Entries, Expression, Key, Number, Outcome, operator
from frozen.kit.grammar.rowwise import entry_codes, without_outliers
from frozen.kit.grammar.timeline import DAY_MS, Timeline, look_up

PRIOR_ROWS = 5

Table = Callable[[Timeline, Array, Array, int], Array]
"""From history, the numbers and the codes of its known rows, and a size, to an entry for each code."""


@operator("the past rate of positives for the same {}", uses=("label",))
def rate(rows: Timeline, key: Key) -> Array:
    return _shrunk_mean(rows, key, "surprise", _surprise, np.inf)


@operator("the recent rate of positives for the same {}, with a half-life of {} days", uses=("label",))
def recent_rate(rows: Timeline, key: Key, half_life: float) -> Array:
    return _shrunk_mean(rows, key, "surprise", _surprise, half_life)


@operator("the trend in the rate of positives for the same {}, over {} days", uses=("label",))
def trend(rows: Timeline, key: Key, half_life: float) -> Array:
    return np.subtract(rows[Expression("recent_rate", key, half_life)], rows[Expression("rate", key)])


@operator("the past level of {1} for the same {0}")
def outcome_level(rows: Timeline, key: Key, outcome: Outcome) -> Array:
    """`outcome` is a bare column, which only history has."""

    def ranks(past: Timeline, known: Array) -> Array:
        values = past.history[outcome.arguments[0]]
        return past.remember(
            ("ranks", outcome, len(known)), lambda: np.asarray(values.iloc[known].rank(pct=True).fillna(0.5))
        )

    return _shrunk_mean(rows, key, outcome, ranks, np.inf)


@operator("how well the entries of {} have done for the same {}", uses=("label",))
def entry_rate(rows: Timeline, cells: Entries, key: Key) -> Array:
    """Against how they have done for everyone: the mean over the row's entries."""

    def learn(past: Timeline, known: Array) -> Array:
        (row, word), (_, pair) = entry_codes(past, cells), entry_codes(past, cells, key)
        surprise = np.full(len(past), np.nan)
        surprise[known] = _surprise(past, known)
        seen = ~np.isnan(surprise[row])
        left = surprise[row][seen] - shrunk(word[seen], surprise[row][seen])[word[seen]]
        return shrunk(pair[seen], left, pair.max(initial=0) + 2)

    row, pair = entry_codes(rows, cells, key)
    found = np.full(len(rows), np.nan)
    for by_pair, asking in rows.lessons(("entry_rate", cells, key), learn):
        totals = np.bincount(row, look_up(by_pair, pair), len(rows))
        found[asking] = (totals / np.bincount(row, minlength=len(rows)).clip(1))[asking]
    return found


@operator("the number of past positives for the same {}", uses=("label",))
def positives(rows: Timeline, key: Key) -> Array:
    return _by_key(
        rows, key, "positives", lambda past, known, code, size: np.bincount(code, past.label[known], size)
    )


@operator("the last known label for the same {}", uses=("label",))
def last_label(rows: Timeline, key: Key) -> Array:
    """If several rows share the latest time, their mean."""

    def latest(past: Timeline, known: Array, code: Array, size: int) -> Array:
        is_last = past.time[known] == _latest(code, past.time[known], size)[code]
        return np.asarray(
            np.bincount(code, is_last * past.label[known], size) / np.bincount(code, is_last, size)
        )

    return _by_key(rows, key, "last_label", latest)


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
    def mean(past: Timeline, known: Array, code: Array, size: int) -> Array:
        values = without_outliers(past, number)[known]
        chosen = (past.label[known] == 1) & ~np.isnan(values)
        return np.asarray(np.bincount(code[chosen], values[chosen], size) / np.bincount(code, chosen, size))

    return _by_key(rows, key, ("liked", number), mean)


def shrunk(code: Array, values: Array, size: int = 0) -> Array:
    """Each code's mean, as if it had a few more rows of zero."""
    return np.asarray(np.bincount(code, values, size) / (np.bincount(code, minlength=size) + PRIOR_ROWS))


def _surprise(past: Timeline, known: Array) -> Array:
    """Each known row's label less its user's rate, since a keen user says little about an item."""

    def against_user() -> Array:
        user = past.codes(Expression("column", "user"))[known]
        excess = past.label[known] - past.label[known].mean()
        return np.asarray(excess - shrunk(user, excess)[user])

    return past.remember(("surprise", len(known)), against_user)


def _by_key(rows: Timeline, key: Expression, name: Hashable, table: Table) -> Array:
    """Each row's entry in the table."""

    def learn(past: Timeline, known: Array) -> Array:
        return table(past, known, past.codes(key)[known], past.codes(key).max() + 2)

    code = rows.codes(key)
    found = np.full(len(rows), np.nan)
    for by_code, asking in rows.lessons((name, key), learn):
        found[asking] = look_up(by_code, code[asking])
    return np.where(code > 0, found, np.nan)


def _shrunk_mean(
    rows: Timeline,
    key: Expression,
    name: Hashable,
    target: Callable[[Timeline, Array], Array],
    half_life: float,
) -> Array:
    """How far the key's mean lay above the overall one at the cut-off. Zero for a key with no past."""

    def table(past: Timeline, known: Array, code: Array, size: int) -> Array:
        values = target(past, known)
        weight = np.exp2((past.time[known] - past.time[known].max()) / DAY_MS / half_life)
        excess = np.bincount(code, weight * (values - values.mean()), size)
        return np.asarray(excess / (np.bincount(code, weight, size) + PRIOR_ROWS))

    return _by_key(rows, key, (name, half_life), table)


def _positive_time(rows: Timeline, key: Expression, sign: int) -> Array:
    """The time of the key's last known positive or, with a sign of -1, its first."""

    def table(past: Timeline, known: Array, code: Array, size: int) -> Array:
        positive = past.label[known] == 1
        return sign * _latest(code[positive], sign * past.time[known][positive], size)

    return _by_key(rows, key, ("positive_time", sign), table)


def _latest(code: Array, time: Array, size: int) -> Array:
    latest = np.full(size, -np.inf)
    np.maximum.at(latest, code, time.astype(float))
    return latest
