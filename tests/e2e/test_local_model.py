import os
import subprocess

import pytest

from agent.record.ledger import Ledger
from tests.e2e.workspaces import ENVIRONMENT, make

pytestmark = pytest.mark.local_model


def test_a_run_survives_a_small_local_model(tmp_path):
    home, url = make(tmp_path / "home", playbook=False), os.environ["ASSAY_LOCAL_URL"]
    run = [
        "assay",
        "run",
        "--name",
        "local",
        "--provider",
        "openai",
        "--base-url",
        url,
        "--max-experiments",
        "2",
    ]
    status = subprocess.run(
        run, cwd=home, env=ENVIRONMENT | {"ASSAY_LLM_MAX_OUTPUT_TOKENS": "300"}
    ).returncode
    ledger = Ledger(home / "runs/local")
    assert ledger.tokens > 1000
    assert (status, bool(ledger.finish)) in ((0, True), (75, False))
