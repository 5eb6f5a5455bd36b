"""The judge, the ensemble and the submission on made-up predictions, so that nothing is trained."""

import numpy as np
import pytest

from agent.library import adopt
from frozen.data.dataset.dataset import Dataset
from frozen.data.freeze.freeze import freeze
from frozen.data.spec.spec import load_spec
from frozen.finalize import finalize
from frozen.judge.compare.judge import judge
from frozen.judge.compare.slices import by_slice
from frozen.judge.portfolio.ensemble import assemble
from frozen.judge.predictions import Contenders
from frozen.params import BASELINE, POPULARITY, Runner, parse_params
from frozen.records.status import Status
from frozen.refusal import Verdict
from frozen.scoring.prediction import Prediction
from frozen.training.executor import Fitted
from frozen.training.score_files import save_predictions
from tests.candidates import candidate, shop_log, write_shop

WINDOWS = ("fold1", "valid", "test")
FIRST, SECOND = candidate(prior="1"), candidate(prior="2")


def model(data, skill, seed):
    """Predictions that see each label through unit noise. `skill` is a number, or one for each window."""
    rng = np.random.default_rng(seed)
    predictions = {}
    for window, strength in zip(WINDOWS, np.broadcast_to(skill, len(WINDOWS)), strict=True):
        label = data.truth(window).label
        scores = strength * label + rng.normal(size=len(label))
        predictions[window] = Prediction(np.stack([scores, scores]), scores)
    return predictions


@pytest.fixture
def contenders(shop, tmp_path, monkeypatch):
    monkeypatch.setenv("ASSAY_HOME", str(tmp_path))
    save_predictions(tmp_path / BASELINE, model(shop, 0.5, seed=100))
    save_predictions(tmp_path / POPULARITY, model(shop, 0.2, seed=101))
    return Contenders(shop, Runner(seeds=2), tmp_path)


def judged(contenders, predictions, which=FIRST, **settings):
    status = Status(candidate=which.hash, sandbox="test")
    return judge(which, predictions, status, contenders, parse_params({"judge": settings}))


def test_only_shipped_code_may_close_half_the_headroom(shop, contenders):
    leap = model(shop, 1.3, seed=0)
    assert judged(contenders, leap, adopt("linear")).verdict is Verdict.CONFIRMED
    assert judged(contenders, leap, FIRST).quarantined


def test_a_champion_is_chosen_on_its_gain_over_the_baseline_and_not_over_its_control(shop, contenders):
    contenders.add(SECOND, model(shop, 1.2, seed=1))
    result = judged(contenders, model(shop, 0.9, seed=0), control=SECOND.hash)

    over_baseline = result.against[BASELINE]
    assert result.against["control"].gain < 0 < result.transfer
    assert result.transfer == pytest.approx(
        over_baseline.gain - (over_baseline.instability + over_baseline.se) / 2, abs=1e-6
    )


def test_a_child_that_beats_a_weak_parent_is_also_measured_against_the_champion(shop, contenders):
    champion = candidate(prior="3")
    contenders.add(SECOND, model(shop, 0.1, seed=1))
    contenders.add(champion, model(shop, 0.9, seed=2))
    result = judged(contenders, model(shop, 0.6, seed=0), control=SECOND.hash, champion=champion.hash)
    assert result.verdict is Verdict.CONFIRMED
    assert result.metrics()["over_champion"] == result.against["champion"].gain < 0


def test_when_a_candidate_came_changes_nothing(shop, contenders):
    predictions = model(shop, 0.7, seed=0)
    assert judged(contenders, predictions, tried=1) == judged(contenders, predictions, tried=50)


def test_other_scores_in_the_controls_order_are_a_no_op(shop, contenders):
    control = contenders.predict(BASELINE, list(WINDOWS))
    doubled = {window: Prediction(2 * each.seeds, 2 * each.scores) for window, each in control.items()}
    result = judged(contenders, doubled)
    assert (result.verdict, result.transfer) == (Verdict.NO_OP, None)


def test_cold_users_are_those_without_history(tmp_path):
    log = shop_log()
    is_newcomer = log["user_id"].str.endswith(("0", "1", "2"))
    in_history = log["shown_at"] < 1_709_942_400  # validation starts on 2024-03-09
    freeze(load_spec(write_shop(tmp_path, log[~(is_newcomer & in_history)])), tmp_path / "dataset")
    data = Dataset(tmp_path / "dataset")

    slices = by_slice(data, model(data, 1, seed=0)["valid"], model(data, 1, seed=1)["valid"])
    cold_share = data.ids("valid")["user"].to_pandas().str.endswith(("0", "1", "2")).mean()
    assert slices["cold users"].share == pytest.approx(cold_share, abs=1e-5)
    assert slices["warm users"].share == pytest.approx(1 - cold_share, abs=1e-5)


@pytest.mark.parametrize(
    ("select_on", "members"), [("folds", {FIRST.hash, SECOND.hash}), ("validation", {FIRST.hash})]
)
def test_the_folds_count_towards_the_portfolio_unless_told_otherwise(shop, contenders, select_on, members):
    contenders.add(FIRST, model(shop, (0, 1, 0), seed=0))
    contenders.add(SECOND, model(shop, (2, -0.5, 0), seed=1))
    params = parse_params({"judge": {"select_on": select_on}})
    assert assemble(contenders, [FIRST.hash, SECOND.hash], params).members.keys() == members


@pytest.fixture
def submitted(shop, contenders, tmp_path, monkeypatch):
    """Submit the best blend of some candidates, whose made-up test scores stand in for a fit."""
    made_up = {FIRST.hash: model(shop, 0.8, seed=0), SECOND.hash: model(shop, 0.8, seed=1)}
    for known in (FIRST, SECOND):
        contenders.add(known, made_up[known.hash])

    def fit(orders):
        return [
            Fitted({"test": made_up[order.candidate.hash]["test"]}, curve=[], findings=[], shared={})
            for order in orders
        ]

    def submit_blend(*members, **settings):
        params = parse_params({"finalize": settings, "judge": {"max_jump": 1}})
        portfolio = assemble(contenders, [member.hash for member in members], params)
        return finalize.submit(contenders, portfolio, params, tmp_path)

    monkeypatch.setattr(contenders, "fit", fit)
    return submit_blend


def test_a_second_submission_gets_no_test_figures_until_a_further_look_is_asked_for(submitted):
    assert submitted(FIRST).look == 1

    sealed = submitted(SECOND)
    assert (sealed.look, sealed.shown(), sealed.gains) == (None, "sealed", {})
    assert all(row.test is None for row in (sealed.final, sealed.baseline, *sealed.others.values()))

    further = submitted(SECOND, further_look=True)
    assert further.shown().endswith("(further look, number 2)")


def test_the_final_validation_figure_is_the_cross_validated_one(submitted):
    result = submitted(FIRST, SECOND)
    assert result.final.valid == result.portfolio.cross_validated != result.portfolio.in_sample
    assert result.final.shift == result.final.test["primary"] - result.final.valid["primary"]
