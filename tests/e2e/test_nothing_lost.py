"""A search, a log and a user's own files outlast every command."""

import json
import shutil
import sys

import pandas as pd
import pytest

import assay
from agent.record.ledger import Ledger
from frozen.candidate import Candidate
from frozen.files import read_yaml
from frozen.git import git
from tests.candidates import SHELVES, candidate, shop_log
from tests.e2e.workspaces import call, make

pytestmark = pytest.mark.slow
ROWS = shop_log().query("shown_at >= 1710115200").drop(columns=["clicked", "dwell"])
PRICES = pd.DataFrame({"item_id": shop_log()["item_id"].unique(), "since": "2024-02-01", "price": 5})
ITEMS = {"file": "prices.csv", "valid_from": "since", "columns": {"price": "number"}}
EXPORT = ("assay", "export", "-o", "model")
EACH_COMMAND = """
import json, sys
from agent.cli import main
for words in json.loads(sys.argv[1]):
    sys.argv[1:] = words
    try:
        main()
    except SystemExit as ended:
        assert ended.code == 2, words
"""
"""In one process, since starting one takes most of a refusal's time."""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A run that was sealed, and was submitted after its log had changed in three ways."""
    home = make(tmp_path_factory.mktemp("lost") / "home", spec={"items": ITEMS}, blocks=SHELVES)
    PRICES.to_csv(home / "logs/prices.csv", index=False)
    call(home, "assay", "run", "--sealed", "--max-experiments", 1)

    log = shop_log()
    log.loc[log.query("clicked == 0").index[[0, -1]], "clicked"] = 1
    later = log.assign(shown_at=log["shown_at"] + 12 * 86_400).head(100)
    pd.concat([log, later]).to_csv(home / "logs/log.csv", index=False)
    pd.concat([PRICES, PRICES.assign(since="2024-03-20")]).to_csv(home / "logs/prices.csv", index=False)
    for cache in (".assay", ".dvc/cache"):
        shutil.rmtree(home / cache)

    assert "keeps to the copy that it froze" in call(home, "assay", "submit")
    ROWS.to_csv(home / "new_rows.csv", index=False)
    assert "gives the submission" in call(home, *EXPORT)
    return home


def contents(home):
    files = (path for path in home.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path: path.read_bytes() for path in files if ".assay" not in path.parts}


def test_a_run_is_submitted_and_verified_on_the_data_that_it_froze(home):
    ledger = Ledger(home / "runs/shop")
    assert ledger.finish.final.look == 1
    assert ledger.finish.result.predictions == ledger.champion.result.predictions
    said = call(home, "assay", "verify", "shop", "--experiment", "final")
    assert "the copy that it froze" in said and "verified: identical" in said


def test_no_output_flag_replaces_a_file_that_the_workspace_reads(home):
    (home / "notes.csv").write_text("mine,too\n1,2\n")
    (home / "my_scores.csv").write_text("row_id,user_id,item_id,score\n0,u1,i1,0.5\n")
    (home / "other").mkdir()
    (home / "other/export.json").write_text("{}")
    (home / "link.csv").symlink_to("logs/log.csv")
    read = ["logs/log.csv", "link.csv", "logs/prices.csv", "logs/dataset.yaml", "logs", "new_rows.csv"]
    read += ["params.yaml", "blocks/train.py", "frozen/pins.json", ".git/config", "notes.csv", "other", "."]
    read += ["runs/looks.jsonl", "runs/shop/submission.csv", "runs/shop/ledger.jsonl", "runs/shop"]
    before = contents(home)

    commands = (["predict", "new_rows.csv"], ["rows"], ["export"])
    lines = [[*command, "-o", file] for command in commands for file in read]
    lines.append(["rows", "-o", "my_scores.csv"])
    refusals = call(home, sys.executable, "-c", EACH_COMMAND, json.dumps(lines)).splitlines()
    assert len(refusals) == len(lines) and all("name" in refusal for refusal in refusals)
    assert contents(home) == before


def test_a_second_export_keeps_the_users_files_and_a_faulty_one_replaces_nothing(home, tmp_path):
    for name in ("NOTES.md", "code/serve.py"):
        (home / "model" / name).write_text("mine")
    call(home, *EXPORT)
    assert [(home / "model" / name).read_text() for name in ("NOTES.md", "code/serve.py")] == ["mine"] * 2

    faulty = shutil.copytree(home, tmp_path / "faulty", symlinks=True)
    submission = pd.read_csv(faulty / "runs/shop/submission.csv")
    submission.assign(score=-submission["score"]).to_csv(faulty / "runs/shop/submission.csv", index=False)
    before = contents(faulty / "model")
    assert "differ from the submission's" in call(faulty, *EXPORT, status=1)

    (faulty / "logs/log.csv").unlink()
    next(faulty.glob("runs/shop/models/*.bin")).write_bytes(b"damaged")
    assert "could not score" in call(faulty, *EXPORT, status=1)
    assert contents(faulty / "model") == before
    assert assay.load(faulty / "model").score(ROWS) == pytest.approx(submission["score"].to_numpy())


def test_adopting_changes_only_the_blocks_and_the_models_params_and_can_be_undone(home, tmp_path):
    copy = shutil.copytree(home, tmp_path / "copy", symlinks=True)
    mine, params = candidate(prior="7"), copy / "params.yaml"
    mine.write_blocks(copy / "blocks")
    params.write_text(params.read_text().replace("model: {}", "model: {depth: 3}") + "# my note\n")
    (copy / "logs/dataset.yaml").write_text((copy / "logs/dataset.yaml").read_text() + "# edited\n")
    before, settings = contents(copy), read_yaml(params)

    undo = call(copy, "assay", "adopt", "shop").rpartition("type: ")[2].split()
    assert Candidate.from_blocks(copy / "blocks", {}) == SHELVES
    assert read_yaml(params) == settings | {"model": {}} and "# my note" in params.read_text()
    changed = {path for path, content in before.items() if path.read_bytes() != content}
    assert changed == {params, copy / "blocks/build_features.py"}

    call(copy, *undo)
    assert Candidate.from_blocks(copy / "blocks", {}) == mine and read_yaml(params) == settings


def test_a_hand_made_portfolio_is_exported_with_no_cache_and_no_shelf(tmp_path):
    home = make(tmp_path / "home")
    call(home, "dvc", "exp", "run", "--name", "first")
    SHELVES.write_blocks(home / "blocks")
    call(home, "dvc", "exp", "run", "--name", "second", "-S", f"ensemble.members=[{candidate().hash}]")
    git(home, "checkout", "--", ".")
    for folder in (".assay", "runs"):
        shutil.rmtree(home / folder)
    call(home, "assay", "export", "second", "-o", "model")
    assert (home / "model/candidates" / SHELVES.hash).exists()
