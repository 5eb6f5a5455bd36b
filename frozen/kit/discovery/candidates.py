"""Which expressions to try, from the columns' kinds and values. A column's name means nothing here."""

from collections.abc import Iterator
from functools import cache
from itertools import chain, combinations, permutations, product

import numpy as np
import pandas as pd

from frozen.contracts import Array, Kind, Schema
from frozen.kit.discovery import pairs
from frozen.kit.discovery.residuals import BinnedFeature, Residuals, varies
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
MAX_STEPPED, MAX_PLACES = 4, 3
FEWEST_VISITS, MAX_VISITS = 50, 2
FRESH_HALF_LIVES = (0.01, 0.2)
"""In days: about a quarter of an hour, and five hours."""
ARITHMETIC = ("minus", "ratio", "product", "gap")


class ExpressionSource:
    """Proposes expressions for the scan to screen.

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
        self._rows, self._schema, self._residuals, self._is_selection = rows, schema, residuals, is_selection
        self._days = np.ptp(rows.time) / DAY_MS
        self._sample = cache(lambda each: rows[each][:: len(rows) // SAMPLE_ROWS + 1].copy())
        self._range = cache(lambda each: pd.Series(self._sample(each)).quantile([0.02, 0.98]).to_numpy())
        self._varies = cache(lambda each: varies(rows[each][is_selection], residuals.lists))
        self._distinct = cache(lambda each: len(pd.unique(rows[each])))

        def evidence(each: E) -> float:
            bins = BinnedFeature.of(rows[each][is_selection])
            return unexplained.evidence(bins)[0] if bins else -np.inf

        zone = schema.time_zone
        self._hour = E("hour", zone)
        self._calendar = [E("time_of_day", 6, zone), E("time_of_day", 2, zone), E("weekend"), E("weekday")]
        if self._days > 40:
            self._calendar.append(E("part_of_month"))
        if self._days > 400:
            self._calendar.append(E("month"))

        self._lists_and_texts = [*self._columns("list"), *self._columns("text")][:MAX_COLUMNS]
        ages = [E("age", time) for time in self._columns("time")]
        numbers = [*self._columns("number"), *ages, *(E("length", cells) for cells in self._lists_and_texts)]
        keys = [USER, ITEM, *self._columns("category")]
        declared = [*keys, *self._lists_and_texts, *numbers, self._hour, *self._calendar]
        self._declared_at = {each: at for at, each in enumerate(declared)}
        self._numbers = sorted(numbers, key=evidence, reverse=True)[:MAX_PAIRED]
        self._keys = sorted(self._columns("category"), key=evidence, reverse=True)[: MAX_PAIRED // 2]
        self._visits = visits(rows, self._columns("category"))

    def first(self) -> Iterator[E]:
        yield from (*self._numbers, self._hour, *self._calendar)
        yield from self._combinations()
        yield from self._matches()
        for number in self._varying(self._numbers):
            yield from self._relative(number)
        for (x, y), key in product(self._places(), (USER, *self._keys[:MAX_STEPPED])):
            yield E("distance", x, E("usual", x, key), y, E("usual", y, key))
        for x, y in self._places():
            yield E("distance", x, E("liked", x, USER), y, E("liked", y, USER))
        yield from self._earlier()
        yield from self._outcomes()
        yield from self._sequences()
        if "label" in self._rows.feedback.rules:
            yield from self._fresh()

    def deeper(self, found: E) -> Iterator[E]:
        """Yield expressions that build on one that has proved useful and reads no outcome."""
        conditions = [*self._small(self._keys), *self._calendar]
        numbers = [number for number in self._numbers if number not in (found, *found.parts)][:MAX_COLUMNS]
        operands = [part.parts[0] if part.operator == "band" else part for part in found.parts]
        if len(operands) == 2 and {*operands} <= {*self._numbers}:
            yield from self._refined(*operands)
        if found.operator == "both":
            for count in (2, 8):
                yield E("both", *(_with_bands(part, count) for part in found.parts))
            if self._distinct(found) <= SMALL_KEY:
                yield from (E("both", found, key) for key in conditions if key not in found.parts)
        if self._rows[found].dtype.kind != "f":
            return

        yield from (E("both", E("band", found, 4), key) for key in conditions)
        if found.operator in (*ARITHMETIC, "age") and found.size == 1:
            yield from self._relative(found)
        for number in numbers:
            yield from self._arithmetic(found, number)
            if 0.05 * self._spread(found) < self._spread(number) < 20 * self._spread(found):
                yield from (E("plus", found, number), E("minus", found, number))

    def _refined(self, a: E, b: E) -> Iterator[E]:
        """Yield comparisons of two numbers after a third has changed one of them."""
        for third in [number for number in self._numbers if number not in (a, b)][:MAX_COLUMNS]:
            for changed, other in ((a, b), (b, a)):
                yield E("ratio", E("product", changed, third), other)
                yield E("minus", E("product", changed, third), other)
                if self._overlap(a, b) > 0.05:
                    yield from (E("minus", E(name, changed, third), other) for name in ("plus", "ratio"))

    def _columns(self, kind: Kind) -> list[E]:
        return [E("column", name) for name in self._schema.names(kind)]

    def _as_declared(self, pair: pairs.Pair) -> list[E]:
        """Return the pair in the schema's order, so that a find reads the same from fit to fit."""
        return sorted(pair, key=self._declared_at.__getitem__)

    def _varying(self, expressions: list[E]) -> list[E]:
        return [each for each in expressions if self._varies(each)][:MAX_COLUMNS]

    def _small(self, keys: list[E]) -> list[E]:
        return [key for key in keys if self._distinct(key) <= SMALL_KEY][:MAX_COLUMNS]

    def _spread(self, number: E) -> float:
        return float(np.ptp(self._range(number)))

    def _is_positive(self, number: E) -> bool:
        return not (self._sample(number) <= 0).any()

    def _overlap(self, a: E, b: E) -> float:
        """Return how much of their ranges two numbers share, from 0 to 1: a sign of a common unit."""
        lows, highs = np.transpose([self._range(a), self._range(b)])
        whole = highs.max() - lows.min()
        return float(max(highs.min() - lows.max(), 0) / whole) if whole > 0 else 0

    def _arithmetic(self, a: E, b: E) -> Iterator[E]:
        yield from (E("product", a, b), E("together", a, b))
        if self._hour not in (a, b) and (self._is_positive(a) or self._is_positive(b)):
            yield E("ratio", a, b) if self._is_positive(b) else E("ratio", b, a)
        if self._overlap(a, b) > 0.05:
            yield from (E("minus", a, b), E("gap", a, b))

    def _combinations(self) -> Iterator[E]:
        numbers = [*self._numbers, self._hour]
        as_key = {number: E("band", number, 4) for number in self._numbers} | {self._hour: self._calendar[0]}
        as_key |= {key: key for key in (*self._keys, *self._calendar[1:])}
        values = {each: self._rows[key][self._is_selection] for each, key in as_key.items()}
        ranked = pairs.by_interaction(values, self._residuals)
        ranked = [pair for pair in ranked if any(map(self._varies, pair))]

        for a, b in map(self._as_declared, ranked[: 2 * MAX_PAIRS]):
            yield E("both", as_key[a], as_key[b])
        conditions = [*self._keys[: 2 * MAX_COLUMNS], *self._calendar[::2]]
        conditions += [E("band", number, 2) for number in self._numbers[:MAX_COLUMNS]]
        yield from (E("both", ITEM, condition) for condition in conditions if not self._is_of_item(condition))

        numeric = [pair for pair in ranked if {*pair} <= {*numbers}][:MAX_PAIRS]
        samples = {number: self._sample(number) for number in self._numbers}
        correlated = pairs.by_correlation(samples)[: MAX_PAIRS // 4]
        for a, b in map(self._as_declared, numeric + correlated):
            yield from self._arithmetic(a, b)
        yield from self._geometry([pair for pair in numeric if self._overlap(*pair) > 0.3][:MAX_AXES])
        yield from self._ranges(correlated + numeric)
        yield from (E("minus", a, b) for a, b in combinations(self._columns("time")[:MAX_COLUMNS], 2))

    def _is_of_item(self, key: E) -> bool:
        return not varies(self._rows[key], self._rows.codes(ITEM))

    def _geometry(self, axes: list[pairs.Pair]) -> Iterator[E]:
        for first, second in combinations(axes, 2):
            if len({*first, *second}) == 4:
                if 1 / 3 < self._spread(first[0]) / (self._spread(second[0]) + 1e-12) < 3:
                    yield E("distance", *first, *second)
                for north, east in permutations((first, second)):
                    if all(
                        self._is_an_angle(*each) for each in (*product(north, [90]), *product(east, [360]))
                    ):
                        yield E("kilometres", *north, *east)

    def _is_an_angle(self, number: E, limit: int) -> bool:
        """Return whether it could be a place's degrees, which are seldom whole tenths."""
        tenths = 10 * self._sample(number)
        is_round = np.isnan(tenths) | (np.abs(tenths - tenths.round()) < 1e-3)
        return bool(not number.size and np.abs(self._range(number)).max() <= limit and is_round.mean() < 0.5)

    def _ranges(self, numeric: list[pairs.Pair]) -> Iterator[E]:
        """Yield `inside` for each likely range: two numbers of like spread, one never above the other."""
        numbers = list(dict.fromkeys(chain(*numeric)))[: 3 * MAX_COLUMNS]
        spread = {number: self._spread(number) for number in numbers}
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
            each: set(entries(self._sample(each))[1])
            for each in (USER, ITEM, *self._keys, *self._lists_and_texts)
        }
        for a, b in map(self._as_declared, combinations(values, 2)):
            if len(values[a] & values[b]) < 2 or (a, b) == (USER, ITEM):
                continue
            if b in self._lists_and_texts:
                yield E("shared", a, b)
                if a in self._lists_and_texts:
                    yield from (E("covered", a, b), E("covered", b, a))
            elif self._varies(a) or self._varies(b):
                yield E("same", a, b)

        for a, b in combinations(self._columns("vector")[:MAX_COLUMNS], 2):
            if len(self._rows[a][0]) == len(self._rows[b][0]):
                yield from (E(name, a, b) for name in ("cosine", "dot", "apart"))

    def _relative(self, number: E) -> Iterator[E]:
        """Yield the number against its request, its key's past, and what the user liked before."""
        against = "ratio" if self._is_positive(number) else "minus"
        yield from (E("against_request", number), E("rank_in_request", number))
        if against == "ratio":
            yield from (E("over_request", number), E("over_lowest", number))

        liked = E("liked", number, USER)
        yield E("slope", self._for_a_slope(number), USER)
        yield from (E("gap", number, liked), E(against, number, liked))
        for key in (USER, *self._varying(self._keys)[:5]):
            yield E(against, number, E("usual", number, key))
        yield E(against, number, E("previous", number, USER))
        if not self._is_of_item(number):
            for name in ("usual", "previous", "highest"):
                yield E(against, number, E(name, number, ITEM))
            yield E(against, number, E("previous", number, E("both", USER, ITEM)))

    def _for_a_slope(self, number: E) -> E:
        """Return the number as a user would weigh it: against the request, and by ratio if it is skewed."""
        if self._is_positive(number) and pd.Series(self._sample(number)).skew() > 1:
            number = E("log", number)
        return E("against_request", number) if self._rows.has_requests else number

    def _sequences(self) -> Iterator[E]:
        """Yield what follows what, among impressions and among positives."""
        keys, numbers = self._varying(self._keys)[:MAX_STEPPED], self._varying(self._numbers)[:MAX_STEPPED]
        for key in (ITEM, *keys):
            liked = E("last_liked_key", key, USER)
            yield E("follows", key, liked)
            if self._distinct(key) <= SMALL_KEY:
                yield from (E("both", key, last) for last in (liked, E("previous_key", key, USER)))
        for number, name in product(numbers, ("last_liked", "previous")):
            within = [
                E("both", USER, key) for key in keys if varies(self._rows[number], self._rows.codes(key))
            ]
            yield from (E("minus", number, E(name, number, key)) for key in (USER, *within))

    def _places(self) -> list[pairs.Pair]:
        """Return pairs of numbers that may be the axes of one space: they vary alike within lists."""
        numbers = [
            each for each in self._varying(self._numbers) if not each.size and self._distinct(each) > 20
        ]
        spread = {
            each: _spread_within(self._rows[each][self._is_selection], self._residuals.lists)
            for each in numbers
        }
        alike = [(a, b) for a, b in combinations(numbers, 2) if spread[a] / 1.6 < spread[b] < 1.6 * spread[a]]
        return [(a, b) for a, b in map(self._as_declared, alike[:MAX_PLACES])]

    def _personal_keys(self) -> list[E]:
        return [E("both", USER, key) for key in (ITEM, *self._varying(self._keys))]

    def _earlier(self) -> Iterator[E]:
        yield E("share", ITEM)
        for key in self._varying(self._keys):
            yield from (E(name, key) for name in ("alike_in_request", "share", "share_for_user"))
        for key in (USER, ITEM, *self._personal_keys()):
            yield from (E(name, key) for name in ("count", "since_last", "since_first"))
            for hours in (0.5, 4, 24, 72, 168):
                if hours < 12 * self._days:  # half of history
                    yield E("recent_count", key, hours)
        for visit, key in product(self._visits, (ITEM, *self._varying(self._keys))):
            yield E("count", E("both", visit, key))
        for cells in self._lists_and_texts:
            yield from (E("recent_entries", cells, USER, hours) for hours in (0.5, 24))

    def _outcomes(self) -> Iterator[E]:
        half_lives = [float(f"{self._days / parts:.1g}") for parts in (20, 5)] if self._days else []
        for key in (ITEM, *self._varying(self._keys), *self._personal_keys()):
            yield E("rate", key)
            for name, half_life in product(("recent_rate", "trend"), half_lives):
                yield E(name, key, half_life)
        for key in self._personal_keys()[:5]:
            yield from (
                E(name, key) for name in ("positives", "last_label", "since_positive", "due", "pending")
            )

        outcomes = [name for name, kind in self._schema.outcomes.items() if kind == "number"]
        for name, key in product(outcomes[:MAX_COLUMNS], (ITEM, *self._personal_keys()[:3])):
            yield E("outcome_level", key, E("column", name))

        for cells, key in product(self._lists_and_texts, (USER, *self._keys[:MAX_COLUMNS])):
            yield E("entry_rate", cells, key)
        of_items = {E("column", name) for name in self._schema.names(source="item")}
        crossed = [pair for pair in combinations(self._lists_and_texts, 2) if not of_items.issuperset(pair)]
        yield from (E("matched", *pair) for pair in crossed[:MAX_COLUMNS])
        for vector in self._columns("vector")[:MAX_COLUMNS]:
            yield from (E("direction", vector), E("affinity", vector, USER), E("affinity", vector, ITEM))
        yield from (E("low_rank", 2), E("low_rank", 8), E("liked_together", ITEM))

    def _fresh(self) -> Iterator[E]:
        """Yield what the last few outcomes say, of a user and of a visit."""
        keys, numbers = [ITEM, *self._varying(self._keys)], self._varying(self._numbers)
        for key, half_life in product([*keys, *self._personal_keys()], FRESH_HALF_LIVES):
            if half_life < self._days / 20:
                yield E("recent_rate", key, half_life)

        for visit in self._visits:
            for key in (E("both", visit, key) for key in keys):
                yield from (E(name, key) for name in ("rate", "positives", "last_label", "since_positive"))
            yield from (E("entry_rate", cells, visit) for cells in self._lists_and_texts)
            yield from (E("affinity", vector, visit) for vector in self._columns("vector")[:MAX_COLUMNS])
            for number in numbers:
                liked = E("liked", number, visit)
                yield from (E("gap", number, liked), E("minus", number, liked))
                yield E("slope", self._for_a_slope(number), visit)
            for x, y in self._places():
                yield E("distance", x, E("liked", x, visit), y, E("liked", y, visit))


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


def _with_bands(key: E, count: int) -> E:
    """Return a banded number with `count` bands, and any other key as it is."""
    return E("band", key.parts[0], count) if key.operator == "band" else key


def _spread_within(values: Array, lists: Array) -> float:
    """Return a number's mean distance from its list's mean."""
    series = pd.Series(values)
    return float((series - series.groupby(lists).transform("mean")).abs().mean())
