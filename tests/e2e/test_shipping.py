"""From a sealed run to a served model, in an installed wheel; and a model that was made by hand."""

import json
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
import requests

import assay
from agent.library import adopt
from frozen.files import dump_yaml, read_yaml
from tests import known_logs
from tests.agent.research.llm.script import rewrite
from tests.candidates import SHELVES, candidate, shop_log
from tests.e2e.wheel import install
from tests.e2e.workspaces import ENVIRONMENT, call, furnish, make, scripted

pytestmark = pytest.mark.slow
ROWS = shop_log().query("shown_at >= 1710115200").drop(columns=["clicked", "dwell"])
OFFLINE = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true", "no_proxy": "127.0.0.1"}


def scores_in(file):
    return pd.read_csv(file)["score"].to_numpy()


@contextmanager
def mlflow_serving(folder):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [
        "mlflow",
        "models",
        "serve",
        "-m",
        folder,
        "--env-manager",
        "local",
        "-h",
        "127.0.0.1",
        "-p",
        str(port),
    ]
    server = psutil.Popen(command, cwd=folder.parent, env=ENVIRONMENT | OFFLINE, stdout=subprocess.DEVNULL)
    session, url = requests.Session(), f"http://127.0.0.1:{port}"
    session.trust_env = False
    try:
        while True:
            assert server.poll() is None, "MLflow ended"
            with suppress(requests.ConnectionError):
                if session.get(f"{url}/ping").ok:
                    break
            time.sleep(0.2)
        yield lambda **body: session.post(f"{url}/invocations", **body)
    finally:
        for process in (*server.children(recursive=True), server):
            process.kill()


def test_run_sealed_extend_submit_export_delete_the_workspace_and_serve(tmp_path):
    _, installed = install(tmp_path)
    command, home = installed / "assay", tmp_path / "home"
    call(tmp_path, command, "init", home)
    furnish(home, spec={"trusted": ["shown_at"]}, blocks=adopt("linear"))

    assert "sealed after 1 experiments" in call(home, command, "run", "--sealed", "--max-experiments", 1)
    assert "`assay submit` fits" in call(home, command, "export", "-o", "../model", status=2)
    assert "Extended to at most 2" in call(home, command, "run", "--sealed", "--max-experiments", 2)
    assert "sealed after 2 experiments" in call(home, command, "run", "--sealed")
    assert not (home / "runs/looks.jsonl").exists() and assay.results(workspace=home).final is None

    later = shop_log().assign(shown_at=lambda log: log["shown_at"] + 12 * 86_400).head(100)
    later.to_csv(home / "logs/log.csv", mode="a", header=False, index=False)
    assert "the final portfolio beats" in call(home, command, "submit")
    results = assay.results(workspace=home)
    assert results.final["look"] == 1 and results.experiments["number"].tolist() == [1, 2]
    submitted = scores_in(results.folder / "submission.csv")

    said = call(home, command, "export", "-o", "../model")
    assert "gives the submission" in said and "outside the sandbox" in said and "Review" not in said
    assert "no test figure of its own" in call(
        home, command, "export", "-o", "../fresh", "--refit", "--single"
    )
    card = (tmp_path / "model/MODEL_CARD.md").read_text()
    assert all(
        words in card for words in ("beats the baseline FM", "with `recent`", "ms on one core", "User data")
    )
    assert f"({len(shop_log()) + 100:,})" in (tmp_path / "fresh/MODEL_CARD.md").read_text()
    assert not any(str(tmp_path).encode() in file.read_bytes() for file in tmp_path.glob("model/**/*.*"))

    shutil.rmtree(home)
    ROWS.to_csv(tmp_path / "rows.csv", index=False)
    script = shutil.copy(Path(__file__).with_name("serve.py"), tmp_path)
    call(tmp_path, installed / "python", script, "rows.csv", "out.json", "model", "fresh")
    served = json.loads((tmp_path / "out.json").read_text())
    np.testing.assert_allclose(served["scores"], submitted, atol=1e-9)
    assert not np.allclose(served["other"], submitted) and np.corrcoef(served["other"], submitted)[0, 1] > 0.9
    assert served["repeats"] and served["kept_seed"] and served["imported"] == []
    assert [warning.split(" has ")[0] for warning in served["warnings"]] == ["Column 'shelf'"]

    with mlflow_serving(tmp_path / "model") as post:
        answer = post(json={"dataframe_split": ROWS.to_dict("split", index=False)})
        np.testing.assert_allclose(answer.json()["predictions"], submitted, atol=1e-9)
        assert (
            "'shelf'"
            in post(json={"dataframe_records": ROWS.head(2).drop(columns="shelf").to_dict("records")}).text
        )


