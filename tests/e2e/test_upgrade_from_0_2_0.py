"""A finished run, a sealed run and an export that Assay 0.2.0 made, after their workspace is upgraded."""

import re
import shutil
import sys

import pandas as pd
import pytest

import assay
from agent.record.ledger import Ledger
from frozen.git import git
from tests.candidates import candidate, shop_log
from tests.e2e.workspaces import call, furnish
from tests.released import unpack_release

pytestmark = pytest.mark.slow
ROWS = shop_log().query("shown_at >= 1710115200").drop(columns=["clicked", "dwell"])
RUN = ("assay", "run", "--max-experiments", 1)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Its model reads the time of day of a log with `time_is: acted`, which today's reader hides."""
    folder = tmp_path_factory.mktemp("upgrade")
    code, home = unpack_release(folder / "code", "0.2.0"), folder / "home"
    call(code, sys.executable, "-c", "import assay; assay.main()", "init", home)
    by_the_hour = candidate(score='x["score"] = x["score"] + rows["time"].to_numpy() % 86_400_000 / 1e9')
    furnish(home, spec={"time_is": "acted"}, blocks=by_the_hour)

    # The installed command is today's, and the workspace's code is 0.2.0's.
    call(home, *RUN, "--name", "sealed", "--sealed")
    call(home, *RUN)
    call(home, "assay", "export", "shop", "-o", "../model")
    call(home, "assay", "upgrade")
    return home


@pytest.fixture(scope="module")
def submitted(home):
    return pd.read_csv(home / "runs/shop/submission.csv")["score"].to_numpy()


def test_the_old_export_loads_and_a_new_one_takes_its_place_with_the_same_scores(home, submitted):
    model = home.parent / "model"
    assert assay.load(model).score(ROWS) == pytest.approx(submitted)
    (model / "NOTES.md").write_text("mine")

    assert "gives the submission" in call(home, "assay", "export", "shop", "-o", model)
    assert assay.load(model).score(ROWS) == pytest.approx(submitted)
    assert (model / "NOTES.md").read_text() == "mine" and (model / "input_example.json").exists()


def test_the_finished_run_reports_predicts_and_verifies(home):
    ledger = Ledger(home / "runs/shop")
    assert ledger.start.version == "0.2.0"
    call(home, "assay", "report", "shop")
    assert f"{ledger.finish.final.final.test['primary']:.4f}" in (ledger.folder / "report.html").read_text()

    ROWS.to_csv(home.parent / "rows.csv", index=False)
    call(home, "assay", "predict", "../rows.csv", "-o", "../scores.csv", "--name", "shop")
    assert (home.parent / "scores.csv").read_bytes() == (ledger.folder / "submission.csv").read_bytes()
    assert "verified: identical" in call(home, "assay", "verify", "shop", "--experiment", "final")


def test_the_sealed_run_is_finished_under_the_code_that_began_it(home, tmp_path):
    copy = shutil.copytree(home, tmp_path / "copy", ignore=shutil.ignore_patterns("lab"))
    refusal = call(copy, "assay", "submit", "sealed", status=2)
    git(copy, *re.search(r"git (switch --detach \w+)", refusal)[1].split())
    call(copy, "assay", "submit", "sealed")
    git(copy, "switch", "-")
    assert Ledger(copy / "runs/sealed").finish.final == Ledger(home / "runs/shop").finish.final
