"""Compare with the control, check the prediction and write the verdict."""

from pathlib import Path

from frozen import paths, stage
from frozen.data.dataset.dataset import Dataset
from frozen.experiment import Experimenter
from frozen.judge.looks import tried
from frozen.params import Params
from frozen.records.judgement import Judgement
from frozen.records.status import Status
from frozen.training.score_files import load_predictions


def main(params: Params) -> None:
    status = Status.load(paths.VALIDATE / paths.STATUS)
    if status.refusal:
        result = Judgement.refused(status, status.refusal)
    else:
        candidate = stage.admitted_candidate(params, status)
        predictions = load_predictions(paths.VALIDATE)
        data = Dataset(paths.DATASET)

        # A run gives its own count, which cannot depend on which of its experiments ends first.
        place = tried.register(paths.home(), data.manifest, candidate.hash)
        if stage.is_typed_by_hand():
            params.judge.tries = place
        result = Experimenter(data, params.runner).judge(candidate, predictions, status, params)
        if result.retry:
            stage.allow_retry(result.candidate)

    result.publish(Path(), status.series)
    print(f"Verdict: {result.verdict}. {result.reason or result.in_words()}")
    for warning in result.warnings:
        print(f"Warning: {warning}")
    for notice in result.notices:
        print(f"Notice: {notice}")


if __name__ == "__main__":
    stage.run(main)
