"""Operators keep their promises when one feeds another, on seeded random formulas over all of them."""

import numpy as np
import pytest

from frozen import kit
from frozen.kit.grammar import OPERATORS
from frozen.kit.grammar.formula import takes, write
from tests.frozen.kit.test_grammar import HISTORY, ROWS, parse, value

COLUMNS = {
    "number": ["price", "size", "posted"],
    "key": ["user", "item", "shelf"],
    "list": ["tags"],
    "vector": ["sound", "taste"],
    "outcome": ["dwell"],
}
CONSTANTS = {int: 3, float: 2.0, str: "UTC"}
NAMES = [name for name in OPERATORS if name != "column"]


def draw(name, rng, depth):
    """The operator on random arguments, which are operators themselves down to `depth`."""
    arguments = []
    for wanted in takes(name).values():
        inner = [each for each in NAMES if OPERATORS[each].gives == ("key" if wanted == "list" else wanted)]
        if wanted in CONSTANTS:
            arguments.append(CONSTANTS[wanted])
        elif depth and inner and rng.random() < 0.7:
            arguments.append(draw(str(rng.choice(inner)), rng, depth - 1))
        else:
            arguments.append(kit.Expression("column", str(rng.choice(COLUMNS[wanted]))))
    return kit.Expression(name, *arguments)


def on_outcomes(name):
    """The operator with an outcome behind every number and key that it takes."""
    trend = parse("trend", "item", 2.0)
    given = CONSTANTS | {kind: parse("column", names[0]) for kind, names in COLUMNS.items()}
    given |= {"number": trend, "key": parse("band", ("outcome_level", "item", "dwell"), 3)}
    return kit.Expression(name, *(given[wanted] for wanted in takes(name).values()))


RNG = np.random.default_rng(0)
FORMULAS = [*map(on_outcomes, NAMES), *(draw(name, RNG, depth) for name in NAMES for depth in (1, 2, 3))]


def moved(before, after, rows):
    pairs = zip(FORMULAS, before, after, strict=True)
    return [write(each) for each, a, b in pairs if not np.array_equal(a[rows], b[rows], equal_nan=True)]


@pytest.mark.parametrize("day", [2, 5])
def test_no_outcome_of_its_own_day_or_a_later_one_moves_a_training_row(day):
    late = HISTORY.day >= day
    altered = HISTORY.assign(label=HISTORY.label ^ late, dwell=HISTORY.dwell.mask(late, 9))
    so_far = (HISTORY.day <= day).to_numpy()
    assert moved(kit.compute(FORMULAS, HISTORY), kit.compute(FORMULAS, altered), so_far) == []


def test_no_later_row_moves_a_row_to_score_however_huge_its_values():
    rows = ROWS.assign(price=ROWS.price.mask(np.arange(len(ROWS)) == 100, 1e30))
    whole, early = (kit.compute(FORMULAS, HISTORY, each) for each in (rows, rows[:90]))
    assert moved(whole, early, slice(90)) == []


@pytest.mark.parametrize(
    "example", [("together", ("trend", "item", 2.0), "size"), ("band", ("rate", "item"), 4)]
)
def test_a_statistic_of_outcomes_is_in_training_what_it_would_be_in_a_window(example):
    last = kit.stretches(HISTORY) == 5
    in_training = value(parse(*example), HISTORY)[last]
    as_window = value(parse(*example), HISTORY[~last], HISTORY[last])
    assert np.corrcoef(in_training, as_window)[0, 1] > 0.95


@pytest.mark.parametrize("name", ["usual", "liked"])
@pytest.mark.parametrize("huge", [999_999_999, 1e30, -1e300])
def test_a_mean_takes_a_sentinel_for_a_missing_value(name, huge):
    chosen = HISTORY.index == HISTORY.index[HISTORY.label == 1][1]
    spoilt, blank = (HISTORY.assign(price=HISTORY.price.mask(chosen, each)) for each in (huge, np.nan))
    mean = parse(name, "price", "user")
    np.testing.assert_array_equal(value(mean, spoilt, ROWS), value(mean, blank, ROWS))


def test_rows_with_no_key_do_not_make_the_rest_of_their_request_look_less_alike():
    request = HISTORY[:3].assign(shelf=[2, 2, 0])
    np.testing.assert_array_equal(value(parse("alike_in_request", "shelf"), request), [3, 3, np.nan])
