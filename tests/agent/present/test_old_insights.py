from agent.present import report, summary
from agent.record.ledger import Ledger
from frozen.paths import CODE
from frozen.version import VERSION
from tests.agent.present import runs


def test_only_a_run_whose_labels_may_be_one_persons_says_so(tmp_path):
    ledger = runs.rich(tmp_path / "run")
    for version, warns in (("0.2.0", True), (VERSION, False)):
        ledger.start.version = version
        assert ("may hold a single person's value" in report.write(ledger).read_text()) == warns


def test_a_gain_without_a_suspect_is_not_given_the_scores_of_the_model_with_it():
    headline = summary.headline(Ledger(CODE / "runs/published/frames-model"))
    assert "fitted without 'frame_w', beats plain LightGBM by 0.0304" in headline
    assert "0.7053" not in headline
