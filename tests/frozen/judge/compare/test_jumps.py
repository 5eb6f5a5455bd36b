"""Real fits on a log where one honest column decides nearly everything."""

import shutil

import pytest

from frozen.baselines import baselines
from frozen.errors import AssayError
from frozen.experiment import Experimenter
from frozen.finalize.finalize import finalize
from frozen.params import Runner, parse_params
from frozen.records.status import Status
from frozen.scoring.prediction import Prediction
from frozen.training import candidate_store
from frozen.training.queue import Queue
from tests import known_logs
from tests.candidates import candidate, predictions_of

pytestmark = pytest.mark.slow
NEARBY = candidate(score='x["score"] = x["score"] - rows["distance"].to_numpy()')
WINDOWS = ["fold1", "valid"]


@pytest.fixture(scope="module")
def frozen(tmp_path_factory):
    folder = tmp_path_factory.mktemp("strong")
    data = known_logs.frozen(folder, *known_logs.strong_column())
    baselines.save_all(Queue(data, Runner()), folder / "baseline")
    return data, folder / "baseline"


@pytest.fixture
def experimenter(frozen, tmp_path, monkeypatch):
    monkeypatch.setenv("ASSAY_HOME", str(tmp_path))
    data, baseline = frozen
    monkeypatch.setattr(data.manifest, "suspects", [])  # as for a column that only a model can read
    monkeypatch.setattr(data.manifest, "notices", [])
    candidate_store.add(NEARBY)
    return Experimenter(data, Runner(seeds=2), baseline)


def judged(experimenter, which, predictions):
    return experimenter.judge(
        which, predictions, Status(candidate=which.hash, sandbox="test"), parse_params({})
    )


def test_a_jump_that_a_column_carries_is_named_and_submitted_with_and_without_it(experimenter, tmp_path):
    result = judged(experimenter, NEARBY, predictions_of(experimenter, NEARBY, WINDOWS))
    assert result.verdict == "confirmed" and "Column 'distance' carries" in result.notices[0]

    params = parse_params({})
    final = finalize(experimenter, experimenter.choose_portfolio([NEARBY.hash], params), params, tmp_path)
    assert final.notices == result.notices
    assert final.gains["fm_mean"].low > 0.2 > 0.05 > abs(final.without["distance"]["fm_mean"].gain)


def test_the_leading_result_has_no_suspect_in_the_portfolio_or_in_any_rival(tmp_path, monkeypatch):
    monkeypatch.setenv("ASSAY_HOME", str(tmp_path))
    log, _ = known_logs.strong_column()
    keys = {"context": {"distance": "number", "miles": "number"}, "guardrails": ["stayed"]}
    keys["baseline_fields"] = ["user_id", "item_id", "miles"]
    data = known_logs.frozen(tmp_path, log.assign(miles=log["distance"] / 1.6, stayed=log["clicked"]), keys)
    baselines.save_all(Queue(data, Runner()), tmp_path / "baseline")
    both = candidate(score='x["score"] = x["score"] - (rows["distance"] + rows["miles"]).to_numpy()')
    candidate_store.add(both)
    experimenter = Experimenter(data, Runner(seeds=2), tmp_path / "baseline")

    params = parse_params({"finalize": {"reference": [both.hash]}})
    final = finalize(experimenter, experimenter.choose_portfolio([both.hash], params), params, tmp_path)
    leading = final.without_suspects
    assert final.decision.advice == "check" and set(final.suspects) == {"distance", "miles"}
    assert final.without == dict.fromkeys(final.suspects, leading.gains)
    assert "reference" in final.gains and "reference" not in leading.gains
    assert all(row.test["GAUC"] < 0.6 for row in (leading.final, *leading.others.values()))
    assert all(
        row.test["GAUC"] > 0.8 for row in (final.final, final.others["trees"], final.others["fm_mean"])
    )
    assert leading.guardrails["stayed"].low < 0 < leading.guardrails["stayed"].high


def test_a_trusted_column_raises_no_notice(experimenter, monkeypatch):
    monkeypatch.setattr(experimenter.data.manifest, "trusted", ["distance"])
    result = judged(experimenter, NEARBY, predictions_of(experimenter, NEARBY, WINDOWS))
    assert (result.verdict, result.notices) == ("confirmed", [])


def test_a_quarantine_outlasts_the_cache_and_does_not_stop_the_submission(experimenter, tmp_path):
    suspect = candidate()
    labels = {window: experimenter.data.truth(window).label.astype(float) for window in WINDOWS}
    result = judged(
        experimenter, suspect, {name: Prediction(each[None], each) for name, each in labels.items()}
    )
    assert result.quarantined

    shutil.rmtree(tmp_path / ".assay")
    with pytest.raises(AssayError, match="is quarantined"):
        predictions_of(experimenter, suspect, ["valid"])

    params = parse_params({"finalize": {"reference": [suspect.hash]}, "judge": {"max_jump": 1}})
    final = finalize(experimenter, experimenter.choose_portfolio([NEARBY.hash], params), params, tmp_path)
    assert (final.look, final.dropped) == (1, {suspect.hash: "it is quarantined"})
