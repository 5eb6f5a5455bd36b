"""Fit on the training window and score validation."""

from frozen import paths, stage
from frozen.data.frozen import Frozen
from frozen.outcome import Status, save_predictions
from frozen.params import Params
from frozen.runner.windows import Order, run_all


def main(params: Params) -> None:
    status = Status.load(paths.GUARD)
    with stage.recording(status, paths.VALIDATE / paths.STATUS):
        if not status.refusal:
            order = Order(stage.admitted_candidate(params, status), "valid")
            [fitted] = run_all([order], Frozen(paths.FROZEN), params.runner)
            save_predictions(paths.VALIDATE, fitted.predictions)
            status.curve = fitted.curve


if __name__ == "__main__":
    stage.run(main)
