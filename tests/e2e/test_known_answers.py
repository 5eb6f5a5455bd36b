"""Whole runs on logs whose right answer is known."""

import subprocess
import time

import pytest

from agent.library import adopt
from agent.record.ledger import Ledger
from tests import known_logs
from tests.candidates import candidate, shop_log
from tests.e2e.workspaces import ENVIRONMENT, call, make

pytestmark = pytest.mark.slow


def run_on(folder, case, experiments=2):
    """From the linear model with its session features, and then the scan."""
    home = make(folder / "home", *case(), blocks=adopt("linear"), model={"sessions": True})
    output = call(home, "assay", "run", "--max-experiments", experiments)
    ledger = Ledger(home / "runs/shop")
    return ledger, ledger.finish.final, output


@pytest.mark.parametrize(
    ("case", "header", "experiments"),
    [
        (known_logs.strong_column, "distance", 1),
        (known_logs.declared_outcome, "seconds", 1),
        (known_logs.stamped_at_click, "shown_at", 2),
    ],
)
def test_a_suspect_is_named_everywhere_and_the_result_is_given_without_it(
    tmp_path, case, header, experiments
):
    ledger, final, output = run_on(tmp_path, case, experiments)
    assert any(repr(header) in notice for notice in final.notices)
    assert list(final.without) == [header]
    assert final.without[header]["fm_mean"].high < final.gains["fm_mean"].gain - 0.02
    assert "Fitted without" in output and "Fitted without" in (ledger.folder / "report.html").read_text()
    if case is not known_logs.declared_outcome:
        assert final.without[header]["fm_mean"].low < 0


def test_noise_on_a_clock_of_dates_gives_no_gain(tmp_path):
    ledger, final, _ = run_on(tmp_path, known_logs.coarse_clock)
    assert {each.result.verdict for each in ledger.experiments} <= {"promising", "inconclusive", "worse"}
    assert final.gains["fm_mean"].low < 0 and not final.findings


def test_one_users_lists_give_an_interval_of_real_width(tmp_path):
    _, final, output = run_on(tmp_path, known_logs.one_user, 1)
    assert "lists are resampled" in output
    assert final.gains["fm_mean"].units > 100 and 0.005 < final.gains["fm_mean"].se < 0.03


def test_a_hand_typed_look_ahead_is_a_leak(tmp_path):
    pause = '(rows.groupby("user")["time"].shift(-1) - rows["time"]).between(45e3, 18e5).to_numpy()'
    home = make(tmp_path / "home", blocks=candidate(score=f'x["score"] = x["score"] + 0.3 * {pause}'))
    assert "Verdict: leak. look-ahead" in call(home, "dvc", "exp", "run")


def test_a_run_keeps_to_its_frozen_copy_of_a_log_that_is_replaced(tmp_path):
    home = make(tmp_path / "home")
    agent = subprocess.Popen(["assay", "run", "--max-experiments", "1"], cwd=home, env=ENVIRONMENT)
    while not (home / "runs/shop/ledger.jsonl").exists():
        assert agent.poll() is None
        time.sleep(0.01)
    shop_log(users=100).to_csv(home / "logs/log.csv", index=False)
    assert agent.wait() == 0

    ledger = Ledger(home / "runs/shop")
    submitted = (ledger.folder / "submission.csv").read_text().count("\n") - 1
    assert submitted == ledger.start.manifest.windows["test"].rows
    assert "the data was" in call(home, "assay", "run", "--max-experiments", 1, status=2)


@pytest.mark.long
def test_a_daily_job_is_scored_on_its_unseen_rows_and_verifies(tmp_path):
    spec = {"split": {"valid": "-4d", "test": "-2d"}, "folds": []}
    home = make(tmp_path / "home", shop_log().query("shown_at < 1710201600"), spec)
    call(home, "assay", "run", "--max-experiments", 1)
    shop_log().to_csv(home / "logs/log.csv", index=False)
    assert "of its rows that no earlier look scored" in call(home, "assay", "run", "--max-experiments", 1)

    final = Ledger(home / "runs/shop-2024-03-11").finish.final
    assert final.look == 1 and 0.4 < final.seen_before < 0.6
    assert final.gains["fm_mean"].units < 150
    assert "verified: identical" in call(home, "assay", "verify", "shop-2024-03-11", "--experiment", "final")
