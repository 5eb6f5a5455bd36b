from agent.record.ledger import Ledger
from agent.replay.carry_over import carry_over
from frozen.judge.quarantine import Quarantine
from tests.agent.record.ledgers import add, started


def run_with(folder, **result):
    ledger = started(folder.with_name("draft") / folder.name)
    add(ledger, 0.01)
    start, experiment = ledger.start, ledger.experiments[0]
    stored = Ledger(folder)
    stored.append(start)
    stored.append(experiment.model_copy(update={"result": experiment.result.model_copy(update=result)}))
    return Quarantine(folder.parents[1], start.manifest.digest), experiment.candidate


def test_a_stored_runs_quarantine_holds_until_the_judge_releases_the_candidate(tmp_path):
    quarantine, name = run_with(tmp_path / "runs/old", quarantined=True, valid={})
    carry_over(tmp_path)
    assert quarantine.holds(name)

    quarantine.release(name)
    carry_over(tmp_path)
    assert not quarantine.holds(name)


def test_a_candidate_that_another_run_accepted_is_not_quarantined(tmp_path):
    quarantine, name = run_with(tmp_path / "runs/old", quarantined=True, valid={})
    assert run_with(tmp_path / "runs/audited")[1] == name
    carry_over(tmp_path)
    assert not quarantine.holds(name)
