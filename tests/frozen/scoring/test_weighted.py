import numpy as np
import pandas as pd
import pytest

from frozen.scoring import curve_fit
from frozen.scoring.bootstrap import compare
from frozen.scoring.curve import seen_at, step_of
from frozen.scoring.lift import lift, requests_to_see
from frozen.scoring.measure import measure
from frozen.scoring.metrics import Lists
from frozen.scoring.prediction import Prediction
from frozen.scoring.slates import ShownLists
from frozen.scoring.weighted import Slots, WeightedLists
from tests.ranked_log import SEEN, ranked_log, true_lift

LOG, CHANCE = ranked_log(8000)
NAMES = {"request": "group", "item_id": "item", "slot": "position", "clicked": "label"}
NAMES |= {"is_random": "shuffled", "production": "incumbent"}


def arrays(log, *left_out):
    return ShownLists(
        {name: log[header].to_numpy() for header, name in NAMES.items() if name not in left_out}
    )


def weighted(log, slots):
    user, label, group = (log[name].to_numpy() for name in ("user_id", "clicked", "request"))
    return WeightedLists(user, label, group, label.astype(float), slots)


KNOWN = weighted(LOG, Slots(LOG["seen"].to_numpy(), LOG["slot"].to_numpy()))


@pytest.mark.parametrize(
    ("left_out", "method"),
    [((), "shuffled lists"), (("shuffled",), "same items, given the incumbent's score")],
)
def test_a_curve_that_rises_again_is_found(left_out, method):
    found = curve_fit.estimate(arrays(LOG, *left_out))
    assert found.method == method
    assert [step.first for step in found.steps] == [1, 2, 3, 4, 5, 6]
    assert sum(step.low <= truth <= step.high for step, truth in zip(found.steps, SEEN, strict=True)) >= 5
    assert found.steps[5].seen > found.steps[4].seen


def test_items_that_never_move_give_no_curve():
    log, _ = ranked_log(shuffled=0)
    assert curve_fit.estimate(arrays(log.assign(item_id=log["item_id"] * 10 + log["slot"]))) is None


def test_the_corrected_metric_is_its_definition_and_the_plain_one_stays_beside_it():
    scores = np.random.default_rng(0).normal(size=len(LOG))
    new = pd.Series(scores).groupby(LOG["request"]).rank(ascending=False).astype(int) - 1
    expected = (LOG["clicked"] * SEEN[new] / LOG["seen"]).sum() / LOG["request"].nunique()
    plain = Lists(KNOWN.user, KNOWN.label, LOG["request"].to_numpy()).evaluate(scores).summary()
    assert KNOWN.evaluate(scores).summary() == plain | {"corrected": pytest.approx(expected)}


def test_tied_scores_do_not_inherit_the_logged_order():
    logged, tied = (
        KNOWN.evaluate(scores).primary for scores in (-LOG["slot"].to_numpy(), np.zeros(len(LOG)))
    )
    assert logged == pytest.approx(LOG["clicked"].sum() / LOG["request"].nunique())
    assert tied < 0.97 * logged


def test_the_lift_covers_the_truth_and_an_estimated_curve_widens_it():
    found = curve_fit.estimate(arrays(LOG[:12_000]))
    position = LOG["slot"].to_numpy()
    estimated = weighted(
        LOG, Slots(seen_at(found, position), position, step_of(found, position), np.array(found.covariance))
    )
    scores = [Prediction(each.to_numpy()[None]) for each in (CHANCE, LOG["production"])]
    sides = [[{"test": measure(lists, each)} for each in scores] for lists in (KNOWN, estimated)]

    sure, unsure = (lift(*each) for each in sides)
    truth = true_lift(LOG, CHANCE, CHANCE)
    assert 0 < sure.low < truth < sure.high and unsure.low < truth < unsure.high
    sure_se, unsure_se = (compare(ours, {"x": theirs})["x"].se for ours, theirs in sides)
    assert unsure_se > 1.2 * sure_se


def test_the_traffic_for_a_test_is_the_textbooks_for_a_rate():
    label = (np.random.default_rng(0).random(40_000) < 0.2).astype(int)
    lists = np.arange(len(label))
    logged = WeightedLists(lists, label, lists, label.astype(float), Slots(np.ones(len(label)), 0 * lists))
    textbook = 2 * 2.8**2 * 0.2 * 0.8 / (0.2 * 0.1) ** 2
    assert requests_to_see(0.1, logged.evaluate(0 * lists)) == pytest.approx(textbook, rel=0.04)
