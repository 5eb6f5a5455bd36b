import dataclasses

import numpy as np
import pytest

from frozen.judge.compare import verdict
from frozen.records.comparison import needed_to_confirm
from frozen.refusal import Verdict
from frozen.scoring.bootstrap import MAX_UNITS, compare
from frozen.scoring.measure import measure, paired, standard_error
from frozen.scoring.metrics import Lists
from frozen.scoring.prediction import Prediction
from tests.agent.record.ledgers import comparison


def window(seed, users=600):
    """Lists, and a maker of models that see the truth through noise."""
    rng = np.random.default_rng(seed)
    truth = rng.normal(size=users * 6)
    lists = Lists(np.repeat(np.arange(users), 6), rng.logistic(size=len(truth)) < truth)

    def model(noise, jitter=0.0):
        seeds = truth + noise * rng.normal(size=len(truth)) + jitter * rng.normal(size=(3, len(truth)))
        return measure(lists, Prediction(seeds, seeds.mean(axis=0)))

    return model


def gain_of(ours, theirs):
    return compare(ours, {"control": theirs})["control"]


def test_the_same_inputs_give_the_same_answer():
    model = window(0)
    ours, theirs = {"valid": model(0.5, 0.2)}, {"valid": model(1.5)}
    found = gain_of(ours, theirs)
    assert found == gain_of(ours, theirs)
    assert found.gain == pytest.approx(ours["valid"].primary - theirs["valid"].primary, abs=1e-6)
    assert 0 < found.low < found.gain < found.high
    assert verdict.decide(found) == "confirmed"
    assert verdict.decide(gain_of(theirs, ours)) == "worse"


def test_the_interval_has_the_width_of_real_sampling_noise():
    pairs = [(model(1), model(1)) for model in map(window, range(150))]
    spread = np.std([a.primary - b.primary for a, b in pairs])
    a, b = pairs[0]
    assert gain_of({"valid": a}, {"valid": b}).se == pytest.approx(spread, rel=0.2)
    assert standard_error(paired(a, b)) == pytest.approx(spread, rel=0.2)


def test_the_interval_is_a_95_percent_one():
    model = window(0)
    found = gain_of({"valid": model(1)}, {"valid": model(1)})
    assert found.high - found.low == pytest.approx(2 * 1.96 * found.se, rel=0.05)


def test_the_same_users_in_two_windows_are_not_twice_the_evidence():
    model = window(0)
    a, b = model(1), model(1)
    twice = gain_of({"fold1": a, "valid": a}, {"fold1": b, "valid": b})
    assert twice.se == pytest.approx(gain_of({"valid": a}, {"valid": b}).se, abs=1e-6)


def test_a_window_counts_by_its_information():
    small, large = window(0, 100), window(1, 900)
    found = gain_of({"fold1": small(0), "valid": large(1)}, {"fold1": small(3), "valid": large(1)})
    share = (found.gain - found.windows["valid"]) / (found.windows["fold1"] - found.windows["valid"])
    assert share == pytest.approx(0.1, abs=0.02)


def test_seed_noise_widens_the_interval():
    model = window(0)
    noisy, other = model(1, 2), model(1)
    steady = type(noisy)(noisy.users, noisy.sums)
    wide, narrow = (gain_of({"valid": side}, {"valid": other}).se for side in (noisy, steady))
    assert wide**2 - narrow**2 == pytest.approx(noisy.seed_variance, rel=0.35)


def test_the_controls_seed_noise_counts_as_much_as_ours():
    model = window(0)
    noisy, steady = {"valid": model(1, 6)}, {"valid": model(1)}
    assert gain_of(steady, noisy).se == pytest.approx(gain_of(noisy, steady).se, rel=0.03)


@pytest.mark.parametrize(
    ("p_gain", "expected"),
    [
        (0.99, Verdict.CONFIRMED),
        (0.9895, Verdict.PROMISING),
        (0.80, Verdict.PROMISING),
        (0.7995, Verdict.INCONCLUSIVE),
        (0.0505, Verdict.INCONCLUSIVE),
        (0.05, Verdict.WORSE),
    ],
)
def test_each_verdict_starts_at_its_documented_probability(p_gain, expected):
    assert verdict.decide(comparison((p_gain - 0.5) / 100).model_copy(update={"p_gain": p_gain})) is expected


