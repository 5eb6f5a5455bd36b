"""Every operator's value, and the properties that keep it from leaking."""

import json

import numpy as np
import pandas as pd
import pytest

from frozen import kit
from frozen.contracts import Column, Schema
from frozen.kit.grammar import OPERATORS, timeline
from frozen.kit.grammar.formula import write

HOUR, DAY = 3_600_000, 86_400_000


def parse(operator, *arguments):
    """A bare word is a column, and one with a slash a time zone."""
    parsed = (
        parse(*a)
        if isinstance(a, tuple)
        else parse("column", a)
        if isinstance(a, str) and "/" not in a
        else a
        for a in arguments
    )
    return kit.Expression(operator, *(arguments if operator == "column" else parsed))


EXAMPLES = [
    ("column", "price"),
    ("constant", 2.5),
    ("log", "price"),
    ("above", "price", "size"),
    ("has", "tags", "a/b"),
    *((name, "price", "size") for name in ("plus", "minus", "ratio", "product", "together", "gap")),
    ("inside", "price", "size", "posted"),
    *((name, "price", "size", "size", "posted") for name in ("distance", "kilometres")),
    ("age", "posted"),
    ("hour", "Asia/Kolkata"),
    ("time_of_day", 6, "Europe/Paris"),
    *((name,) for name in ("weekday", "weekend", "part_of_month", "month")),
    ("both", "user", "shelf"),
    ("band", "price", 4),
    ("same", "shelf", "item"),
    *((name, "tags", "shelf") for name in ("shared", "covered", "entry_rate")),
    ("length", "tags"),
    *((name, "sound", "taste") for name in ("cosine", "dot", "apart")),
    *((name, "price") for name in ("against_request", "over_request", "over_lowest", "rank_in_request")),
    *((name, "shelf") for name in ("alike_in_request", "share", "share_for_user", "liked_together")),
    *((name, ("both", "user", "shelf")) for name in ("count", "since_last", "since_first", "rate")),
    *((name, ("both", "user", "shelf")) for name in ("positives", "last_label", "since_positive", "due")),
    ("recent_count", "user", 24),
    ("recent_entries", "tags", "user", 24),
    *((name, "price", "user") for name in ("usual", "previous", "highest", "liked", "last_liked", "slope")),
    *((name, "shelf", "user") for name in ("last_liked_key", "previous_key")),
    ("follows", "shelf", ("last_liked_key", "shelf", "user")),
    ("matched", "tags", "shelf"),
    ("pending", "user"),
    *((name, "item", 2.0) for name in ("recent_rate", "trend")),
    ("outcome_level", "item", "dwell"),
    ("last_outcome", ("both", "user", "shelf"), "dwell"),
    ("affinity", "sound", "user"),
    ("direction", "sound"),
    ("low_rank", 2),
]
each_operator = pytest.mark.parametrize(
    "expression", [parse(*example) for example in EXAMPLES], ids=lambda e: e.operator
)


def simulate(tick=1):
    """Requests of three rows over ten days, on a clock that moves by `tick`."""
    rng = np.random.default_rng(0)
    request = np.repeat(np.arange(300), 3)
    log = pd.DataFrame({"user": rng.integers(1, 15, 300)[request], "item": rng.integers(1, 20, 900)})
    log["time"] = np.sort(rng.integers(10 * DAY, size=300))[request] // tick * tick
    log = log.assign(
        group=log.user, day=log.time // DAY, shelf=rng.integers(4, size=900), label=rng.integers(2, size=900)
    )
    log = log.assign(price=rng.lognormal(size=900), size=rng.normal(size=900), dwell=rng.random(900))
    log = log.assign(
        posted=log.time - rng.random(900) * DAY, tags=[rng.integers(1, 6, n % 3) for n in range(900)]
    )
    log = log.assign(sound=list(rng.normal(size=(900, 3))), taste=list(rng.normal(size=(900, 3))))
    log.loc[::17, "price"] = np.nan
    return log


LOG = simulate()
HISTORY, ROWS = LOG[LOG.day < 8], LOG[LOG.day >= 8].drop(columns=["label", "dwell"])


def value(expression, history, rows=None):
    return kit.compute([expression], history, rows)[0]


def test_every_operator_has_an_example():
    assert {example[0] for example in EXAMPLES} == set(OPERATORS)


@each_operator
def test_it_survives_json_and_reads_only_the_columns_that_it_names(expression):
    assert kit.Expression.from_json(json.loads(json.dumps(expression.to_json()))) == expression
    needed = sorted({"user", "item", "group", "time", "day", *expression.columns})
    found = value(expression, HISTORY[needed], ROWS)
    np.testing.assert_array_equal(found, value(expression, HISTORY, ROWS))
    assert len(np.unique(found[found == found])) > (
        expression.operator not in ("weekend", "part_of_month", "month", "constant", "has")
    )


