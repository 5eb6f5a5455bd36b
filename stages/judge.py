"""Compare with the control, check the prediction and write the verdict."""

from pathlib import Path

from frozen import paths, stage
from frozen.data.frozen import Frozen
from frozen.outcome import Status, load_predictions
from frozen.params import Params
from frozen.scoring.judge import judge
from frozen.scoring.judgement import Judgement
from frozen.store import Store


def main(params: Params) -> None:
    status = Status.load(paths.BACKTEST / paths.STATUS)
    if status.refusal:
        result = Judgement.refused(status)
    else:
        store, candidate = (
            Store(Frozen(paths.FROZEN), params.runner),
            stage.admitted_candidate(params, status),
        )
        predictions = load_predictions(paths.BACKTEST) | load_predictions(paths.VALIDATE)
        result = judge(candidate, predictions, status, store, params)
        if result.valid:
            store.put(candidate, predictions)
    result.publish(Path())
    print(f"Verdict: {result.verdict}. {result.reason or result.metrics()}")
    for warning in result.warnings:
        print(f"Warning: {warning}")


if __name__ == "__main__":
    stage.run(main)
