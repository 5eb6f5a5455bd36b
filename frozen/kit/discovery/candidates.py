"""Which expressions to try, from the columns' kinds and values. A column's name means nothing here."""

from collections.abc import Iterator
from functools import cache
from itertools import chain, combinations, permutations, product

import numpy as np
import pandas as pd

from frozen.contracts import Array, Kind, Schema
from frozen.kit.discovery import pairs
from frozen.kit.discovery.residuals import Cells, Residuals, varies
from frozen.kit.grammar import Expression as E
from frozen.kit.grammar import Timeline
from frozen.kit.grammar.likeness import ITEM, USER
from frozen.kit.grammar.rowwise import entries
from frozen.kit.grammar.timeline import DAY_MS

SAMPLE_ROWS = 5000
SMALL_KEY = 40
MAX_COLUMNS = 10
"""Of each kind, the columns that go into the costlier families."""
MAX_PAIRED = 220
MAX_PAIRS = 150
MAX_AXES = 8
ARITHMETIC = ("minus", "ratio", "product", "gap")


class Candidates:
    """`residuals` are the base model's and `unexplained` those of no model, on the rows in `choosing`."""

    def __init__(
        self, rows: Timeline, schema: Schema, choosing: Array, residuals: Residuals, unexplained: Residuals
    ) -> None:
        self._rows, self._schema, self._residuals, self._choosing = rows, schema, residuals, choosing
        self._days = np.ptp(rows.time) / DAY_MS
        self._sample = cache(lambda each: rows[each][:: len(rows) // SAMPLE_ROWS + 1].copy())
        self._range = cache(lambda each: pd.Series(self._sample(each)).quantile([0.02, 0.98]).to_numpy())
        self._varies = cache(lambda each: varies(rows[each][choosing], residuals.lists))
        self._distinct = cache(lambda each: len(pd.unique(rows[each])))

        def worth(each: E) -> float:
            cells = Cells.of(rows[each][choosing])
            return unexplained.evidence(cells)[0] if cells else -np.inf

        zone = schema.time_zone
        self._hour = E("hour", zone)
        self._calendar = [E("time_of_day", 6, zone), E("time_of_day", 2, zone), E("weekend"), E("weekday")]
        self._calendar += [E("part_of_month")] * int(self._days > 40) + [E("month")] * int(self._days > 400)

        self._worded = [*self._columns("list"), *self._columns("text")][:MAX_COLUMNS]
        ages = [E("age", time) for time in self._columns("time")]
        numbers = [*self._columns("number"), *ages, *(E("length", cells) for cells in self._worded)]
        declared = [
            USER,
            ITEM,
            *self._columns("category"),
            *self._worded,
            *numbers,
            self._hour,
            *self._calendar,
        ]
        self._place = {each: at for at, each in enumerate(declared)}
        self._numbers = sorted(numbers, key=worth, reverse=True)[:MAX_PAIRED]
        self._keys = sorted(self._columns("category"), key=worth, reverse=True)[: MAX_PAIRED // 2]

    def first(self) -> Iterator[E]:
        yield from (*self._numbers, self._hour, *self._calendar)
        yield from self._combinations()
        yield from self._matches()
        for number in self._varying(self._numbers):
            yield from self._relative(number)
        yield from self._earlier()
        yield from self._outcomes()

    def deeper(self, found: E) -> Iterator[E]:
        """What to try next, on top of an expression that has proved useful and reads no outcome."""
        conditions = [*self._small(self._keys), *self._calendar]
        numbers = [number for number in self._numbers if number not in found.parts][:MAX_COLUMNS]
        operands = [part.parts[0] if part.operator == "band" else part for part in found.parts]
        if len(operands) == 2 and {*operands} <= {*self._numbers}:
            yield from self._refined(*operands)
        if found.operator == "both":
            for count in (2, 8):
                yield E(
                    "both",
                    *(E("band", p.parts[0], count) if p.operator == "band" else p for p in found.parts),
                )
            if self._distinct(found) <= SMALL_KEY:
                yield from (E("both", found, key) for key in conditions if key not in found.parts)
        if self._rows[found].dtype.kind != "f":
            return

        yield from (E("both", E("band", found, 4), key) for key in conditions)
        yield from self._relative(found) if found.operator in (*ARITHMETIC, "age") and found.size == 1 else ()
        for number in numbers:
            yield from self._arithmetic(found, number)
            if (
                0.05 * np.ptp(self._range(found))
                < np.ptp(self._range(number))
                < 20 * np.ptp(self._range(found))
            ):
                yield from (E("plus", found, number), E("minus", found, number))

    def _refined(self, a: E, b: E) -> Iterator[E]:
        """Two numbers that matter together may do so only once a third has changed one of them."""
        for third in [number for number in self._numbers if number not in (a, b)][:MAX_COLUMNS]:
            for changed, other in ((a, b), (b, a)):
                yield E("ratio", E("product", changed, third), other)
                yield E("minus", E("product", changed, third), other)
                if self._overlap(a, b) > 0.05:
                    yield from (E("minus", E(name, changed, third), other) for name in ("plus", "ratio"))

    def _columns(self, kind: Kind) -> list[E]:
        return [E("column", name) for name in self._schema.names(kind)]

    def _as_declared(self, pair: pairs.Pair) -> list[E]:
        """So that a find reads the same from fit to fit."""
        return sorted(pair, key=self._place.__getitem__)

    def _varying(self, expressions: list[E]) -> list[E]:
        return [each for each in expressions if self._varies(each)][:MAX_COLUMNS]

    def _small(self, keys: list[E]) -> list[E]:
        return [key for key in keys if self._distinct(key) <= SMALL_KEY][:MAX_COLUMNS]

    def _is_positive(self, number: E) -> bool:
        return not (self._sample(number) <= 0).any()

    def _overlap(self, a: E, b: E) -> float:
        """From 0 to 1: how much of their ranges two numbers share, and so how likely they share a unit."""
        lows, highs = np.transpose([self._range(a), self._range(b)])
        whole = highs.max() - lows.min()
        return float(max(highs.min() - lows.max(), 0) / whole) if whole > 0 else 0

    def _arithmetic(self, a: E, b: E) -> Iterator[E]:
        yield from (E("product", a, b), E("together", a, b))
        if self._is_positive(b):
            yield E("ratio", a, b)
        elif self._is_positive(a):
            yield E("ratio", b, a)
        if self._overlap(a, b) > 0.05:
            yield from (E("minus", a, b), E("gap", a, b))

    def _combinations(self) -> Iterator[E]:
        numbers = [*self._numbers, self._hour]
        as_key = {number: E("band", number, 4) for number in self._numbers} | {self._hour: self._calendar[0]}
        as_key |= {key: key for key in (*self._keys, *self._calendar[1:])}
        values = {each: self._rows[key][self._choosing] for each, key in as_key.items()}
        ranked = [
            pair for pair in pairs.by_interaction(values, self._residuals) if any(map(self._varies, pair))
        ]

        yield from (
            E("both", as_key[a], as_key[b]) for a, b in map(self._as_declared, ranked[: 2 * MAX_PAIRS])
        )
        conditions = [*self._keys[: 2 * MAX_COLUMNS], *self._calendar[::2]]
        conditions += [E("band", number, 2) for number in self._numbers[:MAX_COLUMNS]]
        yield from (E("both", ITEM, condition) for condition in conditions if not self._is_of_item(condition))

        numeric = [pair for pair in ranked if {*pair} <= {*numbers}][:MAX_PAIRS]
        moving = pairs.by_correlation({number: self._sample(number) for number in self._numbers})[
            : MAX_PAIRS // 4
        ]
        for a, b in map(self._as_declared, numeric + moving):
            yield from self._arithmetic(a, b)
        yield from self._geometry([pair for pair in numeric if self._overlap(*pair) > 0.3][:MAX_AXES])
        yield from self._ranges(moving + numeric)
        yield from (E("minus", a, b) for a, b in combinations(self._columns("time")[:MAX_COLUMNS], 2))

    def _is_of_item(self, key: E) -> bool:
        return not varies(self._rows[key], self._rows.codes(ITEM))

    def _geometry(self, axes: list[pairs.Pair]) -> Iterator[E]:
        for first, second in combinations(axes, 2):
            if len({*first, *second}) == 4:
                yield E("distance", *first, *second)
                for north, east in permutations((first, second)):
                    if (
                        np.abs(self._range(north[0])).max() <= 90
                        and np.abs(self._range(east[0])).max() <= 360
                    ):
                        yield E("kilometres", *north, *east)

    def _ranges(self, numeric: list[pairs.Pair]) -> Iterator[E]:
        """Two numbers of like spread, one of them never above the other, may be the ends of a range."""
        numbers = list(dict.fromkeys(chain(*numeric)))[: 3 * MAX_COLUMNS]
        spread = {number: np.ptp(self._range(number)) for number in numbers}
        alike = [(a, b) for a, b in permutations(numbers, 2) if spread[a] / 3 < spread[b] < 3 * spread[a]]
        ends = [(a, b) for a, b in alike if (self._sample(a) > self._sample(b)).mean() < 0.02]
        found = (
            E("inside", number, low, high)
            for (low, high), number in product(ends, numbers)
            if number not in (low, high)
            and min(self._overlap(number, low), self._overlap(number, high)) > 0.1
        )
        yield from list(found)[:MAX_PAIRS]

    def _matches(self) -> Iterator[E]:
        values = {
            each: set(entries(self._sample(each))[1]) for each in (USER, ITEM, *self._keys, *self._worded)
        }
        for a, b in map(self._as_declared, combinations(values, 2)):
            if len(values[a] & values[b]) < 2 or (a, b) == (USER, ITEM):
                continue
            if b not in self._worded:
                yield from [E("same", a, b)] * (self._varies(a) or self._varies(b))
                continue
            yield E("shared", a, b)
            yield from (E("covered", *pair) for pair in permutations((a, b)) if a in self._worded)

        for a, b in combinations(self._columns("vector")[:MAX_COLUMNS], 2):
            if len(self._rows[a][0]) == len(self._rows[b][0]):
                yield from (E(name, a, b) for name in ("cosine", "dot", "apart"))

    def _relative(self, number: E) -> Iterator[E]:
        """The number against its request, its key's past, and what the user liked before."""
        against = "ratio" if self._is_positive(number) else "minus"
        yield from (E("against_request", number), E("rank_in_request", number))
        if against == "ratio":
            yield from (E("over_request", number), E("over_lowest", number))

        liked = E("liked", number, USER)
        yield from (E("gap", number, liked), E(against, number, liked))
        for key in (USER, *self._varying(self._keys)[:5]):
            yield E(against, number, E("usual", number, key))
        yield E(against, number, E("previous", number, USER))
        if not self._is_of_item(number):
            yield from (
                E(against, number, E(name, number, ITEM)) for name in ("usual", "previous", "highest")
            )
            yield E(against, number, E("previous", number, E("both", USER, ITEM)))

    def _personal_keys(self) -> list[E]:
        return [E("both", USER, key) for key in (ITEM, *self._varying(self._keys))]

    def _earlier(self) -> Iterator[E]:
        yield E("share", ITEM)
        for key in self._varying(self._keys):
            yield from (E(name, key) for name in ("alike_in_request", "share", "share_for_user"))
        for key in (USER, ITEM, *self._personal_keys()):
            yield from (E(name, key) for name in ("count", "since_last", "since_first"))
            yield from (
                E("recent_count", key, hours) for hours in (0.5, 4, 24, 72, 168) if hours < 12 * self._days
            )
        for cells in self._worded:
            yield from (E("recent_entries", cells, USER, hours) for hours in (0.5, 24))

    def _outcomes(self) -> Iterator[E]:
        half_lives = [float(f"{self._days / parts:.1g}") for parts in (20, 5)] if self._days else []
        for key in (ITEM, *self._varying(self._keys), *self._personal_keys()):
            yield E("rate", key)
            yield from (
                E(name, key, half_life) for name in ("recent_rate", "trend") for half_life in half_lives
            )
        for key in self._personal_keys()[:5]:
            yield from (E(name, key) for name in ("positives", "last_label", "since_positive", "due"))

        outcomes = [name for name, kind in self._schema.outcomes.items() if kind == "number"]
        for name, key in product(outcomes[:MAX_COLUMNS], (ITEM, *self._personal_keys()[:3])):
            yield E("outcome_level", key, E("column", name))

        yield from (
            E("entry_rate", *pair) for pair in product(self._worded, (USER, *self._keys[:MAX_COLUMNS]))
        )
        for vector in self._columns("vector")[:MAX_COLUMNS]:
            yield from (E("direction", vector), E("affinity", vector, USER), E("affinity", vector, ITEM))
        yield from (E("low_rank", 2), E("low_rank", 8), E("liked_together", ITEM))