@each_operator
def test_no_later_row_moves_it(expression):
    whole = value(expression, HISTORY, ROWS)
    for cut in (3, 30, 90):
        np.testing.assert_array_equal(value(expression, HISTORY, ROWS[:cut]), whole[:cut])


@each_operator
@pytest.mark.parametrize("day", [0, 3, 7])
def test_no_outcome_of_its_own_day_or_a_later_one_moves_it(expression, day):
    late = HISTORY.day >= day
    altered = HISTORY.assign(label=HISTORY.label ^ late, dwell=HISTORY.dwell.mask(late, 9))
    so_far = HISTORY.day <= day
    np.testing.assert_array_equal(value(expression, altered)[so_far], value(expression, HISTORY)[so_far])


@each_operator
@pytest.mark.parametrize("tick", [HOUR, DAY])
def test_on_a_coarse_clock_rows_with_one_timestamp_do_not_see_each_other(expression, tick):
    log = simulate(tick)
    history, rows = log[log.day < 8], log[log.time == log.time[log.day >= 8].min()]
    alone = [value(expression, history, rows[at : at + 1])[0] for at in range(3)]
    np.testing.assert_array_equal(value(expression, history, rows)[:3], alone)


@each_operator
def test_a_stretch_of_history_gets_what_it_would_as_a_window(expression):
    last = kit.stretches(LOG) == 5
    as_window = value(expression, LOG[~last], LOG[last].drop(columns=["label", "dwell"]))
    in_history = value(expression, LOG)[last]
    if expression.operator in ("band", "together", "slope"):  # their quantiles come from all of history
        assert pd.Series(in_history).corr(pd.Series(as_window)) > 0.95
    else:
        np.testing.assert_allclose(in_history, as_window, atol=1e-6)


def test_values_on_a_log_that_can_be_checked_by_eye():
    hours = np.array([0, 1, 1, 30, 50]) * HOUR + 7
    log = pd.DataFrame({"user": 1, "group": 1, "item": [5, 5, 6, 5, 6], "time": hours, "day": hours // DAY})
    log = log.assign(
        label=[1, 0, 0, 1, 0],
        price=[2.0, 4, 9, 6, 1],
        dwell=[30, 0, np.nan, 50, 0],
        tags=[np.array(t) for t in ([5, 5], [1], [6], [7], [6])],
    )
    nan = np.nan
    expected = {
        ("count", "user"): [0, 1, 1, 3, 4],
        ("recent_count", "user", 24): [0, 1, 1, 0, 1],
        ("since_last", "item"): [nan, 1, nan, 29, 49],
        ("since_first", "item"): [nan, 1, nan, 30, 49],
        ("usual", "price", "item"): [nan, 2, nan, 3, 9],
        ("liked", "price", "user"): [nan, 2, 2, 2, 4],
        ("previous", "price", "user"): [nan, 2, 2, 6.5, 6],
        ("last_liked", "price", "user"): [nan, 2, 2, 2, 6],
        ("last_outcome", "user", "dwell"): [nan, 30, 30, 30, 50],
        ("last_liked_key", "item", "user"): [0, 5, 5, 5, 5],
        ("previous_key", "item", "user"): [0, 5, 5, 6, 5],
        ("highest", "price", "user"): [nan, 2, 2, 9, 9],
        ("share", "item"): [nan, 1, 0, 2 / 3, 1 / 4],
        ("recent_entries", "tags", "user", 99): [0, 0, 0, 0, 1],
        ("over_lowest", "price"): [1, 1, 9 / 4, 1, 1],
        ("positives", "item"): [nan, 1, 0, 1, 0],
        ("last_label", "user"): [nan, 1, 1, 0, 1],
        ("since_positive", "user"): [nan, 1 / 24, 1 / 24, 30 / 24, 20 / 24],
        ("due", "user"): [nan, nan, nan, nan, 20 / 30],
        ("time_of_day", 1, "Asia/Kolkata"): [6, 7, 7, 12, 8],
        ("rank_in_request", "price"): [nan, 0, 1, nan, nan],
        ("shared", "tags", "item"): [1, 0, 1, 0, 1],
        ("rate", "item"): [nan, 0, 0, (1 - 2 / 3) / 7, -0.5 / 6],
        ("weekday",): [4, 4, 4, 5, 6],
    }
    for example, values in expected.items():
        np.testing.assert_allclose(value(parse(*example), log), values, err_msg=str(example))


def test_kilometres_are_those_on_the_globe():
    trip = HISTORY[:1].assign(a=48.8566, b=51.5072, c=2.3522, d=-0.1276)  # from Paris to London
    assert value(parse("kilometres", *"abcd"), trip) == pytest.approx([344], abs=1)


def test_the_hour_follows_summer_time():
    noons = pd.to_datetime(["2024-01-15 12:00", "2024-07-15 12:00"]).as_unit("ms").astype("int64")
    assert value(parse("hour", "Europe/Paris"), HISTORY[:2].assign(time=noons)).tolist() == [13, 14]


def test_an_expression_prints_as_a_sentence():
    assert str(parse("minus", ("product", "rate", "nights"), "budget")) == "(rate times nights) minus budget"
    assert (
        str(parse("count", ("both", "user", "item")))
        == "the number of earlier impressions with the same user and item"
    )


KINDS = {"price": "number", "size": "number", "posted": "time", "shelf": "category", "tags": "list"}
KINDS |= {"sound": "vector", "taste": "vector", "class": "number"}
SCHEMA = Schema(tuple(Column(name, kind, "context") for name, kind in KINDS.items()), {"dwell": "number"})


@each_operator
def test_its_formula_is_read_back_as_it_was(expression):
    in_utc = json.loads(
        json.dumps(expression.to_json()).replace("Asia/Kolkata", "UTC").replace("Europe/Paris", "UTC")
    )
    assert kit.parse(write(expression), SCHEMA).to_json() == in_utc


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("-price / (size + 2)", lambda log: -log.price / (log["size"] + 2)),
        ("(size < 0.5) * log(price)", lambda log: (log["size"] < 0.5) * np.log(log.price)),
        ('shelf == "top"', lambda log: log.index % 2),
        ('column("class") > 1', lambda log: 0 * log.index + 1),
    ],
)
def test_a_formula_means_what_it_says(formula, expected):
    log = HISTORY.assign(shelf=np.where(HISTORY.index % 2, kit.code("top"), 7), **{"class": 2.0})
    np.testing.assert_allclose(value(kit.parse(formula, SCHEMA), log), expected(log))


