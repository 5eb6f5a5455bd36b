"""Where things are. dvc.yaml names the same stage outputs, and a test keeps the two in step."""

import os
from pathlib import Path

CODE = Path(__file__).resolve().parents[1]
"""The tree whose code is running."""

SOURCE = Path("out/source.json")
ATTEMPT = Path("out/attempt.json")
DATASET = Path("out/frozen")
BASELINE = Path("out/baseline")
GUARD = Path("out/guard.json")
VALIDATE = Path("out/validate")
FINAL = Path("out/final")
STATUS = "status.json"

METRICS = Path("results/metrics.json")
JUDGEMENT = Path("results/judgement.json")
CURVE = Path("results/curve.csv")
FOLDS = Path("results/folds.csv")
PORTFOLIO = Path("results/portfolio.json")
TEST = Path("results/test.json")
SEALED = "sealed"

FROZEN_COPIES = Path("runs/.frozen")
"""A folder for each log that a run froze, with copies of SOURCE and DATASET."""
RETRY_LOG = Path("runs/retries.log")
HASH_CACHE = Path(".assay/hashes.json")
KEPT_SOURCE = "ASSAY_KEPT_SOURCE"
"""The variable that names a copy of SOURCE from the start of a run. A copy of DATASET may lie beside it."""


def home() -> Path:
    """Return the user's workspace, even when the stage runs in a copy of it (the lab, `--temp`)."""
    return Path(os.environ.get("ASSAY_HOME") or os.environ.get("DVC_ROOT") or Path.cwd())
