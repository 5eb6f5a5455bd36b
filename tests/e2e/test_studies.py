import re

import pytest

from tests.e2e.workspaces import call, make

pytestmark = pytest.mark.slow


@pytest.mark.long
def test_the_studies_write_a_table_and_a_plot_and_leave_the_test_window_sealed(tmp_path):
    home = make(tmp_path / "home")
    assert re.search(
        r"Frozen at the cut-off .* \| 0 \|\n\| Running .* \| 0\.0\d+ \|", call(home, "assay", "study", "leak")
    )
    rates = re.search(r"Assay: confirmed \| ([\d.]+)%.*?\| ([\d.]+)%", call(home, "assay", "study", "null"))
    assert float(rates[1]) < 5 and float(rates[2]) > 70
    selection = call(home, "assay", "study", "selection")
    assert (
        len(re.findall(r"\| refused \|", selection))
        == len(re.findall(r"leak: .* \| refused \|", selection))
        == 3
    )
    assert len(list(home.glob("runs/studies/*.svg"))) == len(list(home.glob("runs/studies/*.md"))) == 3
    assert not (home / "runs/looks.jsonl").exists()


def test_the_loop_study_runs_whole_searches_and_takes_no_look_of_the_workspaces(tmp_path):
    home = make(tmp_path / "home")
    assert "| All | 3 | 0.0%" in call(home, "assay", "study", "loop", "--logs", 3)
    assert (home / "runs/studies/loop.svg").exists() and not (home / "runs/looks.jsonl").exists()


def test_the_lift_study_reports_coverage_with_and_without_its_assumption(tmp_path):
    table = call(make(tmp_path / "home"), "assay", "study", "lift", "--logs", 8)
    assert float(re.search(r"All sound logs \| 8 of 8 \| ([\d.]+)%", table)[1]) >= 75
    assert "| Users stop after a click | 1 | 1 | 0 | 0 | 0 |" in table
