"""Each kind of fault in a ranked log either leaves a lift that covers the truth, or is named."""

import numpy as np
import pytest

from agent.studies import ranked
from agent.studies.lift import estimate_lift
from agent.studies.mistakes import MISTAKES, Mistake
from frozen.data.spec.columns import POSITION, PROPENSITY, SHUFFLED
from frozen.scoring.checks.faults import Fault
from frozen.scoring.slates import take

CURVE = ranked.CURVES["power law"]
USUAL = ranked.ShopSettings(ranked.by_position(CURVE), shuffled_share=0.3, error=0.9, lists=9000)
WITHHELD = {
    "The incumbent is missing on a fifth of the lists": Fault.NO_SCORE,
    "The incumbent is a shadow model": Fault.NOT_THE_ORDER,
    "The incumbent is the score before reranking": Fault.NOT_THE_ORDER,
    "The incumbent was computed with the position": Fault.SCORE_KNOWS_POSITION,
    "`position` counts from the bottom": Fault.BACKWARDS,
    "`position` was logged before the shuffle": Fault.SCORE_KNOWS_POSITION,
    "`shuffled` is inverted": Fault.NOT_THE_ORDER,
    "`group` is a session": Fault.SHARED_POSITIONS,
    "Negatives are sampled": Fault.MISSING_ROWS,
    "Lists are cut at the last click": Fault.CUT_AT_A_POSITIVE,
    "Users stop after a click": Fault.STOPPING,
    "Half of the users stop after a click": Fault.STOPPING,
    "Crawlers open the top of every list": Fault.CRAWLERS,
    "The layout changes before the test": Fault.CURVE_CHANGED,
}
SOUND = {
    "as it is": lambda rows, _: rows,
    "with a true propensity": lambda rows, _: rows | {PROPENSITY: CURVE[rows[POSITION] - 1]},
    "with no shuffled flag": lambda rows, _: {name: rows[name] for name in rows if name != SHUFFLED},
    "with an ad in every third slot": lambda rows, _: rows | {POSITION: rows[POSITION] * 3 // 2},
    "with a few rows lost": lambda rows, rng: take(rows, rng.random(len(rows["label"])) > 0.02),
    "with a rounded score": lambda rows, _: rows | {"incumbent": rows["incumbent"].round(1)},
    "with a handful of users": lambda rows, _: rows | {"user": rows["user"] % 40},
}


def assert_covers(trial):
    assert not isinstance(trial.answer, Fault), trial.answer
    assert trial.answer.low < trial.truth < trial.answer.high


@pytest.mark.parametrize("name", MISTAKES)
def test_a_fault_is_corrected_or_named(name):
    trial = estimate_lift(MISTAKES[name].simulate(np.random.default_rng(0), USUAL))
    if name in WITHHELD:
        assert trial.answer is WITHHELD[name]
    else:
        assert_covers(trial)


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_log_keeps_its_lift(name):
    assert_covers(estimate_lift(Mistake(logging=SOUND[name]).simulate(np.random.default_rng(0), USUAL)))
