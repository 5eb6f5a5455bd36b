"""Fit and score validation and the earlier folds, side by side."""

from frozen import paths, stage
from frozen.data.dataset.dataset import Dataset
from frozen.experiment import Experimenter
from frozen.params import Params
from frozen.records.status import Status
from frozen.training.score_files import save_predictions


def main(params: Params) -> None:
    status = Status.load(paths.GUARD)
    with stage.recording(status, paths.VALIDATE / paths.STATUS):
        if not status.refusal:
            candidate = stage.admitted_candidate(params, status)
            experimenter = Experimenter(Dataset(paths.DATASET), params.runner)
            save_predictions(paths.VALIDATE, experimenter.validate(candidate, status))


if __name__ == "__main__":
    stage.run(main)
