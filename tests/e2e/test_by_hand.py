"""docs/by-hand.md from top to bottom, with real git and DVC remotes on disk."""

import csv
import json
import re
import shutil
import subprocess
import sys
import sysconfig

import pandas as pd
import pytest

import assay
from agent.record.ledger import Ledger
from frozen.git import git
from frozen.paths import CODE
from tests.candidates import PLANTED_ID, shop_log
from tests.e2e.workspaces import call, make, shown

pytestmark = pytest.mark.slow

PAGE = (CODE / "docs/by-hand.md").read_text()
HELPER, FEATURES = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
TRY, JUDGE, RESULT, PUSH, CLONE, RERUN = re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)
TRAIN = """
def train(model, loss, features, history, ctx):
    ctx.log(loss=0.5, auc=0.6)
    ctx.log(loss=0.25, auc=0.7)
"""


def typed(folder, commands, **more):
    return call(folder, "bash", "-euc", commands, **more)


def with_these_packages(folder):
    """Make a .venv that sees this one's packages, so that the script has nothing to download."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / ".venv"], check=True)
    [packages] = folder.glob(".venv/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))


def test_a_model_goes_from_its_first_line_to_a_colleagues_ci(tmp_path):
    home = make(tmp_path / "mine", blocks=None)
    git(home, "config", "user.name", "A. Researcher")
    git(
        tmp_path,
        "init",
        "--quiet",
        "--bare",
        "--initial-branch",
        git(home, "branch", "--show-current"),
        "origin.git",
    )
    git(home, "rm", "--quiet", "--cached", "logs/log.csv")
    (home / "logs/.gitignore").write_text("log.csv\n")
    git(home, "add", "logs")
    git(home, "commit", "--quiet", "--amend", "--no-edit")
    for name, text in {"rates": HELPER, "build_features": FEATURES, "train": TRAIN}.items():
        (home / f"blocks/{name}.py").write_text(text)

    assert "rows of history" in typed(home, TRY) and not (home / "runs/tried.jsonl").exists()
    assert "over_control" in typed(home, JUDGE)
    before = shown(home)
    assert before["sweep-1"]["verdict"] == "confirmed"
    assert before["sweep-1"]["gain"] == pytest.approx(
        before["items"]["gain"] + before["sweep-1"]["over_control"], abs=2e-6
    )
    curves = list(csv.DictReader((home / "results/curve.csv").open()))
    assert {(each["series"], each["fit"]) for each in curves} >= {
        ("auc", "valid seed 0"),
        ("loss", "fold1 seed 0"),
    }

    assert "no experiment named 'sweep-3'" in call(
        home, "assay", "submit", "paper", "--with", "sweep-3", status=2
    )
    printed = typed(home, RESULT)
    assert (
        re.search(r"\| shop \| sweep-1 \|( 0\.\d{4} \|){5} \+0\.\d{4} \(", printed) and "recall@5" in printed
    )
    as_csv = list(csv.DictReader(call(home, "assay", "table", "--format", "csv").splitlines()))
    assert {"sweep-1", "items"} <= {cell for row in as_csv for cell in row.values()}
    assert "\\begin{tabular}" in call(home, "assay", "table", "--format", "latex")
    call(home, "assay", "rows", "--split", "train", "-o", "train.csv")
    history = Ledger(home / "runs/paper").start.manifest.windows["valid"].history_rows
    assert pd.read_csv(home / "train.csv")["clicked"].isin([0, 1]).sum() == history
    final, page = (
        json.loads((home / "runs/paper/final.json").read_text()),
        (home / "runs/paper/report.html").read_text(),
    )
    scored = final["candidates"]["sweep-1"]
    assert final["look"] == 1 and scored["valid"]["primary"] == pytest.approx(
        before["sweep-1"]["primary"], abs=1e-6
    )
    assert scored["over_candidates"]["items"]["low"] > 0 and scored["gains"].keys() == final["gains"].keys()
    assert "by A. Researcher" in page and "3 candidates have been judged" in page
    assert "On the test window" in (home / "model/MODEL_CARD.md").read_text()
    assert assay.load(home / "model").score(shop_log().head(9)).std() > 0

    typed(home, PUSH)
    assert not git(home, "grep", "--files-with-matches", PLANTED_ID, "HEAD", check=False)
    assert not [
        name
        for name in git(home, "ls-files", "runs").split()
        if name.endswith((".csv", ".bin", ".npz", ".parquet"))
    ]
    shutil.rmtree(home)

    clone = tmp_path / "clone"
    *cloning, script = CLONE.splitlines()
    typed(tmp_path, "\n".join(cloning))
    call(clone, "dvc", "pull")
    assert (clone / "runs/paper/submission.csv").exists() and list(clone.glob("runs/.frozen/*/frozen"))
    with_these_packages(clone)
    assert "paper verified: identical" in call(clone, "bash", "-c", script, PIP_NO_INDEX="1")
    assert (
        len(pd.read_csv(clone / "runs/paper/submission.csv"))
        == Ledger(clone / "runs/paper").start.manifest.windows["test"].rows
    )

    typed(clone, RERUN)
    assert shown(clone)["again"] == before["sweep-2"]
    typed(clone, "git checkout HEAD -- . && dvc checkout")
    assert "not scored" in call(clone, "assay", "submit", "second", "--with", "sweep-2")
    assert "further look, number 2" in call(clone, "assay", "submit", "second", "--further-look")
