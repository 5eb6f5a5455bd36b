"""The latent taste, on a log where it is planted by the items' series."""

import numpy as np
import pandas as pd
import pytest

from frozen import kit
from frozen.kit.discovery.factors import LatentTaste

RNG = np.random.default_rng(0)
SERIES = RNG.integers(1, 31, 401)
TASTE, STYLE = RNG.normal(size=(151, 2)), RNG.normal(size=(31, 2))
USER, ITEM = np.repeat(RNG.integers(1, 151, 2000), 6), RNG.integers(1, 400, 12_000)
PLANTED = (TASTE[USER] * STYLE[SERIES[ITEM]]).sum(axis=1)
LOG = pd.DataFrame({"user": USER, "item": ITEM, "group": np.arange(12_000) // 6})
LOG = LOG.assign(time=LOG.group * 600_000, day=LOG.group // 144)
LOG["label"] = (RNG.logistic(size=len(LOG)) < PLANTED).astype(int)


def codes(user, item):
    return {"user": user[:, None], "item": item[:, None], "series": SERIES[item][:, None]}


def fit(log, outcome=None):
    nothing = np.zeros(len(log))
    return LatentTaste.of(codes(USER, ITEM), ["series"], log, nothing, nothing, outcome)


def accuracy(taste):
    last = kit.stretches(LOG) == 5
    return np.corrcoef(taste.held_out[last], PLANTED[last])[0, 1]


@pytest.fixture(scope="module")
def taste():
    return fit(LOG)


def test_it_recovers_the_taste_and_the_first_stretch_has_none(taste):
    assert accuracy(taste) > 0.8
    assert not taste.held_out[kit.stretches(LOG) == 0].any()


def test_a_new_item_takes_after_its_series_and_a_new_user_has_no_taste(taste):
    users, new = np.arange(1, 151), np.full(150, 400)
    assert np.corrcoef(taste(codes(users, new)), TASTE[users] @ STYLE[SERIES[400]])[0, 1] > 0.7
    assert not taste(codes(0 * users, users)).any()


def test_a_graded_outcome_sharpens_it(taste):
    watched = LOG.label.to_numpy() * (5 + PLANTED + np.random.default_rng(1).normal(size=len(LOG)))
    assert accuracy(fit(LOG, watched)) > accuracy(taste) + 0.01


def test_there_is_none_on_shuffled_labels():
    assert fit(LOG.assign(label=np.random.default_rng(1).permutation(LOG.label))) is None
