"""Fit and score the earlier folds side by side, unless validation has settled the matter."""

from frozen import paths, stage
from frozen.data.frozen import Frozen
from frozen.outcome import Status, load_predictions, save_predictions
from frozen.params import BASELINE, Params
from frozen.runner.windows import Order, run_all
from frozen.scoring import verdict
from frozen.scoring.measure import lists_of, measure
from frozen.store import Store


def main(params: Params) -> None:
    data, status = Frozen(paths.FROZEN), Status.load(paths.VALIDATE / paths.STATUS)
    with stage.recording(status, paths.BACKTEST / paths.STATUS):
        if not status.refusal and worth_it(data, params):
            orders = [Order(stage.admitted_candidate(params, status), fold) for fold in data.folds]
            for fitted in run_all(orders, data, params.runner):
                save_predictions(paths.BACKTEST, fitted.predictions)


def worth_it(data: Frozen, params: Params) -> bool:
    store, lists = Store(data, params.runner), lists_of(data, "valid")
    ours = measure(lists, load_predictions(paths.VALIDATE)["valid"])
    control, baseline = (
        measure(lists, store.get(n, ["valid"])["valid"]) for n in (params.judge.control, BASELINE)
    )
    return not (verdict.identical(ours, control) or verdict.clearly_worse(ours, control, baseline))


if __name__ == "__main__":
    stage.run(main)