def test_predict_keeps_the_runs_rules_and_export_names_what_a_model_wrote(tmp_path):
    home = make(tmp_path / "home", playbook=False)
    script = rewrite("Shelves <b>differ</b>", build_features=SHELVES.blocks["build_features"])
    call(home, *scripted(home, script), "--max-experiments", 2)
    said = call(home, "assay", "export", "-o", tmp_path / "model")
    assert f"{SHELVES.hash}/build_features.py, which a language model wrote" in said
    assert f"{SHELVES.hash}/train.py, which is not from the library" in said
    assert "Shelves \\<b\\>differ" in (tmp_path / "model/MODEL_CARD.md").read_text()
    assert "is not an export" in call(home, "assay", "export", "-o", "logs", status=2)

    spec = home / "logs/dataset.yaml"
    spec.write_text(spec.read_text().replace("shelf: category", "shelf: number"))
    (home / "logs/log.csv").unlink()
    ROWS.assign(page="a,b").to_csv(tmp_path / "rows.csv", index=False)
    predict = ["assay", "predict", tmp_path / "rows.csv", "-o", tmp_path / "out.csv"]
    assert "Warning" not in call(home, *predict, "--keep", "page", "--keep", "shelf")
    out = pd.read_csv(tmp_path / "out.csv")
    assert [*out] == ["row_id", "user_id", "item_id", "score", "page", "shelf"]
    assert out["shelf"].tolist() == ROWS["shelf"].tolist() and set(out["page"]) == {"a,b"}
    np.testing.assert_array_equal(
        scores_in(tmp_path / "out.csv"), scores_in(home / "runs/shop/submission.csv")
    )

    ROWS.assign(shelf=ROWS["shelf"] + 10).to_csv(tmp_path / "rows.csv", index=False)
    assert "Warning: Column 'shelf' has values that are mostly unseen" in call(home, *predict)
    assert "no column 'nothing'" in call(home, *predict, "--keep", "nothing", status=2)
    assert "were not measured" in call(home, "assay", "export", "-o", tmp_path / "model")


def test_a_suspect_is_not_exported_until_the_spec_trusts_it(tmp_path):
    home = make(tmp_path / "home", *known_logs.declared_outcome(), blocks=adopt("linear"))
    run, export = ["assay", "run", "--max-experiments", 1], ["assay", "export", "-o", tmp_path / "model"]
    assert "the final portfolio, fitted without 'seconds', " in call(home, *run)
    assert "add it to `trusted` in logs/dataset.yaml" in call(home, *export, status=2)
    assert not (tmp_path / "model").exists()

    spec = home / "logs/dataset.yaml"
    spec.write_text(dump_yaml(read_yaml(spec) | {"trusted": ["seconds"]}))
    said = call(home, *export)
    assert (
        "which the spec now trusts" in said and "Advice: check" not in said and "gives the submission" in said
    )
    assert "Files are in runs/shop" in call(home, *run)
    assert "verified: identical" in call(home, "assay", "verify", "shop", "--experiment", "final")
    assert len((home / "runs/looks.jsonl").read_text().splitlines()) == 1


@pytest.mark.long
def test_a_model_made_by_hand_is_exported_and_predicts(tmp_path):
    home = make(tmp_path / "home", blocks=adopt("fm"))
    ROWS.to_csv(tmp_path / "rows.csv", index=False)
    predict = ["assay", "predict", tmp_path / "rows.csv", "-o", tmp_path / "out.csv"]
    call(home, "dvc", "exp", "run", "--name", "mine", "-S", "finalize.submit=true")
    submitted = scores_in(home / "out/final/submission.csv")

    call(home, *predict)
    np.testing.assert_array_equal(scores_in(tmp_path / "out.csv"), submitted)
    assert "On the test window" in call(home, "assay", "export", "-o", tmp_path / "model")
    np.testing.assert_allclose(assay.load(tmp_path / "model").score(ROWS), submitted, atol=1e-4)

    candidate().write_blocks(home / "blocks")
    call(home, "dvc", "exp", "run", "--name", "later", "-S", "finalize.submit=false")
    call(home, *predict, "--name", "mine")
    np.testing.assert_array_equal(scores_in(tmp_path / "out.csv"), submitted)
    assert len((home / "runs/looks.jsonl").read_text().splitlines()) == 1
