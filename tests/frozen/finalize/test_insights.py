import re

import numpy as np
import pandas as pd
import pytest

from agent.library import adopt
from agent.research.own_code import with_features
from agent.research.researcher import edit
from frozen.contracts import Finding
from frozen.data.dataset.dataset import Dataset
from frozen.data.dataset.manifest import TopValues
from frozen.data.freeze.freeze import freeze
from frozen.data.presets.presets import SHOP, resolve
from frozen.data.presets.simulators import shop as example
from frozen.data.spec.spec import Spec
from frozen.finalize.explain import explain
from frozen.finalize.insights import effects, importance, segments
from frozen.kit import code, parse
from frozen.params import Runner
from frozen.records.final import Final
from frozen.records.portfolio import Member, Portfolio
from frozen.scoring.prediction import Prediction
from frozen.training import candidate_store
from frozen.training.executor import FitRequest
from frozen.training.queue import Queue
from tests.agent.record import ledgers
from tests.candidates import candidate


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("example")
    freeze(resolve(SHOP, folder), folder / "frozen")
    return Dataset(folder / "frozen")


def alone(name):
    figures = {"cross_validated": {"primary": 0.5}, "in_sample": {}, "correlations": {}}
    return Portfolio(fusion="score", members={name: Member(weight=1, scale=1)}, **figures)


def plotted(data, expression, member="none"):
    """The finding's sentence, and its cells."""
    finding = Finding(text="it", columns=[], gain=0, expression=expression)
    result = Final.model_construct(findings=[finding], portfolio=alone(member))
    cells = effects.plot(result, Queue(data, Runner())).get("it", [])
    return result.findings[0].sentence, cells


def rates(data, expression):
    return {effect.cell: effect.rate for effect in plotted(data, expression)[1]}


@pytest.mark.parametrize(
    ("formula", "sentence"),
    [
        (
            "gap(size, shoe_size)",
            r"Products where size equals shoe_size are clicked [4-7]\d% more often than",
        ),
        (
            "price / list_price",
            r"Products where price divided by list_price is under 0\.\d+ are clicked \d+% more",
        ),
        ("count(user & item)", r".* with the same customer and product is 1 are clicked [23]\d% less often"),
        (
            "against_request(log(price / list_price))",
            r"Products whose .* is high for their list are clicked \d+% less",
        ),
        (
            "together(together(price, size), list_price)",
            r"Products that are \w+ in a combination of price, size and list_price are clicked [1-9]",
        ),
        ("age(listed_at)", r"Products where the time since listed_at is .*\d days.* are clicked"),
        ("rate(item)", r"Products with a strong record for the same product are clicked \d+% more"),
        ("item & page", r"Products with a strong record for the same product and page are clicked \d+% more"),
    ],
)
def test_a_finding_is_a_sentence_with_a_direction_and_a_size_and_its_plot_has_every_row(
    data, formula, sentence
):
    said, cells = plotted(data, parse(formula, data.schema).to_json())
    assert re.match(sentence, said) and "(" not in said
    without_a_past = 0.18 if "record" in said else 0  # the report says so
    assert sum(each.share for each in cells) == pytest.approx(1 - without_a_past, abs=0.005)


def test_a_users_own_past_labels_show_no_effect_on_noise_where_the_user_is_the_list(tmp_path):
    rng, size = np.random.default_rng(0), 30_000
    log = pd.DataFrame({name: rng.integers(count, size=size) for name, count in {"u": 1500, "i": 50}.items()})
    log = log.assign(kind=log["i"] % 2, t=1_709_251_200 + rng.integers(30 * 86_400, size=size))
    log.assign(y=rng.integers(2, size=size)).to_csv(tmp_path / "log.csv", index=False)
    keys = {"name": "noise", "log": tmp_path / "log.csv", "user": "u", "item": "i", "time": "t", "label": "y"}
    spec = Spec(**keys, context={"kind": "category"}, split={"valid": "-4d", "test": "-2d"})
    freeze(spec, tmp_path / "frozen")

    noise = Dataset(tmp_path / "frozen")
    found = rates(noise, parse("rate(user & kind)", noise.schema).to_json())
    assert found["highest"] == pytest.approx(found["lowest"], abs=0.08)


def test_a_number_with_no_unit_is_plotted_in_words(data):
    found = rates(data, ["against_request", ["column", "price"]])
    assert list(found) == ["lowest", "low", "middle", "high", "highest"]


def test_a_researchers_own_feature_is_a_finding_with_a_gain_and_a_plot(data, tmp_path, monkeypatch):
    monkeypatch.setenv("ASSAY_HOME", str(tmp_path))
    fit = '-abs(rows["size"] - rows["shoe_size"]).clip(upper=3)'
    code = f'def own_features(past, rows):\n    return {{"it": {fit}}}'
    candidate_store.add(model := edit(with_features(adopt("additive"), code), {}, {"finds": 0}))
    [fit] = Queue(data, Runner(seeds=2)).fit([FitRequest(model, data.folds[0], is_probed=False)])
    assert [(each.text, each.gain > 0.01) for each in fit.findings] == [("it", True)]

    said, cells = plotted(data, [], model.hash)
    assert re.match(r"Products that are highest in 'it' are clicked \d+% more", said) and len(cells) == 4


