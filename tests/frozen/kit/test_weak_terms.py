import numpy as np
import pandas as pd
import pytest

from frozen import kit
from frozen.kit.discovery import weak_terms
from frozen.kit.discovery.residuals import BinnedFeature
from frozen.kit.discovery.terms import Curves


def log_with(logit, rng):
    request = np.arange(len(logit)) // 8
    label = (rng.logistic(size=len(logit)) < logit).astype(int)
    return pd.DataFrame(
        {
            "user": 1 + request % 300,
            "group": 1 + request,
            "time": request,
            "day": request // 400,
            "label": label,
        }
    )


@pytest.fixture(scope="module")
def planted():
    rng = np.random.default_rng(0)
    x = {f"{kind} {number}": rng.normal(size=40_000) for kind in ("real", "noise") for number in range(12)}
    logit = 0.06 * sum(values for name, values in x.items() if "real" in name)
    return x, logit, log_with(logit, rng)


def test_slopes_too_weak_to_see_alone_add_up(planted):
    x, logit, log = planted
    fitted = kit.WeakTerms.on_top_of(np.zeros(len(log)), x, log)
    assert np.corrcoef(fitted(x), logit)[0, 1] > 0.9
    assert 0.5 < fitted(x).std() / logit.std() < 1


def test_what_the_score_has_already_is_not_fitted_again(planted):
    x, logit, log = planted
    assert kit.WeakTerms.on_top_of(logit, x, log)(x).std() < 0.25 * logit.std()


def test_the_choice_takes_the_real_slopes_and_none_that_is_constant_in_a_list(planted):
    x, _, log = planted
    x = x | {"of the list": log.groupby("group")["label"].transform("mean").to_numpy()}
    bins = {name: BinnedFeature.of(values) for name, values in x.items()}
    residuals = kit.Residuals.of(log, np.zeros(len(log)))
    assert {name.split()[0] for name in weak_terms.choose(bins, residuals, 11)} == {"real"}
    assert "of the list" not in weak_terms.choose(bins, residuals, 25)
    assert weak_terms.choose({}, residuals, 5) == []


def test_a_missing_or_constant_number_adds_nothing(planted):
    x, _, log = planted
    odd = {"empty": np.full(len(log), np.nan), "constant": np.ones(len(log)), "real 0": x["real 0"]}
    fitted = kit.WeakTerms.on_top_of(np.zeros(len(log)), odd, log)
    assert fitted({name: np.array([np.nan]) for name in odd} | {"constant": np.array([7.0])}) == [0]


def test_a_count_that_has_decayed_to_almost_nothing_gives_finite_scores():
    rng = np.random.default_rng(0)
    decayed = {"count": np.exp2(-(rng.uniform(0, 1075, 8000) ** 0.1) * 1075**0.9)}
    log, zeros = log_with(np.log2(decayed["count"] + 5e-324) / 30 + 33, rng), np.zeros(8000)
    for fitted in (Curves(decayed, log, zeros), kit.WeakTerms.on_top_of(zeros, decayed, log)):
        assert np.abs(fitted(decayed)).max() < 5
