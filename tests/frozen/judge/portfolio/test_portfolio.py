import numpy as np
import pytest

from frozen.judge.portfolio.weights import select
from frozen.scoring.fusion import fuse_scores
from frozen.scoring.measure import standard_error
from frozen.scoring.metrics import Lists


def world(users=1500):
    rng = np.random.default_rng(0)
    major, minor = rng.normal(size=(2, users * 6))
    lists = Lists(np.repeat(np.arange(users), 6), rng.logistic(size=len(major)) < 1.5 * major + 0.6 * minor)
    return lists, major, minor, rng


def choose(lists, fusion="score", **scores):
    return select({"valid": lists}, {name: {"valid": values} for name, values in scores.items()}, fusion)


@pytest.mark.parametrize("fusion", ["score", "rank"])
def test_a_model_that_lost_alone_gets_in_and_noise_does_not(fusion):
    lists, major, minor, rng = world()
    found = choose(lists, fusion, strong=major, weak=1000 * minor, noise=rng.normal(size=len(major)))
    strong, weak = found.members.values()
    assert list(found.members) == ["strong", "weak"]
    assert weak.weight == pytest.approx(0.28, abs=0.05)
    assert weak.alone < strong.alone < found.cross_validated["primary"]
    assert weak.contribution == pytest.approx(found.in_sample["primary"] - strong.alone, abs=1e-6)
    assert abs(found.correlations["strong"]["weak"]) < 0.05
    fused = fuse_scores(found, {"strong": major, "weak": 1000 * minor}, lists.user)
    assert lists.evaluate(fused).primary == pytest.approx(found.in_sample["primary"], abs=1e-3)


def test_cross_validation_removes_the_optimism_of_blending_noise():
    lists, major, _, rng = world(300)
    optimism, left = [], []
    for _ in range(8):
        noise = {f"n{i}": rng.normal(size=len(major)) for i in range(12)}
        found, chance = choose(lists, **noise), lists.evaluate(0 * major).primary
        optimism.append(found.in_sample["primary"] - chance)
        left.append(found.cross_validated["primary"] - chance)
    assert np.mean(optimism) > 0.012 > 0.006 > abs(np.mean(left))


def test_of_eight_useful_models_six_are_kept():
    lists, major, _, rng = world()
    views = {f"view{i}": major + 2 * rng.normal(size=len(major)) for i in range(8)}
    assert len(choose(lists, **views).members) == 6


def test_one_candidate_is_its_own_portfolio():
    lists, major, *_ = world(50)
    found = choose(lists, only=major)
    assert found.members["only"].weight == 1
    assert found.cross_validated == found.in_sample == lists.evaluate(major).summary()


@pytest.mark.parametrize("users", [60, 600])
def test_ten_more_candidates_that_add_nothing_cost_less_than_a_standard_error(users):
    def offered(rng, users):
        major, minor, *noise = rng.normal(size=(13, users * 6))
        lists = Lists(
            np.repeat(np.arange(users), 6), rng.logistic(size=len(major)) < 0.6 * major + 0.3 * minor
        )
        useful = {"strong": major + 0.5 * noise.pop(), "weak": minor + 0.5 * major}
        useless = {f"n{i}": each + 2 * useful["strong"] * (i % 2) for i, each in enumerate(noise)}
        return lists, useful, useful | useless

    costs, errors = [], []
    for rng in map(np.random.default_rng, range(6)):
        (lists, *offers), (later, _, scores) = offered(rng, users), offered(rng, 3000)
        few, many = (choose(lists, **offer) for offer in offers)
        later_few, later_many = (
            later.evaluate(fuse_scores(each, scores, later.user)).primary for each in (few, many)
        )
        costs.append(later_few - later_many)
        errors.append(standard_error(lists.evaluate(offers[0]["strong"]).sums))
    assert max(costs) < min(errors)
    assert np.mean(costs) < np.mean(errors) / 4