def test_all_verdicts_together_spend_at_most_five_percent():
    assert 0.049 < sum(1 - needed_to_confirm(tries) for tries in range(1, 10_000)) < 0.05


def test_many_users_in_buckets_give_the_same_standard_error():
    model = window(0, users=3 * MAX_UNITS)
    ours, theirs = model(1), model(1)
    found = gain_of({"valid": ours}, {"valid": theirs})
    assert found.se == pytest.approx(standard_error(paired(ours, theirs)), rel=0.05)


def test_half_of_the_windows_are_not_most_of_them():
    split = comparison(0.004).model_copy(update={"windows": {"fold1": -1e-4, "valid": 0.01}})
    assert verdict.decide(split) is Verdict.PROMISING


def test_a_sure_gain_that_most_windows_lack_is_not_confirmed():
    lopsided = comparison(0.004).model_copy(
        update={"windows": {"fold1": -1e-4, "fold2": -1e-4, "valid": 0.01}}
    )
    assert verdict.decide(lopsided) == "promising"


def test_transfer_charges_half_of_each_error():
    steady = comparison(0.004, se=0.001)
    assert verdict.transfer(steady) == 0.0035
    assert verdict.transfer(steady.model_copy(update={"instability": 0.002})) == 0.0025


def test_a_gain_of_exactly_zero_is_never_promising():
    model = window(0)
    same = {"valid": model(1)}
    assert verdict.decide(gain_of(same, same)) is Verdict.INCONCLUSIVE
    assert verdict.decide(comparison(0).model_copy(update={"p_gain": 1})) is Verdict.INCONCLUSIVE


@pytest.mark.parametrize(("changed", "expected"), [(4, "inconclusive"), (5, "promising"), (40, "confirmed")])
def test_a_few_changed_lists_among_thousands_confirm_nothing(changed, expected):
    label = np.tile([1, 0, 0, 0], 8000)
    lists = Lists(np.repeat(np.arange(8000), 4), label)
    before = np.tile([0.0, 1, 2, 3], 8000)
    after = before + 9 * label * (lists.user < changed)
    ours, theirs = ({"valid": measure(lists, Prediction(scores[None]))} for scores in (after, before))
    assert verdict.decide(gain_of(ours, theirs)) == expected


@pytest.mark.slow
@pytest.mark.parametrize("users", [1, 3, 10, 25])
def test_with_few_users_noise_is_seldom_confirmed_and_the_interval_holds(users):
    found = [
        gain_of({"valid": model(1)}, {"valid": model(1)}) for model in map(window, range(200), [users] * 200)
    ]
    assert sum(verdict.decide(each) == "confirmed" for each in found) <= 4
    assert np.mean([each.low <= 0 <= each.high for each in found]) >= 0.92


def test_a_window_with_less_history_counts_for_less():
    model = window(0)
    ours, theirs = model(0), model(3)
    early = dataclasses.replace(ours, relevance=0.25)
    found = gain_of({"fold1": early, "valid": theirs}, {"fold1": theirs, "valid": theirs})
    assert found.gain == pytest.approx(0.2 * found.windows["fold1"], abs=1e-6)


@pytest.mark.parametrize(
    ("prediction", "expected"),
    [
        ("primary on all up by 0.001", True),
        ("GAUC on all up by 0.003", True),
        ("GAUC on all up by 0.004", False),
        ("nDCG on all down by 0.001", False),
        ("primary on no such slice up by 0.001", None),
        (None, None),
    ],
)
def test_a_prediction_is_judged_by_the_interval(prediction, expected):
    assert verdict.came_true(prediction, comparison(0.002), {}) is expected


def test_a_prediction_that_the_interval_neither_bears_out_nor_rules_out_has_no_answer():
    assert verdict.came_true("primary on all up by 0.001", comparison(0.0005), {}) is None


@pytest.mark.parametrize(("users", "is_jump"), [(20, False), (600, True)])
def test_a_large_gain_is_a_jump_only_beyond_the_noise(users, is_jump):
    model = window(0, users)
    ours, best_known = model(0), model(6)
    assert ours.primary - best_known.primary > 0.25 * (1 - best_known.primary)
    assert bool(verdict.is_jump(ours, best_known, oracle=1, share=0.25)) is is_jump
