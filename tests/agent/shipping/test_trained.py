import shutil

import pytest

from agent.record.events import Stop, StopCause
from agent.shipping.trained import Trained
from frozen.data.spec import saved_spec
from frozen.errors import AssayError
from frozen.params import Runner
from tests.agent.shipping.runs import finished, trained, unfinished, write_spec


def test_a_run_with_no_submission_is_refused_with_the_command_that_ends_it(tmp_path):
    ledger = unfinished(tmp_path)
    with pytest.raises(AssayError, match="unfinished: `assay run` resumes it"):
        Trained.of_run(tmp_path, ledger, Runner())

    ledger.append(Stop(cause=StopCause.PLATEAU, reason="no gain"))
    with pytest.raises(AssayError, match="sealed: `assay submit`"):
        Trained.of_run(tmp_path, ledger, Runner())


def test_a_run_without_its_fitted_models_is_refused(tmp_path):
    ledger = finished(tmp_path)
    shutil.rmtree(ledger.folder / "models")
    with pytest.raises(AssayError, match="A published run has none"):
        Trained.of_run(tmp_path, ledger, Runner())


def test_the_record_says_how_it_was_fitted_and_the_user_where_it_runs():
    recorded = Runner(seeds=5, scheduler="theirs", allow_unconfined=True)
    runner = recorded.placed_by(Runner(seeds=2))
    assert (runner.seeds, runner.scheduler, runner.allow_unconfined) == (5, None, False)


def test_an_edit_of_the_users_spec_reaches_only_a_run_that_saved_none(tmp_path):
    model = trained(tmp_path)
    write_spec(tmp_path, k=9)
    assert (model.spec.k, model.todays_spec().k) == (5, 9)

    (model.folder / saved_spec.FILE).unlink()
    assert model.spec.k == 9


@pytest.mark.parametrize("edit", [{"name": "another"}, {"no_such_key": 1}], ids=str)
def test_todays_spec_is_none_if_it_is_another_data_sets_or_cannot_be_read(tmp_path, edit):
    model = trained(tmp_path)
    write_spec(tmp_path, **edit)
    assert model.todays_spec() is None


def test_an_output_knows_every_table_that_it_is_made_from(tmp_path):
    output = trained(tmp_path).output(tmp_path / "scores.csv", tmp_path / "rows.csv")
    assert output.reads == [tmp_path / "log.csv", tmp_path / "rows.csv"]
