"""The latest run as a rival for someone else's scores."""

from pathlib import Path

import numpy as np

from agent.record.events import Finish
from agent.record.ledger import Ledger, open_run
from frozen.data.dataset.ablation import FEEDBACK
from frozen.data.dataset.dataset import Dataset
from frozen.errors import AssayError
from frozen.experiment import Experimenter
from frozen.finalize import stale, submission
from frozen.guard import pins
from frozen.judge.portfolio.ensemble import fuse
from frozen.params import Runner
from frozen.refusal import Refused
from frozen.scoring.prediction import Prediction
from frozen.training import candidate_store
from frozen.training.executor import FitRequest

STALE = "run_without_feedback"


def latest_run(home: Path, data: Dataset, window: str, runner: Runner) -> tuple[dict[str, Prediction], str]:
    """Return the latest run's scores, also without any feedback, and a sentence on which run it is."""
    try:
        ledger = open_run(home, None)
        if not ledger.finish:
            raise AssayError(f"{ledger.start.name} is unfinished")
        scores = (
            _on_test(ledger, ledger.finish, data)
            if window == "test"
            else _on_valid(ledger, ledger.finish, data, runner)
        )
    except AssayError as error:
        return {}, f"There is no comparison with a run: {error}."
    caveat = " Its portfolio was chosen on this window, which favours it." if window == "valid" else ""
    return scores, f"The latest run is {ledger.start.name}.{caveat}"


def _on_test(ledger: Ledger, finish: Finish, data: Dataset) -> dict[str, Prediction]:
    if ledger.start.manifest.test_key != data.manifest.test_key:
        raise AssayError(f"{ledger.start.name} has other test rows")
    if finish.final.look is None:
        raise AssayError(f"the submission of {ledger.start.name} is sealed")
    found = {"run": Prediction(submission.read(ledger.folder / "submission.csv", data, "test")[None])}
    if (ledger.folder / stale.FILE).exists():
        found[STALE] = Prediction(np.load(ledger.folder / stale.FILE)[None, data.truth("test").row_id])
    return found


def _on_valid(ledger: Ledger, finish: Finish, data: Dataset, own: Runner) -> dict[str, Prediction]:
    if (ledger.start.manifest.digest, ledger.start.pins) != (data.manifest.digest, pins.digest()):
        raise AssayError(f"{ledger.start.name} was made on other data, or with other code")

    runner = finish.settings.runner.placed_by(own)
    experimenter, blend = Experimenter(data, runner), finish.final.portfolio
    experimenter.fit_missing(blend.members, ["valid"])
    members = {name: experimenter.saved.read(name, ["valid"]) for name in blend.members}
    found = {"run": fuse(data, blend, members)["valid"]}
    if data.schema.feedback:
        requests = [
            FitRequest(candidate_store.find(name), "valid", without=FEEDBACK) for name in blend.members
        ]
        try:
            fits = zip(blend.members, experimenter.queue.fit(requests), strict=True)
        except Refused as refused:
            raise AssayError(f"it fails without feedback: {refused.refusal.reason}") from None
        found[STALE] = fuse(data, blend, {name: fit.predictions for name, fit in fits})["valid"]
    return found
