"""The expressions to try that read other rows: earlier impressions, their outcomes, and the request."""

from collections.abc import Iterator
from itertools import combinations, product

import pandas as pd

from frozen.kit.discovery.column_facts import MAX_COLUMNS, SMALL_KEY, ColumnFacts
from frozen.kit.discovery.residuals import varies
from frozen.kit.grammar import Expression as E
from frozen.kit.grammar.fresh import USER
from frozen.kit.grammar.likeness import ITEM

MAX_STEPPED = 4
FRESH_HALF_LIVES = (0.01, 0.2)
"""In days: about a quarter of an hour, and five hours."""


def relative(facts: ColumnFacts, number: E) -> Iterator[E]:
    """Yield the number against its request, its key's past, and what the user liked before."""
    against = "ratio" if facts.is_positive(number) else "minus"
    yield from (E("against_request", number), E("rank_in_request", number))
    if against == "ratio":
        yield from (E("over_request", number), E("over_lowest", number))

    liked = E("liked", number, USER)
    yield E("slope", _for_a_slope(facts, number), USER)
    yield from (E("gap", number, liked), E(against, number, liked))
    for key in (USER, *facts.varying(facts.keys)[:5]):
        yield E(against, number, E("usual", number, key))
    yield E(against, number, E("previous", number, USER))
    if not facts.is_of_item(number):
        for name in ("usual", "previous", "highest"):
            yield E(against, number, E(name, number, ITEM))
        yield E(against, number, E("previous", number, E("both", USER, ITEM)))


def _for_a_slope(facts: ColumnFacts, number: E) -> E:
    """Return the number as a user would weigh it: against the request, and by ratio if it is skewed."""
    if facts.is_positive(number) and pd.Series(facts.sample(number)).skew() > 1:
        number = E("log", number)
    return E("against_request", number) if facts.rows.has_requests else number


def sequences(facts: ColumnFacts) -> Iterator[E]:
    """Yield what follows what, among impressions and among positives."""
    keys, numbers = facts.varying(facts.keys)[:MAX_STEPPED], facts.varying(facts.numbers)[:MAX_STEPPED]
    for key in (ITEM, *keys):
        liked = E("last_liked_key", key, USER)
        yield E("follows", key, liked)
        yield from (E("same", key, E("last_liked_key", key, owner)) for owner in (USER, *facts.visits))
        if facts.distinct(key) <= SMALL_KEY:
            yield from (E("both", key, last) for last in (liked, E("previous_key", key, USER)))
    for number, name in product(numbers, ("last_liked", "previous")):
        within = [E("both", USER, key) for key in keys if varies(facts.rows[number], facts.rows.codes(key))]
        yield from (E("minus", number, E(name, number, key)) for key in (USER, *within))


def _personal_keys(facts: ColumnFacts) -> list[E]:
    return [E("both", USER, key) for key in (ITEM, *facts.varying(facts.keys))]


def earlier(facts: ColumnFacts) -> Iterator[E]:
    yield E("share", ITEM)
    for key in facts.varying(facts.keys):
        yield from (E(name, key) for name in ("alike_in_request", "share", "share_for_user"))
    for key in (USER, ITEM, *_personal_keys(facts)):
        yield from (E(name, key) for name in ("count", "since_last", "since_first"))
        for hours in (0.5, 4, 24, 72, 168):
            if hours < 12 * facts.days:  # half of history
                yield E("recent_count", key, hours)
    for visit, key in product(facts.visits, (ITEM, *facts.varying(facts.keys))):
        yield E("count", E("both", visit, key))
    for cells in facts.lists_and_texts:
        yield from (E("recent_entries", cells, USER, hours) for hours in (0.5, 24))


def outcomes(facts: ColumnFacts) -> Iterator[E]:
    half_lives = [float(f"{facts.days / parts:.1g}") for parts in (20, 5)] if facts.days else []
    for key in (ITEM, *facts.varying(facts.keys), *_personal_keys(facts)):
        yield E("rate", key)
        for name, half_life in product(("recent_rate", "trend"), half_lives):
            yield E(name, key, half_life)
    for key in _personal_keys(facts)[:5]:
        yield from (E(name, key) for name in ("positives", "last_label", "since_positive", "due", "pending"))

    outcomes = [name for name, kind in facts.schema.outcomes.items() if kind == "number"]
    for name, key in product(outcomes[:MAX_COLUMNS], (ITEM, *_personal_keys(facts)[:3])):
        yield E("outcome_level", key, E("column", name))
    for name, key in product(outcomes[:MAX_STEPPED], _personal_keys(facts)[:3]):
        yield E("last_outcome", key, E("column", name))

    for cells, key in product(facts.lists_and_texts, (USER, *facts.keys[:MAX_COLUMNS])):
        yield E("entry_rate", cells, key)
    of_items = {E("column", name) for name in facts.schema.names(source="item")}
    crossed = [pair for pair in combinations(facts.lists_and_texts, 2) if not of_items.issuperset(pair)]
    yield from (E("matched", *pair) for pair in crossed[:MAX_COLUMNS])
    for vector in facts.of_kind("vector")[:MAX_COLUMNS]:
        yield from (E("direction", vector), E("affinity", vector, USER), E("affinity", vector, ITEM))
    yield from (E("low_rank", 2), E("low_rank", 8), E("liked_together", ITEM))


def fresh(facts: ColumnFacts) -> Iterator[E]:
    """Yield what the last few outcomes say, of a user and of a visit."""
    keys, numbers = [ITEM, *facts.varying(facts.keys)], facts.varying(facts.numbers)
    for key, half_life in product([*keys, *_personal_keys(facts)], FRESH_HALF_LIVES):
        if half_life < facts.days / 20:
            yield E("recent_rate", key, half_life)

    for visit in facts.visits:
        for key in (E("both", visit, key) for key in keys):
            yield from (E(name, key) for name in ("rate", "positives", "last_label", "since_positive"))
        yield from (E("entry_rate", cells, visit) for cells in facts.lists_and_texts)
        yield from (E("affinity", vector, visit) for vector in facts.of_kind("vector")[:MAX_COLUMNS])
        for number in numbers:
            liked = E("liked", number, visit)
            yield from (E("gap", number, liked), E("minus", number, liked))
            yield E("slope", _for_a_slope(facts, number), visit)
        for x, y in facts.places:
            yield E("distance", x, E("liked", x, visit), y, E("liked", y, visit))
