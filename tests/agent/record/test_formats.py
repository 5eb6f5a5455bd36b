"""Run folders as released versions saved them. Add one for each new format, and never edit one."""

import json
import shutil
from pathlib import Path

import pytest

from agent.present import report
from agent.record import calls
from agent.record.events import Stop, StopCause
from agent.record.ledger import Ledger
from agent.record.migrations import FORMAT, migrate
from frozen.errors import AssayError
from frozen.records.final import Final

FIXTURES = Path(__file__).parents[2] / "fixtures"


@pytest.mark.parametrize("name", ["format-1"])
def test_a_stored_run_opens_whole(name, tmp_path):
    ledger = Ledger(shutil.copytree(FIXTURES / name, tmp_path / name))
    assert [e.result.verdict for e in ledger.experiments][1:] == ["confirmed", "leak", "no-op", "invalid"]
    assert ledger.finish.final == Final.model_validate_json((ledger.folder / "final.json").read_bytes())
    assert (
        sum(call.reply.tokens for call in calls.read_calls(ledger.folder / calls.FILE)) == ledger.tokens > 0
    )
    assert [stop.cause for stop in ledger.all(Stop)] == [StopCause.EXPERIMENTS]
    for step in ledger.steps:
        assert ledger.candidate(step.candidate).params == step.settings.model
    assert "Shelves differ" in report.write(ledger).read_text()


@pytest.mark.parametrize(
    ("reason", "cause"),
    [
        ("the budget of 1,000 tokens is spent", "tokens"),
        ("the budget of 6 hours is spent", "hours"),
        ("4 proposals in a row were refused", "rejections"),
        ("the last 4 scored experiments gained no more than 0.0005", "plateau"),
        ("the playbook has no move left for this data", "ideas"),
    ],
)
def test_a_format_1_stop_gets_its_cause(reason, cause):
    assert migrate({"kind": "stop", "reason": reason}, 1)["cause"] == cause


def test_a_format_1_quarantine_gets_its_flag():
    def flagged(reason):
        return migrate({"kind": "experiment", "result": {"reason": reason}}, 1)["result"]["quarantined"]

    assert flagged("quarantined for audit: a jump of 0.2") and not flagged("look-ahead: 3 scores changed")


def test_a_format_1_run_keeps_its_caveat():
    manifest = {"name": "kuairand-pure-14d", "simulated": False, "published_valid": None, "note": None}
    assert "not the official" in migrate({"kind": "start", "manifest": manifest}, 1)["manifest"]["caveat"]


def test_a_later_format_asks_for_a_newer_assay(tmp_path):
    (tmp_path / "ledger.jsonl").write_text(json.dumps({"format": FORMAT + 1, "chain": ""}) + "\n")
    with pytest.raises(AssayError, match="needs a newer Assay"):
        Ledger(tmp_path)
