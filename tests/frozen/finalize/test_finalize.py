"""The judge, the ensemble and the submission on made-up predictions, so that nothing is trained."""

import numpy as np
import pytest

from agent.library import adopt
from frozen.data.dataset.dataset import Dataset
from frozen.data.freeze.freeze import freeze
from frozen.data.spec.spec import load_spec
from frozen.errors import AssayError
from frozen.experiment import Experimenter
from frozen.files import sha256_file
from frozen.finalize import finalize, previous
from frozen.judge.compare.slices import by_slice
from frozen.judge.looks import looks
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
def experimenter(shop, tmp_path, monkeypatch):
    monkeypatch.setenv("ASSAY_HOME", str(tmp_path))
    save_predictions(tmp_path / BASELINE, model(shop, 0.5, seed=100))
    save_predictions(tmp_path / POPULARITY, model(shop, 0.2, seed=101))
    return Experimenter(shop, Runner(seeds=2), tmp_path)


def judged(experimenter, predictions, which=FIRST, **settings):
    status = Status(candidate=which.hash, sandbox="test")
    return experimenter.judge(which, predictions, status, parse_params({"judge": settings}))


def test_only_shipped_code_may_close_half_the_headroom(shop, experimenter):
    leap = model(shop, 1.3, seed=0)
    assert judged(experimenter, leap, adopt("linear")).verdict is Verdict.CONFIRMED
    assert judged(experimenter, leap, FIRST).quarantined


def test_a_champion_is_chosen_on_its_gain_over_the_baseline_and_not_over_its_control(shop, experimenter):
    experimenter.saved.add(SECOND, model(shop, 1.2, seed=1))
    result = judged(experimenter, model(shop, 0.9, seed=0), control=SECOND.hash)

    over_baseline = result.against[BASELINE]
    assert result.against["control"].gain < 0 < result.transfer
    assert result.transfer == pytest.approx(
        over_baseline.gain - (over_baseline.instability + over_baseline.se) / 2, abs=1e-6
    )


def test_a_child_that_beats_a_weak_parent_is_also_measured_against_the_champion(shop, experimenter):
    champion = candidate(prior="3")
    experimenter.saved.add(SECOND, model(shop, 0.1, seed=1))
    experimenter.saved.add(champion, model(shop, 0.9, seed=2))
    result = judged(experimenter, model(shop, 0.6, seed=0), control=SECOND.hash, champion=champion.hash)
    assert result.verdict is Verdict.CONFIRMED
    assert result.metrics()["over_champion"] == result.against["champion"].gain < 0


def test_other_scores_in_the_controls_order_are_a_no_op(shop, experimenter):
    control = experimenter.saved.read(BASELINE, list(WINDOWS))
    doubled = {window: Prediction(2 * each.seeds, 2 * each.scores) for window, each in control.items()}
    result = judged(experimenter, doubled)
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
def test_the_folds_count_towards_the_portfolio_unless_told_otherwise(shop, experimenter, select_on, members):
    experimenter.saved.add(FIRST, model(shop, (0, 1, 0), seed=0))
    experimenter.saved.add(SECOND, model(shop, (2, -0.5, 0), seed=1))
    params = parse_params({"judge": {"select_on": select_on}})
    assert experimenter.choose_portfolio([FIRST.hash, SECOND.hash], params).members.keys() == members


@pytest.fixture
def submitted(shop, experimenter, tmp_path, monkeypatch):
    """Submit the best blend of some candidates, whose made-up test scores stand in for a fit."""
    made_up = {FIRST.hash: model(shop, 0.8, seed=0), SECOND.hash: model(shop, 0.8, seed=1)}
    for known in (FIRST, SECOND):
        experimenter.saved.add(known, made_up[known.hash])

    def fit(requests):
        return [
            Fitted({"test": made_up[request.candidate.hash]["test"]}, curve=[], findings=[])
            for request in requests
        ]

    def submit_blend(*members, **settings):
        params = parse_params({"finalize": settings, "judge": {"max_jump": 1}})
        portfolio = experimenter.choose_portfolio([member.hash for member in members], params)
        return finalize.finalize(experimenter, portfolio, params, tmp_path)

    monkeypatch.setattr(experimenter.queue, "try_fit", fit)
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


@pytest.fixture
def earlier_model(shop, tmp_path):
    """Declare an earlier model whose scores are noise, and which has not learnt from the rows in `is_new`."""

    def declare(is_new, seed=5, problem=""):
        file = tmp_path / previous.FILE
        previous.save(file, model(shop, 0, seed)["test"].scores, is_new, "2024-03-12", problem)
        return {"run": "last-week", "file": previous.FILE, "sha256": sha256_file(file)}

    return declare


def test_an_earlier_model_is_a_rival_on_the_rows_that_it_has_not_learnt_from(shop, submitted, earlier_model):
    day = shop.rows("test")["day"].to_numpy()
    is_new = day > day.min()
    result = submitted(FIRST, previous=earlier_model(is_new))
    assert result.previous == "last-week" and result.gains["previous"].low > 0
    assert f"on the {is_new.mean():.0%} of the rows that are new to both" in result.notices[-1]


def test_a_replayed_submission_scores_no_other_earlier_model(shop, submitted, earlier_model):
    every_row = np.ones(shop.manifest.windows["test"].rows, bool)
    first = submitted(FIRST, previous=earlier_model(every_row))
    assert submitted(FIRST, previous=earlier_model(every_row)).gains == first.gains

    replay = submitted(FIRST, previous=earlier_model(every_row, seed=6))
    assert replay.look == 1 and "previous" not in replay.gains
    assert "had its look without those scores" in replay.notices[-1]


@pytest.mark.parametrize(
    ("problem", "said"), [("", "leaves no list to compare"), ("it is gone", "it is gone")]
)
def test_an_earlier_model_that_cannot_be_compared_gets_a_notice(
    shop, submitted, earlier_model, problem, said
):
    no_row = np.zeros(shop.manifest.windows["test"].rows, bool)
    result = submitted(FIRST, previous=earlier_model(no_row, problem=problem))
    assert "previous" not in result.gains and said in result.notices[-1]


def test_changed_scores_of_an_earlier_model_stop_the_stage_before_the_look(
    submitted, earlier_model, tmp_path
):
    with pytest.raises(AssayError, match="is missing or has changed"):
        submitted(FIRST, previous=earlier_model(np.ones(1, bool)) | {"sha256": "0"})
    assert not (tmp_path / looks.LOOKS).exists()