def test_an_effect_shows_the_planted_shape(data):
    found = rates(data, ["gap", ["column", "shoe_size"], ["column", "size"]])
    assert found["0"] > found["1"] > found["2"] > found["3"] == pytest.approx(found["6 or more"], abs=0.1)


def test_an_effect_holds_the_position_equal(data):
    """Production puts high scores on top, so their raw rate overstates them."""
    history = data.history("test").to_pandas()
    by_position = {"top": history["_seen"] >= history["_seen"].median()}
    by_position["bottom"] = ~by_position["top"]
    lists = pd.factorize(history["group"])[0]
    corrected, raw = (
        effects._effects(by_position, rows, lists) for rows in (history, history.drop(columns="_seen"))
    )
    expected = example.SEEN[:4].mean() / example.SEEN[4:].mean()
    assert (raw[0].rate / raw[1].rate) / (corrected[0].rate / corrected[1].rate) == pytest.approx(
        expected, rel=0.2
    )


def test_a_cross_is_named_by_the_logs_own_values(data):
    found = rates(data, ["both", ["column", "device"], ["band", ["column", "size"], 2]])
    assert set(found) == {
        f"{device}, {size}" for device in ("phone", "desktop") for size in ("under 41", "41 or more")
    }


def test_an_interval_covers_no_effect_even_where_few_lists_hold_both_cells():
    rng, lists, covered = np.random.default_rng(0), np.arange(8000) // 4, 0
    for _ in range(100):
        is_first = (lists % 2 == 0) ^ (rng.random(8000) < 0.05)
        history = pd.DataFrame({"label": (rng.random(8000) < 0.2).astype(int)})
        first, _ = effects._effects({"first": is_first, "second": ~is_first}, history, lists)
        covered += first.low < 1 < first.high
    assert 90 <= covered < 100


def test_a_failing_part_costs_only_itself(data, tmp_path, monkeypatch):
    monkeypatch.setenv("ASSAY_HOME", str(tmp_path))
    candidate_store.add(model := candidate())
    finding = Finding(text="it", columns=[], gain=0, expression=["column", "price"])
    result = Final.model_construct(findings=[finding], portfolio=alone(model.hash))
    found = explain(Queue(data, Runner()), result, {}, {}, tmp_path / "no models")
    assert (list(found.effects), found.importance, found.segments) == (["it"], {}, None)


@pytest.mark.parametrize(
    "expression",
    [
        [1],
        ["column"],
        ["column", "label"],
        ["weekend"],
        ["recent_count", ["column", "item"], 1e15],
        ["band", ["column", "price"], 10**9],
    ],
)
def test_a_finding_that_is_no_formula_or_has_no_names_gets_no_plot(data, expression):
    assert rates(data, expression) == {}


def test_only_a_column_that_orders_a_list_is_important(data, tmp_path, monkeypatch):
    monkeypatch.setenv("ASSAY_HOME", str(tmp_path))
    model = candidate(score='x["score"] = rows["price"].to_numpy() + 1000 * rows["shoe_size"].to_numpy()')
    candidate_store.add(model)
    Queue(data, Runner(seeds=2)).fit([FitRequest(model, "test", tmp_path / f"{model.hash}.bin")])

    found = importance.of_columns(Queue(data, Runner(seeds=2)), alone(model.hash), tmp_path, first=[])
    assert found.pop("price") == pytest.approx(0.5, abs=0.05)
    assert {"product_id", "shoe_size", "brand"} <= set(found) and set(found.values()) == {0}


@pytest.mark.parametrize(("look", "window"), [(1, "test"), (None, "valid")])
def test_segments_name_who_gains_and_who_loses_and_a_sealed_window_is_not_read(data, look, window):
    def predictions(make):
        return {name: Prediction(make(name)[None]) for name in ["valid", window]}

    def ours(name):
        is_search = data.rows(name)["page"].to_numpy() == code("search")
        return data.truth(name).label * np.where(is_search, 1.0, -1.0)

    rival = predictions(lambda name: data.truth(name).incumbent)
    models = dict.fromkeys(("baseline", "fm_mean", "trees", "popularity", "incumbent"), rival)
    models["final"] = predictions(ours)
    result = ledgers.final(alone("it")).model_copy(update={"look": look})
    result.others = dict.fromkeys(models, result.final)

    found = segments.against_the_rival(data, result, models, {})
    parts = {part.name: part for part in found.parts}
    assert (found.window, found.rival) == (window, "incumbent")
    assert parts["page = search"].low > 0 > parts["page = home"].high
    assert not [
        name for name in parts if name.startswith("price")
    ]  # a part of a list earns less than the whole
    assert parts["page = search"].share == pytest.approx(0.5, abs=0.05)


def test_segments_by_item_show_whose_items_gain(data):
    truth, brand = data.truth("test"), data.rows("test")["brand"].to_numpy()
    ours = truth.incumbent + 10 * (brand == code("Elk"))
    models = {
        name: {"test": Prediction(each[None])}
        for name, each in (("final", ours), ("incumbent", truth.incumbent))
    }
    result = ledgers.final(alone("it"))
    result.others = dict.fromkeys(("fm_mean", "trees", "popularity"), result.final)
    data.top_values = lambda: TopValues(values={"brand": ["Elk", "Dune"]})

    found = {part.name: part for part in segments.against_the_rival(data, result, models, {}).of_items}
    del data.top_values
    assert found["brand = Elk"].low > 0 > found["brand = Dune"].high and "little-shown items" in found
