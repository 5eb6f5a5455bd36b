"""Fit on the training window and score validation."""

from frozen import paths, stage
from frozen.data.dataset import Dataset
from frozen.params import Params
from frozen.training.executor import Order, run_all
from frozen.training.score_files import save_predictions
from frozen.training.status import Status


def main(params: Params) -> None:
    status = Status.load(paths.GUARD)
    with stage.recording(status, paths.VALIDATE / paths.STATUS):
        if not status.refusal:
            order = Order(stage.admitted_candidate(params, status), "valid")
            [fitted] = run_all([order], Dataset(paths.DATASET), params.runner)
            save_predictions(paths.VALIDATE, fitted.predictions)
            status.curve = fitted.curve
            status.findings = len(fitted.findings)


if __name__ == "__main__":
    stage.run(main)
