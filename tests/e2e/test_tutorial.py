import re

import pytest

from agent.record.ledger import Ledger
from benchmarks import tutorial
from frozen.records.insights import read_insights
from tests.e2e.workspaces import shown

pytestmark = pytest.mark.slow


def opening(text):
    return re.sub(r"[-+\d.,\s]", "", text.partition("\n")[0])


def test_the_tutorial_leads_from_the_files_to_a_served_model(tmp_path):
    page, reader = tutorial.PAGE.read_text(), tutorial.Reader(tmp_path)
    reader.follow(page)
    for command, printed in reader.printed.items():
        assert opening(printed) == opening(page.partition(f"$ {command}\n")[2]), command

    ledger = Ledger((tmp_path / tutorial.REPORT).parent)
    final, insights = ledger.finish.final, read_insights(ledger.folder)
    assert final.lift["incumbent"].low > 0 and final.gains["trees"].low > 0
    found = [set(finding.columns) for finding in final.findings if finding.text in insights.effects]
    assert {"price", "list_price"} in found and {"size", "shoe_size"} in found
    assert "page = search" in [part.name for part in insights.segments.parts]
    assert insights.importance["size"] > insights.importance["country"]

    assert final.feedback_gain.low > 0 and final.without_feedback.keys() == final.gains.keys()
    without, with_click = (
        line.split(": ")[1] for line in reader.printed["python serve.py"].splitlines()[-2:]
    )
    assert without != with_click
    assert "gives the submission too" in reader.printed["assay export -o model"]

    row = shown(tmp_path / "shop")["shop-final"]
    assert row["primary"] == pytest.approx(final.final.valid["primary"], abs=1e-6)
