"""Runs that Assay 0.1.0 made, before and after their workspace is upgraded."""

import re
import shutil
import sys

import pandas as pd
import pytest

import assay
from agent import library
from agent.record.ledger import Ledger
from frozen.git import git
from tests.candidates import shop_log
from tests.e2e.workspaces import call, furnish, shown
from tests.released import unpack_release

pytestmark = pytest.mark.slow
LINEAR = library.MODELS["linear"].blocks
RUN = ("assay", "run", "--max-experiments", 1)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("upgrade")
    code, home = unpack_release(folder / "code"), folder / "home"
    call(code, sys.executable, "-c", "import assay; assay.main()", "init", home)
    # The linear model's fitted state refers to the kit, which is what an upgrade could break.
    linear = {
        block: (code / f"agent/library/{block}/{name}.py").read_text() for block, name in LINEAR.items()
    }
    furnish(home, blocks=library.adopt("linear").model_copy(update={"blocks": linear}))

    # The installed command is today's, and the workspace's code is 0.1.0's.
    call(home, *RUN)
    shop_log().tail(300).to_csv(folder / "rows.csv", index=False)
    call(home, "assay", "predict", folder / "rows.csv", "-o", folder / "before.csv")
    assert Ledger(home / "runs/shop").start.format == 1

    unfinished = shutil.copytree(home / "runs/shop", folder / "unfinished")
    lines = (unfinished / "ledger.jsonl").read_text().splitlines(keepends=True)
    (unfinished / "ledger.jsonl").write_text("".join(lines[:2]))

    looks = (home / "runs/looks.jsonl").read_bytes()
    call(home, "assay", "upgrade")
    assert (home / "runs/looks.jsonl").read_bytes() == looks
    return home


def test_an_old_run_predicts_the_same_bytes(home):
    call(home, "assay", "predict", "../rows.csv", "-o", "../after.csv", "--name", "shop")
    assert (home.parent / "after.csv").read_bytes() == (home.parent / "before.csv").read_bytes()


def test_an_old_run_is_exported_with_its_own_kit(home):
    assert "gives the submission" in call(home, "assay", "export", "shop", "-o", "../model")
    scores = assay.load(home.parent / "model").score(pd.read_csv(home.parent / "rows.csv"))
    assert scores == pytest.approx(pd.read_csv(home.parent / "before.csv")["score"].to_numpy())


def test_an_old_run_verifies_under_its_own_code_even_if_todays_judge_differs(home, tmp_path):
    copy = shutil.copytree(home, tmp_path / "copy", ignore=shutil.ignore_patterns(".assay"))
    bootstrap = copy / "frozen/scoring/bootstrap.py"
    assert "RESAMPLES = 2000" in bootstrap.read_text()
    bootstrap.write_text(bootstrap.read_text().replace("RESAMPLES = 2000", "RESAMPLES = 100"))
    call(copy, "assay", "pin")
    output = call(copy, "assay", "verify", "shop")
    assert "with the code that made it" in output and "shop verified: identical" in output


def test_an_old_run_reports_restores_and_prints_its_result(home):
    ledger = Ledger(home / "runs/shop")
    figure = f"{ledger.finish.final.final.test['primary']:.4f}"
    (home / "runs/shop/report.html").unlink()
    call(home, "assay", "report", "shop")
    assert figure in (home / "runs/shop/report.html").read_text()

    assert "Restored 2" in call(home, "assay", "restore", "shop")
    assert shown(home)["shop-01"]["primary"] == round(ledger.champion.result.valid["primary"], 6)

    recorded = (home / "runs/shop/ledger.jsonl").read_bytes()
    assert figure in call(home, *RUN)
    assert (home / "runs/shop/ledger.jsonl").read_bytes() == recorded


def test_an_old_look_still_counts(home):
    (home / "params.yaml").write_text(
        (home / "params.yaml").read_text().replace("model: {}", "model: {cross_sd: 1.0}")
    )
    output = call(home, *RUN, "--name", "new")
    git(home, "checkout", "params.yaml")
    assert "written but not scored" in output


def test_a_history_without_the_code_says_so(home, tmp_path):
    git(tmp_path, "clone", "--quiet", "--depth", "1", home.as_uri(), "clone")
    clone = tmp_path / "clone"
    shutil.copytree(home / "runs/shop", clone / "runs/shop")
    assert "git fetch --unshallow" in call(clone, "assay", "verify", "shop", status=1)
    refusal = call(clone, "assay", "predict", home.parent / "rows.csv", "-o", "out.csv", status=2)
    assert "history lacks the code" in refusal


def test_an_unfinished_old_run_is_finished_as_its_message_says(home, tmp_path):
    copy = shutil.copytree(home, tmp_path / "copy", ignore=shutil.ignore_patterns(".assay", "shop"))
    shutil.copytree(home.parent / "unfinished", copy / "runs/shop")
    refusal = call(copy, *RUN, status=2)
    git(copy, *re.search(r"git (switch --detach \w+)", refusal)[1].split())
    call(copy, *RUN)
    git(copy, "switch", "-")
    assert Ledger(copy / "runs/shop").finish.final == Ledger(home / "runs/shop").finish.final
    assert "upgrade" in call(copy, "assay", "--help")
