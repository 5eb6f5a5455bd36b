import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from agent.library import adopt
from frozen import paths
from frozen.baselines import baselines
from frozen.candidate import Candidate
from frozen.data.dataset.dataset import Dataset
from frozen.data.freeze.freeze import freeze
from frozen.data.spec.spec import load_spec
from frozen.errors import AssayError
from frozen.experiment import Experimenter
from frozen.files import read_yaml
from frozen.finalize.finalize import finalize
from frozen.guard.trust import trust_in
from frozen.params import STARTING_MODEL, Runner, load_params, parse_params
from frozen.records.status import Status
from frozen.scoring.prediction import Prediction
from frozen.training import gates
from frozen.training.queue import Queue
from tests.candidates import SHELVES, candidate, predictions_of, write_shop

STAGES = read_yaml(paths.CODE / "dvc.yaml")["stages"]


def outputs(stage):
    return {
        out if isinstance(out, str) else next(iter(out))
        for out in stage.get("outs", []) + stage.get("metrics", [])
    }


@pytest.mark.parametrize("name", [name for name in STAGES if name not in ("fetch", "freeze")])
def test_a_stage_declares_the_code_files_and_params_that_it_reads(name):
    stage, source = STAGES[name], (paths.CODE / f"stages/{name}.py").read_text()
    assert "frozen/pins.json" in stage["deps"] and "stage.run(main)" in source
    used = {getattr(paths, constant) for constant in re.findall(r"paths\.([A-Z]+)", source)}
    assert {path.as_posix() for path in used if isinstance(path, Path)} <= {*stage["deps"], *outputs(stage)}
    for key in re.findall(r"\bparams\.(\w+(?:\.\w+)?)", source.partition("def main")[2]):
        if name == "baseline" and key in ("runner.jobs", "runner.memory_budget_gb"):
            continue  # these decide when its fits run, and change no score
        assert any(f"{key}.".startswith(f"{declared}.") for declared in stage["params"]), key


def test_the_starting_blocks_are_the_librarys_fm():
    assert Candidate.from_blocks(
        paths.CODE / "blocks", load_params(paths.CODE / "params.yaml").model
    ) == adopt("fm")
    assert adopt("fm").params == STARTING_MODEL


def test_a_shipped_model_passes_the_gates(shop):
    assert gates.admit(adopt("linear"), None, shop, parse_params({}).runner) == []


