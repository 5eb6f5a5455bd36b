"""Run folders as released versions saved them. Add one for each new format, and never edit one."""

import shutil
from pathlib import Path

import pytest

from agent import report
from agent.ledger import Ledger
from agent.llm.transcript import read_calls
from frozen.params import parse_params
from frozen.scoring.final import Final

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.parametrize("name", ["format-1"])
def test_a_stored_run_opens_whole(name, tmp_path):
    ledger = Ledger(shutil.copytree(FIXTURES / name, tmp_path / name))
    assert [e.result.verdict for e in ledger.experiments][1:] == ["confirmed", "leak", "no-op", "invalid"]
    assert ledger.finish.final == Final.model_validate_json((ledger.folder / "final.json").read_bytes())
    assert (
        sum(call.reply.tokens for call in read_calls(ledger.folder / "transcript.jsonl")) == ledger.tokens > 0
    )
    for step in (*ledger.experiments, ledger.finish):
        assert ledger.candidate(step.candidate).params == parse_params(step.params).model
    assert "Shelves differ" in report.write(ledger).read_text()
