"""Fit and score validation and the earlier folds, side by side."""

from frozen import paths, stage
from frozen.data.dataset.dataset import Dataset
from frozen.params import Params
from frozen.records.status import Status
from frozen.training.executor import Order, run_all
from frozen.training.score_files import save_predictions


def main(params: Params) -> None:
    status = Status.load(paths.GUARD)
    with stage.recording(status, paths.VALIDATE / paths.STATUS):
        if not status.refusal:
            candidate, data = stage.admitted_candidate(params, status), Dataset(paths.DATASET)
            fits = run_all(
                [Order(candidate, window) for window in ("valid", *data.folds)], data, params.runner
            )
            for fitted in fits:
                save_predictions(paths.VALIDATE, fitted.predictions)
            status.curve, status.findings = fits[0].curve, len(fits[0].findings)


if __name__ == "__main__":
    stage.run(main)
