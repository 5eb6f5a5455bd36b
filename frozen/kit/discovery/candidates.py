"""Which expressions to try, from the columns' kinds and values. A column's name means nothing here."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from frozen.contracts import Array, Kind, Schema
from frozen.kit.grammar import Expression as E
from frozen.kit.grammar import Timeline
from frozen.kit.grammar.labels import ITEM, USER
from frozen.kit.grammar.rowwise import HOUR_MS, entries

SAMPLE_ROWS = 5000
SMALL_KEY = 40
MAX_COLUMNS = 14
"""Of each kind, the columns that go into the costlier families."""
MAX_PAIRS = 200
MAX_AXES = 10
CALENDAR = (E("time_of_day", 6), E("time_of_day", 3), E("weekend"), E("weekday"))


class Candidates:
    def __init__(self, rows: Timeline, schema: Schema) -> None:
        self._rows = rows
        self._schema = schema
        self._source = {E("column", column.name): column.source for column in schema.columns}
        self._step = len(rows) // SAMPLE_ROWS + 1

        self.numbers = [*self._columns("number"), *(E("age", time) for time in self._columns("time"))]
        self._numbers_by_worth = self.numbers
        self._keys = self._columns("category")
        self._small_keys = [key for key in self._keys if len(pd.unique(rows[key])) <= SMALL_KEY]

    def compound(self, worth: dict[E, float]) -> Iterator[E]:
        """Everything to try beyond `numbers`. On a wide log, `worth` decides which of those come first."""
        self._numbers_by_worth = sorted(self.numbers, key=lambda number: -worth.get(number, 0))
        yield from self._arithmetic()
        yield from self._matches()
        yield from self._crosses()
        yield from self._relative()
        yield from self._earlier()
        yield from self._outcomes()

    def deeper(self, found: E) -> Iterator[E]:
        """What to try next, on top of a number that has proved useful and reads no outcome."""
        for number in self._numbers_by_worth[:MAX_COLUMNS]:
            if number not in found.parts:
                yield from self._combine(found, number)
        yield E("rank_in_request", found)
        for key in (*self._small_keys[:MAX_COLUMNS], *CALENDAR[:3]):
            yield E("both", E("band", found), key)

    def _columns(self, kind: Kind) -> list[E]:
        return [E("column", name) for name in self._schema.names(kind)]

    def _sample(self, expression: E) -> Array:
        return self._rows[expression][:: self._step]

    def _varying(self, expressions: list[E]) -> list[E]:
        """A user's own columns are the same all along a list."""
        return [each for each in expressions if self._source.get(each) != "user"][:MAX_COLUMNS]

    def _overlap(self, a: E, b: E) -> float:
        """From 0 to 1: how much of their ranges two numbers share, and so how likely they share a unit."""
        ranges = np.array([pd.Series(self._sample(each)).quantile([0.02, 0.98]) for each in (a, b)])
        whole = ranges[:, 1].max() - ranges[:, 0].min()
        return float(max(ranges[:, 1].min() - ranges[:, 0].max(), 0) / whole) if whole > 0 else 0

    def _combine(self, a: E, b: E) -> Iterator[E]:
        yield E("product", a, b)
        if not (self._sample(b) <= 0).any():
            yield E("ratio", a, b)
        elif not (self._sample(a) <= 0).any():
            yield E("ratio", b, a)
        if self._overlap(a, b) > 0.05:
            yield from (E("minus", a, b), E("gap", a, b))

    def _arithmetic(self) -> Iterator[E]:
        pairs = self._promising_pairs()
        for a, b in pairs:
            yield from self._combine(a, b)

        apart = [(a, b) for a, b in pairs if self._source.get(a) != self._source.get(b)]
        axes = sorted(
            (pair for pair in apart if self._overlap(*pair) > 0.3), key=lambda pair: -self._overlap(*pair)
        )
        for first, second in combinations(axes[:MAX_AXES], 2):
            if len({*first, *second}) == 4:
                yield E("distance", *first, *second)
        for a, b in combinations(self._columns("time")[:MAX_COLUMNS], 2):
            yield E("minus", a, b)

    def _promising_pairs(self) -> list[tuple[E, E]]:
        """All pairs or, on a wide log, those that are useful alone or that move together."""
        pairs = list(combinations(range(len(self.numbers)), 2))
        if len(pairs) > MAX_PAIRS:
            ranks = (
                pd.DataFrame([self._sample(number) for number in self.numbers]).T.rank(pct=True).fillna(0.5)
            )
            with np.errstate(all="ignore"):
                together = np.nan_to_num(np.abs(np.corrcoef(ranks.T)))
            place = {number: at for at, number in enumerate(self._numbers_by_worth)}
            useful = [1 / (2 + place[number]) for number in self.numbers]
            pairs.sort(key=lambda pair: -(together[pair] + useful[pair[0]] + useful[pair[1]]))
        return [(self.numbers[a], self.numbers[b]) for a, b in pairs[:MAX_PAIRS]]

    def _matches(self) -> Iterator[E]:
        worded = [*self._columns("list"), *self._columns("text")]
        values = {each: set(entries(self._sample(each))[1]) for each in (USER, ITEM, *self._keys, *worded)}
        alike = [(a, b) for a, b in combinations(values, 2) if len(values[a] & values[b]) > 1]
        for a, b in alike[:MAX_PAIRS]:
            if a in worded or b in worded:
                yield E("shared", a, b)
            elif (a, b) != (USER, ITEM):
                yield E("same", a, b)

        for a, b in combinations(self._columns("vector")[:MAX_COLUMNS], 2):
            if len(self._rows[a][0]) == len(self._rows[b][0]):
                yield E("cosine", a, b)

    def _crosses(self) -> Iterator[E]:
        bands = [E("band", number) for number in self._numbers_by_worth[:MAX_COLUMNS]]
        keys = [*self._small_keys[: 2 * MAX_COLUMNS], *bands, *CALENDAR]
        yield from CALENDAR
        yield from (E("both", a, b) for a, b in combinations(keys, 2) if a not in CALENDAR)

    def _relative(self) -> Iterator[E]:
        for number in self._varying(self._numbers_by_worth):
            yield from (E("against_request", number), E("rank_in_request", number))
            yield from (E("gap", number, E("liked", number)), E("minus", number, E("liked", number)))
            for key in (USER, ITEM, *self._varying(self._keys)[:4]):
                usual = E("usual", number, key)
                yield E("minus" if (self._sample(number) <= 0).any() else "ratio", number, usual)

    def _personal_keys(self) -> list[E]:
        return [E("both", USER, key) for key in (ITEM, *self._varying(self._keys))]

    def _earlier(self) -> Iterator[E]:
        for key in (USER, ITEM, *self._personal_keys()):
            yield from (E(name, key) for name in ("count", "since_last", "since_first"))
            yield from (E("recent_count", key, hours) for hours in (0.5, 24, 168))

    def _outcomes(self) -> Iterator[E]:
        days = np.ptp(self._rows.time) / (24 * HOUR_MS)
        half_lives = [float(f"{days / parts:.1g}") for parts in (20, 5)] if days else []
        for key in (ITEM, *self._varying(self._keys), *self._personal_keys()):
            yield E("rate", key)
            yield from (
                E(name, key, half_life) for name in ("recent_rate", "trend") for half_life in half_lives
            )

        outcomes = [name for name, kind in self._schema.outcomes.items() if kind == "number"]
        for name in outcomes[:MAX_COLUMNS]:
            for key in (ITEM, *self._personal_keys()[:4]):
                yield E("outcome_level", key, E("column", name))

        for vector in self._varying(self._columns("vector")):
            yield from (E("direction", vector), E("affinity", vector, USER))
        yield from (E("low_rank", rank) for rank in (2, 8))
