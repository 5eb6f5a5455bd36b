"""Guardrails and the corrected judge, on made-up predictions."""

import numpy as np
import pytest

from frozen.experiment import Experimenter
from frozen.judge.compare import lift
from frozen.params import BASELINE, POPULARITY, Runner, parse_params
from frozen.records.decision import harmed
from frozen.records.status import Status
from frozen.scoring.prediction import Prediction
from frozen.training.score_files import save_predictions
from tests import known_logs
from tests.candidates import candidate
from tests.ranked_log import KEYS, ranked_log

WINDOWS = ["fold1", "valid"]
DISCOUNTER, CAUTIOUS = candidate(prior="1"), candidate(prior="2")
PARAMS = parse_params({"judge": {"max_jump": 1}})


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    log, _ = ranked_log(6000)
    keys = KEYS | {"guardrails": ["margin"]}
    return known_logs.frozen(tmp_path_factory.mktemp("ranked"), log, keys)


def scored(data, score):
    scores = {window: np.asarray(score(window), float) for window in WINDOWS}
    return {window: Prediction(each[None], each) for window, each in scores.items()}


def with_discount(data, weight):
    return scored(data, lambda w: data.truth(w).incumbent + weight * data.rows(w)["discount"].to_numpy())


@pytest.fixture
def experimenter(data, tmp_path, monkeypatch):
    monkeypatch.setenv("ASSAY_HOME", str(tmp_path))
    for name in (BASELINE, POPULARITY):
        save_predictions(tmp_path / name, scored(data, lambda w: data.rows(w)["item"].to_numpy() % 97))
    experimenter = Experimenter(data, Runner(seeds=2), tmp_path)
    experimenter.saved.add(DISCOUNTER, with_discount(data, 6))
    experimenter.saved.add(CAUTIOUS, with_discount(data, -0.2))
    return experimenter


def judged(experimenter, predictions):
    return experimenter.judge(DISCOUNTER, predictions, Status(candidate="c", sandbox="test"), PARAMS)


def test_the_logged_order_wins_the_plain_metric_and_not_the_corrected_one(data, experimenter):
    over = judged(experimenter, scored(data, lambda w: -data.lists(w).slots.position)).against["incumbent"]
    assert over.gauc > 0.005 and over.p_gain < 0.5


def test_each_experiment_gets_its_guardrails(data, experimenter):
    result = judged(experimenter, with_discount(data, 6))
    assert result.against["incumbent"].low > 0 and result.metrics()["corrected"] > 0
    assert harmed(result.guardrails, data.manifest.ranking) == ["margin"]


def test_a_guardrail_that_must_not_rise_is_harmed_the_other_way(data, experimenter, monkeypatch):
    monkeypatch.setattr(data.manifest.ranking.guardrails["margin"], "direction", "down")
    changes = [lift.guardrails(experimenter.saved, with_discount(data, weight)) for weight in (6, -3)]
    assert [harmed(each, data.manifest.ranking) for each in changes] == [[], ["margin"]]


def test_a_blend_that_harms_a_guardrail_is_not_chosen_and_its_cost_is_kept(experimenter):
    chosen = experimenter.choose_portfolio([DISCOUNTER.hash, CAUTIOUS.hash], PARAMS)
    assert (list(chosen.members), chosen.spares, chosen.harms) == ([CAUTIOUS.hash], ["margin"], [])
    assert chosen.forgoes > 0.02


def test_if_every_candidate_harms_one_there_is_still_a_portfolio(experimenter):
    chosen = experimenter.choose_portfolio([DISCOUNTER.hash], PARAMS)
    assert (list(chosen.members), chosen.harms) == ([DISCOUNTER.hash], ["margin"])
