"""Checks of an exported folder: that it gives the submission, and how it scores one request at a time."""

import contextlib
import json
import shutil
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from frozen import scratch
from frozen.contracts import CUTOFF, Array
from frozen.data.dataset.dataset import Dataset
from frozen.data.freeze.window_rows import write_rows
from frozen.data.spec.spec import Spec
from frozen.errors import AssayError, CheckFailed
from frozen.judge.compare.rivals import gain_over
from frozen.paths import CODE
from frozen.records.comparison import Comparison
from frozen.refusal import Refused
from frozen.runner import untrusted, watchdog
from frozen.serving import bundle, state

SCRIPT = CODE / "frozen/serving/check_worker.py"
SECONDS, SECONDS_A_ROW = 1200, 5e-4
TIMED_REQUESTS, OBSERVED_LISTS = 30, 30
ROUNDING = 1e-4


class TooHeavy(AssayError):
    """This machine could not score a whole window at once, which is no fault of the folder."""


@dataclass(frozen=True)
class ServingRun:
    """A window's scores from an export: all at once, a request at a time, with recent rows, and observing.

    Each array is in the order of the window's rows, and all but `whole` count only where `served`.
    """

    served: Array
    requests: int
    whole: Array
    alone: Array
    with_recent: Array
    observing: Array
    is_inside: Array
    """The rows whose list begins in the window. The folder cannot know the cut-off of any other."""
    is_sampled: Array
    """The rows that were scored a list at a time while the rest of the window was observed."""
    milliseconds: float
    """The median for one request."""

    def observed_gap(self, submitted: Array | None) -> tuple[int, float] | None:
        """Return on how many rows observing was checked, and its largest difference from the submission."""
        if submitted is None or not self.is_sampled.any():
            return None
        return int(self.is_sampled.sum()), float(np.abs(self.observing - submitted)[self.is_sampled].max())

    def gaps(self, data: Dataset, window: str) -> dict[str, Comparison]:
        """Return the gain of each way of serving over scoring the whole window."""
        ways = {"alone": self.alone, "with_recent": self.with_recent}
        return {name: gain_over(data, window, ways[name], self.whole, self.served) for name in ways}


