"""Fit and score the earlier folds side by side, unless validation has settled the matter."""

from frozen import paths, stage
from frozen.data.dataset import Dataset
from frozen.judge import verdict
from frozen.judge.contenders import Contenders
from frozen.params import BASELINE, Params
from frozen.scoring.measure import measure
from frozen.training.executor import Order, run_all
from frozen.training.score_files import load_predictions, save_predictions
from frozen.training.status import Status


def main(params: Params) -> None:
    data = Dataset(paths.DATASET)
    status = Status.load(paths.VALIDATE / paths.STATUS)
    with stage.recording(status, paths.BACKTEST / paths.STATUS):
        if not status.refusal and worth_it(data, params):
            candidate = stage.admitted_candidate(params, status)
            orders = [Order(candidate, fold) for fold in data.folds]
            for fitted in run_all(orders, data, params.runner):
                save_predictions(paths.BACKTEST, fitted.predictions)


def worth_it(data: Dataset, params: Params) -> bool:
    contenders, lists = Contenders(data, params.runner), data.lists("valid")
    ours = measure(lists, load_predictions(paths.VALIDATE)["valid"])
    control = measure(lists, contenders.predict_one(params.judge.control, "valid"))
    baseline = measure(lists, contenders.predict_one(BASELINE, "valid"))
    return verdict.is_worth_backtests(ours, control, baseline)


if __name__ == "__main__":
    stage.run(main)
