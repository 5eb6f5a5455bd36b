"""Which expressions to try. Those that read a row alone are made here."""

from collections.abc import Iterator
from itertools import chain, combinations, permutations, product

from frozen.kit.discovery import pairs
from frozen.kit.discovery import past_candidates as past
from frozen.kit.discovery.column_facts import MAX_COLUMNS, SMALL_KEY, ColumnFacts
from frozen.kit.grammar import Expression as E
from frozen.kit.grammar.fresh import USER
from frozen.kit.grammar.likeness import ITEM
from frozen.kit.grammar.rowwise import entries

MAX_PAIRS = 150
MAX_AXES = 8
ARITHMETIC = ("minus", "ratio", "product", "gap")


class ExpressionSource:
    """Proposes expressions for the scan to screen."""

    def __init__(self, facts: ColumnFacts) -> None:
        self._facts = facts

    def first(self) -> Iterator[E]:
        facts = self._facts
        yield from (*facts.numbers, facts.hour, *facts.calendar)
        yield from self._combinations()
        yield from self._matches()
        for number in facts.varying(facts.numbers):
            yield from past.relative(facts, number)
        for (x, y), key in product(facts.places, (USER, *facts.keys[: past.MAX_STEPPED])):
            yield E("distance", x, E("usual", x, key), y, E("usual", y, key))
        for x, y in facts.places:
            yield E("distance", x, E("liked", x, USER), y, E("liked", y, USER))
        yield from past.earlier(facts)
        yield from past.outcomes(facts)
        yield from past.sequences(facts)
        if "label" in facts.rows.feedback.rules:
            yield from past.fresh(facts)

    def deeper(self, found: E) -> Iterator[E]:
        """Yield expressions that build on one that has proved useful and reads no outcome."""
        facts = self._facts
        conditions = [*facts.small(facts.keys), *facts.calendar]
        numbers = [number for number in facts.numbers if number not in (found, *found.parts)][:MAX_COLUMNS]
        operands = [part.parts[0] if part.operator == "band" else part for part in found.parts]
        if len(operands) == 2 and {*operands} <= {*facts.numbers}:
            yield from self._refined(*operands)
        if found.operator == "both":
            for count in (2, 8):
                yield E("both", *(_with_bands(part, count) for part in found.parts))
            if facts.distinct(found) <= SMALL_KEY:
                yield from (E("both", found, key) for key in conditions if key not in found.parts)
        if facts.rows[found].dtype.kind != "f":
            return

        yield from (E("both", E("band", found, 4), key) for key in conditions)
        if found.operator in (*ARITHMETIC, "age") and found.size == 1:
            yield from past.relative(facts, found)
        for number in numbers:
            yield from self._arithmetic(found, number)
            if 0.05 * facts.spread(found) < facts.spread(number) < 20 * facts.spread(found):
                yield from (E("plus", found, number), E("minus", found, number))

    def _refined(self, a: E, b: E) -> Iterator[E]:
        """Yield comparisons of two numbers after a third has changed one of them."""
        facts = self._facts
        for third in [number for number in facts.numbers if number not in (a, b)][:MAX_COLUMNS]:
            for changed, other in ((a, b), (b, a)):
                yield E("ratio", E("product", changed, third), other)
                yield E("minus", E("product", changed, third), other)
                if facts.overlap(a, b) > 0.05:
                    yield from (E("minus", E(name, changed, third), other) for name in ("plus", "ratio"))

    def _arithmetic(self, a: E, b: E) -> Iterator[E]:
        facts = self._facts
        yield from (E("product", a, b), E("together", a, b))
        if facts.hour not in (a, b) and (facts.is_positive(a) or facts.is_positive(b)):
            yield E("ratio", a, b) if facts.is_positive(b) else E("ratio", b, a)
        if facts.overlap(a, b) > 0.05:
            yield from (E("minus", a, b), E("gap", a, b))

    def _combinations(self) -> Iterator[E]:
        facts = self._facts
        numbers = [*facts.numbers, facts.hour]
        as_key = {number: E("band", number, 4) for number in facts.numbers} | {facts.hour: facts.calendar[0]}
        as_key |= {key: key for key in (*facts.keys, *facts.calendar[1:])}
        values = {each: facts.rows[key][facts.is_selection] for each, key in as_key.items()}
        ranked = pairs.by_interaction(values, facts.residuals)
        ranked = [pair for pair in ranked if any(map(facts.varies, pair))]

        for a, b in map(facts.as_declared, ranked[: 2 * MAX_PAIRS]):
            yield E("both", as_key[a], as_key[b])
        conditions = [*facts.keys[: 2 * MAX_COLUMNS], *facts.calendar[::2]]
        conditions += [E("band", number, 2) for number in facts.numbers[:MAX_COLUMNS]]
        yield from (E("both", ITEM, condition) for condition in conditions if not facts.is_of_item(condition))

        numeric = [pair for pair in ranked if {*pair} <= {*numbers}][:MAX_PAIRS]
        samples = {number: facts.sample(number) for number in facts.numbers}
        correlated = pairs.by_correlation(samples)[: MAX_PAIRS // 4]
        for a, b in map(facts.as_declared, numeric + correlated):
            yield from self._arithmetic(a, b)
        yield from self._geometry([pair for pair in numeric if facts.overlap(*pair) > 0.3][:MAX_AXES])
        yield from self._ranges(correlated + numeric)
        yield from (E("minus", a, b) for a, b in combinations(facts.of_kind("time")[:MAX_COLUMNS], 2))

    def _geometry(self, axes: list[pairs.Pair]) -> Iterator[E]:
        facts = self._facts
        for first, second in combinations(axes, 2):
            if len({*first, *second}) == 4:
                if 1 / 3 < facts.spread(first[0]) / (facts.spread(second[0]) + 1e-12) < 3:
                    yield E("distance", *first, *second)
                for north, east in permutations((first, second)):
                    if all(
                        facts.is_an_angle(*each) for each in (*product(north, [90]), *product(east, [360]))
                    ):
                        yield E("kilometres", *north, *east)

    def _ranges(self, numeric: list[pairs.Pair]) -> Iterator[E]:
        """Yield `inside` for each likely range: two numbers of like spread, one never above the other."""
        facts = self._facts
        numbers = list(dict.fromkeys(chain(*numeric)))[: 3 * MAX_COLUMNS]
        spread = {number: facts.spread(number) for number in numbers}
        alike = [(a, b) for a, b in permutations(numbers, 2) if spread[a] / 3 < spread[b] < 3 * spread[a]]
        ends = [(a, b) for a, b in alike if (facts.sample(a) > facts.sample(b)).mean() < 0.02]
        found = (
            E("inside", number, low, high)
            for (low, high), number in product(ends, numbers)
            if number not in (low, high)
            and min(facts.overlap(number, low), facts.overlap(number, high)) > 0.1
        )
        yield from list(found)[:MAX_PAIRS]

    def _matches(self) -> Iterator[E]:
        facts = self._facts
        values = {
            each: set(entries(facts.sample(each))[1])
            for each in (USER, ITEM, *facts.keys, *facts.lists_and_texts)
        }
        for a, b in map(facts.as_declared, combinations(values, 2)):
            if len(values[a] & values[b]) < 2 or (a, b) == (USER, ITEM):
                continue
            if b in facts.lists_and_texts:
                yield E("shared", a, b)
                if a in facts.lists_and_texts:
                    yield from (E("covered", a, b), E("covered", b, a))
            elif facts.varies(a) or facts.varies(b):
                yield E("same", a, b)

        for a, b in combinations(facts.of_kind("vector")[:MAX_COLUMNS], 2):
            if len(facts.rows[a][0]) == len(facts.rows[b][0]):
                yield from (E(name, a, b) for name in ("cosine", "dot", "apart"))


def _with_bands(key: E, count: int) -> E:
    """Return a banded number with `count` bands, and any other key as it is."""
    return E("band", key.parts[0], count) if key.operator == "band" else key