def serve_window(
    export: Path, spec: Spec, data: Dataset, window: str, requests: int, is_fed: bool = True
) -> ServingRun:
    """Score a window from the export, and serve about so many `requests`, of whole users, one at a time.

    If it `is_fed`, the rows have the outcomes in `feedback`, and on test a sample is scored while observing.
    """
    keys = data.rows(window, ["user", "group", "time"]).to_pandas()
    request = keys.groupby(["user", "group"] if spec.group else ["user", "time"], sort=False).ngroup()
    by_user = keys.groupby([keys["user"], request]).ngroup().to_numpy()
    began = pd.Series(data.logged_times(window)).groupby(request).transform("min")
    in_time = keys.groupby([began, request]).ngroup().to_numpy()
    is_inside = np.ones(len(keys), bool)
    if data.schema.feedback:
        is_inside = began.to_numpy() == data.rows(window, [CUTOFF])[CUTOFF].to_numpy()
    is_sampled = (
        is_inside
        & (in_time % (in_time.max() // OBSERVED_LISTS + 1) == 0)
        & (is_fed and window == "test" and _can_observe(export))
    )
    plan = np.stack([np.where(by_user < requests, by_user, -1), keys["user"], in_time, is_sampled])

    described = bundle.Bundle.model_validate_json((export / bundle.FILE).read_bytes())
    with scratch.folder("serving-check") as stage:
        write_rows(spec, window, stage / "rows.csv", outcomes=described.feed_headers() if is_fed else [])
        row_id = pd.read_csv(stage / "rows.csv", usecols=[0]).iloc[:, 0].to_numpy()
        in_file = np.argsort(row_id)[data.ids(window)["row_id"].to_numpy()]
        np.save(stage / "plan.npy", plan[:, np.argsort(in_file)])
        whole, alone, with_recent, seconds, observing = _run(export, stage, len(keys))[:, in_file]

    served = plan[0] >= 0
    by_request = pd.Series(seconds[served]).groupby(plan[0][served]).first()
    milliseconds = 1000 * float(by_request.median())
    return ServingRun(
        served, len(by_request), whole, alone, with_recent, observing, is_inside, is_sampled, milliseconds
    )


def check_on_test(export: Path, spec: Spec, data: Dataset, submitted: Array | None) -> ServingRun:
    """Raise `CheckFailed` unless the folder scores the test rows, and gives any `submitted` scores."""
    try:
        found = serve_window(export, spec, data, "test", TIMED_REQUESTS, is_fed=submitted is not None)
        difference = 0 if submitted is None else _difference(found, submitted, export)
        if difference >= ROUNDING:
            raise CheckFailed(
                "nothing was exported, since the folder's test scores differ from the submission's by up to "
                f"{difference:.2g}. `--refit` fits the model again, on the log as it is now"
            )
        return found
    except CheckFailed:
        if not (export / "fitted/frozen/serving").exists():
            raise

    # An earlier version read some logs otherwise, and a model that it fitted needs its rows read that way.
    shutil.rmtree(export / "runtime")
    (export / state.FILE).unlink()
    (export / "fitted").rename(export / "runtime")
    return check_on_test(export, spec, data, submitted)


def _difference(found: ServingRun, submitted: Array, export: Path) -> float:
    """Return how far the folder is from the submission, in each way of scoring that should give it."""
    described = bundle.Bundle.model_validate_json((export / bundle.FILE).read_bytes())
    whole, observed = (
        float(np.abs(found.whole - submitted)[found.is_inside].max()),
        found.observed_gap(submitted),
    )
    if not (observed and described.feedback):
        return whole
    # A member's own code may count other rows than a server gives it, and masked times hide their order.
    is_exact = not described.read_earlier_rows and described.spec.time_is == "shown"
    return max(whole, observed[1]) if is_exact else min(whole, observed[1])


def _can_observe(export: Path) -> bool:
    fitted_by = export / ("fitted" if (export / "fitted").exists() else "runtime")
    return (fitted_by / "frozen/kit/grammar/memory.py").exists()


def score_example(export: Path) -> None:
    """Raise `CheckFailed` unless the folder loads and scores its own invented example, which needs no log."""
    example = json.loads((export / "input_example.json").read_bytes())
    rows = pd.DataFrame(example["data"], columns=example["columns"])
    with scratch.folder("serving-check") as stage:
        rows.to_csv(stage / "rows.csv", index=False)
        np.save(stage / "plan.npy", np.full((4, len(rows)), -1))
        _run(export, stage, len(rows))


def _run(export: Path, stage: Path, rows: int) -> Array:
    """Run the worker on the files in `stage`, and return its five rows of results."""
    command = [sys.executable, watchdog.FLAGS, str(SCRIPT), str(export.resolve()), str(stage)]
    environment = watchdog.bare_environment() | dict.fromkeys(("HOME", "TMPDIR"), str(stage))
    try:
        done = subprocess.run(
            command,
            env=environment,
            cwd=stage,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=SECONDS + SECONDS_A_ROW * rows,
        )
    except subprocess.TimeoutExpired:
        raise TooHeavy("scoring the whole window from the folder took too long") from None
    if done.returncode == -signal.SIGKILL:
        raise TooHeavy("scoring the whole window from the folder took more memory than this machine has")

    fault = done.stderr.decode(errors="replace").strip().rpartition("\n")[2] or "its scores are not finite"
    if done.returncode == 0:
        with contextlib.suppress(Refused):
            return untrusted.read_matrix(stage / "scores.bin", 5, rows)
    raise CheckFailed(
        f"nothing was exported, since the folder could not score rows: {untrusted.scrub(fault)}"
    )
