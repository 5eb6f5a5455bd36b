"""What follows what: the value on a key's last row or last positive, and co-visitation."""

import numpy as np
from scipy import sparse

from frozen.contracts import Array
from frozen.kit.grammar.aggregates import Aggregate, Events, Stream, as_of, unless_key_missing
from frozen.kit.grammar.earlier import impressions, known_values, rounded
from frozen.kit.grammar.expression import Expression, Key, Number, Outcome, operator
from frozen.kit.grammar.fresh import USER
from frozen.kit.grammar.running import EXTREME, NEVER
from frozen.kit.grammar.timeline import Timeline

HALF_BITS, TIE_BITS = 32, 10
STEPS, STEP_DECAY = 8, 0.7
"""Co-visitation looks so many of a user's positives ahead. Each step counts this much of the one before."""
PRIOR_PAIRS = 3


@operator("the {} that the same {} last liked", uses=("label", "time"))
def last_liked(rows: Timeline, number: Number, key: Key) -> Array:
    """Return the value on the key's latest known positive, or their mean if several share that time."""

    def numbers(each: Timeline, events: Events) -> list[Array]:
        is_positive = events.change() > 0
        values = np.where(is_positive, each[number][events.row], np.nan)
        return [np.where(is_positive, each.time[events.row], NEVER), *known_values(values)]

    _, totals, counts = as_of(
        rows, Aggregate(Stream(key, "label"), ("last liked", number), numbers, EXTREME)
    ).T
    return unless_key_missing(rows, key, rounded(totals / counts))


@operator("the last {1} other than zero for the same {0}", uses=("time",))
def last_outcome(rows: Timeline, key: Key, outcome: Outcome) -> Array:
    """Return, for example, how much of a show's last episode was watched, or what the last order cost."""

    def numbers(each: Timeline, events: Events) -> list[Array]:
        is_set, was_set = events.after != 0, events.before != 0
        stamp = np.where(is_set | was_set, each.time[events.row], NEVER)
        return [stamp, events.change(), is_set.astype(int) - was_set]

    _, totals, counts = as_of(rows, Aggregate(Stream(key, outcome.arguments[0]), "last", numbers, EXTREME)).T
    return unless_key_missing(rows, key, rounded(totals / counts))


@operator("the {} that the same {} last liked", gives="key", uses=("label", "time"))
def last_liked_key(rows: Timeline, category: Key, key: Key) -> Array:
    return _latest_category(rows, category, key, Stream(key, "label"))


@operator("the {} that the same {} was last shown", gives="key", uses=("time",))
def previous_key(rows: Timeline, category: Key, key: Key) -> Array:
    return _latest_category(rows, category, key, impressions(rows, key, category))


@operator("how often its {} was liked soon after {}", uses=("user", "label", "time"), learns=True)
def follows(rows: Timeline, category: Key, earlier: Key) -> Array:
    """Return the log of how much more often than by chance a positive with `earlier` led to the category."""

    def learn(past: Timeline, known: Array) -> tuple[sparse.csr_array, Array, Array]:
        user, code = past.codes(USER), past.codes(category)
        liked = known[(past.label[known] == 1) & (code[known] > 0)]
        liked, size = liked[np.argsort(user[liked], kind="stable")], code.max() + 2
        pairs = sparse.csr_array((size, size))
        for step in range(1, STEPS + 1):
            first, then = liked[:-step], liked[step:]
            is_pair = (user[first] == user[then]) & (past.time[first] < past.time[then])
            weights = np.full(is_pair.sum(), STEP_DECAY ** (step - 1))
            pairs += sparse.csr_array((weights, (code[first][is_pair], code[then][is_pair])), pairs.shape)
        return pairs, pairs.sum(axis=1), pairs.sum(axis=0) / max(pairs.sum(), 1)

    found, before = np.full(len(rows), np.nan), rows.codes_like(category, rows[earlier])
    for (pairs, from_each, shares), at in rows.as_of_tables(("follows", category), learn):
        first, then = (np.minimum(code[at], len(shares) - 1) for code in (before, rows.codes(category)))
        found[at] = np.log(
            (pairs[first, then] + PRIOR_PAIRS) / (from_each[first] * shares[then] + PRIOR_PAIRS)
        )
    return unless_key_missing(rows, earlier, found)


def _latest_category(rows: Timeline, category: Expression, key: Expression, stream: Stream) -> Array:
    """Return the category of the stream's latest event, or latest positive. Its hash settles a tie."""

    def numbers(each: Timeline, events: Events) -> list[Array]:
        value = each[category][events.row]
        counts = (value != 0) & (events.change() > 0 if stream.outcome else True)
        stamp = each.time[events.row] + value % 2**TIE_BITS / 2**TIE_BITS
        # A total holds floats, which are exact for half a hash.
        return [
            np.where(counts, stamp, NEVER),
            counts,
            *(half * counts for half in divmod(value, 2**HALF_BITS)),
        ]

    totals = np.nan_to_num(as_of(rows, Aggregate(stream, ("latest", category), numbers, EXTREME)))
    high, low = (totals[:, 2:] / totals[:, 1:2].clip(1)).astype(np.int64).T
    return np.where(rows[key] != 0, (high << HALF_BITS) + low, 0)
