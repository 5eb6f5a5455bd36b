"""With feedback a submission holds traces of test outcomes, so the look comes before any is read."""

import numpy as np
import pytest

from frozen.baselines import baselines, trees
from frozen.data.dataset.ablation import FEEDBACK
from frozen.data.dataset.dataset import Dataset
from frozen.errors import AssayError
from frozen.experiment import Experimenter
from frozen.finalize.finalize import finalize
from frozen.judge.looks import looks
from frozen.params import Runner, parse_params
from frozen.records.status import Status
from frozen.training.queue import Queue
from tests.candidates import candidate, predictions_of
from tests.fresh_log import fresh_log, frozen

FORMULA = "rate(session & style)"
FRESH = candidate(
    fit=f'ctx.formulas({{"visit": ctx.param("formula", "{FORMULA}")}})',
    score='x["score"] = x["score"] + 9 * rows["visit"].fillna(0).to_numpy()',
)
PARAMS = parse_params({"runner": {"seeds": 2}, "judge": {"max_jump": 1}})


def experimenter_on(data, folder):
    baselines.save_all(Queue(data, Runner()), folder / "baseline")
    found = Experimenter(data, PARAMS.runner, folder / "baseline")
    for each in (FRESH, candidate()):
        found.saved.add(each, {})
    return found


@pytest.mark.slow
def test_the_feed_follows_the_look_and_no_submission_is_written_without_one(tmp_path, monkeypatch):
    monkeypatch.setenv("ASSAY_HOME", str(tmp_path))
    experimenter, feed = experimenter_on(frozen(tmp_path / "log"), tmp_path), Dataset.feed

    def watched(data, window):
        assert window != "test" or (tmp_path / looks.LOOKS).exists()
        return feed(data, window)

    def submit(member, out):
        return finalize(
            experimenter, experimenter.choose_portfolio([member.hash], PARAMS), PARAMS, tmp_path / out
        )

    monkeypatch.setattr(Dataset, "feed", watched)
    final = submit(FRESH, "first")
    assert final.look == 1 and final.feedback_gain.low > 0
    assert final.without_feedback["fm_mean"].gain == pytest.approx(
        final.gains["fm_mean"].gain - final.feedback_gain.gain, abs=1e-5
    )
    assert (submit(FRESH, "again").look, (tmp_path / "again/submission.csv").exists()) == (1, True)

    with pytest.raises(AssayError, match="none is written without a look"):
        submit(candidate(), "other")
    assert not (tmp_path / "other/submission.csv").exists()


def test_a_formula_that_is_a_no_op_for_lack_of_feedback_says_so(tmp_path, monkeypatch):
    monkeypatch.setenv("ASSAY_HOME", str(tmp_path))
    experimenter = experimenter_on(frozen(tmp_path / "log", fresh_log(100), feedback=None), tmp_path)
    params = parse_params({"model": {"formula": FORMULA}, "judge": {"control": candidate().hash}})
    predictions = predictions_of(experimenter, FRESH, ["valid"])
    result = experimenter.judge(FRESH, predictions, Status(candidate=FRESH.hash, sandbox="test"), params)
    assert result.verdict == "no-op" and "no `feedback`" in result.reason


def test_the_rivals_trees_are_fresh_where_the_run_is_and_then_beat_popularity(tmp_path):
    data = frozen(tmp_path)
    fresh, stale = (trees.plain_trees(data, "valid", without) for without in (None, FEEDBACK))
    scores = [each["valid"].scores for each in (fresh, stale, baselines.popularity(data, "valid"))]
    with_feed, without, popular = (data.lists("valid").evaluate(each).primary for each in scores)
    assert with_feed > max(without, popular) + 0.05 and np.isclose(without, popular, atol=0.04)
