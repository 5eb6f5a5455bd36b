"""What was tried and looked at is not forgotten, here or in a clone, and verdicts allow for it."""

import shutil

import pytest

from frozen import journal
from frozen.judge.compare.verdict import decide
from frozen.judge.looks import looks, tried
from frozen.records.comparison import Comparison


def test_a_candidate_keeps_its_place_and_counts_again_with_other_columns(shop, tmp_path):
    wider = shop.manifest.model_copy(update={"digest": "other"})
    places = [tried.register(tmp_path, shop.manifest, name) for name in "aba"]
    assert [*places, tried.register(tmp_path, wider, "a")] == [1, 2, 1, 3]


def test_a_look_outlasts_a_checkout_and_reaches_a_clone(shop, tmp_path):
    home, clone = tmp_path / "home", tmp_path / "clone"
    looks.register(home, shop, "first", further_look=False)
    shutil.move(home / journal.SHARED, clone / journal.SHARED)
    for place in (home, clone):
        assert looks.register(place, shop, "second", further_look=False)[0] is None
        assert looks.register(place, shop, "second", further_look=True)[0].number == 2


def test_the_same_submission_with_another_experiment_beside_it_is_a_further_look(shop, tmp_path):
    def look(*candidates):
        return looks.register(tmp_path, shop, "same", further_look=False, candidates=candidates)[0]

    assert look("a", "b") == look("a") is not None and look("a", "c") is None


@pytest.mark.parametrize(
    ("p_gain", "errors", "most"), [(0.99, 2.3, 1), (0.9975, 2.8, 5), (1, 3.5, 25), (1, 5, 831)]
)
def test_the_more_were_tried_the_more_confirmed_takes(p_gain, errors, most):
    figures = dict.fromkeys(("low", "high", "gauc", "ndcg", "instability"), 0)
    gain = Comparison(gain=errors, se=1, p_gain=p_gain, windows={"valid": 1}, units=99, **figures)
    assert decide(gain, most) == "confirmed"
    assert decide(gain, most + 1) == "promising"
