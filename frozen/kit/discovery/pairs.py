"""Which pairs of columns are worth combining. On a wide log, trying all of them would take hours."""

from itertools import combinations

import numpy as np
import pandas as pd

from frozen.contracts import Array
from frozen.kit.discovery.residuals import Residuals
from frozen.kit.grammar import Expression

ROWS = 30_000
MAX_CODES = 30
Pair = tuple[Expression, Expression]


def by_interaction(keys: dict[Expression, Array], residuals: Residuals) -> list[Pair]:
    """Return every pair, led by those whose table of errors on the latest rows is furthest from chance."""
    error, weight = residuals.error[-ROWS:], residuals.weight[-ROWS:]
    codes = {name: _commonest(values[-ROWS:]) for name, values in keys.items()}

    def chi_square(pair: Pair) -> float:
        cell = codes[pair[0]] * MAX_CODES + codes[pair[1]]
        information = np.bincount(cell, weight)
        expected = information / (information + 1)
        squares = np.bincount(cell, error) ** 2 / (information + 1)
        return float((squares - expected).sum() / np.sqrt(expected.sum() + 1))

    return sorted(combinations(keys, 2), key=chi_square, reverse=True)


def by_correlation(numbers: dict[Expression, Array]) -> list[Pair]:
    """Return every pair, by falling rank correlation, such as that of a price with its list price."""
    names = list(numbers)
    if len(names) < 2:
        return []
    ranks = pd.DataFrame(dict(enumerate(numbers.values()))).rank(pct=True).fillna(0.5)
    with np.errstate(all="ignore"):
        together = np.nan_to_num(np.abs(np.corrcoef(ranks.T)))
    places = sorted(combinations(range(len(names)), 2), key=lambda pair: -together[pair])
    return [(names[a], names[b]) for a, b in places]


def _commonest(values: Array) -> Array:
    """Return codes by falling frequency. The rare values share the last."""
    code = pd.factorize(values)[0]
    place = np.argsort(np.argsort(-np.bincount(code), kind="stable"))
    return np.asarray(np.minimum(place, MAX_CODES - 1)[code])
