"""Blend this candidate with the named members, from saved predictions."""

from frozen import paths, stage
from frozen.data.dataset.dataset import Dataset
from frozen.experiment import Experimenter
from frozen.files import write_json
from frozen.params import Params
from frozen.records.judgement import Judgement


def main(params: Params) -> None:
    judged = Judgement.model_validate_json(paths.JUDGEMENT.read_bytes())
    experimenter = Experimenter(Dataset(paths.DATASET), params.runner)
    write_json(paths.PORTFOLIO, experimenter.ensemble(judged, params))


if __name__ == "__main__":
    stage.run(main)
