"""Weights that are learnt for each key or pair: random slopes, and matches between two columns' entries."""

import numpy as np
import pandas as pd
from scipy import sparse

from frozen.contracts import Array
from frozen.kit.grammar import fresh
from frozen.kit.grammar.aggregates import Aggregate, Events, Stream, as_of, unless_key_missing
from frozen.kit.grammar.earlier import rounded
from frozen.kit.grammar.expression import Entries, Expression, Key, Number, operator
from frozen.kit.grammar.fresh import PRIOR_ROWS
from frozen.kit.grammar.labels import user_centred_label
from frozen.kit.grammar.rowwise import chunks, entry_codes
from frozen.kit.grammar.timeline import Timeline

SLOPE_PRIOR = 5
"""The precision of a key's slope on a standardised number."""
MATCHED_ENTRIES, MATCHED_ROWS = 12, 300_000
"""Matches are learnt from so many of a cell's first entries, on so many of the latest rows."""
PRIOR_PAIRS = 40


@operator("how well {} suits what the same {} has favoured", uses=("label",), learns=True)
def slope(rows: Timeline, number: Number, key: Key) -> Array:
    """Return the number times the key's own shrunk slope on it, net of everyone's: a random slope."""

    def numbers(each: Timeline, events: Events) -> list[Array]:
        x, chance = _standardised(each, number)[events.row], fresh.expected(each)[events.row]
        error = events.change() - events.is_first * chance
        return [x * error, events.is_first * x**2 * chance * (1 - chance)]

    (pull, information), (all_pull, all_information) = (
        rounded(as_of(rows, Aggregate(Stream(each, "label"), ("slope", number), numbers))).T
        for each in (key, None)
    )
    own = (pull - information * all_pull / (all_information + SLOPE_PRIOR)) / (information + SLOPE_PRIOR)
    return unless_key_missing(rows, key, own * _standardised(rows, number))


@operator("how well the entries of {} have gone with those of {}", uses=("label",), learns=True)
def matched(rows: Timeline, a: Entries, b: Entries) -> Array:
    """Return the sum of a shrunk rate for each pair of their entries, net of each entry's own rate."""

    def has_entry(timeline: Timeline, cells: Expression, size: int = 0) -> sparse.csr_array:
        row, code = entry_codes(timeline, cells)
        kept = np.arange(len(row)) - row.searchsorted(row) < MATCHED_ENTRIES
        shape = len(timeline), size or code.max(initial=0) + 2
        return sparse.csr_array((np.ones(kept.sum()), (row[kept], code[kept].clip(max=shape[1] - 1))), shape)

    def learn(past: Timeline, known: Array) -> sparse.csr_array:
        error, known = user_centred_label(past, known)[-MATCHED_ROWS:], known[-MATCHED_ROWS:]
        ours, theirs = has_entry(past, a)[known], has_entry(past, b)[known]
        for has in (ours, theirs):
            error = error - has @ (error @ has / (has.sum(axis=0) + PRIOR_ROWS)) / has.sum(axis=1).clip(1)
        shrinking = (ours.T @ theirs).tocsr()
        shrinking.data = 1 / (shrinking.data + PRIOR_PAIRS)
        return ((ours.T * error) @ theirs).multiply(shrinking).tocsr().sorted_indices()

    found = np.full(len(rows), np.nan)
    for rates, at in rows.as_of_tables(("matched", a, b), learn):
        ours, theirs = has_entry(rows, a, rates.shape[0]), has_entry(rows, b, rates.shape[1])
        for part in chunks(at):
            row, entry = ours[part].nonzero()
            pair, other = theirs[part][row].nonzero()
            each = rates[entry[pair], other] if len(pair) else np.zeros(0)
            found[part] = np.bincount(row[pair], each, len(part))
    return found


def _standardised(rows: Timeline, number: Expression) -> Array:
    """Return the number in standard deviations from history's mean, at most three. Missing is 0."""

    def mean_and_spread(values: Array) -> tuple[float, float]:
        known = pd.Series(values).dropna()
        known = known.clip(*known.quantile([0.01, 0.99]))
        return known.mean(), known.std()

    def scale() -> Array:
        found = np.zeros(len(rows))
        for (mean, spread), at in rows.statistic("mean and spread", number, mean_and_spread):
            found[at] = (rows[number][at] - mean) / spread
        return np.asarray(np.nan_to_num(found.clip(-3, 3)))

    return rows.cached(("standardised", number), scale)
