"""Target encodings: outcomes of rows with the same key. `Cutoff` decides which of them a row sees."""

from collections.abc import Callable, Hashable

import numpy as np

from frozen.contracts import Array
from frozen.kit.grammar.expression import Entries, Expression, Key, Number, Outcome, operator
from frozen.kit.grammar.rowwise import entry_codes, without_outliers
from frozen.kit.grammar.timeline import DAY_MS, Timeline, look_up

PRIOR_ROWS = 5

MakeTable = Callable[[Timeline, Array, Array, int], Array]
"""From history, the numbers and the codes of its known rows, and a size, to an entry for each code."""


@operator("the past rate of positives for the same {}", uses=("label",))
def rate(rows: Timeline, key: Key) -> Array:
    return _shrunk_mean(rows, key, "label", user_centred_label, np.inf)


@operator("the recent rate of positives for the same {}, with a half-life of {} days", uses=("label",))
def recent_rate(rows: Timeline, key: Key, half_life: float) -> Array:
    return _shrunk_mean(rows, key, "label", user_centred_label, half_life)


@operator("the trend in the rate of positives for the same {}, over {} days", uses=("label",))
def trend(rows: Timeline, key: Key, half_life: float) -> Array:
    return np.subtract(rows[Expression("recent_rate", key, half_life)], rows[Expression("rate", key)])


@operator("the past level of {1} for the same {0}")
def outcome_level(rows: Timeline, key: Key, outcome: Outcome) -> Array:
    """Return the key's shrunk mean percentile of `outcome`, a bare column that only history has."""

    def ranks(past: Timeline, known: Array) -> Array:
        values = past.history[outcome.arguments[0]]
        return past.cached(
            ("ranks", outcome, len(known)), lambda: np.asarray(values.iloc[known].rank(pct=True).fillna(0.5))
        )

    return _shrunk_mean(rows, key, outcome, ranks, np.inf)


@operator("how well the entries of {} have done for the same {}", uses=("label",))
def entry_rate(rows: Timeline, cells: Entries, key: Key) -> Array:
    """Return the mean, over the row's entries, of each one's rate for the key less its rate for everyone."""

    def learn(past: Timeline, known: Array) -> Array:
        (row, word), (_, pair) = entry_codes(past, cells), entry_codes(past, cells, key)
        centred = np.full(len(past), np.nan)
        centred[known] = user_centred_label(past, known)
        seen = ~np.isnan(centred[row])
        residual = centred[row][seen] - shrunk_means(word[seen], centred[row][seen])[word[seen]]
        return shrunk_means(pair[seen], residual, pair.max(initial=0) + 2)

    row, pair = entry_codes(rows, cells, key)
    found = np.full(len(rows), np.nan)
    for by_pair, at in rows.as_of_tables(("entry_rate", cells, key), learn):
        totals = np.bincount(row, look_up(by_pair, pair), len(rows))
        found[at] = (totals / np.bincount(row, minlength=len(rows)).clip(1))[at]
    return found


@operator("the number of past positives for the same {}", uses=("label",))
def positives(rows: Timeline, key: Key) -> Array:
    def total(past: Timeline, known: Array, code: Array, size: int) -> Array:
        return np.bincount(code, past.label[known], size)

    return _by_key(rows, key, "positives", total)


@operator("the last known label for the same {}", uses=("label",))
def last_label(rows: Timeline, key: Key) -> Array:
    """Return the key's latest known label, or their mean if several rows share that time."""

    def latest(past: Timeline, known: Array, code: Array, size: int) -> Array:
        is_last = past.time[known] == _latest(code, past.time[known], size)[code]
        totals = np.bincount(code, is_last * past.label[known], size)
        return np.asarray(totals / np.bincount(code, is_last, size))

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


def shrunk_means(code: Array, values: Array, size: int = 0) -> Array:
    """Return each code's mean, shrunk towards zero by PRIOR_ROWS."""
    return np.asarray(np.bincount(code, values, size) / (np.bincount(code, minlength=size) + PRIOR_ROWS))


def user_centred_label(past: Timeline, known: Array) -> Array:
    """Return each known row's label less its user's rate, since a keen user says little about an item."""

    def against_user() -> Array:
        user = past.codes(Expression("column", "user"))[known]
        excess = past.label[known] - past.label[known].mean()
        return np.asarray(excess - shrunk_means(user, excess)[user])

    return past.cached(("centred label", len(known)), against_user)


def _by_key(rows: Timeline, key: Expression, name: Hashable, table: MakeTable) -> Array:
    """Return each row's entry in the table as of its cut-off, or NaN where the key is missing."""

    def learn(past: Timeline, known: Array) -> Array:
        return table(past, known, past.codes(key)[known], past.codes(key).max() + 2)

    code = rows.codes(key)
    found = np.full(len(rows), np.nan)
    for by_code, at in rows.as_of_tables((name, key), learn):
        found[at] = look_up(by_code, code[at])
    return np.where(code > 0, found, np.nan)


def _shrunk_mean(
    rows: Timeline,
    key: Expression,
    name: Hashable,
    target: Callable[[Timeline, Array], Array],
    half_life: float,
) -> Array:
    """Return how far the key's mean lay above the overall one at the cut-off, or 0 for a key with no past."""

    def table(past: Timeline, known: Array, code: Array, size: int) -> Array:
        values = target(past, known)
        weight = np.exp2((past.time[known] - past.time[known].max()) / DAY_MS / half_life)
        excess = np.bincount(code, weight * (values - values.mean()), size)
        return np.asarray(excess / (np.bincount(code, weight, size) + PRIOR_ROWS))

    return _by_key(rows, key, (name, half_life), table)


def _positive_time(rows: Timeline, key: Expression, sign: int) -> Array:
    """Return the time of the key's last known positive or, with a sign of -1, its first."""

    def table(past: Timeline, known: Array, code: Array, size: int) -> Array:
        positive = past.label[known] == 1
        return sign * _latest(code[positive], sign * past.time[known][positive], size)

    return _by_key(rows, key, ("positive_time", sign), table)


def _latest(code: Array, time: Array, size: int) -> Array:
    latest = np.full(size, -np.inf)
    np.maximum.at(latest, code, time.astype(float))
    return latest