@pytest.mark.parametrize(
    ("formula", "fault"),
    [
        ("label", "not a column that is known"),
        ("dwell", "must go through an operator"),
        ("dwell * 2", "wants a number where it has the outcome dwell"),
        ("previous(dwell, user)", "the outcome dwell"),
        ("user / 1000", "the key user"),
        ("__import__('os').getcwd()", "not in the grammar"),
        ("low_rank(100000)", "from 1 to 32"),
        ("count(user, item)", r"write count\(key\)"),
        ("rate(item) & shelf", "comes from outcomes"),
        ("price +", "cannot be read"),
        ("-" * 399 + "1", "at most"),
        ("price\0", "null"),
    ],
)
def test_a_bad_formula_says_what_to_change(formula, fault):
    with pytest.raises(ValueError, match=fault):
        kit.parse(formula, SCHEMA)


def test_features_made_in_stretches_see_no_outcome_of_their_own_rows():
    def features(past, rows):
        assert not {"label", "dwell"} & set(rows)
        return {"known": np.full(len(rows), len(past)), "price": rows["price"]}

    found = kit.in_stretches(features, LOG.assign(**{"class": 0}), SCHEMA)
    stretch = kit.stretches(LOG)
    np.testing.assert_array_equal(found["known"], np.searchsorted(stretch, stretch))
    np.testing.assert_array_equal(found["price"], LOG.price)


@each_operator
def test_a_past_that_a_server_keeps_gives_what_a_fresh_one_does(expression):
    strangers = ROWS.assign(user=ROWS.user % 20 * 2, item=ROWS.item * 2, shelf=ROWS.shelf * 3)
    tables = [ROWS[:30], strangers, ROWS[30:60]]
    fresh = [value(expression, HISTORY, rows) for rows in tables]
    with timeline.HistoryCache(size=1).in_use():
        for rows, expected in zip(tables, fresh, strict=True):
            np.testing.assert_array_equal(value(expression, HISTORY, rows), expected)


def test_a_cache_serves_only_while_it_is_in_use_and_drops_the_oldest_history():
    rate, history = parse("rate", "item"), HISTORY.copy()
    cache = timeline.HistoryCache(size=1)
    with cache.in_use():
        before = value(rate, history, ROWS)

    history["label"] = 1 - history["label"]  # which only a fresh computation can see
    np.testing.assert_allclose(value(rate, history, ROWS), -before, atol=1e-12)
    with cache.in_use():
        np.testing.assert_array_equal(value(rate, history, ROWS), before)
        value(rate, HISTORY, ROWS)
        np.testing.assert_allclose(value(rate, history, ROWS), -before, atol=1e-12)


def test_matches_on_a_long_history_are_in_training_what_they_would_be_in_a_window(monkeypatch):
    monkeypatch.setattr("frozen.kit.grammar.learnt.MATCHED_ROWS", 100)
    expression, last = parse("matched", "tags", "shelf"), kit.stretches(LOG) == 5
    as_window = value(expression, LOG[~last], LOG[last].drop(columns=["label", "dwell"]))
    np.testing.assert_allclose(value(expression, LOG)[last], as_window, atol=1e-6)
