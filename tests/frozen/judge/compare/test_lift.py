"""The lift on frozen logs that were declared wrongly, or that break what it assumes."""

import numpy as np
import pytest
from scipy.special import expit

from frozen.contracts import SEEN
from frozen.finalize import measure
from frozen.judge.compare import lift
from frozen.judge.predictions import SavedPredictions
from frozen.params import BASELINE, POPULARITY, Runner
from frozen.records.comparison import Lift
from frozen.scoring.lift import allow_for_rare_amounts
from frozen.scoring.prediction import Prediction
from frozen.training.score_files import save_predictions
from tests import known_logs
from tests import ranked_log as simulated

LOG, CHANCE = simulated.ranked_log(5000, shuffled=0.3)
LOG = LOG.assign(chance=CHANCE, rank=LOG.groupby("request")["production"].rank(ascending=False))
VALID_START, TEST_START = 1_709_942_400, 1_710_115_200
VALID = LOG[LOG["shown_at"].between(VALID_START, TEST_START - 1)]


def frozen(folder, log, **keys):
    keys = simulated.KEYS | {"context": {"chance": "number", "production": "number"}} | keys
    data = known_logs.frozen(folder, log, {key: value for key, value in keys.items() if value})
    return SavedPredictions(data, Runner(), folder)


def scores(saved, column, window="valid"):
    return {window: Prediction(saved.data.rows(window)[column].to_numpy()[None])}


def lift_of(saved, column, window="valid"):
    return lift.lifts(saved, scores(saved, column, window)).get("incumbent")


def test_production_has_no_lift_over_its_own_rank_and_no_test_is_sized_from_none(tmp_path):
    saved = frozen(tmp_path, LOG, incumbent="rank")
    for window in ("valid", "test"):
        assert lift_of(saved, "production", window) == Lift(estimate=0, low=0, high=0, requests=None)
    assert "it is read as a rank" in " ".join(saved.data.manifest.notices)


def test_an_incumbent_that_changes_its_meaning_gives_the_same_lift(tmp_path):
    third = LOG["request"] * 3 // 5000
    changing = np.select([third == 0, third == 1], [LOG["production"], LOG["rank"]], expit(LOG["production"]))
    found = lift_of(frozen(tmp_path, LOG.assign(old=changing), incumbent="old", shuffled=None), "chance")
    assert 0 < found.low < simulated.true_lift(VALID, CHANCE, VALID["chance"]) < found.high
    assert found.requests


def test_the_lift_and_the_guardrails_are_about_the_whole_value(tmp_path):
    rng = np.random.default_rng(0)
    is_dear = LOG["rank"].eq(1) & (rng.random(len(LOG)) < 0.018)
    log = LOG.assign(revenue=LOG["clicked"] * np.where(is_dear, 400, 1), chance=CHANCE.mask(is_dear, 0))
    saved = frozen(tmp_path, log, value="revenue", guardrails=["revenue"])
    assert is_dear[log["clicked"] == 1].mean() < 0.01

    found = lift_of(saved, "chance")
    assert found.estimate < -0.1
    assert lift.guardrails(saved, scores(saved, "chance"))["revenue"].estimate == found.estimate


def test_a_window_with_no_large_sale_is_as_unsure_as_such_sales_are_large():
    sure, amounts = Lift(estimate=0.1, low=0.07, high=0.13), np.ones(100)
    assert allow_for_rare_amounts(sure, amounts, np.ones(300)) == sure
    wider = allow_for_rare_amounts(sure, amounts, np.append(np.ones(300), 200))
    assert (wider.low, wider.high) == pytest.approx((-0.301, 0.501), abs=0.001)


def test_a_policys_propensity_weighs_neither_the_judges_rows_nor_historys(tmp_path):
    log = LOG.assign(policy=0.05 + 0.7 * (LOG["rank"] == LOG["slot"]))
    saved = frozen(tmp_path, log, propensity="policy", shuffled=None)
    found = lift_of(saved, "chance")
    assert found.low < simulated.true_lift(VALID, CHANCE, VALID["chance"]) < found.high

    history = saved.data.history("valid").to_pandas()
    assert (history.groupby("slot")[SEEN].nunique() == 1).all()
    assert "'policy' is not used" in " ".join(saved.data.manifest.notices)


def test_lists_that_were_kept_for_their_click_give_a_lift_and_size_no_test(tmp_path):
    found = lift_of(frozen(tmp_path, LOG[LOG.groupby("request")["clicked"].transform("any")]), "chance")
    assert 0 < found.low < simulated.true_lift(VALID, CHANCE, VALID["chance"]) < found.high
    assert found.requests is None


def rivals(saved, window):
    for name in (BASELINE, POPULARITY):
        save_predictions(saved.data.path.parent / name, scores(saved, "chance", window))
    return measure.rivals(saved, [window])


@pytest.mark.parametrize(
    ("log", "keys", "cause"),
    [
        (LOG.drop(columns=["slot", "rank"]), {"position": None, "shuffled": None}, "as `position`"),
        (LOG[(LOG["clicked"] == 1) | (LOG.index % 5 < 2)], {}, "gaps in `position`"),
        (LOG.assign(item_id=LOG["item_id"] * 10 + LOG["slot"]), {"shuffled": None}, "cannot tell position"),
    ],
)
def test_what_the_log_contradicts_is_withheld_with_its_cause(tmp_path, log, keys, cause):
    saved = frozen(tmp_path, log, guardrails=["margin"], **keys)
    manifest = saved.data.manifest
    assert cause in manifest.withheld and manifest.withheld in manifest.notices
    assert lift_of(saved, "chance") is None and "incumbent" not in rivals(saved, "valid")
    assert lift.guardrails(saved, scores(saved, "chance")) == {}


def test_a_fault_of_the_test_window_alone_shows_only_at_the_look(tmp_path):
    clicks_above = LOG.groupby("request")["clicked"].cumsum() - LOG["clicked"]
    has_left = (clicks_above > 0) & (LOG["shown_at"] >= TEST_START)
    saved = frozen(tmp_path, LOG.assign(clicked=LOG["clicked"] * ~has_left))
    assert not saved.data.manifest.withheld and "incumbent" in rivals(saved, "valid")
    assert "users stop after a click" in lift.notices(saved.data, ["test"])[-1]
    assert lift_of(saved, "chance", "test") is None and "incumbent" not in rivals(saved, "test")