def test_rates_from_other_days_get_no_warning_on_a_log_with_few_rows_a_day(tmp_path):
    """The probe flips several labels, and those of one day must not move the features of another's."""
    rng, rows = np.random.default_rng(0), 2400
    columns = {
        name: rng.integers(size, size=rows)
        for name, size in (("user_id", 40), ("item_id", 40), ("clicked", 2), ("shelf", 2))
    }
    log = pd.DataFrame(columns).assign(shown_at=1_709_251_200 + np.arange(rows) * 86_400 // 3)
    split = {"valid": "-200d", "test": "-100d"}
    freeze(load_spec(write_shop(tmp_path, log, split=split, folds=None)), tmp_path / "frozen")
    gbdt = adopt("gbdt")
    edited = gbdt.model_copy(
        update={"blocks": gbdt.blocks | {"infer": gbdt.blocks["infer"] + "EDITED = True\n"}}
    )
    assert trust_in(edited).needs_probes
    assert gates.admit(edited, None, Dataset(tmp_path / "frozen"), parse_params({}).runner) == []


@pytest.fixture(scope="module")
def baseline(shop, tmp_path_factory):
    baselines.save_all(Queue(shop, Runner()), folder := tmp_path_factory.mktemp("baseline"))
    return folder


@pytest.fixture
def experimenter(shop, baseline, tmp_path, monkeypatch):
    monkeypatch.setenv("ASSAY_HOME", str(tmp_path))
    return Experimenter(shop, parse_params({"runner": {"seeds": 2}}).runner, baseline)


def judged(experimenter, predictions, **settings):
    status = Status(candidate=SHELVES.hash, sandbox="test")
    return experimenter.judge(SHELVES, predictions, status, parse_params({"judge": settings}))


def test_missing_predictions_are_recomputed_and_judged_by_slice(experimenter):
    for known in (candidate(), SHELVES):
        experimenter.saved.add(known, {})
    result = judged(
        experimenter, predictions_of(experimenter, SHELVES, ["fold1", "valid"]), control=candidate().hash
    )
    assert (result.verdict, list(result.against["control"].windows)) == ("confirmed", ["fold1", "valid"])
    assert result.slices["short lists"].gain > 0.01
    assert result.slices["shelf #1"].gain == 0


def test_an_implausible_jump_is_quarantined_until_a_person_lifts_the_limit(experimenter):
    labels = {window: experimenter.data.truth(window).label.astype(float) for window in ("fold1", "valid")}
    oracle = {window: Prediction(label[None], label) for window, label in labels.items()}
    result = judged(experimenter, oracle)
    assert (result.verdict, result.transfer, result.valid) == ("leak", None, {})
    assert result.quarantined and "quarantined" in result.reason
    with pytest.raises(AssayError, match="is quarantined"):
        predictions_of(experimenter, SHELVES, ["valid"])
    assert judged(experimenter, oracle, max_jump=1).verdict == "confirmed"


def test_a_member_that_fails_on_the_test_rows_is_dropped_and_a_replay_scores_no_new_reference(
    experimenter, tmp_path
):
    infer = "def infer(model, x, ctx):\n    assert model < 19792\n    return x['score']\n"
    train = "def train(model, loss, features, history, ctx):\n    return history['day'].max()\n"
    fragile = SHELVES.model_copy(update={"blocks": SHELVES.blocks | {"train": train, "infer": infer}})
    for known in (plain := candidate(), fragile):
        experimenter.saved.add(known, {})
    chosen = experimenter.choose_portfolio([plain.hash, fragile.hash], parse_params({}))
    assert next(iter(chosen.members)) == fragile.hash
    final = finalize(experimenter, chosen, parse_params({}), tmp_path)
    assert (list(final.portfolio.members), list(final.dropped), final.look) == (
        [plain.hash],
        [fragile.hash],
        1,
    )

    again = finalize(
        experimenter, final.portfolio, parse_params({"finalize": {"reference": [plain.hash]}}), tmp_path
    )
    assert (again.look, again.final) == (1, final.final)
    assert "reference" not in again.others


def test_a_model_that_cannot_score_validation_at_the_submission_is_dropped(experimenter, tmp_path):
    plain, broken = candidate(), candidate(score="x['score'] = x['score'] * np.nan")
    for known in (plain, broken):
        experimenter.saved.add(known, {})
    params = parse_params({"finalize": {"reference": [broken.hash]}})
    final = finalize(experimenter, experimenter.choose_portfolio([plain.hash], params), params, tmp_path)
    assert (final.look, list(final.dropped)) == (1, [broken.hash]) and "reference" not in final.others


def test_a_portfolios_findings_reach_the_result_and_a_rows_own_pause_gets_a_notice(experimenter, tmp_path):
    finding = "Finding('the pause', ['user', 'time'], 0.01, ['since_last', ['column', 'user']])"
    source = candidate(top="from frozen.contracts import Finding").blocks["build_features"]
    finder = candidate(build_features=source.replace("user_level=()", f"findings=({finding},)"))
    experimenter.saved.add(finder, {})
    final = finalize(
        experimenter,
        experimenter.choose_portfolio([finder.hash], parse_params({})),
        parse_params({}),
        tmp_path,
    )
    assert [(finding.text, finding.gain) for finding in final.findings] == [("the pause", 0.01)]
    assert "time_is: acted" in final.notices[-1]
