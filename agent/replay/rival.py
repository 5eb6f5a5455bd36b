"""The latest run as a rival for someone else's scores."""

from pathlib import Path

from agent.record.events import Finish
from agent.record.ledger import Ledger, open_run
from frozen.data.dataset.dataset import Dataset
from frozen.errors import AssayError
from frozen.experiment import Experimenter
from frozen.finalize import submission
from frozen.guard import pins
from frozen.judge.portfolio.ensemble import fuse
from frozen.params import Runner
from frozen.scoring.prediction import Prediction


def latest_run(home: Path, data: Dataset, window: str, runner: Runner) -> tuple[Prediction | None, str]:
    """Return the latest run's scores for the window, and a sentence that names it or says why not."""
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
        return None, f"There is no comparison with a run: {error}."
    caveat = " Its portfolio was chosen on this window, which favours it." if window == "valid" else ""
    return scores, f"The latest run is {ledger.start.name}.{caveat}"


def _on_test(ledger: Ledger, finish: Finish, data: Dataset) -> Prediction:
    if ledger.start.manifest.test_key != data.manifest.test_key:
        raise AssayError(f"{ledger.start.name} has other test rows")
    if finish.final.look is None:
        raise AssayError(f"the submission of {ledger.start.name} is sealed")
    return Prediction(submission.read(ledger.folder / "submission.csv", data, "test")[None])


def _on_valid(ledger: Ledger, finish: Finish, data: Dataset, own: Runner) -> Prediction:
    if (ledger.start.manifest.digest, ledger.start.pins) != (data.manifest.digest, pins.digest()):
        raise AssayError(f"{ledger.start.name} was made on other data, or with other code")

    runner = finish.settings.runner.placed_by(own)
    experimenter, blend = Experimenter(data, runner), finish.final.portfolio
    experimenter.fit_missing(blend.members, ["valid"])
    members = {name: experimenter.saved.read(name, ["valid"]) for name in blend.members}
    return fuse(data, blend, members)["valid"]
