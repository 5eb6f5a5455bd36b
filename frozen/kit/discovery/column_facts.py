"""What the scan knows of the columns, from their kinds and values. A column's name means nothing here."""

from functools import cache, cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from frozen.contracts import Array, Kind, Schema
from frozen.kit.discovery import pairs
from frozen.kit.discovery.residuals import Residuals, varies
from frozen.kit.grammar import Expression as E
from frozen.kit.grammar import Timeline
from frozen.kit.grammar.fresh import USER
from frozen.kit.grammar.likeness import ITEM
from frozen.kit.grammar.timeline import DAY_MS

SAMPLE_ROWS = 5000
SMALL_KEY = 40
MAX_COLUMNS = 10
"""Of each kind, the columns that go into the costlier families."""
MAX_PAIRED, MAX_PLACES = 220, 3
FEWEST_VISITS, MAX_VISITS = 50, 2


class ColumnFacts:
    """The `numbers` and `keys` are in order of their own evidence.

    `residuals` are the base model's and `unexplained` those of no model, on the rows in `is_selection`.
    """

    def __init__(
        self,
        rows: Timeline,
        schema: Schema,
        is_selection: Array,
        residuals: Residuals,
        unexplained: Residuals,
    ) -> None:
        self.rows, self.schema, self.residuals, self.is_selection = rows, schema, residuals, is_selection
        self.days = np.ptp(rows.time) / DAY_MS
        self.sample = cache(lambda each: rows[each][:: len(rows) // SAMPLE_ROWS + 1].copy())
        self.range = cache(lambda each: pd.Series(self.sample(each)).quantile([0.02, 0.98]).to_numpy())
        self.varies = cache(lambda each: varies(rows[each][is_selection], residuals.lists))
        self.distinct = cache(lambda each: len(pd.unique(rows[each])))

        def evidence(each: E) -> float:
            return unexplained.evidence_for(rows[each][is_selection], if_constant=-np.inf)

        zone = schema.time_zone
        self.hour = E("hour", zone)
        self.calendar = [E("time_of_day", 6, zone), E("time_of_day", 2, zone), E("weekend"), E("weekday")]
        if self.days > 40:
            self.calendar.append(E("part_of_month"))
        if self.days > 400:
            self.calendar.append(E("month"))

        self.lists_and_texts = [*self.of_kind("list"), *self.of_kind("text")][:MAX_COLUMNS]
        ages = [E("age", time) for time in self.of_kind("time")]
        numbers = [*self.of_kind("number"), *ages, *(E("length", cells) for cells in self.lists_and_texts)]
        keys = [USER, ITEM, *self.of_kind("category")]
        declared = [*keys, *self.lists_and_texts, *numbers, self.hour, *self.calendar]
        self.declared_at = {each: at for at, each in enumerate(declared)}
        self.numbers = sorted(numbers, key=evidence, reverse=True)[:MAX_PAIRED]
        self.keys = sorted(self.of_kind("category"), key=evidence, reverse=True)[: MAX_PAIRED // 2]
        self.visits = visits(rows, self.of_kind("category"))

    def of_kind(self, kind: Kind) -> list[E]:
        return [E("column", name) for name in self.schema.names(kind)]

    def as_declared(self, pair: pairs.Pair) -> list[E]:
        """Return the pair in the schema's order, so that a find reads the same from fit to fit."""
        return sorted(pair, key=self.declared_at.__getitem__)

    def varying(self, expressions: list[E]) -> list[E]:
        return [each for each in expressions if self.varies(each)][:MAX_COLUMNS]

    def small(self, keys: list[E]) -> list[E]:
        return [key for key in keys if self.distinct(key) <= SMALL_KEY][:MAX_COLUMNS]

    def spread(self, number: E) -> float:
        return float(np.ptp(self.range(number)))

    def is_positive(self, number: E) -> bool:
        return not (self.sample(number) <= 0).any()

    def overlap(self, a: E, b: E) -> float:
        """Return how much of their ranges two numbers share, from 0 to 1: a sign of a common unit."""
        lows, highs = np.transpose([self.range(a), self.range(b)])
        whole = highs.max() - lows.min()
        return float(max(highs.min() - lows.max(), 0) / whole) if whole > 0 else 0

    def is_of_item(self, key: E) -> bool:
        return not varies(self.rows[key], self.rows.codes(ITEM))

    def is_an_angle(self, number: E, limit: int) -> bool:
        """Return whether it could be a place's degrees, which are seldom whole tenths."""
        tenths = 10 * self.sample(number)
        is_round = np.isnan(tenths) | (np.abs(tenths - tenths.round()) < 1e-3)
        return bool(not number.size and np.abs(self.range(number)).max() <= limit and is_round.mean() < 0.5)

    @cached_property
    def places(self) -> list[pairs.Pair]:
        """The pairs of numbers that may be the axes of one space: they vary alike within lists."""
        numbers = [each for each in self.varying(self.numbers) if not each.size and self.distinct(each) > 20]
        spread = {
            each: _spread_within(self.rows[each][self.is_selection], self.residuals.lists) for each in numbers
        }
        alike = [(a, b) for a, b in combinations(numbers, 2) if spread[a] / 1.6 < spread[b] < 1.6 * spread[a]]
        return [(a, b) for a, b in map(self.as_declared, alike[:MAX_PLACES])]


def visits(rows: Timeline, keys: list[E]) -> list[E]:
    """Return the keys that are like a session id: each value is one user's, and spans several lists."""
    user, group = rows.codes(USER), rows.codes(E("column", "group"))
    codes = ((key, rows.codes(key)) for key in keys)
    return [
        key
        for key, code in codes
        if FEWEST_VISITS < code.max() < group.max() and _is_of_one(user, code) and not _is_of_one(code, user)
    ][:MAX_VISITS]


def _is_of_one(owner: Array, code: Array) -> bool:
    """Return whether nearly every row has the owner that its code has elsewhere. A few may log in midway."""
    owner_of = np.zeros(code.max() + 1, owner.dtype)
    owner_of[code] = owner
    return bool((owner_of[code] == owner)[code > 0].mean() > 0.9)


def _spread_within(values: Array, lists: Array) -> float:
    """Return a number's mean distance from its list's mean."""
    series = pd.Series(values)
    return float((series - series.groupby(lists).transform("mean")).abs().mean())
