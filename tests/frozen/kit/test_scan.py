from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from frozen import kit
from frozen.contracts import CUTOFF, Column, Finding, Schema
from frozen.kit.discovery.scan import FeatureSearch
from frozen.kit.discovery.terms import Curves

pytestmark = pytest.mark.slow

SCHEMA = Schema(
    (
        *(Column(name, "number", "context") for name in "abcd"),
        *(Column(name, "category", "context") for name in "ef"),
    ),
    {},
)


def simulate(planted, seed=0, requests=2500):
    rng = np.random.default_rng(seed)
    request = np.repeat(np.arange(requests), 6)
    log = pd.DataFrame({"user": 1 + request % 400, "group": 1 + request, "time": request * 600_007})
    log = log.assign(item=rng.integers(1, 300, len(log)), day=log.time // 86_400_000)
    log = log.assign(**{name: rng.lognormal(0, 0.6, len(log)) for name in "abcd"})
    log = log.assign(**{name: rng.integers(1, 6, len(log)) for name in "ef"})
    return log.assign(label=(rng.logistic(size=len(log)) < planted(log) - 0.5).astype(int))


def found(log, schema=SCHEMA):
    findings = [Finding(**fields) for fields in kit.scan(log, schema)["finds"]]
    return {kit.Expression.from_json(finding.expression): finding for finding in findings}


def test_it_names_what_was_planted_and_measures_its_gain():
    findings = found(
        simulate(lambda log: 1.0 * (log.e == log.f) - 1.5 * np.tanh(abs(log.a - log.b)))
    ).values()
    assert {finding.text for finding in findings} == {"whether e is the same as f", "how far a is from b"}
    assert all(finding.gain > 0.005 for finding in findings)
    assert sorted(name for finding in findings for name in finding.columns) == [*"abef"]


def test_it_builds_on_a_find():
    [best, *_] = found(simulate(lambda log: np.tanh(3 * (log.a * log.b - log.c)), requests=5000))
    assert (sorted(best.columns), best.size) == ([*"abc"], 2)


def test_it_prefers_a_column_to_a_formula_that_holds_it():
    assert {str(expression) for expression in found(simulate(lambda log: np.log(log.a)))} <= {"a"}


def test_it_finds_a_sum_inside_a_comparison():
    [best, *_] = found(simulate(lambda log: 1.5 * np.tanh(2 * (log.a + log.b - log.c - 1))))
    assert sorted(best.columns) == [*"abc"]


def test_it_finds_a_cross_with_many_values():
    effect = np.random.default_rng(1).normal(0, 1, (300, 6))
    [best, *_] = found(simulate(lambda log: effect[log["item"], log.e], requests=4000))
    assert str(best) == "item and e"


def test_it_finds_the_one_pair_that_matters_on_a_wide_log():
    log = simulate(lambda log: 1 - 2 * np.tanh(abs(log.a - log.b)), requests=1000)
    noise = pd.DataFrame(np.random.default_rng(1).lognormal(0, 0.6, (len(log), 60))).add_prefix("noise")
    wide = Schema((*(Column(name, "number", "context") for name in noise), *SCHEMA.columns), {})
    assert [sorted(each.columns) for each in found(log.join(noise), wide)] == [["a", "b"]]


def test_the_names_of_columns_mean_nothing():
    log = simulate(lambda log: 1.0 * (log.e == log.f), requests=1200)
    names = dict(zip("abcdef", ["price", "lat", "lon", "age", "city", "brand"], strict=True))
    renamed = Schema(tuple(Column(names[each.name], each.kind, each.source) for each in SCHEMA.columns), {})
    gains = [
        [each.gain for each in finds.values()]
        for finds in (found(log), found(log.rename(columns=names), renamed))
    ]
    assert gains[0] == gains[1] != []


@pytest.mark.parametrize("seed", range(3))
def test_it_finds_nothing_on_shuffled_labels(seed):
    log = simulate(lambda log: np.log(log.a / log.b), seed, requests=1200)
    assert found(log.assign(label=np.random.default_rng(seed).permutation(log.label))) == {}


def test_what_is_the_same_all_along_a_list_is_no_find():
    log = simulate(lambda log: 0 * log.a, requests=1200)
    log["a"] = log.groupby("group").a.transform("first")
    log["label"] = (np.random.default_rng(1).logistic(size=len(log)) < 2 * np.log(log.a)).astype(int)
    assert found(log) == {}


def test_curves_recover_a_bend_and_serve_missing_values():
    log = simulate(lambda log: np.minimum(log.a, 1) * 2)
    curves = Curves({"a": log.a.to_numpy()}, log, np.zeros(len(log)))
    low, one, high, missing = curves({"a": np.array([0.5, 1, 2.5, np.nan])})
    assert (one - low, high - one) == pytest.approx((1, 0), abs=0.25)
    assert np.isfinite(missing)


def test_it_finds_a_slope_for_each_user():
    slopes = np.random.default_rng(1).normal(0, 1.5, 401)
    [best, *_] = found(simulate(lambda log: slopes[log.user] * np.log(log.a), requests=4000))
    assert (best.operator, best.columns[0]) == ("slope", "a")


def test_it_finds_which_category_follows_which():
    log = simulate(lambda log: 0 * log.a)
    log["label"] = 0
    last, rng = {}, np.random.default_rng(1)
    for _, rows in log.groupby("group"):
        wanted = last.get(rows.user.iloc[0], 0) % 5 + 1
        chosen = rows.index[np.argmax(3 * (rows.e == wanted) + rng.gumbel(size=len(rows)))]
        log.loc[chosen, "label"], last[rows.user.iloc[0]] = 1, log.e[chosen]
    [best, *_] = found(log)
    assert "last_liked_key" in str(best.to_json()) and "e" in best.columns


def test_it_learns_which_words_go_together():
    rng = np.random.default_rng(1)
    asked, titled = np.repeat(rng.integers(1, 12, (2500, 2)), 6, axis=0), rng.integers(1, 12, (15_000, 2))
    log = simulate(lambda log: 1.5 * (asked[:, :, None] == titled[:, None]).any(axis=(1, 2)) - 0.5)
    texts = Column("query", "text", "context"), Column("title", "text", "context")
    [best, *_] = found(log.assign(query=list(asked), title=list(titled + 100)), Schema(texts, {}))
    assert (best.operator, best.columns[:2]) == ("matched", ["query", "title"])


def test_items_that_each_get_one_burst_of_rows_are_little_evidence_for_their_columns():
    def finds(seed):
        log, rng = simulate(lambda log: 0 * log.a, seed), np.random.default_rng(seed)
        item = 1 + log.day * 4 + rng.integers(4, size=len(log))
        log = log.assign(item=item, **{name: rng.lognormal(0, 0.6, 100)[item] for name in "abcd"})
        return found(
            log.assign(label=(rng.logistic(size=len(log)) < rng.normal(0, 1, 100)[item]).astype(int))
        )

    assert (
        np.mean([len(finds(seed)) for seed in range(8)]) < 1.5
    )  # it is about 5 if rows count as independent


def test_every_find_gains_on_the_last_stretch():
    findings = found(
        simulate(lambda log: 1.0 * (log.e == log.f) + 2 * np.tanh(log.a - log.b) * np.sign(14 - log.day))
    )
    assert [finding.text for finding in findings.values()] == ["whether e is the same as f"]


def test_kilometres_are_only_between_numbers_that_could_be_degrees():
    def operators(log):
        return {each.operator for each in FeatureSearch.of(log, SCHEMA).tried}

    log = simulate(lambda log: -np.hypot(log.a - log.b, log.c - log.d), requests=600)
    assert "kilometres" in operators(log)
    assert "kilometres" not in operators(log.assign(**{name: (4 * log[name]).round() for name in "cd"}))


def test_it_finds_likeness_to_what_was_last_liked():
    log, last, rng = simulate(lambda log: 0 * log.a), {}, np.random.default_rng(1)
    log = log.assign(label=0, user=1 + log.group % 40, e=rng.integers(1, 12, len(log)))
    for _, rows in log.groupby("group"):
        chosen = rows.index[
            np.argmax(2 * (rows.e == last.get(rows.user.iloc[0])) + rng.gumbel(size=len(rows)))
        ]
        log.loc[chosen, "label"], last[rows.user.iloc[0]] = 1, log.e[chosen]
    schema = replace(SCHEMA, feedback={"label": 0})
    [best, *_] = found(schema.mark(log.assign(**{CUTOFF: log.time})), schema)
    assert best == kit.parse("e == last_liked_key(e, user)", schema)
