"""Score new rows with a run's fitted portfolio, under the code that fitted it."""

import json
import os
import subprocess
import sys
from pathlib import Path

from agent.record.events import Finish
from agent.record.ledger import Ledger
from agent.workspace.history import pinned_code
from frozen.errors import ERROR_PREFIX, AssayError
from frozen.params import Runner

SCRIPT = "frozen/judge/predict.py"
SCRIPT_FOR_0_1_0 = Path(__file__).parent / "scripts/predict_0_1_0.py"


def predict(home: Path, ledger: Ledger, rows: Path, out: Path, own: Runner) -> int:
    """Write the scores of `rows` to `out`. Returns the number of rows."""
    if not ledger.finish:
        raise AssayError(f"the run {ledger.start.name} is unfinished: `assay run` resumes it")
    if out.resolve() == rows.resolve():
        raise AssayError("the output would overwrite the rows: choose another file")
    for name in ledger.finish.final.portfolio.members:
        state = ledger.folder / "models" / f"{name}.bin"
        if not state.exists():
            raise AssayError(
                f"{state} is missing: a published run has no fitted models, so run it here first"
            )
    out.parent.mkdir(parents=True, exist_ok=True)

    request = _request(ledger, ledger.finish, own) | {"rows": str(rows), "out": str(out)}
    with pinned_code(home, ledger.start.pins, ledger.start.commit) as code:
        script = code / SCRIPT if (code / SCRIPT).exists() else SCRIPT_FOR_0_1_0
        environment = os.environ | {"PYTHONPATH": str(code), "ASSAY_HOME": str(home)}
        # -P keeps the script's own folder off the path, so that `frozen` is found in `code` alone.
        command = [sys.executable, "-P", str(script)]
        done = subprocess.run(
            command, input=json.dumps(request), capture_output=True, text=True, env=environment
        )

    if done.returncode:
        _, _, message = done.stderr.partition(ERROR_PREFIX)
        raise AssayError(
            message.strip() or f"scoring ended with status {done.returncode}: {done.stderr[-500:]}"
        )
    return int(done.stdout.split()[-1])


def _request(ledger: Ledger, finish: Finish, own: Runner) -> dict[str, object]:
    """What `Request` in the script takes, in any version."""
    manifest = ledger.start.manifest
    # How it was fitted is the run's business. Whether to trust its code unconfined is this user's.
    runner = finish.settings.runner.changed(allow_unconfined=own.allow_unconfined)
    return {
        "run": str(ledger.folder.resolve()),
        "dataset": ledger.start.dataset,
        "header": ["row_id", manifest.user_column, manifest.item_column, "score"],
        "columns": [column.model_dump(exclude_unset=True) for column in manifest.columns],
        "outcomes": manifest.outcomes,
        "time_zone": manifest.time_zone,
        "together": manifest.together,
        "vector_lengths": manifest.vector_lengths,
        "log_rows": manifest.rows,
        "runner": runner.written(),
        "portfolio": finish.final.portfolio.model_dump(),
    }
