"""A race drops only a candidate that was entered for it, and that is surely far behind."""

import pytest

from frozen.experiment import Experimenter
from frozen.params import Judge, Runner
from frozen.refusal import Refused, Verdict
from frozen.training import candidate_store
from tests.candidates import SHELVES, candidate

BACKWARDS = candidate(score='x["score"] = -x["score"]')


@pytest.fixture
def race(shop, tmp_path, monkeypatch):
    monkeypatch.setenv("ASSAY_HOME", str(tmp_path))
    candidate_store.add(SHELVES)

    def race(which, entered=None):
        Experimenter(shop, Runner()).race(which, Judge(control=SHELVES.hash, race=(entered or which).hash))
        return "goes on"

    return race


def test_a_candidate_that_is_far_behind_is_dropped(race):
    with pytest.raises(Refused, match=f"users it is 0.[0-9]+ behind {SHELVES.hash}") as refused:
        race(BACKWARDS)
    assert refused.value.refusal.verdict is Verdict.DROPPED


def test_one_that_is_about_level_or_fails_on_the_sample_goes_on(race):
    level = SHELVES.model_copy(
        update={"blocks": SHELVES.blocks | {"combine": BACKWARDS.blocks["combine"] + "#"}}
    )
    assert race(level) == race(candidate(fit="1 / 0")) == "goes on"


def test_an_edit_of_an_entered_candidate_is_never_dropped(race):
    assert race(BACKWARDS, entered=candidate()) == "goes on"
