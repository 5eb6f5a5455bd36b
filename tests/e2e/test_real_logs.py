"""Whole runs on logs with every kind of column, and under a user's own git and DVC settings."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pandas as pd
import pytest

from agent.record.ledger import Ledger
from tests.candidates import shop_log
from tests.e2e.workspaces import awkward_git, call, make, shown
from tests.rich_log import write_rich_log

pytestmark = pytest.mark.slow


@pytest.mark.long
def test_a_run_on_times_texts_vectors_and_changing_prices_predicts_its_submission(tmp_path):
    call(tmp_path, "assay", "init", "home")
    home = tmp_path / "home"
    log = write_rich_log(home / "logs")
    output = call(home, "assay", "run", "--dataset", "logs/dataset.yaml", "--max-experiments", 2)
    ledger = Ledger(home / "runs/rich")
    assert (
        all(experiment.result.valid for experiment in ledger.experiments) and not ledger.finish.final.dropped
    )
    assert ledger.experiments[1].result.findings
    assert "beats the baseline FM" in output and "test from 2024-03-11 to 2024-03-13" in output
    assert json.loads((home / "runs/rich/final.json").read_text())["split"]["test"] == "2024-03-11"

    log[log.shown_at >= pd.Timestamp("2024-03-11").timestamp()].to_csv(tmp_path / "rows.csv", index=False)
    call(home, "assay", "predict", tmp_path / "rows.csv", "-o", tmp_path / "out.csv")
    predicted, submitted = pd.read_csv(tmp_path / "out.csv"), pd.read_csv(home / "runs/rich/submission.csv")
    np.testing.assert_array_equal(predicted, submitted)


@pytest.mark.long
def test_a_scheduled_command_starts_a_new_run_once_the_log_has_grown(tmp_path):
    spec = {"split": {"valid": "-4d", "test": "-2d"}, "folds": []}
    home = make(tmp_path / "home", shop_log().query("shown_at < 1710115200"), spec)
    call(home, "assay", "run", "--max-experiments", 1)
    shop_log().to_csv(home / "logs/log.csv", index=False)
    call(home, "assay", "run", "--max-experiments", 1)
    assert Ledger(home / "runs/shop").finish.final.split["test"] == "2024-03-09"
    assert Ledger(home / "runs/shop-2024-03-11").finish.final.look == 1


def test_the_users_git_and_dvc_settings_break_nothing_and_send_nothing(tmp_path):
    heard = []

    class Studio(BaseHTTPRequestHandler):
        def do_POST(self):
            heard.append(self.path)
            self.send_response(200)
            self.end_headers()

    home = make(tmp_path / "home")
    (home / ".dvc/config").write_text(
        "[core]\nanalytics = false\ncheck_update = false\n"
    )  # as 0.1.0 wrote it
    call(tmp_path, "git", "init", "--bare", "origin.git")
    call(home, "git", "remote", "add", "origin", tmp_path / "origin.git")
    call(home, "dvc", "remote", "add", "--default", "shared", tmp_path / "storage")

    with HTTPServer(("127.0.0.1", 0), Studio) as studio:
        threading.Thread(target=studio.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{studio.server_port}"
        (tmp_path / "dvc").mkdir()
        (tmp_path / "dvc/config").write_text(
            f"[studio]\ntoken = secret\nurl = {url}\nrepo_url = {url}/repo\n[exp]\nauto_push = true\n"
            "[hydra]\nenabled = true\n[cache]\ntype = symlink\n[core]\nautostage = true\n"
        )
        dvc = {
            "DVC_GLOBAL_CONFIG_DIR": str(tmp_path / "dvc"),
            "DVC_STUDIO_TOKEN": "secret",
            "DVC_STUDIO_URL": url,
        }
        call(
            home, "assay", "run", "--max-experiments", 1, no_proxy="127.0.0.1", **dvc, **awkward_git(tmp_path)
        )
        studio.shutdown()

    assert heard == [] and not (tmp_path / "storage").exists()
    assert call(tmp_path / "origin.git", "git", "for-each-ref") == ""
    assert sorted(shown(home)) == ["shop-01", "shop-final"]
