"""No plot, segment or slice is one person's, even where intervals resample lists."""

import numpy as np
import pytest

from frozen.finalize.insights import segments
from frozen.judge.compare.slices import by_slice
from frozen.kit import parse
from frozen.records.portfolio import Member, Portfolio
from frozen.scoring.prediction import Prediction
from tests.agent.record import ledgers
from tests.frozen.finalize import test_insights
from tests.private_log import private_data


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return private_data(tmp_path_factory.mktemp("private"))


def noise(data, window):
    return Prediction(np.random.default_rng(0).random((2, len(data.truth(window).label))))


def plotted(data, formula):
    sentence, cells = test_insights.plotted(data, parse(formula, data.schema).to_json())
    return " ".join([sentence, *(effect.cell for effect in cells)])


def test_a_heavy_users_own_value_is_not_common(data):
    assert data.manifest.resampled == "list"
    assert sorted(data.top_values().values["clinic"]) == ["clinic0", "clinic1", "clinic2"]
    assert data.top_values().values["device"] == ["laptop"]


def test_no_segment_names_one_persons_value(data):
    models = {
        name: {window: noise(data, window) for window in ("valid", "test")}
        for name in ("baseline", "fm_mean", "trees", "popularity", "final")
    }
    figures = {"cross_validated": {"primary": 0.5}, "in_sample": {}, "correlations": {}}
    portfolio = Portfolio(fusion="score", members={"it": Member(weight=1, scale=1)}, **figures)
    result = ledgers.final(portfolio)
    result.others = dict.fromkeys(models, result.final)

    names = {part.name for part in segments.against_the_rival(data, result, models, {}).parts}
    assert names == {
        *("returning users", "tab = home", "tab = search", "device = laptop"),
        *("clinic = clinic0", "clinic = clinic1", "clinic = clinic2"),
        *("income = under 32,000", "income = 32,000 or more"),
    }


def test_a_plot_does_not_show_a_number_that_an_operator_copies_from_one_person(data):
    said = plotted(data, "highest(income, tab) + (price > 50)")
    assert "37,000" in said and "1,23" not in said


def test_a_slice_needs_twenty_users(data):
    slices = by_slice(data, noise(data, "valid"), noise(data, "valid"))
    assert len([name for name in slices if name.startswith("tab")]) == 2
    assert [name for name in slices if name.startswith("device")] == ["device #1"]
