from agent.present import report
from frozen.version import VERSION
from tests.agent.present import runs


def test_only_a_run_whose_labels_may_be_one_persons_says_so(tmp_path):
    ledger = runs.rich(tmp_path / "run")
    for version, warns in (("0.2.0", True), (VERSION, False)):
        ledger.start.version = version
        assert ("may hold a single person's value" in report.write(ledger).read_text()) == warns
