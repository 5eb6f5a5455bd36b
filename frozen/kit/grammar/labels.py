"""Target encodings: outcomes of rows with the same key. With feedback, a row sees them as they arrive."""

from collections.abc import Callable, Hashable

import numpy as np

from frozen.contracts import Array
from frozen.kit.grammar import fresh
from frozen.kit.grammar.aggregates import Aggregate, Events, Stream, as_of, unless_key_missing
from frozen.kit.grammar.earlier import extreme, known_values, rounded
from frozen.kit.grammar.expression import Entries, Expression, Key, Number, Outcome, operator
from frozen.kit.grammar.fresh import PRIOR_ROWS, shrunk_means
from frozen.kit.grammar.rowwise import entry_codes, without_outliers
from frozen.kit.grammar.running import EXTREME, NEVER
from frozen.kit.grammar.timeline import DAY_MS, Timeline, look_up


@operator("the past rate of positives for the same {}", uses=("label",), learns=True)
def rate(rows: Timeline, key: Key) -> Array:
    return recent_rate(rows, key, np.inf)


@operator(
    "the recent rate of positives for the same {}, with a half-life of {} days", uses=("label",), learns=True
)
def recent_rate(rows: Timeline, key: Key, half_life: float) -> Array:
    if "label" in rows.feedback.rules:
        return fresh.rate(rows, key, half_life)
    return _shrunk_mean(rows, key, "label", user_centred_label, half_life)


@operator("the trend in the rate of positives for the same {}, over {} days", uses=("label",), learns=True)
def trend(rows: Timeline, key: Key, half_life: float) -> Array:
    return np.subtract(rows[Expression("recent_rate", key, half_life)], rows[Expression("rate", key)])


@operator("the past level of {1} for the same {0}", learns=True)
def outcome_level(rows: Timeline, key: Key, outcome: Outcome) -> Array:
    """Return the key's shrunk mean percentile of `outcome`, a bare column that only history has."""
    if outcome.arguments[0] in rows.feedback.rules:
        return fresh.outcome_level(rows, key, outcome.arguments[0])

    def ranks(past: Timeline, known: Array) -> Array:
        values = past.history[outcome.arguments[0]]
        return past.cached(
            ("ranks", outcome, len(known)), lambda: np.asarray(values.iloc[known].rank(pct=True).fillna(0.5))
        )

    return _shrunk_mean(rows, key, outcome, ranks, np.inf)


@operator("how well the entries of {} have done for the same {}", uses=("label",), learns=True)
def entry_rate(rows: Timeline, cells: Entries, key: Key) -> Array:
    """Return the mean, over the row's entries, of each one's rate for the key less its rate for everyone."""
    if "label" in rows.feedback.rules:
        return fresh.entry_rate(rows, cells, key)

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
    total = Aggregate(Stream(key, "label"), "positives", lambda _, events: [events.change() > 0])
    return unless_key_missing(rows, key, as_of(rows, total)[:, 0])


@operator(
    "the number of earlier impressions with the same {} whose outcome is not yet known",
    uses=("label", "time"),
)
def pending(rows: Timeline, key: Key) -> Array:
    known = Aggregate(Stream(key, "label"), "known", lambda _, events: [events.is_first])
    return np.asarray(rows[Expression("count", key)] - as_of(rows, known)[:, 0])


@operator("the last known label for the same {}", uses=("label",))
def last_label(rows: Timeline, key: Key) -> Array:
    """Return the key's latest known label, or their mean if several rows share that time."""

    def numbers(each: Timeline, events: Events) -> list[Array]:
        return [each.time[events.row], events.change(), events.is_first]

    _, positive, shown = as_of(rows, Aggregate(Stream(key, "label"), "last_label", numbers, EXTREME)).T
    return unless_key_missing(rows, key, positive / shown)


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
    def numbers(each: Timeline, events: Events) -> list[Array]:
        return known_values(np.where(events.change() > 0, without_outliers(each, number)[events.row], np.nan))

    totals, counts = as_of(rows, Aggregate(Stream(key, "label"), ("liked", number), numbers)).T
    return unless_key_missing(rows, key, rounded(totals) / counts)


def user_centred_label(past: Timeline, known: Array) -> Array:
    """Return each known row's label less its user's rate, since a keen user says little about an item."""

    def against_user() -> Array:
        user = past.codes(Expression("column", "user"))[known]
        excess = past.label[known] - past.label[known].mean()
        return np.asarray(excess - shrunk_means(user, excess)[user])

    return past.cached(("centred label", len(known)), against_user)


def _shrunk_mean(
    rows: Timeline,
    key: Expression,
    name: Hashable,
    target: Callable[[Timeline, Array], Array],
    half_life: float,
) -> Array:
    """Return how far the key's mean lay above the overall one in earlier stretches, or 0 if it is new."""

    def learn(past: Timeline, known: Array) -> Array:
        values, code, size = target(past, known), past.codes(key)[known], past.codes(key).max() + 2
        weight = np.exp2((past.time[known] - past.time[known].max()) / DAY_MS / half_life)
        excess = np.bincount(code, weight * (values - values.mean()), size)
        return np.asarray(excess / (np.bincount(code, weight, size) + PRIOR_ROWS))

    found = np.full(len(rows), np.nan)
    for by_code, at in rows.as_of_tables((name, half_life, key), learn):
        found[at] = look_up(by_code, rows.codes(key)[at])
    return unless_key_missing(rows, key, found)


def _positive_time(rows: Timeline, key: Expression, sign: int) -> Array:
    """Return the time of the key's last known positive or, with a sign of -1, its first."""

    def numbers(each: Timeline, events: Events) -> list[Array]:
        return [np.where(events.change() > 0, sign * each.time[events.row], NEVER)]

    latest = Aggregate(Stream(key, "label"), ("positive time", sign), numbers, EXTREME)
    return unless_key_missing(rows, key, sign * extreme(rows, latest))
