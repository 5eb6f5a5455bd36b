"""What an exported folder does when it is given one request at a time."""

import contextlib
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from frozen.contracts import Array
from frozen.data.dataset import Dataset
from frozen.data.export import write_rows
from frozen.data.spec import Spec
from frozen.errors import AssayError
from frozen.judge import final
from frozen.paths import CODE
from frozen.refusal import Refused
from frozen.runner import untrusted, watchdog
from frozen.scoring.bootstrap import Comparison
from frozen.scoring.prediction import Prediction

SCRIPT = CODE / "frozen/serving/rehearsal.py"
SECONDS, SECONDS_A_ROW = 1200, 5e-4


@dataclass(frozen=True)
class Rehearsal:
    """Each array is in the order of the window's rows, and all but `whole` count only where `served`."""

    served: Array
    requests: int
    whole: Array
    alone: Array
    with_recent: Array
    milliseconds: float
    """The median for one request."""

    def gaps(self, data: Dataset, window: str) -> dict[str, Comparison]:
        """The gain of each way of serving over scoring the whole window."""
        found = {}
        for name, scores in (("alone", self.alone), ("with_recent", self.with_recent)):
            rivals = {
                "whole": {window: Prediction(self.whole[None])},
                "final": {window: Prediction(scores[None])},
            }
            found[name] = final.gains(data, window, rivals, {window: self.served})["whole"]
        return found


def rehearse(export: Path, spec: Spec, data: Dataset, window: str, requests: int) -> Rehearsal:
    """On the window's rows as pandas reads them. About so many requests, of whole users, are served."""
    keys = data.rows(window, ["user", "group", "time"]).to_pandas()
    request = keys.groupby(["user", "group"] if spec.group else ["user", "time"], sort=False).ngroup()
    by_user = (
        pd.DataFrame({"user": keys["user"], "first": request}).groupby(["user", "first"]).ngroup().to_numpy()
    )
    plan = np.stack([np.where(by_user < requests, by_user, -1), keys["user"]])

    with tempfile.TemporaryDirectory(prefix="assay-rehearsal-") as folder:
        stage = Path(folder).resolve()
        write_rows(spec, window, stage / "rows.csv")
        row_id = pd.read_csv(stage / "rows.csv", usecols=[0]).iloc[:, 0].to_numpy()
        in_file = np.argsort(row_id)[data.ids(window)["row_id"].to_numpy()]
        np.save(stage / "plan.npy", plan[:, np.argsort(in_file)])
        whole, alone, with_recent, seconds = _run(export, stage, len(keys))[:, in_file]

    served = plan[0] >= 0
    each = pd.Series(seconds[served]).groupby(plan[0][served]).first()
    return Rehearsal(served, len(each), whole, alone, with_recent, 1000 * float(each.median()))


def _run(export: Path, stage: Path, rows: int) -> Array:
    command = [sys.executable, watchdog.FLAGS, str(SCRIPT), str(export.resolve()), str(stage)]
    environment = watchdog.bare_environment() | dict.fromkeys(("HOME", "TMPDIR"), str(stage))
    fault = "it took too long"
    with contextlib.suppress(subprocess.TimeoutExpired, Refused):
        done = subprocess.run(
            command,
            env=environment,
            cwd=stage,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=SECONDS + SECONDS_A_ROW * rows,
        )
        fault = (
            done.stderr.decode(errors="replace").strip().rpartition("\n")[2] or "its scores are not finite"
        )
        if done.returncode == 0:
            return untrusted.read_matrix(stage / "scores.bin", 4, rows)
    raise AssayError(f"the exported model could not score the log's own rows: {untrusted.scrub(fault)}")
